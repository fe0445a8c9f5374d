"""Logs of which the user says what they hold."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import taming
from tests.adapters.formats.log.logs import (
    ARM,
    HEADER,
    ROWS,
    SHOULDER,
    TAU,
    WRIST,
    Q,
    T,
    assert_same,
    text,
)

BY_NUMBER = {"t": 1, "q": "2-3", "tau": [4, 5]}
STATED = {
    "no header": (text(""), BY_NUMBER),
    "no header, with spaces": (text("", separator="  "), BY_NUMBER),
    "no header, with decimal commas": (text("", separator=";").replace(".", ","), BY_NUMBER),
    "no header, below a title": (text("Bench 2\n"), BY_NUMBER),
    "numbers under any header": (text("a,b,c,d,e"), BY_NUMBER),
    "numbers against the header": (text("t,tau1,tau2,q1,q2"), BY_NUMBER),
    "names": (text("Zeit,Wa,Wb,Ma,Mb"), {"t": "Zeit", "q": "Wa,Wb", "tau": ["Ma", "Mb"]}),
    "patterns": (text("k,enc0,enc1,L_1,L_2"), {"t": "k", "q": "enc{0}", "tau": "L_{1}"}),
    "a pattern of joints": (
        text(f"t,x.{WRIST},x.{SHOULDER},tau1,tau2", ROWS[:, [0, 2, 1, 3, 4]]),
        {"q": "x.{joint}"},
    ),
    "a table": (
        text("t,b,a,tau1,tau2", ROWS[:, [0, 2, 1, 3, 4]]),
        {"q": {WRIST: 2, SHOULDER: "a"}},
    ),
    "units": (
        text("", ROWS * [1e3, 180 / np.pi, 180 / np.pi, 1e3, 1e3]),
        {"t": "1 [ms]", "q": "2-3 [deg]", "tau": "4-5 [mNm]"},
    ),
    "seconds and nanoseconds": (
        text("", np.column_stack([np.full(6, 7), 1e9 * T, Q, TAU])),
        {"t": "1,2", "q": "3-4", "tau": "5-6"},
    ),
    "pandas' numbers for a header": (text("0,1,2,3,4"), BY_NUMBER),
    "pandas' numbers, beside its index": (
        text(",0,1,2,3,4", np.column_stack([range(6), ROWS])),
        {"t": np.int64(2), "q": np.arange(3, 5), "tau": range(5, 7)},
    ),
    "seconds and microseconds, by their names": (
        text("tv_sec,tv_usec,a,b,c,d", np.column_stack([np.full(6, 7), 1e6 * T, Q, TAU])),
        {"t": "tv_sec,tv_usec", "q": "3-4", "tau": "5-6"},
    ),
    "seconds and milliseconds": (
        text("", np.column_stack([np.full(6, 7), 1e3 * T, Q, TAU])),
        {"t": "1,2 [ms]", "q": "3-4", "tau": "5-6"},
    ),
    "nanoseconds before seconds": (
        text(
            "nanosec,sec,q1,q2,tau1,tau2",
            np.column_stack([1e9 * ((T + 0.98) % 1), (T + 0.98) // 1, Q, TAU]),
        ),
        {},
    ),
    "units at the names' ends": (
        text("k_ms,e1_deg,e2_deg,L1_mNm,L2_mNm", ROWS * [1e3, 180 / np.pi, 180 / np.pi, 1e3, 1e3]),
        BY_NUMBER,
    ),
    "one of two that could be meant": (
        text(HEADER + ",pos1,pos2", ROWS[:, [0, 0, 0, 3, 4, 1, 2]]),
        {"q": "pos{1}"},
    ),
}
HAND = taming.Robot(
    links=[*ARM.links, *(taming.Link(name=f"tip_{x}") for x in "abcdefghijklmn")],
    joints=[
        *ARM.joints,
        *(
            taming.Joint(name=f"finger_{x}", type="revolute", parent="c", child=f"tip_{x}")
            for x in "abcdefghijklmn"
        ),
    ],
)


@pytest.mark.parametrize("name", STATED)
def test_stated_columns_give_the_same_recording(read, name):
    content, columns = STATED[name]

    assert_same(read(content, columns=columns))


@pytest.mark.parametrize("folded", [False, True], ids=["a row a sample", "a number a line"])
def test_each_quantity_may_have_a_file(tmp_path, folded):
    for name, values in {"t": T, "q": Q, "tau": TAU}.items():
        np.savetxt(tmp_path / f"{name}.txt", values.ravel() if folded else values)
    files = {name: f"{name}.txt" for name in ("t", "q", "tau")}

    assert_same(taming.read_log(tmp_path, ARM, files=files))
    assert_same(taming.read_log(tmp_path, HAND, files=files, lock_unlogged=True))
    del files["t"]
    assert_same(taming.read_log(tmp_path, ARM, files=files, rate=100))
    np.savetxt(tmp_path / "tau.txt", TAU[1:])
    with pytest.raises(taming.InputError, match=r"tau.txt has 5 samples, but .*q.txt has 6"):
        taming.read_log(tmp_path, ARM, files=files, rate=100)


def test_a_file_with_its_own_clock_is_brought_to_the_positions_times(read, tmp_path):
    t = np.arange(-0.013, 0.07, 0.007)
    rows = np.column_stack([100 + t, -2.5 + t, 1234.5 + t])
    (tmp_path / "load.csv").write_text(text(f"time,{WRIST},{SHOULDER}", rows))
    positions = text("t,q1,q2", ROWS[:, :3] + [100, 0, 0])

    assert_same(read(positions, files={"tau": "load.csv"}))


@pytest.mark.parametrize("time", [1, "Zeit"])
@pytest.mark.parametrize("has_time", [False, True])
@pytest.mark.parametrize("stated", [False, True])
def test_a_stated_time_is_taken_from_the_files_that_have_it(read, tmp_path, time, has_time, stated):
    load = text("Zeit,a,b", ROWS[::-1, [0, 3, 4]]) if has_time else text("a,b", TAU)
    (tmp_path / "load.csv").write_text(load)
    columns = {"t": time} | ({"tau": "a,b"} if stated else {})

    assert_same(read(text("Zeit,q1,q2", ROWS[:, :3]), files={"tau": "load.csv"}, columns=columns))


@pytest.mark.parametrize("between", "_T ")
def test_a_compact_stamp_is_no_plain_number(read, between):
    day, next_day = f"20241231{between}235959.", f"20250101{between}000000."
    stamps = [f"{day}{x}" for x in (97, 98, 99)] + [f"{next_day}0{x}" for x in range(3)]
    lines = text(rows=ROWS[:, 1:]).splitlines()[1:]

    assert_same(read("\n".join([HEADER, *map(",".join, zip(stamps, lines, strict=True))])))
    with pytest.raises(taming.InputError, match="'12_30' is not a number"):
        read(f"{HEADER}\n12_30,1,2,3,4\n")


def test_microseconds_are_not_taken_for_nanoseconds(read):
    content = text("", np.column_stack([np.full(6, 7), 1e6 * T, Q, TAU]))

    with pytest.raises(taming.InputError, match=r"holds no nanoseconds.*t=1,2 \[us\]"):
        read(content, columns={"t": "1,2", "q": "3-4", "tau": "5-6"})


@pytest.mark.parametrize(
    ("header", "settings", "note"),
    [
        ("t,a [rev],b [rev],c,d", {}, "'rev' is no known unit of position"),
        ("t,a [rev],b [rev],c,d", {"gear_ratios": 1 / (2 * np.pi), "angles": "rad"}, ""),
        ("t,a,b,c (lbf ft),d (lbf ft)", {}, "'lbf ft' is no known unit of torque"),
        ("t,a,b,c [A],d [A]", {"gains": 12}, ""),
        (f"t,a[0],a[1],c[{SHOULDER}],c[{WRIST}]", {}, ""),
        ("t,a [rad],b [rad],c,d", {"angles": "deg"}, "--angles deg is not applied"),
        ("t,a [rad],b [rad],c,d", {"angles": "rad"}, ""),
        ("t [s],a,b,c,d", {"time_unit": "ms"}, "ms is not applied, since 't [s]' has a unit"),
        ("t [s],a,b,c,d", {"time_unit": "s"}, ""),
        ("t,a,b,c,d", {"time_unit": "ms"}, ""),
    ],
)
def test_a_unit_that_is_not_applied_is_named(read, header, settings, note):
    notes = read(text(header), columns=BY_NUMBER, **settings).notes

    assert len(notes) == bool(note) and note in "".join(notes)


@pytest.mark.parametrize(
    ("logged", "settings"),
    [
        (-0.7, {"signs": -1}),
        (-0.7, {"signs": [1, -1]}),
        (0.2, {"zeros": {WRIST: 0.5}}),
        (70, {"gear_ratios": {WRIST: 100}}),
        (0.7, {"gear_ratios": [50]}),
    ],
)
def test_a_joint_is_locked_where_it_stood_and_not_where_its_motor_did(read, logged, settings):
    content = text("t,q1,q2,tau1", np.column_stack([T, Q[:, 0], np.full(6, logged), TAU[:, 0]]))

    assert read(content, lock_unlogged=True, **settings).locked == {WRIST: pytest.approx(0.7)}


def test_a_joint_is_not_locked_at_ninety_radians(read):
    content = text("t,q1,q2,tau1", np.column_stack([T, Q[:, 0], np.full(6, 90), TAU[:, 0]]))

    with pytest.raises(taming.InputError, match=r"'q2' is 90\. .* may be in degrees"):
        read(content, lock_unlogged=True)


def test_currents_take_a_gain_for_every_joint(read):
    content = text("t,q1,q2,current1,current2 [mA]", ROWS / [1, 1, 1, 12, 8e-3])
    both = text(HEADER + ",current1,current2", ROWS[:, [*range(5), 3, 4]])

    assert_same(read(content, gains=[12, 8]))
    with pytest.raises(taming.InputError, match=r"'current2 \[mA\]' is a motor's current"):
        read(content, gains={SHOULDER: 12})
    with pytest.raises(taming.InputError, match="could be for 'current1' or for 'tau1'"):
        read(both, gains=12)


def test_a_log_from_the_motors_side_keeps_its_power_and_is_shown_as_it_was_read(read):
    """The wrist's motor turns with both joints. The shoulder's is counted backwards."""
    motors = np.column_stack([-50 * (Q[:, 0] - 0.25), 20 * (Q[:, 0] - 0.25) + 40 * Q[:, 1]])
    torques = np.column_stack([(TAU[:, 1] / 2 - TAU[:, 0]) / 50, TAU[:, 1] / 40])
    log = read(
        text(rows=np.column_stack([T, motors, torques / 0.5])),
        gains=0.5,
        gear_ratios=[50, 40],
        couplings={WRIST: {SHOULDER: 20}},
        signs={SHOULDER: -1},
        zeros={SHOULDER: 0.25},
    )

    assert_same(log)
    work = np.sum(np.diff(log.q, axis=0) * log.tau[1:], axis=1)
    assert_allclose(work, np.sum(np.diff(motors, axis=0) * torques[1:], axis=1))
    assert log.reading.time == "t"
    assert log.reading.columns == {
        "position": {SHOULDER: "- 0.02 × q1 + 0.25", WRIST: "0.01 × q1 + 0.025 × q2"},
        "torque": {SHOULDER: "- 25 × tau1 + 10 × tau2", WRIST: "20 × tau2"},
    }


def test_unlogged_joints_are_counted_and_locked_at_once(read):
    names = f"t,q_{SHOULDER},q_{WRIST},tau_{SHOULDER},tau_{WRIST},q_finger_b"
    still = text(names, np.column_stack([ROWS, np.full(6, 0.3)]))
    log = read(still, HAND, lock_unlogged=True)

    assert_same(log)
    assert log.locked == dict.fromkeys(HAND.joint_names[2:], 0) | {"finger_b": 0.3}
    with pytest.raises(taming.InputError, match=r"finger_m and 1 more.*--lock-unlogged"):
        read(still, HAND)
    with pytest.raises(taming.InputError, match="'finger_b' has no torque, but it moves"):
        read(text(names, np.column_stack([ROWS, T])), HAND, lock_unlogged=True)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"columns": {"q": "2-9"}}, "no column '6'.*from 1 to 5"),
        ({"columns": {"q": "3-2"}}, "no column '3-2'"),
        ({"columns": {"q": "q1,q22"}}, "no column 'q22'. Did you mean 'q2'"),
        ({"columns": {"q": "2-4"}}, "count 3 joints, but the robot has 2"),
        ({"columns": {"q": "3-4"}}, "'tau1' would be both"),
        ({"columns": {"t": 1, "q": "1-2"}}, "both the time and the position"),
        ({"columns": ["t", "q", "q", "tau", "tau"]}, "columns must be a dictionary"),
        ({"columns": {"q": None}}, "no column 'None'"),
        ({"gains": [1, 0]}, "No gain may be zero"),
        ({"couplings": {WRIST: 2}}, "must name other joints"),
        ({"couplings": {WRIST: {WRIST: 2}}}, "must name other joints"),
        ({"rate": "100"}, "The rate must"),
        ({"columns": {"q": {"wrist": 2}}}, "no joint 'wrist'"),
        ({"columns": {"q": "pos_{joint}"}}, "no column 'pos_shoulder_joint'"),
        ({"columns": {"t": "1-3"}}, "3 columns are given for the time"),
        ({"columns": {"torque": "4-5"}}, "no quantity 'torque'"),
        ({"columns": {"t": 1}, "rate": 100}, "With --rate, no time is read"),
        ({"files": {"tau": "absent.csv"}}, "absent.csv: cannot be read"),
        ({"topic": "/joint_states"}, "is no ROS bag"),
        ({"gains": [1, 2, 3]}, "gains has 3 values"),
        ({"signs": 2}, "must each be 1 or -1"),
        ({"gear_ratios": [1, 0]}, "do not determine the joints"),
        ({"couplings": {WRIST: {"elbow": 1}}}, "no joint 'elbow'"),
    ],
)
def test_a_statement_that_does_not_fit_the_log_is_refused(read, settings, message):
    with pytest.raises(taming.InputError, match=message):
        read(text(), **settings)
