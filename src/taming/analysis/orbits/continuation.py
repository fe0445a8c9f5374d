"""What continuation returns: branches of orbits, their bifurcations, and how they end."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from taming.analysis.orbits.arclength import (
    CurvePoint,
    Evaluation,
    SolutionCurve,
    StepFilter,
    passes,
)
from taming.analysis.orbits.search import Found, Orbit, fixed_points, multipliers_of
from taming.analysis.orbits.shooting import TOL, Shooting, state_scale
from taming.errors import InputError
from taming.support.arguments import Array, interval, whole_number
from taming.systems.formula import name_of
from taming.systems.system import Map, require_system

FOLD, DOUBLING, TORUS, BRANCH_POINT = "fold", "doubling", "torus", "branch point"


@dataclass(frozen=True, eq=False)
class BifurcationPoint(Orbit):
    """An orbit with a multiplier on the unit circle, where `parameter` has `value`.

    Attributes:
        kind: "fold" (+1, and the branch turns), "branch point" (+1, and it goes on), "doubling"
            (-1), or "torus" (a complex pair).
    """

    kind: str
    parameter: str
    value: float


@dataclass(frozen=True)
class End:
    """Where a branch or a curve ends, and why.

    Attributes:
        reason: "end of the range", "closed loop", "doubling" (it meets the orbit of half its
            period), "unbounded", "too unstable", "too many points", "stalled" (Newton's method
            converges for no step), or else the map's own reason for failing just beyond.
        where: The parameters and the states at the last point found.
    """

    reason: str
    where: dict[str, float]

    def __str__(self) -> str:
        return f"{self.reason}, at {', '.join(f'{k} = {x:.9g}' for k, x in self.where.items())}"


@dataclass(frozen=True, eq=False)
class Branch:
    """Periodic orbits along one parameter, in the order of the curve that they form.

    Attributes:
        values: The parameter, (m,). It turns back at each fold.
        points: The orbits, (m, period, n).
        multipliers: (m, n), largest modulus first.
        bifurcations: In the same order. Each is also one of the m orbits.
        ends: Before the first orbit, and after the last.
    """

    system: Map = field(repr=False)
    parameter: str
    values: Array = field(repr=False)
    points: Array = field(repr=False)
    multipliers: NDArray[Any] = field(repr=False)
    bifurcations: list[BifurcationPoint]
    ends: tuple[End, End]

    @property
    def period(self) -> int:
        return int(self.points.shape[1])

    @property
    def states(self) -> Array:
        """Each orbit's first point, (m, n)."""
        return self.points[:, 0]

    @property
    def stable(self) -> NDArray[np.bool_]:
        """Whether each orbit attracts. One at a bifurcation may count as either."""
        return np.asarray(abs(self.multipliers[:, 0]) < 1)

    @property
    def folds(self) -> list[BifurcationPoint]:
        return [point for point in self.bifurcations if point.kind == FOLD]

    @property
    def doublings(self) -> list[BifurcationPoint]:
        return [point for point in self.bifurcations if point.kind == DOUBLING]


def continue_orbit(orbit: Orbit, parameter: str, span: ArrayLike, *, tol: float = TOL) -> Branch:
    """Follow an orbit both ways, for as long as `parameter` stays within `span`, (low, high).

    Bifurcations on the way are detected and refined. A branch that cannot go on is no error: its
    `ends` say where and why.
    """
    if not isinstance(orbit, Orbit):
        raise InputError(
            f"This follows one orbit, not a {type(orbit).__name__}. "
            "Take one from the list that fixed_points returns."
        )
    family = _Family(orbit, orbit.period, name_of(parameter), span, tol)
    start = family.path.start(family.origin)
    if isinstance(start, str):
        raise InputError(f"This is no orbit of its system: the map fails there ({start}).")
    judge = None if orbit.period % 2 else family.judge(0.0)
    return family.branch(*family.path.follow_both_ways(start, judge))


