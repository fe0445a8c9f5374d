import pickle

import numpy as np
import pydantic
import pytest
from numpy.testing import assert_allclose

import taming
from tests.robots import CASES, Oracle, random_robot

UR5 = taming.load("ur5")
Q, QD, QDD = np.random.default_rng(0).uniform(-2, 2, (3, 6))


def compiled(robot):
    return taming.WorkflowFacade(robot).compile()


def test_a_robot_is_frozen_hashable_and_picklable():
    assert {UR5, pickle.loads(pickle.dumps(UR5))} == {taming.load("ur5")}
    with pytest.raises(pydantic.ValidationError):
        UR5.name = "other"


def test_a_payload_adds_its_weight_through_the_jacobian_and_comes_off():
    loaded = UR5.with_payload("tool0", 2.0)
    J, _ = Oracle(UR5).jacobians(Q, QD, "tool0", "world")
    assert_allclose(
        compiled(loaded).gravity(Q), Oracle(UR5).gravity(Q) + 2 * 9.81 * J[5], atol=1e-12
    )
    assert loaded.without_payload() == UR5


def test_a_wall_mount_is_gravity_from_the_side():
    mounted = UR5.with_base(rpy=(1, 2, 3)).with_base(xyz=(0, 0, 1), rpy=(0, "pi/2", 0))
    sideways = Oracle(UR5.with_gravity((9.81, 0, 0)))
    assert_allclose(compiled(mounted).gravity(Q), sideways.gravity(Q), atol=1e-12)
    assert_allclose(compiled(mounted).pose(Q, "base_link")[:3, 3], [0, 0, 1])


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_a_locked_joint_is_one_that_stands_still(seed, symbolic):
    robot = random_robot(seed, 5, mimic=True)
    locked = (
        robot.with_locked({"j1": "x"}).bind(x=0.4) if symbolic else robot.with_locked({"j1": 0.4})
    )
    kept = [robot.joint_names.index(name) for name in locked.joint_names]
    state = np.zeros((3, 4))
    state[0, robot.joint_names.index("j1")], state[:, kept] = 0.4, [Q[:3], QD[:3], QDD[:3]]
    expected = Oracle(robot).inverse(*state)[kept]
    assert_allclose(compiled(locked).inverse(*state[:, kept]), expected, atol=1e-11)


def test_a_mount_keeps_the_file_s_own_mount():
    ceiling = UR5.with_base(rpy=("pi", 0, 0))
    ceiling = ceiling.replace(joints=[ceiling.joints[0].replace(name="mount"), *ceiling.joints[1:]])
    assert_allclose(compiled(ceiling.with_base()).gravity(Q), -Oracle(UR5).gravity(Q), atol=1e-12)


def test_a_mimic_that_never_moves_locks_with_its_leader():
    robot = taming.Robot.from_dh([{}, {"mimic": {"joint": "joint_1", "multiplier": 0}}, {}])
    assert robot.with_locked(["joint_1"]).joint_names == ("joint_3",)


def test_a_pose_may_be_a_matrix_or_a_position():
    X = taming.Pose(xyz=(1, 2, 3), rpy=(0.1, 0.2, 0.3)).matrix()
    robot = taming.Robot.from_dh([{"mass": 1}], base=X, tool=(0, 0, 0.5))
    assert_allclose(compiled(robot).pose([0], "tool")[:, 3], X @ [0, 0, 0.5, 1])


def test_a_symbol_where_q_was_meant_warns():
    with pytest.warns(taming.ModelWarning, match="row 1 has no q.*theta1"):
        taming.Robot.from_dh([(0, 1, 0, "theta1")])


def test_the_joint_order_permutes_every_vector():
    order = [3, 0, 5, 1, 4, 2]
    dyn = compiled(UR5.with_joint_order([UR5.joint_names[i] for i in order]))
    tau = Oracle(UR5).inverse(Q, QD, QDD)[order]
    assert_allclose(dyn.inverse(Q[order], QD[order], QDD[order]), tau, atol=1e-11)
    assert_allclose(dyn.forward(Q[order], QD[order], tau), QDD[order], atol=1e-9)


