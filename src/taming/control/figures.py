"""What a run's steps add up to, joint by joint, without keeping them."""

from dataclasses import dataclass

import numpy as np

from taming.model.pose import Array

_SLACK = 1e-4  # [rad or m]. A joint that rests on a limit is not outside it.


@dataclass(frozen=True, eq=False)
class Figures:
    """One value for each joint, over every step of a run, however few samples were kept.

    Attributes:
        drift: The largest distance from the start [rad or m].
        error: The largest distance from the goal.
        final_error: The distance from the goal at the end.
        peak_torque: The most that the controller asked for [N m or N], before the limit.
        rms_torque: The root mean square of the torque that was applied.
        saturated: For how long the limit cut the torque [s].
        outside: For how long the joint was outside its range [s].
        tool_error: The tool's largest distance from its goal [m]: one number.
    """

    drift: Array
    error: Array
    final_error: Array
    peak_torque: Array
    rms_torque: Array
    saturated: Array
    outside: Array
    tool_error: float


class Tally:
    """Adds up blocks of steps."""

    def __init__(self, start: Array, lower: Array, upper: Array) -> None:
        self._start, self._lower, self._upper = start, lower - _SLACK, upper + _SLACK
        self._peaks, self._sums = np.zeros((2, 3, len(start)))
        self._final_error, self._seconds, self._tool_error = np.zeros(len(start)), 0.0, 0.0

    def add(
        self, dt: float, q: Array, goal: Array, asked: Array, tau: Array, tool_error: Array | None
    ) -> None:
        """Count rows that each stand for `dt` seconds."""
        # NumPy reduces along the last axis many times faster than along the first.
        q, asked, tau = q.T.copy(), asked.T.copy(), tau.T.copy()
        low, high, errors = q.min(axis=1), q.max(axis=1), np.abs(q - goal.T)
        drift = np.maximum(high - self._start, self._start - low)
        self._peaks = np.maximum(self._peaks, [drift, errors.max(1), np.abs(asked).max(1)])
        with np.errstate(over="ignore", invalid="ignore"):
            self._sums[0] += dt * np.vecdot(tau, tau)
        if (cut := asked != tau).any():
            self._sums[1] += dt * cut.sum(axis=1)
        if (low < self._lower).any() or (high > self._upper).any():
            self._sums[2] += dt * ((self._lower > q.T) | (self._upper < q.T)).sum(axis=0)
        self._final_error = errors[:, -1].copy()
        self._seconds += dt * q.shape[1]
        if tool_error is not None:
            self._tool_error = max(self._tool_error, float(tool_error.max()))

    def figures(self) -> Figures:
        (drift, error, peak), (squares, saturated, outside) = self._peaks, self._sums.copy()
        rms = np.sqrt(squares / (self._seconds or 1.0))
        final = self._final_error
        return Figures(drift, error, final, peak, rms, saturated, outside, self._tool_error)
