"""MuJoCo's own dynamics of an MJCF file, in the velocities of the robot that was read from it."""

import mujoco
import numpy as np
from numpy.testing import assert_allclose


class MuJoCoOracle:
    def __init__(self, path, robot, seed=0):
        self.model, self.robot = mujoco.MjModel.from_xml_path(str(path)), robot
        self.data, rng = mujoco.MjData(self.model), np.random.default_rng(seed)
        self.q, self.qd = robot.space.random(rng), rng.normal(size=robot.space.nv)
        self.place(self.q, self.qd)

    def place(self, q, qd):
        """MuJoCo's qvel is T q̇, and its qacc is T q̈ + `transport`."""
        self.T, self.transport = np.eye(len(qd)), np.zeros(len(qd))
        for part in (part for part in self.robot.space.quaternion_joints if part.floats):
            R, (first, second) = np.empty(9), (part.angular, part.linear)
            mujoco.mju_quat2Mat(R, q[part.quaternion])
            self.T[first, first] = self.T[second, second] = 0
            self.T[first, second], self.T[second, first] = R.reshape(3, 3), np.eye(3)
            self.transport[first] = R.reshape(3, 3) @ np.cross(qd[first], qd[second])
        self.data.qpos, self.data.qvel = q, self.T @ qd
        mujoco.mj_fwdPosition(self.model, self.data)
        mujoco.mj_fwdVelocity(self.model, self.data)

    def check_rigid_bodies(self, dyn, passive=True):
        """Compare the poses and inverse dynamics; with `passive`, springs and dampers too."""
        model, data, q, qd = self.model, self.data, self.q, self.qd
        qdd, inertial = np.cos(np.arange(model.nv)), np.empty(model.nv)
        mujoco.mj_mulM(model, data, inertial, self.T @ qdd + self.transport)
        theirs = (inertial + data.qfrc_bias - passive * data.qfrc_passive) @ self.T
        dry = model.dof_frictionloss * np.sign(qd)
        ours = dyn.inverse(q, qd, qdd) - (dry if passive else dyn.passive(q, qd))
        assert_allclose(ours, theirs, atol=1e-9 * np.abs(theirs).max())
        last = model.nbody - 1
        X = dyn.pose(q, model.body(last).name or f"body_{last}")
        assert_allclose(X[:3, 3], data.xpos[last], atol=1e-11)
        assert_allclose(X[:3, :3].ravel(), data.xmat[last], atol=1e-11)
