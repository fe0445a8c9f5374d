"""Closes a robot's loops: Levenberg-Marquardt onto e(q) = 0, then along it toward the start."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from taming.errors import InputError
from taming.model.joint import format_position
from taming.model.loops import Loop
from taming.model.robot import Robot
from taming.support.arguments import Array

CLOSED = 1e-9  # The largest gap of a closed loop [m or rad].
_ITERATIONS, _RESTARTS = 100, (0.05, 0.2, 0.5, 1.0, 1.0, 2.0, 2.0, 3.0)
_RANK = 1e-7  # A singular value of J this far below the largest is a redundant constraint's.


def free_entries(robot: Robot, hold: Sequence[str]) -> NDArray[np.bool_]:
    """Return, for each velocity, whether its joint is not among those to `hold`."""
    free = np.ones(robot.space.nv, bool)
    for joint in [hold] if isinstance(hold, str) else hold:
        free[robot.space.velocities(joint)] = False
    return free


def least_change(J: Array, wanted: Array) -> Array:
    """Return the shortest v with J v = `wanted`, or the one that comes closest."""
    return np.asarray(np.linalg.pinv(J, rcond=_RANK) @ wanted[..., None])[..., 0]


class Assembler:
    """Assembles a batch of poses (N, nq).

    Args:
        gaps: Gives the matrix [e J] of `loop_gaps` for such a batch.
        free: The velocities that may change.
    """

    def __init__(
        self, robot: Robot, gaps: Callable[[Array], Array], free: NDArray[np.bool_]
    ) -> None:
        self._robot, self._space, self._gaps, self._free = robot, robot.space, gaps, free

    def nearest(self, start: Array, is_batch: bool) -> Array:
        """Return the closed poses locally nearest to `start`, or say which loop is open."""
        q, gap = self._descend(start)
        random = np.random.default_rng(0)
        for spread in _RESTARTS:  # A stretched linkage is a saddle point, which no gradient leaves.
            if (gap <= CLOSED).all():
                break
            nudge = spread * random.normal(size=self._space.nv) * self._free
            tried, smaller = self._descend(self._space.integrate(start, nudge))
            better = (gap > CLOSED) & (smaller < gap)
            q[better], gap[better] = tried[better], smaller[better]
        if not (closed := gap <= CLOSED).all():
            row = int(np.argmin(closed))
            misses = "; ".join(describe_gaps(self._robot, self._gaps(q)[row, :, 0]))
            raise InputError(
                f"{self._robot.name!r} cannot be assembled"
                f"{f' in row {row} of the batch' if is_batch else ''}: at best, {misses}. Check "
                f"the links' lengths and the loop's points"
                f"{'' if self._free.all() else ', or hold fewer joints'}."
            )
        return self._slide(q, start)

    def _linearized(self, q: Array) -> tuple[Array, Array]:
        both = self._gaps(q)
        return both[..., 0], both[..., 1:] * self._free

    def _descend(self, start: Array) -> tuple[Array, Array]:
        """Return where each row's gap is least, and that gap."""
        q, damping = start.copy(), np.ones(len(start))
        e, J = self._linearized(q)
        for _ in range(_ITERATIONS):
            gap = np.linalg.norm(e, axis=1)
            if not (active := (gap > 1e-14) & (damping < np.where(gap > CLOSED, 1e8, 1e2))).any():
                break
            ridge = (0.1 * damping * gap + 1e-14)[:, None, None] * np.eye(self._space.nv)
            step = np.linalg.solve(J.mT @ J + ridge, -J.mT @ e[..., None])[..., 0]
            tried = self._space.integrate(q, step)
            new_e, new_J = self._linearized(tried)
            good = active & (np.linalg.norm(new_e, axis=1) < gap)
            q[good], e[good], J[good] = tried[good], new_e[good], new_J[good]
            damping = np.where(good, np.maximum(0.3 * damping, 1e-6), 10 * damping)
        return q, np.linalg.norm(e, axis=1)

    def _slide(self, q: Array, start: Array) -> Array:
        """Move along the closed poses for as long as that comes nearer to `start`."""
        share = np.ones((len(q), 1))
        for _ in range(_ITERATIONS):
            J, back = self._linearized(q)[1], self._space.difference(q, start) * self._free
            step = share * (back - least_change(J, np.vecdot(J, back[:, None])))
            if not (np.abs(step) > 1e-8).any():
                break
            tried, gap = self._descend(self._space.integrate(q, step))
            distances = [
                np.linalg.norm(self._space.difference(x, start), axis=1) for x in (tried, q)
            ]
            good = (gap <= CLOSED) & (distances[0] < distances[1])
            q[good], share[~good] = tried[good], share[~good] / 2
        return q


def describe_gaps(robot: Robot, gaps: Array) -> Iterator[str]:
    """Yield by how much each open loop is open, from one pose's `loop_gaps`."""
    rest = gaps.tolist()
    for loop in robot.loops or ():
        if isinstance(loop, Loop):
            axes = len(loop.aligned_axes)
            chord, distance = math.hypot(*rest[: 3 * axes]), math.hypot(*rest[3 * axes :][:3])
            angle = 2 * math.asin(min(1.0, chord / math.sqrt(4 if axes == 1 else 8)))
            sizes = {f"{1000 * distance:.4g} mm": distance, f"{math.degrees(angle):.3g}°": angle}
            del rest[: 3 * axes + 3]
        else:
            miss = abs(rest.pop(0))
            sizes = {format_position(robot.joint(loop.joint), miss): miss}
        if shown := [text for text, size in sizes.items() if not size <= CLOSED / 10]:
            yield f"the loop {loop.name!r} is open by {' and '.join(shown)}"
