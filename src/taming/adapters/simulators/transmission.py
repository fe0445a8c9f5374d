"""Mimic joints and drives, on an engine that has only rigid bodies.

Engines lack these, or have soft versions that creep. So each step solves for the accelerations
that the couplings and the friction allow, and sends the torques that the bare tree's model says
will give them. The motion is still the engine's own, so a wrong model still shows.
"""

from collections.abc import Callable

import numpy as np

from taming.adapters.simulators.base import Simulator, own_copy
from taming.adapters.simulators.bodies import Mass
from taming.dynamics.compiled import Dynamics
from taming.dynamics.traces import Traces
from taming.errors import SingularMassError
from taming.model.joint import Drive, JointType
from taming.model.pose import Array
from taming.model.robot import Robot
from taming.model.state import JointState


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


def with_transmission(robot: Robot, open_engine: Callable[[Robot], Simulator]) -> Simulator:
    """Open an engine on the robot's bare tree, inside a `Transmission` if that is not all."""
    bare = bare_tree(robot)
    if not bare.joint_names:
        raise SingularMassError(
            f"No joint of {robot.name!r} moves any mass, so there is nothing to simulate. "
            "Give its links an <inertial>."
        )
    _refuse_singular(bare)
    engine = open_engine(bare)
    return engine if bare is robot else Transmission(robot, bare, engine)


def _refuse_singular(bare: Robot) -> None:
    """An engine would make up an inertia, or freeze the joint, and go on."""
    masses = [Mass.of(body) for body in bare.tree.bodies]
    if not all(each.mass > 0 and each.moments[0] > 1e-12 * each.moments[2] > 0 for each in masses):
        anywhere = np.sqrt(np.arange(len(masses)) + 0.5)
        Dynamics(Traces(bare)).forward(anywhere, anywhere, anywhere)  # It names the joint.


class Transmission(Simulator):
    """The engine's joints are at A q + offset. A joint that moves no inertia at all stays put."""

    def __init__(self, robot: Robot, bare: Robot, engine: Simulator) -> None:
        self.name, self.dt, self._engine = engine.name, engine.dt, engine
        self._dynamics, bodies = Dynamics(Traces(bare)), robot.tree.bodies
        ratios = np.zeros((len(bodies), len(robot.joint_names)))
        for i, body in enumerate(bodies):
            for coordinate, multiplier in body.coupling:
                ratios[i, coordinate] = multiplier
        offsets = np.array([body.offset for body in bodies])
        rows = [[body.joint.name for body in bodies].index(name) for name in bare.joint_names]
        self._A, self._offset = ratios[rows], offsets[rows]
        self._A_inverse, self._in_engine = np.linalg.pinv(self._A), self._A.any(axis=0)

        def drives(field: str) -> Array:
            return np.array([getattr(body.joint.drive, field) for body in bodies])

        # Each joint follows one coordinate, so all of these stay diagonal.
        self._rotor = drives("rotor_inertia") @ ratios**2
        self._viscous = drives("viscous") @ ratios**2
        self._coulomb = drives("coulomb") @ abs(ratios)
        self._stiffness = drives("stiffness") @ ratios**2
        self._preload = (drives("stiffness") * (offsets - drives("rest"))) @ ratios
        self._idle = ~self._in_engine & (self._rotor == 0)
        self._q = self._qd = np.zeros(len(robot.joint_names))

    def reset(self, state: JointState) -> None:
        state = own_copy(state, len(self._q))
        self._q, self._qd = state.q, np.where(self._idle, 0.0, state.qd)
        self._engine.reset(JointState(self._A @ self._q + self._offset, self._A @ self._qd))

    def read(self) -> JointState:
        return JointState(self._q.copy(), self._qd.copy())

    def step(self, tau: Array) -> None:
        A, dt = self._A, self.dt
        now = self._engine.read()
        M, h = self._dynamics.mass_matrix(now.q), self._dynamics.inverse(*now, np.zeros(len(A)))
        qd = self._next_speed(A.T @ M @ A + np.diag(self._rotor), tau - A.T @ h)
        self._engine.step(M @ (A @ qd - now.qd) / dt + h)
        moved = self._engine.read()
        q = self._A_inverse @ (moved.q - self._offset)
        self._q = np.where(self._in_engine, q, self._q + dt * qd)  # A bare rotor is in no engine.
        self._qd = np.where(self._in_engine, self._A_inverse @ moved.qd, qd)

    def measured_torque(self) -> Array | None:
        """The sensors are on the links' side of the drives."""
        felt = self._engine.measured_torque()
        return None if felt is None else self._A.T @ felt

    def close(self) -> None:
        self._engine.close()

    def _next_speed(self, M: Array, tau: Array) -> Array:
        """Take friction at the step's end, so that a light link with much of it stays stable."""
        spring = self._stiffness * self._q + self._preload
        momentum = np.where(self._idle, 0.0, M @ self._qd + self.dt * (tau - spring))
        resistance = M + np.diag(self.dt * self._viscous + self._idle)
        return _with_dry_friction(resistance, momentum, self.dt * self._coulomb, self._qd)


def _with_dry_friction(H: Array, p: Array, grip: Array, guess: Array) -> Array:
    """Return the v with H v = p − f, where fᵢ = gripᵢ sign(vᵢ), or |fᵢ| ≤ gripᵢ while vᵢ = 0.

    Murty's method: change the first joint whose guess, of sliding either way or of sticking, is
    wrong. It ends because H is positive definite, and nearly always at the first try.
    """
    direction = np.where(grip > 0, np.sign(guess), 1.0)
    v = np.zeros(len(p))
    for _ in range(20 * len(p)):
        free = direction != 0
        v[:] = 0
        v[free] = np.linalg.solve(H[free][:, free], (p - grip * direction)[free])
        needed = p - H @ v
        wrong = np.where(free, (v * direction < 0) & (grip > 0), abs(needed) > grip)
        if not wrong.any():
            break
        i = np.argmax(wrong)
        direction[i] = 0 if free[i] else np.sign(needed[i])
    return v
