"""Joint trajectories through waypoints."""

from collections.abc import Iterable

import numpy as np

from taming.control.trajectories.trajectory import MotionLimits, Spline
from taming.errors import InputError
from taming.model.joint import format_position
from taming.model.joint_values import JointRanges, PerJoint, per_joint
from taming.model.robot import Robot
from taming.support.arguments import Array, non_negative


def joint_trajectory(
    robot: Robot,
    waypoints: Iterable[PerJoint],
    duration: float | None = None,
    *,
    max_speed: PerJoint | None = None,
    max_acceleration: PerJoint | None = None,
    pause: float | None = None,
) -> Spline:
    """Return a smooth motion through `waypoints`, from rest to rest, that overshoots none of them.

    Its `times` are when it passes them. It reaches a limit, but is not the fastest that exists.

    Args:
        waypoints: Poses, with the start first. A mapping leaves the other joints where they were.
        duration: The time spent moving [s]. By default, as little as the limits allow.
        max_speed: The joints' speed limits [rad/s or m/s]. The default is the robot's own.
        max_acceleration: The joints' acceleration limits [rad/s² or m/s²]. The default is none.
        pause: Stop at each waypoint between the first and the last, for this long [s].
    """
    q, pace = _poses(robot, waypoints), MotionLimits.of(robot, max_speed, max_acceleration)
    rest = None if pause is None else non_negative(pause, "pause")
    if duration is None and not np.ptp(q, axis=0).any():
        raise InputError("The waypoints are all the same pose. Move one, or give a duration.")
    spans = np.ones(len(q) - 1)
    for _ in range(8):  # Each piece's time changes the speeds at its ends, and so its neighbours.
        spline = _spline(q, spans, stop=rest is not None)
        needed = spans * pace.stretches(spline).max(axis=(0, 2))
        if not needed.all():
            needed = np.sqrt(np.abs(np.diff(q, axis=0)).max(axis=1))
        spans = np.maximum(needed, 1e-3 * needed.max() or 1.0)
    spline = pace.timed(_spline(q, spans, stop=rest is not None), duration)
    if not rest:
        return spline
    spans = np.insert(np.diff(spline.times), range(1, len(spans)), rest)
    return _spline(np.repeat(q, 2, axis=0)[1:-1], spans, stop=True)


def _poses(robot: Robot, waypoints: Iterable[PerJoint]) -> Array:
    if not isinstance(robot, Robot):
        raise InputError(f"{robot!r:.60} is not a Robot. Give one, such as dynamics.robot.")
    ranges, waypoints = JointRanges.of(robot), list(waypoints)
    if len(waypoints) == len(robot.joint_names) > 1 and all(map(np.isscalar, waypoints)):
        raise InputError("The waypoints look like one pose. Give a list of poses: [start, end].")
    poses = [ranges.home()]
    for number, waypoint in enumerate(waypoints, start=1):
        poses.append(q := per_joint(robot, waypoint, f"Waypoint {number}", poses[-1]))
        outside = (q < ranges.lower - 1e-6) | (q > ranges.upper + 1e-6)
        if outside.any():
            i = outside.argmax()
            joint = robot.tree.independent[i]
            at, low, high = (
                format_position(joint, x[i], ".5g") for x in (q, ranges.lower, ranges.upper)
            )
            raise InputError(
                f"Waypoint {number} puts joint {joint.name!r} at {at}, outside its limits. "
                f"Keep it between {low} and {high}."
            )
    if len(poses) < 3:
        raise InputError("A trajectory needs at least two waypoints: the start, and the end.")
    return np.array(poses[1:])


def _spline(q: Array, spans: Array, stop: bool) -> Spline:
    """The speed at a waypoint is the harmonic mean of the slopes beside it, or zero at a turn.

    That is under twice either slope, for which a quintic with no end acceleration is monotone.
    """
    slopes, qd = np.diff(q, axis=0) / spans[:, None], np.zeros_like(q)
    product, total = slopes[:-1] * slopes[1:], slopes[:-1] + slopes[1:]
    if not stop:
        np.divide(2 * product, total, out=qd[1:-1], where=product > 0)
    return Spline.through(np.concatenate([[0], np.cumsum(spans)]), q, qd, np.zeros_like(q))
