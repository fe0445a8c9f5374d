"""The keys that set a robot up in a simulator. Any kind of scene that runs one builds on them."""

import contextlib
import math
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field, PlainValidator

from taming.app.robots import Base, load
from taming.app.runs import scene_pose
from taming.app.scenes.scene import RunOptions, beside_scene
from taming.control.loop.disturbances import Noise
from taming.control.loop.settings import RunSettings
from taming.control.loop.start import loaded_start, random_poses
from taming.control.poses import closed_pose
from taming.dynamics.compiled import Dynamics
from taming.errors import InputError
from taming.model.edits import unused
from taming.model.joint_values import per_joint
from taming.model.ranges import JointRanges
from taming.model.robot import Robot, default_tool
from taming.model.space import displacements
from taming.model.world import Box, Capsule, Plane, Sphere, World
from taming.support.arguments import Array
from taming.support.files import read_toml
from taming.support.keys import (
    ANY_CASE,
    Keys,
    NotNegative,
    Number,
    PerJointKey,
    PointKey,
    Positive,
    Words,
    XacroArgs,
    check_per_joint,
)


def _start(value: Any) -> Any:
    if isinstance(value, str) and value not in ("scene", "loaded", "home", "random"):
        raise ValueError(
            f'expected a pose, "scene", "loaded", "home" or "random", but found {value!r:.60}'
        )
    return value if isinstance(value, str) else check_per_joint(value)


def _limits(value: Any) -> Any:
    return math.inf if value in ("none", math.inf) else check_per_joint(value)


ORIGIN = (0.0, 0.0, 0.0)
_ONE_OR_MORE = BeforeValidator(lambda x: [x] if isinstance(x, dict) else x)


class MountKeys(Keys):
    xyz: PointKey = ORIGIN
    rpy: PointKey = ORIGIN
    rpy_deg: PointKey | None = None


class PayloadKeys(Keys):
    """A mass at `com` in the frame of `link`, which is by default the tool."""

    mass: NotNegative
    link: str | None = None
    com: PointKey = ORIGIN
    inertia: tuple[Number, Number, Number, Number, Number, Number] = (0.0,) * 6


class RobotEditKeys(Keys):
    """Edits of a robot. `mass_scale` is one factor, or a table of them by link."""

    payload: PayloadKeys | None = None
    mass_scale: PerJointKey = None
    stated_friction: bool = False
    viscous: PerJointKey = None
    coulomb: PerJointKey = None
    rotor_inertia: PerJointKey = None
    gear_ratio: PerJointKey = None


class SimulatedKeys(RobotEditKeys):
    """How the robot in the simulator differs from the controller's model.

    `xacro_args` are those of its own `robot`. Without one, they change some of the scene's.
    """

    robot: str | None = None
    xacro_args: XacroArgs | None = None


class WorldKeys(Keys):
    """A `World`. With `from_robot`, it also has the static shapes of the robot's MJCF file."""

    plane: Annotated[tuple[Plane, ...], _ONE_OR_MORE] = ()
    box: Annotated[tuple[Box, ...], _ONE_OR_MORE] = ()
    sphere: Annotated[tuple[Sphere, ...], _ONE_OR_MORE] = ()
    capsule: Annotated[tuple[Capsule, ...], _ONE_OR_MORE] = ()
    from_robot: bool = False
    touching: Words | None = None
    end_stops: bool = True

    def build(self, robot: Robot) -> World:
        if self.from_robot and robot.world is None:
            raise InputError(f"world.from_robot is set, but {robot.name!r} has no static shapes.")
        own = robot.world.shapes if self.from_robot and robot.world else ()
        shapes = [*own, *self.plane, *self.box, *self.sphere, *self.capsule]
        return World(shapes, touching=self.touching, end_stops=self.end_stops)


class NoiseKeys(Keys):
    q: PerJointKey = 0.0
    q_deg: PerJointKey = None
    qd: PerJointKey = 0.0
    qd_deg: PerJointKey = None
    torque: PerJointKey = 0.0


