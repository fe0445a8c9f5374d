"""A world's shapes in a PyBullet server, and the forces with which they touch the robot."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from taming.adapters.simulators.base import summed_contacts, touching_shapes
from taming.algebra.lie import rotated
from taming.algebra.scalars import FLOATS
from taming.dynamics.contact import touching_links
from taming.kinematics.solids import Solid
from taming.model.link import Shape
from taming.model.robot import Robot
from taming.model.world import Box, Capsule, Plane, World
from taming.support.arguments import Array

_ITERATIONS = 200


def add_world(bullet: Any, call: Callable[..., Any], world: World) -> None:
    """Add the shapes. A contact's friction and restitution are products, so the links' are 1."""
    for obstacle in world.shapes:
        if isinstance(obstacle, Plane):
            shape = call("createCollisionShape", bullet.GEOM_PLANE)
        elif isinstance(obstacle, Box):
            shape = call(
                "createCollisionShape", bullet.GEOM_BOX, halfExtents=np.divide(obstacle.size, 2)
            )
        elif isinstance(obstacle, Capsule):
            shape = call(
                "createCollisionShape",
                bullet.GEOM_CAPSULE,
                radius=obstacle.radius,
                height=obstacle.length,
            )
        else:
            shape = call("createCollisionShape", bullet.GEOM_SPHERE, radius=obstacle.radius)
        turn = bullet.getQuaternionFromEuler(obstacle.pose.rpy)
        body = call("createMultiBody", 0, shape, -1, obstacle.xyz, turn)
        material = {"lateralFriction": obstacle.friction, "restitution": obstacle.restitution}
        if obstacle.restitution:  # A contact that is solved across a gap brakes before the impact.
            material["contactProcessingThreshold"] = 0
        call("changeDynamics", body, -1, **material)


class Contacts:
    """The robot's side of its contacts.

    Args:
        numbers: PyBullet's link for each body.
    """

    def __init__(
        self, call: Callable[..., Any], robot: Robot, body: int, numbers: dict[int, int]
    ) -> None:
        self._call, self._body, self._count = call, body, len(touching_links(robot))
        self._shapes: dict[int, list[tuple[int, Shape]]] = defaultdict(list)
        for link, i, shape in touching_shapes(robot):
            self._shapes[numbers[i]].append((link, shape))
        self.remarks: list[str] = []
        frictions = {float(x.friction) for x in robot.world.shapes} if robot.world else set()
        call(
            "setPhysicsEngineParameter",
            numSolverIterations=_ITERATIONS,
            solverResidualThreshold=1e-14,
            restitutionVelocityThreshold=0.1,
        )
        for number, shapes in self._shapes.items():
            own = {math.inf if shape.friction is None else shape.friction for _, shape in shapes}
            shares = {min(1.0, x / mu) for x in own for mu in frictions if mu} or {1.0}
            call("changeDynamics", body, number, lateralFriction=min(shares), restitution=1.0)
            if len(shares) > 1 and not self.remarks:
                self.remarks.append(
                    "PyBullet has one friction factor for a rigid body. Where its contacts would "
                    "need several, it has the smallest."
                )

    def read(self) -> Array:
        """Return the `CONTACT_VALUES` of each touching link."""
        found = []
        for x in self._call("getContactPoints", self._body):
            number, point = x[3], x[5]
            normal, _, pressure, first, along, second, across = x[7:]
            if pressure:  # A point that was not solved keeps the friction that it last had.
                force = np.dot([pressure, first, second], [normal, along, across])
                found.append((self._link(number, point), force, pressure, point))
        return summed_contacts(self._count, found)

    def _link(self, number: int, point: Any) -> int:
        """Return the link of a rigid body whose shape is nearest to a point."""
        shapes = self._shapes[number]
        if shapes[0][0] == shapes[-1][0]:
            return shapes[0][0]
        state = self._call("getLinkState", self._body, number, computeForwardKinematics=1)
        position, (x, y, z, w) = state[4:6]
        local = tuple(rotated(np.array([-w, x, y, z]), np.subtract(point, position)).tolist())

        def distance(shape: Shape) -> Any:
            solid = Solid.of(shape, shape.origin.transform(FLOATS)).without_rims(False)
            return solid.touch(local).gap

        return min(shapes, key=lambda pair: distance(pair[1]))[0]
