"""Hybrid systems: modes of smooth flow, and the transitions between them.

A hybrid system is built as one flow. Its state is that of all modes, followed by the number of the
present mode, which chooses the rate. So each run in a vector can be in a mode of its own.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NoReturn, Self, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from taming.algebra.graph import Term, is_constant
from taming.compiler.lanes import less
from taming.errors import InputError
from taming.support.arguments import Array, one_of, real_array
from taming.support.arguments import states as state_rows
from taming.systems.builders.conditions import condition, function_of, in_mode, margin, select
from taming.systems.builders.mechanics import position_labels
from taming.systems.builders.symbolic import Expression
from taming.systems.ensemble import Termination, reasons
from taming.systems.formula import (
    Formula,
    Parameters,
    StateFunction,
    by_name,
    name_of,
    names_of,
    observe,
)
from taming.systems.periodicity import require_period
from taming.systems.system import Event, Flow, Guard, Jump, Map, Phase, Switch, System, inheriting

MODE = "mode"

Mode: TypeAlias = Flow | Mapping[Any, Expression]


@dataclass(frozen=True)
class Transition:
    """A change from the mode `source` to `target`, at the moment when `guard` becomes true.

    Each expression is text, SymPy's, or a function f(t, y, p) of the hybrid system's whole state.

    Attributes:
        source: A mode, or None for any.
        target: A mode, or None to end the run, with `name` as the reason.
        guard: One inequality, such as "height < 0", or an `Event`.
        reset: The new values of the states that change, from the old ones: {"v": "-e*v"}. Or a
            function that returns every state but the mode.
        when: Side conditions, such as "x > 0 and v < 1". Where they fail, the guard is ignored.
        requires: Conditions by reason. The first that fails at the transition ends the run.
        name: For sections, logs and reports. By default "source to target".
        fixes: The states that the return map at this transition leaves out, each with the value
            that it starts from: those that follow from the others, and those that do not matter.
    """

    source: str | None
    target: str | None
    guard: Any
    reset: Mapping[Any, Expression] | StateFunction | None = None
    _: KW_ONLY
    when: Any = None
    requires: Mapping[str, Any] = field(default_factory=dict)
    name: str = ""
    fixes: Mapping[Any, Expression] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return self.name or f"{self.source or 'any mode'} to {self.target or 'the end'}"


class Hybrid(Flow):
    """A system that flows in one mode at a time, and changes mode and state at transitions.

    The states are those of all modes, matched by name. One that a mode lacks stays constant in it.
    With several modes, the last state is `mode`: the present one's place in `modes`. A run whose
    transitions pile up in finite time stops there, with the reason "Zeno".

    Args:
        modes: Each mode by name: a `Flow`, or rates by state as for `from_equations`.
        transitions: Where two are due at once, the earlier in this list comes first.
        parameters: Values beside those of the modes' flows, or in their place.
        angles: The states that are angles, beside those of the modes' flows.
        observables: Expressions by name, beside those that every mode's flow has. "energy" gives
            each run an energy error, and "positions", a list of points, can be animated.
        period: The period of the forcing, if there is one [s].

    Attributes:
        modes: The modes' names.
        column_names: The columns of the observables that come from the modes.
        entries: By transition, the states of its return map, and the whole state as their formula.
    """

    PARTS = ("modes", "switches", "stops", "entries", "column_names", "bars")
    """The attributes that a hybrid system has beside those of its flow."""

    def __init__(
        self,
        modes: Mapping[str, Mode],
        transitions: Iterable[Transition],
        *,
        parameters: Mapping[Any, float] | None = None,
        angles: Iterable[Any] = (),
        observables: Mapping[str, Any] | None = None,
        period: Expression = None,
    ) -> None:
        self.modes, self._continuous = _names(modes)
        states = [*self._continuous, *([MODE] if len(modes) > 1 else [])]
        flows = [mode for mode in modes.values() if isinstance(mode, Flow)]
        shared = _shared_observables(flows, states) if len(flows) == len(modes) else {}
        given = {name: function_of(x, states) for name, x in (observables or {}).items()}
        super().__init__(
            states,
            _by_mode([_rate(name, mode, states) for name, mode in modes.items()]),
            parameters=_merged(flows, by_name(parameters)),
            angles=dict.fromkeys([*(x for flow in flows for x in flow.angles), *names_of(angles)]),
            observables=shared | given,
            conservative=False,
        )
        self.positive = tuple(dict.fromkeys(name for flow in flows for name in flow.positive))
        self.units = {name: unit for flow in flows for name, unit in flow.units.items()}
        self.check_values(self.parameters)
        self.column_names = {name: flows[0].labels(name) for name in shared if name not in given}
        self.bars = flows[0].bars if "positions" in self.column_names else None
        self.stops, self.entries = {}, dict[str, tuple[list[str], Formula]]()
        for transition in transitions:
            self._add(transition)
        if period is None:
            period = next((flow.period for flow in flows if flow.period is not None), None)
        if period is not None:
            self.period = Formula(function_of(period, ()), 0, list(self.parameters))
            require_period(self._driven, self.period, self.parameters)

    @classmethod
    def restored(cls, flow: Flow, parts: Mapping[str, Any]) -> Self:
        """Return the system that a store has kept, as its flow and its `PARTS`."""
        system = cls.__new__(cls)
        vars(system).update(vars(flow), **parts)
        system._continuous = list(continuous_states(system))
        return system

    @property
    def transitions(self) -> tuple[str, ...]:
        """The names of the transitions after which a run goes on."""
        return tuple(switch.guard.name for switch in self.switches)

    def holds(self, state: str) -> bool:
        """Return whether a state changes only at transitions, as the mode does."""
        return is_constant(self.rate.function.outputs[self.index(state)], 0)

    def free_after(self, transition: str) -> list[str]:
        """Return the states that may differ, just after a transition, from one time to the next.

        That leaves out those that it fixes, or sets to a constant. A guard in one state holds that.
        """
        switch, size = self._switch(transition), len(self.states)
        guard = self.formula(switch.guard.function, "A guard")
        held = guard.uses(0) if len(guard.uses(0)) == 1 and not guard.timed else set()
        free = [self.states[i] for i in range(size) if switch.reset.uses(i) - held]
        return [name for name in self.entries[transition][0] if name in free or switch.reset.timed]

    def state(self, mode: str | None = None, /, **values: ArrayLike) -> Array:
        """Return a start in `mode`, by default the first. The states not named are zero.

        Values may be arrays, with one entry for each run.
        """
        number = 0 if mode is None else self._number(mode)
        columns = [np.zeros(())] * len(self._continuous) + [np.array(float(number))]
        for name, value in values.items():
            columns[self.index(one_of(name, self._continuous, "state"))] = real_array(value, name)
        return np.stack(np.broadcast_arrays(*columns[: len(self.states)]), axis=-1)

    def check_starts(self, starts: Array) -> None:
        numbers = starts[..., -1]
        unknown = ~(np.isin(numbers, range(len(self.modes))) | np.isnan(numbers))
        if len(self.modes) > 1 and unknown.any():
            listed = ", ".join(f"{i} for {name!r}" for i, name in enumerate(self.modes))
            raise InputError(f"A start has the mode {numbers[unknown][0]:g}. Give {listed}.")

    def labels(self, observable: str) -> list[str]:
        shape = self.observables[observable].shape
        if observable == "positions" and len(shape) == 2:
            return position_labels(shape)
        return list(self.column_names.get(observable) or super().labels(observable))

    def crossing(self, name: str, value: float = 0.0, direction: int = 1) -> Event:
        """Return the event at which a quantity passes `value`, or the transition `name` is taken.

        As a section, a transition gives the state after its reset.
        """
        if name_of(name) not in self.transitions:
            try:
                return super().crossing(name, value, direction)
            except InputError as error:
                named = ", ".join(self.transitions) or "none"
                raise InputError(f"{error} Its transitions are: {named}.") from error
        if value != 0 or direction != 1:
            raise InputError(f"{name!r} is a transition, so it takes no value and no direction.")
        return self._switch(name).guard

    def return_map(self, section: Event | str, within: float = 1000.0) -> Map:
        """Return the map from one crossing of `section` to the next, if that is `within` reach.

        Given a transition's name, the map goes from just after it to just after the next, and
        leaves out the mode and the states that the transition `fixes`.
        """
        if self.is_driven:
            raise InputError("A driven system has no return map. Take its stroboscopic map.")
        if not isinstance(section, str | Guard):
            return super().return_map(section, within)
        last = self._switch(section if isinstance(section, str) else section.name)
        others = tuple(switch for switch in self.switches if switch is not last)
        phase = Phase(self.rate, within, last.guard, self.stops, others)
        if isinstance(section, Guard):
            return self._map(phase, Jump(last.reset, last.requires))
        kept, entry = self.entries[section]
        places = [self.index(name) for name in kept]
        start = Jump(entry, {Termination.INVALID_START.text: _finite(entry)})
        end = Jump(lambda t, y, p: [last.reset(t, y, p)[i] for i in places], last.requires)
        angles = [name for name in self.angles if name in kept]
        result = Map(kept, start, phase, end, parameters=self.parameters, angles=angles)
        return inheriting(result, self)

    def state_after(self, transition: str, reduced: ArrayLike) -> Array:
        """Return the whole state, (..., n), for a state of `return_map(transition)`."""
        kept, entry = self.entries[self._switch(transition).guard.name]
        values = np.array([*self.parameters.values()])
        return observe(
            entry, list(self.parameters), 0.0, state_rows(reduced, "The state", len(kept)), values
        )

    def reversed(self) -> NoReturn:
        raise InputError("A hybrid system cannot run backward, since a reset may have no inverse.")

    def _map(self, *stages: Jump | Phase) -> Map:
        """Begin each step by choosing the nearest mode, so that its number is no freedom."""
        if len(self.modes) == 1:
            return super()._map(*stages)
        numbers = [*map(float, range(len(self.modes)))]
        return super()._map(Jump(lambda t, y, p: [*y[:-1], select(y[-1], numbers)]), *stages)

    def _number(self, mode: str) -> int:
        return self.modes.index(one_of(mode, self.modes, "mode"))

    def _switch(self, name: str) -> Switch:
        return self.switches[self.transitions.index(one_of(name, self.transitions, "transition"))]

    def _add(self, transition: Transition) -> None:
        if not isinstance(transition, Transition):
            raise InputError(f"`transitions` is a list of Transitions, but holds {transition!r}.")
        name = transition.title
        with _about(f"The transition {name!r}"):
            if name in (*self.stops, *self.entries, *self.states, *self.observables, *reasons([])):
                raise InputError("This name is taken. Give the transition a `name` of its own.")
            guard = self._guard(transition)
            if transition.target is None:
                if transition.reset or transition.requires or transition.fixes:
                    raise InputError("It ends the run, so reset, requires and fixes have no use.")
                self.stops = {**self.stops, name: guard}
                return
            target = [float(self._number(transition.target))] * (len(self.modes) > 1)
            requires = {
                reason: self.formula(condition(x, self.states), repr(reason), 1)
                for reason, x in transition.requires.items()
            }
            self.switches += (Switch(guard, self._reset(transition.reset, target), requires),)
            self.entries[name] = self._entry(by_name(transition.fixes), target)

    def _guard(self, transition: Transition) -> Guard:
        event, count = transition.guard, len(self.modes)
        if not isinstance(event, Event):
            event = Event(margin(event, self.states), direction=1)
        given = [x for x in (event.when, transition.when) if x is not None]
        conditions = [self.formula(condition(x, self.states), "`when`", 1) for x in given]
        source = None if transition.source is None else self._number(transition.source)

        def when(t: Term, y: Sequence[Term], p: Parameters) -> Term:
            holds = math.prod((less(0.0, f(t, y, p)[0]) for f in conditions), start=1.0)
            return holds if source is None else in_mode(y[-1], source, count, holds)

        always = not conditions and (source is None or count == 1)
        guard = Guard(
            event.function,
            event.direction,
            event.period,
            None if always else when,
            transition.title,
        )
        return guard.traced(len(self.states), list(self.parameters))

    def _reset(self, reset: Any, target: list[float]) -> Formula:
        if callable(reset):
            body: StateFunction = self.formula(reset, "The reset", len(self._continuous))
        else:
            new = {one_of(name, self._continuous, "state"): x for name, x in by_name(reset).items()}
            body = _assigned(new, self._continuous, self.states)
        return self.formula(
            lambda t, y, p: [*body(t, y, p), *target], "The reset", len(self.states)
        )

    def _entry(self, fixes: Mapping[str, Any], target: list[float]) -> tuple[list[str], Formula]:
        """Return the states of a transition's return map, and the whole state as their formula."""
        for name in fixes:
            one_of(name, self._continuous, "state")
        kept = [name for name in self._continuous if name not in fixes]
        whole = _assigned(fixes, self._continuous, kept)
        names = list(self.parameters)
        return kept, Formula(lambda t, y, p: [*whole(t, y, p), *target], len(kept), names)


