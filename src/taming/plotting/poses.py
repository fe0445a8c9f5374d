"""Where a robot's links are: the one step from q to link poses, for every 3D view."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from taming.algebra.graph.function import Function
from taming.algebra.lie import z_along
from taming.compiler.kernel import compile_function
from taming.dynamics.formulation import Formulation
from taming.dynamics.quantities import Quantity
from taming.model.robot import Robot
from taming.support.arguments import Array

_MOUNT = "mount"  # The joint that `Robot.with_base` adds.


def traced_poses(robot: Robot, links: Sequence[str]) -> Function:
    """Return the function from q to the top three rows of each link's pose in the world."""
    poses = Quantity("poses", ("q",), lambda motion: [motion.mechanism.pose(x)[:3] for x in links])
    return Formulation(robot).trace(poses)


def link_poses(robot: Robot, links: Sequence[str]) -> Callable[..., Array]:
    """Return `traced_poses` as a kernel, whose result has the shape (..., links, 3, 4)."""
    return compile_function(traced_poses(robot, links), width=2)


def upright(robot: Robot) -> Array:
    """Return axes in the world whose z is against gravity."""
    gravity = np.array(robot.gravity, dtype=float)
    return z_along(-gravity / math.hypot(*gravity) if gravity.any() else (0, 0, 1))[:3, :3]


def ground(robot: Robot) -> Array:
    """Return the pose of the plane under the robot: a level floor, or the wall of its mount."""
    X_WG = np.eye(4)
    X_WG[:3, :3] = upright(robot)
    mounts = [joint for joint in robot.tree.base.fixed[:1] if joint.name == _MOUNT]
    return mounts[0].origin.matrix() if mounts else X_WG
