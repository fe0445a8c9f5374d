"""A robot as a DH table in either convention, with its masses and its named frames."""

import re
from collections import Counter
from typing import Any

import numpy as np
from numpy.linalg import inv

from taming.algebra.lie import homogeneous
from taming.algebra.scalars import FLOATS
from taming.kinematics.dh.calculator import DHCalculator
from taming.model.dh_table import BASE_FRAME, Convention, DHTable, Frame, Row
from taming.model.edits import expressions, unused
from taming.model.joint import JointType
from taming.model.link import Inertial
from taming.model.pose import Pose, compose
from taming.model.robot import Robot
from taming.model.tree import Body, Welded
from taming.support.arguments import Array

_MADE = re.compile(r"world|link_0|.*_via_\d")


def dh_geometry(robot: Robot, convention: Convention) -> DHTable:
    """Return the rows alone, which geometry in symbols allows too."""
    robot.require_one_axis_joints("A DH table")
    table = DHCalculator().table(robot)
    return table if convention is Convention.MODIFIED else _standard(table, robot)


def _standard(modified: DHTable, robot: Robot) -> DHTable:
    """Move each row's Tx Rx Ry to the end of its parent. At a branch it gets a row of its own."""
    named = list(modified.named_rows())
    children = Counter(parent for _, parent, _ in named)
    bodies = iter(robot.tree.bodies)
    base, rows = modified.base, dict[str, Row]()
    for name, parent, row in named:
        across: dict[str, Any] = {"alpha": row.alpha, "a": row.a, "beta": row.beta}
        if children[parent] == 1 and parent != BASE_FRAME:
            rows[parent] = rows[parent].replace(**across)
        elif children[parent] == 1 and not any(expressions(tuple(row.across()))):
            base = Pose.from_matrix(homogeneous(compose([base, *row.across()], FLOATS)))
        elif row.across():
            extra = unused(f"to_{name}", [*rows, *(name for name, _, _ in named)])
            rows[extra] = Row(**across, type=JointType.FIXED, name=extra, parent=parent)
            parent = extra
        tail = _tail(next(bodies)) if row.type is not JointType.FIXED else {}
        own = dict.fromkeys(across, 0.0) | ({} if children[name] else tail)
        rows[name] = row.replace(**own, parent=parent)
    return modified.replace(convention=Convention.STANDARD, base=base, row=rows.values())


def _tail(body: Body) -> dict[str, Any]:
    """Return a last row's a, α and β: no further axis fixes them, so take the mass's own frame."""
    found: dict[str, Any] = {}
    for link, joint in zip(body.links, body.fixed, strict=False):
        if link.inertial != Inertial() or joint.parent != link.name or "beta" in found:
            break
        (a, *_), (alpha, beta, _) = joint.origin.xyz, joint.origin.rpy
        if not found and joint.origin == Pose(xyz=(a, 0, 0), rpy=(alpha, 0, 0)):
            found = {"a": a, "alpha": alpha}
        elif joint.origin == Pose(rpy=(0, beta, 0)):
            found["beta"] = beta
        else:
            break
    return found if body.joint.axis == (0, 0, 1) else {}


def dh_table(robot: Robot, convention: Convention) -> DHTable:
    """Return a table with the same dynamics, and the same pose for each named link."""
    robot.require_fixed_tree("A DH table")
    robot.require_numbers("write a DH table of")
    geometry = dh_geometry(robot, convention)
    link_poses = {frame.name: frame.pose.matrix() for frame in geometry.frame}
    frames = _frames(robot, robot.tree.base, BASE_FRAME, _inverse(geometry.base.matrix()))
    rows, bodies, above = [], iter(robot.tree.bodies), BASE_FRAME
    for name, parent, row in geometry.named_rows():
        fields: dict[str, Any] = {"link": f"{name}_frame"}
        if row.type is not JointType.FIXED:
            body = next(bodies)
            beyond = row.across() if convention is Convention.STANDARD else []
            X_DL = _inverse(homogeneous(compose(beyond, FLOATS))) @ link_poses[body.joint.child]
            own = _frames(robot, body, name, X_DL)
            if same := next((frame for frame in own if frame.pose == Pose()), None):
                fields["link"] = same.name
            frames += [frame for frame in own if frame is not same]
            fields |= _physics(body, X_DL)
        rows.append(row.replace(parent=None if parent == above else parent, **fields))
        above = name
    return geometry.replace(row=rows, frame=frames, joint_order=robot.joint_order)


def _inverse(X: Array) -> Array:
    return np.asarray(inv(X), dtype=np.float64)


def _frames(robot: Robot, group: Welded, row: str, X_DL: Array) -> list[Frame]:
    """Return the links' frames, those with mass first, but none that a table makes by itself."""
    carriers, poses = {joint.parent for joint in robot.joints}, group.frames()
    return [
        Frame(name=x.name, parent=row, **dict(Pose.from_matrix(X_DL @ homogeneous(poses[x.name]))))
        for x in sorted(group.links, key=lambda link: link.inertial == Inertial())
        if x.inertial != Inertial() or x.name not in carriers or not _MADE.fullmatch(x.name)
    ]


def _physics(body: Body, X_DL: Array) -> dict[str, Any]:
    spatial = Pose.from_matrix(X_DL).transform(FLOATS).inertia_in_parent(body.inertia())
    inertial, joint = Inertial.from_spatial(spatial), body.joint

    def tidied(values: tuple[Any, ...], size: float) -> list[float]:
        shorts = [float(f"{x:.10g}") if abs(x) > 1e-14 * size else 0.0 for x in values]
        return [s if abs(s - x) <= 1e-14 * size else x for s, x in zip(shorts, values, strict=True)]

    return {
        "mass": inertial.mass,
        "com": tidied(inertial.com, 1.0),
        "inertia": tidied(inertial.inertia, float(np.trace(spatial.rotational))),
        "limits": joint.limits,
        "mimic": joint.mimic,
        "drive": joint.drive,
    }
