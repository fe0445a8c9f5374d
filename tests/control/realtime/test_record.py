"""The `Run` that comes back from hardware: its samples, its timing and its folder."""

import json

import numpy as np
import pytest

import taming
from taming.control.loop.timing import TimeHistogram
from tests.fake_hardware import READY, ScriptedArm, SimulatedArm


@pytest.mark.parametrize("compensated", [False, True])
def test_a_loop_that_keeps_time_gives_the_run_of_a_simulator(ur5, dyn, clock, compensated):
    controller = taming.ComputedTorqueController(dyn)
    target = taming.joint_trajectory(dyn.robot, [READY, READY + 0.02], 0.3)
    settings = {"target": target, "tool": "tool0", "sample_dt": 0.003, "label": "mine"}
    expected = ur5.run(controller, "mujoco", **settings)
    with taming.open_simulator("mujoco", dyn.robot) as simulator:
        arm = SimulatedArm(clock, simulator, own_gravity=dyn.gravity if compensated else None)
        run = ur5.operate(controller, arm, ramp=0, **settings)
    for name in ("t", "q", "qd", "tau", "goal", "tool_error"):
        np.testing.assert_allclose(getattr(run, name), getattr(expected, name), atol=1e-9)
    for name, figure in vars(expected.figures).items():
        np.testing.assert_allclose(getattr(run.figures, name), figure, atol=1e-9)
    assert (run.controller, run.simulator, expected.timing) == ("mine", "the arm", None)


def test_a_run_with_lost_measurements_is_fitted_as_it_is_and_from_its_folder(
    ur5, dyn, clock, tmp_path
):
    real, random = dyn.robot.with_payload("tool0", 0.3), np.random.default_rng(0)
    target = taming.joint_trajectory(dyn.robot, [READY, READY + 0.3, READY], 2)
    with taming.open_simulator("builtin", real, dt=0.002) as simulator:
        arm = SimulatedArm(clock, simulator)
        read, kept = arm.read, [arm.read()]

        def lossy():
            kept[0] = kept[0] if random.random() < 0.2 else read()
            return kept[0]

        arm.read, controller = lossy, taming.ComputedTorqueController(dyn)
        run = ur5.operate(controller, arm, target=target, dt=0.002, folder=tmp_path)
    assert run.timing.repeated == pytest.approx(0.2 * run.timing.steps, rel=0.2)
    for data in (run, tmp_path):
        fit = taming.identify(dyn.robot, data, payload=True)
        assert fit.payload.mass == pytest.approx(0.3, rel=0.01)


def test_a_robot_with_a_passive_joint_gets_torques_for_its_motors(clock):
    robot = taming.load("cart-pole")
    with taming.open_simulator("builtin", robot) as simulator:
        arm = SimulatedArm(clock, simulator, np.zeros(2))
        run = taming.WorkflowFacade(robot).operate(
            lambda *_: [1.0], arm, duration=0.05, ramp=0.02, speed_limits=5
        )
    assert (run.q.shape, run.tau.shape) == ((71, 2), (71, 1))
    assert run.qd[-1, 0] > 0


def test_periods_that_pass_in_a_stall_are_counted_and_not_made_up_for(operate, clock, hold, dyn):
    def law(state, goal):
        clock.now += 0.0002
        return hold.torque(state, goal)

    clock.oversleep = {9: 0.0053, 19: 0.0009}  # Five periods are lost, and one command is late.
    target = taming.joint_trajectory(dyn.robot, [READY, READY + 0.01], 0.05)
    with pytest.warns(taming.RunWarning, match="missed 6 deadlines in 45 steps"):
        run = operate(law, target=target, duration=None)
    assert run.t[9:12] == pytest.approx([0.009, 0.0153, 0.016])
    np.testing.assert_allclose(run.goal[10], target.at(0.015).q)
    assert run.timing.interval.median == pytest.approx(0.001, rel=0.01)
    assert run.timing.interval.max == pytest.approx(0.0063)
    assert run.timing.work == pytest.approx([0.0002] * 4)
    assert run.summary()["missed_deadlines"] == 6


def test_one_missed_deadline_in_a_hundred_steps_needs_no_note(operate, clock):
    clock.oversleep = {9: 0.0011}
    run = operate(duration=0.101)
    assert (run.timing.missed, run.timing.steps, run.notes) == (1, 100, [])


def test_percentiles_are_numpy_s_to_one_percent():
    seconds, histogram = np.random.default_rng(0).lognormal(-8, 1, 20_000), TimeHistogram()
    for part in np.split(seconds, 4):
        histogram.add(part)
    expected = np.quantile(seconds, [0.5, 0.99, 0.999, 1], method="inverted_cdf")
    np.testing.assert_allclose(histogram.spread(), expected, rtol=0.0101)


def test_a_driver_or_a_controller_that_reuses_its_arrays_changes_no_record(operate, hardware, dyn):
    hardware.q, tau = READY.copy(), np.zeros(6)

    def law(state, goal):
        tau[:] = dyn.gravity(state.q)
        state.q[:] = 0
        return tau

    def command(sent):
        hardware.q += 1e-4
        sent[:] = 0

    hardware.command = command
    run = operate(law)
    np.testing.assert_allclose(run.q, READY + 1e-4 * np.arange(11)[:, None])
    np.testing.assert_allclose(run.tau[:-1], dyn.gravity(run.q[:-1]), atol=1e-12)


def test_a_folder_holds_the_run_with_its_timing_and_takes_another(operate, clock, tmp_path):
    operate(folder=tmp_path)
    run = operate(on=ScriptedArm(clock).after(0, tau=np.ones(6)), duration=0.25, folder=tmp_path)
    stored = taming.load_run(tmp_path)
    assert stored.timing == run.timing
    assert stored.summary() == run.summary()
    assert (stored.measured == 1).all()
    np.testing.assert_array_equal(stored.t, run.t)

    about = json.loads((tmp_path / "run.json").read_text())
    (tmp_path / "run.json").write_text(json.dumps(about | {"timing": {"steps": "many"}}))
    with pytest.raises(taming.InputError, match="not the record of a run"):
        taming.load_run(tmp_path)


def test_a_run_that_failed_in_its_first_step_can_be_reported(operate, hardware, clock, tmp_path):
    with pytest.raises(taming.SafetyError) as ended:
        operate(on=hardware.after(0, t=clock.now), max_age=0.0005)
    ended.value.run.report(tmp_path / "report.html")
    assert "past the max_age" in (tmp_path / "report.html").read_text()
