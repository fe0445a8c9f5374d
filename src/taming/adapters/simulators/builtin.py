"""The built-in simulator: the robot's own forward dynamics, which need no other package."""

import numpy as np

from taming.adapters.simulators.base import Simulator, own_copy
from taming.dynamics.compiled import Dynamics
from taming.dynamics.traces import Traces
from taming.model.pose import Array
from taming.model.robot import Robot
from taming.model.state import JointState


class BuiltinEngine(Simulator):
    """It shares its equations with the controllers, so a hold here does not test them."""

    name = "builtin"

    def __init__(self, robot: Robot, dt: float) -> None:
        self.dt, self._dynamics = dt, Dynamics(Traces(robot))
        self._q = self._qd = np.zeros(len(robot.joint_names))

    def reset(self, state: JointState) -> None:
        self._q, self._qd = own_copy(state, len(self._q))

    def read(self) -> JointState:
        return JointState(self._q.copy(), self._qd.copy())

    def step(self, tau: Array) -> None:
        self._qd = self._qd + self.dt * self._dynamics.forward(self._q, self._qd, tau)
        self._q = self._q + self.dt * self._qd

    def measured_torque(self) -> None:
        return None

    def close(self) -> None:
        pass
