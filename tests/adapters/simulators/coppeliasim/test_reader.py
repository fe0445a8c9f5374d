"""Robots read out of a scene, and built into one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import taming
from taming.adapters.simulators.coppeliasim.builder import build_robot
from taming.adapters.simulators.coppeliasim.objects import Locator
from taming.adapters.simulators.coppeliasim.reader import read_scene_robot
from taming.adapters.simulators.coppeliasim.session import Session
from taming.adapters.simulators.transmission import bare_tree
from taming.app.runs import open_simulator
from tests.adapters.simulators.coppeliasim.stand_in import models
from tests.adapters.simulators.coppeliasim.stand_in.objects import (
    DEPENDENT_MODE,
    DUMMY,
    FORCE_SENSOR,
    JOINT,
    LINK_TYPE,
    SHAPE,
    STATIC,
    pose,
)
from tests.robots import CASES, PAIRS, Oracle, load_quietly, random_robot

Q0 = np.array([0.3, 0.9, -0.7, 0.4, 0.5, -0.2])
G0 = [0, -47.9607, -7.1587, -1.3365, 0.1863, 0]
WRIST, LAST_LINK, SENSOR = 16, 17, 19  # Handles in the stock UR5.


def read(server, name="coppeliasim:/UR5"):
    return taming.load(name, address=server.address)


def assert_the_scene_agrees(server, robot):
    """The stand-in's physics share nothing with the reader, so one step checks all of M and G."""
    qdd, dt = np.array([1, -2, 3, -1, 2, -3.0]), 0.005
    server.calls.clear()
    with open_simulator("coppeliasim", robot, dt=dt, address=server.address) as simulator:
        simulator.reset(taming.JointState(Q0, 0 * Q0))
        simulator.step(Oracle(robot).inverse(Q0, 0 * Q0, qdd))
        assert_allclose(simulator.read().qd / dt, qdd, atol=1e-4)
    assert "createJoint" not in server.calls


def test_the_stock_ur5_has_the_known_gravity_torque_under_every_strategy_pair(any_address):
    robot = taming.load("coppeliasim:/UR5", address=any_address)
    assert robot.joint_names == tuple(f"joint{i}" for i in range(1, 7))
    for pair in PAIRS:
        assert_allclose(taming.WorkflowFacade(robot, *pair).compile().gravity(Q0), G0, atol=1e-3)


def test_it_has_the_scenes_frames_limits_and_dynamic_masses_only(ur5_scene):
    robot = read(ur5_scene)
    assert sum(link.inertial.mass for link in robot.links) == pytest.approx(17.8)
    assert_allclose(
        Oracle(robot).pose(0 * Q0, "connection")[:3, 3], [-0.18495, 0, 1.0012], atol=1e-6
    )
    assert robot.joint("joint1").limits == taming.Limits(
        lower=-2 * np.pi, upper=2 * np.pi, effort=200
    )
    assert_the_scene_agrees(ur5_scene, robot)


def test_the_pose_that_it_is_read_in_does_not_matter(ur5_scene):
    upright = read(ur5_scene)
    for handle, q in zip([2, 5, 8, 11, 14, 16], Q0, strict=True):
        ur5_scene.scene.get(handle).position = q
    assert_allclose(
        Oracle(read(ur5_scene)).mass_matrix(Q0), Oracle(upright).mass_matrix(Q0), atol=1e-12
    )


def test_gravity_and_the_bases_pose_are_the_scenes(ur5_scene):
    wall = ur5_scene.scene.add(DUMMY, "wall", local=pose((1, 2, 3), 70))
    ur5_scene.scene.get(0).parent, ur5_scene.scene.gravity = wall, [1.0, 0.0, -3.7]
    robot = read(ur5_scene, "coppeliasim:/wall/UR5")
    assert robot.gravity == (1, 0, -3.7)
    assert_allclose(Oracle(robot).pose(Q0, "UR5"), ur5_scene.scene.get(0).world(), atol=1e-12)
    assert_the_scene_agrees(ur5_scene, robot)
    assert_the_scene_agrees(ur5_scene, read(ur5_scene, "coppeliasim:/wall"))


def test_bodies_behind_force_sensors_count(ur5_scene):
    scene = ur5_scene.scene
    tool = models.add_box(scene, "tool", scene.get(SENSOR), 2.0, (0.05, 0, 0.1))
    sensor = scene.add(FORCE_SENSOR, "sensor", tool, local=pose((0, 0.1, 0), 30))
    models.add_box(scene, "part", sensor, 0.5, (0.1, 0, 0))
    scene.add(DUMMY, "tip", tool, local=pose((0, 0, 0.2)))
    robot = read(ur5_scene)
    assert [robot.link(name).inertial.mass for name in ("tool", "part", "tip")] == [2, 0.5, 0]
    assert_the_scene_agrees(ur5_scene, robot)


