"""From a tree of scene objects to a `Robot`."""

from typing import Any, NamedTuple

import numpy as np

from taming.adapters.simulators.coppeliasim import api
from taming.adapters.simulators.coppeliasim.api import Control, JointKind, Kind
from taming.adapters.simulators.coppeliasim.objects import Locator, SceneObject, find, read_tree
from taming.adapters.simulators.coppeliasim.obstacles import carries_mass, is_held, refuse_obstacles
from taming.adapters.simulators.coppeliasim.session import Session
from taming.algebra.scalars import FLOATS
from taming.algebra.spatial import Inertia
from taming.errors import ModelError, suggestion
from taming.model.checks import Diagnostic, diagnose_model
from taming.model.edits import unused
from taming.model.joint import Joint, JointType, Limits
from taming.model.link import Inertial, Link
from taming.model.pose import Pose
from taming.model.robot import LoadedRobot, Robot
from taming.support.arguments import Array


class SceneRobot(NamedTuple):
    """A robot, and the handles of its base and of its joints, in the robot's order.

    Only the scene's own robot has `objects`, and not one that was built for the run.
    """

    robot: Robot
    base: int
    joints: list[int]
    objects: tuple[SceneObject, ...] = ()


def read_from_scene(name: str, address: str | None = None) -> LoadedRobot:
    """Read the robot that `name`, such as "coppeliasim:/UR5", stands for in the open scene."""
    locator = Locator.parse(name)
    with Session(address) as session:
        session.tidy()
        found, doubtful = read_scene_robot(session, find(session, locator), locator)
        if locator.payloads and session.call("getSimulationState") != api.STOPPED:
            doubtful.append(
                Diagnostic(
                    "the simulation is running, so the payload has the shape of this moment."
                )
            )
    return LoadedRobot(found.robot, (*doubtful, *diagnose_model(found.robot.tree)))


def read_pose(robot: Robot, address: str | None = None) -> Array:
    """Return the positions that the joints of a robot which was read from the scene have now."""
    locator = Locator.parse(robot.source)
    with Session(address) as session:
        session.tidy()
        tree = read_tree(session, find(session, locator)).tree()
        handles = {each.name: each.handle for each in tree if each.kind == Kind.JOINT}
        if missing := [name for name in robot.joint_names if name not in handles]:
            raise ModelError(
                f"{locator}: the scene has no joint {missing[0]!r} there, so it cannot give the "
                "start. Read the robot again, or give a pose."
            )
        return np.array([session.call("getJointPosition", handles[x]) for x in robot.joint_names])


def read_scene_robot(
    session: Session, handle: int, locator: Locator
) -> tuple[SceneRobot, list[Diagnostic]]:
    """Read the tree under `handle`. Its pose does not matter, except inside a payload."""
    base = read_tree(session, handle)
    by_name = {each.name: each for each in base.tree()}
    portable = [name for name, each in by_name.items() if each.parent and each.kind != Kind.JOINT]
    if unknown := set(locator.payloads) - set(portable):
        name = min(unknown)
        raise ModelError(
            f"{locator}: it has no part {name!r} to carry. {suggestion(name, portable)}"
        )
    rigid = {by_name[name] for name in locator.payloads}
    refuse_obstacles(session, base, locator, rigid)

    parts = _Parts(session, base, rigid)
    gravity = session.original("ArrayParam", api.GRAVITY)
    robot = Robot(
        name=base.name,
        links=tuple(parts.links),
        joints=parts.joints,
        gravity=gravity,
        source=str(locator),
    )
    if not robot.joint_names:
        raise ModelError(
            f"{locator}: no joint there carries a dynamic shape, so there are no dynamics to read. "
            "Name the robot's base, and tick 'Body is dynamic' for each of its links."
        )
    joints = [by_name[name].handle for name in robot.joint_names]
    return SceneRobot(robot, handle, joints, tuple(base.tree())), parts.diagnostics


def pose_of(session: Session, handle: int, frame: int = api.WORLD) -> Array:
    """Return a 4 × 4 pose. In a joint's frame, that is the frame after the joint's motion."""
    rows = np.reshape(session.call("getObjectMatrix", handle, frame), (3, 4))
    return np.vstack([rows, [0.0, 0.0, 0.0, 1.0]])


