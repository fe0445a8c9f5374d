"""The expression graph: a scalar that records the arithmetic done with it.

Constants stay plain floats, so an algorithm written for floats traces unchanged. Equal nodes are
shared, and zeros, ones and signs are folded as the graph grows.
"""

from __future__ import annotations

import enum
import math
import operator
from collections.abc import Callable, Iterable
from typing import TypeAlias

from taming.errors import TooLargeError

MAX_NODES = 1_000_000  # Compiling this many takes a minute, and more than a gigabyte.


class Op(enum.Enum):
    """What a node does with its arguments."""

    INPUT = enum.auto()
    NEG = enum.auto()
    ADD = enum.auto()
    SUB = enum.auto()
    MUL = enum.auto()
    DIV = enum.auto()
    SIN = enum.auto()
    COS = enum.auto()
    SQRT = enum.auto()
    EXP = enum.auto()
    LOG = enum.auto()
    ABS = enum.auto()
    FLOOR = enum.auto()
    ATAN2 = enum.auto()
    IF_LESS = enum.auto()

    __hash__ = object.__hash__  # Enum hashes its name in Python, which slows tracing by a fifth.


class Node:
    """One operation. Nodes are equal only to themselves, and come after their arguments."""

    __slots__ = ("args", "graph", "index", "op")
    __array_priority__ = 1  # A NumPy scalar on the left then leaves the operation to the node.

    def __init__(self, graph: Graph, index: int, op: Op, args: tuple[Term, ...]) -> None:
        self.graph, self.index, self.op, self.args = graph, index, op, args

    def __repr__(self) -> str:
        return f"<{self.op.name} #{self.index}>"

    def __neg__(self) -> Term:
        return self.args[0] if self.op is Op.NEG else self.graph.node(Op.NEG, self)

    def __add__(self, other: Term) -> Term:
        return _sum(self, other, subtract=False)

    def __sub__(self, other: Term) -> Term:
        return _sum(self, other, subtract=True)

    def __rsub__(self, other: float) -> Term:
        return -_sum(self, other, subtract=True)

    def __mul__(self, other: Term) -> Term:
        if not isinstance(other, Node) and other == 0:
            return 0.0
        (a, a_negative), (b, b_negative) = _unsigned(self), _unsigned(other)
        assert isinstance(a, Node)
        if isinstance(b, Node):
            product = a.graph.node(Op.MUL, *((a, b) if a.index <= b.index else (b, a)))
        else:
            product = a if b == 1 else a.graph.node(Op.MUL, a, b)
        return product if a_negative == b_negative else -product

    def __truediv__(self, other: Term) -> Term:
        if isinstance(other, Node):
            return _quotient(self, other)
        return self * (1 / other if other else math.inf)

    def __rtruediv__(self, other: float) -> Term:
        return _quotient(other, self) if other else 0.0

    def __pow__(self, exponent: Term) -> Term:
        return power(self, exponent)

    def __rpow__(self, base: float) -> Term:
        return power(base, self)

    def __abs__(self) -> Term:
        return self.graph.node(Op.ABS, _unsigned(self)[0])

    __radd__ = __add__
    __rmul__ = __mul__


Term: TypeAlias = Node | float


class Graph:
    """The nodes of one trace."""

    def __init__(self) -> None:
        self._shared: dict[tuple[Op, tuple[Term, ...]], Node] = {}
        self._size = 0

    def inputs(self, count: int) -> tuple[Node, ...]:
        """Return `count` new variables."""
        return tuple(self._append(Op.INPUT, ()) for _ in range(count))

    def node(self, op: Op, *args: Term) -> Node:
        """Return the one node for `op(*args)`, with nothing folded."""
        found = self._shared.get((op, args))
        if found is None:
            found = self._shared[op, args] = self._append(op, args)
        return found

    def _append(self, op: Op, args: tuple[Term, ...]) -> Node:
        if self._size >= MAX_NODES:
            raise TooLargeError(
                f"This function takes more than {MAX_NODES:,} operations, which is the limit. "
                "Lock the joints that you do not need, or split the model."
            )
        self._size += 1
        return Node(self, self._size - 1, op, args)