def test_what_the_engine_ignores_is_left_out(ur5_scene):
    scene, bare = ur5_scene.scene, Oracle(read(ur5_scene)).gravity(Q0)
    scene.add(SHAPE, "blade", scene.add(JOINT, "fan", scene.get(LAST_LINK)))
    models.add_gripper(scene, scene.get(SENSOR)).model_property = 32  # A model, not dynamic.
    target = scene.add(DUMMY, "target")
    tip = scene.add(DUMMY, "tip", scene.get(LAST_LINK), linked=target.handle)  # Linked for IK.
    assert tip.ints[LINK_TYPE] == 8
    assert_allclose(Oracle(read(ur5_scene)).gravity(Q0), bare)


def test_a_gripper_is_named_and_can_be_carried(ur5_scene):
    models.add_gripper(ur5_scene.scene, ur5_scene.scene.get(SENSOR))
    with pytest.raises(taming.ModelError) as refusal:
        read(ur5_scene)
    for words in ["ball is spherical", "closureA and closureB", "'coppeliasim:/UR5?payload=RG2'"]:
        assert words in str(refusal.value)
    robot = read(ur5_scene, "coppeliasim:/UR5?payload=RG2")
    assert (len(robot.joint_names), robot.link("RG2").inertial.mass) == (6, pytest.approx(1.3))
    assert_the_scene_agrees(ur5_scene, robot)


def dependent_wrist(scene):
    scene.get(WRIST).mode = DEPENDENT_MODE


def static_forearm(scene):
    scene.get(9).ints[STATIC] = 1


def two_shapes_in_a_joint(scene):
    models.add_box(scene, "extra", scene.get(WRIST), 1, (0, 0, 0))


def tied_to_the_floor(scene):
    tie = scene.add(DUMMY, "tie", scene.get(LAST_LINK), linked=scene.add(DUMMY, "floor").handle)
    tie.ints[LINK_TYPE] = 0


def nothing_dynamic(scene):
    for shape in scene.objects.values():
        shape.ints[STATIC] = 1


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (dependent_wrist, "joint6 depends on another.*payload=link5"),
        (static_forearm, "link4 is not the one child"),
        (two_shapes_in_a_joint, "extra is not the one child"),
        (tied_to_the_floor, "tie ties it to an object outside.*Change the model"),
        (nothing_dynamic, "no joint there carries a dynamic shape"),
    ],
)
def test_what_cannot_be_modelled_is_named(ur5_scene, spoil, words):
    spoil(ur5_scene.scene)
    with pytest.raises(taming.ModelError, match=words):
        read(ur5_scene)


def test_a_loose_shape_and_a_free_base_are_warned_of(ur5_scene):
    models.add_box(ur5_scene.scene, "cup", ur5_scene.scene.get(LAST_LINK), 1, (0, 0, 0.1))
    ur5_scene.scene.get(0).ints[STATIC] = 0
    with pytest.warns(taming.ModelWarning) as caught:
        robot = read(ur5_scene)
    assert "base UR5 is dynamic" in str(caught[0].message)
    assert "cup, so it falls off" in str(caught[1].message)
    assert_the_scene_agrees(ur5_scene, robot)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("coppeliasim:/UR6", "has no /UR6. Did you mean '/UR5'"),
        ("coppeliasim:UR5", "as in coppeliasim:/UR5"),
        ("coppeliasim:/", "as in coppeliasim:/UR5"),
        ("coppeliasim:/UR5?load=RG2", "payload=RG2"),
        ("coppeliasim:/UR5?payload=conection", "Did you mean 'connection'"),
    ],
)
def test_a_wrong_name_is_refused(ur5_scene, name, words):
    with pytest.raises(taming.ModelError, match=words):
        read(ur5_scene, name)


def test_the_stock_model_is_loaded_only_for_as_long_as_it_is_needed(stand_in):
    assert len(read(stand_in).joint_names) == 6
    assert stand_in.scene.objects == {}
    stand_in.sim.model_files.clear()
    with pytest.raises(taming.ModelError, match=r"UR5\.ttm"):
        read(stand_in)


@pytest.mark.parametrize("case", [*sorted(path.stem for path in CASES.glob("*.urdf")), 0, 1, 2])
def test_robot_to_scene_to_robot_keeps_m_and_g(any_address, case):
    if isinstance(case, str):
        robot = bare_tree(load_quietly(CASES / f"{case}.urdf"))
    else:
        robot = random_robot(case, joints=6).with_base((1, 2, 3), (0.4, 0.5, 0.6))
    with Session(any_address) as session:
        if any(body.inertia().mass == 0 for body in robot.tree.bodies):
            with pytest.raises(taming.ModelError, match="weighs 0 kg"):
                build_robot(session, robot)
            return
        built = build_robot(session, robot)
        found, _ = read_scene_robot(session, built.base, Locator("/built"))
    names = dict(zip(found.joints, found.robot.joint_names, strict=True))
    back = found.robot.with_joint_order([names[j] for j in built.joints]).with_gravity(
        robot.gravity
    )
    q = np.random.default_rng(0).normal(size=len(robot.joint_names))
    assert_allclose(Oracle(back).mass_matrix(q), Oracle(robot).mass_matrix(q), rtol=0, atol=1e-9)
    assert_allclose(Oracle(back).gravity(q), Oracle(robot).gravity(q), rtol=0, atol=1e-9)
