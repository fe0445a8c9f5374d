"""The limits of a robot's independent joints, as vectors."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from taming.model.pose import Array
from taming.model.robot import Robot


@dataclass(frozen=True)
class Ranges:
    """Position, effort and speed limits, infinite where there is none, and which joints turn."""

    lower: Array
    upper: Array
    effort: Array
    speed: Array
    turns: NDArray[np.bool_]

    @classmethod
    def of(cls, robot: Robot) -> Self:
        joints = robot.tree.independent

        def vector(key: str, otherwise: float) -> Array:
            values = (getattr(joint.limits, key) for joint in joints)
            return np.array([otherwise if x is None else x for x in values])

        highs = (vector(key, math.inf) for key in ("upper", "effort", "velocity"))
        upper, effort, speed = highs
        turns = np.array([joint.turns for joint in joints])
        return cls(vector("lower", -math.inf), upper, effort, speed, turns)

    def home(self) -> Array:
        """Return zero for each joint whose range holds it, and the range's middle for the rest."""
        low, high = self.window()
        return np.where((self.lower <= 0) & (self.upper >= 0), 0.0, (low + high) / 2)

    def window(self) -> tuple[Array, Array]:
        """Return the part of each range that lies nearest zero: a turn or a metre wide at most."""
        width = np.where(self.turns, 2 * math.pi, 1.0)
        low = np.maximum(self.lower, np.minimum(-width / 2, self.upper - width))
        return low, np.minimum(self.upper, low + width)
