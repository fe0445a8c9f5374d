"""A scene may name a user's controller or system, and runs it only with --allow-code."""

import json
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import taming

CODE = """
import pathlib, taming
pathlib.Path("imported").touch()

def push(dynamics, extra):
    return lambda state, goal: dynamics.gravity(state.q) + extra

def decay():
    return taming.Flow(["x", "y"], lambda t, y, p: [-p["k"] * y[0], 0], parameters={"k": 1})
"""
CONTROL = """
simulator = "builtin"
duration = 0.01
controller = { type = "mine:push", extra = 0.001 }
"""
STUDY = """
kind = "trajectory"
duration = 1
system = { name = "mine:decay", parameters = { k = 2 } }
starts = { state = { x = 1 } }
picture = { animation = "none" }
"""


@pytest.fixture
def command(tmp_path):
    """Run `taming` in a new process, with the scenes and their module in a subfolder."""
    (tmp_path / "scenes").mkdir()
    for name, text in {"mine.py": CODE, "control.toml": CONTROL, "study.toml": STUDY}.items():
        (tmp_path / "scenes" / name).write_text(text)

    def run(line, folder=tmp_path):
        arguments = [sys.executable, "-P", "-B", "-m", "taming", *line.split()]
        return subprocess.run(arguments, cwd=folder, capture_output=True, text=True)

    return run


@pytest.mark.parametrize("scene", ["control", "study"])
def test_without_the_flag_nothing_is_imported(command, tmp_path, scene):
    done = command(f"run scenes/{scene}.toml")
    assert done.returncode == 2 and f"{scene}.toml" in done.stderr and "--allow-code" in done.stderr
    assert not (tmp_path / "imported").exists()


def test_a_controller_gets_the_dynamics_and_its_keys(command, tmp_path):
    done = command("run scenes/control.toml --allow-code --out out --store s.duckdb")
    assert (done.returncode, done.stderr) == (0, "")
    run = taming.load_run(tmp_path / "out")
    assert_allclose(run.tau[:-1] - run.robot.compile().gravity(run.q[:-1]), 0.001, atol=1e-12)
    stored = taming.open_store(tmp_path / "s.duckdb").study().record.specification
    assert stored["controller"] == {"type": "mine:push", "extra": 0.001}


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("controller.type=mine:pull", "mine:pull cannot be imported"),
        ("controller.type=yours:push", "No module named 'yours'"),
        ("controller.extr=1", "unexpected keyword argument 'extr'"),
    ],
)
def test_a_wrong_name_or_key_is_explained(command, setting, message):
    done = command(f"run scenes/control.toml --allow-code --set {setting}")
    assert done.returncode == 2 and message in done.stderr


def test_a_system_is_resumed_until_its_code_changes_and_is_redrawn_only_if_allowed(
    command, tmp_path
):
    def computed(executor):
        line = f"run scenes/study.toml --allow-code --json --store s.duckdb --executor {executor}"
        return json.loads(command(line).stdout)["computed"]

    assert [computed("dask:1"), computed("threads")] == [1, 0]
    samples = taming.open_store(tmp_path / "s.duckdb").study().select("samples").numpy()
    assert_allclose(samples["x"], np.exp(-2 * samples["t"]), atol=1e-10)
    (tmp_path / "scenes" / "mine.py").write_text(CODE.replace("y[0], 0]", "y[0], 1]"))
    assert computed("threads") == 1

    redraw, folder = "query ../s.duckdb --draw again", tmp_path / "scenes"
    assert "--allow-code" in command(redraw, folder).stderr and not (folder / "imported").exists()
    assert command(f"{redraw} --allow-code", folder).returncode == 0
    assert (folder / "again" / "trajectory.png").exists()
