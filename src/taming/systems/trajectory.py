"""What `integrate` returns: states over time, and whatever follows from them."""

import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taming.compiler.arguments import Array
from taming.errors import import_extra
from taming.systems.observation import observe
from taming.systems.report import Report
from taming.systems.system import Flow

FORMAT = 1


@dataclass(frozen=True)
class Trajectory:
    """The samples of one run, or of many, with the runs on a first axis.

    `trajectory[name]` gives a state, an observable, or any column of `columns`.

    Attributes:
        t: (times,) [s].
        states: (times, n). Angles are not wrapped.
        final: The state at which the run ended, at the time `report.t`.
    """

    system: Flow
    t: Array
    states: Array
    final: Array
    report: Report
    _parameters: Array = field(repr=False)

    def __getitem__(self, name: str) -> Array:
        system = self.system
        if name in system.states:
            return self.states[..., system.index(name)]
        return observe(
            system.quantity(name), list(system.parameters), self.t, self.states, self._rows
        )

    @property
    def q(self) -> Array:
        """A mechanism's angles and displacements, (times, coordinates) [rad or m]."""
        return self["q"]

    @property
    def qd(self) -> Array:
        """Their velocities."""
        return self["qd"]

    @property
    def momenta(self) -> Array:
        """The momenta conjugate to q."""
        return self["momenta"]

    @property
    def positions(self) -> Array:
        """Where the mechanism's points are, (times, points, 2 or 3) [m]."""
        return self["positions"]

    @property
    def energy(self) -> Array:
        """(times,) [J]."""
        return self["energy"]

    def columns(self) -> dict[str, NDArray[Any]]:
        """Return everything as a table, with a row for each run and time."""
        many = self.states.ndim == 3
        run = {"run": np.repeat(np.arange(len(self.states)), len(self.t))} if many else {}
        return run | columns(self.system, self.t, self.states, self._rows)

    @property
    def _rows(self) -> Array:
        return self._parameters[:, None] if self.states.ndim == 3 else self._parameters

    def pandas(self) -> Any:
        """Return `columns` as a data frame. It needs the extra `frames`."""
        return import_extra("pandas", "frames").DataFrame(self.columns())

    def json(self) -> str:
        """Return `columns`, the parameters and the report as JSON, with null for NaN."""
        swept = dict(zip(self.system.parameters, self._parameters.T, strict=True))
        parts = {"parameters": swept, "report": self.report.columns(), "samples": self.columns()}
        plain = {key: {name: _plain(x) for name, x in part.items()} for key, part in parts.items()}
        return json.dumps({"format": FORMAT, **plain})


def columns(system: Flow, t: Array, states: Array, parameters: Array) -> dict[str, NDArray[Any]]:
    """Return t, the states and every observable as flat columns. The arguments are `observe`'s."""
    rows = states.shape[:-1]
    table = {"t": np.broadcast_to(t, rows)}
    table |= {name: states[..., i] for i, name in enumerate(system.states)}
    for name, formula in system.observables.items():
        values = observe(formula, list(system.parameters), t, states, parameters)
        for i, label in enumerate(system.labels(name)):
            table.setdefault(label, values.reshape(*rows, len(formula))[..., i])
    return {name: column.ravel() for name, column in table.items()}


def _plain(column: NDArray[Any]) -> Any:
    if column.dtype.kind == "f":
        return np.where(np.isfinite(column), column, None).tolist()  # type: ignore[call-overload]
    return column.tolist()
