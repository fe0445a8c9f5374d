"""A folder holds one run's results, whole, and the user's other files in it are never touched."""

import errno
import json
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import taming
from taming.app.scenes import control
from taming.app.scenes.runner import run_scene
from taming.app.scenes.scene import RunOptions

ONE = ("ur5-gravity-hold", "duration=0.05", "simulator=builtin")
TWO = ("ur5-zero-torque", "duration=0.05", "simulator=builtin,mujoco")
RELEASED = Path(__file__).parents[2] / "compatibility" / "release-0.1" / "run"


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


@pytest.fixture
def hold(ur5, dyn, out):
    law = taming.GravityCompensationController(dyn)
    usual = {"duration": 0.05, "q0": 1.0, "folder": out}
    return lambda law=law, **settings: ur5.run(law, "builtin", **usual | settings)


def files(folder):
    found = (x for x in folder.rglob("*") if x.is_file() and ".taming" not in x.parts)
    return {x.relative_to(folder).as_posix(): x.read_bytes() for x in found}


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """The folder of an identification scene."""
    options = RunOptions(out=tmp_path_factory.mktemp("fit"), simulators=["builtin"])
    settings = ["hold=0.05", "dt=0.002", "experiment={type = 'poses', count = 15}"]
    return run_scene("ur5-unknown-payload", settings, options)[1]


@pytest.mark.parametrize(("first", "second"), [(ONE, TWO), (TWO, ONE), ("fitted", ONE)])
def test_a_second_scene_leaves_only_its_own_results_and_the_users_files(
    play, out, tmp_path, request, first, second
):
    if first == "fitted":
        shutil.copytree(request.getfixturevalue(first), out, dirs_exist_ok=True)
    else:
        play(*first)
    theirs = {"notes.txt": b"mine", "run.png": b"mine", "1-zero-torque-builtin/plot.svg": b"mine"}
    for name, content in theirs.items():
        (out / name).parent.mkdir(exist_ok=True)
        (out / name).write_bytes(content)

    play(*second)
    run_scene(second[0], [*second[1:], "pictures="], RunOptions(out=tmp_path / "fresh"))

    assert files(out).keys() == files(tmp_path / "fresh").keys() | theirs.keys()
    assert theirs.items() <= files(out).items()
    assert (out / "log.jsonl").read_text().count("scene started") == 1


def test_a_folder_of_several_runs_says_where_they_are(play, out):
    play(*ONE), play(*TWO)
    with pytest.raises(taming.InputError, match=r"subfolders.*1-zero-torque-builtin"):
        taming.load_run(out)


def test_a_run_from_python_replaces_a_scenes_results(play, hold, out):
    play(*ONE)
    hold()
    assert files(out).keys() == {"run.json", "samples.csv"}


def test_a_folder_of_the_first_release_is_replaced_too(play, out):
    shutil.copytree(RELEASED, out / "1-old-pybullet")
    (out / "log.jsonl").write_text(json.dumps({"scene": "old", "event": "scene started"}))
    (out / "run.gif").touch(), (out / "thesis.gif").touch()

    play(*ONE)

    results = {"log.jsonl", "run.json", "samples.csv", "joints.csv", "report.html"}
    assert files(out).keys() == results | {"thesis.gif"}


@pytest.mark.parametrize("name", ["samples.csv", "run.json", "log.jsonl", "report.html"])
def test_a_users_file_of_a_results_name_is_refused_before_the_run(play, out, name):
    (out / name).write_text("mine")
    with pytest.raises(taming.InputError, match=f"{name}: a file of that name is there"):
        play(*ONE)
    assert (out / name).read_text() == "mine" and files(out).keys() <= {name, "log.jsonl"}


def test_a_result_that_the_user_edited_is_theirs(play, hold, out):
    play(*ONE)
    (out / "joints.csv").write_text("with my own columns")
    hold()
    assert (out / "joints.csv").read_text() == "with my own columns"


@pytest.mark.parametrize("mistake", ["duratoin=1", "q0=[1, 2]", "robot=nothing.urdf"])
def test_a_scene_that_cannot_start_loses_nothing(play, out, mistake):
    play(*ONE)
    before = files(out)
    with pytest.raises(taming.TamingError):
        play(*ONE, mistake)
    assert files(out) == before


def test_a_fitted_robot_survives_the_run_that_reads_it(play, out, fitted):
    shutil.copytree(fitted, out, dirs_exist_ok=True)
    play(*ONE, robot=str(out / "identified.urdf"))
    assert files(out)["identified.urdf"] == files(fitted)["identified.urdf"]
    assert not (out / "before-and-after.png").exists()


