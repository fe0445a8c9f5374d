"""What the branches of equilibria, of cycles and of a map's orbits have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from taming.analysis.orbits.arclength import CurvePoint, SolutionCurve
from taming.analysis.orbits.bifurcations import BRANCH_POINT, DOUBLING, FOLD, HOPF
from taming.analysis.orbits.shooting import TOL, moving_states
from taming.analysis.orbits.stability import STABLE
from taming.errors import InputError
from taming.plotting.display import as_png, axes_or_new
from taming.support.arguments import Array, interval
from taming.systems.formula import name_of
from taming.systems.system import System

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class Bifurcation(ABC):
    """A solution whose stability changes, where `parameter` has `value`.

    Attributes:
        kind: "fold" (the branch turns back), "branch point" (another branch crosses it), "hopf" (a
            cycle is born from an equilibrium), "doubling" (a multiplier is -1), or "torus" (a
            complex pair of multipliers leaves the unit circle).
    """

    kind: str
    parameter: str
    value: float
    _heading: Array = field(repr=False)

    @abstractmethod
    def other_branch(
        self, span: ArrayLike, tol: float, max_multiplier: float = np.inf
    ) -> "AnyBranch[Any]":
        """Return the branch that is born here, for `switch_branch`."""


B = TypeVar("B", bound=Bifurcation)


@dataclass(frozen=True)
class End:
    """Where a branch or a curve ends, and why.

    Attributes:
        reason: "end of the range", "closed loop", "doubling" (it meets the orbit of half its
            period), "hopf" (the cycle shrinks to an equilibrium), "infinite period", "unbounded",
            "too unstable", "too many points", "stalled" (Newton's method converges for no step),
            or else the system's own reason for failing just beyond.
        where: The parameters and the states at the last point found.
    """

    reason: str
    where: dict[str, float]

    def __str__(self) -> str:
        return f"{self.reason}, at {', '.join(f'{k} = {x:.9g}' for k, x in self.where.items())}"


@dataclass(frozen=True, eq=False)
class AnyBranch(Generic[B]):
    """Solutions along one parameter, in the order of the curve that they form.

    Attributes:
        values: The parameter, (m,). It turns back at each fold.
        points: The points of each solution, (m, points, n).
        stability: "stable", "neutral" or "unstable", (m,).
        bifurcations: In the same order. Each is also one of the m solutions.
        ends: Before the first solution, and after the last.
    """

    system: System = field(repr=False)
    parameter: str
    values: Array = field(repr=False)
    points: Array = field(repr=False)
    stability: NDArray[np.str_] = field(repr=False)
    bifurcations: list[B]
    ends: tuple[End, End]

    @property
    def states(self) -> Array:
        """Each solution's first point, (m, n)."""
        return self.points[:, 0]

    @property
    def stable(self) -> NDArray[np.bool_]:
        """Whether each solution attracts. A neutral one does not."""
        return np.asarray(self.stability == STABLE)

    @property
    def folds(self) -> list[B]:
        return self._of_kind(FOLD)

    @property
    def branch_points(self) -> list[B]:
        return self._of_kind(BRANCH_POINT)

    def plot(self, ax: "Axes | None" = None, *, y: str | None = None) -> "Axes":
        """Draw the state `y` against the parameter, with the bifurcations, and return the axes.

        The default is the state that `ax` already shows, or else the first that varies. A cycle is
        drawn by its least and greatest value.
        """
        from taming.analysis.orbits.diagrams import plot_branch, state_on

        ax = axes_or_new(ax)
        name = name_of(y or state_on(ax.yaxis, self.system) or self._default_state())
        i, names = self.system.index(name), (self.parameter, name)
        marks = [(x.kind, x.value, self._drawn(x.points[..., i])) for x in self.bifurcations]  # type: ignore[attr-defined]
        lines = self.values, self._drawn(self.points[..., i]), self.stability
        return plot_branch(ax, self.system, names, lines, marks)

    def _repr_png_(self) -> bytes:
        return as_png(self)

    def _default_state(self) -> str:
        return moving_states(self.system, self.points)[0]

    def _drawn(self, values: Array) -> Array:
        """Return what is drawn of a solution, from one state's values on the last axis."""
        return values

    def _of_kind(self, kind: str) -> list[B]:
        return [point for point in self.bifurcations if point.kind == kind]


def switch_branch(point: Bifurcation, span: ArrayLike, *, tol: float = TOL) -> AnyBranch[Any]:
    """Follow the branch that is born at a bifurcation, while its parameter stays within `span`.

    At a branch point that is the crossing branch, both ways; at a doubling, the orbits or cycles of
    twice the period; and at a Hopf point, the cycles.
    """
    require_kind(point, BRANCH_POINT, DOUBLING, HOPF)
    return point.other_branch(span, tol)


def require_kind(point: object, *kinds: str) -> None:
    found = getattr(point, "kind", type(point).__name__)
    if found not in kinds:
        raise InputError(
            f"This starts from a {' or a '.join(kinds)}, not from a {found}. "
            "Take one from a branch's `bifurcations`."
        )


def span_around(system: System, parameter: str, span: ArrayLike) -> tuple[float, float]:
    """Return the span, having checked that it holds the system's value."""
    system.check_parameters([parameter])
    return span_holding(parameter, system.parameters[parameter], span)


def span_holding(parameter: str, value: float, span: ArrayLike) -> tuple[float, float]:
    low, high = interval(span, parameter)
    if not low <= value <= high:
        raise InputError(
            f"The start has {parameter} = {value:.9g}, outside the span from {low:.9g} to "
            f"{high:.9g}. Widen the span. Angles are in radians."
        )
    return low, high


def start_of(path: SolutionCurve, u: Array, what: str, cure: str) -> CurvePoint:
    """Return the start at u, or say why no branch goes through it. `cure` is for a family."""
    start = path.start(u)
    if isinstance(start, str):
        raise InputError(f"This is no {what} of its system, which fails there ({start}).")
    if path.spreads(u):
        raise InputError(
            f"This {what} is one of a family at each value of the parameter, as when a quantity "
            f"is conserved, so no single branch goes through it. {cure}"
        )
    return start


def ends_of(names: Sequence[str], reasons: Sequence[str], rows: Array) -> tuple[End, End]:
    """Return the ends of a curve, from its `rows` of the quantities `names`."""
    first, last = (
        End(reason, dict(zip(names, row.tolist(), strict=True)))
        for reason, row in zip(reasons, rows[[0, -1]], strict=True)
    )
    return first, last
