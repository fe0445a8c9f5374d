"""Records a real-time loop from another thread, so that the loop never waits for a disk."""

import queue
import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from taming.control.loop.recorder import Recorder
from taming.control.loop.stepping import StepBlock
from taming.control.loop.timing import LoopTiming, TimeHistogram
from taming.control.realtime.shaping import Torques
from taming.ports.hardware import Measurement
from taming.support.arguments import Array

BLOCK = 100  # Steps. Few enough that no one call of NumPy on them holds the interpreter for long.


class Step(NamedTuple):
    """One command, with the number of its period, and `LoopTiming`'s interval, work and age."""

    measured: Measurement
    goal: Array
    torques: Torques
    period: int
    on_time: bool
    times: tuple[float, float, float]


def block_of(
    steps: Sequence[Step], first: int, origin: float, limits: Array, final: bool = False
) -> StepBlock:
    """Return steps as a recorder takes them, timed by their measurements from `origin` on."""
    t, q, qd, sensed = zip(*(step.measured for step in steps), strict=True)
    wanted, applied, _, _ = map(np.array, zip(*(step.torques for step in steps), strict=True))
    return StepBlock(
        step=np.arange(first, first + len(steps)),
        q=np.array(q),
        qd=np.array(qd),
        # Any difference between these two counts as saturation, which a limit on the rate is not.
        commanded=np.where(np.abs(wanted) > limits, wanted, applied),
        tau=applied,
        measured=None if sensed[0] is None else np.array(sensed),
        goal=np.array([step.goal for step in steps]),
        contacts=None,
        final=final,
        t=np.array(t) - origin,
    )


class BackgroundRecording:
    """Takes steps on the control thread, and gives them to a `Recorder` on a thread of its own.

    Attributes:
        error: What went wrong in recording, if anything did.
    """

    def __init__(self, recorder: Recorder, torque_limits: Array) -> None:
        self._recorder, self._limits = recorder, torque_limits
        self._pending: list[Step] = []
        self._blocks: queue.SimpleQueue[list[Step] | None] = queue.SimpleQueue()
        self._last: Step | None = None
        self._origin, self._steps, self._on_time, self._repeated, self._slewed = 0.0, 0, 0, 0, 0
        self._histograms = TimeHistogram(), TimeHistogram(), TimeHistogram()
        self.error: Exception | None = None
        self._thread = threading.Thread(target=self._work, name="taming recorder", daemon=True)
        self._thread.start()

    def add(self, step: Step) -> None:
        """Take a step without waiting. Raise if an earlier one could not be recorded."""
        self._pending.append(step)
        if len(self._pending) == BLOCK:
            full, self._pending = self._pending, []
            self._blocks.put(full)
        if self.error:
            raise self.error

    def finish(self, measured: Measurement | None, goal: Array) -> None:
        """Record what is left, and then the last measurement under the last step's torques."""
        self._blocks.put(self._pending)
        self._blocks.put(None)
        self._thread.join()
        if self._last and measured:
            end = self._last._replace(measured=measured, goal=goal)
            self._keep(block_of([end], self._steps, self._origin, self._limits, final=True))

    def timing(self, periods: int) -> LoopTiming:
        """Return the timing of a finished recording, of a loop that lasted for `periods`."""
        periods = max(periods, self._last.period + 1 if self._last else 0)
        spreads = (histogram.spread() for histogram in self._histograms)
        missed = periods - self._on_time
        return LoopTiming(self._steps, missed, self._repeated, self._slewed, *spreads)

    def _work(self) -> None:
        for steps in filter(None, iter(self._blocks.get, None)):
            if self._last is None:
                self._origin = steps[0].measured.t
            self._keep(block_of(steps, self._steps, self._origin, self._limits))
            self._count(steps)

    def _keep(self, block: StepBlock) -> None:
        try:
            self._recorder.keep(block)
        except Exception as error:  # A disk that is full leaves the samples in memory.
            self.error = self.error or error

    def _count(self, steps: list[Step]) -> None:
        times = np.array([step.times for step in steps]).T
        for histogram, seconds in zip(self._histograms, times, strict=True):
            histogram.add(seconds)
        stamps = [step.measured.t for step in (self._last, *steps) if step]
        self._repeated += int(np.sum(np.diff(stamps) == 0))
        self._on_time += sum(step.on_time for step in steps)
        self._slewed += sum(step.torques.slewed for step in steps)
        self._steps, self._last = self._steps + len(steps), steps[-1]
