"""The settings of a control run, and their checks against a robot."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from taming.control.loop.disturbances import Noise, Push
from taming.control.loop.stepping import RunPlan
from taming.control.poses import closed_pose, named_joints
from taming.control.trajectories.trajectory import Rest, Trajectory
from taming.dynamics.compiled import Dynamics
from taming.errors import InputError, TooLargeError
from taming.model.joint_values import (
    PerJoint,
    gains,
    per_joint,
    positions,
    spread_over_velocities,
    torque_bounds,
)
from taming.model.robot import Robot
from taming.model.world import World
from taming.ports.connector import JointState
from taming.support.arguments import Array, positive
from taming.support.files import PathLike

DEFAULT_DT, MAX_STEPS = 1e-3, 10**9
_USUAL_VALUES, _MOST_VALUES = 1_200_000, 6_000_000  # Samples times joints.


@dataclass(frozen=True, eq=False, kw_only=True)
class RunSettings:
    """The keywords of `WorkflowFacade.run`, which describes each of them."""

    duration: float | None = None
    q0: PerJoint | None = None
    qd0: PerJoint | None = None
    target: Trajectory | PerJoint | None = None
    dt: float | None = None
    control_dt: float | None = None
    sample_dt: float | None = None
    torque_limits: PerJoint | None = None
    stop_speed: float | None = None
    pushes: Sequence[Push] = ()
    noise: Noise | None = None
    simulated: Robot | Dynamics | None = None
    tool: str | None = None
    address: str | None = None
    gui: bool = False
    folder: PathLike | None = None
    label: str | None = None
    parameters: Mapping[str, float] | None = None
    collisions: bool = True
    world: World | None = None

    def plan(self, model: Dynamics, home: Array | None = None) -> RunPlan:
        """Check the settings against the controller's `model`, and fill in the defaults.

        Args:
            home: Where the joints start that the settings do not place. By default, the robot's.
        """
        robot, simulated = model.robot, _simulated(model, self.simulated)
        dt = DEFAULT_DT if self.dt is None else positive(self.dt, "dt")
        home = robot.home if home is None else home
        start, target = _start(model, home, self.q0, self.qd0, self.target)
        steps = _steps((target.duration or None) if self.duration is None else self.duration, dt)
        pushes = [self.pushes] if isinstance(self.pushes, Push) else list(self.pushes)
        _check_links(simulated.robot, pushes, self.tool)
        stop = math.inf if self.stop_speed is None else positive(self.stop_speed, "stop_speed")
        if np.abs(start.qd).max() >= stop:
            raise InputError(f"qd0 is already past the stop_speed of {stop:g}. Raise that.")
        noise, control_dt = (
            self.noise or Noise(),
            dt if self.control_dt is None else self.control_dt,
        )
        return RunPlan(
            simulated=simulated,
            start=start,
            target=target,
            has_target=self.target is not None,
            dt=dt,
            steps=steps,
            control_steps=_multiple(control_dt, dt, "control_dt"),
            sample_steps=_stride(self.sample_dt, dt, steps, len(start.q)),
            torque_limits=torque_bounds(robot, self.torque_limits),
            pushes=pushes,
            noise=_sigmas(robot, noise),
            seed=noise.seed,
            stop_speed=stop,
            world=self.world,
        )


def _simulated(dynamics: Dynamics, simulated: Robot | Dynamics | None) -> Dynamics:
    if simulated is None or simulated is dynamics.robot:
        return dynamics
    robot = simulated.robot if isinstance(simulated, Dynamics) else simulated
    if not isinstance(robot, Robot) or _layout(robot) != _layout(dynamics.robot):
        raise InputError(
            f"The simulated robot is {simulated!r:.200}, but it must be a Robot with the model's "
            f"joints, in their order: {', '.join(dynamics.robot.joint_names)}."
        )
    if isinstance(simulated, Dynamics):
        return simulated
    return dynamics.reformulated(robot=simulated)


def _layout(robot: Robot) -> tuple[tuple[str, ...], tuple[str, ...]]:
    return robot.space.position_names, robot.actuated


def _start(
    model: Dynamics, home: Array, q0: Any, qd0: Any, target: Any
) -> tuple[JointState, Trajectory]:
    robot, qd = model.robot, np.zeros(model.robot.space.nv)
    if q0 is None and isinstance(target, Trajectory):
        first = target.at(np.zeros(1))
        q = closed_pose(model, first.q[0], "The target", home)
        qd = per_joint(robot, first.qd[0], "The target's speed")
    else:
        if isinstance(target, Trajectory):
            positions(robot, target.at(np.zeros(1)).q[0], "The target")
        q = closed_pose(model, {} if q0 is None else q0, "q0", home)
    if qd0 is not None:
        qd = per_joint(robot, qd0, "qd0", 0)
        qd = model.assemble_velocity(q, qd, named_joints(robot, qd0) or robot.joint_names)
    if isinstance(target, Trajectory):
        return JointState(q, qd), target
    return JointState(q, qd), Rest.of(
        robot, q if target is None else closed_pose(model, target, "target", q)
    )


def _sigmas(robot: Robot, noise: Noise) -> Array:
    if not isinstance(noise, Noise) or not isinstance(noise.seed, Integral) or noise.seed < 0:
        raise InputError(f"noise is {noise!r:.80}. Give a Noise, with a whole seed of 0 or more.")
    q, qd = (gains(robot, getattr(noise, key), f"noise.{key}", 0) for key in ("q", "qd"))
    torque = gains(robot, noise.torque, "noise.torque", 0, robot.actuated)
    return np.array([q, qd, spread_over_velocities(robot, torque)])


def _check_links(robot: Robot, pushes: Sequence[Push], tool: str | None) -> None:
    for push in pushes:
        if not isinstance(push, Push):
            raise InputError(f"{push!r:.60} is no push. Give Push(link, force=(x, y, z)).")
        robot.link(push.link)
    if tool is not None:
        robot.link(tool)


def _steps(duration: float | None, dt: float) -> int:
    if duration is None:
        raise InputError("The run has no duration. Give one in seconds, or a target that moves.")
    steps = positive(duration, "duration") / dt
    if steps > MAX_STEPS:
        raise TooLargeError(
            f"A duration of {duration:g} s at dt = {dt:g} s is {steps:.3g} steps, past the limit "
            f"of {MAX_STEPS:.0e}. Shorten the duration, or lengthen dt."
        )
    if steps < 1 - 1e-12:
        raise InputError(f"A duration of {duration:g} s is less than dt = {dt:g} s. Shorten dt.")
    return math.ceil(steps * (1 - 1e-12))


def _multiple(period: float, dt: float, name: str) -> int:
    ratio = min(positive(period, name) / dt, MAX_STEPS)
    if round(ratio) < 1 or abs(ratio - round(ratio)) > 1e-6:
        raise InputError(
            f"{name} is {period:g} s, which is no whole multiple of dt = {dt:g} s. "
            f"Try {max(1, round(ratio)) * dt:g}, or change dt."
        )
    return round(ratio)


def _stride(sample_dt: float | None, dt: float, steps: int, joints: int) -> int:
    if sample_dt is None:
        strides: Iterator[int] = (digit * 10**power for power in range(10) for digit in (1, 2, 5))
        return next(stride for stride in strides if steps * joints <= _USUAL_VALUES * stride)
    stride = _multiple(sample_dt, dt, "sample_dt")
    if steps * joints > _MOST_VALUES * stride:
        raise TooLargeError(
            f"{steps // stride:,} samples of {joints} joints are past the limit of "
            f"{_MOST_VALUES:,} samples times joints. Lengthen sample_dt, or leave it out."
        )
    return stride
