"""Computes Poincaré sections: the crossings of a surface by a flow."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from taming.errors import InputError
from taming.support.arguments import Array, non_negative, whole_number
from taming.systems.engine.flow_machine import FlowPlan
from taming.systems.ensemble import Ensemble, Options, Report
from taming.systems.formula import observe
from taming.systems.integration import follow
from taming.systems.system import Event, Flow, require_system

Direction: TypeAlias = Literal["up", "down", "both"]

_SIGNS: dict[object, int] = {"up": 1, "down": -1, "both": 0, 1: 1, -1: -1, 0: 0}


@dataclass(frozen=True)
class PoincareSection:
    """A row for each crossing, in the order of run and time.

    `section[name]` gives a state or an observable at the crossings, such as "p2" or "energy".

    Attributes:
        run: The number of the crossing's run.
        t: Its time [s].
        states: (crossings, n), with the angles between -π and π.
        final: The state in which each run ended.
        report: How each run ended, and its cost.
    """

    system: Flow
    run: NDArray[np.int64]
    t: Array
    states: Array
    final: Array
    report: Report
    _parameters: Array = field(repr=False)

    def __getitem__(self, name: str) -> Array:
        system, values = self.system, self._parameters
        if name in system.states:
            return self.states[:, system.index(name)]
        values = values[self.run] if len(values) != 1 else values
        return observe(system.quantity(name), list(system.parameters), self.t, self.states, values)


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
        **options: `parameters`, `tol`, `max_steps`, `threads` and `progress`.
    """
    require_system(system, Flow, "poincare")
    ensemble, event = Ensemble.of(system, y0, options), surface(system, section, value, direction)
    enough = 0 if crossings is None else whole_number(crossings, "crossings", 1)
    plan = replace(FlowPlan.of(system, stop), section=event)
    runs = follow(
        plan, ensemble, duration, transient=non_negative(transient, "transient"), crossings=enough
    )
    run, t, states = runs.records[:, 0], runs.records[:, 1], system.wrap(runs.records[:, 2:])
    final, report = ensemble.shaped(runs.final), ensemble.shaped(runs.report)
    return PoincareSection(
        system, run.astype(np.int64), t.copy(), states, final, report, ensemble.parameters
    )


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
