"""Functions made from whole functions: products with their Jacobians, and NaN for failed guards."""

import math
from collections.abc import Sequence
from dataclasses import replace

from taming.algebra.graph.derivatives import directional, gradient
from taming.algebra.graph.function import Function
from taming.algebra.graph.nodes import Node, Term, if_less


def nan_where_undefined(function: Function) -> Function:
    """Return `function` without guards. Where one would fail, the result is NaN."""
    valid: Term = 1.0
    for guard in function.guards:
        valid = if_less(0.0, guard, valid, math.nan)
    return replace(function, outputs=[valid * x for x in function.outputs], guards=())


def pushforward(function: Function, by: Sequence[int]) -> Function:
    """Return the Jacobian by these arguments, times a vector that is one more argument.

    An iteration is differentiated along with the rest, and stops when it did before.
    """
    variables, unknowns = _variables(function, by), function.unknowns
    graph, count = variables[0].graph, len(function.outputs)
    direction, tangents = graph.inputs(len(variables)), graph.inputs(len(unknowns))
    updates, enough = function.updates[:-1], function.updates[-1:]
    changes = directional(
        [*function.outputs, *updates], [*variables, *unknowns], [*direction, *tangents]
    )
    return replace(
        _with_argument(function, direction, changes[:count]),
        unknowns=[*unknowns, *tangents],
        updates=[*updates, *changes[count:], *enough],
    )


def pullback(function: Function, by: Sequence[int]) -> Function:
    """Return the transpose of `pushforward`, for a function without an iteration."""
    assert not function.unknowns
    variables = _variables(function, by)
    weights = variables[0].graph.inputs(len(function.outputs))
    total = sum((w * x for w, x in zip(weights, function.outputs, strict=True)), 0.0)
    return _with_argument(function, weights, gradient(total, variables))


def _variables(function: Function, arguments: Sequence[int]) -> list[Node]:
    groups = list(function.inputs.values())
    return [x for i in arguments for x in groups[i]]


def _with_argument(function: Function, vector: Sequence[Node], outputs: Sequence[Term]) -> Function:
    inputs = {**function.inputs, f"vector{len(function.inputs)}": vector}
    return replace(function, inputs=inputs, outputs=outputs, shape=(len(outputs),))
