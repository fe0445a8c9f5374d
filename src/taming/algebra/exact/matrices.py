"""Derivatives and inverses of SymPy matrices, for real variables and within a limit of size."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import sympy

from taming.algebra.exact.tidying import tidy
from taming.errors import SingularMassError, TooLargeError

MAX_COUPLED = 6  # The determinant of n coupled rows has n! terms.
MAX_OPERATIONS = 10_000


def slopes(outputs: Iterable[Any], variables: Sequence[Any], jumps: bool = False) -> Any:
    """Return the Jacobian, taking every symbol for real, so that |x| has the slope sign(x).

    A step has the slope zero, or with `jumps` a `DiracDelta`.
    """
    column = sympy.Matrix(list(outputs)).replace(sympy.Mod, lambda a, b: a - b * sympy.floor(a / b))
    for kind, original in _ORIGINALS.items():
        column = column.replace(original, kind)
    result = sympy.Matrix([[x.diff(variable) for variable in variables] for x in column])
    for kind, original in _ORIGINALS.items():
        result = result.replace(kind, original)
    return result if jumps else result.replace(sympy.DiracDelta, lambda *_: sympy.S.Zero)


def _function(name: str, slope: Any) -> Any:
    return type(name, (sympy.Function,), {"fdiff": lambda self, _=1: slope(self.args[0])})


# Stand-ins with the slopes of real functions. SymPy's own allow for complex arguments.
_ORIGINALS = {
    _function("_Abs", sympy.sign): sympy.Abs,
    _function("_Sign", lambda x: 2 * sympy.DiracDelta(x)): sympy.sign,
    _function("_Floor", lambda x: sympy.S.Zero): sympy.floor,
    _function("_Ceiling", lambda x: sympy.S.Zero): sympy.ceiling,
}


def inverse_parts(M: Any) -> list[tuple[list[int], Any, Any]]:
    """Return the rows, the adjugate and the determinant of each block of a mass matrix."""
    parts = []
    for rows in map(sorted, M.connected_components()):
        if (determinant := determinant_of(M[rows, rows])) == 0:
            raise SingularMassError("The mass matrix has no inverse. Give each coordinate inertia.")
        parts.append((rows, _adjugate(M[rows, rows]), sympy.factor_terms(determinant)))
    return parts


def determinant_of(matrix: Any) -> Any:
    """Return the determinant by Laplace's expansion, which never divides."""
    n = matrix.rows
    weight = sympy.factorial(n) * sum(sympy.count_ops(x) for x in matrix) / max(n, 1)
    if n > MAX_COUPLED or weight > MAX_OPERATIONS:
        raise TooLargeError("The mass matrix is too long for an inverse in closed form.")

    @functools.cache
    def minor(columns: tuple[int, ...]) -> Any:
        row = n - len(columns)
        terms = (
            (-1) ** k * matrix[row, j] * minor(columns[:k] + columns[k + 1 :])
            for k, j in enumerate(columns)
        )
        return sympy.Add(*terms) if columns else sympy.S.One

    return tidy(minor(tuple(range(n))))


def _adjugate(M: Any) -> Any:
    @functools.cache
    def cofactor(i: int, j: int) -> Any:
        return (-1) ** (i + j) * determinant_of(M.minor_submatrix(i, j)) if M.rows > 1 else 1

    return sympy.Matrix(M.rows, M.rows, lambda i, j: cofactor(*sorted((int(i), int(j)))))
