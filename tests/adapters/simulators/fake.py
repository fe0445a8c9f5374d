"""A connector in memory, for tests of what drives one. It passes the contract like the rest."""

import numpy as np

import taming
from taming.adapters.simulators.base import own_copy
from tests.robots import Oracle


class FakeConnector:
    """Steps Pinocchio's dynamics, and keeps every torque that it was sent, in `torques`."""

    name = "fake"

    def __init__(self, robot, dt):
        self.dt, self.closed, self._space = dt, False, robot.space
        self._oracle = Oracle(robot)
        self._rotors = np.diag([joint.drive.rotor_inertia for joint in robot.tree.independent])
        self.reset(taming.JointState(*np.zeros((2, len(robot.joint_names)))))

    def reset(self, state):
        self._q, self._qd = own_copy(state, self._space)
        self.torques = []

    def read(self):
        return taming.JointState(self._q.copy(), self._qd.copy())

    def step(self, tau):
        self.torques.append(np.array(tau))
        M = self._oracle.mass_matrix(self._q) + self._rotors
        bias = self._oracle.inverse(self._q, self._qd, np.zeros_like(self._qd))
        self._qd += self.dt * np.linalg.solve(M, tau - bias)
        self._q += self.dt * self._qd

    def measured_torque(self):
        return self.torques[-1].copy() if self.torques else np.zeros_like(self._q)

    def close(self):
        self.closed = True
