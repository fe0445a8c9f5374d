"""Weighted least squares for the base parameters, in bounded memory.

Both sides of τ = Y β are averaged over short windows. That is a filter without lag which leaves the
equation true, takes out what noise is left in the accelerations, and keeps white noise white.

A joint's torque offset appears in its own equations only. It is the first column of their QR
decomposition, so leaving out the first row eliminates it, and that row then gives its value.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from taming.dynamics.compiled import Dynamics
from taming.identification.smoothing import SmoothedSamples
from taming.support.arguments import Array

_NUMBERS_AT_ONCE = 1_000_000
_FEWEST_WINDOWS = 300  # Windows shrink until there are enough to tell each joint's noise from.
_LEAST_NOISE = 1e-6  # Of the torque. It keeps the weights finite when the data are exact.
_VAGUE = 100.0  # In `scale`s: the deviation that is left to a parameter with no data on it.


@dataclass(frozen=True)
class Design:
    """τ = (the file's torque) + Y `placing` δ, where δ is the change in the base parameters."""

    dynamics: Dynamics
    drives: tuple[str, ...]
    placing: Array
    samples: SmoothedSamples

    def chunks(self, multiple: int = 1) -> Iterator[tuple[slice, Array, Array]]:
        """Yield some rows, Y there, and the file's torque there."""
        s = self.samples
        size = multiple * (1 + _NUMBERS_AT_ONCE // (multiple * s.q.shape[1] * len(self.placing)))
        for start in range(0, len(s.q), size):
            rows = slice(start, start + size)
            state = s.q[rows], s.qd[rows], s.qdd[rows]
            yield rows, self.dynamics.regressor(*state, self.drives), self.dynamics.inverse(*state)

    def torques(self, *changes: Array) -> Array:
        """Return the torque at every sample, for each of these δ."""
        theta = self.placing @ np.column_stack(changes)
        chunks = [known[..., None] + Y @ theta for _, Y, known in self.chunks()]
        return np.moveaxis(np.concatenate(chunks), -1, 0)


class Estimate(NamedTuple):
    """The change δ and its covariance. Any other δ costs |rows δ − target|² in χ²."""

    change: Array
    covariance: Array
    rows: Array
    target: Array
    leverage: Array  # How many of the parameters each joint's equations account for.
    offset_rows: Array | None = None  # For each joint, [a | b | c] with a offset + b δ = c ± 1.

    def offsets(self, change: Array) -> Array:
        """Return the offsets that suit the change δ best. They are zero unless they were fitted."""
        if (R := self.offset_rows) is None:
            return np.zeros(len(self.leverage))
        return np.asarray((R[:, -1] - R[:, 1:-1] @ change) / R[:, 0])

    def offset_deviations(self, covariance: Array) -> Array:
        """Return the offsets' deviations, where δ has this covariance."""
        assert self.offset_rows is not None
        a, b = self.offset_rows[:, 0], self.offset_rows[:, 1:-1]
        return np.asarray(np.sqrt(1 + np.sum(b @ covariance * b, axis=1)) / np.abs(a))


class LeastSquares:
    """The equations of the torques marked in `used`.

    Args:
        scale: For each parameter, a value so large that it alone would explain all the torque.
    """

    def __init__(self, design: Design, used: NDArray[np.bool_], scale: Array) -> None:
        self._design, self._used, self._scale = design, used, scale
        self._window = int(np.clip(len(used) // _FEWEST_WINDOWS, 1, design.samples.window))
        self._counts = _sums(used.astype(float), self._window)
        self._factors = _triangles(design, used, self._window)

    def estimate(self, offsets: bool) -> Estimate | None:
        """Weight each joint by the noise of its residual. Return None if too few show that."""
        tau, factors = self._design.samples.tau, self._factors[:, int(offsets) :, 1:]
        equations, idle = (self._counts > 0).sum(axis=0), ~tau.any(axis=0)
        floor = (_LEAST_NOISE * np.sqrt(np.mean(tau**2))) ** 2
        variance = np.full(len(factors), floor / _LEAST_NOISE)
        for _ in range(6):
            fit = _solve(factors, variance, self._scale)
            freedom = equations - fit.leverage - offsets
            if not equations.any() or freedom[equations > 0].min() < 2:
                return None
            freedom = np.maximum(freedom, 2)
            squares = np.sum((factors @ np.append(fit.change, -1)) ** 2, axis=1)
            # Weights that are themselves estimated add this much to the variance (Meier, 1953).
            variance = np.maximum(squares / freedom * (1 + 4 / freedom), floor)
            # Massless links fit a torque of zero exactly, which would give it endless weight.
            if not idle.all():
                variance[idle] = np.maximum(variance[idle], variance[~idle].min())
        first = self._factors[:, 0].copy()
        first[equations == 0, 0] = _LEAST_NOISE * math.sqrt(floor)  # Nothing is known of these.
        fit = fit._replace(offset_rows=first if offsets else None)
        variance *= self._memory(
            tau - self._design.torques(fit.change)[0] - fit.offsets(fit.change)
        )
        weighted = first / np.sqrt(variance)[:, None] if offsets else None
        return _solve(factors, variance, self._scale)._replace(offset_rows=weighted)

    def _memory(self, residual: Array) -> list[float]:
        pairs = zip(_sums(residual * self._used, self._window).T, self._counts.T, strict=True)
        return [_correlation_time(r[c > 0] / np.sqrt(c[c > 0])) for r, c in pairs]


def _sums(values: Array, window: int) -> Array:
    whole = len(values) // window
    sums: Array = values[: whole * window].reshape(whole, window, *values.shape[1:]).sum(axis=1)
    return sums


def _triangles(design: Design, used: NDArray[np.bool_], window: int) -> Array:
    """Return, for each joint, the R of the QR decomposition of its equations [1 | Y | τ]."""
    size = design.placing.shape[1] + 2
    R = np.zeros((used.shape[1], size, size))
    for rows, Y, known in design.chunks(window):
        Y *= used[rows, :, None]
        missed = _sums((design.samples.tau[rows] - known) * used[rows], window)
        counts = _sums(used[rows].astype(float), window)
        block = np.dstack([counts, _sums(Y, window) @ design.placing, missed])
        block /= np.sqrt(np.maximum(counts, 1))[:, :, None]
        R = np.asarray(np.linalg.qr(np.hstack([R, block.swapaxes(0, 1)]), mode="r"))
    return R


def _solve(factors: Array, variance: Array, scale: Array) -> Estimate:
    weighted = factors / np.sqrt(variance)[:, None, None]
    R = np.asarray(np.linalg.qr(np.vstack([*weighted]), mode="r"))
    rows, target = R[:-1, :-1], R[:-1, -1]
    U, s, Vt = np.linalg.svd(rows * scale)
    spread = scale[:, None] * Vt.T / np.sqrt(s**2 + _VAGUE**-2)
    change = spread @ (s / np.sqrt(s**2 + _VAGUE**-2) * (U.T @ target))
    leverage = np.sum((weighted[:, :, :-1] @ spread) ** 2, axis=(1, 2))
    return Estimate(change, spread @ spread.T, rows, target, leverage)


def _correlation_time(residual: Array) -> float:
    """Return 1 + 2 Σ ρ, how many neighbours are worth one, summed while ρ stands out of chance."""
    if not residual.any():
        return 1.0
    power = np.abs(np.fft.rfft(residual, 2 * len(residual))) ** 2
    covariance = np.fft.irfft(power)[: len(residual)]
    rho = covariance[1:] / covariance[0]
    return float(1 + 2 * rho[np.logical_and.accumulate(rho > 1 / np.sqrt(len(residual)))].sum())
