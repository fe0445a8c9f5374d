"""Users' expressions as trees. Model values are floats, or the text of such a tree."""

from __future__ import annotations

import functools
import math
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from taming.algebra.graph import nodes
from taming.errors import InputError, suggestion

ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
    "neg": operator.neg,
}
_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "neg": 2, "^": 3}

_traced = nodes.NUMPY_FUNCTIONS
# What each function does to numbers and to the expression graph, and how many arguments it takes.
FUNCTIONS: dict[str, tuple[Callable[..., Any], int]] = {
    "sin": (nodes.sin, 1),
    "cos": (nodes.cos, 1),
    "tan": (_traced[np.tan], 1),
    "cot": (lambda x: nodes.cos(x) / nodes.sin(x), 1),
    "sec": (lambda x: 1 / nodes.cos(x), 1),
    "csc": (lambda x: 1 / nodes.sin(x), 1),
    "asin": (_traced[np.arcsin], 1),
    "acos": (_traced[np.arccos], 1),
    "atan": (_traced[np.arctan], 1),
    "atan2": (nodes.atan2, 2),
    "sinh": (_traced[np.sinh], 1),
    "cosh": (_traced[np.cosh], 1),
    "tanh": (_traced[np.tanh], 1),
    "sqrt": (nodes.sqrt, 1),
    "exp": (nodes.exp, 1),
    "log": (nodes.log, 1),
    "abs": (abs, 1),
    "sign": (nodes.sign, 1),
    "floor": (nodes.floor, 1),
    "ceil": (_traced[np.ceil], 1),
    "mod": (_traced[np.remainder], 2),
    "min": (_traced[np.minimum], 2),
    "max": (_traced[np.maximum], 2),
    "heaviside": (_traced[np.heaviside], 2),
    "where": (_traced[np.where], 3),
}
# A condition is 1 where it holds, and 0 elsewhere.
CONDITIONS: dict[str, Callable[..., Any]] = {
    "<": _traced[np.less],
    "<=": _traced[np.less_equal],
    ">": _traced[np.greater],
    ">=": _traced[np.greater_equal],
    "&": _traced[np.logical_and],
    "|": _traced[np.logical_or],
    "~": _traced[np.logical_not],
}
_COMPARISONS = ("<", "<=", ">", ">=")
ON_TERMS = ARITHMETIC | CONDITIONS | {name: function for name, (function, _) in FUNCTIONS.items()}
# The names that SymPy prints, and those of NumPy and of textbooks.
_OTHER_NAMES = {name.capitalize(): name for name in ("abs", "mod", "min", "max", "heaviside")}
_OTHER_NAMES |= {f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "tan2")}
_OTHER_NAMES |= {"ceiling": "ceil", "minimum": "min", "maximum": "max", "ln": "log", "sgn": "sign"}

MAX_LENGTH = 500
MAX_NESTING = 20
MAX_DEGREE = 32

_TOKEN = re.compile(
    r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[^\W\d]\w*|\*\*|[<>=!]=|\S"
)
_TYPOGRAPHY = str.maketrans(
    {"−": "-", "–": "-", "·": "*", "×": "*", "π": "pi", "≤": "<=", "≥": ">="}
)


@dataclass(frozen=True)
class Operation:
    """An operator or function applied to trees, of which at least one holds a symbol."""

    op: str
    args: tuple[ExpressionTree, ...]


ExpressionTree: TypeAlias = float | str | Operation  # A string is one symbol's name.


def combine(op: str, *args: ExpressionTree) -> ExpressionTree:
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


def _number(op: str, args: tuple[ExpressionTree, ...]) -> float:
    try:
        value = ON_TERMS[op](*args)
    except (ArithmeticError, ValueError):
        value = math.nan
    if not isinstance(value, float) or not math.isfinite(value):
        raise InputError("a part of it is not a finite real number")
    return value


def evaluate(tree: ExpressionTree, leaf: Callable[[Any], Any], library: Any) -> Any:
    """Compute `tree` in another arithmetic, in which `leaf` gives the numbers and the symbols.

    Each function is the one of its name in `library`, or else that of the expression graph.
    """
    if not isinstance(tree, Operation):
        return leaf(tree)
    function = getattr(library, tree.op, ON_TERMS[tree.op])
    return function(*(evaluate(arg, leaf, library) for arg in tree.args))


