"""Inverse kinematics within the joints' limits: Levenberg-Marquardt, from many seeds at once."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from taming.algebra.lie import pose_error
from taming.errors import InputError
from taming.model.loops import JointEquality
from taming.model.robot import Robot
from taming.model.world import World
from taming.support.arguments import Array, non_negative, positive, real_array, states

_SEEDS = (4, 12, 32, 64)  # For each target that is still unsolved, round by round.
_ITERATIONS = 80
_TARGETS_AT_ONCE = 256
_LEVER = 0.3  # [m]. An angle weighs as much as the arc that it cuts at this radius.


class CompiledKinematics(Protocol):
    """The members of a compiled `Dynamics` that the solver uses."""

    @property
    def robot(self) -> Robot: ...

    def pose(self, q: ArrayLike, link: str) -> Array: ...

    def jacobian(self, q: ArrayLike, link: str) -> Array: ...

    def loop_gaps(self, q: ArrayLike) -> Array: ...

    def clearance(self, q: ArrayLike, world: World | None = None) -> Array: ...

    def clearance_gradient(self, q: ArrayLike, world: World | None = None) -> Array: ...


@dataclass(frozen=True, eq=False)
class Solution:
    """The joint positions that come closest to each target. A batch adds a first axis.

    Attributes:
        reached: Whether both errors are within the tolerance.
        position_error: [m]. It includes the gap of any loop that is still open, and any
            clearance that is lacking.
        orientation_error: [rad]. Zero where the target is only a point.
    """

    q: Array
    reached: Any
    position_error: Any
    orientation_error: Any

    @property
    def gap(self) -> str:
        """The largest position and orientation errors, as text."""
        angle = math.degrees(np.max(self.orientation_error))
        return f"{1000 * np.max(self.position_error):.4g} mm{f' and {angle:.3g}°' if angle else ''}"

    def __str__(self) -> str:
        missed = np.count_nonzero(~np.asarray(self.reached))
        if not missed:
            return "The target is reached." if self.q.ndim == 1 else "Every target is reached."
        if self.q.ndim == 1:
            return f"The target is out of reach: the closest pose found misses by {self.gap}."
        return f"{missed} of {len(self.q)} targets are out of reach, by up to {self.gap}."


def inverse_kinematics(
    dynamics: CompiledKinematics,
    link: str,
    target: ArrayLike,
    q0: ArrayLike | None = None,
    *,
    tol: float = 1e-9,
    restart: bool = True,
    clearance: float | None = None,
    world: World | None = None,
) -> Solution:
    """Find joint positions, within their limits, that put `link` at `target`.

    A target out of reach is no error: see `reached`, and print the result. The same call always
    gives the same answer, and joints that do not move the link stay at `q0`. Loops are closed
    too, and a floating base moves like any other joint.

    Args:
        target: A 4 × 4 pose in the world, or a point, which leaves the orientation free; or a
            batch of either.
        q0: Where the search starts, and what its result stays near. By default, home.
        tol: The error that counts as reached [m and rad].
        restart: Where the search from `q0` fails, try again from poses all over the joints' ranges.
        clearance: Keep the links this far from each other, and from `world` [m]. By default
            collisions are not checked, but with a `world` it is zero.
    """
    if not hasattr(dynamics, "jacobian"):
        raise InputError(f"{dynamics!r:.60} is not compiled. Give robot.compile().")
    X, oriented, single = checked_targets(target)
    keep = None
    if clearance is not None or world is not None:
        keep = _Clearance(non_negative(clearance or 0.0, "clearance"), world)
    solver = _Solver(dynamics, dynamics.robot.link(link).name, oriented, tol, keep)
    guess = states(dynamics.robot.home if q0 is None else q0, "q0", len(solver.turns))
    if not np.isfinite(guess).all() or guess.shape[:-1] not in ((), (len(X),)):
        raise InputError("q0 must be finite: one pose, or one for each target.")
    positive(tol, "tol")
    q = dynamics.robot.space.normalize(np.broadcast_to(guess, (len(X), guess.shape[-1])))
    for first in range(0, len(X), _TARGETS_AT_ONCE):
        part = slice(first, first + _TARGETS_AT_ONCE)
        q[part] = solver.search(X[part], q[part], _SEEDS if restart else ())
    angle, distance = solver.misses(solver.errors(q, X))
    parts = (q, np.maximum(angle, distance) <= tol, distance, angle)
    return Solution(q[0], *(x.item() for x in parts[1:])) if single else Solution(*parts)


def checked_targets(target: ArrayLike, name: str = "target") -> tuple[Array, bool, bool]:
    """Return (N, 4, 4) poses, whether their orientation counts, and whether one was given."""
    array = real_array(target, name)
    oriented = array.shape[-2:] == (4, 4) and array.ndim <= 3
    if not oriented and (array.shape[-1:] != (3,) or array.ndim > 2):
        raise InputError(
            f"{name} has shape {array.shape}. Give a point (3,), a pose (4, 4), or N of either."
        )
    if not (np.abs(array) < 1e100).all():
        raise InputError(f"{name} must hold finite numbers.")
    if not oriented:
        X = np.tile(np.eye(4), (array.size // 3, 1, 1))
        X[:, :3, 3] = array
        return X, False, array.ndim == 1
    X = array.reshape(-1, 4, 4).copy()
    U, scales, Vt = np.linalg.svd(X[:, :3, :3])
    if (np.abs(scales - 1) > 1e-2).any() or (np.linalg.det(X[:, :3, :3]) < 0).any():
        raise InputError(f"{name}'s upper left 3 × 3 block is no rotation. Check its axes.")
    X[:, :3, :3] = U @ Vt  # The nearest rotation to one that was typed with few digits.
    return X, True, array.ndim == 2


class _Clearance(NamedTuple):
    """How far the links are to stay from each other, and from a world [m]."""

    margin: float
    world: World | None


class _Solver:
    def __init__(
        self,
        dynamics: CompiledKinematics,
        link: str,
        oriented: bool,
        tol: float,
        keep: _Clearance | None,
    ) -> None:
        self._dynamics, self._link, self._tol, self._keep = dynamics, link, tol, keep
        self._weights = np.repeat([_LEVER if oriented else 0.0, 1.0], 3)
        self._space, self._has_loops = dynamics.robot.space, bool(dynamics.robot.loops)
        ranges, bodies = dynamics.robot.limits, dynamics.robot.tree.bodies
        followed = {i for body in bodies if body.joint.mimic for i, _ in body.coupling}
        # Only a joint that no other follows is surely the same after a whole turn.
        coupled = any(isinstance(loop, JointEquality) for loop in dynamics.robot.loops or ())
        turns = np.array(
            [x and i not in followed and not coupled for i, x in enumerate(ranges.turns)]
        )
        self._stopped = ~turns | (ranges.upper - ranges.lower < 2 * math.pi)
        self.turns = self._space.per_position(turns, False)
        self._lower = self._space.per_position(ranges.lower, -math.inf)
        self._upper = self._space.per_position(ranges.upper, math.inf)

    def errors(self, q: Array, X: Array) -> Array:
        rows = [pose_error(self._dynamics.pose(q, self._link), X) * self._weights]
        if self._has_loops:
            rows.append(-self._dynamics.loop_gaps(q)[..., 0])
        if self._keep:
            rows.append(self._lacking(q))
        return np.hstack(rows)

    def _jacobian(self, q: Array) -> Array:
        rows = [self._dynamics.jacobian(q, self._link) * self._weights[:, None]]
        if self._has_loops:
            rows.append(self._dynamics.loop_gaps(q)[..., 1:])
        if self._keep:
            slope = self._dynamics.clearance_gradient(q, self._keep.world) * (self._lacking(q) > 0)
            rows.append(slope[:, None])
        return np.hstack(rows)

    def _lacking(self, q: Array) -> Array:
        """Return how much clearance is missing, with the tolerance added so that none is."""
        assert self._keep
        margin, world = self._keep
        return np.maximum(margin + self._tol - self._dynamics.clearance(q, world), 0.0)[:, None]

    def misses(self, errors: Array) -> tuple[Array, Array]:
        angle, distance = (np.linalg.norm(part, axis=1) for part in np.hsplit(errors, [3]))
        return angle / _LEVER, distance

    def search(self, X: Array, guess: Array, rounds: tuple[int, ...]) -> Array:
        random = np.random.default_rng(0)
        q, cost = self._descend(self._confine(guess, guess), X)
        for count in rounds:
            if not len(open_ := np.flatnonzero(cost)):
                break
            seeds = self._space.random(random, count)
            more = self._has_loops or self._keep
            acts = self._jacobian(seeds) if more else self._dynamics.jacobian(seeds, self._link)
            moves = self._space.per_position(np.asarray(acts.any(axis=(0, 1))), False)
            for part in self._space.quaternion_joints:
                moves[part.position] = moves[part.quaternion] = acts[..., part.angular].any()
            near = np.repeat(q[open_], count, axis=0)
            near[:, moves] = np.repeat(guess[open_], count, axis=0)[:, moves]
            starts = np.where(moves, np.tile(seeds, (len(open_), 1)), near)
            found, costs = self._descend(starts, np.repeat(X[open_], count, axis=0))
            found = self._confine(found, near)
            ranks = np.where(costs, costs, -1 / (1 + np.linalg.norm(found - near, axis=1)))
            best = ranks.reshape(-1, count).argmin(axis=1) + count * np.arange(len(open_))
            better = costs[best] < cost[open_] * (1 - 1e-6)
            q[open_[better]], cost[open_[better]] = found[best[better]], costs[best[better]]
        return q

    def _descend(self, q: Array, X: Array) -> tuple[Array, Array]:
        """Return where each row's search ends, and its squared error: zero if it arrived."""
        errors, damping = self.errors(q, X), np.full(len(q), 1.0)
        for _ in range(_ITERATIONS):
            rows = np.flatnonzero((np.maximum(*self.misses(errors)) > self._tol) & (damping < 1e6))
            if not len(rows):
                break
            J = self._jacobian(q[rows])
            old, step = errors[rows], self._step(q[rows], J, errors[rows], damping[rows])
            moved = self._space.integrate(q[rows], step)
            tried = self._confine(moved, moved)
            new, hoped = self.errors(tried, X[rows]), old - np.vecdot(J, step[:, None])
            gain, promised = (np.vecdot(old - x, old + x) for x in (new, hoped))
            q[rows[gain > 0]], errors[rows[gain > 0]] = tried[gain > 0], new[gain > 0]
            factor = np.select([gain <= 0, gain < promised / 4], [10.0, 3.0], 0.3)
            damping[rows] = np.maximum(damping[rows] * factor, 1e-6)
        return q, np.where(np.maximum(*self.misses(errors)) > self._tol, (errors**2).sum(axis=1), 0)

    def _step(self, q: Array, J: Array, errors: Array, damping: Array) -> Array:
        """The damping shrinks with the error, so convergence is quadratic at singularities too."""
        size = 0.1 * damping * np.linalg.norm(errors, axis=1) + 1e-13
        ridge = size[:, None, None] * np.eye(J.shape[1])

        def least_squares(J: Array) -> Array:
            return np.asarray(J.mT @ np.linalg.solve(J @ J.mT + ridge, errors[..., None]))[..., 0]

        step = least_squares(J)
        ends = (self._space.per_velocity(x, False) for x in (q <= self._lower, q >= self._upper))
        blocked = self._stopped & np.where(step < 0, *ends)
        return least_squares(J * ~blocked[:, None]) if blocked.any() else step

    def _confine(self, q: Array, near: Array) -> Array:
        """Add the whole turns that bring q within the limits and closest to `near`, then clip."""
        lower, upper, turn = self._lower, self._upper, 2 * math.pi
        fewest, most = np.ceil((lower - q) / turn), np.floor((upper - q) / turn)
        turns = np.minimum(np.maximum(np.round((near - q) / turn), fewest), most)
        return np.asarray(np.clip(q + turn * turns * (self.turns & (fewest <= most)), lower, upper))
