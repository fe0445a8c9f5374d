"""Product-of-exponentials kinematics."""

from collections.abc import Sequence
from dataclasses import dataclass

from taming.algebra.scalars import Constants, Displacement
from taming.algebra.spatial import ZERO, Spatial, Transform, rotation, scale
from taming.kinematics.mechanism import BodyFrame
from taming.model.pose import compose
from taming.model.robot import Robot


@dataclass(frozen=True)
class PoEKinematics:
    """X_PB(q) = M exp([A] q), with the home pose M and the screw axis A in the link's frame.

    The product along a chain equals exp([S1] q1) ... exp([Sn] qn) M with S = Ad(M) A, the form in
    the world's frame. This one keeps each factor sparse.
    """

    def frames(
        self, robot: Robot, constants: Constants, moved: Sequence[Displacement]
    ) -> list[BodyFrame]:
        frames = []
        for body, by in zip(robot.tree.bodies, moved, strict=True):
            axis = constants.unit(body.joint.axis)
            if body.joint.turns:
                screw, motion = Spatial(axis, ZERO), Transform(rotation(axis, by.cos, by.sin))
            else:
                screw, motion = Spatial(ZERO, axis), Transform(translation=scale(by.value, axis))
            frames.append(BodyFrame(compose(body.path, constants) @ motion, screw, Transform()))
        return frames
