"""The equation of a periodic orbit, fⁿ(x) - x = 0, and its derivatives."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from taming.analysis.orbits.levels import from_its_section
from taming.errors import InputError
from taming.support.arguments import Array, interval, real_array
from taming.systems.ensemble import Options, Report
from taming.systems.iteration import iterate, linearize
from taming.systems.system import Map, System, require_system

TOL = 1e-13
"""The integrator's tolerance in the search for orbits. Near a fold its error is magnified."""

MOST_STEPS = 100_000  # In one phase. Newton's method tries wild states, which must not hang.


@dataclass(frozen=True)
class Shot:
    """fⁿ(x) - x, NaN after a failure, and the derivatives of fⁿ by x and by some parameters."""

    residual: Array
    jacobian: Array
    sensitivity: Array
    report: Report


@dataclass(frozen=True)
class Shooting:
    """Evaluates the equation for one state, (n,), or for many, (runs, n)."""

    system: Map
    period: int
    tol: float

    def __post_init__(self) -> None:
        require_system(self.system, Map, "The search for orbits")

    def __call__(
        self, x: Array, parameters: Mapping[str, ArrayLike] | None = None, wrt: Sequence[str] = ()
    ) -> Shot:
        run = linearize(self._step, x, self.period, wrt=wrt, **self._options(parameters))
        return Shot(self.difference(run.final, x), run.jacobian, run.sensitivity, run.report)

    def image(self, x: Array) -> Array:
        """Return fⁿ(x), with its angles as they come."""
        return iterate(self._step, x, self.period, **self._options(None)).final

    def points(self, x: Array, parameters: Mapping[str, ArrayLike] | None = None) -> Array:
        """Return x and its next period - 1 images, as (..., period, n)."""
        first, steps = x[..., None, :], self.period - 1
        if not steps:
            return first.copy()
        run = iterate(self._step, x, steps, keep=steps, **self._options(parameters))
        return np.concatenate([first, run.states], -2)

    def difference(self, a: Array, b: Array) -> Array:
        """Return a - b, the short way round for angles."""
        return self.system.wrap(a - b)

    @property
    def precision(self) -> float:
        """The relative error of one period, before the map magnifies it."""
        return 10 * self.tol * self.period + 1e-15

    def noise(self, x: Array, shot: Shot, width: Array) -> Array:
        """Return the residual that rounding and integration can leave at a root."""
        gain = 1 + abs(shot.jacobian).sum(-1)
        size: Array = np.maximum(abs(x), width)
        with np.errstate(over="ignore"):
            return size * self.precision * gain  # type: ignore[no-any-return]

    @cached_property
    def _step(self) -> Map:
        return from_its_section(self.system)

    def _options(self, parameters: Mapping[str, ArrayLike] | None) -> Options:
        return {"parameters": parameters, "tol": self.tol, "max_steps": MOST_STEPS}


def state_bounds(system: System, bounds: ArrayLike | None) -> Array:
    """Return (low, high) for each state. A system's own `bounds` may be empty."""
    if bounds is None:
        if (own := system.bounds) is not None:
            return real_array(own, "bounds")
        if set(system.states) - set(system.angles):
            raise InputError(
                f"Say where to search: bounds=[(low, high), ...] for {', '.join(system.states)}."
            )
        bounds = [(-math.pi, math.pi)] * len(system.states)
    box = np.atleast_2d(real_array(bounds, "bounds"))
    if box.shape != (len(system.states), 2):
        raise InputError(
            f"bounds must give (low, high) for each of {', '.join(system.states)}, "
            f"but has shape {box.shape}."
        )
    return np.array([interval(row, name) for row, name in zip(box, system.states, strict=True)])


def chords(system: System, gaps: Array) -> Array:
    """Return differences of states (..., n) as (..., 2 n), with no jump at an angle's half turn."""
    angles = np.isin(system.states, system.angles)
    across, back = np.where(angles, np.sin(gaps), gaps), angles * (1 - np.cos(gaps))
    return np.concatenate([across, back], -1)


def moving_states(system: System, points: Array) -> list[str]:
    """Return the states' names, with those that stay the same over `points` (..., n) last."""
    spread = np.ptp(points.reshape(-1, len(system.states)), axis=0)
    return [system.states[i] for i in np.argsort(spread <= 1e-8 * spread.max(), kind="stable")]


def state_scale(system: System, state: Array) -> Array:
    """Return a large change of each state: the width of its bounds, or else at least one."""
    if (own := system.bounds) is not None:
        return np.diff(real_array(own, "bounds"))[:, 0]
    return np.where(np.isin(system.states, system.angles), 1.0, np.maximum(1.0, abs(state)))
