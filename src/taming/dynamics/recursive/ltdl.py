"""Solves M x = b on the expression graph, by Featherstone's sparse LᵀDL factorisation."""

from collections.abc import Sequence
from functools import cached_property

from taming.algebra.graph import is_constant, sqrt
from taming.algebra.spatial import Rows, Scalar


def reciprocal(pivot: Scalar) -> Scalar:
    """Return 1 / pivot. A pivot that is zero at every q fails its guard, so any value will do."""
    return 1.0 / pivot if not is_constant(pivot, 0) else 0.0


class LTDL:
    """M = Lᵀ D L, with the rows eliminated in `order`.

    With children before their parents that fills in nothing, so the zeros that a tree's branches
    leave in M cost no operation.

    Attributes:
        pivots: The diagonal of D.
    """

    def __init__(self, M: Rows, order: Sequence[int]) -> None:
        left = [list(row) for row in M]
        self._L: dict[int, dict[int, Scalar]] = {}
        for done, k in enumerate(order, 1):
            row = {
                i: left[k][i] * reciprocal(left[k][k])
                for i in order[done:]
                if not is_constant(left[k][i], 0)
            }
            self._L[k], coupled = row, list(row)
            for place, i in enumerate(coupled):
                for j in coupled[place:]:
                    left[i][j] -= row[i] * left[k][j]
        self.pivots = [left[k][k] for k in range(len(M))]

    def whitened(self, b: Sequence[Scalar]) -> list[Scalar]:
        """Return y = D^-½ L⁻ᵀ b, for which bᵀ M⁻¹ b = y · y. It is as sparse as the tree."""
        return [x * root for x, root in zip(self._eliminated(b), self._roots, strict=True)]

    def unwhitened(self, y: Sequence[Scalar]) -> list[Scalar]:
        """Return M⁻¹ b, given `whitened(b)`."""
        x = [entry * root for entry, root in zip(y, self._roots, strict=True)]
        for k, row in reversed(self._L.items()):
            for i, factor in reversed(row.items()):
                x[k] -= factor * x[i]
        return x

    @cached_property
    def _roots(self) -> list[Scalar]:
        return [sqrt(abs(reciprocal(pivot))) for pivot in self.pivots]

    def solve(self, b: Sequence[Scalar]) -> list[Scalar]:
        """Return M⁻¹ b."""
        x = self._eliminated(b)
        for k, row in reversed(self._L.items()):
            x[k] *= reciprocal(self.pivots[k])
            for i, factor in reversed(row.items()):
                x[k] -= factor * x[i]
        return x

    def _eliminated(self, b: Sequence[Scalar]) -> list[Scalar]:
        """Return L⁻ᵀ b."""
        x = list(b)
        for k, row in self._L.items():
            for i, factor in row.items():
                x[i] -= factor * x[k]
        return x


def solve(M: Rows, b: Sequence[Scalar]) -> tuple[list[Scalar], list[Scalar]]:
    """Return M⁻¹ b and the pivots, eliminating from the last row up."""
    factored = LTDL(M, range(len(M))[::-1])
    return factored.solve(b), factored.pivots
