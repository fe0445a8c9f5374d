"""The stock UR5, from the figures read off a real copy, and a gripper with a closed loop."""

import numpy as np

from .objects import (
    ARMATURE,
    CONTROL,
    DUMMY,
    FORCE_SENSOR,
    JOINT,
    KINEMATIC,
    LINK_TYPE,
    POSITION,
    RESPONDABLE,
    SHAPE,
    SPHERICAL,
    STATIC,
    pose,
)

BASE_HEIGHT = 0.01465
# Each joint in the previous joint's moved frame (the first in the world): position, turn about y.
JOINTS = [
    ((0, 0, 0.02315), 0),
    ((-0.0703, 0, 0.06605), -90),
    ((0.4251, 0, 0), 0),
    ((0.39215, 0, 0), 0),
    ((0.045575, 0, 0.0397), 90),
    ((0.014425, 0, 0.049175), -90),
]
# The rest is in each joint's own moved frame. A shape's frame is not its joint's.
SHAPES = [
    ((-0.007178, 0.000095, 0.070381), 0),
    ((0.212550, -0.000115, 0.064235), 90),
    ((0.186773, 0.000016, -0.057847), 90),
    ((-0.007501, -0.000045, 0.032830), 90),
    ((0.003601, 0.000045, 0.042305), 0),
    ((0, 0, 0.076675), 0),
]
MASSES = [2.5, 5.7, 3.9, 2.5, 2.5, 0.7]
CENTRES = [
    (-0.012312, 0.000048, 0.066405),
    (0.215595, -0.000035, 0.063573),
    (0.192773, 0.000015, -0.050153),
    (-0.005517, -0.000003, 0.030943),
    (0.002100, 0.000002, 0.040669),
    (0, 0, 0.076675),
]
INERTIAS = [  # xx, yy, zz, xy, xz, yz
    (0.095492, 0.106730, 0.098181, 0.000090, 0.002449, -0.000079),
    (0.067345, 0.633251, 0.625733, -0.000177, 0.005264, -0.000009),
    (0.035598, 0.460607, 0.459256, -0.000021, 0.027671, -0.000002),
    (0.087106, 0.114665, 0.100170, -0.000018, 0.002090, -0.000003),
    (0.081792, 0.117396, 0.104151, -0.000016, -0.000732, 0.000004),
    (0.005841, 0.005841, 0.010055, 0, 0, 0),
]
VISIBLE_MASSES = [2, 3, 8, 4.194444, 3, 4, 1.129362]  # static shapes: physics ignores these


def add_ur5(scene):
    """Add the arm, making its objects in the order that gives the real model's handles."""

    def visible(i, link):
        scene.add(SHAPE, f"link{i + 1}_visible", link, mass=float(VISIBLE_MASSES[i]))

    base = link = scene.add(SHAPE, "UR5", local=pose((0, 0, BASE_HEIGHT)), model_property=0)
    base.ints |= {RESPONDABLE: 1, KINEMATIC: 1}
    for i in range(6):
        if i < 5:
            visible(i, link)
        link = _add_link(scene, i, _add_joint(scene, i, link))
    visible(6, link)
    scene.add(FORCE_SENSOR, "connection", link, local=pose((0, 0, 0.0127)))
    visible(5, link.parent.parent)
    return base


def _add_joint(scene, i, link):
    local = np.linalg.inv(link.local) @ pose(*JOINTS[i])
    limits = {"cyclic": False, "interval": (-2 * np.pi, 4 * np.pi)}
    joint = scene.add(JOINT, "joint", link, local=local, target_force=200.0, **limits)
    joint.ints[CONTROL] = POSITION
    joint.floats[ARMATURE] = 0.1
    return joint


def _add_link(scene, i, joint):
    xx, yy, zz, xy, xz, yz = INERTIAS[i]
    link = scene.add(SHAPE, "link", joint, local=pose(*SHAPES[i]), mass=MASSES[i])
    R, p = link.local[:3, :3], link.local[:3, 3]
    link.com = R.T @ (CENTRES[i] - p)
    link.inertia_per_kg = R.T @ [[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]] @ R / link.mass
    link.ints |= {STATIC: 0, RESPONDABLE: int(i < 5)}
    link.radius, link.mask = 0.05, 1
    return link


def add_floor(scene):
    floor = scene.add(SHAPE, "Floor", radius=np.inf)
    floor.ints[RESPONDABLE] = 1
    return floor


def add_box(scene, alias, parent, mass, position):
    box = scene.add(SHAPE, alias, parent, mass=mass, local=pose(position))
    box.ints[STATIC] = 0
    box.inertia_per_kg = np.diag([0.002, 0.003, 0.004])
    return box


def add_gripper(scene, sensor):
    """Add 1.3 kg: a palm, and two fingers that a ball joint and linked dummies tie in a loop."""
    palm = add_box(scene, "RG2", sensor, 1.0, (0, 0, 0.05))
    tips = []
    for side, y in [("left", 0.03), ("right", -0.03)]:
        hinge = scene.add(JOINT, f"{side}Joint", palm, local=pose((0, y, 0.04), 90))
        hinge.ints[CONTROL], hinge.position, hinge.target_force = POSITION, 10 * y, 20.0
        tips.append(add_box(scene, f"{side}Finger", hinge, 0.1, (-0.03, 0, 0)))
    ball = scene.add(JOINT, "ball", tips[0], subtype=SPHERICAL)
    rod = add_box(scene, "rod", ball, 0.1, (0, -0.02, 0))
    a, b = scene.add(DUMMY, "closureA", rod), scene.add(DUMMY, "closureB", tips[1])
    a.linked, b.linked = b.handle, a.handle
    a.ints[LINK_TYPE] = b.ints[LINK_TYPE] = 0
    return palm
