"""Wraps a user's driver, to check its measurements and to make sure that `stop` is called."""

import contextlib
import math
import signal
from collections.abc import Iterator

import numpy as np

from taming.errors import InputError, SafetyError, UnreachableError
from taming.model.robot import Robot
from taming.ports.hardware import Clock, Hardware, Measurement
from taming.support.arguments import Array, real_array
from taming.support.signals import raising_on_termination, uninterrupted

# These would end or suspend the process with the last torque still on. Windows has none of them.
_OTHER_NAMES = ("SIGQUIT", "SIGTSTP", "SIGUSR1", "SIGUSR2", "SIGXCPU")
_OTHER_SIGNALS = [x for x in signal.Signals if x.name in _OTHER_NAMES]
_MEMBERS = ("name", "compensates_gravity", "enable", "read", "command", "stop")


class HardwareLink:
    """Every call that `operate` makes to a `Hardware` goes through this.

    Attributes:
        newest: A copy of the newest valid measurement so far.
    """

    def __init__(self, hardware: Hardware, robot: Robot, clock: Clock) -> None:
        if missing := [name for name in _MEMBERS if not hasattr(hardware, name)]:
            raise InputError(
                f"{hardware!r:.60} is no Hardware: it lacks {', '.join(missing)}. Give a driver "
                "with those members, or rehearse(robot). A simulator goes to run, not to operate."
            )
        self._hardware, self._robot, self._clock = hardware, robot, clock
        self._is_stopped = False
        self._interruption: BaseException | None = None
        self.name, self.enable = hardware.name, hardware.enable
        self.compensates_gravity = hardware.compensates_gravity
        self.newest: Measurement | None = None

    def check_robot(self) -> None:
        """Refuse a model that this hardware cannot be driven by."""
        robot = self._robot
        robot.require_one_axis_joints("A run on hardware")
        robot.require_numbers("operate")
        if not isinstance(self.compensates_gravity, bool | np.bool_):
            raise InputError(
                f"{self.name}.compensates_gravity is {self.compensates_gravity!r:.60}. "
                "Make it True or False."
            )
        if self.compensates_gravity:
            robot.require_actuated_tree("Hardware that compensates gravity")
        own = tuple(getattr(self._hardware, "joint_names", robot.joint_names))
        if own != robot.joint_names:
            raise InputError(
                f"{self.name} has the joints {', '.join(own)}, but the model has "
                f"{', '.join(robot.joint_names)}. Give the same joints, in the same order."
            )

    def read(self, max_age: float) -> Measurement:
        """Return the newest measurement. One that arrives after a newer one is passed over."""
        found = self._copied(self._hardware.read())
        self._raise_interruption()
        if found.t - self._clock.monotonic() > max_age:
            raise SafetyError(
                f"The measurement of {self.name} is stamped {found.t:.6g}, which is in the "
                "future. Stamp it in seconds, on the clock of time.monotonic()."
            )
        if self.newest is None or found.t >= self.newest.t:
            self.newest = found
        if (age := self._clock.monotonic() - self.newest.t) > max_age:
            raise SafetyError(
                f"The newest measurement of {self.name} is {age:.4g} s old, past the max_age of "
                f"{max_age:g} s. Check the link, and that stamps are on the clock of "
                "time.monotonic()."
            )
        return self.newest

    def command(self, tau: Array) -> None:
        self._raise_interruption()
        self._hardware.command(tau)

    def watching_signals(self) -> contextlib.AbstractContextManager[None]:
        """Make the first signal raise an error, and ignore later ones while the run winds up."""
        return raising_on_termination(self._interrupt, signal.SIGINT, *_OTHER_SIGNALS)

    @contextlib.contextmanager
    def stopping(self) -> Iterator[None]:
        """Stop the robot however the block ends."""
        try:
            yield
        except BaseException as error:
            self.stop(error)
            raise
        self.stop(None)

    def stop(self, cause: BaseException | None) -> None:
        """Stop the robot, once. Signals wait for it. If it fails, raise that, not `cause`."""
        failure = None
        try:
            with uninterrupted(*_OTHER_SIGNALS):
                if not self._is_stopped:
                    self._is_stopped = True
                    try:
                        self._hardware.stop()
                    except Exception as error:
                        failure = error
        finally:  # A signal that was put off raises above, and must not hide the failure.
            if failure is not None:
                before = "" if cause is None else f" The run had ended with {cause!r}."
                raise UnreachableError(
                    f"{self.name} may still be moving: use its emergency stop. "
                    f"Its stop failed with {failure!r}.{before}"
                ) from failure

    def _interrupt(self, number: int) -> BaseException:
        is_ctrl_c = number == signal.SIGINT
        self._interruption = KeyboardInterrupt() if is_ctrl_c else SystemExit(128 + number)
        return self._interruption

    def _raise_interruption(self) -> None:
        """Raise a signal's error again, if a bare `except` or a finalizer has swallowed it."""
        if self._interruption is not None:
            raise self._interruption

    def _copied(self, found: Measurement) -> Measurement:
        if not isinstance(found, Measurement):
            raise InputError(
                f"{self.name}.read() returned {found!r:.60}. Return Measurement(t, q, qd)."
            )
        nv, nu = self._robot.space.nv, len(self._robot.actuated)
        has_sensors = (self.newest or found).tau is not None
        if has_sensors != (found.tau is not None):
            raise InputError(f"{self.name} gives tau only at times. Give it always or never.")
        return Measurement(
            float(self._values(found.t, "t", ())),
            self._values(found.q, "q", (nv,)),
            self._values(found.qd, "qd", (nv,)),
            self._values(found.tau, "tau", (nu,)) if has_sensors else None,
        )

    def _values(self, values: object, name: str, shape: tuple[int, ...]) -> Array:
        array = real_array(values, f"The measured {name}").copy()
        if array.shape != shape:
            raise InputError(
                f"{self.name} measured a {name} of shape {array.shape}, but {self._robot.name!r} "
                f"needs {shape}. Give the model's joints: {', '.join(self._robot.joint_names)}."
            )
        if not all(map(math.isfinite, array.flat)):  # For so few, this is quicker than NumPy.
            raise SafetyError(f"{self.name} measured {name} = {array}. Check its sensors.")
        return array
