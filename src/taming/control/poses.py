"""Users' poses, with the robot's loops closed."""

from collections.abc import Mapping

import numpy as np

from taming.dynamics.compiled import Dynamics
from taming.errors import InputError, ModelError
from taming.kinematics.assembly import describe_gaps
from taming.model.joint import JointType
from taming.model.joint_values import PerJoint, positions
from taming.model.robot import Robot
from taming.support.arguments import Array

_ROUNDED = 0.005  # [m or rad]


def named_joints(robot: Robot, values: PerJoint) -> list[str]:
    """Return the joints that `values` gives by name."""
    return [name for name in robot.joint_names if isinstance(values, Mapping) and name in values]


def closed_pose(dynamics: Dynamics, values: PerJoint, name: str, others: Array) -> Array:
    """Return a user's pose with its loops closed. Joints that it gives by name are held.

    A pose that gives every joint may be open only by as much as rounding its digits does.
    """
    q = positions(dynamics.robot, values, name, others)
    if not dynamics.robot.loops:
        return q
    gaps = dynamics.loop_gaps(q)[:, 0]
    if not isinstance(values, Mapping) and np.abs(gaps).max() > _ROUNDED:
        raise InputError(
            f"At {name}, {'; '.join(describe_gaps(dynamics.robot, gaps))}. Give only some joints, "
            "by name, and the others follow; or close it with dynamics.assemble(q)."
        )
    return dynamics.assemble(q, named_joints(dynamics.robot, values))


def floating_link(robot: Robot, user: str) -> str:
    """Return the link whose pose is q[:7]. `user` says, for the error, what needs one."""
    first = robot.tree.independent[:1]
    if not first or first[0].type is not JointType.FLOATING:
        raise ModelError(
            f'{user} needs a floating base, and {robot.name!r} has none. Give it base="floating".'
        )
    return first[0].child
