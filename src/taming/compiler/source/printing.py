"""The parts that the source printers share: statements, and the escaping of users' text."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from taming.algebra.graph import Node, Op, Term, reachable
from taming.algebra.graph.function import Function

_INFIX = {Op.ADD: ("+", 1), Op.SUB: ("-", 1), Op.MUL: ("*", 2), Op.DIV: ("/", 2)}
_ATOM = 3
# An expression that is used once is written where it is used, until it grows this long.
_INLINE_LENGTH = 44


@dataclass(frozen=True)
class Language:
    """The format strings that differ between languages."""

    assignment: str  # With name and value.
    guard: str  # With value, and number counted from 1.
    calls: Mapping[Op, str]
    infinity: str
    nan: str


def statements(
    function: Function, arguments: Mapping[str, str], language: Language
) -> tuple[list[str], list[str]]:
    """Return the lines of the body, and an expression for each output.

    `arguments` gives the identifier of each input. The order of the arithmetic is kept.
    """
    terms = [*function.outputs, *function.guards]
    nodes = reachable(terms)
    uses = Counter([*terms, *(arg for node in nodes for arg in node.args)])
    text: dict[Term, tuple[str, int]] = {x: (_number(x, language), _ATOM) for x in _numbers(uses)}
    for name, variables in function.inputs.items():
        text.update({x: (f"{arguments.get(name)}[{i}]", _ATOM) for i, x in enumerate(variables)})
    lines: list[str] = []
    checked = 0
    for node in [*nodes, None]:
        # Each guard is checked as soon as it is known, before anything is divided by it.
        while checked < len(function.guards) and function.guards[checked] in text:
            value, checked = text[function.guards[checked]][0], checked + 1
            lines.append(language.guard.format(value=value, number=checked))
        if node is not None and node.op is not Op.INPUT:
            value, _ = text[node] = _expression(node.op, [text[x] for x in node.args], language)
            if uses[node] > 1 or len(value) > _INLINE_LENGTH:
                text[node] = (f"x{len(lines) - checked}", _ATOM)
                lines.append(language.assignment.format(name=text[node][0], value=value))
    return lines, [text[x][0] for x in function.outputs]


def identifiers(names: Iterable[str], reserved: Collection[str]) -> list[str]:
    """Return distinct ASCII identifiers that resemble `names`."""
    chosen: list[str] = []
    for name in names:
        plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        word = re.sub(r"[\W_]+", "_", plain).strip("_")
        word = word if word[:1].isalpha() else f"n{word}"
        while word in reserved or word in chosen or re.fullmatch(r"x\d+", word):
            word += "_"
        chosen.append(word)
    return chosen


def used_arguments(function: Function, reserved: Collection[str]) -> dict[str, str]:
    """Return the identifier of each argument that has entries. The others are left out."""
    names = [name for name, variables in function.inputs.items() if variables]
    return dict(zip(names, identifiers(names, reserved), strict=True))


def comment_lines(comments: Sequence[str]) -> Iterator[str]:
    """Split `comments` at their line feeds, and spell out what else cannot be printed."""
    for line in "\n".join(comments).split("\n") if comments else ():
        yield "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


def _numbers(terms: Iterable[Term]) -> list[float]:
    return [x for x in terms if not isinstance(x, Node)]


def _number(x: float, language: Language) -> str:
    if math.isnan(x):
        return language.nan
    return repr(float(x)).replace("inf", language.infinity)


def _expression(op: Op, args: Sequence[tuple[str, int]], language: Language) -> tuple[str, int]:
    """Return the text of an operation, and how tightly it binds."""
    if op is Op.NEG:
        return f"-{_bound(args[0], _ATOM)}", 1
    if op not in _INFIX:
        return language.calls[op].format(*(text for text, _ in args)), _ATOM
    symbol, strength = _INFIX[op]
    return f"{_bound(args[0], strength)} {symbol} {_bound(args[1], strength + 1)}", strength


def _bound(operand: tuple[str, int], strength: int) -> str:
    return operand[0] if operand[1] >= strength else f"({operand[0]})"
