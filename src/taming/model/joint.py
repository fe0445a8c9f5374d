"""Joints: how a child link moves in its parent."""

import enum
import math
from typing import Any, NamedTuple

from pydantic import Field, PositiveFloat, ValidationInfo, field_validator

from taming.model.pose import ModelValue, Pose, to_value
from taming.support.validation import Frozen


class JointType(enum.StrEnum):
    REVOLUTE = "revolute"
    CONTINUOUS = "continuous"
    PRISMATIC = "prismatic"
    FIXED = "fixed"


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
        drive: Counts in the dynamics.
        stated_drive: The friction that a file states. It counts only once it is opted into.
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
        return self.type in (JointType.REVOLUTE, JointType.CONTINUOUS)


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
