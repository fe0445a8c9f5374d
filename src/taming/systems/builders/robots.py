"""The flow of any robot, through the same dynamics that control it."""

import contextlib
import itertools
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
from taming.dynamics.quantities import (
    CENTROIDAL_MOMENTUM,
    CONSTRAINT,
    FORWARD,
    KINETIC_ENERGY,
    POTENTIAL_ENERGY,
    Quantity,
)
from taming.dynamics.strategies import Lagrangian, NewtonEuler
from taming.errors import InputError, ModelError, SingularMassError
from taming.model.joint import JointType
from taming.model.joint_values import in_joint_order
from taming.model.link import ShapeType
from taming.model.loops import JointEquality, Loop
from taming.model.pose import Triple
from taming.model.robot import Robot
from taming.systems.builders.mechanics import Form, MechanicalFlow, Mechanics, Names
from taming.systems.builders.robot_flow import CLOSING, RATE, RobotFlow, joint_units, state_names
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
) -> Any:
    """Return the flow of M q̈ + C q̇ + G + F = torque − damping q̇. Joint limits play no part.

    The state is each joint's position, then each `<joint>_dot`. The observable `positions` holds
    the origins of the links, and then the centre of mass of each link that ends a branch.

    With ball or floating joints, or loops, the state is q and q̇ as `robot.space` lays them out, and
    `flow.state(q, qd)` closes the loops. There is then no Hamiltonian form.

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
    robot, joints = formulation.robot, formulation.robot.space.position_names
    names, values = Names.after(joints, ()), defaults | by_name(parameters)
    if missing := [name for name in robot.parameters if name not in values]:
        raise ModelError(f"{robot.name!r} has no value for {', '.join(missing)} in `parameters`.")
    states = [*joints, *state_names(robot)[1]]
    drive = state_function(in_joint_order(robot, torque or {}, "`torque`", 0.0), states)
    dampers = state_function(_dampers(robot, damping), ())
    warn_of_dry_friction(robot, "from_robot", "Use Plant or rollout, or give only viscous friction")

    def applied(t: Term, x: Sequence[Term], p: Parameters) -> list[Term]:
        terms = zip(drive(t, x, p), dampers(t, (), p), x[len(joints) :], strict=True)
        return [tau - b * qd for tau, b, qd in terms]

    repeats = None if period is None else state_function(period, ())
    if robot.loops or robot.space.quaternion_joints:
        if form != "lagrangian":
            robot.require_fixed_tree(f"The form {form!r}")
        return _constrained_flow(formulation, states, values, applied, repeats)
    places, bars = _skeleton(robot)
    mechanics = robot_mechanics(formulation, names, values, applied, points(formulation, places))
    assert mechanics.acceleration is not None
    angles = _angles(formulation, states, values, drive, mechanics.acceleration)
    mechanics = replace(mechanics, names=replace(names, angles=angles))
    flow = mechanics.flow(form, period=repeats)
    flow.bars, flow.units = bars, {**flow.units, **joint_units(robot)}
    _refuse_singular(formulation, flow)
    return flow


def _dampers(robot: Robot, damping: Any) -> list[Any]:
    """Return the damping of each velocity. One value for all joints skips the floating ones."""
    if isinstance(damping, str | float | int):
        joints = robot.tree.independent
        damping = {x.name: damping for x in joints if x.type is not JointType.FLOATING}
    return in_joint_order(robot, damping, "`damping`", 0.0)


def _constrained_flow(
    formulation: Formulation,
    states: Sequence[str],
    values: Mapping[str, float],
    applied: StateFunction,
    period: StateFunction | None,
) -> RobotFlow:
    robot, nq, nv = formulation.robot, formulation.robot.space.nq, formulation.robot.space.nv
    dynamics, rest = Dynamics(formulation), np.zeros(nv)
    own = {name: values[name] for name in robot.parameters}
    dynamics.forward(np.sqrt(np.arange(nq) + 0.5), rest, rest, parameters=own)  # M may be singular.

    def of_state(quantity: Quantity, *more: StateFunction) -> StateFunction:
        function, count = formulation.trace(quantity), len(quantity.inputs)
        return lambda t, x, p: call_traced(
            function, robot, p, *[x[:nq], x[nq:], *(f(t, x, p) for f in more)][:count]
        )

    kinetic, potential, friction = map(
        of_state, (KINETIC_ENERGY, POTENTIAL_ENERGY, _NONCONSERVATIVE)
    )
    places, bars = _skeleton(robot)
    observables: dict[str, StateFunction] = {
        "q": lambda t, x, p: x[:nq],
        "qd": lambda t, x, p: x[nq:],
    }
    observables["positions"] = points(formulation, places)
    observables["centroidal_momentum"] = of_state(CENTROIDAL_MOMENTUM)
    observables |= {"constraint": of_state(CONSTRAINT)} if robot.loops else {}
    rate = of_state(RATE, applied)
    return RobotFlow(
        dynamics,
        bars,
        of_state(CLOSING),
        rate=rate,
        angles=_angles(formulation, states, values, applied, rate),
        parameters=values,
        energy=lambda t, x, p: kinetic(t, x, p)[0] + potential(t, x, p)[0],
        conservative=all(Formula(f, nq + nv, list(values)).vanishes for f in (applied, friction)),
        observables=observables,
        period=period,
    )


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

    robot, n = formulation.robot, formulation.robot.space.nq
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
    """Return the links' origins, then the last links' centres of mass, and the bars between.

    A loop adds its two points. A box behind a ball or a floating joint adds its edges, which show
    how it turns.
    """
    number = {link.name: i for i, link in enumerate(robot.links)}
    places: list[LinkPoint] = [(name, ORIGIN) for name in number]
    bars = [
        (number[joint.parent], number[joint.child])
        for joint in robot.joints
        if joint.type is not JointType.FLOATING
    ]
    parents = {joint.parent for joint in robot.joints}
    for link in robot.links:
        if link.name not in parents and link.inertial.com != ORIGIN:
            bars.append((number[link.name], len(places)))
            places.append((link.name, link.inertial.com))
    for loop in (loop for loop in robot.loops or () if isinstance(loop, Loop)):
        for name, at in zip((loop.first, loop.second), loop.at, strict=True):
            bars.append((number[name], len(places)))
            places.append((name, at.xyz))
    for link in (robot.link(part.joint.child) for part in robot.space.quaternion_joints):
        for box in (shape for shape in link.visuals if shape.type is ShapeType.BOX):
            first, X = len(places), box.origin.matrix()
            corners = itertools.product(*((-side / 2, side / 2) for side in box.size))
            places += [(link.name, tuple((X[:3] @ [*corner, 1]).tolist())) for corner in corners]
            bars += [
                (first + i, first + i + bit) for i in range(8) for bit in (1, 2, 4) if not i & bit
            ]
    return places, bars


def call_traced(function: Function, robot: Robot, p: Parameters, *x: Sequence[Term]) -> list[Term]:
    """Call a function that was traced from `robot`, whose symbols have the values in `p`."""
    symbols = [[p[name] for name in robot.parameters]] if robot.parameters else []
    return function(*x, *symbols)


def _angles(
    formulation: Formulation,
    states: Sequence[str],
    values: Mapping[str, float],
    drive: StateFunction,
    motion: StateFunction,
) -> list[str]:
    """Return the joints whose whole turn changes nothing. `motion` gives the accelerations."""
    robot, space = formulation.robot, formulation.robot.space
    wound = wound_up(drive, states, values, space.nq)
    if formulation.forces or type(formulation.dynamics) not in (NewtonEuler, Lagrangian):
        wound += wound_up(motion, states, values, space.nq)
    ties = (loop for loop in robot.loops or () if isinstance(loop, JointEquality))
    wound += [name for tie in ties for name in (tie.joint, tie.leader) if name]
    joints = (name for i, name in enumerate(space.velocity_names) if i in space.flat_entries)
    return [joint for joint in joints if _wraps(robot, joint) and joint not in wound]


def _wraps(robot: Robot, name: str) -> bool:
    """Whether a whole turn of this joint leaves the robot as it was."""
    i = robot.space.velocity_names.index(name)
    return all(
        part.joint.turns and part.joint.drive.stiffness == 0 and factor % 1 == 0
        for part in robot.tree.bodies
        for coordinate, factor in part.coupling
        if coordinate == i
    )