def _unsigned(x: Term) -> tuple[Term, bool]:
    if isinstance(x, Node):
        return (x.args[0], True) if x.op is Op.NEG else (x, False)
    return abs(float(x)), x < 0


def _sum(x: Node, y: Term, subtract: bool) -> Term:
    """Return x ± y so that a + b, -a - b, a - b and b - a need two nodes between them."""
    if not isinstance(y, Node) and y == 0:
        return x
    (a, a_negative), (b, b_negative) = _unsigned(x), _unsigned(y)
    assert isinstance(a, Node)
    b_negative = b_negative != subtract
    if a is b and a_negative != b_negative:
        return 0.0
    if isinstance(b, Node) and b.index < a.index:
        a, b, a_negative, b_negative = b, a, b_negative, a_negative
    total = x.graph.node(Op.ADD if a_negative == b_negative else Op.SUB, a, b)
    return -total if a_negative else total


def _quotient(x: Term, y: Node) -> Term:
    (a, a_negative), (b, b_negative) = _unsigned(x), _unsigned(y)
    quotient = y.graph.node(Op.DIV, a, b)
    return quotient if a_negative == b_negative else -quotient


def _apply(op: Op, on_floats: Callable[..., float], *args: Term) -> Term:
    for arg in args:
        if isinstance(arg, Node):
            return arg.graph.node(op, *(a if isinstance(a, Node) else float(a) for a in args))
    return float(on_floats(*args))


def sin(x: Term) -> Term:
    angle, negative = _unsigned(x)
    value = _apply(Op.SIN, math.sin, angle)
    return -value if negative else value


def cos(x: Term) -> Term:
    return _apply(Op.COS, math.cos, _unsigned(x)[0])


def sqrt(x: Term) -> Term:
    return _apply(Op.SQRT, math.sqrt, x)


def exp(x: Term) -> Term:
    return _apply(Op.EXP, math.exp, x)


def log(x: Term) -> Term:
    return _apply(Op.LOG, math.log, x)


def floor(x: Term) -> Term:
    return _apply(Op.FLOOR, math.floor, x)


def atan2(y: Term, x: Term) -> Term:
    return _apply(Op.ATAN2, math.atan2, y, x)


def if_less(a: Term, b: Term, then: Term, otherwise: Term) -> Term:
    """Return `then` where a < b, and `otherwise` elsewhere, also where a or b is NaN."""
    if not isinstance(a, Node) and not isinstance(b, Node):
        return then if a < b else otherwise
    return then if then == otherwise else _apply(Op.IF_LESS, float, a, b, then, otherwise)


def sign(x: Term) -> Term:
    return if_less(0.0, x, 1.0, if_less(x, 0.0, -1.0, 0.0))


def power(base: Term, exponent: Term) -> Term:
    """Return base ** exponent; by products and a square root where the exponent allows it."""
    if isinstance(exponent, Node) or not float(2 * exponent).is_integer():
        return exp(exponent * log(base))
    if exponent < 0:
        return 1.0 / power(base, -exponent)
    if exponent % 1:
        return power(base, exponent - 0.5) * sqrt(base)
    if exponent == 0:
        return 1.0
    half = power(base, exponent // 2)
    return half * half * base if exponent % 2 else half * half


APPLY: dict[Op, Callable[..., Term]] = {
    Op.NEG: operator.neg,
    Op.ADD: operator.add,
    Op.SUB: operator.sub,
    Op.MUL: operator.mul,
    Op.DIV: operator.truediv,
    Op.SIN: sin,
    Op.COS: cos,
    Op.SQRT: sqrt,
    Op.EXP: exp,
    Op.LOG: log,
    Op.ABS: abs,
    Op.FLOOR: floor,
    Op.ATAN2: atan2,
    Op.IF_LESS: if_less,
}


def reachable(outputs: Iterable[Term]) -> list[Node]:
    """Return the nodes that `outputs` depend on, each after its arguments."""
    pending = [x for x in outputs if isinstance(x, Node)]
    seen = set(pending)
    while pending:
        for arg in pending.pop().args:
            if isinstance(arg, Node) and arg not in seen:
                seen.add(arg)
                pending.append(arg)
    return sorted(seen, key=operator.attrgetter("index"))
