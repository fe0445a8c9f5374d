"""Reads URDF."""

from typing import Any

from taming.adapters.formats.urdf.elements import Tag
from taming.adapters.formats.urdf.extensions import unread_physics
from taming.adapters.formats.urdf.loops import with_loops
from taming.adapters.formats.urdf.shapes import read_shapes, with_mesh_paths
from taming.adapters.formats.urdf.xml_tree import Element, parse_xml
from taming.errors import ModelError, suggestion
from taming.model import checks
from taming.model.checks import Diagnostic
from taming.model.joint import Drive, Joint, JointType, Limits, Mimic
from taming.model.link import INERTIA_ENTRIES, Inertial, Link
from taming.model.robot import LoadedRobot, Robot
from taming.model.tree import MAX_JOINTS


def read_urdf(text: str, source: str, floating: bool = False) -> LoadedRobot:
    """Read `text`. Messages name `source`, and meshes are looked for near it.

    A floating joint on the root link is taken as fixed, unless `floating` is set.
    """
    root = Tag(parse_xml(text, source), source)
    if root.element.tag != "robot":
        root.refuse("is the root element, but a URDF's is <robot>. Convert the file to URDF.")
    if max(len(root.element.all(kind)) for kind in ("link", "joint")) > MAX_JOINTS + 1:
        root.refuse(f"is past the limit of {MAX_JOINTS} joints and their links. Split it.")
    parts = {kind: [_part(e, source) for e in root.element.all(kind)] for kind in ("link", "joint")}
    lines = {(kind, tag.text("name")): tag.element.line for kind in parts for tag in parts[kind]}
    materials = {tag.text("name"): tag for tag in root.all("material") if tag.has("name")}
    diagnostics = list(unread_physics(root.element))
    links = with_mesh_paths([_link(tag, materials, diagnostics) for tag in parts["link"]], source)
    carried = {tag.child("child").text("link") for tag in parts["joint"]}
    joints = tuple(
        _joint(tag, None if floating else carried, diagnostics) for tag in parts["joint"]
    )
    if ("link", "world") not in lines and any(joint.parent == "world" for joint in joints):
        links += (Link(name="world"),)  # Drake and Gazebo know this link without a declaration.
        lines["link", "world"] = root.element.line
    fields = _own_fields(root)
    try:
        robot = Robot(links=links, joints=joints, source=source, **fields)
    except ModelError as error:
        line = lines.get(error.part or ("", ""), root.element.line)
        raise ModelError(f"{source}, line {line}: {error}", error.part) from None
    robot = with_loops(robot, root, diagnostics)
    diagnostics += [
        d._replace(line=d.part and lines[d.part]) for d in checks.diagnose_model(robot.tree)
    ]
    diagnostics.sort(key=lambda diagnostic: diagnostic.line or 0)
    return LoadedRobot(robot, tuple(diagnostics))


def _part(element: Element, source: str) -> Tag:
    name = element.attributes.get("name")
    return Tag(element, source, f"in {element.tag} {name!r}, " if name else "")


def _own_fields(root: Tag) -> dict[str, Any]:
    """Return the name, and what our writer keeps in elements of its own."""
    fields: dict[str, Any] = {"name": root.element.attributes.get("name", "").strip() or "robot"}
    if gravity := root.optional("taming_gravity"):
        fields["gravity"] = gravity.numbers("xyz", 3)
    for key in root.all("taming_keyframe"):
        positions = {
            x.text("joint"): x.numbers("q", len(x.text("q").split())) for x in key.all("at")
        }
        fields.setdefault("keyframes", {})[key.text("name")] = positions
    return fields | {"joint_order": [t.text("joint") for t in root.all("taming_order")] or None}


def _link(tag: Tag, materials: dict[str, Tag], diagnostics: list[Diagnostic]) -> Link:
    _note_repeats(tag, diagnostics)
    inertial = tag.optional("inertial")
    return Link(
        name=tag.text("name"),
        inertial=_inertial(inertial, diagnostics) if inertial else Inertial(),
        visuals=tuple(read_shapes(tag, "visual", materials, diagnostics)),
        collisions=tuple(read_shapes(tag, "collision", materials, diagnostics)),
    )


