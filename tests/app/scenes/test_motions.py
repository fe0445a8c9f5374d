from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import taming

START = """
q0_deg = [0, -90, 90, -90, -90, 0]
controller = "computed-torque"
simulator = "builtin"
"""
ERRAND = """
[target]
type = "sequence"
[target.legs.out]
type = "fastest"
relative = true
q_deg = [30, 10, 0, 0, 0, 0]
torque_share = 0.5
[target.legs.grip]
type = "wait"
duration = 0.1
payload = { mass = 2 }
[target.legs.carry]
type = "tool-path"
relative = true
poses = [[0, 0, 0.1], { xyz = [0, 0.1, 0.1], rpy_deg = [0, 0, 20] }]
blend = 0.02
tool_speed = 0.5
turn_speed_deg = 45
max_acceleration = 10
payload = { mass = 2 }
"""


@pytest.fixture
def scene(tmp_path):
    def write(text):
        (path := tmp_path / "scene.toml").write_text(START + text)
        return path

    return write


def test_a_sequence_is_the_sum_of_its_legs(play, scene, dyn, ready, tmp_path):
    outcome, load = play(scene(ERRAND)), taming.Payload("tool0", 2)

    there = ready + np.radians([30, 10, 0, 0, 0, 0])
    X = dyn.pose(there, "tool0")
    above = X[:3, 3] + (0, 0, 0.1)
    X[:3, :3] = Rotation.from_euler("z", 20, degrees=True).as_matrix() @ X[:3, :3]
    X[:3, 3] = above + np.array([0, 0.1, 0])
    pace = {"tool_speed": 0.5, "turn_speed": np.pi / 4, "max_acceleration": 10}
    motion = (
        taming.fastest_trajectory(dyn, [ready, there], torque_share=0.5)
        + taming.joint_trajectory(dyn.robot, [there, there], 0.1, payload=load)
        + taming.tool_trajectory(dyn, "tool0", there, [above, X], blend=0.02, payload=load, **pace)
    )
    run = taming.load_run(tmp_path / "out")
    assert_allclose(run.goal, motion.at(run.t).q, atol=1e-6)
    assert run.t[-1] == pytest.approx(motion.duration, abs=1e-3)
    assert outcome.summary["max_tool_error_mm"] < 2


def test_a_payload_that_is_heavier_than_planned_shows_in_the_error(play, scene):
    known, heavier = (
        play(
            scene(ERRAND), f"target.legs.carry.payload.simulated_mass={mass}", "duration=2"
        ).summary
        for mass in (2, 3)
    )

    assert known["final_error_deg"] < 1e-4 and heavier["final_error_deg"] > 0.1


def test_the_scenes_torque_limits_are_the_planners(play, scene):
    path = scene(
        'target = { type = "fastest", q = { shoulder_pan_joint = 1 }, torque_share = 0.9 }'
    )

    weak = play(path, "torque_limits={shoulder_pan_joint=20}").summary

    assert weak["saturated_s"] == 0 and 18 < weak["peak_torque"][0] < 20
    with pytest.warns(taming.MotionWarning, match="its limit is 5 N m"):
        play(path, "torque_limits={shoulder_pan_joint=5}", "target={type='waypoints',q=[1]}")


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("target.legs.out.duration=1", "the type 'fastest' has no key 'duration'"),
        ("target.legs.out.type=step", "there is no type 'step'"),
        ("target.legs.carry.poses=[[9,0,0]]", r"scene.toml: target: legs.carry: .* out of reach"),
        ("target.legs.carry.poses=[{xyz=[0,0,0.1],blend=1}]", "the last pose has a blend"),
        ("target.legs.grip.payload.link=tol0", "legs.grip: There is no link 'tol0'"),
    ],
)
def test_a_bad_leg_is_refused_by_its_name(play, scene, setting, message):
    with pytest.raises(taming.TamingError, match=message):
        play(scene(ERRAND), setting)


@pytest.fixture
def pick_and_place(play):
    return partial(play, "ur5-pick-and-place", simulators=["mujoco", "pybullet"])


def test_the_payload_goes_around_the_post_at_the_arms_limits(pick_and_place, dyn, tmp_path):
    outcome = pick_and_place()

    run = taming.load_run(tmp_path / "out" / "1-computed-torque-mujoco")
    assert outcome.passed and len(outcome.summary["results"]) == 2
    assert 0.05 < dyn.clearance(run.goal, run.world, between_links=False).min() < 0.055
    assert_allclose(dyn.pose(run.q[-1], "tool0")[:3, 3], [-0.48, -0.35, 0.17], atol=1e-3)
    assert (run.figures.peak_torque / run.torque_limits).max() == pytest.approx(0.8 * 1.1, abs=0.01)


def test_without_the_optimisation_the_arm_hits_the_post(pick_and_place, tmp_path):
    results = pick_and_place("target.legs.carry.optimize=false").summary["results"]

    assert [x["passed"] for x in results] == [False, False]
    for folder in ("1-computed-torque-mujoco", "2-computed-torque-pybullet"):
        assert taming.load_run(tmp_path / "out" / folder).normal_force.max() > 100


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("target.legs.carry.to=[-0.6,0,0.2]", r"At its end, link '\w+' is -\d+.* mm from the"),
        ("target.legs.carry.q_deg=0", "give one end"),
        ("world={}", "nothing to go around"),
    ],
)
def test_a_detour_that_cannot_be_is_refused(pick_and_place, setting, message):
    with pytest.raises(taming.InputError, match=message):
        pick_and_place(setting)
