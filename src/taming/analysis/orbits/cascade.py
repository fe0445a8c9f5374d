"""A cascade of period doublings: each doubled branch, followed to its own doubling."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from taming.analysis.orbits.bifurcations import DOUBLING
from taming.analysis.orbits.branches import Bifurcation, require_kind
from taming.analysis.orbits.continuation import doubled_branch
from taming.analysis.orbits.shooting import TOL
from taming.analysis.orbits.stability import UNSTABLE
from taming.plotting.display import as_png, axes_or_new
from taming.support.arguments import Array, whole_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FAR_PAST = 100.0  # A branch with such a multiplier has left its own doubling well behind.


@dataclass(frozen=True)
class Cascade:
    """Successive doublings, and the branch that is born in each but perhaps the last.

    Attributes:
        note: Why there are fewer doublings than were asked for, if there are.
    """

    doublings: list[Any] = field(repr=False)
    branches: list[Any] = field(repr=False)
    note: str

    @property
    def values(self) -> Array:
        """The parameter at each doubling."""
        return np.array([point.value for point in self.doublings])

    @property
    def ratios(self) -> Array:
        """Each interval between doublings over the next. Feigenbaum's limit is 4.6692."""
        intervals = np.diff(self.values)
        return intervals[:-1] / intervals[1:]

    def plot(self, ax: "Axes | None" = None, *, y: str | None = None) -> "Axes":
        """Draw the state `y` along each branch, and return the axes."""
        from taming.analysis.orbits.diagrams import plot_together

        return plot_together(axes_or_new(ax), self.branches, {} if y is None else {"y": y})

    def _repr_png_(self) -> bytes | None:
        return as_png(self) if self.branches else None


def doubling_cascade(
    doubling: Bifurcation, span: ArrayLike, count: int = 6, *, tol: float = TOL
) -> Cascade:
    """Return up to `count` doublings from this one on, within the parameter's `span`.

    It stops early at a subcritical doubling, or at a branch that ends before it doubles.
    """
    require_kind(doubling, DOUBLING)
    doublings: list[Any] = [doubling]
    branches, note = [], ""
    while len(doublings) < whole_number(count, "count", 1) and not note:
        branch = doubled_branch(doublings[-1], span, max_multiplier=_FAR_PAST, tol=tol)
        branches.append(branch)
        following = [point for point in branch.bifurcations if point.kind == DOUBLING][:1]
        name = f"The orbit of period {2 * doublings[-1].period:g}"
        if UNSTABLE in branch.stability[1:2]:
            note = f"{name} is born unstable, as in a subcritical doubling, so no cascade follows."
        elif not following:
            note = f"{name} ends before it doubles: {branch.ends[1]}."
        else:
            doublings += following
    return Cascade(doublings, branches, note)
