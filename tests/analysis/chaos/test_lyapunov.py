import numpy as np
import pytest
from numpy.testing import assert_allclose

from taming.analysis.chaos.bifurcation import bifurcation
from taming.analysis.chaos.lyapunov import lyapunov
from taming.errors import InputError
from taming.systems.builders.symbolic import from_equations
from taming.systems.catalog.classics import henon, logistic, lorenz
from taming.systems.catalog.pendulums import double_pendulum, driven_pendulum, n_link_pendulum
from taming.systems.system import Flow
from tests.systems.reference import DOUBLE, MODELS, VALUES, at_rest

KNOWN = VALUES["test_systems"]


def test_the_lorenz_spectrum_is_the_published_one():
    starts = 1 + np.random.default_rng(0).normal(size=(8, 3))

    spectrum = lyapunov(lorenz(), starts, 1000, transient=50, tol=1e-9)

    assert_allclose(spectrum.exponents.mean(0), KNOWN["lorenz"]["published"], atol=0.006)
    assert_allclose(spectrum.exponents.sum(1), -41 / 3, atol=1e-6)
    # The stated error is of the size of the spread between runs.
    assert 0.4 < spectrum.error[:, 0].mean() / spectrum.exponents[:, 0].std(ddof=1) < 2.5


def test_the_henon_spectrum_is_the_published_one():
    spectrum = lyapunov(henon(), [0.1, 0.1], 1_000_003, transient=1000)

    assert_allclose(spectrum.exponents, KNOWN["henon"]["published"], atol=1.5e-3)
    assert_allclose(spectrum.history.sum(1), np.log(0.3), atol=1e-9)
    assert spectrum.t[-1] == 1_000_003


@pytest.mark.parametrize("model", MODELS)
def test_the_double_pendulum_has_the_reference_exponents_in_pairs(model):
    orbits = DOUBLE[model]["orbits"]
    starts = [at_rest(orbits[name]["start_deg"]) for name in orbits]

    regular, mild, strong = lyapunov(double_pendulum(model), starts, 2000, tol=1e-10).exponents

    for found, name in ((mild, "mildly_chaotic"), (strong, "strongly_chaotic")):
        expected = orbits[name]["lyapunov_2000_s"]
        assert found[0] == pytest.approx(expected["mean"], abs=4 * expected["std_between_runs"])
        assert_allclose(found, [found[0], 0, 0, -found[0]], atol=0.01)
    assert np.abs(regular).max() < np.log(2000) / 2000 * 1.5


def test_rates_far_apart_are_both_resolved():
    system = Flow("xy", lambda t, y, p: [-2000 * y[0], 300 * y[1]])

    assert_allclose(lyapunov(system, [0, 0], 5, transient=1).exponents, [300, -2000], rtol=1e-9)


def test_a_stroboscopic_map_has_the_exponents_of_its_flow():
    flow, y0 = driven_pendulum(gamma=1.07), [-np.pi / 2, 0]

    strobed, flowing = (lyapunov(x, y0, 50, transient=50) for x in (flow.stroboscopic(), flow))

    assert_allclose(strobed.exponents, flowing.exponents, atol=1e-6)
    assert strobed.exponents.sum() == pytest.approx(-1.5 * np.pi)


def test_a_map_keeps_a_contraction_that_is_beyond_rounding_in_one_step():
    damped = from_equations({"x": "v", "v": "-8*v - x^3 + 11*cos(t)"}, period="2*pi")
    line = from_equations({"x": "-100*x + cos(t)"}, period="2*pi")

    strobed = lyapunov(damped.stroboscopic(), [1, 0], 30, transient=20).exponents

    assert_allclose(strobed, [-2.37672, -47.88876], atol=1e-5)
    assert strobed.sum() == pytest.approx(-16 * np.pi)
    assert_allclose(lyapunov(line.stroboscopic(), [1], 3).exponents, -200 * np.pi)


def test_a_return_map_keeps_a_strong_contraction_too():
    rates = {"x": "8*x*(1 - x^2 - y^2) - y", "y": "8*y*(1 - x^2 - y^2) + x", "z": "-z/10"}
    flow = from_equations(rates)

    spectrum = lyapunov(flow.return_map(flow.crossing("y")), [1, 0, 1], 10, transient=3)

    assert_allclose(spectrum.exponents, [-0.2 * np.pi, -32 * np.pi, np.log(1e-300)], rtol=1e-6)


def test_a_sweep_survives_a_critical_point_and_reports_an_escape():
    y0, r = [[0.3], [0.5], [0.3]], [4, 2.5, 5]

    spectrum = lyapunov(logistic(), y0, 50_000, transient=100, count=1, parameters={"r": r})

    assert_allclose(spectrum.exponents[:, 0], [np.log(2), -np.log(2), np.nan], atol=1e-3)
    assert spectrum.report.status[2] == "diverged"


def periods(states):
    return [
        next(p for p in (1, 2, 4, 8, 16) if np.allclose(x[p:], x[:-p], 0, 1e-5)) for x in states
    ]


def test_the_driven_pendulum_doubles_its_period_at_the_reference_drives():
    doublings = np.array(KNOWN["driven_pendulum"]["computed_doublings"])
    gamma = (doublings[:, None] + [-1e-4, 1e-4]).ravel()

    diagram = bifurcation(driven_pendulum(), "gamma", gamma, [-np.pi / 2, 0], transient=4000)

    assert periods(diagram.states) == [1, 2, 2, 4, 4, 8, 8, 16]


def test_maps_and_autonomous_flows_have_diagrams_too():
    mapped = bifurcation(henon(), "a", [0.36, 0.375, 0.905, 0.92], [0, 0], transient=5000)
    # Lorenz's stable orbit at ρ = 350 is symmetric: z rises once on each of its two wings.
    flowing = bifurcation(lorenz(), "rho", 350, [1, 1, 1], section="z", value=349, keep=20)

    assert periods(mapped.states) == [1, 2, 2, 4]
    assert periods(flowing.states) == [2]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lyapunov(henon(), [0, 0], 10, count=3), "has 2 exponents"),
        (lambda: lyapunov(n_link_pendulum(12), np.ones(24), 1), "with count=20"),
        (lambda: lyapunov(lorenz(), [0, 0, 1], 0), "must be a positive number"),
        (lambda: lyapunov(lorenz(), [0, 0, 1], 1, progress=True), "function of the fraction"),
        (lambda: bifurcation(driven_pendulum(), "b", 1, [0, 0], value=0.3), "places a `section`"),
        (lambda: lyapunov(henon(), [0, 0], 10.5), "whole number"),
        (lambda: bifurcation(lorenz(), "rho", [28], [1, 1, 1]), "Give a `section`"),
        (lambda: bifurcation(henon(), "c", [1], [0, 0]), "No parameter is called 'c'"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
