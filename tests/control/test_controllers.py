import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import sqrtm

import taming
from tests.robots import Oracle


@pytest.mark.parametrize("simulator", ["pybullet", "mujoco"])
def test_computed_torque_tracks_ten_times_closer_than_pd_of_like_stiffness(ur5, dyn, simulator):
    motion = taming.joint_trajectory(ur5.robot, [0, -np.pi / 2], duration=2)
    inertia = dyn.mass_matrix(np.zeros(6)).diagonal()
    pd = taming.PDGravityController(dyn, kp=400 * inertia, kd=40 * inertia)

    computed, plain = (
        np.degrees(np.abs(run.q - motion.at(run.t).q).max(axis=0))
        for law in (taming.ComputedTorqueController(dyn, kp=400), pd)
        for run in [ur5.run(law, simulator, target=motion)]
    )

    assert computed.max() < 0.05
    assert (10 * computed < plain).all()  # At every joint, and not only at PD's worst.


def test_each_joint_space_law_is_its_equation_on_pinocchios_terms(dyn):
    q, qd, goal_q, goal_qd, goal_qdd = np.random.default_rng(0).normal(size=(5, 6))
    state, goal = taming.JointState(q, qd), taming.Setpoint(0, goal_q, goal_qd, goal_qdd)
    oracle, kp, kd = Oracle(dyn.robot), np.arange(10.0, 70, 10), np.arange(1.0, 7)
    feedback = kp * (goal_q - q) + kd * (goal_qd - qd)
    M = oracle.mass_matrix(q)
    damper = 2 * 0.7 * M @ sqrtm(np.linalg.solve(M, np.diag(kp))) @ (goal_qd - qd)
    laws = {
        taming.PDGravityController(dyn, kp, kd): feedback + oracle.gravity(q),
        taming.ComputedTorqueController(dyn, kp, kd): oracle.inverse(q, qd, goal_qdd + feedback),
        taming.JointImpedanceController(dyn, kp, 0.7): (
            oracle.inverse(q, goal_qd, goal_qdd) + kp * (goal_q - q) + damper
        ),
    }

    for controller, expected in laws.items():
        assert_allclose(controller.torque(state, goal), expected, rtol=1e-9)


def test_pd_with_gravity_compensation_settles_where_it_is_told(ur5, dyn, ready):
    inertia = dyn.mass_matrix(ready).diagonal()
    pd = taming.PDGravityController(dyn, kp=400 * inertia, kd=40 * inertia)

    run = ur5.run(pd, "builtin", q0=ready, target=ready + 0.05, duration=2.0)

    assert_allclose(run.tau[0], 400 * inertia * 0.05 + dyn.gravity(ready))
    assert_allclose(run.q[-1], ready + 0.05, atol=1e-5)


def test_computed_torque_makes_each_error_a_critically_damped_oscillator(ur5, dyn, ready):
    controller = taming.ComputedTorqueController(dyn, kp=100)

    run = ur5.run(controller, "mujoco", q0=ready, target=ready + 0.1, duration=0.6, dt=2e-4)

    expected = 0.1 * (1 + 10 * run.t) * np.exp(-10 * run.t)
    assert np.abs(run.goal - run.q - expected[:, None]).max() < 2e-4


def test_a_joint_impedance_yields_by_torque_over_stiffness(ur5, dyn, ready):
    stiffness = np.array([900, 800, 500, 100, 50, 5])
    push = taming.Push("tool0", force=(3, -4, 5), moment=(0.1, 0.2, -0.1))
    controller = taming.JointImpedanceController(dyn, stiffness)

    run = ur5.run(controller, "pybullet", q0=ready, pushes=[push], duration=1.0)

    load = np.r_[push.moment, push.force] @ dyn.jacobian(run.q[-1], "tool0")
    assert_allclose(run.q[-1] - ready, load / stiffness, rtol=1e-3)


