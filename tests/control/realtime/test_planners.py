"""Planners, plans and payloads on hardware."""

import numpy as np
import pytest

import taming
from tests.fake_hardware import READY, ScriptedArm, SimulatedArm

CART = taming.load("cart-pole")


def cost(t, q, qd, u):
    return 100 * (q[0] - 0.2) ** 2 + 10 * q[1] ** 2 + qd @ qd + 0.01 * u[0] ** 2


@pytest.fixture(scope="module")
def plant():
    return taming.Plant(CART.compile(), 0.01)


@pytest.fixture(scope="module", params=[taming.GradientMPC, taming.SamplingMPC])
def planner(request, plant):
    return request.param(plant, cost, horizon=1.0, period=0.02)


@pytest.fixture
def drive(clock):
    def run(controller, **settings):
        free = {"speed_limits": 20, "torque_rate_limits": np.inf, "dt": 0.005}
        with taming.open_simulator("builtin", CART, dt=0.005) as simulator:
            arm = SimulatedArm(clock, simulator, np.zeros(2))
            return taming.WorkflowFacade(CART).operate(controller, arm, **free, **settings)

    return run


def test_a_planner_plans_once_in_each_period_from_the_ramp_on(drive, planner, tmp_path):
    run = drive(planner, duration=2, ramp=0.1, folder=tmp_path)
    assert run.q[-1, 0] == pytest.approx(0.2, abs=0.05)
    for planning in (run.planning, taming.load_run(tmp_path).planning):
        np.testing.assert_allclose(planning.t, 0.02 * np.arange(1, 105))
        assert planning.period == 0.02


def test_without_a_ramp_a_planner_gives_the_run_of_a_simulator_each_time(drive, planner):
    expected = taming.WorkflowFacade(CART).run(planner, "builtin", dt=0.005, duration=0.2)
    for _ in range(2):
        np.testing.assert_allclose(drive(planner, duration=0.2, ramp=0).tau, expected.tau)


def test_the_first_plan_is_made_before_the_robot_is_enabled(drive, planner, monkeypatch):
    seen = []
    monkeypatch.setattr(SimulatedArm, "enable", lambda arm: seen.append(planner.planning_times))
    drive(planner, duration=0.05, ramp=0.05)
    assert seen[0] is planner.planning_times and seen[0][0][0] == -0.05


def test_a_slow_planner_is_refused_and_then_starts_afresh(drive, plant, clock):
    def slowly(t):
        clock.now += 0.01
        return {"x": 0.2}

    planner = taming.GradientMPC(plant, lambda t, q, qd, u, p: (q[0] - p["x"]) ** 2, p=slowly)
    with pytest.raises(taming.InputError, match=r"takes at least 0\.01 s"):
        drive(planner, duration=0.1)
    planner.torque(taming.JointState(np.zeros(2), np.zeros(2)), taming.Setpoint(0.0, *[None] * 3))
    assert [t for t, _ in planner.planning_times] == [0.0]


def test_a_plan_waits_at_its_start_until_the_ramp_has_ended(drive, plant):
    plan = taming.optimize_trajectory(plant, 0, 0, 200, cost)
    run = drive(plan.controller(), target=plan, ramp=0.5)
    assert abs(plan.u[0, 0]) > 1 and not plan.at(-0.1).qdd.any()
    assert np.abs(run.q[run.t < 0.5]).max() < 1e-9
    np.testing.assert_allclose(run.q, plan.at(run.t - 0.5).q, atol=0.01)
    assert run.planning is None


def test_a_payload_enters_the_controllers_model_when_it_is_picked_up(operate, dyn, clock):
    part, controller = taming.Payload("tool0", 2.0), taming.GravityCompensationController(dyn)
    empty, laden = (
        taming.joint_trajectory(dyn.robot, [READY, READY], 0.005, payload=x) for x in (None, part)
    )
    run = operate(controller, ScriptedArm(clock), target=empty + laden, torque_rate_limits=np.inf)
    heavier = dyn.robot.with_payload("tool0", 2.0).compile()
    expected = [dyn.gravity(READY), heavier.gravity(READY)]
    np.testing.assert_allclose(run.tau[4:6], expected, atol=1e-9)
    assert controller.dynamics is dyn
