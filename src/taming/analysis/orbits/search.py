"""Periodic orbits of a map: all those of one period in a range, with their multipliers."""

import html
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from taming.analysis.orbits.shooting import TOL, Shooting, state_bounds
from taming.analysis.orbits.stability import (
    STABLE,
    Spectrum,
    multipliers_of,
    neutral_margin,
    stability_of,
)
from taming.errors import TooLargeError
from taming.plotting.display import as_png, axes_or_new
from taming.support.arguments import Array, whole_number
from taming.systems.iteration import iterate
from taming.systems.system import Map, System

if TYPE_CHECKING:
    from matplotlib.axes import Axes

T = TypeVar("T")

_NEWTON_ROUNDS = 60

_PIECES = 8
_MOST_NODES = 2_000_000
_IMAGES = 12


@dataclass(frozen=True, eq=False)
class Solution:
    """An equilibrium, a cycle, or an orbit of a map.

    Attributes:
        system: With the parameters at which the solution exists.
        points: (points, n), in the order in which they are visited.
        stability: Of the linearization: "stable" if every deviation decays, "unstable" if one
            grows, and otherwise "neutral", as at a centre or an elliptic orbit.
    """

    system: System = field(repr=False)
    points: Array
    stability: str

    @property
    def state(self) -> Array:
        """The first of its points, (n,)."""
        return self.points[0]  # type: ignore[no-any-return]

    @property
    def stable(self) -> bool:
        """Whether it attracts. A neutral one does not."""
        return self.stability == STABLE

    def plot(
        self, ax: "Axes | None" = None, *, x: str | None = None, y: str | None = None
    ) -> "Axes":
        """Mark it in the plane of two states, by default the first two, and return the axes."""
        from taming.analysis.orbits.diagrams import plot_points

        return plot_points(axes_or_new(ax), self.system, (x, y), self.points, self.stability)

    def _repr_html_(self) -> str:
        return _as_table([self])

    def _cells(self) -> dict[str, Any]:
        """Return its row in a notebook's table."""
        return dict(zip(self.system.states, self.state, strict=True)) | {
            "stability": self.stability
        }


@dataclass(frozen=True, eq=False)
class Orbit(Solution):
    """A periodic orbit of a map. A fixed point has period one.

    Attributes:
        multipliers: The eigenvalues of the derivative over one period, largest modulus first.
    """

    system: Map = field(repr=False)
    multipliers: Spectrum

    @property
    def period(self) -> int:
        return len(self.points)

    def _cells(self) -> dict[str, Any]:
        return super()._cells() | {"period": self.period, "multipliers": self.multipliers}


class Found(list[T], Generic[T]):
    """A list of what a search found. `note` says why it is empty, or that it holds a family."""

    def __init__(self, items: Iterable[T] = (), note: str = "") -> None:
        super().__init__(items)
        self.note = note

    def __repr__(self) -> str:
        return f"{super().__repr__()}  # {self.note}" if self.note else super().__repr__()

    def plot(self, ax: "Axes | None" = None, **axes: str) -> "Axes":
        """Draw all of them into one pair of axes, as their own `plot` does, and return it."""
        from taming.analysis.orbits.diagrams import plot_together

        return plot_together(axes_or_new(ax), self, axes)

    def _repr_html_(self) -> str | None:
        solutions = [x for x in self if isinstance(x, Solution)]
        return f"{_as_table(solutions)}<p>{html.escape(self.note)}</p>" if solutions else None

    def _repr_png_(self) -> bytes | None:
        return as_png(self) if self and not isinstance(self[0], Solution) else None


def _as_table(solutions: Sequence[Solution]) -> str:
    def text(value: Any) -> str:
        return value if isinstance(value, str) else ", ".join(f"{x:.6g}" for x in np.ravel(value))

    cells = [solution._cells() for solution in solutions]
    rows = [("th", cells[0]), *(("td", map(text, row.values())) for row in cells)]
    lines = ("".join(f"<{tag}>{html.escape(x)}</{tag}>" for x in row) for tag, row in rows)
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"


