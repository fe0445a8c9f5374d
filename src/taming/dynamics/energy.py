"""The energies of the rigid bodies."""

from taming.algebra.spatial import Scalar, add, apply, dot, scale
from taming.kinematics.mechanism import Mechanism
from taming.model.tree import BASE


def kinetic_energy(mechanism: Mechanism) -> Scalar:
    """Return T = ½ Σ Vᵀ I V."""
    twists = mechanism.twists(mechanism.algebra.qd)
    doubled = sum(V.dot(body.inertia @ V) for body, V in zip(mechanism.bodies, twists, strict=True))
    return mechanism.algebra.scalar(0.5) * doubled


def potential_energy(mechanism: Mechanism) -> Scalar:
    """Return U = −g · Σ m c over the moving bodies, which is zero at the world's origin."""
    mass = {i: body.inertia.mass for i, body in enumerate(mechanism.bodies)} | {BASE: 0}
    moment = {i: body.inertia.first_moment for i, body in enumerate(mechanism.bodies)}
    moment[BASE] = (0, 0, 0)
    for i, body in reversed(list(enumerate(mechanism.bodies))):
        X = body.X_PB
        carried = add(apply(X.rotation, moment[i]), scale(mass[i], X.translation))
        moment[body.parent] = add(moment[body.parent], carried)
        mass[body.parent] += mass[i]
    return -dot(mechanism.gravity, moment[BASE])
