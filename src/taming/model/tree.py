"""Builds the kinematic tree of rigid bodies from links and joints, and refuses any other graph."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from taming.algebra.lie import homogeneous
from taming.algebra.scalars import FLOATS, Constants, LinearForm
from taming.algebra.spatial import Inertia, Transform
from taming.errors import ModelError, suggestion
from taming.model.joint import Joint, axes_of
from taming.model.link import Inertial, Link
from taming.model.pose import Pose, compose
from taming.support.arguments import Array

MAX_JOINTS = 2000
MAX_MOVING_JOINTS = 500
BASE = -1  # The index that stands for the fixed base, where a body's parent is asked for.


@dataclass(frozen=True)
class Welded:
    """Links that move as one. Their frame is the first one's."""

    links: tuple[Link, ...]
    fixed: tuple[Joint, ...]  # fixed[i] carries links[i + 1].

    def frames(self, constants: Constants = FLOATS) -> dict[str, Transform]:
        """Return the pose of each link in the first."""
        frames = {self.links[0].name: Transform()}
        for joint in self.fixed:
            frames[joint.child] = frames[joint.parent] @ joint.origin.transform(constants)
        return frames

    def inertia(self, constants: Constants = FLOATS) -> Inertia:
        frames, total = self.frames(constants), Inertia()
        for link in self.links:
            if link.inertial != Inertial():
                total += frames[link.name].inertia_in_parent(link.inertial.spatial(constants))
        return total


@dataclass(frozen=True)
class Body(Welded):
    """The rigid body that one axis carries. The axis is at coupling(q) + offset.

    A joint with several axes is a chain of bodies, of which only the last has mass.

    Attributes:
        joint: The joint itself if it has one axis, and otherwise one of `axes_of(whole)`.
        coupling: The axis's speed, in terms of the velocities q̇.
        whole: The joint of the robot's description.
        run: The bodies that share this one's frame. Those of a ball or a floating joint all do:
            the first has the joint's whole motion. Any other body is alone in its run.
    """

    joint: Joint
    parent: int
    path: tuple[Pose, ...]  # From the parent body's frame to this one's, with the joint at zero.
    coupling: LinearForm
    offset: float
    whole: Joint
    run: range

    @property
    def is_rigid_body(self) -> bool:
        """Whether it holds links of the description, and is not between two axes of a joint."""
        return self.joint.child == self.whole.child

    def home(self) -> Array:
        """Return `path` as one 4 × 4 matrix, for a robot without symbols."""
        return homogeneous(compose(self.path, FLOATS))


@dataclass(frozen=True)
class KinematicTree:
    """The base, and the bodies with each after its parent.

    Attributes:
        independent: The joints that move and mimic no other, in the order of q.
        axes: Their axes, as a joint for each velocity.
    """

    base: Welded
    bodies: tuple[Body, ...]
    independent: tuple[Joint, ...]
    axes: tuple[Joint, ...]

    def loaded(self) -> set[int]:
        """Return the bodies that have mass or inertia, or carry one that has."""
        found: set[int] = set()
        for i, body in reversed(list(enumerate(self.bodies))):
            if i in found or any(x.inertial.mass or any(x.inertial.inertia) for x in body.links):
                found |= {i, body.parent}
        return found - {BASE}


def ancestry(bodies: Sequence[Any], i: int) -> Iterator[int]:
    """Yield index i, that of its `parent`, and so on down to the base, which is left out."""
    while i != BASE:
        yield i
        i = bodies[i].parent


def grow_tree(
    links: Sequence[Link], joints: Sequence[Joint], order: Sequence[str] | None
) -> KinematicTree:
    _check_size(links, joints)
    by_name = {link.name: link for link in links}
    root = _root(by_name, joints)
    described = list(_depth_first(root, joints))
    independent = _ordered([joint for joint in described if joint.moves and not joint.mimic], order)
    chains = {joint.name: axes_of(joint) for joint in described}
    walk = [axis for chain in chains.values() for axis in chain]
    between = [Link(name=axis.child) for chain in chains.values() for axis in chain[:-1]]
    _check_names([*links, *between], [*walk, *(x for x in described if x.has_several_axes)])
    _check_several_axes(described)
    by_name |= {link.name: link for link in between}
    whole = {axis.name: joint for joint in described for axis in chains[joint.name]}
    moving = {joint.name: joint for joint in walk if joint.moves}
    axes = tuple(axis for joint in independent for axis in chains[joint.name])
    coordinate = {axis.name: i for i, axis in enumerate(axes)}

    fixed: dict[int, list[Joint]] = defaultdict(list)
    body_of, path_to = {root: BASE}, {root: tuple[Pose, ...]()}
    index = {name: i for i, name in enumerate(moving)}
    for joint in walk:
        body_of[joint.child] = index[joint.name] if joint.moves else body_of[joint.parent]
        path_to[joint.child] = () if joint.moves else (*path_to[joint.parent], joint.origin)
        if not joint.moves:
            fixed[body_of[joint.child]].append(joint)

    def welded(i: int, first: str) -> tuple[tuple[Link, ...], tuple[Joint, ...]]:
        return (by_name[first], *(by_name[j.child] for j in fixed[i])), tuple(fixed[i])

    def body(i: int, joint: Joint) -> Body:
        leader, multiplier, offset = _follow(joint, moving)
        path = (*path_to[joint.parent], joint.origin)
        coupling = ((coordinate[leader], multiplier),) if multiplier else ()
        own, parent = whole[joint.name], body_of[joint.parent]
        shared = chains[own.name] if own.has_quaternion else [joint]
        run = range(index[shared[0].name], index[shared[-1].name] + 1)
        return Body(*welded(i, joint.child), joint, parent, path, coupling, offset, own, run)

    bodies = tuple(body(i, joint) for i, joint in enumerate(moving.values()))
    return KinematicTree(Welded(*welded(BASE, root)), bodies, independent, axes)


