"""Signed distances between convex solids, traced without a branch.

Each pair of solids has a fixed list of candidates: points of one, measured against the other's
distance field. The least of them is the distance, and the nearest few are the contacts.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Literal, NamedTuple, Self, TypeAlias

from taming.algebra.graph import Term, if_less, is_constant, sqrt
from taming.algebra.scalars import Constants
from taming.algebra.spatial import (
    Transform,
    Vec,
    add,
    apply,
    cross,
    dot,
    inverted,
    scale,
    sub,
    transpose,
)
from taming.kinematics.mechanism import Mechanism
from taming.model.link import Shape, ShapeType
from taming.model.world import Obstacle, Plane, as_shape

_TINY = 1e-24
_ROUNDING = 1e-3  # [m] The radius of a box's edges, which gives each a well-defined normal.
_BISECTIONS = 12
_LEVEL = 0.02  # An edge within this slope of a surface lies on it, and touches at both ends.

Kind: TypeAlias = Literal["plane", "sphere", "capsule", "box", "cylinder"]
SOLID_VALUES = 16  # The rotation, the position, the half extents and the radius.


class Candidate(NamedTuple):
    """A place where two solids may touch. The normal points out of the second, toward the first."""

    gap: Term
    normal: Vec
    point: Vec

    def flipped(self) -> "Candidate":
        return self._replace(normal=scale(-1, self.normal))


@dataclass(frozen=True)
class Solid:
    """All points within `radius` of a box with the half extents `half`, which may be zero.

    A plane is the half-space below its z = 0. A cylinder has `half[2]` and `radius` as its own.
    """

    kind: Kind
    X: Transform
    half: Vec = (0.0, 0.0, 0.0)
    radius: Term = 0.0

    @classmethod
    def of(cls, shape: Shape, X: Transform) -> Self:
        if shape.type is ShapeType.BOX:
            x, y, z = (side / 2 for side in shape.size)
            return cls("box", X, (x, y, z))
        if shape.type is ShapeType.SPHERE:
            return cls("sphere", X, radius=shape.size[0])
        kind: Kind = "capsule" if shape.type is ShapeType.CAPSULE else "cylinder"
        return cls(kind, X, (0.0, 0.0, shape.size[1] / 2), shape.size[0])

    @classmethod
    def from_values(cls, kind: Kind, values: Sequence[Term]) -> Self:
        """Return the solid with these `values`, but for those that are zero in all of its kind."""
        *rotation, position, half = (tuple(values[i : i + 3]) for i in range(0, 15, 3))
        X = Transform(tuple(rotation), position)
        if kind == "box":
            return cls(kind, X, half)
        length = half[2] if kind in ("capsule", "cylinder") else 0.0
        return cls(kind, X, (0.0, 0.0, length), values[15])

    def values(self) -> list[Term]:
        return [*itertools.chain(*self.X.rotation), *self.X.translation, *self.half, self.radius]

    def without_rims(self, inside: bool) -> Self:
        """Return a cylinder as the capsule `inside` it, or else as the solid most like it."""
        h, r = self.half[2], self.radius
        if self.kind != "cylinder":
            return self
        if inside:
            radius = least([r, h])
            return replace(self, kind="capsule", half=(0.0, 0.0, h - radius), radius=radius)
        if h < 0.7 * r:
            return replace(self, kind="box", half=(0.9 * r, 0.9 * r, h), radius=0.0)
        return replace(self, kind="capsule", half=(0.0, 0.0, h - 0.6 * r))

    def corners(self) -> list[Vec]:
        """Return the distinct corners of the core, in the world."""
        sides = [(0.0,) if is_constant(h, 0) else (-h, h) for h in self.half]
        return [self.X.point(corner) for corner in itertools.product(*sides)]

    def edges(self) -> list[tuple[Vec, Vec]]:
        corners = self.corners()
        bits = [bit for bit in (1, 2, 4) if bit < len(corners)]
        return [(a, corners[i + bit]) for i, a in enumerate(corners) for bit in bits if not i & bit]

    def touch(self, centre: Vec, radius: Term = 0.0) -> Candidate:
        """Return the candidate of a ball against this solid."""
        distance, local = self.field(inverted(self.X).point(centre))
        normal = apply(self.X.rotation, local)
        return Candidate(distance - radius, normal, sub(centre, scale(radius, normal)))

    def field(self, p: Vec) -> tuple[Term, Vec]:
        """Return the signed distance of a point and its gradient, in the solid's own frame."""
        if self.kind == "plane":
            return p[2], (0.0, 0.0, 1.0)
        rounding = least([_ROUNDING, *self.half]) / 2 if self.kind == "box" else 0.0
        half = [h - rounding for h in self.half]
        out = tuple(
            x if is_constant(h, 0) else x - clipped(x, -h, h) for x, h in zip(p, half, strict=True)
        )
        length = sqrt(dot(out, out) + _TINY)
        distance, normal = length, scale(1.0 / length, out)
        if self.kind == "box":
            depth, inward = _nearest_face(p, half)
            distance = if_less(depth, 0.0, depth, distance)
            normal = tuple(if_less(depth, 0.0, a, b) for a, b in zip(inward, normal, strict=True))
        return distance - (self.radius + rounding), normal


def least(values: Iterable[Term]) -> Term:
    """Return the smallest of traced values."""
    return reduce(lambda a, b: if_less(b, a, b, a), values)


def nearest_row(rows: Iterable[tuple[Term, ...]]) -> tuple[Term, ...]:
    """Return the row whose first entry, a gap, is least. Of equal ones it is the first."""
    best, *others = rows
    for row in others:
        best = tuple(if_less(row[0], best[0], a, b) for a, b in zip(row, best, strict=True))
    return best


