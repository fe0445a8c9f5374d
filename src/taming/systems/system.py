"""Flows and maps, the two kinds of dynamical system that the analyses take.

A `Hybrid` is a flow with switches. A map's step may pass through phases of flow, and jumps.
"""

import copy
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from taming.algebra.graph import sin
from taming.errors import InputError, suggestion
from taming.support.arguments import Array, finite_number, positive, real_array
from taming.systems.formula import Formula, StateFunction, name_of, traced
from taming.systems.periodicity import require_period

S = TypeVar("S", bound="System")


@dataclass(frozen=True)
class Event:
    """The moment at which `function(t, y, p)` passes through zero. A start there does not count.

    Attributes:
        direction: 1 for upward crossings only, -1 for downward ones, 0 for both.
        period: If given, every multiple of it counts as zero: 2π for an angle.
        when: If given, a crossing counts only where this function of t, y and p is positive, or
            this condition holds.
    """

    function: StateFunction
    direction: int = 0
    period: float | None = None
    when: StateFunction | None = None

    def __post_init__(self) -> None:
        if self.direction not in (-1, 0, 1):
            raise InputError(f"An event's direction is 1, -1 or 0, not {self.direction!r}.")
        if self.period is not None and not self.period > 0:
            raise InputError(f"An event's period must be positive, not {self.period!r}.")

    def traced(self, size: int, names: Sequence[str]) -> Self:
        function = traced(self.function, size, names, "An event's function", 1)
        when = None if self.when is None else traced(self.when, size, names, "`when`", 1)
        return replace(self, function=function, when=when)

    def reversed(self) -> "Event":
        """Return the same crossings, as the `reversed` flow meets them."""
        when = None if self.when is None else _mirrored(self.when)
        return Event(_mirrored(self.function), -self.direction, self.period, when)


@dataclass(frozen=True)
class Guard(Event):
    """The event at which the transition `name` of a hybrid system is taken."""

    name: str = ""


@dataclass(frozen=True)
class Switch:
    """A transition as the integrator takes it: at `guard`, the state is reset and goes on.

    The integrator may carry more states than `reset` gives. Those stay as they are.

    Attributes:
        requires: Functions of the state before the reset. The first that is not positive stops
            the run, and its key is the reason.
    """

    guard: Guard
    reset: Formula
    requires: Mapping[str, Formula] = field(default_factory=dict)


