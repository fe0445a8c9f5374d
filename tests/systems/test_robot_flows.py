"""`from_robot` with quaternions and loops."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import ellipj, ellipk

import taming


def test_a_brick_flips_as_jacobis_solution_says_and_keeps_its_angular_momentum():
    robot, w0 = taming.load("brick"), np.array([0, 6.0, 0.01])
    flow, t = taming.from_robot(robot), np.linspace(0, 12, 601)
    states = taming.integrate(flow, flow.state(robot.home, [*w0, 0, 0, 0]), t, tol=1e-13).states
    momentum = robot.compile().centroidal_momentum(states[:, :7], states[:, 7:])[:, :3]
    assert np.abs(momentum - momentum[0]).max() < 1e-9 * np.linalg.norm(momentum[0])
    A, B, C = np.array(robot.link("brick").inertial.inertia)[[0, 3, 5]]
    above, below = (B * (B - A) * 36 + C * (C - A) * 1e-4), B * (C - B) * 36
    rate, m = np.sqrt((C - B) * above / (A * B * C)), (B - A) * below / ((C - B) * above)
    assert_allclose(states[:, 8], 6 * ellipj(rate * t + ellipk(m), m)[0], atol=1e-5)
    assert states[:, 8].min() < -5.99


def test_a_four_bar_keeps_its_loop_and_its_energy_for_a_long_time():
    robot = taming.load("four-bar")
    flow, dyn = taming.from_robot(robot), robot.compile()
    states = taming.integrate(flow, flow.state(robot.home), np.linspace(0, 200, 2001)).states
    q, qd = np.hsplit(states, 2)
    assert np.abs(dyn.constraint(q)).max() < 1e-10 and np.ptp(q[:, 0]) > 3
    assert np.ptp(dyn.kinetic_energy(q, qd) + dyn.potential_energy(q)) < 1e-8
    stepped = dyn.rollout(robot.home, np.zeros(3), np.zeros((5000, 3)), 1e-4, method="rk4")
    assert_allclose(q[5], stepped.q[-1], atol=1e-9)


def test_one_damping_for_all_joints_leaves_a_floating_base_free():
    robot = (
        taming.load("acrobot")
        .with_gravity((0, 0, 0))
        .with_payload("base", 1, inertia=(1, 0, 0, 1, 0, 1))
    )
    robot = robot.with_floating_base()
    flow = taming.from_robot(robot, damping=0.5)
    states = taming.integrate(flow, flow.state(robot.home, np.ones(8)), [0, 1]).states
    dyn, (q, qd) = robot.compile(), np.hsplit(states, [9])
    assert_allclose(*dyn.centroidal_momentum(q, qd), atol=1e-9)
    assert np.diff(dyn.kinetic_energy(q, qd)) < -0.01


def test_starts_that_are_no_state_of_the_robot_are_refused():
    with pytest.raises(taming.InputError, match="quaternion of joint 'free'"):
        taming.integrate(taming.from_robot(taming.load("brick")), np.zeros(13), [0, 1])
    with pytest.raises(taming.InputError, match="'pin' is open by 100 mm"):
        taming.integrate(taming.from_robot(taming.load("four-bar")), np.zeros(6), [0, 1])
    with pytest.raises(taming.ModelError, match=r"'hamiltonian'.*'free'"):
        taming.from_robot(taming.load("brick"), form="hamiltonian")


def test_a_four_bar_runs_backward_to_its_start_with_its_loop_closed():
    flow = taming.from_robot(robot := taming.load("four-bar"))
    start = flow.state(robot.home)
    back = taming.integrate(flow, taming.integrate(flow, start, [5]).final, [0], t0=5)
    assert_allclose(back.final, start, atol=1e-7)


def test_a_crank_is_an_angle_so_a_section_finds_it_in_every_turn():
    flow = taming.from_robot(taming.load("four-bar"))
    (start,) = taming.grid_starts(flow, crank_joint=[1.0], crank_joint_dot=[40.0])
    assert_allclose(start[[0, 3]], [1, 40])
    section = taming.poincare(flow, start, 2, "crank_joint")
    assert len(section.t) == section.final[0] // (2 * np.pi) > 3
    assert_allclose(section["constraint"], 0, atol=1e-9)
    assert_allclose(section.plot().collections[0].get_offsets()[:, 1], section.states[:, 4])
    assert taming.time_to_flip(flow, start, 2, ["crank_joint"]).t < section.t[0]


def test_a_joint_that_a_torque_winds_up_is_no_angle():
    flow = taming.from_robot(taming.load("four-bar"), torque={"crank_joint": "-crank_joint"})
    assert flow.angles == ("coupler_joint", "rocker_joint")


def test_a_grid_of_a_free_body_starts_from_its_home():
    flow = taming.from_robot(robot := taming.load("brick"))
    starts = taming.grid_starts(flow, free_wy=[1, 2])
    assert_allclose(starts, flow.state(robot.home, np.outer([1, 2], np.eye(6)[1])))


def test_no_equilibrium_or_manifold_leaves_the_robots_poses():
    with pytest.raises(taming.InputError, match="quaternions of 'brick'"):
        taming.equilibria(taming.from_robot(taming.load("brick")), [(-1, 1)] * 13)
    flow = taming.from_robot(robot := taming.load("four-bar"))
    points = taming.equilibria(flow, [(-np.pi, np.pi)] * 6, seeds=64)
    result = taming.manifolds(next(x for x in points if x.stability == "unstable"), 3)
    assert not result.stable and "errors of loops" in result.note
    assert abs(robot.compile().constraint(np.vstack(result.unstable)[:, :3])).max() < 1e-8
