"""A scene's `[target]` table."""

import math
from typing import Annotated, Any, Literal, Self, TypeAlias

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from taming.app.scenes.setup import PayloadKeys, in_radians, radians
from taming.control.loop.settings import RunSettings
from taming.control.poses import closed_pose, named_joints
from taming.control.trajectories.fastest import fastest_trajectory
from taming.control.trajectories.payload import Payload
from taming.control.trajectories.tool_paths import circle_trajectory, line_trajectory
from taming.control.trajectories.tool_tours import tool_trajectory
from taming.control.trajectories.trajectory import Motion, Rest, Trajectory
from taming.control.trajectories.waypoints import joint_trajectory
from taming.dynamics.compiled import Dynamics
from taming.errors import InputError, ModelError
from taming.kinematics.inverse import inverse_kinematics
from taming.model.joint_values import per_joint, torque_bounds
from taming.model.pose import Pose
from taming.model.world import World
from taming.support.arguments import Array
from taming.support.keys import Keys, NotNegative, PerJointKey, PointKey, Positive, by_type

_Poses: TypeAlias = Annotated[
    tuple[PerJointKey, ...], BeforeValidator(lambda x: [x] if isinstance(x, dict) else x)
]


class _Target(Keys):
    """With `relative`, poses and points are measured from the start's."""

    relative: bool = False

    def _pose(self, dynamics: Dynamics, value: Any, name: str, q0: Array, last: Array) -> Array:
        robot, origin = dynamics.robot, q0 if self.relative else 0.0
        q = origin + per_joint(robot, value, name, last - origin, robot.space.position_names)
        if named := named_joints(robot, value):
            return dynamics.assemble(q, named)
        return closed_pose(dynamics, q, name, last)

    def _point(self, dynamics: Dynamics, value: PointKey, q0: Array, tool: str) -> Array:
        return np.asarray(value + self.relative * dynamics.pose(q0, tool)[:3, 3])


class StepTarget(_Target):
    """A pose that is wanted at once."""

    type: Literal["step"]
    q: PerJointKey = Field(default_factory=dict)
    q_deg: PerJointKey = None

    def build(self, dynamics: Dynamics, q0: Array, tool: str) -> Trajectory:
        return Rest.of(
            dynamics.robot, self._pose(dynamics, in_radians(dynamics.robot, self, "q"), "q", q0, q0)
        )


class CarriedKeys(PayloadKeys):
    """A payload that is picked up at the start of a motion."""

    simulated_mass: NotNegative | None = None

    def build(self, tool: str) -> Payload:
        return Payload(self.link or tool, self.mass, self.com, self.inertia, self.simulated_mass)


class _MovingTarget(_Target):
    max_speed: PerJointKey = None
    max_speed_deg: PerJointKey = None
    max_acceleration: PerJointKey = None
    max_acceleration_deg: PerJointKey = None
    payload: CarriedKeys | None = None

    def _settings(self, dynamics: Dynamics, tool: str, *keys: str) -> dict[str, Any]:
        """Return the planner's arguments: the limits, the payload, and these further keys."""
        limits = {k: in_radians(dynamics.robot, self, k) for k in ("max_speed", "max_acceleration")}
        further = {key: getattr(self, key) for key in keys}
        return limits | further | {"payload": self.payload and self.payload.build(tool)}


class _JointPoses(_MovingTarget):
    """The poses that follow the start."""

    q: _Poses = ()
    q_deg: _Poses = ()

    def _poses(self, dynamics: Dynamics, q0: Array) -> list[Array]:
        poses, given = [q0], list(self.q or self.q_deg)
        if len(given) == len(q0) and all(map(np.isscalar, given)):
            given = [given]  # One pose, without the brackets of a list of poses.
        for each in given:
            value = each if self.q else radians(dynamics.robot, each, "q_deg")
            poses.append(self._pose(dynamics, value, "q", q0, poses[-1]))
        if len(poses) == 1:
            raise InputError("there are no waypoints. Give q or q_deg, a list of poses.")
        return poses


class WaypointsTarget(_JointPoses):
    type: Literal["waypoints"]
    duration: Positive | None = None
    pause: NotNegative | None = None

    def build(self, dynamics: Dynamics, q0: Array, tool: str) -> Motion:
        settings = self._settings(dynamics, tool, "duration", "pause")
        return joint_trajectory(dynamics.robot, self._poses(dynamics, q0), **settings)


