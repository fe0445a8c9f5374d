"""Wrenches on links, the wrenches in joints, and the momentum of the whole robot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from taming.algebra.spatial import (
    Rows,
    Scalar,
    Spatial,
    Transform,
    Vec,
    add,
    inverted,
    scale,
    transpose,
)
from taming.dynamics.forces import ForceElement
from taming.errors import ModelError
from taming.kinematics.mechanism import Mechanism
from taming.model.tree import BASE


@dataclass(frozen=True)
class LinkWrenches(ForceElement):
    """A (moment, force) on each of some links, at its origin and along the world's axes."""

    wrenches: Mapping[str, Sequence[Scalar]]

    def generalized(self, mechanism: Mechanism) -> list[Scalar]:
        totals = mechanism.transmitted(self.on_bodies(mechanism))
        pairs = zip(mechanism.bodies, totals, strict=True)
        return mechanism.generalized([body.screw.dot(F) for body, F in pairs])

    def on_bodies(self, mechanism: Mechanism) -> list[Spatial]:
        """Return the wrench on each body, in its frame. The world takes those on fixed links."""
        found = [Spatial()] * len(mechanism.bodies)
        for link, w in self.wrenches.items():
            i, X_BL = mechanism.locate(link)
            if i != BASE:
                X = Transform(transpose(mechanism.X_WB(i).rotation), X_BL.translation)
                found[i] += X.wrench_in_parent(Spatial(tuple(w[:3]), tuple(w[3:])))
        return found


def joint_wrenches(mechanism: Mechanism, qdd: Sequence[Scalar], applied: Sequence[Spatial]) -> Rows:
    """Return what each joint's parent exerts on its child, in the child link's frame.

    `applied` is the external wrench on each body, in its frame.
    """
    qd, bodies = mechanism.algebra.qd, mechanism.bodies
    motions = zip(
        bodies, mechanism.twists(qd), mechanism.accelerations(qd, qdd), applied, strict=True
    )
    totals = mechanism.transmitted(
        [x.inertia @ A + V.cross_wrench(x.inertia @ V) + F * -1 for x, V, A, F in motions]
    )
    rows = []
    for joint in mechanism.robot.tree.independent:
        i, X_BL = mechanism.locate(joint.child)
        F = inverted(X_BL).wrench_in_parent(totals[i])
        rows.append([*F.angular, *F.linear])
    return rows


def total_mass(mechanism: Mechanism) -> Scalar:
    """Return the mass of all the links, which must not be zero."""
    robot = mechanism.robot
    if not robot.mass:
        raise ModelError(
            f"{robot.name!r} has no mass, and so no centre of mass. Add an <inertial>."
        )
    return sum(mechanism.algebra.scalar(link.inertial.mass) for link in robot.links)


def center_of_mass(mechanism: Mechanism) -> Vec:
    """Return the centre of mass of all the links, fixed ones included, in the world."""
    fixed = mechanism.robot.tree.base.inertia(mechanism.algebra).first_moment
    return scale(1.0 / total_mass(mechanism), add(mechanism.first_moment(), fixed))


def centroidal_momentum(mechanism: Mechanism) -> list[Scalar]:
    """Return the angular momentum about the centre of mass, then the linear, in world axes."""
    bodies, twists = mechanism.bodies, mechanism.twists(mechanism.algebra.qd)
    totals = mechanism.transmitted([x.inertia @ V for x, V in zip(bodies, twists, strict=True)])
    back, h = Transform(translation=scale(-1, center_of_mass(mechanism))), Spatial()
    for body, total in zip(bodies, totals, strict=True):
        if body.parent == BASE:
            h += (back @ body.X_PB).wrench_in_parent(total)
    return [*h.angular, *h.linear]


def centroidal_matrix(mechanism: Mechanism) -> Rows:
    """Return the 6 × nv matrix A, where the centroidal momentum is A q̇."""
    qd = mechanism.algebra.qd
    return [mechanism.algebra.gradient(entry, qd) for entry in centroidal_momentum(mechanism)]


def center_of_mass_jacobian(mechanism: Mechanism) -> Rows:
    """Return the 3 × nv matrix from q̇ to the velocity of the centre of mass."""
    return [mechanism.tangent.gradient(entry) for entry in center_of_mass(mechanism)]
