"""The recursive Newton-Euler algorithm: motion goes out to the leaves, and forces come back."""

from collections.abc import Sequence
from dataclasses import dataclass

from taming.algebra.spatial import Scalar
from taming.dynamics.recursive import composite
from taming.dynamics.recursive.skeleton import skeleton
from taming.dynamics.recursive.sweep import sweep
from taming.dynamics.strategy import Rows
from taming.kinematics.mechanism import Mechanism


@dataclass(frozen=True)
class NewtonEuler:
    """F = I A + V ×* I V for each body, balanced joint by joint. No energy is formed."""

    def inverse(self, mechanism: Mechanism, qdd: Sequence[Scalar]) -> list[Scalar]:
        return _torque(mechanism, mechanism.algebra.qd, qdd)

    def gravity(self, mechanism: Mechanism) -> list[Scalar]:
        rest = [0] * len(mechanism.algebra.q)
        return _torque(mechanism, rest, rest)

    def mass_matrix(self, mechanism: Mechanism) -> Rows:
        return mechanism.generalized_matrix(composite.mass_matrix(skeleton(mechanism)))

    def coriolis_matrix(self, mechanism: Mechanism) -> Rows:
        """C = ½ ∂(C q̇)/∂q̇, which is the Christoffel form because C q̇ is quadratic in q̇."""
        algebra = mechanism.algebra
        halves = mechanism.joint_rates([algebra.scalar(0.5) * speed for speed in algebra.qd])
        return _generalized(mechanism, composite.by_speed(skeleton(mechanism), halves))


def torque_derivatives(mechanism: Mechanism, qdd: Sequence[Scalar]) -> list[Rows]:
    """Return the rigid bodies' ∂τ/∂q and ∂τ/∂q̇."""
    rates = map(mechanism.joint_rates, (mechanism.algebra.qd, qdd))
    matrices = composite.by_position_and_speed(skeleton(mechanism), mechanism.gravity, *rates)
    return [_generalized(mechanism, H) for H in matrices]


def _torque(mechanism: Mechanism, qd: Sequence[Scalar], qdd: Sequence[Scalar]) -> list[Scalar]:
    segments = skeleton(mechanism)
    _, wrenches = sweep(segments, mechanism.gravity, *map(mechanism.joint_rates, (qd, qdd)))
    return mechanism.generalized([s.effort(F) for s, F in zip(segments, wrenches, strict=True)])


def _generalized(mechanism: Mechanism, H: Rows) -> Rows:
    columns = [mechanism.generalized(column) for column in zip(*H, strict=True)]
    return [mechanism.generalized(row) for row in zip(*columns, strict=True)]
