"""The uncertainty exponent: how fast doubt about a start's fate shrinks with the start's error.

The share f of starts whose fate changes when they move by ε scales as ε^α, and the basins'
boundary has the dimension n - α. A smooth boundary has α = 1.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Unpack

import numpy as np
from numpy.typing import ArrayLike

from taming.analysis.basins.grid import RADIUS, Attractors, Labels, label_fates
from taming.analysis.orbits.shooting import state_bounds
from taming.errors import InputError
from taming.plotting.display import as_png, axes_or_new
from taming.support.arguments import Array, real_array, whole_number
from taming.support.memory import require_memory
from taming.systems.ensemble import Options
from taming.systems.iteration import iterate
from taming.systems.system import Map

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROUGH = 0.1  # An exponent with a larger error supports no verdict.


@dataclass(frozen=True)
class Uncertainty:
    """Counts of uncertain starts, and the power law that is fitted to them.

    What cannot be fitted, for want of two sizes with an uncertain start, is NaN.

    Attributes:
        sizes: Each ε, as a share of the range.
        uncertain: How many pairs of starts, ε apart, had different fates.
        pairs: The number of pairs that were tried.
        states: The number of states, n.
    """

    sizes: Array
    uncertain: Labels
    pairs: Labels
    states: int

    @property
    def fractions(self) -> Array:
        return self.uncertain / self.pairs

    @property
    def exponent(self) -> float:
        """α: the slope of ln f over ln ε, by least squares."""
        return self._fit()[0]

    @property
    def error(self) -> float:
        """Its standard error: from the counts or from the scatter, whichever is larger."""
        return self._fit()[1]

    @property
    def r_squared(self) -> float:
        return self._fit()[2]

    @property
    def dimension(self) -> float:
        """n - α. It is the boundary's dimension only if `fractal` holds."""
        return self.states - self.exponent

    @property
    def local_exponents(self) -> Array:
        """The slopes between neighbouring sizes. For a fractal they show no drift."""
        x, y, _ = self._logarithms()
        return np.diff(y) / np.diff(x)

    @property
    def fractal(self) -> bool:
        """Whether α is clearly under one, and ε^α fits better than ε (a - b ln ε).

        The latter is the law of stripes that pile up on one point. Their edges are countable, so
        the boundary is no fractal, though a power law fits them well, with α under one.
        """
        x, y, _ = self._logarithms()
        if len(x) < 3 or self.error > _ROUGH or not self.exponent + 3 * self.error < 1:
            return False
        edges = np.exp(y - x)
        stripes = np.polyval(np.polyfit(x, edges, 1, w=1 / edges), x) / edges - 1
        power = np.exp(np.polyval(np.polyfit(x, y, 1), x) - y) - 1
        return bool(power @ power < stripes @ stripes)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the share of uncertain starts against ε, with the fit, and return the axes."""
        from taming.analysis.basins.plots import plot_uncertainty

        return plot_uncertainty(axes_or_new(ax), self)

    def _repr_png_(self) -> bytes:
        return as_png(self)

    def __str__(self) -> str:
        if np.isnan(self.exponent):
            return "Too few starts lie near a boundary to fit an exponent."
        fit = f"The exponent is {self.exponent:.3f} ± {self.error:.3f} (R² = {self.r_squared:.4f})"
        if self.fractal:
            return f"{fit}: a fractal boundary of dimension {self.dimension:.2f}."
        if self.error > _ROUGH and self.exponent < 1 - _ROUGH:
            return f"{fit}: too rough to tell. Take more samples, or narrow the bounds."
        return f"{fit}: no sign of a fractal; a smooth boundary, or stripes, explain it as well."

    def _logarithms(self) -> tuple[Array, Array, Array]:
        """Return ln ε, ln f and the variance of ln f, where any start was uncertain."""
        seen = self.uncertain > 0
        return np.log(self.sizes[seen]), np.log(self.fractions[seen]), 1 / self.uncertain[seen]

    def _fit(self) -> tuple[float, float, float]:
        x, y, variance = self._logarithms()
        if len(x) < 2:
            return np.nan, np.nan, np.nan
        x, y = x - x.mean(), y - y.mean()
        slope = (weights := x / (x @ x)) @ y
        scatter = ((y - slope * x) ** 2).sum()
        error = np.sqrt(max(weights**2 @ variance, scatter / max(1, len(x) - 2) / (x @ x)))
        return float(slope), float(error), float(1 - scatter / (y @ y or 1))


def uncertainty_exponent(
    system: Map,
    bounds: ArrayLike | None = None,
    steps: int = 50,
    *,
    sizes: ArrayLike = (1e-2, 1e-3, 1e-4, 1e-5),
    samples: int = 100_000,
    seed: int = 0,
    attractors: Attractors = (),
    radius: float = RADIUS,
    **options: Unpack[Options],
) -> Uncertainty:
    """Count the pairs of starts, ε apart, whose fates differ, and fit the exponent.

    With one state, the starts are an even grid, and each ε is rounded to a whole number of its
    spacings. With more, they are drawn evenly from the box, and each moves along one state.
    `system`, `steps`, `attractors`, `radius` and the options are as for `basins`.

    Args:
        bounds: As for `fixed_points`.
        sizes: Each ε, as a share of a state's range.
        samples: The number of starts.
        seed: The seed with which the starts are drawn.
    """
    box, shares = state_bounds(system, bounds), np.unique(real_array(sizes, "sizes"))[::-1]
    if len(shares) < 2 or not ((shares > 0) & (shares <= 0.5)).all():
        raise InputError("sizes must be two or more shares of the range, above 0 and up to 0.5.")
    count, n = whole_number(samples, "samples", 10), len(box)
    require_memory(count * (30.0 + 4 * n), f"{count:,} samples", "Take fewer.")

    def fates(places: Array) -> Labels:
        run = iterate(system, box[:, 0] + places * (box[:, 1] - box[:, 0]), steps, **options)
        return label_fates(system, run, attractors, radius)

    if n == 1:
        return along_line(fates((np.arange(count)[:, None] + 0.5) / count), shares)
    directions = np.eye(n)[np.arange(count) % n]
    places = np.random.default_rng(seed).random((count, n)) * (1 - shares[0] * directions)
    first = fates(places)
    uncertain = [(fates(places + share * directions) != first).sum() for share in shares]
    return Uncertainty(shares, np.array(uncertain), np.full(len(shares), count), n)


def along_line(labels: Labels, sizes: ArrayLike) -> Uncertainty:
    """Return the uncertainty from the fates of evenly spaced starts. Each is in many pairs."""
    shifts = np.unique(np.maximum(1, np.rint(np.multiply(sizes, len(labels)))).astype(int))[::-1]
    uncertain = np.array([(labels[shift:] != labels[:-shift]).sum() for shift in shifts])
    return Uncertainty(shifts / len(labels), uncertain, len(labels) - shifts, 1)
