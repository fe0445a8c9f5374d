import difflib
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import taming
from taming.adapters.formats.urdf.patch import patched_urdf
from taming.app.identification import write_corrected
from taming.app.robots import locate_robot
from tests.robots import CASES, Oracle, example_robot, load_quietly

NEW = taming.Inertial(mass=1.25, com=(0.1, 0.2, -0.3), inertia=(0.3, 0.01, 0.02, 0.4, -0.01, 0.5))


def refitted(robot):
    moving = {link.name for body in robot.tree.bodies for link in body.links}
    links = [x.replace(inertial=NEW) if x.name in moving else x for x in robot.links]
    changed = robot.replace(links=links).with_drives(viscous=0.5, coulomb=2, rotor_inertia=0.1)
    return changed.with_payload(robot.tree.bodies[-1].joint.child, 2, (0, 0.1, 0), name="added")


def without_numbers(data):
    ours = (
        rb"<inertial\b.*?</inertial>|<inertial/>|<(taming_drive|dynamics)\b[^>]*>|</link>|/>|>|\s"
    )
    return re.sub(ours, b"", re.sub(rb"<!--.*?-->", b"", data, flags=re.S), flags=re.S)


@pytest.mark.parametrize(
    "source",
    [*sorted(CASES.glob("*.urdf")), example_robot("ur_description/urdf/ur5_robot.urdf")],
    ids=lambda path: path.stem,
)
def test_the_new_numbers_are_read_back_and_the_rest_is_kept(source, tmp_path):
    robot = refitted(load_quietly(source))
    write_corrected(robot, tmp_path / "new.urdf", {})
    old, new = source.read_bytes(), (tmp_path / "new.urdf").read_bytes()
    back = load_quietly(tmp_path / "new.urdf")

    assert [x.inertial for x in back.links] == [x.inertial for x in robot.links]
    assert [x.drive for x in back.joints] == [x.drive for x in robot.joints]
    assert re.findall(rb"<!--.*?-->", old, re.S) == re.findall(rb"<!--.*?-->", new, re.S)
    assert re.sub(rb'<jointname="added.*"added"', b"", without_numbers(new)) == without_numbers(old)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_payload_only_adds_lines_in_the_files_own_style(encoding, tmp_path):
    old = locate_robot("ur5").read_text().replace("tool0", "pinç&amp;e").replace("\n", "\r\n")
    old = old.replace(' encoding="utf-8"', "")
    (tmp_path / "old.urdf").write_bytes(old.encode(encoding))
    robot = taming.load(tmp_path / "old.urdf").with_payload("pinç&e", 2, (0, 0.1, 0))
    write_corrected(robot, tmp_path / "new.urdf", {})
    new = (tmp_path / "new.urdf").read_bytes().decode(encoding)

    changes = [x for x in difflib.ndiff(old.splitlines(True), new.splitlines(True)) if x[0] != " "]
    assert len(changes) == 11 and all(x.startswith("+   ") and x.endswith("\r\n") for x in changes)
    assert taming.load(tmp_path / "new.urdf") == robot


def test_pinocchio_reads_the_same_robot_and_locked_joints_move_again(tmp_path):
    robot = taming.load("ur5")
    write_corrected(refitted(robot.with_locked({"elbow_joint": 1})), tmp_path / "new.urdf", {})
    expected, q = refitted(robot), np.arange(6.0)

    assert_allclose(
        Oracle(robot, tmp_path / "new.urdf").inverse(q, q, q), Oracle(expected).inverse(q, q, q)
    )


@pytest.mark.parametrize("edit", ["table", "mounted", "gravity"])
def test_a_robot_that_is_no_urdf_is_written_whole(edit, tmp_path):
    robot = {
        "table": taming.Robot.from_dh(
            [{"a": 1, "theta": "q", "mass": 1, "com": (0, 0, 0), "inertia": (1, 0, 0, 1, 0, 1)}]
        ),
        "mounted": taming.load("ur5").with_base(rpy=(1, 0, 0)),
        "gravity": taming.load("ur5").with_gravity((0, 1, 0)),
    }[edit]
    write_corrected(robot, tmp_path / "new.urdf", {})

    assert taming.load(tmp_path / "new.urdf") == robot


