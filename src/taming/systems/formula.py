"""A function of time, state and parameters, traced once and kept as plain data."""

import hashlib
import json
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from taming.algebra.graph import APPLY, Graph, Node, Op, Term, reachable
from taming.errors import InputError, suggestion

T = TypeVar("T")

Parameters: TypeAlias = Mapping[str, Term]
Body: TypeAlias = Callable[[Term, Sequence[Any], Parameters], Any]
"""`body(t, y, p)`: a term, or nested sequences of terms, from time, state and parameters."""


class Formula:
    """What a `Body` computes. It pickles, and its repr is the same for the same arithmetic.

    Attributes:
        size: How many states it takes.
        names: The parameters that it uses.
        timed: Whether it uses t.
        shape: The shape of its result, which a call returns flat.
    """

    def __init__(self, body: Body, size: int, names: Sequence[str]) -> None:
        t, *variables = Graph().inputs(1 + size + len(names))
        y, p = variables[:size], _Named(dict(zip(names, variables[size:], strict=True)))
        result = np.array(_run(body, t, y, p), dtype=object)
        outputs = [x if isinstance(x, Node) else _number(x) for x in result.flat]
        nodes = reachable(outputs)
        used = set(nodes)
        self.size, self.shape, self.timed = size, result.shape, t in used
        self.names = tuple(name for name in names if p[name] in used)
        steps = [node for node in nodes if node.op is not Op.INPUT]
        order = [t, *y, *(p[name] for name in self.names), *steps]
        place: dict[Term, int] = {node: i for i, node in enumerate(order)}
        # An int is the place of an earlier value, and a float is itself.
        self._steps = [(node.op, [place.get(x, x) for x in node.args]) for node in steps]
        self._outputs = [place.get(x, x) for x in outputs]
        text = repr((size, self.names, self.shape, self._steps, self._outputs))
        self._digest = hashlib.sha256(text.encode()).hexdigest()

    def __call__(self, t: Term, y: Sequence[Term], p: Parameters) -> list[Term]:
        """Return the flat result for floats, or inline the formula into the arguments' graph."""
        values = [t, *y[: self.size], *(p[name] for name in self.names)]
        for op, args in self._steps:
            values.append(APPLY[op](*(values[x] if type(x) is int else x for x in args)))
        return [values[x] if type(x) is int else x for x in self._outputs]

    def text(self, operations: Mapping[Op, str]) -> tuple[list[str], list[str]]:
        """Return each step and each output as source text, in which v[i] is the value at place i.

        The places begin with t, y and `names`. `operations` holds a format string for each step.
        """

        def operand(x: Any) -> str:
            return f"v[{x}]" if type(x) is int else f"({json.dumps(x)})"

        steps = [operations[op].format(*map(operand, args)) for op, args in self._steps]
        return steps, [*map(operand, self._outputs)]

    @property
    def vanishes(self) -> bool:
        return all(type(x) is float and x == 0 for x in self._outputs)

    def __len__(self) -> int:
        return len(self._outputs)

    def __repr__(self) -> str:
        return f"<Formula {self._digest}>"


def traced(
    body: Body, size: int, names: Sequence[str], what: str, count: int | None = None
) -> Formula:
    """Return `body` as a formula of `size` states, and check that it gives `count` values."""
    ready = isinstance(body, Formula) and body.size == size and set(body.names) <= set(names)
    formula = body if ready and isinstance(body, Formula) else Formula(body, size, names)
    if count is not None and len(formula) != count:
        raise InputError(f"{what} must give {count} value(s), and gives {len(formula)}.")
    return formula


def name_of(symbol: Any) -> str:
    """Return the name of a symbol, of a function of time, or of its derivative (x_dot)."""
    if getattr(symbol, "is_Derivative", False) and symbol.derivative_count == 1:
        return f"{name_of(symbol.expr)}_dot"
    name = symbol if isinstance(symbol, str) else getattr(symbol, "name", None)
    if not isinstance(name, str):
        raise InputError(f"{symbol!r} is neither a symbol nor a name.")
    return name


def names_of(symbols: Any) -> list[str]:
    """Return the names of one symbol, or of several."""
    alone = isinstance(symbols, str) or not getattr(symbols, "is_Matrix", True)
    return [name_of(symbol) for symbol in ([symbols] if alone else symbols)]


def by_name(table: Mapping[Any, T] | None) -> dict[str, T]:
    """Return `table` with names in place of any symbols among its keys."""
    return {name_of(symbol): value for symbol, value in (table or {}).items()}


class _Named(Mapping[str, Node]):
    """The parameters as a body sees them: a misspelt name is an error that suggests the cure."""

    def __init__(self, variables: dict[str, Node]) -> None:
        self._variables = variables

    def __getitem__(self, name: str) -> Node:
        if name not in self._variables:
            raise InputError(f"No parameter is called {name!r}. {suggestion(name, self)}")
        return self._variables[name]

    def __contains__(self, name: object) -> bool:
        return name in self._variables

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables)

    def __len__(self) -> int:
        return len(self._variables)


def _run(body: Body, t: Node, y: Sequence[Node], p: Parameters) -> Any:
    try:
        return body(t, y, p)
    except (TypeError, AttributeError) as error:
        if "Node" not in str(error):
            raise
        raise InputError(
            f"A system's function is traced, so it gets symbols and not floats ({error}). Use "
            "sin, sqrt, if_less and the like from taming.algebra.graph, in place of math, NumPy "
            "and `if`."
        ) from error


def _number(x: object) -> float:
    if not isinstance(x, numbers.Real):
        raise InputError(f"A system's function must give numbers, and gives {x!r}.")
    return float(x)
