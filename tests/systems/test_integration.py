import json
import math
import pickle
import signal
import subprocess
import sys
import time
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import DOP853, solve_ivp

from taming.algebra.graph import cos, floor, sin, sqrt
from taming.errors import InputError, TooLargeError
from taming.systems import integration
from taming.systems.catalog.classics import henon, lorenz
from taming.systems.catalog.pendulums import double_pendulum, pendulum
from taming.systems.engine import dop853, tableau
from taming.systems.integration import integrate
from taming.systems.system import Event, Flow

DOUBLE = double_pendulum()
STARTS = np.random.default_rng(0).uniform(-3, 3, (61, 4))
OSCILLATOR = Flow(["x", "v"], lambda t, y, p: [y[1], -p["k"] * y[0]], parameters={"k": 1})


def test_the_tableau_is_scipys():
    for i in range(12):
        assert_array_equal(tableau.WEIGHTS[i], DOP853.A[i, :i])
    assert_array_equal(tableau.WEIGHTS[12], DOP853.B)
    assert_array_equal(tableau.DENSE, DOP853.D)


def test_the_error_falls_as_the_eighth_power_of_the_steps():
    system, y0, t = pendulum(), [2.5, 0.0], np.linspace(0, 5, 200)
    exact = integrate(system, y0, t, tol=1e-15).states
    runs = [integrate(system, y0, t, tol=tol) for tol in np.logspace(-6, -12, 13)]
    steps = [run.report.steps for run in runs]
    errors = [np.abs(run.states - exact).max() for run in runs]

    order = -np.polyfit(np.log(steps), np.log(errors), 1)[0]

    assert 7.5 < order < 9.5


def test_samples_between_steps_are_as_good_as_the_steps_and_change_none():
    t = np.linspace(0, 10, 2001)

    dense, sparse = integrate(OSCILLATOR, [1, 0], t), integrate(OSCILLATOR, [1, 0], [10])

    assert dense.report.steps < 100
    assert_allclose(dense["x"], np.cos(t), rtol=0, atol=5e-12)
    assert_array_equal(dense.final, sparse.final)
    assert_array_equal(dense.states[0], [1, 0])


def test_sines_of_any_argument_agree_with_scipy():
    def rate(t, y, f):
        x, v = y
        rough = f.sin(f.sqrt(1 + x * x)) + f.cos(f.sin(v)) + f.sin(x + 2 * np.pi * f.floor(t))
        return [v, f.cos(3 * t) * f.sin(x * v) - x + 0.3 * rough]

    class Graph:
        sin, cos, sqrt, floor = map(staticmethod, (sin, cos, sqrt, floor))

    expected = solve_ivp(rate, (2, 7), [1, 0], "DOP853", args=[np], rtol=1e-13, atol=1e-13)

    run = integrate(Flow("xv", lambda t, y, p: rate(t, y, Graph)), [1, 0], [7], t0=2)

    assert_allclose(run.final, expected.y[:, -1], atol=1e-10)


def test_a_long_rate_that_is_called_and_not_inlined_gives_the_same_orbit(monkeypatch):
    expected = integrate(DOUBLE, STARTS, [1.0]).final
    monkeypatch.setattr(dop853, "_INLINE", 0)
    monkeypatch.setattr(integration, "flow_machine", integration.flow_machine.__wrapped__)

    assert_allclose(integrate(DOUBLE, STARTS, [1.0]).final, expected, atol=1e-10)


def test_a_run_depends_on_neither_neighbours_nor_threads_nor_lanes(monkeypatch):
    t = np.linspace(0, 20, 7)
    together = integrate(DOUBLE, STARTS, t, threads=1)
    order = np.random.default_rng(1).permutation(len(STARTS))
    spoilt = np.vstack([[np.nan] * 4, [0, 0, 1e200, 0], STARTS[order]])

    shuffled = integrate(DOUBLE, spoilt, t, threads=3)

    assert_array_equal(shuffled.states[2:], together.states[order])
    assert_array_equal(shuffled.report.evaluations[2:], together.report.evaluations[order])
    assert_array_equal(integrate(DOUBLE, STARTS[7], t).states, together.states[7])
    for lanes in (1, 8):
        monkeypatch.setattr(integration, "host_width", lambda lanes=lanes: lanes)
        assert_array_equal(integrate(DOUBLE, STARTS, t).states, together.states)


