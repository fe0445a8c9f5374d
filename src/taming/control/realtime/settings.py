"""The settings of a run on hardware, and the plan that follows from them and a measured pose."""

import math
from dataclasses import dataclass, replace

import numpy as np

from taming.control.loop.settings import DEFAULT_DT, RunSettings
from taming.control.loop.stepping import RunPlan
from taming.control.realtime.limits import SafetyLimits
from taming.control.trajectories.trajectory import Trajectory
from taming.dynamics.compiled import Dynamics
from taming.errors import InputError
from taming.model.joint_values import PerJoint, bounds, in_joint_order, torque_bounds
from taming.model.robot import Robot
from taming.support.arguments import Array, non_negative, positive, real_array
from taming.support.files import PathLike

_NEAR = 0.01  # [rad or m] By default, a target may start this far from the robot.
_RISE = 0.1  # [s] By default, a torque may go from zero to its limit in this time.
_PATIENCE, _PERIODS = 0.02, 5  # [s], periods. The longer is the default max_age and max_gap.


@dataclass(frozen=True, eq=False, kw_only=True)
class OperationSettings:
    """The keywords of `WorkflowFacade.operate`, which describes each of them."""

    duration: float | None = None
    target: Trajectory | PerJoint | None = None
    dt: float = DEFAULT_DT
    ramp: float = 0.5
    torque_limits: PerJoint | None = None
    torque_rate_limits: PerJoint | None = None
    speed_limits: PerJoint | None = None
    lower_limits: PerJoint | None = None
    upper_limits: PerJoint | None = None
    braking: PerJoint | None = None
    start_tolerance: PerJoint = _NEAR
    max_age: float | None = None
    max_gap: float | None = None
    sample_dt: float | None = None
    tool: str | None = None
    folder: PathLike | None = None
    label: str | None = None

    @property
    def ramp_steps(self) -> int:
        return math.ceil(non_negative(self.ramp, "ramp") / positive(self.dt, "dt") - 1e-9)

    def limits(self, robot: Robot) -> SafetyLimits:
        """Check the limits, and take those that are not given from the robot's description."""
        own, dt = robot.limits, positive(self.dt, "dt")
        torque = torque_bounds(robot, self.torque_limits)
        speed = bounds(robot, self.speed_limits, "speed_limits", own.speed)
        _require_stated(robot, "torque", self.torque_limits, torque, robot.actuated)
        _require_stated(robot, "speed", self.speed_limits, speed, robot.space.velocity_names)
        lower = _ends(robot, self.lower_limits, "lower_limits", own.lower)
        upper = _ends(robot, self.upper_limits, "upper_limits", own.upper)
        for i in np.flatnonzero(~(lower < upper)):
            raise InputError(
                f"Joint {robot.space.velocity_names[i]!r} is to stay between {lower[i]:g} and "
                f"{upper[i]:g}. Give lower_limits that are below upper_limits."
            )
        overdue = max(_PATIENCE, _PERIODS * dt)
        max_gap = overdue if self.max_gap is None else positive(self.max_gap, "max_gap")
        if max_gap <= dt:
            raise InputError(f"max_gap is {max_gap:g} s. Give more than the period of {dt:g} s.")
        rates = self.torque_rate_limits
        return SafetyLimits(
            robot=robot,
            torque=torque,
            torque_step=dt
            * bounds(robot, rates, "torque_rate_limits", torque / _RISE, robot.actuated),
            speed=speed,
            lower=lower,
            upper=upper,
            braking=bounds(robot, self.braking, "braking", math.inf),
            start_tolerance=bounds(robot, self.start_tolerance, "start_tolerance", _NEAR),
            max_age=overdue if self.max_age is None else positive(self.max_age, "max_age"),
            max_gap=max_gap,
        )

    def plan(self, model: Dynamics, q: Array) -> RunPlan:
        """Plan from the measured pose `q`. The plan's steps are those that follow the ramp."""
        plan = RunSettings(
            duration=self.duration,
            target=self.target,
            dt=self.dt,
            sample_dt=self.sample_dt,
            torque_limits=self.torque_limits,
            tool=self.tool,
        ).plan(model, home=q)
        return replace(plan, start=plan.start._replace(q=q))


def _ends(robot: Robot, values: PerJoint | None, name: str, stated: Array) -> Array:
    ends = real_array(in_joint_order(robot, {} if values is None else values, name, stated), name)
    if ends.ndim != 1:
        raise InputError(f"{name} must hold one number for each joint, but is {values!r:.60}.")
    return ends


def _require_stated(
    robot: Robot, kind: str, given: PerJoint | None, limits: Array, joints: tuple[str, ...]
) -> None:
    """On hardware a limit may be infinite because the user said so, but not by omission."""
    chosen = in_joint_order(robot, {} if given is None else given, kind, math.nan, joints)
    if missing := [
        joint
        for joint, own, limit in zip(joints, chosen, limits, strict=True)
        if math.isnan(own) and math.isinf(limit)
    ]:
        raise InputError(
            f"{robot.name!r} states no {kind} limit for {', '.join(missing)}. Give "
            f"{kind}_limits, with math.inf for a joint that is to have none."
        )