def substitute(tree: ExpressionTree, values: Mapping[str, ExpressionTree]) -> ExpressionTree:
    if isinstance(tree, Operation):
        return combine(tree.op, *(substitute(arg, values) for arg in tree.args))
    return values.get(tree, tree) if isinstance(tree, str) else tree


def symbols(tree: ExpressionTree) -> list[str]:
    """Return the symbols of `tree` from left to right, with repeats."""
    if isinstance(tree, Operation):
        return [name for arg in tree.args for name in symbols(arg)]
    return [tree] if isinstance(tree, str) else []


def natural_order(name: str) -> str:
    """Return a sort key that puts m_2 before m_10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(9), name)


def slope(tree: ExpressionTree, name: str) -> float | None:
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


def to_text(tree: ExpressionTree) -> str:
    """Return text that parses back to the same value."""
    if isinstance(tree, str):
        return tree
    if not isinstance(tree, Operation):
        return _number_text(tree)
    if tree.op in FUNCTIONS:
        return f"{tree.op}({', '.join(map(to_text, tree.args))})"
    if tree.op == "~":
        return f"(~{to_text(tree.args[0])})"
    if tree.op in CONDITIONS:
        return f"({f' {tree.op} '.join(map(to_text, tree.args))})"
    level = _PRECEDENCE[tree.op]
    if tree.op == "neg":
        return f"-{_operand(tree.args[0], level)}"
    left, right = _operand(tree.args[0], level + (tree.op == "^")), tree.args[1]
    if tree.op == "+" and isinstance(right, float) and right < 0:
        return f"{left} - {to_text(-right)}"
    return f"{left}{f' {tree.op} ' if level == 1 else tree.op}{_operand(right, level + 1)}"


def _operand(tree: ExpressionTree, level: int) -> str:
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


Value: TypeAlias = float | str  # A number, or the text of an expression that holds a symbol.


def tree_of(value: Value) -> ExpressionTree:
    """Parse `value`: + - * / ^ (or **), brackets, `FUNCTIONS`, `CONDITIONS`, numbers, symbols."""
    return _parse(value) if isinstance(value, str) else float(value)


def value_of(tree: ExpressionTree) -> Value:
    return tree if isinstance(tree, float) else to_text(tree)


@functools.lru_cache(maxsize=4096)
def _parse(text: str) -> ExpressionTree:
    try:
        if len(text) > MAX_LENGTH:
            raise InputError(f"it is longer than the limit of {MAX_LENGTH} characters")
        parser = _Parser(text)
        tree = parser.expression(0)
        parser.expect("")
        if _degree(tree) > MAX_DEGREE:
            raise InputError(f"its degree is above the limit of {MAX_DEGREE}")
    except InputError as error:
        shown = text if len(text) < 60 else f"{text[:57]}..."
        raise InputError(f"cannot read the expression {shown!r}: {error}") from None
    return tree


def _degree(tree: ExpressionTree) -> float:
    if not isinstance(tree, Operation):
        return float(isinstance(tree, str))
    degrees = [_degree(arg) for arg in tree.args]
    if tree.op == "^" and isinstance(tree.args[1], float):
        return degrees[0] * abs(tree.args[1])
    return sum(degrees) if tree.op in "*/" else max(degrees)


def _size(tree: ExpressionTree) -> int:
    return 1 + sum(map(_size, tree.args)) if isinstance(tree, Operation) else 1


class _Parser:
    def __init__(self, text: str) -> None:
        self._tokens = ["", *reversed(_TOKEN.findall(text.translate(_TYPOGRAPHY)))]

    def _take(self, *tokens: str) -> str | None:
        return self._tokens.pop() if self._tokens[-1] in tokens else None

    def expect(self, token: str) -> None:
        found = self._tokens[-1]
        if self._take(token) is not None:
            return
        if found == ",":
            raise InputError("it has a comma. Write decimals with a point")
        if not found:
            raise InputError("a closing bracket is missing")
        if found in ("==", "!="):
            raise InputError(f"{found} cannot compare rounded numbers. Compare with < or >")
        raise InputError(f"{found!r} is out of place. Write products with *")

    def expression(self, depth: int) -> ExpressionTree:
        """Comparisons bind before &, and & before |, so `x > 0 & y > 0` needs no brackets."""
        tree = self._conjunction(depth)
        while self._take("|"):
            tree = combine("|", tree, self._conjunction(depth))
        return tree

    def _conjunction(self, depth: int) -> ExpressionTree:
        tree = self._comparison(depth)
        while self._take("&"):
            tree = combine("&", tree, self._comparison(depth))
        return tree

    def _comparison(self, depth: int) -> ExpressionTree:
        if depth <= MAX_NESTING and self._take("~"):
            return combine("~", self._comparison(depth + 1))
        left = self._sum(depth)
        if not (op := self._take(*_COMPARISONS)):
            return left
        tree = combine(op, left, middle := self._sum(depth))
        if op := self._take(*_COMPARISONS):  # As in 0 < x < 1.
            if _size(middle) > MAX_NESTING:  # It stands in the tree twice.
                raise InputError("the middle of a chained comparison is too involved. Use &")
            tree = combine("&", tree, combine(op, middle, self._sum(depth)))
        return tree

    def _sum(self, depth: int) -> ExpressionTree:
        tree = self._product(depth)
        while op := self._take("+", "-"):
            tree = combine(op, tree, self._product(depth))
        return tree

    def _product(self, depth: int) -> ExpressionTree:
        tree = self._factor(depth)
        while op := self._take("*", "/"):
            tree = combine(op, tree, self._factor(depth))
        return tree

    def _factor(self, depth: int) -> ExpressionTree:
        if depth > MAX_NESTING:
            raise InputError(f"it is nested deeper than the limit of {MAX_NESTING}")
        if sign := self._take("+", "-"):
            return combine(sign, 0.0, self._factor(depth + 1))
        base = self._atom(depth)
        return combine("^", base, self._factor(depth + 1)) if self._take("^", "**") else base

    def _atom(self, depth: int) -> ExpressionTree:
        token = self._tokens.pop()
        if token == "(":
            inside = self.expression(depth + 1)
            self.expect(")")
            return inside
        if re.match(r"\.?[0-9]", token):
            return combine("+", 0.0, float(token))
        if not token.isidentifier():
            raise InputError(f"a number or a name is missing at {token or 'the end'!r}")
        if self._tokens[-1] == "(":
            return self._call(token, depth)
        if token.lower() in ("nan", "inf", "infinity"):
            raise InputError(f"{token} is not a finite number")
        return math.pi if token == "pi" else token

    def _call(self, written: str, depth: int) -> ExpressionTree:
        if written == "Piecewise":
            return self._piecewise(depth + 1)
        name = _OTHER_NAMES.get(written, written)
        if name not in FUNCTIONS:
            raise InputError(f"{written!r} is not a function. {suggestion(written, FUNCTIONS)}")
        arguments = self._bracketed(lambda: self.expression(depth + 1))
        if name in ("min", "max") and len(arguments) > 1:
            extreme: ExpressionTree = functools.reduce(functools.partial(combine, name), arguments)
            return extreme
        if name == "heaviside" and len(arguments) == 1:
            arguments.append(0.5)  # Its value at zero.
        if len(arguments) != (count := FUNCTIONS[name][1]):
            cure = ". Write decimals with a point" if len(arguments) > count else ""
            raise InputError(f"{written} takes {count} argument(s), not {len(arguments)}{cure}")
        if name == "tan":  # A closed form is a polynomial in sines and cosines.
            # Each tangent holds its argument twice.
            if _degree(arguments[0]) > 4 or _size(arguments[0]) > 4 * MAX_LENGTH:
                raise InputError("the argument of tan is too involved. Give it a symbol")
            return combine("/", combine("sin", *arguments), combine("cos", *arguments))
        return combine(name, *arguments)

    def _piecewise(self, depth: int) -> ExpressionTree:
        """Read SymPy's form: Piecewise((value, condition), ..., (value, True))."""
        pieces = self._bracketed(lambda: self._bracketed(lambda: self.expression(depth + 1)))
        if any(len(piece) != 2 for piece in pieces) or pieces[-1][1] != "True":
            raise InputError("Piecewise takes pairs (value, condition), and last (value, True)")
        tree: ExpressionTree = pieces[-1][0]
        for value, condition in reversed(pieces[:-1]):
            tree = combine("where", condition, value, tree)
        return tree

    def _bracketed(self, item: Callable[[], Any]) -> list[Any]:
        self.expect("(")
        items = [item()]
        while self._take(","):
            items.append(item())
        self.expect(")")
        return items
