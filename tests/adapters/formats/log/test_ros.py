"""Joint states, whose every message names its own joints: as exports, and in bags."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import taming
from tests.adapters.formats.log.logs import (
    ARM,
    ROWS,
    SHOULDER,
    TAU,
    WRIST,
    Q,
    T,
    assert_same,
    messages,
    text,
)

CHANGING = [[1, 0], [1, 0], [0, 1], [1, 0], [0, 1], [0, 1]]
START = 1_700_000_000 * 10**9
GRIPPER = (-0.01, ["finger_joint"], [0.01], [0.0])
EXPORTS = {
    "rostopic": (
        "%time,field.name0,field.name1,field.position0,field.position1,field.effort0,field.effort1",
        lambda t, names, q, tau: [START + round(t * 1e9), *names, *q, *tau],
    ),
    "underscores": (
        "t,name_0,name_1,position_0,position_1,effort_0,effort_1",
        lambda t, names, q, tau: [t, *names, *q, *tau],
    ),
    "names in one cell": (
        "t,name,position_0,position_1,effort_0,effort_1",
        lambda t, names, q, tau: [t, f'"{names}"', *q, *tau],
    ),
    "names between semicolons": (
        "t,joint_names,position[0],position[1],effort[0],effort[1]",
        lambda t, names, q, tau: [t, ";".join(names), *q, *tau],
    ),
    "every list in one cell": (
        "t,name,position,velocity,effort",
        lambda t, names, q, tau: [t, f'"{names}"', f"\"array('d', {q})\"", "[]", f'"{tau}"'],
    ),
}


def export(form, sent):
    header, row = EXPORTS[form]
    return text(header, [row(*message) for message in sent], cell=str)


@pytest.mark.parametrize("form", EXPORTS)
@pytest.mark.parametrize("before", [[], [GRIPPER]], ids=["alone", "after a gripper"])
def test_each_row_is_read_by_its_own_names(read, form, before):
    assert_same(read(export(form, [*before, *messages(CHANGING)])))


def test_a_header_that_rostopic_took_from_a_grippers_message_is_no_limit(read):
    body = export("rostopic", [GRIPPER, *messages(CHANGING)]).partition("\n")[2]

    assert_same(read("%time,field.name0,field.position0,field.effort0\n" + body))


def test_a_row_for_each_joint_is_one_log(read):
    rows = [[t, *own] for t, *lists in messages(CHANGING) for own in zip(*lists, strict=True)]

    assert_same(read(text("time,joint,position,effort", rows, cell=str)))


def test_the_name_of_a_trial_is_no_list_of_joints_and_the_order_is_noted(read):
    log = read(text("name,t,q1,q2,tau1,tau2", [["slow sweep", *row] for row in ROWS], cell=str))

    assert_same(log)
    assert "taken in the robot's order" in log.notes[0]


@pytest.mark.parametrize("form", EXPORTS)
def test_names_of_another_robot_are_never_taken_in_their_order(read, form):
    content = export(form, messages(CHANGING)).replace("_joint", "_of_left")

    with pytest.raises(taming.InputError, match="no column holds the position"):
        read(content)
    assert_same(read(content, rename={"_of_left": "_joint"}))


def write_bag(folder, kind, topics, stamped=True):
    """Write joint states, which arrive up to 3 ms after their stamps if they have any."""
    rosbag1, rosbag2 = (pytest.importorskip(f"rosbags.rosbag{k}") for k in (1, 2))
    typesys = pytest.importorskip("rosbags.typesys")
    store = typesys.get_typestore(typesys.Stores["ROS1_NOETIC" if kind == "bag" else "LATEST"])
    path, types = folder / ("log.bag" if kind == "bag" else "log"), store.types
    if kind == "bag":
        writer, serialize, seq = rosbag1.Writer(path), store.serialize_ros1, {"seq": 0}
    else:
        plugin = rosbag2.StoragePlugin["MCAP" if kind == "mcap" else "SQLITE3"]
        writer = rosbag2.Writer(path, version=9, storage_plugin=plugin)
        serialize, seq = store.serialize_cdr, {}
    with writer:
        for topic, sent in topics.items():
            connection = writer.add_connection(topic, "sensor_msgs/msg/JointState", typestore=store)
            for i, (t, names, q, tau) in enumerate(sent):
                now = START + round(t * 1e9)
                stamp = types["builtin_interfaces/msg/Time"](*divmod(now * stamped, 10**9))
                header = types["std_msgs/msg/Header"](stamp=stamp, frame_id="", **seq)
                arrays = np.array(q), np.empty(0), np.array(tau)
                message = types[connection.msgtype](header, names, *arrays)
                received = now + i % 4 * 10**6 * stamped
                writer.write(connection, received, serialize(message, connection.msgtype))
    return path


@pytest.mark.parametrize("kind", ["bag", "db3", "mcap"])
@pytest.mark.parametrize("stamped", [True, False])
def test_a_bag_is_read_by_names_and_stamps(tmp_path, kind, stamped):
    path = write_bag(tmp_path, kind, {"/joint_states": [GRIPPER, *messages(CHANGING)]}, stamped)

    for place in {path, *tmp_path.rglob(f"*.{kind}")}:
        assert_same(taming.read_log(place, ARM))


def test_one_of_several_topics_must_be_named(tmp_path):
    path = write_bag(tmp_path, "mcap", {"/arm": messages(CHANGING), "/hand": [GRIPPER]})

    assert_same(taming.read_log(path, ARM, topic="arm"))
    with pytest.raises(taming.InputError, match=r"2 topics.*--topic.*/arm, /hand"):
        taming.read_log(path, ARM)
    with pytest.raises(taming.InputError, match="Did you mean '/arm'"):
        taming.read_log(path, ARM, topic="/arms")


def test_joints_that_are_published_apart_are_interpolated(tmp_path):
    late = T + 0.004
    sent = [(t, [SHOULDER], [q], [tau]) for t, q, tau in zip(T, Q[:, 0], TAU[:, 0], strict=True)]
    sent += [(t, [WRIST], [-0.5 - 2 * t], [-2.5 + t]) for t in late]
    log = taming.read_log(write_bag(tmp_path, "bag", {"/joint_states": sorted(sent)}), ARM)

    assert_allclose(np.column_stack([log.q, log.tau]), ROWS[1:, 1:], atol=1e-6)
    assert "interpolated" in log.notes[0]


@pytest.mark.parametrize("kind", ["bag", "db3", "mcap"])
def test_a_bag_that_was_cut_short_says_how_to_mend_it(tmp_path, kind):
    write_bag(tmp_path, kind, {"/joint_states": messages(CHANGING)})
    [file] = tmp_path.rglob(f"*.{kind}")
    file.write_bytes(file.read_bytes()[:700])

    with pytest.raises(taming.InputError, match=r"cannot be read as a bag.*reindex"):
        taming.read_log(file, ARM)