def test_drives_add_their_terms():
    rotors = np.linspace(0.1, 0.6, 6)
    drives = {"viscous": 2, "coulomb": {"elbow_joint": 3}, "stiffness": 5, "rest": 0.1}
    dyn = compiled(UR5.with_drives(rotor_inertia=rotors, **drives))
    passive = 2 * QD + 3 * np.sign(QD) * np.eye(6)[2] + 5 * (Q - 0.1)
    tau = Oracle(UR5).inverse(Q, QD, QDD) + rotors * QDD + passive
    assert_allclose(dyn.passive(Q, QD), passive)
    assert_allclose(dyn.inverse(Q, QD, QDD), tau)
    assert_allclose(dyn.forward(Q, QD, tau), QDD)
    assert_allclose(dyn.mass_matrix(Q), Oracle(UR5).mass_matrix(Q) + np.diag(rotors), atol=1e-12)


def test_a_file_s_friction_counts_only_when_asked():
    robot = taming.load(CASES / "damping-and-friction.urdf")
    stated = Oracle(robot, CASES / "damping-and-friction.urdf").model
    assert not compiled(robot).passive(Q[:3], QD[:3]).any()
    expected = stated.damping * QD[:3] + stated.friction * np.sign(QD[:3])
    assert expected.any()
    assert_allclose(compiled(robot.with_stated_friction()).passive(Q[:3], QD[:3]), expected)


def test_symbols_go_in_and_numbers_come_back():
    places = {"forearm_link.mass": "m", "elbow_joint.x": "-l", "gravity.z": "-g"}
    robot = UR5.with_symbols(places)
    assert robot.parameters == ("g", "l", "m")
    assert robot.bind(m="2*k").parameters == ("g", "k", "l")
    assert robot.bind({"g": 9.81}, l=0.425).bind(m=2.33) == UR5
    with pytest.raises(taming.ModelError, match=r"no value for g, l, m.*bind"):
        compiled(robot).gravity(np.zeros(6))


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda: UR5.with_payload("tool", 1), "Did you mean 'tool0'"),
        (lambda: UR5.with_payload("tool0", -1), "negative mass"),
        (lambda: UR5.with_payload("tool0", 1, com=(0, 1)), "com"),
        (lambda: UR5.with_payload("tool0", 1).with_payload("tool0", 1), "another name="),
        (lambda: UR5.with_locked(["elbow"]), "elbow_joint"),
        (lambda: UR5.with_joint_order(["elbow_joint"]), "exactly once"),
        (lambda: UR5.with_drives(viscous=[1, 2]), "2 values"),
        (lambda: UR5.with_drives(viscous=-1), "negative viscous"),
        (lambda: UR5.with_gravity((0, float("nan"), 0)), "finite"),
        (lambda: UR5.with_symbols({"forearm.mass": "m"}), "forearm_link.mass"),
        (lambda: UR5.with_symbols({"forearm_link.mass": "m"}).bind(m=-1), "negative mass"),
        (lambda: UR5.with_symbols({"forearm_link.mass": "1/m"}).bind(m=0), "zero"),
        (lambda: taming.Robot.from_dh([(0, 1, 0, "q2"), (0, 1, 0, "q1")]), "joint_order"),
        (lambda: taming.Robot.from_dh([{"name": "base"}, {"parent": "base"}]), "Rename"),
        (lambda: taming.Robot.from_dh([{"a": 10**400}]), "finite"),
        (lambda: taming.Robot.from_dh([{"a": "+".join(f"a{i}" for i in range(120))}]), "500"),
        (lambda: taming.Robot.from_dh([{}], tool=2 * np.eye(4)), "not a rotation"),
        (lambda: UR5.bind(m=1), "no symbol 'm'"),
        (lambda: taming.Robot.from_dh([(0, 1, 0)]), "four values"),
        (lambda: taming.Robot.from_dh([(0, 1, 0, "q")], convention="craig"), "modified"),
        (lambda: taming.Robot.from_screws([(0, 0, 1, 0, 0, 1)], [{}]), "pitch"),
        (lambda: taming.Robot.from_screws([(0, 0, 2, 0, 0, 0)], [{}]), "unit vector"),
    ],
)
def test_a_bad_edit_says_why(edit, words):
    with pytest.raises(taming.ModelError, match=words):
        edit()
