"""Links: their inertial properties, and their visual and collision shapes."""

import enum
from typing import Self, TypeAlias

import numpy as np
from pydantic import NonNegativeFloat

from taming.algebra.scalars import Constants
from taming.algebra.spatial import ZERO, Inertia, symmetric
from taming.model.pose import ModelValue, Pose, Triple
from taming.support.arguments import Array
from taming.support.validation import Frozen

INERTIA_ENTRIES = ("ixx", "ixy", "ixz", "iyy", "iyz", "izz")
InertiaEntries: TypeAlias = tuple[
    ModelValue, ModelValue, ModelValue, ModelValue, ModelValue, ModelValue
]


class Inertial(Frozen):
    """Mass [kg], its centre [m] in the link's frame, and the inertia [kg m²] about that centre.

    `inertia` is (ixx, ixy, ixz, iyy, iyz, izz), entries of the matrix, in the link's axes turned
    by `rpy`.
    """

    mass: ModelValue = 0.0
    com: Triple = (0.0, 0.0, 0.0)
    inertia: InertiaEntries = (0.0,) * 6
    rpy: Triple = (0.0, 0.0, 0.0)

    @classmethod
    def from_spatial(cls, body: Inertia) -> Self:
        """Return the centre of mass and the inertia about it, of an inertia in floats."""
        com = np.array(body.first_moment, dtype=float) / (body.mass or 1.0)
        shift = body.mass * (com @ com * np.eye(3) - np.outer(com, com))
        about_com = np.array(body.rotational, dtype=float) - shift
        return cls(mass=body.mass, com=tuple(com), inertia=tuple(about_com[np.triu_indices(3)]))

    def spatial(self, constants: Constants) -> Inertia:
        """Return the inertia about the link's origin, in the link's axes."""
        rotational = symmetric(*map(constants.scalar, self.inertia))
        X_LC = Pose(xyz=self.com, rpy=self.rpy).transform(constants)
        return X_LC.inertia_in_parent(Inertia(constants.scalar(self.mass), ZERO, rotational))

    def principal(self) -> tuple[Array, Array]:
        """Return the principal moments, rising, and the rotation of their axes in the link."""
        moments, axes = np.linalg.eigh(np.array(symmetric(*self.inertia), dtype=float))
        axes[:, 2] = np.cross(axes[:, 0], axes[:, 1])
        return moments, Pose(rpy=self.rpy).matrix()[:3, :3] @ axes


class ShapeType(enum.StrEnum):
    BOX = "box"
    CYLINDER = "cylinder"
    CAPSULE = "capsule"
    SPHERE = "sphere"
    MESH = "mesh"


class Shape(Frozen):
    """A visual or collision shape. A link touches a `World` with its collision shapes.

    Attributes:
        size: A box's three sides; the radius and the length along z of a cylinder or a capsule;
            a sphere's radius; a mesh's three scale factors.
        uri: A mesh's file, as the description names it.
        path: Where that file was found, if it was.
        friction: The most friction that a contact of this shape has, whatever the world's is.
    """

    type: ShapeType
    size: tuple[float, ...]
    origin: Pose = Pose()
    rgba: tuple[float, float, float, float] | None = None
    uri: str | None = None
    path: str | None = None
    friction: NonNegativeFloat | None = None


class Link(Frozen):
    """A named frame. Without an `inertial` it weighs nothing."""

    name: str
    inertial: Inertial = Inertial()
    visuals: tuple[Shape, ...] = ()
    collisions: tuple[Shape, ...] = ()
