"""Floating, ball and planar joints, against Pinocchio and the textbook."""

import functools

import numpy as np
import pinocchio as pin
import pytest
import sympy
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

import taming
from taming.dynamics.regressor import standard_parameters
from tests.free_robots import FreeOracle, by_differences, free_body, mixed_robot, random_state
from tests.robots import example_robot, load_quietly

LEGGED = [
    "a1_description/urdf/a1.urdf",
    "anymal_b_simple_description/robots/anymal.urdf",
    "anymal_c_simple_description/urdf/anymal.urdf",
    "b1_description/urdf/b1.urdf",
    "bolt_description/robots/bolt.urdf",
    "go1_description/urdf/go1.urdf",
    "go2_description/urdf/go2.urdf",
    "hyq_description/robots/hyq_no_sensors.urdf",
    "icub_description/robots/icub_reduced.urdf",
    "laikago_description/urdf/laikago.urdf",
    "simple_humanoid_description/urdf/simple_humanoid.urdf",
    "solo_description/robots/solo12.urdf",
    "talos_data/robots/talos_reduced.urdf",
]


def close(ours, theirs, tol=1e-11):
    assert_allclose(ours, theirs, rtol=0, atol=tol * max(1.0, np.abs(theirs).max()))


@functools.cache
def case(seed):
    robot = mixed_robot(seed, joints=4)
    return robot.compile(), FreeOracle(robot), random_state(robot, seed)


@pytest.mark.parametrize("seed", range(5))
def test_dynamics_and_kinematics_are_pinocchios(seed):
    dyn, oracle, (q, qd, qdd) = case(seed)
    tau, M, link = oracle.inverse(q, qd, qdd), oracle.mass_matrix(q), dyn.robot.links[-1].name
    close(dyn.inverse(q, qd, qdd), tau)
    close(dyn.forward(q, qd, tau), qdd, 1e-9)
    close(dyn.mass_matrix(q), M)
    close(dyn.jacobian(q, link), oracle.jacobian(q, link))
    close(
        dyn.jacobian_rate(q, qd, link),
        by_differences(lambda x: oracle.jacobian(x, link), dyn.robot, q) @ qd,
        1e-7,
    )
    oracle(pin.framesForwardKinematics, q)
    close(dyn.pose(q, link), oracle.data.oMf[oracle.frame(link)].homogeneous)
    close(dyn.regressor(q, qd, qdd) @ [*standard_parameters(dyn.robot).values()], tau)


@pytest.mark.parametrize("seed", range(3))
def test_the_coriolis_matrix_gives_the_bias_and_keeps_the_skew_property(seed):
    dyn, oracle, (q, qd, _) = case(seed)
    C = dyn.coriolis_matrix(q, qd)
    close(C @ qd + dyn.gravity(q), oracle.inverse(q, qd, 0 * qd))
    close(C + C.T, by_differences(oracle.mass_matrix, dyn.robot, q) @ qd, 1e-7)


@pytest.mark.parametrize("seed", range(3))
def test_derivatives_are_pinocchios(seed):
    dyn, oracle, (q, qd, x) = case(seed)
    by_q, by_qd, _ = map(oracle.square, oracle(pin.computeRNEADerivatives, q, qd, x))
    close(np.array(dyn.inverse_derivatives(q, qd, x)), [by_q, by_qd, oracle.mass_matrix(q)])
    theirs = [oracle.square(A) for A in oracle(pin.computeABADerivatives, q, qd, x)]
    close(np.array(dyn.forward_derivatives(q, qd, x)), theirs, 1e-8)
    w = np.random.default_rng(1).normal(size=(3, len(qd)))
    close(dyn.forward_jvp(q, qd, x, *w), sum(map(np.dot, theirs, w)), 1e-8)
    close(np.array(dyn.forward_vjp(q, qd, x, w[0])), w[0] @ np.array(theirs), 1e-8)


