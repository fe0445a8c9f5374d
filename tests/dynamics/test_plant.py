"""The one step: against Pinocchio's M and bias, and the same wherever it is used."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import taming
from tests.robots import Oracle, random_robot

DT = 0.01


def pendulum(**drives):
    """1 kg at 1 m, hanging straight down at q = 0."""
    row = {"alpha": 0, "a": 1, "d": 0, "theta": "q", "mass": 1}
    return taming.Robot.from_dh([row]).with_gravity((9.81, 0, 0)).with_drives(**drives)


@pytest.mark.parametrize("seed", range(6))
def test_a_step_satisfies_coulombs_law_with_pinocchios_dynamics(seed):
    rng, rigid = np.random.default_rng(seed), random_robot(seed, joints=5)
    b, c = rng.uniform(0, 20, 5), rng.uniform(0, 40, 5) * [1, 1, 0, 1, 1]
    plant = taming.Plant(rigid.with_drives(viscous=b, coulomb=c).compile(), DT)
    q, qd, u = rng.normal(size=(3, 100, 5)) * np.reshape([1, 0.2, 20], (3, 1, 1))
    qd[rng.random(qd.shape) < 0.3] = 0
    q_next, v = plant.step(q, qd, u)
    assert_allclose(q_next, q + DT * v, rtol=0, atol=1e-14)

    oracle = Oracle(rigid)
    rigid_torque = [oracle.inverse(*x) for x in zip(q, qd, (v - qd) / DT, strict=True)]
    friction, stuck = u - rigid_torque - b * v, v == 0
    assert 0.1 < stuck.mean() < 0.9
    assert_allclose(friction[~stuck], (c * np.sign(v))[~stuck], rtol=0, atol=1e-8)
    assert (abs(friction) <= c + 1e-8).all()
    assert_array_equal([plant.step(*x)[1] for x in zip(q, qd, u, strict=True)], v)


@pytest.mark.parametrize(("coulomb", "sticks"), [(0.9794, True), (0.9793, False)])
def test_a_pendulum_sticks_exactly_while_friction_can_hold_it(coulomb, sticks):
    """Gravity's torque at 0.1 rad is 9.81 sin 0.1 = 0.97937 N m."""
    workflow = taming.WorkflowFacade(pendulum(coulomb=coulomb))
    dyn, idle = workflow.compile(), np.zeros((500, 1))
    run = workflow.run(taming.ZeroTorqueController(), "builtin", q0=0.1, duration=0.5)
    assert_array_equal(dyn.rollout([0.1], [0], idle, 1e-3).q, run.q)
    assert_array_equal(taming.Plant(dyn, 1e-3).rollout([0.1], [0], idle).q, run.q)
    assert (run.q == 0.1).all() == sticks


def test_strong_damping_on_a_light_wrist_follows_mujoco():
    workflow = taming.WorkflowFacade(taming.load("ur5").with_drives(viscous=0.5))
    q0, rest = np.full(6, 0.3), np.zeros(6)
    ours = workflow.compile().rollout(q0, rest, np.zeros((500, 6)), 1e-3)
    mujoco = pytest.importorskip("mujoco")
    spec = mujoco.MjSpec.from_string(without_shapes(workflow.robot))
    model = spec.compile()
    model.dof_damping[:], model.opt.timestep = 0.5, 1e-3
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONSTRAINT
    data = mujoco.MjData(model)
    data.qpos = q0
    mujoco.mj_step(model, data, 500)
    assert abs(ours.q[-1] - q0).max() > 0.5
    assert_allclose(ours.q[-1], data.qpos, rtol=0, atol=1e-6)


def without_shapes(robot):
    links = [link.replace(visuals=(), collisions=()) for link in robot.links]
    return taming.WorkflowFacade(robot.replace(links=links)).export(format="urdf")


@pytest.mark.parametrize("mimic", [False, True])
@pytest.mark.parametrize(
    "drives", [{}, {"viscous": 3, "stiffness": 5, "rotor_inertia": 0.1}, {"coulomb": 15}]
)
def test_linearize_gives_the_slopes_of_step(drives, mimic):
    robot = random_robot(2, joints=4, mimic=mimic).with_drives(**drives)
    n, rng = len(robot.joint_names), np.random.default_rng(0)
    plant = taming.Plant(robot.compile(), DT, torque_limits=10)
    for x in rng.normal(size=(10, 3 * n)) * np.repeat([1, 0.1, 10], n):
        ahead, behind = (
            np.hstack(plant.step(*np.hsplit(x + h * np.eye(3 * n), 3))) for h in (1e-6, -1e-6)
        )
        slopes = (ahead - behind).T / 2e-6
        assert_allclose(np.hstack(plant.linearize(*np.split(x, 3))), slopes, rtol=0, atol=1e-7)


def test_a_plant_clips_the_torque_and_dynamics_rollout_does_not():
    dyn, rest = taming.load("ur5").compile(), np.zeros(6)
    plant, huge = taming.Plant(dyn, DT), np.full((1, 6), 1e4)
    assert_array_equal(plant.torque_limits, [150, 150, 150, 28, 28, 28])
    at_limit = dyn.rollout(rest, rest, [plant.torque_limits], DT).qd
    assert_allclose(plant.rollout(rest, rest, huge).qd, at_limit, rtol=1e-13)
    free = taming.Plant(dyn, DT, torque_limits=np.inf).rollout(rest, rest, huge).qd
    assert_array_equal(dyn.rollout(rest, rest, huge, DT).qd, free)
    assert abs(free).max() > 100 * abs(at_limit).max()


def test_a_plant_can_be_pickled():
    plant = taming.Plant(pendulum(coulomb=0.1).compile(), DT)
    expected = plant.step([1], [0], [0])
    assert_array_equal(pickle.loads(pickle.dumps(plant)).step([1], [0], [0]), expected)


def test_methods_that_cannot_stick_say_so():
    robot = pendulum(coulomb=2)
    with pytest.warns(taming.ModelWarning, match='"rk4" cannot make a joint stick.*"euler"'):
        robot.compile().rollout([0.1], [0], [[0]], DT, method="rk4")
    with pytest.warns(taming.ModelWarning, match="from_robot cannot make a joint stick.*Plant"):
        taming.from_robot(robot)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda dyn: taming.Plant(dyn.robot, DT), r"robot\.compile\(\)"),
        (lambda dyn: taming.Plant(dyn, 0), "dt must be a positive number"),
        (lambda dyn: taming.Plant(dyn, DT, torque_limits=-1), "torque_limits"),
        (lambda dyn: taming.Plant(dyn, DT).step([0], [0], [0, 0]), r"u must have shape \(1,\)"),
        (lambda dyn: taming.Plant(dyn, DT).rollout([0], [0], [0]), r"u must have shape \(steps"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(taming.InputError, match=message):
        call(pendulum().compile())
