"""Scene objects and their poses."""

from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation

SHAPE, JOINT, DUMMY, FORCE_SENSOR, SCRIPT = 0, 1, 4, 12, 17
REVOLUTE, PRISMATIC, SPHERICAL = 10, 11, 12
KINEMATIC_MODE, DEPENDENT_MODE, DYNAMIC_MODE = 0, 4, 5
BULLET, ODE, NEWTON, MUJOCO = 0, 1, 3, 4

# Integer parameters of objects, and the values of a joint's control mode.
CONTROL, STATIC, RESPONDABLE, KINEMATIC, LINK_TYPE = 2039, 3003, 3004, 3030, 10000
FREE, FORCE, VELOCITY, POSITION = 0, 1, 4, 8
FRICTION_LOSS, DAMPING, ARMATURE = 40008, 40017, 40021
INITIAL_VELOCITY = (3000, 3001, 3002, 3020, 3021, 3022)


class ApiError(Exception):
    """What the server reports in an `err` reply."""


def pose(position=(0, 0, 0), about_y_deg=0):
    X = np.eye(4)
    X[:3, :3] = Rotation.from_euler("y", about_y_deg, degrees=True).as_matrix()
    X[:3, 3] = position
    return X


def from_twelve(numbers):
    return np.vstack([np.reshape(numbers, (3, 4)), [0, 0, 0, 1.0]])


def to_seven(X, scalar_first=False):
    turn = Rotation.from_matrix(X[:3, :3]).as_quat(canonical=True, scalar_first=scalar_first)
    return [*X[:3, 3].tolist(), *turn.tolist()]


def wrapped(angle):
    return (angle + np.pi) % (2 * np.pi) - np.pi if abs(angle) > np.pi else angle


@dataclass(eq=False)
class Object:
    """One class for every type of object; each type uses its own few fields."""

    handle: int
    type: int
    alias: str
    parent: "Object | None" = None
    local: np.ndarray = field(default_factory=pose)  # in the parent's moved frame
    ints: dict = field(default_factory=dict)
    floats: dict = field(default_factory=dict)
    model_property: int = 0xF000  # "not a model"

    data: dict = field(default_factory=dict)  # custom data, by tag

    radius: float = 0.0  # It collides as a ball, or as the floor if this is infinite.
    mask: int = 0  # Shapes that share one other than 0 pass through each other.
    mass: float = 1.0
    com: np.ndarray = field(default_factory=lambda: np.zeros(3))
    inertia_per_kg: np.ndarray = field(default_factory=lambda: 0.02 * np.eye(3))

    subtype: int = REVOLUTE
    mode: int = DYNAMIC_MODE
    cyclic: bool = True
    interval: tuple = (-np.pi, 2 * np.pi)  # minimum and range
    position: float = 0.0
    target_force: float = 2.5  # both the limit of position mode and the command of force mode
    target_velocity: float = 0.0
    target_position: float = 0.0
    seeks_target: bool = False  # in kinematic mode; it lasts until the next start

    linked: int = -1
    text: str = ""

    @property
    def is_dynamic_shape(self):
        return self.type == SHAPE and not self.ints[STATIC]

    def set_target_velocity(self, velocity):
        self.target_velocity = velocity
        if velocity * self.target_force < 0:
            self.target_force *= -1

    def set_target_position(self, q):
        self.target_position = float(wrapped(q) if self.cyclic else q)

    def set_control(self, control):
        """A new control mode brings a target velocity of its own."""
        if control != self.ints[CONTROL] and control in (FORCE, VELOCITY):
            usual = 0.1 if self.subtype == PRISMATIC else np.pi / 2
            self.set_target_velocity(1000.0 if control == FORCE else usual)
        self.ints[CONTROL] = control

    def motion(self):
        X = np.eye(4)
        if self.type == JOINT and self.subtype == REVOLUTE:
            c, s = np.cos(self.position), np.sin(self.position)
            X[:2, :2] = [[c, -s], [s, c]]
        elif self.type == JOINT and self.subtype == PRISMATIC:
            X[2, 3] = self.position
        return X

    def parent_frame(self):
        return np.eye(4) if self.parent is None else self.parent.world() @ self.parent.motion()

    def world(self):
        """Return the pose in the world, which leaves out a joint's own motion."""
        return self.parent_frame() @ self.local

    def ancestors(self):
        return [] if self.parent is None else [self.parent, *self.parent.ancestors()]
