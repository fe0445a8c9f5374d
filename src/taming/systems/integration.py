"""Integrates a flow, and returns its states and observables over time."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, Unpack, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from taming.compiler.llvm.jit import host_width
from taming.errors import InputError
from taming.plotting.display import as_png, axes_or_new, varied
from taming.support.arguments import Array, non_negative, one_of, real_array
from taming.support.memory import require_memory
from taming.support.tables import Tabular, json_array, json_values
from taming.systems.builders.lowering import lowered
from taming.systems.engine.flow_machine import FlowPlan, flow_machine
from taming.systems.engine.workers import EnsembleResult, Task, execute
from taming.systems.ensemble import Ensemble, Options, Report
from taming.systems.formula import observe
from taming.systems.system import Event, Flow, Map, Phase, require_system
from taming.systems.transitions import Transitions

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMAT = 1

Method: TypeAlias = Literal["dop853", "lsoda", "radau", "bdf"]


@dataclass(frozen=True)
class TimeSeries(Tabular):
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
    _switches: Array | None = field(default=None, repr=False)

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
        """A mechanism's velocities, (times, coordinates) [rad/s or m/s]."""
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
        """The total energy, (times,) [J]."""
        return self["energy"]

    @property
    def transitions(self) -> Transitions:
        """Each transition that a hybrid system took, with the states before and after it."""
        if self._switches is None and self.system.switches:
            raise InputError("A section keeps no log of transitions. The same integrate does.")
        return Transitions.of(
            self.system, np.empty(0) if self._switches is None else self._switches
        )

    def animate(self, path: str | os.PathLike[str], title: str = "") -> None:
        """Write the motion of the system's `positions` to a .gif or .mp4 file, in real time."""
        from taming.systems.plots.films import animate_runs

        if "positions" not in self.system.observables:
            raise InputError("This system has no `positions` to draw. Give some to its builder.")
        positions = self.positions
        runs = positions.reshape(-1, *positions.shape[-3:])
        animate_runs(Path(path), self.system, self.t, runs, self._parameters, title)

    def columns(self) -> dict[str, NDArray[Any]]:
        """Return everything as a table, with a row for each run and time."""
        many = self.states.ndim == 3
        run = {"run": np.repeat(np.arange(len(self.states)), len(self.t))} if many else {}
        return run | columns(self.system, self.t, self.states, self._rows)

    @property
    def _rows(self) -> Array:
        return self._parameters[:, None] if self.states.ndim == 3 else self._parameters

    def plot(
        self, ax: "Axes | None" = None, *, x: str = "t", y: str | Sequence[str] | None = None
    ) -> "Axes":
        """Draw states or observables `y` against `x`, for at most 100 runs, and return the axes.

        By default `y` is a mechanism's coordinates, or else every state.
        """
        from taming.systems.plots.runs import plot_trajectories

        swept = varied(self.system.parameters, self._parameters)
        return plot_trajectories(axes_or_new(ax), self.system, self.__getitem__, swept, x, y)

    def _repr_png_(self) -> bytes:
        return as_png(self)

    def json(self, *, table: bool = False) -> str:
        """Return `columns`, the parameters and the report as JSON, with null for NaN.

        With `table`, return an object for each row of `columns`, which `pandas.read_json` reads.
        """
        if table:
            return "".join(json_array([self.columns()]))
        swept = dict(zip(self.system.parameters, self._parameters.T, strict=True))
        parts = {"parameters": swept, "report": self.report.columns(), "samples": self.columns()}
        return json.dumps({"format": FORMAT, **json_values(parts)})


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


