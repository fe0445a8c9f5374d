"""A traced function: what the compiler and the code printers take."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from taming.algebra.graph import APPLY, Graph, Node, Op, Term, reachable


@dataclass(frozen=True, eq=False)
class Function:
    """Named vectors in, one array out.

    Attributes:
        name: What messages and generated code call it.
        inputs: The variables of each argument, in the order of the call.
        outputs: The result's entries, row by row.
        shape: The result's shape.
        guards: The result means nothing where one of these is zero or negative.
    """

    name: str
    inputs: Mapping[str, Sequence[Node]]
    outputs: Sequence[Term]
    shape: tuple[int, ...]
    guards: Sequence[Term] = ()

    @classmethod
    def of(
        cls,
        name: str,
        inputs: Mapping[str, Sequence[Node]],
        result: Any,
        guards: Sequence[Term] = (),
    ) -> "Function":
        """Wrap `result`, which is a term or nested sequences of terms."""
        array = np.array(result, dtype=object)
        outputs = tuple(x if isinstance(x, Node) else float(x) for x in array.flat)
        return cls(name, inputs, outputs, array.shape, guards)

    def __call__(self, *arguments: Sequence[Term]) -> list[Term]:
        """Return the flat outputs for floats, or inline the function into the arguments' graph."""
        bound = {
            variable: value
            for variables, values in zip(self.inputs.values(), arguments, strict=True)
            for variable, value in zip(variables, values, strict=True)
        }
        return substitute(self.outputs, bound)


def trace(name: str, body: Callable[..., Any], /, **sizes: int) -> Function:
    """Record what `body` does with one vector of variables for each of `sizes`."""
    graph = Graph()
    inputs = {argument: graph.inputs(size) for argument, size in sizes.items()}
    return Function.of(name, inputs, body(*inputs.values()))


def substitute(outputs: Sequence[Term], bound: Mapping[Node, Term]) -> list[Term]:
    """Return `outputs` with variables replaced. Those not in `bound` stay."""
    values: dict[Term, Term] = {}
    for node in reachable(outputs):
        if node.op is Op.INPUT:
            values[node] = bound.get(node, node)
        else:
            values[node] = APPLY[node.op](*(values.get(arg, arg) for arg in node.args))
    return [values.get(x, x) for x in outputs]
