import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation, Slerp

import taming
from tests.robots import pinocchio_oracle

SQUARE = np.array([[0, 0, 0], [0, 0.2, 0], [0.2, 0.2, 0], [0.2, 0, 0], [0, 0, 0]])


def traced(dyn, motion, link="tool0", count=4001):
    """Return the link's poses, and its speeds of turning and of moving, by differences."""
    t, q, _, _ = motion.at(np.linspace(0, motion.duration, count))
    X = dyn.pose(q, link)
    turns = Rotation.from_matrix(X[1:, :3, :3] @ X[:-1, :3, :3].mT).magnitude()
    return X, turns / t[1], np.linalg.norm(np.diff(X[:, :3, 3], axis=0), axis=1) / t[1]


def off_the_lines(points, corners):
    starts, ways = corners[:-1, None], np.diff(corners, axis=0)[:, None]
    along = np.clip(np.vecdot(points - starts, ways) / np.vecdot(ways, ways), 0, 1)
    return np.linalg.norm(starts + along[..., None] * ways - points, axis=-1).min(axis=0)


@pytest.fixture
def here(dyn, ready):
    return dyn.pose(ready, "tool0")[:3, 3]


def test_without_blends_the_tool_keeps_to_the_lines_and_stops_at_each_corner(dyn, ready, here):
    motion = taming.tool_trajectory(dyn, "tool0", ready, here + SQUARE[1:], tool_speed=0.1)

    X, turning, speed = traced(dyn, motion)
    assert off_the_lines(X[:, :3, 3], here + SQUARE).max() < 2e-6 and turning.max() < 1e-4
    assert_allclose(dyn.pose(motion.at(motion.times).q, "tool0")[:, :3, 3] - here, SQUARE, 0, 1e-9)
    assert_allclose(motion.at(motion.times).qd, 0, atol=1e-9)
    assert speed.max() <= 0.1 and 8 < motion.duration < 8.05


def test_a_blend_cuts_the_corner_by_its_parabola_at_full_speed(dyn, ready, here):
    corners, blends = here + SQUARE, np.array([0.04, 0, 5])

    motion = taming.tool_trajectory(dyn, "tool0", ready, corners[1:], tool_speed=0.1, blend=blends)

    X, _, speed = traced(dyn, motion)
    distances, radii = np.linalg.norm(X[:, None, :3, 3] - corners[1:4], axis=-1), [0.04, 0, 0.1]
    assert_allclose(distances.min(axis=0), np.divide(radii, np.sqrt(8)), atol=1e-4)
    assert off_the_lines(X[(distances > radii).all(axis=1), :3, 3], corners).max() < 2e-6
    t = np.linspace(0, motion.duration, len(speed))
    cruising = np.abs(t[:, None] - motion.times[[0, 2, 4]]).min(axis=1) > 0.02
    assert_allclose(speed[cruising], 0.1, rtol=1e-3)


def test_the_orientation_turns_evenly_within_its_own_speed(dyn, ready):
    oracle, start = pinocchio_oracle(None, dyn.robot), dyn.pose(ready, "tool0")
    goal = start.copy()
    goal[:3, :3] = Rotation.from_rotvec([0.6, -0.4, 0.8]).as_matrix() @ start[:3, :3]
    goal[1, 3] += 0.2
    back = goal.copy()
    back[:3, :3] = start[:3, :3]

    motion = taming.tool_trajectory(
        dyn, "tool0", ready, [goal, goal[:3, 3] + (0, 0, 0.1), back], tool_speed=1, turn_speed=0.5
    )

    X = np.array([oracle.pose(q, "tool0").copy() for q in motion.at(np.linspace(0, 2, 50)).q])
    evenly = Slerp([0, 0.2], Rotation.from_matrix([start[:3, :3], goal[:3, :3]]))
    assert_allclose(X[:, :3, :3], evenly(np.abs(X[:, 1, 3] - start[1, 3])).as_matrix(), atol=1e-5)
    assert_allclose(dyn.pose(motion.at(motion.times[2]).q, "tool0")[:3, :3], goal[:3, :3], 0, 1e-9)
    assert_allclose(dyn.pose(motion.end, "tool0"), back, atol=1e-9)
    assert 0.499 < traced(dyn, motion)[1].max() <= 0.5


