import csv
import importlib.util
import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose

import taming
from taming.app.scenes.runner import run_scene
from taming.app.scenes.scene import RunOptions
from tests.robots import CASES, example_robot

HOLD, FALL = "ur5-gravity-hold", "ur5-zero-torque"
DEFAULT = "pybullet" if importlib.util.find_spec("pybullet") else "builtin"
pytestmark = pytest.mark.filterwarnings("ignore::taming.ModelWarning")


def command(*arguments):
    return [sys.executable, "-m", "taming", "run", *map(str, arguments)]


def test_the_hold_prints_each_second_then_a_verdict(play, dyn, tmp_path):
    pytest.importorskip("pybullet")  # The built-in simulator has no sensors.
    outcome = play(HOLD)

    (table,) = outcome.tables
    rows = [[cell.strip() for cell in row] for row in table.rows]
    assert table.title == "ur5 under gravity-compensation in pybullet"
    assert [row[0] for row in rows if row[0]] == ["0 s", "1 s", "2 s", "3 s", "4 s"]
    torque = f"{dyn.gravity(np.zeros(6))[1]:.4f} N m"
    assert rows[-5] == ["", "shoulder_lift_joint", "0.0000°", torque, torque]
    assert outcome.lines[0] == "PASS: ur5 under gravity-compensation in pybullet, 4 s."
    written = {path.name for path in (tmp_path / "out").glob("[!.]*")}
    assert written == {"log.jsonl", "run.json", "samples.csv", "joints.csv", "report.html"}


def test_the_hold_gives_one_json_object_without_loading_what_is_slow(tmp_path):
    arguments = [sys.executable, "-X", "importtime", *command(HOLD, "--json")[1:]]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, timeout=120)

    summary = json.loads(done.stdout)
    assert (done.returncode, summary["simulator"]) == (0, DEFAULT)
    assert summary["max_drift_deg"] < 1e-4 and "max_error_deg" not in summary
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported and not imported & {"matplotlib", "scipy", "sympy", "trimesh"}


@pytest.mark.parametrize(
    ("scene", "figure", "low", "high"),
    [
        (FALL, "max_drift_deg", 30, np.inf),
        ("ur5-wall-hold", "max_drift_deg", 0, 1e-4),
        ("ur5-computed-torque", "max_error_deg", 1e-4, 0.05),
        ("ur5-circle", "max_tool_error_mm", 1e-3, 0.5),
        ("ur5-impedance-push", "deflection_mm", 19.6, 20.4),
        ("delta-circle", "max_tool_error_mm", 1e-3, 0.5),
    ],
)
def test_a_bundled_scene_shows_its_figure(play, scene, figure, low, high):
    outcome = play(scene)

    assert outcome.passed and low <= outcome.summary[figure] <= high
    assert outcome.summary["duration"] in (2, 2.5, 4)


def test_a_wall_mount_loads_the_first_joint(play):
    assert play("ur5-wall-hold", "duration=0.01").summary["peak_torque"][0] > 10


def test_controllers_are_compared_on_one_motion(play):
    outcome = play("ur5-compare-controllers")

    errors = {each["controller"]: each["max_error_deg"] for each in outcome.summary["results"]}
    assert outcome.passed and len(errors) == 4
    assert 10 * errors["computed-torque"] < errors["pd-gravity"] == outcome.summary["max_error_deg"]


def test_several_simulators_each_get_a_folder_and_share_a_report(play, tmp_path):
    outcome = play(FALL, "duration=0.4", simulators=["pybullet,mujoco", "builtin"])

    assert outcome.summary["simulator"] == "pybullet, mujoco, builtin"
    runs = [taming.load_run(path.parent) for path in sorted(tmp_path.glob("out/*/run.json"))]
    assert [run.simulator for run in runs] == ["pybullet", "mujoco", "builtin"]
    assert_allclose([run.q for run in runs[1:]], [runs[0].q] * 2, atol=1e-6)
    assert "zero-torque in mujoco" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(
    "robot",
    [
        CASES / "prismatic-mixed.urdf",
        CASES / "mimic-gripper.urdf",
        example_robot("kinova_description/robots/kinova.urdf"),
    ],
    ids=lambda path: path.stem,
)
def test_the_first_scenes_run_on_other_robots(play, robot):
    held, fallen = (play(scene, robot=str(robot)) for scene in (HOLD, FALL))

    assert held.passed and held.summary["notes"] == []
    assert fallen.passed


def test_an_upright_arm_starts_loaded_and_within_its_limits(play, arm):
    summary = play(HOLD, "duration=0.1", robot=arm()).summary

    assert summary["peak_torque"][0] > 7 and summary["notes"] == []
    assert all(-1 < q < 1.5 for q in summary["q0"])


