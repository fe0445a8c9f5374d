"""A scene's table `starts`: the state and the swept parameters of each run, from its number."""

import math
import zlib
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field

from taming.algebra.expressions import symbols, tree_of
from taming.analysis.chaos.starts import EnergySampler, uniform
from taming.errors import InputError, TooLargeError, suggestion
from taming.studies.keys.distributions import DistributionKey
from taming.support.arguments import Array, batch_size, real_array
from taming.support.validation import Frozen
from taming.systems.builders.mechanics import MechanicalFlow
from taming.systems.builders.robot_flow import RobotFlow
from taming.systems.builders.symbolic import state_function
from taming.systems.formula import Formula, observe
from taming.systems.system import Flow, System

MAX_RUNS = 10**9
_TRIED = 1024

Count = Annotated[int, Field(ge=1, le=MAX_RUNS)]


def _text_or_weights(given: Any) -> Any:
    if given is None or isinstance(given, str):
        return given
    if np.ndim(given) != 1 or not (np.isfinite(w := real_array(given, "it")) & (w >= 0)).all():
        raise InputError("give an expression as text, or a list of finite numbers, none below zero")
    return w.tolist()


class StartKeys(Frozen):
    """A state's name may end in _deg. What is not given is zero.

    A robot with quaternions or loops is at home instead, and its loops are closed.

    Attributes:
        state: Values by name. Lists, all of one length, give a run for each entry.
        grid: [low, high, count] by state or parameter: a run at the centre of each cell.
        fixed: The angle that stays at zero. Without `energy`, the next angle goes once round, from
            -180° on, in `runs` equal steps.
        energy, under, bounds: `runs` starts drawn at random, as by `energy_starts`.
        random: A distribution by state or parameter: `runs` starts, each value drawn on its own.
        weight: How much each run counts: an expression in its start, or a list as in `state`.
    """

    state: dict[str, float | Annotated[list[float], Field(min_length=1)]] = {}  # noqa: RUF012
    grid: dict[str, tuple[float, float, Count]] = {}  # noqa: RUF012
    fixed: str | None = None
    runs: Count | None = None
    energy: float | None = None
    under: bool = False
    bounds: dict[str, float | tuple[float, float]] = {}  # noqa: RUF012
    random: Annotated[dict[str, DistributionKey], Field(min_length=1)] | None = None
    weight: Annotated[str | list[float] | None, BeforeValidator(_text_or_weights)] = None


@dataclass(frozen=True)
class Axis:
    """`count` cells from `low` to `high`. A value lies `offset` of the way through its cell."""

    name: str
    low: float
    high: float
    count: int
    offset: float = 0.5

    def at(self, cells: NDArray[np.int64]) -> Array:
        return self.low + (cells + self.offset) * ((self.high - self.low) / self.count)

    @property
    def edges(self) -> Array:
        return np.linspace(self.low, self.high, self.count + 1)

    def nearest(self, value: float) -> int:
        cell = round((value - self.low) / (self.high - self.low or 1) * self.count - self.offset)
        return min(max(cell, 0), self.count - 1)


