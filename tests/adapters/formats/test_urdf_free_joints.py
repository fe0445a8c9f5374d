"""URDF's floating, planar and spherical joints, and <loop_joint>."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import taming
from taming.app.robots import locate_robot
from tests.free_robots import mixed_robot, random_state

FOUR_BAR = locate_robot("four-bar").read_text()
TREE = FOUR_BAR[: FOUR_BAR.index("<loop_joint")]
ENDS = '<link1 link="coupler" xyz="0.3 0 0"/><link2 link="rocker" xyz="0.2 0 0"/>'


def loaded(folder, text, **options):
    (folder / "robot.urdf").write_text(text)
    return taming.load(folder / "robot.urdf", **options)


@pytest.mark.parametrize(
    ("kind", "inside"),
    [
        ("spherical", ENDS.replace("link2", "link1")),
        ("continuous", f'{ENDS}<axis xyz="0 1 0"/>'),
        (
            "revolute",
            '<parent link="coupler"/><child link="rocker"/><parent_origin xyz="0.3 0 0"/>'
            '<child_origin xyz="0.2 0 0"/><axis xyz="0 -2 0"/>',
        ),
    ],
)
def test_each_form_of_loop_joint_gives_the_four_bar(tmp_path, kind, inside):
    robot = loaded(
        tmp_path, f'{TREE}<loop_joint name="a" type="{kind}">{inside}</loop_joint></robot>'
    )
    bundled = taming.load("four-bar")
    state = bundled.home, np.zeros(3), [0.1, 0, 0]
    assert_allclose(robot.compile().forward(*state), bundled.compile().forward(*state), atol=1e-9)


def test_a_loop_joint_that_is_not_understood_or_names_a_wrong_link_warns(tmp_path):
    with pytest.warns(taming.ModelWarning, match="'a' is not read, so the loop stays open"):
        robot = loaded(
            tmp_path, f'{TREE}<loop_joint name="a" type="prismatic">{ENDS}</loop_joint></robot>'
        )
    assert robot.loops is None
    with pytest.warns(taming.ModelWarning, match=r"robot\.urdf.*'roker'.*'rocker'"):
        loaded(tmp_path, FOUR_BAR.replace('link2 link="rocker"', 'link2 link="roker"'))


def test_a_floating_base_stays_fixed_until_it_is_asked_for(tmp_path):
    text = locate_robot("quadruped").read_text().replace("<taming_floats />", "")
    with pytest.warns(taming.ModelWarning, match="taken as fixed.*--base floating"):
        assert loaded(tmp_path, text).space.nq == 12
    assert loaded(tmp_path, text, base="floating") == taming.load("quadruped")
    assert taming.load("quadruped", base="fixed").space.nq == 12
    with pytest.warns(taming.ModelWarning, match="'base_link'.*has no inertia"):
        assert taming.load("ur5", base="floating") == taming.load("ur5").with_floating_base()
    with pytest.raises(taming.InputError, match="base 'free'"):
        taming.load("ur5", base="free")


@pytest.mark.parametrize("seed", range(3))
def test_every_type_of_joint_is_written_and_read_back(tmp_path, seed):
    robot = mixed_robot(seed)
    again, state = (
        loaded(tmp_path, taming.WorkflowFacade(robot).export(format="urdf")),
        random_state(robot),
    )
    assert_allclose(again.compile().inverse(*state), robot.compile().inverse(*state), atol=1e-6)
