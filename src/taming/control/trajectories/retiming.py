"""The fastest motion along a given path of the joints, within speed, acceleration and torque."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from taming.control.trajectories.payload import Payload, loaded
from taming.control.trajectories.reachability import grid_times, squared_speeds, subdivided
from taming.control.trajectories.sizing import follows_its_motors, needed_torque
from taming.control.trajectories.trajectory import Motion, MotionLimits, Setpoint
from taming.dynamics.compiled import Dynamics
from taming.errors import InputError, TooLargeError
from taming.model.joint import units
from taming.model.joint_values import PerJoint, spread_over_velocities, torque_bounds
from taming.support.arguments import Array, positive, real_array

JointPath: TypeAlias = Any  # A `scipy.interpolate.PPoly`: `path(s, k)` is q's k-th derivative.
SpeedShares: TypeAlias = Callable[[Array, Array], Array]  # Of q and q̇: a speed over its limit.

_CELLS, _CELLS_PER_RADIAN, _MOST_VALUES = 1000, 40, 1_000_000  # The last is cells times joints.
_MARGIN = 2e-4  # The share of each limit that is left for what happens between two checks.
# Where in each cell the result is checked. The ends are inside it, since a path may bend at a knot.
_CHECKS = np.linspace(1e-6, 1 - 1e-6, 5)[:, None]
_HALVINGS = 6  # Of the cells beside a stop, where a slow motion gains all its speed.
_ROUNDS = 60


@dataclass(frozen=True, eq=False, repr=False)
class TimedPath(Motion):
    """A path q(s), along which s̈ is constant in each cell of a grid. Its acceleration jumps.

    Attributes:
        _x, _t: ṡ² and the time at each point of the grid `_s`.
    """

    times: Array
    _path: JointPath
    _s: Array
    _x: Array
    _t: Array
    _payload: Payload | None = None

    @property
    def duration(self) -> float:
        return float(self._t[-1])

    def at(self, t: ArrayLike) -> Setpoint:
        given = real_array(t, "t")
        within = np.clip(given, 0, self.duration)
        i = np.searchsorted(self._t[1:-1], within, side="right")
        sdd = (self._x[i + 1] - self._x[i]) / (2 * (self._s[i + 1] - self._s[i]))
        since, entry = within - self._t[i], np.sqrt(self._x[i])
        s = self._s[i] + since * (entry + sdd * since / 2)
        s = np.minimum(s, np.nextafter(self._s[i + 1], 0))  # It stays on this side of a corner.
        q, tangent, bend = (self._path(s, k) for k in range(3))
        moving = (given >= 0) & (given < self.duration)
        sd, sdd = ((x * moving)[..., None] for x in (entry + sdd * since, sdd))
        return Setpoint(t, q, tangent * sd, tangent * sdd + bend * sd**2)


@dataclass(frozen=True, eq=False)
class Retimer:
    """Times paths to a robot's limits. `torque` is what each joint may use, and `dynamics` are
    those with the payload.
    """

    dynamics: Dynamics
    limits: MotionLimits
    torque: Array
    payload: Payload | None

    @classmethod
    def of(
        cls,
        dynamics: Dynamics,
        max_speed: PerJoint | None,
        max_acceleration: PerJoint | None,
        torque_limits: PerJoint | None,
        torque_share: float,
        payload: Payload | None,
    ) -> Self:
        robot = dynamics.robot
        robot.require_one_axis_joints("Timing a path")
        if positive(torque_share, "torque_share") > 1:
            raise InputError(
                f"torque_share is {torque_share:g}, but is a share of the limits: give at most 1. "
                "For stronger motors, give torque_limits."
            )
        limits = MotionLimits.of(robot, max_speed, max_acceleration)
        torque = torque_share * torque_bounds(robot, torque_limits)
        torque = spread_over_velocities(robot, torque, math.inf)
        return cls(loaded(dynamics, payload), limits, torque, payload)

    def fastest(
        self,
        path: JointPath,
        waypoints: Array,
        stops: Sequence[float] = (),
        shares: SpeedShares | None = None,
    ) -> TimedPath:
        """Return the fastest motion along `path`, from rest to rest.

        The limits are imposed at the grid's points. Each round then takes from a cell's limits what
        the motion bulges by inside it, and evaluates friction at the speeds last found.

        Args:
            waypoints: The values of s whose `times` the result has.
            stops: The knots at which the path has a corner.
        """
        s = _grid(path, stops)
        if any(body.joint.drive.coulomb != 0 for body in self.dynamics.robot.tree.bodies):
            s = _with_reversals(s, path)
        curve = [path(s[:-1] + _CHECKS * np.diff(s), k) for k in range(3)]
        pace = self._speeds(curve[0], curve[1], shares)
        q, tangent, bend = (x[[0, -1]] for x in curve)
        self._require_a_limit(tangent)
        rest = np.zeros_like(q)
        held = self._efforts(q, rest, rest)
        self._require_holding(held[[0, 1], [0, -1]], s[[0, -1]])
        a = self._efforts(q, rest, tangent) - held
        c = self._efforts(q, 1e-9 * tangent, rest)  # Dry friction acts at any speed.
        room, speed_room = np.full_like(a[0], 1 - _MARGIN), np.full(len(s) - 1, 1 - _MARGIN)
        x, last, passes = np.full(len(s), 1e4), math.inf, ~np.isin(s, stops)
        for _ in range(_ROUNDS):
            # The chord through the last speed is exact there, whatever the law of friction.
            near = np.array([x[:-1], x[1:]])
            near = np.where(near > 0, near, near[::-1])[..., None]
            b = (self._efforts(q, tangent * np.sqrt(near), bend * near) - c) / near
            first, second = (speed_room / np.maximum(pace[[0, -1]], 1e-30)) ** 2
            ceiling = np.minimum(np.append(first, 0), np.append(0, second)) * passes
            x = squared_speeds(s, np.array([a, b, c]), room, ceiling)
            if not (x[:-1] + x[1:]).all():
                break
            t, rates = grid_times(s, x), np.sqrt(x[:-1] * (1 - _CHECKS) + x[1:] * _CHECKS)
            sd, sdd = rates[..., None], (np.diff(x) / (2 * np.diff(s)))[:, None]
            efforts = self._efforts(curve[0], curve[1] * sd, curve[1] * sdd + curve[2] * sd**2)
            efforts, speeds = np.abs(efforts), pace * rates
            if max(efforts.max(), speeds.max()) < 1 - _MARGIN / 2 and t[-1] > last * (1 - _MARGIN):
                return TimedPath(np.interp(waypoints, s, t), path, s, x, t, self.payload)
            room, speed_room = _tightened(room, efforts), _tightened(speed_room, speeds)
            last = t[-1]
        self._require_holding(c[0], s, 1 - 10 * _MARGIN)
        raise InputError(
            "No timing of this path keeps within the limits. Smooth the path, or check that the "
            "robot's force elements are continuous."
        )

    def _efforts(self, q: Array, qd: Array, qdd: Array) -> Array:
        """Return each torque and then each acceleration that has a limit, as shares of those."""
        tau, limit = needed_torque(self.dynamics, q, qd, qdd), self.limits.acceleration
        return np.concatenate([tau / self.torque, (qdd / limit)[..., np.isfinite(limit)]], axis=-1)

    def _speeds(self, q: Array, qd: Array, shares: SpeedShares | None) -> Array:
        """Return the greatest speed, as a share of its limit."""
        joints = (np.abs(qd) / self.limits.speed).max(axis=-1)
        return np.asarray(joints if shares is None else np.maximum(joints, shares(q, qd)))

    def _require_a_limit(self, tangent: Array) -> None:
        limited = np.isfinite(self.torque) | np.isfinite(self.limits.acceleration)
        if not tangent[..., limited].any():
            raise InputError(
                "Nothing bounds the acceleration: no joint that moves has a torque limit. "
                "Give max_acceleration or torque_limits."
            )

    def _require_holding(self, efforts: Array, s: Array, most: float = 1 - _MARGIN) -> None:
        row, i = np.unravel_index(np.abs(efforts).argmax(), efforts.shape)
        if (share := abs(efforts[row, i])) > most:
            joint = self.dynamics.robot.tree.axes[i]
            unit, limit = units(joint).effort, self.torque[i]
            raise InputError(
                f"No speed makes this motion possible: at {s[row] / s[-1]:.0%} of its way, joint "
                f"{joint.name!r} needs {share * limit:.4g} {unit} just to bear the load, and may "
                f"use {limit:.4g} {unit}. "
                "Lighten the load, keep the path nearer to the base, or allow more torque."
            )


def require_driven(dynamics: Dynamics, q: Array) -> None:
    if not follows_its_motors(dynamics, q):
        raise InputError(
            f"{dynamics.robot.name!r} has more degrees of freedom than motors, so it cannot be "
            "made to follow a path. Use optimize_trajectory."
        )


def _tightened(room: Array, shares: Array) -> Array:
    """Take from each cell's room what the shares at its checks exceed those at its ends by."""
    bulge = shares.max(axis=0) - np.maximum(shares[0], shares[-1])
    return np.asarray(np.clip(1 - _MARGIN - 1.2 * bulge, room / 2, room))