def doubled_branch(
    doubling: BifurcationPoint, span: ArrayLike, *, max_multiplier: float = np.inf, tol: float = TOL
) -> Branch:
    """Follow the orbits of twice the period, from the doubling at which they are born.

    They start out stable if the doubling is supercritical, and unstable if it is subcritical. The
    branch ends, as "too unstable", once a multiplier's modulus passes `max_multiplier`.
    """
    require_kind(doubling, DOUBLING)
    family = _Family(doubling, 2 * doubling.period, doubling.parameter, span, tol)
    jacobian = Shooting(doubling.system, doubling.period, tol)(doubling.state).jacobian
    flipped = np.linalg.svd(jacobian + np.eye(len(jacobian)))[2][-1]
    tangent = np.append(flipped, 0.0) / family.path.scale
    start = CurvePoint(family.origin, tangent / np.linalg.norm(tangent), doubling.multipliers**2)
    points, last = family.path.follow(start, family.judge(None, max_multiplier), growth=1.2)
    return family.branch(points, DOUBLING, last)


def find_branches(
    system: Map,
    parameter: str,
    span: ArrayLike,
    bounds: ArrayLike | None = None,
    *,
    period: int = 1,
    slices: int = 12,
    tol: float = TOL,
) -> Found[Branch]:
    """Return every branch of one period over `span`, each once, with no start to supply.

    `fixed_points` searches `bounds` at the system's own value of the parameter, and at `slices`
    values across the span. A branch that lies wholly between two of these is missed.
    """
    require_system(system, Map, "find_branches")
    system.check_parameters([parameter := name_of(parameter)])
    low, high = interval(span, parameter)
    shares = np.linspace(0.001, 0.999, whole_number(slices, "slices", 2))
    own, branches = system.parameters[parameter], list[Branch]()
    values = list(low + shares * (high - low))
    for value in [own, *values] if low <= own <= high else values:
        there = system.with_parameters(**{parameter: value})
        for orbit in fixed_points(there, bounds, period=period, tol=tol):
            if not any(_holds(branch, orbit, high - low) for branch in branches):
                branches.append(continue_orbit(orbit, parameter, span, tol=tol))
    what = f"No orbit of period {period} was found at any of {slices} values of {parameter}"
    return Found(branches, f"{what} from {low:.6g} to {high:.6g}.")


def require_kind(point: BifurcationPoint, *kinds: str) -> None:
    found = getattr(point, "kind", type(point).__name__)
    if found not in kinds:
        raise InputError(
            f"This starts from a {' or a '.join(kinds)}, not from a {found}. "
            "Take one from a branch's `bifurcations`."
        )


def span_around(system: Map, parameter: str, span: ArrayLike) -> tuple[float, float]:
    """Return the span, having checked that it holds the system's value."""
    system.check_parameters([parameter])
    (low, high), value = interval(span, parameter), system.parameters[parameter]
    if not low <= value <= high:
        raise InputError(
            f"The start has {parameter} = {value:.9g}, outside the span from {low:.9g} to "
            f"{high:.9g}. Widen the span. Angles are in radians."
        )
    return low, high


def _holds(branch: Branch, orbit: Orbit, width: float) -> bool:
    system, line = orbit.system, np.column_stack([branch.states, branch.values])
    scale = np.append(state_scale(system, orbit.state), width)
    value = system.parameters[branch.parameter]
    for point in orbit.points:
        nearest = branch.states[np.argmin(abs(system.wrap(branch.states - point)).sum(1))]
        if passes(line, np.append(nearest + system.wrap(point - nearest), value), scale):
            return True
    return False


