"""Pseudo-arclength continuation: following the solutions of m equations in m + 1 unknowns.

Each step predicts along the curve, then corrects by Newton's method in the plane across it, so a
fold is a point like any other. Nothing here knows what the equations mean. There may be more of
them, if they agree, as when a conserved quantity makes one follow from the others.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from taming.support.arguments import Array

LEFT_RANGE, CLOSED, STALLED = "end of the range", "closed loop", "stalled"
UNBOUNDED, TOO_LONG = "unbounded", "too many points"

_FIRST_STEP, _LONGEST_STEP, _SHORTEST_STEP = 1e-3, 0.02, 1e-12
_MOST_TURN = 0.15  # [rad] Between neighbouring tangents.
_MOST_CHANGE = 0.15  # Of a multiplier; or of its logarithm, where it is large.
_MOST_POINTS, _PATIENCE = 3000, 20
_FAR = 1e6


@dataclass(frozen=True)
class Evaluation:
    """The equations at one point: their residual, their derivative, and the orbit's multipliers."""

    residual: Array
    jacobian: Array
    multipliers: NDArray[Any]


@dataclass(frozen=True, eq=False)
class CurvePoint:
    """A solution `u`, and the curve's direction there: a unit vector, in units of the scale.

    Attributes:
        kind: That of the bifurcation here, if there is one.
        singular: Whether the curve was started here from another that meets it.
    """

    u: Array
    tangent: Array
    multipliers: NDArray[Any]
    kind: str = ""
    singular: bool = False

    def reversed(self) -> "CurvePoint":
        return replace(self, tangent=-self.tangent)


StepFilter: TypeAlias = Callable[[CurvePoint, CurvePoint], bool | str]
"""Sees each step. It may refuse it, which halves it, or end the path after it with a reason."""


