"""Floating, ball, planar and passive joints, and loops, in runs of every local simulator."""

import numpy as np
import pinocchio as pin
import pytest
from numpy.testing import assert_allclose

import taming
from tests.adapters.simulators.fake import FakeConnector
from tests.free_robots import FreeOracle, free_body, mixed_robot, random_state

LOCAL = ["builtin", "mujoco", "pybullet"]
pytestmark = pytest.mark.filterwarnings("ignore::taming.RunWarning")


@pytest.mark.parametrize("name", LOCAL)
@pytest.mark.parametrize("seed", [0, 3])
def test_a_step_has_pinocchios_acceleration_and_many_follow_the_plant(name, seed):
    robot = mixed_robot(seed)
    oracle, (q, qd, tau), dt = FreeOracle(robot), random_state(robot, seed), 1e-6
    u, full = tau[robot.actuated_entries], np.zeros(len(qd))
    full[robot.actuated_entries] = u
    with taming.open_simulator(name, robot, dt=dt) as simulator:
        simulator.reset(taming.JointState(q, qd))
        assert_allclose(np.concatenate(simulator.read()), [*q, *qd], atol=1e-14)
        simulator.step(u)
        qdd = oracle.P.T @ oracle(pin.aba, q, qd, full)
        assert_allclose((simulator.read().qd - qd) / dt, qdd, atol=1e-3)
        assert name == "builtin" or np.allclose(simulator.measured_torque(), u, atol=1e-8)
    run = taming.WorkflowFacade(robot).run(lambda *_: u, name, q0=q, qd0=qd, duration=0.2)
    planned = taming.Plant(robot.compile(), 1e-3).rollout(q, qd, np.tile(u, (200, 1)))
    assert_allclose(robot.space.difference(run.q, planned.q), 0, atol=1e-7)


@pytest.mark.parametrize("name", LOCAL[1:])
def test_drives_act_on_a_floating_robot_in_an_engine(name):
    robot = taming.load("quadruped").with_drives(rotor_inertia=0.01, viscous=0.1, coulomb=0.05)
    (q, qd, _), u = random_state(robot), np.linspace(-0.2, 0.2, 12)
    run = taming.WorkflowFacade(robot).run(lambda *_: u, name, q0=q, qd0=qd, duration=0.2)
    planned = taming.Plant(robot.compile(), 1e-3).rollout(q, qd, np.tile(u, (200, 1)))
    assert_allclose(robot.space.difference(run.q, planned.q), 0, atol=1e-7)


@pytest.mark.parametrize("name", LOCAL)
def test_a_four_bar_stays_closed_while_it_swings_and_still_when_held(name):
    workflow = taming.WorkflowFacade(taming.load("four-bar"))
    dyn, start = workflow.compile(), {"crank_joint": 2.0}
    swing = workflow.run(taming.ZeroTorqueController(), name, q0=start, duration=2)
    assert swing.q[0, 0] == 2.0 and np.ptp(swing.q[:, 0]) > 2 and swing.tau.shape == (2001, 1)
    assert np.abs(dyn.constraint(swing.q)).max() < 1e-9
    held = workflow.run(taming.GravityCompensationController(dyn), name, q0=start, duration=1)
    assert held.figures.drift.max() < 1e-7


@pytest.mark.parametrize("name", LOCAL)
def test_a_push_moves_a_floating_base(name):
    robot, push = free_body(mass=2.0, gravity=(0, 0, 0)), taming.Push("body", (4, 0, 0), stop=0.5)
    run = taming.WorkflowFacade(robot).run(
        taming.ZeroTorqueController(), name, pushes=[push], duration=1
    )
    assert_allclose(run.qd[-1], [0, 0, 0, 1, 0, 0], atol=1e-12)


def test_a_falling_quadruped_tracks_its_legs_and_its_record_is_stored_and_shown(tmp_path):
    robot = taming.load("quadruped")
    workflow, stretch = taming.WorkflowFacade(robot), {"FL_calf_joint": -0.8}
    target = taming.joint_trajectory(robot, [robot.home, stretch], 0.3)
    controller, noise = taming.ComputedTorqueController(workflow.compile()), taming.Noise(q=1e-6)
    run = workflow.run(controller, "mujoco", target=target, noise=noise, folder=tmp_path)
    assert run.figures.error[robot.actuated_entries].max() < 5e-3
    fallen = np.diff(workflow.compile().center_of_mass(run.q[[0, -1]]), axis=0)[0]
    assert_allclose(fallen, [0, 0, -9.81 * 0.3 * 0.301 / 2], atol=1e-4)
    stored = taming.load_run(tmp_path)
    assert stored.robot == robot and stored.summary() == run.summary()
    assert {"q_floating_base_qw", "qd_floating_base_vz", "tau_FL_hip_joint"} < {*stored.columns()}
    for key in ("q", "qd", "tau", "measured", "goal"):
        assert_allclose(getattr(stored, key), getattr(run, key), atol=0)
    stored.report(tmp_path / "report.html")
    assert "floating_base_vz" in (tmp_path / "report.html").read_text()


def test_what_cannot_take_such_a_robot_says_which_part():
    acrobot, four_bar, quadruped = map(taming.load, ("acrobot", "four-bar", "quadruped"))
    with pytest.raises(taming.ModelError, match=r"CoppeliaSim.*'floating_base'"):
        taming.open_simulator("coppeliasim", quadruped)
    with pytest.raises(taming.ModelError, match="'shoulder' of 'acrobot' is passive"):
        taming.JointImpedanceController(acrobot.compile(), 10)
    with pytest.raises(taming.InputError, match="each of the 1 actuated joints: elbow"):
        taming.WorkflowFacade(acrobot).run(lambda *_: [0, 0], "builtin", duration=0.01)
    with pytest.raises(taming.InputError, match="a push cannot act"):
        own, push = FakeConnector(acrobot, 1e-3), taming.Push("tip", (1, 0, 0))
        taming.WorkflowFacade(acrobot).run(lambda *_: [0], own, pushes=[push], duration=0.01)
    with pytest.raises(taming.InputError, match="At q0, the loop 'pin' is open by 100 mm"):
        taming.WorkflowFacade(four_bar).run(lambda *_: [0], "builtin", q0=[0, 0, 0], duration=0.01)
    with pytest.raises(taming.InputError, match="moves the floating joint 'floating_base'"):
        taming.joint_trajectory(quadruped, [quadruped.home, {"floating_base_z": 1}], 1)


def test_the_torque_of_a_motion_of_the_crank_is_what_a_run_needs():
    robot = taming.load("four-bar")
    dyn, turn = robot.compile(), taming.joint_trajectory(robot, [{}, {"crank_joint": 8.0}], 1.0)
    run = taming.WorkflowFacade(robot).run(
        taming.ComputedTorqueController(dyn), "builtin", target=turn, dt=1e-4, sample_dt=1e-3
    )
    assert_allclose(taming.torque_profile(dyn, turn).tau[:, 0], run.tau[:, 0], atol=0.01)
    assert np.degrees(run.figures.error).max() < 0.2  # The passive joints' goals are closed too.
    with pytest.raises(taming.InputError, match="more degrees of freedom than motors"):
        acrobot = taming.load("acrobot")
        taming.torque_profile(
            acrobot.compile(), taming.joint_trajectory(acrobot, [[0, 0], [0, 1]], 1)
        )
