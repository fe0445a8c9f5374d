import contextlib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import taming
from taming.algebra.graph.function import trace
from taming.compiler.kernel import Request, compile_function
from tests.robots import Oracle

RNG = np.random.default_rng(0)


def single(body, size, width=None):
    request = Request(lambda: trace("f", body, x=size), dtype=np.dtype("float32"))
    return compile_function(request, width=width)


@pytest.mark.parametrize("scale", [1e-20, 1, 100, 1.6e4, 1e30])
def test_sine_and_cosine_are_within_two_units_of_the_last_place_of_one(scale):
    x = (scale * RNG.uniform(-1, 1, (20_000, 1))).astype(np.float32)
    actual = single(lambda x: [np.sin(x[0]), np.cos(x[0])], 1)(x)
    exact = np.hstack([np.sin(x.astype(float)), np.cos(x.astype(float))])
    assert_allclose(actual, exact, rtol=0, atol=2 * 2.0**-23 * min(1, 1e20 * scale))
    assert_allclose(actual[abs(x[:, 0]) < 1, 0], exact[abs(x[:, 0]) < 1, 0], rtol=2 * 2.0**-23)


def test_the_other_functions_are_rounded_from_double_precision():
    def body(x):
        return [np.exp(x[0]), np.log(x[1]), np.arctan2(*x), 1.0 * (x[0] >= x[0] + 0 * x[1])]

    x = RNG.uniform(0.1, 20, (100, 2)).astype(np.float32)
    assert_allclose(single(body, 2)(x), np.transpose(body(x.T.astype(float))), rtol=2.0**-23)


@pytest.mark.parametrize("width", [1, 2, 4, 8, 16])
@pytest.mark.parametrize("size", [1, 2, 3, 4, 7, 27])
def test_every_width_moves_every_column_to_its_place(width, size):
    x, out = RNG.normal(size=(37, size)).astype(np.float32), np.zeros((39, size), np.float32)
    single(lambda x: x[::-1], size, width)(x, out=out[1:-1])
    assert_array_equal(out[1:-1], x[:, ::-1])
    assert not out[[0, -1]].any()


def test_the_ur5_keeps_the_accuracy_that_the_manual_states():
    robot, states = taming.load("ur5"), RNG.normal(size=(3, 500, 6)).astype(np.float32)
    oracle, dyn = Oracle(robot), robot.compile(dtype=np.float32)
    tau = np.array([oracle.inverse(*x) for x in states.astype(float).swapaxes(0, 1)])
    actual = dyn.inverse(*states)
    assert actual.dtype == dyn.dtype == np.float32
    assert 0 < abs(actual - tau).max() < 1e-6 * abs(tau).max()
    assert_allclose(dyn.forward(*states[:2], tau), states[2], rtol=0, atol=1e-3)
    for row in (states[:, 0], states[:, 0].tolist(), states[:, 0].astype(float)) * 2:
        assert_array_equal(dyn.inverse(*row), actual[0])
    with pytest.raises(taming.InputError, match="out must be float32"):
        dyn.inverse(*states, out=np.empty((500, 6)))
    with pytest.raises(taming.InputError, match="no dtype 'float16'"):
        robot.compile(dtype="float16")


def test_a_plant_sticks_and_follows_double_precision():
    robot = taming.load("ur5").with_payload("tool0", "m").with_drives(viscous=0.5, coulomb=2)
    q0, u, given = RNG.normal(size=(20, 6)), np.zeros((100, 6)), {"m": np.linspace(0, 2, 20)}
    low, high = (
        taming.Plant(robot.compile(dtype), 1e-3).rollout(q0, u[0], u, parameters=given)
        for dtype in ("float32", "float64")
    )
    assert low.q.dtype == np.float32 and (low.qd[:, -1] == 0).any() and abs(low.qd).max() > 1
    assert_allclose(low.q, high.q, rtol=0, atol=1e-4)


def test_a_mass_matrix_that_is_singular_but_for_rounding_is_reported():
    rows = [{"a": a, "theta": "q", "mass": m} for a, m in [(0.3, 0), (0.37, 0), (0.31, 0.7)]]
    dyn, missed = taming.Robot.from_dh(rows).compile("f4"), 0
    for x in np.random.default_rng(0).normal(size=(500, 3)):
        with contextlib.suppress(taming.SingularMassError):
            dyn.forward(x, x, x)
            missed += 1
    assert missed < 50  # Where two links are nearly in line, rounding is amplified past any bound.