class FastestTarget(_JointPoses):
    type: Literal["fastest"]
    torque_share: Positive = 1.0

    def build(self, dynamics: Dynamics, q0: Array, tool: str) -> Motion:
        settings = self._settings(dynamics, tool, "torque_share")
        return fastest_trajectory(dynamics, self._poses(dynamics, q0), **settings)


class WaitTarget(Keys):
    """A rest, as for a gripper to close."""

    type: Literal["wait"]
    duration: Positive
    payload: CarriedKeys | None = None

    def build(self, dynamics: Dynamics, q0: Array, tool: str) -> Motion:
        payload = self.payload.build(tool) if self.payload else None
        return joint_trajectory(dynamics.robot, [q0, q0], self.duration, payload=payload)


class _ToolTarget(_MovingTarget):
    duration: Positive | None = None
    keep_orientation: bool = True


def _reaching(dynamics: Dynamics, tool: str, q0: Array, point: Array, oriented: bool) -> Array:
    X = dynamics.pose(q0, tool)
    X[:3, 3] = point
    found = inverse_kinematics(dynamics, tool, X if oriented else point, q0)
    if not found.reached:
        free = ", or set keep_orientation to false" if oriented else ""
        raise InputError(f"{found} Move it closer{free}.")
    return found.q


class ReachTarget(_ToolTarget):
    """A joint motion to the pose that puts the tool at a point."""

    type: Literal["reach"]
    to: PointKey

    def build(self, dynamics: Dynamics, q0: Array, tool: str) -> Motion:
        to = self._point(dynamics, self.to, q0, tool)
        goal = _reaching(dynamics, tool, q0, to, self.keep_orientation)
        settings = self._settings(dynamics, tool, "duration")
        return joint_trajectory(dynamics.robot, [q0, goal], **settings)


class OptimizedTarget(_MovingTarget):
    """The fastest motion to `to` or `q`, along a path that is optimised to clear the world.

    Without `optimize`, the joints go there in a straight line.
    """

    type: Literal["optimized"]
    to: PointKey | None = None
    q: PerJointKey = None
    q_deg: PerJointKey = None
    keep_orientation: bool = True
    clearance: NotNegative = 0.02
    optimize: bool = True
    torque_share: Positive = 1.0

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.to is None) == (self.q is None and self.q_deg is None):
            raise ValueError("give one end: the tool's point as to, or else a pose as q or q_deg")
        return self

    def build(self, dynamics: Dynamics, q0: Array, tool: str, world: World | None) -> Motion:
        from taming.app.scenes.detours import detour, require_clear

        dynamics.robot.require_actuated_tree("An optimized target")
        if world is None or not world.shapes:
            raise InputError("there is nothing to go around. Give [world] a shape, such as a box.")
        if self.to is None:
            goal = self._pose(dynamics, in_radians(dynamics.robot, self, "q"), "q", q0, q0)
        else:
            to = self._point(dynamics, self.to, q0, tool)
            goal = _reaching(dynamics, tool, q0, to, self.keep_orientation)
        settings = self._settings(dynamics, tool, "torque_share")
        motion = fastest_trajectory(dynamics, [q0, goal], **settings)
        if self.optimize:
            waypoints = detour(dynamics, q0, goal, world, self.clearance)
            motion = fastest_trajectory(dynamics, waypoints, **settings)
            require_clear(dynamics, motion, world, self.clearance)
        return motion


class LineTarget(_ToolTarget):
    type: Literal["line"]
    to: PointKey

    def build(self, dynamics: Dynamics, q0: Array, tool: str) -> Motion:
        to = self._point(dynamics, self.to, q0, tool)
        settings = self._settings(dynamics, tool, "duration", "keep_orientation")
        return line_trajectory(dynamics, tool, q0, to, **settings)


class CircleTarget(_ToolTarget):
    type: Literal["circle"]
    center: PointKey
    normal: PointKey = (0.0, 0.0, 1.0)
    turns: Positive = 1.0

    def build(self, dynamics: Dynamics, q0: Array, tool: str) -> Motion:
        center = self._point(dynamics, self.center, q0, tool)
        settings = self._settings(dynamics, tool, "duration", "keep_orientation", "turns")
        return circle_trajectory(dynamics, tool, q0, center, self.normal, **settings)


class PathPoseKeys(Keys):
    """Without `rpy`, the orientation stays as it was. A list of three numbers stands for `xyz`."""

    xyz: PointKey
    rpy: PointKey | None = None
    rpy_deg: PointKey | None = None
    blend: NotNegative | None = None

    @model_validator(mode="before")
    @classmethod
    def _point_alone(cls, value: Any) -> Any:
        return {"xyz": value} if isinstance(value, list) else value


