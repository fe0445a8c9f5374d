"""The protocol of a kinematics strategy, and the `Mechanism` that dynamics is computed on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from taming.algebra.expressions import Value
from taming.algebra.scalars import Algebra, Constants, Displacement, LinearForm, linear
from taming.algebra.spatial import (
    ZERO,
    Inertia,
    Rows,
    Scalar,
    Spatial,
    Transform,
    Vec,
    add,
    apply,
    dot,
    scale,
)
from taming.kinematics.tangent import TangentSpace
from taming.model.robot import Robot
from taming.model.tree import BASE, Body, ancestry


class BodyFrame(NamedTuple):
    """The frame B that a strategy chooses for a body.

    Attributes:
        X_PB: B's pose in the parent body's frame, or in the world.
        screw: B's twist relative to its parent at unit joint speed, in B.
        X_BL: The pose in B of the joint's child link.
    """

    X_PB: Transform
    screw: Spatial
    X_BL: Transform


class KinematicsStrategy(Protocol):
    """Places the bodies. It may use only sums and products, so that it runs on every scalar."""

    def frames(
        self, robot: Robot, constants: Constants, moved: Sequence[Displacement]
    ) -> Sequence[BodyFrame]:
        """Return a frame for each of `robot.tree.bodies`, whose joints are at `moved`."""


class Coupling(NamedTuple):
    """A joint's position is form(q) + offset, be it a coordinate itself, a mimic or a mixture."""

    form: LinearForm
    offset: Value


@dataclass(frozen=True)
class PlacedBody:
    """A body at q. The screw and the inertia are in its frame B; X_BL is its first link's pose.

    `run` is that of the tree's `Body`. The axes of a ball or a floating joint have no `position`.
    """

    parent: int
    X_PB: Transform
    screw: Spatial
    X_BL: Transform
    inertia: Inertia
    form: LinearForm
    position: Scalar
    run: range


