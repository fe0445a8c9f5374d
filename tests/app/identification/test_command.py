"""`taming identify` and the scene, as a user runs them."""

import csv
import json
import sys

import numpy as np
import pytest
from matplotlib.image import imread

import taming
from taming.cli.main import main
from tests.identification.arms import COM, MASS, Q0, compiled, noisy, run_of, ur5, with_tool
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
    [(["--link", "panda_hand"], "panda_hand"), (["--payload"], "panda_hand_tcp")],
)
def test_a_pandas_tool_is_weighed_from_a_table_of_poses(taming_, tmp_path, choice, link):
    source = example_robot("panda_description/urdf/panda.urdf")
    arm = load_quietly(source).with_locked(["panda_finger_joint1"])
    poses = taming.static_poses(compiled(arm))
    oracle = Oracle(arm.with_payload(link, 0.7, (0.01, 0.02, 0.1)))
    header = ",".join(f"{what}{j}" for what in ("q", "tau") for j in range(1, 8))
    rows = [[*q, *oracle.gravity(q)] for q in poses]
    np.savetxt(tmp_path / "poses.csv", rows, "%.6f", ",", header=header)
    flags = ["--static", *choice, "--lock", "panda_finger_joint1"]

    status, out, _ = taming_("identify", source, "poses.csv", *flags, "--out", "new.urdf")
    corrected = load_quietly(tmp_path / "new.urdf")

    assert status == 0 and "cannot determine: xx, xy, xz, yy, yz, zz" in out
    assert corrected.link("payload").inertial.com == pytest.approx((0.01, 0.02, 0.1), abs=1e-5)
    assert "panda_finger_joint1" in corrected.joint_names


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
