"""A chain given by its screw axes, as in the product-of-exponentials formula."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from pydantic import Field

from taming.algebra.expressions import (
    ExpressionTree,
    Value,
    combine,
    substitute,
    symbols,
    tree_of,
    value_of,
)
from taming.errors import ModelError
from taming.model.dh_table import symbolic_inertial
from taming.model.joint import Joint, JointType
from taming.model.link import Inertial, Link
from taming.model.pose import ModelValue, Pose, Triple
from taming.support.validation import Frozen


class ScrewTable(Frozen):
    """Space-frame screws (ω, v), and each link's pose and mass at q = 0."""

    screws: tuple[tuple[float, float, float, ModelValue, ModelValue, ModelValue], ...] = Field(
        min_length=1
    )
    homes: tuple[Pose, ...]
    inertials: tuple[Inertial, ...] | None
    gravity: Triple

    def parts(self) -> dict[str, Any]:
        """Return the fields of the robot. Its joint frames lie on the axes, along the world's."""
        count = len(self.screws)
        inertials = self.inertials or [symbolic_inertial(i + 1) for i in range(count)]
        if not len(self.homes) == len(inertials) == count:
            raise ModelError(f"{count} screw axes need {count} homes and {count} inertials.")
        links, joints = [Link(name="link_0")], []
        last: Sequence[Value] = (0.0, 0.0, 0.0)
        for i, (screw, home) in enumerate(zip(self.screws, self.homes, strict=True), 1):
            turns = any(screw[:3])
            point = _foot(i, screw[:3], screw[3:]) if turns else last
            moving = {"name": f"joint_{i}", "parent": f"axis_{i - 1}" if i > 1 else "link_0"}
            moving |= {"child": f"axis_{i}", "type": "revolute" if turns else "prismatic"}
            axis = _unit(i, screw[:3] if turns else screw[3:])
            joints += [
                Joint.model_validate(moving | {"axis": axis, "origin": _from(last, point)}),
                Joint(
                    name=f"link_{i}_fixed",
                    type=JointType.FIXED,
                    parent=f"axis_{i}",
                    child=f"link_{i}",
                    origin=_from(point, home.xyz).replace(rpy=home.rpy).snapped(),
                ),
            ]
            links += [Link(name=f"axis_{i}"), Link(name=f"link_{i}", inertial=inertials[i - 1])]
            last = point
        return {"links": links, "joints": joints, "gravity": self.gravity}


def _from(start: Sequence[Value], end: Sequence[Value]) -> Pose:
    pairs = zip(start, end, strict=True)
    return Pose().replace(xyz=[value_of(combine("-", tree_of(b), tree_of(a))) for a, b in pairs])


def _unit(i: int, axis: Sequence[Any]) -> Sequence[float]:
    if any(isinstance(x, str) for x in axis) or abs(math.hypot(*axis) - 1) > 1e-6:
        raise ModelError(f"screw {i} has the direction {tuple(axis)}. Give a numeric unit vector.")
    return axis


def _foot(i: int, w: Sequence[Any], v: Sequence[Value]) -> list[Value]:
    """Return ω × v, the point of the axis that is nearest the origin."""

    def times(j: int, k: int) -> ExpressionTree:
        return combine("*", w[j % 3], tree_of(v[k % 3]))

    pitch = functools.reduce(functools.partial(combine, "+"), (times(j, j) for j in range(3)))
    generic = {name: math.sqrt(2 + n) for n, name in enumerate(symbols(pitch))}
    if not abs(float(value_of(substitute(pitch, generic)))) < 1e-6:
        raise ModelError(f"screw {i} has a pitch: v must be perpendicular to ω, as in v = −ω × p.")
    return [value_of(combine("-", times(j + 1, j + 2), times(j + 2, j + 1))) for j in range(3)]
