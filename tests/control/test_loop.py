import json
import math
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import taming
from taming.adapters.formats import run_folder
from taming.app.runs import open_simulator
from tests.adapters.simulators.fake import FakeConnector
from tests.robots import example_robot, load_quietly, pinocchio_oracle


@pytest.fixture
def fake(ur5):
    return FakeConnector(ur5.robot, 1e-3)


@pytest.fixture
def hold(dyn):
    return taming.GravityCompensationController(dyn)


@pytest.mark.parametrize("source", ["ur5", example_robot("ur_description/urdf/ur5_robot.urdf")])
@pytest.mark.parametrize("seed", [None, 1])
def test_the_ur5_holds_in_pybullet_and_falls_without_torque(source, seed):
    workflow = taming.WorkflowFacade(load_quietly(source))
    q0 = np.zeros(6) if seed is None else np.random.default_rng(seed).uniform(-3, 3, 6)
    hold = taming.GravityCompensationController(workflow.compile())

    held = workflow.run(hold, "pybullet", duration=4.0, q0=q0)
    fallen = workflow.run(taming.ZeroTorqueController(), "pybullet", duration=1.0, q0=q0)

    assert np.degrees(np.abs(held.q - q0).max()) < 1e-4
    assert_allclose(held.measured, held.tau, atol=1e-6)
    assert np.degrees(np.abs(fallen.q - q0).max()) > 30
    assert (held.t[0], held.t[9], held.t[-1], held.q.shape) == (0, 0.009, 4, (4001, 6))


def test_a_row_holds_the_state_and_the_torque_that_acts_from_then_on(ur5, fake, ready):
    run = ur5.run(lambda state, goal: np.full(6, 1e-3 * goal.t), fake, duration=0.7, q0=ready)

    assert_array_equal(run.tau[:-1], fake.torques)
    assert_array_equal(run.tau[:-1, 0], 1e-3 * run.t[:-1])
    assert_array_equal(run.q[-1], fake.read().q)
    expected = pinocchio_oracle(None, ur5.robot).inverse(
        run.q[600], run.qd[600], (run.qd[601] - run.qd[600]) / 1e-3
    )
    assert_allclose(run.tau[600], expected, atol=1e-8)
    assert not fake.closed


def test_the_torque_is_held_between_control_steps(ur5, fake, dyn):
    asked = []

    def law(state, goal):
        asked.append(goal.t)
        return list(dyn.gravity(state.q) + 1e-5 * goal.t)

    ur5.run(law, fake, duration=1.1, control_dt=0.007)

    assert_allclose(asked, np.arange(0, 1.1, 0.007))
    assert (np.diff(fake.torques, axis=0)[:, 0] != 0).nonzero()[0].tolist() == [*range(6, 1099, 7)]


def test_limits_cut_the_torque_and_the_saturation_is_reported(ur5, fake, hold, dyn):
    with pytest.warns(taming.RunWarning, match="'shoulder_lift_joint' saturated for 0.1 s"):
        run = ur5.run(hold, fake, duration=0.1, torque_limits={"shoulder_lift_joint": 40})

    assert np.abs(fake.torques)[:, 1].max() == 40 == np.abs(run.tau).max()
    assert_allclose(run.figures.saturated, [0, 0.1, 0, 0, 0, 0])
    assert run.figures.peak_torque[1] == pytest.approx(-dyn.gravity(np.zeros(6))[1])
    assert run.figures.rms_torque[1] == pytest.approx(40)