class Setup(Keys):
    """A robot, its model's `[model]` edits, its `[simulated]` differences, and where it starts."""

    format: Literal[1] = 1
    description: str = ""
    robot: str = "ur5"
    xacro_args: XacroArgs | None = None
    base: Annotated[Base | None, ANY_CASE] = None
    bind: dict[str, Number] = Field(default_factory=dict)
    lock: Words = ()
    gravity: PointKey | None = None
    mount: MountKeys | None = None
    tool: str | None = None
    kinematics: Annotated[str, ANY_CASE] = "poe"
    dynamics: Annotated[str, ANY_CASE] = "newton_euler"
    model: RobotEditKeys | None = None
    simulated: SimulatedKeys | None = None
    simulator: Annotated[Words, ANY_CASE] = ()
    collisions: bool = True
    world: WorldKeys | None = None
    dt: Positive = 1e-3
    control_dt: Positive | None = None
    torque_limits: Annotated[Any, PlainValidator(_limits), ANY_CASE] = None
    q0: Annotated[Any, PlainValidator(_start), ANY_CASE] = "loaded"
    q0_deg: PerJointKey = None
    noise: NoiseKeys | None = None
    seed: int = Field(default=0, ge=0, lt=2**63)


def robots(setup: Setup, source: str, options: RunOptions) -> tuple[Robot, Robot]:
    """Return the controller's model and the simulated robot: one object, unless they differ."""

    def read(name: str, arguments: XacroArgs | None) -> Robot:
        robot = load(
            name, address=options.address, xacro_args=arguments, base=options.base or setup.base
        )
        return _changed(_placed(robot, setup), setup.model, setup)

    name, other = options.robot or beside_scene(setup.robot, source), setup.simulated
    arguments = {**(setup.xacro_args or {}), **options.xacro_args}
    model = simulated = read(name, arguments)
    if other and other.robot:
        simulated = read(beside_scene(other.robot, source), other.xacro_args)
    elif other and other.xacro_args:
        simulated = read(name, arguments | other.xacro_args)
    return model, _changed(simulated, other, setup)


def run_settings(setup: Setup, model: Robot, simulated: Robot, options: RunOptions) -> RunSettings:
    """Return the settings that every run of the scene has."""
    return RunSettings(
        dt=setup.dt,
        control_dt=setup.control_dt,
        torque_limits=setup.torque_limits,
        noise=_noise(model, setup),
        simulated=simulated,
        address=options.address,
        gui=options.gui,
        collisions=setup.collisions,
        world=setup.world.build(simulated) if setup.world else None,
    )


def tool_of(robot: Robot, setup: Setup) -> str:
    return default_tool(robot) if setup.tool is None else robot.link(setup.tool).name


def start_of(
    dynamics: Dynamics, setup: Setup, source: str, options: RunOptions
) -> tuple[Array, list[str]]:
    """Return the start, and remarks. A pose in the file gives way if --robot cannot take it."""
    if setup.q0 == "scene" and setup.q0_deg is None:
        return scene_pose(dynamics.robot, options.address), []
    stated = read_toml(Path(source)) if options.robot else {}
    given = {key: getattr(setup, key) for key in setup.model_fields_set & {"q0", "q0_deg"}}
    if not given or any(stated.get(key) != value for key, value in given.items()):
        return _pose(dynamics, setup), []
    with contextlib.suppress(InputError):
        q0, ranges = _pose(dynamics, setup), dynamics.robot.limits
        at = displacements(dynamics.robot.space, q0)
        if ((ranges.lower <= at) & (at <= ranges.upper)).all():
            return q0, []
    remark = "The scene's start does not fit this robot, so a pose that gravity loads was chosen."
    return loaded_start(dynamics), [remark]


