"""Passive joints and floating joints, on a simulator that has neither."""

import itertools
from typing import Any

import numpy as np

from taming.adapters.simulators.base import Simulator, own_copy
from taming.algebra import quaternions
from taming.algebra.spatial import EYE
from taming.control.loop.record import Collision
from taming.model.edits import unused
from taming.model.joint import Joint, JointType
from taming.model.joint_values import spread_over_velocities
from taming.model.link import Link
from taming.model.pose import Pose
from taming.model.robot import Robot
from taming.ports.connector import JointState
from taming.support.arguments import Array, states


class Wrapper(Simulator):
    """A simulator that stands in front of another."""

    def __init__(self, inner: Simulator) -> None:
        self.name, self.dt, self.remarks, self._inner = inner.name, inner.dt, inner.remarks, inner

    def collisions(self) -> list[Collision]:
        return self._inner.collisions()

    def contacts(self) -> Array:
        return self._inner.contacts()

    @property
    def engine(self) -> Any:
        return self._inner.engine

    def close(self) -> None:
        self._inner.close()


class PassiveJoints(Wrapper):
    """Takes a torque for each actuated joint, where `inner` takes one for each velocity."""

    def __init__(self, robot: Robot, inner: Simulator) -> None:
        super().__init__(inner)
        self._robot = robot

    def reset(self, state: JointState) -> None:
        self._inner.reset(state)

    def read(self) -> JointState:
        return self._inner.read()

    def step(self, tau: Array) -> None:
        self.step_under_load(tau, 0.0)

    def step_under_load(self, tau: Array, load: Array | float) -> None:
        """Step with a generalized force added, which has an entry for each velocity."""
        u = states(tau, "tau, with an entry for each actuated joint,", len(self._robot.actuated))
        self._inner.step(spread_over_velocities(self._robot, u) + load)

    def measured_torque(self) -> Array | None:
        measured = self._inner.measured_torque()
        return None if measured is None else measured[self._robot.actuated_entries]


def with_sliders(robot: Robot) -> Robot:
    """Return the robot with three sliders and a ball in place of each floating joint. q stays."""
    links, joints, order = list(robot.links), [], {name: [name] for name in robot.joint_names}
    taken = {link.name for link in robot.links} | {joint.name for joint in robot.joints}
    for joint in robot.joints:
        if joint.type is not JointType.FLOATING:
            joints.append(joint)
            continue
        names, parent = [unused(f"{joint.name}_{axis}", taken) for axis in "xyz"], joint.parent
        for name, axis, origin in zip(names, EYE, (joint.origin, Pose(), Pose()), strict=True):
            slider = Joint(name=name, type=JointType.PRISMATIC, parent=parent, child=name)
            joints.append(slider.replace(origin=origin, axis=axis))
            links.append(Link(name=name))
            parent = name
        joints.append(joint.replace(type=JointType.BALL, parent=parent, origin=Pose()))
        order[joint.name][:0] = names
    return robot.replace(
        links=links, joints=joints, joint_order=[*itertools.chain(*order.values())]
    )


class FloatingJoints(Wrapper):
    """The robot, on an engine that was given `with_sliders(robot)`.

    An engine's own free joint can only be a base. Sliders and a ball can be anywhere, and a step
    on them advances the linear velocity along the parent's axes, as `Plant` does.
    """

    def __init__(self, robot: Robot, inner: Simulator) -> None:
        super().__init__(inner)
        self._space = robot.space
        self._parts = [x for x in robot.space.quaternion_joints if x.floats]
        self._q = self._stepped_from = inner.read().q

    def reset(self, state: JointState) -> None:
        self._q, qd = own_copy(state, self._space)
        self._inner.reset(JointState(self._q, self._to_engine(self._q) @ qd))

    def read(self) -> JointState:
        q, qd = self._inner.read()
        return JointState(q, qd @ self._to_engine(q))

    def step(self, tau: Array) -> None:
        self._inner.step(self._to_engine(self._q) @ tau)
        self._stepped_from, self._q = self._q, self._inner.read().q

    def measured_torque(self) -> Array | None:
        measured = self._inner.measured_torque()
        return None if measured is None else measured @ self._to_engine(self._stepped_from)

    def _to_engine(self, q: Array) -> Array:
        """Return the orthogonal matrix that takes (ω, v) to the sliders' rates, R v, and ω."""
        T = np.eye(self._space.nv)
        for part in self._parts:
            first, second = part.angular, part.linear
            T[first, first] = T[second, second] = 0
            T[first, second] = quaternions.to_rotation(q[part.quaternion].tolist())
            T[second, first] = EYE
        return T
