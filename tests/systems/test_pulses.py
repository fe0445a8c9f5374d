"""What long steps must not pass over: pulses, thin walls, and crossings close together."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad

import taming
from taming import Event, Flow, InputError, integrate, poincare
from taming.math import cos, cosh, exp, maximum, sin, tanh, where

# Each is a function of (t - its time) / its width, with its area.
PULSES = {
    "gaussian": (lambda u: exp(-(u**2)), np.sqrt(np.pi)),
    "box": (lambda u: where((u > 0) & (u <= 1), 1.0, 0.0), 1),
    "tent": (lambda u: maximum(0, 1 - abs(u)), 1),
    "sech": (lambda u: 1 / cosh(taming.math.clip(u, -600, 600)), np.pi),
    "tanh": (lambda u: tanh(u) - tanh(u - 3), 6),
    "rational": (lambda u: 1 / (1 + u**16), 2 * (np.pi / 16) / np.sin(np.pi / 16)),
}
DRIFT = taming.from_equations({"x": "1"})


@pytest.mark.parametrize("shape", PULSES)
def test_a_pulse_is_felt_wherever_it_is_and_however_narrow(shape):
    pulse, area = PULSES[shape]
    flow = Flow(
        ["x"],
        lambda t, y, p: [pulse((t - p["at"]) / p["w"]) / p["w"]],
        parameters={"at": 0, "w": 1},
    )
    random = np.random.default_rng(1)
    where_and_how = {"at": random.uniform(20, 980, 200), "w": 10 ** random.uniform(-4, -0.5, 200)}
    run = integrate(flow, [0], [1000], parameters=where_and_how)
    assert run.report.ok.all() and np.median(run.report.steps) < 400
    assert_allclose(run.final[:, 0], area, rtol=1e-7)


def test_a_tap_on_a_pendulum_at_rest():
    """The right state is from SciPy's DOP853 with max_step = 0.02."""
    tap = "10*exp(-((t - 12)/0.1)^2)"
    flow = taming.from_equations({"a": "w", "w": f"-9.81*sin(a) - 0.1*w + {tap}"})
    assert_allclose(integrate(flow, [0, 0], [20]).final, [-0.15108522794, 1.06969467813], 1e-8)


@pytest.mark.parametrize(
    ("wave", "area"),
    [
        (lambda t: where(t % 1 < 0.001, 1.0, 0.0), 0.1),
        (lambda t: where(sin(2 * np.pi * t) > 0.9999, 1.0, 0.0), 100 * np.arccos(0.9999) / np.pi),
    ],
)
def test_steps_end_at_the_breaks_of_a_pulse_train(wave, area):
    run = integrate(Flow(["x"], lambda t, y, p: [wave(t)]), [0], [100])
    assert run.final[0] == pytest.approx(area, rel=1e-10)
    assert run.report.rejected == 0  # Error control alone needs some fifty tries for each break.


def test_smooth_spikes_of_a_sine():
    def spikes(t):
        return exp(2000 * (cos(t) - 1))

    run = integrate(Flow(["x"], lambda t, y, p: [spikes(t)]), [0], [21 * np.pi], t0=np.pi)
    assert run.final[0] == pytest.approx(10 * quad(spikes, -0.5, 0.5)[0], rel=1e-8)


def test_a_tall_step_late_in_a_run_does_not_stall():
    flow = Flow(["x"], lambda t, y, p: [where(t > 1e5, 1e6, 0.0)])
    assert integrate(flow, [0], [1e5 + 1]).final[0] == pytest.approx(1e6, rel=1e-9)


@pytest.mark.parametrize(
    "force",
    [lambda x: 2e4 * x * exp(-((x / 0.01) ** 2)), lambda x: where(abs(x) < 0.01, -100.0, 0.0)],
)
def test_a_free_particle_bounces_off_a_thin_wall(force):
    flow = Flow(["x", "v"], lambda t, y, p: [y[1], force(y[0])])
    starts = np.column_stack([-np.linspace(30, 60, 50), np.ones(50)])
    assert_allclose(integrate(flow, starts, [100]).final[:, 1], -1, rtol=1e-7)


