"""Plans identification experiments within the joints' position, speed and torque limits."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import null_space
from scipy.optimize import minimize

from taming.control.trajectories.trajectory import Setpoint
from taming.dynamics.base_parameters import base_parameters
from taming.dynamics.compiled import Dynamics, require_compiled
from taming.dynamics.regressor import drive_terms
from taming.errors import InputError
from taming.identification.problem import payload_only
from taming.identification.result import rms
from taming.model.joint_values import PerJoint, per_joint
from taming.model.ranges import JointRanges
from taming.model.world import World
from taming.support.arguments import Array, non_negative

# For a joint that turns, and for one that slides.
_SPEEDS = 2.0, 0.5  # Where the file states no limit.
_SPANS = math.pi / 2, 0.25

MAX_HARMONICS = 30
_ITERATIONS = 60
_PENALTY = 300.0
_STEP = 1e-6
_FULL = 0.9999
_ROOM = 0.2  # [m] The clearance to spare, beyond which none of its bound is used.

_CANDIDATES = 1000


@dataclass(frozen=True)
class ExperimentBounds:
    """Positions from `lower` to `upper`, around `start`, and the greatest speed and torque."""

    start: Array
    lower: Array
    upper: Array
    speed: Array
    torque: Array
    crowding: Callable[[Array], Array] | None = None  # The share of the clearance that is used up.

    @classmethod
    def of(
        cls, dynamics: Dynamics, q0: PerJoint | None, span: PerJoint | None, share: float
    ) -> "ExperimentBounds":
        """Take `share` of each limit, and of the way from `q0` to each end stop."""
        if not 0 < share <= 1:
            raise InputError(f"The share of the limits is {share:g}. Give one above 0, up to 1.")
        ranges = JointRanges.of(robot := require_compiled(dynamics, "An experiment").robot)
        robot.require_actuated_tree("An experiment")
        lower, upper, torque = ranges.lower, ranges.upper, ranges.effort
        middle, usual = np.mean(ranges.window(), axis=0), np.where(ranges.turns, *_SPANS)
        start = per_joint(robot, {} if q0 is None else q0, "q0", middle)
        reach = per_joint(robot, {} if span is None else span, "span", usual)
        speed = np.where(ranges.speed < math.inf, ranges.speed, np.where(ranges.turns, *_SPEEDS))
        held = np.abs(dynamics.gravity(start))
        for j, joint in enumerate(robot.tree.independent):
            if not (lower[j] < start[j] < upper[j] and reach[j] > 0):
                raise InputError(
                    f"Joint {joint.name!r} has no room to move both ways from {start[j]:g}. Start "
                    f"it between {lower[j]:g} and {upper[j]:g} with a span above 0, or lock it."
                )
            if held[j] >= 0.999 * share * torque[j]:
                raise InputError(
                    f"Joint {joint.name!r} needs {held[j]:.3g} just to hold q0, but may use only "
                    f"{share * torque[j]:.3g}. Start from another pose, or raise the share."
                )
        below, above = (np.minimum(share * room, reach) for room in (start - lower, upper - start))
        return cls(start, start - below, start + above, share * speed, share * torque)

    def kept_clear(
        self, dynamics: Dynamics, clearance: float | None, world: World | None
    ) -> "ExperimentBounds":
        """Return the bounds with one more, on the clearance, if either argument asks for it."""
        if clearance is None and world is None:
            return self
        least = non_negative(clearance or 0.0, "clearance")
        there = float(dynamics.clearance(self.start, world))
        if not there > least:
            raise InputError(
                f"At q0 the clearance is {1000 * there:.3g} mm, and must be more than "
                f"{1000 * least:.3g} mm. Start from another pose."
            )
        room = min(there - least, _ROOM)
        return replace(self, crowding=lambda q: 1 - (dynamics.clearance(q, world) - least) / room)

    def usage(self, q: Array, qd: Array, tau: Array) -> Array:
        """Return each position, speed and torque as a fraction of its bound."""
        room = np.where(q > self.start, self.upper, self.lower) - self.start
        shares = [(q - self.start) / room, abs(qd) / self.speed, abs(tau) / self.torque]
        return np.hstack([*shares, self.crowding(q)[:, None]] if self.crowding else shares)


@dataclass(frozen=True, eq=False)
class Excitation:
    """A Fourier series for each joint. Each period begins and ends at rest at `q0`.

    Attributes:
        coefficients: A row for each of sin kωt, and then for each of cos kωt − 1.
        condition: The condition number of the base regressor, with each column in units of its
            RMS over random states within the bounds.
    """

    q0: Array
    coefficients: Array
    period: float
    periods: int = 1
    condition: float = math.nan

    @property
    def duration(self) -> float:
        return self.period * self.periods

    def at(self, t: ArrayLike) -> Setpoint:
        """Return the state at `t`. After `duration`, that is rest."""
        waves = _waves(np.clip(t, 0, self.duration), self.period, len(self.coefficients) // 2)
        offset, qd, qdd = waves @ self.coefficients
        return Setpoint(t, self.q0 + offset, qd, qdd)


def excitation(
    dynamics: Dynamics,
    q0: PerJoint | None = None,
    *,
    span: PerJoint | None = None,
    share: float = 0.8,
    period: float = 10.0,
    periods: int = 1,
    harmonics: int = 6,
    drives: Iterable[str] = (),
    seed: int = 0,
    clearance: float | None = None,
    world: World | None = None,
) -> Excitation:
    """Return a periodic motion within the limits, optimised for the regressor's conditioning.

    Args:
        q0: Where it starts and ends. By default, the middle of each joint's range.
        span: How far each joint may move from `q0`. The default is π/2 rad, or 0.25 m.
        share: The part of the position, speed and torque limits that it may use.
        harmonics: The multiples of the frequency 1 / `period` in each joint's motion.
        drives: The drive terms that are to be fitted too.
        clearance: Keep the links this far from each other, and from `world` [m]. By default
            collisions are not checked, but with a `world` it is zero.
    """
    if not (0 < period < math.inf and periods >= 1 and 2 <= harmonics <= MAX_HARMONICS):
        raise InputError(
            f"An excitation needs a period above 0, at least one of them, and 2 to {MAX_HARMONICS} "
            f"harmonics, but has {periods} of {period:g} s with {harmonics}."
        )
    bounds, random = ExperimentBounds.of(dynamics, q0, span, share), np.random.default_rng(seed)
    bounds = bounds.kept_clear(dynamics, clearance, world)
    search = _Search(dynamics, drive_terms(drives), bounds, period, harmonics)
    start = search.within_bounds(random.normal(size=(2 * harmonics - 2) * len(bounds.start)))
    best = minimize(
        search.cost, start, jac=True, method="L-BFGS-B", options={"maxiter": _ITERATIONS}
    )
    x = search.within_bounds(best.x)
    condition = float(np.linalg.cond(np.vstack([*search.regressor(search.states(x))])))
    return Excitation(bounds.start, search.coefficients(x), period, periods, condition)


def _waves(t: ArrayLike, period: float, harmonics: int) -> Array:
    """Return the series' terms, and their first two derivatives, with shape (3, ..., terms)."""
    omega = math.tau / period * np.arange(1, harmonics + 1)
    phase = np.multiply.outer(t, omega)
    sin, cos = np.sin(phase), np.cos(phase)
    pairs = (sin, cos - 1), (omega * cos, -omega * sin), (-(omega**2) * sin, -(omega**2) * cos)
    return np.array([np.concatenate(pair, axis=-1) for pair in pairs])