@pytest.mark.parametrize("seed", range(2))
def test_lagrange_agrees_with_newton_and_euler(seed):
    robot = mixed_robot(seed, joints=2)
    dyn, other = robot.compile(), taming.WorkflowFacade(robot, dynamics="lagrangian").compile()
    q, qd, qdd = random_state(robot)
    close(other.inverse(q, qd, qdd), FreeOracle(robot).inverse(q, qd, qdd))
    close(other.coriolis_matrix(q, qd), dyn.coriolis_matrix(q, qd))
    close(other.inverse_derivatives(q, qd, qdd).by_q, dyn.inverse_derivatives(q, qd, qdd).by_q)


@pytest.mark.parametrize("file", LEGGED)
def test_legged_robots_float_as_in_pinocchio(file):
    robot = load_quietly(example_robot(file)).with_floating_base()
    model = pin.buildModelFromUrdf(str(example_robot(file)), pin.JointModelFreeFlyer())
    q, qd, qdd = random_state(robot, 1)
    close(robot.compile().inverse(q, qd, qdd), FreeOracle(robot, model).inverse(q, qd, qdd), 1e-8)


def test_rotors_on_a_floating_joint_act_as_mass_and_inertia():
    driven = (
        free_body(gravity=(0, 0, 0)).with_drives(rotor_inertia={"floating_base": 0.5}).compile()
    )
    heavier = free_body((1.5, 2.5, 3.5), 1.5, gravity=(0, 0, 0)).compile()
    q, qd, qdd = random_state(driven.robot)
    close(driven.inverse(q, qd, qdd), heavier.inverse(q, qd, qdd))
    close(driven.coriolis_matrix(q, qd) @ qd, heavier.coriolis_matrix(q, qd) @ qd)
    close(np.array(driven.inverse_derivatives(q, qd, qdd)), heavier.inverse_derivatives(q, qd, qdd))


def test_a_quaternion_is_normalised_and_one_that_is_no_rotation_is_refused():
    dyn, _, (q, qd, qdd) = case(0)
    turn = dyn.robot.space.quaternion_joints[-1]
    longer = q.copy()
    longer[turn.quaternion] *= 1.01
    close(dyn.inverse(longer, qd, qdd), dyn.inverse(q, qd, qdd))
    for bad in (0.0, np.nan, np.inf):
        batch = np.tile(q, (20, 1))
        batch[13, turn.quaternion] = bad
        with pytest.raises(taming.InputError, match=f"{turn.joint.name}.*not finite, in row 13"):
            dyn.forward(batch, qd, qdd)
        with pytest.raises(taming.InputError, match=r"is zero or not finite\. No rotation"):
            dyn.inverse(batch[13], qd, qdd)
        with pytest.raises(taming.InputError, match="in row 13"):
            dyn.rollout(batch, qd, [qdd], 0.01)


def test_dh_refuses_a_floating_joint_by_name():
    robot = taming.load("quadruped")
    with pytest.raises(taming.ModelError, match="'floating_base' of 'quadruped' is a floating"):
        taming.WorkflowFacade(robot, kinematics="dh").compile().gravity(robot.home)
    with pytest.raises(taming.ModelError, match=r"'floating_base'.* is a floating"):
        taming.WorkflowFacade(robot).export(format="dh")


@pytest.mark.parametrize(("method", "order"), [("euler", 1), ("rk4", 4)])
def test_rollouts_converge_on_scipys_solution_at_their_order(method, order):
    robot = mixed_robot(0, joints=2)
    dyn, oracle, (q0, qd0, tau) = robot.compile(), FreeOracle(robot), random_state(robot)
    space, h = robot.space, 1e-3

    def rate(t, x):
        q, qd = space.normalize(x[: space.nq]), x[space.nq :]
        ahead = [space.integrate(q, k * h * qd) for k in (-2, -1, 1, 2)]
        return [
            *np.dot([1, -8, 8, -1], ahead) / (12 * h),
            *oracle.P.T @ oracle(pin.aba, q, qd, tau),
        ]

    truth = solve_ivp(rate, (0, 0.2), [*q0, *qd0], "DOP853", rtol=1e-11, atol=1e-11).y[:, -1]
    errors = []
    for steps in (20, 40):
        _, q, qd = dyn.rollout(q0, qd0, np.tile(tau, (steps, 1)), 0.2 / steps, method=method)
        errors.append(np.linalg.norm([*q[-1], *qd[-1]] - truth))
        close(q, space.normalize(q), 1e-15)
    assert np.log2(errors[0] / errors[1]) == pytest.approx(order, abs=0.2)


