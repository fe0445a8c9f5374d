"""A recording of joint positions and torques, which is the input of a fit."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from taming.errors import InputError
from taming.support.arguments import Array


@dataclass(frozen=True)
class Recording:
    """Joint positions and torques in SI units, a row for each sample and a column for each joint.

    Attributes:
        t: The time stamps [s], which may be uneven. Speeds and accelerations are derived from them.
        qd, qdd: If both are given, they are used as they are, and `t` may be None.
        source: The recording's name in messages.
        notes: The rows that the file's reader left out, and the assumptions that it made.
    """

    t: Array | None
    q: Array
    tau: Array
    qd: Array | None = None
    qdd: Array | None = None
    source: str = "the recording"
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name in ("q", "tau", "qd", "qdd", "t"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, self._checked(name, getattr(self, name)))
        if self.t is None and (self.qd is None or self.qdd is None):
            raise InputError(f"{self.source} needs either t, or both qd and qdd.")

    @classmethod
    def at_rest(cls, q: ArrayLike, tau: ArrayLike) -> "Recording":
        """Return the recording of torques that held the robot still at the poses `q`."""
        still = np.zeros(np.shape(q))
        return cls(None, np.asarray(q), np.asarray(tau), still, still)

    def _checked(self, name: str, values: ArrayLike) -> Array:
        try:
            array = np.ascontiguousarray(values, dtype=float)
        except (TypeError, ValueError):
            raise InputError(f"{self.source}: {name} must be an array of numbers.") from None
        shape = np.shape(self.q)
        if len(shape) != 2 or array.shape != (shape[:1] if name == "t" else shape):
            raise InputError(
                f"{self.source}: {name} has the shape {array.shape}. Give t as (samples,), and "
                "each of the others as (samples, joints)."
            )
        if not np.isfinite(array).all():
            row = np.argwhere(~np.isfinite(array))[0, 0]
            raise InputError(f"{self.source}: {name} is not finite in row {row}. Leave it out.")
        return array
