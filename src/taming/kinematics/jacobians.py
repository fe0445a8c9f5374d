"""The geometric Jacobian of a link, and its time derivative."""

from typing import Literal, TypeAlias, get_args

from taming.algebra.spatial import Scalar, Spatial, Transform, apply
from taming.kinematics.mechanism import Mechanism
from taming.support.arguments import one_of

Axes: TypeAlias = Literal["world", "link"]


def jacobian(mechanism: Mechanism, link: str, axes: Axes = "world") -> list[list[Scalar]]:
    """Return the 6 × n matrix from q̇ to (ω, the velocity of the link's origin), along `axes`."""
    one_of(axes, get_args(Axes), "choice of axes")
    holder, X_BL = mechanism.locate(link)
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


def jacobian_rate(mechanism: Mechanism, link: str, axes: Axes = "world") -> list[list[Scalar]]:
    """Return the time derivative of `jacobian`, at the speeds `algebra.qd`."""
    algebra, n = mechanism.algebra, len(mechanism.algebra.qd)
    entries = [entry for row in jacobian(mechanism, link, axes) for entry in row]
    rates = mechanism.tangent.rate_of(entries, algebra.qd)
    return [rates[k * n : (k + 1) * n] for k in range(6)]
