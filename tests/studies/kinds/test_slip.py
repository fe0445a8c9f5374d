import json
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image, ImageSequence

from taming.analysis.orbits.search import fixed_points
from taming.app.scenes.runner import run_scene
from taming.app.scenes.scene import RunOptions
from taming.app.studies import open_store, run_study
from taming.errors import InputError
from taming.studies.kinds.slip.run import SlipRun
from tests.systems.slip_reference import SLIP, runner

LOWEST_ENERGY = SLIP["special_points"]["lowest_energy_of_stable_running"]["energy"]
SMALL = {
    "slip-run": ["steps=2", "picture.animation=none"],
    "slip-gaits": ["energy_range=[1, 10]"],
    "slip-cascade": ["values=70", "transient=300", "keep=32", "lyapunov_steps=300", "doublings=3"],
    "slip-basins": ["resolution=30", "samples=10000", "zooms=1", "tol=1e-8"],
}


def run(scene, folder, *settings):
    outcome, _ = run_scene(scene, [*SMALL[scene], *settings], RunOptions(out=folder, quiet=True))
    summary = json.loads(json.dumps(outcome.summary, allow_nan=False))
    return summary, open_store(summary["store"]).study()


def test_the_run_follows_the_reference_and_is_animated(tmp_path, drawn):
    settings = "angle_deg=68", "apex_height=1", "picture.animation=gif"
    summary, stored = run("slip-run", tmp_path, *settings)
    heights = stored.select("apexes").numpy()["apex_height"]
    assert_allclose(heights, SLIP["apex_sequence"]["apex"][:3], atol=1e-10)
    assert summary["energy_error"] < 1e-10 * 1784.8 and "note" not in summary
    assert [gait["stable"] for gait in summary["gaits"]] == [True, False]
    samples, (force, _, track) = stored.select("samples").numpy(), drawn["run.png"].axes
    assert_allclose(track.lines[0].get_data(), [samples["x"], samples["y"]])
    assert_allclose(force.lines[0].get_ydata(), samples["force_y"] / (80 * 9.81))
    with Image.open(tmp_path / "run.gif") as gif:
        frames = {frame.convert("L").tobytes() for frame in ImageSequence.Iterator(gif)}
    assert len(frames) > 20 * summary["steps_survived"]  # Enough to follow a step, all different.


def test_another_animal_is_given_an_angle_and_a_start_that_run(tmp_path):
    dog = SlipRun(mass=20, leg_length=0.45, stiffness=6000, energy=260, steps=40)
    summary = run_study(dog, tmp_path / "dog.duckdb")
    last = open_store(summary["store"]).study().select("apexes").numpy()["apex_height"][-1]
    assert last == pytest.approx(summary["gaits"][0]["apex_height"], rel=1e-6)


def test_a_failing_run_says_where_a_gait_is_stable(tmp_path):
    summary, _ = run("slip-run", tmp_path, "angle_deg=75", "apex_height=1")
    assert (summary["steps_survived"], summary["reason"]) == (0, runner(angle_deg=75).reason(1.0))
    assert "no stable gait at 75°" in summary["note"] and "66.3055° to 68.8536°" in summary["note"]


def test_the_gaits_have_the_reference_bifurcations_and_a_true_stable_region(tmp_path, drawn):
    summary, stored = run("slip-gaits", tmp_path, "angle_deg=68", "energy_range=[1000, 2500]")
    found = {(x["kind"], x["varied"]): x for x in summary["bifurcations"]}
    assert found["fold", "energy"]["energy"] == pytest.approx(1580.527999106397, rel=1e-9)
    assert found["doubling", "angle"]["angle_deg"] == pytest.approx(68.85359878916, rel=1e-9)
    assert "apex too low" in [end["reason"] for end in summary["ends"]]
    region = stored.select("region").numpy()
    assert region["energy"].min() == pytest.approx(LOWEST_ENERGY, abs=0.1)
    marks = [x for x in drawn["gaits.png"].axes[0].lines if x.get_marker() == "D"]
    assert marks[0].get_xdata() == pytest.approx([found["doubling", "angle"]["angle_deg"]])
    for i in np.flatnonzero(region["energy"] > 1200)[::20]:
        low, high = np.degrees([region["angle_low"][i], region["angle_high"][i]])
        angles = low + (high - low) * np.array([-0.02, 0.02, 0.98, 1.02])
        gaits = [fixed_points(runner(region["energy"][i], angle)) for angle in angles]
        assert [any(x.stable for x in some) for some in gaits] == [False, True, True, False]


