"""A plant's inputs: those that hold a pose or follow a motion, and the torques that they give."""

import math

import numpy as np

from taming.dynamics.plant import Plant
from taming.errors import DivergedError, InputError
from taming.model.joint_values import gains
from taming.model.robot import Robot
from taming.ports.connector import JointState
from taming.support.arguments import DOUBLE, Array

_USUAL_ACCELERATION, _USUAL_TRAVEL = 50.0, 0.1  # [rad/s² or m/s²], and [rad or m] for a servo.
_AT_REST = 1e-7  # [rad/s² or m/s²]


def require_plant(plant: Plant, user: str, *, differentiated: bool = True) -> Plant:
    """Return a plant that has an input, and double precision if it is to be `differentiated`."""
    if not isinstance(plant, Plant):
        raise InputError(f"{user} needs a Plant, not {plant!r:.60}. Give Plant(dyn, dt).")
    robot = plant.dynamics.robot
    robot.require_numbers("plan with")
    if differentiated and plant.dynamics.dtype != DOUBLE:
        raise InputError(f"{user} needs double precision. Compile the robot without float32.")
    if not robot.actuated:
        raise InputError(f"{robot.name!r} has no actuated joint, so there is nothing to plan.")
    return plant


def dry_entries(robot: Robot) -> list[int]:
    """Return the velocities that have dry friction."""
    return [i for i, axis in enumerate(robot.tree.axes) if axis.drive.coulomb]


def input_bounds(plant: Plant) -> Array:
    """Return the largest size of each input. A servo's target has none."""
    return np.full(len(plant.torque_limits), np.inf) if plant.servo else plant.torque_limits


def smoothed(plant: Plant) -> Plant:
    """Return the plant without what hides an input's effect: dry friction and torque limits."""
    dynamics = plant.dynamics
    if dry_entries(dynamics.robot):
        dynamics = dynamics.reformulated(robot=dynamics.robot.with_drives(coulomb=0.0))
    return Plant(dynamics, plant.dt, torque_limits=math.inf, world=plant.world, servo=plant.servo)


class Actuators:
    """Turns a plant's input into a torque, as its step does: through any servo, and clipped."""

    def __init__(self, plant: Plant) -> None:
        robot, self._plant, self._limits = plant.dynamics.robot, plant, plant.torque_limits
        self._space, self._entries = robot.space, np.array(robot.actuated_entries)
        if plant.servo:
            self._positions = np.array([robot.space.flat_entries[i] for i in self._entries])
            self._kp = gains(robot, plant.servo.kp, "kp", None, robot.actuated)
            self._kd = gains(robot, plant.servo.kd, "kd", None, robot.actuated)

    def torque(self, u: Array, state: JointState) -> Array:
        """Return the torque of each actuated joint."""
        if self._plant.servo:
            u = self._kp * (u - state.q[self._positions]) - self._kd * state.qd[self._entries]
        if not math.isfinite(u.sum()):
            raise DivergedError(
                "The state is not finite, so it gives no torque. Check the sensors."
            )
        return np.minimum(np.maximum(u, -self._limits), self._limits)

    def require_fit(self, state: JointState) -> None:
        """Refuse the state of another robot."""
        space = self._space
        if (np.shape(state.q), np.shape(state.qd)) != ((space.nq,), (space.nv,)):
            raise InputError(
                f"The planner's {self._plant.dynamics.robot.name!r} has {space.nq} positions and "
                f"{space.nv} velocities, but the state has {np.size(state.q)} and "
                f"{np.size(state.qd)}. Build its plant from the robot that is run."
            )

    def idle(self, q: Array) -> Array:
        """Return the input that gives no torque at rest, for one pose or a batch."""
        if self._plant.servo:
            return q[..., self._positions]
        return np.zeros((*q.shape[:-1], len(self._entries)))

    def usual(self, q: Array) -> Array:
        """Return a large input for each joint: its limit, or what moves it briskly at this pose."""
        if self._plant.servo:
            return np.full(len(self._entries), _USUAL_TRAVEL)
        brisk = _USUAL_ACCELERATION * self._plant.dynamics.mass_matrix(q).diagonal()[self._entries]
        return np.where(np.isfinite(self._limits), self._limits, brisk)

    def error(self, q: Array, qd: Array, state: JointState) -> Array:
        """Return the δx of a state from (q, qd), as `Plant.linearize` lays it out."""
        offset = self._space.difference(q, state.q) if len(q) > len(qd) else state.q - q
        return np.concatenate([offset, state.qd - qd])


def inputs_along(plant: Plant, q: Array, qd: Array) -> Array:
    """Return the inputs that take each state nearest to the next one's velocity.

    Newton's method starts from inverse dynamics where it can, since a stuck joint has no slope.
    """
    dynamics, nv, actuators = plant.dynamics, qd.shape[1], Actuators(plant)
    u, bounds = actuators.idle(q[:-1]), input_bounds(plant)
    if dynamics.robot.is_actuated_tree and not (plant.servo or plant.world):
        u = np.clip(
            dynamics.inverse(q[:-1], qd[:-1], np.diff(qd, axis=0) / plant.dt), -bounds, bounds
        )
    for _ in range(4):
        miss = qd[1:] - plant.step(q[:-1], qd[:-1], u)[1]
        B = plant.linearize(q[:-1], qd[:-1], u)[1][:, nv:]
        u = np.clip(u + np.matvec(np.linalg.pinv(B, 1e-9), miss), -bounds, bounds)
    return u


def holding_input(plant: Plant, q: Array) -> Array:
    """Return the input that comes nearest to keeping the robot at rest."""
    rest = np.zeros((2, plant.dynamics.robot.space.nv))
    return inputs_along(plant, np.array([q, q]), rest)[0]  # type: ignore[no-any-return]


def nearest_balance(plant: Plant, q: Array) -> tuple[Array, Array] | None:
    """Return a pose near q in which the robot can be at rest, and its input; or None."""
    from scipy import linalg

    space = plant.dynamics.robot.space
    rest, nv = np.zeros(space.nv), space.nv
    for _ in range(20):
        u = holding_input(plant, q)
        speed = plant.step(q, rest, u)[1]
        if np.abs(speed).max() < _AT_REST * plant.dt:
            return q, u
        A, B = plant.linearize(q, rest, u)
        undriven = linalg.null_space(B[nv:].T, 1e-9).T
        change = np.linalg.pinv(undriven @ A[nv:, :nv], 1e-9) @ (undriven @ speed)
        q = space.integrate(q, -change / max(1.0, 2 * np.abs(change).max()))
    return None
