import numpy as np
import pinocchio as pin
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import taming
from tests.robots import example_robot, load_quietly


@pytest.fixture(scope="module")
def ur5():
    path = example_robot("ur_description/urdf/ur5_robot.urdf")
    return taming.WorkflowFacade(load_quietly(path)).compile(), pin.buildModelFromUrdf(str(path))


@pytest.mark.parametrize(
    ("name", "oracle"),
    [
        ("inverse_derivatives", pin.computeRNEADerivatives),
        ("forward_derivatives", pin.computeABADerivatives),
    ],
)
def test_derivatives_agree_with_pinocchio(ur5, name, oracle):
    (dyn, model), x = ur5, np.random.default_rng(0).normal(size=(3, 5, 6))
    batch, data = getattr(dyn, name)(*x), model.createData()
    for row in range(5):
        by_q, by_qd, last = oracle(model, data, *x[:, row])
        expected = [by_q, by_qd, np.triu(last) + np.triu(last, 1).T]
        single = getattr(dyn, name)(*x[:, row])
        for ours, rows, theirs in zip(single, batch, expected, strict=True):
            assert_allclose(ours, theirs, rtol=0, atol=1e-9 * np.abs(theirs).max())
            assert_array_equal(rows[row], ours)


def test_the_inverse_mass_matrix_is_symmetric_and_an_inverse(ur5):
    dyn, q = ur5[0], np.random.default_rng(1).normal(size=(7, 6))
    inverse = dyn.inverse_mass_matrix(q)
    assert_array_equal(inverse, inverse.swapaxes(1, 2))
    assert_allclose(inverse @ dyn.mass_matrix(q), [np.eye(6)] * 7, rtol=0, atol=1e-13)


def test_derivatives_are_views_of_out(ur5):
    out, x = np.empty((3, 6, 6)), np.ones(6)
    result = ur5[0].inverse_derivatives(x, qd=x, qdd=x, out=out)
    assert result.by_qdd.base is out
    assert_allclose(out[2], ur5[0].mass_matrix(x), rtol=0, atol=1e-14)
