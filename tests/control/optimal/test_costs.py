"""A user's cost, traced: its values, what it may call, and its errors."""

import math

import numpy as np
import pytest

import taming
from taming.control.optimal.costs import FINAL, NamedValues, trace_cost

CART = taming.load("cart-pole")


@pytest.mark.parametrize("name, link", [("ur5", "tool0"), ("quadruped", "FL_foot")])
def test_a_traced_cost_has_the_value_of_the_plain_function(name, link):
    robot = taming.load(name)
    dyn, world = robot.compile(), taming.World([taming.Sphere(0.1, (0.4, 0.2, 0.3))])

    def cost(t, q, qd, u, p):
        reach = np.sum((dyn.pose(q, link)[:3, 3] - p["target"]) ** 2)
        room = dyn.clearance(q, world, between_links=False)
        held = dyn.gravity(q)[-1] + dyn.center_of_mass(q)[2]
        return p["weight"] * reach + t * room + held + np.cos(qd[1]) + u @ u

    rng, p = np.random.default_rng(0), {"weight": 3.0, "target": np.array([0.1, 0.2, 0.3])}
    values = NamedValues({"target": np.zeros(3), "weight": 0.0})
    traced = trace_cost(cost, robot, values)
    for q in robot.space.random(rng, 3):
        qd, u = rng.normal(size=robot.space.nv), rng.normal(size=len(robot.actuated))
        assert traced([0.7], q, qd, u, values.flat(p)) == pytest.approx([cost(0.7, q, qd, u, p)])


def test_a_traced_pose_uses_the_values_of_the_robots_symbols():
    robot = taming.load("ur5").with_symbols({"forearm_link.mass": "m"})
    dyn, q = robot.compile().with_parameters(m=9.0), np.linspace(-1, 1, 6)
    traced = trace_cost(lambda q, qd: dyn.center_of_mass(q), robot, arguments=FINAL, many=True)
    assert traced(q, q, []) == pytest.approx(dyn.center_of_mass(q))


def test_an_argument_with_a_default_is_not_taken_for_p():
    traced = trace_cost(lambda t, q, qd, u, gain=2.0: gain * u[0], CART, NamedValues({"a": 5.0}))
    assert traced([0], [0, 0], [0, 0], [3.0], [5.0]) == [6.0]


@pytest.mark.parametrize(
    "cost, message",
    [
        (3.0, "must be a function"),
        (lambda q, u: 0.0, r"cost\(t, q, qd, u\)"),
        (lambda t, q, qd, u, p: p["goal"], "no value 'goal'"),
        (lambda t, q, qd, u: None, "return statement"),
        (lambda t, q, qd, u: q**2, "returns 2"),
        (lambda t, q, qd, u: math.cos(q[0]), "taming.math"),
        (lambda t, q, qd, u: 1.0 if q[0] > 0 else 0.0, "cannot branch"),
        (lambda t, q, qd, u: u[1], "u has 1"),
        (lambda t, q, qd, u: math.inf, "not finite"),
        (lambda t, q, qd, u: CART.compile().pose(q[:1], "pole"), r"shape \(2,\)"),
    ],
)
def test_a_cost_that_cannot_be_used_says_why(cost, message):
    with pytest.raises(taming.InputError, match=message):
        trace_cost(cost, CART, NamedValues({"target": 1.0}))


def test_a_cost_that_takes_p_needs_values():
    with pytest.raises(taming.InputError, match="give p="):
        trace_cost(lambda t, q, qd, u, p: 0.0, CART)


@pytest.mark.parametrize("later", [{"b": [1, 2]}, {"a": 1.0}, {"a": [1, np.nan]}, [1, 2]])
def test_named_values_keep_their_names_and_shapes_and_stay_finite(later):
    with pytest.raises(taming.InputError, match=r"^p"):
        NamedValues({"a": [0, 0]}).flat(later)
