"""Small motions about rest, in SymPy: the linearised equations and their normal modes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy

from taming.algebra.exact.matrices import determinant_of, inverse_parts, slopes
from taming.algebra.exact.tidying import tidy
from taming.algebra.exact.typesetting import SheetSection, Typeset, entries
from taming.errors import InputError, SingularMassError, TooLargeError

_BALANCE = 1e-5  # A force this small beside K q counts as none, so six digits of q are enough.
_ROUNDING, _RESIDUE = 1e-12, 1e-14
_NUMBERS = "Give numbers in `parameters`."


@dataclass(frozen=True, repr=False)
class NormalModes(Typeset):
    """The solutions δq = shape · cos(ω t) of M δq̈ + K δq = 0.

    Attributes:
        squares: Each ω² [1/s²], in rising order where that is known. A negative one is unstable.
        shapes: A column for each mode, whose first entry that is not zero is 1.
    """

    squares: tuple[Any, ...]
    shapes: Any

    @property
    def frequencies(self) -> tuple[Any, ...]:
        """Each ω [rad/s]. That of an unstable mode is imaginary."""
        return tuple(map(sympy.sqrt, self.squares))

    def _sheet(self) -> list[SheetSection]:
        sections = []
        for i, square in enumerate(self.squares, 1):
            shape = [
                (sympy.Symbol(f"u_{i},{j}"), x) for j, x in enumerate(self.shapes[:, i - 1], 1)
            ]
            lines = [(sympy.Symbol(f"omega_{i}") ** 2, square), *shape]
            sections.append(SheetSection(f"Mode {i}: its frequency and its shape", (), lines))
        return sections


@dataclass(frozen=True, repr=False)
class LinearEquations(Typeset):
    """M δq̈ + D δq̇ + K δq = δτ, or ẋ = A x + B δτ with x = (δq, δq̇).

    Attributes:
        q: The pose about which it is taken, by coordinate.
        tau: The force that holds the mechanism there. It is zero at an equilibrium.
    """

    q: dict[Any, Any]
    tau: Any
    M: Any
    D: Any
    K: Any

    @cached_property
    def A(self) -> Any:
        """The state matrix, 2n × 2n."""
        n = self.M.rows
        top = sympy.Matrix.hstack(sympy.zeros(n), sympy.eye(n))
        return sympy.ImmutableMatrix.vstack(top, self._solve(-self.K.row_join(self.D)))

    @cached_property
    def B(self) -> Any:
        """The input matrix, 2n × n."""
        n = self.M.rows
        return sympy.ImmutableMatrix.vstack(sympy.zeros(n), self._solve(sympy.eye(n)))

    def normal_modes(self) -> NormalModes:
        """Return the modes without damping, while the constant force `tau` holds the pose.

        They are exact where the characteristic polynomial has factors of at most second degree.
        Otherwise they are numbers, times any factor such as g/l that all of them share.
        """
        if any(symbol.name == "t" for symbol in self.M.free_symbols | self.K.free_symbols):
            raise InputError("M or K changes with time, so there are no normal modes.")
        if not (_is_symmetric(self.K) and _is_symmetric(self.D)):
            raise InputError(
                "Gyroscopic or circulatory forces act there, so there are no real normal modes. "
                "The eigenvalues of linearize(...).A give the frequencies."
            )
        both = self.M.row_join(self.K)
        is_exact = both.free_symbols or not both.has(sympy.Float)
        modes = _exact_modes(self.M, self.K) if is_exact else None
        modes = modes or _numeric_modes(self.M, self.K)
        differences = [[sympy.factor(a - b) for b, _ in modes] for a, _ in modes]
        ranks = [sum(bool(_for_positive(x).is_positive) for x in row) for row in differences]
        ordered = [mode for _, mode in sorted(zip(ranks, modes, strict=True), key=lambda x: x[0])]
        shapes = sympy.ImmutableMatrix.hstack(*(shape for _, shape in ordered))
        return NormalModes(tuple(square for square, _ in ordered), shapes)

    def require_equilibrium(self) -> None:
        residue = _RESIDUE * max(map(_largest_number, self.K))
        for q, force, row in zip(self.q, self.tau, self.K.tolist(), strict=True):
            springs = (k * x for k, x in zip(row, self.q.values(), strict=True))
            small = _BALANCE * max(map(_largest_number, springs)) + residue
            is_rounded = force.has(sympy.Float) and _largest_number(force) <= small
            if not is_rounded and sympy.simplify(force) != 0:
                raise InputError(
                    f"{self._pose()} is no equilibrium: holding {q} there takes the force "
                    f"{force.evalf(6) if force.is_number else force!s:.200}. Give one as q, or "
                    "use linearize(q).normal_modes() for the modes under that force."
                )

    def _pose(self) -> str:
        return ", ".join(f"{q} = {value}" for q, value in self.q.items())

    def _solve(self, right: Any) -> Any:
        if not self.M.free_symbols and (self.M.has(sympy.Float) or self.M.rows > 4):
            return (sympy.Matrix(np.linalg.inv(_positive_definite(self.M))) * right).applyfunc(tidy)
        try:
            blocks = inverse_parts(self.M)
        except TooLargeError as error:
            raise TooLargeError(f"{error} {_NUMBERS}") from None
        result = sympy.zeros(*right.shape)
        for rows, adjugate, determinant in blocks:
            for i, row in zip(rows, (adjugate * right[rows, :]).tolist(), strict=True):
                result[i, :] = [[sympy.factor_terms(tidy(x)) / determinant for x in row]]
        return result

    def _sheet(self) -> list[SheetSection]:
        note = f"M dq'' + D dq' + K dq = dtau, about rest at {self._pose()}."
        return [
            SheetSection("Linearised equations", [note, "Entries that are zero are left out."]),
            SheetSection("The force that holds the pose", (), entries("tau", self.tau)),
            SheetSection("Mass, which is symmetric", (), entries("M", self.M, symmetric=True)),
            SheetSection("Damping and gyroscopic terms", (), entries("D", self.D)),
            SheetSection("Stiffness", (), entries("K", self.K)),
        ]


def linearized(
    M: Any, bias: Any, point: dict[Any, Any], qd: Sequence[Any], parameters: Mapping[Any, Any]
) -> LinearEquations:
    """Linearise M q̈ + bias(q, q̇) = τ about rest at `point`."""
    values = {**parameters, **point, **dict.fromkeys(qd, sympy.S.Zero)}

    def at_rest(matrix: Any) -> Any:
        matrix = matrix.xreplace(values)
        # A jump whose place depends on a symbol is taken to lie elsewhere.
        away = (x for x in matrix.atoms(sympy.DiracDelta) if x.free_symbols)
        matrix = matrix.xreplace(dict.fromkeys(away, sympy.S.Zero))
        if matrix.has(sympy.DiracDelta, sympy.I, sympy.nan, sympy.zoo, sympy.oo, -sympy.oo):
            pose = ", ".join(f"{q} = {value}" for q, value in point.items())
            raise InputError(
                f"The equations have no finite slope at rest at {pose}. They are singular there, "
                "or a force jumps, as dry friction does. Choose another q, or smooth the force."
            )
        return sympy.ImmutableMatrix(matrix).applyfunc(_shortened)

    D, K = (slopes(bias, variables, jumps=True) for variables in (qd, list(point)))
    return LinearEquations(point, *map(at_rest, (bias, M, D, K)))


def _shortened(x: Any) -> Any:
    """Beside decimals, a number such as cos(1/2) is worked out too."""
    if x.has(sympy.Float):
        x = x.replace(lambda y: y.is_number and not y.is_Number, lambda y: y.evalf())
    return tidy(x)


def _largest_number(x: Any) -> float:
    terms = sympy.Add.make_args(sympy.expand(x))
    return max(abs(float(term.as_independent(*x.free_symbols, as_Add=False)[0])) for term in terms)


def _is_symmetric(matrix: Any) -> bool:
    skew = [x for x in (matrix - matrix.T).applyfunc(tidy) if x != 0]
    if skew and matrix.has(sympy.Float):
        return max(map(_largest_number, skew)) <= _ROUNDING * max(map(_largest_number, matrix))
    return all(sympy.simplify(x) == 0 for x in skew)


def _for_positive(x: Any) -> Any:
    """Return `x` as it is when its symbols are positive, as masses and lengths are."""
    return x.xreplace(
        {s: sympy.Dummy(positive=True) for s in x.free_symbols if s.is_positive is None}
    )


def _exact_modes(M: Any, K: Any) -> list[tuple[Any, Any]] | None:
    """Solve det(K − ω² M) = 0 in radicals, if no factor is of more than second degree."""
    square, has_floats = sympy.Dummy(), M.has(sympy.Float) or K.has(sympy.Float)
    pencil = (K - square * M).replace(lambda x: x.is_Float, lambda x: sympy.Rational(f"{x:.14e}"))
    modes = []
    for rows in map(sorted, pencil.connected_components()):
        block = pencil[rows, rows]
        try:
            polynomial = sympy.Poly(sympy.numer(sympy.together(determinant_of(block))), square)
        except TooLargeError:
            return None
        if polynomial.degree() < len(rows):
            raise SingularMassError("The mass matrix has no inverse there. Choose another q.")
        factors = [factor for factor, _ in polynomial.factor_list()[1]]
        if any(factor.degree() > 2 for factor in factors):
            return None
        for factor in factors:
            for root in _roots(factor):
                for vector in _null_vectors(block, factor, root):
                    shape = sympy.zeros(M.rows, 1)
                    for i, x in zip(rows, vector, strict=True):
                        shape[i] = x
                    modes.append((root, shape))
    return [(x.evalf(), u.evalf()) for x, u in modes] if has_floats else modes


def _roots(factor: Any) -> list[Any]:
    if factor.degree() == 1:
        return [sympy.factor(-factor.TC() / factor.LC())]
    a, b, c = factor.all_coeffs()
    # Both signs of the root occur, so a square may leave it whatever the sign of its base.
    number, powers = sympy.factor_list(b * b - 4 * a * c)
    outside = sympy.Mul(*(x ** (power // 2) for x, power in powers))
    root = outside * sympy.sqrt(number * sympy.Mul(*(x for x, power in powers if power % 2)))
    return [sympy.factor_terms(-b + sign * root) / sympy.factor(2 * a) for sign in (-1, 1)]


def _null_vectors(pencil: Any, factor: Any, root: Any) -> list[Any]:
    """Return the null space at one root of `factor`. Zeros are told modulo that polynomial."""

    def reduced(x: Any) -> Any:
        top, bottom = sympy.fraction(sympy.cancel(x))
        modulus = factor.as_expr()
        inverse = (
            sympy.invert(bottom, modulus, factor.gen) if bottom.has(factor.gen) else 1 / bottom
        )
        return sympy.cancel(sympy.rem(sympy.expand(top * inverse), modulus, factor.gen))

    vectors = []
    for vector in pencil.nullspace(simplify=reduced, iszerofunc=lambda x: reduced(x) == 0):
        first = next(x for x in vector if reduced(x) != 0)
        shape = [reduced(x / first).xreplace({factor.gen: root}) for x in vector]
        vectors.append([sympy.factor(x) for x in shape])
    return vectors


def _numeric_modes(M: Any, K: Any) -> list[tuple[Any, Any]]:
    from scipy.linalg import eigh

    (mass, M), (stiffness, K) = _split(M), _split(K)
    squares, shapes = eigh(np.array(K, dtype=float), _positive_definite(M))
    squares[abs(squares) < _ROUNDING * abs(squares).max()] = 0
    shapes[abs(shapes) < 1e3 * _ROUNDING * abs(shapes).max(axis=0)] = 0
    return [
        (float(square) * stiffness / mass, sympy.Matrix(shape / shape[shape != 0][0]))
        for square, shape in zip(squares, shapes.T, strict=True)
    ]


def _split(matrix: Any) -> tuple[Any, Any]:
    """Return a factor and a matrix of numbers, whose product is `matrix`."""
    first = sympy.factor_terms(next((x for x in matrix if x != 0), sympy.S.One))
    factor = (
        first.as_independent(*matrix.free_symbols, as_Add=False)[1]
        if matrix.free_symbols
        else sympy.S.One
    )
    numbers = matrix.applyfunc(lambda x: sympy.factor_terms(x) / factor)
    if names := sorted(map(str, matrix.free_symbols)) if numbers.free_symbols else []:
        shown = ", ".join(names[:8]) + (", ..." if names[8:] else "")
        raise InputError(f"These frequencies have no short closed form in {shown}. {_NUMBERS}")
    return factor, numbers


def _positive_definite(M: Any) -> Any:
    values = np.array(M, dtype=float)
    if np.linalg.eigvalsh(values)[0] <= 1e-15 * abs(values).max():
        raise SingularMassError("The mass matrix has no inverse there. Choose another q.")
    return values
