"""PyBullet, with each of its defaults that would change the robot switched off."""

import contextlib
import ctypes
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from taming.adapters.formats.urdf_writer import urdf_text
from taming.adapters.simulators.base import Simulator
from taming.adapters.simulators.bodies import Mass, body_order, looks, reach
from taming.adapters.simulators.window import Pacer, require_display, window_closed
from taming.errors import TooLargeError, import_extra
from taming.model.joint import Joint, JointType
from taming.model.link import Inertial, Link, Shape
from taming.model.pose import Array, Pose
from taming.model.robot import Robot
from taming.model.state import JointState
from taming.model.tree import BASE

MAX_JOINTS = 120  # Its commands have room for 128 numbers, of which the base takes 7.


class PyBulletEngine(Simulator):
    """Each has a physics server of its own. The joints' reaction sensors measure the torque."""

    name = "pybullet"

    def __init__(self, robot: Robot, dt: float, gui: bool = False) -> None:
        if len(robot.joint_names) > MAX_JOINTS:
            raise TooLargeError(
                f"PyBullet takes at most {MAX_JOINTS} joints, and {robot.name!r} has "
                f"{len(robot.joint_names)}. Lock some, or use the simulator mujoco or builtin."
            )
        if gui:
            require_display()
        self.dt, self._pacer = dt, Pacer(dt) if gui else None
        self._joints = body_order(robot)  # PyBullet too numbers links depth first.
        masses = [Mass.of(body) for body in robot.tree.bodies]
        self._axes = np.array([_sensed_axis(robot, i, masses[i]) for i in self._joints])
        with _silenced():
            self._bullet = import_extra("pybullet", "pybullet")
            self._client: int = self._bullet.connect(
                self._bullet.GUI if gui else self._bullet.DIRECT
            )
            self._load(robot, masses, gui)
        self.reset(JointState(*np.zeros((2, len(self._joints)))))

    def reset(self, state: JointState) -> None:
        for joint, q, qd in zip(self._joints, *state, strict=True):
            self._call("resetJointState", self._body, joint, q, qd)
        self._states = self._call("getJointStates", self._body, self._joints)
        self._stepped = False

    def read(self) -> JointState:
        q, qd, _, _ = zip(*self._states, strict=True)
        return JointState(np.array(q), np.array(qd))

    def step(self, tau: Array) -> None:
        bullet, body, joints, client = self._bullet, self._body, self._joints, self._client
        try:
            # A torque lasts for one step only.
            bullet.setJointMotorControlArray(
                body, joints, bullet.TORQUE_CONTROL, forces=tau.tolist(), physicsClientId=client
            )
            bullet.stepSimulation(client)
            self._states = bullet.getJointStates(body, joints, client)
        except bullet.error:
            if self._pacer and not bullet.isConnected(client):
                raise window_closed("PyBullet") from None
            raise
        self._stepped = True
        if self._pacer:
            self._pacer.tick()

    def measured_torque(self) -> Array:
        """The "applied torque" that PyBullet reports is zero in torque mode."""
        if not self._stepped:
            return np.zeros(len(self._joints))
        felt: Array = np.vecdot(self._axes, [state[2] for state in self._states])
        return felt

    def close(self) -> None:
        # PyBullet gives a closed server's number to the next one.
        client, self._client = self._client, -1
        if client >= 0 and self._bullet.isConnected(client):
            with _silenced():
                self._bullet.disconnect(client)

    def _call(self, function: str, *arguments: Any, **options: Any) -> Any:
        return getattr(self._bullet, function)(*arguments, **options, physicsClientId=self._client)

    def _load(self, robot: Robot, masses: list[Mass], gui: bool) -> None:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "robot.urdf")
            file.write_text(urdf_text(_one_link_a_body(robot, masses, gui)), encoding="utf-8")
            flags = self._bullet.URDF_USE_INERTIA_FROM_FILE
            self._body = self._call("loadURDF", str(file), useFixedBase=True, flags=flags)
        self._call("setGravity", *robot.gravity)
        self._call("setTimeStep", self.dt)
        undamped = {"linearDamping": 0, "angularDamping": 0, "maxJointVelocity": 1e30}
        self._call("changeDynamics", self._body, BASE, **undamped)
        for i, mass in enumerate(masses):
            # The file's reader would zero an inertia that breaks the triangle inequality.
            self._call("changeDynamics", self._body, i, localInertiaDiagonal=mass.moments.tolist())
            self._call(
                "setJointMotorControl2", self._body, i, self._bullet.VELOCITY_CONTROL, force=0
            )
            self._call("enableJointForceTorqueSensor", self._body, i)
        if gui:
            self._call("configureDebugVisualizer", self._bullet.COV_ENABLE_GUI, 0)
            self._call("resetDebugVisualizerCamera", 1.3 * reach(robot), 45, -20, [0, 0, 0])


def _one_link_a_body(robot: Robot, masses: list[Mass], gui: bool) -> Robot:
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


def _sensed_axis(robot: Robot, i: int, mass: Mass) -> Array:
    """Return the joint's motion in the sensor's frame, which is the body's principal one.

    Its product with the sensor's force and moment is the joint's torque.
    """
    joint, R_CB, p_BC = robot.tree.bodies[i].joint, mass.X_BC[:3, :3].T, mass.X_BC[:3, 3]
    axis = np.array(joint.axis)
    linear, angular = (np.cross(axis, p_BC), axis) if joint.turns else (axis, np.zeros(3))
    return np.concatenate([R_CB @ linear, R_CB @ angular])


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