@pytest.mark.parametrize("seed", range(6))
def test_a_redundant_arm_keeps_its_limits_through_random_poses(panda, seed):
    dyn, q0 = panda.compile(), np.array([0, -0.6, 0, -2.2, 0, 1.7, 0.8, 0.02])
    random, keep = np.random.default_rng(seed), seed % 2 == 0
    poses = dyn.pose(q0 + random.uniform(-0.3, 0.3, (4, 8)), "panda_hand")
    options = {"blend": random.choice([0, 0.001, 0.03, 1], 3), "keep_orientation": keep}

    motion = taming.tool_trajectory(
        dyn, "panda_hand", q0, poses if keep else poses[:, :3, 3], max_acceleration=30, **options
    )

    profile = taming.torque_profile(dyn, motion, dt=1e-4)
    shares = np.abs([profile.tau / profile.limit, profile.qd / dyn.robot.limits.speed])
    shares = np.maximum(shares.max(axis=0), np.abs(profile.qdd) / 30).max(axis=1)
    assert shares.max() <= 1 and np.median(shares) > 0.99
    assert np.abs(np.diff(profile.qd, axis=0)).max() <= 30 * 1e-4  # No jump in speed.
    assert_allclose(dyn.pose(motion.end, "panda_hand")[:3, 3], poses[-1, :3, 3], atol=1e-9)


def test_many_points_make_a_smooth_curve_and_those_on_a_line_are_no_corners(dyn, ready, here):
    angles = np.linspace(0, 2 * np.pi, 61)[1:]
    circle = here + 0.1 * np.column_stack([1 - np.cos(angles), np.sin(angles), 0 * angles])
    line = np.repeat(np.linspace(here, here + 0.1, 20), 2, axis=0)

    around = taming.tool_trajectory(dyn, "tool0", ready, circle, blend=1, tool_speed=0.2)
    along, direct = (taming.tool_trajectory(dyn, "tool0", ready, x) for x in (line, line[-1:]))

    assert around.duration == pytest.approx(np.pi, rel=0.005)
    assert along.duration == pytest.approx(direct.duration, rel=1e-3) and len(along.times) == 41


def test_a_path_that_turns_back_goes_all_the_way_first(dyn, ready, here):
    motion = taming.tool_trajectory(dyn, "tool0", ready, [here + 0.05, here], blend=0.02)

    assert_allclose(traced(dyn, motion)[0][:, :3, 3].max(axis=0), here + 0.05, atol=1e-6)


def test_a_delta_robot_makes_its_arch_with_closed_loops():
    dyn = taming.load("delta").compile()
    q0 = dyn.assemble(dyn.robot.home)
    arch = dyn.pose(q0, "effector")[:3, 3] + [[0, 0, 0.025], [0.1, 0, 0.025], [0.1, 0, 0]]

    motion = taming.tool_trajectory(dyn, "effector", q0, arch, blend=0.01, torque_share=0.5)

    profile = taming.torque_profile(dyn, motion, dt=5e-5)
    assert np.abs(dyn.loop_gaps(profile.q)[..., 0]).max() < 1e-6
    assert 0.499 < (profile.peak / profile.limit).max() <= 0.5


def test_single_precision_follows_the_same_path(dyn, ready, here):
    single = taming.tool_trajectory(dyn.robot.compile("float32"), "tool0", ready, [here + 0.1])

    double = taming.tool_trajectory(dyn, "tool0", ready, [here + 0.1])
    assert single.duration == pytest.approx(double.duration, rel=1e-3)


def test_an_impossible_path_is_refused(dyn, ready, here):
    for poses, options, message in [
        ([], {}, "no poses"),
        (here, {}, r"Pose 1 has shape \(\)"),
        ([here], {}, "already at every one"),
        ([here + 0.1, np.ones((4, 4))], {}, "Pose 2's upper left 3 × 3 block is no rotation"),
        ([(0, np.nan, 0)], {}, "Pose 1 must hold finite"),
        ([np.eye(4)], {"keep_orientation": False}, "Pose 1 has an orientation"),
        ([here + 0.1, here], {"blend": [0.1, 0.1]}, "one number, or 1"),
        ([here + 0.1], {"blend": -1}, "blend"),
        ([here + 0.1], {"tool_speed": 0}, "tool_speed"),
        ([here + 0.1, (-1.5, 0, 0.4)], {}, r"past \d\d% of its way: .*out of reach"),
    ]:
        with pytest.raises(taming.InputError, match=message):
            taming.tool_trajectory(dyn, "tool0", ready, poses, **options)
    with pytest.raises(taming.InputError, match=r"At 0% .* singularity"):
        taming.tool_trajectory(dyn, "tool0", 0, [(0.4, 0.2, 0.3)])
    with pytest.raises(taming.TooLargeError, match="Give metres"):
        taming.tool_trajectory(dyn, "tool0", ready, [(400, 200, 300)])
