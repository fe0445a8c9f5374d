"""A robot's closed forms as plain data: derived on exact polynomials, then made readable."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

from taming.algebra.collecting import Series, collect
from taming.algebra.exact import ExactAlgebra
from taming.algebra.folding import Folder
from taming.algebra.parser import Value
from taming.algebra.polynomial import Polynomial
from taming.algebra.spatial import Scalar
from taming.dynamics import drives, energy
from taming.dynamics.coordinates import Coordinates
from taming.dynamics.regressor import regressor, standard_parameters
from taming.dynamics.strategy import DynamicsStrategy, Rows
from taming.errors import TooLargeError
from taming.kinematics import links
from taming.kinematics.mechanism import Mechanism, place
from taming.kinematics.runs import turns
from taming.kinematics.strategy import KinematicsStrategy
from taming.model.robot import Robot
from taming.model.values import expressions

SeriesRows: TypeAlias = list[list[Series]]

MAX_TERMS = 250_000
_RESIDUE = 1e-14  # A rational 45°, or a DH length's square root, leaves terms smaller than this.


@dataclass(frozen=True)
class Derivation:
    """`series("mass_matrix")` is the readable form of what the method `_mass_matrix` derives."""

    robot: Robot
    kinematics: KinematicsStrategy
    dynamics: DynamicsStrategy
    coordinates: Coordinates
    max_terms: int = MAX_TERMS

    _derived: dict[tuple[Any, ...], Rows] = field(default_factory=dict, init=False, repr=False)

    def series(self, quantity: str, *arguments: Any) -> SeriesRows:
        self.derive(quantity, *arguments)
        return self._readable(self._derived.pop((quantity, *arguments)))

    def derive(self, quantity: str, *arguments: Any) -> None:
        """Do the quick part, which is enough to raise `TooLargeError`."""
        if (quantity, *arguments) in self._derived:
            return
        try:
            self._algebra.ring.renew()
            rows: Rows = getattr(self, f"_{quantity}")(self._mechanism, *arguments)
            size = sum(len(x) for row in rows for x in row if isinstance(x, Polynomial))
            if size > self.max_terms:
                raise TooLargeError(f"it has {size:,} terms")
        except TooLargeError as error:
            raise TooLargeError(
                f"The {quantity.replace('_', ' ')} of {self.robot.name!r} is too large for a "
                f"closed form of at most {self.max_terms:,} terms: {error}. Lock joints with "
                "robot.with_locked(...), use compile(), which needs no closed form, or raise "
                "max_terms."
            ) from None
        self._derived[quantity, *arguments] = rows

    def _readable(self, rows: Rows) -> SeriesRows:
        fold, terms = self._folder.fold, self._algebra.ring.terms
        folded = {
            id(x): fold(terms(x)) for row in rows for x in row
        }  # M's triangles share entries.
        largest = max((abs(k) for entry in folded.values() for k in entry.values()), default=0)
        scale = max(float(largest), _usual_size(self.robot))
        series = {key: collect(entry, _RESIDUE * scale) for key, entry in folded.items()}
        return [[series[id(x)] for x in row] for row in rows]

    @cached_property
    def _algebra(self) -> ExactAlgebra:
        robot, couplings = self.robot, self.coordinates.couplings
        offsets = [offset for _, offset in couplings]
        values = [*expressions((robot.links, robot.joints)), *robot.gravity, *offsets]
        return ExactAlgebra(
            len(self.coordinates.names),
            values,
            [*_angles(robot), *offsets],
            turns(robot, couplings),
            [form for form, _ in couplings],
            self.max_terms,
        )

    @cached_property
    def _mechanism(self) -> Mechanism:
        return place(self.robot, self.kinematics, self._algebra, self.coordinates.couplings)

    @cached_property
    def _folder(self) -> Folder:
        return Folder(self._algebra.runs)

    def _mass_matrix(self, mechanism: Mechanism) -> Rows:
        return drives.with_rotors(mechanism, self.dynamics.mass_matrix(mechanism))

    def _coriolis_matrix(self, mechanism: Mechanism) -> Rows:
        return self.dynamics.coriolis_matrix(mechanism)

    def _gravity(self, mechanism: Mechanism) -> Rows:
        return _column(self.dynamics.gravity(mechanism))

    def _passive_torque(self, mechanism: Mechanism) -> Rows:
        return _column(drives.passive_torque(mechanism, self._algebra.sign))

    def _torque(self, mechanism: Mechanism) -> Rows:
        qdd = self._algebra.qdd
        parts = self.dynamics.inverse(mechanism, qdd), drives.rotor_torque(mechanism, qdd)
        passive = drives.passive_torque(mechanism, self._algebra.sign)
        return _column([sum(terms) for terms in zip(*parts, passive, strict=True)])

    def _kinetic_energy(self, mechanism: Mechanism) -> Rows:
        return [[energy.kinetic_energy(mechanism) + drives.rotor_energy(mechanism)]]

    def _potential_energy(self, mechanism: Mechanism) -> Rows:
        return [[energy.potential_energy(mechanism) + drives.spring_energy(mechanism)]]

    def _joint_positions(self, mechanism: Mechanism) -> Rows:
        position = {
            b.joint.name: at.position
            for b, at in zip(self.robot.tree.bodies, mechanism.bodies, strict=True)
        }
        return _column([position[name] for name in self.robot.joint_names])

    def _regressor(self, mechanism: Mechanism, terms: Sequence[str]) -> Rows:
        return regressor(mechanism, terms, self._algebra.sign)

    def _standard_parameters(self, mechanism: Mechanism, terms: Sequence[str]) -> Rows:
        return _column([*standard_parameters(self.robot, terms, self._algebra).values()])

    _pose = staticmethod(links.pose)
    _jacobian = staticmethod(links.jacobian)


def _column(entries: Sequence[Scalar]) -> Rows:
    return [[entry] for entry in entries]


def _usual_size(robot: Robot) -> float:
    """Return about a mass times a length squared, at most 1: a matrix may be all residue."""

    def largest(values: Iterable[Value]) -> float:
        return min(1.0, max((1.0 if isinstance(x, str) else abs(x) for x in values), default=0.0))

    inertials = [link.inertial for body in robot.tree.bodies for link in body.links]
    places = [*(x.com for x in inertials), *(joint.origin.xyz for joint in robot.joints)]
    return largest(x.mass for x in inertials) * largest(x for xyz in places for x in xyz) ** 2


def _angles(robot: Robot) -> Iterator[Value]:
    for link in robot.links:
        yield from link.inertial.rpy
    for joint in robot.joints:
        yield from joint.origin.rpy
