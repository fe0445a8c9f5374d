"""A robot's rigid bodies, in the form that physics engines take."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from taming.model.link import Inertial, Shape, ShapeType
from taming.model.pose import Array, Pose, homogeneous, z_along
from taming.model.robot import Robot
from taming.model.tree import BASE, Welded


class Mass(NamedTuple):
    """A body's mass, its principal moments, and the pose of their axes at its centre."""

    mass: float
    moments: Array
    X_BC: Array

    @classmethod
    def of(cls, body: Welded) -> "Mass":
        inertial, X_BC = Inertial.from_spatial(body.inertia()), np.eye(4)
        moments, X_BC[:3, :3] = inertial.principal()
        X_BC[:3, 3] = inertial.com
        return cls(float(inertial.mass), moments, X_BC)


def body_order(robot: Robot) -> list[int]:
    """Return the index of each joint's body, in the order of `robot.joint_names`."""
    index = {body.joint.name: i for i, body in enumerate(robot.tree.bodies)}
    return [index[name] for name in robot.joint_names]


def looks(robot: Robot, index: int, mesh_suffixes: set[str]) -> list[Shape]:
    """Return a body's visuals in its frame; without any, rods to its joints or its centre."""
    body = robot.tree.base if index == BASE else robot.tree.bodies[index]
    frames = body.frames()
    shapes = [
        shape.replace(origin=Pose.from_matrix(homogeneous(frames[x.name]) @ shape.origin.matrix()))
        for x in body.links
        for shape in x.visuals
        if shape.type is not ShapeType.MESH
        or Path(shape.path or "").suffix.lower() in mesh_suffixes
    ]
    ends = [child.home()[:3, 3] for child in robot.tree.bodies if child.parent == index]
    ends = ends or [Mass.of(body).X_BC[:3, 3]]
    joint = Shape(type=ShapeType.SPHERE, size=(0.03,), rgba=(0.2, 0.4, 0.7, 1))
    return shapes or [joint, *(_rod(end) for end in ends if np.linalg.norm(end) > 0.03)]


def _rod(end: Array) -> Shape:
    length = float(np.linalg.norm(end))
    X = z_along(end / length)
    X[:3, 3] = end / 2
    origin, grey = Pose.from_matrix(X), (0.7, 0.7, 0.7, 1)
    return Shape(type=ShapeType.CYLINDER, size=(0.018, length), origin=origin, rgba=grey)


def reach(robot: Robot) -> float:
    """Return about how far the robot extends from its base [m], to place a camera."""
    distance = {BASE: 0.0}
    for i, body in enumerate(robot.tree.bodies):
        distance[i] = distance[body.parent] + float(np.linalg.norm(body.home()[:3, 3]))
    centres = [np.linalg.norm(Mass.of(body).X_BC[:3, 3]) for body in robot.tree.bodies]
    return max(0.2, *(distance[i] + float(r) for i, r in enumerate(centres)))
