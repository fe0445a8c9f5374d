"""Joints: how a child link moves in its parent."""

import enum
import math
from typing import Any, NamedTuple

from pydantic import Field, PositiveFloat, ValidationInfo, field_validator

from taming.algebra.lie import z_along
from taming.algebra.spatial import EYE
from taming.errors import ModelError
from taming.model.pose import ModelValue, Pose, to_value
from taming.support.validation import Frozen


class JointType(enum.StrEnum):
    """A ball, a floating and a planar joint have several axes: see `Space` for their variables."""

    REVOLUTE = "revolute"
    CONTINUOUS = "continuous"
    PRISMATIC = "prismatic"
    FIXED = "fixed"
    BALL = "ball"
    FLOATING = "floating"
    PLANAR = "planar"


_SPINS, _SLIDES = ("wx", "wy", "wz"), ("vx", "vy", "vz")
_QUATERNION, _PLANE = ("qw", "qx", "qy", "qz"), ("x", "y", "angle")
# The endings of the names of a joint's positions, and of its velocities.
_VARIABLES: dict[JointType, tuple[tuple[str, ...], tuple[str, ...]]] = {
    JointType.BALL: (_QUATERNION, _SPINS),
    JointType.FLOATING: (("x", "y", "z", *_QUATERNION), (*_SPINS, *_SLIDES)),
    JointType.PLANAR: (_PLANE, _PLANE),
}


class Limits(Frozen):
    """Bounds on position [rad or m], effort [N m or N] and speed. None is no bound."""

    lower: float | None = None
    upper: float | None = None
    effort: float | None = Field(default=None, gt=0)
    velocity: float | None = Field(default=None, gt=0)

    @field_validator("lower", "upper", "effort", "velocity", mode="before")
    @classmethod
    def _as_written(cls, raw: Any, info: ValidationInfo) -> Any:
        value = to_value(raw) if isinstance(raw, str) else raw
        return None if value == 0 and info.field_name in ("effort", "velocity") else value


class Mimic(Frozen):
    """This joint's position is `multiplier` times that of `joint`, plus `offset`."""

    joint: str
    multiplier: float = 1.0
    offset: float = 0.0


class Drive(Frozen):
    """A joint's rotor inertia, friction and spring.

    They add rotor_inertia q̈ + viscous q̇ + coulomb sign(q̇) + stiffness (q − rest), all on the
    joint's side of any gearbox.

    Attributes:
        gear_ratio: The motor's speed over the joint's. It changes no dynamics: `torque_profile`
            uses it to report the motor's side. A rotor of inertia J has the `rotor_inertia` J N².
    """

    rotor_inertia: ModelValue = 0.0
    viscous: ModelValue = 0.0
    coulomb: ModelValue = 0.0
    stiffness: ModelValue = 0.0
    rest: ModelValue = 0.0
    gear_ratio: PositiveFloat | None = None


class Joint(Frozen):
    """The child's frame is `origin` in the parent's, moved about or along `axis` from there.

    Attributes:
        axis: The direction of motion, or the normal of a planar joint's plane.
        drive: Counts in the dynamics, on each of the joint's axes.
        stated_drive: The friction that a file states. It counts only once it is opted into.
        actuated: Whether the joint takes a command. By default, a joint with one axis does.
    """

    name: str
    type: JointType
    parent: str
    child: str
    origin: Pose = Pose()
    axis: tuple[float, float, float] = (0.0, 0.0, 1.0)
    limits: Limits = Limits()
    mimic: Mimic | None = None
    drive: Drive = Drive()
    stated_drive: Drive = Drive()
    actuated: bool | None = None

    @field_validator("axis")
    @classmethod
    def _normalise(cls, axis: tuple[float, ...]) -> tuple[float, ...]:
        norm = math.hypot(*axis)
        if norm == 0:
            raise ValueError("it has zero length. Give the direction of motion, such as 0 0 1")
        norm = 1.0 if abs(norm - 1) < 1e-15 else norm  # Normalising twice then changes no bit.
        return tuple(x / norm if abs(x) > 1e-12 * norm else 0.0 for x in axis)

    @property
    def moves(self) -> bool:
        return self.type is not JointType.FIXED

    @property
    def turns(self) -> bool:
        """Whether the joint turns about its axis. A joint with several axes raises an error."""
        if self.has_several_axes:
            raise ModelError(
                f"Joint {self.name!r} is a {self.type} joint, but this needs joints with one "
                "axis. Fix it with robot.with_locked(...).",
                ("joint", self.name),
            )
        return self.type in (JointType.REVOLUTE, JointType.CONTINUOUS)

    @property
    def has_several_axes(self) -> bool:
        return self.type in _VARIABLES

    @property
    def has_quaternion(self) -> bool:
        return self.type in (JointType.BALL, JointType.FLOATING)


def position_names(joint: Joint) -> tuple[str, ...]:
    """Return the name of each of a moving joint's entries in q."""
    if not joint.has_several_axes:
        return (joint.name,)
    return tuple(f"{joint.name}_{ending}" for ending in _VARIABLES[joint.type][0])


def axes_of(joint: Joint) -> tuple[Joint, ...]:
    """Return a joint with one axis for each of `joint`'s velocities, as a chain in their order.

    The chain of a planar joint moves just as that joint does. The axes of a ball or a floating
    joint only give the directions of its velocities, all in the child's frame.
    """
    if not joint.has_several_axes:
        return (joint,)
    turn, slide, endings = JointType.CONTINUOUS, JointType.PRISMATIC, _VARIABLES[joint.type][1]
    if joint.type is JointType.PLANAR:
        kinds, directions = [slide, slide, turn], z_along(joint.axis)[:3, :3].T.tolist()
    else:
        kinds, directions = [turn] * 3 + [slide] * 3, [*EYE, *EYE]
    frames = [joint.parent, *(f"{joint.name}/{ending}" for ending in endings[:-1]), joint.child]
    return tuple(
        Joint(
            name=f"{joint.name}_{ending}",
            type=kinds[i],
            parent=frames[i],
            child=frames[i + 1],
            origin=Pose() if i else joint.origin,
            axis=directions[i],
            limits=Limits(effort=joint.limits.effort, velocity=joint.limits.velocity),
            drive=joint.drive,
            actuated=bool(joint.actuated),
        )
        for i, ending in enumerate(endings)
    )


class Units(NamedTuple):
    """The units in which a joint is displayed. Its position is multiplied by `scale`."""

    scale: float
    position: str
    effort: str


def units(joint: Joint) -> Units:
    return Units(180 / math.pi, "°", "N m") if joint.turns else Units(1000.0, "mm", "N")


def format_position(joint: Joint, value: float, style: str | None = None) -> str:
    """Return a joint's position or distance for display, such as 12.34° or 4.5 mm."""
    unit = units(joint)
    style = style or (".0f" if 1e3 < abs(value * unit.scale) < 1e9 else ".4g")
    return f"{value * unit.scale:{style}}{'' if joint.turns else ' '}{unit.position}"
