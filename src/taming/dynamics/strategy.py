"""What a dynamics strategy gives."""

from collections.abc import Sequence
from typing import Protocol, TypeAlias

from taming.algebra.spatial import Scalar
from taming.kinematics.mechanism import Mechanism

Rows: TypeAlias = list[list[Scalar]]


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
