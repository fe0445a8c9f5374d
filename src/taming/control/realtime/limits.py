"""The safety limits of a run on hardware, and the checks of a state or a target against them."""

from dataclasses import dataclass

import numpy as np

from taming.control.loop.stepping import RunPlan
from taming.errors import InputError, SafetyError
from taming.model.joint import format_position, units
from taming.model.robot import Robot
from taming.support.arguments import Array

_MOST_TARGET_SAMPLES = 100_000
_AT_REST = 0.01  # [rad/s or m/s]
_SLACK = 1e-4  # [rad or m]. A joint that rests on a limit is not outside it.


@dataclass(frozen=True, eq=False, kw_only=True)
class SafetyLimits:
    """The limits of `WorkflowFacade.operate`, as vectors. Infinity is no limit.

    Attributes:
        torque_step: The most by which one command may differ from the last [N m or N].
    """

    robot: Robot
    torque: Array
    torque_step: Array
    speed: Array
    lower: Array
    upper: Array
    braking: Array
    start_tolerance: Array
    max_age: float
    max_gap: float

    def breach(self, q: Array, qd: Array) -> str | None:
        """Return which limit a state is past, as the end of a sentence."""
        if (within := self._within(q, qd)).all():
            return None
        i = int(within.argmin())
        joint = self.robot.tree.axes[i]
        if not abs(qd[i]) <= self.speed[i]:
            return (
                f"joint {joint.name!r} has a speed of {abs(qd[i]):.4g} "
                f"{'rad' if joint.turns else 'm'}/s, past its limit of {self.speed[i]:.4g}"
            )
        at, low, high = (format_position(joint, x[i]) for x in (q, self.lower, self.upper))
        inside = self.lower[i] <= q[i] <= self.upper[i]
        how = "too fast to brake within" if inside else "outside"
        return f"joint {joint.name!r} is at {at}, {how} its range of {low} to {high}"

    def check_start(self, plan: RunPlan, q: Array) -> None:
        """Refuse a target that does not start at rest at the measured pose `q`."""
        start, joints = plan.target.at(np.zeros(1)), self.robot.tree.axes
        for i in np.flatnonzero(~(np.abs(start.q[0] - q) <= self.start_tolerance)):
            at, due = (format_position(joints[i], x[i]) for x in (q, start.q[0]))
            raise SafetyError(
                f"Joint {joints[i].name!r} is at {at}, but its goal starts at {due}, which is "
                f"further than the start_tolerance of {self.start_tolerance[i]:g} "
                f"{'rad' if joints[i].turns else 'm'}. Start where "
                "the robot is: joint_trajectory(robot, [hardware.read().q, ...])."
            )
        for i in np.flatnonzero(np.abs(start.qd[0]) > _AT_REST):
            raise SafetyError(
                f"The target starts with joint {joints[i].name!r} at a speed of "
                f"{start.qd[0][i]:.4g}. Give one that starts at rest."
            )

    def check_target(self, plan: RunPlan) -> None:
        """Refuse a target that would end the run even if it were followed exactly."""
        t = np.linspace(0, plan.steps * plan.dt, min(plan.steps, _MOST_TARGET_SAMPLES) + 1)
        _, q, qd, _ = plan.target.at(t)
        for row in np.flatnonzero(~self._within(q, qd).all(axis=1)):
            raise SafetyError(
                f"At t = {t[row]:.4g} s of the target, {self.breach(q[row], qd[row])}. "
                "Change the target, or that limit."
            )

    def check_weight(self, holding: Array) -> None:
        """Refuse torque limits under which the robot would fall from its start."""
        for i in np.flatnonzero(np.abs(holding) > self.torque):
            joint = self.robot.tree.axes[self.robot.actuated_entries[i]]
            raise InputError(
                f"Joint {joint.name!r} needs {abs(holding[i]):.4g} {units(joint).effort} to hold "
                f"the robot where it is, but its torque limit is {self.torque[i]:.4g}. Raise "
                "torque_limits: they bound the whole torque, gravity's share included."
            )

    def _within(self, q: Array, qd: Array) -> Array:
        speed = np.abs(qd)
        rest = q + qd * speed / (2 * self.braking)
        above = np.minimum(q, rest) >= self.lower - _SLACK
        below = np.maximum(q, rest) <= self.upper + _SLACK
        return np.asarray(above & below & (speed <= self.speed))
