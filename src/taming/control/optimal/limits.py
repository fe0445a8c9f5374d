"""Limits on the states of a plan, as traced values that must not be negative."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from taming.algebra.graph import Graph, Node, Term
from taming.algebra.graph.function import Function
from taming.control.optimal.costs import NamedValues, trace_cost
from taming.dynamics.compiled import Dynamics
from taming.errors import InputError
from taming.kinematics.clearance import Pair
from taming.model.robot import Robot
from taming.model.world import World
from taming.support.arguments import Array, non_negative

SLACK = 1e-4
"""By how much a limit may be broken. Those of joints and of clearance are tightened by as much."""


@dataclass(frozen=True)
class StateLimits:
    """The limits that `optimize_trajectory` takes.

    Attributes:
        between: The pairs of links that are kept apart. All pairs of an arm would compile for
            minutes, so a pair is added only once a plan has brought it too close.
    """

    dynamics: Dynamics
    joint_limits: bool = True
    limits: Callable[..., Any] | None = None
    world: World | None = None
    clearance: float = 0.0
    between_links: bool = False
    between: tuple[Pair, ...] = ()

    def __post_init__(self) -> None:
        if non_negative(self.clearance, "clearance") and not (self.world or self.between_links):
            raise InputError("A clearance needs something to keep from. Give a world=.")
        if not isinstance(self.joint_limits, bool):
            raise InputError(
                f"joint_limits must be True or False, not {self.joint_limits!r:.60}. Give other "
                "bounds as limits=lambda t, q, qd: [values that must not be negative]."
            )

    def traced(self, values: NamedValues) -> tuple[Function, list[str]]:
        """Return a function of (t, q, qd, p), and what a message calls each of its values."""
        robot, graph = self.dynamics.robot, Graph()
        sizes = {"t": 1, "q": robot.space.nq, "qd": robot.space.nv, "p": values.size}
        inputs = {name: graph.inputs(size) for name, size in sizes.items()}
        found = list(_of_joints(robot, inputs["q"], inputs["qd"])) if self.joint_limits else []
        found += self._of_clearance(np.array(inputs["q"], object))
        if self.limits is not None:
            own = trace_cost(
                self.limits, robot, values, name="limits", arguments=("t", "q", "qd"), many=True
            )
            found += [(f"entry {i} of limits", x) for i, x in enumerate(own(*inputs.values()))]
        return Function.of("limits", inputs, [x for _, x in found]), [name for name, _ in found]

    def with_close_links(self, q: Array) -> Self | None:
        """Return these limits with the further pairs that come too close along q, if any do."""
        if not self.between_links:
            return None
        distances = self.dynamics.distances(None)
        close = itertools.compress(
            distances.pairs, (distances.each(q) < self.clearance).any(axis=0)
        )
        more = [pair for pair in close if pair not in self.between]
        return replace(self, between=(*self.between, *more)) if more else None

    def _of_clearance(self, q: Array) -> Iterator[tuple[str, Term]]:
        """Each pair is a limit of its own, since the least of them has kinks."""
        found: list[tuple[Pair, Term]] = []
        if self.world is not None:
            distances = self.dynamics.distances(self.world, between_links=False)
            found += zip(distances.pairs, distances.each(q), strict=True)
        if self.between:
            distances = self.dynamics.distances(None)
            found += zip(self.between, distances.traced(q, self.between), strict=True)
        for (link, other), distance in found:
            what = f"the world's shape {other}" if isinstance(other, int) else repr(other)
            yield f"the clearance of {link!r} from {what}", distance - (self.clearance + SLACK)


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
