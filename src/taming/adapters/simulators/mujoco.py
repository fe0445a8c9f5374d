"""MuJoCo, given the model's own bodies, any world, and nothing else."""

import math
import threading
from typing import Any

import numpy as np

from taming.adapters.simulators.base import (
    Simulator,
    link_inertias,
    own_copy,
    summed_contacts,
    touching_shapes,
    visual_shapes,
)
from taming.adapters.simulators.window import Pacer, require_display, window_closed
from taming.algebra.lie import z_along
from taming.dynamics.contact import touching_links
from taming.errors import InputError, import_extra
from taming.kinematics.mechanism import body_order
from taming.model.joint import Joint
from taming.model.link import Shape, ShapeType
from taming.model.robot import Robot
from taming.model.tree import BASE, Body
from taming.model.visuals import size_of
from taming.model.world import Plane, World, as_shape
from taming.ports.connector import JointState
from taming.support.arguments import Array

mujoco = import_extra("mujoco", "mujoco")

_SETTLING_STEPS = 4  # The time constant of a contact, in steps.
_NO_LIMIT = 1e9  # A range needs both of its ends.
# Values of `solimp`. A contact that stiffens over half a millimetre slides without chatter.
_STIFF, _GRADUAL = [0.95, 0.99, 0.001, 0.5, 2.0], [0.01, 0.99, 0.0005, 0.5, 2.0]


class MuJoCoEngine(Simulator):
    """The torque is measured by a force or torque sensor in each joint."""

    name = "mujoco"

    def __init__(self, robot: Robot, dt: float, gui: bool = False) -> None:
        if gui:
            require_display()
        self.dt, self._model = dt, (_compile_for_window if gui else _compile)(robot, dt)
        self._data = _quiet(mujoco.MjData(self._model))
        self._joints = np.array(body_order(robot))  # MuJoCo too numbers bodies depth first.
        self._space, addresses = robot.space, self._model.jnt_qposadr[self._model.dof_jntid]
        self._positions = robot.space.per_position(addresses[self._joints], 0)
        for part in robot.space.quaternion_joints:
            first = addresses[self._joints[part.angular.start]]
            self._positions[part.quaternion] = first + np.arange(4)
        self._touching = len(touching_links(robot))
        shapes = enumerate(touching_shapes(robot))
        self._link_of = {self._model.geom(f"shape{k}").id: link for k, (link, _, _) in shapes}
        if robot.world and any(obstacle.restitution for obstacle in robot.world.shapes):
            self.remarks = ["MuJoCo has no restitution, so a lightly damped contact stands for it."]
        self._window = _Window(self._model, self._data, size_of(robot)) if gui else None

    def reset(self, state: JointState) -> None:
        state = own_copy(state, self._space)
        mujoco.mj_resetData(self._model, self._data)
        _quiet(self._data)
        self._data.qpos[self._positions], self._data.qvel[self._joints] = state

    def read(self) -> JointState:
        return JointState(self._data.qpos[self._positions], self._data.qvel[self._joints])

    def step(self, tau: Array) -> None:
        self._data.qfrc_applied[self._joints] = tau
        mujoco.mj_step(self._model, self._data)
        if self._window:
            self._window.pacer.tick()

    def measured_torque(self) -> Array:
        measured: Array = self._data.sensordata[3 * self._joints + 2]
        return measured

    def contacts(self) -> Array:
        found, wrench, data = [], np.empty(6), self._data
        for k, (geoms, axes, point) in enumerate(
            zip(data.contact.geom, data.contact.frame, data.contact.pos, strict=True)
        ):
            mujoco.mj_contactForce(self._model, data, k, wrench)
            is_second = geoms[1] in self._link_of  # The force is that on the second geom.
            force = wrench[:3] @ axes.reshape(3, 3) * (1 if is_second else -1)
            found.append((self._link_of[geoms[int(is_second)]], force, wrench[0], point))
        return summed_contacts(self._touching, found)

    @property
    def engine(self) -> tuple[Any, Any]:
        return self._model, self._data

    def close(self) -> None:
        if self._window:
            self._window.close()


