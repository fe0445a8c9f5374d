"""A recording of joint positions and torques, which is the input of a fit."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from taming.errors import InputError
from taming.support.arguments import Array

_AROUND = 10  # Samples on each side of a step back in time, which tell a restart from a late row.


class Reading(NamedTuple):
    """What a log's columns were read as.

    Attributes:
        time: The column of the time, or the sampling rate.
        columns: For each quantity and joint, the columns that gave it, with their factors.
    """

    source: str
    time: str | None
    columns: Mapping[str, Mapping[str, str]]


@dataclass(frozen=True)
class Recording:
    """Joint positions and torques in SI units, a row for each sample and a column for each joint.

    Attributes:
        t: The time stamps [s], which may be uneven. Speeds and accelerations are derived from them.
            Where the clock restarts, another trial begins.
        qd, qdd: If both are given, they are used as they are, and `t` may be None.
        source: The recording's name in messages.
        notes: The rows that the file's reader left out, and the assumptions that it made.
        locked: The position of each joint that has no column here, and that a fit is to lock.
        reading: What the columns of its file were read as.
    """

    t: Array | None
    q: Array
    tau: Array
    qd: Array | None = None
    qdd: Array | None = None
    source: str = "the recording"
    notes: tuple[str, ...] = ()
    locked: Mapping[str, float] = field(default_factory=dict)
    reading: Reading | None = field(default=None, repr=False)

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


def trials(t: Array) -> list[NDArray[np.intp]]:
    """Return the rows of each trial in the order of time. A trial ends where the clock restarts.

    Rows that come a little late, newest first or in no order at all are one trial.
    """
    steps = np.diff(t)
    forward = -t if np.sum(steps < 0) > np.sum(steps > 0) else t
    back = np.flatnonzero(np.diff(forward) < 0) + 1
    restarts = [
        i
        for i in (back if len(back) <= len(t) / _AROUND else [])
        if np.median(forward[i : i + _AROUND]) <= np.median(forward[max(i - _AROUND, 0) : i])
    ]
    parts = np.split(np.arange(len(t)), restarts)
    return [rows[np.argsort(t[rows], kind="stable")] for rows in parts]
