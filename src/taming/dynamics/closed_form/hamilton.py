"""The Legendre transform of a Lagrangian that is quadratic in the velocities, in SymPy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import sympy

from taming.algebra.exact.matrices import inverse_parts, slopes
from taming.algebra.exact.tidying import tidy
from taming.algebra.exact.typesetting import SheetSection, Typeset
from taming.errors import TooLargeError


class Canonical(NamedTuple):
    """The parts, other than M, of L = ½ q̇ᵀ M q̇ + b · q̇ − V and of its forces.

    Attributes:
        offset: b, the momenta at rest.
        potential: V.
        force: −∂V/∂q, plus the forces that have no potential.
        inertial_force: ∂(L + V)/∂q, in terms of q̇.
    """

    offset: Any
    potential: Any
    force: Any
    inertial_force: Any


@dataclass(frozen=True, repr=False)
class HamiltonEquations(Typeset):
    """q̇ = ∂H/∂p and ṗ = −∂H/∂q + Q, where Q holds τ and the forces that have no potential.

    Attributes:
        p: The momenta's symbols: the coordinate x has `p_x`.
        momenta: Their definition, as a column in terms of q and q̇.
        H: The Hamiltonian.
        rates: The rate of each coordinate and then of each momentum, by its symbol.
    """

    p: tuple[Any, ...]
    momenta: Any
    H: Any
    rates: dict[Any, Any]

    @classmethod
    def of(
        cls,
        q: Sequence[Any],
        qd: Sequence[Any],
        p: Sequence[Any],
        M: Any,
        parts: Canonical,
        solved: bool,
    ) -> Self:
        v = sympy.Matrix(qd)
        momenta = sympy.ImmutableMatrix(M * v + parts.offset)
        if solved:
            v, kinetic, inertial_force = _solved(M, sympy.Matrix(p) - parts.offset, q)
            force = parts.force.xreplace(dict(zip(qd, v, strict=True)))
        else:
            kinetic, inertial_force, force = (v.T * M * v)[0] / 2, parts.inertial_force, parts.force
        rates = dict(zip([*q, *p], [*v, *(inertial_force + force)], strict=True))
        return cls(tuple(p), momenta, kinetic + parts.potential, rates)

    def _sheet(self) -> list[SheetSection]:
        rates = [(sympy.Symbol(f"{x}_dot"), rate) for x, rate in self.rates.items()]
        rates = rates if self.H.has(*self.p) else rates[len(self.p) :]  # Unsolved, q̇ is itself.
        return [
            SheetSection("Momenta", (), [*zip(self.p, self.momenta, strict=True)]),
            SheetSection("Hamiltonian", (), [(sympy.Symbol("H"), self.H)]),
            SheetSection("Hamilton's equations", (), rates),
        ]


def _solved(M: Any, u: Any, q: Sequence[Any]) -> tuple[Any, Any, Any]:
    """Return q̇ = M⁻¹ u, the kinetic energy T = ½ u · q̇, and −∂T/∂q."""
    try:
        blocks = inverse_parts(M)
    except TooLargeError as error:
        raise TooLargeError(f"{error} Ask for hamilton(solved=False), which needs none.") from None
    v, kinetic, force = sympy.zeros(len(q), 1), sympy.S.Zero, sympy.zeros(len(q), 1)
    for rows, adjugate, determinant in blocks:
        own = u[rows, :]
        for i, top in zip(rows, adjugate * own, strict=True):
            v[i] = sympy.factor_terms(tidy(top)) / determinant
        square = tidy((own.T * adjugate * own)[0])
        kinetic += square / (2 * determinant)
        pairs = zip(slopes([square], q), slopes([determinant], q), strict=True)
        force += sympy.Matrix(
            [square * tidy(b) / (2 * determinant**2) - tidy(a / 2) / determinant for a, b in pairs]
        )
    return v, kinetic, force
