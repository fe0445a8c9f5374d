"""Users' expressions as trees. Model values are floats, or the text of such a tree."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from taming.errors import InputError

ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
    "neg": operator.neg,
}
FUNCTIONS = ("sin", "cos", "sqrt", "exp", "log")
_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "neg": 2, "^": 3}


@dataclass(frozen=True)
class Operation:
    """An operator or function applied to trees, of which at least one holds a symbol."""

    op: str
    args: tuple[Tree, ...]


Tree: TypeAlias = float | str | Operation  # A string is one symbol's name.


def combine(op: str, *args: Tree) -> Tree:
    """Return op(*args), with numbers worked out and zeros and ones dropped."""
    a, b = args[0], args[-1]
    if op == "/" and b == 0:
        raise InputError("it divides by zero")
    if all(isinstance(arg, float) for arg in args):
        return _number(op, args)
    if op == "^" and b == 0:
        return 1.0
    if (op in "+-" and b == 0) or (op in "*/^" and b == 1):
        return a
    if (op == "+" and a == 0) or (op == "*" and a == 1):
        return b
    if (op == "-" and a == 0) or (op == "*" and a == -1):
        return combine("neg", b)
    if (op in "*/" and a == 0) or (op == "*" and b == 0) or (op == "-" and a == b):
        return 0.0
    if op == "neg" and isinstance(a, Operation) and a.op == "neg":
        return a.args[0]
    return Operation(op, args)


def _number(op: str, args: tuple[Tree, ...]) -> float:
    try:
        value = (ARITHMETIC.get(op) or getattr(math, op))(*args)
    except (ArithmeticError, ValueError):
        value = math.nan
    if not isinstance(value, float) or not math.isfinite(value):
        raise InputError("a part of it is not a finite real number")
    return value


def evaluate(tree: Tree, leaf: Callable[[Any], Any], library: Any) -> Any:
    """Compute `tree` in another arithmetic: `leaf` gives numbers and symbols, `library` sin..."""
    if not isinstance(tree, Operation):
        return leaf(tree)
    function = ARITHMETIC.get(tree.op) or getattr(library, tree.op)
    return function(*(evaluate(arg, leaf, library) for arg in tree.args))


def substitute(tree: Tree, values: Mapping[str, Tree]) -> Tree:
    if isinstance(tree, Operation):
        return combine(tree.op, *(substitute(arg, values) for arg in tree.args))
    return values.get(tree, tree) if isinstance(tree, str) else tree


def symbols(tree: Tree) -> list[str]:
    """Return the symbols of `tree` from left to right, with repeats."""
    if isinstance(tree, Operation):
        return [name for arg in tree.args for name in symbols(arg)]
    return [tree] if isinstance(tree, str) else []


def natural_order(name: str) -> str:
    """Return a sort key that puts m_2 before m_10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(9), name)


def slope(tree: Tree, name: str) -> float | None:
    """Return k where `tree` is k * name plus something free of `name`, and otherwise None."""
    if not isinstance(tree, Operation) or name not in symbols(tree):
        return float(tree == name)
    slopes = [slope(arg, name) for arg in tree.args]
    if None in slopes:
        return None
    a, b = tree.args[0], tree.args[-1]
    if tree.op in ("+", "-", "neg"):
        return float(ARITHMETIC[tree.op](*slopes))
    if tree.op in "*/" and isinstance(b, float):
        return float(ARITHMETIC[tree.op](slopes[0], b))
    if tree.op == "*" and isinstance(a, float):
        return float(ARITHMETIC["*"](a, slopes[1]))
    return None


def to_text(tree: Tree) -> str:
    """Return text that parses back to the same value."""
    if isinstance(tree, str):
        return tree
    if not isinstance(tree, Operation):
        return _number_text(tree)
    if tree.op in FUNCTIONS:
        return f"{tree.op}({to_text(tree.args[0])})"
    level = _PRECEDENCE[tree.op]
    if tree.op == "neg":
        return f"-{_operand(tree.args[0], level)}"
    left, right = _operand(tree.args[0], level + (tree.op == "^")), tree.args[1]
    if tree.op == "+" and isinstance(right, float) and right < 0:
        return f"{left} - {to_text(-right)}"
    return f"{left}{f' {tree.op} ' if level == 1 else tree.op}{_operand(right, level + 1)}"


def _operand(tree: Tree, level: int) -> str:
    text = to_text(tree)
    if isinstance(tree, Operation):
        own = _PRECEDENCE.get(tree.op, 4)
    else:
        own = 2 if set(text) & set("-*/") else 4
    return text if own >= level else f"({text})"


def _number_text(x: float) -> str:
    for parts in (1, 2, 3, 4, 6):
        count = round(x * parts / math.pi) if abs(x) < 10 else 0
        if count and count * math.pi / parts == x:
            factor = {1: "", -1: "-"}.get(count, f"{count}*")
            return f"{factor}pi" + (f"/{parts}" if parts > 1 else "")
    return repr(x + 0.0).removesuffix(".0")