@pytest.mark.parametrize("simulator", ["pybullet", "mujoco"])
@pytest.mark.parametrize(("direction", "rotational"), [((0, 0, -1), 10), ((0.6, -0.8, 0), 0)])
def test_20_newtons_against_1000_per_metre_move_the_tool_20_mm(
    ur5, dyn, ready, simulator, direction, rotational
):
    controller = taming.CartesianImpedanceController(dyn, "tool0", 1000, rotational)
    push = taming.Push("tool0", force=20 * np.array(direction))

    run = ur5.run(controller, simulator, q0=ready, pushes=[push], duration=1.0)

    moved = dyn.pose(run.q[-1], "tool0") - dyn.pose(ready, "tool0")
    assert np.linalg.norm(moved[:3, 3] - 0.02 * np.array(direction)) < 0.02 * 0.02


def test_the_posture_returns_the_elbow_without_moving_the_hand(panda):
    dyn, rest = panda.compile(), np.array([0, -0.6, 0, -2.2, 0, 1.7, 0.8, 0.02])
    hand = dyn.pose(rest, "panda_hand")
    swung = taming.inverse_kinematics(dyn, "panda_hand", hand, rest + 0.4 * np.eye(8)[0]).q
    controller = taming.CartesianImpedanceController(dyn, "panda_hand")

    run = panda.run(controller, "builtin", q0=swung, target=rest, duration=1.6, tool="panda_hand")

    assert np.abs(swung - rest).max() > 0.1 > 30 * np.abs(run.q[-1] - rest).max()
    assert run.figures.tool_error < 1e-3


def test_the_cartesian_torque_is_bounded_and_continuous_through_a_singularity(dyn):
    controller = taming.CartesianImpedanceController(dyn, "tool0")
    goal = taming.Setpoint(0, np.full(6, 0.1), np.zeros(6), np.zeros(6))
    poses = np.linspace(-0.05, 0.05, 401)[:, None] * np.ones(6)
    assert np.linalg.matrix_rank(dyn.jacobian(poses[200], "tool0"), tol=1e-9) < 6

    tau = np.array([controller.torque(taming.JointState(q, np.full(6, 0.1)), goal) for q in poses])

    assert np.abs(tau - dyn.gravity(poses)).max() < 300
    assert np.abs(np.diff(tau, axis=0)).max() < 1


def test_a_pull_along_the_outstretched_arm_leaves_it_calm(ur5, dyn):
    controller = taming.CartesianImpedanceController(dyn, "tool0")
    push = taming.Push("tool0", force=(-30, 0, 5), stop=0.5)

    run = ur5.run(controller, "pybullet", pushes=[push], duration=1.5, tool="tool0")

    assert run.figures.peak_torque.max() < 60  # Its weight alone takes 53.8 N m.
    assert run.figures.tool_error < np.hypot(30, 5) / 1000 * 1.02
    assert run.figures.final_error.max() < 1e-3


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda d: taming.GravityCompensationController(d.robot), "needs compiled dynamics"),
        (lambda d: taming.PDGravityController(d, [1, 2], 1), "kp has 2 values"),
        (lambda d: taming.PDGravityController(d, {"elbow_joint": 1}, 1), "no value for shoulder"),
        (lambda d: taming.ComputedTorqueController(d, -1), "kp must not be negative"),
        (lambda d: taming.JointImpedanceController(d, 1, np.nan), "damping_ratio must be"),
        (lambda d: taming.CartesianImpedanceController(d, "tool"), "Did you mean 'tool0'"),
        (lambda d: taming.CartesianImpedanceController(d, "tool0", [1, 2]), "one number or three"),
        (lambda d: taming.Push("tool0", force=20), "three finite numbers"),
        (lambda d: taming.Push("tool0", start=2, stop=1), "after its start"),
    ],
)
def test_bad_gains_and_pushes_are_refused(dyn, build, message):
    with pytest.raises(taming.TamingError, match=message):
        build(dyn)