def _quiet(data: Any) -> Any:
    """Keep MuJoCo from printing, and logging to a file, what the caller is told anyway.

    It reports only the first warning of each kind, so these are counted as given already. Its
    warning handler is left alone, since that serves the whole process.
    """
    data.warning.number[:] = 1
    return data


def _compile_for_window(robot: Robot, dt: float) -> Any:
    try:
        return _compile(robot, dt, mesh_suffixes={".stl", ".obj"})
    except ValueError:  # It reads no STL that is text, or very large. Rods will do.
        return _compile(robot, dt, mesh_suffixes=set())


def _compile(robot: Robot, dt: float, mesh_suffixes: set[str] | None = None) -> Any:
    """Without `mesh_suffixes` the model has nothing to look at."""
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    spec.modelname, spec.option.timestep, spec.option.gravity = robot.name, dt, robot.gravity
    # By default a run that diverges starts again from zero, as if nothing had happened.
    spec.option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_AUTORESET)
    masses = link_inertias(robot)
    made = {BASE: spec.worldbody}
    for i, body in enumerate(robot.tree.bodies):
        is_first = i == body.run.start  # The three bodies of a ball joint are one in MuJoCo.
        made[i] = _add_body(made[body.parent], body, robot.world, dt) if is_first else made[i - 1]
        _add_sensor(spec, made[i], f"joint{i}", body.joint)
        # The compiler refuses massless bodies and some inertias, so it is given three that it
        # takes, unequal lest it assume a diagonal M. The true ones go into the compiled model.
        made[i].explicitinertial, made[i].mass, made[i].inertia = True, 1.0, [2.0, 3.0, 4.0]
        made[i].ipos, made[i].iquat = [1.0, 1.0, 1.0], [0.5, 0.5, 0.5, 0.5]
    if robot.world:
        _add_contacts(spec, robot, robot.world, made)
    if mesh_suffixes is not None:
        _add_visuals(spec, robot, made, mesh_suffixes)
    model = spec.compile()
    for i, mass in enumerate(masses, 1):
        model.body_mass[i], model.body_inertia[i] = mass.mass, mass.moments
        model.body_ipos[i], model.body_iquat[i] = _placed(mass.X_BC).values()
    model.geom_sameframe[:] = model.site_sameframe[:] = 0
    mujoco.mj_setConst(model, _quiet(mujoco.MjData(model)))
    return model


def _placed(X: Array) -> dict[str, Array]:
    turn = np.empty(4)
    mujoco.mju_mat2Quat(turn, X[:3, :3].flatten())
    return {"pos": X[:3, 3], "quat": turn}


def _add_body(parent: Any, body: Body, world: World | None, dt: float) -> Any:
    made, kinds = parent.add_body(**_placed(body.home())), mujoco.mjtJoint
    if body.whole.has_quaternion:
        made.add_joint(type=kinds.mjJNT_BALL)
    else:
        kind = kinds.mjJNT_HINGE if body.joint.turns else kinds.mjJNT_SLIDE
        joint, limits = made.add_joint(type=kind, axis=body.joint.axis), body.joint.limits
        if world and world.end_stops and (limits.lower, limits.upper) != (None, None):
            joint.range = [
                -_NO_LIMIT if limits.lower is None else limits.lower,
                _NO_LIMIT if limits.upper is None else limits.upper,
            ]
            joint.solref_limit, joint.solimp_limit = [2 * dt, 1.0], _STIFF
    return made


