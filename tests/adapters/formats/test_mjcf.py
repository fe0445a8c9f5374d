"""MJCF, against MuJoCo's own dynamics of the same files."""

import contextlib
import warnings
from pathlib import Path

import gymnasium
import mujoco
import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose

import taming
from tests.adapters.formats.mujoco_oracle import MuJoCoOracle
from tests.robots import load_quietly

GYMNASIUM = sorted(Path(gymnasium.__file__).parent.glob("envs/mujoco/assets/*.xml"))
EVERYTHING = """<?xml version="1.0"?>
<!-- Every kind of joint, with <robot> in a comment. -->
<mujoco model="everything">
  <default><joint damping="0.2" armature="0.03"/>
    <geom type="box" size=".1 .05 .02" pos=".1 0 0"/></default>
  <worldbody>
    <site name="hook" pos="0 0 1"/>
    <body name="arm" pos="0 0 1" euler="10 90 30">
      <joint name="pitch" axis="0 1 1" pos=".02 0 .03" ref="20" range="-30 80"
        stiffness="2" springref="5"/>
      <joint name="reach" type="slide" axis="1 0 0" ref=".1" frictionloss=".3"/>
      <geom/><site name="arm" pos=".2 0 0" euler="0 0 40"/>
      <body name="wrist" pos=".2 0 0">
        <joint name="socket" type="ball" pos="0 .01 0"/><geom type="ellipsoid"/>
        <body pos=".1 .1 0"><joint name="finger" ref="-15"/><geom/></body>
      </body>
    </body>
    <body name="box" pos=".5 0 1" euler="0 20 0"><joint type="free"/>
      <geom/><site name="grip" pos="0 0 .1"/></body>
    <body name="ball" pos="1 0 1"><freejoint name="loose"/>
      <geom type="capsule" size=".05 .1"/></body>
  </worldbody>
  <actuator>
    <position joint="finger" kp="5" forcerange="-2 2"/>
    <motor joint="pitch" gear="50" ctrlrange="-.4 .4"/>
  </actuator>
  <keyframe><key name="bent" qpos="1 0 1 0 0 0 .5 0 0 2 1 0 0 0 0 0 3 0 1 0 0"/></keyframe>
</mujoco>
"""


def written(folder, extra="", text=EVERYTHING):
    path = folder / "model.xml"
    path.write_text(text.replace("</mujoco>", f"{extra}</mujoco>"))
    return path


@pytest.mark.parametrize("path", GYMNASIUM, ids=lambda path: path.stem)
def test_gymnasiums_robots_have_mujocos_dynamics(path, tmp_path):
    with contextlib.chdir(tmp_path):
        robot = load_quietly(path)
        assert not [*tmp_path.iterdir()]
        oracle = MuJoCoOracle(path, robot)
    oracle.check_rigid_bodies(robot.compile(), passive=not oracle.model.opt.viscosity)
    assert len(robot.actuated) == oracle.model.nu
    assert robot.mass == pytest.approx(oracle.model.body_mass.sum())


def test_every_kind_of_joint_drive_site_and_keyframe_is_mujocos(tmp_path):
    robot = taming.load(path := written(tmp_path))
    dyn, oracle = robot.compile(), MuJoCoOracle(path, robot)
    oracle.check_rigid_bodies(dyn)
    assert robot.joint_names == ("pitch", "reach", "socket", "finger", "joint_4", "loose")
    assert robot.actuated == ("pitch", "finger")
    assert_allclose(taming.Plant(dyn, 0.01).torque_limits, [20, 2])
    assert_allclose([robot.limits.lower[0], robot.limits.upper[0]], np.radians([-30, 80]))
    assert_allclose(robot.home, oracle.model.qpos0)
    assert_allclose(robot.keyframe("bent"), oracle.model.key_qpos[0])
    site, X = oracle.data.site("arm"), dyn.pose(oracle.q, "arm_site")
    assert_allclose(X[:3], np.column_stack([site.xmat.reshape(3, 3), site.xpos]), atol=1e-12)
    assert [shape.size for shape in robot.link("ball").collisions] == [(0.05, 0.2)]


@pytest.mark.parametrize(
    "equality",
    [
        '<connect body1="box" body2="wrist" anchor=".1 0 .2"/>',
        '<connect site1="grip" site2="hook"/>',
        '<weld body1="box" body2="wrist" anchor=".1 .2 0"/>',
        '<weld body1="ball" relpose=".1 0 0 .8 .6 0 0"/>',
        '<weld site1="grip" site2="arm"/>',
        '<joint joint1="finger" joint2="pitch" polycoef=".1 2 .3 0 0"/>',
        '<joint joint1="reach" polycoef=".05 0 0 0 0"/>',
    ],
)
def test_an_equality_is_closed_where_mujocos_is_and_accelerates_as_a_rigid_one(tmp_path, equality):
    path = written(tmp_path, f'<equality>{equality}</equality><option jacobian="dense"/>')
    robot = taming.load(path)
    dyn, oracle, rest = robot.compile(), MuJoCoOracle(path, robot), np.zeros(robot.space.nv)
    data, rows = oracle.data, robot.loops[0].rows
    assert np.abs(data.efc_pos[:rows]).max() > 0.01
    oracle.place(q := dyn.assemble(oracle.q), rest)
    assert data.ne == rows and np.abs(data.efc_pos[:rows]).max() < 1e-10
    J, M = data.efc_J.reshape(-1, len(rest))[:rows], np.eye(len(rest))
    for row in M:
        mujoco.mj_mulM(oracle.model, data, row, row.copy())
    system = np.block([[M, J.T], [J, np.zeros((rows, rows))]])
    qacc = np.linalg.solve(system, [*(data.qfrc_passive - data.qfrc_bias), *np.zeros(rows)])
    assert_allclose(oracle.T @ dyn.forward(q, rest, rest), qacc[: len(rest)], atol=1e-8)


