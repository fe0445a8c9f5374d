"""The command line, as a user runs it."""

import json
import signal
import subprocess
import sys

import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import taming
from taming.app.runs import load_run
from taming.app.scenes.runner import run_scene
from taming.app.scenes.scene import RunOptions
from taming.cli.main import app
from tests.adapters.simulators.coppeliasim.test_connector import G0, Q0, at_call
from tests.robots import Oracle

HOLD = "coppeliasim-ur5-gravity-hold"


def start(server, folder):
    command = [sys.executable, "-c", "from taming.cli.main import main; main()", "run", HOLD]
    command += ["--address", server, "--out", str(folder), "--json"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def samples(folder):
    return len((folder / "samples.csv").read_text().splitlines()) - 1


@pytest.mark.parametrize("scene", [HOLD, "coppeliasim-ur5-zero-torque"])
def test_the_scenes_meet_their_expectations(any_address, tmp_path, scene):
    outcome, _ = run_scene(scene, [], RunOptions(out=tmp_path, address=any_address))
    assert (outcome.passed, outcome.summary["simulator"]) == (True, "coppeliasim")


@pytest.mark.parametrize("scene", ["ur5-computed-torque", "ur5-wall-hold", "ur5-impedance-push"])
def test_other_scenes_move_here_as_they_do_elsewhere(stand_in, tmp_path, scene):
    def final_pose(simulator):
        options = RunOptions(tmp_path / simulator, simulators=[simulator], address=stand_in.address)
        run_scene(scene, ["duration=0.1", "pictures=[]"], options)
        return load_run(tmp_path / simulator).q[-1]

    assert_allclose(final_pose("coppeliasim"), final_pose("builtin"), atol=1e-9)
    assert stand_in.scene.objects == {}


@pytest.mark.parametrize("simulator", ["mujoco", "builtin"])
def test_one_argument_moves_the_hold_to_another_simulator(stand_in, tmp_path, simulator):
    options = RunOptions(out=tmp_path, address=stand_in.address, simulators=[simulator])
    assert run_scene(HOLD, [], options)[0].summary["max_drift_deg"] < 1e-4
    assert "step" not in stand_in.calls


def test_a_hold_from_upright_says_that_it_proves_nothing(stand_in, tmp_path):
    options = RunOptions(out=tmp_path, address=stand_in.address)
    outcome, _ = run_scene(HOLD, ["q0=0", "duration=0.05"], options)
    assert "proves" in " ".join(outcome.lines)
    assert "proves" in json.dumps(outcome.summary, default=str)


def test_inspect_equations_and_export_take_a_scenes_robot(any_address, tmp_path):
    def printed(command, *options):
        arguments = [command, "coppeliasim:/UR5", "--address", any_address, *options]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    assert "17.8 kg" in printed("inspect")
    assert "29.303" in printed("equations")  # The elbow's load, with the arm level.
    printed("export", "--out", str(file := tmp_path / "ur5.urdf"))
    assert_allclose(Oracle(taming.load(file), file).gravity(Q0), G0, atol=1e-3)


def test_with_no_server_the_status_is_3(no_server, tmp_path):
    out, error = (process := start(no_server, tmp_path)).communicate(timeout=60)
    assert (process.returncode, out) == (3, "")
    assert "coppeliaSim.sh" in error


def test_a_server_that_dies_gives_status_3_and_the_samples_so_far(ur5_scene, tmp_path):
    at_call(ur5_scene, "step", 50, ur5_scene.die)
    _, error = (process := start(ur5_scene.address, tmp_path)).communicate(timeout=60)
    assert process.returncode == 3, error
    assert 49 <= samples(tmp_path) <= 50


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_keeps_the_samples_and_the_scene(ur5_scene, tmp_path, number):
    before = ur5_scene.scene.snapshot()
    process = start(ur5_scene.address, tmp_path)
    at_call(ur5_scene, "step", 50, lambda: process.send_signal(number))
    process.communicate(timeout=60)
    assert process.returncode != 0
    assert 49 <= samples(tmp_path) < 800
    assert ur5_scene.scene.snapshot() == before
