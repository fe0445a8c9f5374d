"""A robot's closed forms as plain data: derived on exact polynomials, then made readable."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from taming.algebra.exact.algebra import ExactAlgebra
from taming.algebra.exact.polynomial import Polynomial, to_float
from taming.algebra.exact.series import Folder, Series, collect
from taming.algebra.expressions import Value
from taming.algebra.scalars import GraphAlgebra, LinearForm, groups, mix
from taming.algebra.spatial import Rows
from taming.dynamics.closed_form.coordinates import Coordinates
from taming.dynamics.formulation import Formulation
from taming.dynamics.motion import EquationsOfMotion
from taming.dynamics.quantities import Quantity
from taming.errors import InputError, TooLargeError
from taming.kinematics.mechanism import Coupling, form_of_positions
from taming.model.edits import expressions
from taming.model.loops import Loop
from taming.model.pose import compose
from taming.model.robot import Robot

SeriesRows: TypeAlias = list[list[Series]]

MAX_TERMS = 250_000
_RESIDUE = 1e-14  # A rational 45°, or a DH length's square root, leaves terms smaller than this.
_PARALLEL = 1e-14


@dataclass(frozen=True)
class Derivation:
    """Derives quantities on exact polynomials, and collects their terms into readable series."""

    formulation: Formulation
    coordinates: Coordinates
    max_terms: int = MAX_TERMS

    _derived: dict[tuple[Any, ...], Rows] = field(default_factory=dict, init=False, repr=False)

    @property
    def robot(self) -> Robot:
        return self.formulation.robot

    def series(self, quantity: Quantity, *settings: Any) -> SeriesRows:
        """Return `quantity` as a matrix of series. A vector is a column, and a scalar is 1 × 1."""
        self.derive(quantity, *settings)
        return self._readable(self._derived.pop((quantity, *settings)))

    def derive(self, quantity: Quantity, *settings: Any) -> None:
        """Derive the polynomials. That is the quick part, and enough to raise `TooLargeError`."""
        if (quantity, *settings) in self._derived:
            return
        try:
            self._algebra.ring.renew()
            rows = _as_rows(self._computed(quantity, *settings))
            size = sum(len(x) for row in rows for x in row if isinstance(x, Polynomial))
            if size > self.max_terms:
                raise TooLargeError(f"it has {size:,} terms")
        except TooLargeError as error:
            raise TooLargeError(
                f"The {quantity.name.replace('_', ' ')} of {self.robot.name!r} is too large for a "
                f"closed form of at most {self.max_terms:,} terms: {error}. Lock joints with "
                "robot.with_locked(...), use compile(), which needs no closed form, or raise "
                "max_terms."
            ) from None
        self._derived[quantity, *settings] = rows

    def _computed(self, quantity: Quantity, *settings: Any) -> Any:
        qdd = [self._algebra.qdd] if "qdd" in quantity.inputs else []
        try:
            return quantity.compute(self._motion, *qdd, *settings)
        except TypeError as error:
            if not self.formulation.forces:
                raise
            raise InputError(
                f"A force element has no closed form ({error}). It may use only sums, products "
                "and whole powers, with its numbers from mechanism.algebra.scalar(...). Kernels "
                "take any function of taming.math: use compile()."
            ) from error

    def loose_folder(self, within: float) -> Folder:
        """Return a folder that sums the angles of joints whose axes are parallel `within` [rad]."""
        turns = parallel_angles(self.robot, self.coordinates.couplings, max(within, _PARALLEL))
        sums = (mix((1, form), (1, carried)) for form, carried in turns)
        return Folder(groups([*sums, *(form for form, _ in turns)]))

    def _readable(self, rows: Rows) -> SeriesRows:
        fold, terms = self._folder.fold, self._algebra.ring.terms
        # Keyed by identity, since the two triangles of M share their entries.
        folded = {id(x): fold(terms(x)) for row in rows for x in row}
        largest = max((abs(k) for entry in folded.values() for k in entry.values()), default=0)
        scale = max(to_float(largest), _usual_size(self.robot))
        series = {key: collect(entry, _RESIDUE * scale) for key, entry in folded.items()}
        return [[series[id(x)] for x in row] for row in rows]

    @cached_property
    def _algebra(self) -> ExactAlgebra:
        robot, couplings = self.robot, self.coordinates.couplings
        offsets = [offset for _, offset in couplings]
        values = [*expressions((robot.links, robot.joints, robot.loops)), *robot.gravity, *offsets]
        return ExactAlgebra(
            robot.space.nv,
            values,
            [*_angles(robot), *offsets],
            parallel_angles(robot, couplings),
            [form for form, _ in couplings],
            self.max_terms,
            [part.quaternion for part in robot.space.quaternion_joints],
        )

    @cached_property
    def _motion(self) -> EquationsOfMotion:
        formulation = replace(self.formulation, couplings=self.coordinates.couplings)
        return formulation.assemble(self._algebra)

    @cached_property
    def _folder(self) -> Folder:
        return Folder(self._algebra.runs)


def _as_rows(result: Any) -> Rows:
    entries = result if isinstance(result, list | tuple) else [result]
    return [list(x) if isinstance(x, list | tuple) else [x] for x in entries]


def _usual_size(robot: Robot) -> float:
    """Return a typical inertia, at most 1, against which rounding residue is judged."""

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
    for loop in robot.loops or ():
        if isinstance(loop, Loop):
            yield from (angle for pose in loop.at for angle in pose.rpy)


def parallel_angles(
    robot: Robot, couplings: Sequence[Coupling], within: float = _PARALLEL
) -> list[tuple[LinearForm, LinearForm]]:
    """Return, for each turning joint, its angle and the sum of the parallel ones before it."""
    generic = GraphAlgebra()  # Symbols get unrelated values, so nothing is parallel by accident.
    generic.parameters = {name: math.log(3 + i) for i, name in enumerate(robot.parameters)}
    found = []
    run_of: dict[int, tuple[np.ndarray, LinearForm]] = {}
    for i, (body, (form, _)) in enumerate(zip(robot.tree.bodies, couplings, strict=True)):
        axis, total = run_of.get(body.parent, (np.zeros(3), ()))
        axis = axis @ np.array(compose(body.path, generic).rotation, dtype=float)
        if body.whole.has_quaternion:
            axis, total = np.zeros(3), ()
        elif body.joint.turns:
            form = form_of_positions(robot, form)
            parallel = np.linalg.norm(np.cross(axis, body.joint.axis)) < within
            carried = mix((round(axis @ body.joint.axis), total)) if parallel else ()
            found.append((form, carried))
            axis, total = np.array(body.joint.axis), mix((1, form), (1, carried))
        run_of[i] = axis, total
    return found
