"""A link's way through many poses: straight lines with blended corners, timed to the limits."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from taming.algebra.lie import pose_error
from taming.control.trajectories.payload import Payload
from taming.control.trajectories.reachability import subdivided
from taming.control.trajectories.retiming import JointPath, Retimer, require_driven
from taming.control.trajectories.tool_paths import STRAY, ToolPath
from taming.control.trajectories.trajectory import Motion
from taming.dynamics.compiled import Dynamics
from taming.errors import InputError, TooLargeError
from taming.kinematics.inverse import checked_targets, inverse_kinematics
from taming.model.joint_values import PerJoint
from taming.support.arguments import Array, non_negative, positive, real_array

_LEVER = 0.3  # [m]. A turn is as long as the arc that it cuts at this radius.
_SPACING, _MOST_KNOTS = 0.015, 20_000  # [m] between two knots of the joints' spline.
_SAME = 1e-7  # [m]. Poses that are closer are one, and so are two directions.
_REFINEMENTS = 8


def tool_trajectory(
    dynamics: Dynamics,
    link: str,
    q0: PerJoint,
    poses: Iterable[ArrayLike],
    *,
    tool_speed: float | None = None,
    turn_speed: float | None = None,
    blend: ArrayLike = 0.0,
    keep_orientation: bool = True,
    max_speed: PerJoint | None = None,
    max_acceleration: PerJoint | None = None,
    torque_share: float = 1.0,
    torque_limits: PerJoint | None = None,
    payload: Payload | None = None,
) -> Motion:
    """Move `link` from where it is at `q0` through `poses`, as fast as the limits allow.

    From one pose to the next it goes straight, and turns evenly about one axis, the shorter way.
    Its `times` are the start, and when it comes nearest to each pose. The arguments from
    `max_speed` on are those of `fastest_trajectory`.

    Args:
        poses: Each is a 4 × 4 pose in the world, or a point, which keeps the orientation before it.
        tool_speed: The link's speed [m/s], wherever the joints' limits allow that much.
        turn_speed: The same for its rate of turning [rad/s].
        blend: How far before and after a corner it may leave the lines, to round that corner [m]:
            one value, or one for each pose but the last. At most half of a line is given up.
            With zero it stops at the corner.
        keep_orientation: If false, the orientation is free, and `poses` must be points.

    Raises:
        InputError: Where the path leaves the robot's reach or meets a singularity.
    """
    tool = ToolPath(dynamics, link, q0, keep_orientation)
    retimer = Retimer.of(
        dynamics, max_speed, max_acceleration, torque_limits, torque_share, payload
    )
    turn, pace = (
        math.inf if x is None else positive(x, name)
        for x, name in ((turn_speed, "turn_speed"), (tool_speed, "tool_speed"))
    )
    X = _checked_poses(tool.X0, poses, keep_orientation)
    route = _Route.through(X, _checked_blends(blend, len(X) - 2))
    path = _joint_path(tool.dynamics, link, tool, route, keep_orientation)

    def shares(q: Array, qd: Array) -> Array:
        V = np.vecdot(dynamics.jacobian(q, link), qd[..., None, :])
        turning, moving = (np.linalg.norm(x, axis=-1) for x in (V[..., :3], V[..., 3:]))
        return np.asarray(np.maximum(turning / turn, moving / pace))

    return retimer.fastest(path, route.waypoints, route.stops, shares)


def _checked_poses(X0: Array, poses: Iterable[ArrayLike], oriented: bool) -> Array:
    """Return the start and the poses after it, as (N, 4, 4)."""
    X = [X0]
    for number, pose in enumerate(poses if isinstance(poses, Iterable) else [poses], start=1):
        if (shape := real_array(pose, f"Pose {number}").shape) not in ((3,), (4, 4)):
            raise InputError(
                f"Pose {number} has shape {shape}. Give a list, of points (3,) or poses (4, 4)."
            )
        (given,), turns, _ = checked_targets(pose, f"Pose {number}")
        if turns and not oriented:
            raise InputError(
                f"Pose {number} has an orientation, but keep_orientation is false. Give its point."
            )
        if not turns:
            given[:3, :3] = X[-1][:3, :3]
        X.append(given)
    if len(X) == 1:
        raise InputError("There are no poses. Give at least one, for the link to go to.")
    return np.array(X)


def _checked_blends(blend: ArrayLike, corners: int) -> Array:
    blends = real_array(blend, "blend")
    if blends.shape not in ((), (corners,)):
        raise InputError(f"blend must be one number, or {corners}: one for each pose but the last.")
    for value in blends.flat:
        non_negative(value, "blend")
    return np.full(corners, blends)


@dataclass(frozen=True, eq=False)
class _Route:
    """Lines from pose to pose, by the length s along them. In a blend, the progress along the next
    line grows as that along the last one fades, which makes a parabola.

    Attributes:
        X, s, radii: Each corner's pose, its s, and half the length of its blend.
        twists: Each line's rotation vector and translation, for a unit of s.
        waypoints: The s of each pose that was given, repeated ones too.
    """

    X: Array
    s: Array
    radii: Array
    twists: Array
    waypoints: Array
    stops: list[float]

    @classmethod
    def through(cls, X: Array, blends: Array) -> Self:
        steps = pose_error(X[:-1], X[1:])
        angles, distances = (np.linalg.norm(x, axis=1) for x in np.hsplit(steps, 2))
        lengths = np.maximum(distances, _LEVER * angles)
        if not (moves := lengths > _SAME).any():
            raise InputError("The link is already at every one of the poses. Move one.")
        waypoints, kept = np.append(0, np.cumsum(lengths * moves)), np.append(True, moves)
        X, s = X[kept], waypoints[kept]
        lengths = np.diff(s)
        twists = pose_error(X[:-1], X[1:]) / lengths[:, None]
        radii = np.minimum.reduceat(np.pad(blends, 1), np.flatnonzero(kept))
        radii[1:-1] = np.minimum(radii[1:-1], np.minimum(lengths[:-1], lengths[1:]) / 2)
        before, after = twists[:-1], twists[1:]
        is_straight = np.abs(after - before).max(axis=1, initial=0) < 10 * _SAME
        turns_back = np.abs(after + before).max(axis=1, initial=0) < 10 * _SAME
        radii[1:-1][is_straight | turns_back | (radii[1:-1] < 10 * _SAME)] = 0
        stops = s[1:-1][(radii[1:-1] == 0) & ~is_straight]
        return cls(X, s, radii, twists, waypoints, stops.tolist())

    def knots(self) -> Array:
        """Return values of s that lie close together, with each place where the curvature jumps."""
        breaks = np.unique([self.s - self.radii, self.s, self.s + self.radii])
        breaks = breaks[np.append(True, np.diff(breaks) > _SAME / 2) | np.isin(breaks, self.s)]
        counts = np.ceil(np.diff(breaks) / _SPACING)
        if counts.sum() > _MOST_KNOTS:
            raise TooLargeError(
                f"This path is {self.s[-1]:.4g} m long, and needs {counts.sum():.4g} knots, past "
                f"the limit of {_MOST_KNOTS:,}. Give metres, or plan it in parts and join those."
            )
        return subdivided(breaks, counts)

    def at(self, s: Array) -> Array:
        """Return the poses, (N, 4, 4)."""
        from scipy.spatial.transform import Rotation

        k = np.searchsorted((self.s[:-1] + self.s[1:]) / 2, s)  # The nearest corner.
        past, radius = s - self.s[k], self.radii[k]
        rounded = np.maximum(radius - np.abs(past), 0) ** 2 / (4 * np.maximum(radius, _SAME))
        ahead = np.maximum(past, 0) + rounded
        twists, X = np.pad(self.twists, ((1, 1), (0, 0)), "edge"), self.X[k]
        for step in (twists[k] * (past - ahead)[:, None], twists[k + 1] * ahead[:, None]):
            X[:, :3, :3] = Rotation.from_rotvec(step[:, :3]).as_matrix() @ X[:, :3, :3]
            X[:, :3, 3] += step[:, 3:]
        return X


def _joint_path(
    dynamics: Dynamics, link: str, tool: ToolPath, route: _Route, oriented: bool
) -> JointPath:
    """Return q(s) along the route. A piece that strays from it is halved, until none does."""
    s = route.knots()
    q = tool.solve(route.at(s), s / s[-1])
    require_driven(dynamics, q[0])
    for _ in range(_REFINEMENTS):
        path = _hermite(dynamics, link, route, s, q, oriented)
        inner = s[:-1] + np.array([[0.25], [0.5], [0.75]]) * np.diff(s)
        stray = tool.stray(path(inner.ravel()), route.at(inner.ravel())).reshape(3, -1).max(axis=0)
        if dynamics.robot.loops:
            stray += np.abs(dynamics.loop_gaps(path(inner[1]))[..., 0]).max(axis=1)
        if not len(bad := np.flatnonzero(stray > STRAY / 10)):
            return path
        middles, X = inner[1, bad], route.at(inner[1, bad])
        targets, guesses = X if oriented else X[:, :3, 3], (q[bad] + q[bad + 1]) / 2
        found = inverse_kinematics(dynamics, link, targets, guesses, tol=1e-12, restart=False)
        s, q = np.insert(s, bad + 1, middles), np.insert(q, bad + 1, found.q, axis=0)
    raise tool.jump_at(inner[1, stray.argmax()] / s[-1])


def _hermite(
    dynamics: Dynamics, link: str, route: _Route, s: Array, q: Array, oriented: bool
) -> JointPath:
    """Return cubic pieces whose tangents move the link along the route, and keep loops closed.

    Where that leaves a choice, a tangent is the one nearest to the neighbouring knots' slope.
    """
    from scipy.interpolate import PPoly

    h, stops, rows = np.diff(s)[:, None], np.isin(s, route.stops), slice(0 if oriented else 3, 6)
    slopes, J = np.diff(q, axis=0) / h, dynamics.jacobian(q, link)[:, rows]
    if dynamics.robot.loops:
        J = np.hstack([J, dynamics.loop_gaps(q)[..., 1:]])
    through, inverse = np.gradient(q, s, axis=0), np.linalg.pinv(J, 1e-9)
    ends = []
    for knots, side in ((slice(None, -1), 1), (slice(1, None), -1)):
        # A one-sided difference of the second order is exact on a parabola.
        here, near, far = (route.at(s[knots] + side * k * 1e-3 * h[:, 0]) for k in range(3))
        V = (4 * pose_error(here, near) - pose_error(here, far))[:, rows] / (side * 2e-3 * h)
        guess = np.where(stops[knots, None], slopes, through[knots])
        miss = np.pad(V, ((0, 0), (0, J.shape[1] - V.shape[1]))) - np.vecdot(
            J[knots], guess[:, None]
        )
        ends.append(guess + np.vecdot(inverse[knots], miss[:, None]))
    v0, v1 = ends
    return PPoly([(v0 + v1 - 2 * slopes) / h**2, (3 * slopes - 2 * v0 - v1) / h, v0, q[:-1]], s)