@dataclass(frozen=True)
class SolutionCurve:
    """The solutions of `equations`, which gives the reason wherever it cannot be evaluated.

    Attributes:
        scale: A large change of each unknown. Lengths and angles are measured in these units.
        limits: (low, high) for each unknown, possibly infinite.
        angles: The unknowns that mean the same after a whole turn, so that a path may close there.
    """

    equations: Callable[[Array], Evaluation | str]
    scale: Array
    limits: Array
    angles: tuple[int, ...]

    def start(self, u: Array) -> CurvePoint | str:
        """Return the solution at u, headed so that the last unknown grows."""
        sample = self.equations(u)
        if isinstance(sample, str):
            return sample
        null = _null_space(sample.jacobian * self.scale)
        # At a branch point, of all directions that in which the last unknown grows fastest.
        tangent = null[:, -1] @ null if abs(null[:, -1]).max() > 1e-3 else null[-1]
        tangent = tangent * math.copysign(1 / float(np.linalg.norm(tangent)), tangent[-1])
        return CurvePoint(u, tangent, sample.multipliers)

    def spreads(self, u: Array) -> bool:
        """Return whether the solutions around u form a surface, and not one curve or a crossing."""
        inward = math.copysign(1e-3, self.limits[-1].mean() - u[-1]) * self.scale[-1]
        sample = self.equations(u)
        if isinstance(sample, str) or len(_null_space(sample.jacobian * self.scale)) == 1:
            return False
        u = np.append(u[:-1], u[-1] + inward)
        for _ in range(8):
            if isinstance(sample := self.equations(u), str):
                return False
            matrix = sample.jacobian * self.scale
            u[:-1] -= np.linalg.lstsq(matrix[:, :-1], sample.residual, 1e-7)[0] * self.scale[:-1]
        return len(_null_space(matrix)) > 1

    def follow_both_ways(
        self, start: CurvePoint, judge: StepFilter | None = None
    ) -> tuple[list[CurvePoint], str, str]:
        """Return the whole curve through `start`, and why it ends before and after."""
        ahead, last = self.follow(start, judge)
        if last == CLOSED:
            return ahead, last, last
        behind, first = self.follow(start.reversed(), judge)
        return [*(point.reversed() for point in behind[:0:-1]), *ahead], first, last

    def follow(
        self, start: CurvePoint, judge: StepFilter | None = None, growth: float = 1.6
    ) -> tuple[list[CurvePoint], str]:
        """Return the points from `start` on, and why they end. Steps grow by `growth` at most."""
        points, step, bend = [start], _FIRST_STEP, np.zeros_like(start.u)
        while len(points) < _MOST_POINTS:
            here = points[-1]
            guess = here.u + step * (here.tangent + 0.5 * step * bend) * self.scale
            new = self._correct(guess, here.tangent, step)
            strain = _step_ratio(here, new) if new else math.inf
            if new is None or strain > 1 or not (verdict := not judge or judge(here, new)):
                if (step := step / 2) < _SHORTEST_STEP:
                    return points, self._obstacle(start, here)
                continue
            if end := self._end(points, new, verdict):
                return points, end
            distance = self.length(start.u, new.u)
            if distance > _FAR:
                return points, UNBOUNDED
            if self._crawls(points):
                return points, self._obstacle(start, new)
            bend = (new.tangent - here.tangent) / step
            longest = _LONGEST_STEP * max(1, distance) ** 2
            step = min(step * min(growth, 0.7 / (strain + 1e-9)), longest)
        return points, TOO_LONG

    def locate(
        self, a: CurvePoint, b: CurvePoint, test: Callable[[CurvePoint], float]
    ) -> CurvePoint:
        """Return the point between two neighbours at which `test` changes sign (Illinois rule)."""
        normal, whole = (b.u - a.u) / self.scale, self.length(a.u, b.u)
        ends, best = [(a, test(a)), (b, test(b))], min(a, b, key=lambda x: abs(test(x)))
        for _ in range(40):
            (old, f_old), (last, f_last) = ends
            if f_old == f_last:
                break
            guess = self._between(old, last, f_old / (f_old - f_last))
            if (new := self._correct(guess, normal / whole, whole)) is None:
                break
            best = min(best, new, key=lambda x: abs(test(x)))
            if not test(new) or self.length(new.u, last.u) < max(1e-10 * whole, 1e-15):
                break
            ends = [ends[1] if test(new) * f_last < 0 else (old, f_old / 2), (new, test(new))]
        return best

    def length(self, a: Array, b: Array) -> float:
        return float(np.linalg.norm((b - a) / self.scale))

    def _between(self, a: CurvePoint, b: CurvePoint, s: float) -> Array:
        """Interpolate by the cubic that has both points' tangents."""
        chord = (b.u - a.u) / self.scale
        t_a, t_b = (x.tangent * (x.tangent @ chord) - chord for x in (a, b))
        return a.u + s * (chord + (1 - s) * ((1 - s) * t_a - s * t_b)) * self.scale

    def _correct(self, u: Array, normal: Array, step: float) -> CurvePoint | None:
        """Take Newton steps across `normal` for as long as they shrink, down to the noise."""
        best, least = None, 0.5 * step
        for _ in range(12):
            if isinstance(sample := self.equations(u), str):
                break
            matrix = np.vstack([sample.jacobian * self.scale, normal])
            sides = np.array([[*-sample.residual, 0], np.eye(len(matrix))[-1]]).T
            try:
                if len(matrix) > len(u):
                    orthogonal, matrix = np.linalg.qr(matrix)
                    sides = orthogonal.T @ sides
                move, tangent = np.linalg.solve(matrix, sides).T
            except np.linalg.LinAlgError:  # Exactly on a branch point.
                move, tangent = np.linalg.lstsq(matrix, sides)[0].T
            if not (size := float(np.linalg.norm(move))) < least:
                break
            best = CurvePoint(u, tangent / np.linalg.norm(tangent), sample.multipliers)
            slow, least, u = size > 0.7 * least, size, u + move * self.scale
            if slow or size < min(1e-13, 1e-8 * step):
                break
        return best if least < min(1e-2 * step, 1e-8 * max(1, step / _LONGEST_STEP)) else None

    def _end(self, points: list[CurvePoint], new: CurvePoint, verdict: bool | str) -> str:
        """Add `new` to the points, or the place before it where the path ends; and say if so."""
        here, end = points[-1], verdict if isinstance(verdict, str) else ""
        for i, (low, high) in enumerate(self.limits):
            if not low <= new.u[i] <= high:
                new, end = self._on_limit(here, new, i), LEFT_RANGE
        if len(points) > 8 and new.tangent @ points[0].tangent > 0:
            home, angles = points[0].u.copy(), list(self.angles)
            home[angles] += math.tau * np.round((new.u - home)[angles] / math.tau)
            if passes(np.array([here.u, new.u]), home, self.scale):
                new, end = replace(points[0], u=home), CLOSED
        if new is not here:
            points.append(new)
        return end

    def _on_limit(self, inside: CurvePoint, outside: CurvePoint, i: int) -> CurvePoint:
        """Return the point with unknown i exactly on its limit; or failing that, `inside`."""
        limit = np.clip(outside.u[i], *self.limits[i])
        found = self.locate(inside, outside, lambda point: point.u[i] - limit)
        if found is inside or abs(found.u[i] - limit) > 1e-9 * self.scale[i]:
            return inside
        return replace(found, u=np.where(np.arange(len(found.u)) == i, limit, found.u))

    def _crawls(self, points: list[CurvePoint]) -> bool:
        """Whether continuation has stalled: the latest steps stayed short because of noise."""
        if len(points) <= _PATIENCE:
            return False
        first, earlier, last = points[0], points[-_PATIENCE], points[-1]
        short = self.length(earlier.u, last.u) < 1e-5 * self.length(first.u, last.u)
        return short and _step_ratio(earlier, last) < 1

    def _obstacle(self, start: CurvePoint, here: CurvePoint) -> str:
        """Look a little ahead for the failure that no step gets past.

        A little is by the measure of the path so far: beside a short one, the tangent soon leaves
        the curve, and meets failures that have nothing to do with it.
        """
        if (abs(self.limits.T - here.u) < 1e-9 * self.scale).any():
            return LEFT_RANGE
        distances = 10.0 ** np.arange(-12, -2.9, 0.5)
        for distance in distances[distances <= max(1e-9, 0.01 * self.length(start.u, here.u))]:
            ahead = self.equations(here.u + distance * here.tangent * self.scale)
            if isinstance(ahead, str):
                return ahead
        return STALLED


