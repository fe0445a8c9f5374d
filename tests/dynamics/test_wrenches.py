"""External wrenches, bearing loads and the centre of mass, against Pinocchio and by hand."""

import numpy as np
import pinocchio as pin
import pytest
from numpy.testing import assert_allclose

import taming
from tests.free_robots import FreeOracle, free_body, mixed_robot, random_state


@pytest.fixture(scope="module", params=[0, 2])
def case(request):
    robot = mixed_robot(request.param, joints=4)
    return robot.compile(), FreeOracle(robot), random_state(robot)


def test_wrenches_act_through_the_transposed_jacobians(case):
    dyn, oracle, (q, qd, qdd) = case
    given = dict(zip(("l5", "l3", "l0"), np.random.default_rng(0).normal(size=(3, 6)), strict=True))
    tau = oracle.inverse(q, qd, qdd) - sum(given[x] @ oracle.jacobian(q, x) for x in ("l5", "l3"))
    assert_allclose(dyn.inverse(q, qd, qdd, wrenches=given), tau, atol=1e-10)
    assert_allclose(dyn.forward(q, qd, tau, wrenches=given), qdd, atol=1e-8)
    batch = dyn.inverse(q, qd, qdd, wrenches={k: [w, 0 * w] for k, w in given.items()})
    assert_allclose(batch, [tau, oracle.inverse(q, qd, qdd)], atol=1e-10)


def test_joint_wrenches_are_pinocchios(case):
    dyn, oracle, state = case
    oracle.inverse(*state)
    carriers = [oracle.frame(dyn.robot.joint(name).child) for name in dyn.robot.joint_names]
    theirs = [oracle.data.f[oracle.model.frames[k].parentJoint].vector for k in carriers]
    assert_allclose(dyn.joint_wrenches(*state), np.roll(theirs, 3, axis=1), atol=1e-10)


def test_the_centre_of_mass_and_its_momentum_are_pinocchios(case):
    dyn, oracle, (q, qd, _) = case
    assert dyn.robot.mass == pytest.approx(pin.computeTotalMass(oracle.model))
    assert_allclose(dyn.center_of_mass(q), oracle(pin.centerOfMass, q), atol=1e-12)
    J = oracle(pin.jacobianCenterOfMass, q) @ oracle.P
    assert_allclose(dyn.center_of_mass_jacobian(q), J, atol=1e-12)
    A = np.roll(oracle(pin.computeCentroidalMap, q), 3, axis=0) @ oracle.P
    assert_allclose(dyn.centroidal_matrix(q), A, atol=1e-11)
    assert_allclose(dyn.centroidal_momentum(q, qd), A @ qd, atol=1e-11)


def test_the_operational_inertia_is_the_inverse_of_the_mobility():
    robot = taming.load("ur5")
    dyn, oracle, (q, _, _) = robot.compile(), FreeOracle(robot), random_state(robot)
    J = oracle.jacobian(q, "tool0")
    mobility = J @ np.linalg.solve(oracle.mass_matrix(q), J.T)
    assert_allclose(dyn.operational_inertia(q, "tool0") @ mobility, np.eye(6), atol=1e-8)
    linear = dyn.operational_inertia(q, "tool0", position_only=True)
    assert_allclose(linear @ mobility[3:, 3:], np.eye(3), atol=1e-10)


def test_a_bearing_carries_the_weight_and_the_load_by_hand():
    dyn, rest = taming.load("acrobot").compile(), np.zeros(2)
    loads = dyn.joint_wrenches([np.pi / 2, 0], rest, rest, wrenches={"tip": [0, 0, 0, 0, 4, -10]})
    # Held out along the world's x, each link has its own x up, and its −z outward.
    assert_allclose(loads[0], [-4, -(9.81 * 1.0 + 10), 0, 2 * 9.81 + 10, -4, 0], atol=1e-12)


def test_a_quadrotor_hovers_on_its_thrust_in_every_rollout():
    robot = free_body(mass=2.0)
    plant, thrust = taming.Plant(robot.compile(), 0.01), np.array([0, 0, 0, 0, 0, 2 * 9.81])
    both = {"body": [[thrust], [2 * thrust]]}
    flown = plant.rollout(robot.home, np.zeros(6), np.zeros((100, 0)), wrenches=both)
    assert_allclose(flown.qd[:, -1, 5], [0, 9.81], atol=1e-12)


@pytest.mark.parametrize(
    ("wrenches", "words"),
    [
        ({"tol0": np.zeros(6)}, "no link 'tol0'.*tool0"),
        ({"tool0": [1, 2, 3]}, r"wrenches\['tool0'\].*6"),
        ([0] * 6, "must map links"),
    ],
)
def test_bad_wrenches_are_refused_by_name(wrenches, words):
    with pytest.raises(taming.TamingError, match=words):
        taming.load("ur5").compile().inverse(*np.zeros((3, 6)), wrenches=wrenches)


def test_the_actuated_torque_gives_its_joints_their_accelerations(case):
    dyn, oracle, (q, qd, qdd) = case
    entries, tau = dyn.robot.actuated_entries, np.zeros(len(qd))
    tau[entries] = dyn.actuated_torque(q, qd, qdd[entries])
    assert 0 < len(entries) < len(qd)
    assert_allclose((oracle.P.T @ oracle(pin.aba, q, qd, tau))[entries], qdd[entries], atol=1e-9)
