import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import taming
from taming.adapters.formats.urdf.writer import urdf_text
from taming.kinematics.dh.tables import dh_table
from taming.model.dh_table import Convention
from tests.robots import CASES, EXPECTED, Oracle, load_quietly, random_robot

SCARA = """
name = "scara"
gravity = [0, 0, "-g"]

[[row]]
name = "épaule"
a = "l"
theta_deg = "q + 90"
mass = 2

[[row]]
alpha_deg = 180
a = 0.3
theta = "q2 - pi/2"

[[row]]
d = "q + 0.1"
mass = "lambda"
com = [0, 0, "E"]

[[frame]]
name = "tool"
xyz = [0, 0, 0.05]
"""


def _write(tmp_path, text, encoding="utf-8"):
    (tmp_path / "arm.toml").write_bytes(text.encode(encoding))
    return tmp_path / "arm.toml"


def test_a_table_gives_the_scara_s_tool_position(tmp_path):
    robot = taming.load(_write(tmp_path, SCARA))
    assert robot.joint_names == ("épaule", "joint_2", "joint_3")
    robot = robot.bind(dict.fromkeys(robot.parameters, 0.0) | {"l": 0.4})
    tool = taming.WorkflowFacade(robot).compile().pose([0, 0, 0.2], "tool")[:3, 3]
    assert_allclose(tool, [0.3, 0.4, -0.35], atol=1e-15)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_how_a_table_was_saved_changes_nothing(tmp_path, encoding):
    clean = taming.load(_write(tmp_path, SCARA))
    assert taming.load(_write(tmp_path, SCARA.replace("\n", "\r\n"), encoding)) == clean


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("mass = 2", "mas = 2", r"row\[1\]\.mas.*Did you mean 'mass'"),
        ("[[row]]", "[[rows]]", "Did you mean 'row'"),
        ("alpha_deg", "alpah_deg", "Did you mean 'alpha_deg'"),
        ("0.3", "0,3", "line 13"),
        ("0.3", '"0,3"', r"row\[2\]\.a.*comma"),
        ("0.3", "nan", "finite"),
        ("0.3", "true", "finite"),
        ("0.3", "\"__import__('os').getcwd()\"", "not a function"),
        ("0.3", '"q"', "joint variable"),
        ("q + 0.1", "2*q", r"q \+ offset"),
        ("mass = 2", 'd = "q"', "cannot have q in d"),
        ("mass = 2", "mass = -2", "negative mass"),
        ("mass = 2", 'parent = "joint_3"', "no earlier row"),
        ('name = "scara"', "format = 2", "Upgrade"),
        ('name = "scara"', "x = " + "[" * 5000, "nested"),
        ('name = "scara"', "a" + ".a" * 50000 + " = 1", "nested"),
    ],
    ids=lambda text: text[:24],
)
def test_a_fault_is_named(tmp_path, old, new, words):
    with pytest.raises(taming.ModelError, match=rf"arm\.toml: .*{words}"):
        taming.load(_write(tmp_path, SCARA.replace(old, new, 1)))


@pytest.mark.filterwarnings("error::taming.ModelWarning")
@pytest.mark.parametrize("convention", list(Convention))
def test_dh_to_urdf_and_back_keeps_the_table(tmp_path, convention):
    geometry = [
        {"alpha": math.pi / 2, "a": 0.1, "d": 0.3, "theta": 0.2},
        {"alpha": 0.01, "a": -0.4, "d": 0.05, "theta": -math.pi / 2, "beta": 0.002},
        {"alpha": math.pi, "a": 0.35, "d": 0.1, "theta": 0.0, "type": "prismatic"},
        {"alpha": -0.7, "a": 0.02, "d": 0.08, "theta": 2.5, "limits": {"upper": 1.0}},
    ]
    mass = {"mass": 1.5, "com": (0.1, -0.02, 0.03), "inertia": (0.03, 0.001, 0, 0.02, 0, 0.04)}
    base, tool = {"xyz": (0.1, 0.2, 0.3), "rpy": (0.4, 0.5, 0.6)}, {"xyz": (0, 0.01, 0.1)}
    rows = [row | mass for row in geometry]
    robot = taming.Robot.from_dh(rows, convention=convention, base=base, tool=tool)
    taming.WorkflowFacade(robot).export(tmp_path / "arm.urdf")
    through_urdf = taming.load(tmp_path / "arm.urdf")
    taming.WorkflowFacade(through_urdf).export(tmp_path / "arm.toml", convention=convention)
    assert through_urdf == robot
    assert taming.load(tmp_path / "arm.toml") == robot


@pytest.mark.parametrize("convention", list(Convention))
@pytest.mark.parametrize("source", [*EXPECTED, *range(12)])
def test_urdf_to_dh_and_back_keeps_dynamics_and_poses(tmp_path, source, convention):
    robot = (
        random_robot(source, 6, mimic=True) if source in range(12) else load_quietly(CASES / source)
    )
    taming.WorkflowFacade(robot).export(tmp_path / "arm.toml", convention=convention)
    again = load_quietly(tmp_path / "arm.toml")
    assert again.joint_names == robot.joint_names
    state = np.random.default_rng(0).uniform(-2, 2, (3, len(robot.joint_names)))
    before, after = Oracle(robot), Oracle(again)
    assert_allclose(after.inverse(*state), before.inverse(*state), rtol=0, atol=1e-9)
    for link in (link.name for link in robot.links):
        assert_allclose(after.pose(state[0], link), before.pose(state[0], link), atol=1e-10)


def test_the_ur5_gives_its_maker_s_table():
    rows = dh_table(taming.load("ur5"), Convention.STANDARD).row
    half = math.pi / 2
    assert [(row.a, row.d, row.alpha, row.theta, row.mass, *row.com) for row in rows] == [
        (0, 0.089159, half, 0, 3.7, 0, -0.02561, 0.00193),
        (-0.425, 0, 0, 0, 8.393, 0.2125, 0, 0.11336),
        (-0.39225, 0, 0, 0, 2.33, 0.15, 0, 0.0265),
        (0, 0.10915, half, 0, 1.219, 0, -0.0018, 0.01634),
        (0, 0.09465, -half, 0, 1.219, 0, 0.0018, 0.01634),
        (0, 0.0823, 0, 0, 0.1879, 0, 0, -0.001159),
    ]


def test_urdf_keeps_shapes_gravity_order_drives_and_awkward_names(tmp_path):
    robot = (
        taming.load("ur5").with_gravity((0, -1.62, 0)).with_payload("tool0", 1, name='<a & "b">')
    )
    robot = robot.with_joint_order(robot.joint_names[::-1]).with_drives(rotor_inertia=0.1)
    (tmp_path / "arm.urdf").write_text(urdf_text(robot))
    assert taming.load(tmp_path / "arm.urdf") == robot
