"""The room that an experiment may use."""

import math
from dataclasses import dataclass

import numpy as np

from taming.control.vectors import PerJoint, compiled, per_joint
from taming.dynamics.compiled import Dynamics
from taming.errors import InputError
from taming.kinematics.ranges import Ranges
from taming.model.pose import Array

# For a joint that turns, and for one that slides.
_SPEEDS = 2.0, 0.5  # Where the file states no limit.
_SPANS = math.pi / 2, 0.25


@dataclass(frozen=True)
class Bounds:
    """Positions from `lower` to `upper`, around `start`, and the greatest speed and torque."""

    start: Array
    lower: Array
    upper: Array
    speed: Array
    torque: Array

    @classmethod
    def of(
        cls, dynamics: Dynamics, q0: PerJoint | None, span: PerJoint | None, share: float
    ) -> "Bounds":
        """Take `share` of each limit, and of the way from `q0` to each end stop."""
        if not 0 < share <= 1:
            raise InputError(f"The share of the limits is {share:g}. Give one above 0, up to 1.")
        ranges = Ranges.of(robot := compiled(dynamics, "An experiment").robot)
        lower, upper, torque = ranges.lower, ranges.upper, ranges.effort
        middle, usual = np.mean(ranges.window(), axis=0), np.where(ranges.turns, *_SPANS)
        start = per_joint(robot, {} if q0 is None else q0, "q0", middle)
        reach = per_joint(robot, {} if span is None else span, "span", usual)
        speed = np.where(ranges.speed < math.inf, ranges.speed, np.where(ranges.turns, *_SPEEDS))
        held = np.abs(dynamics.gravity(start))
        for j, joint in enumerate(robot.tree.independent):
            if not (lower[j] < start[j] < upper[j] and reach[j] > 0):
                raise InputError(
                    f"Joint {joint.name!r} has no room to move both ways from {start[j]:g}. Start "
                    f"it between {lower[j]:g} and {upper[j]:g} with a span above 0, or lock it."
                )
            if held[j] >= 0.999 * share * torque[j]:
                raise InputError(
                    f"Joint {joint.name!r} needs {held[j]:.3g} just to hold q0, but may use only "
                    f"{share * torque[j]:.3g}. Start from another pose, or raise the share."
                )
        below, above = (np.minimum(share * room, reach) for room in (start - lower, upper - start))
        return cls(start, start - below, start + above, share * speed, share * torque)

    def usage(self, q: Array, qd: Array, tau: Array) -> Array:
        """Return the part of its room that each position, speed and torque takes: 1 at a bound."""
        room = np.where(q > self.start, self.upper, self.lower) - self.start
        return np.hstack([(q - self.start) / room, abs(qd) / self.speed, abs(tau) / self.torque])