@pytest.mark.filterwarnings("ignore::taming.RunWarning")
@pytest.mark.parametrize(("limits", "sent"), [(None, 150), (math.inf, 200)])
def test_the_robots_own_limits_apply_unless_lifted(ur5, fake, limits, sent):
    ur5.run(lambda *_: [200, 0, 0, 0, 0, 0], fake, duration=0.002, torque_limits=limits)

    assert fake.torques[0][0] == sent


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
@pytest.mark.parametrize("limits", [None, math.inf])
def test_a_torque_that_is_not_finite_is_never_sent(ur5, fake, dyn, bad, limits):
    def law(state, goal):
        return dyn.gravity(state.q) + np.array([0, 0, bad if goal.t >= 0.02 else 0, 0, 0, 0])

    with pytest.raises(taming.DivergedError, match=r"'elbow_joint', at t = 0\.02 s") as caught:
        ur5.run(law, fake, duration=1, torque_limits=limits)

    assert len(fake.torques) == 20 and np.isfinite(fake.torques).all()
    kept = pickle.loads(pickle.dumps(caught.value)).run
    assert (kept.status, len(kept.t)) == ("diverged", 20)


@pytest.mark.parametrize("simulator", ["pybullet", "mujoco", "builtin"])
def test_a_runaway_names_the_simulator_the_joint_and_the_time(ur5, dyn, simulator):
    unstable = taming.PDGravityController(dyn, kp=10, kd=[10, 10, 10, 0.1, 0.1, 1])
    message = f"in {simulator} diverged at joint 'wrist_3_joint', at t = 0.0"

    with pytest.raises(taming.DivergedError, match=message):
        ur5.run(unstable, simulator, duration=1, target=0.1, torque_limits=math.inf)


def test_the_stop_speed_ends_a_run_well_unless_the_step_is_at_fault(ur5, fake):
    run = ur5.run(taming.ZeroTorqueController(), fake, duration=4, stop_speed=2)

    assert np.abs(run.qd[-2]).max() < 2 <= np.abs(run.qd[-1]).max()
    assert run.status == "completed" and "stop speed" in run.message
    with pytest.raises(taming.DivergedError):
        ur5.run(taming.ZeroTorqueController(), "builtin", duration=40, dt=0.2, stop_speed=20)


def test_figures_count_the_steps_between_samples(ur5, fake, dyn, ready):
    settings = {"duration": 1.05, "q0": ready, "target": ready, "qd0": 0.5, "tool": "tool0"}
    controller = taming.ComputedTorqueController(dyn)

    full = ur5.run(controller, fake, **settings)
    thin = ur5.run(controller, fake, sample_dt=0.5, **settings)

    assert thin.t.tolist() == [0, 0.5, 1, 1.05]
    assert_array_equal(thin.figures.error, np.abs(full.q - ready).max(axis=0))
    assert_allclose(thin.figures.rms_torque, np.sqrt((full.tau[:-1] ** 2).mean(axis=0)))
    assert thin.figures.tool_error == full.tool_error.max() > 100 * thin.tool_error.max()


def test_a_longer_run_takes_no_more_memory(ur5, hold, monkeypatch):
    monkeypatch.setattr("taming.control.loop.settings._USUAL_VALUES", 6000)

    def peak(duration):
        tracemalloc.start()
        run = ur5.run(hold, "builtin", duration=duration)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert len(run.t) == 1001
        return used

    peak(1)
    assert peak(10) < 1.2 * peak(2)


def test_noise_reaches_the_controller_and_the_sensors_but_not_the_true_state(ur5, fake, dyn):
    seen, G = [], dyn.gravity(np.zeros(6))
    noise = taming.Noise(q=1e-3, qd={"elbow_joint": 0.1}, torque=0.5, seed=4)

    def law(state, goal):
        seen.append(state)
        return G

    run = ur5.run(law, fake, duration=1.0, noise=noise)

    q, qd = np.std(seen, axis=0)
    assert_allclose(q, 1e-3, rtol=0.1)
    assert_allclose(qd, [0, 0, 0.1, 0, 0, 0], rtol=0.1, atol=1e-9)
    assert_allclose((run.measured - run.tau).std(axis=0), 0.5, rtol=0.1)
    assert np.abs(run.q).max() < 1e-9
    assert_array_equal(ur5.run(law, fake, duration=1.0, noise=noise).measured, run.measured)


