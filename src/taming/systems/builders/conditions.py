"""Inequalities, from text, SymPy or a function, as guards and side conditions."""

import re
from collections.abc import Sequence
from functools import reduce
from typing import Any

from taming.algebra.graph import Node, Op, Term, if_less, is_constant
from taming.algebra.graph.derivatives import gradient
from taming.errors import InputError
from taming.systems.builders.symbolic import state_function
from taming.systems.formula import Parameters, StateFunction


def function_of(expression: Any, states: Sequence[str]) -> StateFunction:
    """Return text, SymPy or a number as a function f(t, y, p). A function stays as it is."""
    is_function = callable(expression) and not hasattr(expression, "free_symbols")
    return expression if is_function else state_function(expression, states)


def condition(expression: Any, states: Sequence[str]) -> StateFunction:
    """Return a function that is positive where `expression` holds.

    Text is one or more inequalities, joined by "and". A chain such as "0 < x < 1" counts as two.
    """
    if not isinstance(expression, str):
        return function_of(expression, states)
    pairs = [pair for part in re.split(r"\band\b|&", expression) for pair in _sides(part)]
    sides = state_function(pairs, states)

    def holds(t: Term, y: Sequence[Term], p: Parameters) -> Term:
        return reduce(lambda a, b: a * b, (if_less(*x, 1.0, 0.0) for x in sides(t, y, p)))  # type: ignore[call-arg]

    return holds


def margin(inequality: Any, states: Sequence[str]) -> StateFunction:
    """Return b - a for the one inequality a < b, which rises through zero as that becomes true."""
    holds = condition(inequality, states)

    def gap(t: Node, y: Sequence[Node], p: Parameters) -> Term:
        x = holds(t, y, p)
        if isinstance(x, Node) and x.op is Op.IF_LESS and is_constant(x.args[2], 1):
            result = x.args[1] - x.args[0]
            if not all(is_constant(slope, 0) for slope in gradient(result, [t, *y])):
                return result
        raise InputError(
            'A guard is one inequality in the time or the state, such as "x < 0", or an Event. '
            "Put further conditions in `when`."
        )

    return gap  # type: ignore[return-value]


def select(mode: Term, values: Sequence[Term]) -> Term:
    """Return the value whose number is nearest to `mode`."""
    result = values[-1]
    for number in reversed(range(len(values) - 1)):
        result = if_less(mode, number + 0.5, values[number], result)
    return result


def in_mode(mode: Term, number: int, count: int, value: Term) -> Term:
    """Return `value` in the mode `number` of `count`, and zero in the others."""
    return select(mode, [value if i == number else 0.0 for i in range(count)])


def _sides(text: str) -> list[tuple[str, str]]:
    """Return the smaller and the larger side of each comparison in a chain."""
    parts = re.split(r"([<>])=?", text)
    if len(parts) < 3 or "=" in "".join(parts):
        raise InputError(f'{text.strip()!r} is no inequality. Write it with < or >, as in "x < 0".')
    triples = zip(parts[::2], parts[1::2], parts[2::2], strict=False)
    return [(a, b) if sign == "<" else (b, a) for a, sign, b in triples]
