"""The control loop by the wall clock: wait, read, check, decide, limit, command."""

import contextlib
import gc
import sys
from collections.abc import Callable, Iterator

from taming.control.realtime.goals import Schedule
from taming.control.realtime.limits import SafetyLimits
from taming.control.realtime.link import HardwareLink
from taming.control.realtime.recording import Step
from taming.control.realtime.shaping import TorqueShaper
from taming.errors import SafetyError
from taming.ports.hardware import Clock, Measurement

_SWITCH_INTERVAL = 2e-5  # [s] Python's own 5 ms would let the recorder hold up five periods.


class RealTimeLoop:
    """Sends at most one command in each period. Periods that have passed are never made up for.

    Attributes:
        period: The number of the present period, which is also how many have ended.
    """

    def __init__(
        self,
        link: HardwareLink,
        shaper: TorqueShaper,
        schedule: Schedule,
        limits: SafetyLimits,
        dt: float,
        clock: Clock,
    ) -> None:
        self._link, self._shaper, self._schedule, self._limits = link, shaper, schedule, limits
        self._dt, self._clock, self.period = dt, clock, 0

    def run(self, keep: Callable[[Step], None]) -> None:
        """Drive a robot that is enabled, and leave it to the caller to stop it.

        Raises:
            SafetyError: If a joint passes a limit, or a measurement or a command is overdue.
        """
        now, dt, schedule = self._clock.monotonic, self._dt, self._schedule
        start = began = sent = now()
        torques = None
        while self.period < schedule.periods:
            period = self.period
            measured, goal = self._read(sent), schedule.goal(period)
            torques = self._shaper.torques(measured, goal, schedule.share(period), torques)
            self._check_gap(sent)
            self._link.command(torques.sent.copy())
            before, sent, deadline = sent, now(), start + (period + 1) * dt
            times = sent - before, sent - began, sent - measured.t
            keep(Step(measured, goal.q, torques, period, sent <= deadline, times))
            schedule.goal(period + 1)  # Any sampling of the target is done while there is time.
            if (spare := deadline - now()) > 0:
                self._clock.sleep(spare)
            began = now()
            self.period = min(max(period + 1, int((began - start) / dt)), schedule.periods)
        self._read(sent)

    def _read(self, sent: float) -> Measurement:
        self._check_gap(sent)
        measured = self._link.read(self._limits.max_age)
        if breach := self._limits.breach(measured.q, measured.qd):
            raise SafetyError(
                f"At t = {self.period * self._dt:.4g} s on {self._link.name}, {breach}. "
                "error.run has the samples that led there. Check the gains and the model."
            )
        return measured

    def _check_gap(self, sent: float) -> None:
        if (gap := self._clock.monotonic() - sent) > self._limits.max_gap:
            raise SafetyError(
                f"At t = {self.period * self._dt:.4g} s, {self._link.name} had had no command for "
                f"{gap:.4g} s, past the max_gap of {self._limits.max_gap:g} s. Use a quieter "
                "machine or a quicker controller, or raise max_gap if the robot can bear it."
            )


@contextlib.contextmanager
def short_pauses() -> Iterator[None]:
    """Keep garbage collection to new objects, and make other threads yield the interpreter soon."""
    interval = sys.getswitchinterval()
    gc.freeze()
    sys.setswitchinterval(_SWITCH_INTERVAL)
    try:
        yield
    finally:
        sys.setswitchinterval(interval)
        gc.unfreeze()
