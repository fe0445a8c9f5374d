"""A quadruped's trot: the steps to sample around, and the cost that keeps the trunk on course."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from taming.algebra.quaternions import to_rotation
from taming.control.optimal.sampling import SamplingMPC
from taming.control.poses import floating_link
from taming.dynamics.compiled import Dynamics, require_compiled
from taming.dynamics.plant import Plant, Servo
from taming.errors import InputError, ModelError
from taming.model.collision_shapes import in_world
from taming.model.joint_values import PerJoint, positions
from taming.model.link import Shape, ShapeType
from taming.model.robot import Robot
from taming.model.world import Plane, World
from taming.support.arguments import Array, non_negative, positive, real_array

_PLANNING_DT = 0.01  # [s]
_CORRECTIONS = 2  # Of the joints' angles for the feet's places, with the stance's Jacobian.
_WORST_CONDITION = 50.0
_STIFFNESS, _DAMPING_TIME = 2.0, 0.025  # kp as a multiple of weight times height, and kd / kp [s].
_SAMPLING: dict[str, Any] = {"samples": 256, "spread": 0.06, "temperature": 0.17}


class Trot:
    """Diagonal pairs of feet take turns, and carry the trunk at a commanded velocity.

    The trunk is a floating base whose x axis points forwards and whose z axis points up. The
    ground is the plane z = 0.

    Args:
        dynamics: The compiled robot.
        feet: The links of the four feet, in any order.
        command: (forward [m/s], leftward [m/s], turn to the left [rad/s]), along the trunk's own
            heading; or a function of the time that gives them.
        stance: A standing pose with bent knees. By default the robot's home.
        cycle: The time in which each foot takes one step [s].
        lift: How high a foot is raised [m].
    """

    def __init__(
        self,
        dynamics: Dynamics,
        feet: Sequence[str],
        command: Sequence[float] | Callable[[float], Sequence[float]],
        *,
        stance: PerJoint | None = None,
        cycle: float = 0.4,
        lift: float = 0.07,
    ) -> None:
        robot = require_compiled(dynamics, "A Trot").robot
        floating_link(robot, "A trot")
        robot.require_numbers("trot with")
        if robot.space.quaternion_joints[1:] or len(robot.actuated) != robot.space.nv - 6:
            raise ModelError(
                "A trot needs one axis and a motor in every joint but the base, and "
                f"{robot.name!r} has others. Lock them with with_locked."
            )
        if isinstance(feet, str) or len(set(feet)) != 4 or len(feet) != 4:
            raise InputError(f"feet must name four different links, but is {feet!r:.80}.")
        self._dynamics, self._feet = dynamics, [robot.link(name).name for name in feet]
        self._cycle, self._lift = positive(cycle, "cycle"), non_negative(lift, "lift")
        self._command = command if callable(command) else lambda t: command
        self.command(0.0)
        standing = positions(robot, {} if stance is None else stance, "stance", robot.home)
        self._stance = np.concatenate([(0, 0, 0, 1, 0, 0, 0), standing[7:]])
        self._places = self._feet_at(self._stance)
        self._phases = _diagonal_phases(self._places, self._feet)
        J = np.vstack([dynamics.jacobian(self._stance, foot)[3:, 6:] for foot in self._feet])
        if J.shape[1] < len(J) or np.linalg.cond(J) > _WORST_CONDITION:
            raise InputError(
                f"In this stance, a foot of {robot.name!r} cannot move every way. Give a stance "
                "with bent knees, of a robot with three joints in each leg."
            )
        self._inverse = np.linalg.pinv(J)
        ground = World([Plane()], touching=self._feet)
        gaps = dynamics.distances(ground, between_links=False)
        of_feet = [link in self._feet for link, _ in gaps.pairs]
        self._height = -float(gaps.each(self._stance)[of_feet].min())

    def command(self, t: float) -> Array:
        """Return the forward, leftward and turning speeds that are wanted at a time."""
        speeds = real_array(self._command(t), "The command")
        if speeds.shape != (3,) or not np.isfinite(speeds).all():
            raise InputError(
                "The command must be three finite numbers, (forward, leftward, turn), but at "
                f"t = {t:g} s it is {speeds!s:.60}."
            )
        return speeds

    def reference(self, t: float) -> Array:
        """Return the joints' angles for steps that would suit the command, if nothing slipped."""
        forward, leftward, turn = self.command(t)
        phase = (t / self._cycle + self._phases) % 1  # A foot swings in the first half.
        ahead = np.where(phase < 0.5, -np.cos(2 * np.pi * phase), 3 - 4 * phase) * self._cycle / 4
        x, y, _ = self._places.T
        raised = self._lift * np.maximum(0.0, np.sin(2 * np.pi * phase))
        moves = np.array([ahead * (forward - turn * y), ahead * (leftward + turn * x), raised]).T
        wanted, q = self._places + moves, self._stance.copy()
        q[7:] += self._inverse @ moves.ravel()
        for _ in range(_CORRECTIONS):
            q[7:] += self._inverse @ (wanted - self._feet_at(q)).ravel()
        return q[7:]

    def cost(self, t: Any, q: Array, qd: Array, u: Array, p: dict[str, Any]) -> Any:
        """Return the cost of a state, for tracing. `p["command"]` is the command."""
        R: Array = np.array(to_rotation(tuple(q[3:7])))
        forward, leftward, turn = p["command"]
        spin, v = R @ qd[:3], R @ qd[3:6]
        c, s = R[0, 0], R[1, 0]  # The heading, for a trunk that is nearly level.
        along, across = c * v[0] + s * v[1], c * v[1] - s * v[0]
        speed_error = (along - forward) ** 2 + (across - leftward) ** 2
        course = 100 * speed_error + 12 * (spin[2] - turn) ** 2
        level = 1000 * (q[2] - self._height) ** 2 + 100 * (1 - R[2, 2])
        # Without a price on rising and falling, the plans hop: in flight no speed is lost.
        calm = 16 * v[2] ** 2 + 0.15 * (spin[0] ** 2 + spin[1] ** 2)
        posture = 0.5 * np.sum((q[7:] - self._stance[7:]) ** 2)
        steps = 0.0
        for foot, phase, (x, y, z) in zip(self._feet, self._phases, self._places, strict=True):
            angle = 2 * math.pi * (t / self._cycle + phase)
            raised = self._lift * np.maximum(0.0, np.sin(angle))
            ahead = -np.cos(angle) * self._cycle / 4 * (forward - turn * y)
            at = self._dynamics.pose(q, foot)[:3, 3]
            steps += 400 * (at[2] - (self._height + z + raised)) ** 2
            # Feet that strayed from under the hips would cross, or leave one pair all the weight.
            steps += 100 * np.sum(((at - q[:3]) @ R[:, :2] - (x + ahead, y)) ** 2)
        return course + level + calm + posture + steps

    def controller(
        self, servo: Servo | None = None, friction: float = 0.8, **settings: Any
    ) -> SamplingMPC:
        """Return the planner of this gait.

        Args:
            servo: The joints' position loop. By default kp is twice the robot's weight times its
                height, and kd is kp · 25 ms.
            friction: What the planner takes the ground's friction to be.
            settings: Further arguments of `SamplingMPC`, such as `samples` and `seed`.
        """
        robot = self._dynamics.robot
        ground = World([Plane(friction=friction)], touching=self._feet, end_stops=False)
        single = self._dynamics.reformulated(
            robot=_with_round_feet(in_world(robot, ground)), dtype="float32"
        )
        weight = float(robot.mass) * math.hypot(*map(float, robot.gravity))
        kp = _STIFFNESS * weight * self._height
        servo = Servo(kp, _DAMPING_TIME * kp) if servo is None else servo
        plant = Plant(single, _PLANNING_DT, world=ground, servo=servo)
        return SamplingMPC(
            plant,
            self.cost,
            reference=self.reference,
            p=lambda t: {"command": self.command(t)},
            **_SAMPLING | settings,
        )

    def _feet_at(self, q: Array) -> Array:
        return np.array([self._dynamics.pose(q, foot)[:3, 3] for foot in self._feet])


def _with_round_feet(robot: Robot) -> Robot:
    """Replace stubby capsules, as are fitted to feet's meshes, by balls: one contact for two."""

    def rounded(shape: Shape) -> Shape:
        if shape.type is not ShapeType.CAPSULE or shape.size[1] > shape.size[0]:
            return shape
        return shape.replace(type=ShapeType.SPHERE, size=(shape.size[0] + shape.size[1] / 4,))

    links = [link.replace(collisions=[*map(rounded, link.collisions)]) for link in robot.links]
    return robot.replace(links=links)


def _diagonal_phases(places: Array, feet: Sequence[str]) -> Array:
    """Return 0 for the front left and the rear right foot, and ½ for the other two."""
    front, left = (places - places.mean(axis=0))[:, :2].T > 0
    if len({*zip(front, left, strict=True)}) != 4 or (places[:, 2] >= 0).any():
        raise InputError(
            f"{', '.join(feet)} are not at four corners under the trunk. Name the four feet, and "
            "give a stance in which they stand."
        )
    return np.where(front == left, 0.0, 0.5)
