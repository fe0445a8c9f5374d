"""The expression graph: a scalar that records the arithmetic done with it.

Constants stay plain floats, so an algorithm written for floats is traced unchanged. Equal nodes are
shared, and zeros, ones and signs are folded as the graph grows. NumPy's functions work on nodes.
"""

from __future__ import annotations

import enum
import math
import numbers
import operator
import sys
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np

from taming.errors import InputError, TooLargeError

MAX_NODES = 1_000_000  # Compiling this many takes a minute, and more than a gigabyte.

_NO_BRANCHES = (
    "This function is traced once, on symbols, so it cannot branch on their values with if, and, "
    "or, min or max. Write taming.math.where(x > 0, a, b), taming.math.maximum(a, b) or "
    "taming.math.minimum(a, b), and join conditions with & and |. On a whole array of "
    "symbols NumPy's own maximum, clip, sign and comparisons branch too: use those of "
    "taming.math, or go entry by entry."
)
_NO_EQUALITY = (
    "This function is traced once, on symbols, so == and != cannot compare their values. Compare "
    "with < or >, and choose with taming.math.where(abs(x) < 1e-9, a, b)."
)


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

    def __init__(self, graph: Graph, index: int, op: Op, args: tuple[Term, ...]) -> None:
        self.graph, self.index, self.op, self.args = graph, index, op, args

    def __repr__(self) -> str:
        return f"<{self.op.name} #{self.index}>"

    def __neg__(self) -> Term:
        return self.args[0] if self.op is Op.NEG else self.graph.node(Op.NEG, self)

    def __pos__(self) -> Term:
        return self

    def __add__(self, other: Term) -> Term:
        return _sum(self, other, subtract=False)

    def __sub__(self, other: Term) -> Term:
        return _sum(self, other, subtract=True)

    def __rsub__(self, other: float) -> Term:
        return -_sum(self, other, subtract=True)

    def __mul__(self, other: Term) -> Term:
        if not isinstance(other, Node):
            if isinstance(other, np.ndarray):
                return NotImplemented
            if other == 0:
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
        if isinstance(other, np.ndarray):
            return NotImplemented
        return self * (1 / other if other else math.inf)

    def __rtruediv__(self, other: float) -> Term:
        return _quotient(other, self) if other else 0.0

    def __pow__(self, exponent: Term) -> Term:
        return NotImplemented if isinstance(exponent, np.ndarray) else power(self, exponent)

    def __rpow__(self, base: float) -> Term:
        return power(base, self)

    def __abs__(self) -> Term:
        return self.graph.node(Op.ABS, _unsigned(self)[0])

    def __floor__(self) -> Term:
        return floor(self)

    def __ceil__(self) -> Term:
        return -floor(-self)

    def __mod__(self, other: Term) -> Term:
        return elementwise(np.remainder, self, other)  # type: ignore[no-any-return]

    def __rmod__(self, other: Term) -> Term:
        return elementwise(np.remainder, other, self)  # type: ignore[no-any-return]

    # A comparison gives a condition: a node that is 1 where it holds, and 0 elsewhere.

    def __lt__(self, other: Term) -> Any:
        return elementwise(np.less, self, other)

    def __le__(self, other: Term) -> Any:
        return elementwise(np.less_equal, self, other)

    def __gt__(self, other: Term) -> Any:
        return elementwise(np.greater, self, other)

    def __ge__(self, other: Term) -> Any:
        return elementwise(np.greater_equal, self, other)

    def __and__(self, other: Term) -> Any:
        return elementwise(np.logical_and, self, other)

    def __or__(self, other: Term) -> Any:
        return elementwise(np.logical_or, self, other)

    def __invert__(self) -> Any:
        return elementwise(np.logical_not, self)

    def __bool__(self) -> bool:
        """Algorithms ask this to skip zeros, and a node never is one. A condition has no answer."""
        if self.op is Op.IF_LESS:
            raise InputError(_NO_BRANCHES)
        return True

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options.keys() - {"out"}:
            return NotImplemented
        result = elementwise(ufunc, *inputs)
        if "out" not in options:
            return result
        (out,) = options["out"]
        out[...] = result
        return out

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function is np.where:
            return elementwise(function, *args, **options)
        if function is np.clip and len(args) <= 3 and options.keys() <= {"a_min", "a_max"}:
            return clip(*args, **options)
        # The rest of NumPy can work on arrays of objects.
        return function(*map(_as_objects, args), **options)

    __radd__ = __add__
    __rmul__ = __mul__
    __rand__ = __and__
    __ror__ = __or__


