"""SciPy's implicit methods on the compiled rate and Jacobian."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import taming
from taming import Event, InputError, from_equations, integrate
from taming.math import exp, where

METHODS = ["lsoda", "radau", "bdf"]
VAN_DER_POL = from_equations({"x": "v", "v": "mu*(1 - x^2)*v - x"}, parameters={"mu": 1e4})
SPRING = from_equations(
    {"x": "v", "v": "-k*x - 0.1*v + sin(t)"}, parameters={"k": 1}, energy="(v^2 + k*x^2)/2"
)


def test_van_der_pol_has_the_period_of_its_relaxation_oscillation():
    """Dorodnitsyn's series is (3 - 2 ln 2) μ + 7.0143 / ∛μ, less a term of order ln μ / μ."""
    assert integrate(VAN_DER_POL, [2, 0], [2e4], max_steps=50_000).report.status == "step limit"
    stop = {"peak": VAN_DER_POL.crossing("v", 0, direction=-1)}
    run = integrate(VAN_DER_POL, [2, 0], [2e4], stop=stop, method="lsoda")
    again = integrate(VAN_DER_POL, run.final, [2e4], stop=stop, method="lsoda")
    assert again.report.reason == "peak" and again.report.steps < 20_000
    assert again.report.t == pytest.approx(
        (3 - 2 * np.log(2)) * 1e4 + 7.0143 / 1e4 ** (1 / 3), 2e-7
    )


@pytest.mark.parametrize("method", METHODS)
def test_robertsons_reaction_gives_the_published_state(method):
    rates = {"a": "-0.04*a + 1e4*b*c", "b": "0.04*a - 1e4*b*c - 3e7*b^2", "c": "3e7*b^2"}
    run = integrate(from_equations(rates), [1, 0, 0], [40], method=method, tol=1e-10)
    assert_allclose(run.final, [0.7158271, 9.185535e-6, 0.2841637], rtol=2e-6)


@pytest.mark.parametrize("way", [1, -1])
def test_sweeps_samples_and_reports_agree_with_the_explicit_method(way):
    t, options = way * np.linspace(0, 5, 21), {"parameters": {"k": [1, 4]}}
    theirs, ours = (integrate(SPRING, [1, 0], t, method=x, **options) for x in ("lsoda", "dop853"))
    assert_allclose(theirs.states, ours.states, atol=1e-8)
    assert_allclose(theirs.report.energy, ours.report.energy)
    assert (theirs.report.t == t[-1]).all() and theirs.report.energy_error.max() < 1e-8


@pytest.mark.parametrize(
    "event",
    [
        Event(lambda t, y, p: y[0], 1),
        Event(lambda t, y, p: y[1], 0),
        Event(lambda t, y, p: y[0], 0, when=lambda t, y, p: t > 6),
        Event(lambda t, y, p: t - 0.5, 1, period=2.0),
    ],
)
def test_events_agree_with_the_explicit_method(event):
    t = np.linspace(0, 20, 5)
    theirs, ours = (
        integrate(SPRING, [1, 0], t, stop={"e": event}, method=x) for x in ("lsoda", "dop853")
    )
    assert theirs.report.reason == ours.report.reason == "e"
    assert theirs.report.t == pytest.approx(ours.report.t, abs=1e-8)
    assert_allclose(theirs.states, ours.states, atol=1e-8)


@pytest.mark.parametrize("method", METHODS)
def test_pulses_are_felt(method):
    def rate(t, y, p):
        return [exp(-(((t - 120) / 0.01) ** 2)) / 0.01, where(abs(t - 700) < 0.005, 100.0, 0.0)]

    run = integrate(taming.Flow(["a", "b"], rate), [0, 0], [1000], method=method, tol=1e-9)
    assert_allclose(run.final, [np.sqrt(np.pi), 1], rtol=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_each_failure_is_a_status(method):
    flow, options = from_equations({"x": "x^2"}), {"method": method, "tol": 1e-6}
    run = integrate(flow, [[-1], [np.nan], [1]], [0.5, 2], **options)
    assert run.report.status.tolist() == ["completed", "invalid start", "diverged"]
    assert run.states[2, 0, 0] == pytest.approx(2, 1e-3) and np.isnan(run.states[2, 1, 0])
    assert integrate(flow, [-1], [2], max_steps=3, **options).report.status == "step limit"
    assert integrate(flow, [-1], [2], max_step=0.01, **options).report.steps >= 200


def test_what_a_stiff_method_cannot_do_is_refused():
    with pytest.raises(InputError, match="Did you mean 'radau'"):
        integrate(SPRING, [1, 0], [1], method="raudau")
    with pytest.raises(InputError, match="tol of at least"):
        integrate(SPRING, [1, 0], [1], method="radau", tol=1e-15)
    with pytest.raises(InputError, match="hybrid system needs"):
        integrate(taming.simplest_walker(), np.zeros(5), [1], method="bdf")
