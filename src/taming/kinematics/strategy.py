"""What a kinematics strategy gives."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from taming.algebra.scalars import Constants, Displacement
from taming.algebra.spatial import Spatial, Transform
from taming.model.robot import Robot


class BodyFrame(NamedTuple):
    """The frame B that a strategy chooses for a body.

    Attributes:
        X_PB: B's pose in the parent body's frame, or in the world.
        screw: B's twist relative to its parent at unit joint speed, in B.
        X_BL: The pose in B of the joint's child link.
    """

    X_PB: Transform
    screw: Spatial
    X_BL: Transform


class KinematicsStrategy(Protocol):
    """Places the bodies. It may use only sums and products, so that it runs on every scalar."""

    def frames(
        self, robot: Robot, constants: Constants, moved: Sequence[Displacement]
    ) -> Sequence[BodyFrame]:
        """Return a frame for each of `robot.tree.bodies`, whose joints are at `moved`."""