def test_a_studys_pictures_and_a_runs_results_replace_each_other_but_not_the_store(play, out):
    play(*ONE)
    study = ["duration=2", "starts.runs=4"]
    run_scene("double-pendulum-poincare", study, RunOptions(out=out, quiet=True))
    assert {"run.json", "report.html"}.isdisjoint(files(out))
    assert any(name.endswith(".png") for name in files(out))

    play(*ONE)

    results = {"log.jsonl", "run.json", "samples.csv", "joints.csv", "report.html"}
    assert files(out).keys() == results | {"double-pendulum-poincare.duckdb"}


def test_a_list_that_points_outside_the_folder_removes_nothing(hold, out, tmp_path):
    hold()
    (tmp_path / "thesis.tex").touch()
    listed = {"format": 1, "files": {"../thesis.tex": {"kind": "run"}}}
    (out / ".taming" / "files.json").write_text(json.dumps(listed))
    hold()
    assert (tmp_path / "thesis.tex").exists()


def test_a_second_run_at_the_same_time_is_refused_and_the_first_is_whole(hold, dyn, out):
    def law(state, goal):
        if goal.t == 0.02:
            with pytest.raises(taming.InputError, match="Another run is writing to"):
                hold(q0=0.5)
        return dyn.gravity(state.q)

    assert hold(law).pandas().equals(taming.load_run(out).pandas())
    assert hold(q0=0.5).q[0, 0] == taming.load_run(out).q[0, 0] == 0.5


@pytest.mark.parametrize("kept", [0.5, -1 / 52, -3])
def test_samples_that_were_cut_load_as_unfinished(hold, out, kept):
    whole, text = hold(qd0=0.1), (out / "samples.csv").read_text()
    end = kept if isinstance(kept, int) else text.index("\n", int(kept % 1 * len(text)) - 600) + 1
    (out / "samples.csv").write_text(text[:end])

    with pytest.warns(taming.RunWarning, match="was cut short"):
        run = taming.load_run(out)

    assert run.status == "unfinished" and "cut short" in run.notes[0]
    assert len(run.t) < len(whole.t)
    assert_array_equal(run.tau, whole.tau[: len(run.t)])


def test_cut_samples_of_the_first_release_load_as_unfinished(out):
    shutil.copytree(RELEASED, out, dirs_exist_ok=True)
    lines = (out / "samples.csv").read_text().splitlines(keepends=True)
    (out / "samples.csv").write_text("".join(lines[:-3]))
    with pytest.warns(taming.RunWarning, match="was cut short"):
        assert taming.load_run(out).status == "unfinished"


@pytest.mark.filterwarnings("error")
def test_samples_that_only_lack_their_last_line_end_are_whole(hold, out):
    whole = hold()
    (out / "samples.csv").write_text((out / "samples.csv").read_text().rstrip())
    assert taming.load_run(out).summary() == whole.summary()


def test_the_samples_of_a_longer_run_are_refused(hold, out, tmp_path):
    hold(), hold(duration=0.1, folder=tmp_path / "other")
    shutil.copy(tmp_path / "other" / "samples.csv", out)
    with pytest.raises(taming.InputError, match="101 rows, but the run wrote 51"):
        taming.load_run(out)


def disk_full(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_a_write_that_fails_in_mid_run_leaves_the_samples_on_the_error(hold, dyn, out):
    def law(state, goal):
        if goal.t == 1.1:
            (out / "samples.csv").unlink()
            (out / "samples.csv").mkdir()
        return dyn.gravity(state.q)

    with pytest.raises(taming.InputError, match=r"Cannot write .*samples\.csv") as caught:
        hold(law, duration=4)
    assert len(caught.value.run.t) == 2000


def test_a_disk_that_fills_at_the_report_leaves_no_part_of_it(play, out, monkeypatch):
    monkeypatch.setattr(control, "write_csv", disk_full)
    with pytest.raises(taming.InputError, match=r"No space left on device\. Free some space"):
        play(*ONE)
    assert files(out).keys() == {"log.jsonl", "run.json", "samples.csv"}


def test_a_controllers_own_failure_is_not_blamed_on_the_folder(hold):
    with pytest.raises(FileNotFoundError):
        hold(lambda state, goal: Path("no-such-gains.txt").read_text())


def test_the_command_reports_a_disk_that_takes_nothing(out):
    done = subprocess.run(
        [sys.executable, "-B", "-m", "taming", "run", ONE[0], "--out", out],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)),
        check=False,
    )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1) and "Cannot write" in done.stderr


def test_a_hang_up_keeps_the_samples(hold, dyn, out):
    def law(state, goal):
        if goal.t == 0.02:
            assert callable(signal.getsignal(signal.SIGHUP))
            signal.raise_signal(signal.SIGHUP)
        return dyn.gravity(state.q)

    with pytest.raises(SystemExit):
        hold(law)

    kept = taming.load_run(out)
    assert kept.status == "interrupted"
    assert_array_equal(kept.t, np.arange(20) / 1000)
