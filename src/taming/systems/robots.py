"""The flow of any robot, through the same dynamics that control it."""

from collections.abc import Mapping, Sequence
from typing import Any

from taming.algebra.function import Function
from taming.algebra.graph import Term
from taming.dynamics.traces import Traces
from taming.errors import InputError, ModelError, suggestion
from taming.model.robot import Robot
from taming.systems.formula import Body, Formula, Parameters
from taming.systems.mechanics import Form, MechanicalFlow, Mechanics, Names
from taming.systems.symbolic import Expression, body, name_of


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

    The state is each joint, then each `<joint>_dot`. The positions are the origins of the links.

    Args:
        robot: Its springs, rotors and friction count where it has opted into them.
        damping: Viscous, for all joints or for each [N m s or N s/m]: numbers or parameters' names.
        torque: Expressions in t, the state and the parameters, by joint: {"elbow": "a*cos(w*t)"}.
        parameters: The values of the robot's symbols, and of those in `damping` and `torque`.
        period: That of the drive, if there is one.
        form: With "hamiltonian", the state holds momenta, `p_<joint>`, in place of velocities.
    """
    joints = robot.joint_names
    names = Names.after(joints, [joint for joint in joints if _wraps(robot, joint)])
    values = {name_of(symbol): value for symbol, value in (parameters or {}).items()}
    if missing := [name for name in robot.parameters if name not in values]:
        raise ModelError(f"{robot.name!r} has no value for {', '.join(missing)} in `parameters`.")
    for joint in (torque or {}).keys() - set(joints):
        raise InputError(f"`torque` names no joint {joint!r}. {suggestion(joint, joints)}")
    each = [damping] * len(joints) if isinstance(damping, int | float | str) else list(damping)
    if len(each) != len(joints):
        raise InputError(f"`damping` is one value, or one for each of the {len(joints)} joints.")
    drive = body([(torque or {}).get(j, 0.0) for j in joints], [*joints, *names.velocities])

    def applied(t: Term, x: Sequence[Term], p: Parameters) -> list[Term]:
        terms = zip(drive(t, x, p), body(each, ())(t, (), p), x[len(joints) :], strict=True)
        return [tau - b * qd for tau, b, qd in terms]

    links = [link.name for link in robot.links]
    mechanics = robot_mechanics(Traces(robot), names, values, applied, points(Traces(robot), links))
    return mechanics.flow(form, period=None if period is None else body(period, ()))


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


def points(traces: Traces, links: Sequence[str]) -> Body:
    """Return the origins of `links` in the world, as a function of q."""
    robot = traces.robot
    poses, n = [traces.pose(link) for link in links], len(robot.joint_names)
    return lambda t, x, p: [_call(pose, robot, p, x[:n])[3:12:4] for pose in poses]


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
