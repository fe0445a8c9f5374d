"""A user's force element or strategy counts in every part of the model."""

import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose

import taming
from taming.algebra.graph.function import operation_count
from taming.dynamics.formulation import Formulation
from taming.dynamics.quantities import EXPORTED
from tests.robots import Oracle, random_robot

UR5 = taming.load("ur5")
HALF_GRAVITY = Oracle(UR5.with_gravity((0, 0, -9.81 / 2)))
Q, QD, QDD = np.random.default_rng(0).normal(size=(3, 6))


class Counterweights(taming.ForceElement):
    is_weight = True

    def potential(self, mechanism):
        return -0.5 * mechanism.potential_energy()


class CounterBalanced(taming.NewtonEuler):
    def gravity(self, mechanism):
        half = mechanism.algebra.scalar(0.5)
        return [half * torque for torque in super().gravity(mechanism)]

    def inverse(self, mechanism, qdd):
        rigid = super().inverse(mechanism, qdd)
        return [a - b for a, b in zip(rigid, self.gravity(mechanism), strict=True)]


class Tether(taming.ForceElement):
    """A spring from the world's origin to the tool, and quadratic drag at the joints."""

    def potential(self, mechanism):
        return 15 * sum(row[3] ** 2 for row in mechanism.pose("tool0")[:3])

    def generalized(self, mechanism):
        return [-1e-3 * v * abs(v) for v in mechanism.qd]


@pytest.fixture(scope="module", params=["force", "strategy"])
def balanced(request):
    if request.param == "force":
        return taming.WorkflowFacade(UR5, forces=[Counterweights()])
    return taming.WorkflowFacade(UR5, dynamics=CounterBalanced())


def test_every_kernel_is_that_of_half_the_gravity(balanced):
    dyn, tau = balanced.compile(), HALF_GRAVITY.inverse(Q, QD, QDD)
    assert_allclose(dyn.gravity(Q), HALF_GRAVITY.gravity(Q), atol=1e-10)
    assert_allclose(dyn.inverse(Q, QD, QDD), tau, atol=1e-10)
    assert_allclose(dyn.forward(Q, QD, tau), QDD, atol=1e-8)
    theta = list(taming.standard_parameters(UR5).values())
    assert_allclose(dyn.regressor(Q, QD, QDD) @ theta, tau, atol=1e-10)
    ahead, behind = (dyn.potential_energy(Q + h * np.eye(6)) for h in (1e-6, -1e-6))
    assert_allclose((ahead - behind) / 2e-6, HALF_GRAVITY.gravity(Q), atol=1e-7)
    ahead, behind = (dyn.inverse(Q + h * np.eye(6), QD, QDD) for h in (1e-6, -1e-6))
    assert_allclose(dyn.inverse_derivatives(Q, QD, QDD).by_q, (ahead - behind).T / 2e-6, atol=1e-7)


def test_closed_forms_and_exported_code_follow(balanced):
    UR5.equations().G  # noqa: B018 (The cache must not serve this one below.)
    eq, module = balanced.equations(), {}
    G = sympy.lambdify([eq.q], eq.G)(Q).ravel()
    assert_allclose(G, HALF_GRAVITY.gravity(Q), atol=1e-9)
    slope = sympy.lambdify([eq.q], [eq.potential_energy.diff(x) for x in eq.q])(Q)
    assert_allclose(slope, G, atol=1e-9)
    exec(balanced.export(format="numpy", functions=["gravity"]), module)
    assert_allclose(module["gravity"](Q), G, atol=1e-9)


def test_a_hold_holds_and_a_flow_falls_at_half_the_gravity(balanced):
    hold = taming.GravityCompensationController(balanced.compile())
    for simulated in (None, UR5.replace(name="a copy")):
        run = balanced.run(hold, "builtin", q0=Q, duration=0.3, simulated=simulated)
        assert abs(run.q - Q).max() < 1e-10
    flow = taming.from_robot(balanced.compile())
    qdd = np.linalg.solve(HALF_GRAVITY.mass_matrix(Q), -HALF_GRAVITY.inverse(Q, QD, 0 * Q))
    assert_allclose(flow.rate(0.0, [*Q, *QD], {})[6:], qdd, rtol=1e-8)


@pytest.mark.parametrize("simulator", ["pybullet", "mujoco"])
def test_a_force_element_acts_in_the_engines(simulator):
    workflow = taming.WorkflowFacade(UR5, forces=[Counterweights()])
    run = workflow.run(
        lambda state, goal: HALF_GRAVITY.gravity(state.q), simulator, q0=Q, duration=0.3
    )
    assert abs(run.q - Q).max() < 1e-8


def test_a_spring_to_a_point_acts_through_the_jacobian():
    dyn, oracle = taming.WorkflowFacade(UR5, forces=[Tether()]).compile(), Oracle(UR5)
    J, p = oracle.jacobians(Q, QD, "tool0", "world")[0][3:], oracle.pose(Q, "tool0")[:3, 3]
    passive = 30 * p @ J + 1e-3 * QD * abs(QD)
    assert_allclose(dyn.passive(Q, QD), passive, atol=1e-10)
    assert_allclose(dyn.gravity(Q), oracle.gravity(Q), atol=1e-10)
    assert_allclose(dyn.inverse(Q, QD, QDD), oracle.inverse(Q, QD, QDD) + passive, atol=1e-10)
    motion = taming.integrate(taming.from_robot(dyn), [*Q, *QD], [0, 0.2])
    assert motion.energy[0] - motion.energy[1] > 1e-5 > 1e3 * motion.report.energy_error


