"""The branches of a map's periodic orbits."""

from dataclasses import dataclass, field
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from taming.analysis.orbits.arclength import (
    CurvePoint,
    Evaluation,
    SolutionCurve,
    StepFilter,
    passes,
)
from taming.analysis.orbits.bifurcations import (
    DOUBLING,
    HOPF,
    crossing_start,
    fork_filter,
    stability_along,
    with_bifurcations,
)
from taming.analysis.orbits.branches import (
    AnyBranch,
    Bifurcation,
    ends_of,
    require_kind,
    span_around,
    start_of,
)
from taming.analysis.orbits.levels import Level, closing_phase
from taming.analysis.orbits.search import Found, Orbit, fixed_points
from taming.analysis.orbits.shooting import TOL, Shooting, chords, state_scale
from taming.analysis.orbits.stability import Spectrum, multipliers_of, neutral_margin
from taming.errors import InputError
from taming.support.arguments import Array, interval, whole_number
from taming.systems.formula import name_of
from taming.systems.system import Map, require_system


@dataclass(frozen=True, eq=False)
class BifurcationPoint(Bifurcation, Orbit):
    """An orbit at which a multiplier crosses the unit circle."""

    def other_branch(self, span: ArrayLike, tol: float, max_multiplier: float = np.inf) -> "Branch":
        if self.kind == DOUBLING:
            return _doubled(self, span, tol, max_multiplier)
        orbits = _Orbits(self, self.period, self.parameter, span, tol)
        start = crossing_start(orbits.path, orbits.origin, self._heading)
        return orbits.branch(*orbits.path.follow_both_ways(start, orbits.judge()))


@dataclass(frozen=True, eq=False)
class Branch(AnyBranch[BifurcationPoint]):
    """The periodic orbits of a map along one parameter. `points` is (m, period, n).

    Attributes:
        multipliers: (m, n), largest modulus first.
    """

    system: Map = field(repr=False)
    multipliers: Spectrum = field(repr=False)

    @property
    def period(self) -> int:
        return int(self.points.shape[1])

    @property
    def doublings(self) -> list[BifurcationPoint]:
        return self._of_kind(DOUBLING)


def continue_orbit(orbit: Orbit, parameter: str, span: ArrayLike, *, tol: float = TOL) -> Branch:
    """Follow an orbit both ways, for as long as `parameter` stays within `span`, (low, high).

    Bifurcations on the way are detected and refined. A branch that cannot go on is no error: its
    `ends` say where and why.
    """
    if not isinstance(orbit, Orbit):
        raise InputError(
            f"This follows one orbit of a map, not a {type(orbit).__name__}. Take one from the "
            "list that fixed_points returns. A flow has continue_equilibrium and continue_cycle."
        )
    orbits = _Orbits(orbit, orbit.period, name_of(parameter), span, tol)
    cure = "Hold that quantity with on_level, and search again."
    start = start_of(orbits.path, orbits.origin, "orbit", cure)
    return orbits.branch(*orbits.path.follow_both_ways(start, orbits.judge()))


@overload
def doubled_branch(
    doubling: BifurcationPoint, span: ArrayLike, *, max_multiplier: float = ..., tol: float = ...
) -> Branch: ...
@overload
def doubled_branch(
    doubling: Bifurcation, span: ArrayLike, *, max_multiplier: float = ..., tol: float = ...
) -> AnyBranch[Any]: ...
def doubled_branch(
    doubling: Bifurcation, span: ArrayLike, *, max_multiplier: float = np.inf, tol: float = TOL
) -> AnyBranch[Any]:
    """Follow the orbits or cycles of twice the period, from the doubling at which they are born.

    They start out stable if the doubling is supercritical, and unstable if it is subcritical. The
    branch ends, as "too unstable", once a multiplier's modulus passes `max_multiplier`.
    """
    require_kind(doubling, DOUBLING)
    return doubling.other_branch(span, tol, max_multiplier)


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
    return Found(branches, "" if branches else f"{what} from {low:.6g} to {high:.6g}.")


def _doubled(
    doubling: BifurcationPoint, span: ArrayLike, tol: float, max_multiplier: float
) -> Branch:
    """Start from the point of the orbit that splits widest.

    Late in a cascade the others split by so little that the fork is lost in the noise there.
    """
    system, scale = doubling.system, state_scale(doubling.system, doubling.state)
    jacobian = Shooting(system, doubling.period, tol)(doubling.state).jacobian
    splits = [np.linalg.svd(jacobian + np.eye(len(jacobian)))[2][-1]]
    for step in Shooting(system, 1, tol)(doubling.points).jacobian[:-1]:
        splits.append(step @ splits[-1])
    widest = int(np.argmax(np.linalg.norm(splits / scale, axis=1)))
    orbits = _Orbits(doubling, 2 * doubling.period, doubling.parameter, span, tol, widest)
    tangent = np.append(splits[widest], 0.0) / orbits.path.scale
    tangent /= np.linalg.norm(tangent)
    start = CurvePoint(orbits.origin, tangent, doubling.multipliers**2, singular=True)
    judge = orbits.judge(born=True, max_multiplier=max_multiplier)
    points, last = orbits.path.follow(start, judge, growth=1.2)
    return orbits.branch(points, DOUBLING, last)