def _pose(dynamics: Dynamics, setup: Setup) -> Array:
    robot, ranges = dynamics.robot, JointRanges.of(dynamics.robot)
    q0 = in_radians(robot, setup, "q0")
    if not isinstance(q0, str):
        return closed_pose(dynamics, q0, "q0", robot.home)
    if q0 == "random":
        moved = random_poses(ranges, 1, setup.seed)[0]
        return dynamics.assemble(robot.space.integrate(robot.space.neutral(), moved))
    return dynamics.assemble(robot.home) if q0 == "home" else loaded_start(dynamics)


def _noise(robot: Robot, setup: Setup) -> Noise | None:
    if setup.noise is None:
        return None
    q, qd = (in_radians(robot, setup.noise, key) for key in ("q", "qd"))
    return Noise(q, qd, setup.noise.torque, setup.seed)


def in_radians(robot: Robot, keys: Keys, key: str) -> Any:
    """Return the value of `key`, or that of its twin in degrees, converted."""
    degrees = getattr(keys, f"{key}_deg")
    return getattr(keys, key) if degrees is None else radians(robot, degrees, f"{key}_deg")


def radians(robot: Robot, degrees: Any, name: str) -> Any:
    """Convert the joints that turn. Those that slide stay in metres, and one number skips them.

    One number also skips passive joints.
    """
    turns = {joint.name: joint.turns for joint in robot.tree.axes}
    if isinstance(degrees, list):
        degrees = dict(zip(turns, per_joint(robot, degrees, name), strict=True))
    elif not isinstance(degrees, dict):
        degrees = {
            joint: degrees for joint in robot.actuated or robot.joint_names if turns.get(joint)
        }
    return {joint: math.radians(x) if turns.get(joint) else x for joint, x in degrees.items()}


def _placed(robot: Robot, setup: Setup) -> Robot:
    robot = robot.bind(setup.bind) if setup.bind else robot
    robot = robot.with_locked(setup.lock) if setup.lock else robot
    robot = robot.with_gravity(setup.gravity) if setup.gravity else robot
    if robot.parameters:
        names = ", ".join(robot.parameters[:8]) + (", ..." if robot.parameters[8:] else "")
        raise InputError(
            f"{robot.name!r} has {len(robot.parameters)} symbols with no value: {names}. Give them "
            f"in a table [bind], or like --set bind.{robot.parameters[0]}=1.0."
        )
    if mount := setup.mount:
        rpy = mount.rpy if mount.rpy_deg is None else tuple(map(math.radians, mount.rpy_deg))
        return robot.with_base(mount.xyz, rpy)
    return robot


def _changed(robot: Robot, changes: RobotEditKeys | None, setup: Setup) -> Robot:
    if changes is None:
        return robot
    robot = robot if changes.mass_scale is None else _heavier(robot, changes.mass_scale)
    robot = robot.with_stated_friction() if changes.stated_friction else robot
    drives = {
        key: getattr(changes, key) for key in ("viscous", "coulomb", "rotor_inertia", "gear_ratio")
    }
    robot = robot.with_drives(**drives)
    if load := changes.payload:
        name = unused("payload", (link.name for link in robot.links))
        link = load.link or tool_of(robot, setup)
        return robot.with_payload(link, load.mass, load.com, load.inertia, name)
    return robot


def _heavier(robot: Robot, scale: Any) -> Robot:
    """Scale links' masses, and their inertias with them."""
    factors = scale if isinstance(scale, dict) else {link.name: scale for link in robot.links}
    links = {link.name: link for link in robot.links}
    for name, factor in factors.items():
        if isinstance(factor, list) or factor <= 0:
            raise InputError("mass_scale must be a positive factor, or a table of them by link.")
        old = robot.link(name).inertial
        mass, *inertia = factor * np.array([old.mass, *old.inertia])
        links[name] = links[name].replace(inertial=old.replace(mass=mass, inertia=inertia))
    return robot.replace(links=tuple(links.values()))