def is_transition(system: System, cut: str) -> TypeGuard[Hybrid]:
    return isinstance(system, Hybrid) and cut in system.transitions


def continuous_states(system: System) -> tuple[str, ...]:
    """Return the states without the mode, be this a hybrid system, one of its maps, or neither."""
    if isinstance(system, Map):
        switches = any(isinstance(stage, Phase) and stage.switches for stage in system.stages)
        has_mode = switches and system.states[-1] == MODE
    else:
        has_mode = isinstance(system, Hybrid) and len(system.modes) > 1
    return system.states[:-1] if has_mode else system.states


@contextmanager
def _about(subject: str) -> Iterator[None]:
    """Begin the message of an input error with `subject`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from error


def _names(modes: Mapping[str, Mode]) -> tuple[tuple[str, ...], list[str]]:
    """Return the names of the modes, and of their states in the order of first appearance."""
    if not isinstance(modes, Mapping) or not modes:
        raise InputError('Give the modes by name, as in {"flight": {"x": "v", "v": "-g"}}.')
    found: list[str] = []
    for name, mode in modes.items():
        if isinstance(mode, Hybrid) or not isinstance(mode, Flow | Mapping):
            raise InputError(f"The mode {name!r} must be a smooth Flow, or rates by state.")
        found += mode.states if isinstance(mode, Flow) else names_of(mode)
    return tuple(modes), list(dict.fromkeys(found))


def _merged(flows: Sequence[Flow], given: Mapping[str, float]) -> dict[str, float]:
    values: dict[str, float] = {}
    for flow in flows:
        flow.check_values({**flow.parameters, **given})
    for name, value in (item for flow in flows for item in flow.parameters.items()):
        if values.setdefault(name, value) != value and name not in given:
            raise InputError(
                f"{name} is {values[name]:g} in one mode and {value:g} in another. Give them "
                "different names, or one value in `parameters`."
            )
    return {**values, **given}


def _assigned(new: Mapping[str, Any], names: Sequence[str], known: Sequence[str]) -> StateFunction:
    """Return the values of `names` as a function of the states `known`: `new`, or unchanged."""
    bodies = {name: function_of(x, known) for name, x in new.items()}
    return lambda t, y, p: [
        _one(bodies[x](t, y, p), x) if x in bodies else y[known.index(x)] for x in names
    ]


def _one(value: Any, name: str) -> Any:
    flat = np.array(value, object).ravel()
    if len(flat) != 1:
        raise InputError(f"{name} must get one value, and gets {len(flat)}.")
    return flat[0]


def _finite(formula: Formula) -> StateFunction:
    return lambda t, y, p: less(sum(map(abs, formula(t, y, p))), math.inf)


def _embedded(formula: Formula, flow: Flow, states: Sequence[str]) -> StateFunction:
    """Return a formula of a mode's own states as a function of the whole state."""
    places = [states.index(name) for name in flow.states]
    return lambda t, y, p: np.reshape(
        np.array(formula(t, [y[i] for i in places], p), object), formula.shape
    )


