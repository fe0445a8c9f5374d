"""The torque along a trajectory, by inverse dynamics, for sizing motors."""

import math
import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from taming.control.trajectories.payload import loaded
from taming.control.trajectories.reachability import subdivided
from taming.control.trajectories.trajectory import Motion, Trajectory, leg_numbers, payloads
from taming.dynamics.compiled import Dynamics, require_compiled
from taming.errors import InputError
from taming.model.joint import units
from taming.model.joint_values import spread_over_velocities
from taming.model.ranges import JointRanges
from taming.model.robot import Robot
from taming.support.arguments import Array, positive
from taming.support.outcome import TextTable

_MOST_VALUES = 3_000_000  # Samples times joints.
_SLACK = 1 + 1e-6
_FITTING = "fastest_trajectory or tool_trajectory, which keep within the torque limits"
_MOTOR_HEADER = ("gear", "motor peak", "motor RMS", "motor speed")
_HEADER = ("joint", "peak", "RMS", "limit", "peak/limit", "RMS/limit", "peak speed", "peak power")


class MotionWarning(UserWarning):
    """A motion was planned that needs more torque than the robot has."""


@dataclass(frozen=True, eq=False, repr=False)
class TorqueProfile:
    """Inverse dynamics along a trajectory: a row for each time, a column for each joint.

    Print it for a table. `peak`, `rms`, `limit` and `fits` have one value for each joint.
    `tau` is zero at a passive joint.
    """

    robot: Robot
    t: Array
    q: Array
    qd: Array
    qdd: Array
    tau: Array

    @property
    def peak(self) -> Array:
        return np.asarray(np.abs(self.tau).max(axis=0))

    @property
    def rms(self) -> Array:
        """The root mean square over the motion, which is what heats a motor."""
        return np.asarray(np.sqrt(np.trapezoid(self.tau**2, self.t, axis=0) / self.t[-1]))

    @property
    def limit(self) -> Array:
        """The robot's torque limits, infinite where it states none."""
        return JointRanges.of(self.robot).effort

    @property
    def fits(self) -> Array:
        """Whether each joint stays within both its torque limit and its speed limit."""
        return np.asarray((self.peak <= self.limit) & ~self._too_fast)

    @property
    def _too_fast(self) -> NDArray[np.bool_]:
        """A motion that is timed to a speed limit meets it only to within rounding."""
        return np.asarray(np.abs(self.qd).max(axis=0) > JointRanges.of(self.robot).speed * _SLACK)

    @property
    def gear_ratio(self) -> Array:
        """Each joint's gear ratio N, which is 1 where its drive states none."""
        return np.array([joint.drive.gear_ratio or 1.0 for joint in self.robot.tree.axes])

    @property
    def motor_torque(self) -> Array:
        """τ / N, the torque at the motor's shaft through a gearbox without losses [N m]."""
        return self.tau / self.gear_ratio

    @property
    def motor_speed(self) -> Array:
        """N q̇, the speed of the motor's shaft [rad/s]."""
        return self.qd * self.gear_ratio

    @property
    def header(self) -> tuple[str, ...]:
        """The names of the printed table's columns."""
        return _HEADER + _MOTOR_HEADER if self._is_geared else _HEADER

    @property
    def _is_geared(self) -> bool:
        return any(joint.drive.gear_ratio for joint in self.robot.tree.axes)

    def rows(self) -> list[list[str]]:
        """Return the cells under `header`."""
        speeds, powers = (np.abs(x).max(axis=0) for x in (self.qd, self.tau * self.qd))
        each = (self.robot.tree.axes, self.peak, self.rms, self.limit, speeds, powers)
        rows = []
        for joint, peak, rms, limit, speed, power, fast in zip(*each, self._too_fast, strict=True):
            if joint.actuated is False:
                continue
            unit = units(joint)
            shares = [f"{limit:.4g} {unit.effort}", f"{peak / limit:.0%}", f"{rms / limit:.0%}"]
            shares[1] += " OVER" if peak > limit else ""
            torques = [f"{x:.3f} {unit.effort}" for x in (peak, rms)]
            rates = [f"{speed * unit.scale:.1f} {unit.position}/s", f"{power:.1f} W"]
            rates[0] += " OVER" if fast else ""
            rows.append([joint.name, *torques, *(shares if limit < math.inf else "---"), *rates])
            if ratio := joint.drive.gear_ratio:
                motor = [f"{x / ratio:.4g} N m" for x in (peak, rms)]
                rows[-1] += [f"{ratio:g}", *motor, f"{speed * ratio * 30 / math.pi:.0f} rpm"]
            elif self._is_geared:
                rows[-1] += ["-"] * len(_MOTOR_HEADER)
        return rows

    def __repr__(self) -> str:
        return TextTable("", self.header, self.rows(), text_columns=1).render()


