"""Turns a mechanism into segments, in frames that make the traced recursions short.

Each frame lies on its joint's axis, with z along it. x is normal to the axis of the child that
carries the most bodies, and the origin is level with that child's. This is as sparse as modified
DH, but no origin runs off where two axes are nearly parallel. Inertia that a joint's motion leaves
unchanged is regrouped into the parent. Geometry that holds a symbol is left where it is, and so is
the frame of a ball or a floating joint.
"""

import math
from collections.abc import Iterable, Sequence

from taming.algebra.graph import Node, cos, sin
from taming.algebra.graph.function import substitute_terms
from taming.algebra.lie import z_along
from taming.algebra.scalars import GraphAlgebra, linear
from taming.algebra.spatial import (
    EYE,
    ZERO,
    Inertia,
    Mat,
    Scalar,
    Spatial,
    Transform,
    Vec,
    add,
    cross,
    dot,
    inverted,
    product,
    rotation,
    scale,
    symmetric,
    transpose,
)
from taming.dynamics.recursive.segment import Placement, Segment
from taming.kinematics.mechanism import Mechanism, PlacedBody, form_of_positions
from taming.model.pose import Pose
from taming.model.tree import BASE

_ROUNDING = 4e-15
_X, _Z = EYE[0], EYE[2]


def segments_of(mechanism: Mechanism) -> list[Segment]:
    """Return a segment for each body. In sparse frames, a single axis is always z."""
    if Segment not in mechanism.derived:
        # Choosing frames takes square roots, which would spoil an exact scalar's cancellations.
        sparse = isinstance(mechanism.algebra, GraphAlgebra) and mechanism.has_own_inertias
        mechanism.derived[Segment] = (_in_sparse_frames if sparse else _as_placed)(mechanism)
    segments: list[Segment] = mechanism.derived[Segment]
    return segments


def _as_placed(mechanism: Mechanism) -> list[Segment]:
    """Keep the kinematics strategy's frames, but for moving each origin onto its axis."""
    on_axis, segments = {BASE: Transform()}, []
    for i, (body, own) in enumerate(
        zip(mechanism.bodies, mechanism.robot.tree.bodies, strict=True)
    ):
        on_axis[i] = Transform(translation=cross(body.screw.angular, body.screw.linear))
        X = inverted(on_axis[body.parent]) @ body.X_PB @ on_axis[i]
        axis = body.screw.angular if own.joint.turns else body.screw.linear
        X_PB = Placement(X.translation, (X.rotation,))
        inertia = inverted(on_axis[i]).inertia_in_parent(body.inertia)
        segments.append(Segment(body.parent, body.run, own.joint.turns, axis, X_PB, inertia))
    return segments


def _in_sparse_frames(mechanism: Mechanism) -> list[Segment]:
    """Choose sparse frames from the poses at q = 0, and hand inertia down toward the base."""
    homes, algebra = _poses_at_zero(mechanism), mechanism.algebra
    X_BA = axis_frames(mechanism.bodies, homes)
    size = max((abs(x) for X in homes for x in X.translation if numeric([x])), default=0.0)
    inherited, beyond = dict.fromkeys(X_BA, Inertia()), dict.fromkeys(X_BA, (0.0, 0.0))
    segments = []
    for i, body in reversed(list(enumerate(mechanism.robot.tree.bodies))):
        X = inverted(X_BA[body.parent]) @ homes[i] @ X_BA[i]
        X, turns = Transform(X.rotation, cleaned(X.translation, size)), body.joint.turns
        own, loads = _link_inertias(mechanism, i, inverted(X_BA[i]), size)
        mass = beyond[i][0] + own.mass
        moment = beyond[i][1] + sum(own.rotational[k][k] for k in range(3))
        kept, placed = own + inherited[i], mechanism.bodies[i]
        if numeric(*X.rotation, X.translation):
            if len(body.run) == 1:
                kept, given = _regrouped(kept, turns)
                inherited[body.parent] += X.inertia_in_parent(given)
            moved = moment + mass * dot(X.translation, X.translation)
            beyond[body.parent] = (beyond[body.parent][0] + mass, beyond[body.parent][1] + moved)
        if len(body.run) == 1:
            q = linear(algebra, form_of_positions(mechanism.robot, placed.form), algebra.q)
            axis, X_PB = _Z, _with_joint_motion(X, turns, q)
        else:
            X = inverted(X_BA[body.parent]) @ placed.X_PB
            axis, X_PB = body.joint.axis, Placement(X.translation, (X.rotation,))
        kept, inertia_scale = _without_residue(kept, mass, moment), moment if turns else mass
        segments.append(
            Segment(body.parent, body.run, turns, axis, X_PB, kept, loads, inertia_scale)
        )
    return segments[::-1]