class _Parts:
    """Links and joints. A link has the frame of the joint, force sensor or dummy that starts it."""

    def __init__(self, session: Session, base: SceneObject, rigid: set[SceneObject]) -> None:
        self._session, self._rigid = session, rigid
        self.diagnostics: list[Diagnostic] = []
        self._taken = {each.name for each in base.tree()}
        self.links = [Link(name=unused("world", self._taken))]
        self.joints: tuple[Joint, ...] = ()
        if base.has_mass:
            self.diagnostics.append(
                Diagnostic(f"the base {base.name} is dynamic. It is held fixed.")
            )
        self._add(base, api.WORLD, self.links[0].name, Link(name=base.name))
        pending = [(child, base.handle, base.name) for child in reversed(base.children)]
        while pending:
            pending += reversed(self._visit(*pending.pop()))

    def _visit(
        self, each: SceneObject, frame: int, link: str
    ) -> list[tuple[SceneObject, int, str]]:
        """Take in one object. Return those to visit next, each with the link that it rides on."""
        if each.has_mass and not is_held(each):
            cause = f"no joint or force sensor holds the dynamic shape {each.name}"
            self.diagnostics.append(Diagnostic(f"{cause}, so it falls off. It is left out."))
            return []
        if each.kind == Kind.JOINT and not carries_mass(each):
            return []  # It only moves something to look at.
        if each in self._rigid:
            self._add_payload(each, frame, link)
            return []
        if each.kind in (Kind.JOINT, Kind.FORCE_SENSOR, Kind.DUMMY):
            started = self._link_of(each)
            self._add(each, frame, link, started)
            frame, link = each.handle, started.name
        return [(child, frame, link) for child in each.children]

    def _link_of(self, each: SceneObject) -> Link:
        held = [c for c in each.children if c.has_mass and is_held(c) and c not in self._rigid]
        if not held:
            return Link(name=each.name)
        return Link(name=held[0].name, inertial=self._inertial(held, each.handle))

    def _add_payload(self, part: SceneObject, frame: int, link: str) -> None:
        inertial = self._inertial([each for each in part.tree() if each.has_mass], part.handle)
        self._add(part, frame, link, Link(name=part.name, inertial=inertial))

    def _add(self, each: SceneObject, frame: int, parent: str, link: Link) -> None:
        moves = each.kind == Kind.JOINT and each.parent is not None
        motion = self._motion(each.handle) if moves else {"type": JointType.FIXED}
        origin = Pose.from_matrix(pose_of(self._session, each.handle, frame)).snapped()
        name = each.name if moves else unused(f"{each.name}_fixed", self._taken)
        self.links.append(link)
        self.joints += (Joint(name=name, parent=parent, child=link.name, origin=origin, **motion),)

    def _motion(self, joint: int) -> dict[str, Any]:
        original = self._session.original
        cyclic, (lower, span) = original("JointInterval", joint)
        # One field is both the limit of the joint's own controller and the command of force mode.
        limited = original("ObjectInt32Param", joint, api.CONTROL_MODE) > Control.FORCE
        effort = abs(original("JointTargetForce", joint)) or None if limited else None
        slides = self._session.call("getJointType", joint) == JointKind.PRISMATIC
        if cyclic and not slides:
            return {"type": JointType.CONTINUOUS, "limits": Limits(effort=effort)}
        limits = Limits(lower=lower, upper=lower + span, effort=effort)
        return {"type": JointType.PRISMATIC if slides else JointType.REVOLUTE, "limits": limits}

    def _inertial(self, shapes: list[SceneObject], frame: int) -> Inertial:
        total = Inertia()
        for shape in shapes:
            entries, centre = self._session.call("getShapeInertia", shape.handle)
            X_SC = np.vstack([np.reshape(centre, (3, 4)), [0.0, 0.0, 0.0, 1.0]])
            X_FC = Pose.from_matrix(pose_of(self._session, shape.handle, frame) @ X_SC)
            total += Inertial(
                mass=self._session.call("getShapeMass", shape.handle),
                inertia=tuple(np.reshape(entries, (3, 3))[np.triu_indices(3)]),
                com=X_FC.xyz,
                rpy=X_FC.rpy,
            ).spatial(FLOATS)
        return Inertial.from_spatial(total)
