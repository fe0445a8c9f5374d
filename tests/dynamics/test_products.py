"""Products with the derivatives, and the dense derivatives of long chains that are made of them."""

import numpy as np
import pinocchio as pin
import pytest
from numpy.testing import assert_allclose

import taming
from taming.algebra.graph import Graph
from taming.dynamics import products
from tests.robots import Oracle, random_robot

RNG = np.random.default_rng(0)
PINOCCHIO = {"inverse": pin.computeRNEADerivatives, "forward": pin.computeABADerivatives}


def chain(joints):
    turns = np.random.default_rng(1).choice([0, np.pi / 2], joints)
    link = {"a": 0.1, "theta": "q", "mass": 1, "inertia": (0.1, 0, 0, 0.1, 0, 0.1)}
    return taming.Robot.from_dh([link | {"alpha": x} for x in turns])


def by_pinocchio(robot, name, q, qd, last):
    oracle = Oracle(robot)
    by_q, by_qd, upper = PINOCCHIO[name](oracle.model, oracle.data, oracle._q(q), qd, last)
    return np.array([by_q, by_qd, np.triu(upper) + np.triu(upper, 1).T])


@pytest.mark.parametrize("name", PINOCCHIO)
@pytest.mark.parametrize("seed", range(3))
def test_products_agree_with_pinocchios_matrices(name, seed):
    robot = random_robot(seed, joints=6, branches=False)
    dyn, (state, direction) = robot.compile(), RNG.normal(size=(2, 3, 6))
    J, weights = by_pinocchio(robot, name, *state), direction[0]
    jvp = getattr(dyn, f"{name}_jvp")(*state, *direction)
    assert_allclose(jvp, np.einsum("kij,kj->i", J, direction), rtol=1e-9, atol=1e-9)
    assert_allclose(getattr(dyn, f"{name}_vjp")(*state, weights), weights @ J, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("name", ["inverse_derivatives", "forward_derivatives"])
@pytest.mark.parametrize("most_pairs", [0, 100])
def test_assembled_derivatives_equal_traced_ones_with_drives_mimics_and_parameters(
    name, most_pairs, monkeypatch
):
    robot = random_robot(4, joints=5, mimic=True).with_drives(viscous=0.3, stiffness=2)
    robot, given = robot.with_symbols({"l2.mass": "m"}), {"m": [[1.0], [2.0]]}
    q, qd, last = RNG.normal(size=(3, 3, 4))
    expected = getattr(robot.compile(), name)(q, qd[0], last, parameters=given)
    monkeypatch.setattr(products, "_MOST_PAIRS", most_pairs)
    monkeypatch.setattr(products, "_MOST_PAIRS_TIMES_JOINTS", 0)
    out = np.empty((2, 3, 3, 4, 4))
    actual = getattr(robot.compile(), name)(q, qd[0], last, parameters=given, out=out)
    assert_allclose(actual, expected, rtol=1e-9, atol=1e-9)
    assert_allclose(out[:, :, 0], expected.by_q, rtol=1e-9, atol=1e-9)


def test_a_chain_of_seventy_joints_has_its_derivatives():
    robot, state = chain(70), RNG.normal(size=(3, 70))
    expected = by_pinocchio(robot, "forward", *state)
    actual = robot.compile().forward_derivatives(*state)
    assert_allclose(actual, expected, rtol=0, atol=1e-9 * abs(expected).max())


def test_a_function_far_past_the_limit_is_refused_before_it_is_traced(monkeypatch):
    workflow = taming.WorkflowFacade(chain(130))
    monkeypatch.delattr(Graph, "node")
    with pytest.raises(taming.TooLargeError, match=r"at least 1,192,100 operations.*_jvp"):
        workflow.export(functions=["forward_derivatives"])
