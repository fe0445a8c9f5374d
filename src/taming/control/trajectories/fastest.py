"""The time-optimal motion through waypoints."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from taming.control.trajectories.payload import Payload
from taming.control.trajectories.reachability import subdivided
from taming.control.trajectories.retiming import JointPath, Retimer, require_driven
from taming.control.trajectories.trajectory import Motion
from taming.control.trajectories.waypoints import checked_waypoints
from taming.dynamics.compiled import Dynamics, require_compiled
from taming.errors import InputError
from taming.model.joint import format_position
from taming.model.joint_values import PerJoint
from taming.model.robot import Robot
from taming.support.arguments import Array, real_array

_SAME = 1e-9  # [rad or m]. Waypoints that are closer are one.
_SPACING = 0.01  # Between the poses at which loops are closed.


def fastest_trajectory(
    dynamics: Dynamics,
    waypoints: Iterable[PerJoint],
    max_acceleration: PerJoint | None = None,
    torque_share: float = 1.0,
    *,
    max_speed: PerJoint | None = None,
    torque_limits: PerJoint | None = None,
    payload: Payload | None = None,
    knots: ArrayLike | None = None,
) -> Motion:
    """Return the fastest motion along a cubic spline through `waypoints`, from rest to rest.

    The spline has not-a-knot ends, so it is a line for two waypoints and a parabola for three. The
    torque is that of `dynamics.inverse`, with the drives and force elements. At nearly every
    instant some limit is reached, so the acceleration jumps. In a loop, the passive joints follow.

    Args:
        waypoints: Poses, with the start first. A mapping leaves the other joints where they were.
        max_acceleration: The joints' acceleration limits [rad/s² or m/s²]. The default is none.
        torque_share: How much of each torque limit to use. The rest is left for feedback.
        max_speed: The joints' speed limits [rad/s or m/s]. The default is the robot's own.
        torque_limits: The largest torques [N m or N]. The default is the robot's own.
        payload: What is carried during this motion, and in a run is picked up at its start.
        knots: The spline's parameter at each waypoint, which shapes the path but sets no times.
            The default is the distance in joint space, summed from the start.

    Raises:
        InputError: If the spline leaves a joint's range, or no speed keeps a torque in its limit.
    """
    from scipy.interpolate import CubicSpline

    robot = require_compiled(dynamics, "fastest_trajectory").robot
    retimer = Retimer.of(
        dynamics, max_speed, max_acceleration, torque_limits, torque_share, payload
    )
    q = checked_waypoints(robot, waypoints)
    require_driven(dynamics, q[0])
    chords = np.linalg.norm(np.diff(q[:, robot.actuated_entries], axis=0), axis=1)
    if chords.max() < _SAME:
        raise InputError("The waypoints are all the same pose. Move one.")
    if knots is None:
        s, kept = np.append(0, np.cumsum(chords)), np.append(True, chords >= _SAME)
    else:
        s, kept = _shares(knots, len(q)) * chords.sum(), np.full(len(q), True)
    path = CubicSpline(s[kept], q[kept])
    passed, path = path.x[np.cumsum(kept) - 1], _closed(dynamics, path) if robot.loops else path
    _require_in_range(robot, path)
    return retimer.fastest(path, passed)


def _closed(dynamics: Dynamics, path: JointPath) -> JointPath:
    """Return the same path of the actuated joints, with the passive ones closing the loops."""
    from scipy.interpolate import CubicHermiteSpline

    robot = dynamics.robot
    s = subdivided(path.x, np.ceil(np.diff(path.x) / _SPACING) + 4)
    q = path(s)
    if len(robot.actuated) + np.linalg.matrix_rank(dynamics.constraint_jacobian(q[0]), 1e-7) > len(
        q[0]
    ):
        raise InputError(
            f"{robot.name!r} has more motors than degrees of freedom, so they cannot each follow "
            "a spline. Use tool_trajectory."
        )
    passive = np.setdiff1d(range(robot.space.nv), robot.actuated_entries)
    for last, pose in pairwise(q):
        pose[passive] = last[passive]
        pose[:] = dynamics.assemble(pose, robot.actuated)
    return CubicHermiteSpline(s, q, dynamics.assemble_velocity(q, path(s, 1), robot.actuated))


def _shares(knots: ArrayLike, count: int) -> Array:
    s = real_array(knots, "knots")
    if s.shape != (count,) or not np.isfinite(s).all() or not (np.diff(s) > 0).all():
        raise InputError(f"knots must be {count} rising numbers: one for each waypoint.")
    return np.asarray((s - s[0]) / (s[-1] - s[0]))


def _require_in_range(robot: Robot, path: JointPath) -> None:
    turns, ranges = path.derivative().roots(extrapolate=False), robot.limits
    for i, (joint, s) in enumerate(zip(robot.tree.axes, turns, strict=True)):
        s = np.append(0.0, s[np.isfinite(s)])
        q = path(s)[:, i]
        excess = np.maximum(ranges.lower[i] - q, q - ranges.upper[i])
        if excess.max() > 1e-6:
            k = excess.argmax()
            raise InputError(
                f"At {s[k] / path.x[-1]:.0%} of its way, the spline through the waypoints swings "
                f"joint {joint.name!r} to {format_position(joint, q[k], '.5g')}, outside its "
                "limits. Add a waypoint there, or end the motion there and join another with +."
            )
