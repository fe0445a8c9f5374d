"""Mathematical functions for code that is traced, such as the rate of a `Flow`.

A traced function runs once, on symbols, and its arithmetic is compiled. The functions here take
symbols, numbers, and lists or arrays that mix the two, entry by entry. On numbers alone they are
NumPy's, so the same code can also be called directly.

A comparison such as `x < 0` gives a condition. Join conditions with `&`, `|` and `~`, and choose by
one with `where`. Python's `if`, `min` and `max` cannot be traced, and raise an `InputError`.
"""

from math import pi
from typing import Any

import numpy as np

from taming.algebra.graph import nodes
from taming.algebra.graph.nodes import elementwise

__all__ = [
    "acos",
    "asin",
    "atan",
    "atan2",
    "clip",
    "cos",
    "cosh",
    "exp",
    "floor",
    "hypot",
    "log",
    "maximum",
    "minimum",
    "pi",
    "sign",
    "sin",
    "sinh",
    "sqrt",
    "tan",
    "tanh",
    "where",
]


def sin(x: Any) -> Any:
    """Return the sine of an angle in radians."""
    return elementwise(np.sin, x)


def cos(x: Any) -> Any:
    """Return the cosine of an angle in radians."""
    return elementwise(np.cos, x)


def tan(x: Any) -> Any:
    """Return the tangent of an angle in radians."""
    return elementwise(np.tan, x)


def asin(x: Any) -> Any:
    """Return the angle in [−π/2, π/2] whose sine is `x`."""
    return elementwise(np.arcsin, x)


def acos(x: Any) -> Any:
    """Return the angle in [0, π] whose cosine is `x`."""
    return elementwise(np.arccos, x)


def atan(x: Any) -> Any:
    """Return the angle in (−π/2, π/2) whose tangent is `x`."""
    return elementwise(np.arctan, x)


def atan2(y: Any, x: Any) -> Any:
    """Return the angle in [−π, π] from the x axis to the point (x, y)."""
    return elementwise(np.arctan2, y, x)


def sinh(x: Any) -> Any:
    """Return the hyperbolic sine."""
    return elementwise(np.sinh, x)


def cosh(x: Any) -> Any:
    """Return the hyperbolic cosine."""
    return elementwise(np.cosh, x)


def tanh(x: Any) -> Any:
    """Return the hyperbolic tangent."""
    return elementwise(np.tanh, x)


def exp(x: Any) -> Any:
    """Return eˣ."""
    return elementwise(np.exp, x)


def log(x: Any) -> Any:
    """Return the natural logarithm."""
    return elementwise(np.log, x)


def sqrt(x: Any) -> Any:
    """Return the square root."""
    return elementwise(np.sqrt, x)


def hypot(x: Any, y: Any) -> Any:
    """Return √(x² + y²)."""
    return elementwise(np.hypot, x, y)


def floor(x: Any) -> Any:
    """Return the largest whole number that is not above `x`."""
    return elementwise(np.floor, x)


def sign(x: Any) -> Any:
    """Return −1, 0 or 1, by the sign of `x`."""
    return elementwise(np.sign, x)


def minimum(a: Any, b: Any) -> Any:
    """Return the smaller of `a` and `b`."""
    return elementwise(np.minimum, a, b)


def maximum(a: Any, b: Any) -> Any:
    """Return the larger of `a` and `b`."""
    return elementwise(np.maximum, a, b)


def where(condition: Any, a: Any, b: Any) -> Any:
    """Return `a` where `condition` holds, and `b` elsewhere. Both are always computed."""
    return elementwise(np.where, condition, a, b)


def clip(x: Any, low: Any, high: Any) -> Any:
    """Return `x` limited to the range from `low` to `high`."""
    return nodes.clip(x, low, high)
