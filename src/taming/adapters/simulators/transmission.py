"""Mimic joints, drives, loops and force elements, on an engine that has only rigid bodies.

Engines lack these, or have soft versions that creep. So each step asks the built-in simulator for
the next velocity, and sends the engine the torques that give that velocity according to the bare
tree's model. The motion is still the engine's own, so a wrong model still shows.

In a world, the prediction needs the force of the engine's own contacts and end stops. That is the
force which explains how the engine's step differed from the prediction, so the step is taken
again, from the same state, until the two agree.
"""

import warnings
from collections.abc import Callable

import numpy as np

from taming.adapters.simulators.base import PrincipalInertia, Simulator
from taming.adapters.simulators.builtin import BuiltinSimulator, ordinary_pose
from taming.adapters.simulators.wrappers import FloatingJoints, Wrapper, with_sliders
from taming.dynamics.compiled import Dynamics
from taming.dynamics.formulation import Formulation
from taming.dynamics.strategies import NewtonEuler
from taming.errors import ModelWarning
from taming.kinematics.poe import PoEKinematics
from taming.model.collision_shapes import in_world
from taming.model.joint import Drive, JointType, Limits
from taming.model.robot import Robot
from taming.model.world import World
from taming.ports.connector import JointState
from taming.support.arguments import Array

# [kg m² or kg] MuJoCo raises a joint's inertia to 1e-15, and PyBullet freezes the joint under
# 2.2e-16. The factor of ten allows for poses in which the inertia is lower.
_LEAST_INERTIA = 1e-14
_MOST_TRIES = 12  # Of one step in a world.
_AGREEMENT = 1e-4  # [rad/s or m/s] between the engine's step and the prediction.


def bare_tree(robot: Robot) -> Robot:
    """Return `robot` without mimics, drives or loops, and with joints that move no mass fixed."""
    bodies, loaded = robot.tree.bodies, robot.tree.loaded()
    kept = list(dict.fromkeys(body.whole.name for i, body in enumerate(bodies) if i in loaded))
    if set(kept) == set(robot.joint_names) and robot.space.nv == len(bodies):
        if all(body.joint.drive == Drive() for body in bodies) and not robot.loops:
            return robot
        kept = list(robot.joint_names)
    joints = [
        j.replace(
            mimic=None,
            drive=Drive(),
            type=j.type if j.name in kept else JointType.FIXED,
            limits=Limits() if j.mimic else j.limits,
        )
        for j in robot.joints
    ]
    return robot.replace(joints=joints, joint_order=kept, loops=None)


def with_transmission(
    dynamics: Dynamics, open_engine: Callable[[Robot], Simulator], world: World | None
) -> Simulator:
    """Open an engine on the robot's bare tree, inside a `Transmission` if there is more to it."""
    robot, forces = dynamics.robot, dynamics.formulation.forces
    if world is not None:
        robot = in_world(robot, world)
    elif robot.world is not None:
        robot = robot.replace(world=None)
    bare = bare_tree(robot)
    masses = [PrincipalInertia.of(body) for body in bare.tree.bodies]
    _refuse_singular(bare, masses)
    if any(part.floats for part in bare.space.quaternion_joints):
        engine: Simulator = FloatingJoints(bare, open_engine(with_sliders(bare)))
    else:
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
        pose, rest = ordinary_pose(bare), np.zeros(bare.space.nv)
        Dynamics(Formulation(bare)).forward(pose, rest, rest)  # Its error names the joint.


def _too_light(bare: Robot, masses: list[PrincipalInertia], engine: str) -> str | None:
    """Return a sentence if a joint moves so little inertia that an engine takes it for none."""
    if all(min(each.mass, each.moments[0]) >= _LEAST_INERTIA for each in masses):
        return None
    M = Dynamics(Formulation(bare)).mass_matrix(ordinary_pose(bare))
    inertias = 1 / np.linalg.inv(M).diagonal()  # Each joint's, while the others are free.
    if inertias.min() >= _LEAST_INERTIA:
        return None
    joint = bare.tree.axes[inertias.argmin()]
    return (
        f"Joint {joint.name!r} moves only {inertias.min():.2g} {'kg m²' if joint.turns else 'kg'}. "
        f"Near 1e-15 and below, {engine} gives it a wrong motion and reports no error. "
        "Use the simulator builtin, or give the link more inertia."
    )


