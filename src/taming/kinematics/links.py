"""The pose of any link, its Jacobian, and that Jacobian's rate."""

from typing import Literal, TypeAlias, get_args

from taming.algebra.spatial import Scalar, Spatial, Transform, apply
from taming.errors import InputError, suggestion
from taming.kinematics.mechanism import Mechanism
from taming.model.tree import BASE

Axes: TypeAlias = Literal["world", "link"]


def _locate(mechanism: Mechanism, link: str) -> tuple[int, Transform]:
    """Return the body that holds `link`, and the link's pose in that body's frame."""
    tree, wanted = mechanism.robot.tree, mechanism.robot.link(link)
    for i, body in enumerate(tree.bodies):
        if wanted in body.links:
            return i, mechanism.bodies[i].X_BL @ body.frames(mechanism.algebra)[link]
    return BASE, tree.base.frames(mechanism.algebra)[link]


def pose(mechanism: Mechanism, link: str) -> list[list[Scalar]]:
    """Return the link's pose in the world, as the rows of a 4 × 4 matrix."""
    i, X_BL = _locate(mechanism, link)
    X = mechanism.X_WB(i) @ X_BL
    return [*([*row, p] for row, p in zip(X.rotation, X.translation, strict=True)), [0, 0, 0, 1]]


def jacobian(mechanism: Mechanism, link: str, axes: Axes) -> list[list[Scalar]]:
    """Return the 6 × n matrix from q̇ to (ω, the velocity of the link's origin), along `axes`."""
    if axes not in get_args(Axes):
        raise InputError(f"There are no axes {axes!r}. {suggestion(str(axes), get_args(Axes))}")
    holder, X_BL = _locate(mechanism, link)
    columns = [Spatial()] * len(mechanism.bodies)
    for i in mechanism.ancestry(holder):
        body = mechanism.bodies[i]
        if axes == "link":
            columns[i] = X_BL.twist_in_child(body.screw)
            X_BL = body.X_PB @ X_BL
        else:
            at_link = Transform(translation=X_BL.translation).twist_in_child(body.screw)
            R_WB = mechanism.X_WB(i).rotation
            columns[i] = Spatial(apply(R_WB, at_link.angular), apply(R_WB, at_link.linear))
            X_BL = Transform(translation=body.X_PB.point(X_BL.translation))
    return [mechanism.generalized([(*c.angular, *c.linear)[k] for c in columns]) for k in range(6)]


def jacobian_rate(mechanism: Mechanism, link: str, axes: Axes) -> list[list[Scalar]]:
    """Return the time derivative of `jacobian`, at the speeds `algebra.qd`."""
    algebra, n = mechanism.algebra, len(mechanism.algebra.q)
    entries = [entry for row in jacobian(mechanism, link, axes) for entry in row]
    rates = algebra.directional(entries, algebra.q, algebra.qd)
    return [rates[k * n : (k + 1) * n] for k in range(6)]
