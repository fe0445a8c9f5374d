"""Computes Poincaré sections: the crossings of a surface by a flow."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, TypeAlias, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from taming.errors import InputError
from taming.plotting.display import as_png, axes_or_new
from taming.support.arguments import Array, non_negative, positive, whole_number
from taming.support.memory import require_memory
from taming.support.tables import Columns, Tabular
from taming.systems.builders.hybrid import continuous_states, is_transition
from taming.systems.builders.mechanics import MechanicalFlow
from taming.systems.engine.flow_machine import FlowPlan
from taming.systems.ensemble import Ensemble, Options, Report
from taming.systems.formula import name_of, observe
from taming.systems.integration import TimeSeries, columns, follow, sample
from taming.systems.system import Event, Flow, Guard, System, require_system

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Direction: TypeAlias = Literal["up", "down", "both"]

_SIGNS: dict[object, int] = {"up": 1, "down": -1, "both": 0, 1: 1, -1: -1, 0: 0}
_DIRECTIONS: dict[int, Direction] = {1: "up", -1: "down", 0: "both"}


@dataclass(frozen=True)
class PoincareSection(Tabular):
    """A row for each crossing, in the order of run and time.

    `section[name]` gives a state or an observable at the crossings, such as "p2" or "energy".

    Attributes:
        run: The number of the crossing's run.
        t: Its time [s].
        states: (crossings, n), with the angles between -π and π.
        final: The state in which each run ended.
        report: How each run ended, and its cost.
        trajectory: The samples of the same runs, if `dt` was given.
    """

    system: Flow
    run: NDArray[np.int64]
    t: Array
    states: Array
    final: Array
    report: Report
    _parameters: Array = field(repr=False)
    _surface: tuple[str, float, Direction] = field(repr=False)
    trajectory: TimeSeries | None = None

    def __getitem__(self, name: str) -> Array:
        system = self.system
        if name in system.states:
            return self.states[:, system.index(name)]
        formula = system.quantity(name)
        return observe(formula, list(system.parameters), self.t, self.states, self._rows)

    @property
    def _rows(self) -> Array:
        return self._parameters[self.run] if len(self._parameters) != 1 else self._parameters

    def columns(self) -> Columns:
        """Return the run, the time, the states and every observable of each crossing as a table."""
        return {"run": self.run} | columns(self.system, self.t, self.states, self._rows)

    def plot(
        self, ax: "Axes | None" = None, *, x: str | None = None, y: str | None = None
    ) -> "Axes":
        """Draw the crossings in the plane of two states or observables, and return the axes.

        The default is a coordinate that the section leaves free, with its momentum. Colour shows
        the energy if the runs differ in it, and otherwise tells the runs apart.
        """
        from taming.analysis.chaos.poincare.plot import SectionView, plot_section

        cut = self._surface[0] or self._held_state()
        names = plane(self.system, cut, x, y)
        energy = np.atleast_1d(self.report.energy)[self.run]
        across, up = (self[name] for name in names)
        view = SectionView(self.system, self._surface, names, self.run, across, up, energy)
        return plot_section(axes_or_new(ax), view)

    def _held_state(self) -> str:
        """Return a state that is the same at every crossing, or "" if there is none."""
        held = np.isclose(self.states, self.states[:1]).all(axis=0)
        return self.system.states[held.argmax()] if held.any() else ""

    def _repr_png_(self) -> bytes:
        return as_png(self)


def poincare(
    system: Flow,
    y0: ArrayLike,
    duration: float,
    section: str | Event | None = None,
    *,
    value: float = 0.0,
    direction: Direction | int = "up",
    transient: float = 0.0,
    crossings: int | None = None,
    stop: Mapping[str, Event] | None = None,
    dt: float | None = None,
    **options: Unpack[Options],
) -> PoincareSection:
    """Return where and when the runs from y0, (n,) or (runs, n), pass through a surface.

    A start on the surface is no crossing. The runs take the same steps as in `integrate`.

    Args:
        system: The flow.
        y0: The states at t = 0.
        duration: How long each run lasts [s].
        section: The quantity that passes `value`, in any turn if it is an angle; or "t" for once in
            each period of the drive; or any event. By default, the first state.
        value: Where the surface lies.
        direction: "up" where the quantity rises, "down" or "both".
        transient: Crossings before this time are left out [s].
        crossings: A run ends once it has so many.
        stop: Events that end a run early. Each one's key is the reason.
        dt: If given, the runs are also sampled at most this far apart, from t = 0 on [s].
        **options: `parameters`, `tol`, `max_steps`, `threads` and `progress`.
    """
    require_system(system, Flow, "poincare")
    ensemble, event = Ensemble.of(system, y0, options), surface(system, section, value, direction)
    enough = 0 if crossings is None else whole_number(crossings, "crossings", 1)
    plan = replace(FlowPlan.of(system, stop), section=event)
    settings = {"transient": non_negative(transient, "transient"), "crossings": enough}
    trajectory = None
    if dt is None:
        runs = follow(plan, ensemble, duration, **settings)
    else:
        times = sample_times(non_negative(duration, "duration"), positive(dt, "dt"))
        plan = replace(plan, sample=system.formula(lambda t, y, p: y, "The state"))
        samples, runs = sample(plan, ensemble, 0.0, times, **settings)
        samples, final, report = map(ensemble.shaped, (samples, runs.final, runs.report))
        trajectory = TimeSeries(system, times, samples, final, report, ensemble.parameters)
    cut = section_name(section or system.states[0])
    return PoincareSection(
        system,
        runs.records[:, 0].astype(np.int64),
        runs.records[:, 1].copy(),
        system.wrap(runs.records[:, 2:]),
        ensemble.shaped(runs.final),
        ensemble.shaped(runs.report),
        ensemble.parameters,
        (cut, value, _DIRECTIONS[event.direction]),
        trajectory,
    )


def sample_times(duration: float, dt: float) -> Array:
    """Return equally spaced times from 0 to `duration`, at most `dt` apart."""
    require_memory(duration / dt, f"{duration / dt:.3g} sample times", "Raise dt.")
    return np.linspace(0, duration, max(1, math.ceil(duration / dt - 1e-9)) + 1)


def section_name(section: str | Event | None) -> str:
    """Return the quantity or the transition that a section is, or "" for any other event."""
    if isinstance(section, Guard):
        return section.name
    return "" if section is None or isinstance(section, Event) else name_of(section)


def free_states(system: System, cut: str) -> list[str]:
    """Return the states that the section `cut` does not hold still. The mode is none of them."""
    if is_transition(system, cut):
        return system.free_after(cut)
    return [name for name in continuous_states(system) if name != cut]


def plane(system: Flow, cut: str, x: str | None, y: str | None) -> tuple[str, str]:
    """Return the axes of a section's picture: by default a free coordinate and its momentum."""
    free = free_states(system, cut)
    pairs = [free[:2] if len(free) > 1 else ["t", *free, system.states[0]][:2]]
    if isinstance(system, MechanicalFlow):
        freedoms = zip(*map(system.labels, ("q", "qd", "momenta")), strict=True)
        pairs = [[q, p] for q, qd, p in freedoms if cut not in (q, p, qd)] + pairs
    elif "q" in system.observables:  # A walker, or a robot with loops.
        rates = ([q, f"{q}_dot"] for q in system.labels("q"))
        pairs = [pair for pair in rates if set(pair) <= set(free)] + pairs
    names = name_of(x or pairs[0][0]), name_of(y or pairs[0][1])
    for name in names:
        if system.quantity(name).shape:
            parts = ", ".join(system.labels(name))
            raise InputError(f"{name} has several values. Name one of them as an axis: {parts}.")
    return names


def surface(
    system: Flow, section: str | Event | None, value: float, direction: Direction | int
) -> Event:
    """Return the event that `poincare`'s arguments describe."""
    if isinstance(section, Event):
        return section.traced(len(system.states), list(system.parameters))
    if direction not in _SIGNS:
        raise InputError(f"The direction is 'up', 'down' or 'both', not {direction!r}.")
    if section != "t" or "t" in system.states:
        return system.crossing(section or system.states[0], value, _SIGNS[direction])
    if (period := system.period) is None:
        raise InputError("A section in t needs a flow that was given the `period` of its drive.")
    turns = system.formula(lambda t, y, p: (t - value) / period(t, y, p)[0], "The drive's phase")
    return Event(turns, 1, period=1.0)
