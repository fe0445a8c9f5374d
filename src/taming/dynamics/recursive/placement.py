"""A pose kept as a shift and a few turns about coordinate axes, which cost less one by one.

Sums start from their term that is no product, since each later term then fuses with its product.
"""

from dataclasses import dataclass

from taming.algebra.spatial import (
    ZERO,
    Inertia,
    Mat,
    Spatial,
    Transform,
    Vec,
    apply,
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
    return tuple(tuple(full[min(i, j)][max(i, j)] for j in range(3)) for i in range(3))
