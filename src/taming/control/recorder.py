"""From the loop's blocks to a run's samples and figures, in bounded memory."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from taming.control.figures import Figures, Tally
from taming.control.loop import Block, Plan, times
from taming.control.record import Conditions, Samples
from taming.dynamics.compiled import Dynamics
from taming.kinematics.ranges import Ranges
from taming.model.pose import Array


class Recorder:
    """Counts every step in the figures, and keeps every `stride`-th step and the last as samples.

    Args:
        model: Puts the tool's goal where the controller believes it is.
        with_goal: Whether the run has a target.
        write: Is given all the batches of samples so far, whenever there is a new one.
    """

    def __init__(
        self,
        model: Dynamics,
        plan: Plan,
        conditions: Conditions,
        stride: int,
        with_goal: bool,
        write: Callable[[Sequence[Samples]], None],
    ) -> None:
        self._model, self._plan, self._conditions = model, plan, conditions
        self._stride, self._with_goal, self._write = stride, with_goal, write
        ranges = Ranges.of(plan.plant.robot)
        self._tally = Tally(plan.start.q, ranges.lower, ranges.upper)
        self.batches: list[Samples] = []

    def keep(self, block: Block) -> None:
        dt, tau, tool_error = self._conditions.dt, block.tau, self._tool_error(block)
        span = 0.0 if block.final else dt
        self._tally.add(span, block.q, block.goal, block.asked, tau, tool_error)
        rows = slice(0 if block.final else -block.step[0] % self._stride, None, self._stride)
        goal = block.goal if self._with_goal else None
        columns = (times(block.step, dt), block.q, block.qd, tau, block.measured, goal, tool_error)
        if len(block.step[rows]):
            kept: list[Any] = [None if x is None else x[rows].copy() for x in columns]
            self.batches.append(Samples(*kept))
            self._write(self.batches)

    def figures(self) -> Figures:
        return self._tally.figures()

    def samples(self) -> Samples | None:
        """Return all the samples, or None if not one step was finished."""

        def joined(name: str) -> Any:
            parts = [getattr(batch, name) for batch in self.batches]
            return None if parts[0] is None else np.concatenate(parts)

        return Samples(*(joined(f.name) for f in fields(Samples))) if self.batches else None

    def _tool_error(self, block: Block) -> Array | None:
        if (tool := self._conditions.tool) is None:
            return None
        offset = self._plan.plant.pose(block.q, tool) - self._model.pose(block.goal, tool)
        return np.asarray(np.linalg.norm(offset[:, :3, 3], axis=1))
