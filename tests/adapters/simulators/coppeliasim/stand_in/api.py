"""The `sim` functions, under their own names. A tuple is several results, and None is none."""

import re

import numpy as np
from scipy.spatial.transform import Rotation

from . import models
from .objects import (
    CONTROL,
    DUMMY,
    DYNAMIC_MODE,
    FORCE,
    FORCE_SENSOR,
    JOINT,
    KINEMATIC_MODE,
    PRISMATIC,
    SHAPE,
    SPHERICAL,
    ApiError,
    from_twelve,
    to_seven,
    wrapped,
)
from .scene import STOPPED

UNMOVED_FRAME, SCALAR_FIRST = 4194304, 16777216
RESOURCES = "/opt/CoppeliaSim"


class Settings:
    """A change of step or engine during a run is refused with a 0, and no error."""

    def _set_if_stopped(self, name, value):
        if self.scene.state == STOPPED:
            setattr(self.scene, name, value)
        return int(self.scene.state == STOPPED)

    def getInt32Param(self, which):
        return {1: self.version, 39: 100 * self.version, 8: self.scene.engine}[which]

    def setInt32Param(self, which, value):
        return self._set_if_stopped({8: "engine"}[which], value)

    def getFloatParam(self, which):
        return {1: self.scene.dt, 5: self.scene.physics_dt}[which]

    def setFloatParam(self, which, value):
        name, low, high = {1: ("dt", 1e-4, 10), 5: ("physics_dt", 1e-5, 1)}[which]
        return self._set_if_stopped(name, min(max(value, low), high))

    def getBoolParam(self, which):
        return self.scene.flags[which]

    def setBoolParam(self, which, value):
        self.scene.flags[which] = value
        return 1

    def getArrayParam(self, which):
        return {0: self.scene.gravity}[which]

    def setArrayParam(self, which, value):
        self.scene.gravity = {0: [float(v) for v in value]}[which]
        return 1

    def getStringParam(self, which):
        return {141: RESOURCES}[which]

    def getSimulationTimeStep(self):
        return self.scene.dt

    def getSimulationState(self):
        return self.scene.state

    def getSimulationTime(self):
        return self.scene.time

    def startSimulation(self):
        self.scene.start()