def clipped(x: Term, low: Term, high: Term) -> Term:
    """Return x within its bounds. NaN stays NaN."""
    return if_less(high, x, high, if_less(x, low, low, x))


def candidates(a: Solid, b: Solid, resting: bool = True) -> Iterator[Candidate]:
    """Yield the places where `a` may touch `b`, which is no cylinder.

    Without `resting`, only enough to give the distance, and not a whole patch of contact.
    """
    if a.kind == "cylinder":
        yield from _rims(a, b, resting)
        if b.kind != "plane":
            yield from candidates(a.without_rims(inside=True), b, resting)
    elif b.kind == "plane" or a.kind == "sphere":
        yield from (b.touch(corner, a.radius) for corner in a.corners())
    elif b.kind == "sphere" or (a.kind, b.kind) == ("box", "capsule"):
        yield from (x.flipped() for x in candidates(b, a, resting))
    elif b.kind == "capsule":
        yield b.touch(_nearest_on_spine(a, b), a.radius)
        yield from (b.touch(corner, a.radius) for corner in a.corners() if resting)
    else:
        yield from (b.touch(corner, a.radius) for corner in a.corners() if resting or not a.edges())
        slopes = (-_LEVEL, _LEVEL) if resting else (0.0,)
        yield from (b.touch(_lowest(*edge, b, s), a.radius) for edge in a.edges() for s in slopes)
        if a.kind == "box":
            yield from (a.touch(corner).flipped() for corner in b.corners())


def most_candidates(a: str, b: str) -> int:
    """Return about how many `candidates` two kinds of solid have, without tracing them."""
    if b == "plane" or a == "sphere":
        return {"sphere": 1, "capsule": 2, "cylinder": 8, "box": 8}[a]
    return 40 if a == b == "box" else 12 if a == "cylinder" else 4


def tangents(normal: Vec) -> tuple[Vec, Vec]:
    """Return two unit vectors across a unit `normal`, by Duff's construction (JCGT 6(1), 2017)."""
    (x, y, z), side = normal, if_less(normal[2], 0.0, -1.0, 1.0)
    a = -1.0 / (side + z)
    return (1 + side * x * x * a, side * x * y * a, -side * x), (x * y * a, side + y * y * a, -y)


def _nearest_face(p: Vec, half: list[Term]) -> tuple[Term, Vec]:
    """Return how far a point is outside a box's nearest face, and that face's normal."""
    x, y, z = (abs(entry) - h for entry, h in zip(p, half, strict=True))
    xy = if_less(x, y, y, x)
    chosen = (
        if_less(xy, z, 0.0, if_less(x, y, 0.0, 1.0)),
        if_less(xy, z, 0.0, if_less(x, y, 1.0, 0.0)),
        if_less(xy, z, 1.0, 0.0),
    )
    normal = tuple(if_less(entry, 0.0, -k, k) for entry, k in zip(p, chosen, strict=True))
    return if_less(xy, z, z, xy), normal


def _rims(cylinder: Solid, other: Solid, resting: bool) -> Iterator[Candidate]:
    """Yield each rim's point that is nearest to `other`, and three more on which it can stand."""
    across, _, axis = transpose(cylinder.X.rotation)
    for centre in cylinder.corners():
        away = other.touch(centre).normal
        # A little of the cylinder's own x decides where a rim lies flat.
        down = add(sub(scale(dot(away, axis), axis), away), scale(1e-6, across))
        down = scale(cylinder.radius / sqrt(dot(down, down) + _TINY), down)
        yield other.touch(add(centre, down))
        for way in (scale(-1, down), cross(axis, down), cross(down, axis)) if resting else ():
            yield other.touch(add(centre, way))


def _nearest_on_spine(a: Solid, b: Solid) -> Vec:
    """Return the point of one capsule's axis that is nearest to another's."""
    (u, h), (v, k) = ((transpose(x.X.rotation)[2], x.half[2]) for x in (a, b))
    between = sub(b.X.translation, a.X.translation)
    cosine, along_u, along_v = dot(u, v), dot(between, u), dot(between, v)
    s = clipped((along_u - cosine * along_v) / (abs(1 - cosine * cosine) + 1e-12), -h, h)
    t = clipped(s * cosine - along_v, -k, k)
    return add(a.X.translation, scale(clipped(along_u + t * cosine, -h, h), u))


def _lowest(start: Vec, end: Vec, solid: Solid, slope: float) -> Vec:
    """Return the point of an edge where its distance from `solid` rises at `slope`, by bisection.

    The distance from a convex solid is convex along a line, so its slope only grows.
    """
    first, last = (inverted(solid.X).point(x) for x in (start, end))
    way = sub(last, first)
    wanted = slope * sqrt(dot(way, way))
    share: Term = 0.5
    for k in range(2, 2 + _BISECTIONS):
        rise = dot(solid.field(add(first, scale(share, way)))[1], way)
        share += if_less(rise, wanted, 0.5**k, -(0.5**k))
    return add(start, scale(share, sub(end, start)))


def solids_of(mechanism: Mechanism, link: str) -> Iterator[tuple[Solid, Shape]]:
    """Yield a link's collision shapes, which are primitives, placed in the world."""
    X_WL = mechanism.X_WL(link)
    for shape in mechanism.robot.link(link).collisions:
        yield Solid.of(shape, X_WL @ shape.origin.transform(mechanism.algebra)), shape


def solid_of(obstacle: Obstacle, constants: Constants) -> Solid:
    X = obstacle.pose.transform(constants)
    return Solid("plane", X) if isinstance(obstacle, Plane) else Solid.of(as_shape(obstacle), X)
