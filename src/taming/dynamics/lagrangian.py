"""Lagrange's equations: everything follows from the two energies, by differentiation."""

from collections.abc import Sequence
from dataclasses import dataclass

from taming.algebra.spatial import Scalar
from taming.dynamics.energy import kinetic_energy, potential_energy
from taming.dynamics.strategy import Rows
from taming.kinematics.mechanism import Mechanism


@dataclass(frozen=True)
class Lagrangian:
    """d/dt ∂T/∂q̇ − ∂T/∂q + ∂U/∂q = τ."""

    def gravity(self, mechanism: Mechanism) -> list[Scalar]:
        """G = ∂U/∂q."""
        return mechanism.algebra.gradient(potential_energy(mechanism), mechanism.algebra.q)

    def mass_matrix(self, mechanism: Mechanism) -> Rows:
        """M = ∂²T/∂q̇², with one triangle mirrored so that it is symmetric to the bit."""
        M = mechanism.algebra.jacobian(_momenta(mechanism), mechanism.algebra.qd)
        return [[M[min(i, j)][max(i, j)] for j in range(len(M))] for i in range(len(M))]

    def coriolis_matrix(self, mechanism: Mechanism) -> Rows:
        """C_ij = Σ_k Γ_ijk q̇_k, with Γ_ijk = ½ (∂M_ij/∂q_k + ∂M_ik/∂q_j − ∂M_jk/∂q_i).

        Summed over k first, the three terms are Ṁ_ij, ∂p_i/∂q_j and ∂p_j/∂q_i, with p = M q̇.
        """
        algebra, n = mechanism.algebra, len(mechanism.algebra.q)
        entries = [entry for row in self.mass_matrix(mechanism) for entry in row]
        Md = algebra.directional(entries, algebra.q, algebra.qd)
        dp = algebra.jacobian(_momenta(mechanism), algebra.q)
        half = algebra.scalar(0.5)
        return [
            [half * (Md[i * n + j] + (dp[i][j] - dp[j][i])) for j in range(n)] for i in range(n)
        ]

    def inverse(self, mechanism: Mechanism, qdd: Sequence[Scalar]) -> list[Scalar]:
        algebra = mechanism.algebra
        pd = algebra.directional(
            _momenta(mechanism), [*algebra.q, *algebra.qd], [*algebra.qd, *qdd]
        )
        lagrangian = kinetic_energy(mechanism) - potential_energy(mechanism)
        return [a - b for a, b in zip(pd, algebra.gradient(lagrangian, algebra.q), strict=True)]


def _momenta(mechanism: Mechanism) -> list[Scalar]:
    """p = ∂T/∂q̇."""
    return mechanism.algebra.gradient(kinetic_energy(mechanism), mechanism.algebra.qd)
