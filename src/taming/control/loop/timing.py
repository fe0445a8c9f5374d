"""How well a loop that ran by the wall clock kept time."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from taming.support.arguments import Array

_EDGES = np.geomspace(1e-7, 1e3, 2316)  # [s] Each is 1% above the last.
_TOLERATED = 0.01  # The share of steps that may be missed or rate-limited without a note.


class Spread(NamedTuple):
    """A distribution of times [s]: its median and upper percentiles to 1%, and its maximum."""

    median: float
    p99: float
    p999: float
    max: float


@dataclass(frozen=True)
class LoopTiming:
    """The timing of every step of a run on hardware, however few samples were kept.

    Attributes:
        steps: The number of commands that were sent.
        missed: The number of periods whose command went out after their end, or never.
        repeated: The number of steps that had no newer measurement than the step before.
        rate_limited: The number of steps in which the limit on the torque's rate acted.
        interval: From one command to the next, which is ideally the period.
        work: From a step's beginning until its command had been sent.
        age: From a measurement until the command that was computed from it had been sent.
    """

    steps: int
    missed: int
    repeated: int
    rate_limited: int
    interval: Spread
    work: Spread
    age: Spread

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        counts = {key: int(stored[key]) for key in ("steps", "missed", "repeated", "rate_limited")}
        times = {key: Spread(*map(float, stored[key])) for key in ("interval", "work", "age")}
        values: dict[str, Any] = counts | times
        return cls(**values)

    @property
    def notes(self) -> list[str]:
        """Warnings about a loop that often fell behind its clock or its controller."""
        notes = []
        if self.missed > _TOLERATED * self.steps:
            notes.append(
                f"The loop missed {self.missed:,} deadlines in {self.steps:,} steps. Lengthen dt, "
                "or use a quieter machine."
            )
        if self.rate_limited > _TOLERATED * self.steps:
            notes.append(
                f"The limit on the torque's rate acted in {self.rate_limited:,} of {self.steps:,} "
                "steps, and such lag can make a loop unstable. Lower the gains, or raise "
                "torque_rate_limits."
            )
        return notes


class TimeHistogram:
    """Counts any number of times in constant memory."""

    def __init__(self) -> None:
        self._counts, self._max = np.zeros(len(_EDGES), dtype=np.int64), 0.0

    def add(self, seconds: Array) -> None:
        np.add.at(self._counts, np.searchsorted(_EDGES[:-1], seconds), 1)
        self._max = max(self._max, float(seconds.max()))

    def spread(self) -> Spread:
        below = np.cumsum(self._counts)
        edges = _EDGES[np.searchsorted(below, below[-1] * np.array([0.5, 0.99, 0.999]))]
        return Spread._make([*np.minimum(edges, self._max).tolist(), self._max])
