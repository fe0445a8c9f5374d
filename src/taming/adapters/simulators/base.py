"""What the simulators share."""

import abc
from typing import Self

import numpy as np

from taming.errors import InputError
from taming.model.pose import Array
from taming.model.state import JointState


class Simulator(abc.ABC):
    """A `Connector` that closes at the end of a `with` block.

    Those named `...Engine` take only bare trees: no mimic joints, no drives, and mass behind every
    joint. `Transmission` adds the rest. Each step is one of semi-implicit Euler.
    """

    name: str
    dt: float

    @abc.abstractmethod
    def reset(self, state: JointState) -> None: ...

    @abc.abstractmethod
    def read(self) -> JointState: ...

    @abc.abstractmethod
    def step(self, tau: Array) -> None: ...

    @abc.abstractmethod
    def measured_torque(self) -> Array | None: ...

    @abc.abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def own_copy(state: JointState, joints: int) -> JointState:
    """Return a state to start from, in new arrays of floats."""
    try:
        values = np.array(state, dtype=float)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.shape != (2, joints) or not np.isfinite(values).all():
        raise InputError(
            f"The simulator's robot has {joints} joints, and cannot start at {state!r:.120}. "
            f"Open it on the robot that is to run, and give q and qd {joints} finite numbers each."
        )
    return JointState(*values)