def _rate(name: str, mode: Mode, states: Sequence[str]) -> StateFunction:
    own = mode.states if isinstance(mode, Flow) else names_of(mode)
    if isinstance(mode, Flow):
        body = _embedded(mode.rate, mode, states)
    else:
        body = _assigned(by_name(mode), own, states)

    def rate(t: Term, y: Sequence[Term], p: Parameters) -> list[Term]:
        with _about(f"The mode {name!r}"):
            rates = dict(zip(own, np.ravel(np.array(body(t, y, p), object)), strict=True))
        return [rates.get(state, 0.0) for state in states]

    return rate


def _by_mode(bodies: Sequence[StateFunction]) -> StateFunction:
    """Return the function that is each of `bodies` in the mode of its number."""
    return lambda t, y, p: np.frompyfunc(lambda *x: select(y[-1], x), len(bodies), 1)(
        *(np.array(body(t, y, p), object) for body in bodies)
    )


def _shared_observables(flows: Sequence[Flow], states: Sequence[str]) -> dict[str, StateFunction]:
    """Return the observables that every flow has, with the same columns."""
    return {
        name: _by_mode([_embedded(flow.observables[name], flow, states) for flow in flows])
        for name in flows[0].observables
        if all(name in x.observables and x.labels(name) == flows[0].labels(name) for x in flows)
    }
