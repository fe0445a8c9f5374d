"""Trajectory optimisation, against SciPy's solvers on the same problems."""

import contextlib
import math
import pickle
import re

import numpy as np
import pytest
from scipy import optimize

import taming
from taming.algebra.graph import Graph
from taming.algebra.graph.function import substitute_terms
from taming.algebra.scalars import GraphAlgebra
from taming.control.optimal import riccati
from taming.control.optimal.expansion import expansion
from taming.kinematics.tangent import TangentSpace

CART = taming.load("cart-pole")
PLANT = taming.Plant(CART.compile(), 0.05, torque_limits=3.0)
STEPS = 16


def cost(t, q, qd, u):
    return (1 + t) * (q[0] - 0.5) ** 2 + 1 - np.cos(q[1]) + np.cosh(0.3 * qd[1]) + 0.01 * u[0] ** 2


def final_cost(q, qd):
    return 10 * (q[0] - 0.5) ** 2 + qd @ qd


def total(u, q0=(0, 0.2), plant=PLANT):
    t, q, qd = plant.rollout(q0, [0, 0], u.reshape(-1, 1))
    return plant.dt * cost(t[:-1], q[:-1].T, qd[:-1].T, [u]).sum() + final_cost(q[-1], qd[-1])


def solve(q0=(0, 0.2), **options):
    return taming.optimize_trajectory(PLANT, q0, 0, STEPS, cost, final_cost, **options)


def by_scipy(**options):
    bounds, exact = [(-3, 3)] * STEPS, {"ftol": 1e-13, "maxiter": 500}
    return optimize.minimize(
        total, np.zeros(STEPS), method="SLSQP", bounds=bounds, options=exact, **options
    )


def test_a_plan_under_torque_limits_is_scipys_minimum():
    plan, best = solve(tolerance=1e-12), by_scipy()
    assert plan.converged and 2 < (abs(plan.u) == 3).sum() < STEPS - 2 and abs(plan.u).max() == 3
    assert plan.cost == pytest.approx(best.fun, 1e-9) == total(plan.u[:, 0])
    assert plan.u[:, 0] == pytest.approx(best.x, abs=2e-3)
    assert plan.q == pytest.approx(PLANT.rollout([0, 0.2], [0, 0], plan.u).q, abs=1e-12)
    assert not plan.gains[abs(plan.u) == 3].any() and plan.gains[abs(plan.u) < 3].all()


def test_a_plan_under_limits_on_states_is_scipys_minimum():
    def room(u):
        return 0.45 - PLANT.rollout([0, 0.2], [0, 0], u.reshape(-1, 1)).qd[1:, 0]

    plan = solve(limits=lambda t, q, qd: [0.45 - qd[0]])
    best = by_scipy(constraints={"type": "ineq", "fun": room})
    assert solve().qd[:, 0].max() > 0.6 and plan.converged
    assert plan.qd[:, 0].max() == pytest.approx(0.45, abs=1e-4) == 0.45 + plan.violation
    assert plan.cost == pytest.approx(best.fun, 2e-4)


def test_the_gains_predict_the_plan_from_a_nearby_start():
    """iLQR leaves out the step's second derivatives, which do not count at the cost's minimum."""
    plan, moved = (solve((0.5 + x, x), tolerance=1e-15) for x in (0, 1e-3))
    error = np.hstack([moved.q - plan.q, moved.qd - plan.qd])[:-1]
    assert abs(moved.u).max() > 1e-3
    assert plan.u - np.matvec(plan.gains, error) == pytest.approx(moved.u, abs=1e-6)


