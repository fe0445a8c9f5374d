"""Turns MuJoCo's compiled model into a robot whose q is MuJoCo's qpos."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from taming.adapters.formats.mjcf.compiled import compile_file, is_off, mujoco, pose_matrix
from taming.adapters.formats.mjcf.drives import Actuation, actuations, drive_of, unmodelled
from taming.adapters.formats.mjcf.shapes import shapes_of, world_of
from taming.algebra.lie import quaternion_exp
from taming.errors import ModelError
from taming.model.checks import Diagnostic, diagnose_model
from taming.model.edits import unused
from taming.model.joint import Joint, JointType, Limits
from taming.model.link import Inertial, Link
from taming.model.loops import Constraint, JointEquality, Loop
from taming.model.pose import Pose
from taming.model.robot import LoadedRobot, Robot
from taming.support.arguments import Array


def read_mjcf(path: Path, text: str) -> LoadedRobot:
    """Read the `text` of an MJCF file, with whatever it includes."""
    spec, model, messages = compile_file(path, text)
    reader = _Reader(model, path.parent / spec.meshdir)
    try:
        robot = reader.robot(spec.modelname, str(path))
    except ModelError as error:
        raise ModelError(f"{path}: {error}", error.part) from None
    diagnostics = [Diagnostic(message) for message in (*messages, *unmodelled(model))]
    return LoadedRobot(robot, (*diagnostics, *diagnose_model(robot.tree)))


class _Reader:
    """Each body is a link, and so is each site. Massless links lie between a body's joints."""

    def __init__(self, model: Any, mesh_folder: Path) -> None:
        self._model, self._mesh_folder = model, mesh_folder
        self._link_names: set[str] = set()
        self._joint_names: set[str] = set()
        self._bodies = _named(model.body, model.nbody, "body", self._link_names)
        self._sites = _named(model.site, model.nsite, "site", self._link_names)
        self._moving = _named(model.joint, model.njnt, "joint", self._joint_names)
        self._links: list[Link] = []
        self._joints: list[Joint] = []

    def robot(self, name: str, source: str) -> Robot:
        model, motors = self._model, actuations(self._model)
        for b in range(model.nbody):
            self._add_body(b, motors)
        for s, site in enumerate(self._sites):
            self._links.append(Link(name=site))
            X = pose_matrix(model.site_pos[s], model.site_quat[s])
            self._weld(self._bodies[model.site_bodyid[s]], site, X)
        return Robot(
            name=name,
            links=tuple(self._links),
            joints=tuple(self._joints),
            gravity=tuple(model.opt.gravity * (not is_off(model, "GRAVITY"))),
            joint_order=tuple(self._moving),
            loops=tuple(self._loops()) or None,
            keyframes=self._keyframes(),
            world=world_of(model),
            source=source,
        )

    def _add_body(self, b: int, motors: dict[int, Actuation] | None) -> None:
        model, name = self._model, self._bodies[b]
        centre = Pose.from_matrix(pose_matrix(model.body_ipos[b], model.body_iquat[b]))
        xx, yy, zz = model.body_inertia[b]
        mass = Inertial(
            mass=model.body_mass[b], com=centre.xyz, rpy=centre.rpy, inertia=(xx, 0, 0, yy, 0, zz)
        )
        visuals, collisions = shapes_of(model, b, self._mesh_folder)
        inertial = mass if mass.mass or any(mass.inertia) else Inertial()
        self._links.append(
            Link(name=name, inertial=inertial, visuals=visuals, collisions=collisions)
        )
        if b == 0:
            return
        parent = self._bodies[model.body_parentid[b]]
        X = pose_matrix(model.body_pos[b], model.body_quat[b])
        own = range(model.body_jntadr[b], model.body_jntadr[b] + model.body_jntnum[b])
        for j in own:
            anchor, child = pose_matrix(model.jnt_pos[j]), name
            if j != own[-1] or model.jnt_pos[j].any():
                child = _fresh(f"{self._moving[j]}_frame", self._link_names)
                self._links.append(Link(name=child))
            self._joints.append(self._joint(j, parent, child, X @ anchor, motors))
            parent, X = child, pose_matrix(-model.jnt_pos[j])
        if parent != name:
            self._weld(parent, name, X)

    def _joint(
        self, j: int, parent: str, child: str, X: Array, motors: dict[int, Actuation] | None
    ) -> Joint:
        model, kinds = self._model, mujoco.mjtJoint
        motor = (motors or {}).get(j, Actuation())
        ends: dict[str, Any] = {"name": self._moving[j], "parent": parent, "child": child}
        joint = Joint(type=JointType.BALL, drive=drive_of(model, j, motor), **ends)
        if model.jnt_type[j] == kinds.mjJNT_FREE:  # Its qpos is the pose in the world.
            return joint.replace(type=JointType.FLOATING)
        if model.jnt_type[j] == kinds.mjJNT_BALL:
            return joint.replace(origin=Pose.from_matrix(X))
        # The file's pose of the body is that at qpos = ref.
        back = -model.qpos0[model.jnt_qposadr[j]] * model.jnt_axis[j]
        turns, limited = model.jnt_type[j] == kinds.mjJNT_HINGE, model.jnt_limited[j]
        undone = pose_matrix(np.zeros(3), quaternion_exp(back)) if turns else pose_matrix(back)
        lower, upper = model.jnt_range[j] if limited else (None, None)
        hinge = JointType.REVOLUTE if limited else JointType.CONTINUOUS
        return joint.replace(
            type=hinge if turns else JointType.PRISMATIC,
            origin=Pose.from_matrix(X @ undone),
            axis=tuple(model.jnt_axis[j]),
            limits=Limits(
                lower=lower, upper=upper, effort=motor.effort if motor.effort < np.inf else None
            ),
            actuated=None if motors is None or j in motors else False,
        )

    def _weld(self, parent: str, child: str, X: Array) -> None:
        name, origin = _fresh(f"{child}_fixed", self._joint_names), Pose.from_matrix(X)
        self._joints.append(
            Joint(name=name, type=JointType.FIXED, parent=parent, child=child, origin=origin)
        )

    def _loops(self) -> Iterator[Constraint]:
        model, kinds = self._model, mujoco.mjtEq
        if is_off(model, "EQUALITY") or is_off(model, "CONSTRAINT"):
            return
        for e, name in enumerate(_named(model.equality, model.neq, "equality", set())):
            if not model.eq_active0[e]:
                continue
            if (kind := kinds(model.eq_type[e])) == kinds.mjEQ_JOINT:
                yield self._coupling(e, name)
            elif kind in (kinds.mjEQ_CONNECT, kinds.mjEQ_WELD):
                yield from self._closure(e, name)

    def _coupling(self, e: int, name: str) -> JointEquality:
        """MuJoCo's polynomial is between the two joints' distances from `ref`."""
        model = self._model
        joint, leader = model.eq_obj1id[e], model.eq_obj2id[e]
        ref, Polynomial = model.qpos0[model.jnt_qposadr], np.polynomial.Polynomial
        distance = Polynomial([-ref[leader], 1.0] if leader >= 0 else [0.0])
        position = Polynomial(model.eq_data[e, :5])(distance) + ref[joint]
        return JointEquality(
            name=name,
            joint=self._moving[joint],
            leader=self._moving[leader] if leader >= 0 else None,
            coefficients=tuple(position.trim().coef),
        )

    def _closure(self, e: int, name: str) -> Iterator[Loop]:
        """Yield the loop, unless both its ends are on one rigid body, where it does nothing."""
        model, data = self._model, self._model.eq_data[e]
        ends = [model.eq_obj1id[e], model.eq_obj2id[e]]
        welds = model.eq_type[e] == mujoco.mjtEq.mjEQ_WELD
        names, bodies = self._bodies, ends
        if model.eq_objtype[e] == mujoco.mjtObj.mjOBJ_SITE:
            names, bodies = self._sites, model.site_bodyid[ends]
            at = [np.eye(4), np.eye(4)]
        elif welds:
            at = [pose_matrix(data[3:6], data[6:10]), pose_matrix(data[:3])]
        else:
            at = [pose_matrix(data[:3]), pose_matrix(data[3:6])]
        rigid = model.body_weldid[bodies]
        if rigid[0] != rigid[1] and model.body_dofnum[rigid].any():
            yield Loop(
                name=name,
                first=names[ends[0]],
                second=names[ends[1]],
                at=(Pose.from_matrix(at[0]), Pose.from_matrix(at[1])),
                kind="weld" if welds and data[10] else "point",  # data[10] is its torquescale.
            )

    def _keyframes(self) -> dict[str, dict[str, tuple[float, ...]]]:
        """Return the file's keyframes. Without one named "home", that is qpos0, where in range."""
        model = self._model

        def by_joint(qpos: Array) -> dict[str, tuple[float, ...]]:
            parts = np.split(qpos, model.jnt_qposadr[1:])
            return {name: tuple(q.tolist()) for name, q in zip(self._moving, parts, strict=False)}

        home = by_joint(model.qpos0)
        for joint in self._joints:
            lower, upper = joint.limits.lower, joint.limits.upper
            if lower is None or upper is None:
                continue
            if not lower <= home[joint.name][0] <= upper:
                del home[joint.name]
        names = _named(model.key, model.nkey, "key", set())
        return {"home": home} | dict(zip(names, map(by_joint, model.key_qpos), strict=True))


def _named(element: Callable[[int], Any], count: int, kind: str, taken: set[str]) -> list[str]:
    """Return each element's name, with a made-up one where it has none, or one that is taken."""
    given = [element(i).name for i in range(count)]
    clashes, names = {*given} & taken, []
    taken |= {*given}
    for i, name in enumerate(given):
        is_usable = name and name not in clashes
        names.append(
            name if is_usable else _fresh(f"{name}_{kind}" if name else f"{kind}_{i}", taken)
        )
    return names


def _fresh(name: str, taken: set[str]) -> str:
    """Return a name like `name` that is not `taken`, and add it to those."""
    taken.add(name := unused(name, taken))
    return name
