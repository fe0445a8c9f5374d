import numpy as np
import pytest
from numpy.testing import assert_allclose

from taming.algebra.graph import Graph, cos, sin
from taming.algebra.graph.derivatives import directional, gradient, jacobian
from taming.algebra.graph.function import substitute_terms, trace
from taming.errors import TooLargeError
from tests.compiler.random_graphs import random_case


def test_equal_nodes_are_shared_and_zeros_ones_and_signs_fold():
    x, y = Graph().inputs(2)
    assert (x * 1 + 0, x * 0, x - x, -x * -y, 0 / x) == (x, 0, 0, y * x, 0)
    assert (y - x, -x - y, sin(-x), cos(-x)) == (-(x - y), -(y + x), -sin(x), cos(x))


@pytest.mark.parametrize("exponent", [0, 1, 2, 7, -3, 0.5, -2.5, 0.3])
def test_powers_are_pythons(exponent):
    assert_allclose(trace("f", lambda x: x[0] ** exponent, x=1)([1.7]), [1.7**exponent], rtol=1e-15)


@pytest.mark.parametrize("seed", range(20))
def test_both_modes_of_derivative_agree_with_finite_differences(seed):
    function, (a, b), _ = random_case(seed)
    variables, point = [*function.inputs["a"], *function.inputs["b"]], np.append(a[0], b[0])

    def at(terms, x=point):
        return np.array(substitute_terms(terms, dict(zip(variables, x.tolist(), strict=True))))

    outputs, steps = function.outputs, 1e-6 * np.eye(len(point))
    slopes = np.transpose([at(outputs, point + h) - at(outputs, point - h) for h in steps]) / 2e-6
    forward = [at(row) for row in jacobian(outputs, variables)]
    assert_allclose(forward, slopes, rtol=1e-6, atol=1e-7)
    assert_allclose([at(gradient(y, variables)) for y in outputs], forward, rtol=0, atol=1e-13)
    along = directional(outputs, variables, point.tolist())
    assert_allclose(at(along), forward @ point, rtol=0, atol=1e-13)


def test_a_trace_stops_at_the_limit(monkeypatch):
    monkeypatch.setattr("taming.algebra.graph.nodes.MAX_NODES", 100)
    with pytest.raises(TooLargeError, match="more than 100 operations"):
        trace("f", lambda x: sum(x[0] * k for k in range(100)), x=1)
