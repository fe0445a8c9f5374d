"""The physically consistent fit: real bodies that explain the data and stay near the file.

A body is possible exactly when its mass is positive and so is the covariance Σ of its mass
distribution; that includes the triangle inequalities. So the fit varies the logarithm of the mass
and the log-Cholesky factor of Σ, and no value of those is impossible.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag
from scipy.optimize import least_squares

from taming.model.link import Inertial
from taming.support.arguments import Array

_SPREAD = 0.5  # One deviation of the prior: a factor of e^0.5 in mass, or half of a length.
_THINNEST = 0.03  # Of a body's length. It also mends a file's impossible inertia.
_DENSITY = 1000.0  # [kg/m³] of the ball that stands for a body of unknown shape.
_FARTHEST = 60.0  # Deviations. It keeps a trial step from overflowing.
_RELEASES = 5  # Rounds in which a drive term may leave its bound again.
_LOWER, _UPPER = np.tril_indices(3, -1), np.triu_indices(3)


class BodyPrior(NamedTuple):
    """The prior of one body. Σ = `axes` `axes`ᵀ, and `length` scales moves of its centre."""

    mass: float
    com: Array
    axes: Array
    length: float

    @classmethod
    def near(cls, inertial: Inertial, least_length: float) -> "BodyPrior":
        moments, directions = inertial.principal()
        variances = (moments.sum() / 2 - moments) / float(inertial.mass)
        length = max(np.sqrt(max(variances.sum(), 0)), least_length)
        radii = np.sqrt(np.maximum(variances, (_THINNEST * length) ** 2))
        return cls(float(inertial.mass), np.array(inertial.com, float), directions * radii, length)

    @classmethod
    def ball(cls, mass: float, length: float) -> "BodyPrior":
        radius = (3 * mass / (4 * np.pi * _DENSITY)) ** (1 / 3)
        return cls(mass, np.zeros(3), np.eye(3) * radius / np.sqrt(5), length)

    def parameters(self, z: Any) -> Any:
        """Return the ten parameters for each row of `z`, which counts deviations from the guess."""
        z = _SPREAD * z
        mass, com = self.mass * np.exp(z[:, :1]), self.com + self.length * z[:, 1:4]
        L = np.exp(z[:, 4:7, None]) * np.eye(3)
        L[:, *_LOWER] = z[:, 7:]
        factor = self.axes @ L
        second = factor @ factor.swapaxes(1, 2) + com[:, :, None] * com[:, None, :]
        I = np.trace(second, axis1=1, axis2=2)[:, None, None] * np.eye(3) - second
        return np.hstack([mass, mass * com, mass * I[:, *_UPPER]])

    def slope(self, z: Array) -> Array:
        """Return the derivative of `parameters`, by a complex step."""
        slope: Array = self.parameters(z + 1e-30j * np.eye(10)).imag.T * 1e30
        return slope


@dataclass(frozen=True)
class Prior:
    """The unknowns x as a function of z, which is standard normal before any data are seen."""

    bodies: Sequence[BodyPrior]
    drives: Array
    drive_spread: Array

    def __len__(self) -> int:
        return 10 * len(self.bodies) + len(self.drives)

    def unknowns(self, z: Array) -> Array:
        rigid = [body.parameters(ten[None])[0] for body, ten in self._tens(z)]
        drives = self.drives + self.drive_spread * z[10 * len(self.bodies) :]
        return np.concatenate([*rigid, drives])

    def slope(self, z: Array) -> Array:
        blocks = [body.slope(ten) for body, ten in self._tens(z)]
        return np.asarray(block_diag(*blocks, np.diag(self.drive_spread)))

    def _tens(self, z: Array) -> list[tuple[BodyPrior, Array]]:
        return [(body, z[10 * i : 10 * i + 10]) for i, body in enumerate(self.bodies)]


def fit_consistently(prior: Prior, rows: Array, target: Array) -> tuple[Array, Array]:
    """Return the x that minimises |rows x − target|² + |z|², and ∂x/∂z there.

    Precise data make a narrow, curved valley. So their weight starts low, and rises in stages.
    Then drive terms below zero are held at zero, for as long as the cost pushes them down.
    """
    z, held = np.zeros(len(prior)), np.zeros(len(prior), dtype=bool)
    misfit = max(float(np.linalg.norm(rows @ prior.unknowns(z) - target)), 1.0)
    for weight in np.geomspace(1, min(1, 10 / misfit), 1 + int(np.log10(misfit)))[::-1]:
        z = _descend(prior, weight * rows, weight * target, z, held)
    least = np.append(np.full(10 * len(prior.bodies), -np.inf), -prior.drives / prior.drive_spread)
    for attempt in range(len(prior.drives) + _RELEASES):
        gradient = (rows @ prior.unknowns(z) - target) @ rows @ prior.slope(z) + z
        wanted = (z < least) | (held & ((gradient > 0) | (attempt >= _RELEASES)))
        if np.array_equal(wanted, held):
            break
        z = _descend(prior, rows, target, np.maximum(z, least), held := wanted)
    return np.where(held, 0, prior.unknowns(z)), prior.slope(z)


def _descend(
    prior: Prior, rows: Array, target: Array, start: Array, held: NDArray[np.bool_]
) -> Array:
    """By MINPACK's Levenberg-Marquardt. The bounded solver's small SVDs stall on a busy machine.

    Its first step is only as long as its start is far from zero. So it is given u = z + 1.
    """

    def whole(u: Array) -> Array:
        z = start.copy()
        z[~held] = np.clip(u - 1, -_FARTHEST, _FARTHEST)
        return z

    def residual(u: Array) -> Array:
        return np.append(rows @ prior.unknowns(whole(u)) - target, u - 1)

    def jacobian(u: Array) -> Array:
        return np.vstack([rows @ prior.slope(whole(u))[:, ~held], np.eye(len(u))])

    settings = {"method": "lm", "x_scale": 1.0, "ftol": 1e-7, "max_nfev": 200}
    return whole(least_squares(residual, start[~held] + 1, jacobian, **settings).x)


def posterior(rows: Array, slope: Array) -> Array:
    """Return the covariance of parameters with this `slope` in z, given data with `rows`."""
    _, s, Vt = np.linalg.svd(rows @ slope)
    spread = slope @ Vt.T / np.hypot(1, np.pad(s, (0, len(Vt) - len(s))))
    return np.asarray(spread @ spread.T)