def test_a_falling_particle_is_slowed_by_a_thin_layer():
    flow = Flow(["x", "v"], lambda t, y, p: [y[1], where(abs(y[0]) < 1e-3, 500.0, 0.0) - 1])
    heights = np.linspace(30, 60, 50)
    run = integrate(flow, np.column_stack([heights, 0 * heights]), [20])
    x, v = run.final.T
    assert_allclose(v**2 / 2 + x, heights - 1, rtol=1e-9)
    assert (run.report.steps + run.report.rejected).max() < 100


def test_a_state_that_comes_to_rest_on_a_break_does_not_stall():
    flow = Flow(["x", "v"], lambda t, y, p: [y[1], 5 - y[0] - y[1] + 0.5 * abs(y[0] - 5)])
    run = integrate(flow, np.random.default_rng(0).uniform(0, 9, (100, 2)), [1000])
    assert_allclose(run.final[:, 0], 5)
    assert run.report.steps.max() < 3000


@pytest.mark.parametrize(
    "force",
    [
        lambda t, x: (x - 1e5) % 0.37,  # The state resolves these breaks only coarsely.
        lambda t, x: np.floor(sin(3 * t)),  # These are touched, and not crossed.
        lambda t, x: np.sign(1e9 * (x - 1e5)),  # A floor lies in a branch that is not taken.
    ],
)
def test_awkward_breaks_take_few_steps(force):
    flow = Flow(["x", "v"], lambda t, y, p: [y[1], 1e5 - y[0] - 0.1 * force(t, y[0])])
    starts = np.random.default_rng(0).uniform(1, 2, (100, 2)) + np.array([1e5, 0])
    assert integrate(flow, starts, [10], max_steps=3000).report.ok.all()


def test_max_step_bounds_the_steps_of_flows_and_of_maps():
    assert integrate(DRIFT, [0], [10]).report.steps < 20
    assert 100 <= integrate(DRIFT, [0], [10], max_step=0.1).report.steps < 110
    assert 100 <= taming.iterate(DRIFT.stroboscopic(10), [0], max_step=0.1).report.steps < 110


@pytest.mark.parametrize("max_step", [0, -1, np.nan, "0.1"])
def test_a_bad_max_step_is_refused(max_step):
    with pytest.raises(InputError, match="max_step is a time above zero"):
        integrate(DRIFT, [0], [1], max_step=max_step)


def test_every_zero_of_a_sine_is_found():
    found = poincare(DRIFT, [0.1], 100, Event(lambda t, y, p: sin(y[0])))
    assert_allclose(found["x"], np.pi * np.arange(1, 32))


@pytest.mark.parametrize("roots", [(50, 51, 52), (48, 49, 51, 52), (5, 60, 60.1, 61, 63, 90)])
def test_roots_that_share_one_step_are_all_found(roots):
    event = Event(lambda t, y, p: np.prod([y[0] - root for root in roots]))
    starts = np.random.default_rng(2).uniform(-30, 4, (100, 1))
    found = poincare(DRIFT, starts, 130, event)
    assert found.report.steps.max() < 12
    assert_allclose(found["x"], np.tile(roots, 100))


def test_a_condition_picks_among_the_crossings():
    event = Event(lambda t, y, p: sin(y[0]), when=lambda t, y, p: (y[0] > 10) & (y[0] < 20))
    assert_allclose(poincare(DRIFT, [0.1], 100, event)["x"], np.pi * np.array([4, 5, 6]))


def test_no_crossing_is_lost_when_the_table_of_records_fills(monkeypatch):
    monkeypatch.setattr("taming.systems.engine.workers._RECORDS", 7)
    found = poincare(DRIFT, np.full((40, 1), 0.1), 100, Event(lambda t, y, p: sin(y[0])))
    assert_allclose(found["x"], np.tile(np.pi * np.arange(1, 32), 40))
