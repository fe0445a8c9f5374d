"""A cascade of period doublings: each doubled branch, followed to its own doubling."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from taming.analysis.orbits.continuation import (
    DOUBLING,
    BifurcationPoint,
    Branch,
    doubled_branch,
    require_kind,
)
from taming.analysis.orbits.shooting import TOL
from taming.support.arguments import Array, whole_number

_FAR_PAST = 100.0  # A branch with such a multiplier has left its own doubling well behind.


@dataclass(frozen=True)
class Cascade:
    """Successive doublings, and the branch that is born in each but perhaps the last.

    Attributes:
        note: Why there are fewer doublings than were asked for, if there are.
    """

    doublings: list[BifurcationPoint] = field(repr=False)
    branches: list[Branch] = field(repr=False)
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


def doubling_cascade(
    doubling: BifurcationPoint, span: ArrayLike, count: int = 6, *, tol: float = TOL
) -> Cascade:
    """Return up to `count` doublings from this one on, within the parameter's `span`.

    It stops early at a subcritical doubling, or at a branch that ends before it doubles.
    """
    require_kind(doubling, DOUBLING)
    doublings, branches, note = [doubling], [], ""
    while len(doublings) < whole_number(count, "count", 1) and not note:
        branch = doubled_branch(doublings[-1], span, max_multiplier=_FAR_PAST, tol=tol)
        branches.append(branch)
        if not (note := _why_not(branch)):
            doublings.append(branch.doublings[0])
    return Cascade(doublings, branches, note)


def _why_not(branch: Branch) -> str:
    if len(branch.values) > 1 and abs(branch.multipliers[1]).max() > 1:
        return (
            f"The orbit of period {branch.period} is born unstable, as in a subcritical doubling, "
            "so no cascade follows."
        )
    if not branch.doublings:
        return f"The orbit of period {branch.period} ends before it doubles: {branch.ends[1]}."
    return ""
