"""Derives Denavit-Hartenberg parameters from joint frames.

Numeric geometry is solved from the joints' axes. Geometry with symbols is read off instead: each
placement is a product of motions along and about x and z, and turns about y, which fill the slots
of a modified row. So a robot that was built from a DH table gets that table back.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.linalg import inv

from taming.algebra.expressions import Value, combine, tree_of, value_of
from taming.algebra.lie import homogeneous, z_along
from taming.algebra.scalars import FLOATS
from taming.model.dh_table import BASE_FRAME, Convention, DHTable, Frame, Row
from taming.model.edits import expressions, unused
from taming.model.joint import JointType
from taming.model.pose import Pose, compose, tidy
from taming.model.robot import Robot
from taming.model.tree import BASE
from taming.support.arguments import Array

# Nearer to parallel than this, a common normal lies more than eleven link lengths away.
HAYATI_BELOW = math.radians(5)
_ROUNDING = 1e-13

_SLOT = {"a": 0, "alpha": 0, "beta": 1, "theta": 2, "d": 2}


@dataclass(frozen=True)
class DHCalculator:
    """Finds the modified table. A link frame that already obeys the convention is kept."""

    def table(self, robot: Robot) -> DHTable:
        bodies = robot.tree.bodies
        names = row_names(robot)
        if any(expressions(tuple(body.path for body in bodies))):
            base, (rows, frames) = Pose(), factored_rows(robot, names)
        else:
            base, rows, frames = _derived_rows(robot, names)
        return DHTable(
            name=robot.name,
            convention=Convention.MODIFIED,
            gravity=robot.gravity,
            base=base,
            row=tuple(rows),
            frame=tuple(frames),
        )


def row_names(robot: Robot) -> dict[int, str]:
    """Return the name of each body's row: its joint's, unless that is taken by the base."""
    names = [body.joint.name for body in robot.tree.bodies]
    free = unused(BASE_FRAME, names)
    return {BASE: BASE_FRAME} | {i: free if n == BASE_FRAME else n for i, n in enumerate(names)}


def _derived_rows(robot: Robot, names: dict[int, str]) -> tuple[Pose, list[Row], list[Frame]]:
    """L is a body's link frame, P its parent's, and D the DH frame on the same axis as L."""
    bodies = robot.tree.bodies
    homes = [body.home() for body in bodies]
    X_LD = {i: z_along(body.joint.axis) for i, body in enumerate(bodies)}
    X_PA = [home @ X_LD[i] for i, home in enumerate(homes)]
    X_LD[BASE] = _base(bodies[0].path)
    first_child = {body.parent: i for i, body in reversed(list(enumerate(bodies)))}
    for i, child in first_child.items():
        shift = _reach(inv(X_LD[i]) @ X_PA[child]).along_z()
        if shift != Pose():  # Frame 0 is free: if it must move, it moves onto the first joint.
            X_LD[i] = X_PA[child] if i == BASE else X_LD[i] @ shift.matrix()

    rows, frames = [], []
    for i, body in enumerate(bodies):
        X = inv(X_LD[body.parent]) @ homes[i] @ X_LD[i]
        row, parent = _reach(X), names[body.parent]
        if row.theta or row.d:
            branch = unused(f"to_{names[i]}", names.values())
            rows.append(
                Row(theta=row.theta, d=row.d, type=JointType.FIXED, name=branch, parent=parent)
            )
            parent = branch
        for pose in (row.along_z(), *row.across()):
            X = inv(pose.matrix()) @ X
        theta, d = tidy(math.atan2(X[1, 0], X[0, 0])), tidy(X[2, 3])
        theta = math.pi if theta == -math.pi else theta
        rows.append(
            row.replace(theta=theta, d=d, type=body.joint.type, name=names[i], parent=parent)
        )
        link = Pose.from_matrix(np.asarray(inv(X_LD[i]), dtype=float))
        frames.append(Frame(name=body.joint.child, parent=names[i], **dict(link)))
    return Pose.from_matrix(X_LD[BASE]), rows, frames


def _base(path: tuple[Pose, ...]) -> Array:
    """Return the base frame from which one DH row leads to the first joint."""
    poses = list(path[:-1])
    if poses and poses[-1] == Pose(rpy=(0, poses[-1].rpy[1], 0)):
        poses.pop()
    if poses and poses[-1] == Pose(xyz=(poses[-1].xyz[0], 0, 0), rpy=(poses[-1].rpy[0], 0, 0)):
        poses.pop()
    return homogeneous(compose(poses, FLOATS))


def _reach(X: Array) -> Row:
    """Return Rz(θ) Tz(d) Tx(a) Rx(α) Ry(β) that puts z on the z axis of X, with the least θ."""
    p, u = X[:3, 3], X[:3, 2]
    sine = math.hypot(u[0], u[1])
    if sine > math.sin(HAYATI_BELOW):  # Skew or intersecting: along the common normal.
        d = p[2] - u[2] * (p[:2] @ u[:2]) / sine**2
        x, y = -u[1], u[0]
    else:  # Parallel, opposed, collinear or nearly so: to where the axis pierces the xy plane.
        p = p - u * p[2] / u[2]
        d, x, y = 0.0, p[0], p[1]
    theta = 0.0 if abs(y) < _ROUNDING else math.atan(y / x) if abs(x) > _ROUNDING else math.pi / 2
    c, s = math.cos(theta), math.sin(theta)
    alpha = tidy(math.atan2(s * u[0] - c * u[1], u[2]))
    return Row(
        theta=tidy(theta),
        d=tidy(d),
        a=tidy(c * p[0] + s * p[1]),
        alpha=math.pi if alpha == -math.pi else alpha,
        beta=tidy(math.asin(c * u[0] + s * u[1])),
    )


def factored_rows(robot: Robot, names: dict[int, str]) -> tuple[list[Row], list[Frame]]:
    rows: list[Row] = []
    frames: list[Frame] = []
    for i, body in enumerate(robot.tree.bodies):
        aligned = z_along(body.joint.axis)
        undo = [frames[body.parent].pose] if body.parent >= 0 else []
        *fixed, moving = _pack([*undo, *body.path, Pose.from_matrix(aligned)])
        parent = names[body.parent]
        for k, row in enumerate(fixed, 1):
            name = unused(f"to_{names[i]}_{k}", names.values())
            rows.append(row.replace(type=JointType.FIXED, name=name, parent=parent))
            parent = name
        rows.append(moving.replace(type=body.joint.type, name=names[i], parent=parent))
        link = Pose.from_matrix(aligned.T)
        frames.append(Frame(name=body.joint.child, parent=names[i], **dict(link)))
    return rows, frames


def _motions(pose: Pose) -> Iterator[tuple[str, Value]]:
    (x, y, z), (roll, pitch, yaw) = pose.xyz, pose.rpy
    yield from [("a", x), ("d", z)]
    if y:
        yield from [("theta", math.pi / 2), ("a", y), ("theta", -math.pi / 2)]
    yield from [("theta", yaw), ("beta", pitch), ("alpha", roll)]


def _pack(poses: Iterable[Pose]) -> list[Row]:
    rows: list[dict[str, Value]] = [{}]
    for key, value in (motion for pose in poses for motion in _motions(pose) if motion[1]):
        if any(_SLOT[filled] > _SLOT[key] and amount for filled, amount in rows[-1].items()):
            rows.append({})
        rows[-1][key] = value_of(combine("+", tree_of(rows[-1].get(key, 0.0)), tree_of(value)))
    return [Row.model_validate(row) for row in rows]
