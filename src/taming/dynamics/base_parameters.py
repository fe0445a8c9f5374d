"""Base parameters: the fewest combinations of the standard ones that fix the torque."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from taming.dynamics.compiled import Dynamics, require_compiled
from taming.dynamics.regressor import drive_terms, parameter_names
from taming.errors import TooLargeError
from taming.support.arguments import Array

MAX_BODIES = 60
_DEPENDENT = 1e-9  # What is left of a column, against the longest, once the others are taken out.


@dataclass(frozen=True)
class BaseParameters:
    """τ = Y[..., columns] β, where β = matrix θ.

    Attributes:
        standard: The names of θ.
        columns: For each base parameter, the standard one that it is named after.
        matrix: Row i is 1 at `columns[i]`, and holds the factors of whatever is regrouped with it.
    """

    standard: tuple[str, ...]
    columns: list[int]
    matrix: Array

    @classmethod
    def of(cls, Y: Array, names: Sequence[str]) -> BaseParameters:
        """Find the base parameters from the regressor at random states."""
        rows = np.asarray(np.linalg.qr(Y.reshape(-1, len(names)), mode="r"))
        columns = _independent(rows, names)
        matrix = np.linalg.lstsq(rows[:, columns], rows, rcond=None)[0]
        matrix[np.abs(matrix) < 1e-11] = 0
        matrix[:, columns] = np.eye(len(columns))
        return cls(tuple(names), columns, matrix)

    def __len__(self) -> int:
        return len(self.columns)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.standard[k] for k in self.columns)

    @property
    def without_effect(self) -> tuple[str, ...]:
        """The standard parameters that affect no joint's torque in any motion."""
        return tuple(x for k, x in enumerate(self.standard) if not self.matrix[:, k].any())

    def terms(self, i: int) -> dict[str, float]:
        """Return the factor of each standard parameter in base parameter i, its own first."""
        others = {self.standard[k]: float(x) for k, x in enumerate(self.matrix[i]) if x}
        return {self.names[i]: 1.0} | others

    def text(self, i: int) -> str:
        """Return base parameter i as, for example, `mx_2 - 0.425 m_3`."""
        terms = (
            f"{'-' if x < 0 else '+'} {abs(x):.6g} {name}" for name, x in self.terms(i).items()
        )
        return " ".join(terms).replace(" 1 ", " ").removeprefix("+ ")

    @property
    def combinations(self) -> dict[str, Any]:
        """Each base parameter as a SymPy expression in the standard ones."""
        import sympy

        def term(name: str, factor: float) -> Any:
            short = float(f"{factor:.11g}")
            return (int(short) if short.is_integer() else short) * sympy.Symbol(name)

        return {
            name: sympy.Add(*(term(*pair) for pair in self.terms(i).items()))
            for i, name in enumerate(self.names)
        }


def base_parameters(dynamics: Dynamics, drives: Iterable[str] = ()) -> BaseParameters:
    """Return the base parameters of the rigid bodies, with any of the regressor's `drives`."""
    require_compiled(dynamics, "base_parameters")
    drives = drive_terms(drives)
    names = parameter_names(dynamics.robot, drives)
    return BaseParameters.of(generic_regressor(dynamics, drives), names)


def generic_regressor(dynamics: Dynamics, drives: Sequence[str]) -> Array:
    """Return Y at enough random states to show every dependence between its columns."""
    robot = dynamics.robot
    if (count := sum(body.is_rigid_body for body in robot.tree.bodies)) > MAX_BODIES:
        raise TooLargeError(
            f"{robot.name!r} has {count} moving bodies, past identification's limit of "
            f"{MAX_BODIES}. Lock the joints that stay still."
        )
    n = robot.space.nv
    q, qd, qdd = np.random.default_rng(0).uniform(-2, 2, (3, 100 + 20 * count // n, n))
    return dynamics.regressor(robot.space.integrate(robot.space.neutral(), q), qd, qdd, drives)


def _independent(rows: Array, names: Sequence[str]) -> list[int]:
    """Choose columns body by body from the base out, so that parameters regroup inward.

    Within a body, the first in the textbook's order is taken, unless it is nearly dependent: that
    would make the factors of the others huge.
    """
    left, chosen = rows.copy(), []
    lengths = np.linalg.norm(rows, axis=0)
    for group in _groups(names):
        while group := [
            k for k in group if np.linalg.norm(left[:, k]) > _DEPENDENT * lengths.max()
        ]:
            fresh = np.linalg.norm(left[:, group], axis=0) / lengths[group]
            chosen.append(k := group.pop(int(np.argmax(fresh >= 0.01 * fresh.max()))))
            direction = left[:, k] / np.linalg.norm(left[:, k])
            left -= np.outer(direction, direction @ left)
    return sorted(chosen)


def _groups(names: Sequence[str]) -> list[list[int]]:
    order = ["zz", "xx", "xy", "xz", "yz", "yy", "mx", "my", "mz", "m", "ia", "fv", "fc"]
    groups: dict[str, list[int]] = {}
    for k, name in enumerate(names):
        groups.setdefault(name.partition("_")[2], []).append(k)
    return [
        sorted(group, key=lambda k: order.index(names[k].partition("_")[0]))
        for group in groups.values()
    ]
