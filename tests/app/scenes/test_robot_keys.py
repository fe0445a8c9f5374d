"""A scene's xacro arguments, and the letter case of its choices."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

import taming
from taming.cli.main import app

ARM = """<robot name="$(arg name)" xmlns:xacro="http://www.ros.org/wiki/xacro">
<xacro:arg name="mass" default="1"/><link name="base"/>
<link name="Bob"><inertial><origin xyz="0.5 0 0"/><mass value="$(arg mass)"/>
<inertia ixx="0" iyy="0" izz="0"/></inertial></link>
<joint name="Swing" type="continuous"><parent link="base"/><child link="Bob"/>
<axis xyz="0 -1 0"/></joint></robot>"""
CONTROL = """robot = "arm.xacro"\nxacro_args = { name = "Rig", mass = 2 }\nsimulator = "builtin"
duration = 0.01\nq0 = "home"\npictures = []\ncontroller = { type = "gravity-compensation" }\n"""
STUDY = """kind = "trajectory"\nduration = 0.1\npicture = { animation = "none" }
system = { robot = "arm.xacro", xacro_args = { name = "Rig" } }
starts = { state = { Swing = 1.5707963267948966 } }\n"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "arm.xacro").write_text(ARM)

    def run(scene, *flags):
        (tmp_path / "scene.toml").write_text(scene)
        out = tmp_path / f"out{len(list(tmp_path.iterdir()))}"
        arguments = ["run", str(tmp_path / "scene.toml"), "--out", str(out), "--json", *flags]
        json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)
        return out

    return run


@pytest.mark.parametrize(("flags", "mass"), [((), 2), (("--arg", "mass=3"), 3)])
def test_a_flag_overrides_one_of_the_scene_s_arguments(run, flags, mass):
    assert taming.load_run(run(CONTROL, *flags)).tau[0] == pytest.approx(mass * 9.81 / 2)


def test_the_simulated_robot_may_have_other_arguments(run):
    result = taming.load_run(run(CONTROL + "simulated = { xacro_args = { mass = 4 } }"))
    assert result.qd[-1] == pytest.approx(-9.81 * result.t[-1], rel=1e-3)


def test_a_study_takes_arguments_too(run):
    scene = STUDY.replace("system = {", 'system = { torque = { Swing = "19.62" },')
    scene = scene.replace("1.5707963267948966", "0")

    def speed(*flags):
        samples = np.genfromtxt(run(scene, *flags) / "trajectory.csv", delimiter=",", names=True)
        return samples["Swing_dot"][-1]

    assert speed("--arg", "mass=4") == pytest.approx(0, abs=1e-9)  # The torque holds 4 kg level.
    assert speed() > 1


def test_arguments_that_cannot_act_are_refused(run):
    scene = STUDY.replace('robot = "arm.xacro"', 'name = "pendulum"')
    with pytest.raises(taming.InputError, match="goes only with robot"):
        run(scene)
    with pytest.raises(taming.InputError, match="--arg cannot act"):
        run(scene, "--arg", "mass=4")


def test_letter_case_matters_in_names_but_not_in_choices(run):
    scene = CONTROL + 'kind = "control"\nkinematics = "dh"\ndynamics = "lagrangian"\ntool = "Bob"'
    for word in ("builtin", "home", "gravity-compensation", "control", "dh", "lagrangian"):
        scene = scene.replace(f'"{word}"', f'"{word.upper()}"')
    result = taming.load_run(run(scene.replace("[]", '["PNG"]')))
    assert (result.simulator, result.tau[0]) == ("builtin", pytest.approx(9.81))

    study = STUDY.replace("trajectory", "Trajectory").replace("none", "NONE")
    assert (run(study.replace('Rig" }', 'Rig" }, form = "Hamiltonian"')) / "report.csv").exists()
