"""The map from velocities to the rate of q, dq/dt = N(q) q̇, on an algebra's scalars.

Without quaternions N is the identity, and these functions add no operation.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from taming.algebra import quaternions
from taming.algebra.scalars import Algebra
from taming.algebra.spatial import (
    ZERO,
    Rows,
    Scalar,
    Spatial,
    apply,
    cross,
    scale,
    transpose,
)
from taming.model.space import Space


@dataclass(frozen=True)
class TangentSpace:
    """Derivatives by q along the directions of the velocities, as `Space.integrate` moves q."""

    space: Space
    algebra: Algebra
    q: Sequence[Scalar]

    def rates(self, v: Sequence[Scalar]) -> list[Scalar]:
        """Return dq/dt = N v."""
        q, half = self.q, self.algebra.scalar(0.5)
        if not self.space.quaternion_joints:
            return list(v)
        rates: list[Scalar] = [0] * len(q)
        for velocity, position in self.space.flat_entries.items():
            rates[position] = v[velocity]
        for part in self.space.quaternion_joints:
            turn = q[part.quaternion]
            spin = [half * x for x in v[part.angular]]
            rates[part.quaternion] = quaternions.product(turn, (0, *spin))
            if part.floats:
                rates[part.position] = apply(self.algebra.rotation(turn), tuple(v[part.linear]))
        return rates

    def pulled_back(self, by_q: Sequence[Scalar]) -> list[Scalar]:
        """Return Nᵀ g: the gradient along the velocities, from that by the entries of q."""
        q, half = self.q, self.algebra.scalar(0.5)
        if not self.space.quaternion_joints:
            return list(by_q)
        result: list[Scalar] = [0] * self.space.nv
        for velocity, position in self.space.flat_entries.items():
            result[velocity] = by_q[position]
        for part in self.space.quaternion_joints:
            turn = q[part.quaternion]
            _, *vector = quaternions.product(quaternions.conjugate(turn), by_q[part.quaternion])
            result[part.angular] = [half * x for x in vector]
            if part.floats:
                R = self.algebra.rotation(turn)
                result[part.linear] = apply(transpose(R), tuple(by_q[part.position]))
        return result

    def velocity(self, rates: Sequence[Scalar]) -> list[Scalar]:
        """Return the v for which N v is `rates`, at unit quaternions."""
        v = self.pulled_back(rates)
        for part in self.space.quaternion_joints:
            v[part.angular] = [4 * x for x in v[part.angular]]
        return v

    def moved(self, h: Scalar, v: Sequence[Scalar]) -> list[Scalar]:
        """Return `Space.integrate(q, h v)`, with unit quaternions. It can only be traced."""
        q = [x + h * rate for x, rate in zip(self.q, self.rates(v), strict=True)]
        for part in self.space.quaternion_joints:
            turn = quaternions.exp(scale(h, tuple(v[part.angular])))
            unit = quaternions.normalized(self.q[part.quaternion])
            q[part.quaternion] = quaternions.product(unit, turn)
        return q

    def gradient(self, output: Scalar) -> list[Scalar]:
        """Return ∂output/∂q, with an entry for each velocity."""
        return self.pulled_back(self.algebra.gradient(output, self.q))

    def jacobian(self, outputs: Sequence[Scalar]) -> Rows:
        """Return ∂outputs/∂q, with a column for each velocity."""
        return [self.pulled_back(row) for row in self.algebra.jacobian(outputs, self.q)]

    def rate_of(self, outputs: Sequence[Scalar], v: Sequence[Scalar]) -> list[Scalar]:
        """Return the rate of each output while q moves at the velocity `v`."""
        return self.algebra.directional(outputs, self.q, self.rates(v))

    def bracket(self, v: Sequence[Scalar], w: Sequence[Scalar]) -> list[Scalar]:
        """Return the Lie bracket v × w of two velocities, joint by joint."""
        return self._by_joint(Spatial.cross_twist, v, w)

    def cobracket(self, v: Sequence[Scalar], momentum: Sequence[Scalar]) -> list[Scalar]:
        """Return v ×* p, the term that Euler's equations add to Lagrange's."""
        return self._by_joint(Spatial.cross_wrench, v, momentum)

    def transport(self, v: Sequence[Scalar], w: Sequence[Scalar]) -> list[Scalar]:
        """Return each floating joint's angular part of `v`, crossed with its linear part of `w`.

        For v = w = q̇, that is the acceleration of its origin, less the linear part of q̈.
        """
        result: list[Scalar] = [0] * len(v)
        for part in self.space.quaternion_joints:
            if part.floats:
                result[part.linear] = cross(tuple(v[part.angular]), tuple(w[part.linear]))
        return result

    def _by_joint(
        self,
        operation: Callable[[Spatial, Spatial], Spatial],
        *vectors: Sequence[Scalar],
    ) -> list[Scalar]:
        result: list[Scalar] = [0] * len(vectors[0])
        for part in self.space.quaternion_joints:
            a, b = (Spatial(tuple(x[part.angular]), tuple(x[part.linear]) or ZERO) for x in vectors)
            both = operation(a, b)
            result[part.angular] = both.angular
            if part.floats:
                result[part.linear] = both.linear
        return result
