"""What the user says of a log: where its quantities are, and how they relate to the joints."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from taming.adapters.formats.log.columns import ColumnSpec
from taming.adapters.formats.log.names import ANGLES, SECONDS
from taming.errors import InputError
from taming.model.joint_values import PerJoint, per_joint
from taming.model.robot import Robot
from taming.support.arguments import Array, one_of
from taming.support.files import PathLike

QUANTITIES = {"t": "time", "q": "position", "tau": "torque", "qd": "speed", "qdd": "acceleration"}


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
        if self.rate is not None and not 0 < self.rate < math.inf:
            raise InputError(f"The rate is {self.rate:g} Hz, but it must be above 0.")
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
    def of(cls, layout: Layout, robot: Robot) -> "Gearing":
        def vector(values: PerJoint | None, name: str, default: float) -> Array:
            return per_joint(robot, {} if values is None else values, name, default)

        gains, signs = vector(layout.gains, "gains", 1), vector(layout.signs, "signs", 1)
        if (np.abs(signs) != 1).any():
            raise InputError(f"signs must each be 1 or -1, but are {signs.tolist()}.")
        ratios = np.diag(vector(layout.gear_ratios, "gear_ratios", 1))
        for joint, others in layout.couplings.items():
            i = robot.joint_names.index(one_of(joint, robot.joint_names, "logged joint"))
            ratios[i] += vector(others, f"couplings of {joint}", 0)
        if np.linalg.matrix_rank(ratios) < len(ratios):
            raise InputError(
                "With these gear ratios and couplings, the motors do not determine the joints. "
                "Check that no ratio is zero, and that no two motors move alike."
            )
        return cls(signs[:, None] * ratios, gains, vector(layout.zeros, "zeros", 0))

    def motions(self, logged: Array) -> Array:
        """Return the joints' speeds, accelerations or distances from their zeros."""
        return np.asarray(np.linalg.solve(self.ratios, logged.T).T)

    def torques(self, logged: Array) -> Array:
        return np.asarray(logged * self.gains @ self.ratios)
