"""What a robot can touch: shapes that are fixed in the world, and its own end stops."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import Field, PositiveFloat, field_validator

from taming.algebra.expressions import Value
from taming.algebra.lie import z_along
from taming.model.link import Shape, ShapeType
from taming.model.pose import ModelValue, Pose, Triple
from taming.support.validation import Frozen

_ORIGIN = (0.0, 0.0, 0.0)
Vector: TypeAlias = tuple[float, float, float]


class Surface(Frozen):
    """A fixed shape. Its position, friction and restitution may be symbols, such as "mu".

    Attributes:
        xyz: Its centre in the world [m], or any point of a plane.
        friction: Coulomb's coefficient. A link's shape may state a smaller one.
        restitution: The share of the speed of an impact that is returned, from 0 to 1.
    """

    xyz: Triple = _ORIGIN
    friction: ModelValue = 0.8
    restitution: ModelValue = 0.0

    @field_validator("friction", "restitution")
    @classmethod
    def _in_range(cls, value: Value, info: Any) -> Value:
        most = 1.0 if info.field_name == "restitution" else 10.0
        if isinstance(value, float) and not 0 <= value <= most:
            raise ValueError(f"expected a number from 0 to {most:g}, but found {value:g}")
        return value

    @property
    def pose(self) -> Pose:
        return Pose(xyz=self.xyz, rpy=getattr(self, "rpy", _ORIGIN))


class Plane(Surface):
    """The half-space behind a plane through `xyz`. By default it is the ground at z = 0."""

    type: Literal["plane"] = "plane"
    normal: Vector = (0.0, 0.0, 1.0)

    @field_validator("normal")
    @classmethod
    def _normalise(cls, normal: Vector) -> tuple[float, ...]:
        if not (length := math.hypot(*normal)):
            raise ValueError("it has zero length. Give the direction away from the surface")
        return normal if abs(length - 1) < 1e-15 else tuple(x / length for x in normal)

    @property
    def pose(self) -> Pose:
        return Pose(xyz=self.xyz, rpy=Pose.from_matrix(z_along(self.normal)).rpy)


class Box(Surface):
    """A box whose full extents are `size` [m], turned by roll, pitch and yaw."""

    type: Literal["box"] = "box"
    size: tuple[PositiveFloat, PositiveFloat, PositiveFloat]
    rpy: Vector = _ORIGIN

    def __init__(self, size: Any, xyz: Any = _ORIGIN, **others: Any) -> None:
        super().__init__(**{"size": size, "xyz": xyz} | others)


class Sphere(Surface):
    """A ball of `radius` [m] about `xyz`."""

    type: Literal["sphere"] = "sphere"
    radius: PositiveFloat

    def __init__(self, radius: float, xyz: Any = _ORIGIN, **others: Any) -> None:
        super().__init__(**{"radius": radius, "xyz": xyz} | others)


class Capsule(Surface):
    """A capsule along its z axis. `length` is that between the centres of its two caps [m]."""

    type: Literal["capsule"] = "capsule"
    radius: PositiveFloat
    length: PositiveFloat
    rpy: Vector = _ORIGIN

    def __init__(self, radius: float, length: float, xyz: Any = _ORIGIN, **others: Any) -> None:
        super().__init__(**{"radius": radius, "length": length, "xyz": xyz} | others)


Obstacle: TypeAlias = Plane | Box | Sphere | Capsule


class World(Frozen):
    """Fixed shapes for a robot to touch, and the end stops of its joints.

    Attributes:
        touching: The links that can touch the shapes. By default every moving link with a shape
            can. Naming only those that will, such as the feet, makes a step much quicker.
        end_stops: Whether the joints stop at their limits.
    """

    shapes: tuple[Annotated[Obstacle, Field(discriminator="type")], ...] = ()
    touching: tuple[str, ...] | None = None
    end_stops: bool = True

    @field_validator("touching", mode="before")
    @classmethod
    def _one_or_several(cls, links: Any) -> Any:
        return [links] if isinstance(links, str) else links

    def __init__(self, shapes: Sequence[Any] = (), **others: Any) -> None:
        others["shapes"] = [shapes] if isinstance(shapes, Surface) else shapes
        super().__init__(**others)


def as_shape(obstacle: Box | Sphere | Capsule) -> Shape:
    """Return a bounded obstacle as a link's shape would state it, in the world's frame."""
    if isinstance(obstacle, Box):
        size: tuple[float, ...] = obstacle.size
    elif isinstance(obstacle, Capsule):
        size = obstacle.radius, obstacle.length
    else:
        size = (obstacle.radius,)
    return Shape(type=ShapeType(obstacle.type), size=size, origin=obstacle.pose)
