import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import taming
from taming.model.ranges import JointRanges
from tests.robots import pinocchio_oracle


def sampled(trajectory, count=4001):
    return trajectory.at(np.linspace(0, trajectory.duration, count))


def test_two_waypoints_give_the_minimum_jerk_curve(dyn):
    motion = taming.joint_trajectory(dyn.robot, [0.5, 1.5], duration=2)

    t, q, qd, _ = motion.at(np.array([-1, 0.5, 1, 5]))

    s = np.clip(t / 2, 0, 1)
    assert_allclose(q[:, 3], 0.5 + 10 * s**3 - 15 * s**4 + 6 * s**5)
    assert_allclose(qd[:, 3], 15 * s**2 * (1 - s) ** 2)
    assert motion.at(1).q.shape == (6,)


@given(seed=st.integers(0, 10**6), count=st.integers(2, 7), pause=st.sampled_from([None, 0, 0.3]))
def test_waypoints_are_met_within_the_limits_and_one_limit_is_reached(dyn, seed, count, pause):
    random = np.random.default_rng(seed)
    q = np.cumsum(random.uniform(-0.4, 0.8, (count, 6)), axis=0)
    speed, acceleration = random.uniform(0.5, 2, 6), random.uniform(1, 20, 6)

    motion = taming.joint_trajectory(
        dyn.robot, q, max_speed=speed, max_acceleration=acceleration, pause=pause
    )

    t, path, qd, qdd = sampled(motion, 20001)
    assert_allclose(motion.at(motion.times).q, np.repeat(q, 2, 0)[1:-1] if pause else q, atol=1e-12)
    assert 0.999 < max(np.abs(qd / speed).max(), np.abs(qdd / acceleration).max()) < 1 + 1e-9
    assert (path >= q.min(axis=0) - 1e-12).all() and (path <= q.max(axis=0) + 1e-12).all()
    assert_allclose(np.gradient(path, t, axis=0), qd, atol=1e-3)
    assert_allclose(np.gradient(qd, t, axis=0), qdd, atol=0.2)


def test_a_waypoint_on_the_way_is_passed_at_speed_unless_there_is_a_pause(dyn):
    through = taming.joint_trajectory(dyn.robot, [0, 1, 2])
    resting = taming.joint_trajectory(dyn.robot, [0, 1, 2], duration=4, pause=0.5)

    assert through.at(through.times[1]).qd.min() > 1
    assert_allclose(resting.times, [0, 2, 2.5, 4.5])
    assert_allclose(resting.at([2, 2.2, 2.5]).qd, 0, atol=1e-12)


def test_a_repeated_waypoint_and_a_motion_of_no_length_are_harmless(dyn):
    repeated = taming.joint_trajectory(dyn.robot, [0, 1, 1, {"elbow_joint": 2}])
    still = taming.joint_trajectory(dyn.robot, [1, 1], duration=1)

    assert_allclose(repeated.at(99).q, [1, 1, 2, 1, 1, 1])
    assert np.abs(sampled(repeated).qd).max() == pytest.approx(3.14, rel=1e-4)
    assert_allclose(sampled(still).q, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 2], 1), r"speed limit of 3\.14\. Give the motion at least 1\.195 s"),
        (([0, {"elbow_joint": 7}],), "Waypoint 2 puts joint 'elbow_joint' at 401.07°"),
        (([0],), "at least two waypoints"),
        (([0, 0],), "all the same pose"),
        ((np.arange(6) / 10,), "look like one pose"),
        (([0, [1, 2]],), "Waypoint 2 has 2 values"),
    ],
)
def test_an_impossible_trajectory_is_refused(dyn, arguments, message):
    with pytest.raises(taming.InputError, match=message):
        taming.joint_trajectory(dyn.robot, *arguments)


def test_a_motion_needs_a_pace_and_the_right_kind_of_robot(dyn, ready):
    here = dyn.pose(ready, "tool0")[:3, 3]
    for call, message in [
        (lambda: taming.joint_trajectory(dyn.robot, [0, 1], max_speed=np.inf), "sets the pace"),
        (lambda: taming.line_trajectory(dyn, "tool0", ready, here), "already at the line's end"),
        (lambda: taming.joint_trajectory(dyn, [0, 1]), "not a Robot"),
        (lambda: taming.line_trajectory(dyn.robot, "tool0", ready, here), "needs compiled"),
        (lambda: taming.inverse_kinematics(dyn.robot, "tool0", here), "not compiled"),
    ]:
        with pytest.raises(taming.InputError, match=message):
            call()