def fixed_points(
    system: Map,
    bounds: ArrayLike | None = None,
    *,
    period: int = 1,
    seeds: int = 1024,
    tol: float = TOL,
) -> Found[Orbit]:
    """Return the orbits of least period `period` that have a point within `bounds`, lowest first.

    With one state, the range is subdivided until each piece is seen to hold one root or none, and
    each edge of the map's domain is followed down to rounding. With more, Newton's method starts
    from a lattice and from its images: if the count still grows with `seeds`, some are missing.

    Args:
        system: Any map, or the return map of a hybrid system.
        bounds: (low, high) for each state. By default the system's own `bounds`, or a whole turn
            for angles.
        period: Each orbit is given once, from its lowest point within `bounds`.
        seeds: How many points the search starts from.
        tol: The integrator's tolerance.
    """
    shooting, box = (
        Shooting(system, whole_number(period, "period", 1), tol),
        state_bounds(system, bounds),
    )
    what = "No fixed point" if period == 1 else f"No orbit of period {period}"
    ranges = ranges_in_words(system, box)
    if (box[:, 0] >= box[:, 1]).any():
        return Found(note=f"{what}: these parameters leave no state to start from ({ranges}).")
    search = scan if len(box) == 1 else scatter
    starts = search(shooting, box, whole_number(seeds, "seeds", 2))
    orbits = _distinct(shooting, box, _newton(shooting, box, starts))
    if not orbits:
        return Found(note=f"{what} has {ranges}. {_fates(shooting, box)}")
    members = sum(abs(x.multipliers - 1).min() < neutral_margin(tol) for x in orbits)
    family = (
        f"{members} of these have a multiplier of one: they are samples of a family. "
        "If the map conserves a quantity, on_level holds that at one value."
    )
    return Found(orbits, family if members > 2 else "")


def ranges_in_words(system: System, box: Array) -> str:
    pairs = zip(system.states, box, strict=True)
    return ", ".join(f"{x} from {low:.6g} to {high:.6g}" for x, (low, high) in pairs)


def _newton(shooting: Shooting, box: Array, starts: Array) -> Array:
    """Return the roots reached. A step that fails, or leaves a larger residual, is cut short."""
    width = box[:, 1] - box[:, 0]
    best, step = starts.copy(), np.zeros_like(starts)
    miss, share = np.full(len(starts), np.inf), np.ones(len(starts))
    busy = np.arange(len(starts))
    for _ in range(_NEWTON_ROUNDS):
        if not len(busy):
            break
        trial = best[busy] + share[busy, None] * step[busy]
        shot = shooting(trial)
        size = abs(shot.residual / width).max(-1)
        better = size < miss[busy]
        moved = busy[better]
        best[moved], miss[moved] = trial[better], size[better]
        inverse = np.linalg.pinv(shot.jacobian[better] - np.eye(len(box)))
        step[moved] = -np.einsum("rij,rj->ri", inverse, shot.residual[better])
        reach = abs(step[busy] / width).max(-1)
        share[busy] = np.where(better, 1 / np.maximum(1, 4 * reach), share[busy] / 4)
        busy = busy[(share[busy] * reach > 1e-16) & (share[busy] * np.maximum(1, reach) > 1e-3)]
    near = best[np.isfinite(miss)]
    shot = shooting(near)
    # Where an event is grazed the derivative has no bound, and would excuse any residual.
    allowed = np.minimum(shooting.noise(near, shot, width), 1e-3 * np.maximum(abs(near), width))
    return np.compress((abs(shot.residual) <= allowed).all(-1), near, 0)


def _distinct(shooting: Shooting, box: Array, roots: Array) -> list[Orbit]:
    """Return each orbit of least period once. Roots are one if noise could make up their gap."""
    system, (low, high), orbits = shooting.system, box.T, []
    while len(roots):
        points, shot = shooting.points(roots[0]), shooting(roots[0])
        noise = shooting.noise(roots[0], shot, high - low)
        slope = np.linalg.svd(shot.jacobian - np.eye(len(box)), compute_uv=False)[-1]
        radius = np.minimum(noise.max() / max(slope, 1e-300), 1e-7 * (high - low))
        radii = np.array([radius, *[radius + noise] * (len(points) - 1)])
        for point, within in zip(points, radii, strict=True):
            roots = roots[(abs(shooting.difference(roots, point)) > 4 * within).any(-1)]
        repeats = (abs(shooting.difference(points[1:], points[0])) <= 4 * radii[1:]).all(-1)
        points = _into(system, box, points)
        inside = np.flatnonzero(((low - radii <= points) & (points <= high + radii)).all(-1))
        if len(inside) and not repeats.any():
            first = min(inside, key=lambda i: tuple(points[i]))
            multipliers = multipliers_of(shot.jacobian)
            stability = str(stability_of(multipliers, shooting.tol))
            orbits.append(Orbit(system, np.roll(points, -first, 0), stability, multipliers))
    return sorted(orbits, key=lambda orbit: tuple(orbit.state))


