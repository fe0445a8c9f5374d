"""What the pictures of the chaos studies show: sweeps, and the ranges of their axes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import taming
from taming.errors import TamingError
from taming.studies.kinds.chaos import poincare

DECAY = """
kind = "lyapunov"
duration = 20
transient = 20
system = { equations = { x = "-a*b*x", y = "-20*y" }, parameters = { a = 1, b = 1 } }
starts.state = { x = 1, y = 1 }
"""


@pytest.mark.parametrize("sweep", ["grid.a=[0.5, 8.5, 8]", "state.a=[8, 7, 6, 5, 4, 3, 2, 1]"])
def test_swept_exponents_are_drawn_against_the_parameter(run, drawn, sweep):
    run(DECAY, f"starts.{sweep}")

    (ax,) = drawn["lyapunov.png"].axes
    assert ax.get_xlabel() == "$a$"
    assert_allclose(ax.lines[1].get_xydata(), [[a, -a] for a in range(1, 9)], atol=1e-6)
    assert_allclose(ax.lines[2].get_ydata(), -20, atol=1e-6)
    panels = {x.get_title(): x.lines[1].get_ydata()[-1] for x in drawn["convergence.png"].axes}
    assert panels == pytest.approx({f"$a$ = {a}": -a for a in (1, 2, 4, 5, 7, 8)}, abs=1e-6)


def test_two_swept_parameters_give_a_map_of_the_largest_exponent(run, drawn):
    run(DECAY, "starts.grid={ a = [0.5, 3.5, 3], b = [-3, 3, 2] }", "count=1")

    ax, _ = drawn["lyapunov.png"].axes
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("$a$", "$b$")
    assert_allclose(ax.collections[0].get_array(), np.outer([1.5, -1.5], [1, 2, 3]), atol=1e-6)


def test_the_picture_may_name_the_quantity_across(run, drawn):
    run(DECAY, "starts.grid={ a = [0.5, 3.5, 3], b = [0.5, 2.5, 2] }", "picture.x=b")

    line = drawn["lyapunov.png"].axes[0].lines[1]
    assert_allclose(line.get_xydata(), [[b, -a * b] for b in (1, 2) for a in (1, 2, 3)], atol=1e-6)
    assert line.get_linestyle() == "None"


def test_starts_under_an_energy_are_drawn_against_their_own(run, drawn, tmp_path):
    scene = 'kind = "lyapunov"\nduration = 1\nsystem.name = "pendulum"'

    run(scene, "starts={ energy = 5, under = true, runs = 7 }")

    rows = pd.read_csv(tmp_path / "exponents.csv").sort_values("energy")
    assert_allclose(
        drawn["lyapunov.png"].axes[0].lines[1].get_xydata(), rows[["energy", "exponent_1"]]
    )


GRID = "starts.grid={ theta1 = [-3, 3, 2], theta2 = [-3, 3, 2] }"


@pytest.mark.parametrize(
    ("scene", "settings", "x", "y"),
    [
        ("damped-pendulum", ["picture.animation=none"], "t", "theta"),
        ("double-pendulum-islands", ["starts.runs=2", "duration=5"], "theta2", "p2"),
        ("double-pendulum-ensemble", ["starts.runs=9", "duration=3"], "t", None),
        ("double-pendulum-flips", [GRID, "duration=1"], "theta1", "theta2"),
        ("double-pendulum-lyapunov", ["duration=5", "count=1"], "t", "exponent"),
        (
            "driven-pendulum-bifurcation",
            ["starts.grid.gamma=[1, 2, 2]", "keep=4"],
            "gamma",
            "theta",
        ),
    ],
)
def test_ranges_limit_the_axes_and_compute_nothing_again(run, drawn, scene, settings, x, y):
    ranges = [f"picture.ranges.{x}=[1, 2]"] + [f"picture.ranges.{y}_deg=[-90, 45]"] * bool(y)
    run(scene, *settings)

    summary = run(scene, *settings, *ranges)

    (figure,) = drawn.values()
    assert (summary["computed"], figure.axes[0].get_xlim()) == (0, (1, 2))
    assert not y or figure.axes[0].get_ylim() == (-np.pi / 2, np.pi / 4)


def test_a_close_view_of_a_section_is_not_thinned_by_the_points_outside_it(
    run, drawn, tmp_path, monkeypatch
):
    monkeypatch.setattr(poincare, "_MOST_DRAWN", 100)
    scene = "double-pendulum-islands", "starts.runs=16", "duration=50"

    summary = run(*scene, "picture.ranges.theta2=[0, 0.5]")

    inside = pd.read_csv(tmp_path / "crossings.csv").query("0 <= theta2 <= 0.5").theta2
    assert 10 < len(inside) < 100 < summary["crossings"] / 2
    assert_allclose(
        sorted(drawn["section.png"].axes[0].collections[0].get_offsets()[:, 0]), sorted(inside)
    )


def test_a_poincare_scene_keeps_the_trajectories_of_the_very_same_runs(run, tmp_path):
    scene = "double-pendulum-poincare", "starts.runs=8", "duration=40", "crossings=12"
    run(*scene)
    assert not (tmp_path / "trajectory.csv").exists()

    run(*scene, "dt=0.005")

    store = taming.open_store(tmp_path / "store.duckdb")
    plain, kept = (store.study(n).select("crossings").pandas() for n in (1, 2))
    assert_array_equal(kept, plain)
    samples, ends = (
        pd.read_csv(tmp_path / "trajectory.csv"),
        store.study().select().numpy()["stop_time"],
    )
    assert_allclose(samples.groupby("run").t.max(), ends, atol=0.005)
    assert ends.min() < 30 and {"p1", "energy"} <= set(samples)
    for number, crossings in kept.groupby("run"):
        own, early = samples[samples.run == number], crossings[:-1]
        p2 = early.omega2 + early.omega1 * np.cos(early.theta1 - early.theta2)
        assert_allclose(np.interp(early.t, own.t, own.p2), p2, atol=0.01)


@pytest.mark.parametrize(
    ("scene", "setting", "message"),
    [
        ("double-pendulum-islands", "picture.ranges.omega2=[0, 1]", "Choose from: theta2, p2"),
        ("double-pendulum-islands", "picture.ranges.p2=[1, 1]", r"is \[low, high\]"),
        ("double-pendulum-islands", "picture.ranges={p2=[0, 1], p2_deg=[0, 1]}", "gives both"),
        ("double-pendulum-islands", "dt=1e-9", "Raise dt"),
        ("double-pendulum-lyapunov", "picture.x=l1", "picture.x"),
    ],
)
def test_a_bad_key_is_named_before_anything_is_stored(run, tmp_path, scene, setting, message):
    with pytest.raises(TamingError, match=message):
        run(scene, setting)

    assert not (tmp_path / "store.duckdb").exists()