def test_a_push_off_a_links_origin_is_the_weight_of_a_payload_there(ur5, hold, ready):
    at, settings = (0.05, -0.02, 0.1), {"duration": 0.05, "q0": ready}
    push = taming.Push("wrist_2_link", force=(0, 0, -9.81e-4), at=at, start=0.01, stop=0.04)

    pushed = ur5.run(hold, "mujoco", pushes=[push], **settings)
    loaded = ur5.run(
        hold, "mujoco", simulated=ur5.robot.with_payload("wrist_2_link", 1e-4, at), **settings
    )

    assert np.abs(pushed.qd[10]).max() < 1e-12
    assert_allclose(pushed.qd[-1], loaded.qd[30], rtol=5e-3, atol=1e-7)
    assert_allclose(pushed.measured, pushed.tau, atol=1e-8)


def test_a_hold_that_gravity_does_not_load_says_so(arm):
    workflow = taming.WorkflowFacade(taming.load(arm()))
    hold = taming.GravityCompensationController(workflow.compile())

    with pytest.warns(taming.RunWarning, match="G ≈ 0 at the start"):
        workflow.run(hold, "builtin", duration=0.01, q0=[0.001, 0])
    assert workflow.run(hold, "builtin", duration=0.01, q0=[0.5, 0]).notes == []


def test_a_connector_to_another_robot_is_refused(ur5, hold, arm):
    with (
        open_simulator("pybullet", taming.load(arm())) as other,
        pytest.raises(taming.InputError, match=r"has 2 joints.*Open it on the robot"),
    ):
        ur5.run(hold, other, duration=1)


def test_a_simulator_without_sensors_gives_no_measured_torque(ur5, fake, hold, tmp_path):
    fake.measured_torque = lambda: None

    run = ur5.run(hold, fake, duration=0.01, folder=tmp_path)

    assert run.measured is None is taming.load_run(tmp_path).measured
    assert not any(name.startswith("measured") for name in run.columns())


def test_a_run_reads_back_from_its_folder_bit_for_bit(ur5, dyn, ready, tmp_path):
    pushes = [taming.Push("tool0", force=(1, 2, 3))]
    settings = {"target": ready + 0.01, "tool": "tool0", "torque_limits": math.inf}
    controller = taming.ComputedTorqueController(dyn)
    run = ur5.run(controller, duration=0.6, q0=ready, pushes=pushes, folder=tmp_path, **settings)

    read = taming.load_run(tmp_path)

    assert read.summary() == run.summary() and read.robot == run.robot
    assert read.pandas().equals(run.pandas())
    assert_array_equal(read.torque_limits, math.inf)


@pytest.mark.parametrize(
    ("error", "status"), [(KeyboardInterrupt, "interrupted"), (ZeroDivisionError, "failed")]
)
def test_every_finished_step_survives_an_error(ur5, fake, dyn, tmp_path, error, status):
    def law(state, goal):
        if goal.t >= 0.777:
            raise error
        return dyn.gravity(state.q)

    with pytest.raises(error):
        ur5.run(law, fake, duration=4, folder=tmp_path)

    kept = taming.load_run(tmp_path)
    assert (kept.status, len(kept.t)) == (status, 777)


def test_ctrl_c_in_the_middle_of_writing_loses_no_row(ur5, hold, tmp_path, monkeypatch):
    calls = []

    def interrupted_once(number):
        calls.append(number)
        if len(calls) == 30_000:
            raise KeyboardInterrupt
        return str(number)

    monkeypatch.setattr(run_folder, "repr", interrupted_once, raising=False)
    with pytest.raises(KeyboardInterrupt):
        ur5.run(hold, "builtin", duration=4, folder=tmp_path)

    assert_array_equal(taming.load_run(tmp_path).t, np.arange(2000) / 1000)