def test_a_start_that_fits_no_other_robot_gives_way_unless_it_was_set(play, arm):
    outcome = play("ur5-wall-hold", "duration=0.1", robot=arm())

    assert outcome.passed and "does not fit this robot" in outcome.summary["notes"][0]
    with pytest.raises(taming.InputError, match="q0_deg has 3 values"):
        play("ur5-wall-hold", "q0_deg=[1,2,3]", robot=arm())


def test_a_hold_that_proves_nothing_says_so(play, arm):
    upright = play(HOLD, "duration=0.1", "q0=[0,0]", robot=arm())
    level = play(HOLD, "duration=0.1", robot=arm(axis="0 0 1"))

    assert "G ≈ 0 at the start" in "".join(upright.lines)
    assert "gravity loads no joint in any pose" in "".join(level.lines)


def test_a_hold_that_a_torque_limit_defeats_says_so(play, arm):
    outcome = play(HOLD, "duration=0.5", robot=arm(effort=3))

    assert not outcome.passed and outcome.lines[0].endswith("against its torque limits.")
    assert "'shoulder' saturated" in outcome.summary["notes"][0]
    assert "its torque limit is 3 N m" in "".join(outcome.lines)


def test_a_sliding_joint_that_sags_fails_the_hold(play):
    robot = str(CASES / "prismatic-mixed.urdf")

    outcome = play(HOLD, "duration=0.2", "simulated.mass_scale=1.01", robot=robot)

    assert not outcome.passed
    free_fall_mm = 1000 * (9.81 / 101) * 0.2**2 / 2  # Of the weight that is not compensated.
    assert free_fall_mm / 2 < outcome.summary["max_drift_mm"] < free_fall_mm


def test_a_payload_sags_unless_the_model_has_it_too(play):
    unknown = play(HOLD, "duration=0.2", "simulated.payload.mass=2")
    known = play(HOLD, "duration=.2", "controller=gravity-compensation", "model.payload.mass=2.")

    assert unknown.summary["max_drift_deg"] > 1 and not unknown.passed
    assert known.passed and known.summary["peak_torque"][1] > 65


def test_a_diverging_scene_fails_with_the_joint_and_keeps_its_report(play, tmp_path):
    gains = ["controller.type=pd-gravity", "controller.kd=5", "torque_limits=none"]

    outcome = play("ur5-computed-torque", *gains)

    assert not outcome.passed and outcome.summary["status"] == "diverged"
    assert "diverged at joint 'wrist_3_joint', at t = 0.0" in outcome.lines[1]
    assert "diverged at joint" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(
    "target",
    [
        '{type="line", relative=true, to=[0, 0.1, -0.1], max_speed_deg=60}',
        '{type="reach", relative=true, to=[0, 0.1, -0.1], duration=0.5}',
    ],
)
def test_the_tool_arrives_where_the_target_says(play, dyn, ready, tmp_path, target):
    play("ur5-circle", f"target={target}", "noise={}")

    run = taming.load_run(tmp_path / "out")
    moved = dyn.pose(run.q[-1], "tool0") - dyn.pose(ready, "tool0")
    assert_allclose(moved[:3], np.c_[np.zeros((3, 3)), [0, 0.1, -0.1]], atol=1e-3)


def test_one_pose_without_its_outer_brackets_is_one_waypoint(play, tmp_path):
    play("ur5-computed-torque", "target.q_deg=[1,2,3,4,5,6]", "target.duration=0.3", "duration=0.3")

    goal = np.degrees(taming.load_run(tmp_path / "out").goal)
    assert_allclose(goal[[150, 300]], np.outer([0.5, 1], [1, 2, 3, 4, 5, 6]))


def test_a_push_that_never_acts_fails_its_expectation(play):
    outcome = play("ur5-impedance-push", "duration=0.1")

    assert not outcome.passed and "deflection_mm" not in outcome.summary
    assert "never acted" in outcome.summary["notes"][0]


def test_a_scenes_robot_is_found_beside_it(play, arm, tmp_path):
    arm()
    scene = tmp_path / "mine.toml"
    scene.write_text(
        'robot = "arm.urdf"\nsimulator = "builtin"\nduration = 1.0\nq0_deg = { elbow = 30 }\n'
        '[controller]\ntype = "joint-impedance"\n[target]\ntype = "step"\nq_deg = { shoulder = 5 }'
    )

    outcome = play(scene)

    assert outcome.lines[0] == "DONE: arm under joint-impedance in builtin, 1 s."
    assert_allclose(np.degrees(taming.load_run(tmp_path / "out").q[-1]), [5, 30], atol=1e-3)


def test_a_run_is_stored(play, tmp_path):
    outcome = play(HOLD, "duration=0.05", store=str(tmp_path / "runs.duckdb"))

    stored = taming.open_store(tmp_path / "runs.duckdb").study()
    assert outcome.summary["study"] == 1 and stored.select("samples").count() == 51


