"""Force elements: what acts on a mechanism besides its commanded torque and its own weight."""

import warnings
from collections.abc import Sequence
from typing import ClassVar

from taming.algebra.spatial import Scalar
from taming.errors import ModelWarning
from taming.kinematics.mechanism import Mechanism
from taming.model.robot import Robot


class ForceElement:
    """A force that is part of the model, such as a spring, a counterweight or air drag.

    Override `potential` for a conservative force, `generalized` for any other, or both, and give
    an instance to `WorkflowFacade(robot, forces=[...])`. It then counts in closed forms, kernels,
    exported code, flows and simulators.

    Both methods are traced. They read the joints' symbols `mechanism.q` and `mechanism.qd`, and may
    call `mechanism.pose(link)`, which gives a list of rows, and `mechanism.potential_energy()`. For
    kernels they may use the functions of `taming.math`; a closed form takes only sums, products and
    whole powers. The workflow keeps a copy of the element, so later changes to it have no effect.

    Attributes:
        is_weight: Whether the gradient of `potential` counts in the gravity torque G, which
            gravity compensation cancels. By default it counts in the passive torque F.
    """

    is_weight: ClassVar[bool] = False

    def potential(self, mechanism: Mechanism) -> Scalar:
        """Return the element's potential energy U(q) [J]. It exerts the force −∂U/∂q."""
        return 0

    def generalized(self, mechanism: Mechanism) -> Sequence[Scalar]:
        """Return the non-conservative force along each entry of `mechanism.qd` [N m or N]."""
        return [0] * len(mechanism.qd)


class JointSprings(ForceElement):
    """The springs of the joints' drives: U = ½ Σ stiffness (position − rest)²."""

    def potential(self, mechanism: Mechanism) -> Scalar:
        rests = drive_values(mechanism, "rest")
        stretches = [body.position - x for body, x in zip(mechanism.bodies, rests, strict=True)]
        return _quadratic(mechanism, "stiffness", stretches)


class JointFriction(ForceElement):
    """The friction of the joints' drives: −viscous q̇ − coulomb sign(q̇)."""

    def generalized(self, mechanism: Mechanism) -> list[Scalar]:
        speeds = mechanism.joint_rates(mechanism.algebra.qd)
        viscous = _times(mechanism, "viscous", speeds)
        coulomb = _times(mechanism, "coulomb", [*map(mechanism.algebra.sign, speeds)])
        forces: list[Scalar] = [0] * len(mechanism.algebra.qd)
        for body, b, c in zip(mechanism.robot.tree.bodies, viscous, coulomb, strict=True):
            for leader, ratio in body.coupling:
                forces[leader] -= mechanism.algebra.scalar(ratio) * (b + c)
        return forces


def friction_coefficients(mechanism: Mechanism) -> tuple[list[Scalar], list[Scalar]]:
    """Return each coordinate's viscous and Coulomb coefficients, with its mimic joints' added."""
    viscous: list[Scalar] = [0] * len(mechanism.algebra.qd)
    coulomb: list[Scalar] = [0] * len(mechanism.algebra.qd)
    each = drive_values(mechanism, "viscous"), drive_values(mechanism, "coulomb")
    for body, b, c in zip(mechanism.bodies, *each, strict=True):
        for i, ratio in body.form:
            viscous[i] += ratio * ratio * b
            coulomb[i] += abs(ratio) * c
    return viscous, coulomb


def rotor_torque(mechanism: Mechanism, qdd: Sequence[Scalar]) -> list[Scalar]:
    """Return the torque that accelerates the drives' rotors."""
    return mechanism.generalized(_times(mechanism, "rotor_inertia", mechanism.joint_rates(qdd)))


def rotor_coriolis(mechanism: Mechanism, w: Sequence[Scalar]) -> list[Scalar]:
    """Return the rotors' part of C w. Those of a floating joint are a mass on turning axes."""
    return rotor_torque(mechanism, mechanism.tangent.transport(mechanism.algebra.qd, w))


def rotor_energy(mechanism: Mechanism) -> Scalar:
    """Return the kinetic energy of the drives' rotors."""
    return _quadratic(mechanism, "rotor_inertia", mechanism.joint_rates(mechanism.algebra.qd))


def drive_values(mechanism: Mechanism, field: str) -> list[Scalar]:
    """Return one field of `Drive`, for each body's joint."""
    bodies = mechanism.robot.tree.bodies
    return [mechanism.algebra.scalar(getattr(body.joint.drive, field)) for body in bodies]


def _times(mechanism: Mechanism, field: str, values: Sequence[Scalar]) -> list[Scalar]:
    return [k * x for k, x in zip(drive_values(mechanism, field), values, strict=True)]


def _quadratic(mechanism: Mechanism, field: str, values: Sequence[Scalar]) -> Scalar:
    return mechanism.algebra.scalar(0.5) * sum(_times(mechanism, field, [x * x for x in values]))


def warn_of_dry_friction(robot: Robot, method: str, cure: str) -> None:
    """Warn, if the robot has dry friction, that an explicit `method` cannot make a joint stick."""
    if dry := [body.joint.name for body in robot.tree.bodies if body.joint.drive.coulomb]:
        warnings.warn(
            f"{method} cannot make a joint stick. It takes the dry friction of {', '.join(dry)} "
            "as coulomb · sign(q̇), which jumps at zero speed, so a joint that should stop "
            f"chatters: a fixed step then creeps, and an adaptive one stalls. {cure}.",
            ModelWarning,
            stacklevel=3,
        )
