"""Joint trajectories through waypoints."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from taming.control.poses import closed_pose
from taming.control.trajectories.payload import Payload
from taming.control.trajectories.shapes import level_spline, quickest_shape
from taming.control.trajectories.sizing import warn_of_overload
from taming.control.trajectories.trajectory import MotionLimits, Setpoint, Spline
from taming.dynamics.compiled import Dynamics
from taming.errors import InputError
from taming.model.joint import format_position
from taming.model.joint_values import PerJoint, positions, spread_over_velocities
from taming.model.ranges import JointRanges
from taming.model.robot import Robot
from taming.model.space import displacements
from taming.support.arguments import Array, non_negative

_GUESSES = 100


def joint_trajectory(
    robot: Robot,
    waypoints: Iterable[PerJoint],
    duration: float | None = None,
    *,
    max_speed: PerJoint | None = None,
    max_acceleration: PerJoint | None = None,
    pause: float | None = None,
    payload: Payload | None = None,
) -> Spline:
    """Return a smooth motion through `waypoints`, from rest to rest, that overshoots none of them.

    Its `times` are when it passes them. It reaches a limit, but is not the fastest that exists.
    In a loop, the passive joints follow the actuated ones.

    Args:
        waypoints: Poses, with the start first. A mapping leaves the other joints where they were.
        duration: The time spent moving [s]. By default, as little as the limits allow.
        max_speed: The joints' speed limits [rad/s or m/s]. The default is the robot's own.
        max_acceleration: The joints' acceleration limits [rad/s² or m/s²]. The default is none.
        pause: Stop at each waypoint between the first and the last, for this long [s].
        payload: What is carried during this motion, and in a run is picked up at its start.

    Warns:
        MotionWarning: If the motion needs more torque than the robot has.
    """
    q, pace = (
        checked_waypoints(robot, waypoints),
        MotionLimits.of(robot, max_speed, max_acceleration),
    )
    rest = None if pause is None else non_negative(pause, "pause")
    if duration is None and not np.ptp(q, axis=0).any():
        raise InputError("The waypoints are all the same pose. Move one, or give a duration.")
    spline = pace.timed(quickest_shape(q, pace, duration, stop=rest is not None), duration)
    if rest:
        spans = np.insert(np.diff(spline.times), range(1, len(q) - 1), rest)
        spline = level_spline(np.repeat(q, 2, axis=0)[1:-1], spans, stop=True)
    spline = replace(spline, _space=robot.space) if robot.space.quaternion_joints else spline
    spline = _ClosedSpline.of(spline, robot.compile()) if robot.loops else spline
    spline = replace(spline, _payload=payload)
    warn_of_overload(robot.compile(), spline)
    return spline


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _ClosedSpline(Spline):
    """A spline whose loops are closed at every time.

    Attributes:
        _held: The joints that follow the spline itself.
        _guesses: Closed poses at even times, all on one branch of the linkage.
    """

    _dynamics: Dynamics
    _held: Sequence[str]
    _guesses: Array

    @classmethod
    def of(cls, spline: Spline, dynamics: Dynamics) -> Self:
        robot, poses = dynamics.robot, spline.at(np.linspace(0, spline.duration, _GUESSES)).q
        freedoms = robot.space.nv - np.linalg.matrix_rank(
            dynamics.constraint_jacobian(poses[0]), 1e-7
        )
        held = robot.actuated if len(robot.actuated) <= freedoms else ()
        guesses = [poses[0]]
        for step in np.diff(poses, axis=0) if held else ():
            guesses.append(dynamics.assemble(guesses[-1] + step * _marked(robot, held), held))
        closed = np.array(guesses) if held else dynamics.assemble(poses)
        return cls(**vars(spline), _dynamics=dynamics, _held=held, _guesses=closed)

    def at(self, t: ArrayLike) -> Setpoint:
        dynamics, robot, (_, q, qd, qdd) = self._dynamics, self._dynamics.robot, super().at(t)
        nearest = np.round(np.clip(np.divide(t, self.duration), 0, 1) * (_GUESSES - 1)).astype(int)
        start = np.where(_marked(robot, self._held), q, self._guesses[nearest]) if self._held else q
        q = dynamics.assemble(start, self._held)
        qd = dynamics.assemble_velocity(q, qd, self._held)
        u = dynamics.actuated_torque(q, qd, qdd[..., robot.actuated_entries])
        return Setpoint(t, q, qd, dynamics.forward(q, qd, spread_over_velocities(robot, u)))


def _marked(robot: Robot, joints: Sequence[str]) -> NDArray[np.bool_]:
    return np.isin(robot.space.position_names, joints)


def checked_waypoints(robot: Robot, waypoints: Iterable[PerJoint]) -> Array:
    """Return two or more poses as rows, within the joints' ranges and with their loops closed."""
    if not isinstance(robot, Robot):
        raise InputError(f"{robot!r:.60} is not a Robot. Give one, such as dynamics.robot.")
    ranges, waypoints = JointRanges.of(robot), list(waypoints)
    if len(waypoints) == robot.space.nq > 1 and all(map(np.isscalar, waypoints)):
        raise InputError("The waypoints look like one pose. Give a list of poses: [start, end].")
    poses = [robot.home]
    read = partial(closed_pose, robot.compile()) if robot.loops else partial(positions, robot)
    for number, waypoint in enumerate(waypoints, start=1):
        poses.append(read(waypoint, f"Waypoint {number}", poses[-1]))
        q, moved = (
            displacements(robot.space, poses[-1]),
            robot.space.difference(poses[1], poses[-1]),
        )
        for part in robot.space.quaternion_joints:
            if np.abs(moved[robot.space.velocities(part.joint.name)]).max() > 1e-9:
                raise InputError(
                    f"Waypoint {number} moves the {part.joint.type} joint {part.joint.name!r}, "
                    "but waypoints move only joints with one axis. Leave it as it is at the start."
                )
            poses[-1][part.quaternion] = poses[1][part.quaternion]
        outside = (q < ranges.lower - 1e-6) | (q > ranges.upper + 1e-6)
        if outside.any():
            i = outside.argmax()
            joint = robot.tree.axes[i]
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
