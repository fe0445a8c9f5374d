import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose
from sympy import cos, sin

import taming
from tests.robots import CASES, EXPECTED, PAIRS, Oracle, load_quietly, random_robot

g, l1, l2, m1, m2 = sympy.symbols("g l_1 l_2 m_1 m_2")


def pendulum(n):
    rows = [(0, f"l_{i}", 0, "q - pi/2" if i == 1 else "q") for i in range(1, n + 1)]
    robot = taming.Robot.from_dh(rows, gravity=(0, "-g", 0))
    return robot.bind({name: 0 for name in robot.parameters if name[0] in "cI"})


def absolute(eq):
    return eq.in_coordinates({f"theta{i + 1}": sum(eq.q[: i + 1]) for i in range(len(eq.q))})


def numeric(eq, matrix, q, qd=(), qdd=()):
    values = [
        *zip(eq.q, q, strict=True),
        *zip(eq.qd, qd, strict=False),
        *zip(eq.qdd, qdd, strict=False),
    ]
    return np.array(matrix.xreplace({k: sympy.Float(v) for k, v in values}), dtype=float)


def assert_matches_pinocchio(eq, robot):
    q, qd = np.random.default_rng(0).uniform(-2, 2, (2, len(eq.q)))
    oracle = Oracle(robot)
    assert_allclose(numeric(eq, eq.M, q), oracle.mass_matrix(q), rtol=0, atol=1e-9)
    assert_allclose(numeric(eq, eq.C, q, qd), oracle.coriolis_matrix(q, qd), rtol=0, atol=1e-9)
    assert_allclose(numeric(eq, eq.G, q).ravel(), oracle.gravity(q), rtol=0, atol=1e-9)


@pytest.mark.parametrize("pair", PAIRS, ids="-".join)
def test_the_ur5_agrees_with_pinocchio_and_folds_its_parallel_joints(pair):
    eq = taming.WorkflowFacade(taming.load("ur5"), *pair).equations()
    assert_matches_pinocchio(eq, eq.robot)
    _, q2, q3, q4, _, _ = eq.q
    assert len(eq.G[1].args) == 4
    assert eq.G[1].has(cos(q2 + q3)) and eq.G[1].has(sin(q2 + q3 + q4))


@pytest.mark.parametrize("source", [*EXPECTED, *range(8)])
def test_awkward_robots_agree_with_pinocchio(source):
    robot = (
        random_robot(source, 3, mimic=source % 2)
        if source in range(8)
        else load_quietly(CASES / source)
    )
    pair = PAIRS[[*EXPECTED, *range(8)].index(source) % 4]
    assert_matches_pinocchio(taming.WorkflowFacade(robot, *pair).equations(), robot)


@pytest.mark.parametrize("name", ["oblique-axes.urdf", "mimic-gripper.urdf"])
def test_lagrange_and_newton_euler_agree_exactly(name):
    a, b = (taming.WorkflowFacade(taming.load(CASES / name), *p).equations() for p in PAIRS[:2])
    assert (a.M, a.C, a.G, a.torque) == (b.M, b.C, b.G, b.torque)


@pytest.mark.parametrize("pair", PAIRS, ids="-".join)
def test_the_double_pendulum_reads_as_in_a_textbook(pair):
    eq = taming.WorkflowFacade(pendulum(2), *pair).equations()
    q1, q2 = eq.q
    tip = [l1 * sin(q1) + l2 * sin(q1 + q2), -l1 * cos(q1) - l2 * cos(q1 + q2)]
    assert list(eq.pose("link_2")[:2, 3]) == tip
    assert eq.jacobian("link_2")[3:5, :] == sympy.Matrix(tip).jacobian(eq.q)
    eq = absolute(eq)
    (a, b), (ad, bd), (add, bdd) = eq.q, eq.qd, eq.qdd
    first = [
        (m1 + m2) * l1 * add,
        m2 * l2 * bdd * cos(a - b),
        m2 * l2 * bd**2 * sin(a - b),
        (m1 + m2) * g * sin(a),
    ]
    second = [l1 * add * cos(a - b), l2 * bdd, -l1 * ad**2 * sin(a - b), g * sin(b)]
    assert eq.torque[0] == sum(l1 * term for term in first)
    assert eq.torque[1] == sum(m2 * l2 * term for term in second)


def test_ten_links_give_the_general_formula():
    eq = absolute(taming.WorkflowFacade(pendulum(10)).equations())
    l, m, th = sympy.symbols("l_1:11"), sympy.symbols("m_1:11"), eq.q
    for i in range(10):
        assert eq.G[i] == g * l[i] * sum(m[i:]) * sin(th[i])
        for j in range(10):
            shared = l[i] * l[j] * sum(m[max(i, j) :])
            assert eq.M[i, j] == shared * cos(th[i] - th[j])
            assert eq.C[i, j] == shared * sin(th[i] - th[j]) * eq.qd[j]


@pytest.mark.parametrize("pair", PAIRS, ids="-".join)
def test_ten_links_with_every_symbol_are_within_the_limit(pair):
    robot = taming.Robot.from_dh([(0, f"l_{i}", 0, "q") for i in range(1, 11)])
    m, l, x, y, I = sympy.symbols("m_10 l_10 cx_10 cy_10 Izz_10")
    eq = taming.WorkflowFacade(robot, *pair).equations()
    assert eq.G.is_zero_matrix
    if pair == PAIRS[0]:
        assert eq.M[9, 9] == (I + m * ((l + x) ** 2 + y**2)).expand()


