import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from taming.analysis.chaos.flips import time_to_flip
from taming.analysis.chaos.poincare.section import poincare
from taming.analysis.chaos.starts import energy_starts
from taming.app.studies import open_store
from taming.errors import TamingError
from taming.systems.catalog.pendulums import double_pendulum
from tests.systems.reference import VALUES


@pytest.fixture
def table(tmp_path):
    return lambda name: pd.read_csv(tmp_path / f"{name}.csv")


@pytest.fixture
def runs(tmp_path):
    return lambda: open_store(tmp_path / "store.duckdb").study().select("runs").pandas()


def dots(axes):
    """Return the points of a scatter plot, in order."""
    return sorted(map(tuple, axes.collections[0].get_offsets()))


def test_the_damped_pendulum_leaves_the_reference_trajectory(run, table, drawn):
    run("damped-pendulum", "picture.animation=none")

    samples = table("trajectory").set_index("t")
    for row in VALUES["damped_pendulum"]["states"]:
        assert_allclose(samples.loc[row["t"], ["theta", "omega"]], row["state"], atol=2e-11)
    assert_allclose(samples.position_1_y, -np.cos(samples.theta))
    angle, speed, plane = (axes.lines[0].get_xydata() for axes in drawn["trajectory.png"].axes)
    assert_allclose(angle, np.c_[samples.index, samples.theta])
    assert_allclose(speed, np.c_[samples.index, samples.omega])
    assert_allclose(plane, samples[["theta", "omega"]])


def test_the_triple_pendulum_is_animated_in_real_time(run, tmp_path):
    run("triple-pendulum", "duration=0.4", "picture.format=svg")

    with Image.open(tmp_path / "animation.gif") as gif:
        assert (gif.n_frames, gif.info["duration"]) == (11, 40)
    assert (tmp_path / "trajectory.svg").exists()


@pytest.mark.parametrize(("fixed", "swept"), [("theta1", 1), ("theta2", 0)])
def test_the_poincare_scene_stores_what_the_library_computes(run, table, drawn, fixed, swept):
    y0 = np.zeros((48, 4))
    y0[:, swept] = -np.pi + np.arange(48) * (2 * np.pi / 48)
    expected = poincare(double_pendulum(), y0, 30, fixed)

    summary = run("double-pendulum-poincare", "starts.runs=48", f"starts.fixed={fixed}")

    crossings, report = table("crossings"), table("report")
    assert (summary["runs"], summary["computed"], summary["crossings"]) == (48, 48, len(expected.t))
    assert_array_equal(crossings[list(expected.system.states)], expected.states)
    assert_array_equal(crossings.run, expected.run)
    assert_array_equal(report.evaluations, expected.report.evaluations)
    assert summary["max_energy_error"] == report.energy_error.max() < 1e-8
    plane = zip(expected[f"theta{swept + 1}"], expected[f"p{swept + 1}"], strict=True)
    assert dots(drawn["section.png"].axes[0]) == sorted(plane)


def test_the_islands_lie_on_one_energy_and_can_be_redrawn(run, runs, tmp_path):
    run("double-pendulum-islands", "duration=20", "starts.runs=20")

    open_store(tmp_path / "store.duckdb").study().draw(tmp_path / "again")

    assert_allclose(runs().energy, -15)
    assert (runs().start_theta1 == 0).all()
    for name in ("section.png", "explorer.html"):
        assert (tmp_path / "again" / name).read_bytes() == (tmp_path / name).read_bytes()


def test_the_ensemble_stops_each_run_at_its_first_flip(run, runs, drawn):
    system = double_pendulum()
    expected = time_to_flip(system, energy_starts(system, 15, 60, seed=3, under=True), 30)

    summary = run("double-pendulum-ensemble", "starts.runs=60", "seed=3")

    assert_array_equal(runs().stop_time, expected.report.t)
    assert sum(summary["stopped_by"].values()) == np.isfinite(expected.t).sum() > 30
    t, share = drawn["ensemble.png"].axes[0].lines[0].get_data()
    assert_allclose(share[:-1], [np.mean(expected.report.t > x) for x in t[:-1]])


def test_the_map_of_flips_is_symmetric_about_the_centre(run, runs, drawn):
    grid = [f"starts.grid.theta{i}_deg=[-180, 180, {n}]" for i, n in ((1, 10), (2, 6))]

    run("double-pendulum-flips", *grid, "duration=4")

    times = runs().flip_time.to_numpy()
    assert 10 < np.isfinite(times).sum() < 50
    assert_allclose(times, times[::-1], atol=1e-5)
    (image,) = drawn["flips.png"].axes[0].images
    assert_array_equal(image.get_array().filled(np.nan), times.reshape(10, 6).T)
    assert_allclose(image.get_extent(), [-np.pi, np.pi] * 2)


def test_the_lyapunov_scene_tells_order_from_chaos(run, table, drawn):
    summary = run("double-pendulum-lyapunov", "duration=1000", "count=1", "tol=1e-9")

    regular, mild, strong = exponents = np.ravel(summary["exponents"])
    assert 0 <= regular < np.log(1000) / 1000  # A regular orbit's estimate decays like ln(t)/t.
    assert 0.1 < mild < 0.3 and 1.2 < strong < 1.6
    assert [axes.lines[1].get_ydata()[-1] for axes in drawn["lyapunov.png"].axes] == [*exponents]
    assert_array_equal(table("exponents").exponent_1, np.ravel(summary["exponents"]))