@dataclass(frozen=True, eq=False)
class Mechanism:
    """A robot's rigid bodies at the state `q`, `qd`, in the scalars of `algebra`.

    Attributes:
        bodies: One for each axis of a moving joint, each after its parent.
        gravity: The acceleration of free fall, along the world's axes [m/s²].
        has_own_inertias: Whether the bodies' inertias are those of `robot`'s links.
        derived: Results that algorithms keep, so that they compute them once for this mechanism.
    """

    robot: Robot
    algebra: Algebra
    bodies: Sequence[PlacedBody]
    gravity: Vec
    has_own_inertias: bool = True
    derived: dict[object, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def q(self) -> Any:
        """The positions of `robot.joint_names` [rad or m], as an array of symbols.

        They are the coordinates `algebra.q` themselves, unless those have been changed.
        """
        if self.robot.space.quaternion_joints:
            return np.array(self.algebra.q, dtype=object)
        return np.array([self.bodies[i].position for i in self._joint_bodies], dtype=object)

    @property
    def qd(self) -> Any:
        """The velocities of `robot.joint_names`, as an array of symbols."""
        rates = self.joint_rates(self.algebra.qd)
        return np.array([rates[i] for i in self._joint_bodies], dtype=object)

    @cached_property
    def tangent(self) -> TangentSpace:
        """Derivatives by q, with an entry for each velocity."""
        return TangentSpace(self.robot.space, self.algebra, self.algebra.q)

    def from_joints(self, efforts: Sequence[Scalar]) -> list[Scalar]:
        """Return the generalized forces for an effort along each of `qd`."""
        by_body = dict(zip(self._joint_bodies, efforts, strict=True))
        return self.generalized([by_body.get(i, 0) for i in range(len(self.bodies))])

    def with_inertias(self, inertias: Sequence[Inertia]) -> "Mechanism":
        """Return the same bodies with other inertias, each given in its first link's frame."""
        bodies = [
            replace(body, inertia=body.X_BL.inertia_in_parent(inertia))
            for body, inertia in zip(self.bodies, inertias, strict=True)
        ]
        return replace(self, bodies=bodies, has_own_inertias=False)

    def joint_rates(self, rates: Sequence[Scalar]) -> list[Scalar]:
        """Return each body's joint rate, given the rates of the coordinates."""
        return [linear(self.algebra, body.form, rates) for body in self.bodies]

    def generalized(self, efforts: Sequence[Scalar]) -> list[Scalar]:
        """Return the generalized forces that do the same work as an effort at each body's joint."""
        total: list[Scalar] = [0] * len(self.algebra.qd)
        for body, effort in zip(self.bodies, efforts, strict=True):
            for i, factor in body.form:
                total[i] += self.algebra.scalar(factor) * effort
        return total

    def generalized_matrix(self, H: Sequence[Sequence[Scalar]]) -> Rows:
        """Return Aᵀ H A, for a matrix H over the bodies' joints, whose rates are A q̇."""
        columns = [self.generalized(column) for column in zip(*H, strict=True)]
        return [self.generalized(row) for row in zip(*columns, strict=True)]

    def twists(self, qd: Sequence[Scalar]) -> list[Spatial]:
        """Return each body's twist in its own frame."""
        return body_twists(self.bodies, self.joint_rates(qd))

    def accelerations(self, qd: Sequence[Scalar], qdd: Sequence[Scalar]) -> list[Spatial]:
        """Return the rate of each body's twist, less gravity, in its own frame."""
        speeds, rates = self.joint_rates(qd), self.joint_rates(qdd)
        twists, found = self.twists(qd), {BASE: Spatial(linear=scale(-1, self.gravity))}
        for i, body in enumerate(self.bodies):
            own = body.screw * rates[i] + twists[body.run[-1]].cross_twist(body.screw * speeds[i])
            found[i] = body.X_PB.twist_in_child(found[body.parent]) + own
        return [found[i] for i in range(len(self.bodies))]

    def X_WB(self, i: int) -> Transform:
        """Return the pose of body i in the world."""
        known = self._world_poses
        for k in reversed([k for k in self.ancestry(i) if k not in known]):
            known[k] = known[self.bodies[k].parent] @ self.bodies[k].X_PB
        return known[i]

    def ancestry(self, i: int) -> Iterator[int]:
        """Yield body i, its parent, and so on down to the base, which is left out."""
        return ancestry(self.bodies, i)

    def locate(self, link: str) -> tuple[int, Transform]:
        """Return the index of the body that holds `link`, and the link's pose in its frame."""
        tree, wanted = self.robot.tree, self.robot.link(link)
        for i, body in enumerate(tree.bodies):
            if wanted in body.links:
                return i, self.bodies[i].X_BL @ body.frames(self.algebra)[link]
        return BASE, tree.base.frames(self.algebra)[link]

    def X_WL(self, link: str) -> Transform:
        """Return the pose of `link` in the world."""
        i, X_BL = self.locate(link)
        return self.X_WB(i) @ X_BL

    def pose(self, link: str) -> Rows:
        """Return the pose of `link` in the world, as the rows of a 4 × 4 matrix."""
        X = self.X_WL(link)
        rows = [[*row, p] for row, p in zip(X.rotation, X.translation, strict=True)]
        return [*rows, [0, 0, 0, 1]]

    def transmitted(self, wrenches: Sequence[Spatial]) -> list[Spatial]:
        """Return, for each body and in its frame, the sum of `wrenches` over its subtree."""
        total = list(wrenches)
        for i, body in reversed(list(enumerate(self.bodies))):
            if body.parent != BASE:
                total[body.parent] += body.X_PB.wrench_in_parent(total[i])
        return total

    def kinetic_energy(self) -> Scalar:
        """Return T = ½ Σ Vᵀ I V over the rigid bodies [J]."""
        pairs = zip(self.bodies, self.twists(self.algebra.qd), strict=True)
        return self.algebra.scalar(0.5) * sum(V.dot(body.inertia @ V) for body, V in pairs)

    def potential_energy(self) -> Scalar:
        """Return U = −g · Σ m c over the moving bodies [J]. It is zero at the world's origin."""
        return -dot(self.gravity, self.first_moment())

    def first_moment(self) -> Vec:
        """Return Σ m c over the moving bodies, in the world [kg m]."""
        mass = {i: body.inertia.mass for i, body in enumerate(self.bodies)} | {BASE: 0}
        moment = {i: body.inertia.first_moment for i, body in enumerate(self.bodies)}
        moment[BASE] = (0, 0, 0)
        for i, body in reversed(list(enumerate(self.bodies))):
            X = body.X_PB
            carried = add(apply(X.rotation, moment[i]), scale(mass[i], X.translation))
            moment[body.parent] = add(moment[body.parent], carried)
            mass[body.parent] += mass[i]
        return moment[BASE]

    @cached_property
    def _joint_bodies(self) -> list[int]:
        return body_order(self.robot)

    @cached_property
    def _world_poses(self) -> dict[int, Transform]:
        return {BASE: Transform()}


def body_twists(bodies: Sequence[Any], rates: Sequence[Scalar]) -> list[Spatial]:
    """Return the twist of each body, which has a `parent`, a pose `X_PB` and a joint's `screw`."""
    twists: list[Spatial] = []
    for body, rate in zip(bodies, rates, strict=True):
        carried = Spatial() if body.parent == BASE else twists[body.parent]
        twists.append(body.X_PB.twist_in_child(carried) + body.screw * rate)
    return twists


def joint_twist(bodies: Sequence[Any], run: range, rates: Sequence[Scalar]) -> Spatial:
    """Return the twist across the joint whose axes are those of the bodies in `run`."""
    return sum((bodies[i].screw * rates[i] for i in run), Spatial())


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
    moved = [_displacement(robot, algebra, *pair) for pair in zip(bodies, couplings, strict=True)]
    frames, first = list(kinematics.frames(robot, algebra, moved)), body_order(robot)
    for part in robot.space.quaternion_joints:
        i, turn = first[part.angular.start], algebra.rotation(algebra.q[part.quaternion])
        motion = Transform(turn, tuple(algebra.q[part.position]) or ZERO)
        frames[i] = frames[i]._replace(X_PB=frames[i].X_PB @ motion)
    placed = [
        PlacedBody(
            body.parent,
            *frame,
            inertia=frame.X_BL.inertia_in_parent(body.inertia(algebra)),
            form=coupling.form,
            position=by.value,
            run=body.run,
        )
        for body, frame, coupling, by in zip(bodies, frames, couplings, moved, strict=True)
    ]
    return Mechanism(robot, algebra, placed, tuple(map(algebra.scalar, robot.gravity)))


def form_of_positions(robot: Robot, form: LinearForm) -> LinearForm:
    """Return a form of the velocities as one of q. The axes of a quaternion have no part in it."""
    entries = robot.space.flat_entries
    return tuple((entries[i], factor) for i, factor in form if i in entries)


def _displacement(robot: Robot, algebra: Algebra, body: Body, coupling: Coupling) -> Displacement:
    if body.whole.has_quaternion:
        return Displacement(0)
    form = form_of_positions(robot, coupling.form)
    if body.joint.turns:
        return algebra.turn(form, coupling.offset)
    return Displacement(linear(algebra, form, algebra.q) + algebra.scalar(coupling.offset))


def body_order(robot: Robot) -> list[int]:
    """Return the index of the body of each velocity."""
    index = {body.joint.name: i for i, body in enumerate(robot.tree.bodies)}
    return [index[name] for name in robot.space.velocity_names]
