"""Each key of `[expect]` passes just inside its bound, and fails just outside."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import taming
from taming.app.scenes.identification import IdentificationExpect, judge_figures
from taming.control.report.verdict import Expect

INSIDE, OUTSIDE = 1.001, 0.999
SCENE = """
robot = "{robot}"
simulator = "builtin"
duration = 0.4
q0 = [0.2, 0.3]
tool = "fore"
torque_limits = 14
controller = {{ type = "computed-torque", kp = 100 }}
target = {{ type = "step", q = [0.4, 0.3] }}
push = {{ force = [3, 0, 0], start = 0.1, stop = 0.3 }}
"""


@pytest.fixture
def scene(arm, tmp_path):
    (tmp_path / "scene.toml").write_text(SCENE.format(robot=arm()))
    return tmp_path / "scene.toml"


@pytest.fixture
def measured(play, scene, tmp_path):
    """Each figure, worked out from the samples. The tool is 0.5 m from the first joint."""
    play(scene)
    run = taming.load_run(tmp_path / "out")
    error = np.degrees(abs(run.q - run.goal))
    tool = 1000 * 2 * 0.5 * np.sin(abs(run.q - run.goal)[:, 0] / 2)
    return {
        "max_drift_deg": np.degrees(abs(run.q - run.q[0])).max(),
        "max_error_deg": error.max(),
        "final_error_deg": error[-1].max(),
        "max_tool_error_mm": tool.max(),
        "deflection_mm": tool[300],
        "saturated_s": (abs(run.tau[:-1]) == 14).sum(axis=0).max() * run.dt,
    }


def bounds(key, figures):
    """Return the bounds that the run only just meets, and those that it only just misses."""
    x = float(figures[key.replace("min_", "max_")])
    assert x > 0
    low, high = x * OUTSIDE, x * INSIDE
    if key == "deflection_mm":
        return [[low, high]], [[0, low], [high, 2 * high]]
    return ([low], [high]) if key.startswith("min_") else ([high], [low])


# These need a world or a floating base, so their bounds are in test_worlds.py and test_travel.py.
ELSEWHERE = ("normal_force_n", "normal_force_from_s", "travel")


@pytest.mark.parametrize("key", [x for x in Expect.model_fields if x not in ELSEWHERE])
def test_a_bound_passes_just_inside_and_fails_just_outside(play, scene, measured, key):
    for expected, group in zip((True, False), bounds(key, measured), strict=True):
        for bound in group:
            outcome = play(scene, f"expect.{key}={bound}")

            assert outcome.passed is expected
            assert outcome.lines[0].startswith("PASS" if expected else "FAIL")
            assert ("NOT as expected" in "".join(outcome.lines)) is not expected


@pytest.mark.parametrize("name", ["builtin", "computed-torque"])
def test_a_bound_for_one_simulator_or_controller_replaces_the_general_one(play, scene, name):
    assert not play(scene, "expect.max_error_deg=90", f"expect_for.{name}.max_error_deg=1").passed
    assert play(scene, "expect.max_error_deg=1", f"expect_for.{name}.max_error_deg=90").passed


def test_mass_scale_scales_the_inertia_with_the_mass(play, scene, arm, tmp_path):
    play(scene, "duration=0.01", "model.mass_scale=1.5")

    scaled, plain = taming.load_run(tmp_path / "out").robot, taming.load(arm())
    M, M_plain = (taming.WorkflowFacade(x).compile().mass_matrix([1, 2]) for x in (scaled, plain))
    assert_allclose(M, 1.5 * M_plain, rtol=1e-14)


@pytest.mark.parametrize("key", IdentificationExpect.model_fields)
def test_each_bound_of_an_identification_holds_from_both_sides(key):
    figures = {"sag_ratio": 50.0, "mass_error_percent": 2.0, "com_error_mm": 0.5}
    met, missed = (INSIDE, OUTSIDE) if key.startswith("max") else (OUTSIDE, INSIDE)
    value = figures[key[4:]]
    assert judge_figures(IdentificationExpect(**{key: met * value}), figures) == (True, [])
    passed, (line,) = judge_figures(IdentificationExpect(**{key: missed * value}), figures)
    assert not passed and key in line
