"""Finds where each link touches the world, and how those points move with q̇."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from taming.algebra.graph import Term, if_less
from taming.algebra.spatial import Rows, Vec, add, apply, cross, dot, sub
from taming.errors import TooLargeError
from taming.kinematics.mechanism import Mechanism
from taming.kinematics.solids import candidates, most_candidates, solid_of, solids_of, tangents
from taming.model.robot import Robot

MAX_CANDIDATES, MAX_CONTACTS = 1500, 120
DEEPEST = 0.05  # [m] A link that is deeper than this in the world is an error.
CONTACT_VALUES = 7  # A link's net force (3), its normal force, and its centre of pressure (3).
_SAME_POINT = 2e-3  # [m]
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
    return robot.world.touching or () if robot.world else ()


def contacts_of(mechanism: Mechanism) -> Iterator[Contact]:
    """Yield the nearest few candidates of each link, the nearest first."""
    robot, scalar = mechanism.robot, mechanism.algebra.scalar
    for link in touching_links(robot):
        rows = []
        for obstacle in robot.world.shapes if robot.world else ():
            fixed, mu = solid_of(obstacle, mechanism.algebra), abs(scalar(obstacle.friction))
            for solid, shape in solids_of(mechanism, link):
                own = (
                    mu
                    if shape.friction is None
                    else if_less(mu, shape.friction, mu, shape.friction)
                )
                material = own, scalar(obstacle.restitution)
                rows += [(x.gap, *x.point, *x.normal, *material) for x in candidates(solid, fixed)]
        for gap, *others, friction, restitution in _nearest(rows, _counts(robot, link)[1]):
            point, normal = tuple(others[:3]), tuple(others[3:])
            axes = normal, *tangents(normal)
            yield Contact(
                link,
                gap,
                point,
                axes,
                friction,
                restitution,
                _jacobian(mechanism, link, point, axes),
            )


def _counts(robot: Robot, link: str) -> tuple[int, int]:
    """Return a link's candidates, and how many of them are solved."""
    obstacles = [x.type for x in robot.world.shapes] if robot.world else []
    found = sum(
        most_candidates(x.type.value, y) for x in robot.link(link).collisions for y in obstacles
    )
    return found, min(found, 4 if obstacles == ["plane"] else 6)


def _nearest(rows: list[tuple[Any, ...]], count: int) -> Iterator[tuple[Any, ...]]:
    """Yield the `count` rows with the least gaps. Of those at one point, only one is taken."""
    if len(rows) <= count:
        yield from rows
        return
    for _ in range(count):
        best = rows[0]
        for row in rows[1:]:
            best = tuple(if_less(row[0], best[0], a, b) for a, b in zip(row, best, strict=True))
        yield best
        offsets = [sub(row[1:4], best[1:4]) for row in rows]
        rows = [
            (if_less(dot(x, x), _SAME_POINT**2, _FAR, row[0]), *row[1:])
            for x, row in zip(offsets, rows, strict=True)
        ]


def _jacobian(mechanism: Mechanism, link: str, point: Vec, axes: Sequence[Vec]) -> Rows:
    velocities: list[Vec] = [(0.0, 0.0, 0.0)] * len(mechanism.bodies)
    for i in mechanism.ancestry(mechanism.locate(link)[0]):
        X, screw = mechanism.X_WB(i), mechanism.bodies[i].screw
        swing = cross(apply(X.rotation, screw.angular), sub(point, X.translation))
        velocities[i] = add(apply(X.rotation, screw.linear), swing)
    return [mechanism.generalized([dot(axis, v) for v in velocities]) for axis in axes]
