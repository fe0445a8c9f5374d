import numpy as np
import pytest
from numpy.testing import assert_allclose

import taming
from taming.dynamics.base_parameters import base_parameters
from taming.identification.experiments import Excitation, excitation, static_poses
from tests.identification.arms import Q0, compiled, motion, ur5
from tests.robots import CASES, Oracle, load_quietly


def tightened():
    limits = taming.Limits(lower=-1.5, upper=1.4, effort=35, velocity=1.0)
    return ur5().replace(joints=[joint.replace(limits=limits) for joint in ur5().joints])


def test_the_motion_is_smooth_and_rests_at_both_ends():
    t, h = np.linspace(0.1, 9.9, 50), 1e-6
    here, after, before = motion().at(t), motion().at(t + h), motion().at(t - h)
    ends = motion().at([0, motion().duration, 99])

    assert_allclose((after.q - before.q) / (2 * h), here.qd, atol=1e-7)
    assert_allclose((after.qd - before.qd) / (2 * h), here.qdd, atol=1e-7)
    assert_allclose([ends.q - Q0, ends.qd, ends.qdd], 0, atol=1e-12)
    assert motion().at(1.0).q.shape == (6,)


@pytest.mark.parametrize("case", ["tight", "prismatic-mixed.urdf", "mimic-gripper.urdf"])
def test_it_uses_the_limits_and_keeps_within_them(case):
    robot = tightened() if case == "tight" else load_quietly(CASES / case)
    q0 = [0, -1.2, 0, 0, 0, 0] if case == "tight" else None
    _, q, qd, qdd = excitation(compiled(robot), q0, share=1).at(np.linspace(0, 10, 5001))
    oracle = Oracle(robot)
    tau = np.array([oracle.inverse(*state) for state in zip(q, qd, qdd, strict=True)])

    for j, joint in enumerate(robot.tree.independent):
        limits = joint.limits
        assert (limits.lower or -9) <= q[:, j].min() and q[:, j].max() <= (limits.upper or 9)
        assert np.abs(qd[:, j]).max() <= limits.velocity
        assert np.abs(tau[:, j]).max() <= limits.effort
    if case == "tight":
        assert np.abs(tau).max() > 0.9 * 35 and np.abs(qd).max() > 0.9


def test_it_is_better_conditioned_than_any_of_many_random_motions_of_its_size():
    dyn, random = compiled(ur5()), np.random.default_rng(0)
    columns = base_parameters(dyn).columns

    def condition(coefficients):
        states = Excitation(Q0, coefficients, 10.0).at(np.linspace(0, 10, 200))[1:]
        Y = np.vstack(dyn.regressor(*states)[..., columns])
        return np.linalg.cond(Y / np.linalg.norm(Y, axis=0))

    def within_the_same_span():
        coefficients = random.normal(size=(12, 6)) / np.tile(np.arange(1, 7), 2)[:, None]
        q = Excitation(Q0, coefficients, 10.0).at(np.linspace(0, 10, 200)).q
        return coefficients * 1.2 / np.abs(q - Q0).max(axis=0)

    others = [condition(within_the_same_span()) for _ in range(30)]
    assert 1.5 * condition(motion().coefficients) < min(others)
    assert motion().condition < 15


def test_static_poses_tell_more_of_a_payload_than_random_ones():
    dyn, random = compiled(ur5()), np.random.default_rng(0)

    def variance(q):
        Y = np.vstack(dyn.regressor(q, 0 * q, 0 * q)[..., 50:54])
        return np.trace(np.linalg.inv(Y.T @ Y))

    poses = static_poses(dyn, Q0, span=1.0, count=12)
    assert poses.shape == (12, 6) and np.abs(poses - Q0).max() <= 1
    assert variance(poses) < min(variance(Q0 + random.uniform(-1, 1, (12, 6))) for _ in range(50))
    weak = compiled(tightened())
    assert np.abs(weak.gravity(static_poses(weak, [0, -1.2, 0, 0, 0, 0]))).max() <= 0.8 * 35


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"q0": 0}, "'shoulder_lift_joint' needs .* just to hold"),
        ({"q0": [0, -1.2, 2, 0, 0, 0]}, "'elbow_joint' has no room"),
        ({"q0": [0, 1]}, "q0 has 2 values"),
        ({"share": 2}, "up to 1"),
        ({"harmonics": 1}, "2 to 30 harmonics"),
    ],
)
def test_an_impossible_request_names_its_cause(settings, message):
    with pytest.raises(taming.InputError, match=message):
        excitation(compiled(tightened()), **settings)


@pytest.mark.parametrize("function", [excitation, static_poses, base_parameters])
def test_a_robot_in_place_of_its_dynamics_is_explained(function):
    with pytest.raises(taming.InputError, match=r"robot\.compile\(\)"):
        function(ur5())
