"""Sums and differences of poses, against SciPy's rotations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import taming
from tests.free_robots import free_body, mixed_robot


def test_a_floating_joint_moves_along_and_about_its_own_axes():
    space, rng = free_body().space, np.random.default_rng(0)
    q, v = space.random(rng, 50), rng.normal(size=(50, 6)) * np.logspace(-12, 0.5, 50)[:, None]
    moved, R = space.integrate(q, v), Rotation.from_quat(np.roll(q[:, 3:], -1, axis=1))
    assert_allclose(moved[:, :3], q[:, :3] + R.apply(v[:, 3:]), atol=1e-14)
    turned = Rotation.from_quat(np.roll(moved[:, 3:], -1, axis=1))
    assert_allclose(
        turned.as_matrix(), (R * Rotation.from_rotvec(v[:, :3])).as_matrix(), atol=1e-14
    )


@pytest.mark.parametrize("seed", range(5))
def test_difference_undoes_integrate_by_the_short_way(seed):
    space = mixed_robot(seed).space
    q0, v = space.random(seed, 20), np.random.default_rng(seed).uniform(-1.8, 1.8, (20, space.nv))
    q1 = space.integrate(q0, v)
    assert_allclose(space.difference(q0, q1), v, atol=1e-12)
    for part in space.quaternion_joints:
        q1[:, part.quaternion] *= -3
    assert_allclose(space.difference(q0, q1), v, atol=1e-12)


def test_the_layout_of_a_quadruped():
    robot = taming.load("quadruped")
    space = robot.space
    assert (space.nq, space.nv, len(robot.actuated), robot.mass) == (19, 18, 12, pytest.approx(13))
    assert (space.positions("FL_hip_joint"), space.velocities("FL_hip_joint")) == (
        slice(7, 8),
        slice(6, 7),
    )
    assert space.neutral()[:7].tolist() == [0, 0, 0, 1, 0, 0, 0]
    assert robot.compile().pose(robot.home, "RR_foot")[2, 3] == pytest.approx(0.02)
    poses = space.random(0, 200)[:, 7:]
    assert ((robot.limits.lower[6:] <= poses) & (poses <= robot.limits.upper[6:])).all()
    assert robot.with_drives(viscous=0.1).joint("floating_base").drive.viscous == 0
    with pytest.raises(taming.InputError, match=r"'FL_hip'.*FL_hip_joint"):
        space.positions("FL_hip")


@pytest.mark.parametrize("seed", range(3))
def test_a_locked_joint_with_several_axes_stays_at_its_position(seed):
    robot = mixed_robot(seed, joints=2)
    q, space = robot.space.random(seed), robot.space
    locked = robot.with_locked({"j1": q[space.positions("j1")]})
    pose = locked.compile().pose(q[space.positions("j2")], "l3")
    assert_allclose(pose, robot.compile().pose(q, "l3"), atol=1e-12)
