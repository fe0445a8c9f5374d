"""The branches of a flow's cycles: from a Hopf point, a cycle, or a bifurcation of one."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from taming.analysis.orbits.arclength import CLOSED, CurvePoint, SolutionCurve, StepFilter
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
    span_around,
    span_holding,
    start_of,
)
from taming.analysis.orbits.flows.cycles import ENERGY, NODES, Cycle, Segments, conserved_energy
from taming.analysis.orbits.flows.field import Field
from taming.analysis.orbits.shooting import TOL, chords, moving_states, state_scale
from taming.analysis.orbits.stability import Spectrum, largest_first, neutral_margin
from taming.errors import InputError
from taming.support.arguments import Array
from taming.systems.formula import name_of
from taming.systems.system import Flow

_STANDSTILL = 1e-5  # A cycle that slows to this share of its speed is about to meet an equilibrium.


@dataclass(frozen=True, eq=False)
class CycleBifurcation(Bifurcation, Cycle):
    """A cycle at which a Floquet multiplier crosses the unit circle."""

    def other_branch(
        self, span: ArrayLike, tol: float, max_multiplier: float = np.inf
    ) -> "CycleBranch":
        nodes = _nodes_of(self)
        if self.kind != DOUBLING:
            cycles = _Cycles(self.system, nodes, self.period, self.parameter, span, tol, self.value)
            start = crossing_start(cycles.path, cycles.origin, self._heading)
            return cycles.branch(*cycles.path.follow_both_ways(start, cycles.judge(start)))
        twice = np.tile(nodes[::2], (2, 1))
        cycles = _Cycles(self.system, twice, 2 * self.period, self.parameter, span, tol, self.value)
        return cycles.born(cycles.flip(), self.multipliers**2, DOUBLING, max_multiplier)


@dataclass(frozen=True, eq=False)
class CycleBranch(AnyBranch[CycleBifurcation]):
    """The cycles of a flow along one parameter. The `points` of each are evenly spaced in time.

    Attributes:
        periods: (m,) [s].
        multipliers: Those of each `Cycle`, in rows.
    """

    system: Flow = field(repr=False)
    periods: Array = field(repr=False)
    multipliers: Spectrum = field(repr=False)

    @property
    def doublings(self) -> list[CycleBifurcation]:
        return self._of_kind(DOUBLING)

    def _default_state(self) -> str:
        """An angle that goes round has no least or greatest value, and so comes last."""
        laps = abs(self.points[-1, -1] - self.points[-1, 0]) > math.pi
        turning = [name for name in self.system.angles if laps[self.system.index(name)]]
        return min(moving_states(self.system, self.points), key=turning.__contains__)

    def _drawn(self, values: Array) -> Array:
        return np.stack([values.min(-1), values.max(-1)], -1)


def continue_cycle(
    start: Cycle | Bifurcation, span: ArrayLike, parameter: str | None = None, *, tol: float = TOL
) -> CycleBranch:
    """Follow a cycle, or those born at a Hopf point, while a parameter stays within `span`.

    Folds, doublings, branch points and tori on the way are detected and refined. A branch that
    cannot go on is no error: its `ends` say where and why.

    Args:
        start: A Hopf point from `continue_equilibrium`, or a cycle from `find_cycle`.
        span: (low, high).
        parameter: By default that of the bifurcation, or the flow's only one. In a conservative
            flow, "energy" follows a family, and any other parameter holds the energy.
        tol: The integrator's tolerance.
    """
    if isinstance(span, str):
        raise InputError(f"The span comes first: continue_cycle(cycle, (low, high), {span!r}).")
    if isinstance(start, Bifurcation) and start.kind == HOPF:
        if parameter is not None and name_of(parameter) != start.parameter:
            raise InputError(
                f"The cycles of this Hopf point are born along {start.parameter}. Follow them a "
                f"little way, and continue one of them in {name_of(parameter)}."
            )
        branch = start.other_branch(span, tol)
        assert isinstance(branch, CycleBranch)
        return branch
    if not isinstance(start, Cycle):
        raise InputError(
            f"This starts from a Hopf point or a cycle, not from a "
            f"{getattr(start, 'kind', type(start).__name__)}. For an orbit of a return map, "
            "find_cycle(flow, orbit.state) gives the cycle."
        )
    name = _only_parameter(start) if parameter is None else name_of(parameter)
    cycles = _Cycles(start.system, _nodes_of(start), start.period, name, span, tol)
    cure = "If that is the energy, give the flow its `energy`."
    first = start_of(cycles.path, cycles.origin, "cycle", cure)
    return cycles.branch(*cycles.path.follow_both_ways(first, cycles.judge(first)))


def cycles_from_hopf(flow: Flow, x: Array, name: str, span: ArrayLike, tol: float) -> CycleBranch:
    """Follow the cycles that begin as the oscillation of the linearization at x."""
    if conserved_energy(flow, x) is not None and _conservative_along(flow, x, name, span):
        raise InputError(
            "In a conservative flow, families of cycles meet at a Hopf point, and no one branch "
            "is born. Take one with find_cycle, and continue that."
        )
    values, vectors = np.linalg.eig(Field(flow, flow.rate)(x)[1])
    i = int(np.argmin(np.where(values.imag > 0, abs(values.real), np.inf)))
    period = math.tau / values[i].imag
    cycles = _Cycles(flow, np.tile(x, (NODES, 1)), period, name, span, tol)
    wave = np.outer(np.exp(1j * math.tau * np.arange(NODES) / NODES), vectors[:, i]).real
    others = np.delete(values, [i, int(np.argmin(abs(values - values[i].conjugate())))]) * period
    multipliers = largest_first(
        np.append(1.0, np.exp(np.minimum(others.real, 700) + 1j * others.imag))
    )
    return cycles.born(wave, multipliers, HOPF)


def _conservative_along(flow: Flow, x: Array, name: str, span: ArrayLike) -> bool:
    """Return whether the energy is conserved at other values too, unlike with a damping of zero."""
    low, high = span_around(flow, name, span)
    elsewhere = flow.with_parameters(**{name: low + 0.618 * (high - low)})
    return conserved_energy(elsewhere, x) is not None


def _only_parameter(cycle: Cycle) -> str:
    names = [cycle.parameter] if isinstance(cycle, Bifurcation) else [*cycle.system.parameters]
    if (
        not isinstance(cycle, Bifurcation)
        and conserved_energy(cycle.system, cycle.state) is not None
    ):
        names.append(ENERGY)
    if len(names) != 1:
        choice = ", ".join(names) or "none, since this flow has no parameters"
        raise InputError(f"Say which `parameter` varies: {choice}.")
    return names[0]


def _nodes_of(cycle: Cycle) -> Array:
    return cycle.points[:: len(cycle.points) // NODES]


class _Cycles:
    """The cycles of a flow, as a path in the nodes, the period and the parameter."""

    def __init__(
        self,
        flow: Flow,
        nodes: Array,
        period: float,
        name: str,
        span: ArrayLike,
        tol: float,
        value: float | None = None,
    ) -> None:
        level = conserved_energy(flow, nodes[0])
        if name == ENERGY and name not in flow.parameters and level is not None:
            value = level if value is None else value
            # The energy of a cycle that was asked for at an end of the span misses it by rounding.
            value = next(
                (x for x in np.ravel(span) if math.isclose(x, value, abs_tol=1e-12)), value
            )
            low, high = span_holding(name, value, span)
        else:
            (low, high), value = span_around(flow, name, span), flow.parameters[name]
            if level is not None and not _conservative_along(flow, nodes[0], name, span):
                level = None
        size = state_scale(flow, abs(nodes).max(0))
        self._segments = Segments(flow, name, tol, size, level)
        self._flow, self._name, self.origin = flow, name, np.append(nodes, [period, value])
        scale = np.append(np.tile(size * math.sqrt(NODES), NODES), [period, high - low])
        limits = np.array([*[(-np.inf, np.inf)] * (len(scale) - 1), (low, high)])
        self.path = SolutionCurve(self._segments, scale, limits, ())

    def born(
        self, shape: Array, multipliers: Spectrum, kind: str, max_multiplier: float = np.inf
    ) -> CycleBranch:
        """Return the branch whose nodes leave the origin along `shape`."""
        tangent = np.append(shape, [0.0, 0.0]) / self.path.scale
        start = CurvePoint(
            self.origin, tangent / np.linalg.norm(tangent), multipliers, singular=True
        )
        points, last = self.path.follow(start, self.judge(start, kind, max_multiplier), growth=1.3)
        return self.branch(points, kind, last)

    def flip(self) -> Array:
        """Return how the nodes of a cycle, taken twice round, part at its doubling."""
        sample = self._segments(self.origin)
        assert not isinstance(sample, str)
        half = (len(self.origin) - 2) // 2
        opposite = sample.jacobian[:half, :half] - sample.jacobian[:half, half : 2 * half]
        shape = np.linalg.svd(opposite)[2][-1]
        return np.append(shape, -shape)

    def judge(
        self, start: CurvePoint, born: str = "", max_multiplier: float = np.inf
    ) -> StepFilter:
        """End the path at an equilibrium, at the cycle of half its period, or back at its start."""
        critical, path = self._segments.level is None, self.path
        shrinks = fork_filter(path, self._swing, HOPF, born=born == HOPF, critical=critical)
        halves = fork_filter(
            path, self._split, DOUBLING, born=born == DOUBLING, max_multiplier=max_multiplier
        )

        def verdict(a: CurvePoint, b: CurvePoint) -> bool | str:
            if (result := shrinks(a, b)) is not True:
                return result
            # The halves of a cycle also come together as all of it shrinks.
            parted = np.linalg.norm(self._split(b.u)) > 0.3 * np.linalg.norm(self._swing(b.u))
            if (result := halves(a, b)) is not True and not (result == DOUBLING and parted):
                return result
            speeds = np.linalg.norm(self._segments.velocities(b.u), axis=1)
            if (
                speeds.min() < _STANDSTILL * speeds.max()
                and abs(b.tangent[-1]) < 1e-2 * b.tangent[-2]
            ):
                return "infinite period"
            return CLOSED if not born and self._closes(start, a, b) else True

        return verdict

    def branch(self, points: list[CurvePoint], first: str, last: str) -> CycleBranch:
        segments, flow, name = self._segments, self._flow, self._name
        if last == CLOSED:
            points[-1] = self._level_with(points[0], *points[-2:])
        line = with_bifurcations(self.path, points, neutral_margin(segments.tol))
        u, multipliers = np.array([x.u for x in line]), np.array([x.multipliers for x in line])
        each = max(segments.resolution(row) for row in [*u[::8], u[-1]])
        cycles = np.array([segments.points(row, each) for row in u])
        periods, values, stability = u[:, -2], u[:, -1], stability_along(line, segments.tol)
        found = [
            CycleBifurcation(
                system=flow.with_parameters(**segments.parameters(point.u)),
                points=cycles[i],
                stability=str(stability[i]),
                period=float(periods[i]),
                multipliers=point.multipliers,
                kind=point.kind,
                parameter=name,
                value=float(values[i]),
                _heading=point.tangent * self.path.scale,
            )
            for i, point in enumerate(line)
            if point.kind
        ]
        rows = np.column_stack([cycles[:, 0], periods, values])
        ends = ends_of([*flow.states, "period", name], (first, last), rows)
        return CycleBranch(flow, name, values, cycles, stability, found, ends, periods, multipliers)

    def _swing(self, u: Array) -> Array:
        """Return twice each node's distance from their middle."""
        nodes = self._segments.nodes(u)
        return 2 * (nodes - nodes.mean(0)).ravel() / self.path.scale[:-2]  # type: ignore[no-any-return]

    def _split(self, u: Array) -> Array:
        """Return each node's distance from that half a period on."""
        nodes = self._segments.nodes(u)
        gaps = chords(self._flow, nodes - np.roll(nodes, NODES // 2, 0))
        return (gaps / np.tile(self.path.scale[: nodes.shape[1]], 2)).ravel()

    def _closes(self, start: CurvePoint, a: CurvePoint, b: CurvePoint) -> bool:
        """Whether the step passes the first cycle. Its nodes may have drifted along it by then."""
        if not a.u[-1] < start.u[-1] <= b.u[-1]:
            return False
        there = self._level_with(start, a, b)
        if abs(there.u[-2] / start.u[-2] - 1) > 1e-6:
            return False
        points = self._segments.points(there.u, 256)
        gaps = abs(self._flow.wrap(points - self._segments.nodes(start.u)[0])).max(1)
        return bool(gaps.min() <= abs(self._flow.wrap(np.diff(points, axis=0))).max())

    def _level_with(self, start: CurvePoint, a: CurvePoint, b: CurvePoint) -> CurvePoint:
        return self.path.locate(a, b, lambda point: point.u[-1] - start.u[-1])