def test_a_run_of_format_1_still_opens(tmp_path):
    """It is a 2 kg slide under computed torque, which was told to rise by 1 cm."""
    run = taming.load_run(Path(__file__).parent / "run-format-1")

    assert (run.robot.joint_names, run.simulator, len(run.t)) == (("lift",), "pybullet", 6)
    assert_allclose([run.tau[0], run.measured[0]], 2 * (9.81 + 400 * 0.01))
    assert run.summary()["max_error_mm"] == 10 and run.pushes[0].stop == math.inf
    run.report(tmp_path / "report.html")


def test_samples_that_were_saved_again_with_other_columns_first_read_alike(ur5, hold, tmp_path):
    run = ur5.run(hold, duration=0.01, qd0=0.1, folder=tmp_path)
    rows = [line.split(",")[::-1] for line in (tmp_path / "samples.csv").read_text().splitlines()]
    (tmp_path / "samples.csv").write_bytes("\r\n".join(map(",".join, rows)).encode("utf-8-sig"))

    assert taming.load_run(tmp_path).pandas().equals(run.pandas())


def test_records_of_another_format_or_kind_are_refused(ur5, fake, hold, tmp_path):
    ur5.run(hold, fake, duration=0.01, folder=tmp_path)
    about = json.loads((tmp_path / "run.json").read_text())
    spoilt = (tmp_path / "samples.csv").read_text().replace("\n0.002,", "\n#REF!,")
    for text, cause in [(spoilt, "#REF!"), ("t,x\n1,2\n", "no column 'q_shoulder_pan_joint'")]:
        (tmp_path / "samples.csv").write_text(text)
        with pytest.raises(taming.InputError, match=rf"samples\.csv: holds no samples.*{cause}"):
            taming.load_run(tmp_path)
    for text, cause in [(json.dumps(about | {"format": 2}), "format 2"), ("[1]", "not the record")]:
        (tmp_path / "run.json").write_text(text)
        with pytest.raises(taming.InputError, match=cause):
            taming.load_run(tmp_path)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"duration": None}, "no duration"),
        ({"duration": -1}, "duration must be a positive number"),
        ({"duration": math.nan}, "duration must be a positive number"),
        ({"duration": 1e9}, "past the limit"),
        ({"duration": 1e4, "sample_dt": 1e-3}, "Lengthen sample_dt"),
        ({"q0": [0, 0, 0]}, "q0 has 3 values, but 'ur5' has 6 joints"),
        ({"q0": {"elbow": 1}}, "Did you mean 'elbow_joint'"),
        ({"qd0": [0, math.inf, 0, 0, 0, 0]}, "finite, but is inf at joint 'shoulder_lift_joint'"),
        ({"control_dt": 0.0025}, "no whole multiple of dt"),
        ({"torque_limits": 0}, "must be positive"),
        ({"noise": taming.Noise(q=-1)}, "noise.q must not be negative"),
        ({"noise": 0.1}, "Give a Noise"),
        ({"pushes": [taming.Push("tool")]}, "Did you mean 'tool0'"),
        ({"simulated": "ur5"}, "must be a Robot with the model's joints"),
        ({"simulator": "bullet"}, "Did you mean 'pybullet'"),
        ({"controller": taming.ZeroTorqueController}, "is a class"),
        ({"controller": lambda t, q, qd: q}, r"function of \(state, goal\)"),
        ({"controller": lambda state, goal: None}, "returned nothing"),
        ({"controller": lambda state, goal: np.zeros((1, 6))}, r"shape \(1, 6\)"),
        ({"controller": lambda state, goal: [0, 0]}, r"shape \(2,\)"),
    ],
)
def test_bad_settings_are_refused_with_their_cure(ur5, hold, fake, settings, message):
    with pytest.raises(taming.TamingError, match=message):
        ur5.run(**{"controller": hold, "simulator": fake, "duration": 0.01} | settings)
