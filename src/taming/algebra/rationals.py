"""Rational stand-ins for floats. Terms cancel only if unit vectors are exactly of unit length."""

import functools
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from flint import fmpq

from taming.algebra.scalars import quarter_turn


@functools.lru_cache(maxsize=4096)
def rational(x: float) -> Any:
    """Return the simple fraction, or else the decimal, that `x` was rounded from."""
    simple = Fraction(x).limit_denominator(1000)
    return fmpq(*(simple if float(simple) == x else Fraction(repr(x))).as_integer_ratio())


def _near(x: float) -> Any:
    """Return a fraction within rounding of `x`, with about half the digits of its decimal."""
    for digits in (9, 17):
        fraction = Fraction(x).limit_denominator(10**digits)
        if abs(fraction - Fraction(x)) < 3e-16:
            break
    return fmpq(*fraction.as_integer_ratio())


def on_circle(angle: float) -> tuple[Any, Any]:
    """Return a cosine and a sine whose squares sum to 1, through the tangent of half the angle."""
    if exact := quarter_turn(angle):
        return exact
    quarters = round(angle / (math.pi / 2))
    t = _near(math.tan((angle - quarters * math.pi / 2) / 2))
    cos, sin = (1 - t * t) / (1 + t * t), 2 * t / (1 + t * t)
    return ((cos, sin), (-sin, cos), (-cos, -sin), (sin, -cos))[quarters % 4]


def on_sphere(axis: Sequence[float]) -> tuple[Any, ...]:
    """Return a unit vector, through the stereographic projection from the farthest pole."""
    k = max(range(3), key=lambda i: abs(axis[i]))
    flat = [0 if i == k else _near(x / (1 + abs(axis[k]))) for i, x in enumerate(axis)]
    r = sum(x * x for x in flat)
    height = (1 - r) / (1 + r) * (1 if axis[k] > 0 else -1)
    return tuple(height if i == k else 2 * x / (1 + r) for i, x in enumerate(flat))