def _inertial(tag: Tag, diagnostics: list[Diagnostic]) -> Inertial:
    _note_repeats(tag, diagnostics)
    if not tag.element.children:
        return Inertial()
    origin, mass = tag.origin(), tag.child("mass").number("value")
    inertial = Inertial(mass=mass, com=origin.xyz, rpy=origin.rpy)
    if inertia := tag.optional("inertia"):
        entries = [
            inertia.number(key, None if key[1] == key[2] else 0.0) for key in INERTIA_ENTRIES
        ]
        return inertial.replace(inertia=entries)
    diagnostics.append(
        Diagnostic(f"{tag.owner}there is no <inertia>: a point mass.", line=tag.element.line)
    )
    return inertial


def _note_repeats(tag: Tag, diagnostics: list[Diagnostic]) -> None:
    for kind in ("inertial", "origin", "mass", "inertia", "axis", "parent", "child", "mimic"):
        for repeat in tag.element.all(kind)[1:2]:
            diagnostics.append(
                Diagnostic(f"{tag.owner}a second <{kind}> is ignored.", line=repeat.line)
            )


def _joint(tag: Tag, carried: set[str] | None, diagnostics: list[Diagnostic]) -> Joint:
    _note_repeats(tag, diagnostics)
    joint = Joint(
        name=tag.text("name"),
        type=_type(tag, carried, diagnostics),
        parent=tag.child("parent").text("link"),
        child=tag.child("child").text("link"),
        origin=tag.origin(),
    )
    if not joint.moves:
        return joint
    axis, mimic, stated = (tag.optional(kind) for kind in ("axis", "mimic", "dynamics"))
    direction = axis.numbers("xyz", 3) if axis else (1, 0, 0)
    if joint.has_quaternion:  # It has no axis, and exporters write zeros there.
        direction = joint.axis
    actuated = tag.optional("taming_actuated")
    if not any(direction):
        tag.child("axis").refuse('has zero length. Give the direction of motion, such as "0 0 1".')
    return joint.replace(
        axis=direction,
        limits=_limits(tag.optional("limit"), joint.type),
        mimic=mimic and _mimic(mimic),
        drive=_drive(tag.optional("taming_drive")),
        stated_drive=_stated_drive(stated),
        actuated=bool(actuated.number("value")) if actuated else None,
    )


def _type(tag: Tag, carried: set[str] | None, diagnostics: list[Diagnostic]) -> JointType:
    """Return the joint's type.

    Args:
        carried: The links that have a parent. A floating joint on any other link is the base,
            and is taken as fixed. None leaves it floating.
    """
    name = tag.text("type")
    if name not in [*JointType, "spherical"]:
        tag.refuse(f"has the unknown type {name!r}. {suggestion(name, map(str, JointType))}")
    is_base = carried is not None and tag.child("parent").text("link") not in carried
    if name == "floating" and is_base and not tag.optional("taming_floats"):
        message = (
            f"{tag.owner}the floating base is taken as fixed. To set it free, pass "
            'base="floating" or --base floating.'
        )
        diagnostics.append(Diagnostic(message, line=tag.element.line))
        return JointType.FIXED
    return JointType("ball" if name == "spherical" else name)


def _limits(tag: Tag | None, kind: JointType) -> Limits:
    """An omitted value is zero, as in urdfdom.

    A zero effort or speed means none, and so does a huge value, or two bounds that are equal.
    """
    given = {
        key: tag.number(key, 0.0)
        for key in Limits.model_fields
        if tag and "inf" not in tag.element.attributes.get(key, "").lower()
        if abs(tag.number(key, 0.0)) < 1e15
    }
    kept = {key: given[key] for key in ("effort", "velocity") if given.get(key, 0) > 0}
    has_range = given.get("lower") != given.get("upper")
    if has_range and kind in (JointType.REVOLUTE, JointType.PRISMATIC):
        kept |= {key: given[key] for key in ("lower", "upper") if key in given}
    return Limits(**kept)


def _mimic(tag: Tag) -> Mimic:
    multiplier, offset = tag.number("multiplier", 1.0), tag.number("offset", 0.0)
    return Mimic(joint=tag.text("joint"), multiplier=multiplier, offset=offset)


def _drive(tag: Tag | None) -> Drive:
    values: dict[str, Any] = {key: tag.number(key, 0.0) for key in Drive.model_fields if tag}
    return Drive(**{key: value for key, value in values.items() if value})


def _stated_drive(tag: Tag | None) -> Drive:
    if not tag:
        return Drive()
    return Drive(viscous=tag.number("damping", 0.0), coulomb=tag.number("friction", 0.0))
