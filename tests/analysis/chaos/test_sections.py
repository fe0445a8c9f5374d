import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from taming.analysis.chaos.flips import time_to_flip
from taming.analysis.chaos.poincare.section import poincare
from taming.errors import InputError, TooLargeError
from taming.support import memory
from taming.systems.catalog.classics import lorenz
from taming.systems.catalog.pendulums import double_pendulum, driven_pendulum
from taming.systems.integration import integrate
from taming.systems.system import Flow
from tests.systems.reference import DOUBLE, MODELS, at_rest

ROTOR = Flow(["angle", "speed"], lambda t, y, p: [y[1], 0], angles=["angle"])
OSCILLATOR = Flow(["x", "v"], lambda t, y, p: [y[1], -y[0]])


@pytest.mark.parametrize("form", ["lagrangian", "hamiltonian"])
@pytest.mark.parametrize("model", MODELS)
def test_the_crossings_are_the_reference_ones(model, form):
    reference = DOUBLE[model]["poincare"]
    expected = [[row[key] for key in ("t", "th2", "w1", "w2")] for row in reference["crossings"]]

    section = poincare(double_pendulum(model, form=form), at_rest([20, 20]), 30, crossings=5)

    found = [section.t, section["theta2"], section["omega1"], section["omega2"]]
    assert_allclose(np.transpose(found), expected, rtol=0, atol=3e-11)
    assert_allclose(section["theta1"], 0, atol=1e-15)
    assert (section.report.reason, section.report.t) == ("enough crossings", section.t[-1])


@pytest.mark.parametrize(("name", "direction"), [("theta1", "up"), ("theta2", "down")])
def test_a_whirling_pendulum_crosses_wherever_its_dense_trajectory_does(name, direction):
    system, t = double_pendulum(), np.linspace(0, 20, 40_001)
    y0, sign = np.random.default_rng(0).uniform(-3, 3, (12, 4)), 1 if direction == "up" else -1
    turns = np.floor(integrate(system, y0, t)[name] / (2 * np.pi))
    run, before = np.nonzero(np.diff(turns) == sign)

    section = poincare(system, y0, 20, name, direction=direction, threads=2)

    assert np.abs(turns).max() > 2
    assert_array_equal(section.run, run)
    assert_allclose(section.t, t[before], atol=5e-4)
    assert np.abs(section.states[:, :2]).max() <= np.pi
    assert_allclose(section["energy"], section.report.energy[section.run], atol=1e-8)


def test_no_turn_is_skipped_where_one_step_could_span_them_all():
    section = poincare(ROTOR, [[0, 1000], [0, -1000]], 1, value=1, direction="both")

    turns = 2 * np.pi * np.arange(160)
    assert_allclose(section.t * 1000, [*(1 + turns[:-1]), *(turns[1:] - 1)], rtol=1e-13)


def test_a_graze_within_one_step_gives_both_crossings():
    section = poincare(OSCILLATOR, [0, 1], 3, "x", value=np.cos(1e-4), direction="both")

    assert_allclose(section.t, np.pi / 2 + np.array([-1e-4, 1e-4]), atol=1e-7)


def test_a_start_on_the_surface_and_a_transient_are_left_out():
    assert_allclose(poincare(OSCILLATOR, [0, 1], 13).t, [2 * np.pi, 4 * np.pi])
    assert_allclose(poincare(OSCILLATOR, [0, 1], 13, transient=7).t, [4 * np.pi])
    assert poincare(OSCILLATOR, [0, 0], 13).states.shape == (0, 2)


def test_a_section_in_time_strobes_the_drive():
    section = poincare(driven_pendulum(), [0, 0], 2.2, "t", parameters={"Omega": [6.0, 3.0]})

    assert_allclose(section.t, np.array([1, 2, 2]) * np.pi / 3)


def test_crossings_that_would_outgrow_the_memory_are_refused_early(monkeypatch):
    monkeypatch.setattr(memory, "memory", lambda: 2**30)

    with pytest.raises(TooLargeError, match="crossings"):
        poincare(ROTOR, [0, 1000], 1e9, max_steps=1e15)


@pytest.mark.parametrize("model", MODELS)
def test_the_first_flips_are_the_reference_ones(model):
    rows = DOUBLE[model]["first_flip"]

    flips = time_to_flip(double_pendulum(model), [at_rest(row["start_deg"]) for row in rows], 20)

    for t, final, reason, row in zip(flips.t, flips.final, flips.report.reason, rows, strict=True):
        assert t == pytest.approx(row["t"], abs=10 * row["scipy_time_error"] + 1e-12)
        assert reason == f"theta{row['arm']} flipped"
        assert final[row["arm"] - 1] == pytest.approx(row["angle_sign"] * np.pi, abs=1e-14)


@pytest.mark.parametrize("model", MODELS)
def test_nothing_flips_without_the_energy_for_it(model):
    y0 = np.random.default_rng(0).uniform(-np.pi, np.pi, (200, 4)) * [1, 1, 0, 0]

    flips = time_to_flip(double_pendulum(model), y0, 10)

    short = flips.report.energy < DOUBLE[model]["no_flip"]["either_arm_energy_below"]
    assert short.sum() > 30
    assert np.isnan(flips.t[short]).all()
    assert np.isfinite(flips.t[~short]).mean() > 0.5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: poincare(ROTOR, [0, 1], 1, "angel"), "Did you mean 'angle'"),
        (lambda: poincare(ROTOR, [0, 1], 1, direction="left"), "'up', 'down' or 'both'"),
        (lambda: poincare(ROTOR, [0, 1], -1), "duration must be"),
        (lambda: poincare(ROTOR, [0, 1], np.inf), "duration must be"),
        (lambda: poincare(ROTOR, [0, 1], 1, "t"), "period"),
        (lambda: time_to_flip(lorenz(), [1, 1, 1], 1), "Only an angle can flip"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