class _Search:
    """The variables x are the coefficients that leave q̇ and q̈ at zero when t = 0."""

    def __init__(
        self,
        dynamics: Dynamics,
        drives: tuple[str, ...],
        bounds: ExperimentBounds,
        period: float,
        harmonics: int,
    ) -> None:
        self._dynamics, self._drives, self._bounds = dynamics, drives, bounds
        self._columns = base_parameters(dynamics, drives).columns
        gentle = np.tile(1 / np.arange(1, harmonics + 1), 2)  # Each term then moves equally fast.
        self._free = gentle[:, None] * null_space(_waves(0.0, period, harmonics)[1:] * gentle)
        self._size = np.minimum(bounds.upper - bounds.lower, bounds.speed * period / 2) / 10
        self._coarse, self._fine = (
            _waves((np.arange(count) + 0.5) * period / count, period, harmonics) @ self._free
            for count in (24 * harmonics, 400 * harmonics)
        )
        q, qd, qdd = np.random.default_rng(0).uniform(-1, 1, (3, 500, len(bounds.start)))
        q = bounds.lower + (q + 1) / 2 * (bounds.upper - bounds.lower)
        Y = dynamics.regressor(q, qd * bounds.speed, qdd * bounds.speed * 2, drives)
        self._unit = np.linalg.norm(rms(Y[:, :, self._columns]), axis=0)

    def coefficients(self, x: Array) -> Array:
        return np.asarray(self._free @ x.reshape(-1, len(self._size)) * self._size)

    def states(self, x: Array, fine: bool = False) -> Array:
        waves = self._fine if fine else self._coarse
        states: Array = waves @ x.reshape(-1, len(self._size)) * self._size
        states[0] += self._bounds.start
        return states

    def regressor(self, states: Array) -> Array:
        Y = self._dynamics.regressor(states[0], states[1], states[2], self._drives)
        return np.asarray(Y[:, :, self._columns] / self._unit)

    def cost(self, x: Array) -> tuple[float, Array]:
        """Return log (‖Y‖² ‖Y⁺‖²) in Frobenius' norm plus a penalty, and the gradient.

        A sample's rows depend on its own state alone. So one difference for each of the 3 n state
        variables, taken at all samples together, gives the whole gradient.
        """
        states = self.states(x)
        Y, excess = self.regressor(states), self._excess(states)
        information = np.tensordot(Y, Y, axes=([0, 1], [0, 1]))
        total = np.trace(information)
        inverse = np.linalg.inv(information + 1e-12 * total * np.eye(len(information)))
        slope = 2 * (Y / total - Y @ (inverse @ inverse) / np.trace(inverse))
        by_state = np.empty_like(states)
        for order, j in np.ndindex(3, states.shape[2]):
            moved = states.copy()
            moved[order, :, j] += _STEP
            change = np.sum(slope * (self.regressor(moved) - Y), axis=(1, 2))
            by_state[order, :, j] = (change + self._excess(moved) - excess) / _STEP
        gradient = np.einsum("osk,osj->kj", self._coarse, by_state) * self._size
        return math.log(total * np.trace(inverse)) + excess.sum(), gradient.ravel()

    def within_bounds(self, x: Array) -> Array:
        """Shrink the motion until it keeps to the bounds, with room for the points between."""
        while (worst := self._usage(self.states(x, fine=True)).max()) > _FULL:
            x = x * (0.99 if worst < 1.5 else 0.8)
        return x

    def _usage(self, states: Array) -> Array:
        return self._bounds.usage(states[0], states[1], self._dynamics.inverse(*states))

    def _excess(self, states: Array) -> Array:
        over = np.maximum(self._usage(states) - 0.95, 0)
        return np.asarray(_PENALTY * np.sum(over**2, axis=1) / len(over))


