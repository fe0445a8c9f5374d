"""Logs whose own names and cells say what they hold."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose

import taming
from tests.adapters.formats.log.logs import ARM, HEADER, ROWS, Q, T, assert_same, text

MIDNIGHT = datetime(2025, 1, 31, 23, 59, 59, 980000)


def german(x):
    return f"{x:,.3f}".translate(str.maketrans(",.", ".,"))


def stamped(spell, time="t"):
    return text(time + HEADER[1:], [[spell(t), *row] for t, *row in ROWS], cell=str)


def clocked(form, time="t", start=MIDNIGHT):
    return stamped(lambda t: format(start + timedelta(seconds=t), form), time)


SAME = {
    "plain": text(),
    "by name": text("Time,shoulder_joint_pos,Wrist 1 position,shoulder.effort,torqueWrist1"),
    "from zero": text("timestamp,actual_q_0,actual_q_1,tau_J[0],tau_J[1]"),
    "topics": text(
        "__time,/joint_states/shoulder_joint/position,/joint_states/wrist_1_joint/position,"
        "/joint_states/shoulder_joint/effort,/joint_states/wrist_1_joint/effort"
    ),
    "topics in a namespace": text(
        "__time,/arm_2/joint_states/shoulder/position,/arm_2/joint_states/wrist_1/position,"
        "/arm_2/joint_states/shoulder/effort,/arm_2/joint_states/wrist_1/effort"
    ),
    "a column that few rows have": text(HEADER + ",event").replace("-2.48\n", "-2.48,bump\n"),
    "axes": text("time,A1 position,A2 position,A1 torque,A2 torque"),
    "shuffled": text("tau2,q2,mode,t,tau1,q1", ROWS[:, [4, 2, 0, 0, 3, 1]]),
    "semicolons": text(HEADER.replace(",", ";"), separator=";", cell=german),
    "quoted commas": text(cell=lambda x: f'"{german(x)}"'),
    "thousands": text(cell=lambda x: f'"{x:,.3f}"'),
    "tabs in UTF-16": text(HEADER.replace(",", "\t"), separator="\t").encode("utf-16"),
    "aligned": text("# t [s]  q1 [rad]   q2 tau1 tau2", separator="   "),
    "title": 'Run of "arm, 3\nt,0.01\n\n,,,,\n' + text().replace("\n", "\r\n\r\n"),
    "footer": text() + "Total,,,7407.15,\nend of export\n",
    "cut short": text() + "0.06,1.1",
    "comments": text(rows=ROWS[:3]) + "# paused\n" + text(rows=ROWS[3:]),
    "units": text(
        "t_ms,q1 (°),q2_deg,tau1 [N·m],tau2 [mNm]", ROWS * [1e3, *[180 / np.pi] * 2, 1, 1e3]
    ),
    "units below": text(HEADER + "\nms,deg,rad,Nm,Nm", ROWS * [1e3, 180 / np.pi, 1, 1, 1]),
    "commands too": text(
        "t,q1,q2,tau1,tau2,tau_cmd1,tau_cmd2,q_des1", ROWS[:, [*range(5), 0, 0, 0]]
    ),
    "dates": stamped(lambda t: datetime(2025, 1, 1, 23, 59, 59, 980000) + timedelta(seconds=t)),
    "clock": stamped(lambda t: f"10:15:{t:05.2f}"),
    "past midnight": clocked("%H:%M:%S.%f"),
    "past midnight, beside the date": clocked("%Y-%m-%d,%H:%M:%S.%f", "Date,Time"),
    "past the hour": clocked("%M:%S.%f"),
    "past noon": clocked("%I:%M:%S.%f %p", start=MIDNIGHT.replace(hour=11)),
    "past one on a dial of twelve": clocked("%I:%M:%S.%f", start=MIDNIGHT.replace(hour=12)),
    "day first": clocked("%d.%m.%Y %H:%M:%S.%f"),
    "month first": clocked("%m/%d/%Y %I:%M:%S.%f %p"),
    "the month's name": clocked("%d-%b-%Y %H:%M:%S.%f"),
    "durations of pandas": stamped(lambda t: f"0 days 00:00:{t:09.6f}"),
    "durations of timedelta": stamped(lambda t: timedelta(seconds=86399.98 + t)).replace(
        "1 day,", "1 day"
    ),
    "seconds and nanoseconds": clocked(
        "17000000%S,%f000", "sec,nanosec", MIDNIGHT.replace(second=7)
    ),
    "the same with a prefix": clocked(
        "%S,%f000", "time_sec,time_nanosec", MIDNIGHT.replace(second=7)
    ),
    "motor angles too": text(HEADER + ",theta1,theta2", ROWS[:, [*range(5), 0, 0]]),
    "a controller's model too": text(
        "t,q1,q2,actual_current_as_torque_1,actual_current_as_torque_2,target_moment_1,"
        "target_moment_2",
        ROWS[:, [*range(5), 0, 0]],
    ),
    "currents too": text(HEADER + ",current1,current2", ROWS[:, [*range(5), 0, 0]]),
    "epoch": stamped(lambda t: 1_700_000_000_000 + round(1000 * t)),
    "ROS": text(
        "header.stamp.sec,header.stamp.nanosec,name0,name1,position0,position1,effort0,effort1",
        [
            [7, round(t * 1e9), "wrist_1_joint", "shoulder_joint", b, a, y, x]
            for t, a, b, x, y in ROWS
        ],
        cell=str,
    ),
}


@pytest.mark.parametrize("name", SAME)
def test_every_spelling_gives_the_same_recording(read, name):
    assert_same(read(SAME[name]))


def test_a_robot_of_one_joint_needs_no_numbers(read):
    pendulum = ARM.with_locked(["wrist_1_joint"])
    rows = np.column_stack([T, Q[:, 0], np.ones(6), ROWS[:, 3]])
    log = read(text("time,position,velocity,torque", rows), pendulum)

    assert_allclose(np.column_stack([log.t, log.q, log.qd, log.tau]), rows)


def test_a_controllers_model_torque_is_taken_last_and_with_a_warning(read):
    log = read(text("t,q1,q2,target_moment_1,target_moment_2"))
    header = "t,q1,q2,target_moment_1,target_moment_2,actual_current_1,actual_current_2"

    assert "finds that model, not the robot" in log.notes[0]
    with pytest.raises(taming.InputError, match="motor's current"):
        read(text(header, ROWS[:, [*range(5), 0, 0]]))


def test_flags_settle_what_the_file_does_not_say(read):
    log = read(text(rows=ROWS * [1e3, *[180 / np.pi] * 2, 1, 1]), angles="deg", time_unit="ms")
    untimed = text("q1,q2,Last1,Last2", ROWS[:, 1:])

    assert_allclose(np.column_stack([log.t, log.q]), ROWS[:, :3])
    assert_allclose(read(untimed, rate=100, rename={"Last": "tau"}).t, T)
    assert not read(untimed, static=True, rename={"Last": "tau"}).qdd.any()
    assert_allclose(read(text(rows=ROWS * [1, 9, 9, 1, 1]), angles="rad").q, 9 * Q)


def test_speeds_take_the_unit_of_their_positions(read):
    rows = np.column_stack([ROWS, np.tile([1, -2, 3, 4], (6, 1))])
    log = read(text(HEADER + ",qd1,qd2,qdd1,qdd2 [rad/s^2]", rows), angles="deg")

    assert_allclose([*log.qd[0], *log.qdd[0]], [*np.radians([1, -2, 3]), 4])


def test_joints_named_by_numbers_keep_them(read):
    joints = [
        j.replace(name=name) for j, name in zip(ARM.joints, ["joint2", "joint1"], strict=True)
    ]

    assert_allclose(read(text(), ARM.replace(joints=joints)).q, Q[:, ::-1])


def test_rows_with_gaps_and_commanded_torques_are_noted(read):
    log = read(text("t,q1,q2,tau_cmd1,tau_cmd2").replace("1.135", "").replace("1.145", "NaN"))

    assert_allclose(log.t, T[[0, 3, 4, 5]])
    assert "left out: 2, from line 8" in read(SAME["footer"]).notes[0]
    assert "left out: 2, from line 3" in log.notes[0] and "are commands" in log.notes[1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (text(rows=ROWS * [1, 57.3, 57.3, 1, 1]), r"line 7: 'q1' is 67.3.* in degrees.*--angles"),
        (text(rows=ROWS * [1e3, 1, 1, 1, 1]), "advances by 10 a row.*--time-unit"),
        (text(HEADER + ",qd1,qd2", [[*row, 57.3, -2] for row in ROWS]), "'qd1' is 57.3 times"),
        (text("t,q1,q2 [mm],tau1,tau2"), "is a length, but joint 'wrist_1_joint' turns"),
        (text("n,q1,q2,tau1,tau2"), "no column holds the time.*--rate"),
        (text("t,q1,q2,tau1 [A],tau2 [A]"), r"'tau1 \[A\]' is a motor's current.*--gain"),
        (text("t,q_shoulder,x,tau1,tau2"), "position of wrist_1_joint.*--lock"),
        (text("t,q0,q1,q2,tau1,tau2"), "count 3 joints, but the robot has 2"),
        (text("t,q1,q2,tau1,tau2,pos1"), r"both 'q1' \(column 2\) and 'pos1'"),
        (text(cell=german), "line 2: 10 cells.*decimal commas"),
        (text().replace("1.135", "1.1x5"), "line 3, column 'q1': '1.1x5' is not a number"),
        (text().replace("1.135", '"1,1,5"'), "'1,1,5' is not a number"),
        ("t;q1;q2;tau1;tau2\n0;1;1;1,234;1\n", "'1,234' may have a decimal comma"),
        (text("1,2,3,4,5"), "lines is a header"),
        ("", "lines is a header"),
        (HEADER, "no row below the header"),
        (b"PK\3\4\0\0" * 9, "is not text"),
    ],
)
def test_a_doubtful_file_says_why(read, content, message):
    with pytest.raises(taming.InputError, match=f"log.csv.*{message}") as refusal:
        read(content)

    assert "--column t=1 --column q=2-3 --column tau=4-5" in str(refusal.value)


def test_a_row_that_lost_a_cell_is_not_read_shifted(read):
    log = read(text(HEADER + ",temperature", [[*row, 30] for row in ROWS]).replace("1.145,", ""))

    assert_allclose(log.q, Q[[0, 1, 3, 4, 5]])
    assert "left out: 1, from line 4" in log.notes[0]


def test_degrees_on_a_sliding_joint_are_refused(read):
    joints = [ARM.joints[0], ARM.joints[1].replace(type="prismatic")]

    with pytest.raises(taming.InputError, match="is an angle, but joint 'wrist_1_joint' slides"):
        read(text("t,q1 [deg],q2 [deg],tau1,tau2"), ARM.replace(joints=joints))