def test_the_bifurcation_scene_goes_from_one_period_to_chaos(run, runs, table, drawn):
    run("driven-pendulum-bifurcation", "starts.grid.gamma=[1.058, 1.091, 3]")

    assert list(table("crossings").round(5).groupby("run").theta.nunique()[:2]) == [1, 2]
    assert list(np.sign(runs().exponent_1)) == [-1, -1, 1]
    (diagram, below), crossings = drawn["bifurcation.png"].axes, table("crossings")
    assert_allclose(dots(diagram), sorted(zip(runs().gamma[crossings.run], crossings.theta)))  # noqa: B905
    assert_array_equal(below.lines[1].get_xydata(), runs()[["gamma", "exponent_1"]])


def test_a_scene_may_state_its_own_equations_and_sweep_their_parameters(run, runs):
    scene = """
    kind = "ensemble"
    duration = 10
    stop = { "=landed $" = "y" }
    system = { lagrangian = "y_dot^2/2 - g*y", coordinates = ["y"], parameters = { g = 1 } }
    starts = { state = { y = [1, 4] }, grid = { g = [0, 16, 2] } }
    """

    summary = run(scene)

    assert_allclose(runs().stop_time, np.sqrt(2 * np.array([1 / 4, 1 / 12, 1, 1 / 3])))
    assert summary["stopped_by"] == {"=landed $": 4}


def test_a_scene_may_swing_a_robot_from_a_file(run, table, tmp_path):
    (tmp_path / "arm.urdf").write_text("""
    <robot name="arm"><link name="base"/>
      <link name="rod"><inertial><origin xyz="0 0 -1"/><mass value="1"/>
        <inertia ixx="0" ixy="0" ixz="0" iyy="0" iyz="0" izz="0"/></inertial></link>
      <joint name="hinge" type="continuous"><parent link="base"/><child link="rod"/>
        <axis xyz="0 1 0"/></joint></robot>""")
    scene = f"""
    kind = "trajectory"
    duration = 5
    dt = 2.5
    system = {{ robot = '{tmp_path / "arm.urdf"}', damping = 0.05, form = "hamiltonian" }}
    starts.state.hinge_dot = 3
    """
    run(scene)
    (tmp_path / "arm.urdf").unlink()

    open_store(tmp_path / "store.duckdb").study().draw(tmp_path)

    final = table("trajectory").iloc[-1][["hinge", "hinge_dot"]].astype(float)
    assert_allclose(final, VALUES["damped_pendulum"]["states"][0]["state"], atol=2e-11)


@pytest.mark.parametrize("kind", ["trajectory", "poincare", "ensemble", "lyapunov"])
def test_runs_that_all_fail_still_give_a_report_and_a_picture(run, tmp_path, kind):
    scene = f"""
    kind = "{kind}"
    duration = 5
    system.equations = {{ x = "1/x", y = "1" }}
    """

    summary = run(scene)

    assert json.loads(json.dumps(summary, allow_nan=False))["statuses"] == {"invalid start": 1}
    assert not summary["passed"]
    assert len(list(tmp_path.glob("*.png"))) == 1


@pytest.mark.parametrize(
    ("scene", "setting", "message"),
    [
        ("double-pendulum-poincare", "system.parameters.l1=0", "l1 must be above zero"),
        ("double-pendulum-poincare", "system.name=doble-pendulum", "Did you mean 'double-pend"),
        ("double-pendulum-poincare", "system.robot=ur5", "exactly one of"),
        ("double-pendulum-poincare", "system.links=3", "links does not go with"),
        ("double-pendulum-poincare", "starts.fixed=omega1", "no angle"),
        ("double-pendulum-poincare", "starts.state.omega1=1", "either state and grid"),
        ("double-pendulum-poincare", "section=theta3", "has no 'theta3'"),
        ("double-pendulum-poincare", "picture.y=q", "several values"),
        ("double-pendulum-islands", "starts.energy=-40", "about -29.43 J"),
        ("damped-pendulum", "starts.state.theta=nan", "finite"),
        ("damped-pendulum", "starts.state.thta=1", "Did you mean 'theta'"),
        ("damped-pendulum", "starts.grid.l=[-1, 1, 4]", "l must be above zero"),
        ("damped-pendulum", "dt=1e-9", "Raise dt"),
        ("damped-pendulum", "system={name='henon'}", "is neither a state"),
        ("double-pendulum-flips", "starts.grid.omega1=[0, 1, 2]", "two entries"),
        ("double-pendulum-flips", "starts.grid.theta1=[0, 1, 1000000000]", "past the limit"),
        ("double-pendulum-lyapunov", "count=5", "has 4 exponents"),
    ],
)
def test_a_bad_key_is_named_before_anything_is_stored(run, tmp_path, scene, setting, message):
    with pytest.raises(TamingError, match=message) as error:
        run(scene, setting)

    assert scene in str(error.value)
    assert not (tmp_path / "store.duckdb").exists()


SWEPT_LENGTH = """
format = 1
kind = "ensemble"
duration = 0.1
system = { name = "pendulum", form = "hamiltonian" }
starts.state = { omega = 3, l = [1, 2, 3] }
"""


def test_a_velocity_becomes_the_momentum_of_each_runs_own_parameters(run, runs):
    run(SWEPT_LENGTH)

    assert_allclose(runs().start_p, [3, 12, 27])  # m l² ω


def test_a_bad_value_in_the_middle_of_a_list_is_refused_before_a_store_is_made(run, tmp_path):
    with pytest.raises(TamingError, match="l must be above zero"):
        run(SWEPT_LENGTH, "starts.state.l=[1, 0, 3]")

    assert not (tmp_path / "store.duckdb").exists()


def test_a_run_that_is_nearest_to_two_chosen_angles_is_highlighted_once(run, tmp_path):
    picture = 'picture={format="svg", explorer=false, highlight_deg=[40, 50]}'

    run("double-pendulum-poincare", "starts.runs=8", "duration=1", picture)

    assert (tmp_path / "section.svg").read_text("utf-8").count("= 45") == 1
