"""The scene's dynamic content in MuJoCo, with the quirks of whichever engine is selected."""

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from .objects import (
    ARMATURE,
    BULLET,
    CONTROL,
    DAMPING,
    DYNAMIC_MODE,
    FORCE,
    FORCE_SENSOR,
    FREE,
    FRICTION_LOSS,
    INITIAL_VELOCITY,
    JOINT,
    KINEMATIC,
    LINK_TYPE,
    MUJOCO,
    NEWTON,
    ODE,
    PRISMATIC,
    RESPONDABLE,
    SHAPE,
    SPHERICAL,
    to_seven,
    wrapped,
)

LOOP_ERROR = 0.001  # [N m]


class World:
    """Built on a run's first step. A ball joint is taken as rigid, and loops are left open.

    On Bullet a loop gives a false moment, of the size that makes a held UR5 drift as far as the
    real one did with an RG2.
    """

    def __init__(self, objects, engine, gravity):
        self.engine, self.joints, self.bodies = engine, [], {}
        self.spec = mujoco.MjSpec()
        self.spec.compiler.degree = False
        self.spec.option.gravity = gravity
        shapes = [o for o in objects if o.type == SHAPE]
        for shape in sorted(shapes, key=lambda o: len(o.ancestors())):
            self._add_body(shape)
        self.model = self.spec.compile()
        self.data = mujoco.MjData(self.model)
        self._set_inertias()
        self.dofs = [self.model.joint(str(j.handle)).dofadr[0] for j in self.joints]
        self.slots = [self.model.joint(str(j.handle)).qposadr[0] for j in self.joints]
        self._set_velocities()
        self.pending, self.contacts = None, []
        for o in objects if engine == BULLET else ():
            if o.linked > o.handle and o.ints[LINK_TYPE] == 0 and o.parent in self.bodies:
                self.data.body(str(o.parent.handle)).xfrc_applied[3:] = LOOP_ERROR

    def _add_body(self, shape):
        holder = shape.parent
        attached = (
            shape.is_dynamic_shape
            and holder is not None
            and holder.parent in self.bodies
            and (holder.type == FORCE_SENSOR or (holder.type, holder.mode) == (JOINT, DYNAMIC_MODE))
        )
        X = holder.local @ holder.motion() @ shape.local if attached else shape.world()
        placed = to_seven(X, scalar_first=True)
        parent = self.bodies[holder.parent] if attached else self.spec.worldbody
        body = parent.add_body(name=str(shape.handle), pos=placed[:3], quat=placed[3:])
        body.mass, body.ipos, body.inertia = shape.mass, shape.com, [1, 1, 1]
        body.explicitinertial = True
        self.bodies[shape] = body
        if shape.radius and shape.ints[RESPONDABLE]:
            ball = body.add_geom(size=[min(shape.radius, 1)] * 3, name=str(shape.handle))
            ball.type = mujoco.mjtGeom.mjGEOM_PLANE if shape.radius == np.inf else ball.type
            ball.contype, ball.conaffinity = 1 << shape.mask, 0xFF ^ (1 << shape.mask) | 1
        if attached and holder.type == JOINT and holder.subtype != SPHERICAL:
            self._add_joint(holder, body, np.linalg.inv(shape.local))
        elif shape.is_dynamic_shape and not attached:
            body.add_freejoint()
        elif self.engine == MUJOCO and shape.ints[KINEMATIC]:
            body.add_freejoint()  # a free body on a soft weld
            weld = self.spec.add_equality(type=mujoco.mjtEq.mjEQ_WELD, name1=body.name)
            weld.objtype = mujoco.mjtObj.mjOBJ_BODY
            weld.data[:10] = 0

    def _add_joint(self, joint, body, X):
        kinds = mujoco.mjtJoint
        kind = kinds.mjJNT_SLIDE if joint.subtype == PRISMATIC else kinds.mjJNT_HINGE
        added = body.add_joint(name=str(joint.handle), type=kind, pos=X[:3, 3], axis=X[:3, 2])
        added.ref = joint.position
        added.solimp_friction = [0.9999, 0.9999, 0.001, 0.5, 2]
        low, span = joint.interval
        too_wide = joint.subtype != PRISMATIC and span > np.radians(359)
        if not joint.cyclic and not (too_wide and self.engine in (BULLET, ODE)):
            added.range = [low, low + span]
        if self.engine == MUJOCO:
            added.armature = joint.floats[ARMATURE]
        self.joints.append(joint)

    def _set_inertias(self):
        """Write them into the compiled model: the compiler would refuse some that engines take."""
        for shape in self.bodies:
            moments, axes = np.linalg.eigh(shape.mass * shape.inertia_per_kg)
            body = self.model.body(str(shape.handle))
            body.inertia = moments
            body.iquat = Rotation.from_matrix(axes * np.linalg.det(axes)).as_quat(scalar_first=True)
        self.model.body_sameframe[:] = self.model.body_simple[:] = self.model.dof_simplenum[:] = 0
        mujoco.mj_setConst(self.model, self.data)
        mujoco.mj_resetData(self.model, self.data)

    def _set_velocities(self):
        """Take the shapes' initial velocities, which last. The MuJoCo engine ignores them."""
        mujoco.mj_forward(self.model, self.data)
        rows, twists = [], []
        for shape in self.bodies:
            J = np.zeros((6, self.model.nv))
            body = self.model.body(str(shape.handle)).id
            mujoco.mj_jacBodyCom(self.model, self.data, J[:3], J[3:], body)
            rows.append(J)
            twists += [shape.floats[p] for p in INITIAL_VELOCITY]
        if any(twists) and self.engine != MUJOCO:
            self.data.qvel = np.linalg.lstsq(np.vstack(rows), twists)[0]

    def advance(self, dt, passes):
        """Take one simulation step. Return each joint's velocity and its `getJointForce`."""
        self.model.opt.timestep = dt / passes
        modes = np.array([j.ints[CONTROL] for j in self.joints])
        targets = np.array([j.target_force for j in self.joints])
        # Any motor but that of force mode holds still, and the "torque" is only its limit.
        holding = (modes != FORCE) & (modes != FREE)
        self.model.dof_frictionloss[self.dofs] = np.where(holding, abs(targets), 0)
        if self.engine == MUJOCO:
            self.model.dof_damping[self.dofs] = [j.floats[DAMPING] for j in self.joints]
            self.model.dof_frictionloss[self.dofs] += [j.floats[FRICTION_LOSS] for j in self.joints]
        command = np.where(modes == FORCE, targets, 0)
        forces = np.mean([self._pass(command, holding) for _ in range(passes)], axis=0)
        for joint, slot in zip(self.joints, self.slots, strict=True):
            q = float(self.data.qpos[slot])
            joint.position = wrapped(q) if joint.cyclic and self.engine != MUJOCO else q
        handles = [j.handle for j in self.joints]
        velocities = self.data.qvel[self.dofs].tolist()
        return (dict(zip(handles, v, strict=True)) for v in (velocities, forces.tolist()))

    def _pass(self, command, holding):
        late = self.engine == NEWTON and self.pending is not None
        applied = self.pending if late else command
        self.pending = command
        self.data.qfrc_applied[self.dofs] = applied
        mujoco.mj_step(self.model, self.data)
        constraint = self.data.qfrc_constraint[self.dofs]
        at_limit = {BULLET: 0, ODE: 1}.get(self.engine, -1)
        limits = self.data.efc_id[self.data.efc_type == mujoco.mjtConstraint.mjCNSTR_LIMIT_JOINT]
        limited = np.isin(self.dofs, self.model.jnt_dofadr[limits])
        reported = np.where(limited & (constraint != 0), at_limit, -1) * command
        self.contacts = [self._contact(i) for i in range(self.data.ncon)]
        if self.engine == NEWTON:
            reported[command == 0] = 0.001
        return np.where(holding, -constraint, reported)

    def _contact(self, i):
        """Return the two shapes' handles, and the force in the world's axes."""
        contact, wrench = self.data.contact[i], np.zeros(6)
        mujoco.mj_contactForce(self.model, self.data, i, wrench)
        pair = (int(self.model.geom(geom).name) for geom in contact.geom)
        return *pair, contact.frame.reshape(3, 3).T @ wrench[:3]
