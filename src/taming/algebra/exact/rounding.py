"""Leaves the small terms out of a series, and bounds what they could add up to."""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from flint import fmpq

from taming.algebra.exact.polynomial import Monomial, to_float
from taming.algebra.exact.series import Coefficient, Folder, Series, collect


class Rounded(NamedTuple):
    """The series that is kept, and the size of each term left out, with its variables."""

    series: Series
    left_out: list[tuple[float, Monomial]]

    def error(self, sizes: Mapping[str, float]) -> float:
        """Bound the sum of what is left out, given the sizes of some kinds of variable.

        Every other factor, such as a sine or a symbol, counts as 1.
        """
        return math.fsum(
            size * math.prod(sizes.get(kind, 1.0) ** power for (kind, _), power in monomial)
            for size, monomial in self.left_out
        )


def rounded(series: Series, folder: Folder, tolerance: float) -> Rounded:
    """Return `series` without the terms whose coefficient is smaller than `tolerance`.

    It is folded again first, which changes no value. A `folder` that sums the angles of nearly
    parallel joints so gathers their misalignment into terms of its own, which are small.
    """
    terms = folder.fold(_expanded(series))
    sizes = ((abs(to_float(k)), state) for (_, state, _), k in terms.items())
    return Rounded(collect(terms, tolerance), [x for x in sizes if x[0] < tolerance])


def largest_coefficient(series: Series) -> float:
    return max((abs(to_float(k)) for _, k in _expanded(series)), default=0.0)


def _expanded(series: Series) -> Iterator[tuple[Monomial, Any]]:
    for number, monomial, sums in series:
        for choice in itertools.product([(number, monomial)], *sums):
            powers: dict[Any, int] = {}
            for atom, power in (factor for _, part in choice for factor in part):
                powers[atom] = powers.get(atom, 0) + power
            product = math.prod(_value(k) for k, _ in choice)
            yield tuple(sorted(powers.items(), key=_order)), fmpq(*product.as_integer_ratio())


def _value(number: Coefficient) -> float:
    return number[0] / number[1] if isinstance(number, tuple) else number


def _order(power: tuple[Any, int]) -> tuple[str, str]:
    kind, of = power[0]
    return str(of), kind