@pytest.mark.parametrize("name", ["=1+1", "@SUM(A1)"])
def test_names_stay_text_in_the_csv_files(play, arm, tmp_path, name):
    play(HOLD, "duration=0.01", robot=arm(name=name, joint=f"{name},x"))

    joints, samples = (
        list(csv.reader((tmp_path / "out" / file).open())) for file in ("joints.csv", "samples.csv")
    )
    assert (joints[1][0], joints[1][3], samples[0][1]) == (f"'{name}", f"'{name},x", f"q_{name},x")
    assert taming.load_run(tmp_path / "out").q.shape == (11, 2)


@pytest.mark.parametrize(
    ("signal_", "status"), [(signal.SIGINT, "interrupted"), (signal.SIGKILL, "unfinished")]
)
def test_samples_and_log_survive_a_signal(tmp_path, signal_, status):
    samples, deadline = tmp_path / "samples.csv", time.monotonic() + 100
    with subprocess.Popen(
        command(HOLD, "--set", "duration=150", "--out", tmp_path),
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not (samples.exists() and samples.stat().st_size > 5e5):
            assert time.monotonic() < deadline and process.poll() is None
            time.sleep(0.02)
        process.send_signal(signal_)
        said = process.communicate(timeout=60)[1]
    with samples.open("a") as file:
        file.write("1.5,0.2")  # A row that the end cut short.

    run = taming.load_run(tmp_path)
    assert process.returncode != 0 and "Traceback" not in said
    assert ("Stopped. The samples up to" in said) == (status == "interrupted")
    assert run.status == status and 1000 <= len(run.t) < 150_000
    assert run.figures.peak_torque[1] == pytest.approx(53.8, abs=0.1)
    assert "run started" in (tmp_path / "log.jsonl").read_text()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["duraton=2"], "unknown key 'duraton'. Did you mean 'duration'"),
        (["duration=true"], "duration: input should be a valid number"),
        (["duration=nan"], "duration: input should be a finite number"),
        (["controller.type=pid"], "no type 'pid'. Choose from: zero-torque"),
        (["controller={}"], "whose key type is one of zero-torque"),
        (["controller.kp=3"], "the type 'gravity-compensation' has no key 'kp'"),
        (["dt=10"], "less than dt"),
        (["controller.type=pd-gravity", "controller.kp=[1,2]"], "controller: kp has 2 values"),
        (["controller.type=pd-gravity", "controller.kp=high"], "expected a finite number"),
        (["q0_deg={elbow=3}"], "Did you mean 'elbow_joint'"),
        (["q0=up"], '"loaded", "home" or "random"'),
        (["tool=hand"], "There is no link 'hand'"),
        (["push.link=hand"], "There is no link 'hand'"),
        (["expect.deflection_mm=[1,2]"], "nothing pushes"),
        (["expect_for.mujoko={}"], "Did you mean 'mujoco'"),
        (["simulator=builtin,gazebo"], "There is no simulator 'gazebo'"),
        (["simulated.mass_scale=0"], "positive factor"),
        (["robot=puma560"], r"symbols with no value.*--set bind\."),
        (['target={type="reach", to=[2,0,0]}'], "target: The target is out of reach.* mm"),
        (['target={type="waypoints", q=[3], duration=0.1}'], "Give the motion at least"),
    ],
)
def test_a_bad_key_is_refused_with_the_file_and_the_cure(play, tmp_path, settings, message):
    with pytest.raises(taming.TamingError, match=message) as caught:
        play(HOLD, *settings)

    assert caught.value.exit_status == 2 and str(caught.value).count(f"{HOLD}.toml") == 1
    assert not (tmp_path / "out/samples.csv").exists()


def test_a_scene_sets_a_base_free_or_fixes_it(play):
    short = (FALL, "robot=quadruped", "duration=0.2", "simulator=builtin")
    falling, hung = play(*short).summary, play(*short, "base=fixed").summary
    assert falling["max_drift_mm"] == pytest.approx(1000 * 9.81 * 0.2 * 0.201 / 2)
    assert falling["max_drift_deg"] < 1e-9 and hung["max_drift_deg"] > 10


def test_the_tumbling_brick_flips_and_keeps_its_angular_momentum(drawn, tmp_path):
    run_scene("tumbling-brick", ["picture.animation=none"], RunOptions(out=tmp_path / "out"))
    table = np.genfromtxt(tmp_path / "out" / "trajectory.csv", delimiter=",", names=True)
    momentum = np.array([table[f"centroidal_momentum_{i}"] for i in (1, 2, 3)]).T
    assert np.abs(momentum - momentum[0]).max() < 1e-9 * np.linalg.norm(momentum[0])
    assert table["free_wy"].min() < -5.99
    polhode = drawn["trajectory.png"].axes[-1].lines[0].get_xydata()
    assert np.allclose(polhode.T, [table["free_wx"], table["free_wy"]])
