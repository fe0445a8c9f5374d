"""Traced functions are ordinary Python, and a branch is never taken silently."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import taming
from taming import math as traced

X = np.random.default_rng(0).uniform(-0.9, 0.9, (50, 2))
UNARY = [
    "sin",
    "cos",
    "tan",
    "asin",
    "acos",
    "atan",
    "sinh",
    "cosh",
    "tanh",
    "exp",
    "sign",
    "floor",
]
BODIES = {
    **{name: lambda m, a, b, name=name: getattr(m, name)(a) for name in UNARY},
    **{
        name: lambda m, a, b, name=name: getattr(m, name)(a, b)
        for name in ("atan2", "hypot", "maximum", "minimum")
    },
    "log and sqrt": lambda m, a, b: m.log(1 + a) + m.sqrt(abs(b)),
    "clip": lambda m, a, b: m.clip(a, -0.2, 0.5),
    "where": lambda m, a, b: m.where((a < b) & ~(a >= 0.5) | (b <= -0.5), a, b**2),
    "NaN in minimum": lambda m, a, b: m.minimum(m.sqrt(a), m.sqrt(b)),
    "NaN in clip": lambda m, a, b: m.clip(m.sqrt(a), 0.2, 0.5),
    "NaN in sign": lambda m, a, b: m.sign(m.sqrt(a)),
    "NaN and ties": lambda m, a, b: m.where(m.sqrt(a) >= 0, 1, 2) + (m.floor(b) <= 0) * 4,
    "NumPy's scalars": lambda m, a, b: np.float64(2) * a + 2.0**b,
}


def compiled(body):
    step = taming.Map(["a", "b"], taming.Jump(lambda t, y, p: [body(*y), 0]))
    return taming.iterate(step, X, 1).final[:, 0]


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("module", [np, traced], ids=["numpy", "taming.math"])
@pytest.mark.parametrize("name", BODIES)
def test_a_traced_function_computes_what_numpy_does(name, module):
    expected = BODIES[name](np, *X.T)
    assert_allclose(compiled(lambda a, b: BODIES[name](module, a, b)), expected, rtol=1e-13)
    assert_allclose(BODIES[name](module, *X.T), expected, rtol=1e-15)


def test_arrays_of_symbols_take_numpys_arithmetic():
    A = np.array([[1.0, 2.0], [0.0, -3.0]])
    actual = compiled(lambda a, b: np.sum(np.sin(A @ np.array([a, b]))) + np.linalg.norm([a, b]))
    assert_allclose(actual, np.sin(X @ A.T).sum(axis=1) + np.hypot(*X.T), atol=1e-14)


@pytest.mark.parametrize(
    "body",
    [
        lambda a, b: 1.0 if a else 0.0,
        lambda a, b: 1.0 if a == 0 else 0.0,
        lambda a, b: 1.0 if a != b else 0.0,
        lambda a, b: 1.0 if a + b > 0 else 0.0,
        lambda a, b: a or b,
        lambda a, b: max(a, b),
        lambda a, b: 1.0 if a in (0, 1) else 0.0,
        lambda a, b: math.sin(a),
        lambda a, b: np.arctanh(a),
        lambda a, b: np.maximum([a, b], 0)[0],
    ],
)
def test_what_cannot_be_traced_is_refused_with_the_cure(body):
    with pytest.raises(taming.InputError, match=r"taming\.math"):
        compiled(body)
