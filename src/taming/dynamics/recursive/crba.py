"""The composite-rigid-body algorithm (CRBA), and the derivatives of RNEA by the same sums.

The derivatives are Singh, Russell and Wensing's (IEEE RA-L 7(2), 2022), here in each body's own
frame. With S a joint's screw, Ṡ = V × S and S̈ = A × S + V × Ṡ, and j a joint that carries i:

    ∂τi/∂qj = Si · (Bi Ṡj + Ii S̈j)       ∂τj/∂qi = Sj · (Bi Ṡi + Ii S̈i + Si ×* Fi)
    ∂τi/∂q̇j = Si · (Bi Sj + 2 Ii Ṡj)     ∂τj/∂q̇i = Sj · (Bi Si + 2 Ii Ṡi)

I, F and B are the inertia, the wrench and the `_BodyCoriolis` of the subtree of body i.

For a ball or a floating joint, V and A are those of its parent, 2 Ṡ has the joint's own twist × S
added, and its axes do not turn each other, so the term S ×* F is left out between them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from taming.algebra.spatial import (
    EYE,
    ZERO,
    Inertia,
    Mat,
    Rows,
    Scalar,
    Spatial,
    Vec,
    add,
    apply,
    cross,
    scale,
    sub,
    transpose,
)
from taming.dynamics.recursive.rnea import rnea
from taming.dynamics.recursive.segment import CYCLE, Segment, plus_cross, plus_momentum
from taming.kinematics.mechanism import body_twists, joint_twist
from taming.model.tree import BASE, ancestry


@dataclass(frozen=True)
class _Variation:
    """The change of a subtree's twist, acceleration and wrench, for a unit change at its joint."""

    twist: Sequence[Spatial]
    acceleration: Sequence[Spatial]
    wrench: Sequence[Spatial]


def mass_matrix(segments: Sequence[Segment]) -> Rows:
    """Return M. Each column accelerates one joint, with its subtree held rigid."""
    H: Rows = [[0] * len(segments) for _ in segments]
    for i, inertia in _composites(segments):
        for j, F in _wrench_at_ancestors(segments, i, inertia @ segments[i].screw):
            H[i][j] = H[j][i] = segments[j].effort(F)
    return H


def coriolis_matrix(segments: Sequence[Segment], halves: Sequence[Scalar]) -> Rows:
    """Return C, given half of q̇. With one-axis joints it is ½ ∂τ/∂q̇, since C q̇ is quadratic."""
    twists = body_twists(segments, halves)
    doubled = [twists[x.run[-1]].cross_twist(x.screw) * 2 for x in segments]
    return _responses(segments, twists, [_of_speed(segments, doubled)])[0]


def torque_by_state(
    segments: Sequence[Segment], gravity: Vec, qd: Sequence[Scalar], qdd: Sequence[Scalar]
) -> list[Rows]:
    """Return ∂τ/∂q and ∂τ/∂q̇."""
    (moving, wrenches), twists = rnea(segments, gravity, qd, qdd), body_twists(segments, qd)
    Sd, Sdd, turned, by_speed = [], [], [], []
    for segment, motion, F in zip(segments, moving, wrenches, strict=True):
        S, V, run = segment.screw, twists[segment.run[-1]], segment.run
        A, own = Spatial(motion.wd, plus_cross(motion.a, V.linear, V.angular)), Spatial()
        if len(run) > 1:
            own = joint_twist(segments, run, qd)
            A += (joint_twist(segments, run, qdd) + V.cross_twist(own)) * -1
            V = segments[run.start].X_PB.twist_in_child(_of_parent(twists, segments[run.start]))
        Sd.append(V.cross_twist(S))
        Sdd.append(A.cross_twist(S) + V.cross_twist(Sd[-1]))
        turned.append(S.cross_wrench(F))
        by_speed.append(Sd[-1] * 2 + own.cross_twist(S))
    return _responses(
        segments, twists, [_Variation(Sd, Sdd, turned), _of_speed(segments, by_speed)]
    )


def _of_parent(twists: Sequence[Spatial], segment: Segment) -> Spatial:
    return Spatial() if segment.parent == BASE else twists[segment.parent]


def _of_speed(segments: Sequence[Segment], accelerations: Sequence[Spatial]) -> _Variation:
    return _Variation([x.screw for x in segments], accelerations, [Spatial()] * len(segments))


