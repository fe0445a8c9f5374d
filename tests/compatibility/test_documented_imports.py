"""The manual of release 0.1 told users to import two modules below `taming`."""

import math

from numpy.testing import assert_allclose

import taming


def test_the_functions_of_the_expression_graph_still_build_a_flow():
    from taming.algebra.graph import atan2, cos, exp, floor, if_less, log, power, sign, sin, sqrt

    def rate(t, y, p):
        x = y[0]
        smooth = [sin(x), cos(x), sqrt(x), exp(x), log(x), atan2(x, 2.0), power(x, 1.5)]
        return [0.0, *smooth, floor(x), sign(-x), if_less(x, 2.0, 3.0, 4.0)]

    flow, x = taming.Flow([f"y{i}" for i in range(11)], rate), 1.5
    smooth = [math.sin(x), math.cos(x), x**0.5, math.exp(x), math.log(x), math.atan2(x, 2), x**1.5]
    assert_allclose(taming.integrate(flow, [x, *[0] * 10], [1]).final, [x, *smooth, 1, -1, 3])


def test_the_classic_systems_are_where_the_manual_said():
    from taming.systems.classics import henon, logistic, lorenz

    assert lorenz().parameters["rho"] == 28
    assert_allclose(taming.iterate(henon(), [1, 1]).final, [0.6, 0.3])
    assert_allclose(taming.iterate(logistic(), [0.25]).final, [0.75])
