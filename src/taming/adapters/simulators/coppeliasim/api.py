"""The numbers of CoppeliaSim's API. Names changed between 4.6 and 4.10; the values did not."""

import enum

WORLD, ALL, SCENE = -1, -2, -12  # Handles
PATH = 2  # The option of getObjectAlias for a full path
STOPPED, PAUSED = 0, 8  # No other state is the same in every version.
CUBOID = 3
SIMULATION_SCRIPT = 1
DEPENDENT_MODE, DYNAMIC_MODE = 4, 5

# Parameters of the application and the scene.
VERSION, ENGINE = 1, 8  # Int32
TIME_STEP, PHYSICS_TIME_STEP = 1, 5  # Float
DYNAMICS_ON, REAL_TIME = 6, 25  # Bool
GRAVITY = 0  # Array
RESOURCES_FOLDER = 141  # String

BULLET, ODE = 0, 1
PHYSICS = {0: "bullet", 1: "ode", 2: "vortex", 3: "newton", 4: "mujoco"}  # The values of ENGINE

BULLET_ITERATIONS, ODE_SOFTNESS, ODE_ITERATES = 1001, 9003, 11002  # Engines' Int32, Float, Bool

# Parameters of objects.
STATIC, RESPONDABLE, KINEMATIC = 3003, 3004, 3030
INITIAL_TWIST = (3020, 3021, 3022, 3000, 3001, 3002)  # In the world's axes, at the centre of mass.
CONTROL_MODE = 2039
LINK_TYPE, LOOP_LINKS = 10000, (0, 7)  # A closed loop and a tendon; other links are only for IK.
MUJOCO_FRICTION, MUJOCO_DAMPING, MUJOCO_ARMATURE = 40008, 40017, 40021

# Bits of a model's property.
NOT_DYNAMIC, SCRIPTS_INACTIVE, NOT_A_MODEL = 32, 512, 0xF000


class Kind(enum.IntEnum):
    SHAPE = 0
    JOINT = 1
    DUMMY = 4
    FORCE_SENSOR = 12


class JointKind(enum.IntEnum):
    REVOLUTE = 10
    PRISMATIC = 11
    SPHERICAL = 12


class Control(enum.IntEnum):
    FREE = 0
    FORCE = 1
    POSITION = 8
