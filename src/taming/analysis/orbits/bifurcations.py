"""Bifurcations along a curve of solutions: where its multipliers cross the unit circle.

A multiplier that stays on the circle, as in a conservative system, crosses nothing.
"""

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from taming.analysis.orbits.arclength import CurvePoint, SolutionCurve, StepFilter
from taming.analysis.orbits.stability import neutral_margin, verdict
from taming.errors import InputError
from taming.support.arguments import Array

FOLD, DOUBLING, TORUS, BRANCH_POINT, HOPF = "fold", "doubling", "torus", "branch point", "hopf"


def with_bifurcations(
    path: SolutionCurve, points: list[CurvePoint], margin: float
) -> list[CurvePoint]:
    """Return the points, with those between them that have a `kind` of bifurcation.

    A multiplier within `margin` of the unit circle counts as on it.
    """
    line = points[:1]
    for a, b in itertools.pairwise(points):
        if not (a.singular or b.singular):  # There a multiplier is one, to rounding.
            found = [*_real_crossings(path, a, b, margin), *_pair_crossings(path, a, b, margin)]
            line += sorted(found, key=lambda x: path.length(a.u, x.u))
        line.append(b)
    return line


def stability_along(line: list[CurvePoint], tol: float) -> NDArray[np.str_]:
    """Return the stability at each point. At a bifurcation, rounding does not get to decide it."""
    margins = [[1e-4 if x.kind or x.singular else 0.0] for x in line]
    growth = abs(np.array([point.multipliers for point in line])) - 1
    return verdict(growth, np.maximum(margins, neutral_margin(tol)))


def fork_filter(
    path: SolutionCurve,
    split: Callable[[Array], Array],
    reason: str,
    *,
    born: bool = False,
    critical: bool = True,
    max_multiplier: float = np.inf,
) -> StepFilter:
    """Keep a path off simpler solutions of its equations, and end it where it merges with them.

    Those are the orbits of half the period, or the equilibrium within a cycle.

    Args:
        split: The scaled difference of a solution from the simpler one, about twice its distance.
        reason: What the end is called.
        born: Whether the path starts from the simpler solution.
        critical: Whether a multiplier is one where they merge. At a held energy, none need be.
    """
    measure = lru_cache(maxsize=2)(lambda point: split(point.u))
    widest = 0.0

    def judge(a: CurvePoint, b: CurvePoint) -> bool | str:
        nonlocal widest
        before, after = measure(a), measure(b)
        size, gap = float(np.linalg.norm(after)), _gap(1.0, b)
        if born and not widest:  # A short first step resolves the fork, and tells its side.
            if not (gap < 0.005 and size > path.length(a.u, b.u)):
                return False
        elif not (a.singular or after @ before > 0.25 * before @ before):
            return False
        widest = max(widest, size)
        if abs(b.multipliers[0]) > max_multiplier:
            return "too unstable"
        small = size < max(1e-3 * widest, min(0.3 * widest, 1e-5))
        return reason if small and (gap < 1e-3 or not critical) else True

    return judge


def crossing_start(path: SolutionCurve, u: Array, known: Array) -> CurvePoint:
    """Return the start of the other curve through the branch point u, than that along `known`.

    Both directions lie in the null space of the Jacobian, where the second derivative has no part
    outside the Jacobian's range. That is the algebraic branching equation.
    """

    def jacobian(shift: Array) -> Array:
        if isinstance(sample := path.equations(u + shift * path.scale), str):
            raise InputError(f"The system fails beside this branch point ({sample}).")
        return sample.jacobian * path.scale

    left, sizes, right = np.linalg.svd(jacobian(np.zeros_like(u)))
    rank, step = len(u) - 2, 1e-4
    null, outside = right[rank:], left[:, rank:].T
    forms = [outside @ (jacobian(step * x) - jacobian(-step * x)) @ null.T for x in null]
    form = np.linalg.svd(np.stack(forms, 1).reshape(-1, 4))[2][0].reshape(2, 2)
    (low, high), axes = np.linalg.eigh(form + form.T)
    if not low < 0 < high or (rank and sizes[rank - 1] < 1e-6):
        raise InputError(
            "No single branch crosses here: this branch point is degenerate, as with a symmetry. "
            "Search for a solution at a nearby value of the parameter, and continue that."
        )
    both = np.array([[np.sqrt(high), side * np.sqrt(-low)] for side in (1, -1)]) @ axes.T @ null
    tangent = min(both, key=lambda x: abs(x @ (known / path.scale)))
    tangent = tangent / np.linalg.norm(tangent) * np.sign(tangent[np.argmax(abs(tangent))])
    sample = path.equations(u)
    assert not isinstance(sample, str)
    return CurvePoint(u, tangent, sample.multipliers, BRANCH_POINT, singular=True)


