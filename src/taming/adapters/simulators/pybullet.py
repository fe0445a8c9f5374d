"""PyBullet, with each of its defaults that would change the robot switched off."""

import contextlib
import ctypes
import operator
import os
import struct
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from taming.adapters.formats.urdf.writer import urdf_text
from taming.adapters.simulators.base import (
    PrincipalInertia,
    Simulator,
    looks,
    own_copy,
)
from taming.adapters.simulators.window import Pacer, require_display, window_closed
from taming.algebra.graph import Term
from taming.algebra.graph.function import trace
from taming.compiler.kernel import compile_function
from taming.errors import TooLargeError, import_extra
from taming.kinematics.mechanism import body_order
from taming.model.joint import Joint, JointType
from taming.model.link import Inertial, Link, Shape
from taming.model.pose import Pose
from taming.model.robot import Robot
from taming.model.tree import BASE
from taming.model.visuals import size_of
from taming.ports.connector import JointState
from taming.support.arguments import Array

MAX_JOINTS = 120  # Its commands have room for 128 numbers, of which the base takes 7.
_BODY = 0  # The robot is the only one in its server.


class PyBulletEngine(Simulator):
    """The joints' reaction sensors measure the torque.

    A window is a second server that only shows the pose: one that also stepped would wait for
    the screen, and fall behind real time.
    """

    name = "pybullet"

    def __init__(self, robot: Robot, dt: float, gui: bool = False) -> None:
        if len(robot.joint_names) > MAX_JOINTS:
            raise TooLargeError(
                f"PyBullet takes at most {MAX_JOINTS} joints, and {robot.name!r} has "
                f"{len(robot.joint_names)}. Lock some, or use the simulator mujoco or builtin."
            )
        if gui:
            require_display()
        self.dt, self._joints = dt, body_order(robot)  # PyBullet too numbers links depth first.
        masses = [PrincipalInertia.of(body) for body in robot.tree.bodies]
        axes = [_sensed_axis(robot, i, masses[i]) for i in self._joints]
        self._measured = _projection(axes)
        # q, qd and the wrenches. Packing is far quicker than NumPy's own conversion of tuples.
        self._readings = np.zeros(8 * len(axes))
        self._q, self._qd, self._wrenches = np.split(self._readings, [len(axes), 2 * len(axes)])
        self._pack = partial(struct.Struct(f"{8 * len(axes)}d").pack_into, self._readings.data, 0)
        self._server = _Server(robot, masses, gui=False)
        _prepare(self._server, robot, masses, dt)
        self._window = _Server(robot, masses, gui=True) if gui else None
        self._pacer = Pacer(dt, self._draw) if gui else None

    def reset(self, state: JointState) -> None:
        state = own_copy(state, len(self._joints))
        for joint, q, qd in zip(self._joints, *state, strict=True):
            self._server.call("resetJointState", _BODY, joint, q, qd)
        self._q[:], self._qd[:], self._wrenches[:] = *state, 0

    def read(self) -> JointState:
        return tuple.__new__(JointState, (self._q.copy(), self._qd.copy()))  # Skips a Python call.

    def step(self, tau: Array) -> None:
        bullet, client, joints = self._server.bullet, self._server.number, self._joints
        # A torque lasts for one step only.
        bullet.setJointMotorControlArray(
            _BODY,
            joints,
            bullet.TORQUE_CONTROL,
            forces=np.asarray(tau).tolist(),
            physicsClientId=client,
        )
        bullet.stepSimulation(client)
        q, qd, wrenches, _ = zip(*bullet.getJointStates(_BODY, joints, client))  # noqa: B905
        self._pack(*q, *qd, *chain(*wrenches))
        if self._pacer:
            self._pacer.tick()

    def measured_torque(self) -> Array:
        """The "applied torque" that PyBullet reports is zero in torque mode."""
        return self._measured(self._wrenches)

    def close(self) -> None:
        for server in filter(None, (self._server, self._window)):
            server.close()

    def _draw(self) -> None:
        assert self._window
        try:
            self._window.call(
                "resetJointStatesMultiDof", _BODY, self._joints, self._q[:, None].tolist()
            )
        except self._window.bullet.error:
            raise window_closed("PyBullet") from None