def test_a_xacro_is_expanded_and_keeps_its_other_tags(tmp_path):
    pytest.importorskip("xacro")
    opening = '<robot name="$(arg n)" xmlns:xacro="http://www.ros.org/wiki/xacro"><gazebo/>'
    (tmp_path / "a.xacro").write_text(
        locate_robot("ur5").read_text().replace('<robot name="ur5">', opening)
    )
    robot = taming.load(tmp_path / "a.xacro", xacro_args={"n": "left"}).with_payload("tool0", 2)
    write_corrected(robot, tmp_path / "new.urdf", {"n": "left"})

    assert "<gazebo/>" in (tmp_path / "new.urdf").read_text()
    assert taming.load(tmp_path / "new.urdf") == robot


def test_the_original_is_never_overwritten(tmp_path):
    (tmp_path / "old.urdf").write_bytes(locate_robot("ur5").read_bytes())
    with pytest.raises(taming.InputError, match="own file"):
        write_corrected(taming.load(tmp_path / "old.urdf"), tmp_path / "old.urdf", {})


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("肘関節", "Shift_JIS"),
        ("肘关节", "GBK"),
        ("локоть", "windows-1251"),
        ("coudé", "ISO-8859-1"),
        ("🦾", "UTF-8"),
        ("🦾", "UTF-16BE"),
    ],
)
def test_a_declared_encoding_is_read_and_written_back(name, encoding, tmp_path):
    text = f"""<?xml version="1.0" encoding="{encoding}"?><!-- {name} -- & --><robot name="R&D">
        <link name="base"/><!-- <link name="{name}"> --><link name="{name}"/>
        <joint name="{name}" type="continuous"><parent link="base"/><child link="{name}"/></joint>
        </robot>"""
    (tmp_path / "in.urdf").write_bytes(text.encode(encoding))
    robot = load_quietly(tmp_path / "in.urdf")
    assert (robot.name, robot.joint_names) == ("R&D", (name,))
    after = robot.replace(links=[robot.links[0], robot.links[1].replace(inertial=NEW)])
    written = patched_urdf(text.encode(encoding), robot, after)
    start, end = text.split(f'<link name="{name}"/>')
    assert written.startswith(start.encode(encoding)) and written.endswith(end.encode(encoding))
    (tmp_path / "out.urdf").write_bytes(written)
    assert load_quietly(tmp_path / "out.urdf").link(name).inertial == NEW


def test_a_robot_from_mjcf_is_written_as_a_urdf_with_the_new_numbers(tmp_path):
    (tmp_path / "arm.xml").write_text(
        '<mujoco><worldbody><body name="arm"><joint name="hip"/><geom size=".1"/></body>'
        "</worldbody></mujoco>"
    )
    robot = refitted(load_quietly(tmp_path / "arm.xml"))
    write_corrected(robot, tmp_path / "new.urdf", {})
    back = load_quietly(tmp_path / "new.urdf")

    assert back.link("arm").inertial == NEW
    assert [x.drive for x in back.joints] == [x.drive for x in robot.joints]


def test_friction_that_is_fitted_as_zero_replaces_the_file_s(tmp_path):
    rubbing = taming.load("ur5").with_drives(viscous=0.5, coulomb=2)
    taming.WorkflowFacade(rubbing).export(tmp_path / "old.urdf")
    robot = taming.load(tmp_path / "old.urdf").with_drives(viscous=0)
    write_corrected(robot, tmp_path / "new.urdf", {})

    drives = [x.drive for x in taming.load(tmp_path / "new.urdf").joints if x.moves]
    assert {(x.viscous, x.coulomb) for x in drives} == {(0, 2)}
