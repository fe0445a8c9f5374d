"""Flows and maps: what every integrator and analysis takes.

A hybrid system is a map whose step passes through phases of flow, with jumps between them.
"""

import copy
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from taming.compiler.arguments import Array, real_array
from taming.errors import InputError, suggestion
from taming.systems.events import Event
from taming.systems.formula import Body, Formula, traced


class System:
    """Named states, and parameters whose values are given at run time.

    Attributes:
        states: The states' names, in the order of every vector.
        parameters: Each parameter's value, for the runs that are given no other.
        angles: The states that mean the same after a whole turn.
    """

    def __init__(
        self, states: Iterable[str], parameters: Mapping[str, float] | None, angles: Iterable[str]
    ) -> None:
        self.states, self.angles = tuple(states), tuple(angles)
        self.parameters = {name: _value(name, x) for name, x in (parameters or {}).items()}
        names = [*self.states, *self.parameters]
        if not self.states:
            raise InputError("A system needs at least one state.")
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(f"{repeated[0]!r} names more than one state or parameter.")
        self.angle_indices = tuple(map(self.index, self.angles))

    def __repr__(self) -> str:
        return f"{type(self).__name__}(states={self.states}, parameters={self.parameters})"

    def index(self, state: str) -> int:
        if state not in self.states:
            raise InputError(f"No state is called {state!r}. {suggestion(state, self.states)}")
        return self.states.index(state)

    def with_parameters(self, **values: float) -> Self:
        """Return the same system with other values. It shares this one's compiled code."""
        self.check_parameters(values)
        other = copy.copy(self)
        other.parameters = self.parameters | {name: _value(name, x) for name, x in values.items()}
        return other

    def check_parameters(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.parameters:
                cure = suggestion(name, self.parameters)
                raise InputError(f"No parameter is called {name!r}. {cure}")

    def wrap(self, states: ArrayLike) -> Array:
        """Return a copy of `states` (..., n) with the angles brought between -π and π."""
        wrapped = real_array(states, "states").copy()
        for i in self.angle_indices:
            wrapped[..., i] -= math.tau * np.round(wrapped[..., i] / math.tau)
        return wrapped

    def formula(self, body: Body, what: str, count: int | None = None) -> Formula:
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
    """

    def __init__(
        self,
        states: Iterable[str],
        rate: Body,
        *,
        parameters: Mapping[str, float] | None = None,
        angles: Iterable[str] = (),
        energy: Body | None = None,
        conservative: bool = True,
        observables: Mapping[str, Body] | None = None,
    ) -> None:
        super().__init__(states, parameters, angles)
        self.rate = self.formula(rate, "The rate", len(self.states))
        self.observables = {name: self.formula(f, name) for name, f in (observables or {}).items()}
        self.conservative = conservative
        if energy is not None:
            self.observables["energy"] = self.formula(energy, "The energy", 1)

    def labels(self, observable: str) -> list[str]:
        """Return a column's name for each value of an observable."""
        places = np.ndindex(self.observables[observable].shape)
        return ["_".join([observable, *(str(i + 1) for i in place)]) for place in places]

    def crossing(self, state: str, value: float = 0.0, direction: int = 1) -> Event:
        """Return the event at which `state` passes `value`; for an angle, in any of its turns."""
        i, level = self.index(state), _value(state, value)
        period = math.tau if state in self.angles else None
        return Event(self.formula(lambda t, y, p: y[i] - level, state), direction, period)

    def stroboscopic(self, period: float | Body) -> "Map":
        """Return the map over one period of the drive, which is a number or a function of p."""
        phase = Phase(self.rate, period)
        return Map(self.states, phase, parameters=self.parameters, angles=self.angles)


@dataclass(frozen=True)
class Jump:
    """The state becomes `function(t, y, p)`, which may have another size.

    Straight after a phase, t is how long that took. Elsewhere it is zero.

    Attributes:
        requires: Functions of the same t, y and p that must be positive. The first that is not
            stops the run, and its key is the reason.
    """

    function: Body
    requires: Mapping[str, Body] = field(default_factory=dict)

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
    """

    rate: Body
    duration: float | Body
    until: Event | None = None
    fails: Mapping[str, Event] = field(default_factory=dict)

    def traced(self, size: int, names: Sequence[str]) -> "Phase":
        span = self.duration
        if not callable(span) and not _value("A phase's duration", span) > 0:
            raise InputError(f"A phase's duration must be positive, not {span}.")
        return Phase(
            traced(self.rate, size, names, "A phase's rate", size),
            traced(span if callable(span) else lambda t, y, p: span, 0, names, "A duration", 1),
            self.until and self.until.traced(size, names),
            {reason: event.traced(size, names) for reason, event in self.fails.items()},
        )


class Map(System):
    """A step from one state to the next, made of `stages` in order.

    One `Jump` is an ordinary map, and one `Phase` a stroboscopic or a Poincaré map. Several make
    the return map of a hybrid system.
    """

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


def size_after(stage: Jump | Phase) -> int:
    """Return how many states a traced stage leaves."""
    formula = stage.function if isinstance(stage, Jump) else stage.rate
    assert isinstance(formula, Formula)
    return len(formula)


def _value(name: str, value: Any) -> float:
    number = real_array(value, name)
    if number.ndim or not np.isfinite(number):
        raise InputError(f"{name} must be one finite number, not {value!r}.")
    return float(number)
