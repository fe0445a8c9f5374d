"""The recursive Newton-Euler algorithm (RNEA), in the form of Luh, Walker and Paul."""

from collections.abc import Sequence
from dataclasses import dataclass

from taming.algebra.spatial import (
    EYE,
    ZERO,
    Inertia,
    Mat,
    Scalar,
    Spatial,
    Vec,
    add,
    apply,
    dot,
    scale,
)
from taming.dynamics.recursive.segment import CYCLE, Placement, Segment, plus_apply, plus_cross
from taming.kinematics.mechanism import joint_twist
from taming.model.tree import BASE

_Z = EYE[2]


@dataclass(frozen=True)
class BodyMotion:
    """A body's ω and ω̇, and the acceleration of its origin less gravity, along its own axes.

    `field` is U = [ω̇]× + [ω]×², such that the body's point p accelerates at a + U p.
    """

    w: Vec
    wd: Vec
    a: Vec
    field: Mat

    def at(self, p: Vec) -> Vec:
        return plus_apply(self.a, self.field, p)


def rnea(
    segments: Sequence[Segment], gravity: Vec, qd: Sequence[Scalar], qdd: Sequence[Scalar]
) -> tuple[list[BodyMotion], list[Spatial]]:
    """Return each body's motion, and the wrench that its parent exerts on it through the joint."""
    motions, wrenches = {BASE: BodyMotion(ZERO, ZERO, scale(-1, gravity), (ZERO, ZERO, ZERO))}, []
    for i, segment in enumerate(segments):
        if len(segment.run) == 1:
            motions[i] = _motion(segment, motions[segment.parent], qd[i], qdd[i])
        elif i == segment.run.start:
            V, A = (joint_twist(segments, segment.run, rates) for rates in (qd, qdd))
            motion = _motion_of_several(segment.X_PB, motions[segment.parent], V, A)
            motions |= dict.fromkeys(segment.run, motion)
        wrenches.append(_own_wrench(segment, motions[i]))
    for i, segment in reversed(list(enumerate(segments))):
        if (parent := segment.parent) != BASE:
            wrenches[parent] = segment.X_PB.wrench_in_parent(wrenches[i], plus=wrenches[parent])
    return [motions[i] for i in range(len(segments))], wrenches


def _motion(segment: Segment, parent: BodyMotion, qd: Scalar, qdd: Scalar) -> BodyMotion:
    X, speed, rate = segment.X_PB, scale(qd, segment.axis), scale(qdd, segment.axis)
    w, a = X.in_child(parent.w), X.in_child(parent.at(X.origin))
    if not segment.turns:
        a, speed, rate = plus_cross(add(a, rate), w, scale(2 * qd, segment.axis)), ZERO, ZERO
    w = x, y, z = add(w, speed)
    if segment.axis == _Z:
        # The axis belongs to both bodies, so U z is the parent's. Most of ω̇ follows from that.
        axis = X.in_parent(_Z)
        xz, yz, zz = X.in_child(apply(parent.field, axis))
        xd, yd, zd = y * z - yz, xz - x * z, dot(axis, parent.wd) + rate[2]
        return BodyMotion(w, (xd, yd, zd), a, _field(w, (xd, yd, zd), (xz, yz, zz)))
    wd = plus_cross(add(X.in_child(parent.wd), rate), w, speed)
    return BodyMotion(w, wd, a, _field(w, wd))


def _motion_of_several(X: Placement, parent: BodyMotion, V: Spatial, A: Spatial) -> BodyMotion:
    """Return the motion behind a ball or a floating joint whose twist V changes at the rate A."""
    carried = X.in_child(parent.w)
    w = add(carried, V.angular)
    wd = plus_cross(add(X.in_child(parent.wd), A.angular), carried, V.angular)
    a = plus_cross(add(X.in_child(parent.at(X.origin)), A.linear), add(carried, w), V.linear)
    return BodyMotion(w, wd, a, _field(w, wd))


def _field(w: Vec, wd: Vec, last_column: Vec | None = None) -> Mat:
    """Return [ω̇]× + [ω]×². Its last column is computed unless it is known."""
    (x, y, z), (xd, yd, zd) = w, wd
    xz, yz, zz = last_column or (x * z + yd, y * z - xd, -(x * x + y * y))
    return (
        (-(y * y + z * z), x * y - zd, xz),
        (x * y + zd, -(x * x + z * z), yz),
        (x * z - yd, y * z + xd, zz),
    )


def _own_wrench(segment: Segment, motion: BodyMotion) -> Spatial:
    F = _plus_inertial(Spatial(), segment.inertia, motion, motion.a)
    for centre, load in segment.loads:
        own = _plus_inertial(Spatial(F.angular), load, motion, motion.at(centre))
        F = Spatial(plus_cross(own.angular, centre, own.linear), add(F.linear, own.linear))
    return F


def _plus_inertial(start: Spatial, body: Inertia, motion: BodyMotion, a: Vec) -> Spatial:
    """Add (I ω̇ + ω × I ω + h × a, m a + U h), with the first two terms collected by entry of I."""
    I, U, w, wd = body.rotational, motion.field, motion.w, motion.wd
    moment = tuple(
        start.angular[i]
        + I[i][i] * wd[i]
        + (I[k][k] - I[j][j]) * (w[j] * w[k])
        + I[i][k] * U[j][i]
        - I[i][j] * U[k][i]
        + I[j][k] * (w[j] * w[j] - w[k] * w[k])
        for i, j, k in CYCLE
    )
    force = plus_apply(add(start.linear, scale(body.mass, a)), U, body.first_moment)
    return Spatial(plus_cross(moment, body.first_moment, a), force)
