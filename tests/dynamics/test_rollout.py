import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import solve_ivp

import taming
from tests.robots import Oracle, random_robot

ROBOT = random_robot(5, joints=3)
RNG = np.random.default_rng(3)
Q0, QD0, TAU = RNG.normal(size=(11, 3)), RNG.normal(size=(11, 3)), RNG.normal(size=(11, 20, 3))


@pytest.fixture(scope="module")
def dyn():
    return taming.WorkflowFacade(ROBOT).compile()


def acceleration(q, qd, tau, oracle=Oracle(ROBOT)):  # noqa: B008
    return np.linalg.solve(oracle.mass_matrix(q), tau - oracle.inverse(q, qd, np.zeros(3)))


def test_euler_takes_the_semi_implicit_steps_of_pinocchios_dynamics(dyn):
    t, q, qd = dyn.rollout(Q0, QD0, TAU, 0.01)
    assert_allclose(t, np.linspace(0, 0.2, 21))
    assert_array_equal([q[:, 0], qd[:, 0]], [Q0, QD0])
    for row, k in np.ndindex(11, 20):
        speed = qd[row, k] + 0.01 * acceleration(q[row, k], qd[row, k], TAU[row, k])
        assert_allclose(qd[row, k + 1], speed, rtol=0, atol=1e-11)
        assert_allclose(q[row, k + 1], q[row, k] + 0.01 * speed, rtol=0, atol=1e-11)


def test_rk4_converges_to_scipys_solution_at_fourth_order(dyn):
    def rate(t, x):
        return [*x[3:], *acceleration(x[:3], x[3:], TAU[0, 0])]

    exact = solve_ivp(rate, (0, 0.2), [*Q0[0], *QD0[0]], "DOP853", rtol=1e-13, atol=1e-13).y[:3, -1]
    ends = [
        dyn.rollout(Q0[0], QD0[0], [TAU[0, 0]] * n, 0.2 / n, method="rk4").q[-1] for n in (20, 40)
    ]
    coarse, fine = np.linalg.norm(ends - exact, axis=1)
    assert 13 < coarse / fine < 19


def test_single_starts_and_sequences_are_repeated_against_batches(dyn):
    single = dyn.rollout(Q0[4].tolist(), QD0[4], TAU[4], 0.01).q
    assert single.shape == (21, 3)
    assert_array_equal(dyn.rollout(Q0[4], QD0[4], TAU, 0.01).q[4], single)
    assert_array_equal(dyn.rollout(Q0, QD0, TAU[4], 0.01).q[4], single)
    assert_array_equal(dyn.rollout(Q0, QD0, np.asfortranarray(TAU), 0.01).q[4], single)
    assert dyn.rollout(Q0[:0], QD0[0], TAU[0], 0.01).q.shape == (0, 21, 3)
    assert_array_equal(dyn.rollout(Q0, QD0, TAU[:, :0], 0.01).q, Q0[:, None])


def test_a_trajectory_that_blows_up_leaves_the_others_alone(dyn):
    wild = TAU.copy()
    wild[2] *= 1e200
    actual, expected = (dyn.rollout(Q0, QD0, tau, 0.01).q for tau in (wild, TAU))
    assert np.isnan(actual[2, -1]).all()
    assert_array_equal(np.delete(actual, 2, 0), np.delete(expected, 2, 0))


def test_threads_change_no_bit(dyn, monkeypatch):
    tau, results = RNG.normal(size=(301, 400, 3)), []
    for count in ("1", "3"):
        monkeypatch.setenv("TAMING_THREADS", count)
        results.append(dyn.rollout(Q0[0], QD0[0], tau, 1e-3).qd)
    assert_array_equal(*results)


def test_a_singular_start_names_the_joint():
    tip = ROBOT.links[-1].replace(inertial={})
    dyn = taming.WorkflowFacade(ROBOT.replace(links=(*ROBOT.links[:-1], tip))).compile()
    with pytest.raises(taming.SingularMassError, match="joint 'j4'"):
        dyn.rollout(Q0, QD0, TAU, 0.01)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tau": TAU[0, 0]}, r"tau must have shape \(steps, 3\)"),
        ({"tau": TAU[..., :2]}, r"tau must have shape \(steps, 3\)"),
        ({"tau": TAU[:5]}, "q0 has 11, qd0 has 11, tau has 5"),
        ({"qd0": QD0.T}, "qd0 must have shape"),
        *(({"dt": dt}, "dt must") for dt in (0, -1, np.nan, np.inf, [0.1, 0.1], "0.1")),
        ({"method": "rk45"}, "Did you mean 'rk4'"),
    ],
)
def test_bad_arguments_are_named(dyn, change, message):
    with pytest.raises(taming.InputError, match=message):
        dyn.rollout(**{"q0": Q0, "qd0": QD0, "tau": TAU, "dt": 0.01} | change)
