"""What an environment asks of a plant: its starts, its parameters, and its traced reward."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from taming.algebra.graph import Node, Term, if_less
from taming.algebra.graph.function import Function, trace
from taming.compiler.kernel import Request, compile_function
from taming.control.optimal.costs import NamedValues, trace_cost
from taming.dynamics.parameters import RobotParameters, argument_name
from taming.dynamics.plant import Plant
from taming.errors import InputError
from taming.support.arguments import Array, finite_number, interval, real_array

Traced: TypeAlias = Callable[..., Any]
Start: TypeAlias = Callable[[np.random.Generator, int], tuple[ArrayLike, ArrayLike]]
Draw: TypeAlias = Callable[[np.random.Generator, int], ArrayLike]
Distribution: TypeAlias = float | tuple[float, float] | Draw

_LARGEST = 1e6  # A position or a speed beyond this has blown up.
_OF_STATE = ("t", "q", "qd")


class Score(NamedTuple):
    """The task's results for a batch of states. `observation` and `reward` are new arrays."""

    observation: Array
    reward: Array
    terminated: NDArray[np.bool_]
    diverged: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Task:
    """The arguments of `to_gymnasium` that say what is learnt. A state x is q and then q̇."""

    plant: Plant
    reward: Traced
    observation: Traced | None = None
    terminated: Traced | None = None
    start: Start | None = None
    parameters: Mapping[Any, Distribution] = field(default_factory=dict)
    max_steps: int | None = None
    substeps: int = 1

    def __post_init__(self) -> None:
        if self.start is not None and not callable(self.start):
            raise InputError(
                f"start must be a function (rng, count) -> (q, qd), not {self.start!r:.60}."
            )
        self.draw(np.random.default_rng(0), 2)
        _ = self._scoring  # A fault in the user's functions is reported before anything compiles.

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, name) for name in self.__dataclass_fields__)

    @property
    def dt(self) -> float:
        """The time from one action to the next [s]."""
        return self.plant.dt * self.substeps

    @property
    def observation_size(self) -> int:
        return len(self._scoring.outputs) - 3

    @cached_property
    def symbols(self) -> tuple[str, ...]:
        """The names of the columns of drawn parameters."""
        return self.plant.formulation.robot.parameters

    def action_range(self) -> tuple[Array, Array]:
        """Return the bounds of u: the torque limits, or with a servo the joints' ranges."""
        robot = self.plant.dynamics.robot
        if self.plant.servo is None:
            return -self.plant.torque_limits, self.plant.torque_limits
        driven = robot.actuated_entries
        return robot.limits.lower[driven], robot.limits.upper[driven]

    def draw(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        """Return the states and the parameters of `count` new episodes, a row for each."""
        robot = self.plant.dynamics.robot
        given = self.start(rng, count) if self.start else (robot.home, 0.0)
        is_pair = isinstance(given, tuple | list) or np.ndim(given) == 3
        if not is_pair or len(given) != 2:
            raise InputError(f"start must return the pair (q, qd), but returns {given!r:.60}.")
        q = robot.space.normalize(_rows(given[0], "The q of start", (count, robot.space.nq)))
        qd = _rows(given[1], "The qd of start", (count, robot.space.nv))
        values = [_rows(f(rng, count), name, (count,)) for name, f in self._draws.items()]
        return np.hstack([q, qd]), np.reshape(values, (len(values), count)).T

    def score(self, steps: Array, x: Array, u: Array, values: Array) -> Score:
        """Score the states `x`, which `u` has led to after this many `steps` of their episodes."""
        result = self._kernel(steps[:, None] * self.dt, x, u, values)
        reward, terminated, status = result[:, :3].T
        if status.any() and (rows := np.flatnonzero(status == 2)).size:
            raise InputError(f"observation is not finite at {self.where(x[rows[0]])}.")
        return Score(result[:, 3:].copy(), reward.astype(float), terminated != 0, status == 1)

    def where(self, x: Array) -> str:
        nq = self.plant.dynamics.robot.space.nq
        return f"q = {x[:nq].tolist()}, qd = {x[nq:].tolist()}"

    @cached_property
    def _draws(self) -> dict[str, Draw]:
        symbols = RobotParameters.of(self.plant.formulation.robot, self.plant.dynamics.parameters)
        known = symbols.values(self.parameters)  # type: ignore[arg-type]
        return {argument_name(k): _draw(x, argument_name(k)) for k, x in known.items()}

    @cached_property
    def _kernel(self) -> Callable[..., Array]:
        return compile_function(Request(lambda: self._scoring, dtype=self.plant.dynamics.dtype))

    @cached_property
    def _scoring(self) -> Function:
        """One function for the reward, the termination, a status, and then the observation.

        The status is 1 if the state has blown up, 2 if the observation is not finite, and else 0.
        """
        robot, named = self.plant.dynamics.robot, NamedValues(dict.fromkeys(self.symbols, 0.0))
        observation = (lambda t, q, qd: [q, qd]) if self.observation is None else self.observation
        terminated = (lambda t, q, qd: 0.0) if self.terminated is None else self.terminated
        reward = trace_cost(self.reward, robot, named, name="reward")
        seen = trace_cost(
            observation, robot, named, name="observation", arguments=_OF_STATE, many=True
        )
        ends = trace_cost(terminated, robot, named, name="terminated", arguments=_OF_STATE)
        nq, nv = robot.space.nq, robot.space.nv

        def body(t: list[Node], x: list[Node], u: list[Node], p: list[Node]) -> list[Term]:
            q, qd = x[:nq], x[nq:]
            entries = seen(t, q, qd, p)
            status = if_less(sum(map(abs, entries), 0.0), np.inf, 0.0, 2.0)
            status = if_less(sum(map(abs, x), 0.0), _LARGEST, status, 1.0)
            return [*reward(t, q, qd, u, p), *ends(t, q, qd, p), status, *entries]

        return trace("task", body, t=1, x=nq + nv, u=len(robot.actuated), p=named.size)


def _draw(distribution: Any, name: str) -> Draw:
    if callable(distribution):
        return distribution  # type: ignore[no-any-return]
    if real_array(distribution, name).ndim:
        low, high = interval(distribution, name)
        return lambda rng, count: rng.uniform(low, high, count)
    value = finite_number(distribution, name)
    return lambda rng, count: value


def _rows(value: Any, name: str, shape: tuple[int, ...]) -> Array:
    array = real_array(value, name)
    if array.shape not in ((), shape[1:], shape):
        raise InputError(
            f"{name} must have shape {shape} for {shape[0]} episodes, or be one value for all, "
            f"but has shape {array.shape}."
        )
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite, but is {value!r:.60}.")
    return np.broadcast_to(array, shape)
