"""The port to a robot that moves by itself, the measurement that it gives, and the clock."""

from typing import NamedTuple, Protocol

from taming.support.arguments import Array


class Measurement(NamedTuple):
    """What a robot's sensors showed at one time, in the model's order of joints.

    Attributes:
        t: When the joints were measured [s], on the clock of `time.monotonic()`. A measurement
            that is returned again keeps its time, which is how a lost link is noticed.
        q, qd: Positions [rad or m], which are never wrapped, and speeds.
        tau: The whole torque at each actuated joint's sensor, gravity's share included. None
            without sensors.
    """

    t: float
    q: Array
    qd: Array
    tau: Array | None = None


class Hardware(Protocol):
    """A torque-driven robot whose time passes whether or not it is asked, and that cannot be reset.

    Its methods are all called from one thread, and none may wait without a limit. The robot must
    brake by itself when commands cease, since a process that hangs or is killed calls nothing.

    If it also has `joint_names`, they are checked against the model's.

    Attributes:
        name: The robot, as output names it.
        compensates_gravity: Whether the robot adds its own G(q) to each command, as a Franka does.
    """

    name: str
    compensates_gravity: bool

    def enable(self) -> None:
        """Get ready for commands, and hold the pose until the first one comes."""

    def read(self) -> Measurement:
        """Return the newest measurement, also before `enable`. After it, do not wait for one."""

    def command(self, tau: Array) -> None:
        """Hold `tau` [N m or N], one for each actuated joint, until the next command."""

    def stop(self) -> None:
        """Bring the robot to rest and keep it there, or raise. This may come without `enable`."""


class Clock(Protocol):
    """The two functions of the module `time` that a real-time loop needs."""

    def monotonic(self) -> float: ...

    def sleep(self, seconds: float, /) -> None: ...
