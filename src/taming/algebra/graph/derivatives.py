"""Derivatives as transforms of the expression graph, with respect to its inputs."""

from collections.abc import Callable, Sequence

from taming.algebra.graph.nodes import Node, Op, Term, cos, if_less, if_zero, reachable, sign, sin

# Each rule takes a factor d, the node's value y and its arguments, and returns d ∂y/∂argument.
# Both modes need no more, since every operation is scalar.
_RULES: dict[Op, tuple[Callable[..., Term], ...]] = {
    Op.INPUT: (),
    Op.NEG: (lambda d, y, a: -d,),
    Op.ADD: (lambda d, y, a, b: d, lambda d, y, a, b: d),
    Op.SUB: (lambda d, y, a, b: d, lambda d, y, a, b: -d),
    Op.MUL: (lambda d, y, a, b: d * b, lambda d, y, a, b: d * a),
    Op.DIV: (lambda d, y, a, b: d * (1.0 / b), lambda d, y, a, b: -d * (y * (1.0 / b))),
    Op.SIN: (lambda d, y, a: d * cos(a),),
    Op.COS: (lambda d, y, a: -d * sin(a),),
    Op.SQRT: (lambda d, y, a: d * (0.5 / y),),
    Op.EXP: (lambda d, y, a: d * y,),
    Op.LOG: (lambda d, y, a: d * (1.0 / a),),
    Op.ABS: (lambda d, y, a: d * sign(a),),
    Op.FLOOR: (lambda d, y, a: 0.0,),
    Op.ATAN2: (
        lambda d, y, a, b: d * (b / (a * a + b * b)),
        lambda d, y, a, b: -d * (a / (a * a + b * b)),
    ),
    Op.IF_LESS: (
        lambda d, y, *_: 0.0,
        lambda d, y, *_: 0.0,
        lambda d, y, a, b, *_: if_less(a, b, d, 0.0),
        lambda d, y, a, b, *_: if_less(a, b, 0.0, d),
    ),
}


# A branch that is not taken may be NaN or infinite, and has the factor zero. So where a factor has
# passed through a choice, these operations test it, and do not compute 0 · NaN.
_SINGULAR = {Op.DIV, Op.SQRT, Op.LOG, Op.ATAN2}
_NONLINEAR = {*_SINGULAR, Op.MUL, Op.SIN, Op.COS, Op.EXP, Op.ABS}


def directional(
    outputs: Sequence[Term], variables: Sequence[Node], rates: Sequence[Term]
) -> list[Term]:
    """Return the rate of each output while `variables` change at `rates` (forward mode)."""
    return _forward(reachable(outputs), outputs, dict(zip(variables, rates, strict=True)))


def jacobian(outputs: Sequence[Term], variables: Sequence[Node]) -> list[list[Term]]:
    """Return ∂outputs[i]/∂variables[j], by rows."""
    nodes = reachable(outputs)
    columns = [_forward(nodes, outputs, {variable: 1.0}) for variable in variables]
    return [[column[i] for column in columns] for i in range(len(outputs))]


def gradient(output: Term, variables: Sequence[Node]) -> list[Term]:
    """Return ∂output/∂variables at a few times the cost of `output` (reverse mode)."""
    adjoint: dict[Term, Term] = {output: 1.0}
    chosen: set[Node] = set()
    for node in reversed(reachable([output])):
        for arg, rule in zip(node.args, _RULES[node.op], strict=True):
            if isinstance(arg, Node):
                change = rule(adjoint[node], node, *node.args)
                if node in chosen and node.op in _NONLINEAR:
                    change = if_zero(adjoint[node], 0.0, change)
                if node in chosen or node.op is Op.IF_LESS:
                    chosen.add(arg)
                adjoint[arg] = adjoint.get(arg, 0.0) + change
    return [adjoint.get(variable, 0.0) for variable in variables]


def _forward(nodes: Sequence[Node], outputs: Sequence[Term], rate: dict[Term, Term]) -> list[Term]:
    chosen: set[Term] = set()
    for node in nodes:
        for arg, rule in zip(node.args, _RULES[node.op], strict=True):
            if arg in rate:
                change = rule(rate[arg], node, *node.args)
                if arg in chosen and node.op in _SINGULAR:
                    change = if_zero(rate[arg], 0.0, change)
                if arg in chosen or node.op is Op.IF_LESS:
                    chosen.add(node)
                rate[node] = rate.get(node, 0.0) + change
    return [rate.get(x, 0.0) for x in outputs]