class Starts:
    """The runs that a scene asks for. The last of the `axes` varies fastest.

    Attributes:
        varied: The names, among those of `values`, that differ between runs.
        weighted: Whether the runs have weights of their own.
    """

    def __init__(self, keys: StartKeys, system: System, seed: int) -> None:
        _refuse_mixtures(keys)
        self._system, self._sampler, self._seed = system, None, seed
        self._random = keys.random or {}
        self._given = _in_radians(keys.state)
        grid = _in_radians({name: ends[:2] for name, ends in keys.grid.items()})
        cells = zip(grid.items(), keys.grid.values(), strict=True)
        self.axes = [Axis(name, *ends.tolist(), spec[2]) for (name, ends), spec in cells]  # type: ignore[call-arg]
        if keys.fixed is not None and keys.fixed not in system.angles:
            raise InputError(f"starts.fixed is no angle. {suggestion(keys.fixed, system.angles)}")
        if keys.energy is not None:
            bounds = _in_radians(keys.bounds) | ({keys.fixed: 0.0} if keys.fixed else {})
            self._sampler = EnergySampler(system, keys.energy, seed, keys.under, bounds)  # type: ignore[arg-type]
        elif keys.fixed is not None and keys.runs is not None:
            self.axes = [Axis(_other_angle(system, keys.fixed), -math.pi, math.pi, keys.runs, 0.0)]
        lengths = {name: len(x) for name, x in self._given.items() if x.ndim}
        listed = batch_size(lengths) or 1
        self._shape = [listed, *(axis.count for axis in self.axes)]
        self.count = keys.runs or math.prod(self._shape)
        if self.count > MAX_RUNS:
            raise TooLargeError(f"{self.count:,} runs are past the limit of {MAX_RUNS:,}.")
        drawn = [*_in_radians(dict.fromkeys(self._random, 0.0))]
        if twice := set(drawn) & self._given.keys():
            raise InputError(f"starts gives {min(twice)} both in state and in random")
        gridded = [axis.name for axis in self.axes]
        self._names = self._state_names([*self._given, *gridded, *drawn])
        self.varied = [
            name for name in lengths if np.ptp(self._given[name]) and name not in gridded
        ]
        self.varied += [axis.name for axis in self.axes if axis.count > 1] + drawn
        ends = {axis.name: axis.at(np.array([0, axis.count - 1])) for axis in self.axes}
        system.check_values({**system.parameters, **self._given, **ends})
        self._weight = _weight(keys.weight, system, listed)
        self.weighted = self._weight is not None
        if self._random or self.weighted:  # Most faults show in the first few draws.
            first = range(min(self.count, _TRIED))
            system.check_values({**system.parameters, **self.values(np.array(first))})
            self.weights(first, self.states(first))

    def states(self, runs: range) -> Array:
        if self._sampler:
            return self._sampler.draw(runs)
        system, numbers = self._system, np.array(runs, np.int64)
        values = self.values(numbers)
        y = np.column_stack([values.get(name, np.zeros(len(runs))) for name in self._names])
        if isinstance(system, RobotFlow):
            return system.completed(y, values)
        if not isinstance(system, MechanicalFlow) or self._names == system.states:
            return y
        if system.embedding is None:
            raise InputError("starts: this Hamiltonian is not quadratic. Give momenta")
        rows = self.parameter_rows(numbers)
        return observe(system.embedding, list(system.parameters), 0.0, y, rows)

    def weights(self, runs: range, starts: Array) -> Array:
        """Return the weights of the `runs`, whose `states` are `starts`."""
        numbers = np.array(runs, np.int64)
        if self._weight is None:
            return np.ones(len(runs))
        if not isinstance(self._weight, Formula):
            return self._weight[numbers // (self.count // len(self._weight))]
        rows = self.parameter_rows(numbers)
        weights = observe(self._weight, list(self._system.parameters), 0.0, starts, rows)
        if (bad := ~(np.isfinite(weights) & (weights >= 0))).any():
            raise InputError(
                f"starts.weight is {weights[bad][0]:g} for run {numbers[bad][0]}. A weight must be "
                "finite, and zero or more"
            )
        return weights

    def parameters(self, runs: NDArray[np.int64]) -> dict[str, Any]:
        """Return the parameters that `starts` sets, with a value for each of the runs."""
        return {name: x for name, x in self.values(runs).items() if name not in self._names}

    def parameter_rows(self, runs: NDArray[np.int64]) -> Array:
        """Return every parameter's value, in a row for each of the runs, or in one for all."""
        values = (self._system.parameters | self.parameters(runs)).values()
        return np.column_stack(np.broadcast_arrays(*values)) if values else np.empty((1, 0))

    def values(self, runs: NDArray[np.int64]) -> dict[str, Array]:
        if self._sampler:
            return {}
        if self._random:
            held = {name: np.full(len(runs), x) for name, x in self._given.items()}
            return held | _in_radians({key: self._drawn(key, runs) for key in self._random})
        entry, *cells = np.unravel_index(runs, self._shape)
        values = {
            name: np.broadcast_to(x, self._shape[0])[entry] for name, x in self._given.items()
        }
        return values | {axis.name: axis.at(i) for axis, i in zip(self.axes, cells, strict=True)}

    def _drawn(self, key: str, runs: NDArray[np.int64]) -> Array:
        """Each name has its own stream, so that a change to one leaves the others' draws alone."""
        stream = zlib.crc32(key.removesuffix("_deg").encode())
        return self._random[key].quantiles(uniform(self._seed, runs, stream, 1)[:, 0])

    def _state_names(self, used: list[str]) -> tuple[str, ...]:
        """Return the state's names; or q and qd, if velocities stand in for the momenta."""
        system, names = self._system, self._system.states
        if isinstance(system, MechanicalFlow) and set(used) & set(system.labels("qd")):
            names = (*system.coordinates, *system.labels("qd"))
        if unknown := set(used) - {*names, *system.parameters}:
            name = min(unknown)
            cure = suggestion(name, [*names, *system.parameters])
            raise InputError(f"starts: {name!r} is neither a state nor a parameter. {cure}")
        return names


def _refuse_mixtures(keys: StartKeys) -> None:
    counted = keys.energy is not None or keys.fixed is not None
    if (counted or keys.random is not None) != (keys.runs is not None):
        raise InputError("starts.runs goes with starts.energy, fixed or random, and they need it")
    if counted and (keys.grid or keys.state):
        raise InputError("starts has either state and grid, or else energy or fixed")
    listed = any(isinstance(x, list) for x in keys.state.values())
    if keys.random and (counted or keys.grid or listed):
        raise InputError("starts.random goes with no grid, energy or fixed, and no list in state")
    if keys.energy is None and (keys.under or keys.bounds):
        raise InputError("starts.under and starts.bounds need starts.energy")


def _weight(given: str | list[float] | None, system: System, listed: int) -> Formula | Array | None:
    if given is None:
        return None
    if "weight" in system.parameters:
        raise InputError("starts.weight is stored as `weight`. Give that parameter another name")
    if not isinstance(given, str):
        if len(given) != listed or listed == 1:
            raise InputError(
                f"starts.weight lists {len(given)} weights. It needs one for each entry of the "
                "lists in starts.state, or else an expression"
            )
        if not any(given):
            raise InputError("starts.weight is zero for every run")
        return np.array(given)
    if not isinstance(system, Flow):
        return system.formula(state_function(given, system.states), "starts.weight", 1)
    names = [x for x in symbols(tree_of(given)) if x not in system.parameters]
    quantities = [system.formula(system.quantity(x), f"{x} in starts.weight", 1) for x in names]
    weight = state_function(given, names)
    return system.formula(
        lambda t, y, p: weight(t, [f(t, y, p)[0] for f in quantities], p), "starts.weight", 1
    )


def _in_radians(table: dict[str, Any]) -> dict[str, Array]:
    result: dict[str, Array] = {}
    for key, value in table.items():
        if (name := key.removesuffix("_deg")) in result:
            raise InputError(f"starts gives both {name} and {name}_deg")
        result[name] = np.asarray(np.multiply(value, 1.0 if name == key else math.pi / 180))
    return result


def _other_angle(system: System, fixed: str) -> str:
    if len(system.angles) < 2:
        raise InputError("starts.fixed needs a second angle to sweep. Use starts.grid")
    return system.angles[(system.angles.index(fixed) + 1) % len(system.angles)]
