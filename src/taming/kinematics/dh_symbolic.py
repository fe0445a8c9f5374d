"""DH rows for geometry in symbols, where no common normal can be computed.

Each joint's placement is a product of motions along and about x and z, and turns about y. Read in
order, these fill the slots of a modified row; a motion that comes too late starts a new row. A
robot that came from a DH table gets that table back.
"""

import math
from collections.abc import Iterable, Iterator

from taming.algebra.expression import combine
from taming.algebra.parser import Value, tree_of, value_of
from taming.model.dh_table import Frame, Row
from taming.model.edits import unused
from taming.model.joint import JointType
from taming.model.pose import Pose, z_along
from taming.model.robot import Robot

_SLOT = {"a": 0, "alpha": 0, "beta": 1, "theta": 2, "d": 2}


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