def test_a_sweep_compiles_once(monkeypatch):
    integrate(OSCILLATOR, [1, 0], [1])
    monkeypatch.setattr("taming.compiler.lanes.Library", None)
    k = np.array([1.0, 4.0, 9.0])

    swept = integrate(pickle.loads(pickle.dumps(OSCILLATOR)), [1, 0], [1], parameters={"k": k})
    other = integrate(OSCILLATOR.with_parameters(k=4), [1, 0], [1])

    assert_allclose(swept.final[:, 0], np.cos(np.sqrt(k)), atol=1e-11)
    assert_array_equal(other.final, swept.final[1])


def test_the_report_counts_the_evaluations():
    report = integrate(DOUBLE, STARTS[0], [5]).report

    # Two to start, twelve an attempt, and three to interpolate at the end.
    assert report.evaluations == 2 + 12 * (report.steps + report.rejected) + 3
    assert (report.status, report.t) == ("completed", 5)
    assert 0 < report.energy_error < 1e-9


def test_each_failure_is_a_status():
    system = Flow(["x"], lambda t, y, p: [y[0] ** 2 + p["a"] * sqrt(y[0])], parameters={"a": 0})
    y0, a = [[0.1], [1], [np.nan], [-1], [0.1], [0.1]], [0, 0, 0, 0, np.inf, -1]

    run = integrate(system, y0, [0.5, 2], parameters={"a": a})

    invalid = ["invalid start"] * 3
    assert list(run.report.status) == ["completed", "diverged", *invalid, "diverged"]
    assert run.report.t[1] == pytest.approx(1, abs=1e-9)  # x = 1 / (1 - t)
    assert_allclose(run.states[:3, :, 0], [[1 / 9.5, 1 / 8], [2, np.nan], [np.nan, np.nan]])


def test_an_overflow_diverges_and_a_stiff_run_meets_the_step_limit():
    run = integrate(OSCILLATOR, [1, 0], [1000], parameters={"k": [-1, 1e12]}, max_steps=20_000)

    assert list(run.report.status) == ["diverged", "step limit"]
    assert run.report.steps[1] + run.report.rejected[1] == 20_000


def test_the_earliest_event_stops_its_run_only():
    stop = {
        "late": Event(lambda t, y, p: y[0] + 0.500001, -1),
        "early": Event(lambda t, y, p: y[0] + 0.5, -1),
        "rising": Event(lambda t, y, p: y[0] + 0.4, +1),
    }

    run = integrate(OSCILLATOR, [[1, 0], [0.3, 0]], [2.094, 2.095], stop=stop)

    assert list(run.report.reason) == ["early", "completed"]
    assert run.report.t[0] == pytest.approx(2 * np.pi / 3, abs=1e-11)
    assert run.final[0, 0] == pytest.approx(-0.5, abs=1e-15)
    assert_array_equal(np.isnan(run["x"]), [[False, True], [False, False]])


def test_an_event_function_that_loses_its_value_stops_the_run_there():
    stop = {"edge": Event(lambda t, y, p: 1 + sqrt(y[0]))}

    run = integrate(OSCILLATOR, [1, 0], [1, 2], stop=stop)

    assert (run.report.reason, run.report.t) == ("edge", pytest.approx(np.pi / 2))
    assert_allclose(run["x"], [np.cos(1), np.nan])


def test_no_runs_and_no_time_give_what_one_expects():
    assert integrate(DOUBLE, np.empty((0, 4)), [0, 1]).positions.shape == (0, 2, 3, 2)
    assert_array_equal(integrate(DOUBLE, STARTS[0], [0, 0]).states, [STARTS[0]] * 2)


