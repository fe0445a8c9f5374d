"""The flow of any robot, through the same dynamics that control it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from taming.algebra.function import Function
from taming.algebra.graph import Term
from taming.dynamics.traces import Traces
from taming.errors import InputError, ModelError, SingularMassError, suggestion
from taming.model.pose import Triple
from taming.model.robot import Robot
from taming.systems.formula import Body, Formula, Parameters, by_name
from taming.systems.mechanics import Form, MechanicalFlow, Mechanics, Names
from taming.systems.symbolic import Expression, body, wound_up

Place: TypeAlias = tuple[str, Triple]
"""A link, and a point in its frame."""

ORIGIN = (0.0, 0.0, 0.0)


def from_robot(
    robot: Robot,
    *,
    damping: float | str | Sequence[float | str] = 0.0,
    torque: Mapping[str, Expression] | None = None,
    parameters: Mapping[Any, float] | None = None,
    period: Expression = None,
    form: Form = "lagrangian",
) -> MechanicalFlow:
    """Return the flow of M q̈ + C q̇ + G = torque - damping q̇. Joint limits play no part.

    The state is each joint, then each `<joint>_dot`. The positions are the origins of the links,
    and then the centre of mass of each link that ends a branch, if that lies elsewhere.

    Args:
        robot: Its springs, rotors and friction count where it has opted into them.
        damping: Viscous, for all joints or for each [N m s or N s/m]: numbers or parameters' names.
        torque: Expressions in t, the state and the parameters, by joint: {"elbow": "a*cos(w*t)"}.
        parameters: The values of the robot's symbols, and of those in `damping` and `torque`.
        period: That of the drive, if there is one.
        form: With "hamiltonian", the state holds momenta, `p_<joint>`, in place of velocities.
    """
    joints = robot.joint_names
    names = Names.after(joints, ())
    values = by_name(parameters)
    if missing := [name for name in robot.parameters if name not in values]:
        raise ModelError(f"{robot.name!r} has no value for {', '.join(missing)} in `parameters`.")
    for joint in (torque or {}).keys() - set(joints):
        raise InputError(f"`torque` names no joint {joint!r}. {suggestion(joint, joints)}")
    each = [damping] * len(joints) if isinstance(damping, int | float | str) else list(damping)
    if len(each) != len(joints):
        raise InputError(f"`damping` is one value, or one for each of the {len(joints)} joints.")
    states = [*joints, *names.velocities]
    drive = body([(torque or {}).get(j, 0.0) for j in joints], states)
    wound = wound_up(drive, states, values)
    names = replace(names, angles=[j for j in joints if _wraps(robot, j) and j not in wound])

    def applied(t: Term, x: Sequence[Term], p: Parameters) -> list[Term]:
        terms = zip(drive(t, x, p), body(each, ())(t, (), p), x[len(joints) :], strict=True)
        return [tau - b * qd for tau, b, qd in terms]

    places, bars = _skeleton(robot)
    mechanics = robot_mechanics(
        Traces(robot), names, values, applied, points(Traces(robot), places)
    )
    flow = mechanics.flow(form, period=None if period is None else body(period, ()))
    flow.bars = bars
    _refuse_singular(Traces(robot), flow)
    return flow


def robot_mechanics(
    traces: Traces, names: Names, values: Mapping[str, float], applied: Body, positions: Body
) -> Mechanics:
    """Return the robot of `traces` under the generalized forces `applied`."""
    n = len(names.coordinates)
    kinetic, potential = traces.kinetic_energy(), traces.potential_energy()
    forward, passive = traces.forward(), traces.passive()

    def call(function: Function, p: Parameters, *arguments: Sequence[Term]) -> list[Term]:
        return _call(function, traces.robot, p, *arguments)

    def lagrangian(t: Term, x: Sequence[Term], p: Parameters) -> Term:
        return call(kinetic, p, x[:n], x[n:])[0] - call(potential, p, x[:n])[0]

    def force(t: Term, x: Sequence[Term], p: Parameters) -> list[Term]:
        # The springs, which act at rest too, are in the potential. What remains is friction.
        moving, still = (call(passive, p, x[:n], qd) for qd in (x[n:], [0.0] * n))
        return [tau - (a - b) for tau, a, b in zip(applied(t, x, p), moving, still, strict=True)]

    def acceleration(t: Term, x: Sequence[Term], p: Parameters) -> list[Term]:
        return call(forward, p, x[:n], x[n:], applied(t, x, p))

    forced = not Formula(force, 2 * n, list(values)).vanishes
    return Mechanics(names, values, lagrangian, force if forced else None, acceleration, positions)


def points(traces: Traces, places: Sequence[Place]) -> Body:
    """Return where `places` are in the world, as a function of q."""
    robot, n = traces.robot, len(traces.robot.joint_names)
    poses = {link: traces.pose(link) for link, _ in places}

    def point(link: str, offset: Triple, q: Sequence[Term], p: Parameters) -> list[Term]:
        X_WL, p_L = _call(poses[link], robot, p, q), body([*offset, 1.0], ())(0.0, (), p)
        return [sum(X_WL[4 * i + j] * p_L[j] for j in range(4)) for i in range(3)]

    return lambda t, x, p: [point(*place, x[:n], p) for place in places]


def _refuse_singular(traces: Traces, flow: MechanicalFlow) -> None:
    """Name the first joint that has no acceleration in an ordinary pose."""
    forward, n = traces.forward(), len(flow.coordinates)
    pose, rest = [0.3 + 0.1 * i for i in range(n)], [0.0] * n
    # One by one, since those after a pivot of zero divide by it.
    for joint, guard in zip(traces.guarded_joints, forward.guards, strict=True):
        one = Function.of("pivot", forward.inputs, [guard])
        if not float(_call(one, traces.robot, flow.parameters, pose, rest, rest)[0]) > 0:  # type: ignore[arg-type]
            raise SingularMassError(
                f"Joint {joint!r} of {traces.robot.name!r} moves no mass or inertia of its own, so "
                "it has no equation of motion. Give its links an <inertial>, or lock the joint."
            )


def _skeleton(robot: Robot) -> tuple[list[Place], list[tuple[int, int]]]:
    """Return the links' origins, then the last links' centres of mass, and the bars between."""
    number = {link.name: i for i, link in enumerate(robot.links)}
    places: list[Place] = [(name, ORIGIN) for name in number]
    bars = [(number[joint.parent], number[joint.child]) for joint in robot.joints]
    parents = {joint.parent for joint in robot.joints}
    for link in robot.links:
        if link.name not in parents and link.inertial.com != ORIGIN:
            bars.append((number[link.name], len(places)))
            places.append((link.name, link.inertial.com))
    return places, bars


def _call(function: Function, robot: Robot, p: Parameters, *x: Sequence[Term]) -> list[Term]:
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
