"""From a `Robot` to a tree of scene objects, which last as long as the session."""

import math

import numpy as np

from taming.adapters.simulators.coppeliasim import api
from taming.adapters.simulators.coppeliasim.api import Control, JointKind
from taming.adapters.simulators.coppeliasim.reader import SceneRobot
from taming.adapters.simulators.coppeliasim.session import Session
from taming.algebra.lie import z_along
from taming.algebra.spatial import symmetric
from taming.errors import ModelError
from taming.model.joint import Joint
from taming.model.link import Inertial
from taming.model.robot import Robot
from taming.model.tree import BASE, Body
from taming.support.arguments import Array

LIGHTEST, HEAVIEST = 1e-7, 1e5  # [kg] CoppeliaSim clamps a shape's mass to these, in silence.
FAR = 500.0  # [m] A sliding joint must have end stops, at most twice this apart.


def _refuse_inexpressible(robot: Robot) -> None:
    for body in robot.tree.bodies:
        if not LIGHTEST <= (mass := body.inertia().mass) <= HEAVIEST:
            raise ModelError(
                f"CoppeliaSim cannot simulate {robot.name!r}: link {body.joint.child!r} weighs "
                f"{mass:g} kg, and each moving body needs from {LIGHTEST:g} to {HEAVIEST:g} kg. "
                "Give it a mass, or use another simulator.",
                ("link", body.joint.child),
            )


def build_robot(session: Session, robot: Robot) -> SceneRobot:
    """Make a joint and one shape for each rigid body. The shapes collide with nothing."""
    _refuse_inexpressible(robot)
    base = session.create("createPrimitiveShape", api.CUBOID, [0.06, 0.06, 0.02], 0)
    session.call("setObjectAlias", base, robot.name)
    session.call("setObjectMatrix", base, _twelve(np.eye(4)), api.WORLD)
    session.call("setModelProperty", base, 0)
    _set_static(session, base, True)
    shapes: dict[int, tuple[int, Array]] = {BASE: (base, np.eye(4))}
    joints = {}
    for i, body in enumerate(robot.tree.bodies):
        # B is the body's frame, J the joint's, which moves on its own z, and S the shape's.
        parent, X_SP = shapes[body.parent]
        X_BJ, X_BS = z_along(body.joint.axis), _shape_frame(body)
        joint = joints[body.joint.name] = _add_joint(session, body.joint)
        _place(session, joint, parent, X_SP @ body.home() @ X_BJ)
        shape = _add_shape(session, body, X_BS)
        _place(session, shape, joint, X_BJ.T @ X_BS)
        shapes[i] = shape, np.linalg.inv(X_BS).astype(np.float64)
    return SceneRobot(robot, base, [joints[name] for name in robot.joint_names])


def _twelve(X: Array) -> list[float]:
    return [float(x) for x in X[:3].flat]


def _place(session: Session, handle: int, parent: int, X: Array) -> None:
    session.call("setObjectParent", handle, parent, True)
    session.call("setObjectMatrix", handle, _twelve(X), parent)


def _set_static(session: Session, shape: int, static: bool) -> None:
    session.call("setObjectInt32Param", shape, api.STATIC, int(static))
    session.call("setObjectInt32Param", shape, api.RESPONDABLE, 0)


def _add_joint(session: Session, joint: Joint) -> int:
    kind = JointKind.REVOLUTE if joint.turns else JointKind.PRISMATIC
    handle = session.create("createJoint", int(kind), api.DYNAMIC_MODE, 0)
    session.call("setObjectAlias", handle, joint.name)
    if not joint.turns:
        session.call("setJointInterval", handle, False, [-FAR, 2 * FAR])
    if joint.limits.effort:
        session.call("setObjectInt32Param", handle, api.CONTROL_MODE, int(Control.POSITION))
        session.call("setJointTargetForce", handle, joint.limits.effort)
    return handle


def _shape_frame(body: Body) -> Array:
    """Return the frame of a bar that runs from the joint through the centre of mass."""
    com = np.array(Inertial.from_spatial(body.inertia()).com, dtype=float)
    X_BS = z_along(com / math.hypot(*com)) if math.hypot(*com) > 1e-6 else np.eye(4)
    X_BS[:3, 3] = com
    return X_BS


def _add_shape(session: Session, body: Body, X_BS: Array) -> int:
    length = max(2 * math.hypot(*X_BS[:3, 3]), 0.04)
    shape = session.create("createPrimitiveShape", api.CUBOID, [0.04, 0.04, length], 0)
    session.call("setObjectAlias", shape, body.joint.child)
    _set_static(session, shape, False)
    inertial, R_BS = Inertial.from_spatial(body.inertia()), X_BS[:3, :3]
    I_S = R_BS.T @ np.array(symmetric(*inertial.inertia)) @ R_BS
    session.call("setShapeMass", shape, inertial.mass)  # First: it rescales the inertia.
    session.call("setShapeInertia", shape, I_S.ravel().tolist(), _twelve(np.eye(4)))
    return shape
