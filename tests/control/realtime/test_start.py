"""What comes before the first command: the refusals, the warm-up and the ramp."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

import taming
from taming import InputError, ModelError, SafetyError
from taming.compiler import kernel
from taming.control.trajectories.trajectory import Spline
from tests.fake_hardware import READY, ScriptedArm, at


def move(dyn, start, end, duration=1.0):
    return taming.joint_trajectory(dyn.robot, [start, end], duration)


@pytest.mark.parametrize("kind", ["pose", "trajectory"])
@pytest.mark.parametrize(("settings", "limit"), [({}, 0.01), ({"start_tolerance": 0.1}, -0.1)])
def test_a_target_must_start_where_the_robot_is(operate, clock, dyn, kind, settings, limit):
    def target(offset):
        q = READY + at(3, offset)
        return q if kind == "pose" else move(dyn, q, READY + 0.1)

    assert operate(target=target(0.99 * limit), **settings).status == "completed"
    with pytest.raises(SafetyError, match=r"'wrist_1_joint' is at -90.*start_tolerance"):
        operate(on=(arm := ScriptedArm(clock)), target=target(1.01 * limit), **settings)
    assert arm.was_never_enabled()


def test_a_target_must_start_at_rest(operate, clock):
    def target(speed):
        line = lambda t: (READY + speed * np.asarray(t)[..., None]) + 0 * READY  # noqa: E731
        return SimpleNamespace(
            duration=1.0, at=lambda t: taming.Setpoint(t, line(t), 0 * line(t) + speed, 0 * line(t))
        )

    operate(target=target(-0.009))
    with pytest.raises(SafetyError, match="starts at rest"):
        operate(on=(arm := ScriptedArm(clock)), target=target(-0.011))
    assert arm.was_never_enabled()


def test_a_robot_that_sags_as_it_is_enabled_gets_no_command(operate, hardware):
    def enable():
        hardware.calls.append("enable")
        hardware.q = READY + at(1, 0.011)

    hardware.enable = enable
    with pytest.raises(SafetyError, match="start_tolerance") as ended:
        operate()
    assert hardware.was_stopped_after(0)
    assert ended.value.run is None


def test_a_robot_that_is_moved_during_the_warm_up_is_held_where_it_then_is(operate, hardware, hold):
    goals = []

    def law(state, goal):
        hardware.q = READY + 0.3
        goals.append(goal.q)
        return hold.torque(state, goal)

    operate(law)
    assert (np.array(goals[-10:]) == READY + 0.3).all()


def test_a_target_must_keep_to_the_limits(operate, clock, dyn):
    """A quintic's top speed is 15/8 of its mean."""
    path = {"target": move(dyn, READY, READY + at(0, 0.08), 0.1), "duration": None}
    operate(speed_limits=1.51, upper_limits={"shoulder_pan_joint": 0.081}, **path)
    for limit in ({"speed_limits": 1.49}, {"upper_limits": {"shoulder_pan_joint": 0.079}}):
        with pytest.raises(SafetyError, match=r"s of the target, joint 'shoulder_pan_joint'"):
            operate(on=(arm := ScriptedArm(clock)), **path, **limit)
        assert arm.was_never_enabled()


def test_a_robot_that_is_past_a_limit_is_not_enabled(operate, hardware):
    with pytest.raises(SafetyError, match=r"Before the start.*speed"):
        operate(on=hardware.after(0, qd=at(0, 3.2)))
    assert hardware.was_never_enabled()


def test_the_torque_limits_must_carry_the_robot_s_weight(operate, clock, dyn):
    weight = abs(dyn.gravity(READY)[2])
    operate(torque_limits={"elbow_joint": 1.001 * weight})
    with pytest.raises(InputError, match=r"'elbow_joint' needs .* to hold the robot"):
        operate(on=(arm := ScriptedArm(clock)), torque_limits={"elbow_joint": 0.999 * weight})
    assert arm.was_never_enabled()


def test_a_controller_must_fit_in_the_period_once_it_is_warm(operate, clock, hold):
    def taking(seconds):
        first = [0.5]

        def law(state, goal):
            clock.now += first.pop() if first else seconds
            return hold.torque(state, goal)

        return law

    assert operate(taking(0.00099)).timing.missed == 0
    with pytest.raises(InputError, match="more than the period"):
        operate(taking(0.00101), arm := ScriptedArm(clock))
    assert arm.was_never_enabled()


def test_nothing_is_compiled_or_loaded_while_the_robot_is_enabled(hardware, monkeypatch):
    workflow = taming.WorkflowFacade(taming.load("ur5").with_payload("tool0", 0.123))
    create = kernel.NativeLoop.__init__

    def note(*args, **keywords):
        hardware.calls.append("compile")
        create(*args, **keywords)

    monkeypatch.setattr(kernel.NativeLoop, "__init__", note)
    controller = taming.ComputedTorqueController(workflow.compile())
    workflow.operate(controller, hardware, duration=0.2, ramp=0.05, tool="tool0")
    assert "compile" in hardware.calls
    assert hardware.calls[hardware.calls.index("enable") + 1 :] == ["command"] * 250 + ["stop"]


