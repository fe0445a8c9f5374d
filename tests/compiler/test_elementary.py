import numpy as np
import pytest

from taming.algebra import graph
from taming.algebra.graph import atan2, exp, log
from taming.algebra.graph.function import trace
from taming.compiler.kernel import compile_function

RNG = np.random.default_rng(0)
SPECIAL = [0.0, -0.0, 1.0, -1.0, 5e-324, 1e-310, 1e-200, 1.7e308, -1.7e308, np.inf, -np.inf, np.nan]


def compiled(f, *columns, width=None):
    kernel = compile_function(trace("f", lambda x: f(*x), x=len(columns)), width=width)
    return kernel(np.stack(columns, axis=1))


def assert_ulps(actual, expected, limit):
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(actual[~finite], expected[~finite])
    error = np.abs(actual[finite] - expected[finite]) / np.spacing(np.abs(expected[finite]))
    assert error.max() <= limit


def of_any_size(low, high, count=20_000):
    return RNG.choice([-1, 1], count) * 10 ** RNG.uniform(low, high, count)


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_sine_and_cosine_keep_their_digits_even_beside_their_zeros(name):
    x = np.concatenate([of_any_size(-20, 12), np.arange(-5000, 5000) * (np.pi / 2)])
    assert_ulps(compiled(getattr(graph, name), x), getattr(np, name)(x), 2)


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_huge_angles_are_right_and_leave_their_neighbours_alone(name):
    x = np.concatenate([of_any_size(0, 30), of_any_size(30, 308), SPECIAL])
    actual = compiled(getattr(graph, name), x)
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(actual, getattr(np, name)(x), rtol=0, atol=5e-16)
    np.testing.assert_array_equal(actual, compiled(getattr(graph, name), x, width=1))


def test_exp_from_underflow_to_overflow():
    x = np.concatenate([RNG.uniform(-750, 712, 20_000), of_any_size(-20, 4), SPECIAL])
    with np.errstate(over="ignore"):
        assert_ulps(compiled(exp, x), np.exp(x), 2)


def test_log_of_every_size_and_near_one():
    x = np.concatenate([of_any_size(-323, 308), 1 + of_any_size(-16, 0), SPECIAL])
    with np.errstate(all="ignore"):
        assert_ulps(compiled(log, x), np.log(x), 2)


def test_atan2_in_every_quadrant_and_on_the_axes():
    y, x = (np.append(of_any_size(-2, 2), grid) for grid in np.meshgrid(SPECIAL, SPECIAL))
    assert_ulps(compiled(atan2, y, x), np.arctan2(y, x), 2)
