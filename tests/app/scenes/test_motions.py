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
        play(scene(ERRAND), f"target.legs.carry.payload.simulated_mass={mass}", "duration=2").summary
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
