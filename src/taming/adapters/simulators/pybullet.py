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
from typing import Any, NamedTuple

import numpy as np

from taming.adapters.formats.urdf.writer import urdf_text
from taming.adapters.simulators.base import (
    PrincipalInertia,
    Simulator,
    link_inertias,
    own_copy,
    touching_shapes,
    visual_shapes,
)
from taming.adapters.simulators.pybullet_world import Contacts, add_world
from taming.adapters.simulators.window import Pacer, require_display, window_closed
from taming.algebra.graph import Term
from taming.algebra.graph.function import trace
from taming.compiler.kernel import compile_function
from taming.errors import TooLargeError, import_extra
from taming.kinematics.mechanism import body_order
from taming.model.joint import Joint, JointType, Limits
from taming.model.link import Inertial, Link, Shape
from taming.model.pose import Pose
from taming.model.robot import Robot
from taming.model.tree import BASE, Body
from taming.model.visuals import size_of
from taming.ports.connector import JointState
from taming.support.arguments import Array

MAX_JOINTS = 120  # Its commands have room for 128 numbers, of which the base takes 7.
_BODY = 0  # The robot is the first in its server.


class PyBulletEngine(Simulator):
    """The joints' reaction sensors measure the torque.

    A window is a second server that only shows the pose: one that also stepped would wait for
    the screen, and fall behind real time.
    """

    name = "pybullet"

    def __init__(self, robot: Robot, dt: float, gui: bool = False) -> None:
        if robot.space.nq > MAX_JOINTS:
            raise TooLargeError(
                f"PyBullet takes at most {MAX_JOINTS} joints, and {robot.name!r} has "
                f"{robot.space.nq}. Lock some, or use the simulator mujoco or builtin."
            )
        if gui:
            require_display()
        self.dt, self._space, order = dt, robot.space, body_order(robot)
        links = _link_numbers(robot)
        self._joints = [links[i] for i in order]
        masses = link_inertias(robot)
        axes = [_sensed_axis(robot, i, masses[links[i]]) for i in order]
        self._links = list(_links(robot, masses))
        self._measured = _projection(axes)
        # q, qd and the wrenches. Packing is far quicker than NumPy's own conversion of tuples.
        nq, readings = robot.space.nq, np.zeros(robot.space.nq + 7 * len(axes))
        self._q, self._qd, self._wrenches = np.split(readings, [nq, nq + len(axes)])
        self._q[:] = robot.space.neutral()
        self._pack = partial(struct.Struct(f"{len(readings)}d").pack_into, readings.data, 0)
        self._server = _Server(robot, masses, gui=False)
        _prepare(self._server, robot, masses, dt)
        self._contacts = robot.world and Contacts(self._server.call, robot, _BODY, links)
        self.remarks = self._contacts.remarks if self._contacts else ()
        self._window = _Server(robot, masses, gui=True) if gui else None
        self._pacer = Pacer(dt, self._draw) if gui else None

    def reset(self, state: JointState) -> None:
        self._q[:], self._qd[:], self._wrenches[:] = *own_copy(state, self._space), 0
        self._place(self._server)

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

    def contacts(self) -> Array:
        return self._contacts.read() if self._contacts else super().contacts()

    @property
    def engine(self) -> tuple[int, int]:
        return self._server.number, _BODY

    def close(self) -> None:
        for server in filter(None, (self._server, self._window)):
            server.close()

    def _place(self, server: "_Server") -> None:
        q = [(x.of_q @ self._q[x.q]).tolist() for x in self._links]
        qd = [(x.of_qd @ self._qd[x.qd]).tolist() for x in self._links]
        server.call("resetJointStatesMultiDof", _BODY, range(len(self._links)), q, qd)

    def _draw(self) -> None:
        assert self._window
        try:
            self._place(self._window)
        except self._window.bullet.error:
            raise window_closed("PyBullet") from None


class PyBulletBallEngine(PyBulletEngine):
    """The same for a robot with ball joints, which only PyBullet's slower calls can reach."""

    def step(self, tau: Array) -> None:
        server, mode = self._server, self._server.bullet.TORQUE_CONTROL
        for number, link in enumerate(self._links):
            force = (link.of_qd @ np.asarray(tau)[link.qd]).tolist()
            server.call("setJointMotorControlMultiDof", _BODY, number, mode, force=force)
        server.call("stepSimulation")
        readings = server.call("getJointStatesMultiDof", _BODY, range(len(self._links)))
        for (q, qd, wrench, _), link in zip(readings, self._links, strict=True):
            self._q[link.q], self._qd[link.qd] = q @ link.of_q, qd @ link.of_qd
            self._wrenches.reshape(-1, 6)[link.qd] = wrench
        if self._pacer:
            self._pacer.tick()


