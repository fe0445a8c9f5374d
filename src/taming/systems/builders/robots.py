"""The flow of any robot, through the same dynamics that control it."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from taming.algebra.graph import Term
from taming.algebra.graph.function import Function
from taming.algebra.spatial import Rows, times_vector, vector_sum
from taming.dynamics.compiled import Dynamics
from taming.dynamics.forces import warn_of_dry_friction
from taming.dynamics.formulation import Formulation
from taming.dynamics.motion import EquationsOfMotion
from taming.dynamics.quantities import FORWARD, KINETIC_ENERGY, POTENTIAL_ENERGY, Quantity
from taming.dynamics.strategies import Lagrangian, NewtonEuler
from taming.errors import InputError, ModelError, SingularMassError
from taming.model.joint_values import in_joint_order
from taming.model.pose import Triple
from taming.model.robot import Robot
from taming.systems.builders.mechanics import Form, MechanicalFlow, Mechanics, Names
from taming.systems.builders.symbolic import Expression, state_function, wound_up
from taming.systems.formula import Formula, Parameters, StateFunction, by_name

LinkPoint: TypeAlias = tuple[str, Triple]
"""A link, and a point in its frame."""

ORIGIN = (0.0, 0.0, 0.0)
_NONCONSERVATIVE = Quantity("nonconservative", ("q", "qd"), EquationsOfMotion.nonconservative)


def from_robot(
    robot: Robot | Dynamics,
    *,
    damping: float | str | Sequence[float | str] | Mapping[str, float | str] = 0.0,
    torque: Mapping[str, Expression] | None = None,
    parameters: Mapping[Any, float] | None = None,
    period: Expression = None,
    form: Form = "lagrangian",
) -> MechanicalFlow:
    """Return the flow of M q̈ + C q̇ + G + F = torque − damping q̇. Joint limits play no part.

    The state is each joint's position, then each `<joint>_dot`. The observable `positions` holds
    the origins of the links, and then the centre of mass of each link that ends a branch.

    Dry friction gives a `ModelWarning`: the flow is right while every joint slides, but a joint
    that should stick stalls the integrator. `Plant` simulates sticking.

    Args:
        robot: A robot, or its compiled `Dynamics`, whose strategies and force elements then count.
        damping: Viscous damping [N m s or N s/m], as numbers or names of parameters: one for all
            joints, one for each, or a mapping from joint names.
        torque: Expressions in t, the state and the parameters, by joint: {"elbow": "a*cos(w*t)"}.
        parameters: The values of the robot's symbols, and of those in `damping` and `torque`.
        period: The period of the forcing, if there is one [s].
        form: With "hamiltonian", the state holds momenta, `p_<joint>`, in place of velocities.
    """
    if not isinstance(robot, Robot | Dynamics):
        raise InputError(f"from_robot takes a Robot or its compile(), but was given {robot!r:.60}.")
    formulation = robot.formulation if isinstance(robot, Dynamics) else Formulation(robot)
    defaults = (
        {k: x for k, x in robot.parameters.items() if x is not None}
        if isinstance(robot, Dynamics)
        else {}
    )
    robot, joints = formulation.robot, formulation.robot.joint_names
    names, values = Names.after(joints, ()), defaults | by_name(parameters)
    if missing := [name for name in robot.parameters if name not in values]:
        raise ModelError(f"{robot.name!r} has no value for {', '.join(missing)} in `parameters`.")
    states = [*joints, *names.velocities]
    drive = state_function(in_joint_order(robot, torque or {}, "`torque`", 0.0), states)
    dampers = state_function(in_joint_order(robot, damping, "`damping`", 0.0), ())
    warn_of_dry_friction(robot, "from_robot", "Use Plant or rollout, or give only viscous friction")

    def applied(t: Term, x: Sequence[Term], p: Parameters) -> list[Term]:
        terms = zip(drive(t, x, p), dampers(t, (), p), x[len(joints) :], strict=True)
        return [tau - b * qd for tau, b, qd in terms]

    places, bars = _skeleton(robot)
    mechanics = robot_mechanics(formulation, names, values, applied, points(formulation, places))
    wound = wound_up(drive, states, values)
    if formulation.forces or type(formulation.dynamics) not in (NewtonEuler, Lagrangian):
        assert mechanics.acceleration is not None
        wound += wound_up(mechanics.acceleration, states, values)
    angles = [joint for joint in joints if _wraps(robot, joint) and joint not in wound]
    mechanics = replace(mechanics, names=replace(names, angles=angles))
    flow = mechanics.flow(form, period=None if period is None else state_function(period, ()))
    flow.bars = bars
    _refuse_singular(formulation, flow)
    return flow


def robot_mechanics(
    formulation: Formulation,
    names: Names,
    values: Mapping[str, float],
    applied: StateFunction,
    positions: StateFunction,
) -> Mechanics:
    """Return the robot of `formulation` under the generalized forces `applied`."""
    n = len(names.coordinates)
    kinetic, potential = map(formulation.trace, (KINETIC_ENERGY, POTENTIAL_ENERGY))
    forward, friction = formulation.trace(FORWARD), formulation.trace(_NONCONSERVATIVE)

    def call(function: Function, p: Parameters, *arguments: Sequence[Term]) -> list[Term]:
        return call_traced(function, formulation.robot, p, *arguments)

    def lagrangian(t: Term, x: Sequence[Term], p: Parameters) -> Term:
        return call(kinetic, p, x[:n], x[n:])[0] - call(potential, p, x[:n])[0]

    def force(t: Term, x: Sequence[Term], p: Parameters) -> list[Term]:
        return vector_sum(applied(t, x, p), call(friction, p, x[:n], x[n:]))

    def acceleration(t: Term, x: Sequence[Term], p: Parameters) -> list[Term]:
        return call(forward, p, x[:n], x[n:], applied(t, x, p))

    forced = not Formula(force, 2 * n, list(values)).vanishes
    return Mechanics(names, values, lagrangian, force if forced else None, acceleration, positions)


def points(formulation: Formulation, places: Sequence[LinkPoint]) -> StateFunction:
    """Return where `places` are in the world, as a function of q."""

    def locate(motion: EquationsOfMotion) -> Rows:
        mechanism, rows = motion.mechanism, []
        for link, offset in places:
            point = [*map(mechanism.algebra.scalar, offset), 1]
            rows.append(times_vector(mechanism.pose(link)[:3], point))
        return rows

    robot, n = formulation.robot, len(formulation.robot.joint_names)
    function = formulation.trace(Quantity("points", ("q",), locate))
    return lambda t, x, p: np.array(call_traced(function, robot, p, x[:n]), object).reshape(-1, 3)


def _refuse_singular(formulation: Formulation, flow: MechanicalFlow) -> None:
    """Name the first joint that has no acceleration in an ordinary pose."""
    forward, n = formulation.trace(FORWARD), len(flow.coordinates)
    pose, rest = [0.3 + 0.1 * i for i in range(n)], [0.0] * n

    def are_positive(guards: Sequence[Term]) -> bool:
        pivots = Function.of("pivots", forward.inputs, guards)
        values = call_traced(pivots, formulation.robot, flow.parameters, pose, rest, rest)
        return bool((np.array(values, float) > 0).all())

    with contextlib.suppress(ZeroDivisionError):
        if are_positive(forward.guards):
            return
    # One by one, since those after a pivot of zero divide by it.
    for joint, guard in zip(formulation.guarded_joints, forward.guards, strict=True):
        if not are_positive([guard]):
            raise SingularMassError(
                f"Joint {joint!r} of {formulation.robot.name!r} moves no mass or inertia of its "
                "own, so it has no equation of motion. Give its links an <inertial>, or lock the "
                "joint."
            )


def _skeleton(robot: Robot) -> tuple[list[LinkPoint], list[tuple[int, int]]]:
    """Return the links' origins, then the last links' centres of mass, and the bars between."""
    number = {link.name: i for i, link in enumerate(robot.links)}
    places: list[LinkPoint] = [(name, ORIGIN) for name in number]
    bars = [(number[joint.parent], number[joint.child]) for joint in robot.joints]
    parents = {joint.parent for joint in robot.joints}
    for link in robot.links:
        if link.name not in parents and link.inertial.com != ORIGIN:
            bars.append((number[link.name], len(places)))
            places.append((link.name, link.inertial.com))
    return places, bars


def call_traced(function: Function, robot: Robot, p: Parameters, *x: Sequence[Term]) -> list[Term]:
    """Call a function that was traced from `robot`, whose symbols have the values in `p`."""
    symbols = [[p[name] for name in robot.parameters]] if robot.parameters else []
    return function(*x, *symbols)


def _wraps(robot: Robot, name: str) -> bool:
    """Whether a whole turn of this joint leaves the robot as it was."""
    i = robot.joint_names.index(name)
    return all(
        part.joint.turns and part.joint.drive.stiffness == 0 and factor % 1 == 0
        for part in robot.tree.bodies
        for coordinate, factor in part.coupling
        if coordinate == i
    )