def test_a_trajectory_gives_a_frame_and_json():
    run = integrate(DOUBLE, [STARTS[0], [np.nan] * 4], [0, 1, 2], parameters={"l1": [2, 1]})

    frame, data = run.pandas(), json.loads(run.json())

    assert list(frame.columns[:6]) == ["run", "t", *DOUBLE.states]
    assert_allclose(np.hypot(frame.position_1_x, frame.position_1_y)[:3], 2)
    assert_array_equal(frame.p2, run["p2"].ravel())
    assert data["samples"]["energy"] == [*run.energy[0], None, None, None]
    assert data["report"]["status"] == ["completed", "invalid start"]


def test_memory_follows_the_output_and_not_the_steps():
    def peak(duration):
        tracemalloc.start()
        integrate(DOUBLE, STARTS, [duration], threads=1)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(1)
    assert peak(100) < 2 * peak(1) + 50_000


def test_a_request_too_big_for_memory_is_refused_at_once():
    with pytest.raises(TooLargeError, match="fewer times"):
        integrate(DOUBLE, np.zeros((10**5, 4)), np.linspace(0, 1, 10**6))


def test_progress_rises_to_one_even_within_a_single_run():
    seen = []

    integrate(DOUBLE, STARTS[0], [1000], progress=seen.append)

    assert seen == sorted(seen)
    assert seen[-1] == 1
    assert any(0.2 < fraction < 0.9 for fraction in seen)


def test_a_terminal_gets_a_progress_bar_and_a_pipe_gets_none(monkeypatch, capsys):
    monkeypatch.setattr("taming.support.progress._DELAY", 0)
    monkeypatch.setenv("TERM", "xterm")
    integrate(OSCILLATOR, [1, 0], [1])
    assert not capsys.readouterr().err

    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    integrate(OSCILLATOR, [1, 0], [1])

    assert "Integrating" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
def test_ctrl_c_ends_a_long_ensemble():
    script = """
import numpy as np
from taming.systems.classics import lorenz
from taming.systems.integration import integrate
import signal; signal.signal(signal.SIGINT, signal.default_int_handler)
integrate(lorenz(), np.ones((64, 3)), [1e9], max_steps=1e15, threads=2,
          progress=lambda done: print(done, flush=True))
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        try:
            process.stdout.readline()
            time.sleep(0.2)
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=20)[1]
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y0": [1, 2]}, r"y0 must have shape \(3,\)"),
        ({"times": [2, 1]}, "must rise"),
        ({"times": [-1, 1]}, "another t0"),
        ({"times": []}, "at least one time"),
        ({"times": [np.inf]}, "finite"),
        ({"tol": 0}, "tol must lie between"),
        ({"tol": np.nan}, "tol must lie between"),
        ({"threads": 0}, "threads must be a whole number"),
        ({"parameters": {"roh": 1}}, "Did you mean 'rho'"),
        ({"parameters": {"rho": [1, 2], "beta": [1, 2, 3]}}, "rho has 2, beta has 3"),
        ({"stop": {"high": lambda t, y, p: y[0]}}, "events by their reasons"),
        ({"system": henon()}, "A map goes to iterate"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        integrate(**{"system": lorenz(), "y0": [1, 1, 1], "times": [1]} | arguments)


@pytest.mark.parametrize(
    ("rate", "message"),
    [
        (lambda t, y, p: [math.sin(y[0])], "taming.math"),
        (lambda t, y, p: [1 if y[0] > 0 else 2], "taming.math.where"),
        (lambda t, y, p: [1, 2], "must give 1 value"),
        (lambda t, y, p: [p["k"]], "No parameter is called 'k'"),
        (lambda t, y, p: None, "must give numbers"),
    ],
)
def test_a_rate_that_cannot_be_traced_says_why(rate, message):
    with pytest.raises(InputError, match=message):
        Flow(["x"], rate)
