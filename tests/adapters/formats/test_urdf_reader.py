import json
import pickle
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import taming
from taming.adapters.formats.urdf.reader import read_urdf
from taming.adapters.formats.urdf.writer import urdf_text
from taming.app.robots import read_robot
from tests.robots import CASES, EXPECTED, PAIRS, load_quietly

REFUSED = json.loads((CASES / "invalid" / "expected.json").read_text())
PLAIN = CASES / "damping-and-friction.urdf"


@pytest.fixture
def edited(tmp_path):
    def write(old, new, count=1):
        text = PLAIN.read_text()
        assert old in text
        (tmp_path / "arm.urdf").write_text(text.replace(old, new, count))
        return tmp_path / "arm.urdf"

    return write


@pytest.mark.parametrize("pair", PAIRS, ids="-".join)
@pytest.mark.parametrize("name", EXPECTED)
def test_each_case_gives_its_expected_values(name, pair):
    case = EXPECTED[name]
    robot = load_quietly(CASES / name).with_joint_order(case["joints"])
    dyn = taming.WorkflowFacade(robot, *pair).compile()
    q, qd, qdd = case["q"], case["qd"], case["qdd"]
    assert_allclose(dyn.gravity(q), case["gravity_torque"], rtol=0, atol=1e-9)
    assert_allclose(dyn.mass_matrix(q), case["mass_matrix"], rtol=0, atol=1e-9)
    assert_allclose(dyn.inverse(q, qd, qdd), case["inverse_dynamics"], rtol=0, atol=1e-9)
    assert_allclose(dyn.forward(q, qd, case["inverse_dynamics"]), qdd, rtol=0, atol=1e-9)


@pytest.mark.parametrize("name", REFUSED)
def test_each_invalid_case_is_refused_by_file_line_and_cause(name):
    with pytest.raises(taming.ModelError) as caught:
        taming.load(CASES / "invalid" / name)
    message = str(pickle.loads(pickle.dumps(caught.value)))
    assert re.search(rf"{name}, line \d+", message)
    assert [word for word in REFUSED[name]["message_names"] if word not in message] == []


def test_a_floating_joint_in_mid_chain_frees_its_child():
    robot = taming.load(CASES.parent / "floating-mid-chain.urdf")
    assert (robot.space.nq, robot.space.nv, robot.actuated) == (8, 7, ("shoulder",))


def test_joints_are_depth_first_with_siblings_in_file_order():
    text = (CASES / "branching-tree.urdf").read_text()
    right_first = text.index('joint name="right_shoulder') < text.index('joint name="left_shoulder')
    arms = [["left_shoulder"], ["right_shoulder", "right_elbow"]][:: -1 if right_first else 1]
    assert taming.load(CASES / "branching-tree.urdf").joint_names == ("waist", *arms[0], *arms[1])


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "cp1252"]
)
def test_encodings_and_line_endings_change_nothing(tmp_path, encoding, newline):
    text = PLAIN.read_text().replace("elbow", "coudé")
    (tmp_path / "clean.urdf").write_text(text, encoding="utf-8")
    (tmp_path / "saved.URDF").write_bytes(text.replace("\n", newline).encode(encoding))
    assert taming.load(tmp_path / "saved.URDF") == taming.load(tmp_path / "clean.urdf")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("<?xml", "<!-- a licence -- with dashes -->\n<?xml"),
        ("</robot>", "<gazebo><plugin>R&D <![CDATA[<link>]]></plugin></gazebo></robot>\nend\0"),
        ("<robot ", '<!DOCTYPE robot>\n<robot xmlns="http://www.ros.org" '),
        ('"0 0 1"', '"0,\xa00, 7.5"'),
        ('type="revolute"', 'type=" revolute " dont_collapse="true"'),
        ('rpy="0 0 0.37"', 'rpy="6.2e-10 −0 0.37"'),
    ],
)
def test_harmless_sloppiness_changes_nothing(edited, old, new):
    assert taming.load(edited(old, new)) == taming.load(PLAIN)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("inertial>", "inertail>", "Did you mean 'inertial'"),
        ("<origin", "<orign", "Did you mean 'origin'"),
        (" rpy=", " ryp=", "Did you mean 'rpy'"),
        ("<axis xyz", "<axis XYZ", "Did you mean 'xyz'"),
        ("<axis ", "<axes ", "Did you mean 'axis'"),
        ("<axis xyz", "<axis x", "Did you mean 'xyz'"),
        ('<axis xyz="0 0 1"/>', "<axis>0 0 1</axis>", "has no xyz"),
        (" rpy=", " rpy_deg=", "Did you mean 'rpy'"),
        (" ixy=", " lxy=", "unknown key 'lxy'"),
        ('"0 0 1"', f'"0 0 {"1" * 100_000}x"', "finite"),
        ('"revolute"', '"revolut"', "Did you mean 'revolute'"),
        ('"0 0 1"', '"0 0 0"', "shoulder.*zero length"),
        ('"0 0 1"', '"0 1"', "shoulder.*3 finite numbers"),
        ('"0 0 1"', '"0 nan 1"', "finite"),
        ('"0 0 1"', '"0 1_0 1"', "finite"),
        ('"0 0 1"', '"0 1e999 1"', "finite"),
        ('"0 0 1"', '"0 0 ${up}"', "xacro"),
        ("<inertial>", "<xacro:box_inertia/><inertial>", "xacro"),
        ('<parent link="base"/>', "", "shoulder.*no <parent>"),
        ('<parent link="base"/>', '<parent link="hand"/>', "loop"),
        ("<axis", '<mimic joint="shoulder"/><axis', "leads back"),
        ("<axis", '<mimic joint="elbo"/><axis', "Did you mean 'elbow'"),
        ("</robot>", '</robot><link name="late"/>', "not valid XML"),
        ("<robot ", '<!DOCTYPE r [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><robot ', "entities"),
        ("</robot>", "<a>" * 70 + "</a>" * 70 + "</robot>", "64 deep"),
        ("</robot>", '<joint name="j"/>' * 2001 + "</robot>", "2000 joints"),
    ],
    ids=lambda text: text[:24],
)
def test_a_fault_is_named_with_its_line(edited, old, new, words):
    with pytest.raises(taming.ModelError, match=rf"arm\.urdf, line \d+: .*{words}"):
        taming.load(edited(old, new, count=2 if old == "inertial>" else 1))


