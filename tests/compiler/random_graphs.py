"""Random programs that run on the graph and, independently, on NumPy."""

import operator
import random

import numpy as np

from taming.algebra import graph
from taming.algebra.graph import if_less
from taming.algebra.graph.function import trace


def _operations(sin, cos, sqrt, exp, log, floor, atan2, if_less):
    # Each is smooth or exact, and keeps values near 1, so that rounding errors stay small.
    return [
        lambda a, b, c: a + b,
        lambda a, b, c: a - b,
        lambda a, b, c: 0.75 - a * sin(b),
        lambda a, b, c: cos(a) * b - c,
        lambda a, b, c: -a * -0.5 + 0 * b + 1 * c,
        lambda a, b, c: -a - (b - c) * cos(-c),
        lambda a, b, c: a / (-2 - b * b),
        lambda a, b, c: 3 / (1 + abs(a)) ** 1.5,
        lambda a, b, c: sqrt(1 + a**2) - a / 3,
        lambda a, b, c: exp(-a * a) * b,
        lambda a, b, c: log(2 + sin(a)),
        lambda a, b, c: atan2(a, 1 + abs(b)),
        lambda a, b, c: floor(sin(a) + 7.123) - 7,
        lambda a, b, c: if_less(a, b + 0.123, -c, 0.25),
        lambda a, b, c: operator.neg(a),
    ]


_NAMES = ["sin", "cos", "sqrt", "exp", "log", "floor", "atan2"]
_TRACED = _operations(*(getattr(graph, name) for name in _NAMES), if_less)
_NUMPY = _operations(
    *(getattr(np, name) for name in _NAMES), lambda a, b, c, d: np.where(a < b, c, d)
)


def _run(seed, length, operations, values):
    rng, values = random.Random(seed), list(values)
    for _ in range(length or rng.randint(1, 80)):
        values.append(rng.choice(operations)(*rng.choices(values, k=3)))
    return [values[-1], *rng.choices([*values, 0.0, -2.5], k=rng.randint(0, 12) + length // 20)]


def random_case(seed, rows=13, length=0):
    """Return a traced function, a batch for each of its arguments, and NumPy's result."""
    rng = np.random.default_rng(seed)
    a, b = (rng.normal(size=(rows, size)) for size in rng.integers(1, 8, 2))
    function = trace(
        "f", lambda a, b: _run(seed, length, _TRACED, a + b), a=a.shape[1], b=b.shape[1]
    )
    return (
        function,
        (a, b),
        np.stack(np.broadcast_arrays(*_run(seed, length, _NUMPY, [*a.T, *b.T])), 1),
    )