class _Server:
    """A physics server of its own, with the robot loaded."""

    def __init__(self, robot: Robot, masses: list[PrincipalInertia], gui: bool) -> None:
        with tempfile.TemporaryDirectory() as folder, _silenced():
            file = Path(folder, "robot.urdf")
            file.write_text(urdf_text(_one_link_a_body(robot, masses, gui)), encoding="utf-8")
            self.bullet = bullet = import_extra("pybullet", "pybullet")
            self.number: int = bullet.connect(bullet.GUI if gui else bullet.DIRECT)
            if gui:
                for panel in ("GUI", "SHADOWS", "MOUSE_PICKING"):
                    self.call("configureDebugVisualizer", getattr(bullet, f"COV_ENABLE_{panel}"), 0)
                self.call("resetDebugVisualizerCamera", 1.1 * size_of(robot), 45, -20, [0, 0, 0])
            flags = bullet.URDF_USE_INERTIA_FROM_FILE
            self.call("loadURDF", str(file), useFixedBase=True, flags=flags)

    def call(self, function: str, *arguments: Any, **options: Any) -> Any:
        return getattr(self.bullet, function)(*arguments, **options, physicsClientId=self.number)

    def close(self) -> None:
        number, self.number = self.number, -1  # PyBullet gives the number to the next server.
        if number >= 0 and self.bullet.isConnected(number):
            with _silenced():
                self.bullet.disconnect(number)


def _prepare(server: _Server, robot: Robot, masses: list[PrincipalInertia], dt: float) -> None:
    server.call("setGravity", *robot.gravity)
    # Nothing is left for the constraint solver to do.
    server.call("setPhysicsEngineParameter", fixedTimeStep=dt, numSolverIterations=1)
    undamped = {"linearDamping": 0, "angularDamping": 0, "maxJointVelocity": 1e30}
    server.call("changeDynamics", _BODY, BASE, **undamped)
    for i, mass in enumerate(masses):
        # The file's reader would zero an inertia that breaks the triangle inequality.
        server.call("changeDynamics", _BODY, i, localInertiaDiagonal=mass.moments.tolist())
        server.call("setJointMotorControl2", _BODY, i, server.bullet.VELOCITY_CONTROL, force=0)
        server.call("enableJointForceTorqueSensor", _BODY, i)


def _one_link_a_body(robot: Robot, masses: list[PrincipalInertia], gui: bool) -> Robot:
    """Return the robot with plain names, no fixed joints, no end stops and nothing to collide."""

    def visuals(i: int) -> tuple[Shape, ...]:
        shapes = looks(robot, i, {".stl", ".obj", ".dae"}) if gui else []
        return tuple(shape.replace(uri=shape.path) for shape in shapes)

    links = [Link(name=f"body{BASE}", inertial=Inertial(mass=1), visuals=visuals(BASE))]
    joints = []
    for i, (body, mass) in enumerate(zip(robot.tree.bodies, masses, strict=True)):
        centre = Pose.from_matrix(mass.X_BC)
        inertial = Inertial(
            mass=mass.mass, com=centre.xyz, rpy=centre.rpy, inertia=(1, 0, 0, 1, 0, 1)
        )
        links.append(Link(name=f"body{i}", inertial=inertial, visuals=visuals(i)))
        joints.append(
            Joint(
                name=f"joint{i}",
                type=JointType.CONTINUOUS if body.joint.turns else JointType.PRISMATIC,
                parent=f"body{body.parent}",
                child=f"body{i}",
                origin=Pose.from_matrix(body.home()),
                axis=body.joint.axis,
            )
        )
    return Robot(links=tuple(links), joints=tuple(joints))


def _sensed_axis(robot: Robot, i: int, mass: PrincipalInertia) -> Array:
    """Return the joint's motion in the sensor's frame, which is the body's principal one.

    Its product with the sensor's force and moment is the joint's torque.
    """
    joint, R_CB, p_BC = robot.tree.bodies[i].joint, mass.X_BC[:3, :3].T, mass.X_BC[:3, 3]
    axis = np.array(joint.axis)
    linear, angular = (np.cross(axis, p_BC), axis) if joint.turns else (axis, np.zeros(3))
    return np.concatenate([R_CB @ linear, R_CB @ angular])


def _projection(axes: list[Array]) -> Callable[..., Array]:
    """Return a kernel from all the sensors' wrenches to the torques. It is quicker than `dot`."""

    def torques(wrenches: list[Term]) -> list[Term]:
        products = list(map(operator.mul, np.ravel(axes).tolist(), wrenches))
        return [sum(products[i : i + 6]) for i in range(0, len(products), 6)]

    return compile_function(trace("measured", torques, wrenches=6 * len(axes)))


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
    """Discard what C code prints, which would corrupt `--json`."""
    libc = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
    libc.fflush(None)
    with Path(os.devnull).open("wb") as sink:
        kept = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
        try:
            for descriptor in kept:
                os.dup2(sink.fileno(), descriptor)
            yield
        finally:
            libc.fflush(None)
            for descriptor, copy in kept.items():
                os.dup2(copy, descriptor)
                os.close(copy)
