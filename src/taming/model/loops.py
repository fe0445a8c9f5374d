"""Closed kinematic loops: the constraints that a robot's tree leaves out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from taming.errors import ModelError, suggestion
from taming.model.link import Link
from taming.model.pose import Pose
from taming.model.tree import BASE, KinematicTree, ancestry
from taming.support.validation import Frozen

LoopKind: TypeAlias = Literal["point", "hinge", "weld"]


class Loop(Frozen):
    """Joins a frame on the link `first` to a frame on the link `second`.

    Attributes:
        at: Each frame's pose in its link.
        kind: With "point" the two origins coincide. With "hinge" the z axes do too, and with "weld"
            all three axes.
    """

    name: str
    first: str
    second: str
    at: tuple[Pose, Pose] = (Pose(), Pose())
    kind: LoopKind = "point"

    @property
    def rows(self) -> int:
        """The number of equations: three of position, after three of rotation unless a point."""
        return 3 if self.kind == "point" else 6

    @property
    def aligned_axes(self) -> tuple[int, ...]:
        """The axes of the two frames that must coincide, where x is 0."""
        return {"point": (), "hinge": (2,), "weld": (0, 1, 2)}[self.kind]


class JointEquality(Frozen):
    """Holds `joint` at Σ coefficients[k] · leader^k. Unlike a mimic, it keeps its entry in q."""

    name: str
    joint: str
    leader: str | None = None
    coefficients: tuple[float, ...] = (0.0, 1.0)

    @property
    def rows(self) -> int:
        return 1


Constraint: TypeAlias = Loop | JointEquality


def row_slices(loops: Sequence[Constraint]) -> dict[str, slice]:
    """Return each loop's rows of the constraint's error, Jacobian and forces."""
    slices, start = {}, 0
    for loop in loops:
        slices[loop.name], start = slice(start, start + loop.rows), start + loop.rows
    return slices


def check_loops(loops: Sequence[Constraint], links: Sequence[Link], tree: KinematicTree) -> None:
    """Refuse a loop that names a missing part, or that no joint could close."""
    body_of = {x.name: i for i, body in enumerate((tree.base, *tree.bodies)) for x in body.links}
    one_axis = [body.joint.name for body in tree.bodies if body.joint is body.whole]
    seen: set[str] = set()
    for loop in loops:
        if loop.name in seen:
            raise ModelError(f"two loops are named {loop.name!r}. Rename one.")
        seen.add(loop.name)
        if isinstance(loop, JointEquality):
            _require(loop, "one-axis joint", filter(None, (loop.joint, loop.leader)), one_axis)
            continue
        _require(loop, "link", (loop.first, loop.second), [link.name for link in links])
        if body_of[loop.first] == body_of[loop.second]:
            raise ModelError(
                f"loop {loop.name!r} joins {loop.first!r} and {loop.second!r}, but no joint moves "
                "one against the other. Remove the loop, or unlock a joint between them."
            )


def after_locking(
    loop: Constraint, tree: KinematicTree, at: Mapping[str, Any]
) -> Iterator[Constraint]:
    """Yield what is left of a loop once some joints are fixed `at` these positions."""
    if isinstance(loop, Loop):
        body_of = {x.name: i for i, body in enumerate(tree.bodies) for x in body.links}
        first, second = (
            {*ancestry(tree.bodies, body_of.get(x, BASE))} for x in (loop.first, loop.second)
        )
        if any(tree.bodies[i].whole.name not in at for i in first ^ second):
            yield loop
    elif loop.joint not in at and loop.leader and loop.leader in at:
        position = np.polynomial.polynomial.polyval(float(at[loop.leader]), loop.coefficients)
        yield loop.replace(leader=None, coefficients=(position,))
    elif loop.joint not in at:
        yield loop
    elif loop.leader and loop.leader not in at:
        if len(loop.coefficients) != 2 or not loop.coefficients[1]:
            raise ModelError(f"{loop.joint!r} follows {loop.leader!r}. Lock that joint instead.")
        leading = (float(at[loop.joint]) - loop.coefficients[0]) / loop.coefficients[1]
        yield loop.replace(joint=loop.leader, leader=None, coefficients=(leading,))
    else:
        due = np.polynomial.polynomial.polyval(
            float(at.get(loop.leader or "", 0)), loop.coefficients
        )
        if abs(float(at[loop.joint]) - due) > 1e-6:
            raise ModelError(
                f"The loop {loop.name!r} holds {loop.joint!r} at {due:g}. Lock it there."
            )


def _require(loop: Constraint, kind: str, names: Iterable[str], known: Sequence[str]) -> None:
    if missing := [name for name in names if name not in known]:
        raise ModelError(
            f"loop {loop.name!r} names the {kind} {missing[0]!r}, which does not exist. "
            + suggestion(missing[0], known)
        )
