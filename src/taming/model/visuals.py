"""A robot's overall size, and the stick figure that is drawn for a body with no shapes."""

import math

import numpy as np

from taming.algebra.lie import homogeneous, z_along
from taming.model.joint import JointType
from taming.model.link import Shape, ShapeType
from taming.model.loops import Loop
from taming.model.pose import Pose
from taming.model.robot import Robot
from taming.model.tree import BASE, Welded
from taming.support.arguments import Array

ROD_COLOR, _HUB_COLOR = (0.74, 0.76, 0.79, 1.0), (0.45, 0.67, 0.85, 1.0)


def size_of(robot: Robot) -> float:
    """Return the length of the longest chain [m], out to its last centre of mass or frame."""
    reach, ends = {BASE: 0.0}, [0.0]
    for i, body in enumerate(robot.tree.bodies):
        reach[i] = (
            0.0 if body.parent == BASE else reach[body.parent] + math.hypot(*body.home()[:3, 3])
        )
        ends += [reach[i] + math.hypot(*end) for end in _ends(body)]
    return max(ends) or 0.5


def stick_figure(robot: Robot, index: int) -> list[Shape]:
    """Return shapes in the frame of a body: a hub on its joint, and rods to the next joints.

    The rods of a last body go to its centre of mass and to its frames. The base has only a ball
    at each of its joints, and a body that only joins two axes has nothing.
    """
    radius, bodies = size_of(robot) / 45, robot.tree.bodies
    attached = (child for child in bodies if child.whole.type is not JointType.FLOATING)
    ends = [child.home()[:3, 3] for child in attached if child.parent == index]
    if index == BASE:
        return [_shape(ShapeType.SPHERE, (radius,), end, np.eye(3)[2]) for end in ends]
    if not bodies[index].is_rigid_body or _is_helper(robot, bodies[index]):
        return []
    ends += _loop_ends(robot, bodies[index])
    axis = np.array(bodies[index].joint.axis, dtype=float)
    hub = _shape(ShapeType.CYLINDER, (1.7 * radius, 3 * radius), np.zeros(3), axis)
    shapes = [hub.replace(rgba=_HUB_COLOR)]
    for end in ends or _ends(bodies[index]):
        if length := math.hypot(*end):
            shapes.append(_shape(ShapeType.CAPSULE, (radius, length), end / 2, end / length))
    return shapes


def _is_helper(robot: Robot, body: Welded) -> bool:
    """Whether a body has neither mass nor shapes, in a robot whose real parts have shapes."""
    if any(x.inertial.mass or x.visuals or x.collisions for x in body.links):
        return False
    return any(x.visuals or x.collisions for other in robot.tree.bodies for x in other.links)


def _loop_ends(robot: Robot, body: Welded) -> list[Array]:
    """Return the points of a body at which loops are closed."""
    frames = body.frames()
    return [
        (homogeneous(frames[link]) @ at.matrix())[:3, 3]
        for loop in robot.loops or ()
        if isinstance(loop, Loop)
        for link, at in zip((loop.first, loop.second), loop.at, strict=True)
        if link in frames
    ]


def _shape(kind: ShapeType, size: tuple[float, ...], centre: Array, axis: Array) -> Shape:
    X = z_along(axis)
    X[:3, 3] = centre
    return Shape(type=kind, size=size, origin=Pose.from_matrix(X), rgba=ROD_COLOR)


def _ends(body: Welded) -> list[Array]:
    inertia = body.inertia()
    centre = np.array(inertia.first_moment, dtype=float) / (inertia.mass or 1.0)
    return [centre, *(np.array(X.translation, dtype=float) for X in body.frames().values())]
