"""The dynamics strategies, which give the rigid-body terms: Newton-Euler and Lagrange."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from taming.algebra.spatial import (
    Rows,
    Scalar,
    diagonal,
    matrix_sum,
    mirrored,
    times_vector,
    vector_difference,
    vector_sum,
)
from taming.dynamics.recursive import crba
from taming.dynamics.recursive.rnea import rnea
from taming.dynamics.recursive.sparse_frames import segments_of
from taming.kinematics.mechanism import Mechanism


class DynamicsStrategy(Protocol):
    """The rigid-body terms of M(q) q̈ + C(q, q̇) q̇ + G(q) = τ, at `mechanism.algebra`'s q and q̇.

    It may use only sums, products and the algebra's derivatives, so that it runs on every scalar.
    """

    def gravity(self, mechanism: Mechanism) -> list[Scalar]: ...

    def mass_matrix(self, mechanism: Mechanism) -> Rows: ...

    def coriolis_matrix(self, mechanism: Mechanism) -> Rows:
        """Return C in Christoffel form, so that Ṁ − 2C is skew."""

    def inverse(self, mechanism: Mechanism, qdd: Sequence[Scalar]) -> list[Scalar]:
        """Return τ."""


@dataclass(frozen=True)
class NewtonEuler:
    """F = I A + V ×* I V for each body, balanced joint by joint. No energy is formed."""

    def inverse(self, mechanism: Mechanism, qdd: Sequence[Scalar]) -> list[Scalar]:
        return _torque(mechanism, mechanism.algebra.qd, qdd)

    def gravity(self, mechanism: Mechanism) -> list[Scalar]:
        rest = [0] * len(mechanism.algebra.qd)
        return _torque(mechanism, rest, rest)

    def mass_matrix(self, mechanism: Mechanism) -> Rows:
        return mirrored(mechanism.generalized_matrix(crba.mass_matrix(segments_of(mechanism))))

    def coriolis_matrix(self, mechanism: Mechanism) -> Rows:
        algebra = mechanism.algebra
        halves = mechanism.joint_rates([algebra.scalar(0.5) * speed for speed in algebra.qd])
        return mechanism.generalized_matrix(crba.coriolis_matrix(segments_of(mechanism), halves))


def torque_derivatives(mechanism: Mechanism, qdd: Sequence[Scalar]) -> list[Rows]:
    """Return the rigid bodies' ∂τ/∂q and ∂τ/∂q̇."""
    rates = map(mechanism.joint_rates, (mechanism.algebra.qd, qdd))
    matrices = crba.torque_by_state(segments_of(mechanism), mechanism.gravity, *rates)
    return [mechanism.generalized_matrix(H) for H in matrices]


def _torque(mechanism: Mechanism, qd: Sequence[Scalar], qdd: Sequence[Scalar]) -> list[Scalar]:
    segments = segments_of(mechanism)
    _, wrenches = rnea(segments, mechanism.gravity, *map(mechanism.joint_rates, (qd, qdd)))
    return mechanism.generalized([s.effort(F) for s, F in zip(segments, wrenches, strict=True)])


@dataclass(frozen=True)
class Lagrangian:
    """d/dt ∂T/∂q̇ − ∂T/∂q + ∂U/∂q = τ.

    A ball or a floating joint adds q̇ ×* ∂T/∂q̇, which gives the Euler-Poincaré equations.
    """

    def gravity(self, mechanism: Mechanism) -> list[Scalar]:
        """G = ∂U/∂q."""
        return mechanism.tangent.gradient(mechanism.potential_energy())

    def mass_matrix(self, mechanism: Mechanism) -> Rows:
        """M = ∂²T/∂q̇², with one triangle mirrored so that it is symmetric to the bit."""
        return mirrored(mechanism.algebra.jacobian(_momenta(mechanism), mechanism.algebra.qd))

    def coriolis_matrix(self, mechanism: Mechanism) -> Rows:
        """C_ij = Σ_k Γ_ijk q̇_k, with Γ_ijk = ½ (∂M_ij/∂q_k + ∂M_ik/∂q_j − ∂M_jk/∂q_i).

        Summed over k first, the three terms are Ṁ_ij, ∂p_i/∂q_j and ∂p_j/∂q_i, with p = M q̇.
        """
        algebra, tangent, n = mechanism.algebra, mechanism.tangent, len(mechanism.algebra.qd)
        M, p = self.mass_matrix(mechanism), _momenta(mechanism)
        Md, dp = tangent.rate_of([x for row in M for x in row], algebra.qd), tangent.jacobian(p)
        twice = [[Md[i * n + j] + (dp[i][j] - dp[j][i]) for j in range(n)] for i in range(n)]
        if mechanism.robot.space.quaternion_joints:
            twice = matrix_sum(twice, _structure_terms(mechanism, M, p))
        return [[algebra.scalar(0.5) * x for x in row] for row in twice]

    def inverse(self, mechanism: Mechanism, qdd: Sequence[Scalar]) -> list[Scalar]:
        algebra, tangent, p = mechanism.algebra, mechanism.tangent, _momenta(mechanism)
        pd = algebra.directional(p, [*algebra.q, *algebra.qd], [*tangent.rates(algebra.qd), *qdd])
        lagrangian = mechanism.kinetic_energy() - mechanism.potential_energy()
        inertial = vector_sum(pd, tangent.cobracket(algebra.qd, p))
        return vector_difference(inertial, tangent.gradient(lagrangian))


def _structure_terms(mechanism: Mechanism, M: Rows, p: Sequence[Scalar]) -> Rows:
    """Return the matrix of w ↦ q̇ ×* M w + w ×* p + M (q̇ × w), which quaternions add to 2 C."""
    tangent, qd = mechanism.tangent, mechanism.algebra.qd
    columns = [
        vector_sum(
            tangent.cobracket(qd, column),
            tangent.cobracket(w, p),
            times_vector(M, tangent.bracket(qd, w)),
        )
        for w, column in zip(diagonal([1] * len(qd)), M, strict=True)
    ]
    return [list(row) for row in zip(*columns, strict=True)]


def _momenta(mechanism: Mechanism) -> list[Scalar]:
    """p = ∂T/∂q̇."""
    return mechanism.algebra.gradient(mechanism.kinetic_energy(), mechanism.algebra.qd)