def _into(system: Map, box: Array, points: Array) -> Array:
    """Turn the angles to where they are nearest to the middle of the box."""
    middle, angles = box.mean(1), list(system.angle_indices)
    points[:, angles] -= math.tau * np.round((points - middle)[:, angles] / math.tau)
    return points


def _fates(shooting: Shooting, box: Array) -> str:
    starts = box[:, 0] + np.linspace(0.005, 0.995, 100)[:, None] * (box[:, 1] - box[:, 0])
    reasons: Sequence[str] = shooting(starts).report.reason.tolist()
    tally = ", ".join(f"{count} {reason}" for reason, count in Counter(reasons).most_common())
    return f"From 100 starts across that range: {tally}."


def scan(shooting: Shooting, box: Array, count: int) -> Array:
    """Return a start beside each root of g(x) = fⁿ(x) - x, for a map of one state.

    A piece of the range is split while its ends meet different fates, or while g could reach zero
    in it and is not yet nearly straight. So two roots about to meet in a fold are told apart, and
    a root is found however near it lies to a singular edge.
    """
    nodes = _measure(shooting, _first_nodes(shooting, box, count))
    finest, noise = 4 * np.spacing(abs(box).max()), shooting.precision * abs(box).max()
    while True:
        x, g, slope, fate = nodes
        width = np.diff(x)
        split = ((np.diff(fate) != 0) | _unresolved(width, g, slope, noise)) & (width > finest)
        if not split.any():
            break
        if len(x) + _PIECES * split.sum() > _MOST_NODES:
            raise TooLargeError(
                f"The map folds too often in {shooting.period} steps to list its orbits. "
                "Narrow the bounds, or lower the period."
            )
        inner = x[:-1][split, None] + width[split, None] * np.arange(1, _PIECES) / _PIECES
        nodes = np.hstack([nodes, _measure(shooting, inner.ravel())])
        nodes = nodes[:, np.unique(nodes[0], return_index=True)[1]]
    left = np.flatnonzero(np.sign(g[:-1]) * np.sign(g[1:]) <= 0)
    return x[left + (abs(g[left + 1]) < abs(g[left])), None]  # type: ignore[no-any-return]


def scatter(shooting: Shooting, box: Array, count: int) -> Array:
    """Return points spread evenly over the box, and later images of them.

    The images gather on the attractors, where the orbits of long periods are.
    """
    starts = lattice(box, count)
    images = Shooting(shooting.system, _IMAGES, shooting.tol).points(starts)
    later = images[np.arange(count), 1 + np.arange(count) % (_IMAGES - 1)]
    return np.vstack([starts, later[np.isfinite(later).all(-1)]])


def lattice(box: Array, count: int) -> Array:
    """Return `count` points spread evenly over the box."""
    n = len(box)
    root = max(np.roots([1, *[0] * (n - 1), -1, -1]).real)  # Its powers make an even lattice.
    shares = (0.5 + np.outer(np.arange(count), root ** -np.arange(1.0, n + 1))) % 1
    return box[:, 0] + shares * (box[:, 1] - box[:, 0])  # type: ignore[no-any-return]


def _first_nodes(shooting: Shooting, box: Array, count: int) -> Array:
    """Return an even grid that crowds towards both ends, and for long periods its images too."""
    (low, high), crowd = box[0], 0.5 ** np.arange(4, 50, 0.25)
    x = low + (high - low) * np.concatenate([np.linspace(0, 1, count), crowd, 1 - crowd])
    if shooting.period > 1:
        images = iterate(shooting.system, x[:, None], 2, keep=2, tol=shooting.tol).states
        x = np.append(x, images[(low < images) & (images < high)])
    return np.unique(x)


def _measure(shooting: Shooting, x: Array) -> Array:
    """Return the rows x, g, g' and a number for how and when the run ended."""
    shot = shooting(x[:, None])
    fate = shot.report.code + len(shot.report.reasons) * shot.report.t
    return np.array([x, shot.residual[:, 0], shot.jacobian[:, 0, 0] - 1, fate])


def _unresolved(width: Array, g: Array, slope: Array, noise: float) -> NDArray[np.bool_]:
    with np.errstate(all="ignore"):
        rises = np.array([width * slope[:-1], np.diff(g), width * slope[1:]])
        steepest = abs(rises).max(0)
        within_reach = np.minimum(abs(g[:-1]), abs(g[1:])) < 2 * steepest
        return within_reach & (np.ptp(rises, axis=0) > 0.3 * steepest + noise)  # type: ignore[no-any-return]
