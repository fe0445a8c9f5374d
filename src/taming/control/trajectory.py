"""Where the joints should be at each time."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from taming.model.pose import Array


class Setpoint(NamedTuple):
    """The time [s], and the position, speed and acceleration that are wanted then."""

    t: Any
    q: Array
    qd: Array
    qdd: Array


@runtime_checkable
class Trajectory(Protocol):
    """A motion of the joints that starts at t = 0. A run may outlast its `duration` [s]."""

    @property
    def duration(self) -> float: ...

    def at(self, t: ArrayLike) -> Setpoint:
        """Return arrays of shape (n,) for one time, and of shape (N, n) for N times."""


@dataclass(frozen=True, eq=False)
class Rest:
    """One pose, for ever."""

    q: Array
    duration: float = 0.0

    def at(self, t: ArrayLike) -> Setpoint:
        shape = (*np.shape(t), len(self.q))
        return Setpoint(t, np.full(shape, self.q), np.zeros(shape), np.zeros(shape))
