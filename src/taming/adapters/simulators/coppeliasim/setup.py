"""Getting a scene ready for torque control, in ways that the session can undo."""

import contextlib
import math

import numpy as np
import structlog

from taming.adapters.simulators.coppeliasim import api
from taming.adapters.simulators.coppeliasim.api import Control, Kind
from taming.adapters.simulators.coppeliasim.builder import FAR, build_robot
from taming.adapters.simulators.coppeliasim.client import RefusedError
from taming.adapters.simulators.coppeliasim.contacts import respondable
from taming.adapters.simulators.coppeliasim.journal import Call
from taming.adapters.simulators.coppeliasim.objects import SCHEME, Locator, find, read_tree
from taming.adapters.simulators.coppeliasim.obstacles import carries_mass
from taming.adapters.simulators.coppeliasim.reader import SceneRobot, pose_of, read_scene_robot
from taming.adapters.simulators.coppeliasim.session import Session
from taming.errors import UnreachableError
from taming.model.robot import Robot
from taming.ports.connector import JointState


def put_in_scene(session: Session, robot: Robot) -> SceneRobot:
    """Use the scene's own robot if it has the very bodies of `robot`. Otherwise build `robot`."""
    if robot.source.startswith(SCHEME):
        locator = Locator.parse(robot.source)
        found, _ = read_scene_robot(session, find(session, locator), locator)
        if _same_bodies(found.robot, robot):
            handles = dict(zip(found.robot.joint_names, found.joints, strict=True))
            return found._replace(robot=robot, joints=[handles[x] for x in robot.joint_names])
        structlog.get_logger().info("robot differs from the scene's, so it is built beside it")
        _switch_model(session, found.base, on=api.NOT_DYNAMIC | api.SCRIPTS_INACTIVE)
    return build_robot(session, robot)


def _same_bodies(one: Robot, other: Robot) -> bool:
    def numbers(robot: Robot) -> dict[str, list[float]]:
        return {
            body.joint.name: [
                *(body.parent, body.joint.turns, *body.joint.axis, *body.home().flat),
                *(inertia.mass, *inertia.first_moment, *np.ravel(inertia.rotational)),
            ]
            for body in robot.tree.bodies
            for inertia in [body.inertia()]
        }

    a, b = numbers(one), numbers(other)
    return a.keys() == b.keys() and all(np.allclose(a[k], b[k], 1e-9, 1e-9) for k in a)


def choose_physics(session: Session, placed: SceneRobot) -> tuple[str, list[str]]:
    """Return this run's engine, and remarks. It is the scene's, unless Bullet would be wrong."""
    engine = session.call("getInt32Param", api.ENGINE)
    if engine != api.BULLET or not (reason := _beyond_bullet(placed)):
        return api.PHYSICS.get(engine, "unknown"), []
    session.change("Int32Param", api.ENGINE, to=api.ODE)
    return "ode", [f"This run uses the engine ODE, and not the scene's Bullet, which {reason}."]


def _beyond_bullet(placed: SceneRobot) -> str | None:
    for joint in placed.robot.tree.independent:
        if not joint.turns:  # Arms with one were off by 2 to 100 rad/s².
            return f"passes wrong moments through the sliding joint {joint.name}"
    for each in placed.objects:
        if each.kind == Kind.JOINT and each.handle not in placed.joints and carries_mass(each):
            # A UR5 with an RG2 drifted by 8.6° in 2 s, and by 0.0013° on ODE.
            return f"lets an arm drift whose payload has joints of its own, such as {each.name}"
    return None


def prepare(session: Session, placed: SceneRobot, dt: float, real_time: bool, physics: str) -> None:
    """Make the simulated robot the modelled one: no scripts, motors, damping or end stops."""
    for step in (api.TIME_STEP, api.PHYSICS_TIME_STEP):
        session.change("FloatParam", step, to=dt)
    session.change("BoolParam", api.DYNAMICS_ON, to=True)
    session.change("BoolParam", api.REAL_TIME, to=real_time)
    session.change("ArrayParam", api.GRAVITY, to=list(placed.robot.gravity))
    _stiffen_solver(session, physics)
    _switch_model(session, placed.base, on=api.SCRIPTS_INACTIVE, off=api.NOT_DYNAMIC)
    if session.call("getObjectType", placed.base) == Kind.SHAPE:
        session.change("ObjectInt32Param", placed.base, api.STATIC, to=1)
        # MuJoCo makes a "kinematic" base a free body on a soft weld, and the arm then drifts.
        session.change("ObjectInt32Param", placed.base, api.KINEMATIC, to=0)
    for handle, joint in zip(placed.joints, placed.robot.tree.independent, strict=True):
        _free_joint(session, handle, joint.turns)
        if physics == "mujoco":
            for extra in (api.MUJOCO_ARMATURE, api.MUJOCO_DAMPING, api.MUJOCO_FRICTION):
                session.change("EngineFloatParam", extra, handle, to=0.0)


