"""The running episodes of a batch of environments."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taming.adapters.bridges.physics import Physics
from taming.adapters.bridges.task import Task
from taming.errors import InputError
from taming.support.arguments import Array, real_array

Mask = NDArray[np.bool_]


class Outcome(NamedTuple):
    """One step of every episode. One that has `diverged` is also truncated."""

    observation: Array
    reward: Array
    terminated: Mask
    truncated: Mask
    diverged: Mask


class Episodes:
    """The state, the parameters and the age of each episode.

    Attributes:
        x: Each one's q and then q̇.
        values: Each one's values of `task.symbols`.
    """

    def __init__(self, task: Task, physics: Physics, count: int) -> None:
        space, dtype = task.plant.dynamics.robot.space, task.plant.dynamics.dtype
        self.task, self.physics = task, physics
        self.x = np.zeros((count, space.nq + space.nv), dtype)
        self.values = np.zeros((count, len(task.symbols)), dtype)
        self.low, self.high = (x.astype(dtype) for x in task.action_range())
        self._steps = np.zeros(count)

    def restart(self, rng: np.random.Generator, chosen: Mask) -> None:
        """Begin a new episode in each of the `chosen` rows."""
        rows = np.flatnonzero(chosen)
        x, values = self.task.draw(rng, len(rows))
        self.x[rows] = self.physics.place(x, values)
        self.values[rows], self._steps[rows] = values, 0

    def observe(self, rows: Any = slice(None)) -> Array:
        idle = np.zeros_like(self.low)
        return self.task.score(self._steps[rows], self.x[rows], idle, self.values[rows]).observation

    def step(self, actions: Array, rng: np.random.Generator, over: Mask | None = None) -> Outcome:
        """Take one action in each episode. Those that are `over` begin anew instead."""
        u, before = np.minimum(np.maximum(actions, self.low), self.high), self.x
        self.x = self.physics.advance(before, u, self.values)
        self._steps += 1
        if over is not None and over.any():
            self.restart(rng, over)
        observation, reward, terminated, diverged = self.task.score(
            self._steps, self.x, u, self.values
        )
        if diverged.any():
            self.x[diverged] = before[diverged]
            self._refuse_bad_starts(diverged & (self._steps == 1), u)
            observation[diverged] = self.observe(diverged)
        unscored = diverged if over is None else diverged | over
        reward[unscored], terminated[unscored] = 0.0, False
        if not (finite := np.isfinite(reward)).all():
            raise InputError(f"reward is not finite at {self.task.where(self.x[finite.argmin()])}.")
        truncated = diverged | (self._steps >= (self.task.max_steps or np.inf))
        return Outcome(observation, reward, terminated, truncated, diverged)

    def checked(self, actions: Any, batch: tuple[int, ...]) -> Array:
        """Return a user's actions, which must have these leading axes, as rows."""
        array, shape = real_array(actions, "An action", self.x.dtype), (*batch, len(self.low))
        if array.shape != shape:
            raise InputError(
                f"The action must have shape {shape}, with an entry for each actuated joint, but "
                f"has shape {array.shape}."
            )
        if not np.isfinite(array).all():
            raise InputError("The action is not finite. Has the policy's training diverged?")
        return array.reshape(len(self.x), len(self.low))

    def _refuse_bad_starts(self, rows: Mask, u: Array) -> None:
        """Raise the plant's own error for a start inside the world, or a singular mass matrix."""
        for row in np.flatnonzero(rows)[:1]:
            q, qd = np.split(self.x[row], [self.task.plant.dynamics.robot.space.nq])
            values = dict(zip(self.task.symbols, self.values[row], strict=True))
            self.task.plant.step(q, qd, u[row], parameters=values)
