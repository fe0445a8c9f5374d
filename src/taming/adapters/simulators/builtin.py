"""The built-in simulator: a `Plant` with a state, which needs no other package."""

import numpy as np

from taming.adapters.simulators.base import Simulator, fully_actuated, own_copy
from taming.dynamics.compiled import Dynamics
from taming.dynamics.plant import Plant
from taming.model.robot import Robot
from taming.model.world import World
from taming.ports.connector import JointState
from taming.support.arguments import Array


class BuiltinSimulator(Simulator):
    """Steps the same equations that the controllers use, so a hold here does not test them.

    A joint that moves no inertia at all has no equation of motion, and stays where it is.
    It takes a torque for each velocity, passive or not.
    """

    name = "builtin"

    def __init__(self, dynamics: Dynamics, dt: float, world: World | None = None) -> None:
        robot = dynamics.robot
        self._space, idle = robot.space, _idle_joints(robot)
        self._idle = [i for x in idle for i in range(robot.space.nv)[robot.space.velocities(x)]]
        self._idle_q = [i for x in idle for i in range(robot.space.nq)[robot.space.positions(x)]]
        regular = fully_actuated(dynamics.formulation.robot)
        if idle:
            # Such a joint is coupled to no other, so any inertia makes M regular and harms nothing.
            regular = regular.with_drives(rotor_inertia=dict.fromkeys(idle, 1.0))
        if regular is not dynamics.formulation.robot:
            dynamics = dynamics.reformulated(robot=regular)
        self.dt, self._plant = dt, Plant(dynamics, dt, torque_limits=np.inf, world=world)
        self._q, self._qd = robot.space.neutral(), np.zeros(robot.space.nv)
        # A singular mass matrix is refused now, by its joint.
        free = self._plant if world is None else Plant(dynamics, dt, torque_limits=np.inf)
        free.step(ordinary_pose(robot), self._qd, self._qd)
        self._contacts = super().contacts()

    def reset(self, state: JointState) -> None:
        self._q, self._qd = own_copy(state, self._space)
        self._qd[self._idle] = 0.0

    def read(self) -> JointState:
        return JointState(self._q.copy(), self._qd.copy())

    def step(self, tau: Array) -> None:
        if self._plant.world is None:
            q, qd = self._plant.step(self._q, self._qd, tau)
        else:
            q, qd, self._contacts = self._plant.step_with_contacts(self._q, self._qd, tau)
        if self._idle:
            q[self._idle_q], qd[self._idle] = self._q[self._idle_q], 0.0
        self._q, self._qd = q, qd

    def place(self, q: Array, qd: Array) -> None:
        """Replace the state without checking it. A run's own checks report a state that blew up."""
        self._q, self._qd = q, qd

    def contacts(self) -> Array:
        return self._contacts

    @property
    def engine(self) -> Plant:
        return self._plant

    def measured_torque(self) -> None:
        return None

    def close(self) -> None:
        pass


def ordinary_pose(robot: Robot) -> Array:
    """Return a pose with no special angles, where M is singular only if it is so everywhere."""
    return np.asarray(np.sqrt(np.arange(robot.space.nq) + 0.5))


def _idle_joints(robot: Robot) -> list[str]:
    loaded = robot.tree.loaded()
    driven = {
        coordinate
        for i, body in enumerate(robot.tree.bodies)
        for coordinate, ratio in body.coupling
        if ratio and (i in loaded or body.joint.drive.rotor_inertia)
    }
    return [name for name in robot.joint_names if robot.space.velocities(name).start not in driven]
