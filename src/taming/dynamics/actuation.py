"""What the actuated joints must exert for a motion, and what the joints and loops then carry."""

from collections.abc import Sequence

from taming.algebra.graph import Term
from taming.algebra.spatial import diagonal, mirrored, times_vector, vector_difference
from taming.dynamics.constraints import SemidefiniteSolver, in_world_axes, on_bodies
from taming.dynamics.motion import EquationsOfMotion, Guarded
from taming.dynamics.recursive.ltdl import LTDL
from taming.dynamics.wrenches import joint_wrenches
from taming.kinematics.jacobians import Axes, jacobian
from taming.model.robot import Robot


def spread(robot: Robot, u: Sequence[Term]) -> list[Term]:
    """Return τ for the actuated joints' torques `u`: zero at every other velocity."""
    given = dict(zip(robot.actuated_entries, u, strict=True))
    return [given.get(i, 0.0) for i in range(robot.space.nv)]


def actuated_torque(motion: EquationsOfMotion, wanted: Sequence[Term]) -> Guarded:
    """Return the least u that gives the actuated joints the accelerations `wanted`."""
    robot = motion.mechanism.robot
    entries = robot.actuated_entries
    if len(entries) == robot.space.nv and not robot.loops:
        return Guarded(motion.torque(wanted), ())
    loops, guards = motion.constraints(columns=1 + len(entries))
    coasting, _ = loops.constrained(loops.solve_tree([-x for x in motion.bias()]))
    responses = [loops.solve(spread(robot, unit)) for unit in diagonal([1.0] * len(entries))]
    A = mirrored([[response[i] for i in entries] for response in responses])
    missing = vector_difference(wanted, [coasting[i] for i in entries])
    if not robot.loops:
        return Guarded(LTDL(A, range(len(A))[::-1]).solve(missing), guards)
    return Guarded(
        SemidefiniteSolver(A, [slice(None)], motion.dtype).least_squares(missing), guards
    )


def constraint_forces(motion: EquationsOfMotion, tau: Sequence[Term]) -> Guarded:
    """Return the loops' multipliers under the torque τ, along the world's axes."""
    (_, multipliers), guards, *_ = motion.acceleration_and_multipliers(tau)
    return Guarded(in_world_axes(motion.mechanism, multipliers), guards)


def reactions(motion: EquationsOfMotion, qdd: Sequence[Term]) -> Guarded:
    """Return the wrench in each joint. Loops carry what they do under `actuated_torque`."""
    mechanism, robot, applied = motion.mechanism, motion.mechanism.robot, motion.applied_wrenches()
    guards: Sequence[Term] = ()
    if robot.loops:
        u = actuated_torque(motion, [qdd[i] for i in robot.actuated_entries]).value
        (_, multipliers), guards, *_ = motion.acceleration_and_multipliers(spread(robot, u))
        applied = [a + b for a, b in zip(applied, on_bodies(mechanism, multipliers), strict=True)]
    return Guarded(joint_wrenches(mechanism, qdd, applied), guards)


def mobility(motion: EquationsOfMotion, link: str, axes: Axes) -> Guarded:
    """Return J M⁻¹ Jᵀ for a link's Jacobian J, with the loops kept closed."""
    J, (loops, guards) = jacobian(motion.mechanism, link, axes), motion.constraints(columns=6)
    return Guarded(mirrored([times_vector(J, loops.solve(row)) for row in J]), guards)
