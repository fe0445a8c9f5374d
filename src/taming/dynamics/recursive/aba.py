"""Featherstone's articulated-body algorithm at rest: M⁻¹ b in time linear in the joints."""

from collections.abc import Sequence

from taming.algebra.spatial import (
    EYE,
    Inertia,
    Mat,
    Rows,
    Scalar,
    Spatial,
    cross,
    matrix_sum,
    mirrored,
    transpose,
)
from taming.dynamics.recursive.ltdl import reciprocal
from taming.dynamics.recursive.segment import Placement, Segment, plus_cross
from taming.model.tree import BASE


class ArticulatedBodies:
    """M with `rotors` on its diagonal, factored without being formed.

    Attributes:
        pivots: The articulated inertia about each joint's axis.
    """

    def __init__(self, segments: Sequence[Segment], rotors: Sequence[Scalar]) -> None:
        self._segments = segments
        self.pivots: list[Scalar] = [0] * len(segments)
        self._ratios: Rows = [[] for _ in segments]  # I S / pivot
        carried = {i: _matrix(Inertia()) for i in range(BASE, len(segments))}
        for i, segment in reversed(list(enumerate(segments))):
            I, axis = matrix_sum(carried[i], _matrix(segment.whole_inertia)), _axis(segment)
            self.pivots[i] = I[axis][axis] + rotors[i]
            ratios = self._ratios[i] = [x * reciprocal(self.pivots[i]) for x in I[axis]]
            free = mirrored(
                [[I[r][c] - I[axis][r] * ratios[c] for c in range(6)] for r in range(6)]
            )
            for k in range(6):  # The same values, in a form that is exactly zero without a rotor.
                free[axis][k] = free[k][axis] = ratios[k] * rotors[i]
            if rotors[i] == 0:
                ratios[axis] = 1.0
            carried[segment.parent] = matrix_sum(
                carried[segment.parent], _in_parent(segment.X_PB, free)
            )

    def solve(self, b: Sequence[Scalar]) -> list[Scalar]:
        """Return M⁻¹ b."""
        segments, x = self._segments, list(b)
        pushed = dict.fromkeys(range(BASE, len(x)), Spatial())
        for i, segment in reversed(list(enumerate(segments))):
            F = _flat(pushed[i])
            spare = b[i] - F[_axis(segment)]
            x[i] = spare * reciprocal(self.pivots[i])
            F = [
                b[i] if k == _axis(segment) and ratio == 1 else f + ratio * spare
                for k, (f, ratio) in enumerate(zip(F, self._ratios[i], strict=True))
            ]
            passed = Spatial(tuple(F[:3]), tuple(F[3:]))
            pushed[segment.parent] = segment.X_PB.wrench_in_parent(passed, pushed[segment.parent])
        accelerations = {BASE: Spatial()}
        for i, segment in enumerate(segments):
            A = segment.X_PB.twist_in_child(accelerations[segment.parent])
            for ratio, a in zip(self._ratios[i], _flat(A), strict=True):
                x[i] -= ratio * a
            accelerations[i] = A + segment.screw * x[i]
        return x


def _axis(segment: Segment) -> int:
    return _flat(segment.screw).index(1)


def _flat(V: Spatial) -> list[Scalar]:
    return [*V.angular, *V.linear]


def _matrix(body: Inertia) -> Rows:
    mass = tuple(tuple(body.mass * x for x in e) for e in EYE)
    return _joined(body.rotational, tuple(cross(e, body.first_moment) for e in EYE), mass)


def _joined(A: Mat, B: Mat, C: Mat) -> Rows:
    """Return [[A, B], [Bᵀ, C]]."""
    return mirrored([[*a, *b] for a, b in zip((*A, *transpose(B)), (*B, *C), strict=True)])


def _in_parent(X: Placement, I: Rows) -> Rows:
    """Turn the blocks, then shift them: B' = B + [p]× C and A' = A + [p]× Bᵀ − B' [p]×."""
    A, B, C = (
        tuple(tuple(row[c : c + 3]) for row in I[r : r + 3]) for r, c in ((0, 0), (0, 3), (3, 3))
    )
    A, B, C, p = X.symmetric_in_parent(A), X.matrix_in_parent(B), X.symmetric_in_parent(C), X.origin
    shifted = transpose(tuple(plus_cross(b, p, c) for b, c in zip(transpose(B), C, strict=True)))
    A = transpose(tuple(plus_cross(a, p, b) for a, b in zip(A, B, strict=True)))
    return _joined(tuple(plus_cross(a, p, b) for a, b in zip(A, shifted, strict=True)), shifted, C)