def _real_crossings(
    path: SolutionCurve, a: CurvePoint, b: CurvePoint, margin: float
) -> list[CurvePoint]:
    """Return where one multiplier passes +1 or -1, or touches +1 at the tip of a pitchfork."""
    slopes, found = np.array([a.tangent[-1], b.tangent[-1]]), []
    turns = slopes.prod() <= 0
    if _passes(-1.0, a, b, margin):
        found.append(replace(path.locate(a, b, partial(_determinant, -1.0)), kind=DOUBLING))
    if _passes(1.0, a, b, margin):
        point = path.locate(a, b, partial(_determinant, 1.0))
        found.append(replace(point, kind=FOLD) if turns else _branch_point(path, a, b, point))
    elif turns and slopes[0] and abs(slopes).max() > 1e-6 and _gap(1.0, a) < 0.5:
        tip = path.locate(a, b, lambda point: point.tangent[-1])
        if _gap(1.0, tip) < 1e-4 and max(_gap(1.0, a), _gap(1.0, b)) > margin:
            found.append(_branch_point(path, a, b, tip))
    return found


def _branch_point(path: SolutionCurve, a: CurvePoint, b: CurvePoint, at: CurvePoint) -> CurvePoint:
    """The equations leave the tangent open at a branch point, so the chord stands for it."""
    chord = (b.u - a.u) / path.scale
    return replace(at, tangent=chord / np.linalg.norm(chord), kind=BRANCH_POINT)


def _pair_crossings(
    path: SolutionCurve, a: CurvePoint, b: CurvePoint, margin: float
) -> list[CurvePoint]:
    """Return where two multipliers leave or enter together: a complex pair, or equal real ones."""
    edge = 1 + margin + 1e-11 * min(abs(a.multipliers[0]), abs(b.multipliers[0]))

    def outside(point: CurvePoint, pairs_only: bool) -> int:
        return int((_moduli(point, pairs_only) > edge).sum())

    change = outside(b, False) - outside(a, False)
    for target in (1.0, -1.0):
        if _passes(target, a, b, margin):
            change -= np.sign(_beyond(target, b) - _beyond(target, a))
    if abs(change) < 2:
        return []
    pairs_only = outside(a, True) != outside(b, True)
    rank = min(outside(a, pairs_only), outside(b, pairs_only))

    def growth(point: CurvePoint) -> float:
        return float(_moduli(point, pairs_only)[rank]) - 1

    # A pair that comes from the circle itself has no sign to change, and is found by halving.
    crosses = min(growth(a), growth(b)) < 1 - edge
    point = path.locate(a, b, growth if crosses else lambda x: _side(growth(x) - (edge - 1)))
    if abs(growth(point)) > 1e-3:
        return []
    crossing = point.multipliers[np.argmin(abs(abs(point.multipliers) - 1 - growth(point)))]
    if abs(crossing.imag) > 1e-6:
        return [replace(point, kind=TORUS)]
    return [
        _branch_point(path, a, b, point) if crossing.real > 0 else replace(point, kind=DOUBLING)
    ]


def _beyond(target: float, point: CurvePoint) -> int:
    values = point.multipliers
    return int(((values.imag == 0) & (values.real * target > 1)).sum())


def _side(x: float) -> float:
    """A test of nearly fixed size, whose least value is still that nearest to its zero."""
    return 1 + x if x > 0 else -2.0


def _moduli(point: CurvePoint, pairs_only: bool) -> Array:
    values = point.multipliers
    return np.sort(abs(values) * (values.imag != 0 if pairs_only else 1))[::-1]


def _passes(target: float, a: CurvePoint, b: CurvePoint, margin: float) -> bool:
    changes = (_determinant(target, a) < 0) != (_determinant(target, b) < 0)
    return changes and max(_gap(target, a), _gap(target, b)) > margin


def _determinant(target: float, point: CurvePoint) -> float:
    """Return det(J - target), with each large factor cut down to about one."""
    return float(np.prod((point.multipliers - target) / np.maximum(1, abs(point.multipliers))).real)


def _gap(target: float, point: CurvePoint) -> float:
    return float(abs(point.multipliers - target).min())
