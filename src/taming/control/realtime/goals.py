"""The goal and the controller's share of the torque, in each period of a run on hardware."""

import numpy as np

from taming.control.loop.stepping import RunPlan, times
from taming.control.trajectories.trajectory import Setpoint

_AHEAD = 64  # Periods. A spline takes about as long for these as for one.


class Schedule:
    """The goal waits at the target's start during the ramp, and then follows the target.

    Args:
        counts_down: Whether the goal's time is negative during the ramp, and not zero.

    Attributes:
        periods: How many there are, those of the ramp included.
    """

    def __init__(self, plan: RunPlan, ramp_steps: int, counts_down: bool = False) -> None:
        self._plan, self._ramp, self.periods = plan, ramp_steps, ramp_steps + plan.steps
        self._counts_down = counts_down
        self._sample_from(0)

    def share(self, period: int) -> float:
        """Return a number that rises from 0 to 1 over the ramp, with no slope at either end."""
        s = period / self._ramp if period < self._ramp else 1.0
        return s * s * (3 - 2 * s)

    def goal(self, period: int) -> Setpoint:
        if not 0 <= period - self._first < _AHEAD:
            self._sample_from(period)
        (t, q, qd, qdd), row = self._goals, period - self._first
        return Setpoint(t[row], q[row], qd[row], qdd[row])

    def _sample_from(self, first: int) -> None:
        steps = np.arange(first, first + _AHEAD) - self._ramp
        earliest = -self._ramp if self._counts_down else 0
        t = times(np.clip(steps, earliest, self._plan.steps), self._plan.dt)
        _, q, qd, qdd = self._plan.target.at(np.maximum(t, 0.0))
        moving, shape = (steps >= 0)[:, None], (_AHEAD, len(self._plan.start.q))
        # These views are read-only, so that no controller can change its own goal.
        views = (np.broadcast_to(x, shape) for x in (q, qd * moving, qdd * moving))
        self._first, self._goals = first, Setpoint(t.tolist(), *views)
