"""Disturbances of which the controller is not told: external pushes, and sensor noise."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from taming.dynamics.compiled import Dynamics
from taming.errors import InputError
from taming.model.joint_values import PerJoint
from taming.support.arguments import Array, non_negative, point


@dataclass(frozen=True, eq=False)
class Push:
    """A load on a link from `start` until `stop` [s].

    Attributes:
        force: The force [N], along the world's axes.
        moment: The moment [N m], about the world's axes.
        at: Where the force acts [m], in the link's frame.
    """

    link: str
    force: ArrayLike = (0.0, 0.0, 0.0)
    moment: ArrayLike = (0.0, 0.0, 0.0)
    at: ArrayLike = (0.0, 0.0, 0.0)
    start: float = 0.0
    stop: float = math.inf

    def __post_init__(self) -> None:
        for name in ("force", "moment", "at"):
            vector = point(getattr(self, name), f"A push's {name}")
            object.__setattr__(self, name, tuple(vector.tolist()))
        start = non_negative(self.start, "A push's start")
        if not isinstance(self.stop, numbers.Real) or not float(self.stop) > start:
            raise InputError(
                f"A push's stop is {self.stop!r}. Give a time after its start, or omit it."
            )

    def joint_torque(self, dynamics: Dynamics, q: Array) -> Array:
        """Return Jᵀ F, the torque at the joints that has the same effect."""
        arm = dynamics.pose(q, self.link)[:3, :3] @ np.asarray(self.at)
        force = np.asarray(self.force, dtype=float)
        wrench = np.concatenate([np.asarray(self.moment) + np.cross(arm, force), force])
        return np.asarray(wrench @ dynamics.jacobian(q, self.link))


@dataclass(frozen=True, eq=False)
class Noise:
    """Standard deviations of white Gaussian noise, the same in every run with the same `seed`.

    Attributes:
        q, qd: The noise on the positions [rad or m] and velocities that the controller is given.
        torque: The noise on the measured torque [N m or N].
    """

    q: PerJoint = 0.0
    qd: PerJoint = 0.0
    torque: PerJoint = 0.0
    seed: int = 0


def pushed(pushes: Sequence[Push], dynamics: Dynamics, t: float, q: Array) -> Array | float:
    """Return the joint torque of all the pushes that act at `t`."""
    return sum((p.joint_torque(dynamics, q) for p in pushes if p.start <= t < p.stop), start=0.0)