@pytest.mark.parametrize(
    ("content", "words"),
    [(b"", "line 1"), (b"\x89PNG\r\n\x1a\n\xff", "XML"), (b"<sdf/>", "<robot>"), (None, "8 MiB")],
)
def test_what_is_no_urdf_is_refused(tmp_path, content, words):
    (tmp_path / "x.urdf").write_bytes(b" " * (8 * 2**20 + 1) if content is None else content)
    with pytest.raises(taming.ModelError, match=rf"x\.urdf.*{words}"):
        taming.load(tmp_path / "x.urdf")


def test_a_missing_file_or_name_is_a_model_error(tmp_path):
    with pytest.raises(taming.ModelError, match="Did you mean 'ur5'"):
        taming.load("ur55")
    with pytest.raises(taming.ModelError, match=r"gone\.urdf"):
        taming.load(tmp_path / "gone.urdf")


def test_an_impossible_inertia_warns_with_its_line(tmp_path):
    text = re.sub(r'izz="[^"]*"', 'izz="5"', PLAIN.read_text())
    (tmp_path / "arm.urdf").write_text(text)
    with pytest.warns(taming.ModelWarning, match=r"line \d+: link '\w+'.*triangle") as caught:
        taming.load(tmp_path / "arm.urdf")
    assert len(caught) == 3  # The base never moves, so its inertia does not matter.
    assert caught[0].filename == __file__


def test_a_broken_shape_is_only_a_doubt(edited):
    reading = read_robot(
        edited("<inertial>", "<visual><geometry><box/></geometry></visual><inertial>")
    )
    assert reading.robot == taming.load(PLAIN)
    assert "left out" in reading.diagnostics[0].message


def test_a_floating_base_is_fixed_with_a_warning(edited):
    floating = '<link name="w"/><joint name="f" type="floating">'
    floating += '<parent link="w"/><child link="base"/></joint>'
    with pytest.warns(taming.ModelWarning, match="floating base"):
        robot = taming.load(edited("</robot>", floating + "</robot>"))
    assert robot.joint_names == ("shoulder", "elbow", "wrist")


def test_a_zero_effort_limit_means_none(edited):
    robot = taming.load(edited('effort="150"', 'effort="0"'))
    assert [joint.limits.effort for joint in robot.joints] == [None, 150, 150]


@pytest.mark.parametrize(
    ("bounds", "expected"),
    [
        ('upper="2"', (0, 2)),
        ('lower="-2"', (-2, 0)),
        ('upper="inf"', (0, None)),
        ('lower="-1" upper="1e16"', (-1, None)),
        ("", (None, None)),
        ('upper="0"', (None, None)),
        ('lower="1" upper="1"', (None, None)),
    ],
)
def test_one_omitted_bound_is_zero_and_equal_bounds_are_none(edited, bounds, expected):
    robot = taming.load(edited(re.search(r'lower="\S+ upper="\S+', PLAIN.read_text())[0], bounds))
    limits = robot.joint("shoulder").limits
    assert (limits.lower, limits.upper) == expected
    assert read_urdf(urdf_text(robot), "again.urdf").robot == robot


