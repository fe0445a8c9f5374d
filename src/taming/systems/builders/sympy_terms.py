"""SymPy's expressions on the expression graph."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from taming.algebra.exact.sympy_form import SYMPY_FUNCTIONS
from taming.algebra.expressions import ON_TERMS
from taming.algebra.graph import Term, if_less, power
from taming.errors import InputError


def _folded(operation: Callable[[Term, Term], Term]) -> Callable[..., Term]:
    return lambda *terms: functools.reduce(operation, terms)


# The functions are those that text knows. A condition is 1 or 0.
_FUNCTIONS: dict[Any, Callable[..., Term]] = {
    **{kind: ON_TERMS[name] for name, kind in SYMPY_FUNCTIONS.items()},
    sp.Add: _folded(operator.add),
    sp.Mul: _folded(operator.mul),
    sp.Pow: power,
    sp.Min: _folded(ON_TERMS["min"]),
    sp.Max: _folded(ON_TERMS["max"]),
    sp.And: _folded(operator.mul),
    sp.Or: _folded(lambda a, b: a + b - a * b),
}


def to_term(expression: Any, symbol: Callable[[Any], Term]) -> Term:
    """Return `expression`, with `symbol` giving the symbols, functions of time and their rates."""

    @functools.cache
    def term(x: Any) -> Term:
        if x is sp.true or x is sp.false:
            return float(bool(x))
        if isinstance(x, sp.Symbol | AppliedUndef):
            return symbol(x)
        if isinstance(x, sp.Derivative):
            return symbol(x) if isinstance(x.expr, AppliedUndef) else term(x.doit())
        if isinstance(x, sp.Piecewise):
            return _piecewise([(term(value), term(condition)) for value, condition in x.args])
        if x.is_number:
            if not x.is_real:
                raise InputError(f"{x} is not a finite real number.")
            return float(x)
        if type(x) not in _FUNCTIONS:
            known = ", ".join(f.__name__ for f in _FUNCTIONS if issubclass(f, sp.Function))
            raise InputError(f"Cannot compile {type(x).__name__}. The functions are: {known}.")
        return _FUNCTIONS[type(x)](*map(term, x.args))

    try:
        return term(sp.sympify(expression, strict=True))
    except sp.SympifyError:
        raise InputError(f"{expression!r} is not an expression.") from None


def _piecewise(pieces: list[tuple[Term, Term]]) -> Term:
    result: Term = math.nan
    for value, condition in reversed(pieces):
        result = if_less(0.0, condition, value, result)
    return result
