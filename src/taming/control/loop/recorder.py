"""From the loop's blocks to a run's samples and figures, in bounded memory."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from taming.control.loop.record import Metrics, MetricsAccumulator, RunConditions, RunSamples
from taming.control.loop.stepping import RunPlan, StepBlock, times
from taming.dynamics.compiled import Dynamics
from taming.support.arguments import Array


class Recorder:
    """Counts every step in the metrics, and keeps every `sample_steps`-th and the last as samples.

    Args:
        model: The controller's model, which gives the tool's goal position.
        write: Called with all the batches of samples so far, whenever there is a new one.
    """

    def __init__(
        self,
        model: Dynamics,
        plan: RunPlan,
        conditions: RunConditions,
        write: Callable[[Sequence[RunSamples]], None],
    ) -> None:
        self._model, self._plan, self._conditions = model, plan, conditions
        self._stride, self._write = plan.sample_steps, write
        self._metrics = MetricsAccumulator(plan.simulated.robot, plan.start.q)
        self.batches: list[RunSamples] = []

    def keep(self, block: StepBlock) -> None:
        dt, tau, tool_error = self._conditions.dt, block.tau, self._tool_error(block)
        span = 0.0 if block.final else dt
        self._metrics.add(span, block.q, block.qd, block.goal, block.commanded, tau, tool_error)
        rows = slice(0 if block.final else -block.step[0] % self._stride, None, self._stride)
        goal = block.goal if self._plan.has_target else None
        t = times(block.step, dt) if block.t is None else block.t
        columns = (t, block.q, block.qd, tau, block.measured, goal, tool_error)
        if len(block.step[rows]):
            kept: list[Any] = [None if x is None else x[rows].copy() for x in columns]
            contacts = None if block.contacts is None else block.contacts[rows].copy()
            self.batches.append(RunSamples(*kept, contacts=contacts))
            self._write(self.batches)

    def figures(self) -> Metrics:
        return self._metrics.figures()

    def samples(self) -> RunSamples | None:
        """Return all the samples, or None if not one step was finished."""

        def joined(name: str) -> Any:
            parts = [getattr(batch, name) for batch in self.batches]
            return None if parts[0] is None else np.concatenate(parts)

        return (
            RunSamples(**{f.name: joined(f.name) for f in fields(RunSamples)})
            if self.batches
            else None
        )

    def _tool_error(self, block: StepBlock) -> Array | None:
        if (tool := self._conditions.tool) is None:
            return None
        offset = self._plan.simulated.pose(block.q, tool) - self._model.pose(block.goal, tool)
        return np.asarray(np.linalg.norm(offset[:, :3, 3], axis=1))