def test_energies_springs_and_dampers_obey_lagrange_s_equation():
    robot = pendulum(2).with_drives(
        rotor_inertia="J", viscous="b", stiffness="k", rest="r", coulomb="f"
    )
    eq = absolute(taming.WorkflowFacade(robot).equations())
    q, qd, qdd = map(sympy.Matrix, (eq.q, eq.qd, eq.qdd))
    L = sympy.Matrix([eq.kinetic_energy - eq.potential_energy])
    p = L.jacobian(qd).T
    joints = eq.joint_positions.jacobian(q)
    friction = joints.T * (joints * qd).applyfunc(
        lambda v: v * sympy.Symbol("b") + sympy.sign(v) * sympy.Symbol("f")
    )
    lagrange = p.jacobian(q) * qd + p.jacobian(qd) * qdd - L.jacobian(q).T + friction
    for ours in (eq.torque, eq.M * qdd + eq.C * qd + eq.G + eq.F):
        assert sympy.simplify((ours - lagrange).expand()).is_zero_matrix


def test_old_coordinates_may_be_given_in_new_ones_with_offsets():
    eq = taming.WorkflowFacade(pendulum(2)).equations()
    a, b = sympy.symbols("a b")
    one = eq.in_coordinates({eq.q[0]: a + sympy.pi / 2, eq.q[1]: b - a})
    other = eq.in_coordinates(a="q1 - pi/2", b="q1 + q2 - pi/2")
    assert one.torque == other.torque
    assert one.G[1] == g * l2 * m2 * cos(b)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"a": "q1", "b": "sin(q2)"}, "linear"),
        ({"a": "q1", "b": "2*q1"}, "undone"),
        ({"a": "q1"}, "undone"),
        ({"a": "q1", "b": "q3"}, "q3"),
        ({"a": "q1", "adot": "q2"}, "plain name"),
        ({"g": "q1", "b": "q2"}, "plain name"),
    ],
)
def test_a_bad_change_of_coordinates_says_why(change, words):
    with pytest.raises(taming.InputError, match=words):
        taming.WorkflowFacade(pendulum(2)).equations().in_coordinates(change)


@pytest.mark.parametrize("convention", ["standard", "modified"])
@pytest.mark.parametrize("kinematics", ["poe", "dh"])
def test_symbols_may_stand_anywhere(kinematics, convention):
    rows = [
        {
            "alpha": "gamma + pi/2",
            "a": "sqrt(E)*log(N)",
            "d": "S/lambda",
            "theta": "q + I",
            "mass": "N",
        },
        {"alpha": 0.3, "a": "E^2/3", "d": "q - S", "theta": "2*I", "mass": "exp(S)*cos(gamma)"},
    ]
    robot = taming.Robot.from_dh(rows, convention=convention, gravity=("S", 0, "-9.81"))
    values = {"gamma": 0.4, "E": 0.7, "S": 0.2, "lambda": 1.5, "I": -0.8, "N": 2.0}
    eq = taming.WorkflowFacade(robot, kinematics).equations()
    bound = eq.torque.subs({sympy.Symbol(name): value for name, value in values.items()})
    state = np.random.default_rng(0).uniform(-2, 2, (3, 2))
    assert_allclose(numeric(eq, bound, *state).ravel(), Oracle(robot.bind(values)).inverse(*state))


def test_a_spherical_pendulum_has_a_squared_sine():
    rows = [
        {"alpha": "pi/2", "theta": "q", "mass": 0},
        {"a": "l_1", "theta": "q - pi/2", "mass": "m_1"},
    ]
    eq = taming.WorkflowFacade(taming.Robot.from_dh(rows)).equations()
    assert eq.M[0, 0] == m1 * l1**2 * sin(eq.q[1]) ** 2


def test_rounding_residue_is_left_out():
    rows = [{"alpha": "pi/4", "type": "fixed"}] * 2 + [{"a": 0.5, "mass": 2}]
    eq = taming.WorkflowFacade(taming.Robot.from_dh(rows, gravity=(0, 9.81, 0))).equations()
    assert eq.G.is_zero_matrix


def test_a_tiny_robot_is_not_taken_for_residue():
    eq = taming.WorkflowFacade(taming.Robot.from_dh([{"a": 5e-8, "mass": "m_1"}])).equations()
    assert float(eq.M[0] / m1) == pytest.approx(2.5e-15, rel=1e-12, abs=0)


def test_expressions_are_those_that_sympy_itself_would_build():
    def rebuilt(x):
        return x.func(*map(rebuilt, x.args)) if x.args else x

    for robot in (taming.load("ur5"), pendulum(3)):
        eq = taming.WorkflowFacade(robot).equations()
        assert all(rebuilt(x) == x for x in (*eq.M, *eq.C, *eq.torque))


def test_the_regressor_times_the_parameters_is_the_torque():
    eq = taming.WorkflowFacade(pendulum(2).with_drives(coulomb="f")).equations()
    Y, theta = eq.regressor(["coulomb"]), eq.standard_parameters(["coulomb"])
    assert (Y * theta - eq.torque).expand().is_zero_matrix


def test_a_closed_form_past_the_limit_stops_at_once():
    with pytest.raises(taming.TooLargeError, match=r"2,000 terms.*compile\(\)"):
        taming.WorkflowFacade(random_robot(0, 40, branches=False)).equations(max_terms=2000)


def test_equations_render_in_jupyter():
    eq = taming.WorkflowFacade(pendulum(2)).equations()
    assert r"\ddot{q}_{1}" in eq._repr_latex_()
    assert r"\dot{q}_{2}" in eq.C._repr_latex_()
