"""What joints add to the rigid-body terms, where a robot opts in: rotors, friction and springs."""

from collections.abc import Callable, Sequence

from taming.algebra.spatial import Scalar
from taming.dynamics.strategy import Rows
from taming.kinematics.mechanism import Mechanism


def _each(mechanism: Mechanism, field: str) -> list[Scalar]:
    bodies = mechanism.robot.tree.bodies
    return [mechanism.algebra.scalar(getattr(body.joint.drive, field)) for body in bodies]


def _times(mechanism: Mechanism, field: str, values: Sequence[Scalar]) -> list[Scalar]:
    return [k * x for k, x in zip(_each(mechanism, field), values, strict=True)]


def _stretches(mechanism: Mechanism) -> list[Scalar]:
    rests = _each(mechanism, "rest")
    return [body.position - rest for body, rest in zip(mechanism.bodies, rests, strict=True)]


def with_rotors(mechanism: Mechanism, M: Rows) -> Rows:
    """Return the rigid-body mass matrix `M` plus the rotors' inertia."""
    rotors = _each(mechanism, "rotor_inertia")
    H = [[x if i == j else 0 for j in range(len(rotors))] for i, x in enumerate(rotors)]
    rows = zip(M, mechanism.generalized_matrix(H), strict=True)
    return [[a + b for a, b in zip(*pair, strict=True)] for pair in rows]


def rotor_torque(mechanism: Mechanism, qdd: Sequence[Scalar]) -> list[Scalar]:
    return mechanism.generalized(_times(mechanism, "rotor_inertia", mechanism.joint_rates(qdd)))


def passive_torque(mechanism: Mechanism, sign: Callable[[Scalar], Scalar]) -> list[Scalar]:
    """Return F(q, q̇), the torque that friction and springs take."""
    speeds = mechanism.joint_rates(mechanism.algebra.qd)
    viscous = _times(mechanism, "viscous", speeds)
    coulomb = _times(mechanism, "coulomb", [sign(speed) for speed in speeds])
    springs = _times(mechanism, "stiffness", _stretches(mechanism))
    return mechanism.generalized([sum(x) for x in zip(viscous, coulomb, springs, strict=True)])


def rotor_energy(mechanism: Mechanism) -> Scalar:
    return _quadratic(mechanism, "rotor_inertia", mechanism.joint_rates(mechanism.algebra.qd))


def spring_energy(mechanism: Mechanism) -> Scalar:
    return _quadratic(mechanism, "stiffness", _stretches(mechanism))


def _quadratic(mechanism: Mechanism, field: str, values: Sequence[Scalar]) -> Scalar:
    return mechanism.algebra.scalar(0.5) * sum(_times(mechanism, field, [x * x for x in values]))
