import pickle

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from sympy.physics.mechanics import dynamicsymbols

import taming
from taming.errors import TamingError
from taming.systems.builders.symbolic import (
    from_equations,
    from_hamiltonian,
    from_lagrangian,
    from_recurrence,
)
from taming.systems.integration import integrate
from taming.systems.iteration import iterate

r, theta = dynamicsymbols("r theta")
x, v, k, g, t = sp.symbols("x v k g t")
VALUES = {k: 30, g: 9.81}
SPRING = (r.diff() ** 2 + (r * theta.diff()) ** 2 - k * (r - 1) ** 2) / 2 + g * r * sp.cos(theta)
SPRING_H = "(p_r^2 + p_theta^2/r^2 + k*(r - 1)^2)/2 - g*r*cos(theta)"


@pytest.mark.parametrize(
    "build",
    [
        lambda: from_lagrangian(SPRING, [r, theta], parameters=VALUES),
        lambda: from_lagrangian(SPRING, [r, theta], parameters=VALUES, form="hamiltonian"),
        lambda: from_hamiltonian(SPRING_H, ["r", "theta"], parameters=VALUES),
    ],
)
def test_a_spring_pendulum_moves_as_newton_says(build):
    def newton(t, z):
        return [*z[2:], *(-30 * (1 - 1 / np.hypot(*z[:2])) * z[:2] - [0, 9.81])]

    expected = solve_ivp(newton, (0, 3), [1.2, 0, 0.5, 1.2], "DOP853", rtol=1e-13, atol=1e-13)
    system = pickle.loads(pickle.dumps(build()))

    run = integrate(system, system.state([1.2, np.pi / 2], [0.5, 1.0]), [0, 3])

    length, angle = run.q[-1]
    assert_allclose(
        [length * np.sin(angle), -length * np.cos(angle)], expected.y[:2, -1], atol=1e-9
    )
    assert_allclose(run.momenta[0], [0.5, 1.44])
    assert_allclose(run.qd[0], [0.5, 1.0])
    assert system.angles == ("theta",)
    assert run.report.energy_error < 1e-9


@pytest.mark.parametrize("form", ["lagrangian", "hamiltonian"])
def test_time_and_forces_enter_the_equations(form):
    # This Lagrangian damps by itself, and the force takes the damping away again.
    L, push = sp.exp(t / 5) * (v**2 - x**2) / 2, sp.exp(t / 5) * v / 5
    system = from_lagrangian(L, [x], [v], forces=[push], positions=[[x, 0]], form=form)

    run = integrate(system, [1, 0], [4.0])

    assert_allclose(run.positions, [[[np.cos(4), 0]]], atol=1e-10)
    assert run.report.energy_error < 1e-10


def test_a_relativistic_particle_has_a_lagrangian_form_only():
    L = -sp.sqrt(1 - v**2) + x

    run = integrate(from_lagrangian(L, x, v), [0, 0], [3])

    assert_allclose(run.final, [np.sqrt(10) - 1, 3 / np.sqrt(10)])
    with pytest.raises(TamingError, match="quadratic"):
        from_lagrangian(L, x, v, form="hamiltonian")


def test_every_function_has_sympys_value():
    functions = [sp.tan, sp.cot, sp.sec, sp.csc, sp.asin, sp.acos, sp.atan, sp.exp, sp.sinh]
    functions += [sp.cosh, sp.tanh, sp.Abs, sp.sign, sp.floor, sp.Heaviside]
    pieces = sp.Piecewise((1, (x < -0.5) | (x >= 0.6)), (x, (x > 0) & (x <= 0.4)), (sp.pi, True))
    others = [sp.atan2(x, -2), sp.log(x + 2), 2**x, (x + 1) ** sp.Rational(1, 3), sp.Mod(x, 0.25)]
    images = [*(f(x) for f in functions), *others, pieces, sp.Min(x, 0.2), sp.Max(x, x**2, 0.2)]
    system = from_recurrence({x: x} | {f"y{i}": image for i, image in enumerate(images)})

    for value in (-0.7, -0.1, 0.3, 0.6):
        result = iterate(system, [value] + [0] * len(images)).final[1:]
        assert_allclose(result, [float(image.subs(x, value)) for image in images], rtol=1e-13)


def test_a_right_hand_side_may_be_sympy_or_text():
    system = from_equations({x: v, "v": "-k*x + cos(2*t)"}, parameters={"k": 1}, period="pi")

    assert_allclose(iterate(system.stroboscopic(), [0, 0]).final, [-2 / 3, 0], atol=1e-11)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: from_equations({x: -k * x}), "'k' is neither a state nor a parameter"),
        (lambda: from_equations({x: sp.besselj(0, x)}), "Cannot compile besselj"),
        (lambda: from_equations({x: sp.I * x}), "not a finite real number"),
        (lambda: from_equations({"x": "__import__('os')"}), "cannot read the expression"),
        (lambda: from_equations({x + 1: x}), "neither a symbol nor a name"),
        (lambda: from_lagrangian(v**2 - k, [x, k], [v, g]), "no kinetic energy for k"),
        (lambda: from_lagrangian(v**2, [x], [v, k]), "one of `velocities`"),
        (lambda: from_lagrangian(v**2, [x], [v], forces=[1, 2]), "one of `forces`"),
    ],
)
def test_equations_that_cannot_be_used_say_why(build, message):
    with pytest.raises(TamingError, match=message):
        build()


def test_the_symbols_that_made_a_system_stand_for_their_names_in_analyses():
    g = sp.Symbol("g")
    system = from_lagrangian(theta.diff() ** 2 / 2 + g * sp.cos(theta), [theta], parameters={g: 1})
    y0 = taming.energy_starts(system, 0, 1, bounds={theta: 0})

    section = taming.poincare(system, y0, 10, theta, value=0.5, parameters={g: 2})
    diagram = taming.bifurcation(system, g, [2], y0, section=theta, transient=0, keep=1)
    flips = taming.time_to_flip(system, [0, 3], 10, angles=[theta])

    assert_allclose(section[theta.diff()][0], np.sqrt(2 + 4 * (np.cos(0.5) - 1)))
    assert_allclose(diagram.states, [[[0, np.sqrt(2)]]], atol=1e-9)
    assert flips.report.reason == "theta flipped"


def test_a_coordinate_may_be_called_q_like_the_observable():
    system = from_hamiltonian("(p_q^2 + p_x^2 + q^2 + x^2)/2", ["q", "x"])

    assert_allclose(taming.poincare(system, [1, 0, 0, 1], 5, "q").t, [1.5 * np.pi])


@pytest.mark.parametrize(
    ("spring", "force", "angles"),
    [("0", "k*sin(x) - x_dot + cos(t)", ("x",)), ("0", "-k*x", ()), ("k*x^2/2", "0", ())],
)
def test_a_torsion_spring_makes_the_turns_differ_even_if_it_is_off_for_now(spring, force, angles):
    L = f"x_dot^2/2 + cos(x) - {spring}"

    assert from_lagrangian(L, ["x"], forces=[force], parameters={"k": 0}).angles == angles


def test_a_sweep_given_as_a_default_value_is_refused_by_name():
    with pytest.raises(TamingError, match="k must be one finite number"):
        from_lagrangian("x_dot^2/2 + k*cos(x)", ["x"], parameters={"k": np.arange(3)})
