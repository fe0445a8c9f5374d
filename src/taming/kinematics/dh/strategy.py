"""Denavit-Hartenberg kinematics."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from taming.algebra.scalars import Constants, Displacement
from taming.algebra.spatial import EYE, ZERO, Spatial, Transform, rotation
from taming.kinematics.dh.calculator import DHCalculator
from taming.kinematics.mechanism import BodyFrame
from taming.model.dh_table import BASE_FRAME, DHTable
from taming.model.joint import JointType
from taming.model.pose import compose
from taming.model.robot import Robot

_Z = EYE[2]


class Calculator(Protocol):
    def table(self, robot: Robot) -> DHTable:
        """Return the modified table: a moving row for each body in order, and its link's frame."""


@dataclass(frozen=True)
class DHKinematics:
    """X_PB(q) = Tx(a) Rx(α) Ry(β) Rz(θ) Tz(d), with q added to θ or d, by the calculator."""

    calculator: Calculator = field(default_factory=DHCalculator)

    def frames(
        self, robot: Robot, constants: Constants, moved: Sequence[Displacement]
    ) -> list[BodyFrame]:
        if not moved:
            return []
        table = self.calculator.table(robot)
        link_poses = {frame.name: frame.pose for frame in table.frame}
        in_body = {BASE_FRAME: table.base.transform(constants)}
        frames: list[BodyFrame] = []
        for name, parent, row in table.named_rows():
            X = in_body[parent] @ compose([*row.across(), row.along_z()], constants)
            if row.type is JointType.FIXED:
                in_body[name] = X
                continue
            joint, by = robot.tree.bodies[len(frames)].joint, moved[len(frames)]
            if joint.turns:
                screw, motion = Spatial(_Z, ZERO), Transform(rotation(_Z, by.cos, by.sin))
            else:
                screw, motion = Spatial(ZERO, _Z), Transform(translation=(0, 0, by.value))
            frames.append(
                BodyFrame(X @ motion, screw, link_poses[joint.child].transform(constants))
            )
            in_body[name] = Transform()
        return frames
