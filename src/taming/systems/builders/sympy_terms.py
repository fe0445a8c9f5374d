"""SymPy's expressions on the expression graph."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from taming.algebra.graph import Term, atan2, cos, exp, floor, if_less, log, power, sign, sin
from taming.algebra.graph.nodes import NUMPY_FUNCTIONS
from taming.errors import InputError


def _folded(operation: Callable[[Term, Term], Term]) -> Callable[..., Term]:
    return lambda *terms: functools.reduce(operation, terms)


_FUNCTIONS: dict[Any, Callable[..., Term]] = {
    sp.Add: _folded(operator.add),
    sp.Mul: _folded(operator.mul),
    sp.Pow: power,
    sp.sin: sin,
    sp.cos: cos,
    sp.tan: NUMPY_FUNCTIONS[np.tan],
    sp.cot: lambda x: cos(x) / sin(x),
    sp.sec: lambda x: 1 / cos(x),
    sp.csc: lambda x: 1 / sin(x),
    sp.asin: NUMPY_FUNCTIONS[np.arcsin],
    sp.acos: NUMPY_FUNCTIONS[np.arccos],
    sp.atan: NUMPY_FUNCTIONS[np.arctan],
    sp.atan2: atan2,
    sp.exp: exp,
    sp.log: log,
    sp.sinh: NUMPY_FUNCTIONS[np.sinh],
    sp.cosh: NUMPY_FUNCTIONS[np.cosh],
    sp.tanh: NUMPY_FUNCTIONS[np.tanh],
    sp.Abs: abs,
    sp.sign: sign,
    sp.floor: floor,
    sp.Mod: NUMPY_FUNCTIONS[np.remainder],
    sp.Min: _folded(NUMPY_FUNCTIONS[np.minimum]),
    sp.Max: _folded(NUMPY_FUNCTIONS[np.maximum]),
    sp.Heaviside: NUMPY_FUNCTIONS[np.heaviside],
    # A condition is 1 or 0.
    sp.StrictLessThan: NUMPY_FUNCTIONS[np.less],
    sp.StrictGreaterThan: NUMPY_FUNCTIONS[np.greater],
    sp.LessThan: NUMPY_FUNCTIONS[np.less_equal],
    sp.GreaterThan: NUMPY_FUNCTIONS[np.greater_equal],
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