def test_an_empty_subclass_keeps_the_fast_algorithms():
    class Same(taming.NewtonEuler):
        pass

    robot = random_robot(0, joints=12, branches=False)
    for name in ("forward", "inverse_derivatives"):
        plain, derived = (
            operation_count(Formulation(robot, dynamics=x).trace(EXPORTED[name]))
            for x in (taming.NewtonEuler(), Same())
        )
        assert derived == plain


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"generalised": lambda self, m: m.qd}, "exerts no force"),
        ({"potential": lambda self, m: m.qd[0]}, "depends on q alone"),
        ({"generalized": lambda self, m: [0]}, "one force for each of 6 joints"),
        ({"potential": lambda self, m: m.q[0] if m.q[0] > 0 else 0}, "where"),
        ({"potential": lambda self, m: 1 if m.q[0] else 0}, "where"),
    ],
)
def test_a_faulty_element_is_refused_at_once(methods, message):
    with pytest.raises(taming.InputError, match=message):
        taming.WorkflowFacade(UR5, forces=[type("Faulty", (taming.ForceElement,), methods)()])


PLANAR = taming.Robot.from_dh(
    [{"a": 1, "theta": "q", "mass": 1}, {"a": 0.5, "theta": "q", "mass": 2}], gravity=(0, -9.81, 0)
)


def planar_with(**methods):
    return taming.WorkflowFacade(PLANAR, forces=[type("Own", (taming.ForceElement,), methods)()])


def test_an_element_stays_at_its_joint_when_the_coordinates_change():
    """Relative to the first link, the second has a spring, a damper and a constant torque."""
    workflow = planar_with(
        potential=lambda self, m: 2.5 * m.q[1] ** 2,
        generalized=lambda self, m: [0.0, 0.5 + (-3 * m.qd)[1]],
    )
    eq = workflow.equations().in_coordinates(a="q1", b="q1 + q2 - 1")
    F = sympy.lambdify([eq.q, eq.qd], eq.F)([0.1, 0.4], [1.0, 3.0]).ravel()
    torque = 5 * (0.4 - 0.1 + 1) + 3 * (3.0 - 1.0) - 0.5
    assert_allclose(F, [-torque, torque], atol=1e-12)


@pytest.mark.parametrize(
    "methods",
    [
        {"potential": lambda self, m: taming.math.where(m.q[0] > 1, 0.4 * (m.q[0] - 1) ** 2.5, 0)},
        {"potential": lambda self, m: 0.4 * np.maximum(m.q[0] - 1, 0) ** 2.5},
        {"generalized": lambda self, m: [-(np.maximum(m.q[0] - 1, 0) ** 1.5), 0]},
    ],
)
@pytest.mark.parametrize(("q", "force", "slope"), [(0.3, 0, 0), (1.25, 0.125, 0.75)])
def test_a_hertz_end_stop_is_finite_on_both_sides(methods, q, force, slope):
    dyn, state = planar_with(**methods).compile(), ([q, 0], [0, 0], [0, 0])
    assert_allclose(dyn.passive(*state[:2]), [force, 0], atol=1e-14)
    added = dyn.inverse_derivatives(*state).by_q - PLANAR.compile().inverse_derivatives(*state).by_q
    assert_allclose(added, [[slope, 0], [0, 0]], atol=1e-12)


def test_a_later_change_to_an_element_has_no_effect():
    spring = type("Spring", (taming.ForceElement,), {"potential": lambda s, m: s.k * m.q[0]})()
    spring.k = 5
    dyn = taming.WorkflowFacade(PLANAR, forces=[spring]).compile()
    spring.k = 50
    assert_allclose(dyn.passive([0, 0], [0, 0]), [5, 0])


def test_a_force_may_act_in_the_simulator_alone():
    pushed = planar_with(generalized=lambda self, m: [0, 2.0]).compile()
    workflow = taming.WorkflowFacade(PLANAR)
    hold = taming.GravityCompensationController(workflow.compile())
    run = workflow.run(hold, "builtin", q0=0.3, duration=1e-3, simulated=pushed)
    assert_allclose(Oracle(PLANAR).mass_matrix(run.q[0]) @ run.qd[1] / 1e-3, [0, 2], atol=1e-10)


def test_a_strategy_that_contradicts_itself_and_a_file_without_the_forces_are_warned_of():
    class OnlyGravity(taming.NewtonEuler):
        def gravity(self, mechanism):
            return [0, super().gravity(mechanism)[1]]

    with pytest.warns(taming.ModelWarning, match="OnlyGravity.gravity differs"):
        dyn = taming.WorkflowFacade(PLANAR, dynamics=OnlyGravity()).compile()
    with pytest.warns(taming.ModelWarning, match="links' weight alone"):
        assert dyn.potential_energy([1, 1]) == PLANAR.compile().potential_energy([1, 1])
    with pytest.warns(taming.ModelWarning, match="no place for force elements"):
        taming.WorkflowFacade(PLANAR, forces=[Counterweights()]).export(format="urdf")
