"""A robot's equations of motion in closed form."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from typing import Any, TypeAlias

import sympy

from taming.algebra.sympy_form import Converter
from taming.algebra.typesetting import MathPrinter
from taming.dynamics.derivation import Derivation, SeriesRows
from taming.dynamics.regressor import drive_terms, parameter_names
from taming.dynamics.sheet import motion, sheet
from taming.kinematics.links import Axes
from taming.model.robot import Robot

Fetch: TypeAlias = Callable[[str, Callable[[], Any]], Any]
Matrix: TypeAlias = Any  # An immutable SymPy matrix. SymPy ships no types.


class Equations:
    """M(q) q̈ + C(q, q̇) q̇ + G(q) + F(q, q̇) = τ in SymPy, each part built on first use.

    Attributes:
        q: The coordinates, q1 ... qn in the order of `robot.joint_names`.
        qd: Their rates, named qdot1 ... so that SymPy draws the dot. `qdd` is the next derivative.
        tau: The generalised force on each coordinate.
    """

    def __init__(self, derivation: Derivation, fetch: Fetch) -> None:
        derivation.robot.require_motion()
        self._derivation, self._fetch = derivation, fetch

        self.q, self.qd, self.qdd = (
            tuple(map(sympy.Symbol, derivation.coordinates.rate_names(order))) for order in range(3)
        )
        self.tau = tuple(sympy.Symbol(f"tau{i + 1}") for i in range(len(self.q)))
        for quantity in ("mass_matrix", "coriolis_matrix", "gravity"):  # Refuse now, if too large.
            fetch(self._key(quantity, "fits"), partial(derivation.derive, quantity))

    @property
    def robot(self) -> Robot:
        return self._derivation.robot

    @cached_property
    def M(self) -> Matrix:
        """The mass matrix."""
        return self._matrix("mass_matrix")

    @cached_property
    def C(self) -> Matrix:
        """The Coriolis matrix in Christoffel form, so that Ṁ − 2C is skew."""
        return self._matrix("coriolis_matrix")

    @cached_property
    def G(self) -> Matrix:
        """The gravity torque, as a column."""
        return self._matrix("gravity")

    @cached_property
    def F(self) -> Matrix:
        """The torque that friction and springs take, as a column. Without drives it is zero."""
        return self._matrix("passive_torque")

    @cached_property
    def torque(self) -> Matrix:
        """The whole left-hand side, as a column with its terms collected."""
        return self._matrix("torque")

    @cached_property
    def kinetic_energy(self) -> Any:
        return self._matrix("kinetic_energy")[0]

    @cached_property
    def potential_energy(self) -> Any:
        """That of the moving bodies' weight, zero at the world's origin, and of any springs."""
        return self._matrix("potential_energy")[0]

    @cached_property
    def joint_positions(self) -> Matrix:
        """The joints' positions in terms of `q`: `q` itself, until the coordinates are changed."""
        return self._matrix("joint_positions")

    def regressor(self, drives: Iterable[str] = ()) -> Matrix:
        """Return Y(q, q̇, q̈), where τ = Y θ.

        `drives` adds columns for any of "rotor_inertia", "viscous" and "coulomb".
        """
        return self._matrix("regressor", drive_terms(drives))

    def standard_parameters(self, drives: Iterable[str] = ()) -> Matrix:
        """Return θ, as a column."""
        return self._matrix("standard_parameters", drive_terms(drives))

    def base_parameters(self, drives: Iterable[str] = ()) -> dict[str, Any]:
        """Return each base parameter by name, as a combination of the standard ones."""
        from taming.dynamics.base_symbolic import symbolic_combinations  # It loads SciPy.

        terms, state = drive_terms(drives), [*self.q, *self.qd, *self.qdd]
        names = parameter_names(self.robot, terms)
        return symbolic_combinations(self.regressor(terms), state, names)

    def pose(self, link: str) -> Matrix:
        """Return the 4 × 4 pose of `link` in the world."""
        return self._matrix("pose", link)

    def jacobian(self, link: str, axes: Axes = "world") -> Matrix:
        """Return the 6 × n matrix from q̇ to the link's ω, then the velocity of its origin."""
        return self._matrix("jacobian", link, axes)

    def in_coordinates(
        self, definitions: Mapping[Any, Any] | None = None, /, **named: Any
    ) -> Equations:
        """Return the equations after a linear change of coordinates.

        Give the new coordinates in terms of the old, as in `theta1="q1", theta2="q1 + q2"`, or the
        old in terms of the new. The forces change with them, so that the power τ · q̇ stays.
        """
        given = {**(definitions or {}), **named}
        coordinates = self._derivation.coordinates.changed(given, self.robot.parameters)
        return Equations(
            dataclasses.replace(self._derivation, coordinates=coordinates), self._fetch
        )

    def text(self, digits: int = 6) -> str:
        """Return the entries of M, C and G, one to a line, with `digits` significant digits."""
        return MathPrinter(digits, (self.qdd, self.qd)).text(sheet(self))

    def latex(self, digits: int = 6) -> str:
        """Return the same as a LaTeX document."""
        return MathPrinter(digits, (self.qdd, self.qd)).latex(sheet(self))

    def __repr__(self) -> str:
        return MathPrinter(6, (self.qdd, self.qd)).text([motion(self)]).rstrip()

    def _repr_latex_(self) -> str:
        lines = MathPrinter(6, (self.qdd, self.qd)).aligned(motion(self).equations)
        return rf"$$\begin{{aligned}}{lines}\end{{aligned}}$$"

    def _key(self, *request: Any) -> str:
        return f"{self._derivation.coordinates.couplings} {self._derivation.max_terms} {request}"

    def _matrix(self, *request: Any) -> Matrix:
        rows: SeriesRows = self._fetch(
            self._key(*request), partial(self._derivation.series, *request)
        )
        converter = Converter({"q": self.q, "qd": self.qd, "qdd": self.qdd})
        distinct = {id(series): series for row in rows for series in row}
        built = {key: converter.expression(series) for key, series in distinct.items()}
        return sympy.ImmutableMatrix([[built[id(series)] for series in row] for row in rows])