class Tree:
    def getObject(self, path, options=None):
        options, found = options or {}, [None] if path.startswith("/") else []
        for part in path.split("/")[1:]:
            alias, sibling, nth = re.fullmatch(r"(.*?)(?:\[(\d+)\]|\{(\d+)\})?", part).groups()
            below = [o for base in found[:1] for o in self.scene.tree(base)[1:]]
            found = [o for o in below if o.alias == alias]
            if sibling:
                found = [o for o in found if o.parent is found[0].parent]
            found = found[int(sibling or nth or 0) :]
        if found := found[options.get("index", 0) :]:
            return found[0].handle
        if options.get("noError"):
            return -1
        raise ApiError("object does not exist, or alias/path is ill formatted.")

    def getObjectsInTree(self, base, kind=-2, options=0):
        root = None if base == -12 else self.scene.get(base)
        found = [root, *self.scene.children(root)] if options & 2 else self.scene.tree(root)
        return [o.handle for o in found[options & 1 :] if o and kind in (-2, o.type)]

    def getObjectType(self, handle):
        return self.scene.get(handle).type

    def getObjectAlias(self, handle, options=-1):
        found = self.scene.get(handle)
        if options == 2:
            return "".join(f"/{o.alias}" for o in [*found.ancestors()[::-1], found])
        return {-1: found.alias, 0: found.alias}[options]

    def setObjectAlias(self, handle, alias):
        self.scene.get(handle).alias = re.sub(r"[^A-Za-z0-9_]", "_", alias)

    def getObjectParent(self, handle):
        parent = self.scene.get(handle).parent
        return -1 if parent is None else parent.handle

    def getObjectChild(self, handle, index):
        children = self.scene.children(self.scene.get(handle))
        return children[index].handle if index < len(children) else -1

    def setObjectParent(self, handle, parent, keep_in_place=True):
        child = self.scene.get(handle)
        X = child.world()
        child.parent = None if parent == -1 else self.scene.get(parent)
        if keep_in_place:
            child.local = np.linalg.inv(child.parent_frame()) @ X
        return 1

    def _data(self, handle):
        return self.scene.data if handle == -12 else self.scene.get(handle).data

    def readCustomDataBlock(self, handle, tag):
        return self._data(handle).get(tag)

    def writeCustomDataBlock(self, handle, tag, data):
        self._data(handle)[tag] = data
        if not data:
            del self._data(handle)[tag]
        return 1

    def getLinkDummy(self, handle):
        return self.scene.get(handle, DUMMY).linked

    def getObjectInt32Param(self, handle, which):
        return self.scene.get(handle).ints.get(which)  # nothing, for another type's parameter

    def setObjectInt32Param(self, handle, which, value):
        ints = self.scene.get(handle).ints
        if which == CONTROL and which in ints:
            self.scene.get(handle).set_control(value)
        elif which in ints:
            ints[which] = value
        return int(which in ints)

    def getObjectFloatParam(self, handle, which):
        return self.scene.get(handle).floats.get(which)

    def setObjectFloatParam(self, handle, which, value):
        floats = self.scene.get(handle).floats
        if which in floats:
            floats[which] = value
        return int(which in floats)

    def getEngineFloatParam(self, which, handle):
        return (self.scene.solver if handle == -1 else self.scene.get(handle).floats)[which]

    def setEngineFloatParam(self, which, handle, value):
        (self.scene.solver if handle == -1 else self.scene.get(handle).floats)[which] = value

    getEngineBoolParam, setEngineBoolParam = getEngineFloatParam, setEngineFloatParam
    getEngineInt32Param, setEngineInt32Param = getEngineFloatParam, setEngineFloatParam

    def getModelProperty(self, handle):
        return self.scene.get(handle).model_property

    def setModelProperty(self, handle, value):
        self.scene.get(handle).model_property = value
        return 1

    def createDummy(self, size):
        return self.scene.add(DUMMY, "Dummy").handle

    def createPrimitiveShape(self, kind, sizes, options=0):
        return self.scene.add(SHAPE, "Cuboid").handle

    def createForceSensor(self, options, ints, floats):
        return self.scene.add(FORCE_SENSOR, "ForceSensor").handle

    def createJoint(self, subtype, mode, options, sizes=None):
        joint = self.scene.add(JOINT, "Joint", subtype=subtype, mode=mode)
        if subtype == PRISMATIC:
            joint.cyclic, joint.interval = False, (-0.5, 1.0)
        return joint.handle

    def loadModel(self, path):
        if path.removeprefix(f"{RESOURCES}/") not in self.model_files:
            raise ApiError("file does not exist.")
        return models.add_ur5(self.scene).handle

    def removeObjects(self, handles):
        for gone in [self.scene.get(handle) for handle in handles]:
            self.scene.remove(gone)


class Poses:
    """A pose relative to a joint is in its moved frame, unless the first handle is flagged."""

    def _frames(self, flagged, relative):
        found = self.scene.get(flagged & ~(UNMOVED_FRAME | SCALAR_FIRST))
        if relative in (-1, -11):
            reference = None if relative == -1 else found.parent
        else:
            reference = self.scene.get(relative)
        if reference is None:
            return found, np.eye(4)
        X = reference.world()
        return found, X if flagged & UNMOVED_FRAME else X @ reference.motion()

    def _get(self, handle, relative):
        found, reference = self._frames(handle, relative)
        return np.linalg.inv(reference) @ found.world()

    def _set(self, handle, X, relative):
        found, reference = self._frames(handle, relative)
        found.local = np.linalg.inv(found.parent_frame()) @ reference @ X

    def getObjectMatrix(self, handle, relative=-1):
        return self._get(handle, relative)[:3].ravel().tolist()

    def getObjectPose(self, handle, relative=-1):
        return to_seven(self._get(handle, relative), bool(handle & SCALAR_FIRST))

    def getObjectPosition(self, handle, relative=-1):
        return self._get(handle, relative)[:3, 3].tolist()

    def getObjectChildPose(self, handle):
        return to_seven(self.scene.get(handle).motion())

    def setObjectMatrix(self, handle, numbers, relative=-1):
        self._set(handle, from_twelve(numbers), relative)

    def setObjectPose(self, handle, numbers, relative=-1):
        R = Rotation.from_quat(numbers[3:]).as_matrix()
        self._set(handle, from_twelve(np.column_stack([R, numbers[:3]])), relative)

    def setObjectPosition(self, handle, position, relative=-1):
        if isinstance(position, int):  # the order of old versions still works
            position, relative = relative, position
        X = self._get(handle, relative)
        X[:3, 3] = position
        self._set(handle, X, relative)


