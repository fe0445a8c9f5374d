"""Limits on the states of a plan, as traced values that must not be negative."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from taming.algebra.graph import Node, Term
from taming.algebra.graph.function import Function, trace
from taming.control.optimal.costs import NamedValues, trace_cost
from taming.dynamics.compiled import Dynamics
from taming.errors import InputError
from taming.model.robot import Robot
from taming.model.world import World
from taming.support.arguments import non_negative

SLACK = 1e-4
"""By how much a limit may be broken. Those of joints and of clearance are tightened by as much."""


class StateLimits(NamedTuple):
    """A function of (t, q, qd, p), and what a message calls each of its values."""

    margins: Function
    names: list[str]


def state_limits(
    dynamics: Dynamics,
    values: NamedValues,
    *,
    joint_limits: bool,
    limits: Callable[..., Any] | None,
    world: World | None,
    clearance: float | None,
) -> StateLimits:
    """Gather the limits that `optimize_trajectory` takes."""
    robot, names = dynamics.robot, list[str]()
    if not isinstance(joint_limits, bool):
        raise InputError(
            f"joint_limits must be True or False, not {joint_limits!r:.60}. Give other bounds as "
            "limits=lambda t, q, qd: [values that must not be negative]."
        )

    def margins(
        t: Sequence[Node], q: Sequence[Node], qd: Sequence[Node], p: Sequence[Node]
    ) -> list[Term]:
        found = list(_of_joints(robot, q, qd)) if joint_limits else []
        if world is not None or clearance is not None:
            found += _of_clearance(dynamics, q, world, non_negative(clearance or 0, "clearance"))
        if limits is not None:
            own = trace_cost(
                limits, robot, values, name="limits", arguments=("t", "q", "qd"), many=True
            )
            found += [(f"entry {i} of limits", x) for i, x in enumerate(own(t, q, qd, p))]
        names.extend(name for name, _ in found)
        return [margin for _, margin in found]

    sizes = {"t": 1, "q": robot.space.nq, "qd": robot.space.nv, "p": values.size}
    return StateLimits(trace("limits", margins, **sizes), names)


def _of_joints(robot: Robot, q: Sequence[Node], qd: Sequence[Node]) -> Iterator[tuple[str, Term]]:
    ranges, space = robot.limits, robot.space
    for i, entry in space.flat_entries.items():
        name = repr(space.velocity_names[i])
        lower, upper, speed = (float(x[i]) for x in (ranges.lower, ranges.upper, ranges.speed))
        if lower > -math.inf:
            yield f"the lower limit of {name}", q[entry] - (lower + SLACK)
        if upper < math.inf:
            yield f"the upper limit of {name}", (upper - SLACK) - q[entry]
        if speed < math.inf:
            yield f"the speed limit of {name}", (speed - SLACK) - abs(qd[i])


def _of_clearance(
    dynamics: Dynamics, q: Sequence[Node], world: World | None, least: float
) -> Iterator[tuple[str, Term]]:
    """Each pair is a limit of its own, since the least of them has kinks."""
    distances = dynamics.distances(world)
    for (link, other), distance in zip(
        distances.pairs, distances.each(np.array(q, object)), strict=True
    ):
        what = f"the world's shape {other}" if isinstance(other, int) else repr(other)
        yield f"the clearance of {link!r} from {what}", distance - (least + SLACK)