def test_a_spinning_body_keeps_its_speed_and_flies_straight():
    plant = taming.Plant(free_body((1, 1, 1), gravity=(0, 0, 0)).compile(), dt=0.01)
    t, q, qd = plant.rollout(plant.dynamics.robot.home, [0, 30, 0, 1, 0, 0], np.zeros((500, 0)))
    close(q[:, :3], t[:, None] * [1, 0, 0])
    close(np.linalg.norm(qd[:, 3:], axis=1), np.ones(501))


@pytest.mark.parametrize("friction", [0.0, 0.05])
def test_a_plant_takes_the_actuated_joints_and_linearizes_in_the_tangent_space(friction):
    robot = mixed_robot(4, joints=3).with_drives(viscous=0.1, coulomb=friction)
    plant, space, (q, qd, _) = taming.Plant(robot.compile(), 0.02), robot.space, random_state(robot)
    assert robot.actuated == ("j1",)
    u, pushed = np.array([0.7]), {"l2": [0.1, 0.2, 0.3, 1, 2, 3]}
    after = plant.step(q, qd, u, wrenches=pushed)

    def change(x):
        dq, dqd, du = np.split(x, [space.nv, 2 * space.nv])
        moved = plant.step(space.integrate(q, dq), qd + dqd, u + du, wrenches=pushed)
        return np.concatenate([space.difference(after[0], moved[0]), moved[1]])

    columns = [(change(x) - change(-x)) / 2e-6 for x in 1e-6 * np.eye(2 * space.nv + 1)]
    close(np.hstack(plant.linearize(q, qd, u, wrenches=pushed)), np.transpose(columns), 1e-7)
    close(plant.rollout(q, qd, [u, u], wrenches=pushed).q[1], after[0])


@pytest.mark.parametrize("strategy", ["newton_euler", "lagrangian"])
def test_a_free_body_has_eulers_equations_and_a_quadrotor_its_textbook_ones(strategy):
    robot = free_body(("A", "B", "C"), "m", gravity=(0, 0, "-g"))
    eq = taming.WorkflowFacade(robot, dynamics=strategy).equations()
    A, B, C, m, g = sympy.symbols("A B C m g")
    (w, x, y, z), omega, v = eq.q[3:], sympy.Matrix(eq.qd[:3]), sympy.Matrix(eq.qd[3:])
    I, up = (
        sympy.diag(A, B, C),
        sympy.Matrix([2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x**2 + y**2)]),
    )
    moment = I * sympy.Matrix(eq.qdd[:3]) + omega.cross(I * omega)
    force = m * (sympy.Matrix(eq.qdd[3:]) + omega.cross(v) + g * up)
    assert (eq.torque - moment.col_join(force)).expand().is_zero_matrix
    assert (eq.position_rates[2] - up.dot(v)).expand() == 0
    assert (eq.position_rates[3] + omega.dot([x, y, z]) / 2).expand() == 0
    assert "omegadot_x" in eq.text()


def test_closed_forms_of_a_ball_and_a_planar_joint_are_the_kernels():
    robot = mixed_robot(1, joints=1)
    base = taming.load("acrobot")
    swung = base.replace(joints=[base.joints[0].replace(type="ball"), *base.joints[1:]])
    for each in (robot, mixed_robot(2, joints=1), swung):
        eq, state = each.equations(), random_state(each)
        torque = sympy.lambdify([eq.q, eq.qd, eq.qdd], eq.torque)(*state)[:, 0]
        close(torque, FreeOracle(each).inverse(*state))


def test_inverse_kinematics_moves_a_floating_base_and_a_ball_joint():
    dyn, _, (q, _, _) = case(0)
    link = dyn.robot.links[-1].name
    found = taming.inverse_kinematics(dyn, link, dyn.pose(q, link))
    assert found.reached
    close(dyn.pose(found.q, link), dyn.pose(q, link), 1e-9)
