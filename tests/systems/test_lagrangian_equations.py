"""A Lagrangian's equations in symbols, and a robot's, against textbooks and the compiled flow."""

import pickle

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose
from sympy.physics.mechanics import dynamicsymbols

import taming
from taming.algebra.exact.tidying import tidy
from taming.errors import SingularMassError, TooLargeError
from tests.robots import random_robot

g, m, k, length = sp.symbols("g m k l", positive=True)
SPRING = "m*(r_dot^2 + r^2*theta_dot^2)/2 - k*(r - l)^2/2 + m*g*r*cos(theta)"
# Time in the mass, a term linear in the speeds, a kink, and drag.
AWKWARD = "exp(t/5)*(2 + cos(y))*x_dot^2/2 + y_dot^2 + x*x_dot*y_dot/3 + b*t*x*y_dot - abs(x - y)^3"
FORCES = ["-b*x_dot*abs(x_dot)", "tanh(x)*sin(t)"]


def chain(n):
    """Equal pendulums, written as a student would: from the bobs' coordinates."""
    angles, x, y, L = dynamicsymbols(f"theta1:{n + 1}"), 0, 0, 0
    for angle in angles:
        x, y = x + length * sp.sin(angle), y - length * sp.cos(angle)
        L += m * (x.diff("t") ** 2 + y.diff("t") ** 2) / 2 - m * g * y
    return taming.from_lagrangian(L, angles)


def robot_chain():
    rows = [{"a": "l", "theta": theta, "mass": "m"} for theta in ("q - pi/2", "q")]
    eq = taming.Robot.from_dh(rows, gravity=(0, "-g", 0)).equations()
    return eq.in_coordinates(theta1="q1", theta2="q1 + q2")


def numbers(matrix, values):
    matrix = sp.Matrix(matrix)
    return np.array(matrix.xreplace({x: values[x.name] for x in matrix.free_symbols}), dtype=float)


def test_the_double_pendulum_has_the_textbook_s_terms_in_the_user_s_own_symbols():
    eq = chain(2).equations()
    (a, b), (a_dot, b_dot), J = eq.q, eq.qd, m * length**2
    assert sp.Matrix([[2 * J, J * sp.cos(a - b)], [J * sp.cos(a - b), J]]) == eq.M
    assert sp.Matrix([[0, b_dot], [-a_dot, 0]]) * J * sp.sin(a - b) == eq.C
    assert sp.Matrix([2 * sp.sin(a), sp.sin(b)]) * m * g * length == eq.G
    assert tidy(eq.kinetic_energy - eq.potential_energy - eq.L) == 0


@pytest.mark.parametrize("build", [lambda: chain(2).equations(), robot_chain])
def test_the_double_pendulum_has_the_textbook_s_modes(build):
    modes, root = build().normal_modes(), sp.sqrt(2)
    assert [str(x) for x in modes.squares] == ["g*(2 - sqrt(2))/l", "g*(sqrt(2) + 2)/l"]
    assert modes.shapes == sp.Matrix([[1, 1], [root, -root]])
    upright = build().normal_modes(["pi", np.pi], {"g": 9.81, length: 2, "m": 3})
    expected = [-4.905 * (2 + 2**0.5), -4.905 * (2 - 2**0.5)]
    assert_allclose(np.array(upright.squares, dtype=float), expected)


def test_three_equal_pendulums_swing_at_the_zeros_of_laguerre_s_polynomial():
    squares = chain(3).equations().normal_modes().squares
    assert_allclose([float(x * length / g) for x in squares], np.polynomial.laguerre.laggauss(3)[0])


def test_a_ring_of_masses_has_a_free_mode_and_a_double_one():
    L = "m*(a_dot^2 + b_dot^2 + c_dot^2)/2 - k*((a - b)^2 + (b - c)^2 + (c - a)^2)/2"
    linear = taming.from_lagrangian(L, ["a", "b", "c"]).equations().linearize()
    modes = linear.normal_modes()
    assert str(modes.frequencies) == "(0, sqrt(3)*sqrt(k/m), sqrt(3)*sqrt(k/m))"
    assert modes.shapes.det() != 0
    assert linear.K * modes.shapes == linear.M * modes.shapes * sp.diag(*modes.squares)


def test_modes_with_roots_solve_the_eigenproblem():
    L = "a*x_dot^2 + b*y_dot^2 + c*x_dot*y_dot - x^2 - 3*(x - y)^2"
    linear = taming.from_lagrangian(L, ["x", "y"]).equations().linearize()
    modes = linear.normal_modes()
    residual = linear.K * modes.shapes - linear.M * modes.shapes * sp.diag(*modes.squares)
    assert_allclose(numbers(residual, {"a": 1.3, "b": 0.7, "c": -0.4}), 0, atol=1e-12)