def integrate(
    system: Flow | Map,
    y0: ArrayLike,
    times: ArrayLike,
    *,
    t0: float = 0.0,
    stop: Mapping[str, Event] | None = None,
    method: Method = "dop853",
    **options: Unpack[Options],
) -> TimeSeries:
    """Integrate y' = rate(t, y, p) from one start or from many, and return y at `times`.

    Each run has a step size of its own. The samples come from the method's interpolant, so they
    change no step. A run that fails is a row of the report, and its later samples are NaN.

    Args:
        system: A flow, a `Hybrid`, or a map that has phases.
        y0: The state at `t0`: (n,), or (runs, n).
        times: The sample times [s], which rise from `t0`, or fall from it to go back in time.
        t0: The time of the start [s].
        stop: Events that end a run early. Each one's key is the reason. Their directions are
            those of forward time.
        method: "dop853" is explicit and compiled whole. For a stiff flow, "lsoda", "radau" and
            "bdf" are SciPy's, on the compiled rate and Jacobian, one run at a time.
        **options: `parameters`, `tol`, `max_steps`, `max_step`, `threads` and `progress`.
    """
    if isinstance(system, Map) and any(isinstance(stage, Phase) for stage in system.stages):
        system, y0 = lowered(system, y0)
    require_system(system, Flow, "integrate")
    assert isinstance(system, Flow)
    one_of(method, get_args(Method), "method")
    ensemble, t = Ensemble.of(system, y0, options), _times(times, t0)
    plan, way = FlowPlan.of(system, stop), -1.0 if t[-1] < t0 else 1.0
    if way < 0:
        plan = FlowPlan.of(system.reversed(), {k: x.reversed() for k, x in (stop or {}).items()})
    if method == "dop853":
        state = system.formula(lambda t, y, p: y, "The state")
        plan = replace(plan, sample=state, log=bool(plan.switches))
        samples, outcome = sample(plan, ensemble, way * t0, way * t)
    else:
        from taming.systems.engine.stiff import sample_stiff  # SciPy is slow to import.

        samples, outcome = sample_stiff(method, plan, ensemble, way * t0, way * t)
    report = replace(outcome.report, t=way * outcome.report.t)
    states, final, report = map(ensemble.shaped, (samples, outcome.final, report))
    return TimeSeries(system, t, states, final, report, ensemble.parameters, outcome.records)


def sample(
    plan: FlowPlan, ensemble: Ensemble, t0: float, times: Array, **section: float
) -> tuple[Array, EnsembleResult]:
    """Return what the plan samples, as (runs, times, values), and how the runs ended."""
    assert plan.sample is not None
    shape = (len(ensemble), len(times), len(plan.sample))
    what = f"{shape[0]:,} runs of {shape[1]:,} samples"
    require_memory(np.prod(shape, dtype=float), what, "Ask for fewer times, or fewer runs at once.")
    samples = np.full(shape, np.nan)
    settings = {"t0": t0, "t1": times[-1], "samples": len(times), **section}
    tables = {"samples": samples, "times": np.append(times, np.inf)}
    machine = flow_machine(plan, host_width())
    task = Task(machine, plan.reasons, times[-1] - t0, settings, tables, plan.record)
    return samples, execute(task, ensemble)


def follow(plan: FlowPlan, ensemble: Ensemble, duration: float, **section: float) -> EnsembleResult:
    """Run from t = 0 without samples. `section` may set a `transient`, and enough `crossings`."""
    settings = {"t1": non_negative(duration, "duration"), **section}
    machine = flow_machine(plan, host_width())
    return execute(Task(machine, plan.reasons, duration, settings, {}, plan.record), ensemble)


def _times(times: ArrayLike, t0: float) -> Array:
    t = np.atleast_1d(real_array(times, "times")).copy()
    if t.ndim != 1 or not t.size:
        raise InputError(f"times must be a list of at least one time, but has shape {t.shape}.")
    if not (np.isfinite(t).all() and np.isfinite(t0)):
        raise InputError("times and t0 must be finite.")
    gaps = np.diff(t, prepend=t0)
    if (gaps < 0).any() and (gaps > 0).any():
        raise InputError(
            f"times must rise from t0 = {t0} on, or fall from it to go back in time. Sort them, or "
            "give another t0."
        )
    return t
