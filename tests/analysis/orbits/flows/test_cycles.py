import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from scipy.special import ellipk

from taming.analysis.orbits.branches import switch_branch
from taming.analysis.orbits.cascade import doubling_cascade
from taming.analysis.orbits.flows.cycle_branches import continue_cycle
from taming.analysis.orbits.flows.cycles import find_cycle
from taming.analysis.orbits.flows.equilibria import continue_equilibrium, equilibria
from taming.errors import InputError
from taming.systems.builders.symbolic import from_equations, from_lagrangian
from taming.systems.catalog.classics import lorenz
from taming.systems.catalog.pendulums import driven_pendulum
from tests.analysis.orbits.models import LORENZ_BOX, henon_heiles, radial, rossler


def hopf_points(flow, span):
    (rest,) = equilibria(flow, [(-0.1, 0.1)] * len(flow.states), seeds=4)
    return continue_equilibrium(rest, "mu", span).hopf_points


def reasons(branch):
    return [end.reason for end in branch.ends]


def test_a_subcritical_hopf_point_has_the_cycles_of_its_normal_form():
    (hopf,) = hopf_points(radial("mu + s - s^2", "1 + s", mu=0.5), (-1, 1))
    branch = continue_cycle(hopf, (-1, 1))
    s = (branch.states**2).sum(1)
    assert_allclose(branch.values, s * s - s, atol=1e-10)
    assert_allclose(branch.periods, 2 * np.pi / (1 + s), rtol=1e-9)
    assert_allclose(
        branch.multipliers[:, 0], np.exp(2 * s * (1 - 2 * s) * branch.periods), rtol=1e-7
    )
    (fold,) = branch.bifurcations
    assert (fold.kind, fold.value) == ("fold", pytest.approx(-0.25, abs=1e-10))
    assert list(branch.stable) == list(s > 0.5 + 1e-6)
    assert reasons(branch) == ["hopf", "end of the range"]
    assert pickle.loads(pickle.dumps(branch)).folds[0].period == pytest.approx(4 * np.pi / 3)


def test_cycles_between_two_hopf_points_end_at_both_with_no_fold():
    flow = radial("1 - mu^2 - s", mu=0.3)
    born = switch_branch(hopf_points(flow, (-2, 2))[0], (-2, 2))
    for branch in born, continue_cycle(find_cycle(flow, [1, 0]), (-2, 2)):
        assert reasons(branch) == ["hopf", "hopf"] and branch.bifurcations == []
        assert_allclose(branch.values[[0, -1]], [-1, 1], atol=1e-5)


def test_an_isola_of_cycles_is_followed_once_round():
    flow = radial("1 - mu^2 - (s - 2)^2", "1 + 0.3*x", mu=0.3)
    loop = continue_cycle(find_cycle(flow, [1.7, 0]), (-2, 2))
    assert reasons(loop) == ["closed loop"] * 2 and loop.values[-1] == pytest.approx(0.3)
    assert_allclose([x.value for x in loop.bifurcations], [1, -1], atol=1e-9)


def test_the_lorenz_cycles_run_from_the_hopf_point_to_the_homoclinic_orbit():
    rest = equilibria(lorenz(), LORENZ_BOX)[2]
    branch = continue_cycle(continue_equilibrium(rest, "rho", (2, 30)).hopf_points[0], (1, 30))
    assert branch.periods[0] == pytest.approx(2 * np.pi / (8 / 3 * 660 / 19) ** 0.5)
    assert reasons(branch) == ["hopf", "infinite period"] and branch.bifurcations == []
    assert branch.values[-1] == pytest.approx(13.926557, abs=1e-5)
    assert set(branch.stability[3:]) == {"unstable"}
    # Liouville's formula holds though the multipliers come to lie 40 decades apart.
    assert_allclose(np.log(branch.multipliers).sum(1), -41 / 3 * branch.periods, rtol=1e-7)


def test_the_shortest_lorenz_cycle_is_the_published_one_and_that_of_scipy():
    cycle = find_cycle(lorenz(), [-13.76, -19.58, 27])
    assert cycle.period == pytest.approx(1.5586522107, abs=1e-10) and not cycle.stable

    def variational(t, u):
        x, y, z = u[:3]
        jacobian = np.array([[-10, 10, 0], [28 - z, -1, -x], [y, x, -8 / 3]])
        rate = [10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z]
        return [*rate, *(jacobian @ u[3:].reshape(3, 3)).flat]

    times, start = [*cycle.t, cycle.period], [*cycle.state, *np.eye(3).flat]
    run = solve_ivp(variational, (0, times[-1]), start, "DOP853", times, rtol=1e-12, atol=1e-12).y
    assert_allclose(run[:3].T, [*cycle.points, cycle.state], atol=1e-8)
    expected = np.sort(np.linalg.eigvals(run[3:, -1].reshape(3, 3)).real)[::-1]
    assert_allclose([cycle.multipliers[0], 1, cycle.multipliers[1]], expected, atol=1e-8)


def test_rossler_doubles_at_the_published_values():
    branch = continue_cycle(find_cycle(rossler(2.5), [1, 1, 0], transient=200), (2, 4.3))
    cascade = doubling_cascade(branch.doublings[0], (2, 4.3), 4)
    assert_allclose(cascade.values, [2.832, 3.837, 4.124, 4.187], atol=5e-4)
    periods = [find_cycle(rossler(c), [1, 1, 0], transient=900).period for c in (2.8, 2.87, 4.0)]
    assert_allclose(np.array(periods) / periods[0], [1, 2, 4], rtol=0.01)
    back = continue_cycle(find_cycle(rossler(3.2), [1, 1, 0], transient=300), (2, 3.3))
    assert reasons(back) == ["doubling", "end of the range"] and back.bifurcations == []
    assert back.values[0] == pytest.approx(cascade.values[0], abs=1e-5)


