"""Reads <loop_joint>, in the forms that Drake, Isaac Sim and CAD exporters write."""

from collections.abc import Iterator

import numpy as np

from taming.adapters.formats.urdf.elements import Tag
from taming.algebra.lie import z_along
from taming.errors import ModelError
from taming.model.checks import Diagnostic
from taming.model.loops import Constraint, JointEquality, Loop, LoopKind
from taming.model.pose import Pose
from taming.model.robot import Robot

LOOP_TYPES: dict[str, LoopKind] = {
    "spherical": "point",
    "ball": "point",
    "revolute": "hinge",
    "continuous": "hinge",
    "fixed": "weld",
}
_USAGE = (
    'Give it a type of spherical, revolute or fixed, and <link1 link="..." xyz="..."/> and '
    '<link2 link="..." xyz="..."/>.'
)


def with_loops(robot: Robot, root: Tag, diagnostics: list[Diagnostic]) -> Robot:
    """Return the robot with the file's loops. One that does not fit it gives a diagnostic."""
    for loop in _read_loops(root, diagnostics):
        try:
            robot = robot.replace(loops=(*(robot.loops or ()), loop))
        except ModelError as error:
            diagnostics.append(Diagnostic(f"{error} The loop is left out.", line=root.element.line))
    return robot


def _read_loops(root: Tag, diagnostics: list[Diagnostic]) -> Iterator[Constraint]:
    """Yield the file's loops. One in a form that is not known stays open, with a diagnostic."""
    for i, tag in enumerate(root.all("loop_joint"), 1):
        name = tag.text("name") if tag.has("name") else f"loop_{i}"
        kind, ends = LOOP_TYPES.get(tag.element.attributes.get("type", "").strip()), _ends(tag)
        if kind is None or len(ends) != 2:
            message = f"<loop_joint> {name!r} is not read, so the loop stays open. {_USAGE}"
            diagnostics.append(Diagnostic(message, line=tag.element.line))
            continue
        (first, at_first), (second, at_second) = ends
        at = [_about_axis(tag, pose) if kind == "hinge" else pose for pose in (at_first, at_second)]
        yield Loop(name=name, first=first, second=second, at=(at[0], at[1]), kind=kind)
    for tag in root.all("taming_equality"):
        yield JointEquality(
            name=tag.text("name"),
            joint=tag.text("joint"),
            leader=tag.text("leader") if tag.has("leader") else None,
            coefficients=tag.numbers("coefficients", len(tag.text("coefficients").split())),
        )


def _ends(tag: Tag) -> list[tuple[str, Pose]]:
    if ends := [*tag.all("link1"), *tag.all("link2")]:
        return [
            (end.text("link"), end.origin() if end.optional("origin") else _pose(end))
            for end in ends
        ]
    pairs = ((tag.optional(role), tag.optional(f"{role}_origin")) for role in ("parent", "child"))
    return [(end.text("link"), _pose(origin)) for end, origin in pairs if end and origin]


def _pose(tag: Tag) -> Pose:
    xyz, rpy = (tag.numbers(key, 3, (0.0, 0.0, 0.0)) for key in ("xyz", "rpy"))
    return Pose(xyz=xyz, rpy=rpy).snapped()


def _about_axis(tag: Tag, pose: Pose) -> Pose:
    """Return the frame whose z is the loop's axis, which is x by default, as a joint's is."""
    axis = tag.optional("axis")
    direction = np.array(axis.numbers("xyz", 3) if axis else (1.0, 0.0, 0.0))
    if not direction.any():
        tag.child("axis").refuse('has zero length. Give the hinge\'s direction, such as "0 0 1".')
    if direction.tolist() == [0, 0, 1]:
        return pose
    return Pose.from_matrix(pose.matrix() @ z_along(direction / np.linalg.norm(direction)))
