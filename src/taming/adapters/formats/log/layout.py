"""What the user says of a log: where its quantities are, and how they relate to the joints."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from taming.adapters.formats.log.columns import ColumnSpec
from taming.adapters.formats.log.names import ANGLES, SECONDS
from taming.errors import InputError
from taming.model.joint_values import PerJoint, per_joint
from taming.model.robot import Robot
from taming.support.arguments import Array, one_of, positive
from taming.support.files import PathLike

QUANTITIES = {"t": "time", "q": "position", "tau": "torque", "qd": "speed", "qdd": "acceleration"}
_MAPPINGS = {
    "columns": {"t": 1, "q": "2-7", "tau": "8-13"},
    "files": {"tau": "load.txt"},
    "rename": {"Moment": "torque"},
    "couplings": {"wrist_3": {"wrist_2": 32}},
}


@dataclass(frozen=True)
class Layout:
    """The arguments of `read_log`."""

    angles: str | None
    time_unit: str | None
    rate: float | None
    static: bool
    rename: Mapping[str, str]
    drives: bool
    columns: Mapping[str, ColumnSpec]
    files: Mapping[str, PathLike]
    topic: str | None
    gains: PerJoint | None
    gear_ratios: PerJoint | None
    couplings: Mapping[str, Mapping[str, float]]
    signs: PerJoint | None
    zeros: PerJoint | None
    lock_unlogged: bool

    def __post_init__(self) -> None:
        if self.angles is not None:
            one_of(self.angles, ANGLES, "unit of angle")
        if self.time_unit is not None:
            one_of(self.time_unit, SECONDS, "unit of time")
        if self.rate is not None:
            positive(self.rate, "The rate")
        for name, example in _MAPPINGS.items():
            if not isinstance(getattr(self, name), Mapping):
                raise InputError(f"{name} must be a dictionary, such as {example}.")
        for joint, others in self.couplings.items():
            if not isinstance(others, Mapping) or joint in others:
                raise InputError(
                    f"The couplings of {joint} must name other joints, as in "
                    f"{_MAPPINGS['couplings']}. A joint's own ratio is its gear ratio."
                )
        if "" in self.rename:
            raise InputError("There is no text to rename. Write it like --rename Moment=torque.")
        for quantity in (*self.columns, *self.files):
            one_of(quantity, QUANTITIES, "quantity")
            if quantity not in self.wanted:
                flag = "--static" if self.static else "--rate"
                raise InputError(f"With {flag}, no {QUANTITIES[quantity]} is read. Drop one.")

    @property
    def wanted(self) -> list[str]:
        """The quantities to look for."""
        if self.static:
            return ["q", "tau"]
        return [quantity for quantity in QUANTITIES if quantity != "t" or self.rate is None]

    def states(self, quantity: str) -> bool:
        return quantity in self.columns or quantity in self.files

    def renamed(self, name: str) -> str:
        old = "|".join(map(re.escape, sorted(self.rename, key=len, reverse=True)))
        return re.sub(old, lambda match: self.rename[match[0]], name) if old else name


class Gearing(NamedTuple):
    """Logged positions are `ratios` (q − `zeros`). By virtual work, torques take `ratios`ᵀ."""

    ratios: Array
    gains: Array
    zeros: Array

    @classmethod
    def of(cls, layout: Layout, robot: Robot, logged: Sequence[str]) -> "Gearing":
        """Return that of all the joints. A list may leave out those that are not `logged`."""

        def vector(values: PerJoint | None, name: str, default: float) -> Array:
            if isinstance(values, list | tuple | np.ndarray) and np.shape(values) == (len(logged),):
                values = dict(zip(logged, values, strict=True))
            return per_joint(robot, {} if values is None else values, name, default)

        gains, signs = vector(layout.gains, "gains", 1), vector(layout.signs, "signs", 1)
        if not gains.all():
            raise InputError(f"No gain may be zero, but they are {gains.tolist()}.")
        if (np.abs(signs) != 1).any():
            raise InputError(f"signs must each be 1 or -1, but are {signs.tolist()}.")
        ratios = np.diag(vector(layout.gear_ratios, "gear_ratios", 1))
        for joint, others in layout.couplings.items():
            i = robot.joint_names.index(one_of(joint, logged, "logged joint"))
            ratios[i] += vector(others, f"couplings of {joint}", 0)
            for other in others:
                one_of(other, logged, "logged joint")
        if np.linalg.matrix_rank(ratios) < len(ratios):
            raise InputError(
                "With these gear ratios and couplings, the motors do not determine the joints. "
                "Check that no ratio is zero, and that no two motors move alike."
            )
        return cls(signs[:, None] * ratios, gains, vector(layout.zeros, "zeros", 0))

    def part(self, kept: list[int]) -> "Gearing":
        """Return the gearing of some of the joints."""
        return Gearing(self.ratios[np.ix_(kept, kept)], self.gains[kept], self.zeros[kept])

    def motions(self, logged: Array) -> Array:
        """Return the joints' speeds, accelerations or distances from their zeros."""
        return np.asarray(np.linalg.solve(self.ratios, logged.T).T)

    def torques(self, logged: Array) -> Array:
        return np.asarray(logged * self.gains @ self.ratios)