def test_van_der_pol_has_its_known_periods_whatever_the_guess():
    flow = from_equations({"x": "v", "v": "mu*(1 - x^2)*v - x"}, parameters={"mu": 1})
    for guess in None, 6.5, 20:
        assert (cycle := find_cycle(flow, [2, 0], guess)).period == pytest.approx(6.6632868593)
    assert continue_cycle(cycle, (1, 10)).periods[-1] == pytest.approx(19.07836957)


def test_a_cycle_has_its_torus_and_its_crossing_branch():
    rates = {"x": "x*(1 - x^2 - y^2) - y", "y": "y*(1 - x^2 - y^2) + x", "z": "mu*z - z^3"}
    rates |= {"u": "(mu - 0.5)*u - 0.3*v", "v": "0.3*u + (mu - 0.5)*v"}
    flow = from_equations(rates, parameters={"mu": -0.2})
    fork, torus = continue_cycle(find_cycle(flow, [1, 0, 0, 0, 0]), (-0.3, 0.7)).bifurcations
    assert (fork.kind, torus.kind) == ("branch point", "torus")
    assert_allclose([fork.value, torus.value], [0, 0.5], atol=1e-9)
    pair = switch_branch(fork, (-0.3, 0.25))
    assert_allclose(pair.states[:, 2] ** 2, pair.values, atol=1e-9)
    assert_allclose(sorted(pair.states[[0, -1], 2]), [-0.5, 0.5])


def test_a_rotation_slows_to_a_halt_at_a_saddle_node():
    phase = from_equations({"a": "w - sin(a)", "z": "-z"}, parameters={"w": 2}, angles=["a"])
    branch = continue_cycle(find_cycle(phase, [0, 0.1]), (0, 2))
    assert_allclose(branch.periods, 2 * np.pi / np.sqrt(branch.values**2 - 1), rtol=1e-6)
    assert branch.ends[0].reason == "infinite period" and branch.values[0] < 1.001


def test_a_pendulum_swings_with_the_elliptic_period_at_every_energy():
    flow = from_lagrangian("q_dot^2/2 + g*cos(q)", ["q"], parameters={"g": 1})
    cycle = find_cycle(flow, [1, 0], energy=-0.5)
    family = continue_cycle(cycle, (-2, 0.9), "energy")
    assert_allclose(family.periods, 4 * ellipk((1 + family.values) / 2), rtol=1e-9)
    assert family.values[0] < -0.9999 and set(family.stability) == {"neutral"}
    held = continue_cycle(cycle, (1, 2), "g")
    expected = 4 * ellipk((1 - 0.5 / held.values) / 2) / held.values**0.5
    assert_allclose(held.periods, expected, rtol=1e-9)
    with pytest.raises(InputError, match="g, energy"):
        continue_cycle(cycle, (1, 2))


def test_a_family_shrinks_to_its_normal_mode():
    lagrangian = "(x_dot^2 + y_dot^2 - x^2 - 2*y^2)/2 - x^2*y"
    cycle = find_cycle(from_lagrangian(lagrangian, ["x", "y"]), [0.1, 0, 0, 0])
    family = continue_cycle(cycle, (-0.01, 0.01))
    assert reasons(family) == ["hopf", "end of the range"] and family.bifurcations == []
    assert family.periods[0] == pytest.approx(2 * np.pi)
    assert family.multipliers[0, 0].real == pytest.approx(np.cos(2 * np.pi * 2**0.5), abs=1e-5)


def test_the_straight_henon_heiles_orbit_has_the_published_bifurcations():
    cycle = find_cycle(henon_heiles(), [0, 0, 0, 0.5], energy=0.13)
    assert cycle.stability == "neutral" and len(cycle.multipliers) == 2
    branch = continue_cycle(cycle, (0.13, 0.163))
    assert [x.kind for x in branch.bifurcations] == ["doubling", "doubling", "branch point"]
    assert_allclose(
        [6 * x.value for x in branch.bifurcations], [0.811715, 0.915214, 0.969309], 2e-6
    )
    bent = switch_branch(branch.bifurcations[2], (0.16, 0.163))
    assert abs(bent.points[-1, :, 0]).max() > 0.01 and reasons(bent) == ["end of the range"] * 2


def test_bad_starts_are_refused_with_a_cure():
    sink, flow = radial("-1"), radial("mu - s", mu=1, other=0)
    spring = from_equations({"x": "v", "v": "-k*x - x^3"}, parameters={"k": 1})
    cycle, (hopf,) = find_cycle(flow, [1, 0]), hopf_points(flow, (-1, 1))
    for call, message in [
        (lambda: find_cycle(sink, [1, 0]), "No cycle was found"),
        (lambda: find_cycle(sink, [1, 0], 6.28), "No cycle was found"),
        (lambda: find_cycle(flow, [0, 0]), "No cycle was found"),
        (lambda: find_cycle(flow, [np.nan, 0]), "invalid start"),
        (lambda: find_cycle(flow, [[1, 0]] * 3), "one start"),
        (lambda: find_cycle(flow, [1, 0], energy=1), "conserves no energy"),
        (lambda: find_cycle(driven_pendulum(), [1, 0]), "stroboscopic"),
        (lambda: continue_cycle(cycle, (0, 2)), "mu, other"),
        (lambda: continue_cycle(cycle, "mu", (0, 2)), "The span comes first"),
        (lambda: continue_cycle(hopf, (0, 2), "other"), "born along mu"),
        (lambda: continue_cycle([cycle], (0, 2)), "not from a list"),
        (lambda: continue_cycle(find_cycle(spring, [1, 0]), (0, 2)), "give the flow its `energy`"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
