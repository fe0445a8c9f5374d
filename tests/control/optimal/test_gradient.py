"""Predictive control by iLQR, and the scenes that plan."""

import numpy as np
import pytest

import taming

CART = taming.load("cart-pole")
PLANT, REST = taming.Plant(CART.compile(), 0.02), np.zeros(2)
SCENES = {
    "cart-pole-swing-up": ["duration=7", "sample_dt=0.05"],
    "acrobot-swing-up": ["duration=7", "sample_dt=0.05"],
    "ur5-mpc-reach": ["duration=2", "sample_dt=0.05"],  # The target is fastest then.
}


def cost(t, q, qd, u, p):
    return 100 * (q[0] - p["x"]) ** 2 + 100 * (q[1] - np.pi) ** 2 + qd @ qd + 0.1 * u[0] ** 2


def torque(controller, t, q):
    return controller.torque(taming.JointState(np.array(q), REST), taming.Setpoint(t, *[REST] * 3))


def run(controller, duration=4.0):
    return taming.WorkflowFacade(CART).run(controller, "builtin", q0=[0, 3.1], duration=duration)


def test_a_long_horizon_gives_the_torque_of_lqr():
    controller = taming.GradientMPC(PLANT, cost, 6.0, p={"x": 0.0})
    regulator = taming.LQRController(PLANT, [0, np.pi], [100, 100, 1, 1], 0.1)
    q = [1e-4, np.pi + 1e-4]
    assert torque(controller, 0.0, q) == pytest.approx(torque(regulator, 0.0, q), 1e-3)


def test_it_follows_a_target_that_jumps_and_a_second_run_is_the_same():
    controller = taming.GradientMPC(PLANT, cost, 1.5, p=lambda t: {"x": 0.5 * (t > 1)}, period=0.01)
    first, second = run(controller), run(controller)
    assert abs(first.q[1000, 0]) < 0.05 and first.q[-1] == pytest.approx([0.5, np.pi], abs=0.01)
    assert first.q.tolist() == second.q.tolist()
    assert first.planning.period == 0.01 and len(first.planning.t) == 400


def test_a_limit_on_the_state_holds_against_the_cost():
    wall = {"limits": lambda t, q, qd: [0.3 - q[0]]}
    found = run(taming.GradientMPC(PLANT, cost, 1.5, p={"x": 0.5}, **wall))
    assert found.q[-1, 0] > 0.29 and found.q[:, 0].max() < 0.305


def test_a_plant_with_a_servo_is_planned_in_positions():
    plant = taming.Plant(CART.compile(), 0.005, servo=taming.Servo(kp=50, kd=2))

    def balance(t, q, qd, u):
        return cost(t, q, qd, [50 * (u[0] - q[0])], {"x": 0.2})

    found = run(taming.GradientMPC(plant, balance, 1.5, period=0.02))
    assert found.q[-1] == pytest.approx([0.2, np.pi], abs=0.01)


def test_a_joint_that_sticks_is_broken_loose():
    sticky = CART.with_locked(["hinge"]).with_drives(coulomb=3.0)
    plant = taming.Plant(sticky.compile(), 0.02)

    def near(t, q, qd, u):
        return 1e3 * (q[0] - 0.2) ** 2 + qd @ qd + 0.01 * u @ u

    found = taming.WorkflowFacade(sticky).run(
        taming.GradientMPC(plant, near), "builtin", duration=1
    )
    plan = taming.optimize_trajectory(plant, 0, 0, 30, near)
    assert [found.q[-1, 0], plan.q[-1, 0]] == pytest.approx([0.2, 0.2], abs=0.005)


def test_a_plan_that_fails_leaves_the_last_in_force_until_that_ends():
    def fragile(t, q, qd, u, p):
        return cost(t, q, qd, u, p) + np.log(p["a"])

    controller = taming.GradientMPC(PLANT, fragile, 1.0, p=lambda t: {"x": 0.0, "a": 0.49 - t})
    with (
        pytest.warns(taming.RunWarning, match=r"t = 0\.5 s failed: a cost or a limit is not"),
        pytest.raises(taming.DivergedError, match=r"good plan, of t = 0\.48 s") as caught,
    ):
        run(controller)
    kept = caught.value.run
    assert kept.t[-1] > 1.4 and np.isfinite(kept.tau).all() and abs(kept.q[1000, 1] - np.pi) < 0.02


def test_a_state_that_is_not_finite_gives_the_planned_torque():
    controller = taming.GradientMPC(PLANT, cost, 1.0, p={"x": 0.0})
    with pytest.raises(taming.InputError, match="state is not finite"):
        torque(controller, 0.0, [np.nan, 3.1])
    torque(controller, 0.0, [0, 3.1])
    with pytest.warns(taming.RunWarning, match="Check the sensors"):
        assert 0 < abs(torque(controller, 0.02, [np.nan, 3.1])[0]) < 20
    assert np.isfinite(torque(controller, 0.04, [0, 3.1])).all()


def test_a_cost_with_no_derivative_is_an_error_in_the_first_plan():
    controller = taming.GradientMPC(PLANT, lambda t, q, qd, u: np.sqrt(qd @ qd))
    with pytest.raises(taming.InputError, match="derivative is not finite"):
        torque(controller, 0.0, [0.0, 0.0])


@pytest.mark.parametrize(
    "options, message",
    [
        ({"horizon": 0.001}, "no whole step"),
        ({"period": 1}, "end before"),
        ({"iterations": -1}, "0"),
    ],
)
def test_bad_input_says_what_is_wrong(options, message):
    with pytest.raises(taming.InputError, match=message):
        taming.GradientMPC(PLANT, cost, p={"x": 0.0}, **options)


@pytest.mark.parametrize("scene", SCENES)
@pytest.mark.parametrize("simulator, scale", [("mujoco", 0.9), ("pybullet", 1.1)])
def test_a_scene_passes_with_wrong_masses(play, scene, simulator, scale):
    pytest.importorskip(simulator)
    assert play(
        scene, f"simulator={simulator}", f"simulated.mass_scale={scale}", *SCENES[scene]
    ).passed


@pytest.mark.parametrize("scene", SCENES)
def test_a_scene_fails_with_planning_off(play, scene):
    outcome = play(scene, "simulator=mujoco", "controller.iterations=0", *SCENES[scene])
    assert not outcome.passed and outcome.summary["status"] == "completed"


def test_a_scenes_lqr_balances_the_pole_but_cannot_swing_it_up(play):
    settings = "cart-pole-swing-up", "simulator=builtin", "controller={type='lqr', effort=100}"
    assert play(*settings, "q0=[0, 3]").passed and not play(*settings, "duration=4").passed


def test_a_scene_whose_plan_does_not_converge_says_so(play):
    with pytest.raises(taming.InputError, match=r"up\.toml: controller: .* Raise iterations"):
        play("cart-pole-swing-up", "controller.iterations=3")
