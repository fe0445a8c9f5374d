"""How far a step may go before it could pass over something that error control cannot see.

Error control knows only the points that a step samples. While nothing happens the steps grow
without bound, and then a pulse or a thin wall fits between two samples. But the formulas are at
hand, and only a few operations can be flat in one place and not in another. So the argument of each
is extrapolated, and the step ends where that operation comes to life.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

from taming.algebra.graph import Node, Op, Term, floor, if_less, is_constant, reachable, sqrt
from taming.algebra.graph.derivatives import directional
from taming.compiler.lanes import smaller

_MOST_TURN = 1.0  # [rad] of a sine's argument in one step
_EXP_REACH = 2.0  # How far an exponent may go past zero in one step.
_OVERSHOOT = 1.001  # A step goes this far past a break that depends on the state, so as to see it.
_LEAST = 1e-9  # No limit but a break in time is less than this part of the step that is wished for.
_ROUNDING = 4e-16


@dataclass(frozen=True)
class _Break:
    """A piecewise term changes its piece where a = b."""

    a: Term
    b: Term


def longest_step(
    t: Node,
    y: Sequence[Node],
    rate: Sequence[Term],
    slope: Sequence[Term],
    events: Sequence[Term],
    wish: Term,
) -> Term:
    """Return the longest safe step from (t, y), which is the constant infinity for most systems.

    Args:
        t, y: The variables.
        rate: The rate, as a formula of those.
        slope: Its value, if that is already known. Otherwise `rate` again.
        events: The events' functions, likewise as formulas.
        wish: The step that error control proposes.
    """
    known = [k if isinstance(x, Node) else x for x, k in zip(rate, slope, strict=True)]
    moving = [x for x, speed in zip(y, known, strict=True) if not is_constant(speed, 0)]
    nodes, in_events = reachable([*rate, *events]), set(reachable(events))
    timed, stateful = _downstream(nodes, [t]), _downstream(nodes, moving)

    def speed(x: Term) -> Term:
        return directional([x], [t, *y], [1.0, *known])[0]

    exact: list[Term] = []
    rough: list[Term] = []
    for node in nodes:
        if node not in timed and node not in stateful:
            continue
        for piece in _breaks(node):
            if stateful.isdisjoint([piece.a, piece.b]):
                exact.append(_up_to_break(piece, t, wish))
            else:
                gap = piece.a - piece.b
                rough.append(_OVERSHOOT * _time_to_zero(gap, speed(gap)))
        if node.op is Op.EXP:
            (x,) = node.args
            rough.append(_time_to_zero(x + if_less(x, 0.0, -_EXP_REACH, _EXP_REACH), speed(x)))
        elif node.op in (Op.SIN, Op.COS) and (node in timed or node in in_events):
            rough.append(_quotient(_MOST_TURN, abs(speed(node.args[0]))))
        elif node.op is Op.DIV and node.args[1] in timed:
            rough.append(_OVERSHOOT * _time_to_zero(node.args[1], speed(node.args[1])))
    if isinstance(nearest := _least(rough), Node):
        exact.append(nearest + _LEAST * wish)
    return _least(exact)


def _downstream(nodes: Sequence[Node], variables: Sequence[Node]) -> set[Term]:
    """Return the nodes that change smoothly with `variables`, or break where such nodes meet."""
    found: set[Term] = set(variables)
    found.update(node for node in nodes if not found.isdisjoint(node.args))
    return found


def _breaks(node: Node) -> Iterator[_Break]:
    if node.op is Op.IF_LESS:
        yield _Break(*node.args[:2])
    elif node.op is Op.ABS:
        yield _Break(node.args[0], 0.0)
    elif node.op is Op.FLOOR:
        (x,) = node.args
        yield from (_Break(x, floor(x)), _Break(x, floor(x) + 1))


def _up_to_break(piece: _Break, t: Node, wish: Term) -> Term:
    """Return the step that ends just before a break in time; or, from there, just after it.

    So only a step at the resolution of time has the break inside it. The bend of a - b is taken
    twice as large as it is, so that a break that is not linear in time is approached from one side.
    """
    gap = piece.a - piece.b
    (speed,) = directional([gap], [t], [1.0])
    if is_constant(speed, 0):
        return math.inf
    bend, distance = abs(directional([speed], [t], [1.0])[0]), abs(gap)
    closing = if_less(gap, 0.0, speed, if_less(0.0, gap, -speed, abs(speed)))
    root = sqrt(speed * speed + 4 * bend * distance)
    away = _quotient(root - closing, 2 * bend)
    time = if_less(0.0, closing, 2 * distance / (closing + root), away)
    blur = _ROUNDING * (abs(piece.a) + abs(piece.b)) / abs(speed)
    margin = _ROUNDING * (abs(t) + 0.25 * wish) + smaller(blur, _LEAST * wish)
    return if_less(2 * margin, time, time - margin, time + margin)


def _time_to_zero(x: Term, speed: Term) -> Term:
    return if_less(x * speed, 0.0, _quotient(-x, speed), math.inf)


def _quotient(a: Term, b: Term) -> Term:
    return math.inf if is_constant(b, 0) else a / b


def _least(limits: Sequence[Term]) -> Term:
    """Return the smallest of the limits that are not NaN."""
    finite = (x for x in dict.fromkeys(limits) if not is_constant(x, math.inf))
    return reduce(lambda least, x: smaller(x, least), finite, math.inf)