class StrictNode(Node):
    """A node in a user's function, where `if x:` or `x == 0` would silently take one branch."""

    __slots__ = ()
    __hash__ = Node.__hash__

    def __bool__(self) -> bool:
        raise InputError(_NO_BRANCHES)

    def __eq__(self, other: object) -> bool:
        if self is not other and isinstance(other, Node | numbers.Number | np.ndarray):
            raise InputError(_NO_EQUALITY)
        return self is other


Term: TypeAlias = Node | float


class Graph:
    """The nodes of one trace. A `strict` graph is for users' functions: see `StrictNode`."""

    def __init__(self, strict: bool = False) -> None:
        self._new_node = StrictNode if strict else Node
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
        return self._new_node(self, self._size - 1, op, args)


def is_constant(x: Term, value: Term) -> bool:
    """Return whether `x` is known, while tracing, to be the number `value`."""
    return not isinstance(x, Node) and not isinstance(value, Node) and x == value


def _unsigned(x: Term) -> tuple[Term, bool]:
    if isinstance(x, Node):
        return (x.args[0], True) if x.op is Op.NEG else (x, False)
    return abs(float(x)), x < 0


def _sum(x: Node, y: Term, subtract: bool) -> Term:
    """Return x ± y so that a + b, -a - b, a - b and b - a need two nodes between them."""
    if not isinstance(y, Node):
        if isinstance(y, np.ndarray):
            return NotImplemented
        if y == 0:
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
    if then is otherwise or is_constant(otherwise, then):
        return then
    return _apply(Op.IF_LESS, float, a, b, then, otherwise)


def if_zero(x: Term, then: Term, otherwise: Term) -> Term:
    """Return `then` where x is zero or subnormal, and `otherwise` elsewhere, also for NaN."""
    return if_less(abs(x), sys.float_info.min, then, otherwise)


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


def clip(x: Any, a_min: Any = None, a_max: Any = None) -> Any:
    """Return `x` limited to the range from `a_min` to `a_max`, either of which may be None."""
    above = x if a_min is None else elementwise(np.maximum, x, a_min)
    return above if a_max is None else elementwise(np.minimum, above, a_max)


def _sinh(x: Term) -> Term:
    return _series_near_zero(x, (1 / 6, 1 / 120, 1 / 5040), 0.5 * (exp(x) - exp(-x)))


def _tanh(x: Term) -> Term:
    # Written on the side where nothing overflows, and without abs, whose slope at zero is lost.
    side = if_less(x, 0.0, -1.0, 1.0)
    decay = exp(-2 * side * x)
    return _series_near_zero(x, (-1 / 3, 2 / 15, -17 / 315), side * (1 - decay) / (1 + decay))


def _series_near_zero(x: Term, factors: tuple[float, float, float], elsewhere: Term) -> Term:
    """Return x + a x³ + b x⁵ + c x⁷ for a small x, where a difference of exponentials cancels."""
    (a, b, c), small = factors, if_less(abs(x), 0.02, x, 0.0)
    square = small * small
    series = small + small * square * (a + square * (b + square * c))
    return if_less(abs(x), 0.02, series, elsewhere)


def _by_order(a: Term, b: Term, if_smaller: Term, if_larger: Term) -> Term:
    """Choose by whether a is less or more than b. A tie gives their mean, and NaN stays NaN."""
    return if_less(a, b, if_smaller, if_less(b, a, if_larger, 0.5 * a + 0.5 * b))