def _responses(
    segments: Sequence[Segment], twists: Sequence[Spatial], changes: Sequence[_Variation]
) -> list[Rows]:
    """Return the matrix of the efforts' derivatives for each kind of change."""
    matrices: list[Rows] = [[[0] * len(segments) for _ in segments] for _ in changes]
    fluxes = dict.fromkeys(range(len(segments)), _BodyCoriolis(Inertia(), ZERO))
    for i, I in _composites(segments):
        segment = segments[i]
        B = fluxes[i] + _BodyCoriolis.of(segment.whole_inertia, twists[i])
        for H, change in zip(matrices, changes, strict=True):
            F = plus_momentum(B @ change.twist[i] + change.wrench[i], I, change.acceleration[i])
            for j, F_j in _wrench_at_ancestors(segments, i, F):
                H[j][i] = segments[j].effort(F_j)
            for j in range(segment.run.start, i):
                H[j][i] -= segments[j].effort(change.wrench[i])
        SB = B.transposed(segment.screw)
        for (child, _), (j, IS) in pairwise(_wrench_at_ancestors(segments, i, I @ segment.screw)):
            SB = segments[child].X_PB.in_parent(SB)
            for H, change in zip(matrices, changes, strict=True):
                H[i][j] = _pairing(SB, change.twist[j].angular, IS, change.acceleration[j])
        if segment.parent != BASE:
            fluxes[segment.parent] += B.in_parent(segment)
    return matrices


def _composites(segments: Sequence[Segment]) -> Iterator[tuple[int, Inertia]]:
    """Yield each body's index and the inertia of its subtree, from the leaves to the root."""
    carried = dict.fromkeys(range(len(segments)), Inertia())
    for i, segment in reversed(list(enumerate(segments))):
        inertia = carried[i] + segment.whole_inertia
        yield i, inertia
        if segment.parent != BASE:
            carried[segment.parent] += segment.X_PB.inertia_in_parent(inertia)


def _wrench_at_ancestors(
    segments: Sequence[Segment], i: int, F: Spatial
) -> Iterator[tuple[int, Spatial]]:
    """Yield body i and each that carries it, with the wrench F of body i in that body's frame."""
    for j in ancestry(segments, i):
        yield j, F
        if segments[j].parent != BASE:
            F = segments[j].X_PB.wrench_in_parent(F)


def _pairing(a: Vec, b: Vec, F: Spatial, V: Spatial) -> Scalar:
    pairs = zip((*a, *F.angular, *F.linear), (*b, *V.angular, *V.linear), strict=True)
    return sum(x * y for x, y in pairs)


@dataclass(frozen=True)
class _BodyCoriolis:
    """The map B (ω, v) = (İ ω + ω × L, 2 ω × P), for bodies with the momentum (L, P).

    `rate` is the time derivative of their inertia: no mass, the first moment P, and İ.
    """

    rate: Inertia
    L: Vec

    @classmethod
    def of(cls, body: Inertia, V: Spatial) -> "_BodyCoriolis":
        """İ = [ω]× I − I [ω]× + 2 (v · h) − v hᵀ − h vᵀ."""
        h, v, momentum = body.first_moment, V.linear, plus_momentum(Spatial(), body, V)
        spun = [cross(V.angular, row) for row in body.rotational]
        rate: Rows = [[0] * 3 for _ in range(3)]
        for i, j, k in CYCLE:
            rate[i][i] = 2 * (spun[i][i] + v[j] * h[j] + v[k] * h[k])
            rate[j][k] = rate[k][j] = spun[j][k] + spun[k][j] - v[j] * h[k] - v[k] * h[j]
        return cls(Inertia(0, momentum.linear, tuple(map(tuple, rate))), momentum.angular)

    def __add__(self, other: "_BodyCoriolis") -> "_BodyCoriolis":
        return _BodyCoriolis(self.rate + other.rate, add(self.L, other.L))

    def __matmul__(self, V: Spatial) -> Spatial:
        w = V.angular
        return Spatial(apply(self._angular(), w), cross(scale(2, w), self.rate.first_moment))

    def transposed(self, S: Spatial) -> Vec:
        """Return the angular part of Bᵀ S. The linear part is zero."""
        angular = apply(transpose(self._angular()), S.angular)
        return plus_cross(angular, self.rate.first_moment, scale(2, S.linear))

    def in_parent(self, segment: Segment) -> "_BodyCoriolis":
        momentum = segment.X_PB.wrench_in_parent(Spatial(self.L, self.rate.first_moment))
        return _BodyCoriolis(segment.X_PB.inertia_in_parent(self.rate), momentum.angular)

    def _angular(self) -> Mat:
        """İ − [L]×."""
        return tuple(
            sub(row, cross(e, self.L)) for row, e in zip(self.rate.rotational, EYE, strict=True)
        )