def _holds(branch: Branch, orbit: Orbit, width: float) -> bool:
    system, line = orbit.system, np.column_stack([branch.states, branch.values])
    scale = np.append(state_scale(system, orbit.state), width)
    value = system.parameters[branch.parameter]
    for point in orbit.points:
        nearest = branch.states[np.argmin(abs(system.wrap(branch.states - point)).sum(1))]
        if passes(line, np.append(nearest + system.wrap(point - nearest), value), scale):
            return True
    return False


class _Orbits:
    """The orbits of one period, as a path in the state of one point followed by the parameter."""

    def __init__(
        self, orbit: Orbit, period: int, name: str, span: ArrayLike, tol: float, point: int = 0
    ) -> None:
        system, n = orbit.system, len(orbit.state)
        low, high = span_around(system, name, span)
        self._shooting, self._name, self._point = Shooting(system, period, tol), name, point
        self.origin = np.append(orbit.points[point], system.parameters[name])
        scale = np.append(state_scale(system, orbit.state), high - low)
        limits = np.array([*[(-np.inf, np.inf)] * n, (low, high)])
        self.path = SolutionCurve(self._equations, scale, limits, system.angle_indices)

    def judge(self, born: bool = False, max_multiplier: float = np.inf) -> StepFilter | None:
        """Keep the path off the orbits of half its period, or off the equilibria of its flow."""
        system, period, scale = self._shooting.system, self._shooting.period, self.path.scale[:-1]
        if period % 2 == 0:
            half = Shooting(system, period // 2, self._shooting.tol)

            def split(u: Array) -> Array:
                gaps = half(u[:-1], {self._name: u[-1]}, [self._name]).residual
                return chords(system, gaps) / np.tile(scale, 2)

            return fork_filter(self.path, split, DOUBLING, born=born, max_multiplier=max_multiplier)
        if (phase := closing_phase(system)) is None:
            return None

        def velocity(u: Array) -> Array:
            values = system.parameters | {self._name: float(u[-1])}
            return np.divide(phase.rate(0.0, u[:-1].tolist(), values), scale, dtype=float)

        return fork_filter(self.path, velocity, HOPF, critical=not isinstance(system, Level))

    def branch(self, points: list[CurvePoint], first: str, last: str) -> Branch:
        system, name, tol = self._shooting.system, self._name, self._shooting.tol
        line = with_bifurcations(self.path, points, neutral_margin(tol))
        u, multipliers = np.array([x.u for x in line]), np.array([x.multipliers for x in line])
        values, stability = u[:, -1], stability_along(line, tol)
        orbits = np.roll(self._shooting.points(u[:, :-1], {name: values}), self._point, 1)
        found = [
            BifurcationPoint(
                system=system.with_parameters(**{name: values[i]}),
                points=orbits[i],
                stability=str(stability[i]),
                multipliers=point.multipliers,
                kind=point.kind,
                parameter=name,
                value=float(values[i]),
                _heading=self._heading(point),
            )
            for i, point in enumerate(line)
            if point.kind
        ]
        rows = np.column_stack([orbits[:, 0], values])
        ends = ends_of([*system.states, name], (first, last), rows)
        return Branch(system, name, values, orbits, stability, found, ends, multipliers)

    def _heading(self, point: CurvePoint) -> Array:
        """Return the direction of the branch at the orbit's first point."""
        heading = point.tangent * self.path.scale
        if not self._point:
            return heading
        rest = Shooting(
            self._shooting.system, self._shooting.period - self._point, self._shooting.tol
        )
        shot = rest(point.u[:-1], {self._name: point.u[-1]}, [self._name])
        return np.append(np.hstack([shot.jacobian, shot.sensitivity]) @ heading, heading[-1])

    def _equations(self, u: Array) -> Evaluation | str:
        shot = self._shooting(u[:-1], {self._name: u[-1]}, [self._name])
        if not shot.report.ok:
            return str(shot.report.reason)
        jacobian = np.hstack([shot.jacobian - np.eye(len(u) - 1), shot.sensitivity])
        scale = self.path.scale[:-1]
        multipliers = multipliers_of(shot.jacobian)
        return Evaluation(shot.residual / scale, jacobian / scale[:, None], multipliers)