def _add_contacts(spec: Any, robot: Robot, world: World, bodies: dict[int, Any]) -> None:
    """Pair each touching shape with each of the world's, as stiffly as the step allows."""
    spec.option.cone, spec.option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 10
    for k, obstacle in enumerate(world.shapes):
        if isinstance(obstacle, Plane):
            flat = {"type": mujoco.mjtGeom.mjGEOM_PLANE, "size": [0, 0, 1]}
            geom = spec.worldbody.add_geom(
                contype=0, conaffinity=0, **flat, **_placed(obstacle.pose.matrix())
            )
        else:
            geom = _add_geom(spec, spec.worldbody, as_shape(obstacle))
        geom.name = f"world{k}"
    for n, (_, body, shape) in enumerate(touching_shapes(robot)):
        geom = _add_geom(spec, bodies[body], shape)
        geom.name, geom.group = f"shape{n}", 3
        for k, obstacle in enumerate(world.shapes):
            pair = spec.add_pair(geomname1=f"world{k}", geomname2=geom.name)
            pair.solimp = _STIFF if obstacle.restitution else _GRADUAL
            pair.friction[:2] = min(
                float(obstacle.friction), math.inf if shape.friction is None else shape.friction
            )
            pair.solref = _spring(float(obstacle.restitution), spec.option.timestep)


def _spring(restitution: float, dt: float) -> list[float]:
    """Return the `solref` of a contact: its time constant, and the damping ratio for a rebound."""
    if not restitution:
        return [_SETTLING_STEPS * dt, 1.0]
    ratio = -math.log(restitution) / math.hypot(math.pi, math.log(restitution))
    frequency = 0.2 / dt
    return [-(frequency**2), -2 * ratio * frequency]


def _add_sensor(spec: Any, body: Any, name: str, axis: Joint) -> None:
    body.add_site(name=name, **_placed(z_along(axis.axis)))
    kind = mujoco.mjtSensor.mjSENS_TORQUE if axis.turns else mujoco.mjtSensor.mjSENS_FORCE
    spec.add_sensor(type=kind, objtype=mujoco.mjtObj.mjOBJ_SITE, objname=name)


def _add_visuals(spec: Any, robot: Robot, bodies: dict[int, Any], mesh_suffixes: set[str]) -> None:
    sky = spec.add_texture(
        name="sky", type=mujoco.mjtTexture.mjTEXTURE_SKYBOX, width=64, height=384
    )
    sky.builtin = mujoco.mjtBuiltin.mjBUILTIN_GRADIENT
    sky.rgb1, sky.rgb2 = [0.9, 0.9, 0.9], [0.3, 0.4, 0.5]
    spec.visual.headlight.ambient = [0.45] * 3
    for i, body in bodies.items():
        for shape in visual_shapes(robot, i, mesh_suffixes):
            _add_geom(spec, body, shape)


def _add_geom(spec: Any, body: Any, shape: Shape) -> Any:
    kind = getattr(mujoco.mjtGeom, f"mjGEOM_{shape.type.name}")
    geom = body.add_geom(type=kind, contype=0, conaffinity=0, **_placed(shape.origin.matrix()))
    geom.rgba = shape.rgba or (0.7, 0.7, 0.7, 1.0)
    if shape.type is ShapeType.MESH:
        geom.meshname = f"mesh{len(spec.meshes)}"
        mesh = spec.add_mesh(name=geom.meshname, file=shape.path, scale=shape.size)
        mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL  # It may be open, or flat.
    else:
        halved = [0.5, 0.5, 0.5] if shape.type is ShapeType.BOX else [1.0, 0.5]
        geom.size[: len(shape.size)] = np.multiply(shape.size, halved[: len(shape.size)])
    return geom


class _Window:
    def __init__(self, model: Any, data: Any, size: float) -> None:
        viewer, running = import_extra("mujoco.viewer", "mujoco"), set(threading.enumerate())
        try:
            self._viewer = viewer.launch_passive(
                model, data, show_left_ui=False, show_right_ui=False
            )
        except RuntimeError as error:  # On macOS it must be started by mjpython, and says so.
            raise InputError(f"MuJoCo cannot open its window: {error}.") from None
        self._threads = set(threading.enumerate()) - running
        self._viewer.cam.distance, self._viewer.cam.lookat = 1.8 * size, np.zeros(3)
        self.pacer = Pacer(model.opt.timestep, self._draw)

    def _draw(self) -> None:
        if not self._viewer.is_running():
            raise window_closed("MuJoCo")
        self._viewer.sync()

    def close(self) -> None:
        self._viewer.close()
        for thread in self._threads:  # One that still draws at exit crashes the process.
            thread.join(5)
