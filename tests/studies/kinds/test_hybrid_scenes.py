"""Scenes of hybrid systems."""

import json

import numpy as np
import pandas as pd
import pytest

import taming
from taming import InputError
from taming.studies.keys.traced import from_data, to_data

NO_FILM = 'picture.animation="none"'
BALL = """
kind = "trajectory"
duration = 5.0
max_step = 0.01
starts.state = { x = 1.0, e = [0.8, 1.0] }
[system]
modes.flight = { x = "v", v = "-9.81" }
parameters = { e = 0.8 }
[[system.transitions]]
name = "bounce"
target = "flight"
guard = "x < 0"
reset = { v = "-e*v" }
"""
BIPED = """
gravity = [0, -9.81, 0]
[[row]]
name = "ankle"
a = 1
theta = "q + pi/2"
mass = 3
com = [-0.3, 0, 0]
inertia = [0, 0, 0, 0.1, 0, 0.1]
[[row]]
name = "hip"
a = 1
theta = "q + pi"
mass = 3
com = [-0.7, 0, 0]
inertia = [0, 0, 0, 0.1, 0, 0.1]
"""


@pytest.fixture
def table(tmp_path):
    return lambda name: pd.read_csv(next(tmp_path.rglob(f"{name}.csv")))


def test_modes_and_transitions_as_text(run, table):
    run(BALL)
    report, log = table("report"), table("transitions")
    assert report.reason.tolist() == ["Zeno", "completed"] and report.steps[1] >= 500
    assert log[log.run == 1].t.tolist() == pytest.approx(np.sqrt(2 / 9.81) * np.arange(1, 12, 2))


def test_a_bad_guard_is_named(run):
    with pytest.raises(InputError, match=r"'bounce'.*no inequality"):
        run(BALL.replace("x < 0", "x = 0"))


@pytest.mark.parametrize(
    ("scene", "taken"),
    [
        ("compass-gait", {"heel strike"}),
        ("spring-mass-walk", {"mid-stance", "heel strike", "toe-off"}),
        ("spring-mass-run", {"touch-down", "mid-stance", "take-off"}),
    ],
)
def test_the_bundled_walkers_keep_going(run, table, scene, taken):
    run(scene, NO_FILM)
    assert table("report").status.tolist() == ["completed"]
    assert set(table("transitions").name) == taken and table("trajectory").distance.max() > 4


@pytest.mark.parametrize(
    ("scene", "slope"), [("simplest-walker", 0.0151), ("compass-gait-cascade", 0.0766)]
)
def test_the_bundled_cascades_begin_where_they_should(run, scene, slope):
    summary = run(scene, "values=4", "doublings=1")
    assert summary["doublings"] == pytest.approx([slope], abs=5e-5)


def test_a_robot_with_a_foot_walks(run, table, tmp_path):
    (tmp_path / "biped.toml").write_text(BIPED)
    system = 'system = { robot = "biped.toml", foot = "link_2", parameters = { slope = 0.02 } }'
    start = "starts.state = { ankle_dot = -0.4, hip_dot = 2 }"
    run("\n".join(['kind = "trajectory"', "duration = 1.0", system, start]), NO_FILM)
    assert table("transitions").name[0] == "heel strike"


def test_a_stiff_method_in_a_scene(run, table):
    system = 'system.equations = { x = "1e9*(cos(t) - x)" }'
    run("\n".join(['kind = "trajectory"', "duration = 1.0", 'method = "bdf"', system]))
    assert table("trajectory").x.iloc[-1] == pytest.approx(np.cos(1))


@pytest.mark.parametrize("name", ["compass_gait", "spring_mass_walker"])
def test_a_store_keeps_a_hybrid_system_that_was_built_in_python(name):
    system = getattr(taming, name)()
    section = system.transitions[0]
    start = [-0.54, -1.09, 0.715] if name == "compass_gait" else [0.97, 0]
    kept, step = (
        from_data(json.loads(json.dumps(to_data(x))), system.parameters)
        for x in (system, system.return_map(section))
    )
    ours, theirs = (
        taming.integrate(x, x.state_after(section, start), [2]).columns() for x in (kept, system)
    )
    np.testing.assert_equal(ours, theirs)
    assert type(kept) is type(system) and kept.state().shape == system.state().shape
    images = [taming.iterate(x, start).final for x in (step, system.return_map(section))]
    np.testing.assert_array_equal(*images)
