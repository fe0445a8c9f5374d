"""A robot's equations of motion in closed form."""

from __future__ import annotations

import dataclasses
import decimal
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
import sympy

from taming.algebra.exact.rounding import Rounded, largest_coefficient, rounded
from taming.algebra.exact.sympy_form import Converter
from taming.algebra.exact.typesetting import SheetSection, entries
from taming.dynamics import quantities
from taming.dynamics.closed_form.derivation import Derivation, SeriesRows
from taming.dynamics.closed_form.hamilton import Canonical
from taming.dynamics.closed_form.manipulator_form import ManipulatorForm
from taming.dynamics.motion import EquationsOfMotion
from taming.dynamics.quantities import Quantity
from taming.dynamics.regressor import drive_terms, parameter_names, standard_parameters
from taming.kinematics.jacobians import Axes
from taming.model.robot import Robot
from taming.support.arguments import Array, non_negative

Fetch: TypeAlias = Callable[[str, Callable[[], Any]], Any]
Matrix: TypeAlias = Any  # An immutable SymPy matrix. SymPy ships no types.


def _joint_positions(motion: EquationsOfMotion) -> list[Any]:
    return list(motion.mechanism.q)


def _standard_parameters(motion: EquationsOfMotion, drives: tuple[str, ...]) -> list[Any]:
    return [*standard_parameters(motion.mechanism.robot, drives, motion.algebra).values()]


_JOINT_POSITIONS = Quantity("joint_positions", ("q",), _joint_positions)
_POSITION_RATES = Quantity(
    "position_rates", ("q", "qd"), lambda motion: motion.mechanism.tangent.rates(motion.algebra.qd)
)
_STANDARD_PARAMETERS = Quantity("standard_parameters", (), _standard_parameters)
_NEVER_ROUNDED = _JOINT_POSITIONS, _POSITION_RATES, _STANDARD_PARAMETERS, quantities.REGRESSOR
_TERMS = quantities.MASS_MATRIX, quantities.CORIOLIS_MATRIX, quantities.GRAVITY, quantities.PASSIVE
_NEARLY_PARALLEL = 0.01  # [rad]