def _with_reversals(s: Array, path: JointPath) -> Array:
    """Add the places where a joint turns back, since its dry friction jumps there."""
    for roots in path.derivative().roots(discontinuity=False, extrapolate=False):
        roots = roots[np.diff(roots, prepend=0) > 1e-7]  # A joint that stands still gives NaN.
        i = np.clip(np.searchsorted(s, roots), 1, len(s) - 1)
        s = np.union1d(s, roots[np.minimum(roots - s[i - 1], s[i] - roots) > 1e-7])
    return s


def _grid(path: JointPath, stops: Sequence[float]) -> Array:
    """Return the path's knots, with more points between those where it is long or turns much."""
    spans = np.diff(path.x)
    tangents = path(path.x[:-1] + np.linspace(1e-6, 1 - 1e-6, 9)[:, None] * spans, 1)
    size = np.linalg.norm(tangents, axis=-1).mean(axis=0)
    turn = np.linalg.norm(np.diff(tangents, axis=0), axis=-1).sum(axis=0) / np.maximum(size, 1e-9)
    counts = np.ceil(_CELLS * spans / spans.sum() + _CELLS_PER_RADIAN * turn)
    if counts.sum() * tangents.shape[-1] > _MOST_VALUES:
        raise TooLargeError(
            f"Timing this path takes {counts.sum():,.0f} cells for {tangents.shape[-1]} joints, "
            f"past the limit of {_MOST_VALUES:,} cells times joints. If its points are noisy, "
            "smooth them. Otherwise time it in parts, and join those with +."
        )
    s = subdivided(path.x, counts)
    rests = np.flatnonzero(np.isin(s, [s[0], *stops, s[-1]]))
    shares = 0.5 ** np.arange(1, _HALVINGS + 1)[:, None]
    after, before = (
        s[i] + shares * (s[i + k] - s[i]) for i, k in ((rests[:-1], 1), (rests[1:], -1))
    )
    return np.unique(np.concatenate([s, after.ravel(), before.ravel()]))
