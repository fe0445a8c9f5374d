"""Straight lines and circles of a link, as joint trajectories, which any controller can follow."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from taming.algebra.lie import pose_error
from taming.control.poses import closed_pose
from taming.control.trajectories.payload import Payload
from taming.control.trajectories.sizing import warn_of_overload
from taming.control.trajectories.trajectory import MotionLimits, Spline
from taming.dynamics.compiled import Dynamics, require_compiled
from taming.errors import InputError
from taming.kinematics.inverse import inverse_kinematics
from taming.model.joint_values import PerJoint
from taming.support.arguments import Array, point, positive

ToolCurve: TypeAlias = Callable[
    [Array], Array
]  # From shares of the way, (N, 1), to points, (N, 3).

MAX_TURNS = 50
_KNOTS = 120  # On a line, or on each turn of a circle.
_PROBES = 24  # Points of the rest of a path that was lost, whose reach is looked into.
STRAY = 1e-5  # [m or rad]. How far from the curve the spline may be, half-way between two knots.


def line_trajectory(
    dynamics: Dynamics,
    link: str,
    q0: PerJoint,
    to: ArrayLike,
    duration: float | None = None,
    *,
    keep_orientation: bool = True,
    max_speed: PerJoint | None = None,
    max_acceleration: PerJoint | None = None,
    payload: Payload | None = None,
) -> Spline:
    """Move `link` in a straight line, from where it is at `q0` to the point `to` in the world.

    It starts and ends at rest. The other arguments are those of `joint_trajectory`.

    Raises:
        InputError: Where the path leaves the robot's reach, and by how much.
    """
    path = ToolPath(dynamics, link, q0, keep_orientation)
    way = point(to, "to") - path.start
    if duration is None and math.hypot(*way) < 1e-9:
        raise InputError(f"{link!r} is already at the line's end. Move that, or give a duration.")
    pace = MotionLimits.of(dynamics.robot, max_speed, max_acceleration)
    motion = pace.timed(path.along(lambda s: path.start + s * way, _KNOTS), duration)
    motion = replace(motion, _payload=payload)
    warn_of_overload(dynamics, motion)
    return motion


def circle_trajectory(
    dynamics: Dynamics,
    link: str,
    q0: PerJoint,
    center: ArrayLike,
    normal: ArrayLike,
    duration: float | None = None,
    *,
    turns: float = 1.0,
    keep_orientation: bool = True,
    max_speed: PerJoint | None = None,
    max_acceleration: PerJoint | None = None,
    payload: Payload | None = None,
) -> Spline:
    """Carry `link`, from where it is at `q0`, around the axis through `center` along `normal`.

    It goes by the right-hand rule, for any part or number of `turns`. See `line_trajectory`.
    """
    path, axis = ToolPath(dynamics, link, q0, keep_orientation), point(normal, "normal")
    if not axis.any():
        raise InputError("normal has zero length. Give the direction of the circle's axis.")
    if positive(turns, "turns") > MAX_TURNS:
        raise InputError(f"{turns:g} turns are past the limit of {MAX_TURNS}. Ask for fewer.")
    axis /= math.hypot(*axis)
    across = np.cross(axis, path.start - point(center, "center"))
    radius = np.cross(across, axis)
    if math.hypot(*radius) < 1e-9:
        raise InputError(f"{link!r} starts on the circle's axis. Move the center away from it.")

    def curve(s: Array) -> Array:
        angle = 2 * math.pi * turns * s
        return np.asarray(path.start + (np.cos(angle) - 1) * radius + np.sin(angle) * across)

    pace = MotionLimits.of(dynamics.robot, max_speed, max_acceleration)
    motion = pace.timed(path.along(curve, math.ceil(_KNOTS * max(turns, 1))), duration)
    motion = replace(motion, _payload=payload)
    warn_of_overload(dynamics, motion)
    return motion


class ToolPath:
    """Finds the joints' way along a link's path, each pose from the one before it."""

    def __init__(self, dynamics: Dynamics, link: str, q0: PerJoint, oriented: bool) -> None:
        if require_compiled(dynamics, "A path").formulation.dtype != "float64":
            dynamics = dynamics.reformulated(dtype="float64")
        self.dynamics, self._link, self._oriented = dynamics, link, oriented
        dynamics.robot.require_one_axis_joints("A tool's path")
        self._q0 = closed_pose(dynamics, q0, "q0", dynamics.robot.home)
        self.X0 = dynamics.pose(self._q0, link)
        self.start = self.X0[:3, 3]

    def along(self, curve: ToolCurve, pieces: int) -> Spline:
        """Follow `curve` in one second, with the least jerk along it."""
        from scipy.interpolate import make_interp_spline

        t = np.linspace(0, 1, 2 * pieces + 1)
        shares = t**3 * (10 - 15 * t + 6 * t**2)
        poses = np.tile(self.X0, (len(t), 1, 1))
        poses[:, :3, 3] = curve(shares[:, None])
        q = self.solve(poses[::2], shares[::2])
        at_rest = [(order, np.zeros(len(self._q0))) for order in (1, 2)]
        smooth = make_interp_spline(t[::2], q, k=5, bc_type=(at_rest, at_rest))
        spline = Spline.through(t[::2], q, smooth(t[::2], 1), smooth(t[::2], 2))
        if (stray := self.stray(spline.at(t).q, poses)).max() > STRAY:
            raise self.jump_at(shares[stray.argmax()])
        return spline

    def stray(self, q: Array, poses: Array) -> Array:
        """Return how far from each of `poses` the link is [m or rad]."""
        errors = pose_error(self.dynamics.pose(q, self._link), poses)
        return np.asarray(np.abs(errors[:, 0 if self._oriented else 3 :]).max(axis=1))

    def jump_at(self, share: float) -> InputError:
        return InputError(
            f"At {share:.0%} of its way, the path of {self._link!r} meets a singularity or a "
            "joint's limit, where the joints would have to jump. "
            "Move the path, or start from another pose."
        )

    def solve(self, poses: Array, shares: Array) -> Array:
        """Return q for each of `poses`, which begin with X0 and lie at these shares of the way."""
        q, targets = [self._q0], poses if self._oriented else poses[:, :3, 3]
        for target, share in zip(targets[1:], shares[1:], strict=True):
            found = inverse_kinematics(
                self.dynamics, self._link, target, q[-1], tol=1e-12, restart=False
            )
            if max(found.position_error, found.orientation_error) > 1e-9:
                ahead = np.linspace(len(q), len(targets) - 1, _PROBES).round().astype(int)
                raise InputError(self._lost(targets[np.unique(ahead)], share))
            q.append(found.q)
        return np.array(q)

    def _lost(self, targets: Array, share: float) -> str:
        anyhow = inverse_kinematics(self.dynamics, self._link, targets, self._q0)
        free = " Or set keep_orientation to false." if self._oriented else ""
        cause = "a singularity or a joint's limit stops it, though other poses reach each point"
        if not anyhow.reached.all():
            cause = f"it is out of reach, by up to {anyhow.gap}"
        return (
            f"{self._link!r} cannot follow the path past {share:.0%} of its way: {cause}. "
            f"Move the path, or start from another pose.{free}"
        )
