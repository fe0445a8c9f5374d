"""What continuation returns: branches of orbits, their bifurcations, and how they end."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taming.analysis.orbits import Orbit
from taming.compiler.arguments import Array
from taming.systems.system import Map

FOLD, DOUBLING, TORUS, BRANCH_POINT = "fold", "doubling", "torus", "branch point"


@dataclass(frozen=True, eq=False)
class BifurcationPoint(Orbit):
    """An orbit with a multiplier on the unit circle, where `parameter` has `value`.

    Attributes:
        kind: "fold" (+1, and the branch turns), "branch point" (+1, and it goes on), "doubling"
            (-1), or "torus" (a complex pair).
    """

    kind: str
    parameter: str
    value: float


@dataclass(frozen=True)
class End:
    """Where a branch or a curve ends, and why.

    Attributes:
        reason: "end of the range", "closed loop", "doubling" (it meets the orbit of half its
            period), "unbounded", "too unstable", "too many points", "stalled" (Newton's method
            converges for no step), or else the map's own reason for failing just beyond.
        where: The parameters and the states at the last point found.
    """

    reason: str
    where: dict[str, float]

    def __str__(self) -> str:
        return f"{self.reason}, at {', '.join(f'{k} = {x:.9g}' for k, x in self.where.items())}"


@dataclass(frozen=True, eq=False)
class Branch:
    """Periodic orbits along one parameter, in the order of the curve that they form.

    Attributes:
        values: The parameter, (m,). It turns back at each fold.
        points: The orbits, (m, period, n).
        multipliers: (m, n), largest modulus first.
        bifurcations: In the same order. Each is also one of the m orbits.
        ends: Before the first orbit, and after the last.
    """

    system: Map = field(repr=False)
    parameter: str
    values: Array = field(repr=False)
    points: Array = field(repr=False)
    multipliers: NDArray[Any] = field(repr=False)
    bifurcations: list[BifurcationPoint]
    ends: tuple[End, End]

    @property
    def period(self) -> int:
        return int(self.points.shape[1])

    @property
    def states(self) -> Array:
        """Each orbit's first point, (m, n)."""
        return self.points[:, 0]

    @property
    def stable(self) -> NDArray[np.bool_]:
        """Whether each orbit attracts. One at a bifurcation may count as either."""
        return np.asarray(abs(self.multipliers[:, 0]) < 1)

    @property
    def folds(self) -> list[BifurcationPoint]:
        return [point for point in self.bifurcations if point.kind == FOLD]

    @property
    def doublings(self) -> list[BifurcationPoint]:
        return [point for point in self.bifurcations if point.kind == DOUBLING]