def test_the_world_needs_no_declaration_but_any_other_parent_does(edited):
    weld = '<joint name="weld" type="fixed"><parent link="{}"/><child link="base"/>'
    weld += '<origin rpy="0 1 0"/></joint></robot>'
    declared = taming.load(edited("</robot>", '<link name="world"/>' + weld.format("world")))
    assert taming.load(edited("</robot>", weld.format("world"))) == declared
    with pytest.raises(taming.ModelError, match="'ground'"):
        taming.load(edited("</robot>", weld.format("ground")))


def test_only_a_file_with_a_capsule_is_written_as_version_1_1(edited):
    capsule = '<collision><geometry><capsule radius="0.1" length="1"/></geometry></collision>'
    robot = taming.load(edited("<inertial>", f"{capsule}<inertial>"))
    assert re.search(r'<robot [^>]*version="1.1"', urdf_text(robot))
    assert not re.search(r"<robot [^>]*version", urdf_text(taming.load(PLAIN)))
    assert read_urdf(urdf_text(robot), "again.urdf").robot == robot


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("</robot>", '<loop_joint name="a"/></robot>', "'a' is not read, so the loop stays open"),
        ("</robot>", "<drake:linear_bushing_rpy/></robot>", "force is left out"),
        ("</robot>", "<mujoco><equality/></mujoco></robot>", "<equality> in <mujoco>.*loop"),
        ("</robot>", "<gazebo><gravity>False</gravity></gazebo></robot>", "weight"),
        ("</robot>", "<gazebo><springStiffness>2</springStiffness></gazebo></robot>", "spring"),
        ("<dynamics ", '<dynamics armature="0.01" ', "armature in <dynamics>.*rotor"),
    ],
)
def test_physics_that_is_not_read_warns_with_its_line(edited, old, new, words):
    line = PLAIN.read_text().partition(old)[0].count("\n") + 1
    with pytest.warns(taming.ModelWarning, match=rf"line {line}: .*{words}") as caught:
        assert taming.load(edited(old, new)) == taming.load(PLAIN)
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("</robot>", "<gazebo><gravity>true</gravity><mu1>0.2</mu1></gazebo></robot>"),
        ("</robot>", "<gazebo><springStiffness> 0.0 </springStiffness></gazebo></robot>"),
        ("</robot>", "<mujoco><compiler/><option gravity='0 0 -9.81'/></mujoco></robot>"),
        ("<dynamics ", '<dynamics armature="0" '),
    ],
)
def test_an_extension_that_changes_no_physics_is_passed_over(edited, old, new):
    assert read_robot(edited(old, new)).diagnostics == ()


def test_an_origin_may_be_a_quaternion(edited):
    robot = taming.load(
        edited('rpy="0 0 0.37"', f'quat_xyzw="0 0 {np.sin(0.185)} {np.cos(0.185)}"')
    )
    assert_allclose(robot.joint("elbow").origin.rpy, (0, 0, 0.37), atol=1e-15)


def test_xacro_is_read_without_ros(tmp_path):
    package = tmp_path / "checkout"
    (package / "urdf").mkdir(parents=True)
    (package / "package.xml").write_text("<package><name>arm_description</name></package>")
    head = '<robot name="arm" xmlns:xacro="http://www.ros.org/wiki/xacro">'
    (package / "urdf" / "bob.xacro").write_text(
        f"""{head}<xacro:macro name="bob" params="m"><link name="bob"><inertial>
        <origin xyz="${{1/2}} 0 0"/><mass value="${{m}}"/><inertia ixx="0" iyy="0" izz="0"/>
        </inertial></link></xacro:macro></robot>"""
    )
    main = package / "urdf" / "arm.urdf.xacro"
    text = f"""{head}<xacro:arg name="mass" default="1"/><link name="base"/>
        <xacro:include filename="$(find arm_description)/urdf/bob.xacro"/>
        <xacro:bob m="$(arg mass)"/>
        <joint name="j" type="continuous"><parent link="base"/><child link="bob"/>
        <axis xyz="0 -1 0"/></joint></robot>"""
    main.write_text('\n<?xml version="1.0"?>' + text, encoding="utf-16")
    with pytest.raises(taming.ModelError, match="Did you mean 'mass'"):
        taming.load(main, xacro_args={"mas": "4"})
    robot = taming.load(main, xacro_args={"mass": "4"})
    assert_allclose(taming.WorkflowFacade(robot).compile().gravity([0]), [4 * 9.81 / 2])
    main.write_text(text.replace("arm_description", "absent"))
    with pytest.raises(taming.ModelError, match=r"arm\.urdf\.xacro.*absent"):
        taming.load(main)
