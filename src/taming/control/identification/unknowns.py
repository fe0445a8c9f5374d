"""What a fit may change, and how that enters the regressor."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from taming.algebra.scalars import FLOATS
from taming.algebra.spatial import Transform
from taming.dynamics.regressor import (
    INERTIAL,
    UNIT_INERTIAS,
    entries,
    inertia_of,
    parameter_names,
)
from taming.errors import InputError
from taming.kinematics.tool import default_tool
from taming.model.edits import unused
from taming.model.link import Inertial
from taming.model.pose import Array
from taming.model.robot import Robot

PAYLOAD = "payload"
_TOOL_NAMES = ("tool0", "tool", "flange", "ee_link")


@dataclass(frozen=True)
class Unknowns:
    """x holds ten parameters for each of `links`, in its own frame, and then the drive terms.

    A report speaks of `names`, whose values are `lumping` x. The regressor's parameters change by
    `placing` times the change in those.
    """

    robot: Robot
    links: tuple[str, ...]
    drives: tuple[str, ...]
    names: tuple[str, ...]
    lumping: Array
    placing: Array

    def values(self, robot: Robot) -> Array:
        """Return the x of `robot`."""
        rigid = [entries(robot.link(name).inertial.spatial(FLOATS)) for name in self.links]
        joints = [body.joint for body in robot.tree.bodies]
        drives = [getattr(joint.drive, term) for term in self.drives for joint in joints]
        return np.concatenate([*rigid, drives], dtype=float)

    def robot_at(self, x: Array) -> Robot:
        tens, rest = np.split(x, [10 * len(self.links)])
        fitted = dict(zip(self.links, tens.reshape(-1, 10).tolist(), strict=True))
        links = [
            link.replace(inertial=Inertial.from_spatial(inertia_of(fitted[link.name])))
            if link.name in fitted
            else link
            for link in self.robot.links
        ]
        joints = [body.joint.name for body in self.robot.tree.bodies]
        terms = zip(self.drives, rest.reshape(-1, len(joints)).tolist(), strict=True)
        drives = {term: dict(zip(joints, values, strict=True)) for term, values in terms}
        return self.robot.replace(links=links).with_drives(**drives)


def whole_robot(robot: Robot, drives: tuple[str, ...]) -> Unknowns:
    """Every link that has mass, and the first link of each moving body that has none."""
    links, blocks = [], []
    for body in robot.tree.bodies:
        heavy = [link.name for link in body.links if link.inertial != Inertial()]
        links += (own := heavy or [body.joint.child])
        blocks.append(np.hstack([_moving(body.frames()[name]) for name in own]))
    names = tuple(parameter_names(robot, drives))
    lumping = block_diag(*blocks, np.eye(len(drives) * len(blocks)))
    return Unknowns(robot, tuple(links), drives, names, lumping, np.eye(len(names)))


def payload_only(robot: Robot, link: str | None, drives: tuple[str, ...]) -> Unknowns:
    """A new link on `link`, or on the arm's end. A link named "payload" is fitted anew instead."""
    name = robot.link(link).name if link else tool_link(robot)
    if link and any((j.parent, j.child, j.moves) == (name, PAYLOAD, False) for j in robot.joints):
        name = PAYLOAD
    bodies = robot.tree.bodies
    i = carrier(robot, name)
    if name != PAYLOAD:
        taken = [*(x.name for x in robot.links), *(j.name[:-6] for j in robot.joints)]
        robot = robot.with_payload(name, 0.0, name=(name := unused(PAYLOAD, taken)))
    rigid = np.zeros((10 * len(bodies), 10))
    rigid[10 * i : 10 * i + 10] = _moving(robot.tree.bodies[i].frames()[name])
    names = (*INERTIAL, *parameter_names(robot, drives)[len(rigid) :])
    placing = block_diag(rigid, np.eye(len(names) - 10))
    return Unknowns(robot, (name,), drives, names, np.eye(len(names)), placing)


def carrier(robot: Robot, link: str) -> int:
    """Return the moving body that `link` is part of."""
    for i, body in enumerate(robot.tree.bodies):
        if robot.link(link) in body.links:
            return i
    raise InputError(f"Link {link!r} never moves, so no joint feels its payload. Choose another.")


def tool_link(robot: Robot) -> str:
    """Return the link at the end of the arm: one that is named as a tool, or else the outermost."""
    bodies = robot.tree.bodies
    if any(link.name == PAYLOAD for body in bodies for link in body.links):
        return PAYLOAD
    parents = {body.parent for body in bodies}
    ends = [[link.name for link in x.links] for i, x in enumerate(bodies) if i not in parents]
    if len(ends) > 1:
        raise InputError(
            f"{robot.name!r} has {len(ends)} ends: {', '.join(end[-1] for end in ends)}. "
            "Name the link that carries the payload (--link NAME)."
        )
    return next((name for name in _TOOL_NAMES if name in ends[0]), default_tool(robot))


def _moving(X_BL: Transform) -> Array:
    """Return the 10 × 10 matrix from a link's parameters in its frame L to the same in B."""
    return np.array([entries(X_BL.inertia_in_parent(I)) for I in UNIT_INERTIAS], dtype=float).T