def _where(condition: Term, then: Term, otherwise: Term) -> Term:
    return if_less(0.0, abs(condition), then, otherwise)


NUMPY_FUNCTIONS: dict[Any, Callable[..., Term]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.negative: operator.neg,
    np.positive: operator.pos,
    np.power: power,
    np.square: lambda x: x * x,
    np.reciprocal: lambda x: 1.0 / x,
    np.remainder: lambda a, b: a - b * floor(a / b),
    np.absolute: abs,
    np.fabs: abs,
    np.sign: lambda x: if_less(0.0, x, 1.0, if_less(x, 0.0, -1.0, floor(x))),  # NaN stays NaN.
    np.floor: floor,
    np.ceil: lambda x: -floor(-x),
    np.sqrt: sqrt,
    np.hypot: lambda a, b: sqrt(a * a + b * b),
    np.exp: exp,
    np.log: log,
    np.log2: lambda x: log(x) / math.log(2),
    np.log10: lambda x: log(x) / math.log(10),
    np.sin: sin,
    np.cos: cos,
    np.tan: lambda x: sin(x) / cos(x),
    np.arcsin: lambda x: atan2(x, sqrt(1 - x * x)),
    np.arccos: lambda x: atan2(sqrt(1 - x * x), x),
    np.arctan: lambda x: atan2(x, 1.0),
    np.arctan2: atan2,
    np.sinh: _sinh,
    np.cosh: lambda x: 0.5 * (exp(x) + exp(-x)),
    np.tanh: _tanh,
    np.radians: lambda x: x * (math.pi / 180),
    np.deg2rad: lambda x: x * (math.pi / 180),
    np.degrees: lambda x: x * (180 / math.pi),
    np.rad2deg: lambda x: x * (180 / math.pi),
    np.minimum: lambda a, b: _by_order(a, b, a, b),
    np.maximum: lambda a, b: _by_order(a, b, b, a),
    np.heaviside: lambda x, middle: if_less(0.0, x, 1.0, if_less(x, 0.0, 0.0, middle)),
    np.less: lambda a, b: if_less(a, b, 1.0, 0.0),
    np.greater: lambda a, b: if_less(b, a, 1.0, 0.0),
    np.less_equal: lambda a, b: if_less(a, b, 1.0, if_zero(a - b, 1.0, 0.0)),
    np.greater_equal: lambda a, b: if_less(b, a, 1.0, if_zero(a - b, 1.0, 0.0)),
    np.logical_and: lambda a, b: _where(a, _where(b, 1.0, 0.0), 0.0),
    np.logical_or: lambda a, b: _where(a, 1.0, _where(b, 1.0, 0.0)),
    np.logical_not: lambda a: _where(a, 0.0, 1.0),
    np.where: _where,
}
"""The NumPy functions that can be traced, each as a function of single terms."""


def elementwise(function: Any, *arguments: Any) -> Any:
    """Apply a NumPy function to terms, or to arrays of them. Without a node, NumPy computes it."""
    if function in (np.equal, np.not_equal):
        raise InputError(_NO_EQUALITY)
    if function not in NUMPY_FUNCTIONS:
        raise InputError(
            f"np.{function.__name__} cannot be traced. Write it with arithmetic and the functions "
            "of taming.math, such as exp, log, sqrt and where."
        )
    arrays = [np.asarray(x) for x in arguments]
    if not any(array.dtype == object for array in arrays):
        return function(*arguments)
    return np.frompyfunc(NUMPY_FUNCTIONS[function], len(arrays), 1)(*arrays)


def _as_objects(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_as_objects, value))
    return np.asarray(value) if isinstance(value, Node) else value


# On a list or an array of objects, np.sin(x) calls each entry's method `sin`, and so on.
for _function, _on_terms in NUMPY_FUNCTIONS.items():
    setattr(Node, _function.__name__, _on_terms)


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
