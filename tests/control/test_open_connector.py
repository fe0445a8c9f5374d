"""Runs on a connector that the user opened, and the notes on speed."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import taming
from tests.adapters.simulators.fake import FakeConnector

pytestmark = pytest.mark.filterwarnings("error")


class RealArm(FakeConnector):
    """Its `reset` cannot teleport."""

    def __init__(self, robot, q, qd=0.0):
        super().__init__(robot, 1e-3)
        self._q, self._qd = np.array(q), np.full(len(q), qd)

    def reset(self, state):
        self.torques = []


@pytest.fixture
def servo(dyn):
    return taming.ComputedTorqueController(dyn)


def heavier(robot):
    return robot.with_payload("tool0", 2.0)


@pytest.mark.parametrize("own", [True, False])
@pytest.mark.parametrize(
    "argument",
    [
        {"simulated": heavier},
        {"dt": 0.002},
        {"gui": True},
        {"address": "127.0.0.1:1"},
        {"collisions": False},
    ],
    ids=lambda argument: next(iter(argument)),
)
def test_an_argument_that_cannot_act_is_warned_of(ur5, servo, ready, own, argument):
    ((name, value),) = argument.items()
    connector = (
        FakeConnector(ur5.robot, 1e-3) if own else taming.open_simulator("builtin", ur5.robot)
    )
    settings = {name: value(ur5.robot) if callable(value) else value}

    with pytest.warns(taming.RunWarning, match=f"^{name}= cannot act") as warned:
        run = ur5.run(servo, connector, duration=0.01, q0=ready, **settings)

    assert run.notes == [str(warned[0].message)] and run.dt == 1e-3
    assert warned[0].filename == __file__


def test_arguments_that_the_connector_meets_already_get_no_warning(ur5, servo, ready):
    loaded = heavier(ur5.robot)
    with taming.open_simulator("builtin", loaded, dt=0.002) as connector:
        run = ur5.run(servo, connector, duration=0.1, q0=ready, simulated=loaded, dt=0.002)
        assert run.notes == [] and run.figures.error.max() > 1e-3
        assert ur5.run(servo, connector, duration=0.1, q0=ready).dt == 0.002


@pytest.mark.parametrize("q0", [None, "scene", {"elbow_joint": math.pi / 2}])
def test_an_arm_that_cannot_teleport_holds_the_pose_that_it_reports(ur5, servo, ready, q0):
    run = ur5.run(servo, RealArm(ur5.robot, ready), duration=0.1, q0=q0)

    assert np.abs(run.q - ready).max() < 1e-9 > run.figures.drift.max()
    assert run.notes == []


def test_a_connector_that_can_teleport_starts_at_home(ur5, servo, ready):
    fake = FakeConnector(ur5.robot, 1e-3)
    fake.reset(taming.JointState(ready, 0 * ready))

    assert_array_equal(ur5.run(servo, fake, duration=0.01, q0="scene").q[0], ready)
    assert_array_equal(ur5.run(servo, fake, duration=0.01).q[0], 0)


@pytest.mark.parametrize("given", ["q0", "target"])
def test_a_start_that_was_not_reached_is_warned_of_before_any_torque(ur5, servo, ready, given):
    arm, start = RealArm(ur5.robot, ready), ready + np.array([0, 0, 0.006, 0, 0, 0])
    value = start if given == "q0" else taming.joint_trajectory(ur5.robot, [start, ready], 1.0)

    with pytest.raises(taming.RunWarning, match=r"not reached.*'elbow_joint' is at 90°, and not"):
        ur5.run(servo, arm, duration=0.01, **{given: value})

    assert arm.torques == []


def test_a_start_within_sensor_noise_counts_as_reached(ur5, servo, ready):
    run = ur5.run(servo, RealArm(ur5.robot, ready, 0.04), duration=0.01, q0=ready + 0.004)
    assert run.notes == []


def test_an_arm_that_still_moves_is_warned_of(ur5, servo, ready):
    with pytest.warns(taming.RunWarning, match="has a speed of 0.06, and not of 0"):
        ur5.run(servo, RealArm(ur5.robot, ready, 0.06), duration=0.01)


def test_only_a_scenes_robot_can_start_from_its_scene(ur5, servo):
    with pytest.raises(taming.InputError, match="'ur5' was not read from a scene"):
        ur5.run(servo, "builtin", duration=0.01, q0="scene")


def test_a_trip_of_the_stop_speed_is_a_note(ur5, tmp_path):
    limp = taming.ZeroTorqueController()
    run = ur5.run(limp, "builtin", duration=1, stop_speed=2, folder=tmp_path)

    assert len(run.notes) == 1 and "reached the stop speed of 2" in run.notes[0]
    assert taming.load_run(tmp_path).notes == run.notes


@pytest.mark.parametrize(("speed", "noted"), [(2.0, False), (-2.05, True)])
def test_a_broken_speed_limit_is_a_note_even_between_samples(arm, tmp_path, speed, noted):
    workflow = taming.WorkflowFacade(taming.load(arm()))  # Its limit is 2 rad/s.
    dyn = workflow.compile()

    def there_and_back(state, goal):
        return dyn.inverse(state.q, state.qd, [0, math.copysign(1, 0.0995 - goal.t) * 10 * speed])

    settings = {"duration": 0.2, "q0": [0.5, 0], "sample_dt": 0.2, "folder": tmp_path / "out"}
    run = workflow.run(there_and_back, "builtin", **settings)

    assert np.abs(run.qd).max() < 1e-9
    assert_allclose(run.figures.peak_speed, [0, abs(speed)], atol=1e-9)
    assert ("elbow reached 2.05 rad/s (limit 2)" in " ".join(run.notes)) == noted == bool(run.notes)
    assert taming.load_run(tmp_path / "out").notes == run.notes
