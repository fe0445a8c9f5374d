"""Mimic joints, drives and force elements, on an engine that has only rigid bodies.

Engines lack these, or have soft versions that creep. So each step asks the built-in simulator for
the next velocity, and sends the engine the torques that give that velocity according to the bare
tree's model. The motion is still the engine's own, so a wrong model still shows.
"""

import warnings
from collections.abc import Callable

import numpy as np

from taming.adapters.simulators.base import PrincipalInertia, Simulator
from taming.adapters.simulators.builtin import BuiltinSimulator, ordinary_pose
from taming.control.loop.record import Collision
from taming.dynamics.compiled import Dynamics
from taming.dynamics.formulation import Formulation
from taming.dynamics.strategies import NewtonEuler
from taming.errors import ModelWarning
from taming.kinematics.poe import PoEKinematics
from taming.model.joint import Drive, JointType
from taming.model.robot import Robot
from taming.ports.connector import JointState
from taming.support.arguments import Array

# [kg m² or kg] MuJoCo raises a joint's inertia to 1e-15, and PyBullet freezes the joint under
# 2.2e-16. The factor of ten allows for poses in which the inertia is lower.
_LEAST_INERTIA = 1e-14


def bare_tree(robot: Robot) -> Robot:
    """Return `robot` with its mimics set free, no drives, and joints that move no mass fixed."""
    bodies, loaded = robot.tree.bodies, robot.tree.loaded()
    kept = [body.joint.name for i, body in enumerate(bodies) if i in loaded]
    if set(kept) == set(robot.joint_names) and len(kept) == len(bodies):
        if all(body.joint.drive == Drive() for body in bodies):
            return robot
        kept = list(robot.joint_names)
    joints = [
        j.replace(mimic=None, drive=Drive(), type=j.type if j.name in kept else JointType.FIXED)
        for j in robot.joints
    ]
    return robot.replace(joints=joints, joint_order=kept)


def with_transmission(dynamics: Dynamics, open_engine: Callable[[Robot], Simulator]) -> Simulator:
    """Open an engine on the robot's bare tree, inside a `Transmission` if there is more to it."""
    robot, forces = dynamics.robot, dynamics.formulation.forces
    bare = bare_tree(robot)
    masses = [PrincipalInertia.of(body) for body in bare.tree.bodies]
    _refuse_singular(bare, masses)
    engine = open_engine(bare)
    if remark := _too_light(bare, masses, engine.name):
        engine.remarks = [*engine.remarks, remark]
        warnings.warn(remark, ModelWarning, stacklevel=3)
    if bare is robot and not forces:
        return engine
    # The engine computes the rigid-body dynamics itself, so a user's strategies are not used.
    usual = dynamics.reformulated(
        kinematics=PoEKinematics(), dynamics=NewtonEuler(), dtype="float64"
    )
    return Transmission(usual, bare, engine)


def _refuse_singular(bare: Robot, masses: list[PrincipalInertia]) -> None:
    """Refuse a singular mass matrix: an engine would invent an inertia or freeze the joint."""
    if not all(each.mass > 0 and each.moments[0] > 1e-12 * each.moments[2] > 0 for each in masses):
        pose = ordinary_pose(bare)
        Dynamics(Formulation(bare)).forward(pose, pose, pose)  # Its error names the joint.


def _too_light(bare: Robot, masses: list[PrincipalInertia], engine: str) -> str | None:
    """Return a sentence if a joint moves so little inertia that an engine takes it for none."""
    if all(min(each.mass, each.moments[0]) >= _LEAST_INERTIA for each in masses):
        return None
    M = Dynamics(Formulation(bare)).mass_matrix(ordinary_pose(bare))
    inertias = 1 / np.linalg.inv(M).diagonal()  # Each joint's, while the others are free.
    if inertias.min() >= _LEAST_INERTIA:
        return None
    joint = bare.tree.independent[inertias.argmin()]
    return (
        f"Joint {joint.name!r} moves only {inertias.min():.2g} {'kg m²' if joint.turns else 'kg'}. "
        f"Near 1e-15 and below, {engine} gives it a wrong motion and reports no error. "
        "Use the simulator builtin, or give the link more inertia."
    )


class Transmission(Simulator):
    """The whole robot, on an engine whose joints are at A q + offset."""

    def __init__(self, dynamics: Dynamics, bare: Robot, engine: Simulator) -> None:
        self.name, self.dt, self._engine = engine.name, engine.dt, engine
        self._model = BuiltinSimulator(dynamics, engine.dt)
        self._bare = Dynamics(Formulation(bare))
        bodies = {body.joint.name: body for body in dynamics.robot.tree.bodies}
        self._A = np.zeros((len(bare.joint_names), len(dynamics.robot.joint_names)))
        for row, name in zip(self._A, bare.joint_names, strict=True):
            for coordinate, multiplier in bodies[name].coupling:
                row[coordinate] = multiplier
        self._offset = np.array([bodies[name].offset for name in bare.joint_names])
        self._A_inverse, self._in_engine = np.linalg.pinv(self._A), self._A.any(axis=0)
        self.remarks = engine.remarks
        q, qd = engine.read()
        self._model.place(self._A_inverse @ (q - self._offset), self._A_inverse @ qd)

    def reset(self, state: JointState) -> None:
        self._model.reset(state)
        q, qd = self._model.read()
        self._engine.reset(JointState(self._A @ q + self._offset, self._A @ qd))

    def read(self) -> JointState:
        return self._model.read()

    def step(self, tau: Array) -> None:
        self._model.step(tau)
        predicted, before = self._model.read(), self._engine.read()
        qdd = (self._A @ predicted.qd - before.qd) / self.dt
        self._engine.step(self._bare.inverse(before.q, before.qd, qdd))
        after = self._engine.read()
        # A joint that moves only a rotor is in no engine, and keeps the predicted state.
        self._model.place(
            np.where(self._in_engine, self._A_inverse @ (after.q - self._offset), predicted.q),
            np.where(self._in_engine, self._A_inverse @ after.qd, predicted.qd),
        )

    def measured_torque(self) -> Array | None:
        """Return the torque on the links' side of the drives, where the sensors are."""
        measured = self._engine.measured_torque()
        return None if measured is None else self._A.T @ measured

    def collisions(self) -> list[Collision]:
        return self._engine.collisions()

    def close(self) -> None:
        self._engine.close()
