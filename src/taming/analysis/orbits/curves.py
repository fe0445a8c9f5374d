"""Folds and doublings followed in two parameters."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from taming.analysis.orbits.arclength import Evaluation, SolutionCurve, passes
from taming.analysis.orbits.bifurcations import DOUBLING, FOLD
from taming.analysis.orbits.branches import End, ends_of, require_kind, span_around
from taming.analysis.orbits.continuation import BifurcationPoint
from taming.analysis.orbits.search import fixed_points
from taming.analysis.orbits.shooting import TOL, Shooting, state_scale
from taming.analysis.orbits.stability import multipliers_of
from taming.errors import InputError
from taming.plotting.display import as_png, axes_or_new
from taming.support.arguments import Array, interval
from taming.systems.formula import by_name
from taming.systems.system import Map

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STEPS = 10.0 ** np.arange(-4, -13, -1)  # Of differences, as shares of each unknown's scale.


@dataclass(frozen=True, eq=False)
class BifurcationCurve:
    """Where in the plane of two parameters an orbit folds, or doubles.

    Attributes:
        kind: "fold" or "doubling".
        values: Each of the two parameters along the curve, (m,).
        states: A point of the orbit, (m, n).
        ends: Before the first point, and after the last.
    """

    kind: str
    period: int
    values: dict[str, Array] = field(repr=False)
    states: Array = field(repr=False)
    ends: tuple[End, End]
    system: Map = field(repr=False)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the curve in the plane of its two parameters, and return the axes."""
        from taming.analysis.orbits.diagrams import plot_curve

        return plot_curve(axes_or_new(ax), self.system, self.values, self.kind)

    def _repr_png_(self) -> bytes:
        return as_png(self)

    def holds(self, point: BifurcationPoint) -> bool:
        """Return whether a bifurcation lies on this curve."""
        line = np.column_stack([self.states, *self.values.values()])
        values = [point.system.parameters[name] for name in self.values]
        scale = np.ptp(line, axis=0) + 1e-6 * abs(line).max(0) + 1e-300
        same = (point.kind, point.period) == (self.kind, self.period)
        return same and any(passes(line, np.append(x, values), scale) for x in point.points)


def bifurcation_curve(
    point: BifurcationPoint, spans: Mapping[str, ArrayLike], *, tol: float = TOL
) -> BifurcationCurve:
    """Follow a fold or a doubling both ways, while two parameters stay within their `spans`.

    The curve solves fⁿ(x) = x and det(J ∓ I) = 0, with J from the variational equations.
    """
    require_kind(point, FOLD, DOUBLING)
    if not isinstance(point, BifurcationPoint):
        raise InputError(
            "Only the bifurcations of a map are followed in two parameters. "
            "For a cycle, take that of the flow's return_map."
        )
    if len(spans := by_name(spans)) != 2:
        raise InputError("A curve takes two parameters: {name: (low, high), name: (low, high)}.")
    system, n = point.system, len(point.state)
    limits = np.array([span_around(system, name, span) for name, span in spans.items()])
    scale = np.append(state_scale(system, point.state), np.ptp(limits, axis=1))
    shooting, multiplier = Shooting(system, point.period, tol), 1 if point.kind == FOLD else -1
    equations = partial(_equations, shooting, list(spans), multiplier, scale)
    path = SolutionCurve(
        equations, scale, np.array([*[(-np.inf, np.inf)] * n, *limits]), system.angle_indices
    )
    origin = np.append(point.state, [system.parameters[name] for name in spans])
    if isinstance(start := path.start(origin), str):
        u, reasons = origin[None], [start, start]
    else:
        points, *reasons = path.follow_both_ways(start)
        u = np.array([x.u for x in points])
    ends = ends_of([*system.states, *spans], reasons, u)
    values = dict(zip(spans, u[:, n:].T, strict=True))
    return BifurcationCurve(point.kind, point.period, values, u[:, :n], ends, system)


