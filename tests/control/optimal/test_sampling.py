"""`SamplingMPC`: its costs against plain rollouts, what it achieves, and how it fails."""

import numpy as np
import pytest
from scipy.interpolate import make_interp_spline

import taming
from taming.control.optimal.costs import FINAL, NamedValues, trace_cost
from taming.control.optimal.spline_costs import SplineCosts

REST = taming.JointState(np.zeros(2), np.zeros(2))


@pytest.fixture(scope="module")
def cart():
    return taming.load("cart-pole").compile()


@pytest.fixture(scope="module")
def plant(cart):
    return taming.Plant(cart, 0.01, torque_limits=10)


def go_to(t, q, qd, u, p):
    return (q[0] - p["x"]) ** 2 + 0.05 * qd[0] ** 2


def planner(plant, cost=go_to, **settings):
    return taming.SamplingMPC(plant, cost, **{"p": {"x": 0.5}} | settings)


def ask(controller, t, state=REST):
    return controller.torque(state, taming.Setpoint(t, *REST, REST.qd))


def run(controller, duration=0.2, **settings):
    workflow = taming.WorkflowFacade(controller.dynamics.robot)
    return workflow.run(controller, "mujoco", duration=duration, dt=0.002, **settings)


@pytest.mark.parametrize("servo", [None, taming.Servo(20, 2)])
def test_the_native_costs_are_those_of_plain_rollouts(cart, servo):
    def cost(t, q, qd, u, p):
        return p["w"] * np.cos(q[1]) + t * qd[0] ** 2 + np.abs(u[0])

    def final(q, qd, p):
        return p["w"] * q[0] + qd[1] ** 2

    plant, values = taming.Plant(cart, 0.01, torque_limits=3, servo=servo), NamedValues({"w": 2})
    traced = (
        trace_cost(cost, cart.robot, values),
        trace_cost(final, cart.robot, values, arguments=FINAL),
    )
    rng, t = np.random.default_rng(0), 1.5 + 0.01 * np.arange(30)
    knots, reference = 3 * rng.normal(size=(19, 4, 1)), rng.normal(size=(30, 1))
    state = taming.JointState(*rng.normal(size=(2, 2)))
    found = SplineCosts(plant, traced, 19, 30, 4)(t[0], state, reference, knots, np.array([0.7]))

    u = reference + make_interp_spline(np.linspace(t[0], t[-1], 4), knots, k=1, axis=1)(t)
    u = u if servo else u.clip(-3, 3)
    q, qd = (np.moveaxis(x, -1, 0) for x in plant.rollout(*state, u)[1:])
    running = cost(t, q[..., :-1], qd[..., :-1], u.transpose(2, 0, 1), {"w": 0.7})
    expected = 0.01 * running.sum(axis=1) + final(q[..., -1], qd[..., -1], {"w": 0.7})
    assert found == pytest.approx(expected, rel=1e-9)


def test_it_follows_a_target_that_moves_within_its_torque_limit(plant):
    done = run(planner(plant, p=lambda t: {"x": 0.5 if t < 2 else -0.5}), 4)
    assert done.q[[1000, -1], 0] == pytest.approx([0.5, -0.5], abs=0.05)
    assert 1 < np.abs(done.tau).max() <= 10
    assert done.planning.t == pytest.approx(0.02 * np.arange(200))
    assert (done.planning.seconds > 0).all()


def test_with_one_sample_it_only_plays_the_reference(plant):
    done = run(planner(plant, samples=1, reference=lambda t: [100 * t]))
    assert done.tau[:-1, 0] == pytest.approx(np.minimum(np.arange(100) // 5, 10))


def test_a_seed_fixes_the_run_on_any_number_of_cores(plant, monkeypatch):
    controller, torques = planner(plant, samples=4096, seed=1), []
    for threads in "13":
        monkeypatch.setenv("TAMING_THREADS", threads)
        torques.append(run(controller, 0.06).tau)
        assert len(controller.planning_times) == 3
    assert (torques[0] == torques[1]).all()
    assert (torques[0] != run(planner(plant, samples=4096, seed=2), 0.06).tau).any()


@pytest.mark.parametrize("control_dt", [None, 0.04])
def test_the_servo_acts_in_every_step(cart, control_dt):
    plant = taming.Plant(cart, 0.01, servo=taming.Servo(20, 2))
    done = run(planner(plant, samples=1, reference=lambda t: [0.1]), control_dt=control_dt)
    assert done.tau[:-1, 0] == pytest.approx(20 * (0.1 - done.q[:-1, 0]) - 2 * done.qd[:-1, 0])
    assert done.planning.period == (control_dt or 0.02)


def test_samples_whose_cost_is_not_finite_have_no_weight(plant):
    def cost(t, q, qd, u, p):
        return go_to(t, q, qd, u, p) + 1e-6 * np.sqrt(1 - u[0])

    assert 0.5 < run(planner(plant, cost)).tau.max() <= 1


def test_failed_plans_warn_and_then_stop_the_run_with_every_torque_finite(plant):
    def cost(t, q, qd, u, p):
        return go_to(t, q, qd, u, p) + np.sqrt(0.5 - t)

    with (
        pytest.warns(taming.RunWarning, match=r"t = 0\.12 s failed: the cost is not finite"),
        pytest.raises(taming.DivergedError, match=r"last good plan, of t = 0\.1 s") as caught,
    ):
        run(planner(plant, cost), 1)
    assert caught.value.run.t[-1] == pytest.approx(0.5, abs=0.003)
    assert np.isfinite(caught.value.run.tau).all()


def test_a_state_that_is_not_finite_gives_no_such_torque(cart, plant):
    lost = taming.JointState(np.full(2, np.nan), np.zeros(2))
    ask(direct := planner(plant), 0.0)
    with pytest.warns(taming.RunWarning, match="the state is not finite"):
        assert np.isfinite(ask(direct, 0.02, lost)).all()
    ask(served := planner(taming.Plant(cart, 0.01, servo=taming.Servo(20, 2))), 0.0)
    with pytest.raises(taming.DivergedError, match="not finite"):
        ask(served, 0.001, lost)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"cost": lambda t, q, qd, u, p: np.log(-p["x"] - q[0] ** 2)}, "not finite along any"),
        ({"cost": lambda t, q, qd, u: q[0] ** 2}, "p is given, but nothing reads it"),
        ({"cost": lambda t, q, qd, u: 1.0 if q[0] > 0 else 0.0}, "where"),
        ({"horizon": 0.03}, "too few for 5 knots"),
        ({"period": 0.5}, "would end before the next"),
        ({"samples": 0}, "samples must be a whole number"),
        ({"samples": 10**7}, "Take fewer samples"),
        ({"reference": [0.0]}, "reference must be a function"),
        ({"reference": lambda t: [0.0, 0.0]}, r"reference\(0\) must be 1 finite numbers"),
        ({"spread": -1}, "spread"),
    ],
)
def test_bad_settings_are_refused_before_the_first_torque(plant, settings, words):
    with pytest.raises(taming.TamingError, match=words):
        ask(planner(plant, **settings), 0.0)


def test_a_plant_that_does_not_suit_is_refused(cart, plant):
    with pytest.raises(taming.InputError, match="needs a Plant"):
        planner(cart)
    with pytest.raises(taming.InputError, match="Give spread="):
        planner(taming.Plant(cart, 0.01, torque_limits=np.inf))
    with pytest.raises(taming.InputError, match="from the robot that is run"):
        ask(planner(plant), 0.0, taming.JointState(np.zeros(6), np.zeros(6)))
