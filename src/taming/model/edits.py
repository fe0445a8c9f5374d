"""Implements a robot's `with_...` edits. Each function returns the fields that change."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from taming.algebra import quaternions
from taming.algebra.expressions import Value, combine, tree_of, value_of
from taming.algebra.lie import z_along
from taming.errors import ModelError, suggestion
from taming.model.joint import Drive, Joint, JointType, position_names
from taming.model.link import INERTIA_ENTRIES, Inertial, Link
from taming.model.loops import Constraint, Loop, after_locking
from taming.model.pose import Pose, to_value
from taming.model.tree import KinematicTree, ancestry
from taming.model.world import Surface
from taming.support.arguments import real_array
from taming.support.validation import Frozen

DriveValues: TypeAlias = Value | Sequence[Value] | Mapping[str, Value] | None
ChangedFields: TypeAlias = dict[str, Any]
LinkOrJoint = TypeVar("LinkOrJoint", Link, Joint)

_MOUNT = "taming_mount"
_PLACES: dict[str, dict[str, tuple[str, ...]]] = {
    "link": {"com": ("cx", "cy", "cz"), "inertia": INERTIA_ENTRIES},
    "joint": {"xyz": ("x", "y", "z"), "rpy": ("roll", "pitch", "yaw")},
}

# Each string in these is an expression, but for a `type`. Elsewhere it is a name.
_HOLDERS = (Pose, Inertial, Drive, Surface)


def find(kind: str, name: str, parts: Sequence[LinkOrJoint]) -> LinkOrJoint:
    for part in parts:
        if part.name == name:
            return part
    cure = suggestion(str(name), (part.name for part in parts))
    raise ModelError(f"There is no {kind} {name!r}. {cure}")


def unused(name: str, taken: Iterable[str]) -> str:
    names = set(taken)
    while name in names:
        name += "_"
    return name


def with_symbols(
    links: Sequence[Link],
    joints: Sequence[Joint],
    gravity: Sequence[Value],
    symbols: Mapping[str, str],
) -> ChangedFields:
    waiting = dict(symbols)
    known: list[str] = []

    def put(owner: str, keys: Sequence[str], values: Sequence[Value]) -> list[Value]:
        known.extend(f"{owner}.{key}" for key in keys)
        return [waiting.pop(f"{owner}.{k}", v) for k, v in zip(keys, values, strict=True)]

    def record(kind: str, owner: str, old: Any) -> ChangedFields:
        places = _PLACES[kind].items()
        return dict(old) | {key: put(owner, keys, getattr(old, key)) for key, keys in places}

    def link(old: Link) -> ChangedFields:
        (mass,) = put(old.name, ["mass"], [old.inertial.mass])
        return dict(old) | {"inertial": record("link", old.name, old.inertial) | {"mass": mass}}

    changes = {
        "links": [link(old) for old in links],
        "joints": [dict(j) | {"origin": record("joint", j.name, j.origin)} for j in joints],
        "gravity": put("gravity", "xyz", gravity),
    }
    if waiting:
        place = next(iter(waiting))
        raise ModelError(f"There is no parameter {place!r}. {suggestion(place, known)}")
    return changes


def pruned(
    links: Sequence[Link],
    joints: Sequence[Joint],
    loops: Sequence[Constraint] | None,
    order: Sequence[str],
    name: str,
) -> ChangedFields:
    gone = {find("link", name, links).name}
    while more := {j.child for j in joints if j.parent in gone} - gone:
        gone |= more
    kept = {joint.name: joint for joint in joints if joint.child not in gone}
    changes: ChangedFields = {
        "links": [x for x in links if x.name not in gone],
        "joints": kept.values(),
    }
    lost = {joint.name for joint in joints} - kept.keys()
    changes["loops"] = [
        x
        for x in loops or ()
        if not ({x.first, x.second} & gone if isinstance(x, Loop) else {x.joint, x.leader} & lost)
    ] or None
    if not kept.keys() >= set(order):
        changes["joint_order"] = [joint for joint in order if joint in kept]
    return changes


def mounted(
    links: Sequence[Link], joints: Sequence[Joint], root: Link, pose: Pose
) -> ChangedFields:
    """Put a world link above the root, or move the mount that an earlier call made."""
    for i, joint in enumerate(joints):
        if (joint.name, joint.parent, joint.moves) == (_MOUNT, root.name, False):
            return {"joints": (*joints[:i], joint.replace(origin=pose), *joints[i + 1 :])}
    world = Link(name=unused("world", (link.name for link in links)))
    name = unused(_MOUNT, (joint.name for joint in joints))
    mount = Joint(name=name, type=JointType.FIXED, parent=world.name, child=root.name, origin=pose)
    return {"links": (world, *links), "joints": (mount, *joints)}


def floating_base(tree: KinematicTree) -> str | None:
    """Return the name of the joint on the world that carries the most joints, if it floats.

    A loose object beside a fixed arm is no base.
    """
    real = (i for i, body in enumerate(tree.bodies) if body.is_rigid_body)
    roots = Counter(tree.bodies[[*ancestry(tree.bodies, i)][-1]].whole for i in real)
    root = max(roots, key=roots.__getitem__, default=None)
    return root.name if root and root.type is JointType.FLOATING else None


def floated(links: Sequence[Link], joints: Sequence[Joint], tree: KinematicTree) -> ChangedFields:
    """Put a world link above the root, behind a floating joint."""
    if floating_base(tree):
        return {}
    world = Link(name=unused("world", (link.name for link in links)))
    name, root = unused("floating_base", (joint.name for joint in joints)), tree.base.links[0]
    base = Joint(name=name, type=JointType.FLOATING, parent=world.name, child=root.name)
    order = [name, *(joint.name for joint in tree.independent)]
    return {"links": (world, *links), "joints": (base, *joints), "joint_order": order}


def passive(joints: Sequence[Joint], tree: KinematicTree, names: Sequence[str]) -> list[Joint]:
    given = [names] if isinstance(names, str) else names
    chosen = {find("independent joint", name, tree.independent).name for name in given}
    return [joint.replace(actuated=False) if joint.name in chosen else joint for joint in joints]


def locked(
    links: Sequence[Link],
    joints: Sequence[Joint],
    loops: Sequence[Constraint] | None,
    tree: KinematicTree,
    positions: Mapping[str, Value] | Sequence[str],
) -> ChangedFields:
    if not isinstance(positions, Mapping):
        positions = dict.fromkeys([positions] if isinstance(positions, str) else positions, 0.0)
    at = {find("independent joint", k, tree.independent).name: v for k, v in positions.items()}
    new_links, new_joints = list(links), list(joints)
    for joint in tree.independent:
        if joint.has_several_axes and joint.name in at:
            new_joints[new_joints.index(joint)] = _weld_of_several(joint, at[joint.name])
    for body in (body for body in tree.bodies if body.joint is body.whole):
        leaders = {tree.axes[i].name: multiplier for i, multiplier in body.coupling}
        if leaders.keys() <= at.keys():  # A mimic with a multiplier of zero has none, and locks.
            position: Any = body.offset
            for name, k in leaders.items():
                position = combine("+", combine("*", k, tree_of(to_value(at[name]))), position)
            slot = new_joints.index(body.joint)
            new_joints[slot : slot + 1] = chain = _welds(body.joint, value_of(position))
            new_links += [Link(name=joint.child) for joint in chain[:-1]]
    order = [joint.name for joint in tree.independent if joint.name not in at]
    kept = tuple(x for loop in loops or () for x in after_locking(loop, tree, at)) or None
    return {"links": new_links, "joints": new_joints, "joint_order": order, "loops": kept}


def _weld_of_several(joint: Joint, position: Any) -> Joint:
    """Return the fixed joint that stands for a joint with several axes, at its entries of q."""
    X, names = np.eye(4), position_names(joint)
    if np.ndim(position) or to_value(position):
        q = real_array(position, f"The position of {joint.name!r}")
        if q.shape != (len(names),) or (joint.has_quaternion and not q[-4:].any()):
            raise ModelError(f"Lock {joint.name!r} at 0, or at values of {', '.join(names)}.")
        if joint.has_quaternion:
            X[:3, :3] = quaternions.to_rotation(q[-4:] / np.linalg.norm(q[-4:]))
            X[: len(q) - 4, 3] = q[:-4]
        else:
            plane = z_along(joint.axis)
            X = plane @ Pose(xyz=(q[0], q[1], 0), rpy=(0, 0, q[2])).matrix() @ plane.T
    origin = joint.origin if (np.eye(4) == X).all() else Pose.from_matrix(joint.origin.matrix() @ X)
    ends: ChangedFields = {"parent": joint.parent, "child": joint.child}
    return Joint(name=joint.name, type=JointType.FIXED, origin=origin, **ends)


def _welds(joint: Joint, position: Value) -> list[Joint]:
    """Return the fixed joints that stand for `joint` at `position`: one, if all are numbers."""
    turn = z_along(joint.axis)
    motion = Pose(rpy=(0, 0, position)) if joint.turns else Pose(xyz=(0, 0, position))
    poses = [joint.origin, Pose.from_matrix(turn), motion, Pose.from_matrix(turn.T)]
    if not any(isinstance(x, str) for x in (position, *joint.origin.xyz, *joint.origin.rpy)):
        poses = [Pose.from_matrix(np.linalg.multi_dot([pose.matrix() for pose in poses]))]
    names = [*(f"{joint.name}_lock_{i}" for i in range(1, len(poses))), joint.name]
    frames = [joint.parent, *names[:-1], joint.child]
    return [
        Joint(name=name, type=JointType.FIXED, parent=frames[i], child=frames[i + 1], origin=pose)
        for i, (name, pose) in enumerate(zip(names, poses, strict=True))
    ]


def driven(
    joints: Sequence[Joint], order: Sequence[str], given: Mapping[str, DriveValues]
) -> list[ChangedFields]:
    drives = {joint.name: dict(joint.drive) for joint in joints}
    moving = [joint for joint in joints if joint.moves]
    floating = {joint.name for joint in joints if joint.type is JointType.FLOATING}
    for key, values in given.items():
        by_name = _by_joint(key, values, order)
        if np.isscalar(values) or hasattr(values, "free_symbols"):
            by_name = {name: x for name, x in by_name.items() if name not in floating}
        for name, value in by_name.items():
            drives[find("moving joint", name, moving).name][key] = value
    return [dict(joint) | {"drive": drives[joint.name]} for joint in joints]


def _by_joint(key: str, values: Any, order: Sequence[str]) -> Mapping[str, Value]:
    if values is None or isinstance(values, Mapping):
        return values or {}
    if np.ndim(values) == 0:
        return dict.fromkeys(order, values)
    if len(values) != len(order):
        raise ModelError(f"{key} has {len(values)} values. Give one for each of {list(order)}.")
    return dict(zip(order, values, strict=True))


Described = TypeVar("Described")


def expressions(part: Any, inside: bool = False) -> Iterator[str]:
    """Yield the expressions in a record, or in a tuple of records."""
    if isinstance(part, str) and inside:
        yield part
    elif isinstance(part, tuple):
        for item in part:
            yield from expressions(item, inside)
    elif isinstance(part, Frozen):
        for name, item in part:
            yield from expressions(item, isinstance(part, _HOLDERS) and name != "type")


def rewritten(part: Described, change: Callable[[str], Value], inside: bool = False) -> Described:
    """Return `part` with `change` applied to each of its expressions."""
    result: Any = part
    if isinstance(part, str) and inside:
        result = change(part)
    elif isinstance(part, tuple):
        result = tuple(rewritten(item, change, inside) for item in part)
    elif isinstance(part, Frozen) and any(expressions(part)):
        inside = isinstance(part, _HOLDERS)
        result = part.replace(**{k: rewritten(x, change, inside and k != "type") for k, x in part})
    return result  # type: ignore[no-any-return]