def _poses_at_zero(mechanism: Mechanism) -> list[Transform]:
    poses = [(*body.X_PB.rotation, body.X_PB.translation) for body in mechanism.bodies]
    entries = [x for pose in poses for row in pose for x in row]
    neutral = zip(mechanism.algebra.q, mechanism.robot.space.neutral().tolist(), strict=True)
    at_zero = substitute_terms(entries, dict(neutral))
    rows = [tuple(at_zero[k : k + 3]) for k in range(0, len(at_zero), 3)]
    return [Transform(tuple(rows[k : k + 3]), rows[k + 3]) for k in range(0, len(rows), 4)]


def _link_inertias(
    mechanism: Mechanism, i: int, X_AB: Transform, size: float
) -> tuple[Inertia, list[tuple[Vec, Inertia]]]:
    """Return the inertia of those links of body i that are all numbers, and the others as loads."""
    algebra, body = mechanism.algebra, mechanism.robot.tree.bodies[i]
    X_AL, frames = X_AB @ mechanism.bodies[i].X_BL, body.frames(algebra)
    total, loads = Inertia(), []
    for link in body.links:
        part = link.inertial
        X_AC = X_AL @ frames[link.name] @ Pose(xyz=part.com, rpy=part.rpy).transform(algebra)
        R, centre = X_AC.rotation, cleaned(X_AC.translation, size)
        about_centre = symmetric(*map(algebra.scalar, part.inertia))
        load = Inertia(algebra.scalar(part.mass), ZERO, about_centre)
        if numeric([load.mass], *about_centre, *R, centre):
            total += Transform(R, centre).inertia_in_parent(load)
        else:
            loads.append((centre, Transform(R).inertia_in_parent(load)))
    return total, loads


def _regrouped(body: Inertia, turns: bool) -> tuple[Inertia, Inertia]:
    """Split off what the joint's motion leaves unchanged, and the parent can therefore carry.

    That is a mass on the axis and a rod along it, or for a slider the whole rotational inertia.
    """
    if not turns:
        return Inertia(body.mass, body.first_moment), Inertia(rotational=body.rotational)
    (hx, hy, hz), ((xx, xy, xz), (_, yy, yz), (_, _, zz)) = body.first_moment, body.rotational
    kept = Inertia(0, (hx, hy, 0), symmetric(xx - yy, xy, xz, 0, yz, zz))
    return kept, Inertia(body.mass, (0, 0, hz), symmetric(yy, 0, 0, yy, 0, 0))


def _without_residue(body: Inertia, mass: float, moment: float) -> Inertia:
    first_moment = cleaned(body.first_moment, math.sqrt(abs(mass * moment)) / 16)
    rotational = tuple(cleaned(row, moment / 16) for row in body.rotational)
    return Inertia(body.mass, first_moment, rotational)


def _with_joint_motion(X: Transform, turns: bool, q: Scalar) -> Placement:
    """Return X followed by the joint's motion."""
    fixed, (c, s) = factors(X.rotation)
    origin, last = X.translation, rotation(_Z, c, s)
    if turns:  # Adding the constant angle to q instead would cost digits where q is large.
        last = rotation(_Z, cos(q) * c - sin(q) * s, sin(q) * c + cos(q) * s)
    else:
        origin = add(origin, scale(q, Placement(ZERO, fixed).in_parent(_Z)))
    return Placement(origin, _without_identities([*fixed, last]))


