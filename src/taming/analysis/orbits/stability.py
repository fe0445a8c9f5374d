"""Multipliers, and the verdict on stability that they allow."""

import itertools
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from taming.support.arguments import Array

Spectrum: TypeAlias = NDArray[Any]
"""Multipliers or eigenvalues along the last axis. They are real unless one is not."""

STABLE, NEUTRAL, UNSTABLE = "stable", "neutral", "unstable"

_SWEEPS = 3


def neutral_margin(tol: float) -> float:
    """Return how near to the unit circle a multiplier counts as on it, at this tolerance."""
    return min(max(1e-8, 1e3 * tol), 1e-3)


def verdict(growth: Array, margin: float | Array) -> NDArray[np.str_]:
    """Return the stability of modes, along the last axis, that grow by `growth` ± `margin`."""
    cases = [(growth > margin).any(-1), (growth < -margin).all(-1)]
    return np.select(cases, [UNSTABLE, STABLE], NEUTRAL)


def stability_of(multipliers: Spectrum, tol: float) -> NDArray[np.str_]:
    """Return the stability of orbits whose multipliers were integrated to `tol`."""
    return verdict(abs(multipliers) - 1, neutral_margin(tol))


def multipliers_of(jacobian: Array) -> Spectrum:
    """Return a matrix's eigenvalues, largest modulus first."""
    return largest_first(np.linalg.eigvals(jacobian))


def largest_first(values: Spectrum) -> Spectrum:
    return plain(values[np.argsort(-abs(values), kind="stable")])


def plain(values: Spectrum) -> Spectrum:
    """Return real numbers if all are real. Newer NumPy gives complex eigenvalues even then."""
    return values if values.imag.any() else values.real


def multipliers_of_product(factors: Array) -> Spectrum:
    """Return the eigenvalues of factors[-1] ⋯ factors[0], largest modulus first.

    In the product itself, a large eigenvalue drowns the small ones. Orthogonal iteration through
    the factors parts them into blocks of like size, each of which is then multiplied out alone.
    """
    values = multipliers_of(_product(factors))
    if len(values) < 2 or abs(values[0]) < 1e4 * abs(values[-1]):
        return values
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=factors.shape[1:]))[0]
    triangles = np.empty_like(factors)
    for _ in range(_SWEEPS + 1):
        first = basis
        for i, factor in enumerate(factors):
            basis, triangles[i] = np.linalg.qr(factor @ basis)
    turn, n = first.T @ basis, len(values)
    cuts = [0, *(i for i in range(1, n) if abs(turn[i:, :i]).max() < 1e-12), n]
    blocks = [slice(a, b) for a, b in itertools.pairwise(cuts)]
    parts = [np.linalg.eigvals(turn[x, x] @ _product(triangles[:, x, x])) for x in blocks]
    return largest_first(np.concatenate(parts))


def _product(factors: Array) -> Array:
    result = factors[0]
    for factor in factors[1:]:
        result = factor @ result
    return result  # type: ignore[no-any-return]
