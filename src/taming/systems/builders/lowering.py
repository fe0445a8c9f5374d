"""A map with phases as a hybrid system, which shows what happens within its steps."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from taming.algebra.graph import Term
from taming.compiler.lanes import less
from taming.errors import InputError
from taming.support.arguments import Array, states
from taming.systems.builders.conditions import select
from taming.systems.builders.hybrid import Hybrid, Transition
from taming.systems.engine.map_machine import NO_EVENT
from taming.systems.formula import Parameters, StateFunction
from taming.systems.system import Event, Flow, Jump, Map, Phase, inheriting, size_after

_START = "start"


def lowered(system: Map, y0: ArrayLike) -> tuple[Hybrid, Array]:
    """Return the hybrid system with a mode for each phase, and its start for the map's start y0.

    Its states are the map's, as they were when the present step began; `clock`, the time within the
    present phase; and that phase's own states, `y1`, `y2` and so on.
    """
    starts, hybrid = states(y0, "y0", len(system.states)), _Lowering(system).hybrid()
    rest = np.zeros((*starts.shape[:-1], len(hybrid.states) - starts.shape[-1]))
    return hybrid, np.concatenate([starts, rest], axis=-1)


class _Lowering:
    def __init__(self, system: Map) -> None:
        self._map, self._n = system, len(system.states)
        self._phases = {i: x for i, x in enumerate(system.stages) if isinstance(x, Phase)}
        if any(phase.switches for phase in self._phases.values()):
            raise InputError("This is the map of a hybrid system. Integrate that system itself.")
        self._size = max(map(size_after, self._phases.values()))
        self._modes = {i: f"phase {number}" for number, i in enumerate(self._phases, 1)}

    def hybrid(self) -> Hybrid:
        system, n = self._map, self._n
        names = list(system.states)
        for name in ("clock", *(f"y{i + 1}" for i in range(self._size))):
            while name in (*names, *system.parameters):
                name += "_"
            names.append(name)
        rates: dict[str, StateFunction] = {
            _START: lambda t, y, p: [0.0] * n + [1.0] + [0.0] * self._size
        }
        rates |= {self._modes[i]: partial(self._rate, x) for i, x in self._phases.items()}
        modes = {k: Flow(names, f, parameters=system.parameters) for k, f in rates.items()}
        # A run starts on this guard's surface, and so takes the first jumps at once.
        at_once = Event(lambda t, y, p: y[n], 1)
        transitions = [self._onward(_START, at_once, 0, lambda y: (0.0, y[:n]))]
        for i, phase in self._phases.items():
            end = self._inside(phase.until) if phase.until else self._timeout(phase)
            transitions.append(self._onward(self._modes[i], end, i + 1, self._phase_state))
        result = Hybrid(modes, [*transitions, *self._failures()], angles=system.angles)
        return inheriting(result, system)

    def _phase_state(self, y: Sequence[Term]) -> tuple[Term, Sequence[Term]]:
        return y[self._n], y[self._n + 1 :]

    def _padded(self, values: Sequence[Term]) -> list[Term]:
        return [*values, *[0.0] * self._size][: self._size]

    def _rate(self, phase: Phase, t: Term, y: Sequence[Term], p: Parameters) -> list[Term]:
        return [*[0.0] * self._n, 1.0, *self._padded(phase.rate(*self._phase_state(y), p))]

    def _inside(self, event: Event) -> Event:
        def local(body: StateFunction) -> StateFunction:
            return lambda t, y, p: body(*self._phase_state(y), p)

        when = None if event.when is None else local(event.when)
        return Event(local(event.function), event.direction, event.period, when)

    def _timeout(self, phase: Any) -> Event:
        return Event(lambda t, y, p: y[self._n] - phase.duration(0.0, (), p)[0], 1)

    def _onward(
        self, source: str, guard: Event, first: int, read: Callable[..., Any]
    ) -> Transition:
        """Return the transition through the jumps from the stage `first` to the next phase."""
        stages, count = self._map.stages, len(self._map.stages)
        last = next(i for i in range(first, 2 * count) if i % count in self._phases)

        def before(stage: int, y: Sequence[Term], p: Parameters) -> tuple[Term, Sequence[Term]]:
            elapsed, state = read(y)
            for i in range(first, stage):
                t = 0.0 if i >= count else elapsed
                elapsed, state = 0.0, stages[i % count].function(t, state, p)  # type: ignore[union-attr]
            return (0.0 if stage >= count else elapsed), state

        def reset(t: Term, y: Sequence[Term], p: Parameters) -> list[Term]:
            held = before(count, y, p)[1] if last >= count else y
            size = size_after(stages[last % count])
            return [*held[: self._n], 0.0, *self._padded(before(last, y, p)[1][:size])]

        def checked(stage: int, body: StateFunction) -> StateFunction:
            return lambda t, y, p: body(*before(stage, y, p), p)[0]

        requires: dict[str, list[StateFunction]] = {}
        for i in range(first, last):
            jump = stages[i % count]
            assert isinstance(jump, Jump)
            for reason, body in jump.requires.items():
                requires.setdefault(reason, []).append(checked(i, body))
        conditions = {reason: partial(_all, bodies) for reason, bodies in requires.items()}
        name = source if source == _START else f"end of {source}"
        target = self._modes[last % count]
        return Transition(source, target, guard, reset, requires=conditions, name=name)

    def _failures(self) -> list[Transition]:
        """Return a transition for each reason to fail, whichever phases have it."""
        events: dict[str, dict[int, Event]] = {}
        for number, phase in enumerate(self._phases.values(), 1):
            late = {NO_EVENT: self._timeout(phase)} if phase.until else {}
            own = {reason: self._inside(event) for reason, event in phase.fails.items()}
            for reason, event in (own | late).items():
                events.setdefault(reason, {})[number] = event
        return [Transition(None, None, self._joined(k, x), name=k) for k, x in events.items()]

    def _joined(self, reason: str, events: Mapping[int, Event]) -> Event:
        """Return the event that is each of `events` in the mode of its number."""
        kinds = {(event.direction, event.period) for event in events.values()}
        if len(kinds) > 1:
            raise InputError(f"Phases fail by {reason!r} in different directions. Rename one.")

        def by_mode(bodies: Mapping[int, Any], otherwise: float) -> StateFunction:
            def body(t: Term, y: Sequence[Term], p: Parameters) -> Term:
                values = {
                    i: np.array(f(t, y, p), object).item() if f else 1.0 for i, f in bodies.items()
                }
                return select(
                    y[-1], [values.get(i, otherwise) for i in range(len(self._modes) + 1)]
                )

            return body

        function = by_mode({i: event.function for i, event in events.items()}, 1.0)
        return Event(function, *kinds.pop(), by_mode({i: x.when for i, x in events.items()}, 0.0))


def _all(bodies: Sequence[StateFunction], t: Term, y: Sequence[Term], p: Parameters) -> Term:
    return math.prod(less(0.0, body(t, y, p)) for body in bodies)