def _without_identities(turns: Sequence[Mat]) -> tuple[Mat, ...]:
    return tuple(R for R in turns if R != EYE) or (EYE,)


def numeric(*rows: Iterable[Scalar]) -> bool:
    return not any(isinstance(x, Node) for row in rows for x in row)


def axis_frames(bodies: Sequence[PlacedBody], homes: Sequence[Transform]) -> dict[int, Transform]:
    """Return the pose of each body's new frame A in its old one B, given each X_PB at q = 0."""
    X_BA = {i: _aligned(x.screw) if len(x.run) == 1 else Transform() for i, x in enumerate(bodies)}
    X_BA[BASE] = Transform()
    sizes = dict.fromkeys(X_BA, 1)
    main_child: dict[int, int] = {}
    for i, body in reversed(list(enumerate(bodies))):
        if len(body.run) == 1:
            if (child := main_child.get(i)) is not None:
                X_BA[i] @= _align_with_child(inverted(X_BA[i]) @ homes[child] @ X_BA[child])
            # An origin on the axis of a joint on the base stands still, so its force does no work.
            if child is None or (body.parent != BASE and bodies[body.parent].parent == BASE):
                X_BA[i] @= _nearest(inverted(X_BA[body.parent]) @ homes[i] @ X_BA[i])
        sizes[body.parent] += sizes[i]
        if sizes[i] >= sizes[main_child.get(body.parent, i)]:
            main_child[body.parent] = i
    return X_BA


def factors(R: Mat) -> tuple[tuple[Mat, ...], tuple[float, float]]:
    """Write R as Rz Rx Rz(θ). Return the factors before the last, and the cosine and sine of θ."""
    if not numeric(*R):
        return (R,), (1, 0)
    first = rotation(_Z, *_line(-R[1][2], R[0][2]))
    R = product(transpose(first), R)
    second = rotation(_X, *_direction(R[2][2], -R[1][2]))
    return (first, second), _direction(R[0][0], -R[0][1])


def cleaned(v: Vec, size: float) -> Vec:
    """Make zero what is only the rounding of numbers of `size`."""
    return tuple(0.0 if numeric([x]) and abs(x) <= _ROUNDING * size else x for x in v)


def _aligned(screw: Spatial) -> Transform:
    R = z_along(screw.angular if any(screw.angular) else screw.linear)[:3, :3]
    return Transform(tuple(map(tuple, R.tolist())), cross(screw.angular, screw.linear))


def _align_with_child(X_BC: Transform) -> Transform:
    """Return the motion of B about and along z that makes its child C simplest."""
    (x, y, z), (u, v, _) = X_BC.translation, transpose(X_BC.rotation)[2]
    if numeric([u, v]) and math.hypot(u, v) > _ROUNDING:
        x, y = -v, u
    turn = rotation(_Z, *_line(x, y)) if numeric([x, y, u, v]) else EYE
    return Transform(turn, (0, 0, z if numeric([z]) else 0))


def _nearest(X_PB: Transform) -> Transform:
    """Return the motion of B along z to the point nearest to the z axis of P, if near."""
    (x, y, _), (u, v, _) = X_PB.translation, transpose(X_PB.rotation)[2]
    if not numeric([x, y, u, v]) or u * u + v * v < 0.25:
        return Transform()
    return Transform(translation=(0, 0, -(x * u + y * v) / (u * u + v * v)))


def _line(x: float, y: float) -> tuple[float, float]:
    """Return the unit vector along ±(x, y) whose x is not negative."""
    return _direction(x, y) if x > -_ROUNDING else _direction(-x, -y)


def _direction(x: float, y: float) -> tuple[float, float]:
    x, y = cleaned((x, y), 1.0)
    length = math.hypot(x, y)
    return (x / length, y / length) if length else (1, 0)
