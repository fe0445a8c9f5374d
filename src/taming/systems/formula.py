"""Traced functions of time, state and parameters, and their evaluation on arrays."""

import copy
import functools
import numbers
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ParamSpec, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from taming.algebra.graph import Graph, Node, Term, is_constant, reachable
from taming.algebra.graph.function import Function, run_traced
from taming.compiler.kernel import compile_function
from taming.errors import InputError, suggestion
from taming.support.arguments import Array

T = TypeVar("T")

Parameters: TypeAlias = Mapping[str, Term]
StateFunction: TypeAlias = Callable[[Term, Sequence[Any], Parameters], Any]
"""A function f(t, y, p) of time, state and parameters, which returns one or more terms."""

P = ParamSpec("P")

_KEPT = 32


class Formula:
    """A traced `StateFunction`. It is itself one, and its repr is a hash of its arithmetic.

    Attributes:
        function: The trace. Its arguments are t, y, and the values of `names`.
        size: The number of states that it takes.
        names: The parameters that it uses.
        timed: Whether it uses t.
        shape: The shape of its result. A call returns the result flat.
    """

    def __init__(self, body: StateFunction, size: int, names: Sequence[str]) -> None:
        t, *variables = Graph(strict=True).inputs(1 + size + len(names))
        y, p = variables[:size], _Named(dict(zip(names, variables[size:], strict=True)))
        result = np.array(run_traced(body, t, y, p), dtype=object)
        outputs = [x if isinstance(x, Node) else _number(x) for x in result.flat]
        used = set(reachable(outputs))
        self.size, self.shape, self.timed = size, result.shape, t in used
        self.names = tuple(name for name in names if p[name] in used)
        inputs = {"t": [t], "y": variables[:size], "p": [p[name] for name in self.names]}
        # The copy lies on a graph of its own, without the nodes that the result does not need.
        self.function = copy.copy(Function("formula", inputs, outputs, self.shape))

    def __call__(self, t: Term, y: Sequence[Term], p: Parameters) -> list[Term]:
        """Return the flat result for floats, or inline the formula into the arguments' graph."""
        return self.function([t], y[: self.size], [p[name] for name in self.names])

    @property
    def vanishes(self) -> bool:
        """Whether every entry of the result is the constant zero."""
        return all(is_constant(x, 0) for x in self.function.outputs)

    def uses(self, entry: int) -> set[int]:
        """Return the places of the states on which one entry of the flat result depends."""
        used = set(reachable([self.function.outputs[entry]]))
        return {i for i, x in enumerate(self.function.inputs["y"]) if x in used}

    def __len__(self) -> int:
        return len(self.function.outputs)

    def __repr__(self) -> str:
        return f"<Formula of {self.names} {self.function.digest}>"


def traced(
    body: StateFunction, size: int, names: Sequence[str], what: str, count: int | None = None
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


def _number(x: Any) -> float:
    if not isinstance(x, numbers.Real | np.bool_):
        raise InputError(f"A system's function must give numbers, and gives {x!r}.")
    return float(x)


def by_structure(build: Callable[P, T]) -> Callable[P, T]:
    """Remember the latest results under the arguments' repr, which for a formula is its digest.

    So a system that was pickled, or built again, finds its code; and threads share one build.
    """
    known: OrderedDict[str, T] = OrderedDict()
    lock = threading.RLock()

    @functools.wraps(build)
    def remembered(*args: P.args, **kwargs: P.kwargs) -> T:
        key = repr((args, kwargs))
        with lock:
            if key not in known:
                known[key] = build(*args, **kwargs)
                if len(known) > _KEPT:
                    known.popitem(last=False)
            known.move_to_end(key)
            return known[key]

    return remembered


def observe(
    formula: Formula, names: Sequence[str], t: ArrayLike, y: Array, parameters: Array
) -> Array:
    """Return `formula` at states y (..., n). Both t (...) and parameters (..., m) broadcast."""
    rows = y.shape[:-1]
    used = parameters[..., [names.index(name) for name in formula.names]]
    arguments = [np.asarray(t, dtype=float)[..., None], y, used]
    flat = [
        x.ravel()
        if x is not y and x.size == x.shape[-1]
        else np.broadcast_to(x, (*rows, x.shape[-1])).reshape(int(np.prod(rows)), x.shape[-1])
        for x in arguments
    ]
    return kernel_of(formula)(*flat).reshape((*rows, *formula.shape))


@by_structure
def kernel_of(formula: Formula) -> Callable[..., Array]:
    """Return `formula` as native code, which takes t, y and the values of its `names`."""
    return compile_function(formula.function)