def test_modes_need_an_equilibrium_which_may_be_in_symbols():
    eq = taming.from_lagrangian(SPRING, ["r", "theta"]).equations()
    assert {str(x) for x in eq.normal_modes({"r": "l + m*g/k"}).squares} == {
        "g*k/(g*m + k*l)",
        "k/m",
    }
    values = {"m": 1, "g": 9.81, "k": 70, "l": 1}
    assert float(eq.normal_modes([1.140143, 0], values).squares[1]) == pytest.approx(70)
    for pose, given in ((["l", 0], None), ([1.1401, 0], values)):
        with pytest.raises(taming.InputError, match="no equilibrium: holding r"):
            eq.normal_modes(pose, given)


def test_the_terms_and_hamilton_s_equations_agree_with_the_compiled_flows():
    flow = taming.from_lagrangian(AWKWARD, ["x", "y"], forces=FORCES)
    canonical = taming.from_lagrangian(AWKWARD, ["x", "y"], forces=FORCES, form="hamiltonian")
    eq = flow.equations()
    solved, unsolved = eq.hamilton(), eq.hamilton(solved=False)
    for t, *y in np.random.default_rng(0).uniform(-1, 1, (3, 5)).tolist():
        at = {"t": t, "b": 0.7} | dict(zip(flow.states, y, strict=True))
        qdd = flow.rate(t, y, at)[2:]
        at |= {"x_ddot": qdd[0], "y_ddot": qdd[1]}
        terms = eq.M * sp.Matrix(eq.qdd) + eq.C * sp.Matrix(eq.qd) + eq.G + eq.F
        assert_allclose(numbers([terms, eq.torque], at), 0, atol=1e-12)

        p = flow.observables["momenta"](t, y, at)
        at |= {"p_x": p[0], "p_y": p[1]}
        expected = [*canonical.rate(t, [*y[:2], *p], at), *flow.observables["energy"](t, y, at), *p]
        for form in (solved, unsolved):
            found = numbers([*form.rates.values(), form.H, *form.momenta], at)
            assert_allclose(found.ravel(), expected, atol=1e-12)
    assert not sp.Tuple(solved.H, *solved.rates.values()).has(*eq.qd)


@pytest.mark.parametrize("seed", range(2))
def test_a_robot_s_linearisation_and_hamilton_s_equations_agree_with_its_kernels(seed):
    robot = random_robot(seed, joints=3).with_drives(viscous=0.3, stiffness=2, rotor_inertia=0.1)
    eq, dyn = robot.equations(), robot.compile()
    q, qd, tau = np.random.default_rng(seed).uniform(-1, 1, (3, 3))
    linear = eq.linearize(q)
    held = numbers(linear.tau, {}).ravel()
    slopes = dyn.forward_derivatives(q, 0 * q, held)
    assert_allclose(dyn.forward(q, 0 * q, held), 0, atol=1e-10)
    assert_allclose(numbers(linear.A, {})[3:], np.hstack([slopes.by_q, slopes.by_qd]), atol=1e-9)
    assert_allclose(numbers(linear.B, {}), np.vstack([0 * np.eye(3), slopes.by_tau]), atol=1e-9)
    squares = np.array(linear.normal_modes().squares, dtype=float)
    assert_allclose(squares, np.sort(np.linalg.eigvals(-slopes.by_q).real), atol=1e-9)

    def momenta(h):
        return dyn.mass_matrix(q + h * qd) @ (qd + h * dyn.forward(q, qd, tau))

    expected = [*qd, *(momenta(1e-6) - momenta(-1e-6)) / 2e-6]
    for form in (eq.hamilton(), eq.hamilton(solved=False)):
        symbols, values = [*eq.q, *eq.qd, *eq.tau, *form.p], [*q, *qd, *tau, *momenta(0)]
        at = dict(zip(map(str, symbols), values, strict=True))
        assert_allclose(numbers([*form.rates.values()], at).ravel(), expected, atol=1e-7)
        assert_allclose(numbers([form.H], at), dyn.kinetic_energy(q, qd) + dyn.potential_energy(q))


def test_a_system_without_numbers_runs_once_it_has_them():
    system = pickle.loads(pickle.dumps(chain(2)))
    y0, values = [1, 2, 0, 0], {"m": 1, "l": 1, "g": 9.81}
    expected = taming.integrate(taming.double_pendulum(), y0, [1]).final
    assert system.angles == ("theta1", "theta2")
    assert_allclose(taming.integrate(system, y0, [1], parameters=values).final, expected)
    some = system.with_parameters(m=1, l=1)
    assert_allclose(taming.integrate(some.with_parameters(g=9.81), y0, [1]).final, expected)
    for use in (
        lambda: taming.integrate(some, y0, [1]),
        lambda: taming.lyapunov(some, y0, 1),
        lambda: taming.energy_starts(some, 1.0, 3),
        lambda: some.stroboscopic(1.0),
    ):
        with pytest.raises(taming.InputError, match="no value for g"):
            use()


