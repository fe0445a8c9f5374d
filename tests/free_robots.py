"""Robots with every type of joint, and Pinocchio as an oracle for them."""

import numpy as np
import pinocchio as pin

import taming
from taming.algebra.lie import z_along
from tests.robots import random_robot

KINDS = ["floating", "ball", "planar", "revolute", "prismatic"]


def mixed_robot(seed, joints=5):
    """A random tree. Its first joint cycles through the types with the seed, and so do the rest."""
    robot, rng = random_robot(seed, joints), np.random.default_rng(seed)
    moving = [joint for joint in robot.joints if joint.moves]
    kinds = {joint.name: KINDS[(seed + i) % len(KINDS)] for i, joint in enumerate(moving)}
    made = [joint.replace(type=kinds.get(joint.name, "fixed")) for joint in robot.joints]
    return robot.replace(joints=made, joint_order=[*map(str, rng.permutation([*kinds]))])


def random_state(robot, seed=0):
    """Return q, q̇ and q̈. With an odd seed, each quaternion is a pitch of exactly 90°."""
    rng = np.random.default_rng(seed)
    q = robot.space.random(rng)
    for part in robot.space.quaternion_joints if seed % 2 else ():
        q[part.quaternion] = [np.sqrt(0.5), 0, np.sqrt(0.5), 0]
    return q, *rng.normal(size=(2, robot.space.nv))


def _pinocchio_joints(joint):
    axis = np.array(joint.axis)
    if joint.type == "planar":
        x, y, z = z_along(axis)[:3, :3].T.copy()
        slide = pin.JointModelPrismaticUnaligned
        return [slide(x), slide(y), pin.JointModelRevoluteUnaligned(z)]
    several = {"floating": pin.JointModelFreeFlyer, "ball": pin.JointModelSpherical}
    if joint.type in several:
        return [several[joint.type]()]
    kind = pin.JointModelRevoluteUnaligned if joint.turns else pin.JointModelPrismaticUnaligned
    return [kind(axis)]


def pinocchio_model(robot):
    model, placed = pin.Model(), {robot.tree.base.links[0].name: (0, pin.SE3.Identity())}
    waiting = list(robot.joints)

    def add_children(link):
        for joint in (joint for joint in waiting if joint.parent == link):
            parent, X = placed[link]
            X = X * pin.SE3(joint.origin.matrix())
            for i, kind in enumerate(_pinocchio_joints(joint) if joint.moves else ()):
                parent = model.addJoint(parent, kind, X, f"{joint.name}{'+' * i}")
                X = pin.SE3.Identity()
            mass, placed[joint.child] = robot.link(joint.child).inertial, (parent, X)
            moments, axes = mass.principal()
            I = pin.Inertia(mass.mass, np.array(mass.com), axes @ np.diag(moments) @ axes.T)
            model.appendBodyToJoint(parent, I, X)
            model.addFrame(pin.Frame(joint.child, parent, X, pin.FrameType.BODY), False)
            add_children(joint.child)

    add_children(robot.tree.base.links[0].name)
    model.gravity.linear = np.array(robot.gravity)
    return model


class FreeOracle:
    """Pinocchio's model of a robot, with P such that its velocity is P q̇."""

    def __init__(self, robot, model=None):
        self.robot, self.model = robot, model or pinocchio_model(robot)
        self.data, self.P = self.model.createData(), np.zeros((self.model.nv, robot.space.nv))
        self._joints = {}
        for name in robot.joint_names:
            name_there = name if self.model.existJointName(name) else "root_joint"
            self._joints[name] = theirs = self.model.joints[self.model.getJointId(name_there)]
            ours = np.arange(robot.space.nv)[robot.space.velocities(name)]
            self.P[theirs.idx_v + np.arange(len(ours)), np.roll(ours, 3 * (len(ours) == 6))] = 1

    def q(self, q):
        found = pin.neutral(self.model)
        for name, theirs in self._joints.items():
            x = q[self.robot.space.positions(name)]
            if len(x) in (4, 7):
                x = [*x[:-4], *np.roll(x[-4:], -1)]
            elif theirs.nq == 2:
                x = [np.cos(x[0]), np.sin(x[0])]
            found[theirs.idx_q : theirs.idx_q + len(x)] = x
        return found

    def __call__(self, function, q, *rates):
        return function(self.model, self.data, self.q(q), *(self.P @ x for x in rates))

    def square(self, matrix):
        return self.P.T @ matrix @ self.P

    def inverse(self, q, qd, qdd):
        return self.P.T @ self(pin.rnea, q, qd, qdd)

    def mass_matrix(self, q):
        M = np.triu(self(pin.crba, q))
        return self.square(M + np.triu(M, 1).T)

    def frame(self, link):
        return self.model.getFrameId(link, pin.FrameType.BODY)

    def jacobian(self, q, link):
        where = self.frame(link), pin.LOCAL_WORLD_ALIGNED
        J = pin.computeFrameJacobian(self.model, self.data, self.q(q), *where)
        return np.roll(J, 3, axis=0) @ self.P


def by_differences(function, robot, q, h=1e-6):
    """Return the derivative of `function` by q along each velocity, as columns."""
    moves = h * np.eye(robot.space.nv)
    ends = [np.array([function(robot.space.integrate(q, s * v)) for v in moves]) for s in (1, -1)]
    return np.moveaxis(ends[0] - ends[1], 0, -1) / (2 * h)


def free_body(inertia=(1.0, 2.0, 3.0), mass=1.0, com=(0, 0, 0), gravity=(0, 0, -9.81)):
    xx, yy, zz = inertia
    inertial = {"mass": mass, "com": com, "inertia": (xx, 0, 0, yy, 0, zz)}
    body = taming.Link(name="body", inertial=inertial)
    return taming.Robot(links=[body], joints=[], gravity=gravity).with_floating_base()


def solid(kind, *size, friction=None):
    """A free body of 1 kg with one collision shape, and about the inertia of that solid."""
    r, length = size[0], size[-1]
    moments = {"sphere": [0.4 * r * r] * 3, "box": (np.sum(np.square(size)) - np.square(size)) / 12}
    robot = free_body(moments.get(kind, [r * r / 4 + length**2 / 12] * 2 + [r * r / 2]))
    shape = taming.Shape(type=kind, size=size, friction=friction)
    return robot.replace(links=[robot.links[0], robot.links[1].replace(collisions=[shape])])
