"""SymPy's expressions on the expression graph."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from taming.algebra.graph import Term, atan2, cos, exp, floor, if_less, log, power, sign, sin, sqrt
from taming.errors import InputError


def _tanh(x: Term) -> Term:
    # Written on the side where nothing overflows, and without abs, whose slope at zero is lost.
    side = if_less(x, 0.0, -1.0, 1.0)
    decay = exp(-2 * side * x)
    return side * (1 - decay) / (1 + decay)


def _folded(operation: Callable[[Term, Term], Term]) -> Callable[..., Term]:
    return lambda *terms: functools.reduce(operation, terms)


_FUNCTIONS: dict[Any, Callable[..., Term]] = {
    sp.Add: _folded(operator.add),
    sp.Mul: _folded(operator.mul),
    sp.Pow: power,
    sp.sin: sin,
    sp.cos: cos,
    sp.tan: lambda x: sin(x) / cos(x),
    sp.cot: lambda x: cos(x) / sin(x),
    sp.sec: lambda x: 1 / cos(x),
    sp.csc: lambda x: 1 / sin(x),
    sp.asin: lambda x: atan2(x, sqrt(1 - x * x)),
    sp.acos: lambda x: atan2(sqrt(1 - x * x), x),
    sp.atan: lambda x: atan2(x, 1.0),
    sp.atan2: atan2,
    sp.exp: exp,
    sp.log: log,
    sp.sinh: lambda x: 0.5 * (exp(x) - exp(-x)),
    sp.cosh: lambda x: 0.5 * (exp(x) + exp(-x)),
    sp.tanh: _tanh,
    sp.Abs: abs,
    sp.sign: sign,
    sp.floor: floor,
    sp.Mod: lambda a, b: a - b * floor(a / b),
    sp.Min: _folded(lambda a, b: if_less(a, b, a, b)),
    sp.Max: _folded(lambda a, b: if_less(a, b, b, a)),
    sp.Heaviside: lambda x, middle: if_less(0.0, x, 1.0, if_less(x, 0.0, 0.0, middle)),
    # A condition is 1 or 0.
    sp.StrictLessThan: lambda a, b: if_less(a, b, 1.0, 0.0),
    sp.StrictGreaterThan: lambda a, b: if_less(b, a, 1.0, 0.0),
    sp.LessThan: lambda a, b: if_less(b, a, 0.0, 1.0),
    sp.GreaterThan: lambda a, b: if_less(a, b, 0.0, 1.0),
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
