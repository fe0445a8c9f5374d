"""A scene's `[target]` table."""

from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
from pydantic import Field

from taming.app.scenes.setup import in_radians, radians
from taming.control.poses import closed_pose, named_joints
from taming.control.trajectories.tool_paths import circle_trajectory, line_trajectory
from taming.control.trajectories.trajectory import Rest, Trajectory
from taming.control.trajectories.waypoints import joint_trajectory
from taming.dynamics.compiled import Dynamics
from taming.errors import InputError
from taming.kinematics.inverse import inverse_kinematics
from taming.model.joint_values import per_joint
from taming.support.arguments import Array
from taming.support.keys import Keys, NotNegative, PerJointKey, PointKey, Positive, by_type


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


class _MovingTarget(_Target):
    duration: Positive | None = None
    max_speed: PerJointKey = None
    max_speed_deg: PerJointKey = None
    max_acceleration: PerJointKey = None
    max_acceleration_deg: PerJointKey = None

    def _pace(self, dynamics: Dynamics) -> dict[str, Any]:
        limits = {k: in_radians(dynamics.robot, self, k) for k in ("max_speed", "max_acceleration")}
        return {"duration": self.duration} | limits


class WaypointsTarget(_MovingTarget):
    """The poses that follow the start."""

    type: Literal["waypoints"]
    q: tuple[PerJointKey, ...] = ()
    q_deg: tuple[PerJointKey, ...] = ()
    pause: NotNegative | None = None

    def build(self, dynamics: Dynamics, q0: Array, tool: str) -> Trajectory:
        poses, given = [q0], list(self.q or self.q_deg)
        if len(given) == len(q0) and all(map(np.isscalar, given)):
            given = [given]  # One pose, without the brackets of a list of poses.
        for each in given:
            value = each if self.q else radians(dynamics.robot, each, "q_deg")
            poses.append(self._pose(dynamics, value, "q", q0, poses[-1]))
        if len(poses) == 1:
            raise InputError("there are no waypoints. Give q or q_deg, a list of poses.")
        return joint_trajectory(dynamics.robot, poses, pause=self.pause, **self._pace(dynamics))


class _ToolTarget(_MovingTarget):
    keep_orientation: bool = True

    def _settings(self, dynamics: Dynamics) -> dict[str, Any]:
        return self._pace(dynamics) | {"keep_orientation": self.keep_orientation}


class ReachTarget(_ToolTarget):
    """A joint motion to the pose that puts the tool at a point."""

    type: Literal["reach"]
    to: PointKey

    def build(self, dynamics: Dynamics, q0: Array, tool: str) -> Trajectory:
        X = dynamics.pose(q0, tool)
        X[:3, 3] = self._point(dynamics, self.to, q0, tool)
        found = inverse_kinematics(dynamics, tool, X if self.keep_orientation else X[:3, 3], q0)
        if not found.reached:
            free = ", or set keep_orientation to false" if self.keep_orientation else ""
            raise InputError(f"{found} Move it closer{free}.")
        return joint_trajectory(dynamics.robot, [q0, found.q], **self._pace(dynamics))


class LineTarget(_ToolTarget):
    type: Literal["line"]
    to: PointKey

    def build(self, dynamics: Dynamics, q0: Array, tool: str) -> Trajectory:
        to = self._point(dynamics, self.to, q0, tool)
        return line_trajectory(dynamics, tool, q0, to, **self._settings(dynamics))


class CircleTarget(_ToolTarget):
    type: Literal["circle"]
    center: PointKey
    normal: PointKey = (0.0, 0.0, 1.0)
    turns: Positive = 1.0

    def build(self, dynamics: Dynamics, q0: Array, tool: str) -> Trajectory:
        center = self._point(dynamics, self.center, q0, tool)
        settings = self._settings(dynamics)
        return circle_trajectory(
            dynamics, tool, q0, center, self.normal, turns=self.turns, **settings
        )


_TargetTypes: TypeAlias = StepTarget | WaypointsTarget | ReachTarget | LineTarget | CircleTarget
TargetKeys: TypeAlias = Annotated[_TargetTypes, Field(discriminator="type"), by_type(_TargetTypes)]
