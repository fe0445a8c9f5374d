"""What the simulators share."""

import abc
from typing import Self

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
