"""`$(find NAME)` and `package://NAME` in the layouts that ROS workspaces have."""

import os
from pathlib import Path

import pytest

import taming

HEAD = '<robot name="arm" xmlns:xacro="http://www.ros.org/wiki/xacro">'


@pytest.fixture(autouse=True)
def _no_ros(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for variable in ("ROS_PACKAGE_PATH", "AMENT_PREFIX_PATH"):
        monkeypatch.delenv(variable, raising=False)


def _write(path, text=""):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return Path(path).absolute()


def _package(folder, name=None):
    """Make a package with a mesh and a macro, and return the mesh's path."""
    if name:
        manifest = f"<package><!-- <name>old</name> --><name> {name} </name></package>"
        _write(f"{folder}/package.xml", manifest)
    _write(f"{folder}/part.xacro", f'{HEAD}<xacro:property name="at" value="{folder}"/></robot>')
    return str(_write(f"{folder}/meshes/base.stl"))


def _meshes(file, *uris, more=""):
    shapes = "".join(f'<visual><geometry><mesh filename="{x}"/></geometry></visual>' for x in uris)
    robot = taming.load(_write(file, f'{HEAD}{more}<link name="base">{shapes}</link></robot>'))
    return [shape.path for shape in robot.link("base").visuals]


@pytest.mark.parametrize(
    ("arm", "gripper", "variables"),
    [
        ("ws/install/arm/share/arm", "ws/install/gripper/share/gripper", {}),
        ("ws/install/share/arm", "ws/install/share/gripper", {}),
        ("clones/Arm_ROS2-main", "clones/Gripper-main", {}),
        ("clones/arm", "clones/vendor/gripper_description", {}),
        ("ws/src/a/b/arm", "ws/src/c/d/e/f", {}),
        ("home/me/arm", "opt/a/b/c/hand", {"ROS_PACKAGE_PATH": ["absent", "opt"]}),
        ("home/me/arm", "opt/hand", {"ROS_PACKAGE_PATH": ["opt/hand"]}),
        ("home/me/arm", "opt/ros/share/gripper", {"AMENT_PREFIX_PATH": ["absent", "opt/ros"]}),
    ],
)
def test_both_notations_find_each_package_by_its_name(monkeypatch, arm, gripper, variables):
    for variable, folders in variables.items():
        monkeypatch.setenv(variable, os.pathsep.join(str(Path(x).absolute()) for x in folders))
    expected = [_package(arm, "arm"), _package(gripper, "gripper")]
    uris = [f"package://{name}/meshes/base.stl" for name in ("arm", "gripper")]
    assert _meshes(f"{arm}/urdf/arm.urdf", *uris) == expected

    include = '<xacro:include filename="$(find gripper)/part.xacro"/>'
    uris = ["file://$(find arm)/meshes/base.stl", f"{Path.cwd()}/${{at}}/meshes/base.stl"]
    assert _meshes(f"{arm}/urdf/arm.xacro", *uris, more=include) == expected


@pytest.mark.parametrize(
    ("folder", "name", "own"),
    [
        ("a/clone", "arm", "package://arm/meshes/base.stl"),
        ("a/arm", "arm_description", "package://arm/meshes/base.stl"),
        ("a/arm", None, "package://arm/meshes/base.stl"),
        ("a/download", None, "../meshes/base.stl"),
    ],
)
def test_a_missing_package_never_gets_the_mesh_of_another(folder, name, own):
    mesh = _package(folder, name)
    uris = own, "package://gripper/meshes/base.stl"
    assert _meshes(f"{folder}/urdf/arm.urdf", *uris) == [mesh, None]


def test_a_renamed_folder_without_a_manifest_stands_for_one_package():
    base, hand = _package("download"), str(_write("download/meshes/hand.stl"))
    arm = ["package://arm/meshes/base.stl", "package://arm/meshes/hand.stl"]
    gripper = "package://gripper/meshes/base.stl"
    assert _meshes("download/urdf/arm.urdf", *arm, gripper) == [base, hand, None]
    assert _meshes("download/urdf/arm.urdf", arm[0], gripper) == [None, None]


def test_a_folder_s_name_does_not_outweigh_its_manifest():
    _package("ws/gripper", "something_else")
    _package("ws/arm", "arm")
    mesh = _package("ws/hand", "gripper")
    assert _meshes("ws/arm/arm.urdf", "package://gripper/meshes/base.stl") == [mesh]
    _write("ws/hand/COLCON_IGNORE")
    assert _meshes("ws/arm/arm.urdf", "package://gripper/meshes/base.stl") == [None]


def test_the_file_s_own_workspace_comes_before_an_installed_copy(monkeypatch):
    _package("opt/share/gripper", "gripper")
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(Path("opt").absolute()))
    _package("ws/src/arm", "arm")
    mesh = _package("ws/src/gripper", "gripper")
    assert _meshes("ws/src/arm/arm.urdf", "package://gripper/meshes/base.stl") == [mesh]


ARGUMENTS = f"""{HEAD}<xacro:arg name="tool" default="false"/><link name="$(arg base)"/>
    <xacro:if value="$(arg tool)"><link name="tool"/><joint name="j" type="fixed">
    <parent link="$(arg base)"/><child link="tool"/></joint></xacro:if></robot>"""


def test_arguments_may_be_text_numbers_or_booleans():
    robot = taming.load(_write("arm.xacro", ARGUMENTS), xacro_args={"base": 7, "tool": True})
    assert [link.name for link in robot.links] == ["7", "tool"]


def test_a_missing_argument_is_named_with_the_way_to_give_it():
    with pytest.raises(taming.ModelError, match=r"--arg base=VALUE, or as xacro_args"):
        taming.load(_write("arm.xacro", ARGUMENTS))


def test_arguments_for_a_plain_urdf_are_not_ignored_silently():
    with pytest.warns(taming.ModelWarning, match="do nothing: prefix"):
        taming.load("ur5", xacro_args={"prefix": "left_"})
