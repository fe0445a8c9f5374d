"""Collected series as SymPy expressions."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import sympy

from taming.algebra.exact.polynomial import Atom, Monomial
from taming.algebra.exact.series import Coefficient, Series
from taming.algebra.expressions import (
    ARITHMETIC,
    CONDITIONS,
    ExpressionTree,
    Operation,
    Value,
    tree_of,
)

# SymPy's class for each function and condition of `algebra.expressions`, but for sqrt and where.
SYMPY_FUNCTIONS: dict[str, Any] = {
    **{name: getattr(sympy, name) for name in ("sin", "cos", "tan", "cot", "sec", "csc", "exp")},
    **{name: getattr(sympy, name) for name in ("asin", "acos", "atan", "atan2", "log")},
    **{name: getattr(sympy, name) for name in ("sinh", "cosh", "tanh", "sign", "floor")},
    **{name.lower(): getattr(sympy, name) for name in ("Abs", "Mod", "Min", "Max", "Heaviside")},
    "ceil": sympy.ceiling,
    "<": sympy.StrictLessThan,
    "<=": sympy.LessThan,
    ">": sympy.StrictGreaterThan,
    ">=": sympy.GreaterThan,
    "&": sympy.And,
    "|": sympy.Or,
    "~": sympy.Not,
}


def to_sympy(value: Value, fractions: bool = False) -> Any:
    """Return a model's value in SymPy. Every name is a plain symbol, even I, E and gamma.

    With `fractions`, a number such as the 1/12 of a rod's inertia becomes a fraction again. One
    such as 0.7 stays a decimal.
    """

    def number(tree: ExpressionTree) -> Any:
        if not isinstance(tree, Operation):
            if fractions and isinstance(tree, float) and abs(tree) < 1e6:
                simple = sympy.Rational(tree).limit_denominator(24)
                return simple if float(simple) == tree and simple.q % 5 else _leaf(tree)
            return _leaf(tree)
        if tree.op in CONDITIONS:
            return sympy.Piecewise((1, condition(tree)), (0, True))
        if tree.op == "where":
            test, then, otherwise = tree.args
            return sympy.Piecewise((number(then), condition(test)), (number(otherwise), True))
        function = (ARITHMETIC | SYMPY_FUNCTIONS | {"sqrt": sympy.sqrt})[tree.op]
        return function(*map(number, tree.args))

    def condition(tree: ExpressionTree) -> Any:
        if not isinstance(tree, Operation) or tree.op not in CONDITIONS:
            return sympy.Ne(number(tree), 0)
        return SYMPY_FUNCTIONS[tree.op](*map(condition if tree.op in "&|~" else number, tree.args))

    return number(tree_of(value))


def _leaf(leaf: Value) -> Any:
    if isinstance(leaf, str):
        return sympy.Symbol(leaf)
    if (twelfths := round(leaf * 12 / math.pi)) and abs(leaf - twelfths * math.pi / 12) < 1e-15:
        return sympy.pi * twelfths / 12
    return sympy.Rational(leaf) if (2 * leaf).is_integer() else sympy.Float(leaf)


class Converter:
    """`variables` holds the symbols of "q", "qd" and "qdd".

    SymPy's constructors look for cancellations that a canonical form cannot have, and take most
    of the time. Sums and products are therefore put together directly, in SymPy's own order.
    """

    def __init__(self, variables: Mapping[str, Sequence[Any]]) -> None:
        self._variables = variables
        self._power = functools.cache(self._new_power)
        self._keys: dict[Any, Any] = {}

    def expression(self, series: Series) -> Any:
        terms = []
        for number, monomial, sums in series:
            if len(sums) == 1 and not monomial:
                factor = _number(number)
                terms += [self._term(factor * _number(k), m) for k, m in sums[0]]
            else:
                brackets = [self._sum([self._term(_number(k), m) for k, m in s]) for s in sums]
                terms.append(self._term(_number(number), monomial, brackets))
        return self._sum(terms)

    def _term(self, number: Any, monomial: Monomial, brackets: Sequence[Any] = ()) -> Any:
        powers = [self._power(*power) for power in monomial]
        factors = [*(factor for _, factor in powers), *brackets]
        number = -number if math.prod(sign for sign, _ in powers) < 0 else number
        if not all(kind != "value" or of.isidentifier() for (kind, of), _ in monomial):
            return sympy.Mul(number, *factors)  # 1/l and l, or two square roots, do combine.
        factors.sort(key=self._key)
        return sympy.Mul._from_args(factors if number is sympy.S.One else [number, *factors], True)

    def _sum(self, terms: list[Any]) -> Any:
        if any(term.is_Add for term in terms):
            return sympy.Add(*terms)
        terms.sort(key=lambda term: (not term.is_Number, self._key(term)))
        return sympy.Add._from_args(terms, True)

    def _key(self, expression: Any) -> Any:
        """Return a sort key that agrees with `Basic.compare`."""
        if not isinstance(expression, sympy.Basic):
            return expression
        if (known := self._keys.get(id(expression))) is None:
            content = expression._hashable_content()
            key = _rank(type(expression).__name__), len(content), *map(self._key, content)
            known = self._keys[id(expression)] = key, expression  # Held, so the id stays its own.
        return known[0]

    def _new_power(self, atom: Atom, power: int) -> tuple[int, Any]:
        """Return a sign and a factor: SymPy may prefer −sin(b − a) to sin(a − b)."""
        kind, of = atom
        if kind == "value":
            return 1, to_sympy(of) ** power
        if kind in self._variables:
            return 1, self._variables[kind][of] ** power
        variables = self._variables["qd" if kind == "sign" else "q"]
        x: Any = (
            to_sympy(of) if isinstance(of, str) else sum(_leaf(k) * variables[i] for i, k in of)
        )
        side = -1 if x.could_extract_minus_sign() else 1
        factor = getattr(sympy, kind)(side * x, evaluate=False) ** power
        return (1 if kind == "cos" else side**power), factor


@functools.cache
def _rank(name: str) -> tuple[int, str]:
    order = sympy.core.basic.ordering_of_classes
    return (order.index(name), "") if name in order else (len(order), name)


@functools.lru_cache(maxsize=1024)
def _number(number: Coefficient) -> Any:
    return sympy.Rational(*number) if isinstance(number, tuple) else sympy.Float(number)