class Equations(ManipulatorForm):
    """M(q) q̈ + C(q, q̇) q̇ + G(q) + F(q, q̇) = τ in SymPy, each part built on first use.

    Attributes:
        q: The coordinates, q1 ... qn in the order of `robot.joint_names`. A ball or a floating
            joint has a unit quaternion q_w ... q_z, after a floating joint's position p_x ... p_z.
        qd: Their rates, named qdot1 ... so that SymPy draws the dot. `qdd` is the next derivative.
            A ball or a floating joint has omega_x ... and v_x ..., as in `robot.space`.
        tau: The generalised force on each coordinate.
        tolerance: That of `rounded`. It is zero for the exact equations.
    """

    def __init__(self, derivation: Derivation, fetch: Fetch, tolerance: float = 0.0) -> None:
        derivation.robot.require_motion()
        self._derivation, self._fetch = derivation, fetch
        self.tolerance = tolerance
        self._roundings: dict[tuple[Any, ...], list[list[Rounded]]] = {}

        self.q, self.qd, self.qdd = (
            tuple(map(sympy.Symbol, derivation.coordinates.rate_names(order))) for order in range(3)
        )
        self.tau = tuple(sympy.Symbol(f"tau{i + 1}") for i in range(len(self.qd)))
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

    @cached_property
    def position_rates(self) -> Matrix:
        """The time derivative of `q`, which is `qd` itself unless there are quaternions."""
        return self._matrix(_POSITION_RATES)

    @cached_property
    def constraint(self) -> Matrix:
        """The loops' error e(q), with the rows of `Dynamics.constraint`. It must stay zero."""
        self.robot.require_loops("constraint")
        return self._matrix(quantities.CONSTRAINT)

    @cached_property
    def J(self) -> Matrix:
        """The loops' Jacobian ∂e/∂q. They add Jᵀ λ to the right-hand side, so that J q̇ = 0."""
        self.robot.require_loops("constraint Jacobian")
        return self._matrix(quantities.CONSTRAINT_JACOBIAN)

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
        # Imported here, since it loads SciPy.
        from taming.dynamics.closed_form.base_parameters import symbolic_combinations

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
        derivation = dataclasses.replace(self._derivation, coordinates=coordinates)
        return Equations(derivation, self._fetch, self.tolerance)

    def rounded(self, tolerance: float | None = None) -> Equations:
        """Return the equations without the terms whose coefficient is below `tolerance`.

        Joints that are parallel to about that tolerance fold into sums of angles. `torque_error`
        bounds the effect. The regressor and its parameters stay exact.

        Args:
            tolerance: In SI units. The default is 1e-5, or less for a robot so light that this
                would take much of its mass matrix.
        """
        tolerance = self._fine_tolerance() if tolerance is None else tolerance
        return Equations(self._derivation, self._fetch, non_negative(tolerance, "tolerance"))

    def torque_error(
        self, speed: float = 1.0, acceleration: float = 1.0, travel: float = 1.0
    ) -> Array:
        """Return the most by which rounding changes M q̈ + C q̇ + G + F, for each coordinate.

        The bound [N m or N] holds in every pose. A symbol counts as at most 1 in size.

        Args:
            speed: The largest size of each q̇. `acceleration` is that of each q̈.
            travel: The largest size of a q that is in no sine or cosine, such as a slider's.
        """
        speed = non_negative(speed, "speed")
        acceleration = non_negative(acceleration, "acceleration")
        sizes, total = {"qd": speed, "q": non_negative(travel, "travel")}, np.zeros(len(self.qd))
        factors = acceleration, speed, 1.0, 1.0
        for quantity, factor in zip(_TERMS, factors, strict=True) if self.tolerance else ():
            total += [factor * sum(x.error(sizes) for x in row) for row in self._rounded(quantity)]
        return total

    def _fine_tolerance(self) -> float:
        M = self._series(quantities.MASS_MATRIX)
        diagonal = [size for i, row in enumerate(M) if (size := largest_coefficient(row[i]))]
        bound = min(1e-5, 1e-4 * max(diagonal, default=1.0), 0.1 * min(diagonal, default=1.0))
        return float(f"1e{math.floor(math.log10(bound) + 1e-9)}")

    @property
    def header(self) -> SheetSection:
        positions = zip(self.robot.space.position_names, self.joint_positions, strict=True)
        joints = "; ".join(f"{name} is at {position}" for name, position in positions)
        notes = [f"{joints}.", "Entries that are zero are left out."]
        return SheetSection(self.robot.name, notes + self._rounding_notes())

    def _rounding_notes(self) -> list[str]:
        if not self.tolerance:
            return []
        still, moving = (_rounded_up(self.torque_error(x, x).max()) for x in (0.0, 1.0))
        ones = ["every speed and acceleration"]
        ones += ["every symbol"] if self.robot.parameters else []
        unit, joints = "N m", [body.joint for body in self.robot.tree.bodies]
        if not all(joint.turns for joint in joints):
            unit = "N m or N"
        if unit != "N m" or any(x.has(*self.q) for x in self.F):
            ones.append("every slider's or spring's position")
        notes = [
            f"Terms with a coefficient below {self.tolerance:g} are left out. The torques differ "
            f"from the exact ones by at most {still} {unit} at rest, and {moving} {unit} in "
            f"motion, with {' and '.join(ones)} up to 1 in SI units."
        ]
        exact = self._series(quantities.MASS_MATRIX)
        names = self.q if len(self.q) == len(self.qd) else self.qd
        if lost := [str(x) for i, x in enumerate(names) if exact[i][i] and self.M[i, i] == 0]:
            notes.append(f"That leaves {', '.join(lost)} with no inertia, so M has no inverse.")
        return notes

    def _require_free_coordinates(self, user: str) -> None:
        if self.robot.loops or self.robot.space.quaternion_joints:
            self.robot.require_fixed_tree(user)

    def _constraints(self) -> dict[str, SheetSection]:
        if not self.robot.loops:
            return {}
        notes = ["The loops keep e = 0, by adding transpose(J) lambda to tau."]
        rows = entries("e", self.constraint) + entries("J", self.J)
        return {"J": SheetSection("Loop constraints", notes, rows)}

    def _canonical(self) -> Canonical:
        return Canonical(
            offset=sympy.zeros(len(self.q), 1),
            potential=self.potential_energy,
            force=sympy.Matrix(self.tau) - self.G - self.F,
            inertial_force=self.C.T * sympy.Matrix(self.qd),
        )

    def _first_order(self) -> Matrix:
        return self.G + self.F  # C q̇ is of second order in the speeds.

    def _parameters(self) -> Sequence[Any]:
        return [sympy.Symbol(name) for name in self.robot.parameters]

    def _key(self, quantity: Quantity, *settings: Any) -> str:
        request = (quantity.name, *settings)
        return f"{self._derivation.coordinates.couplings} {self._derivation.max_terms} {request}"

    def _series(self, *request: Any) -> SeriesRows:
        rows: SeriesRows = self._fetch(
            self._key(*request), partial(self._derivation.series, *request)
        )
        return rows

    def _rounded(self, *request: Any) -> list[list[Rounded]]:
        if request not in self._roundings:
            folder = self._derivation.loose_folder(min(10 * self.tolerance, _NEARLY_PARALLEL))
            self._roundings[request] = _each_distinct(
                lambda series: rounded(series, folder, self.tolerance), self._series(*request)
            )
        return self._roundings[request]

    def _matrix(self, quantity: Quantity, *settings: Any) -> Matrix:
        if self.tolerance and quantity not in _NEVER_ROUNDED:
            rows = [[x.series for x in row] for row in self._rounded(quantity, *settings)]
        else:
            rows = self._series(quantity, *settings)
        converter = Converter({"q": self.q, "qd": self.qd, "qdd": self.qdd})
        return sympy.ImmutableMatrix(_each_distinct(converter.expression, rows))


def _each_distinct(function: Callable[[Any], Any], rows: list[list[Any]]) -> list[list[Any]]:
    """Apply `function` to each entry, but once to those that the two triangles of M share."""
    distinct = {id(x): x for row in rows for x in row}
    results = {key: function(x) for key, x in distinct.items()}
    return [[results[id(x)] for x in row] for row in rows]


def _rounded_up(bound: float) -> str:
    return f"{float(decimal.Context(2, decimal.ROUND_UP).create_decimal(bound)):g}"
