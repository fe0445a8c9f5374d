"""Legged robots on the ground, and the same in MuJoCo with its own joints, servos and contact."""

import mujoco
import numpy as np

import taming
from taming.algebra.lie import homogeneous
from taming.model.link import Inertial
from tests.robots import example_robot, load_quietly


def _standing(file, feet, shape, bent, servo):
    robot = load_quietly(example_robot(file))
    links = [x.replace(collisions=[shape] * (x.name in feet)) for x in robot.links]
    joints = [x.replace(mimic=None) for x in robot.joints]
    robot = robot.replace(links=links, joints=joints).with_floating_base()
    pose = {
        name: (angle,) for name in robot.joint_names for part, angle in bent.items() if part in name
    }
    robot, world = (
        robot.replace(keyframes={"home": pose}),
        taming.World([taming.Plane()], touching=feet),
    )
    height = -robot.compile().clearance(robot.home, world, between_links=False)
    pose["floating_base"] = (0, 0, height, 1, 0, 0, 0)
    return robot.replace(keyframes={"home": pose}), world, servo


def go2():
    feet = [f"{leg}_foot" for leg in ("FL", "FR", "RL", "RR")]
    ball, bent = taming.Shape(type="sphere", size=(0.022,)), {"thigh": 0.9, "calf": -1.8}
    return _standing("go2_description/urdf/go2.urdf", feet, ball, bent, taming.Servo(60, 2))


def humanoid():
    feet = ["left_sole_link", "right_sole_link"]
    sole = taming.Shape(type="box", size=(0.21, 0.13, 0.02), origin=(0, 0, 0.01))
    bent = {
        f"leg_{side}_{k}": x
        for side in ("left", "right")
        for k, x in ((3, -0.4), (4, 0.8), (5, -0.4))
    }
    robot, world, servo = _standing(
        "talos_data/robots/talos_reduced.urdf", feet, sole, bent, taming.Servo(600, 20)
    )
    return robot.with_drives(rotor_inertia=0.1), world, servo


def _placed(X):
    turn = np.empty(4)
    mujoco.mju_mat2Quat(turn, X[:3, :3].flatten())
    return {"pos": X[:3, 3], "quat": turn}


def in_mujoco(robot, world, servo, dt):
    """Return MuJoCo's model of a robot whose first joint floats, on a plane."""
    spec, (ground,) = mujoco.MjSpec(), world.shapes
    spec.compiler.degree, spec.compiler.balanceinertia, spec.option.timestep = False, True, dt
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    friction = [ground.friction, 0, 0]
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], friction=friction)
    made = {-1: spec.worldbody}
    for i, body in list(enumerate(robot.tree.bodies))[5:]:
        own = made[i] = made.get(body.parent, spec.worldbody).add_body(**_placed(body.home()))
        inertial, frames = Inertial.from_spatial(body.inertia()), body.frames()
        own.explicitinertial, own.mass, own.ipos = True, inertial.mass, inertial.com
        own.fullinertia = np.array(inertial.inertia)[[0, 3, 5, 1, 2, 4]]
        for link in body.links:
            for shape in link.collisions:
                X = homogeneous(frames[link.name]) @ shape.origin.matrix()
                size = np.resize(shape.size, 3) / (2 if shape.type == "box" else 1)
                kind = getattr(mujoco.mjtGeom, f"mjGEOM_{shape.type.name}")
                own.add_geom(type=kind, size=size, friction=friction, conaffinity=0, **_placed(X))
        if i == 5:
            own.add_freejoint()
            continue
        joint, limits = body.joint, body.joint.limits
        ends, armature = (limits.lower, limits.upper), joint.drive.rotor_inertia
        own.add_joint(name=joint.name, axis=joint.axis, range=ends, armature=armature)
        motor = spec.add_actuator(target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        motor.biastype, motor.forcerange = (
            mujoco.mjtBias.mjBIAS_AFFINE,
            [-limits.effort, limits.effort],
        )
        motor.gainprm[0], motor.biasprm[1:3] = servo.kp, [-servo.kp, -servo.kd]
    return spec.compile()
