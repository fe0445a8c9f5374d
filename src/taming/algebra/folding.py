"""Turns products of sines and cosines into sines and cosines of sums, within runs of joints.

Between runs products stay: sums everywhere would make a spatial arm's equations far longer.
"""

import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from flint import fmpq

from taming.algebra.forms import mix, unsigned
from taming.algebra.polynomial import Atom, Monomial
from taming.algebra.scalars import LinearForm

# The coefficient of each product of (the state's sines and cosines, its other variables, symbols).
Terms: TypeAlias = dict[tuple[Monomial, Monomial, Monomial], Any]


class Folder:
    """`runs` gives one label to the coordinates whose angles may be summed."""

    def __init__(self, runs: Mapping[int, int]) -> None:
        self._runs, self._sizes = runs, Counter(runs.values())
        self._expand = functools.cache(self._expansion)

    def fold(self, terms: Iterable[tuple[Monomial, Any]]) -> Terms:
        folded: Terms = defaultdict(int)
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


def _with_shorter_squares(terms: Terms) -> Terms:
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