def switch_off_collisions(session: Session, placed: SceneRobot) -> None:
    for shape in respondable(session, placed):
        session.change("ObjectInt32Param", shape.handle, api.RESPONDABLE, to=0)


def _stiffen_solver(session: Session, physics: str) -> None:
    """Bullet and ODE hold joints together by iteration, and by default too loosely for a wrist."""
    with contextlib.suppress(RefusedError):  # The run is then less exact, and no less valid.
        if physics == "bullet":
            key = api.BULLET_ITERATIONS, api.WORLD
            passes = max(500, session.call("getEngineInt32Param", *key) or 0)
            session.change("EngineInt32Param", *key, to=passes)
        elif physics == "ode":
            session.change("EngineFloatParam", api.ODE_SOFTNESS, api.WORLD, to=1e-9)
            session.change("EngineBoolParam", api.ODE_ITERATES, api.WORLD, to=False)


def _switch_model(session: Session, base: int, on: int, off: int = 0) -> None:
    flags = session.call("getModelProperty", base)
    session.change("ModelProperty", base, to=(flags | on) & ~(off | api.NOT_A_MODEL))


def _free_joint(session: Session, joint: int, turns: bool) -> None:
    session.on_exit(*_joint_as_it_is(session, joint))
    if not session.call("getJointInterval", joint)[0]:
        wide = [-math.pi, math.tau] if turns else [-FAR, 2 * FAR]
        session.call("setJointInterval", joint, turns, wide)
    if session.call("getJointMode", joint)[0] != api.DYNAMIC_MODE:
        session.call("setJointMode", joint, api.DYNAMIC_MODE, 0)
        # This ends any motion to a kinematic target, during which the joint cannot be placed.
        session.call("setJointTargetPosition", joint, 0.0)
    # The limit of position mode is the command of force mode: 200 N m on the stock UR5's wrist.
    session.call("setJointTargetForce", joint, 0.0)
    session.call("setObjectInt32Param", joint, api.CONTROL_MODE, int(Control.FORCE))


def _joint_as_it_is(session: Session, joint: int) -> list[Call]:
    """Return the calls that put a joint back. Their order matters, since each has side effects.

    A cyclic interval wraps the target position, a control mode sets the target velocity, and the
    target force and velocity each give the other their sign.
    """

    def now(name: str, *key: int) -> Call:
        value = session.call(f"get{name}", joint, *key)
        return f"set{name}", joint, *key, *(value if isinstance(value, tuple) else [value])

    mode, position, target = now("JointMode"), now("JointPosition"), now("JointTargetPosition")
    calls = [now("JointInterval"), now("ObjectInt32Param", api.CONTROL_MODE)]
    calls += [now("JointTargetForce"), now("JointTargetVelocity")]
    if mode[2] == api.DYNAMIC_MODE:
        return [*calls, position, target]
    # Giving a kinematic joint a target would start a motion. A change of mode makes the position
    # the target without that.
    dynamic = "setJointMode", joint, api.DYNAMIC_MODE, 0
    return [dynamic, *calls, ("setJointPosition", joint, target[2]), mode, position]


def launch(session: Session, placed: SceneRobot, state: JointState, with_speeds: bool) -> None:
    """Start a stepped simulation at `state`. Joints can be placed only while it is stopped."""
    session.stop()
    for joint, q in zip(placed.joints, state.q.tolist(), strict=True):
        session.call("setJointPosition", joint, q)
    if with_speeds:
        _set_speeds(session, placed, state)
    session.call("setStepping", True)  # Every stop switches it off.
    session.call("startSimulation")
    if session.call("getSimulationState") == api.STOPPED:
        raise UnreachableError(
            f"The simulation at {session.address} does not start. Leave any edit mode in "
            "CoppeliaSim, and see its status bar."
        )


def _set_speeds(session: Session, placed: SceneRobot, state: JointState) -> None:
    """A joint takes no initial speed, but a shape does: the sum of what its joints give it."""
    joints = zip(placed.joints, placed.robot.tree.independent, state.qd, strict=True)
    screws = {}
    for handle, joint, qd in joints:
        X_WJ = pose_of(session, handle)
        z, p = qd * X_WJ[:3, 2], X_WJ[:3, 3]
        screws[handle] = np.array([z, np.cross(p, z)] if joint.turns else [0 * z, z])
    for shape in (each for each in read_tree(session, placed.base).tree() if each.has_mass):
        w, v = np.sum([screws.get(o.handle, np.zeros((2, 3))) for o in shape.lineage()], axis=0)
        p_SC = session.call("getShapeInertia", shape.handle)[1][3::4]
        p_WC = (pose_of(session, shape.handle) @ [*p_SC, 1])[:3]
        for which, value in zip(api.INITIAL_TWIST, [*w, *(v + np.cross(w, p_WC))], strict=True):
            session.change("ObjectFloatParam", shape.handle, which, to=float(value))
