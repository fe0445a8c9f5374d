"""A connector in memory, for tests of what drives one. It passes the contract like the rest."""

import numpy as np

import taming
from taming.adapters.simulators.base import own_copy


class FakeConnector:
    """Keeps every torque that it was sent, in `torques`."""

    name = "fake"

    def __init__(self, robot, dt):
        self.dt, self.closed, self._joints = dt, False, len(robot.joint_names)
        self._forward = taming.WorkflowFacade(robot).compile().forward
        self.reset(taming.JointState(*np.zeros((2, len(robot.joint_names)))))

    def reset(self, state):
        self._q, self._qd = own_copy(state, self._joints)
        self.torques = []

    def read(self):
        return taming.JointState(self._q.copy(), self._qd.copy())

    def step(self, tau):
        self.torques.append(np.array(tau))
        self._qd += self.dt * self._forward(self._q, self._qd, tau)
        self._q += self.dt * self._qd

    def measured_torque(self):
        return self.torques[-1].copy() if self.torques else np.zeros_like(self._q)

    def close(self):
        self.closed = True
