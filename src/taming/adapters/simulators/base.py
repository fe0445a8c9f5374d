"""The base class of the simulators, and the conversions that their adapters share."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from taming.algebra.lie import homogeneous
from taming.control.loop.record import Collision
from taming.dynamics.compiled import Dynamics
from taming.dynamics.contact import CONTACT_VALUES, touching_links
from taming.errors import InputError
from taming.model.link import Inertial, Shape, ShapeType
from taming.model.pose import Pose
from taming.model.robot import Robot
from taming.model.space import Space
from taming.model.tree import BASE, Welded
from taming.model.visuals import stick_figure
from taming.model.world import World
from taming.ports.connector import Connector, JointState
from taming.support.arguments import Array


class Simulator(Connector):
    """A `Connector` that closes at the end of a `with` block. It steps by semi-implicit Euler.

    The subclasses named `...Engine` wrap a physics engine, and take only a bare tree: no mimic
    joints, drives, loops or floating joints, and some mass and a motor behind every joint.
    `FloatingJoints`, `Transmission` and `PassiveJoints` add the rest.

    Attributes:
        dynamics: The robot that it was opened on.
        world: The world that it was opened in.
        remarks: What a user should know about how it was set up. A run has these among its notes.
    """

    dynamics: Dynamics | None = None
    world: World | None = None
    remarks: Sequence[str] = ()

    def collisions(self) -> list[Collision]:
        """Return what the robot has run into since it was reset."""
        return []

    def contacts(self) -> Array:
        """Return the `CONTACT_VALUES` of each link that touches the world, in the last step."""
        return np.zeros((0, CONTACT_VALUES))

    @property
    def engine(self) -> Any:
        """What lies underneath, for calls of your own.

        That is MuJoCo's `(model, data)`, PyBullet's `(physicsClientId, bodyUniqueId)`,
        CoppeliaSim's `sim`, or the built-in simulator's `Plant`.
        """
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def own_copy(state: JointState, space: Space) -> JointState:
    """Return a state to start from, in new arrays of floats."""
    try:
        q, qd = (np.array(x, dtype=float) for x in state)
    except (TypeError, ValueError):
        q = qd = np.empty(0)
    if (q.shape, qd.shape) != ((space.nq,), (space.nv,)) or not np.isfinite([*q, *qd]).all():
        counts = (
            f"{space.nv} finite numbers each"
            if space.nq == space.nv
            else f"{space.nq} and {space.nv} finite numbers"
        )
        raise InputError(
            f"The simulator's robot has {len(space.tree.independent)} joints, and cannot start at "
            f"{state!r:.120}. Open it on the robot that is to run, and give q and qd {counts}."
        )
    return JointState(space.normalize(q), qd)


def fully_actuated(robot: Robot) -> Robot:
    """Return the robot with a motor on every axis."""
    if len(robot.actuated) == robot.space.nv:
        return robot
    return robot.replace(joints=[joint.replace(actuated=True) for joint in robot.joints])


class PrincipalInertia(NamedTuple):
    """A body's mass, its principal moments, and the pose of their axes at its centre."""

    mass: float
    moments: Array
    X_BC: Array

    @classmethod
    def of(cls, body: Welded) -> "PrincipalInertia":
        inertial, X_BC = Inertial.from_spatial(body.inertia()), np.eye(4)
        moments, X_BC[:3, :3] = inertial.principal()
        X_BC[:3, 3] = inertial.com
        return cls(float(inertial.mass), moments, X_BC)


def link_inertias(robot: Robot) -> list[PrincipalInertia]:
    """Return the inertia behind each moving joint, which the last of a ball's bodies carries."""
    return [PrincipalInertia.of(x) for i, x in enumerate(robot.tree.bodies) if i == x.run[-1]]


def touching_shapes(robot: Robot) -> Iterator[tuple[int, int, Shape]]:
    """Yield each shape that can touch the world, posed in its body's frame.

    Before it come its link's place among the `touching_links`, and its body's number.
    """
    touching = touching_links(robot)
    for i, body in enumerate(robot.tree.bodies):
        for link in (link for link in body.links if link.name in touching):
            X_BL = homogeneous(body.frames()[link.name])
            for shape in link.collisions:
                origin = Pose.from_matrix(X_BL @ shape.origin.matrix())
                yield touching.index(link.name), i, shape.replace(origin=origin)


def summed_contacts(links: int, contacts: Iterable[tuple[int, Array, float, Any]]) -> Array:
    """Return each link's `CONTACT_VALUES`, from (link, force, normal force, point) of contacts."""
    values = np.zeros((links, CONTACT_VALUES))
    for link, force, normal, point in contacts:
        values[link] += [*force, normal, *(normal * x for x in point)]
    values[:, 4:] /= values[:, 3:4] + 1e-30
    return values


def visual_shapes(robot: Robot, index: int, mesh_suffixes: set[str]) -> list[Shape]:
    """Return a body's visuals in its frame; without any, its stick figure."""
    body = robot.tree.base if index == BASE else robot.tree.bodies[index]
    frames = body.frames()
    shapes = [
        shape.replace(origin=Pose.from_matrix(homogeneous(frames[x.name]) @ shape.origin.matrix()))
        for x in body.links
        for shape in x.visuals
        if shape.type is not ShapeType.MESH
        or Path(shape.path or "").suffix.lower() in mesh_suffixes
    ]
    return shapes or stick_figure(robot, index)
