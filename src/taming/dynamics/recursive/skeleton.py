"""A mechanism as segments. On the graph they are restated, so that traces come out short."""

import math
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from taming.algebra.function import substitute
from taming.algebra.graph import cos, sin
from taming.algebra.scalars import GraphAlgebra
from taming.algebra.spatial import (
    EYE,
    ZERO,
    Inertia,
    Mat,
    Scalar,
    Transform,
    Vec,
    add,
    cross,
    dot,
    rotation,
    scale,
    symmetric,
)
from taming.dynamics.recursive.frames import axis_frames, cleaned, factors, inverted, numeric
from taming.dynamics.recursive.placement import Placement
from taming.dynamics.recursive.segment import Segment
from taming.kinematics.mechanism import Mechanism
from taming.model.pose import Pose
from taming.model.tree import BASE

_Z = EYE[2]
_known: WeakKeyDictionary[Mechanism, list[Segment]] = WeakKeyDictionary()


def skeleton(mechanism: Mechanism) -> list[Segment]:
    """Return a segment for each body. On the graph, every axis is z."""
    if mechanism not in _known:
        # Choosing frames takes square roots, which would spoil an exact scalar's cancellations.
        restate = _restated if isinstance(mechanism.algebra, GraphAlgebra) else _as_placed
        _known[mechanism] = restate(mechanism)
    return _known[mechanism]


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
        segments.append(Segment(body.parent, own.joint.turns, axis, X_PB, inertia))
    return segments


def _restated(mechanism: Mechanism) -> list[Segment]:
    """Choose sparse frames from the poses at q = 0, and hand inertia down toward the base."""
    homes, displacements = _homes(mechanism), mechanism.joint_rates(mechanism.algebra.q)
    X_BA = axis_frames(mechanism.bodies, homes)
    size = max((abs(x) for X in homes for x in X.translation if numeric([x])), default=0.0)
    inherited, beyond = dict.fromkeys(X_BA, Inertia()), dict.fromkeys(X_BA, (0.0, 0.0))
    segments = []
    for i, body in reversed(list(enumerate(mechanism.robot.tree.bodies))):
        X = inverted(X_BA[body.parent]) @ homes[i] @ X_BA[i]
        X, turns = Transform(X.rotation, cleaned(X.translation, size)), body.joint.turns
        own, loads = _mass(mechanism, i, inverted(X_BA[i]), size)
        mass = beyond[i][0] + own.mass
        moment = beyond[i][1] + sum(own.rotational[k][k] for k in range(3))
        kept = own + inherited[i]
        if numeric(*X.rotation, X.translation):
            kept, given = _regrouped(kept, turns)
            inherited[body.parent] += X.inertia_in_parent(given)
            moved = moment + mass * dot(X.translation, X.translation)
            beyond[body.parent] = (beyond[body.parent][0] + mass, beyond[body.parent][1] + moved)
        X_PB, kept = _moved(X, turns, displacements[i]), _without_residue(kept, mass, moment)
        segments.append(
            Segment(body.parent, turns, _Z, X_PB, kept, loads, moment if turns else mass)
        )
    return segments[::-1]


def _homes(mechanism: Mechanism) -> list[Transform]:
    poses = [(*body.X_PB.rotation, body.X_PB.translation) for body in mechanism.bodies]
    entries = [x for pose in poses for row in pose for x in row]
    at_zero = substitute(entries, dict.fromkeys(mechanism.algebra.q, 0.0))
    rows = [tuple(at_zero[k : k + 3]) for k in range(0, len(at_zero), 3)]
    return [Transform(tuple(rows[k : k + 3]), rows[k + 3]) for k in range(0, len(rows), 4)]


def _mass(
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


def _moved(X: Transform, turns: bool, q: Scalar) -> Placement:
    """Return X followed by the joint's motion."""
    fixed, (c, s) = factors(X.rotation)
    origin, last = X.translation, rotation(_Z, c, s)
    if turns:  # Adding the constant angle to q instead would cost digits where q is large.
        last = rotation(_Z, cos(q) * c - sin(q) * s, sin(q) * c + cos(q) * s)
    else:
        origin = add(origin, scale(q, Placement(ZERO, fixed).in_parent(_Z)))
    return Placement(origin, _needed([*fixed, last]))


def _needed(turns: Sequence[Mat]) -> tuple[Mat, ...]:
    return tuple(R for R in turns if R != EYE) or (EYE,)
