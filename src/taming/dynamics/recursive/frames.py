"""Chooses a frame on each joint's axis such that the poses between them are mostly zeros.

z is the axis. x is normal to the axis of the child that carries the most bodies, and the origin is
level with that child's. That is as sparse as modified DH, but no origin runs off where two axes are
nearly parallel. Whatever holds a symbol is left where it is.
"""

import math
from collections.abc import Iterable, Sequence

from taming.algebra.graph import Node
from taming.algebra.spatial import (
    EYE,
    Mat,
    Scalar,
    Spatial,
    Transform,
    Vec,
    apply,
    cross,
    product,
    rotation,
    scale,
    transpose,
)
from taming.kinematics.mechanism import PlacedBody
from taming.model.pose import z_along
from taming.model.tree import BASE

_ROUNDING = 4e-15
_X, _Z = EYE[0], EYE[2]


def numeric(*rows: Iterable[Scalar]) -> bool:
    return not any(isinstance(x, Node) for row in rows for x in row)


def inverted(X: Transform) -> Transform:
    R = transpose(X.rotation)
    return Transform(R, scale(-1, apply(R, X.translation)))


def axis_frames(bodies: Sequence[PlacedBody], homes: Sequence[Transform]) -> dict[int, Transform]:
    """Return the pose of each body's new frame A in its old one B, given each X_PB at q = 0."""
    X_BA = {i: _aligned(body.screw) for i, body in enumerate(bodies)} | {BASE: Transform()}
    sizes = dict.fromkeys(X_BA, 1)
    main_child: dict[int, int] = {}
    for i, body in reversed(list(enumerate(bodies))):
        if (child := main_child.get(i)) is not None:
            X_BA[i] @= _toward(inverted(X_BA[i]) @ homes[child] @ X_BA[child])
        # On the axis of a joint on the base, an origin stands still, and its force does no work.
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


def _toward(X_BC: Transform) -> Transform:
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
