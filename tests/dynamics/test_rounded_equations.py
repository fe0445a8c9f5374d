import re

import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import taming
from taming.cli.main import app
from tests.robots import Oracle, random_robot


def torques(eq, q, qd, qdd):
    terms = eq.M * sympy.Matrix(eq.qdd) + eq.C * sympy.Matrix(eq.qd) + eq.G + eq.F
    function = sympy.lambdify([eq.q, eq.qd, eq.qdd], list(terms), "math", docstring_limit=0)
    return np.array([function(*state) for state in zip(q, qd, qdd, strict=True)], dtype=float)


def small_arm(tilt=0.0, scale=1.0):
    rows = [{"alpha": "pi/2", "d": 0.3}, {"alpha": tilt, "a": 0.4}, {"beta": tilt, "a": 0.3}]
    inertia = tuple(scale * np.array([0.02, 0, 0, 0.03, 0, 0.04]))
    return taming.Robot.from_dh([row | {"mass": 2 * scale, "inertia": inertia} for row in rows])


@pytest.mark.parametrize("seed", range(3))
def test_the_bound_holds_against_pinocchio_and_is_not_idle(seed):
    robot = random_robot(seed, joints=3)
    eq, oracle = robot.equations().rounded(0.02), Oracle(robot)
    q, qd, qdd = np.random.default_rng(seed).uniform(-1, 1, (3, 300, 3)) * [[[3]], [[2]], [[5]]]
    exact = [oracle.inverse(*state) for state in zip(q, qd, qdd, strict=True)]
    error, bound = abs(torques(eq, q, qd, qdd) - exact).max(axis=0), eq.torque_error(2, 5, 3)
    assert (error <= bound + 1e-12).all()
    assert error.max() > bound.max() / 10


def test_the_bound_is_the_sum_of_what_is_left_out():
    rows = [{"a": 0.01, "mass": 2}]
    eq = taming.Robot.from_dh(rows, gravity=(0, -10, 0)).with_drives(viscous=0.05).equations()
    assert eq.rounded(1.9e-4).torque_error(7, 3) == 0
    assert_allclose(eq.rounded(2.1e-4).torque_error(7, 3), [2e-4 * 3])
    assert_allclose(eq.rounded(0.21).torque_error(7, 3), [2e-4 * 3 + 0.05 * 7 + 0.2])
    assert eq.torque_error() == 0
    assert "at most 0.21 N m at rest, and 0.26 N m in motion" in eq.rounded(0.21).text()
    assert "q1 with no inertia" in eq.rounded(2.1e-4).latex()
    assert "no inertia" not in eq.rounded(1.9e-4).text()
    with pytest.raises(taming.InputError, match="tolerance"):
        eq.rounded(-1)


def test_axes_that_are_nearly_parallel_give_the_equations_of_parallel_ones():
    ideal, noisy = small_arm().equations(), small_arm(tilt=2e-8).equations()
    assert len(noisy.text()) > 3 * len(ideal.text())
    short = noisy.rounded()
    for name in ("M", "C", "G"):
        assert str(getattr(short, name).evalf(5)) == str(getattr(ideal, name).evalf(5))
    assert 0 < short.torque_error().max() < 1e-6
    assert short.regressor() == noisy.regressor()
    assert short.in_coordinates(a="q1", b="q2", c="q2 + q3").tolerance == short.tolerance == 1e-5


def test_the_default_tolerance_leaves_a_light_robot_whole():
    eq = small_arm(scale=1e-6).equations()
    assert eq.rounded().torque_error().max() == 0
    assert eq.rounded(1e-5).M.is_zero_matrix


def test_symbols_stay_and_are_named_in_the_statement():
    eq = small_arm(tilt=2e-8).with_payload("link_3", "m").equations().rounded()
    assert eq.G.has(sympy.Symbol("m"))
    assert "every symbol up to 1" in eq.text()


def test_the_command_rounds_a_scene_s_robot_unless_told_not_to(ur5_scene):
    def printed(*arguments):
        return CliRunner().invoke(app, ["equations", *arguments], catch_exceptions=False).stdout

    scene = "coppeliasim:/UR5", "--address", ur5_scene.address
    short, exact = printed(*scene), printed(*scene, "--tolerance", "0")
    assert float(re.search(r"below 1e-05 .* and (\S+) N m in motion", short)[1]) < 1e-3
    assert not re.search(r"\de-(0[6-9]|1\d)\*", short)
    assert re.search(r"\de-(0[6-9]|1\d)\*", exact)
    assert "differ from the exact" not in exact + printed("ur5")
    assert "differ from the exact" in printed("ur5", "--tolerance", "1e-3")
