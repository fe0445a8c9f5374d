"""The part of a plane of two parameters in which an orbit is stable."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from taming.analysis.curves import Curve
from taming.analysis.orbits import fixed_points
from taming.analysis.ranges import interval
from taming.compiler.arguments import Array
from taming.systems.system import Map


@dataclass(frozen=True)
class Band:
    """At each of the first parameter's `values`, the second lies between `low` and `high`."""

    values: Array
    low: Array
    high: Array


def stable_region(
    system: Map,
    curves: Sequence[Curve],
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
