"""The linear-quadratic regulator, about a pose or along a trajectory."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from taming.control.optimal.inputs import (
    Actuators,
    holding_input,
    inputs_along,
    nearest_balance,
    require_plant,
    smoothed,
)
from taming.control.poses import closed_pose
from taming.control.trajectories.trajectory import Setpoint, Trajectory
from taming.dynamics.plant import Plant
from taming.errors import InputError
from taming.model.joint_values import PerJoint, positions
from taming.model.robot import Robot
from taming.ports.connector import JointState
from taming.support.arguments import Array, real_array

_POSITION, _SPEED = 0.1, 1.0  # [rad or m], and per second: the errors that are worth a full input.
_ROUNDED, _NEAR = 0.01, 0.3  # [rad or m] How far a pose, or a motion's end, may be from balance.
_MARGIN = 1e-7  # A mode that shrinks by less than this in a step does not decay.


class LQRController:
    """u = u_goal − K δx, with the K that minimises Σ δxᵀ Q δx + δuᵀ R δu on the linearised plant.

    δx is the error (δq, δq̇), laid out as in `Plant.linearize`. Dry friction is left out of the
    model, since a joint that sticks answers no small torque. The controller has its own goal, and
    takes only the time from the run's.

    Args:
        goal: A pose in which the robot can be at rest, or a trajectory such as a plan. Along a
            trajectory K varies, and afterwards the balanced pose nearest to its end is held.
            At negative times, as in the ramp of `operate`, its start is held.
        Q: The weight of δx: a matrix, its diagonal, or one number. By default, 0.1 rad or m and
            1 rad/s or m/s each cost 1.
        R: The weight of δu, likewise. By default, an input at its limit costs 1. With passive
            joints it costs 100, since such a robot falls once its motors saturate.

    Attributes:
        q, u: The pose that is held in the end, and the input that holds it.
        gain: K at that pose, (nu, 2 nv).

    Raises:
        InputError: If the pose cannot be held, or a mode about it cannot be stabilised.
    """

    def __init__(
        self,
        plant: Plant,
        goal: PerJoint | Trajectory,
        Q: ArrayLike | None = None,
        R: ArrayLike | None = None,
    ) -> None:
        self.plant, self.dynamics = require_plant(plant, "LQRController"), plant.dynamics
        robot, model, self._actuators = plant.dynamics.robot, smoothed(plant), Actuators(plant)
        self._goal = goal if isinstance(goal, Trajectory) else None
        if isinstance(goal, Trajectory):
            end = positions(robot, goal.at(goal.duration).q, "The goal")
            self.q, self.u = _held(plant, model, end, "The trajectory's end", _NEAR)
        else:
            pose = closed_pose(plant.dynamics, goal, "goal", robot.home)
            self.q, self.u = _held(plant, model, pose, "The goal", _ROUNDED)
        nv, self._rest = robot.space.nv, np.zeros(robot.space.nv)
        Q = _weight(np.repeat([_POSITION, _SPEED], nv) ** -2.0 if Q is None else Q, "Q", 2 * nv)
        usual = self._actuators.usual(self.q) / (10.0 if len(self.u) < nv else 1.0)
        R = _weight(usual**-2.0 if R is None else R, "R", len(self.u))
        P, self.gain = _steady(robot, *model.linearize(self.q, self._rest, self.u), Q, R, plant.dt)
        self._inputs = np.empty((0, len(self.u)))
        if self._goal and (steps := math.ceil(self._goal.duration / plant.dt - 1e-9)):
            _, q, qd, _ = self._goal.at(plant.dt * np.arange(steps + 1))
            self._waiting = holding_input(model, q[0])
            is_plan = getattr(goal, "plant", None) is plant
            self._inputs = goal.u if is_plan else inputs_along(model, q, qd)  # type: ignore[union-attr]
            self._gains = _varying(*model.linearize(q[:-1], qd[:-1], self._inputs), Q, R, P)
            self._q, self._qd = q[:-1], qd[:-1]
            self._changes = np.hstack([robot.space.difference(q[:-1], q[1:]), np.diff(qd, axis=0)])

    def __repr__(self) -> str:
        return f"LQRController({self.plant!r}, {self._goal or self.q.round(4).tolist()!r})"

    def torque(self, state: JointState, goal: Setpoint) -> Array:
        """Return the torque at the time `goal.t`, within the plant's limits."""
        self._actuators.require_fit(state)
        step, part = divmod(max(0.0, goal.t / self.plant.dt + 1e-9), 1.0)
        if (k := int(step)) >= len(self._inputs):
            u = self.u - self.gain @ self._actuators.error(self.q, self._rest, state)
        elif goal.t < 0:
            error = self._actuators.error(self._q[0], self._rest, state)
            u = self._waiting - self._gains[0] @ error
        else:
            error = self._actuators.error(self._q[k], self._qd[k], state) - part * self._changes[k]
            u = self._inputs[k] - self._gains[k] @ error
        return self._actuators.torque(u, state)


