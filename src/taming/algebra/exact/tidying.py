"""Shortens SymPy expressions by exact trigonometric identities, far sooner than `simplify`."""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import sympy
from flint import fmpq

from taming.algebra.exact.polynomial import Atom, Monomial, Ring, rational
from taming.algebra.exact.series import Coefficients, Folder
from taming.errors import TooLargeError

_MAX_TERMS = 2000
_MAX_MULTIPLE = 4  # cos(4 x) is expanded in x. Any greater multiple is an angle of its own.
_RESIDUE = 1e-13  # Of a sum of floats, relative to the terms that differ only in their angles.


def tidy(expression: Any) -> Any:
    """Return `expression` with terms cancelled and angles summed, unless that makes it longer.

    It becomes a polynomial in sines, cosines and whatever else it holds, such as roots.
    """
    expression = sympy.sympify(expression, strict=True)
    try:
        shorter = _Tidier(expression).collected()
    except TooLargeError:
        return expression
    return min(shorter, expression, key=sympy.count_ops)


class _Tidier:
    def __init__(self, expression: Any) -> None:
        self._has_floats = expression.has(sympy.Float)
        self._angles: list[Any] = []
        self._values: list[Any] = []
        self._polynomial(expression, lambda atom: 0)  # A dry run, which finds the variables.
        ring = Ring(
            [((i, 1),) for i in range(len(self._angles))],
            [("value", str(i)) for i in range(len(self._values))],
            _MAX_TERMS,
        )
        self._terms = list(ring.terms(self._polynomial(expression, ring.variable)))
        if len(self._terms) > _MAX_TERMS:
            raise TooLargeError("It is too long to be made readable.")

    def _polynomial(self, expression: Any, variable: Callable[[Atom], Any]) -> Any:
        @functools.cache
        def convert(x: Any) -> Any:
            if x.is_Rational or x.is_Float:
                return fmpq(x.p, x.q) if x.is_Rational else rational(float(x))
            if x.is_Add or x.is_Mul:
                return (sum if x.is_Add else math.prod)(map(convert, x.args))
            if x.is_Pow and x.exp.is_Integer and 0 < x.exp <= 32:
                return convert(x.base) ** int(x.exp)
            if isinstance(x, sympy.cos | sympy.sin):
                return self._cos_sin(x.args[0], variable)[isinstance(x, sympy.sin)]
            return variable(("value", str(_place(self._values, x))))

        return convert(expression)

    def _cos_sin(self, angle: Any, variable: Callable[[Atom], Any]) -> tuple[Any, Any]:
        cos, sin = 1, 0
        for term in sympy.Add.make_args(angle):
            k, base = term.as_coeff_Mul()
            if base == 1 or not k.is_Integer or abs(k) > _MAX_MULTIPLE:
                k, base = sympy.sign(k), abs(k) * base
            form = ((_place(self._angles, base), 1),)
            c, s = variable(("cos", form)), variable(("sin", form)) * int(sympy.sign(k))
            for _ in range(abs(int(k))):
                cos, sin = cos * c - sin * s, sin * c + cos * s
        return cos, sin

    def _folded(self) -> Coefficients:
        """Sum the angles of each pair for which that gives fewer terms, or else all of them."""
        runs = {i: i for i in range(len(self._angles))}
        best = Folder(runs).fold(self._terms)
        pairs = itertools.combinations(runs, 2) if len(runs) <= 8 else ()
        for group in (*pairs, *([tuple(runs)] if 2 < len(runs) <= 8 else [])):
            labels = {runs[i] for i in group}
            joined = {i: min(labels) if label in labels else label for i, label in runs.items()}
            if len(labels) > 1 and len(trial := Folder(joined).fold(self._terms)) < len(best):
                runs, best = joined, trial
        return best

    def collected(self) -> Any:
        terms, groups = self._folded(), defaultdict(list)
        largest: dict[Monomial, Any] = defaultdict(int)
        for (_, _, values), k in terms.items():
            largest[values] = max(largest[values], abs(k))
        for (waves, _, values), k in terms.items():
            if not self._has_floats or abs(k) > rational(_RESIDUE) * largest[values]:
                groups[waves].append(self._number(k) * self._product(values))
        sums = ((self._product(waves), sympy.Add(*group)) for waves, group in groups.items())
        return sympy.Add(*(wave * sympy.factor_terms(total) for wave, total in sums))

    def _number(self, k: Any) -> Any:
        exact = sympy.Rational(int(fmpq(k).p), int(fmpq(k).q))
        is_simple = (exact.q <= 4 and abs(exact.p) < 10) or (exact.q == 1 and abs(exact.p) < 1e6)
        return sympy.Float(float(exact)) if self._has_floats and not is_simple else exact

    def _product(self, monomial: Monomial) -> Any:
        def factor(kind: str, of: Any) -> Any:
            if kind == "value":
                return self._values[int(of)]
            return getattr(sympy, kind)(sum(int(k) * self._angles[i] for i, k in of))

        return sympy.Mul(*(factor(*atom) ** power for atom, power in monomial))


def _place(known: list[Any], x: Any) -> int:
    if x not in known:
        known.append(x)
    return known.index(x)
