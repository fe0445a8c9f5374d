"""The built-in simulator: a `Plant` with a state, which needs no other package."""

import numpy as np

from taming.adapters.simulators.base import Simulator, own_copy
from taming.dynamics.compiled import Dynamics
from taming.dynamics.plant import Plant
from taming.model.robot import Robot
from taming.ports.connector import JointState
from taming.support.arguments import Array


class BuiltinSimulator(Simulator):
    """Steps the same equations that the controllers use, so a hold here does not test them.

    A joint that moves no inertia at all has no equation of motion, and stays where it is.
    """

    name = "builtin"

    def __init__(self, dynamics: Dynamics, dt: float) -> None:
        robot = dynamics.robot
        self._idle = _idle_joints(robot)
        if self._idle:
            # Such a joint is coupled to no other, so any inertia makes M regular and harms nothing.
            rotors = {robot.joint_names[i]: 1.0 for i in self._idle}
            regular = dynamics.formulation.robot.with_drives(rotor_inertia=rotors)
            dynamics = dynamics.reformulated(robot=regular)
        self.dt, self._plant = dt, Plant(dynamics, dt, torque_limits=np.inf)
        self._q = self._qd = np.zeros(len(robot.joint_names))
        pose = ordinary_pose(robot)
        self._plant.step(pose, pose, pose)  # A singular mass matrix is refused now, by its joint.

    def reset(self, state: JointState) -> None:
        self._q, self._qd = own_copy(state, len(self._q))
        self._qd[self._idle] = 0.0

    def read(self) -> JointState:
        return JointState(self._q.copy(), self._qd.copy())

    def step(self, tau: Array) -> None:
        q, qd = self._plant.step(self._q, self._qd, tau)
        if self._idle:
            q[self._idle], qd[self._idle] = self._q[self._idle], 0.0
        self._q, self._qd = q, qd

    def place(self, q: Array, qd: Array) -> None:
        """Replace the state without checking it. A run's own checks report a state that blew up."""
        self._q, self._qd = q, qd

    def measured_torque(self) -> None:
        return None

    def close(self) -> None:
        pass


def ordinary_pose(robot: Robot) -> Array:
    """Return a pose with no special angles, where M is singular only if it is so everywhere."""
    return np.asarray(np.sqrt(np.arange(len(robot.joint_names)) + 0.5))


def _idle_joints(robot: Robot) -> list[int]:
    loaded = robot.tree.loaded()
    driven = {
        coordinate
        for i, body in enumerate(robot.tree.bodies)
        for coordinate, ratio in body.coupling
        if ratio and (i in loaded or body.joint.drive.rotor_inertia)
    }
    return [i for i in range(len(robot.joint_names)) if i not in driven]
