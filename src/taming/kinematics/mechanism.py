"""A robot placed by a kinematics strategy: what the dynamics strategies work on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from taming.algebra.parser import Value
from taming.algebra.scalars import Algebra, Displacement, LinearForm, linear
from taming.algebra.spatial import Inertia, Scalar, Spatial, Transform, Vec
from taming.kinematics.strategy import KinematicsStrategy
from taming.model.robot import Robot
from taming.model.tree import BASE


class Coupling(NamedTuple):
    """A joint's position is form(q) + offset, be it a coordinate itself, a mimic or a mixture."""

    form: LinearForm
    offset: Value


@dataclass(frozen=True)
class PlacedBody:
    """A body at q. The screw and the inertia are in its frame B; X_BL is its first link's pose."""

    parent: int
    X_PB: Transform
    screw: Spatial
    X_BL: Transform
    inertia: Inertia
    form: LinearForm
    position: Scalar


@dataclass(frozen=True, eq=False)
class Mechanism:
    """The bodies at the configuration `algebra.q`, each after its parent."""

    robot: Robot
    algebra: Algebra
    bodies: Sequence[PlacedBody]
    gravity: Vec

    def joint_rates(self, rates: Sequence[Scalar]) -> list[Scalar]:
        """Return each body's joint rate, given the rates of the coordinates."""
        return [linear(self.algebra, body.form, rates) for body in self.bodies]

    def generalized(self, efforts: Sequence[Scalar]) -> list[Scalar]:
        """Return the effort on each coordinate that does the same work as each joint's effort."""
        total: list[Scalar] = [0] * len(self.algebra.q)
        for body, effort in zip(self.bodies, efforts, strict=True):
            for i, factor in body.form:
                total[i] += self.algebra.scalar(factor) * effort
        return total

    def generalized_matrix(self, H: Sequence[Sequence[Scalar]]) -> list[list[Scalar]]:
        """Return the matrix over coordinates that stands for a symmetric one over the joints."""
        half_way = [self.generalized(row) for row in H]
        M = [self.generalized(column) for column in zip(*half_way, strict=True)]
        return [[M[min(i, j)][max(i, j)] for j in range(len(M))] for i in range(len(M))]

    def twists(self, qd: Sequence[Scalar]) -> list[Spatial]:
        """Return each body's twist in its own frame."""
        twists: list[Spatial] = []
        for body, rate in zip(self.bodies, self.joint_rates(qd), strict=True):
            carried = Spatial() if body.parent == BASE else twists[body.parent]
            twists.append(body.X_PB.twist_in_child(carried) + body.screw * rate)
        return twists

    def ancestry(self, i: int) -> Iterator[int]:
        """Yield body i, its parent, and so on down to the base, which is left out."""
        while i != BASE:
            yield i
            i = self.bodies[i].parent

    def X_WB(self, i: int) -> Transform:
        """Return the pose of body i in the world."""
        known = self._world_poses
        for k in reversed([k for k in self.ancestry(i) if k not in known]):
            known[k] = known[self.bodies[k].parent] @ self.bodies[k].X_PB
        return known[i]

    @cached_property
    def _world_poses(self) -> dict[int, Transform]:
        return {BASE: Transform()}


def couplings_of(robot: Robot) -> tuple[Coupling, ...]:
    return tuple(Coupling(body.coupling, body.offset) for body in robot.tree.bodies)


def place(
    robot: Robot,
    kinematics: KinematicsStrategy,
    algebra: Algebra,
    couplings: Sequence[Coupling] | None = None,
) -> Mechanism:
    """Place `robot` at `algebra.q`: its independent joints, unless `couplings` say otherwise."""
    bodies, couplings = robot.tree.bodies, couplings or couplings_of(robot)
    moved = [
        algebra.turn(form, offset)
        if body.joint.turns
        else Displacement(linear(algebra, form, algebra.q) + algebra.scalar(offset))
        for body, (form, offset) in zip(bodies, couplings, strict=True)
    ]
    frames = kinematics.frames(robot, algebra, moved)
    placed = [
        PlacedBody(
            body.parent,
            *frame,
            inertia=frame.X_BL.inertia_in_parent(body.inertia(algebra)),
            form=coupling.form,
            position=by.value,
        )
        for body, frame, coupling, by in zip(bodies, frames, couplings, moved, strict=True)
    ]
    return Mechanism(robot, algebra, placed, tuple(map(algebra.scalar, robot.gravity)))
