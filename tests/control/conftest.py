import shutil

import numpy as np
import pytest

import taming
from taming.app.scenes import RunOptions, run_scene
from tests.robots import example_robot, load_quietly


@pytest.fixture(scope="session")
def ur5():
    return taming.WorkflowFacade(taming.load("ur5"))


@pytest.fixture(scope="session")
def dyn(ur5):
    return ur5.compile()


@pytest.fixture(scope="session")
def panda():
    robot = load_quietly(example_robot("panda_description/urdf/panda.urdf"))
    return taming.WorkflowFacade(robot)


@pytest.fixture
def ready():
    """The UR5 with its elbow up and its tool pointing down, far from any singularity."""
    return np.radians([0, -90, 90, -90, -90, 0])


@pytest.fixture
def play(tmp_path):
    """Run a scene into tmp_path / "out", without its pictures, and return the outcome."""

    def run(scene, *settings, **options):
        options = RunOptions(out=tmp_path / "out", **options)
        return run_scene(str(scene), ["pictures=", *settings], options)[0]

    return run


@pytest.fixture
def arm(tmp_path):
    """Write a two-link arm that stands upright at q = 0, and return its file."""

    def write(name="arm", joint="shoulder", effort=100, axis="0 1 0", visual=""):
        link = """<link name="{}">{}<inertial><origin xyz="0 0 0.25"/><mass value="2"/>
            <inertia ixx="0.05" ixy="0" ixz="0" iyy="0.05" iyz="0" izz="0.01"/></inertial></link>"""
        hinge = f"""<joint name="{{}}" type="revolute"><parent link="{{}}"/><child link="{{}}"/>
            <origin xyz="0 0 {{}}"/><axis xyz="{axis}"/>
            <limit lower="-1" upper="1.5" effort="{effort}" velocity="2"/></joint>"""
        parts = [link.format("upper", visual), hinge.format(joint, "base", "upper", 0)]
        parts += [link.format("fore", ""), hinge.format("elbow", "upper", "fore", 0.5)]
        path = tmp_path / "arm.urdf"
        path.write_text(f'<robot name="{name}"><link name="base"/>{"".join(parts)}</robot>')
        return str(path)

    return write


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