class _Server:
    """A physics server of its own, with the robot loaded."""

    def __init__(self, robot: Robot, masses: list[PrincipalInertia], gui: bool) -> None:
        with tempfile.TemporaryDirectory() as folder, _silenced():
            file = Path(folder, "robot.urdf")
            file.write_text(urdf_text(_one_link_per_body(robot, masses, gui)), encoding="utf-8")
            self.bullet = bullet = import_extra("pybullet", "pybullet")
            self.number: int = bullet.connect(bullet.GUI if gui else bullet.DIRECT)
            if gui:
                for panel in ("GUI", "SHADOWS", "MOUSE_PICKING"):
                    self.call("configureDebugVisualizer", getattr(bullet, f"COV_ENABLE_{panel}"), 0)
                self.call("resetDebugVisualizerCamera", 1.1 * size_of(robot), 45, -20, [0, 0, 0])
            flags = bullet.URDF_USE_INERTIA_FROM_FILE | bullet.URDF_USE_IMPLICIT_CYLINDER
            self.call("loadURDF", str(file), useFixedBase=True, flags=flags)
            if robot.world:
                add_world(bullet, self.call, robot.world)

    def call(self, function: str, *arguments: Any, **options: Any) -> Any:
        return getattr(self.bullet, function)(*arguments, **options, physicsClientId=self.number)

    def close(self) -> None:
        number, self.number = self.number, -1  # PyBullet gives the number to the next server.
        if number >= 0 and self.bullet.isConnected(number):
            with _silenced():
                self.bullet.disconnect(number)


def _prepare(server: _Server, robot: Robot, masses: list[PrincipalInertia], dt: float) -> None:
    server.call("setGravity", *robot.gravity)
    # Without a world, nothing is left for the constraint solver to do.
    server.call("setPhysicsEngineParameter", fixedTimeStep=dt, numSolverIterations=1)
    undamped = {"linearDamping": 0, "angularDamping": 0, "maxJointVelocity": 1e30}
    server.call("changeDynamics", _BODY, BASE, **undamped)
    for i, mass in enumerate(masses):
        # The file's reader would zero an inertia that breaks the triangle inequality.
        server.call("changeDynamics", _BODY, i, localInertiaDiagonal=mass.moments.tolist())
        if server.call("getJointInfo", _BODY, i)[2] == server.bullet.JOINT_SPHERICAL:
            off = {"targetPosition": [0, 0, 0, 1], "force": [0, 0, 0]}
            server.call(
                "setJointMotorControlMultiDof", _BODY, i, server.bullet.POSITION_CONTROL, **off
            )
        else:
            server.call("setJointMotorControl2", _BODY, i, server.bullet.VELOCITY_CONTROL, force=0)
        server.call("enableJointForceTorqueSensor", _BODY, i)


def _one_link_per_body(robot: Robot, masses: list[PrincipalInertia], gui: bool) -> Robot:
    """Return the robot with plain names and no fixed joints. Only a world gives it limits."""

    def visuals(i: int) -> tuple[Shape, ...]:
        shapes = visual_shapes(robot, i, {".stl", ".obj", ".dae"}) if gui else []
        return tuple(shape.replace(uri=shape.path) for shape in shapes)

    links = [Link(name=f"body{BASE}", inertial=Inertial(mass=1), visuals=visuals(BASE))]
    joints, numbers, touching = [], _link_numbers(robot), list(touching_shapes(robot))
    for i, (body, mass) in enumerate(zip(_first_bodies(robot), masses, strict=True)):
        limits = body.joint.limits if robot.world and robot.world.end_stops else Limits()
        hinge = JointType.CONTINUOUS if limits.lower is limits.upper is None else JointType.REVOLUTE
        kind = hinge if body.joint.turns else JointType.PRISMATIC
        shapes = tuple(shape for _, k, shape in touching if k in body.run)
        centre = Pose.from_matrix(mass.X_BC)
        inertial = Inertial(
            mass=mass.mass, com=centre.xyz, rpy=centre.rpy, inertia=(1, 0, 0, 1, 0, 1)
        )
        links.append(
            Link(
                name=f"body{i}", inertial=inertial, visuals=visuals(body.run[-1]), collisions=shapes
            )
        )
        joints.append(
            Joint(
                name=f"joint{i}",
                type=JointType.BALL if body.whole.has_quaternion else kind,
                parent=f"body{numbers[body.parent]}",
                child=f"body{i}",
                origin=Pose.from_matrix(body.home()),
                axis=body.joint.axis,
                limits=Limits(lower=limits.lower, upper=limits.upper),
            )
        )
    return Robot(links=tuple(links), joints=tuple(joints))


def _first_bodies(robot: Robot) -> list[Body]:
    """Return the first body of each moving joint. Only a ball has more than one."""
    return [body for i, body in enumerate(robot.tree.bodies) if i == body.run.start]


class _LinkState(NamedTuple):
    """A link's slices of q and q̇, and the orthogonal matrices from those to PyBullet's numbers."""

    q: slice
    qd: slice
    of_q: Array
    of_qd: Array


def _links(robot: Robot, masses: list[PrincipalInertia]) -> Iterator[_LinkState]:
    """PyBullet states a ball joint along the link's principal axes, with the scalar part last."""
    space = robot.space
    for body, mass in zip(_first_bodies(robot), masses, strict=True):
        ((v, _),) = body.coupling
        if body.whole.has_quaternion:
            R_CB, of_q = mass.X_BC[:3, :3].T, np.zeros((4, 4))
            of_q[:3, 1:], of_q[3, 0] = R_CB, 1.0
            yield _LinkState(space.positions(body.whole.name), slice(v, v + 3), of_q, R_CB)
        else:
            q = space.flat_entries[v]
            yield _LinkState(slice(q, q + 1), slice(v, v + 1), np.eye(1), np.eye(1))


def _link_numbers(robot: Robot) -> dict[int, int]:
    """Return PyBullet's link for each body. It too numbers depth first, but a ball is one link."""
    runs = dict.fromkeys(body.run for body in robot.tree.bodies)
    return {BASE: BASE} | {i: number for number, run in enumerate(runs) for i in run}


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
