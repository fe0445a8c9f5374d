"""A scene's `[controller]` tables that plan. Each minimises the distance from the `[target]`."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from taming.control.controllers.joint_space import Controller
from taming.control.loop.settings import RunSettings
from taming.control.optimal.gradient import GradientMPC
from taming.control.optimal.inputs import Actuators, holding_input
from taming.control.optimal.limits import SLACK
from taming.control.optimal.lqr import LQRController
from taming.control.optimal.plan import optimize_trajectory
from taming.control.trajectories.trajectory import Trajectory
from taming.dynamics.compiled import Dynamics
from taming.dynamics.plant import Plant
from taming.errors import InputError
from taming.model.joint_values import gains
from taming.ports.connector import JointState
from taming.support.arguments import Array
from taming.support.keys import Keys, NotNegative, PerJointKey, Positive

_PREVIEW_SPACING, _MOST_PREVIEW = 0.1, 30  # [s], and points.


class _Task(NamedTuple):
    """What a scene asks of a planner. Q and R are the diagonals of the weights."""

    plant: Plant
    start: JointState
    goal: Trajectory
    tool: str
    Q: Array
    R: Array


class PlannerKeys(Keys):
    """The cost is Σ position δq² + speed δq̇² + effort δu², and the model steps by `dt`.

    δu is a share of the joint's torque limit. Each weight is one number, or one for each joint.
    """

    dt: Positive = 0.01
    position: PerJointKey = 100.0
    speed: PerJointKey = 1.0
    effort: PerJointKey = 1.0

    def plan(self, dynamics: Dynamics, settings: RunSettings, tool: str) -> Controller:
        """Return the controller for a run with these settings."""
        robot, run = dynamics.robot, settings.plan(dynamics)
        plant = Plant(dynamics, self.dt, torque_limits=settings.torque_limits)
        Q = np.concatenate([gains(robot, getattr(self, k), k) for k in ("position", "speed")])
        R = gains(robot, self.effort, "effort", None, robot.actuated)
        R = R / Actuators(plant).usual(run.start.q) ** 2
        return self._build(_Task(plant, run.start, run.target, tool, Q, R))

    def _build(self, task: _Task) -> Controller:
        raise NotImplementedError


class LQRKeys(PlannerKeys):
    type: Literal["lqr"]

    def _build(self, task: _Task) -> Controller:
        goal = task.goal if task.goal.duration else task.goal.at(0.0).q
        return LQRController(task.plant, goal, task.Q, task.R)


class OptimizedKeys(PlannerKeys):
    """A plan that reaches the target's last pose in `horizon` [s], and the LQR that tracks it.

    `final` weighs the last state's error. With no `iterations`, planning is off.
    """

    type: Literal["optimized"]
    horizon: Positive
    position: PerJointKey = 0.0
    speed: PerJointKey = 0.001
    final: NotNegative = 100.0
    iterations: int = Field(default=1000, ge=0, strict=True)

    def _build(self, task: _Task) -> Controller:
        plant, start, goal, _, Q, R = task
        plant.dynamics.robot.require_one_axis_joints('A controller of the type "optimized"')
        end = goal.at(goal.duration).q
        held = holding_input(plant, end)
        plan = optimize_trajectory(
            plant,
            *start,
            max(1, round(self.horizon / self.dt)),
            lambda t, q, qd, u: Q @ np.append(q - end, qd) ** 2 + R @ (u - held) ** 2,
            lambda q, qd: self.final * np.sum(np.append(q - end, qd) ** 2),
            max_iterations=self.iterations,
        )
        if not plan.converged and (
            0 < self.iterations <= plan.iterations or plan.violation > SLACK
        ):
            reason = plan.reason.replace("max_iterations", "iterations")  # The scene's key.
            raise InputError(f"the plan failed. {reason}")
        return plan.controller()


class GradientMPCKeys(PlannerKeys):
    """A `GradientMPC` that sees the target a `horizon` ahead. With no `iterations` it is off.

    `tool_position` weighs the squared distance of the tool from where the target puts it.
    """

    type: Literal["gradient-mpc"]
    tool_position: NotNegative = 0.0
    horizon: Positive = 0.5
    period: Positive | None = None
    iterations: int = Field(default=1, ge=0, strict=True)

    def _build(self, task: _Task) -> Controller:
        dynamics, robot = task.plant.dynamics, task.plant.dynamics.robot
        robot.require_one_axis_joints('A controller of the type "gradient-mpc"')
        # The cost gets the target at Chebyshev's points, and takes the polynomial through them.
        count = min(2 + math.ceil(self.horizon / _PREVIEW_SPACING), _MOST_PREVIEW)
        nodes = self.horizon * (1 + np.polynomial.chebyshev.chebpts2(count)) / 2

        def preview(t: float) -> dict[str, Any]:
            _, q, qd, _ = task.goal.at(t + nodes)
            return {"t": t, "x": np.hstack([q, qd]), "point": dynamics.pose(q, task.tool)[:, :3, 3]}

        def cost(t: Any, q: Any, qd: Any, u: Any, p: dict[str, Any]) -> Any:
            share = [math.prod((t - p["t"] - b) / (a - b) for b in nodes if b != a) for a in nodes]
            miss = dynamics.pose(q, task.tool)[:3, 3] - share @ p["point"]
            effort = u - dynamics.gravity(q)[robot.actuated_entries]
            joints = task.Q @ (np.append(q, qd) - share @ p["x"]) ** 2
            return joints + self.tool_position * (miss @ miss) + task.R @ effort**2

        options: Any = {"period": self.period, "iterations": self.iterations}
        return GradientMPC(task.plant, cost, self.horizon, p=preview, **options)