def torque_profile(dynamics: Dynamics, trajectory: Trajectory, dt: float = 1e-3) -> TorqueProfile:
    """Return the torque along `trajectory`, every `dt` seconds: less often only past 3e6 values.

    A payload that the trajectory carries counts for as long as it does.
    """
    if not isinstance(trajectory, Trajectory) or not trajectory.duration > 0:
        raise InputError(f"{trajectory!r:.60} is no motion. Make one with joint_trajectory.")
    robot = require_compiled(dynamics, "torque_profile").robot
    most = _MOST_VALUES / robot.space.nv
    pieces = math.ceil(min(trajectory.duration / positive(dt, "dt"), most))
    t, q, qd, qdd = trajectory.at(np.linspace(0, trajectory.duration, pieces + 1))
    if not follows_its_motors(dynamics, q[0]):
        raise InputError(
            f"{robot.name!r} has more degrees of freedom than motors, so a trajectory does not "
            "settle its torques. Run a controller along it, and read run.tau."
        )
    tau, carried = np.empty(np.shape(qd)), payloads(trajectory)
    for payload in set(carried):
        rows = np.array([x == payload for x in carried])[leg_numbers(trajectory, t)]
        tau[rows] = needed_torque(loaded(dynamics, payload), q[rows], qd[rows], qdd[rows])
    return TorqueProfile(robot, t, q, qd, qdd, tau)


def needed_torque(dynamics: Dynamics, q: Array, qd: Array, qdd: Array) -> Array:
    """Return the motors' torques for a motion, with a zero at each passive joint."""
    robot = dynamics.robot
    if robot.is_actuated_tree:
        return dynamics.inverse(q, qd, qdd)
    u = dynamics.actuated_torque(q, qd, qdd[..., robot.actuated_entries])
    return spread_over_velocities(robot, u)


def warn_of_overload(dynamics: Dynamics, motion: Motion) -> None:
    """Warn the planner's caller if `motion` needs more torque than the robot has."""
    dynamics = loaded(dynamics, motion.payload_at(0))
    robot, limit = dynamics.robot, dynamics.robot.limits.effort
    if np.isinf(limit).all() or None in dynamics.parameters.values():
        return
    if not follows_its_motors(dynamics, motion.end):
        return
    pieces = len(motion.times) - 1
    t, q, qd, qdd = motion.at(subdivided(motion.times, np.full(pieces, max(8, 256 // pieces))))

    def shares(slower: float) -> Array:
        return np.asarray(np.abs(needed_torque(dynamics, q, qd / slower, qdd / slower**2)) / limit)

    if not (asked := shares(1.0)).max() > _SLACK:
        return
    row, i = np.unravel_index(asked.argmax(), asked.shape)
    cure = "No slower pace helps, since the load alone is too much. Lighten it, or change the path."
    if shares(1e6).max() < 1:
        from scipy.optimize import brentq

        # The slack covers a peak between two samples.
        slower = 1.002 * math.exp(brentq(lambda x: shares(math.exp(x)).max() - 1, 0, math.log(1e6)))
        cure = f"Make it {_rounded_up(slower):g} times as long, or use {_FITTING}."
    joint = robot.tree.axes[i]
    unit = units(joint).effort
    warnings.warn(
        f"This motion of {motion.duration:.3g} s needs {asked[row, i] * limit[i]:.4g} {unit} from "
        f"joint {joint.name!r} at t = {t[row]:.3g} s, but its limit is {limit[i]:.4g} {unit}. "
        f"{cure}",
        MotionWarning,
        stacklevel=3,
    )


def _rounded_up(value: float) -> float:
    return math.ceil(value * 100) / 100


def follows_its_motors(dynamics: Dynamics, q: Array) -> bool:
    """Return whether, at `q`, the loops leave no joint free once the actuated ones are held."""
    robot = dynamics.robot
    passive = np.setdiff1d(range(robot.space.nv), robot.actuated_entries)
    if not robot.loops or not len(passive):
        return not len(passive)
    return bool(
        np.linalg.matrix_rank(dynamics.constraint_jacobian(q)[:, passive], 1e-7) == len(passive)
    )