@pytest.mark.parametrize("compensated", [False, True])
def test_the_torque_ramps_in_from_the_robot_s_weight(operate, clock, dyn, compensated):
    G, arm = dyn.gravity(READY), ScriptedArm(clock, compensates_gravity=compensated)
    run = operate(lambda *_: G + 2, arm, ramp=0.1)
    share = (np.array(arm.commands) - (0 if compensated else G)) / 2
    expected = np.tile([[0], [5 / 32], [0.5], [1], [1]], 6)
    np.testing.assert_allclose(share[[0, 25, 50, 100, 109]], expected, atol=1e-12)
    np.testing.assert_allclose(run.tau[:-1], G + 2 * share, atol=1e-12)
    assert any("adds gravity itself" in note for note in run.notes) == compensated


def test_the_target_waits_for_the_ramp(operate, hardware, hold, dyn):
    seen, ends = [], np.array([READY, READY + 0.01])
    target = Spline.through(np.array([0, 0.1]), ends, 0 * ends, 0 * ends)

    def law(state, goal):
        seen.extend([goal] * ("enable" in hardware.calls))
        return hold.torque(state, goal)

    run = operate(law, target=target, duration=None, ramp=0.02)
    t = np.maximum(np.arange(-20, 100), 0) / 1000
    for found, expected in zip(zip(*seen, strict=True), target.at(t), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-12)
    np.testing.assert_allclose(run.goal[-1], ends[1])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"duration": None}, "no duration"),
        ({"dt": 0}, "dt must be a positive"),
        ({"ramp": -1}, "ramp must be zero or"),
        ({"max_gap": 0.001}, "more than the period"),
        ({"max_gap": math.nan}, "max_gap must be a positive"),
        ({"max_age": math.nan}, "max_age must be a positive"),
        ({"speed_limits": math.nan}, "speed_limits must be positive"),
        ({"torque_rate_limits": 0}, "torque_rate_limits must be positive"),
        ({"braking": -1}, "braking must be positive"),
        ({"start_tolerance": math.nan}, "start_tolerance must be positive"),
        ({"lower_limits": 7}, "below upper_limits"),
        ({"upper_limits": math.nan}, "below upper_limits"),
        ({"upper_limits": {"elbow": 1}}, "Did you mean 'elbow_joint'"),
        ({"upper_limits": {"elbow_joint": [1, 2]}}, "upper_limits"),
        ({"controller": taming.ZeroTorqueController}, "is a class"),
    ],
)
def test_a_bad_setting_is_refused_before_the_robot_is_enabled(operate, hardware, settings, message):
    with pytest.raises(InputError, match=message):
        operate(**settings)
    assert hardware.was_never_enabled()


@pytest.mark.parametrize(("kind", "key"), [("torque", "effort"), ("speed", "velocity")])
def test_a_limit_may_be_infinite_by_choice_but_not_by_omission(hardware, hold, dyn, kind, key):
    joints = [
        x.replace(limits=x.limits.replace(**{key: None})) if x.name == "elbow_joint" else x
        for x in dyn.robot.joints
    ]
    workflow = taming.WorkflowFacade(dyn.robot.replace(joints=joints))
    for given in (None, {"wrist_3_joint": 1}):
        with pytest.raises(InputError, match=f"states no {kind} limit for elbow_joint"):
            workflow.operate(hold, hardware, duration=0.01, **{f"{kind}_limits": given})
    assert "enable" not in hardware.calls
    workflow.operate(hold, hardware, duration=0.01, **{f"{kind}_limits": {"elbow_joint": math.inf}})


@pytest.mark.parametrize(
    ("member", "value", "message"),
    [
        ("compensates_gravity", "no", "True or False"),
        ("joint_names", ["a", "b"], "has the joints a, b"),
        ("q", np.zeros(7), r"q of shape \(7,\)"),
        ("read", lambda: (0, READY, READY), "Return Measurement"),
    ],
)
def test_a_faulty_driver_is_not_enabled(operate, hardware, member, value, message):
    setattr(hardware, member, value)
    with pytest.raises(InputError, match=message):
        operate()
    assert hardware.was_never_enabled()


def test_a_driver_gives_measured_torques_always_or_never(operate, hardware):
    with pytest.raises(InputError, match="always or never"):
        operate(on=hardware.after(3, tau=np.zeros(6)))
    assert hardware.was_stopped_after(3)


def test_robots_that_the_loop_cannot_drive_are_refused(clock):
    def attempt(name, arm):
        taming.WorkflowFacade(taming.load(name)).operate(lambda *_: 0, arm, duration=1)

    with pytest.raises(ModelError, match="only joints with one axis"):
        attempt("quadruped", ScriptedArm(clock))
    with pytest.raises(ModelError, match="compensates gravity needs a motor on every joint"):
        attempt("cart-pole", ScriptedArm(clock, compensates_gravity=True))


def test_hardware_and_simulators_are_not_taken_for_each_other(ur5, hold, hardware):
    """`taming doctor` drops the arm that it checks, and it does so through `open_simulator`."""
    with pytest.raises(InputError, match="Hardware goes to operate"):
        ur5.run(hold, hardware, duration=1)
    with pytest.raises(InputError, match="simulator"):
        taming.open_simulator(hardware, ur5.robot)
    assert hardware.calls == []
    with (
        taming.open_simulator("builtin", ur5.robot) as simulator,
        pytest.raises(InputError, match=r"lacks compensates_gravity, enable, command, stop"),
    ):
        ur5.operate(hold, simulator, duration=1)