def passes(line: Array, u: Array, scale: Array) -> bool:
    """Return whether the curve through the points `line`, as `follow` spaces them, meets u."""
    offsets, chords = (u - line[:-1]) / scale, np.diff(line, axis=0) / scale
    squares = (chords**2).sum(1)
    along = np.clip((offsets * chords).sum(1) / (squares + 1e-300), 0, 1)
    gaps = ((offsets - along[:, None] * chords) ** 2).sum(1)
    return bool((gaps <= 0.03**2 * squares + 1e-18).any())


def _null_space(matrix: Array) -> Array:
    """Return rows that span the null space: one, unless the equations have lost their rank."""
    _, sizes, rows = np.linalg.svd(matrix)
    rank = int((sizes > 1e-9 + 1e-13 * sizes[0]).sum())
    return rows[min(rank, len(rows) - 1) :]


def _step_ratio(a: CurvePoint, b: CurvePoint) -> float:
    """Return how much of the allowed change a step has used."""
    turn = math.acos(min(1.0, float(a.tangent @ b.tangent)))
    before, after = (x.multipliers / np.maximum(1, abs(x.multipliers)) for x in (a, b))
    sizes = [np.log(np.maximum(1, abs(x.multipliers))) for x in (a, b)]
    inside = abs(after[:, None] - before).min(1).max()
    outside = (abs(sizes[1] - sizes[0]) / (1 + np.minimum(*sizes))).max()
    return float(max(turn / _MOST_TURN, inside / _MOST_CHANGE, outside / _MOST_CHANGE))
