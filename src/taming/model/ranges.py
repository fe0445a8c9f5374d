"""A robot's limits as vectors, with one entry for each velocity."""

import math
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray

from taming.model.tree import KinematicTree
from taming.support.arguments import Array


class _HasTree(Protocol):
    @property
    def tree(self) -> KinematicTree: ...


@dataclass(frozen=True)
class JointRanges:
    """Limits with an entry for each velocity, which is infinite where there is no limit.

    Attributes:
        lower, upper: The range of positions [rad or m].
        effort: The largest torque or force [N m or N].
        speed: The largest speed [rad/s or m/s].
        turns: Whether the entry is that of a rotation.
    """

    lower: Array
    upper: Array
    effort: Array
    speed: Array
    turns: NDArray[np.bool_]

    @classmethod
    def of(cls, robot: _HasTree) -> Self:
        joints = robot.tree.axes

        def vector(key: str, otherwise: float) -> Array:
            values = (getattr(joint.limits, key) for joint in joints)
            return np.array([otherwise if x is None else x for x in values])

        upper, effort, speed = (vector(key, math.inf) for key in ("upper", "effort", "velocity"))
        turns = np.array([joint.turns for joint in joints])
        return cls(vector("lower", -math.inf), upper, effort, speed, turns)

    def home(self) -> Array:
        """Return zero for each joint whose range holds it, and the range's middle for the rest."""
        low, high = self.window()
        return np.where((self.lower <= 0) & (self.upper >= 0), 0.0, (low + high) / 2)

    def sample(self, random: np.random.Generator, count: int, margin: float = 0.0) -> Array:
        """Return `count` poses drawn uniformly from `window`, less a `margin` of it at each end."""
        low, high = self.window()
        return low + (high - low) * random.uniform(margin, 1 - margin, (count, len(low)))

    def window(self) -> tuple[Array, Array]:
        """Return the part of each range that lies nearest zero: a turn or a metre wide at most."""
        width = np.where(self.turns, 2 * math.pi, 1.0)
        low = np.maximum(self.lower, np.minimum(-width / 2, self.upper - width))
        return low, np.minimum(self.upper, low + width)
