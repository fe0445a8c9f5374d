"""The trot: its reference steps, and the scene in simulators that did not make the plan."""

import numpy as np
import pytest

import taming
from tests.robots import example_robot

FEET = ["FL_foot", "FR_foot", "RL_foot", "RR_foot"]
GO2 = str(example_robot("go2_description/urdf/go2.urdf"))


@pytest.fixture(scope="module")
def quadruped():
    return taming.load("quadruped").compile()


@pytest.mark.parametrize("command", [(0.6, 0, 0), (-0.2, 0.3, 0), (0.3, 0, 0.8)])
def test_the_reference_lifts_diagonal_pairs_and_keeps_the_others_still(quadruped, command):
    gait, home = taming.Trot(quadruped, FEET[::-1], command), quadruped.robot.home

    def feet(t):
        q = np.concatenate([home[:7], gait.reference(t)])
        return np.array([quadruped.pose(q, foot)[:3, 3] for foot in FEET])

    assert feet(0.1)[:, 2] - 0.02 == pytest.approx([0.07, 0, 0, 0.07], abs=0.002)
    assert feet(0.3)[:, 2] - 0.02 == pytest.approx([0, 0.07, 0.07, 0], abs=0.002)
    carried = np.array([*command[:2], 0]) + np.cross([0, 0, command[2]], feet(0.1))
    over_ground = (feet(0.11) - feet(0.09)) / 0.02 + carried
    assert over_ground[1:3] == pytest.approx(np.zeros((2, 3)), abs=0.002)


@pytest.mark.filterwarnings("ignore::taming.ModelWarning")
@pytest.mark.parametrize(
    ("robot", "simulator", "masses"), [(None, "mujoco", 1.1), (GO2, "pybullet", 0.9)]
)
def test_the_scene_passes_with_a_real_shove_and_a_real_trot(
    play, tmp_path, robot, simulator, masses
):
    settings = f"simulator={simulator}", f"simulated.mass_scale={masses}"
    outcome = play("quadruped-trot", *settings, robot=robot)
    assert outcome.passed, outcome.lines
    run = taming.load_run(tmp_path / "out")
    assert not run.collisions
    assert len(run.planning.t) == 550

    momentum = run.robot.compile().centroidal_momentum(run.q[300:302], run.qd[300:302])[:, 4]
    assert np.diff(momentum) / run.robot.mass == pytest.approx(0.5, abs=0.08)

    down = [run.contact_forces[foot][100:, 2] > 5 for foot in FEET]
    assert np.corrcoef(down)[0] * [1, -1, -1, 1] == pytest.approx(np.ones(4), abs=0.4)


def test_the_scene_fails_with_planning_off(play):
    outcome = play("quadruped-trot", "simulator=mujoco", "controller.samples=1")
    assert outcome.summary["status"] == "completed"
    assert not outcome.passed
    assert any("Forward speed" in line and "NOT as expected" in line for line in outcome.lines)


def test_the_planner_has_the_scenes_seed_unless_it_states_one():
    from taming.app.scenes.control import ControlScene

    trot = {"type": "trot", "feet": FEET}
    scene = ControlScene(seed=3, controllers={"a": trot, "b": trot | {"seed": 0}})
    assert [keys.seed for keys in scene.laws.values()] == [3, 0]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"feet": FEET[:3]}, "four different links"),
        ({"feet": ["FL_calf", *FEET[:3]]}, "four corners"),
        ({"command": (0.6, 0)}, "three finite numbers"),
        ({"stance": {f"{foot[:2]}_calf_joint": 0.0 for foot in FEET}}, "bent knees"),
        ({"cycle": 0}, "cycle must be a positive"),
    ],
)
def test_a_trot_that_cannot_be_is_refused(quadruped, change, words):
    with pytest.raises(taming.InputError, match=words):
        taming.Trot(quadruped, **{"feet": FEET, "command": (0.6, 0, 0)} | change)


def test_an_arm_cannot_trot(dyn):
    with pytest.raises(taming.ModelError, match="floating base"):
        taming.Trot(dyn, FEET, (0.6, 0, 0))


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("controller.commands=[{start=2}, {start=1}]", "later start"),
        ("controller.kp=50", "both kp and kd"),
        ("push=[{velocity_change=[0, 1, 0]}]", "Give it a stop"),
        ("expect.travel=[{forward=[1, 0]}]", "Swap them"),
        ("expect.travel=[{start=1}]", "bounds nothing"),
        ("base=fixed", "floating"),
    ],
)
def test_a_bad_key_is_refused_with_its_file(play, setting, words):
    with pytest.raises(taming.TamingError, match=rf"quadruped-trot\.toml.*{words}"):
        play("quadruped-trot", setting)