def _held(plant: Plant, model: Plant, pose: Array, name: str, reach: float) -> tuple[Array, Array]:
    """Return the balanced pose within `reach` of `pose`, and its input."""
    robot, rest = plant.dynamics.robot, np.zeros(plant.dynamics.robot.space.nv)
    found = nearest_balance(model, pose)
    if found is None or np.abs(robot.space.difference(pose, found[0])).max() > reach:
        cure = "Its passive joints must be in balance."
        if plant.world and plant.world.shapes:
            cure = "If it rests on the world, hold it with a predictive controller instead."
        elif found:
            worst = int(np.abs(robot.space.difference(pose, found[0])).argmax())
            joint = robot.space.velocity_names[worst]
            cure = f"The nearest is {found[0].round(4).tolist()}, which differs most at {joint!r}."
        raise InputError(
            f"{name}, {pose.round(4).tolist()}, is no pose in which {robot.name!r} can be at rest. "
            + cure
        )
    needed = np.abs(Actuators(model).torque(found[1], JointState(found[0], rest)))
    if (needed > plant.torque_limits).any():
        worst = int((needed / plant.torque_limits).argmax())
        raise InputError(
            f"{name} takes a torque of {needed[worst]:.4g} to hold, at {robot.actuated[worst]!r}, "
            f"whose limit is {plant.torque_limits[worst]:.4g}. Choose another pose, or raise the "
            "plant's torque_limits."
        )
    return found


def _weight(given: ArrayLike, name: str, size: int) -> Array:
    """Return a symmetric matrix, which for R is positive definite, and for Q not negative."""
    M = real_array(given, name)
    if M.shape not in ((), (1,), (size,), (size, size)) or not np.isfinite(M).all():
        rows = "each entry of δq and then of δq̇" if name == "Q" else "each actuated joint"
        raise InputError(
            f"{name} must be finite, and one number, a diagonal of {size} or a matrix of {size} × "
            f"{size}, with a row for {rows}. It is {M.tolist()!r:.80}."
        )
    M = (M + M.T) / 2 if M.ndim == 2 else M * np.eye(size)
    least = np.linalg.eigvalsh(M)[0]
    if least <= 0 if name == "R" else least < -1e-12 * np.abs(M).max():
        kind = "positive definite" if name == "R" else "positive semidefinite"
        raise InputError(f"{name} must be {kind}, but has the eigenvalue {least:.3g}.")
    return M


def _steady(robot: Robot, A: Array, B: Array, Q: Array, R: Array, dt: float) -> tuple[Array, Array]:
    """Return the solution P of the algebraic Riccati equation, and its gain."""
    from scipy import linalg

    if mode := _hidden_mode(robot, A, B, dt, lambda size: size > 1 - _MARGIN):
        raise InputError(
            f"The robot {robot.name!r} cannot be stabilised at this pose: no input reaches {mode}. "
            "Choose a pose where a motor acts on it, or actuate or lock that joint."
        )
    if mode := _hidden_mode(robot, A.T, Q, dt, lambda size: abs(size - 1) < _MARGIN):
        raise InputError(f"Q gives no weight to {mode}, so nothing would stop it. Give it some.")
    try:
        P = linalg.solve_discrete_are(A, B, Q, R)
    except (linalg.LinAlgError, ValueError) as error:
        raise InputError(
            f"The Riccati equation has no solution that can be computed ({error}) The inputs "
            "barely reach some mode, or the entries of Q and R are too far apart in size."
        ) from None
    return P, np.linalg.solve(R + B.T @ P @ B, B.T @ P @ A)


def _hidden_mode(
    robot: Robot, A: Array, B: Array, dt: float, matters: Callable[[float], bool]
) -> str | None:
    """Describe the worst mode of A that B's columns do not reach, by Kalman's decomposition."""
    from scipy import linalg

    rates, sizes = (A - np.eye(len(A))) / dt, np.linalg.norm(B, axis=0)
    reached = linalg.orth(B[:, sizes > 0] / sizes[sizes > 0], 1e-10)
    for _ in A:
        more = rates @ reached / max(1.0, np.linalg.norm(rates, 2))
        reached = linalg.orth(np.hstack([reached, more]), 1e-10)
    hidden = linalg.null_space(reached.T)
    values, vectors = np.linalg.eig(hidden.T @ A @ hidden)
    if not (found := [i for i, value in enumerate(values) if matters(abs(value))]):
        return None
    worst = max(found, key=lambda i: abs(values[i]))
    shares = np.abs(hidden @ vectors[:, worst]).reshape(2, -1).max(axis=0)
    joints = [repr(robot.space.velocity_names[i]) for i in np.argsort(-shares, kind="stable")]
    named = " and ".join(joints[: min(4, (shares > 0.3 * shares.max()).sum())])
    growth, turn = math.log(abs(values[worst])) / dt, abs(np.angle(values[worst])) / dt
    if growth * dt > _MARGIN:
        return f"the mode of {named} that doubles every {math.log(2) / growth:.3g} s"
    return f"the mode of {named} that " + (
        f"swings at {turn:.3g} rad/s" if turn > 1e-3 else "drifts"
    )


def _varying(A: Array, B: Array, Q: Array, R: Array, P: Array) -> Array:
    """Return the gain of each step, where the cost of the last state is δxᵀ P δx."""
    gains = np.empty(B.mT.shape)
    for k in reversed(range(len(A))):
        gains[k] = K = np.linalg.solve(R + B[k].T @ P @ B[k], B[k].T @ P @ A[k])
        closed = A[k] - B[k] @ K
        P = Q + K.T @ R @ K + closed.T @ P @ closed
    return gains
