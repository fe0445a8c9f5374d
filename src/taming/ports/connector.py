"""The port to a simulator, and the joint state that it carries."""

from typing import NamedTuple, Protocol

from taming.support.arguments import Array


class JointState(NamedTuple):
    """Positions [rad or m] and speeds, as `robot.space` lays them out.

    One is made at every control step, so it is a plain tuple and validates nothing.
    """

    q: Array
    qd: Array


class Connector(Protocol):
    """A torque-driven robot whose clock moves only when asked.

    It simulates what the model describes and no more: it adds no motor and no damping, and has
    contacts and end stops only in a world. Torques have an entry for each of `robot.actuated`.

    Attributes:
        name: The simulator, as output names it.
        dt: The length of one step [s].
    """

    name: str
    dt: float

    def reset(self, state: JointState) -> None:
        """Place the joints at `state`, and forget any earlier torque."""

    def read(self) -> JointState:
        """Return the state, in arrays of the caller's own. Angles are never wrapped."""

    def step(self, tau: Array) -> None:
        """Hold `tau` [N m or N] for one step."""

    def measured_torque(self) -> Array | None:
        """Return the torque at the joints' sensors in the last step, or None without sensors."""

    def close(self) -> None:
        """Release the simulator. Closing twice is harmless."""
