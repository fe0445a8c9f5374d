"""Solves M x = b on the expression graph."""

from collections.abc import Sequence

from taming.algebra.spatial import Scalar
from taming.dynamics.strategy import Rows

# A pivot this far below its diagonal entry is rounding, not inertia.
_SMALLEST_PIVOT = 1e-13


def solve(M: Rows, b: Sequence[Scalar]) -> tuple[list[Scalar], list[Scalar]]:
    """Return x, and for each row a guard that is positive unless M is singular there.

    M = Lᵀ D L is factored from the last row up. With children after their parents that fills in
    nothing, so the zeros that a tree's branches leave in M cost no operation.
    """
    n, x = len(M), list(b)
    L = [list(row) for row in M]
    guards = [0.0] * n
    for k in reversed(range(n)):
        guards[k] = L[k][k] - _SMALLEST_PIVOT * M[k][k]
        reciprocal = 1.0 / L[k][k] if L[k][k] != 0 else 0.0
        for i in (i for i in reversed(range(k)) if L[k][i] != 0):
            factor = L[k][i] * reciprocal
            for j in range(i + 1):
                L[i][j] -= factor * L[k][j]
            x[i] -= factor * x[k]
            L[k][i] = factor
        x[k] *= reciprocal
    for k in range(n):
        for i in range(k):
            x[k] -= L[k][i] * x[i]
    return x, guards
