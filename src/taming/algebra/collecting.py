"""Collects terms as a textbook would: a number, symbols, sums in brackets, then the angles.

The result is plain data, which the cache can keep.
"""

from collections import defaultdict
from typing import Any, TypeAlias

from taming.algebra.folding import Terms
from taming.algebra.polynomial import Monomial

Number: TypeAlias = float | tuple[int, int]  # A decimal, or a fraction worth showing as one.
Sum: TypeAlias = list[tuple[Number, Monomial]]
Series: TypeAlias = list[tuple[Number, Monomial, list[Sum]]]  # Σ number · monomial · Π sums


def collect(terms: Terms, smallest: float) -> Series:
    """Return the terms of size `smallest` or more, grouped by their sines and cosines."""
    nested: dict[Monomial, dict[Monomial, dict[Monomial, float]]] = defaultdict(dict)
    for (waves, state, symbols), coefficient in terms.items():
        if abs(value := float(coefficient)) >= smallest:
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
) -> tuple[Number, Monomial, list[Sum]]:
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


def _number(x: float, symbolic: bool) -> Number:
    """Beside symbols m l²/3 is what people expect. Among numbers, decimals are."""
    for denominator in (1, 2, 3, 4, 6, 8, 12) if symbolic else (1,):
        if _whole(x * denominator):
            return round(x * denominator), denominator
    return x
