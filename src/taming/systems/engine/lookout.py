"""How far a step may go before it could pass over something that error control cannot see.

Error control knows only the points that a step samples. While nothing happens the steps grow
without bound, and then a pulse or a thin wall fits between two samples. But the formulas are at
hand, and only a few operations can be flat in one place and not in another. So the argument of each
is extrapolated, and the step ends where that operation comes to life.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from taming.algebra.graph import Node, Op, Term, floor, if_less, is_constant, reachable, sqrt
from taming.algebra.graph.derivatives import directional, gradient
from taming.compiler.lanes import choose, larger, smaller

_MOST_TURN = 1.0  # [rad] of a sine's argument in one step
_EXP_REACH = 2.0  # How far an exponent may go past zero in one step.
_LEAST = 1e-9  # Only a break can cut a step to less than this part of the one that is wished for.
_ROUNDING = 4e-16


class _Motion(NamedTuple):
    """A term along the run, with its first and second derivatives by time."""

    value: Term
    speed: Term
    bend: Term


def longest_step(
    t: Node,
    y: Sequence[Node],
    rate: Sequence[Term],
    slope: Sequence[Term] | None,
    events: Sequence[Term],
    wish: Term,
) -> Term:
    """Return the longest safe step from (t, y), which is the constant infinity for most systems.

    Args:
        t, y: The variables.
        rate: The rate, as a formula of those.
        slope: Its value, which an explicit method has at hand. None for a stiff method, where the
            state's second derivative is mostly error, and is left out.
        events: The events' functions, likewise as formulas.
        wish: The step that error control proposes.
    """
    nodes, in_events = reachable([*rate, *events]), set(reachable(events))
    moving = [x for x, speed in zip(y, rate, strict=True) if not is_constant(speed, 0)]
    timed, stateful = _downstream(nodes, [t]), _downstream(nodes, moving)
    varying = [node for node in nodes if node in timed or node in stateful]
    breaks = [(node, a, b) for node in varying for a, b in _breaks(node)]
    exponentials = [x for x in varying if x.op is Op.EXP]
    sines = [x for x in varying if x.op in (Op.SIN, Op.COS) and (x in timed or x in in_events)]
    # A power of time in a denominator makes a pulse too. One of an exponential needs no more care.
    powers = timed - _downstream(nodes, exponentials)
    quotients = [x for x in varying if x.op is Op.DIV and x.args[1] in powers]
    watched = [a - b for _, a, b in breaks]
    watched += [node.args[-1] for node in (*exponentials, *sines, *quotients)]
    if not watched:
        return math.inf
    motion, used = _motions(watched, t, y, rate, slope), _in_use(nodes, [*rate, *events])

    smooth = {x: _time_to_zero(motion[x.args[0]], beyond=_EXP_REACH) for x in exponentials}
    smooth |= {x: _quotient(_MOST_TURN, abs(motion[x.args[0]].speed)) for x in sines}
    smooth |= {x: _time_to_zero(motion[x.args[1]]._replace(bend=0.0)) for x in quotients}
    limits = [(x, limit + _LEAST * wish) for x, limit in smooth.items() if isinstance(limit, Node)]
    for node, a, b in breaks:
        limit = _up_to_break(motion[a - b], abs(a) + abs(b) + magnitude(a - b, moving), t, wish)
        # A state may come to rest right on a break, which time never does.
        at_rest = limit if stateful.isdisjoint([a, b]) else math.inf
        limits.append((node, if_less(0.0, abs(a - b), limit, at_rest)))
    return _least(choose(used[node], limit, math.inf) for node, limit in limits)


def magnitude(term: Term, variables: Sequence[Node]) -> Term:
    """Return Σ |x ∂term/∂x|, which times the unit roundoff is how well `variables` resolve it."""
    return sum(abs(x * d) for x, d in zip(variables, gradient(term, variables), strict=True))


def _downstream(nodes: Sequence[Node], sources: Sequence[Node]) -> set[Term]:
    """Return `sources`, and the nodes that depend on them."""
    found: set[Term] = set(sources)
    for node in nodes:
        if not found.isdisjoint(node.args):
            found.add(node)
    return found


def _motions(
    terms: Sequence[Term],
    t: Node,
    y: Sequence[Node],
    rate: Sequence[Term],
    slope: Sequence[Term] | None,
) -> dict[Term, _Motion]:
    speeds = directional(terms, [t, *y], [1.0, *rate])
    bends = directional(speeds, [t, *y], [1.0, *(rate if slope else [0.0] * len(y))])
    if slope:
        known = [k if isinstance(x, Node) else x for x, k in zip(rate, slope, strict=True)]
        speeds = directional(terms, [t, *y], [1.0, *known])
    return {x: _Motion(x, *rest) for x, *rest in zip(terms, speeds, bends, strict=True)}


def _in_use(nodes: Sequence[Node], outputs: Sequence[Term]) -> dict[Term, Term]:
    """Return for each node the condition that it is not just in a branch that is not taken."""
    used: dict[Term, Term] = dict.fromkeys(outputs, 1.0)
    for node in reversed(nodes):
        shares = [used[node]] * len(node.args)
        if node.op is Op.IF_LESS:
            a, b = node.args[:2]
            shares[2:] = if_less(a, b, used[node], 0.0), if_less(a, b, 0.0, used[node])
        for arg, share in zip(node.args, shares, strict=True):
            other = used.get(arg, share)
            always = is_constant(other, 1) or is_constant(share, 1)
            used[arg] = 1.0 if always else larger(other, share)
    return used


def _breaks(node: Node) -> list[tuple[Term, Term]]:
    """Return the pairs (a, b) for which this operation changes its piece where a = b."""
    if node.op is Op.IF_LESS:
        return [(node.args[0], node.args[1])]
    if node.op is Op.ABS:
        return [(node.args[0], 0.0)]
    if node.op is Op.FLOOR:
        (x,) = node.args
        return [(x, floor(x)), (x, floor(x) + 1)]
    return []


def _up_to_break(gap: _Motion, size: Term, t: Term, wish: Term) -> Term:
    """Return the step that ends just before a break; or, from there, just after it.

    So only a step at the resolution of time has the break inside it. `size` is that of the
    numbers from which `gap` is computed.
    """
    if not isinstance(time := _time_to_zero(gap), Node):
        return math.inf
    blur = _time_to_zero(gap._replace(value=0.0), beyond=_ROUNDING * size)
    margin = _ROUNDING * (abs(t) + 0.25 * wish) + larger(blur, 0.0)
    return if_less(2 * margin, time, time - margin, time + margin)


def _time_to_zero(x: _Motion, beyond: Term = 0.0) -> Term:
    """Return how soon a term may have gone `beyond` zero.

    It is taken to bend toward zero, and twice as fast as it does, so that the estimate falls short.
    """
    if is_constant(x.speed, 0):
        return math.inf
    distance, bend = abs(x.value) + beyond, abs(x.bend)
    closing = if_less(x.value, 0.0, x.speed, if_less(0.0, x.value, -x.speed, abs(x.speed)))
    root = abs(x.speed) if is_constant(bend, 0) else sqrt(x.speed * x.speed + 4 * bend * distance)
    away = _quotient(root - closing, 2 * bend)
    return if_less(0.0, closing, 2 * distance / (closing + root), away)


def _quotient(a: Term, b: Term) -> Term:
    return math.inf if is_constant(b, 0) else a / b


def _least(limits: Iterable[Term]) -> Term:
    """Return the smallest of the limits that are not NaN."""
    least: Term = math.inf
    for limit in limits:
        least = least if is_constant(limit, math.inf) else smaller(limit, least)
    return least
