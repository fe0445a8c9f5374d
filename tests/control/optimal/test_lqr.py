"""LQR, against a textbook's model of the cart and pole, and in closed loop."""

import math

import numpy as np
import pytest
from scipy import linalg

import taming

CART = taming.load("cart-pole")
PLANT, UP = taming.Plant(CART.compile(), 0.01), [0, math.pi]
ARM = taming.load("ur5")
POSE = np.array([0, -1.0, 1.5, -2.0, -1.57, 0])


def run(robot, controller, **settings):
    return taming.WorkflowFacade(robot).run(controller, "builtin", **settings)


def test_the_gain_at_a_short_step_is_that_of_the_continuous_textbook_model():
    m, length, inertia = 0.2, 0.3, 0.006007
    M = np.array([[1 + m, -m * length], [-m * length, inertia + m * length**2]])
    A, B = np.eye(4, k=2), np.append([0, 0], np.linalg.solve(M, [1, 0]))[:, None]
    A[2:, 1] = np.linalg.solve(M, [0, m * 9.81 * length])
    K = B.T @ linalg.solve_continuous_are(A, B, np.diag([1.0, 2, 3, 4]), [[0.5]]) / 0.5
    found = taming.LQRController(taming.Plant(CART.compile(), 1e-5), UP, [1, 2, 3, 4], 0.5)
    assert found.gain == pytest.approx(K, 1e-3)


@pytest.mark.parametrize("robot", [CART, CART.with_drives(coulomb={"slider": 0.02})])
def test_a_tilted_pole_is_balanced_about_a_rounded_goal(robot):
    controller = taming.LQRController(taming.Plant(robot.compile(), 0.01), [0.2, 3.14])
    assert controller.q == pytest.approx([0.2, math.pi])
    end = run(robot, controller, q0=[0, 3.0], duration=4).q[-1]
    assert end == pytest.approx([0.2, math.pi], abs=2e-3)


@pytest.mark.parametrize("servo", [None, taming.Servo(kp=20, kd=0.5)])
def test_a_pose_that_gravity_loads_is_held(servo):
    acrobot = taming.load("acrobot")
    lean = math.asin(0.1)
    bent = [math.pi + lean, -lean - math.asin(0.3)]  # The centre of mass is over the base.
    controller = taming.LQRController(taming.Plant(acrobot.compile(), 0.002, servo=servo), bent)
    assert run(acrobot, controller, q0=np.add(bent, 0.002), duration=3).q[-1] == pytest.approx(
        bent, abs=1e-5
    )


def test_an_arm_follows_a_trajectory_and_a_load_deflects_it_as_the_gain_says():
    dyn, loaded = ARM.compile(), ARM.with_payload("tool0", 0.3)
    path = taming.joint_trajectory(ARM, [POSE, POSE + 0.7], duration=1.0)
    controller = taming.LQRController(taming.Plant(dyn, 0.005), path)
    assert run(ARM, controller, target=path, duration=1.2, dt=0.005).figures.error.max() < 0.004
    q = run(ARM, controller, target=path, duration=2.0, simulated=loaded).q[-1]
    spring = controller.gain[:, :6] @ (POSE + 0.7 - q)
    assert spring == pytest.approx(loaded.compile().gravity(q) - dyn.gravity(POSE + 0.7), abs=2e-3)


def test_a_plans_controller_replays_the_plan_on_its_own_plant_and_then_holds_the_end():
    plan = taming.optimize_trajectory(
        PLANT,
        0,
        0,
        150,
        lambda t, q, qd, u: 0.01 * u[0] ** 2,
        lambda q, qd: 100 * (np.sum((q - UP) ** 2) + qd @ qd),
    )
    found = run(CART, plan.controller(), q0=[0, 0], duration=6, dt=0.01)
    assert found.q[:151] == pytest.approx(plan.q, abs=1e-6)
    assert found.q[-1] == pytest.approx([plan.q[-1, 0], math.pi], abs=1e-5)


def test_the_mode_that_cannot_be_stabilised_is_named():
    sideways = [x.replace(axis=(1, 0, 0)) if x.name == "hinge" else x for x in CART.joints]
    plant = taming.Plant(CART.replace(joints=tuple(sideways)).compile(), 0.001)
    rate = math.sqrt(0.2 * 9.81 * 0.3 / (0.006007 + 0.2 * 0.3**2))
    doubles = f"mode of 'hinge' that doubles every {math.log(2) / rate:.3g} s"
    with pytest.raises(taming.InputError, match=doubles):
        taming.LQRController(plant, UP)
    with pytest.raises(taming.InputError, match=f"'hinge' that swings at {rate:.3g} rad/s"):
        taming.LQRController(plant, [0, 0])
    damped = plant.dynamics.robot.with_drives(viscous=0.01).compile()
    assert taming.LQRController(taming.Plant(damped, 0.001), [0, 0]).gain[0, 0] > 0


@pytest.mark.parametrize(
    "arguments, message",
    [
        ((CART, UP), "needs a Plant"),
        ((PLANT, [0, 3.0]), r"nearest is \[0.0, 3.1416\], which differs most at 'hinge'"),
        ((PLANT, taming.joint_trajectory(CART, [[0, 0], [0, 1]], duration=1)), "trajectory's end"),
        ((taming.Plant(ARM.compile(), 0.01, torque_limits=20.0), POSE), "'shoulder_lift_joint'"),
        ((PLANT, UP, [0, 1, 1, 1]), "no weight to the mode of 'slider' that drifts"),
        ((PLANT, UP, [1, 1]), "diagonal of 4"),
        ((PLANT, UP, -1), "Q must be positive semidefinite"),
        ((PLANT, UP, 1, 0), "R must be positive definite"),
    ],
)
def test_bad_input_says_what_is_wrong(arguments, message):
    with pytest.raises(taming.InputError, match=message):
        taming.LQRController(*arguments)
