"""The equations of a user's Lagrangian, with every parameter kept as a symbol."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import sympy
from sympy.core.function import AppliedUndef

from taming.algebra.exact.matrices import slopes
from taming.algebra.exact.sympy_form import to_sympy
from taming.algebra.exact.tidying import tidy
from taming.algebra.exact.typesetting import SheetSection, entries
from taming.dynamics.closed_form.hamilton import Canonical
from taming.dynamics.closed_form.manipulator_form import (
    ManipulatorForm,
    motion_section,
    term_sections,
)
from taming.errors import InputError
from taming.systems.builders.mechanics import Names
from taming.systems.formula import name_of


class LagrangianEquations(ManipulatorForm):
    """d/dt ∂L/∂q̇ − ∂L/∂q = forces, as M q̈ + C q̇ + G + F = 0 in SymPy.

    Attributes:
        L: The Lagrangian. Your own symbols stay, and a function of time becomes a plain symbol.
        q: The coordinates. `qd` has their rates, such as `x_dot`, and `qdd` the next: `x_ddot`.
        F: Minus the `forces`, n × 1.
        tau: Zeros, since the forces are all in F.
    """

    def __init__(self, lagrangian: Any, forces: Sequence[Any] | None, names: Names) -> None:
        given = [_plain(x) for x in (lagrangian, *(forces or [0] * len(names.coordinates)))]
        # Symbols are matched by name. One that carries assumptions stands for its namesakes.
        found = sorted(sympy.Tuple(*given).free_symbols, key=lambda x: len(x.assumptions0))
        self._named = {x.name: x for x in found}
        self.L, *applied = (x.xreplace({y: self._named[y.name] for y in found}) for x in given)
        self.F = -sympy.ImmutableMatrix(applied)
        accelerations = [f"{name}_ddot" for name in names.coordinates]
        if taken := self._named.keys() & accelerations:
            raise InputError(f"{min(taken)} is the name of an acceleration. Rename that symbol.")
        self.q, self.qd, self.qdd, (self._t,) = (
            tuple(self._named.get(name) or sympy.Symbol(name) for name in group)
            for group in (names.coordinates, names.velocities, accelerations, "t")
        )
        self.tau = (sympy.S.Zero,) * len(self.q)

    @property
    def header(self) -> SheetSection:
        notes = ["M q'' + C q' + G + F = 0.", "Entries that are zero are left out."]
        return SheetSection("Lagrangian", notes, [(sympy.Symbol("L"), self.L)])

    @cached_property
    def M(self) -> Any:
        """The mass matrix ∂²L/∂q̇², n × n."""
        return _tidied(slopes(self._momenta, self.qd))

    @cached_property
    def C(self) -> Any:
        """The Coriolis matrix in Christoffel form, n × n, plus any gyroscopic terms and ∂M/∂t."""
        self._require_quadratic("Coriolis matrix")
        J = slopes(self.M * sympy.Matrix(self.qd), self.q)
        rate = slopes(self.M, [*self.q, self._t]) * sympy.Matrix([*self.qd, 1])
        aging, curl = slopes(self.M, [self._t]), slopes(self._offset, self.q)
        christoffel = ((rate + aging).reshape(*J.shape) + J - J.T) / 2
        return _tidied(christoffel + curl - curl.T)

    @cached_property
    def G(self) -> Any:
        """The force of the potential, n × 1: what the left-hand side is at rest, without F."""
        return _tidied(slopes([self.potential_energy], self.q).T + slopes(self._offset, [self._t]))

    @cached_property
    def torque(self) -> Any:
        """The left-hand side M q̈ + C q̇ + G + F, n × 1."""
        return sympy.ImmutableMatrix(self.M * sympy.Matrix(self.qdd) + self._first_order())

    @cached_property
    def potential_energy(self) -> Any:
        """U, which is −L at rest."""
        return tidy(-self._at_rest(self.L))

    @cached_property
    def kinetic_energy(self) -> Any:
        """T, such that T + U is the energy q̇ · ∂L/∂q̇ − L. As a rule it is ½ q̇ᵀ M q̇."""
        return tidy(self._momenta.dot(self.qd) - self.L + self._at_rest(self.L))

    @cached_property
    def _momenta(self) -> Any:
        return slopes([self.L], self.qd).T

    @cached_property
    def _offset(self) -> Any:
        return _tidied(self._at_rest(self._momenta))

    def _at_rest(self, x: Any) -> Any:
        return x.xreplace(dict.fromkeys(self.qd, sympy.S.Zero))

    def _require_quadratic(self, what: str) -> None:
        if not self._is_quadratic:
            raise InputError(
                f"This Lagrangian is not quadratic in the velocities, so it has no {what} in "
                "closed form. `torque` has its equations of motion."
            )

    @cached_property
    def _is_quadratic(self) -> bool:
        rest = self._momenta - self.M * sympy.Matrix(self.qd)
        return not self.M.has(*self.qd) and not any(
            x.has(*self.qd) for x in rest.atoms(sympy.Function)
        )

    def _canonical(self) -> Canonical:
        self._require_quadratic("Hamiltonian")
        pull = _tidied(-slopes([self.potential_energy], self.q).T)
        inertial = _tidied(slopes([self.L - self._at_rest(self.L)], self.q).T)
        return Canonical(self._offset, self.potential_energy, pull - self.F, inertial)

    def _first_order(self) -> Any:
        drift = slopes(self._momenta, [*self.q, self._t]) * sympy.Matrix([*self.qd, 1])
        return _tidied(drift - slopes([self.L], self.q).T) + self.F

    def _parameters(self) -> Sequence[Any]:
        return [x for x in self._named.values() if x not in (*self.q, *self.qd)]

    def _sheet(self) -> list[SheetSection]:
        if not self._is_quadratic:
            mass = SheetSection("Mass matrix", (), entries("M", self.M, symmetric=True))
            return [self.header, mass, motion_section(self)]
        titles = {"G": "Forces of the potential", "F": "Applied forces, negated"}
        terms = [
            x._replace(title=titles.get(key, x.title)) for key, x in term_sections(self).items()
        ]
        return [self.header, *terms, motion_section(self)]


def _plain(expression: Any) -> Any:
    """Return text or SymPy in plain symbols: x(t) becomes x, and its derivative x_dot."""
    if isinstance(expression, str | float):
        return to_sympy(expression, fractions=True)
    x = sympy.sympify(expression, strict=True).doit()
    return x.xreplace(
        {y: sympy.Symbol(name_of(y)) for y in x.atoms(sympy.Derivative, AppliedUndef)}
    )


def _tidied(matrix: Any) -> Any:
    return sympy.ImmutableMatrix(matrix).applyfunc(tidy)