def equations(L, coordinates=("x",), **more):
    return taming.from_lagrangian(L, coordinates, **more).equations()


MAGNETIC = "(x_dot^2 + y_dot^2 - x^2 - y^2)/2 + B*x*y_dot"


@pytest.mark.parametrize(
    ("ask", "error", "words"),
    [
        (lambda: equations("x_dot^2 - k*x", parameters={}), taming.InputError, "'k' is neither"),
        (lambda: equations("-sqrt(1 - x_dot^2)").C, taming.InputError, "not quadratic"),
        (lambda: equations("x_dot^2 + abs(x_dot)").hamilton(), taming.InputError, "not quadratic"),
        (lambda: equations("x_dot^2 - p_x*x").hamilton(), taming.InputError, "p_x is the name"),
        (lambda: equations("x_dot^2 - 1/x").linearize(), taming.InputError, "no finite slope"),
        (
            lambda: equations("x_dot^2", forces=["-sign(x_dot)"]).linearize(),
            taming.InputError,
            "dry",
        ),
        (lambda: equations("x_dot^2 - cos(t)*x^2").normal_modes(), taming.InputError, "time"),
        (lambda: equations(MAGNETIC, ["x", "y"]).normal_modes(), taming.InputError, "Gyroscopic"),
        (lambda: equations("x_dot^2").linearize([0, 0]), taming.InputError, "each of x"),
        (lambda: equations("k*x_dot^2").linearize(0, {"c": 1}), taming.InputError, "No parameter"),
        (lambda: equations("x^2*x_dot^2 - x^2").normal_modes(), SingularMassError, "no inverse"),
        (lambda: taming.load("ur5").equations().hamilton(), TooLargeError, "solved=False"),
    ],
)
def test_what_has_no_answer_says_why(ask, error, words):
    with pytest.raises(error, match=words):
        ask()


def test_an_equilibrium_is_judged_at_the_system_s_own_scale():
    morse = equations("m*x_dot^2/2 - D*(1 - exp(-a*(x - r)))^2")
    atom = {"m": 1.6e-27, "D": 7e-19, "a": 2e10, "r": 7.4e-11}
    assert float(morse.normal_modes(7.4e-11, atom).squares[0]) == pytest.approx(3.5e29)
    with pytest.raises(taming.InputError, match="no equilibrium"):
        morse.normal_modes(7.5e-11, atom)


def test_a_spring_beyond_a_gap_counts_only_in_contact():
    K = equations("x_dot^2/2 - k*max(x - d, 0)^2/2").linearize().K
    assert [numbers(K, {"k": 3, "d": d}).item() for d in (1, -1)] == [0, 3]


def test_a_magnetic_field_splits_the_frequencies_of_the_state_matrix():
    A = equations(MAGNETIC, ["x", "y"]).linearize(parameters={"B": 1.5}).A
    assert_allclose(np.sort(np.linalg.eigvals(numbers(A, {})).imag), [-2, -0.5, 0.5, 2])


def test_text_and_latex_show_each_part():
    eq = equations(SPRING, ["r", "theta"], forces=[0, "-b*theta_dot"])
    assert "M_22 = m*r**2\n" in eq.text()
    assert "F_2 = b*theta_dot\n" in eq.text()
    assert r"m r^{2} \ddot{\theta}" in eq._repr_latex_()
    assert "theta_dot = p_theta/(m*r**2)\n" in eq.hamilton().text()
    assert r"\dot{p}_{\theta} &=" in eq.hamilton().latex()
    assert "D_22 = b\n" in eq.linearize([1, 0]).text()
    assert r"\omega_{1}^{2} &=" in chain(2).equations().normal_modes().latex()
    assert "x_ddot" in equations("-sqrt(1 - x_dot^2)").text()


def test_tidying_keeps_the_value_of_random_expressions():
    rng, (x, y, a) = np.random.default_rng(0), sp.symbols("x y a")
    leaves = [a, 1 / a, sp.sqrt(2 + x), sp.Rational(7, 5), sp.Float(0.3), sp.tan(x)]
    angles = x, y, x - y, 2 * x + sp.pi / 3, 7 * y, 1 - a * x, x / 2, 0.3 * y
    leaves += [wave(angle) for wave in (sp.sin, sp.cos) for angle in angles]
    at = {x: 0.4, y: -1.1, a: 0.8}
    for _ in range(60):
        p, q, r, s = (leaves[i] for i in rng.integers(len(leaves), size=4))
        expression = sp.expand((p + q * r) ** 2 + s * p * (sp.sin(x) ** 2 + sp.cos(x) ** 2))
        assert float(tidy(expression).subs(at)) == pytest.approx(float(expression.subs(at)))
    assert tidy(huge := sum(sp.symbols("b:9")) ** 30) == huge