TENDON = '<tendon><fixed name="cable" {}><joint joint="pitch" coef="1"/></fixed></tendon>'


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        (TENDON.format('stiffness="3"'), "Tendon forces.*cable"),
        (
            TENDON.format("") + '<actuator><motor name="winch" tendon="cable"/></actuator>',
            "tendon.*winch",
        ),
        ('<actuator><motor name="jet" site="grip"/></actuator>', "site.*jet"),
        (
            '<actuator><muscle name="biceps" joint="pitch" lengthrange="0 1"/></actuator>',
            "Muscles.*biceps",
        ),
        ('<option density="1000"/>', "Fluid"),
        ('<equality><weld name="latch" body1="box" active="false"/></equality>', "inactive.*latch"),
        ('<worldbody><geom name="post" type="cylinder"/></worldbody>', "Static.*post"),
    ],
)
def test_what_is_not_modelled_is_named_and_the_rigid_bodies_stay_right(tmp_path, extra, words):
    with pytest.warns(taming.ModelWarning, match=words):
        robot = taming.load(path := written(tmp_path, extra))
    MuJoCoOracle(path, robot).check_rigid_bodies(robot.compile(), passive=False)


def test_a_file_with_nothing_left_out_gives_no_warning_and_its_flags_count(tmp_path):
    flags = '<option><flag gravity="disable" damper="disable"/></option>'
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        robot = taming.load(path := written(tmp_path, TENDON.format("") + flags))
    MuJoCoOracle(path, robot).check_rigid_bodies(robot.compile())
    assert robot.gravity == (0, 0, 0)


def test_a_mesh_lies_where_mujoco_draws_it(tmp_path):
    (tmp_path / "parts").mkdir()
    wedge = trimesh.creation.box((1, 2, 3), trimesh.transformations.euler_matrix(0.3, 0.2, 0.1))
    wedge.apply_translation((1, 0, 2)).export(tmp_path / "parts" / "wedge.stl")
    text = """<mujoco><compiler meshdir="parts"/>
    <asset><mesh file="wedge.stl" scale=".1 .2 .1"/></asset>
    <worldbody><body name="b"><joint/>
    <geom type="mesh" mesh="wedge" pos="0 1 0"/></body></worldbody></mujoco>"""
    (shape,) = taming.load(written(tmp_path, text=text)).link("b").visuals
    assert_allclose(shape.origin.matrix(), taming.Pose(xyz=(0, 1, 0)).matrix(), atol=1e-7)
    assert (Path(shape.path), shape.size) == (tmp_path / "parts" / "wedge.stl", (0.1, 0.2, 0.1))


def test_the_base_can_be_fixed_or_set_free_and_a_written_urdf_reads_back(tmp_path):
    ant = next(path for path in GYMNASIUM if path.stem == "ant")
    assert taming.load(ant, base="fixed").space.nv == 8
    assert taming.load(ant, base="floating") == taming.load(ant)
    path = written(tmp_path, '<equality><weld body1="box"/><joint joint1="reach"/></equality>')
    robot = taming.load(path)
    assert taming.load(path, base="fixed") == robot  # Its free bodies are loose objects.
    taming.WorkflowFacade(robot).export(tmp_path / "out.urdf")
    again, state = taming.load(tmp_path / "out.urdf"), (robot.home, np.ones(18), np.ones(18))
    assert (again.actuated, again.keyframes) == (robot.actuated, robot.keyframes)
    assert_allclose(again.compile().forward(*state), robot.compile().forward(*state), atol=1e-9)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [('ref="20"', 'reff="20"', "reff.*line 9"), ('joint="finger"', 'joint="thumb"', "thumb")],
)
def test_a_bad_file_is_refused_with_its_name_and_mujocos_reason(tmp_path, old, new, words):
    with pytest.raises(taming.ModelError, match=rf"model\.xml: .*{words}"):
        taming.load(written(tmp_path, text=EVERYTHING.replace(old, new)))


def test_static_shapes_become_a_world_in_which_the_ant_lands_as_in_mujoco():
    path = next(path for path in GYMNASIUM if path.stem == "ant")
    robot, model = taming.load(path), mujoco.MjModel.from_xml_path(str(path))
    assert robot.world == taming.World([taming.Plane(friction=1.0)])
    data = mujoco.MjData(model)
    data.qpos = robot.home
    mujoco.mj_step(model, data, 150)
    rest, u = np.zeros(14), np.zeros((150, 8))
    landed = taming.Plant(robot.compile(), 0.01, world=robot.world).rollout(robot.home, rest, u)
    assert_allclose(landed.q[-1, :7], data.qpos[:7], atol=0.02)  # Its geoms have a margin of 1 cm.
    assert taming.Plant(robot.compile(), 0.01).rollout(robot.home, rest, u).q[-1, 2] < -5


@pytest.mark.parametrize(
    ("name", "encoding"), [("ARM.XML", "utf-8"), ("arm.mjcf", "utf-8-sig"), ("arm.xml", "utf-16")]
)
def test_any_ending_and_encoding_will_do_and_includes_are_still_found(name, encoding, tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/arm.xml").write_text(
        '<mujoco><worldbody><body name="arm"><joint/><geom size=".1" mass="2"/></body>'
        "</worldbody></mujoco>"
    )
    text = '<mujoco model="épaule"><include file="parts/arm.xml"/></mujoco>'
    (tmp_path / name).write_text(text, encoding=encoding)
    robot = taming.load(tmp_path / name)

    assert (robot.name, robot.link("arm").inertial.mass) == ("épaule", 2)