class ToolPathTarget(_MovingTarget):
    """With `relative`, an `rpy` turns the start's orientation about the world's axes."""

    type: Literal["tool-path"]
    poses: tuple[PathPoseKeys, ...] = Field(min_length=1)
    tool_speed: Positive | None = None
    turn_speed: Positive | None = None
    turn_speed_deg: Positive | None = None
    blend: NotNegative = 0.0
    keep_orientation: bool = True
    torque_share: Positive = 1.0

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.poses[-1].blend:
            raise ValueError("the last pose has a blend, but the path ends there. Remove it")
        return self

    def build(self, dynamics: Dynamics, q0: Array, tool: str) -> Motion:
        settings = self._settings(dynamics, tool, "tool_speed", "keep_orientation", "torque_share")
        turn_speed = math.radians(self.turn_speed_deg) if self.turn_speed_deg else self.turn_speed
        blends = [self.blend if x.blend is None else x.blend for x in self.poses[:-1]]
        poses = [self._target(dynamics, x, q0, tool) for x in self.poses]
        return tool_trajectory(
            dynamics, tool, q0, poses, turn_speed=turn_speed, blend=blends, **settings
        )

    def _target(self, dynamics: Dynamics, keys: PathPoseKeys, q0: Array, tool: str) -> Array:
        point = self._point(dynamics, keys.xyz, q0, tool)
        rpy = keys.rpy if keys.rpy_deg is None else tuple(map(math.radians, keys.rpy_deg))
        if rpy is None:
            return point
        turn = Pose(rpy=(rpy[0], rpy[1], rpy[2])).matrix()
        X = turn @ (dynamics.pose(q0, tool) if self.relative else np.eye(4))
        X[:3, 3] = point
        return np.asarray(X)


_LegTypes: TypeAlias = (
    WaypointsTarget
    | FastestTarget
    | ReachTarget
    | OptimizedTarget
    | LineTarget
    | CircleTarget
    | ToolPathTarget
    | WaitTarget
)
_LegKeys: TypeAlias = Annotated[_LegTypes, Field(discriminator="type"), by_type(_LegTypes)]


class SequenceTarget(Keys):
    """The `legs` in their order. Each starts where the one before it ends."""

    type: Literal["sequence"]
    legs: dict[str, _LegKeys] = Field(min_length=1)

    def build(self, dynamics: Dynamics, q0: Array, tool: str, world: World | None) -> Motion:
        motions: list[Motion] = []
        for name, leg in self.legs.items():
            start = motions[-1].end if motions else q0
            try:
                motions.append(_built(leg, dynamics, start, tool, world))
            except (InputError, ModelError) as error:
                error.args = (f"legs.{name}: {error}",)
                raise
        return sum(motions[1:], start=motions[0])


def build_target(
    keys: Keys, dynamics: Dynamics, q0: Array, tool: str, settings: RunSettings
) -> Trajectory:
    """Plan a scene's target, for the torque limits and the world of its runs."""
    target: Trajectory = _built(keys, _as_run(dynamics, settings), q0, tool, settings.world)
    return target


def _built(keys: Any, dynamics: Dynamics, q0: Array, tool: str, world: World | None) -> Any:
    if isinstance(keys, OptimizedTarget | SequenceTarget):
        return keys.build(dynamics, q0, tool, world)
    return keys.build(dynamics, q0, tool)


def _as_run(dynamics: Dynamics, settings: RunSettings) -> Dynamics:
    """Return the dynamics to plan with, whose robot has the scene's torque limits."""
    if settings.torque_limits is None:
        return dynamics
    robot = dynamics.robot
    limits = dict(zip(robot.actuated, torque_bounds(robot, settings.torque_limits), strict=True))
    efforts = {name: float(x) if x < math.inf else None for name, x in limits.items()}
    joints = [
        x.replace(limits=x.limits.replace(effort=efforts.get(x.name, x.limits.effort)))
        for x in robot.joints
    ]
    return dynamics.reformulated(robot=robot.replace(joints=joints))


def moves_tool(target: Keys | None) -> bool:
    """Return whether a target says where the tool is to go."""
    legs = target.legs.values() if isinstance(target, SequenceTarget) else [target]
    return any(isinstance(leg, _ToolTarget | ToolPathTarget | OptimizedTarget) for leg in legs)


_TargetTypes: TypeAlias = StepTarget | _LegTypes | SequenceTarget
TargetKeys: TypeAlias = Annotated[_TargetTypes, Field(discriminator="type"), by_type(_TargetTypes)]
