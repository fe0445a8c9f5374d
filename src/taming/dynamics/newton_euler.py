"""The recursive Newton-Euler algorithm: motion goes out to the leaves, and forces come back."""

from collections.abc import Sequence
from dataclasses import dataclass

from taming.algebra.spatial import ZERO, Scalar, Spatial, Vec, scale
from taming.dynamics.strategy import Rows
from taming.kinematics.mechanism import Mechanism
from taming.model.tree import BASE


@dataclass(frozen=True)
class NewtonEuler:
    """F = I A + V ×* I V for each body, balanced joint by joint. No energy is formed."""

    def inverse(self, mechanism: Mechanism, qdd: Sequence[Scalar]) -> list[Scalar]:
        return _sweep(mechanism, mechanism.algebra.qd, qdd, mechanism.gravity)

    def gravity(self, mechanism: Mechanism) -> list[Scalar]:
        rest = [0] * len(mechanism.algebra.q)
        return _sweep(mechanism, rest, rest, mechanism.gravity)

    def coriolis_matrix(self, mechanism: Mechanism) -> Rows:
        """C = ½ ∂(C q̇)/∂q̇, which is the Christoffel form because C q̇ is quadratic in q̇."""
        algebra = mechanism.algebra
        bias = _sweep(mechanism, algebra.qd, [0] * len(algebra.q), ZERO)
        return algebra.jacobian([algebra.scalar(0.5) * entry for entry in bias], algebra.qd)

    def mass_matrix(self, mechanism: Mechanism) -> Rows:
        """The composite-rigid-body algorithm: accelerate one joint, with all beyond it rigid."""
        bodies = mechanism.bodies
        composite = [body.inertia for body in bodies]
        H: Rows = [[0] * len(bodies) for _ in bodies]
        for i, body in reversed(list(enumerate(bodies))):
            F = composite[i] @ body.screw
            for j in mechanism.ancestry(i):
                H[i][j] = H[j][i] = bodies[j].screw.dot(F)
                if bodies[j].parent != BASE:
                    F = bodies[j].X_PB.wrench_in_parent(F)
            if body.parent != BASE:
                composite[body.parent] += body.X_PB.inertia_in_parent(composite[i])
        return mechanism.generalized_matrix(H)


def _sweep(
    mechanism: Mechanism, qd: Sequence[Scalar], qdd: Sequence[Scalar], gravity: Vec
) -> list[Scalar]:
    bodies = mechanism.bodies
    twists, speeds = mechanism.twists(qd), mechanism.joint_rates(qd)
    accelerations = {BASE: Spatial(linear=scale(-1, gravity))}  # Gravity as a rising base.
    wrenches = []
    for i, (body, rate) in enumerate(zip(bodies, mechanism.joint_rates(qdd), strict=True)):
        V, carried = twists[i], body.X_PB.twist_in_child(accelerations[body.parent])
        A = accelerations[i] = carried + body.screw * rate + V.cross_twist(body.screw * speeds[i])
        wrenches.append(body.inertia @ A + V.cross_wrench(body.inertia @ V))
    for i, body in reversed(list(enumerate(bodies))):
        if body.parent != BASE:
            wrenches[body.parent] += body.X_PB.wrench_in_parent(wrenches[i])
    return mechanism.generalized([b.screw.dot(F) for b, F in zip(bodies, wrenches, strict=True)])
