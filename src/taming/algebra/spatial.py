"""Vectors, transforms and inertias over any scalar: only sums and products occur.

Frames use monogram names: X_AB is B's pose in A. Six-vectors put the angular part first.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

Scalar: TypeAlias = Any  # A float, a graph node or an exact polynomial. Integers mix with each.
Vec: TypeAlias = tuple[Scalar, ...]
Mat: TypeAlias = tuple[Vec, ...]

ZERO: Vec = (0, 0, 0)
EYE: Mat = ((1, 0, 0), (0, 1, 0), (0, 0, 1))


def add(a: Vec, b: Vec) -> Vec:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


def sub(a: Vec, b: Vec) -> Vec:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


def scale(k: Scalar, a: Vec) -> Vec:
    return k * a[0], k * a[1], k * a[2]


def dot(a: Vec, b: Vec) -> Scalar:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def cross(a: Vec, b: Vec) -> Vec:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def apply(A: Mat, v: Vec) -> Vec:
    return dot(A[0], v), dot(A[1], v), dot(A[2], v)


def transpose(A: Mat) -> Mat:
    return tuple(zip(*A, strict=True))


def product(A: Mat, B: Mat) -> Mat:
    columns = transpose(B)
    return tuple(apply(columns, row) for row in A)


def rotation(axis: Vec, cos: Scalar, sin: Scalar) -> Mat:
    """Rodrigues' formula, R = a aᵀ + cos (1 − a aᵀ) + sin [a]×, for a unit axis a."""
    return tuple(
        add(add(scale(a, axis), scale(cos, sub(e, scale(a, axis)))), scale(sin, cross(e, axis)))
        for a, e in zip(axis, EYE, strict=True)
    )


@dataclass(frozen=True, slots=True)
class Spatial:
    """A twist (ω, velocity of the frame's origin) or a wrench (moment about it, force)."""

    angular: Vec = ZERO
    linear: Vec = ZERO

    def __add__(self, other: Spatial) -> Spatial:
        return Spatial(add(self.angular, other.angular), add(self.linear, other.linear))

    def __mul__(self, k: Scalar) -> Spatial:
        return Spatial(scale(k, self.angular), scale(k, self.linear))

    def dot(self, other: Spatial) -> Scalar:
        return dot(self.angular, other.angular) + dot(self.linear, other.linear)

    def cross_twist(self, other: Spatial) -> Spatial:
        """Return the rate of the twist `other`, when it is carried along by this twist."""
        w, v = self.angular, self.linear
        return Spatial(
            cross(w, other.angular), add(cross(w, other.linear), cross(v, other.angular))
        )

    def cross_wrench(self, other: Spatial) -> Spatial:
        """Return the rate of the wrench or momentum `other`, carried along by this twist."""
        w, v = self.angular, self.linear
        return Spatial(add(cross(w, other.angular), cross(v, other.linear)), cross(w, other.linear))


@dataclass(frozen=True, slots=True)
class Transform:
    """X_PB: the axes and the origin of a frame B, in a frame P."""

    rotation: Mat = EYE
    translation: Vec = ZERO

    def __matmul__(self, X_BC: Transform) -> Transform:
        return Transform(product(self.rotation, X_BC.rotation), self.point(X_BC.translation))

    def point(self, p_B: Vec) -> Vec:
        return add(self.translation, apply(self.rotation, p_B))

    def twist_in_child(self, V_P: Spatial) -> Spatial:
        R_BP = transpose(self.rotation)
        v_Bo_P = add(V_P.linear, cross(V_P.angular, self.translation))
        return Spatial(apply(R_BP, V_P.angular), apply(R_BP, v_Bo_P))

    def wrench_in_parent(self, F_B: Spatial) -> Spatial:
        f_P = apply(self.rotation, F_B.linear)
        return Spatial(add(apply(self.rotation, F_B.angular), cross(self.translation, f_P)), f_P)

    def inertia_in_parent(self, body: Inertia) -> Inertia:
        """Turn the axes, then move the origin: I' = R I Rᵀ − [p]× [h']× − [R h]× [p]×."""
        R, p = self.rotation, self.translation
        h = apply(R, body.first_moment)
        moved = add(h, scale(body.mass, p))
        turned = product(R, body.rotational)

        def entry(i: int, j: int) -> Scalar:
            if i != j:
                return dot(turned[i], R[j]) - p[j] * moved[i] - h[j] * p[i]
            shift = sum(p[k] * (moved[k] + h[k]) for k in range(3) if k != i)
            return dot(turned[i], R[i]) + shift

        upper = (entry(i, j) for i in range(3) for j in range(i, 3))
        return Inertia(body.mass, moved, symmetric(*upper))


def symmetric(xx: Scalar, xy: Scalar, xz: Scalar, yy: Scalar, yz: Scalar, zz: Scalar) -> Mat:
    return (xx, xy, xz), (xy, yy, yz), (xz, yz, zz)


@dataclass(frozen=True, slots=True)
class Inertia:
    """Mass, mass times its centre, and the rotational inertia about the frame's origin."""

    mass: Scalar = 0
    first_moment: Vec = ZERO
    rotational: Mat = (ZERO, ZERO, ZERO)

    def __add__(self, other: Inertia) -> Inertia:
        return Inertia(
            self.mass + other.mass,
            add(self.first_moment, other.first_moment),
            tuple(map(add, self.rotational, other.rotational)),
        )

    def __matmul__(self, V: Spatial) -> Spatial:
        """Return the momentum at the twist V."""
        h = self.first_moment
        return Spatial(
            add(apply(self.rotational, V.angular), cross(h, V.linear)),
            sub(scale(self.mass, V.linear), cross(h, V.angular)),
        )


Rows: TypeAlias = list[list[Scalar]]


def inverted(X: Transform) -> Transform:
    R = transpose(X.rotation)
    return Transform(R, scale(-1, apply(R, X.translation)))


def mirrored(matrix: Sequence[Sequence[Scalar]]) -> Rows:
    """Return the symmetric matrix that has the upper triangle of `matrix`."""
    size = range(len(matrix))
    return [[matrix[min(i, j)][max(i, j)] for j in size] for i in size]


def matrix_sum(A: Sequence[Sequence[Scalar]], B: Sequence[Sequence[Scalar]]) -> Rows:
    """Return A + B."""
    return [vector_sum(a, b) for a, b in zip(A, B, strict=True)]


def vector_sum(*vectors: Sequence[Scalar]) -> list[Scalar]:
    """Return the sum of vectors of any one length."""
    return [sum(entries) for entries in zip(*vectors, strict=True)]


def vector_difference(a: Sequence[Scalar], b: Sequence[Scalar]) -> list[Scalar]:
    """Return a − b, for vectors of any one length."""
    return [x - y for x, y in zip(a, b, strict=True)]


def diagonal(entries: Sequence[Scalar]) -> Rows:
    """Return the diagonal matrix of `entries`."""
    return [[x if i == j else 0 for j in range(len(entries))] for i, x in enumerate(entries)]


def times_vector(A: Sequence[Sequence[Scalar]], x: Sequence[Scalar]) -> list[Scalar]:
    """Return A x, for any size."""
    return [sum(a * b for a, b in zip(row, x, strict=True)) for row in A]
