"""Periodic orbits of a map: all those of one period in a range, with their multipliers."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from taming.analysis.ranges import state_bounds
from taming.analysis.seeds import scan, scatter
from taming.analysis.shooting import TOL, Shooting
from taming.compiler.arguments import Array
from taming.systems.ensemble import whole
from taming.systems.system import Map

T = TypeVar("T")

_NEWTON_ROUNDS = 60


class Found(list[T], Generic[T]):
    """A list of what a search found. If it is empty, `note` says why."""

    def __init__(self, items: Iterable[T] = (), note: str = "") -> None:
        super().__init__(items)
        self.note = "" if self else note

    def __repr__(self) -> str:
        return super().__repr__() if self else f"[]  # {self.note}"


@dataclass(frozen=True, eq=False)
class Orbit:
    """A periodic orbit. A fixed point has period one.

    Attributes:
        system: The map, with the parameters at which the orbit exists.
        points: (period, n), in the order in which they are visited.
        multipliers: The eigenvalues of the derivative over one period, largest modulus first.
    """

    system: Map = field(repr=False)
    points: Array
    multipliers: NDArray[Any]

    @property
    def state(self) -> Array:
        """The first of its points, (n,)."""
        return self.points[0]  # type: ignore[no-any-return]

    @property
    def period(self) -> int:
        return len(self.points)

    @property
    def stable(self) -> bool:
        """Whether every multiplier lies inside the unit circle."""
        return bool(abs(self.multipliers[0]) < 1)


def multipliers_of(jacobian: Array) -> NDArray[Any]:
    """Return a matrix's eigenvalues, largest modulus first. They are real unless one is not."""
    values = np.linalg.eigvals(jacobian)  # Newer NumPy gives complex numbers even for real ones.
    values = values if values.imag.any() else values.real
    return values[np.argsort(-abs(values), kind="stable")]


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
    shooting, box = Shooting(system, whole(period, "period", 1), tol), state_bounds(system, bounds)
    what = "No fixed point" if period == 1 else f"No orbit of period {period}"
    ranges = ", ".join(
        f"{x} from {a:.6g} to {b:.6g}" for x, (a, b) in zip(system.states, box, strict=True)
    )
    if (box[:, 0] >= box[:, 1]).any():
        return Found(note=f"{what}: these parameters leave no state to start from ({ranges}).")
    search = scan if len(box) == 1 else scatter
    starts = search(shooting, box, whole(seeds, "seeds", 2))
    orbits = _distinct(shooting, box, _newton(shooting, box, starts))
    return Found(orbits, "" if orbits else f"{what} has {ranges}. {_fates(shooting, box)}")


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
    return np.compress((abs(shot.residual) <= shooting.noise(near, shot, width)).all(-1), near, 0)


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
            orbits.append(Orbit(system, np.roll(points, -first, 0), multipliers_of(shot.jacobian)))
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