@pytest.mark.parametrize("is_flat", [True, False])
@pytest.mark.parametrize("most_traced", [30, 0])
def test_one_backward_step_solves_its_box_as_scipy_does(monkeypatch, is_flat, most_traced):
    monkeypatch.setattr(riccati, "_MOST_TRACED", most_traced)
    rng, n, m, dt = np.random.default_rng(0), 4, 3, 0.1
    backward, upper = riccati.BackwardPass(2, n // 2, m, dt, is_flat), np.triu_indices(n + m)
    for _ in range(30):
        (last, first), roots = rng.normal(size=(2, n + m)), rng.normal(size=(2, n + m, n + m))
        (V, H), F, box = roots @ roots.mT, rng.normal(size=(n, n + m)), rng.uniform(0, 0.6, (2, m))
        if is_flat:
            F[:2] = np.eye(2, n + m) + dt * F[2:]
        V[n:, :n] = V[:n, n:] = last[n:] = 0
        backward.jacobians[1] = F[2:] if is_flat else F
        backward.costs[:] = [[*g, *M[upper], *-box[0], *box[1]] for g, M in ((last, V), (first, H))]
        fall, Q, q = backward(0.0), H + F.T @ V[:n, :n] @ F, first + F.T @ last[:n]
        L = np.linalg.cholesky(Q[n:, n:])
        best = optimize.lsq_linear(L.T, -np.linalg.solve(L, q[n:]), (-box[0], box[1]), "bvls")
        k, K, free = best.x, np.zeros((m, n)), n + np.flatnonzero(best.active_mask == 0)
        K[free - n] = -np.linalg.solve(Q[np.ix_(free, free)], Q[free, :n])
        assert backward.policy[1] == pytest.approx([*k, *K.flat], abs=1e-9)
        assert fall == pytest.approx(-k @ (q[n:] + 0.5 * Q[n:, n:] @ k))
    backward.costs[1, -2 * m - 1] = -1e6
    assert math.isnan(backward(0.0))


def test_squares_and_cosines_have_gauss_newton_curvature_and_the_rest_its_own():
    q, (w, u) = (graph := Graph()).inputs(2), graph.inputs(2)
    tangent, r = TangentSpace(CART.space, GraphAlgebra(), q), q[0] * q[1] - 3
    traced = (w * r * r - np.cos(q[0]) + np.cos(q[1])) / 2 + np.exp(2 * u)
    slope, curvature = expansion(traced, tangent, [u])
    at = {q[0]: 0.5, q[1]: 0.25, w: 4.0, u: 0.0}
    wanted = [-2.875 + math.sin(0.5) / 2, -5.75 - math.sin(0.25) / 2, 2]
    assert substitute_terms(list(slope), at) == pytest.approx(wanted)
    wanted = [0.25 + math.cos(0.5) / 2, 0.5, 0, 0.5, 1, 0, 0, 0, 4]
    assert substitute_terms(list(curvature.flat), at) == pytest.approx(wanted)


def test_a_hanging_pole_is_not_taken_for_the_minimum_but_a_true_rest_is():
    plant = taming.Plant(CART.compile(), 0.02)

    def swing(t, q, qd, u, p):
        return 1 + p["up"] * np.cos(q[1]) + 0.001 * u[0] ** 2

    up, down = (taming.optimize_trajectory(plant, 0, 0, 80, swing, p={"up": x}) for x in (1, -1))
    assert up.converged and np.cos(up.q[50, 1]) < -0.95
    assert down.converged and not down.u.any()


def test_the_robots_own_limits_hold_unless_they_are_switched_off():
    def far(t, q, qd, u):
        return (q[0] - 3) ** 2 + 0.001 * u[0] ** 2

    kept, free = (
        taming.optimize_trajectory(PLANT, [1.8, 0], 0, 30, far, joint_limits=x)
        for x in (True, False)
    )
    assert kept.converged and 1.999 < kept.q[:, 0].max() <= 2 < free.q[:, 0].max() - 0.5


def test_an_arm_goes_round_an_obstacle_within_its_speed_limits():
    arm = taming.load("ur5").compile()
    q0, q1 = np.array([[-0.9, -1.0, 1.5, -2.0, -1.57, 0], [0.9, -1.0, 1.5, -2.0, -1.57, 0]])
    ball = taming.World([taming.Sphere(0.12, tuple(arm.pose((q0 + q1) / 2, "tool0")[:3, 3]))])
    plan = taming.optimize_trajectory(
        taming.Plant(arm, 0.02),
        q0,
        0,
        33,
        lambda t, q, qd, u: 1e-4 * u @ u + 0.1 * qd @ qd,
        lambda q, qd: 1e3 * np.sum((q - q1) ** 2) + 10 * qd @ qd,
        world=ball,
        clearance=0.02,
    )
    assert arm.clearance((q0 + q1) / 2, ball, between_links=False) < 0
    assert 0.02 <= arm.clearance(plan.q, ball, between_links=False).min() < 0.021
    assert plan.converged and plan.q[-1] == pytest.approx(q1, abs=0.01)
    assert 3.13 < abs(plan.qd).max() <= 3.14


def test_links_are_kept_apart_when_asked():
    ball = taming.Shape(type="sphere", size=(0.1,))
    robot = taming.load("acrobot")
    shapes = {"base": (ball,), "tip": (ball,), "lower": ()}
    links = [x.replace(collisions=shapes.get(x.name, x.collisions)) for x in robot.links]
    dyn = robot.replace(links=tuple(links)).compile()
    problem = taming.Plant(dyn, 0.02), 0, 0, 30, lambda t, q, qd, u: (q[1] - 3) ** 2 + 0.01 * u @ u
    free = taming.optimize_trajectory(*problem)
    kept = taming.optimize_trajectory(*problem, clearance=0.05, between_links=True)
    assert dyn.clearance(free.q).min() < 0 and kept.converged
    assert 0.05 <= dyn.clearance(kept.q).min() < 0.051


def test_a_plan_for_a_ball_joint_is_where_the_gradient_is_zero():
    ball = taming.Joint(name="shoulder", type="ball", parent="base", child="upper")
    robot = taming.load("acrobot")
    robot = robot.replace(joints=(ball, *robot.joints[1:]))
    dyn, q0, qd0 = robot.compile(), [0.9, 0.3, 0.1, 0.3, 0.8], [0.5, 0.2, 0, 0]
    plant = taming.Plant(dyn, 0.02)

    def effort(t, q, qd, u):
        return 0.1 * u @ u + 0.01 * qd @ qd + dyn.pose(q, "tip")[2, 3]

    def miss(q, qd):
        return np.sum((dyn.pose(q, "tip")[:3, 3] - [0.4, 0.3, -0.6]) ** 2)

    def slope(u):
        def whole(u):
            _, q, qd = plant.rollout(q0, qd0, u[:, None])
            return 0.02 * sum(map(effort, u, q, qd, u[:, None])) + miss(q[-1], qd[-1])

        return abs(optimize.approx_fprime(u, whole, 1e-7)).max()

    plan = taming.optimize_trajectory(plant, q0, qd0, 10, effort, miss, tolerance=1e-13)
    assert plan.converged and slope(plan.u[:, 0]) < 1e-6 and slope(np.zeros(10)) > 1e-2


def test_each_iteration_is_shown(monkeypatch):
    shown = []
    bar = contextlib.nullcontext(lambda *arguments: shown.append(arguments))
    monkeypatch.setattr("taming.control.optimal.plan.progress_bar", lambda: bar)
    plan = solve(max_iterations=50)
    assert shown[-1] == (plan.iterations / 50, f"Iteration {plan.iterations}, cost {plan.cost:.6g}")


def test_plans_join_where_one_starts_from_the_others_last_state():
    first = solve()
    second = taming.optimize_trajectory(PLANT, first.end, first.qd[-1], STEPS, cost, final_cost)
    both = first + second
    np.testing.assert_allclose(both.times, [0, 0.8, 1.6])
    np.testing.assert_allclose(both.at(0.8 + second.t).q, second.q, atol=1e-9)
    with pytest.raises(taming.InputError, match="do not join"):
        second + first


def test_a_plan_is_a_trajectory_a_guess_and_can_be_pickled():
    plan = solve()
    assert isinstance(plan, taming.Trajectory) and plan.duration == pytest.approx(0.8)
    assert plan.at(plan.t).q == pytest.approx(plan.q) and plan.at(plan.t).qd == pytest.approx(
        plan.qd
    )
    assert plan.at(0.125).q == pytest.approx(plan.q[2:4].mean(axis=0))
    assert plan.at(9.0).q == pytest.approx(plan.q[-1]) and not plan.at(9.0).qd.any()
    line = taming.joint_trajectory(CART, [[0, 0.2], [0.3, 0]], duration=0.8)
    for guess, most in ((plan, 3), (plan.u, 2), (line, 30)):
        again = solve(guess=guess)
        assert again.cost == pytest.approx(plan.cost, 1e-5) and again.iterations <= most
    assert pickle.loads(pickle.dumps(plan)).u.tolist() == plan.u.tolist()


@pytest.mark.parametrize(
    "options, reason",
    [
        ({"max_iterations": 2}, "not converged after 2 iterations"),
        ({"limits": lambda t, q, qd: [q[0] - 1]}, "not be met. It breaks entry 0 .* start already"),
        ({"limits": lambda t, q, qd: [np.sqrt(q[0] ** 2) - 0.1]}, "derivative is not finite"),
    ],
)
def test_a_search_that_fails_says_why_and_stays_finite(options, reason):
    plan = solve((0, 0), **options)
    assert not plan.converged and np.isfinite(plan.u).all() and "NOT converged" in repr(plan)
    assert re.search(reason, plan.reason)


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"plant": CART}, "needs a Plant"),
        ({"plant": taming.Plant(CART.compile("float32"), 0.01)}, "double precision"),
        ({"plant": taming.Plant(CART.with_passive(["slider"]).compile(), 0.01)}, "no actuated"),
        ({"steps": 0}, "steps"),
        ({"steps": 10**9}, "fewer steps"),
        ({"q0": [0, np.nan]}, "q0 must be finite"),
        ({"guess": np.zeros((3, 1))}, r"shape \(16, 1\)"),
        ({"cost": lambda t, q, qd, u: np.log(q[0] - 1)}, "not finite along it"),
        ({"cost": lambda t, q, qd, u: math.cos(q[0])}, "taming.math"),
        ({"p": {"a": 1.0}}, "nothing reads it"),
        ({"clearance": 0.1}, "Give a world"),
        ({"joint_limits": [0, 1]}, "True or False"),
    ],
)
def test_bad_input_says_what_is_wrong(changes, message):
    given = {"plant": PLANT, "q0": 0, "qd0": 0, "steps": STEPS, "cost": cost}
    with pytest.raises(taming.InputError, match=message):
        taming.optimize_trajectory(**given | changes)
