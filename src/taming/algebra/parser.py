"""The parser of users' expressions. Nothing is evaluated as code, and only `pi` is a constant."""

import functools
import math
import re
from typing import TypeAlias

from taming.algebra.expression import FUNCTIONS, Operation, Tree, combine, to_text
from taming.errors import InputError, suggestion

MAX_LENGTH = 500
MAX_NESTING = 20
MAX_DEGREE = 32

Value: TypeAlias = float | str  # A number, or the text of an expression that holds a symbol.

_TOKEN = re.compile(r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[^\W\d]\w*|\*\*|\S")
_TYPOGRAPHY = str.maketrans({"−": "-", "–": "-", "·": "*", "×": "*", "π": "pi"})


def tree_of(value: Value) -> Tree:
    """Parse `value`: + - * / ^ (or **), brackets, tan and `FUNCTIONS`, numbers, pi, symbols."""
    return _parse(value) if isinstance(value, str) else float(value)


def value_of(tree: Tree) -> Value:
    return tree if isinstance(tree, float) else to_text(tree)


@functools.lru_cache(maxsize=4096)
def _parse(text: str) -> Tree:
    try:
        if len(text) > MAX_LENGTH:
            raise InputError(f"it is longer than the limit of {MAX_LENGTH} characters")
        parser = _Parser(text)
        tree = parser.sum(0)
        parser.expect("")
        if _degree(tree) > MAX_DEGREE:
            raise InputError(f"its degree is above the limit of {MAX_DEGREE}")
    except InputError as error:
        shown = text if len(text) < 60 else f"{text[:57]}..."
        raise InputError(f"cannot read the expression {shown!r}: {error}") from None
    return tree


def _degree(tree: Tree) -> float:
    if not isinstance(tree, Operation):
        return float(isinstance(tree, str))
    degrees = [_degree(arg) for arg in tree.args]
    if tree.op == "^" and isinstance(tree.args[1], float):
        return degrees[0] * abs(tree.args[1])
    return sum(degrees) if tree.op in "*/" else max(degrees)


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
        raise InputError(f"{found!r} is out of place. Write products with *")

    def sum(self, depth: int) -> Tree:
        tree = self._product(depth)
        while op := self._take("+", "-"):
            tree = combine(op, tree, self._product(depth))
        return tree

    def _product(self, depth: int) -> Tree:
        tree = self._factor(depth)
        while op := self._take("*", "/"):
            tree = combine(op, tree, self._factor(depth))
        return tree

    def _factor(self, depth: int) -> Tree:
        if depth > MAX_NESTING:
            raise InputError(f"it is nested deeper than the limit of {MAX_NESTING}")
        if sign := self._take("+", "-"):
            return combine(sign, 0.0, self._factor(depth + 1))
        base = self._atom(depth)
        return combine("^", base, self._factor(depth + 1)) if self._take("^", "**") else base

    def _atom(self, depth: int) -> Tree:
        token = self._tokens.pop()
        if token == "(":
            inside = self.sum(depth + 1)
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

    def _call(self, name: str, depth: int) -> Tree:
        known = (*FUNCTIONS, "tan")
        if name not in known:
            raise InputError(f"{name!r} is not a function. {suggestion(name, known)}")
        argument = self._atom(depth)
        if name == "tan":
            if _degree(argument) > 4:  # Each tangent doubles its argument.
                raise InputError("the argument of tan is too involved. Give it a symbol")
            return combine("/", combine("sin", argument), combine("cos", argument))
        return combine(name, argument)
