import numpy as np
import pytest
from numpy.testing import assert_allclose

from taming.analysis.orbits.branches import switch_branch
from taming.analysis.orbits.curves import bifurcation_curve
from taming.analysis.orbits.flows.equilibria import continue_equilibrium, equilibria
from taming.errors import InputError
from taming.systems.builders.symbolic import from_equations, from_lagrangian
from taming.systems.catalog.classics import henon, lorenz
from taming.systems.catalog.pendulums import double_pendulum, driven_pendulum
from tests.analysis.orbits.models import LORENZ_BOX


def line(rate, p):
    return from_equations({"x": rate}, parameters={"p": p})


def found(branch):
    return [(point.kind, point.value) for point in branch.bifurcations]


def test_lorenz_has_three_equilibria_with_the_textbook_eigenvalues():
    left, origin, right = equilibria(lorenz(), LORENZ_BOX)
    assert_allclose([left.state, right.state], [[-(72**0.5)] * 2 + [27], [72**0.5] * 2 + [27]])
    assert_allclose(origin.eigenvalues, [(1201**0.5 - 11) / 2, -8 / 3, -(1201**0.5 + 11) / 2])
    assert_allclose(np.poly(right.eigenvalues), [1, 41 / 3, 304 / 3, 1440])
    assert [x.stable for x in equilibria(lorenz(rho=20), LORENZ_BOX)] == [True, False, True]


def test_lorenz_has_its_pitchfork_and_its_hopf_points():
    _, origin, right = equilibria(lorenz(), LORENZ_BOX)
    (fork,) = continue_equilibrium(origin, "rho", (0, 30)).bifurcations
    hopf = ("hopf", pytest.approx(470 / 19, abs=1e-9))
    for branch in switch_branch(fork, (0, 30)), continue_equilibrium(right, "rho", (0, 30)):
        assert found(branch) == [hopf, ("branch point", pytest.approx(1, abs=1e-9)), hopf]
        assert_allclose(branch.states[:, 0] ** 2, 8 / 3 * (branch.values - 1), atol=1e-8)
        inside = (branch.values > 1 + 1e-8) & (branch.values < 470 / 19 - 1e-8)
        assert list(branch.stable) == list(inside)
        assert {x.stability for x in branch.bifurcations} == {"neutral"}
        assert abs(branch.hopf_points[0].eigenvalues[0]) ** 2 == pytest.approx(8 / 3 * 660 / 19)


@pytest.mark.parametrize("pace", [1e-9, 1, 1e9])
def test_a_hysteresis_has_two_folds_on_any_time_scale(pace):
    points = equilibria(line(f"{pace}*(p + x - x^3)", 0), (-2, 2))
    assert [x.stability for x in points] == ["stable", "unstable", "stable"]
    branch = continue_equilibrium(points[1], "p", (-1, 1))
    assert_allclose(sorted(x.value for x in branch.folds), np.array([-2, 2]) / 27**0.5, atol=1e-12)
    assert len(branch.bifurcations) == 2
    assert_allclose(branch.eigenvalues[:, 0] / pace, 1 - 3 * branch.states[:, 0] ** 2, atol=1e-12)
    with pytest.raises(InputError, match="bifurcations of a map"):
        bifurcation_curve(branch.folds[0], {"p": (-1, 1), "q": (0, 1)})


@pytest.mark.parametrize("slope", [0.05, -3, 20])
def test_a_crossing_branch_is_found_at_any_angle(slope):
    (rest,) = equilibria(line(f"(x - p^2)*({slope}*p + 2*p^2 - x)", 1), (0.99, 1.01))
    branch = continue_equilibrium(rest, "p", (-0.04, 1))
    other = switch_branch(branch.branch_points[0], (-0.04, 0.5))
    assert_allclose(other.states[:, 0], slope * other.values + 2 * other.values**2, atol=1e-8)
    assert sorted(other.values[[0, -1]]) == [-0.04, 0.5]


