"""The scene and its clock."""

import itertools

import numpy as np

from .objects import (
    ARMATURE,
    BULLET,
    CONTROL,
    DAMPING,
    DUMMY,
    FREE,
    FRICTION_LOSS,
    INITIAL_VELOCITY,
    JOINT,
    KINEMATIC,
    LINK_TYPE,
    RESPONDABLE,
    SHAPE,
    STATIC,
    ApiError,
    Object,
)
from .physics import World

STOPPED, PAUSED, FIRST_STEP, RUNNING, ABOUT_TO_STOP, LAST_STEP = 0, 8, 16, 17, 21, 22

INTS = {SHAPE: {STATIC: 1, RESPONDABLE: 0, KINEMATIC: 0}, JOINT: {CONTROL: FREE}}
INTS[DUMMY] = {LINK_TYPE: 8}
FLOATS = {SHAPE: INITIAL_VELOCITY, JOINT: (ARMATURE, DAMPING, FRICTION_LOSS)}
RESET = ("position", "mode", "target_force", "target_velocity", "target_position")
TYPE_NAMES = {SHAPE: "shape", JOINT: "joint", DUMMY: "dummy"}


class Scene:
    def __init__(self):
        self.objects, self.data = {}, {}
        self.handles = itertools.count()
        self.dt, self.physics_dt = 0.05, 0.005
        self.gravity, self.engine = [0.0, 0.0, -9.81], BULLET
        self.flags = {6: True, 25: False}  # dynamics on, real time off
        self.solver = {1001: 100, 9003: 1e-5, 11002: True}  # Bullet's and ODE's: only kept
        self.state, self.time, self.steps = STOPPED, 0.0, 0
        self.velocities, self.forces = {}, {}
        self.world, self.at_start, self.stopping = None, {}, False
        self.engine_fails = False  # as MuJoCo does without its mesh plugin: no error, no motion

    def add(self, kind, alias, parent=None, **fields):
        made = Object(next(self.handles), kind, alias, parent, **fields)
        made.ints = dict(INTS.get(kind, {}))
        made.floats = dict.fromkeys(FLOATS.get(kind, ()), 0.0)
        self.objects[made.handle] = made
        return made

    def get(self, handle, kind=None):
        if not isinstance(handle, int | float):
            raise ApiError("argument 1 is not a number.")
        if handle not in self.objects:
            raise ApiError("object does not exist.")
        if kind is not None and self.objects[handle].type != kind:
            raise ApiError(f"object is not a {TYPE_NAMES[kind]}.")
        return self.objects[handle]

    def children(self, parent):
        return [o for o in self.objects.values() if o.parent is parent]

    def tree(self, base):
        """Return `base` and all below it, breadth first."""
        found = [base]
        for each in found:
            found += self.children(each)
        return found

    def remove(self, gone):
        for child in self.children(gone):
            child.local, child.parent = child.world(), None
        del self.objects[gone.handle]

    @property
    def advancing(self):
        return self.state not in (STOPPED, PAUSED)

    def start(self):
        if self.state == PAUSED:
            self.state = RUNNING
        elif self.state == STOPPED:  # a start during a stop is lost
            self.state, self.time, self.velocities = FIRST_STEP, 0.0, {}
            for o in self.objects.values():
                o.seeks_target = False
            self.at_start = {
                o: {k: getattr(o, k) for k in RESET} | {"ints": dict(o.ints)}
                for o in self.objects.values()
            }

    def stop(self):
        """Ask for a stop, which takes three more steps."""
        if self.state != STOPPED:
            self.stopping = True
            self.state = RUNNING if self.state == PAUSED else self.state

    def advance(self):
        if self.flags[6] and not self.engine_fails:
            self.world = self.world or World(self.objects.values(), self.engine, self.gravity)
            passes = max(1, round(self.dt / self.physics_dt))
            self.velocities, self.forces = self.world.advance(self.dt, passes)
        self.time += self.dt
        self.steps += 1
        following = {ABOUT_TO_STOP: LAST_STEP, LAST_STEP: STOPPED}.get(self.state, ABOUT_TO_STOP)
        self.state = following if self.stopping else RUNNING
        if self.state == STOPPED:
            self._return_to_start()

    def _return_to_start(self):
        """Time and velocities keep their last values."""
        self.world, self.forces, self.stopping = None, {}, False
        for o in list(self.objects.values()):
            if o in self.at_start:
                vars(o).update(self.at_start[o])
                o.set_target_position(o.target_position)  # This wraps a cyclic joint's.
            else:
                self.remove(o)

    def snapshot(self):
        """Return all that a user would save, to be compared before and after."""

        def plain(value):
            if isinstance(value, Object):
                return value.handle
            return dict(value) if isinstance(value, dict) else np.asarray(value).tolist()

        objects = {h: {k: plain(v) for k, v in vars(o).items()} for h, o in self.objects.items()}
        settings = self.dt, self.physics_dt, list(self.gravity), self.engine
        return self.state, settings, self.flags | self.solver | self.data, objects
