"""A robot's equations of motion in closed form."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from typing import Any, TypeAlias

import sympy

from taming.algebra.exact.sympy_form import Converter
from taming.algebra.exact.typesetting import MathPrinter, SheetSection, entries
from taming.dynamics import quantities
from taming.dynamics.closed_form.derivation import Derivation, SeriesRows
from taming.dynamics.motion import EquationsOfMotion
from taming.dynamics.quantities import Quantity
from taming.dynamics.regressor import drive_terms, parameter_names, standard_parameters
from taming.kinematics.jacobians import Axes
from taming.model.robot import Robot

Fetch: TypeAlias = Callable[[str, Callable[[], Any]], Any]
Matrix: TypeAlias = Any  # An immutable SymPy matrix. SymPy ships no types.


def _joint_positions(motion: EquationsOfMotion) -> list[Any]:
    robot = motion.mechanism.robot
    pairs = zip(robot.tree.bodies, motion.mechanism.bodies, strict=True)
    position = {body.joint.name: placed.position for body, placed in pairs}
    return [position[name] for name in robot.joint_names]


def _standard_parameters(motion: EquationsOfMotion, drives: tuple[str, ...]) -> list[Any]:
    return [*standard_parameters(motion.mechanism.robot, drives, motion.algebra).values()]


_JOINT_POSITIONS = Quantity("joint_positions", ("q",), _joint_positions)
_STANDARD_PARAMETERS = Quantity("standard_parameters", (), _standard_parameters)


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
        # A closed form that is too large is refused now, and not at its first use.
        for quantity in (quantities.MASS_MATRIX, quantities.CORIOLIS_MATRIX, quantities.GRAVITY):
            fetch(self._key(quantity, "fits"), partial(derivation.derive, quantity))

    @property
    def robot(self) -> Robot:
        return self._derivation.robot

    @cached_property
    def M(self) -> Matrix:
        """The mass matrix M(q), n × n."""
        return self._matrix(quantities.MASS_MATRIX)

    @cached_property
    def C(self) -> Matrix:
        """The Coriolis matrix C(q, q̇), n × n, in Christoffel form, so that Ṁ − 2C is skew."""
        return self._matrix(quantities.CORIOLIS_MATRIX)

    @cached_property
    def G(self) -> Matrix:
        """The gravity torque G(q), n × 1."""
        return self._matrix(quantities.GRAVITY)

    @cached_property
    def F(self) -> Matrix:
        """The passive torque F(q, q̇) of friction, springs and force elements, n × 1."""
        return self._matrix(quantities.PASSIVE)

    @cached_property
    def torque(self) -> Matrix:
        """The left-hand side M q̈ + C q̇ + G + F, n × 1, with its terms collected."""
        return self._matrix(quantities.INVERSE)

    @cached_property
    def kinetic_energy(self) -> Any:
        """The kinetic energy T = ½ q̇ᵀ M q̇."""
        return self._matrix(quantities.KINETIC_ENERGY)[0]

    @cached_property
    def potential_energy(self) -> Any:
        """The potential energy U(q). The weight's part is zero at the world's origin."""
        return self._matrix(quantities.POTENTIAL_ENERGY)[0]

    @cached_property
    def joint_positions(self) -> Matrix:
        """The joints' positions in terms of `q`: `q` itself, until the coordinates are changed."""
        return self._matrix(_JOINT_POSITIONS)

    def regressor(self, drives: Iterable[str] = ()) -> Matrix:
        """Return Y(q, q̇, q̈), where τ = Y θ.

        `drives` adds columns for any of "rotor_inertia", "viscous" and "coulomb".
        """
        return self._matrix(quantities.REGRESSOR, *drive_terms(drives))

    def standard_parameters(self, drives: Iterable[str] = ()) -> Matrix:
        """Return the standard inertial parameters θ, as a column in the regressor's order."""
        return self._matrix(_STANDARD_PARAMETERS, drive_terms(drives))

    def base_parameters(self, drives: Iterable[str] = ()) -> dict[str, Any]:
        """Return each base parameter by name, as a combination of the standard ones."""
        from taming.dynamics.closed_form.base_parameters import (
            symbolic_combinations,  # It loads SciPy.
        )

        terms, state = drive_terms(drives), [*self.q, *self.qd, *self.qdd]
        names = parameter_names(self.robot, terms)
        return symbolic_combinations(self.regressor(terms), state, names)

    def pose(self, link: str) -> Matrix:
        """Return the 4 × 4 pose of `link` in the world."""
        return self._matrix(quantities.POSE, link)

    def jacobian(self, link: str, axes: Axes = "world") -> Matrix:
        """Return the 6 × n geometric Jacobian J, where (ω, v) = J q̇ for the link's origin."""
        return self._matrix(quantities.JACOBIAN, link, axes)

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
        """Return the entries of M, C and G as a LaTeX document."""
        return MathPrinter(digits, (self.qdd, self.qd)).latex(sheet(self))

    def __repr__(self) -> str:
        return MathPrinter(6, (self.qdd, self.qd)).text([motion_section(self)]).rstrip()

    def _repr_latex_(self) -> str:
        lines = MathPrinter(6, (self.qdd, self.qd)).aligned(motion_section(self).equations)
        return rf"$$\begin{{aligned}}{lines}\end{{aligned}}$$"

    def _key(self, quantity: Quantity, *settings: Any) -> str:
        request = (quantity.name, *settings)
        return f"{self._derivation.coordinates.couplings} {self._derivation.max_terms} {request}"

    def _matrix(self, *request: Any) -> Matrix:
        rows: SeriesRows = self._fetch(
            self._key(*request), partial(self._derivation.series, *request)
        )
        converter = Converter({"q": self.q, "qd": self.qd, "qdd": self.qdd})
        distinct = {id(series): series for row in rows for series in row}
        built = {key: converter.expression(series) for key, series in distinct.items()}
        return sympy.ImmutableMatrix([[built[id(series)] for series in row] for row in rows])


def heading_section(eq: Equations) -> SheetSection:
    positions = zip(eq.robot.joint_names, eq.joint_positions, strict=True)
    joints = "; ".join(f"{name} is at {position}" for name, position in positions)
    return SheetSection(eq.robot.name, [f"{joints}.", "Entries that are zero are left out."])


def term_sections(eq: Equations) -> dict[str, SheetSection]:
    sections = {
        "M": SheetSection(
            "Mass matrix, which is symmetric", (), entries("M", eq.M, symmetric=True)
        ),
        "C": SheetSection("Coriolis matrix", (), entries("C", eq.C)),
        "G": SheetSection("Gravity torque", (), entries("G", eq.G)),
    }
    if any(eq.F):
        sections["F"] = SheetSection("Friction and springs", (), entries("F", eq.F))
    return sections


def motion_section(eq: Equations) -> SheetSection:
    return SheetSection("Equations of motion", (), [*zip(eq.tau, eq.torque, strict=True)])


def sheet(eq: Equations) -> list[SheetSection]:
    """Return the sections to print. The whole equations are included only where they are short."""
    return [
        heading_section(eq),
        *term_sections(eq).values(),
        *([motion_section(eq)] if len(eq.q) <= 3 else []),
    ]