def static_poses(
    dynamics: Dynamics,
    q0: PerJoint | None = None,
    *,
    count: int = 20,
    link: str | None = None,
    span: PerJoint | None = None,
    share: float = 0.8,
    seed: int = 0,
) -> Array:
    """Return `count` poses within the limits, each the nearest to the one before, from `q0` on.

    Out of many random poses, each is the one that most lowers the summed variance of the payload's
    mass and first moment. `link` carries the payload; the other arguments are `excitation`'s.
    """
    bounds = ExperimentBounds.of(dynamics, q0, span, share)
    q = np.random.default_rng(seed).uniform(
        bounds.lower, bounds.upper, (_CANDIDATES, len(bounds.start))
    )
    q = q[(np.abs(dynamics.gravity(q)) <= bounds.torque).all(axis=1)]
    if not 0 < count <= len(q):
        raise InputError(
            f"Cannot choose {count} poses from the {len(q)} that were found within the torque "
            "limits. Ask for at least one and no more than those."
        )
    rest = np.zeros(q.shape[1])
    Y = dynamics.regressor(q, rest, rest) @ payload_only(dynamics.robot, link, ()).placing[:, :4]
    gains = Y.swapaxes(1, 2) @ Y
    if not gains.any():
        raise InputError("No joint feels the payload's weight at rest. Use an excitation instead.")
    information, left = 1e-9 * gains.max() * np.eye(4), list(range(len(q)))
    for _ in range(count):
        variance = np.trace(np.linalg.inv(information + gains[left]), axis1=1, axis2=2)
        information = information + gains[left.pop(int(variance.argmin()))]
    return _tour(bounds, list(np.delete(q, left, axis=0)))


def _tour(bounds: ExperimentBounds, poses: list[Array]) -> Array:
    path = [bounds.start]
    while poses:
        times = np.max(np.abs(np.array(poses) - path[-1]) / bounds.speed, axis=1)
        path.append(poses.pop(int(times.argmin())))
    return np.array(path[1:])
