import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

import taming
from taming.algebra.lie import pose_error
from taming.model.ranges import JointRanges
from tests.robots import pinocchio_oracle, random_robot


def reachable(dynamics, link, count):
    """Return poses of `link`, by Pinocchio, and the function that gave them."""
    oracle, (low, high) = (
        pinocchio_oracle(None, dynamics.robot),
        JointRanges.of(dynamics.robot).window(),
    )

    def poses(rows):
        return np.array([oracle.pose(q, link).copy() for q in rows])

    return poses(np.random.default_rng(7).uniform(low, high, (count, len(low)))), poses


@pytest.mark.parametrize(("name", "link"), [("ur5", "tool0"), ("panda", "panda_hand")])
def test_99_in_100_reachable_poses_are_solved_within_the_limits(request, name, link):
    dynamics = request.getfixturevalue(name).compile()
    targets, poses = reachable(dynamics, link, 1000)

    found = taming.inverse_kinematics(dynamics, link, targets)

    solved, ranges = (
        np.abs(poses(found.q) - targets).max(axis=(1, 2)) < 1e-6,
        JointRanges.of(dynamics.robot),
    )
    assert found.reached.sum() >= 990 and solved[found.reached].all()
    assert (ranges.lower <= found.q).all() and (found.q <= ranges.upper).all()


@pytest.mark.parametrize("seed", range(3))
def test_points_are_reached_on_trees_with_sliding_and_mimic_joints(seed):
    dynamics = taming.WorkflowFacade(random_robot(seed, joints=5, mimic=True)).compile()
    targets, poses = reachable(dynamics, "l6", 30)

    found = taming.inverse_kinematics(dynamics, "l6", targets[:, :3, 3])

    assert_allclose(poses(found.q)[:, :3, 3], targets[:, :3, 3], atol=1e-8)


def test_the_solution_stays_near_the_guess(dyn, ready):
    guess = ready + np.array([0.1, -0.1, 0.1, 0.1, 0.1, 5])
    wanted = guess + 0.1

    found = taming.inverse_kinematics(dyn, "tool0", dyn.pose(wanted, "tool0"), guess)

    assert found.reached is True
    assert_allclose(found.q, wanted, atol=1e-7)


def test_joints_that_do_not_move_the_link_stay(dyn, ready):
    target = dyn.pose([3, 2, 0, 0, 0, 0], "forearm_link")[:3, 3]

    found = taming.inverse_kinematics(dyn, "forearm_link", [target, (9, 9, 9)], ready)

    assert_array_equal(found.q[:, 3:], [ready[3:]] * 2)
    assert str(found).startswith("1 of 2 targets are out of reach")


@pytest.mark.parametrize(
    ("target", "gap"),
    [((0.6, 0, 0.8), 0.5), ((-0.5, 0, 0), np.sin(np.pi / 4 - 0.5)), ((0, 0.2, 0.5), 0.2)],
)
def test_a_target_out_of_reach_is_missed_by_the_least_distance(arm, target, gap):
    """The elbow is on an arc of radius 0.5 m, from −1 to 1.5 rad off the vertical."""
    dynamics = taming.WorkflowFacade(taming.load(arm())).compile()

    found = taming.inverse_kinematics(dynamics, "fore", target)

    assert not found.reached
    assert found.position_error == pytest.approx(gap, rel=1e-6)
    assert f"out of reach: the closest pose found misses by {1000 * gap:.4g} mm" in str(found)


@pytest.mark.parametrize("angle", [0, 1e-9, 1, 3.1, np.pi])
def test_the_pose_error_turns_one_pose_into_the_other(angle):
    X, Y = np.eye(4), np.eye(4)
    X[:3, :3] = Rotation.random(random_state=1).as_matrix()
    Y[:3, :3] = Rotation.from_rotvec(angle * np.array([0.6, 0, -0.8])).as_matrix() @ X[:3, :3]

    turn = Rotation.from_rotvec(pose_error(X, Y)[:3]).as_matrix()

    assert_allclose(turn @ X[:3, :3], Y[:3, :3], atol=1e-12)


@pytest.mark.parametrize(
    ("target", "message"),
    [([1, 2], r"shape \(2,\)"), ([0, 0, np.nan], "finite"), (np.ones((4, 4)), "no rotation")],
)
def test_a_target_that_is_no_pose_is_refused(dyn, target, message):
    with pytest.raises(taming.InputError, match=message):
        taming.inverse_kinematics(dyn, "tool0", target)
