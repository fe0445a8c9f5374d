"""The trajectory protocol, motions that join, and quintic splines with limits on their speed."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np
from numpy.polynomial.polynomial import polyder, polyval
from numpy.typing import ArrayLike

from taming.control.trajectories.payload import Payload
from taming.errors import InputError
from taming.model.joint_values import PerJoint, bounds
from taming.model.ranges import JointRanges
from taming.model.robot import Robot
from taming.model.space import Space
from taming.support.arguments import Array, positive, real_array

_JOINT = 1e-5  # [rad or m, and per second]. How far apart two motions may be where they join.

# From (q0, v0, a0, q1 − q0, v1, a1) to the coefficients of 1, s, ... s⁵, for s from 0 to 1.
_HERMITE = np.array(
    [
        [1, 0, 0, 0, 0, 0],
        [0, 1, 0, 0, 0, 0],
        [0, 0, 0.5, 0, 0, 0],
        [0, -6, -1.5, 10, -4, 0.5],
        [0, 8, 1.5, -15, 7, -1],
        [0, -3, -0.5, 6, -3, 0.5],
    ]
)


class Setpoint(NamedTuple):
    """The goal at the time `t` [s]: position [rad or m], velocity and acceleration, each (n,)."""

    t: Any
    q: Array
    qd: Array
    qdd: Array


@runtime_checkable
class Trajectory(Protocol):
    """A motion of the joints that starts at t = 0. A run may outlast its `duration` [s]."""

    @property
    def duration(self) -> float: ...

    def at(self, t: ArrayLike) -> Setpoint:
        """Return arrays of shape (n,) for one time, and of shape (N, n) for N times."""


@dataclass(frozen=True, eq=False)
class Rest:
    """A trajectory that stays at one pose."""

    q: Array
    duration: float = 0.0
    quaternions: int = 0  # Each makes q longer than q̇ by one entry.

    @classmethod
    def of(cls, robot: Robot, q: Array) -> Self:
        return cls(q, quaternions=len(robot.space.quaternion_joints))

    def at(self, t: ArrayLike) -> Setpoint:
        qd, qdd = np.zeros((2, *np.shape(t), len(self.q) - self.quaternions))
        return Setpoint(t, np.full((*np.shape(t), len(self.q)), self.q), qd, qdd)


class Motion(ABC):
    """A planned trajectory. `first + second` is one after the other, and `sum` joins many.

    Attributes:
        times: When it passes each of its waypoints [s], from 0 to `duration`.
    """

    times: Array
    _payload: Payload | None = None

    @property
    @abstractmethod
    def duration(self) -> float:
        """[s]."""

    @abstractmethod
    def at(self, t: ArrayLike) -> Setpoint:
        """Return arrays of shape (n,) for one time, and of shape (N, n) for N times."""

    @property
    def end(self) -> Array:
        """The last pose, from which a further motion can start."""
        return self.at(self.duration).q

    def payload_at(self, t: float) -> Payload | None:
        """Return what is carried at the time `t` [s]. After the end, the last payload stays."""
        return payloads(self)[int(leg_numbers(self, real_array(t, "t")))]

    def __add__(self, other: Trajectory) -> "Motion":
        return Chain.of(self, other) if isinstance(other, Trajectory) else NotImplemented

    def __radd__(self, other: Trajectory | int) -> "Motion":
        if isinstance(other, Trajectory):
            return Chain.of(other, self)
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __repr__(self) -> str:
        return f"<Trajectory of {len(self.end)} joints over {self.duration:.6g} s>"


def legs(trajectory: Trajectory) -> tuple[Trajectory, ...]:
    """Return the motions that were joined into `trajectory`, or else itself alone."""
    return trajectory._legs if isinstance(trajectory, Chain) else (trajectory,)


def payloads(trajectory: Trajectory) -> list[Payload | None]:
    """Return what is carried during each of the `legs`."""
    return [leg._payload if isinstance(leg, Motion) else None for leg in legs(trajectory)]


def leg_starts(trajectory: Trajectory) -> Array:
    """Return when each of the `legs` begins [s]. That instant belongs to it."""
    return np.cumsum([0.0, *(leg.duration for leg in legs(trajectory)[:-1])])


def leg_numbers(trajectory: Trajectory, t: Array) -> Any:
    return np.searchsorted(leg_starts(trajectory)[1:], t, side="right")


@dataclass(frozen=True, eq=False, repr=False)
class Chain(Motion):
    """Motions one after another."""

    _legs: tuple[Trajectory, ...]

    @classmethod
    def of(cls, first: Trajectory, second: Trajectory) -> Self:
        last = legs(first)[-1]
        end, start = last.at(np.array([last.duration])), second.at(np.zeros(1))
        if np.shape(end.q) != np.shape(start.q):
            raise InputError(f"{first!r:.60} and {second!r:.60} are not motions of one robot.")
        for name, cure in (("q", "at first.end"), ("qd", "at the first one's last speed")):
            gaps = np.abs(np.subtract(getattr(start, name), getattr(end, name)))
            if not gaps.max() <= _JOINT:
                raise InputError(
                    f"The motions do not join: {name}[{gaps.argmax()}] would jump by "
                    f"{gaps.max():.3g} at t = {first.duration:.6g} s. Start the second {cure}."
                )
        return cls((*legs(first), *legs(second)))

    @property
    def duration(self) -> float:
        return float(leg_starts(self)[-1] + self._legs[-1].duration)

    @cached_property
    def times(self) -> Array:  # type: ignore[override]
        own = (x.times[1:] if isinstance(x, Motion) else [x.duration] for x in self._legs)
        return np.concatenate([[0.0], *map(np.add, leg_starts(self), own)])

    def at(self, t: ArrayLike) -> Setpoint:
        flat, starts = real_array(t, "t").ravel(), leg_starts(self)
        numbers, first = leg_numbers(self, flat), self._legs[0].at(np.zeros(1))
        arrays = [np.empty((len(flat), np.shape(x)[-1])) for x in first[1:]]
        at_end = flat == self.duration
        for i in np.unique(numbers):
            rows, motion = numbers == i, self._legs[i]
            since = flat[rows] - starts[i]
            # The subtraction must not round the end of the motion to just before it.
            since = np.where(at_end[rows], motion.duration, since)
            for array, values in zip(arrays, motion.at(since)[1:], strict=True):
                array[rows] = values
        return Setpoint(t, *(x.reshape(*np.shape(t), x.shape[-1]) for x in arrays))


@dataclass(frozen=True, eq=False, repr=False)
class Spline(Motion):
    """A trajectory with continuous acceleration, which rests before its start and after its end.

    Attributes:
        times: When each piece begins, and when the last one ends [s].
        coefficients: (6, pieces, n), of the powers of the time within a piece, scaled to [0, 1].
    """

    times: Array
    coefficients: Array
    _space: Space | None = None  # Set for a robot whose ball and floating joints stay as they are.
    _payload: Payload | None = field(default=None, kw_only=True)

    @classmethod
    def through(cls, times: Array, q: Array, qd: Array, qdd: Array) -> Self:
        h = np.diff(times)[:, None]
        first, last = (q[:-1], h * qd[:-1], h**2 * qdd[:-1]), (h * qd[1:], h**2 * qdd[1:])
        return cls(times, np.tensordot(_HERMITE, [*first, np.diff(q, axis=0), *last], axes=1))

    @property
    def duration(self) -> float:
        return float(self.times[-1])

    def at(self, t: ArrayLike) -> Setpoint:
        """Return arrays of shape (n,) for one time, and of shape (N, n) for N times."""
        within = np.clip(real_array(t, "t"), 0, self.duration)
        piece = np.searchsorted(self.times[1:-1], within, side="right")
        h = (self.times[piece + 1] - self.times[piece])[..., None]
        s, c = (within - self.times[piece])[..., None] / h, self.coefficients[:, piece]
        q, qd, qdd = (polyval(s, polyder(c, k), tensor=False) / h**k for k in range(3))
        moving = ((within > 0) & (within < self.duration))[..., None]
        return Setpoint(t, q, self._per_velocity(qd * moving), self._per_velocity(qdd * moving))

    def _per_velocity(self, rates: Array) -> Array:
        return rates if self._space is None else self._space.per_velocity(rates, 0.0)

    def peaks(self, order: int) -> Array:
        """Return the largest size of that derivative, for each piece and joint."""
        c = polyder(self.coefficients, order)
        s = np.linspace(0, 1, 9)[:, None, None] + np.zeros_like(c[0])
        for _ in range(6):  # Newton's method, toward the extreme nearest to each point of a grid.
            slope, bend = (polyval(s, polyder(c, k)[:, None], tensor=False) for k in (1, 2))
            s = np.clip(s - np.clip(slope / np.where(bend == 0, np.inf, bend), -0.1, 0.1), 0, 1)
        inner = np.abs(polyval(s, c[:, None], tensor=False)).max(axis=0)
        largest = np.max([inner, np.abs(c[0]), np.abs(c.sum(axis=0))], axis=0)
        return np.asarray(largest / np.diff(self.times)[:, None] ** order)


@dataclass(frozen=True, eq=False)
class MotionLimits:
    """How fast a robot's joints may go. Infinity is no limit."""

    robot: Robot
    speed: Array
    acceleration: Array

    @classmethod
    def of(cls, robot: Robot, speed: PerJoint | None, acceleration: PerJoint | None) -> Self:
        speeds = bounds(robot, speed, "max_speed", JointRanges.of(robot).speed)
        return cls(robot, speeds, bounds(robot, acceleration, "max_acceleration", math.inf))

    def stretches(self, spline: Spline) -> Array:
        """Return by how much each piece must be slowed: (speed or acceleration, pieces, n)."""
        speeds, rates = (self.robot.space.per_velocity(spline.peaks(k), 0.0) for k in (1, 2))
        return np.array([speeds / self.speed, np.sqrt(rates / self.acceleration)])

    def timed(self, spline: Spline, duration: float | None) -> Spline:
        """Return the same path in `duration`, or else in the least time that the limits allow."""
        stretches = self.stretches(spline).max(axis=1)
        shortest = spline.duration * stretches.max()
        if duration is None and shortest == 0:
            raise InputError(
                "Nothing sets the pace: no joint that moves has a speed limit. "
                "Give a duration, max_speed or max_acceleration."
            )
        duration = shortest if duration is None else positive(duration, "duration")
        if duration < shortest * (1 - 1e-9):
            kind, joint = np.unravel_index(stretches.argmax(), stretches.shape)
            raise InputError(
                f"In {duration:g} s, joint {self.robot.space.velocity_names[joint]!r} would "
                f"pass its {('speed', 'acceleration')[kind]} limit of "
                f"{(self.speed, self.acceleration)[kind][joint]:.4g}. Give the motion at least "
                f"{math.ceil(shortest * 1000) / 1000:g} s, or raise "
                f"{('max_speed', 'max_acceleration')[kind]}."
            )
        return Spline(spline.times / spline.duration * duration, spline.coefficients)