class System:
    """Named states, and parameters whose values are given at run time.

    Attributes:
        states: The states' names, in the order of every vector.
        parameters: Each parameter's value, for the runs that are given no other.
        angles: The states that mean the same after a whole turn.
        positive: The parameters that must be above zero.
        units: Those that pictures show, by the name of a state, a parameter, a column or "t".
        bounds: (low, high) for each state, if the system knows where its orbits lie.
    """

    positive: tuple[str, ...] = ()
    units: Mapping[str, str] = {}
    bounds: Any = None

    def __init__(
        self, states: Iterable[str], parameters: Mapping[str, float] | None, angles: Iterable[str]
    ) -> None:
        self.states, self.angles = tuple(states), tuple(angles)
        self.parameters = {name: finite_number(x, name) for name, x in (parameters or {}).items()}
        names = [*self.states, *self.parameters]
        if not self.states:
            raise InputError("A system needs at least one state.")
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(f"{repeated[0]!r} names more than one state or parameter.")
        self.angle_indices = tuple(map(self.index, self.angles))

    def __repr__(self) -> str:
        return f"{type(self).__name__}(states={self.states}, parameters={self.parameters})"

    def index(self, state: str) -> int:
        if (state := name_of(state)) not in self.states:
            raise InputError(f"No state is called {state!r}. {suggestion(state, self.states)}")
        return self.states.index(state)

    def with_parameters(self, **values: float) -> Self:
        """Return the same system with other values. It shares this one's compiled code."""
        self.check_parameters(values)
        other = copy.copy(self)
        other.parameters = self.parameters | {
            name: finite_number(x, name) for name, x in values.items()
        }
        other.check_values(other.parameters)
        return other

    def check_parameters(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.parameters:
                cure = suggestion(str(name), self.parameters)
                raise InputError(f"No parameter is called {name!r}. {cure}")

    def check_values(self, values: Mapping[str, ArrayLike]) -> None:
        for name in self.positive:
            if np.less_equal(values[name], 0).any():
                raise InputError(f"{name} must be above zero, not {np.nanmin(values[name]):g}.")

    def check_starts(self, starts: Array) -> None:
        """Refuse states, (n,) or (runs, n), that no run can start from."""

    def wrap(self, states: ArrayLike) -> Array:
        """Return a copy of `states` (..., n) with the angles brought between -π and π."""
        wrapped = real_array(states, "states").copy()
        for i in self.angle_indices:
            wrapped[..., i] -= math.tau * np.round(wrapped[..., i] / math.tau)
        return wrapped

    def formula(self, body: StateFunction, what: str, count: int | None = None) -> Formula:
        """Trace a function of this system's time, state and parameters."""
        return traced(body, len(self.states), list(self.parameters), what, count)


class Flow(System):
    """The differential equation y' = rate(t, y, p).

    Args:
        states: The states' names.
        rate: Traced once, with y a sequence of symbols and p a mapping from names to symbols.
        parameters: The names in p, with their values.
        angles: The states that are angles.
        energy: A function like `rate`, with one value. Each run then reports its energy error.
        conservative: Whether `energy` is constant. If not, the work done is integrated too.
        observables: More such functions, by name, which trajectories can evaluate.
        period: The period of the forcing, if there is one: a number, or a function of p.

    Attributes:
        switches, stops: A `Hybrid`'s transitions: those that go on, and those that end a run.
        bars: The pairs of positions that a drawing joins. None stands for a chain.
    """

    switches: tuple[Switch, ...] = ()
    stops: Mapping[str, Event] = {}
    bars: Sequence[tuple[int, int]] | None = None

    def __init__(
        self,
        states: Iterable[str],
        rate: StateFunction,
        *,
        parameters: Mapping[str, float] | None = None,
        angles: Iterable[str] = (),
        energy: StateFunction | None = None,
        conservative: bool = True,
        observables: Mapping[str, StateFunction] | None = None,
        period: float | StateFunction | None = None,
    ) -> None:
        super().__init__(states, parameters, angles)
        self.rate = self.formula(rate, "The rate", len(self.states))
        self.observables = {name: self.formula(f, name) for name, f in (observables or {}).items()}
        self.conservative = conservative
        self.period = None if period is None else _duration(period, list(self.parameters))
        if energy is not None:
            self.observables["energy"] = self.formula(energy, "The energy", 1)
        if self.period is not None:
            require_period(self._driven, self.period, self.parameters)

    @property
    def is_driven(self) -> bool:
        """Whether the equations depend on time."""
        return bool(self._driven)

    @property
    def _driven(self) -> list[Formula]:
        events = [*self.stops.values(), *(switch.guard for switch in self.switches)]
        formulas = [self.rate, *(x for s in self.switches for x in (s.reset, *s.requires.values()))]
        formulas += [_level_free(self, event) for event in events]
        formulas += [event.when for event in events if isinstance(event.when, Formula)]
        return [formula for formula in formulas if formula.timed]

    def labels(self, observable: str) -> list[str]:
        """Return a column's name for each value of an observable."""
        places = np.ndindex(self.observables[observable].shape)
        return ["_".join([observable, *(str(i + 1) for i in place)]) for place in places]

    def quantity(self, name: str) -> Formula:
        """Return the formula of t, a state, an observable, or one value of an observable."""
        if (name := name_of(name)) in self.observables and name not in self.states:
            return self.observables[name]
        sources: dict[str, tuple[StateFunction, int]] = {"t": (lambda t, y, p: [t], 0)}
        for observable, formula in self.observables.items():
            sources |= {label: (formula, i) for i, label in enumerate(self.labels(observable))}
        sources |= {state: (lambda t, y, p: y, i) for i, state in enumerate(self.states)}
        if name not in sources:
            cure = suggestion(name, sources | self.observables)
            raise InputError(f"This system has no {name!r}. {cure}")
        source, i = sources[name]
        return self.formula(lambda t, y, p: source(t, y, p)[i], name)

    def crossing(self, name: str, value: float = 0.0, direction: int = 1) -> Event:
        """Return the event at which a quantity passes `value`; for an angle, in any turn."""
        name = name_of(name)
        quantity, level = self.quantity(name), finite_number(value, name)
        function = self.formula(lambda t, y, p: [x - level for x in quantity(t, y, p)], name, 1)
        return Event(function, direction, math.tau if name in self.angles else None)

    def reversed(self) -> Self:
        """Return the flow that runs backward: its state at the time t is this one's at -t.

        Its stroboscopic map is the inverse of this one's. So is its return map, on the `reversed`
        section.
        """
        other = copy.copy(self)
        other.rate = self.formula(lambda t, y, p: [-x for x in self.rate(-t, y, p)], "The rate")
        other.observables = {
            name: self.formula(_mirrored(f), name) if f.timed else f
            for name, f in self.observables.items()
        }
        return other

    def stroboscopic(self, period: float | StateFunction | None = None) -> "Map":
        """Return the map over one period: by default the drive's. Each step starts at t = 0."""
        period = self.period if period is None else period
        if period is None:
            raise InputError("This flow has no period of its own. Give that of its drive.")
        span = _duration(period, list(self.parameters))
        result = self._map(Phase(self.rate, span, None, self.stops, self.switches))
        result.forcing = self._driven, span
        result.check_values(self.parameters)
        return result

    def return_map(self, section: Event, within: float = 1000.0) -> "Map":
        """Return the map from one crossing of `section` to the next, if that is `within` reach."""
        if not isinstance(section, Event):
            raise InputError(f"A section is an event, such as flow.crossing('x'), not {section!r}.")
        if self.is_driven:
            raise InputError("A driven flow has no return map. Take its stroboscopic map.")
        return self._map(Phase(self.rate, within, section, self.stops, self.switches))

    def _map(self, *stages: "Jump | Phase") -> "Map":
        result = Map(self.states, *stages, parameters=self.parameters, angles=self.angles)
        return inheriting(result, self)


@dataclass(frozen=True)
class Jump:
    """The state becomes `function(t, y, p)`, which may have another size.

    Straight after a phase, t is how long that took. Elsewhere it is zero.

    Attributes:
        requires: Functions of the same t, y and p that must be positive. The first that is not
            stops the run, and its key is the reason.
    """

    function: StateFunction
    requires: Mapping[str, StateFunction] = field(default_factory=dict)

    def traced(self, size: int, names: Sequence[str]) -> "Jump":
        requires = {key: traced(f, size, names, repr(key), 1) for key, f in self.requires.items()}
        return Jump(traced(self.function, size, names, "A jump"), requires)


@dataclass(frozen=True)
class Phase:
    """The state follows y' = rate(t, y, p), with t starting from zero.

    Attributes:
        duration: How long: a number, or a function of the parameters alone.
        until: The event that ends the phase. Reaching `duration` first stops the run, with the
            reason "no event".
        fails: Events that stop the run. Each one's key is the reason.
        switches: The transitions of a `Hybrid`, which happen within the phase.
    """

    rate: StateFunction
    duration: float | StateFunction
    until: Event | None = None
    fails: Mapping[str, Event] = field(default_factory=dict)
    switches: tuple[Switch, ...] = ()

    def traced(self, size: int, names: Sequence[str]) -> "Phase":
        return Phase(
            traced(self.rate, size, names, "A phase's rate", size),
            _duration(self.duration, names),
            self.until and self.until.traced(size, names),
            traced_events(self.fails, size, names),
            self.switches,
        )


class Map(System):
    """A step from one state to the next, made of `stages` in order.

    One `Jump` is an ordinary map, and one `Phase` a stroboscopic or a Poincaré map. Several make
    the return map of a hybrid system.

    Attributes:
        forcing: For a stroboscopic map, the formulas that depend on time, and their period.
    """

    forcing: tuple[Sequence[Formula], Formula] | None = None

    def __init__(
        self,
        states: Iterable[str],
        *stages: Jump | Phase,
        parameters: Mapping[str, float] | None = None,
        angles: Iterable[str] = (),
    ) -> None:
        super().__init__(states, parameters, angles)
        size, ready = len(self.states), []
        for stage in stages:
            if not isinstance(stage, Jump | Phase):
                raise InputError(f"A map's stages are Jumps and Phases, not {stage!r}.")
            ready.append(stage.traced(size, list(self.parameters)))
            size = size_after(ready[-1])
        if not ready or size != len(self.states):
            raise InputError(f"A map's last stage must give its {len(self.states)} state(s).")
        self.stages = tuple(ready)
        if all(isinstance(x, Jump) for x in ready) and any(map(_is_timed, ready)):
            raise InputError(
                "A recurrence has no time t. To count its steps, add a state n that becomes n + 1."
            )

    def check_values(self, values: Mapping[str, ArrayLike]) -> None:
        super().check_values(values)
        if self.forcing:
            require_period(*self.forcing, values)


def inheriting(derived: S, source: System) -> S:
    """Return `derived`, having given it the units of `source` and the checks of its parameters."""
    derived.positive, derived.units = source.positive, source.units
    if isinstance(derived, Map) and isinstance(source, Map):
        derived.forcing = source.forcing
    return derived


def require_system(system: object, kind: type[System], caller: str) -> None:
    """Refuse a system that is not of this `kind`, and say how to convert it."""
    if isinstance(system, kind):
        return
    cure = "A robot becomes a flow through from_robot."
    if isinstance(system, Map):
        cure = "A map goes to iterate."
    elif isinstance(system, Flow) and system.switches and not system.is_driven:
        cure = f"Take one of its maps, such as return_map({system.switches[0].guard.name!r})."
    elif isinstance(system, Flow):
        cure = "A flow goes to integrate, or becomes a map by its stroboscopic or return_map."
    raise InputError(
        f"{caller} takes a {kind.__name__.lower()}, not a {type(system).__name__}. {cure}"
    )


def size_after(stage: Jump | Phase) -> int:
    """Return how many states a traced stage leaves."""
    formula = stage.function if isinstance(stage, Jump) else stage.rate
    assert isinstance(formula, Formula)
    return len(formula)


def _is_timed(jump: Any) -> bool:
    return any(formula.timed for formula in (jump.function, *jump.requires.values()))


def _level_free(flow: Flow, event: Event) -> Formula:
    """Return an event's function in a form that is the same at each multiple of its period."""
    function, period = flow.formula(event.function, "An event's function"), event.period
    if period is None or not function.timed:
        return function
    return flow.formula(lambda t, y, p: sin(math.tau / period * function(t, y, p)[0]), "A guard")


def _mirrored(body: StateFunction) -> StateFunction:
    """Return `body` as a function of -t."""
    if isinstance(body, Formula):
        return lambda t, y, p: np.array(body(-t, y, p), object).reshape(body.shape)
    return lambda t, y, p: body(-t, y, p)


def _duration(span: float | StateFunction, names: Sequence[str]) -> Formula:
    if not callable(span):
        positive(span, "A duration or period")
    return traced(span if callable(span) else lambda t, y, p: span, 0, names, "A duration", 1)


def traced_events(events: Mapping[str, Event], size: int, names: Sequence[str]) -> dict[str, Event]:
    if not isinstance(events, Mapping) or not all(isinstance(x, Event) for x in events.values()):
        raise InputError('Give events by their reasons, as in {"landed": Event(height, -1)}.')
    return {reason: event.traced(size, names) for reason, event in events.items()}
