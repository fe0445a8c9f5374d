"""`taming identify` and the scene, as a user runs them."""

import csv
import errno
import json
import shutil
import sys

import numpy as np
import pytest
from matplotlib.image import imread

import taming
from taming.cli.main import main
from taming.support.output_folder import output_folder, staged
from tests.identification.arms import COM, MASS, Q0, compiled, noisy, run_of, swung, ur5, with_tool
from tests.robots import Oracle, example_robot, load_quietly

QUICK = ["--set=dt=0.002", "--set=experiment.periods=1", "--set=experiment.period=8"]


@pytest.fixture
def taming_(monkeypatch, capsys, tmp_path):
    """Run the command in a folder of its own. Return its status, its output and its errors."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["taming", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def write_spreadsheet(path):
    """A title, semicolons, decimal commas, empty rows, uneven times, degrees and no speeds."""
    data = noisy(run_of(with_tool()))
    rows = np.column_stack([data.t, np.degrees(data.q), data.tau])
    rows = rows[np.random.default_rng(0).random(len(rows)) < 0.4]
    names = [f"{what} {j}" for what in ("Position", "Torque") for j in ur5().joint_names]
    lines = [";".join(f"{x:.4f}".replace(".", ",") for x in row) for row in rows]
    lines[100:100] = ["", ";;;;"]
    path.write_text("\r\n".join(["Cell 4, Monday", "", ";".join(["Time", *names]), *lines]))


def test_a_spreadsheet_in_degrees_is_questioned_and_then_fitted(taming_, tmp_path):
    write_spreadsheet(tmp_path / "log.csv")
    status, _, complaint = taming_("identify", "ur5", "log.csv", "--payload")
    assert status == 2 and "--angles deg" in complaint and not (tmp_path / "logs").exists()

    status, out, _ = taming_("identify", "ur5", "log.csv", "--payload", "--angles", "deg", "--json")
    summary = json.loads(out)
    tool = taming.load(summary["urdf"]).link("payload").inertial

    assert status == 0 and summary["payload"]["mass"] == pytest.approx(tool.mass)
    assert tool.mass == pytest.approx(MASS, rel=0.01) and np.linalg.norm(tool.com - COM) < 0.002
    assert (imread(summary["picture"])[..., :3] < 0.9).any(axis=2).mean() > 0.02
    with (tmp_path / summary["table"]).open() as file:
        assert float(next(csv.DictReader(file))["value"]) == summary["payload"]["mass"]


@pytest.mark.parametrize(
    ("choice", "link"),
    [
        (["--link", "panda_hand", "--lock", "panda_finger_joint1"], "panda_hand"),
        (["--payload", "--lock-unlogged"], "panda_hand_tcp"),
    ],
)
def test_a_pandas_tool_is_weighed_from_a_table_of_poses(taming_, tmp_path, choice, link):
    source = example_robot("panda_description/urdf/panda.urdf")
    arm = load_quietly(source).with_locked(["panda_finger_joint1"])
    poses = taming.static_poses(compiled(arm))
    oracle = Oracle(arm.with_payload(link, 0.7, (0.01, 0.02, 0.1)))
    header = ",".join(f"{what}{j}" for what in ("q", "tau") for j in range(1, 8))
    rows = [[*q, *oracle.gravity(q)] for q in poses]
    np.savetxt(tmp_path / "poses.csv", rows, "%.6f", ",", header=header)
    flags = ["--static", *choice]

    status, out, _ = taming_("identify", source, "poses.csv", *flags, "--out", "new.urdf")
    corrected = load_quietly(tmp_path / "new.urdf")

    assert status == 0 and "cannot determine: xx, xy, xz, yy, yz, zz" in out
    assert corrected.link("payload").inertial.com == pytest.approx((0.01, 0.02, 0.1), abs=1e-5)
    assert "panda_finger_joint1" in corrected.joint_names


def write_log(path, data, q=None, tau=None):
    np.savetxt(
        path,
        np.column_stack([data.t, data.q if q is None else q, data.tau if tau is None else tau]),
    )


COLUMNS = ["--column=t=1", "--column=q=2-7", "--column=tau=8-13"]


def test_trials_from_the_motors_side_are_fitted_as_the_flags_state_them(taming_, tmp_path):
    ratios = np.diag([100.0, -100, 100, 50, 50, 50])
    ratios[5, 4] = 25
    for seed in range(2):
        data = swung(with_tool(), seed, phase=2.0 * seed)
        currents = (data.tau + 0.5) @ np.linalg.inv(ratios) / 0.125
        write_log(
            tmp_path / f"{seed}.txt",
            data,
            (data.q + np.pi / 2 * np.eye(6)[1]) @ ratios.T,
            currents,
        )
    flags = [*COLUMNS, "--gear", "100,100,100,50,50,50", "--sign", "shoulder_lift_joint=-1"]
    flags += ["--couple", "wrist_3_joint:wrist_2_joint=25", "--zero", "shoulder_lift_joint=-pi/2"]
    flags += ["--gain", "1/8", "--payload", "--offsets", "--out", "new.urdf"]

    status, out, _ = taming_("identify", "ur5", "0.txt", "1.txt", *flags)
    summary = json.loads(taming_("identify", "ur5", "0.txt", "1.txt", *flags, "--json")[1])

    assert status == 0 and "The corrected robot is new.urdf" in out
    assert "Read from 0.txt, 1.txt (time: column 1)" in out and "- 0.01 × column 3 - 1.5708" in out
    assert taming.load("new.urdf").link("payload").inertial.mass == pytest.approx(MASS, rel=0.005)
    assert [x["value"] for x in summary["offsets"]] == pytest.approx([0.5] * 6, abs=0.05)
    assert summary["readings"][1]["columns"]["torque"]["elbow_joint"] == "12.5 × column 10"


@pytest.mark.parametrize(
    ("case", "status", "words"),
    [
        ("right", 0, "no better than your file"),
        ("amperes", 0, "Settle the doubt"),
        ("changing", 1, "worse than the file"),
        ("still", 1, "do not determine the payload's centre"),
    ],
)
def test_only_a_better_robot_is_called_corrected(taming_, tmp_path, case, status, words):
    data, loaded = swung(ur5()), swung(with_tool())
    held = (data.t * 1.5 % 5 // 1 == 2)[:, None]
    q, tau = {
        "right": (data.q, data.tau),
        "amperes": (data.q, data.tau / 12),
        "changing": (data.q, np.where(held, data.tau, loaded.tau)),
        "still": (0 * data.q + Q0, 0 * data.q + Oracle(with_tool()).gravity(Q0)),
    }[case]
    write_log(tmp_path / "log.txt", data, q, tau)
    flags = [*COLUMNS, "--out", "fit", *["--payload"] * status]

    found, out, _ = taming_("identify", "ur5", "log.txt", *flags)

    assert found == status and words in " ".join(out.split()) and "corrected robot" not in out
    assert (tmp_path / "fit/identified.urdf").exists() == (status == 0)
    assert (tmp_path / "fit/identified-held-out.png").exists()


@pytest.fixture
def fit_into(taming_, tmp_path):
    """Weigh a tool into the folder `fit`, from a good log or from a still arm."""
    data = swung(with_tool())
    write_log(tmp_path / "good.txt", data)
    write_log(
        tmp_path / "still.txt", data, 0 * data.q + Q0, 0 * data.q + Oracle(with_tool()).gravity(Q0)
    )
    return lambda log, robot="ur5": taming_(
        "identify", robot, f"{log}.txt", *COLUMNS, "--payload", "--out", "fit"
    )


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.is_file()}


@pytest.mark.parametrize("listed", [True, False], ids=["this release's", "release 0.1's"])
def test_a_failed_fit_leaves_no_older_robot_and_keeps_other_files(fit_into, tmp_path, listed):
    folder = tmp_path / "fit"
    with staged(folder, "run") as draft:
        (draft / "report.html").write_text("a run's")
    (folder / "notes.txt").write_text("mine")
    assert fit_into("good")[0] == 0 and (folder / "identified.urdf").exists()
    if not listed:
        shutil.rmtree(folder / ".taming")

    assert fit_into("still")[0] == 1
    left = {"notes.txt", "report.html", "identified-held-out.png", "identified-parameters.csv"}
    assert contents(folder).keys() == left


def test_a_fit_that_cannot_replace_the_earlier_one_changes_nothing(fit_into, tmp_path, monkeypatch):
    folder = tmp_path / "fit"
    fit_into("good")
    before = contents(folder)

    def assert_refused(words, *arguments):
        status, _, complaint = fit_into(*arguments)
        assert status == 2 and words in " ".join(complaint.split()) and contents(folder) == before

    with output_folder(folder):
        assert_refused("Another run is writing", "still")
    assert_refused("this command reads it", "good", "fit/identified.urdf")
    before["identified.urdf"] += b"<!-- mine -->"
    (folder / "identified.urdf").write_bytes(before["identified.urdf"])
    assert_refused("was edited since", "good")

    def fill_the_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(taming.Identification, "plot", fill_the_disk)
    assert_refused("Free some space", "still")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--gain", "twelve"], "--gain: 'twelve' is not a number"),
        (["--gain", "12,elbow_joint=3"], "--gain 12 has no value"),
        (["--zero", "elbow_joint=1", "--zero", "elbow_joint=2"], "gives elbow_joint twice"),
        (["--couple", "elbow_joint=2"], "JOINT:OTHER=RATIO"),
        (["--column", "q.elbow_joint=3"], "both whole and joint by joint"),
    ],
)
def test_a_flag_that_cannot_be_meant_is_refused(taming_, flags, message):
    status, _, err = taming_("identify", "ur5", "log.txt", *COLUMNS, *flags)

    assert status == 2 and message in err


def test_the_scene_sags_identifies_and_holds(taming_, tmp_path, drawn):
    pytest.importorskip("pybullet")
    flags = ["--simulator", "pybullet", *QUICK, "--set=hold=2"]
    status, out, _ = taming_("run", "ur5-unknown-payload", *flags, "--json", "--out", "run")
    summary = json.loads(out)
    rest = np.loadtxt(tmp_path / "run/before/samples.csv", delimiter=",", skiprows=1)[-1, 1:7]
    weight = Oracle(with_tool()).gravity(rest) - Oracle(ur5()).gravity(rest)

    assert status == 0 and summary["sag_ratio"] > 50 and summary["com_error_mm"] < 2
    assert (Q0 - rest) * [200, 200, 100, 30, 30, 10] == pytest.approx(weight, abs=0.02)
    assert summary["sag_before_deg"] == pytest.approx(np.degrees(abs(Q0 - rest)).max(), rel=0.01)
    bars = [bar.get_width() for bar in drawn["before-and-after.png"].axes[2].patches]
    assert max(bars[:6]) == pytest.approx(summary["sag_before_deg"])
    assert max(bars[6:]) == pytest.approx(summary["sag_after_deg"])

    again = taming.identify(ur5(), tmp_path / "run/experiment", payload=True)
    assert again.payload.mass == pytest.approx(summary["payload"]["mass"], rel=1e-4)
    assert "experiment" in taming_("identify", "ur5", "run")[2]


def test_the_scene_fails_when_the_noise_drowns_the_tool(taming_):
    flags = [*QUICK, "--set=hold=0.2", "--set=experiment.period=3", "--set=noise.torque=200"]
    status, out, _ = taming_("run", "ur5-unknown-payload", *flags)

    assert status == 1 and "FAILED: com_error_mm" in out


def test_the_scene_says_that_it_takes_one_simulator(taming_):
    status, _, err = taming_("run", "ur5-unknown-payload", "--simulator", "pybullet,mujoco")

    assert status == 2 and "runs in one simulator, but has 2" in err


def test_the_scenes_start_gives_way_on_a_robot_that_cannot_take_it(taming_):
    kinova = example_robot("kinova_description/robots/kinova.urdf")
    flags = [*QUICK, "--set=hold=0.2", "--set=experiment.period=3", "--set=expect={}"]
    flags += ["--set=stiffness=20", "--set=simulated.payload.mass=0.2"]

    status, out, _ = taming_("run", "ur5-unknown-payload", "--robot", kinova, *flags, "--json")

    assert status == 0 and "start does not fit this robot" in " ".join(json.loads(out)["notes"])
