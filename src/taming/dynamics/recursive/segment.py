"""A body as the recursions see it, with its pose as a translation and a few axis rotations.

Applying the rotations one by one costs less than one 3 × 3 product. Sums begin with the term that
is not a product, so that each later term becomes a fused multiply-add.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from taming.algebra.spatial import (
    ZERO,
    Inertia,
    Mat,
    Scalar,
    Spatial,
    Transform,
    Vec,
    apply,
    dot,
    mirrored,
    product,
    transpose,
)

CYCLE = ((0, 1, 2), (1, 2, 0), (2, 0, 1))


def plus_apply(start: Vec, A: Mat, v: Vec) -> Vec:
    """Return start + A v."""
    rows = zip(start, A, strict=True)
    return tuple([x + a[0] * v[0] + a[1] * v[1] + a[2] * v[2] for x, a in rows])


def plus_cross(start: Vec, a: Vec, b: Vec) -> Vec:
    """Return start + a × b."""
    return tuple([start[i] + a[j] * b[k] - a[k] * b[j] for i, j, k in CYCLE])


def plus_momentum(start: Spatial, body: Inertia, V: Spatial) -> Spatial:
    """Return start + I V."""
    m, h = body.mass, body.first_moment
    angular = plus_cross(plus_apply(start.angular, body.rotational, V.angular), h, V.linear)
    linear = tuple([x + m * v for x, v in zip(start.linear, V.linear, strict=True)])
    return Spatial(angular, plus_cross(linear, V.angular, h))


@dataclass(frozen=True, slots=True)
class Placement:
    """X_PB: the origin of B in P, and the factors whose product is R_PB."""

    origin: Vec
    turns: tuple[Mat, ...]

    def in_child(self, v: Vec) -> Vec:
        for R in self.turns:
            v = apply(transpose(R), v)
        return v

    def in_parent(self, v: Vec, plus: Vec = ZERO) -> Vec:
        """Return plus + R_PB v."""
        for R in self.turns[:0:-1]:
            v = apply(R, v)
        return plus_apply(plus, self.turns[0], v)

    def twist_in_child(self, V: Spatial) -> Spatial:
        linear = plus_cross(V.linear, V.angular, self.origin)
        return Spatial(self.in_child(V.angular), self.in_child(linear))

    def wrench_in_parent(self, F: Spatial, plus: Spatial | None = None) -> Spatial:
        plus = plus or Spatial()
        force = self.in_parent(F.linear)
        moment = plus_cross(self.in_parent(F.angular, plus.angular), self.origin, force)
        return Spatial(moment, tuple([a + b for a, b in zip(plus.linear, force, strict=True)]))

    def matrix_in_parent(self, A: Mat) -> Mat:
        """Return R_PB A R_BP."""
        for R in reversed(self.turns):
            A = product(product(R, A), transpose(R))
        return A

    def symmetric_in_parent(self, A: Mat) -> Mat:
        for R in reversed(self.turns):
            A = _turned(R, A)
        return A

    def inertia_in_parent(self, body: Inertia) -> Inertia:
        moment, rotational = self.in_parent(body.first_moment), body.rotational
        turned = Inertia(body.mass, moment, self.symmetric_in_parent(rotational))
        return Transform(translation=self.origin).inertia_in_parent(turned)


def _turned(R: Mat, A: Mat) -> Mat:
    """Return R A Rᵀ for a symmetric A. A turn about an axis keeps the trace in its plane."""
    for k, i, j in CYCLE:
        c, s = R[i][i], R[j][i]
        if R[k][k] == 1 and R[k][i] == R[k][j] == 0 and c != 0 and s != 0:
            B = [list(row) for row in A]
            gap, twice, ss, cs = A[i][i] - A[j][j], 2 * A[i][j], s * s, c * s
            moved = gap * ss + twice * cs
            B[i][i], B[j][j] = A[i][i] - moved, A[j][j] + moved
            B[i][j] = B[j][i] = A[i][j] + gap * cs - twice * ss
            B[i][k] = B[k][i] = c * A[i][k] - s * A[j][k]
            B[j][k] = B[k][j] = s * A[i][k] + c * A[j][k]
            return tuple(map(tuple, B))
    full = product(product(R, A), transpose(R))
    return tuple(map(tuple, mirrored(full)))


@dataclass(frozen=True)
class Segment:
    """A body at q, in a frame B whose origin is on its joint's axis.

    Attributes:
        run: The segments that share this frame, which are several for a ball or a floating joint.
        inertia: About B's origin. It may be regrouped: no real body's, though all of them together
            give the real torques.
        loads: More mass, as centres and inertias about those. What holds symbols is kept so, since
            moving it to the origin would take operations in every call.
        inertia_scale: The inertia of the subtree, roughly. It scales the singularity tolerance.
    """

    parent: int
    run: range
    turns: bool
    axis: Vec
    X_PB: Placement
    inertia: Inertia
    loads: Sequence[tuple[Vec, Inertia]] = ()
    inertia_scale: float = 0.0

    @property
    def screw(self) -> Spatial:
        return Spatial(angular=self.axis) if self.turns else Spatial(linear=self.axis)

    @cached_property
    def whole_inertia(self) -> Inertia:
        moved = (Transform(translation=at).inertia_in_parent(load) for at, load in self.loads)
        return sum(moved, self.inertia)

    def effort(self, F: Spatial) -> Scalar:
        """Return the part of a wrench that the joint has to supply."""
        return dot(self.axis, F.angular if self.turns else F.linear)
