"""Finds where each link touches the world, and how those points move with q̇."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from taming.algebra.graph import Term, if_less
from taming.algebra.spatial import Rows, Vec, add, apply, cross, dot, sub
from taming.errors import TooLargeError
from taming.kinematics.mechanism import Mechanism
from taming.kinematics.solids import (
    candidates,
    least,
    most_candidates,
    nearest_row,
    solid_of,
    solids_of,
    tangents,
)
from taming.model.robot import Robot

MAX_CANDIDATES, MAX_CONTACTS = 1500, 120
DEEPEST = 0.05  # [m] A link that is deeper than this in the world is an error.
CONTACT_VALUES = 7  # A link's net force (3), its normal force, and its centre of pressure (3).
_SAME_POINT = 2e-3  # [m]
_SAME_NORMAL = 0.1  # [rad]
_FAR = 1e3  # [m] The gap of a candidate that has been taken already.


class Contact(NamedTuple):
    """A point of `link` that touches the world, or is among its nearest to doing so.

    Attributes:
        axes: The normal out of the world, and two tangents.
        J: The point's velocity along each of those, for each entry of q̇.
    """

    link: str
    gap: Term
    point: Vec
    axes: Sequence[Vec]
    friction: Term
    restitution: Term
    J: Rows


def refuse_too_many(robot: Robot) -> None:
    """Refuse, before tracing, a robot in a world that would make too long a step."""
    counts = [_counts(robot, link) for link in touching_links(robot)]
    found, kept = (sum(count[k] for count in counts) for k in (0, 1))
    if found > MAX_CANDIDATES or kept > MAX_CONTACTS:
        raise TooLargeError(
            f"{robot.name!r} has {found:,} candidates for contact with this world, of which {kept} "
            f"would be solved in each step. The limits are {MAX_CANDIDATES:,} and {MAX_CONTACTS}. "
            "Name the links that touch, as in World(shapes, touching=[...]), or use fewer shapes."
        )


def touching_links(robot: Robot) -> tuple[str, ...]:
    """Return the links that touch, of a robot that is `in_world`."""
    return (robot.world.touching or ()) if robot.world else ()


def contacts_of(mechanism: Mechanism) -> Iterator[Contact]:
    """Yield the nearest few candidates of each link, the nearest first."""
    robot, scalar = mechanism.robot, mechanism.algebra.scalar
    obstacles = robot.world.shapes if robot.world else ()
    for link in touching_links(robot):
        rows = []
        for obstacle in obstacles:
            fixed, mu = solid_of(obstacle, mechanism.algebra), abs(scalar(obstacle.friction))
            for solid, shape in solids_of(mechanism, link):
                friction = mu if shape.friction is None else least([shape.friction, mu])
                material = friction, scalar(obstacle.restitution)
                rows += [(x.gap, *x.point, *x.normal, *material) for x in candidates(solid, fixed)]
        for row in _nearest(rows, _counts(robot, link)[1], by_normal=len(obstacles) > 1):
            gap, point, normal, (friction, restitution) = row[0], row[1:4], row[4:7], row[7:]
            axes = normal, *tangents(normal)
            J = _jacobian(mechanism, link, point, axes)
            yield Contact(link, gap, point, axes, friction, restitution, J)


def _counts(robot: Robot, link: str) -> tuple[int, int]:
    """Return a link's candidates, and how many of them are solved."""
    obstacles = [x.type for x in robot.world.shapes] if robot.world else []
    found = sum(
        most_candidates(x.type.value, y) for x in robot.link(link).collisions for y in obstacles
    )
    return found, min(found, 4 if obstacles == ["plane"] else 6)


def _nearest(rows: list[Vec], count: int, by_normal: bool) -> Iterator[Vec]:
    """Yield the `count` rows with the least gaps. A row begins with its gap, point and normal.

    Of rows at one point, only one is taken. With `by_normal` their normals must agree too, since a
    corner in a groove needs a contact with each side.
    """
    if len(rows) <= count:
        yield from rows
        return

    def gap_after(taken: Vec, row: Vec) -> Term:
        offset, turn = sub(row[1:4], taken[1:4]), sub(row[4:7], taken[4:7])
        near = if_less(dot(turn, turn), _SAME_NORMAL**2, _FAR, row[0]) if by_normal else _FAR
        return if_less(dot(offset, offset), _SAME_POINT**2, near, row[0])

    for _ in range(count):
        yield (best := nearest_row(rows))
        rows = [(gap_after(best, row), *row[1:]) for row in rows]


def _jacobian(mechanism: Mechanism, link: str, point: Vec, axes: Sequence[Vec]) -> Rows:
    velocities: list[Vec] = [(0.0, 0.0, 0.0)] * len(mechanism.bodies)
    for i in mechanism.ancestry(mechanism.locate(link)[0]):
        X, screw = mechanism.X_WB(i), mechanism.bodies[i].screw
        swing = cross(apply(X.rotation, screw.angular), sub(point, X.translation))
        velocities[i] = add(apply(X.rotation, screw.linear), swing)
    return [mechanism.generalized([dot(axis, v) for v in velocities]) for axis in axes]
