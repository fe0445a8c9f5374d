"""Collects a polynomial into a readable series, with sines and cosines of summed angles.

Only the angles of consecutive parallel joints are summed, as in cos(q2 + q3). Summing every
angle would make a spatial arm's equations far longer.
"""

import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from flint import fmpq

from taming.algebra.exact.polynomial import Atom, Monomial, to_float
from taming.algebra.scalars import LinearForm, mix, unsigned

# The coefficient of each product of (the state's sines and cosines, its other variables, symbols).
Coefficients: TypeAlias = dict[tuple[Monomial, Monomial, Monomial], Any]


class Folder:
    """Folds products into sums of angles. Coordinates with one label in `runs` may be summed."""

    def __init__(self, runs: Mapping[int, int]) -> None:
        self._runs, self._sizes = runs, Counter(runs.values())
        self._expand = functools.cache(self._expansion)

    def fold(self, terms: Iterable[tuple[Monomial, Any]]) -> Coefficients:
        folded: Coefficients = defaultdict(int)
        for monomial, coefficient in terms:
            parts: tuple[list[Any], ...] = ([], [], [])
            for power in monomial:
                kind, of = power[0]
                parts[2 if isinstance(of, str) else kind not in ("sin", "cos")].append(power)
            state, symbols = tuple(parts[1]), tuple(parts[2])
            for waves, share in self._expand(tuple(parts[0])):
                folded[waves, state, symbols] += coefficient * share
        return _with_shorter_squares({key: k for key, k in folded.items() if k})

    def _expansion(self, waves: Monomial) -> list[tuple[Monomial, Any]]:
        by_run = defaultdict(list)
        for power in waves:
            by_run[self._runs[power[0][1][0][0]]].append(power)
        factors = [
            [(tuple(powers), 1)]
            if self._sizes[run] == 1 and len({atom[1] for atom, _ in powers}) == 1
            else [(((atom, 1),) if atom[1] else (), k) for atom, k in _as_sum(tuple(powers))]
            for run, powers in sorted(by_run.items())
        ]
        return [
            (sum((m for m, _ in choice), ()), functools.reduce(lambda a, b: a * b[1], choice, 1))
            for choice in itertools.product(*factors)
        ]


@functools.lru_cache(maxsize=2**16)
def _as_sum(powers: Monomial) -> list[tuple[Atom, Any]]:
    """Return a product as Σ k cos(form) + Σ k sin(form), by the product-to-sum identities."""
    if not powers:
        return [(("cos", ()), fmpq(1))]
    (kind, angle), power = powers[-1]
    rest = powers[:-1] + ((((kind, angle), power - 1),) if power > 1 else ())
    total: dict[Atom, Any] = defaultdict(int)
    for (other, form), k in _as_sum(rest):
        result = "cos" if other == kind else "sin"
        on_sum = -1 if (other, kind) == ("sin", "sin") else 1
        on_difference = -1 if (other, kind) == ("cos", "sin") else 1
        for side, weight in ((1, on_sum), (-1, on_difference)):
            _accumulate(total, result, mix((1, form), (side, angle)), k * weight / 2)
    return [(atom, k) for atom, k in total.items() if k]


def _accumulate(total: dict[Atom, Any], kind: str, angle: LinearForm, k: Any) -> None:
    sign, angle = unsigned(angle)
    if kind == "cos" or angle:
        total[kind, angle] += k if kind == "cos" else sign * k


def _with_shorter_squares(terms: Coefficients) -> Coefficients:
    """Write k − k cos² as k sin², where the canonical form has the first."""
    for key in [key for key in terms if any(power == 2 for _, power in key[0])]:
        for i, ((_, angle), power) in enumerate(key[0]):
            before, after = key[0][:i], key[0][i + 1 :]
            plain = (before + after, *key[1:])
            if power == 2 and key in terms and terms.get(plain) == -terms[key]:
                del terms[key]
                squared = ((*before, (("sin", angle), 2), *after), key[1], key[2])
                terms[squared] = terms.get(squared, 0) + terms.pop((before + after, key[1], key[2]))
    return terms


Coefficient: TypeAlias = float | tuple[int, int]  # A decimal, or a fraction worth showing as one.
Sum: TypeAlias = list[tuple[Coefficient, Monomial]]
Series: TypeAlias = list[tuple[Coefficient, Monomial, list[Sum]]]  # Σ number · monomial · Π sums


def collect(terms: Coefficients, smallest: float) -> Series:
    """Return the terms of size `smallest` or more, grouped by their sines and cosines."""
    nested: dict[Monomial, dict[Monomial, dict[Monomial, float]]] = defaultdict(dict)
    for (waves, state, symbols), coefficient in terms.items():
        if abs(value := to_float(coefficient)) >= smallest:
            nested[waves].setdefault(state, {})[symbols] = value
    return [term for waves, group in nested.items() for term in _products(waves, group)]


def _products(waves: Monomial, group: dict[Monomial, dict[Monomial, float]]) -> Series:
    """Return (a sum of symbols) × (a sum of speeds), for speeds whose factors are proportional."""
    alike: dict[Any, tuple[dict[Monomial, float], dict[Monomial, float]]] = {}
    for state, symbols in group.items():
        lead = symbols[min(symbols)]
        shape = frozenset((monomial, float(f"{k / lead:.14e}")) for monomial, k in symbols.items())
        first, speeds = alike.setdefault((shape, _order(state)), (symbols, {}))
        speeds[state] = lead / first[min(first)]
    return [_product(waves, symbols, speeds) for symbols, speeds in alike.values()]


def _order(state: Monomial) -> frozenset[str]:
    """Accelerations, speeds and positions do not share a bracket."""
    return frozenset(kind for (kind, _), _ in state) - {"q"}


def _product(
    waves: Monomial, symbols: dict[Monomial, float], speeds: dict[Monomial, float]
) -> tuple[Coefficient, Monomial, list[Sum]]:
    number, monomial, brackets = 1.0, waves, []
    symbolic = any(symbols)
    for part in (symbols, speeds):
        factor, common, rest = _common_factor(part)
        number, monomial = number * factor, monomial + common
        brackets += [rest] if len(rest) > 1 else []
    for i, bracket in enumerate(brackets):
        if not all(map(_whole, bracket.values())):  # Decimals read better with none before them.
            brackets[i], number = {m: k * number for m, k in bracket.items()}, 1.0
    sums = [[(_number(k, symbolic), m) for m, k in bracket.items()] for bracket in brackets]
    return _number(number, symbolic), monomial, sums


def _common_factor(part: dict[Monomial, float]) -> tuple[float, Monomial, dict[Monomial, float]]:
    if len(part) == 1:
        ((monomial, k),) = part.items()
        return k, monomial, {}
    common = dict(next(iter(part)))
    for monomial in part:
        if common:
            common = {atom: min(power, common[atom]) for atom, power in monomial if atom in common}
    factor = min(map(abs, part.values())) * (-1 if max(part.values()) < 0 else 1)
    rest = {
        tuple((a, left) for a, power in monomial if (left := power - common.get(a, 0))): k / factor
        for monomial, k in part.items()
    }
    return factor, tuple(common.items()), rest


def _whole(x: float) -> bool:
    return abs(x) < 100 and abs(x - round(x)) <= 1e-14 * abs(x)


def _number(x: float, symbolic: bool) -> Coefficient:
    """Beside symbols m l²/3 is what people expect. Among numbers, decimals are."""
    for denominator in (1, 2, 3, 4, 6, 8, 12) if symbolic else (1,):
        if _whole(x * denominator):
            return round(x * denominator), denominator
    return x
