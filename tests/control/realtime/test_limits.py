"""Each limit of a run on hardware, from both sides, by a clock that the test moves."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import taming
from taming import InputError, SafetyError
from taming.app import operation
from tests.fake_hardware import READY, FakeClock, ScriptedArm, at

both_ways = pytest.mark.parametrize("sign", [1, -1])
RANGE = {"lower_limits": READY - 0.5, "upper_limits": READY + 0.5}


@both_ways
@pytest.mark.parametrize(("settings", "limit"), [({}, 3.14), ({"speed_limits": 0.5}, 0.5)])
def test_a_joint_may_reach_its_speed_limit_but_not_pass_it(operate, clock, sign, settings, limit):
    slow = ScriptedArm(clock).after(3, qd=at(2, sign * limit))
    assert operate(on=slow, **settings).status == "completed"

    fast = ScriptedArm(clock).after(3, qd=at(2, sign * (limit + 0.001)))
    with pytest.raises(SafetyError, match=f"t = 0.003 s.*'elbow.*past its limit of {limit}"):
        operate(on=fast, **settings)
    assert fast.was_stopped_after(3)


@both_ways
@pytest.mark.parametrize(("settings", "room"), [({}, 6.283185), (RANGE, 0.5)])
def test_a_joint_may_reach_its_range_s_end_but_not_pass_it(operate, clock, sign, settings, room):
    inside = ScriptedArm(clock).after(3, q=at(5, sign * room, READY))
    assert operate(on=inside, **settings).status == "completed"

    outside = ScriptedArm(clock).after(3, q=at(5, sign * (room + 0.001), READY))
    with pytest.raises(SafetyError, match=r"'wrist_3.*outside its range") as ended:
        operate(on=outside, **settings)
    assert outside.was_stopped_after(3)
    assert ended.value.run.q[-1, 5] == sign * (room + 0.001)


@both_ways
def test_a_joint_must_be_able_to_brake_within_its_range(operate, clock, sign):
    """From 2 rad/s at 10 rad/s², it takes 0.2 rad."""

    def arm(q, qd):
        return ScriptedArm(clock).after(3, q=at(0, sign * q, READY), qd=at(0, sign * qd))

    operate(on=arm(0.299, 2), braking=10, **RANGE)
    operate(on=arm(0.499, -2), braking=10, **RANGE)
    operate(on=arm(0.499, 2), **RANGE)
    with pytest.raises(SafetyError, match="too fast to brake"):
        operate(on=arm(0.301, 2), braking=10, **RANGE)
    with pytest.raises(SafetyError, match="outside"):
        operate(on=arm(0.501, -2), braking=10, **RANGE)


def test_a_limit_that_the_last_command_breaks_fails_the_run(operate, hardware):
    with pytest.raises(SafetyError, match="speed"):
        operate(on=hardware.after(10, qd=at(0, 4)))
    assert hardware.was_stopped_after(10)


@both_ways
def test_a_torque_is_cut_at_its_limit(operate, clock, dyn, sign):
    def push(torque):
        arm, tau = ScriptedArm(clock), at(0, sign * torque, dyn.gravity(READY))
        limits = {"torque_limits": {"shoulder_pan_joint": 5}, "torque_rate_limits": math.inf}
        return operate(lambda *_: tau, arm, **limits), np.array(arm.commands)[:, 0]

    run, sent = push(5.0)
    assert (sent == sign * 5).all()
    assert not run.figures.saturated.any()
    with pytest.warns(taming.RunWarning, match="saturated for 0.01 s.*up to 5.1 N m"):
        run, sent = push(5.1)
    assert (sent == sign * 5).all()
    assert run.timing.rate_limited == 0


def test_a_torque_that_rests_on_its_limit_is_not_counted_as_rate_limited(operate, hardware, dyn):
    limits = {"torque_limits": {"shoulder_pan_joint": 5}, "torque_rate_limits": 2000}
    with pytest.warns(taming.RunWarning, match="rate acted in 2 of 10 steps"):
        operate(lambda *_: at(0, 99, dyn.gravity(READY)), **limits)
    assert [tau[0] for tau in hardware.commands[:4]] == pytest.approx([2, 4, 5, 5])


@both_ways
@pytest.mark.parametrize(("settings", "step"), [({}, 1.5), ({"torque_rate_limits": 200}, 0.2)])
def test_a_torque_changes_no_faster_than_its_rate_limit(operate, clock, dyn, sign, settings, step):
    def rise(each):
        arm, G = ScriptedArm(clock), dyn.gravity(READY)
        run = operate(lambda *_: G + at(1, sign * each * (len(arm.commands) + 1)), arm, **settings)
        return run, sign * np.diff([G, *arm.commands], axis=0)[:, 1]

    run, changes = rise(0.99 * step)
    np.testing.assert_allclose(changes, 0.99 * step)
    assert run.notes == []
    with pytest.warns(taming.RunWarning, match="rate acted in 10 of 10 steps"):
        run, changes = rise(1.01 * step)
    np.testing.assert_allclose(changes, step)
    assert not run.figures.saturated.any()


@pytest.mark.filterwarnings("ignore::taming.RunWarning")
@given(seed=st.integers(0, 999), compensated=st.booleans())
def test_no_controller_gets_past_the_torque_limits(ur5, dyn, seed, compensated):
    random, limits = np.random.default_rng(seed), np.abs(dyn.gravity(READY)) + 2
    arm = ScriptedArm(clock := FakeClock(), compensates_gravity=compensated)
    settings = {"torque_limits": limits, "torque_rate_limits": 700, "ramp": 0.005}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(operation, "time", clock)
        run = ur5.operate(lambda *_: random.normal(0, 100, 6), arm, duration=0.03, **settings)
    whole = np.array(arm.commands) + compensated * dyn.gravity(READY)
    np.testing.assert_allclose(run.tau[:-1], whole, atol=1e-12)
    assert (np.abs(whole) <= limits + 1e-12).all()
    assert np.abs(np.diff([dyn.gravity(READY), *whole], axis=0)).max() == pytest.approx(0.7)


@pytest.mark.filterwarnings("ignore::taming.RunWarning")
def test_the_torque_limit_counts_the_gravity_that_the_robot_adds(operate, clock, dyn):
    stretched = at(1, 0.0, READY)
    before, after = (abs(dyn.gravity(q)[1]) for q in (READY, stretched))
    arm = ScriptedArm(clock, compensates_gravity=True).after(3, q=stretched)
    operate(on=arm, torque_limits={"shoulder_lift_joint": (before + after) / 2})
    whole = arm.commands[3] + dyn.gravity(stretched)
    assert abs(whole[1]) == pytest.approx((before + after) / 2)


@pytest.mark.parametrize(
    ("settings", "limit"), [({}, 0.02), ({"max_age": 0.003}, 0.003), ({"dt": 0.01}, 0.05)]
)
def test_a_measurement_may_be_only_so_old(operate, clock, settings, limit):
    def arm(age):
        late = ScriptedArm(clock).after(0, age=0.99 * limit)
        return late.after(3, age=age)

    settings = {"duration": 0.05} | settings
    assert operate(on=arm(0.99 * limit), **settings).timing.age.max == pytest.approx(0.99 * limit)
    with pytest.raises(SafetyError, match=f"old, past the max_age of {limit} s"):
        operate(on=(stale := arm(1.01 * limit)), **settings)
    assert stale.was_stopped_after(3)


def test_a_link_that_repeats_its_last_measurement_is_noticed(operate, hardware, clock):
    with pytest.raises(SafetyError, match="max_age") as ended:
        operate(on=hardware.after(0, t=clock.now), max_age=0.0045)
    assert hardware.was_stopped_after(5)
    assert ended.value.run.timing.repeated == 4


def test_a_measurement_that_was_overtaken_is_passed_over(operate, hardware):
    run = operate(on=hardware.after(9, age=0.005, q=READY + 0.1))
    assert (run.q == READY).all()
    assert (np.diff(run.t) >= 0).all()


def test_a_stamp_from_another_clock_is_refused(operate, clock):
    operate(on=ScriptedArm(clock).after(0, age=-0.019))
    with pytest.raises(SafetyError, match=r"in the future.*time\.monotonic"):
        operate(on=(ahead := ScriptedArm(clock).after(0, age=-0.021)))
    assert ahead.was_never_enabled()


@pytest.mark.filterwarnings("ignore::taming.RunWarning")
@pytest.mark.parametrize("slow", ["controller", "sleep", "last sleep"])
@pytest.mark.parametrize(("settings", "limit"), [({}, 0.02), ({"max_gap": 0.004}, 0.004)])
def test_a_command_may_be_only_so_late(operate, clock, hold, slow, settings, limit):
    def stall(arm, gap):
        def law(state, goal):
            clock.now += (gap - 0.001) * (slow == "controller" and len(arm.commands) == 3)
            return hold.torque(state, goal)

        clock.sleeps = 0
        clock.oversleep = {{"sleep": 2, "last sleep": 39}.get(slow): gap - 0.001}
        return operate(law, arm, duration=0.04, **settings)

    assert stall(ScriptedArm(clock), 0.99 * limit).status == "completed"
    with pytest.raises(SafetyError, match=f"no command for.*max_gap of {limit} s"):
        stall(arm := ScriptedArm(clock), 1.01 * limit)
    assert arm.was_stopped_after(40 if slow == "last sleep" else 3)


@pytest.mark.parametrize("field", ["t", "q", "qd", "tau"])
@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_a_measurement_that_is_not_finite_ends_the_run(operate, hardware, field, value):
    hardware.after(0, tau=np.zeros(6)).after(3, **{field: value if field == "t" else at(4, value)})
    with pytest.raises(SafetyError, match=f"measured {field} = .*sensors"):
        operate()
    assert hardware.was_stopped_after(3)


@pytest.mark.parametrize(
    ("tau", "error"),
    [
        (at(1, math.nan), taming.DivergedError),
        (at(1, -math.inf), taming.DivergedError),
        (np.zeros(5), InputError),
        (np.zeros((2, 6)), InputError),
        (0.0, InputError),
        (None, InputError),
    ],
)
def test_what_is_no_torque_is_never_sent(operate, hardware, hold, tau, error):
    with pytest.raises(error, match="controller"):
        operate(lambda *args: tau if len(hardware.commands) == 3 else hold.torque(*args))
    assert hardware.was_stopped_after(3)