def _equations(
    shooting: Shooting, names: list[str], multiplier: int, scale: Array, u: Array
) -> Evaluation | str:
    """The equations are exact. Their derivatives only steer, so differences will do.

    Beside a singularity no one step suits. All are tried in one batch, and each derivative takes
    the step at which it agrees best with the next.
    """
    size, n = len(u), len(u) - 2
    shifts = _STEPS[:, None, None] * np.diag(scale)
    ahead, behind = u + shifts, u - shifts
    trials = np.vstack([u, ahead.reshape(-1, size), behind.reshape(-1, size)])
    shot = shooting(trials[:, :n], dict(zip(names, trials[:, n:].T, strict=True)))
    if not shot.report.ok[0]:
        return str(shot.report.reason[0])
    with np.errstate(all="ignore"):
        determinant = np.linalg.det(shot.jacobian - multiplier * np.eye(n))
        values = np.column_stack([shot.residual, determinant])
        after, before = values[1:].reshape(2, len(_STEPS), size, n + 1)
        slopes = (after - before) / np.einsum("sii->si", ahead - behind)[..., None]
        noise = 1e-16 / _STEPS[1:, None, None] / scale[:, None]
        error = np.nan_to_num(abs(np.diff(slopes, axis=0)) + noise, nan=np.inf)
    jacobian = np.take_along_axis(slopes[1:], error.argmin(0)[None], 0)[0].T
    if not np.isfinite(jacobian).all():
        return str(shot.report.reason[np.argmin(shot.report.ok)])
    return Evaluation(values[0], jacobian, multipliers_of(shot.jacobian[0]))


@dataclass(frozen=True)
class Band:
    """At each of the first parameter's `values`, the second lies between `low` and `high`."""

    values: Array
    low: Array
    high: Array


def stable_region(
    system: Map,
    curves: Sequence[BifurcationCurve],
    spans: Mapping[str, ArrayLike],
    bounds: ArrayLike | None = None,
) -> list[Band]:
    """Return the bands in which a fixed point within `bounds` is stable.

    The curves cut the plane into bands, and a search in the middle of each decides for all of it.
    So `curves` must hold every fold and doubling that bounds the region within `spans`.
    """
    (first, along), (second, across) = ((k, interval(x, k)) for k, x in spans.items())
    edges = [np.array([along, [edge, edge]]) for edge in across]
    pieces = edges + [x for c in curves for x in _monotone(c.values[first], c.values[second])]
    levels, stable = np.unique(np.concatenate([piece[0] for piece in pieces])), []
    for order, group in itertools.groupby(itertools.pairwise(levels), lambda x: _order(pieces, x)):
        values = np.unique(list(group))
        middle = values[[0, -1]].mean()
        for pair in itertools.pairwise(order):
            centre = np.mean([np.interp(middle, *pieces[i]) for i in pair])
            there = system.with_parameters(**{first: middle, second: centre})
            if any(orbit.stable for orbit in fixed_points(there, bounds)):
                stable.append(Band(values, *(np.interp(values, *pieces[i]) for i in pair)))
    return stable


def _monotone(x: Array, y: Array) -> Iterator[Array]:
    """Cut a curve where x turns back, and yield the pieces with x rising."""
    rising = np.diff(x) > 0
    cuts = [0, *(1 + np.flatnonzero(rising[1:] != rising[:-1])), len(x) - 1]
    for start, stop in itertools.pairwise(cuts):
        piece = np.array([x, y])[:, start : stop + 1]
        yield piece[:, np.argsort(piece[0])]


def _order(pieces: list[Array], slab: tuple[float, float]) -> list[int]:
    """Return the pieces that cross a slab, lowest first."""
    crossing = [i for i, (x, _) in enumerate(pieces) if x[0] <= slab[0] and slab[1] <= x[-1]]
    return sorted(crossing, key=lambda i: float(np.interp(sum(slab) / 2, *pieces[i])))