class Transmission(Wrapper):
    """The whole robot, on an engine whose velocities are A q̇, and its positions B q + offset."""

    def __init__(self, dynamics: Dynamics, bare: Robot, engine: Simulator) -> None:
        super().__init__(engine)
        self._model = BuiltinSimulator(dynamics, engine.dt)
        self._bare, self._bare_space = Dynamics(Formulation(bare)), bare.space
        robot, space = dynamics.robot, dynamics.robot.space
        self._has_loops, self._in_world = bool(robot.loops), bare.world is not None
        self._load = np.zeros(bare.space.nv)  # The world's force on the engine's joints.
        self._goes_by_position = bool(robot.loops or space.quaternion_joints or self._in_world)
        by_name = {body.joint.name: body for body in robot.tree.bodies}
        bodies = [by_name[name] for name in bare.space.velocity_names]
        self._A = np.zeros((bare.space.nv, space.nv))
        for row, body in zip(self._A, bodies, strict=True):
            for coordinate, multiplier in body.coupling:
                row[coordinate] = multiplier
        self._B = bare.space.per_position(space.per_position(self._A, 0.0).T, 0.0).T
        for name in (part.joint.name for part in bare.space.quaternion_joints):
            np.fill_diagonal(self._B[bare.space.positions(name), space.positions(name)], 1.0)
        self._offset = bare.space.per_position(np.array([body.offset for body in bodies]), 0.0)
        self._A_inverse, self._B_inverse = np.linalg.pinv(self._A), np.linalg.pinv(self._B)
        self._q_in_engine, self._qd_in_engine = self._B.any(axis=0), self._A.any(axis=0)
        self._follow_engine()

    def reset(self, state: JointState) -> None:
        self._model.reset(state)
        self._load = np.zeros_like(self._load)
        q, qd = self._model.read()
        self._inner.reset(JointState(self._B @ q + self._offset, self._A @ qd))

    def read(self) -> JointState:
        return self._model.read()

    def step(self, tau: Array) -> None:
        before = self._inner.read()
        if self._in_world:
            self._step_in_world(tau, before)
        else:
            self._try(tau, before)
        self._follow_engine()

    def _try(self, tau: Array, before: JointState) -> Array:
        """Step the model and the engine under the present load. Return the velocity that is due."""
        self._model.step(tau + self._load @ self._A)
        wanted = self._next_velocity(before)
        qdd = (wanted - before.qd) / self.dt
        self._inner.step(self._bare.inverse(before.q, before.qd, qdd) - self._load)
        return wanted

    def _step_in_world(self, tau: Array, before: JointState) -> None:
        """Find the load by fixed-point iteration, with Anderson's acceleration."""
        state, M, tried = self._model.read(), self._bare.mass_matrix(before.q), []
        for remaining in reversed(range(_MOST_TRIES)):
            wanted, after = self._try(tau, before), self._inner.read()
            if not np.isfinite(after.q).all():
                return
            miss = self._velocity_to(before, after.q) - wanted
            tried.append((miss, self._load + M @ miss / self.dt))
            misses, loads = np.array(tried[-4:]).swapaxes(0, 1)
            if not remaining or not np.abs(miss).max() > _AGREEMENT:
                self._load = loads[-1]
                return
            weights = np.linalg.lstsq(np.diff(misses, axis=0).T, miss, rcond=1e-6)[0]
            self._load = loads[-1] - weights @ np.diff(loads, axis=0)
            self._model.place(*state)
            self._inner.reset(before)

    def measured_torque(self) -> Array | None:
        """Return the torque on the links' side of the drives, where the sensors are.

        With loops there is none, since the engine's sensors also feel the forces that close them.
        """
        measured = None if self._has_loops else self._inner.measured_torque()
        return None if measured is None else self._A.T @ measured

    def _next_velocity(self, before: JointState) -> Array:
        """Return q̇ + dt q̈ for the step that the model predicts.

        With loops, that is the velocity that reaches its position, and so keeps them closed.
        """
        predicted = self._model.read()
        if not self._goes_by_position or not np.isfinite(predicted.q).all():
            return self._A @ predicted.qd
        return self._velocity_to(before, self._B @ predicted.q + self._offset)

    def _velocity_to(self, before: JointState, q: Array) -> Array:
        v = self._bare_space.difference(before.q, q) / self.dt
        for part in (part for part in self._bare_space.quaternion_joints if part.floats):
            v[part.linear] -= self.dt * np.cross(before.qd[part.angular], before.qd[part.linear])
        return v

    def _follow_engine(self) -> None:
        """A joint that moves only a rotor is in no engine, and keeps the predicted state."""
        (q, qd), predicted = self._inner.read(), self._model.read()
        self._model.place(
            np.where(self._q_in_engine, self._B_inverse @ (q - self._offset), predicted.q),
            np.where(self._qd_in_engine, self._A_inverse @ qd, predicted.qd),
        )