def test_the_cascade_frames_itself_and_its_diagram_agrees_with_its_doublings(tmp_path, drawn):
    summary, stored = run("slip-cascade", tmp_path)
    reference = SLIP["soft_leg"]["cascade"]
    expected = [row["angle_deg"] for row in reference["doublings"][:3]]
    assert_allclose(summary["doublings_deg"], expected, rtol=1e-10)
    for angles, period in [((37.1, 37.205), 1), ((37.23, 37.27), 2), ((37.28, 37.286), 4)]:
        heights = stored.select("apexes", "apex_height", angle_deg=angles).numpy()["apex_height"]
        rows = np.sort(heights.reshape(-1, 32))
        assert set(1 + (np.diff(rows) > 1e-5).sum(1)) == {period}
    last = np.degrees(stored.select("runs", "angle", status="completed").numpy()["angle"].max())
    assert last == pytest.approx(reference["attractor_destroyed_angle_deg"], abs=0.002)
    assert 0.3 < summary["largest_exponent"] < np.log(2)
    apexes = stored.select("apexes", "angle", "apex_height").numpy()
    dots = drawn["cascade.png"].axes[0].lines[0].get_data()
    assert_allclose(dots, [np.degrees(apexes["angle"]), apexes["apex_height"]])


def test_a_subcritical_doubling_in_energy_is_drawn_and_named(tmp_path):
    settings = "stiffness=20e3", "vary=energy", "angle_deg=68"
    summary, _ = run("slip-cascade", tmp_path, *settings)
    assert summary["doublings"] == pytest.approx([SLIP["subcritical_flips"][1]["energy"]])
    assert "subcritical" in summary["note"]


def test_the_zooms_on_the_hop_hold_many_bands_that_run_across_them(tmp_path, drawn):
    summary, stored = run("slip-basins", tmp_path, "resolution=48", "zooms=4", "samples=1000")
    outer, inner = (stored.select("runs", view=i).numpy() for i in (3, 4))
    survives = (inner["status"] == "completed").reshape(8 * 48, 6)
    assert np.mean(outer["status"] == inner["status"]) > 0.9 and "note" not in summary
    assert np.diff(survives, axis=0).sum(0).min() > 30
    assert (np.diff(inner["start_apex_height"].reshape(-1, 6), axis=0) > 0).all()
    survivors, _ = drawn["basins.png"].axes[4].images
    assert (~survivors.get_array().mask == survives).all()


def test_the_zooms_of_a_soft_leg_frame_a_band_that_repeats_reversed(tmp_path):
    soft = "stiffness=3e3", "energy=1100", "angle_deg=37.1"
    _, stored = run("slip-basins", tmp_path, *soft, "resolution=48", "zooms=3", "samples=1000")
    outer, inner = (stored.select("runs", view=i).numpy()["status"] == "completed" for i in (2, 3))
    assert np.mean(outer[::-1] == inner) > 0.98 and 0.05 < inner.mean() < 0.5


def test_a_runner_with_no_hop_is_zoomed_on_its_gait_and_says_so(tmp_path):
    summary, stored = run("slip-basins", tmp_path, "mirror=false", "angle_deg=68", "samples=1000")
    zoom = stored.select("views", view=1).numpy()
    assert zoom["apex_low"] < 1.3377 < zoom["apex_high"] and "no unstable hop" in summary["note"]


def test_the_basin_is_the_reference_and_its_zooms_repeat(tmp_path, drawn):
    summary, stored = run("slip-basins", tmp_path, "angle_deg=68", "zooms=5", "zoom_on=gait")
    reference = SLIP["basins"][2]
    assert summary["surviving_fraction"] == pytest.approx(reference["surviving_fraction"], rel=5e-3)
    assert summary["boundary_dimension"] == pytest.approx(reference["boundary_dimension"], abs=0.03)
    outer, inner = (stored.select("runs", view=i).numpy()["status"] for i in (4, 5))
    assert np.mean(outer == inner) > 0.9 > np.mean(outer == "completed")
    survivors, _ = drawn["basins.png"].axes[4].images
    assert list(~survivors.get_array().mask.ravel()) == list(outer == "completed")


@pytest.mark.parametrize("scene", SMALL)
def test_parameters_with_no_gait_say_so(scene, tmp_path):
    summary, _ = run(scene, tmp_path, "energy=5")
    assert re.search(r"There is no gait|No angle in the range has a gait", summary["note"])
    assert "completed" not in summary["statuses"]


@pytest.mark.parametrize(
    ("scene", "settings", "message"),
    [
        ("slip-run", "angle_deg=120", "angle_deg"),
        ("slip-run", "angle=1.2", "Did you mean 'angle_deg'"),
        ("slip-gaits", "energy_range=[2000,1000]", "low, high"),
        ("slip-cascade", "angle_deg=37", "has no use"),
        ("slip-cascade", "values=100000 keep=1000", "at most 20,000,000 points"),
        ("slip-basins", "stiffness=0", "stiffness"),
    ],
)
def test_bad_keys_are_refused(scene, settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        run(scene, tmp_path, *settings.split())