class _Family:
    """The orbits of one period, as a path in the state followed by the parameter."""

    def __init__(self, orbit: Orbit, period: int, name: str, span: ArrayLike, tol: float) -> None:
        system, n = orbit.system, len(orbit.state)
        low, high = span_around(system, name, span)
        self._shooting, self._name = Shooting(system, period, tol), name
        self.origin = np.append(orbit.state, system.parameters[name])
        scale = np.append(state_scale(system, orbit.state), high - low)
        limits = np.array([*[(-np.inf, np.inf)] * n, (low, high)])
        self.path = SolutionCurve(self._equations, scale, limits, system.angle_indices)

    def _equations(self, u: Array) -> Evaluation | str:
        shot = self._shooting(u[:-1], {self._name: u[-1]}, [self._name])
        if not shot.report.ok:
            return str(shot.report.reason)
        jacobian = np.hstack([shot.jacobian - np.eye(len(u) - 1), shot.sensitivity])
        return Evaluation(shot.residual, jacobian, multipliers_of(shot.jacobian))

    def judge(self, widest: float | None, max_multiplier: float = np.inf) -> StepFilter:
        """Keep a path of even period off the orbits of half that, which solve the same equations.

        It ends where it merges with them. `widest` is None for a path that starts from there.
        """
        half = Shooting(self._shooting.system, self._shooting.period // 2, self._shooting.tol)

        @lru_cache(maxsize=2)
        def split(point: CurvePoint) -> Array:
            shot = half(point.u[:-1], {self._name: point.u[-1]}, [self._name])
            return shot.residual / self.path.scale[:-1]

        def verdict(a: CurvePoint, b: CurvePoint) -> bool | str:
            nonlocal widest
            before, after = split(a), split(b)
            size = float(np.linalg.norm(after))
            if widest is None:  # A short first step resolves the fork, and tells its side.
                gentle = abs(b.multipliers - 1).min() < 0.005
                if not (gentle and size > self.path.length(a.u, b.u)):
                    return False
            elif not after @ before > 0.25 * before @ before:
                return False
            widest = max(widest or 0.0, size)
            if abs(b.multipliers[0]) > max_multiplier:
                return "too unstable"
            merging = size < 1e-3 * widest and abs(b.multipliers - 1).min() < 1e-3
            return DOUBLING if merging else True

        return verdict

    def branch(self, points: list[CurvePoint], first: str, last: str) -> Branch:
        line, found = points[:1], []
        for a, b in itertools.pairwise(points):
            born = first == DOUBLING and a is points[0]  # Its multiplier is one, to rounding.
            for kind, point in [] if born else self._crossed(a, b):
                line.append(point)
                found.append(self._bifurcation(kind, point))
            line.append(b)
        u = np.array([point.u for point in line])
        orbits = self._shooting.points(u[:, :-1], {self._name: u[:, -1]})
        system, multipliers = self._shooting.system, np.array([x.multipliers for x in line])
        ends = self._end(first, u[0]), self._end(last, u[-1])
        return Branch(system, self._name, u[:, -1], orbits, multipliers, found, ends)

    def _crossed(self, a: CurvePoint, b: CurvePoint) -> list[tuple[str, CurvePoint]]:
        turns = a.tangent[-1] * b.tangent[-1] <= 0
        tests: dict[str, Callable[[CurvePoint], float]] = {
            FOLD if turns else BRANCH_POINT: partial(_determinant, 1.0),
            DOUBLING: partial(_determinant, -1.0),
            TORUS: _pair_products,
        }
        changed = {kind: test for kind, test in tests.items() if (test(a) < 0) != (test(b) < 0)}
        found = [(kind, self.path.locate(a, b, test)) for kind, test in changed.items()]
        # Two real multipliers may have the product one too, and that is no bifurcation.
        kept = [x for x in found if x[0] != TORUS or _rotates(x[1])]
        return sorted(kept, key=lambda x: self.path.length(a.u, x[1].u))

    def _bifurcation(self, kind: str, point: CurvePoint) -> BifurcationPoint:
        name, value = self._name, float(point.u[-1])
        system = self._shooting.system.with_parameters(**{name: value})
        points = self._shooting.points(point.u[:-1], {name: value})
        return BifurcationPoint(system, points, point.multipliers, kind, name, value)

    def _end(self, reason: str, u: Array) -> End:
        names = [*self._shooting.system.states, self._name]
        return End(reason, dict(zip(names, u.tolist(), strict=True)))


def _determinant(multiplier: float, point: CurvePoint) -> float:
    return float(np.prod(point.multipliers - multiplier).real)


def _pair_products(point: CurvePoint) -> float:
    pairs = itertools.combinations(point.multipliers, 2)
    return float(np.prod([a * b - 1 for a, b in pairs]).real)


def _rotates(point: CurvePoint) -> bool:
    return any(x.imag and abs(abs(x) - 1) < 1e-6 for x in point.multipliers)