def _check_size(links: Sequence[Link], joints: Sequence[Joint]) -> None:
    if len(joints) > MAX_JOINTS or sum(joint.moves for joint in joints) > MAX_MOVING_JOINTS:
        raise ModelError(
            f"the robot is past the limit of {MAX_MOVING_JOINTS} moving joints, and {MAX_JOINTS} "
            "in all. Split the mechanism, or fix some joints."
        )
    if not links:
        raise ModelError("the robot has no links. Add at least one.")
    _check_names(links, joints)


def _check_names(links: Sequence[Link], joints: Sequence[Joint]) -> None:
    for kind, parts in (("link", links), ("joint", joints)):
        for name, count in Counter(part.name for part in parts).items():
            if count > 1:
                raise ModelError(f"{count} {kind}s are named {name!r}. Rename one.", (kind, name))


def _check_several_axes(joints: Sequence[Joint]) -> None:
    leaders = {joint.mimic.joint for joint in joints if joint.mimic}
    for joint in (joint for joint in joints if joint.has_several_axes):
        cause = None
        if joint.mimic or joint.name in leaders:
            cause = "can neither mimic a joint nor be mimicked. Remove the mimic"
        elif joint.has_quaternion and joint.drive.stiffness:
            cause = "can have no spring. Remove its stiffness, or state it as a ForceElement"
        if cause:
            raise ModelError(
                f"the {joint.type} joint {joint.name!r} {cause}.", ("joint", joint.name)
            )


def _root(links: dict[str, Link], joints: Sequence[Joint]) -> str:
    carrier: dict[str, str] = {}
    for joint in joints:
        for role, name in (("parent", joint.parent), ("child", joint.child)):
            if name not in links:
                raise ModelError(
                    f"joint {joint.name!r} names the {role} link {name!r}, which does not exist. "
                    + suggestion(name, links),
                    ("joint", joint.name),
                )
        if carrier.setdefault(joint.child, joint.name) != joint.name:
            raise ModelError(
                f"link {joint.child!r} is the child of both {carrier[joint.child]!r} and "
                f"{joint.name!r}, which closes a loop. Remove one joint, and close the loop with "
                "a <loop_joint> or with_loop.",
                ("joint", joint.name),
            )
    roots = [name for name in links if name not in carrier]
    if len(roots) > 1:
        raise ModelError(
            f"the links {', '.join(map(repr, roots[:10]))} have no parent, but a robot has one "
            "root. Join them with a joint, or remove the stray ones.",
            ("link", roots[1]),
        )
    return roots[0] if roots else ""


def _depth_first(root: str, joints: Sequence[Joint]) -> Iterator[Joint]:
    children = defaultdict(list)
    for joint in reversed(joints):
        children[joint.parent].append(joint)
    pending = children.pop(root, [])
    while pending:
        yield (joint := pending.pop())
        pending += children.pop(joint.child, [])
    if stranded := [joint for group in children.values() for joint in group]:
        names = ", ".join(f"{j.name!r} (to link {j.child!r})" for j in stranded[:10])
        raise ModelError(
            f"the joints {names} form a loop that no root reaches. Only trees are modelled: "
            "check each parent and child.",
            ("joint", stranded[0].name),
        )


def _ordered(joints: list[Joint], order: Sequence[str] | None) -> tuple[Joint, ...]:
    by_name = {joint.name: joint for joint in joints}
    if order is not None and sorted(order) != sorted(by_name):
        raise ModelError(
            f"the joint order {list(order)} must name each of {list(by_name)} exactly once."
        )
    return tuple(by_name[name] for name in order or by_name)


def _follow(joint: Joint, moving: dict[str, Joint]) -> tuple[str, float, float]:
    """Return the independent joint that `joint` follows, with the overall multiplier and offset."""
    multiplier, offset, seen = 1.0, 0.0, {joint.name}
    while mimic := joint.mimic:
        if mimic.joint not in moving or mimic.joint in seen:
            cause = "which leads back to it" if mimic.joint in seen else "which is no moving joint"
            raise ModelError(
                f"joint {joint.name!r} mimics {mimic.joint!r}, {cause}. "
                + suggestion(mimic.joint, (name for name in moving if name not in seen)),
                ("joint", joint.name),
            )
        multiplier, offset = multiplier * mimic.multiplier, offset + multiplier * mimic.offset
        joint = moving[mimic.joint]
        seen.add(joint.name)
    return joint.name, multiplier, offset