def test_a_line_is_straight_and_keeps_the_orientation(dyn, ready):
    oracle = pinocchio_oracle(None, dyn.robot)
    start, way = oracle.pose(ready, "tool0").copy(), np.array([-0.1, 0.3, -0.2])

    motion = taming.line_trajectory(dyn, "tool0", ready, start[:3, 3] + way, max_speed=0.5)

    poses = np.array([oracle.pose(q, "tool0").copy() for q in sampled(motion, 333).q]) - start
    assert np.abs(np.cross(poses[:, :3, 3], way)).max() < 1e-8
    assert np.abs(poses[:, :3, :3]).max() < 1e-8
    assert_allclose(poses[-1, :3, 3], way, atol=1e-9)
    assert np.abs(sampled(motion).qd).max() == pytest.approx(0.5, rel=1e-4)


@pytest.mark.parametrize("keep", [True, False])
def test_a_redundant_arm_draws_a_round_circle_smoothly(panda, keep):
    dyn, q0 = panda.compile(), np.array([0, -0.6, 0, -2.2, 0, 1.7, 0.8, 0.02])
    center = dyn.pose(q0, "panda_hand")[:3, 3] + (0, 0, -0.1)

    motion = taming.circle_trajectory(
        dyn, "panda_hand", q0, center, (2, 0, 0), 6, turns=1.25, keep_orientation=keep
    )

    _, q, _, qdd = sampled(motion)
    points = dyn.pose(q, "panda_hand")[:, :3, 3] - center
    assert_allclose(np.hypot(points[:, 1], points[:, 2]), 0.1, atol=1e-7)
    assert_allclose(points[:, 0], 0, atol=1e-7)
    assert_allclose(points[-1], [0, -0.1, 0], atol=1e-9)
    assert np.abs(np.diff(qdd, axis=0)).max() < 0.02 * np.abs(qdd).max()


def test_a_path_out_of_reach_says_where_and_by_how_much(dyn, ready):
    with pytest.raises(taming.InputError, match=r"past \d\d% of its way: .*out of reach, by up to"):
        taming.line_trajectory(dyn, "tool0", ready, (-1.5, 0, 0.4), 5, keep_orientation=False)


def test_the_torque_profile_is_pinocchios_inverse_dynamics(dyn, ready):
    motion = taming.joint_trajectory(dyn.robot, [ready, 0], duration=1)

    profile = taming.torque_profile(dyn, motion)

    oracle = pinocchio_oracle(None, dyn.robot)
    tau = np.array([oracle.inverse(*row) for row in zip(*sampled(motion, 1001)[1:], strict=True)])
    assert_allclose(profile.tau, tau, atol=1e-9)
    assert_allclose(profile.peak, np.abs(tau).max(axis=0), atol=1e-9)
    assert_allclose(profile.rms, np.sqrt((tau**2).mean(axis=0)), rtol=2e-3)
    assert profile.fits.all()


def test_the_profile_marks_a_motor_that_is_too_small(dyn, ready):
    heavy = taming.WorkflowFacade(dyn.robot.with_payload("tool0", 15)).compile()
    motion = taming.joint_trajectory(
        dyn.robot, [ready, 0], max_speed=0.5 * JointRanges.of(dyn.robot).speed
    )

    profile = taming.torque_profile(heavy, motion)

    assert profile.fits.tolist() == [True, False, True, True, True, True]
    assert [line.split()[0] for line in str(profile).splitlines() if "OVER" in line] == [
        "shoulder_lift_joint"
    ]


@pytest.mark.parametrize(("share", "fits"), [(1.0, True), (1.001, False)])
def test_a_motion_past_a_speed_limit_does_not_fit(arm, share, fits):
    robot = taming.load(arm())  # Its limit is 2 rad/s.
    motion = taming.joint_trajectory(robot, [[0, 0], [0, 1.5]], max_speed=2 * share)

    profile = taming.torque_profile(robot.compile(), motion)

    assert profile.fits.tolist() == [True, fits]
    assert ("/s OVER" in str(profile)) != fits