class Shapes:
    """Inertia is stored per unit mass, so a later change of mass rescales it."""

    def getContactInfo(self, sub_step, handle, index):
        """Return the pair, a point, the force and the normal, or else four empty tables."""
        contacts = self.scene.world.contacts if self.scene.world else []
        both_ways = [x for a, b, f in contacts for x in (([a, b], f), ([b, a], -f))]
        for pair, force in [x for x in both_ways if x[0][0] == handle][index:]:
            return pair, [0.0] * 3, force.tolist(), [0.0, 0.0, 1.0]
        return [], [], [], []

    def getShapeMass(self, handle):
        return self.scene.get(handle, SHAPE).mass

    def setShapeMass(self, handle, mass):
        self.scene.get(handle, SHAPE).mass = max(mass, 1e-7)

    def getShapeInertia(self, handle):
        shape = self.scene.get(handle, SHAPE)
        centre = np.column_stack([np.eye(3), shape.com])
        return (shape.mass * shape.inertia_per_kg).ravel().tolist(), centre.ravel().tolist()

    def setShapeInertia(self, handle, inertia, centre):
        shape, X = self.scene.get(handle, SHAPE), from_twelve(centre)
        per_kg = X[:3, :3] @ np.reshape(inertia, (3, 3)) @ X[:3, :3].T / shape.mass
        np.fill_diagonal(per_kg, np.maximum(per_kg.diagonal(), 1e-8))
        shape.com, shape.inertia_per_kg = X[:3, 3], per_kg


class Joints:
    def _joint(self, handle):
        return self.scene.get(handle, JOINT)

    def getJointType(self, handle):
        return self._joint(handle).subtype

    def getJointMode(self, handle):
        return self._joint(handle).mode, 0

    def setJointMode(self, handle, mode, options=None):
        if options is None and self.version < 40700:
            raise ApiError("the function requires more arguments.")
        if (joint := self._joint(handle)).mode != mode:
            joint.mode = mode
            joint.set_target_position(joint.position)
            if mode == DYNAMIC_MODE and joint.ints[CONTROL] == FORCE:
                joint.set_target_velocity(1000.0)
        return 1

    def getJointInterval(self, handle):
        return self._joint(handle).cyclic, list(self._joint(handle).interval)

    def setJointInterval(self, handle, cyclic, interval):
        joint = self._joint(handle)
        joint.cyclic = cyclic and joint.subtype != PRISMATIC
        joint.interval = (-np.pi, 2 * np.pi) if joint.cyclic else tuple(interval)
        if joint.subtype == PRISMATIC:
            joint.interval = interval[0], min(interval[1], 1000.0)
        return self._place(joint, joint.position)

    def getJointPosition(self, handle):
        if self._joint(handle).subtype == SPHERICAL:
            raise ApiError("joint is spherical.")
        return self._joint(handle).position

    def setJointPosition(self, handle, q):
        """Wrap or clamp in silence. During a run the next step undoes it."""
        joint = self._joint(handle)
        return 0 if joint.seeks_target and self.version >= 40700 else self._place(joint, q)

    def _place(self, joint, q):
        low, span = joint.interval
        joint.position = float(wrapped(q) if joint.cyclic else min(max(q, low), low + span))
        return 1

    def getJointVelocity(self, handle):
        return self.scene.velocities.get(self._joint(handle).handle, 0.0)

    def getJointForce(self, handle):
        before_a_step = None if self.version < 40700 else 0.0
        return self.scene.forces.get(self._joint(handle).handle, before_a_step)

    def getJointTargetForce(self, handle):
        return self._joint(handle).target_force

    def setJointTargetForce(self, handle, force, signed=True):
        if not isinstance(force, int | float):
            raise ApiError("one of the function's argument type is not correct.")
        joint = self._joint(handle)
        joint.target_force = float(force if signed else max(force, 0))
        if signed and force * joint.target_velocity < 0:
            joint.target_velocity *= -1

    def getJointTargetVelocity(self, handle):
        return self._joint(handle).target_velocity

    def setJointTargetVelocity(self, handle, velocity):
        joint = self._joint(handle)
        joint.set_target_velocity(velocity)
        joint.seeks_target = joint.mode == KINEMATIC_MODE
        return 1

    def getJointTargetPosition(self, handle):
        return self._joint(handle).target_position

    def setJointTargetPosition(self, handle, q):
        joint = self._joint(handle)
        joint.set_target_position(q)
        joint.seeks_target = joint.mode == KINEMATIC_MODE
        return 1

    def isDynamicallyEnabled(self, handle):
        world, found = self.scene.world, self.scene.get(handle)
        return world is not None and (found in world.joints or found.is_dynamic_shape)


class Sim(Settings, Tree, Poses, Shapes, Joints):
    def __init__(self, scene, version):
        self.scene, self.version = scene, version
        self.model_files = {"UR5.ttm", "models/robots/non-mobile/UR5.ttm"}
