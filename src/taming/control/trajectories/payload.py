"""A load that a link carries for part of a motion."""

from collections.abc import Sequence
from dataclasses import dataclass

from taming.dynamics.compiled import Dynamics
from taming.errors import InputError
from taming.model.edits import unused
from taming.support.arguments import non_negative, point, real_array


@dataclass(frozen=True)
class Payload:
    """A rigid body that `link` holds, besides any that the robot's model already has.

    Attributes:
        mass: [kg].
        com: Its centre [m], in the link's frame.
        inertia: Its six moments about that centre [kg m²], as `Robot.with_payload` takes them.
        simulated_mass: Its mass in a simulator [kg], where that differs from the `mass` that the
            plan and the controller allow for.
    """

    link: str
    mass: float
    com: Sequence[float] = (0.0, 0.0, 0.0)
    inertia: Sequence[float] = (0.0,) * 6
    simulated_mass: float | None = None

    def __post_init__(self) -> None:
        inertia = real_array(self.inertia, "A payload's inertia")
        if inertia.shape != (6,):
            raise InputError("A payload's inertia is six numbers: ixx, ixy, ixz, iyy, iyz and izz.")
        object.__setattr__(self, "mass", non_negative(self.mass, "A payload's mass"))
        object.__setattr__(self, "com", tuple(point(self.com, "A payload's com").tolist()))
        object.__setattr__(self, "inertia", tuple(inertia.tolist()))
        if self.simulated_mass is not None:
            mass = non_negative(self.simulated_mass, "A payload's simulated_mass")
            object.__setattr__(self, "simulated_mass", mass)


def as_simulated(payload: Payload | None) -> Payload | None:
    """Return the body that a simulator holds. Its inertia changes with its mass."""
    if payload is None or payload.simulated_mass is None:
        return payload
    scale = payload.simulated_mass / payload.mass if payload.mass else 1.0
    inertia = [scale * x for x in payload.inertia]
    return Payload(payload.link, payload.simulated_mass, payload.com, inertia)


def loaded(dynamics: Dynamics, payload: Payload | None) -> Dynamics:
    """Return the dynamics of the robot while it holds `payload`."""
    if payload is None:
        return dynamics
    if not isinstance(payload, Payload):
        raise InputError(f"{payload!r:.60} is no payload. Give Payload(link, mass).")
    robot, name = dynamics.robot, unused("payload", (link.name for link in dynamics.robot.links))
    return dynamics.reformulated(
        robot=robot.with_payload(payload.link, payload.mass, payload.com, payload.inertia, name)
    )