def test_a_predator_invades_at_a_branch_point_where_its_own_rate_vanishes():
    rates = {"x": "x*(1 - x/K) - x*y/(1 + x)", "y": "y*(2*x/(1 + x) - 1)"}
    _, both, _ = equilibria(from_equations(rates, parameters={"K": 2}), [(0, 5)] * 2)
    branch = continue_equilibrium(both, "K", (0.5, 6))
    assert found(branch) == [("branch point", pytest.approx(1)), ("hopf", pytest.approx(3))]
    prey = switch_branch(branch.branch_points[0], (0.5, 6))
    assert_allclose(prey.states, prey.values[:, None] * [1, 0], atol=1e-9)
    assert list(prey.stable) == list(prey.values < 1 - 1e-9) and np.ptp(prey.values) == 5.5


def test_a_bead_on_a_hoop_has_centres_a_pitchfork_and_no_hopf_point():
    hoop = from_lagrangian("q_dot^2/2 + (w*sin(q))^2/2 + cos(q)", ["q"], parameters={"w": 0.5})
    top, bottom = equilibria(hoop, [(-np.pi, np.pi), (-1, 1)])
    assert (top.stability, bottom.stability, bottom.stable) == ("unstable", "neutral", False)
    branch = continue_equilibrium(bottom, "w", (0, 3))
    assert found(branch) == [("branch point", pytest.approx(1, abs=1e-9))]
    raised = switch_branch(branch.bifurcations[0], (0, 3))
    assert_allclose(np.cos(raised.states[:, 0]), raised.values**-2, atol=1e-9)
    assert set(raised.stability) == {"neutral"} and len(raised.bifurcations) == 1


def test_a_double_pendulum_rests_in_four_ways():
    points = equilibria(double_pendulum(), [(-np.pi, np.pi)] * 2 + [(-1, 1)] * 2, seeds=128)
    assert sorted(x.stability for x in points) == ["neutral"] + ["unstable"] * 3


def test_a_saddle_whose_eigenvalues_cancel_is_no_hopf_point():
    saddle = from_equations({"x": "p*x", "y": "-y"}, parameters={"p": 0.5})
    assert found(continue_equilibrium(equilibria(saddle, [(-1, 1)] * 2)[0], "p", (0.1, 3))) == []


def test_a_stiff_flow_has_its_slow_eigenvalue_and_its_hopf_point():
    relax = from_equations({"x": "v", "v": "mu*(1 - x^2)*v - x"}, parameters={"mu": -1e4})
    (rest,) = equilibria(relax, [(-3, 3)] * 2)
    assert rest.stable and rest.eigenvalues[0] == pytest.approx(-1e-4)
    assert found(continue_equilibrium(rest, "mu", (-1e4, 1e4))) == [
        ("hopf", pytest.approx(0, abs=1e-8))
    ]


def test_two_equilibria_about_to_meet_are_told_apart_from_none():
    assert [x.stable for x in equilibria(line("p - (x - 1)^2", 1e-10), (-3, 3))] == [False, True]
    assert (
        equilibria(line("p - (x - 1)^2", -1e-8), (-3, 3)).note
        == "No equilibrium has x from -3 to 3."
    )


def test_a_branch_ends_where_the_rate_does():
    branch = continue_equilibrium(equilibria(line("sqrt(p) - x", 1), (0, 2))[0], "p", (-1, 2))
    assert branch.ends[0].reason == "the rate is not finite"
    assert branch.ends[0].where["p"] == pytest.approx(0, abs=1e-8)


def test_what_has_no_isolated_equilibria_is_refused_with_a_cure():
    swap = from_equations({"a": "b - k*a", "b": "k*a - b"}, parameters={"k": 2})
    family = equilibria(swap, [(0, 1)] * 2, seeds=16)
    assert "family" in family.note and {x.stability for x in family} == {"neutral"}
    for call, message in [
        (lambda: continue_equilibrium(family[1], "k", (1, 3)), "Eliminate a state"),
        (lambda: continue_equilibrium(family, "k", (1, 3)), "Take one from the list"),
        (lambda: continue_equilibrium(family[0], "k", (3, 4)), "outside the span"),
        (lambda: equilibria(driven_pendulum()), "stroboscopic"),
        (lambda: equilibria(henon()), "takes a flow"),
        (lambda: equilibria(lorenz()), "Say where to search"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
