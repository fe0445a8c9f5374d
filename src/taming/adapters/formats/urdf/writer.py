"""Writes URDF."""

from collections.abc import Iterable
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from taming.adapters.formats.urdf.loops import LOOP_TYPES
from taming.model.joint import Drive, Joint, JointType
from taming.model.link import INERTIA_ENTRIES, Inertial, Link, Shape, ShapeType
from taming.model.loops import Constraint, JointEquality
from taming.model.pose import Pose
from taming.model.robot import EARTH, Robot

_NO_BOUND = 1e16  # ROS needs both bounds on a revolute or a prismatic joint.


def urdf_text(robot: Robot) -> str:
    """Return a URDF that reads back as `robot`.

    Gravity, the joint order, drives, passive joints, keyframes and joint equalities have no place
    in URDF. They go in elements named `taming_...`, which other readers ignore.
    """
    robot.require_numbers("write a URDF of")
    root = Element("robot", name=robot.name)
    if robot.gravity != EARTH:
        _add(root, "taming_gravity", xyz=robot.gravity)
    for name in robot.joint_order or ():
        _add(root, "taming_order", joint=name)
    for link in robot.links:
        _link(root, link)
    for joint in robot.joints:
        _joint(root, joint)
    for loop in robot.loops or ():
        _loop(root, loop)
    for name, positions in (robot.keyframes or {}).items():
        key = _add(root, "taming_keyframe", name=name)
        for at, q in positions.items():
            _add(key, "at", joint=at, q=q)
    if root.find(".//capsule") is not None:
        root.set("version", "1.1")  # Without it urdfdom drops the shape. Older readers refuse it.
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add(parent: Element, tag: str, /, **attributes: Any) -> Element:
    return SubElement(parent, tag, {key: _text(value) for key, value in attributes.items()})


def _text(value: Any) -> str:
    if isinstance(value, str):
        return str(value)
    if isinstance(value, Iterable):
        return " ".join(map(_text, value))
    return repr(float(value) + 0.0).removesuffix(".0")


def _origin(parent: Element, pose: Pose) -> None:
    if pose != Pose():
        _add(parent, "origin", xyz=pose.xyz, rpy=pose.rpy)


def _link(root: Element, link: Link) -> None:
    element = _add(root, "link", name=link.name)
    if link.inertial != Inertial():
        inertial = _add(element, "inertial")
        _origin(inertial, Pose(xyz=link.inertial.com, rpy=link.inertial.rpy))
        _add(inertial, "mass", value=link.inertial.mass)
        _add(inertial, "inertia", **dict(zip(INERTIA_ENTRIES, link.inertial.inertia, strict=True)))
    for kind, shapes in (("visual", link.visuals), ("collision", link.collisions)):
        for shape in shapes:
            _shape(_add(element, kind), shape)


def _shape(element: Element, shape: Shape) -> None:
    _origin(element, shape.origin)
    geometry = _add(element, "geometry")
    if shape.type is ShapeType.MESH:
        _add(geometry, "mesh", filename=shape.uri or shape.path, scale=shape.size)
    elif shape.type is ShapeType.BOX:
        _add(geometry, "box", size=shape.size)
    else:
        _add(
            geometry, shape.type.value, **dict(zip(("radius", "length"), shape.size, strict=False))
        )
    if shape.rgba:
        _add(_add(element, "material", name=f"rgba {_text(shape.rgba)}"), "color", rgba=shape.rgba)


def _joint(root: Element, joint: Joint) -> None:
    kind = "spherical" if joint.type is JointType.BALL else joint.type.value
    element = _add(root, "joint", name=joint.name, type=kind)
    _add(element, "parent", link=joint.parent)
    _add(element, "child", link=joint.child)
    _origin(element, joint.origin)
    if not joint.moves:
        return
    if joint.type is JointType.FLOATING:
        _add(element, "taming_floats")  # A floating base is otherwise read as fixed.
    if joint.actuated is not None:
        _add(element, "taming_actuated", value=joint.actuated)
    _add(element, "axis", xyz=joint.axis)
    limits = {"effort": 0.0, "velocity": 0.0}
    if joint.type in (JointType.REVOLUTE, JointType.PRISMATIC):
        limits |= {"lower": -_NO_BOUND, "upper": _NO_BOUND}
    _add(element, "limit", **limits | joint.limits.model_dump(exclude_none=True))
    if joint.mimic:
        _add(element, "mimic", **dict(joint.mimic))
    friction = joint.drive if joint.drive.viscous or joint.drive.coulomb else joint.stated_drive
    if friction != Drive():
        _add(element, "dynamics", damping=friction.viscous, friction=friction.coulomb)
    if joint.drive != Drive():
        _add(element, "taming_drive", **joint.drive.model_dump(exclude_defaults=True))


def _loop(root: Element, loop: Constraint) -> None:
    if isinstance(loop, JointEquality):
        _add(root, "taming_equality", **loop.model_dump(exclude_none=True))
        return
    kind = next(name for name, own in LOOP_TYPES.items() if own == loop.kind)
    element = _add(root, "loop_joint", name=loop.name, type=kind)
    for tag, link, at in zip(("link1", "link2"), (loop.first, loop.second), loop.at, strict=True):
        _add(element, tag, link=link, xyz=at.xyz, rpy=at.rpy)
    if loop.kind == "hinge":
        _add(element, "axis", xyz=(0, 0, 1))
