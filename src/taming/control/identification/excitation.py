"""Periodic motions that make every base parameter felt."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import null_space
from scipy.optimize import minimize

from taming.control.identification.bounds import Bounds
from taming.control.identification.result import rms
from taming.control.trajectory import Setpoint
from taming.control.vectors import PerJoint
from taming.dynamics.base_parameters import base_parameters
from taming.dynamics.compiled import Dynamics
from taming.dynamics.regressor import drive_terms
from taming.errors import InputError
from taming.model.pose import Array

MAX_HARMONICS = 30
_ITERATIONS = 60
_PENALTY = 300.0
_STEP = 1e-6
_FULL = 0.9999


@dataclass(frozen=True, eq=False)
class Excitation:
    """A Fourier series for each joint. Each period begins and ends at rest at `q0`.

    Attributes:
        coefficients: A row for each of sin kωt, and then for each of cos kωt − 1.
        condition: That of the base regressor along the motion, with each column in units of its
            RMS over random states within the bounds.
    """

    q0: Array
    coefficients: Array
    period: float
    periods: int = 1
    condition: float = math.nan

    @property
    def duration(self) -> float:
        return self.period * self.periods

    def at(self, t: ArrayLike) -> Setpoint:
        """Return the state at `t`. After `duration`, that is rest."""
        waves = _waves(np.clip(t, 0, self.duration), self.period, len(self.coefficients) // 2)
        offset, qd, qdd = waves @ self.coefficients
        return Setpoint(t, self.q0 + offset, qd, qdd)


def excitation(
    dynamics: Dynamics,
    q0: PerJoint | None = None,
    *,
    span: PerJoint | None = None,
    share: float = 0.8,
    period: float = 10.0,
    periods: int = 1,
    harmonics: int = 6,
    drives: Iterable[str] = (),
    seed: int = 0,
) -> Excitation:
    """Return a periodic motion within the limits, optimised for the regressor's conditioning.

    Collisions are not checked: choose `q0` and `span` so that there are none.

    Args:
        q0: Where it starts and ends. By default, the middle of each joint's range.
        span: How far each joint may go from there. By default π/2, or 0.25 m.
        share: The part of the position, speed and torque limits that it may use.
        harmonics: Those of 1 / `period` that each joint's motion holds.
        drives: The drive terms that are to be fitted too.
    """
    if not (0 < period < math.inf and periods >= 1 and 2 <= harmonics <= MAX_HARMONICS):
        raise InputError(
            f"An excitation needs a period above 0, at least one of them, and 2 to {MAX_HARMONICS} "
            f"harmonics, but has {periods} of {period:g} s with {harmonics}."
        )
    bounds, random = Bounds.of(dynamics, q0, span, share), np.random.default_rng(seed)
    search = _Search(dynamics, drive_terms(drives), bounds, period, harmonics)
    start = search.within_bounds(random.normal(size=(2 * harmonics - 2) * len(bounds.start)))
    best = minimize(
        search.cost, start, jac=True, method="L-BFGS-B", options={"maxiter": _ITERATIONS}
    )
    x = search.within_bounds(best.x)
    condition = float(np.linalg.cond(np.vstack([*search.regressor(search.states(x))])))
    return Excitation(bounds.start, search.coefficients(x), period, periods, condition)


def _waves(t: ArrayLike, period: float, harmonics: int) -> Array:
    """Return the series' terms, and their first two derivatives, with shape (3, ..., terms)."""
    omega = math.tau / period * np.arange(1, harmonics + 1)
    phase = np.multiply.outer(t, omega)
    sin, cos = np.sin(phase), np.cos(phase)
    pairs = (sin, cos - 1), (omega * cos, -omega * sin), (-(omega**2) * sin, -(omega**2) * cos)
    return np.array([np.concatenate(pair, axis=-1) for pair in pairs])


class _Search:
    """The variables x are the coefficients that leave q̇ and q̈ at zero when t = 0."""

    def __init__(
        self,
        dynamics: Dynamics,
        drives: tuple[str, ...],
        bounds: Bounds,
        period: float,
        harmonics: int,
    ) -> None:
        self._dynamics, self._drives, self._bounds = dynamics, drives, bounds
        self._columns = base_parameters(dynamics, drives).columns
        gentle = np.tile(1 / np.arange(1, harmonics + 1), 2)  # Each term then moves equally fast.
        self._free = gentle[:, None] * null_space(_waves(0.0, period, harmonics)[1:] * gentle)
        self._size = np.minimum(bounds.upper - bounds.lower, bounds.speed * period / 2) / 10
        self._coarse, self._fine = (
            _waves((np.arange(count) + 0.5) * period / count, period, harmonics) @ self._free
            for count in (24 * harmonics, 400 * harmonics)
        )
        q, qd, qdd = np.random.default_rng(0).uniform(-1, 1, (3, 500, len(bounds.start)))
        q = bounds.lower + (q + 1) / 2 * (bounds.upper - bounds.lower)
        Y = dynamics.regressor(q, qd * bounds.speed, qdd * bounds.speed * 2, drives)
        self._unit = np.linalg.norm(rms(Y[:, :, self._columns]), axis=0)

    def coefficients(self, x: Array) -> Array:
        return np.asarray(self._free @ x.reshape(-1, len(self._size)) * self._size)

    def states(self, x: Array, fine: bool = False) -> Array:
        waves = self._fine if fine else self._coarse
        states: Array = waves @ x.reshape(-1, len(self._size)) * self._size
        states[0] += self._bounds.start
        return states

    def regressor(self, states: Array) -> Array:
        Y = self._dynamics.regressor(states[0], states[1], states[2], self._drives)
        return np.asarray(Y[:, :, self._columns] / self._unit)

    def cost(self, x: Array) -> tuple[float, Array]:
        """Return log (‖Y‖² ‖Y⁺‖²) in Frobenius' norm plus a penalty, and the gradient.

        A sample's rows depend on its own state alone. So one difference for each of the 3 n state
        variables, taken at all samples together, gives the whole gradient.
        """
        states = self.states(x)
        Y, excess = self.regressor(states), self._excess(states)
        information = np.tensordot(Y, Y, axes=([0, 1], [0, 1]))
        total = np.trace(information)
        inverse = np.linalg.inv(information + 1e-12 * total * np.eye(len(information)))
        slope = 2 * (Y / total - Y @ (inverse @ inverse) / np.trace(inverse))
        by_state = np.empty_like(states)
        for order, j in np.ndindex(3, states.shape[2]):
            moved = states.copy()
            moved[order, :, j] += _STEP
            change = np.sum(slope * (self.regressor(moved) - Y), axis=(1, 2))
            by_state[order, :, j] = (change + self._excess(moved) - excess) / _STEP
        gradient = np.einsum("osk,osj->kj", self._coarse, by_state) * self._size
        return math.log(total * np.trace(inverse)) + excess.sum(), gradient.ravel()

    def within_bounds(self, x: Array) -> Array:
        """Shrink the motion until it keeps to the bounds, with room for the points between."""
        while (worst := self._usage(self.states(x, fine=True)).max()) > _FULL:
            x = x * (0.99 if worst < 1.5 else 0.8)
        return x

    def _usage(self, states: Array) -> Array:
        return self._bounds.usage(states[0], states[1], self._dynamics.inverse(*states))

    def _excess(self, states: Array) -> Array:
        over = np.maximum(self._usage(states) - 0.95, 0)
        return np.asarray(_PENALTY * np.sum(over**2, axis=1) / len(over))
