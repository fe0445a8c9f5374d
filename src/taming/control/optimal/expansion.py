"""The exact gradient of a traced cost, and the curvature that iLQR gives it.

A cost is read as a weighted sum. A square w r² in it has the Gauss-Newton curvature 2 w ∇r ∇rᵀ,
and a sine or a cosine of r likewise, where it curves upwards. These need only first derivatives,
and are never negative. Whatever else is in the sum has its exact Hessian.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from taming.algebra.graph import Node, Op, Term, cos, if_less, is_constant, reachable, sin
from taming.algebra.graph.derivatives import directional, gradient
from taming.kinematics.tangent import TangentSpace

Terms: TypeAlias = NDArray[Any]
"""An array of terms, or of floats."""


class _Part(NamedTuple):
    """A function f(r) in the sum, with its first and second derivative by r."""

    r: Node
    slope: Term
    curvature: Term


def expansion(cost: Term, tangent: TangentSpace, others: Sequence[Node]) -> tuple[Terms, Terms]:
    """Return the gradient and the curvature by q, along the velocities, and then by `others`."""
    nv, variables = tangent.space.nv, [*tangent.q, *others]

    def slopes(term: Term) -> Terms:
        raw, nq = gradient(term, variables), len(tangent.q)
        return np.array([*tangent.pulled_back(raw[:nq]), *raw[nq:]], object)

    parts, rest = _split(cost, variables)
    first, size = slopes(rest), nv + len(others)
    rates = ([*tangent.rates(unit[:nv]), *unit[nv:]] for unit in np.eye(size).tolist())
    second = np.array([directional(list(first), variables, rate) for rate in rates], object)
    if tangent.space.quaternion_joints:  # Derivatives along turns do not commute.
        second = 0.5 * (second + second.T)
    for part in parts:
        row = slopes(part.r)
        used = [i for i, x in enumerate(row) if not is_constant(x, 0)]
        for i in used:
            first[i] += part.slope * row[i]
            for j in used:
                second[i, j] += part.curvature * row[i] * row[j]
    return first, second


def _split(cost: Term, variables: Sequence[Node]) -> tuple[list[_Part], Term]:
    """Return the squares, sines and cosines in a weighted sum, and the sum of all else."""
    nodes, varying = reachable([cost]), set[Term](variables)
    for node in nodes:
        if varying.intersection(node.args):
            varying.add(node)
    weights: dict[Term, Term] = {cost: 1.0}
    parts: list[_Part] = []
    rest: Term = 0.0
    for node in (node for node in reversed(nodes) if node in weights and node in varying):
        weight = weights[node]
        if linear := list(_linear(node, varying)):
            for term, factor in linear:
                weights[term] = weights.get(term, 0.0) + weight * factor
        elif part := _part(node, weight, varying):
            parts.append(part)
        else:
            rest += weight * node
    return parts, rest


def _linear(node: Node, varying: set[Term]) -> Iterator[tuple[Term, Term]]:
    """Yield each argument with its factor, if the node is linear in those that vary."""
    if node.op is Op.NEG:
        yield node.args[0], -1.0
    elif node.op in (Op.ADD, Op.SUB):
        yield from zip(node.args, (1.0, 1.0 if node.op is Op.ADD else -1.0), strict=True)
    elif node.op in (Op.MUL, Op.DIV) and node.args[1] not in varying:
        yield node.args[0], node.args[1] if node.op is Op.MUL else 1.0 / node.args[1]
    elif node.op is Op.MUL and node.args[0] not in varying:
        yield node.args[1], node.args[0]


def _part(node: Node, weight: Term, varying: set[Term]) -> _Part | None:
    if node.op is Op.MUL:
        (r, a), (other, b) = (_unscaled(x, varying) for x in node.args)
        twice = 2.0 * weight * a * b
        return _Part(r, twice * r, twice) if r is other else None
    if node.op in (Op.SIN, Op.COS):
        r = node.args[0]
        assert isinstance(r, Node)
        curvature, slope = -weight * node, weight * (cos(r) if node.op is Op.SIN else -sin(r))
        return _Part(r, slope, if_less(curvature, 0.0, 0.0, curvature))
    return None


def _unscaled(term: Any, varying: set[Term]) -> tuple[Node, Term]:
    """Return r and c, where the term is c r and c does not vary."""
    factor: Term = 1.0
    while len(linear := list(_linear(term, varying))) == 1:
        term, factor = linear[0][0], factor * linear[0][1]
    return term, factor
