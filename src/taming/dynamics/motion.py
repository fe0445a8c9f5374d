"""The one assembly of M(q) q̈ + C(q, q̇) q̇ + G(q) + F(q, q̇) = τ, for closed forms and kernels."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from taming.algebra.graph import Node, Term
from taming.algebra.graph.function import substitute_terms
from taming.algebra.spatial import (
    Inertia,
    Rows,
    Scalar,
    Spatial,
    diagonal,
    matrix_sum,
    times_vector,
    vector_difference,
    vector_sum,
)
from taming.dynamics.constraints import Constraints, Solve
from taming.dynamics.forces import (
    ForceElement,
    JointFriction,
    JointSprings,
    drive_values,
    rotor_coriolis,
    rotor_energy,
    rotor_torque,
)
from taming.dynamics.recursive.aba import ArticulatedBodies
from taming.dynamics.recursive.ltdl import LTDL
from taming.dynamics.recursive.sparse_frames import segments_of
from taming.dynamics.regressor import UNIT_INERTIAS, drive_columns, rigid_columns
from taming.dynamics.strategies import DynamicsStrategy, Lagrangian, NewtonEuler, torque_derivatives
from taming.dynamics.wrenches import LinkWrenches
from taming.errors import ModelWarning
from taming.kinematics.mechanism import Mechanism
from taming.model.robot import Robot
from taming.model.tree import ancestry

# Relative to the inertia that it came from, a pivot below this is rounding error.
_SMALLEST_PIVOT = {"float64": 1e-13, "float32": 2e-6}


class Guarded(NamedTuple):
    """A traced result, with the guards and the iteration of its `Function`."""

    value: Any
    guards: Sequence[Term]
    unknowns: Sequence[Node] = ()
    updates: Sequence[Term] = ()
    iterations: int = 0


def elimination_order(robot: Robot) -> list[int]:
    """Return the coordinates with children before their parents, which is the guards' order."""
    place = {name: i for i, name in enumerate(robot.space.velocity_names)}
    names = [body.joint.name for body in reversed(robot.tree.bodies)]
    return [place[name] for name in names if name in place]


class EquationsOfMotion:
    """The sum of a strategy's rigid-body terms, the drives and the force elements.

    Every term is in the scalars of `mechanism.algebra`. Those that need M⁻¹ divide, so they can
    only be traced on the expression graph.
    """

    def __init__(
        self,
        mechanism: Mechanism,
        strategy: DynamicsStrategy,
        forces: Sequence[ForceElement] = (),
        dtype: str = "float64",
    ) -> None:
        self.dtype = dtype
        self.mechanism, self.algebra = mechanism, mechanism.algebra
        self._strategy, self._own_forces = strategy, forces
        drives = [body.joint.drive for body in mechanism.robot.tree.bodies]
        self._forces = list(forces)
        if any(drive.stiffness for drive in drives):
            self._forces.append(JointSprings())
        if any(drive.viscous or drive.coulomb for drive in drives):
            self._forces.append(JointFriction())
        # A subclass keeps the fast algorithms for as long as it leaves these two methods alone.
        self._is_recursive = _is_one_of(strategy.inverse, NewtonEuler.inverse) and _is_one_of(
            strategy.mass_matrix, NewtonEuler.mass_matrix
        )

    def without_friction(self) -> "EquationsOfMotion":
        """Return the equations without the joints' friction, for an implicit step."""
        other = EquationsOfMotion(self.mechanism, self._strategy, self._own_forces, self.dtype)
        other._forces = [x for x in other._forces if not isinstance(x, JointFriction)]
        return other

    # The terms

    def mass_matrix(self) -> Rows:
        """Return M, of the rigid bodies and the rotors."""
        M = self._strategy.mass_matrix(self.mechanism)
        if not any(body.joint.drive.rotor_inertia for body in self.mechanism.robot.tree.bodies):
            return M
        return matrix_sum(M, self.mechanism.generalized_matrix(diagonal(self._rotors())))

    def coriolis_matrix(self) -> Rows:
        """Return C, in Christoffel form."""
        C, bodies = self._strategy.coriolis_matrix(self.mechanism), self.mechanism.robot.tree.bodies
        if not any(x.whole.has_quaternion and x.whole.drive.rotor_inertia for x in bodies):
            return C
        columns = [rotor_coriolis(self.mechanism, unit) for unit in diagonal([1] * len(C))]
        return matrix_sum(C, [*zip(*columns, strict=True)])

    def gravity(self) -> list[Scalar]:
        """Return G: the weight of the rigid bodies, and of the force elements that are weights."""
        weights = [self._conservative(x, self.mechanism) for x in self._forces if x.is_weight]
        return vector_sum(self._strategy.gravity(self.mechanism), *weights)

    def passive(self) -> list[Scalar]:
        """Return F: the torque that balances friction, springs and the other force elements."""
        springs = [self._conservative(x, self.mechanism) for x in self._forces if not x.is_weight]
        return vector_sum([-x for x in self.nonconservative()], *springs)

    def nonconservative(self) -> list[Scalar]:
        """Return the generalized forces that act on the mechanism and have no potential."""
        forces = (self._generalized(element, self.mechanism) for element in self._forces)
        return vector_sum([0] * len(self.algebra.qd), *forces)

    def torque(self, qdd: Sequence[Scalar]) -> list[Scalar]:
        """Return τ = M q̈ + C q̇ + G + F, which is inverse dynamics."""
        rigid = self._strategy.inverse(self.mechanism, qdd)
        return vector_sum(rigid, rotor_torque(self.mechanism, qdd), self._beyond_bodies())

    def bias(self) -> list[Scalar]:
        """Return C q̇ + G + F, the torque at zero acceleration."""
        return self.torque([0] * len(self.algebra.qd))

    def kinetic_energy(self) -> Scalar:
        """Return ½ q̇ᵀ M q̇."""
        if _is_one_of(self._strategy.mass_matrix, NewtonEuler.mass_matrix, Lagrangian.mass_matrix):
            return self.mechanism.kinetic_energy() + rotor_energy(self.mechanism)
        qd = self.algebra.qd
        momenta = times_vector(self.mass_matrix(), qd)
        return self.algebra.scalar(0.5) * sum(p * v for p, v in zip(momenta, qd, strict=True))

    def potential_energy(self) -> Scalar:
        """Return U, whose gradient is G plus the torque of the springs."""
        elements = sum(self._scalar(element.potential(self.mechanism)) for element in self._forces)
        weight = self.mechanism.potential_energy()
        if _is_one_of(self._strategy.gravity, NewtonEuler.gravity, Lagrangian.gravity):
            return weight + elements
        # A strategy states only its gravity torque, so its departure from the usual is integrated.
        own, usual = self._strategy.gravity(self.mechanism), NewtonEuler().gravity(self.mechanism)
        is_flat = not self.mechanism.robot.space.quaternion_joints
        departure = self.algebra.potential(vector_difference(own, usual)) if is_flat else None
        if departure is None:
            warnings.warn(
                f"No potential energy was found for the gravity torque of "
                f"{type(self._strategy).__name__}, so this is that of the links' weight alone. "
                "State the force as a ForceElement, for WorkflowFacade(robot, forces=[...]).",
                ModelWarning,
                stacklevel=2,
            )
            return weight + elements
        return weight + departure + elements

    def regressor(self, drives: Sequence[str]) -> Rows:
        """Return Y, where Y θ is the part of τ that is linear in the standard parameters θ."""
        mechanism = self.mechanism
        if _is_one_of(self._strategy.inverse, NewtonEuler.inverse, Lagrangian.inverse):
            columns = rigid_columns(mechanism)
        else:
            columns = self._by_parameter(lambda x: self._strategy.inverse(x, self.algebra.qdd))
        if forces := self._own_forces:
            columns = matrix_sum(columns, self._by_parameter(lambda x: self._balance(forces, x)))
        return [list(row) for row in zip(*columns, *drive_columns(mechanism, drives), strict=True)]

    # What only the expression graph can compute

    def acceleration(self, tau: Sequence[Term]) -> Guarded:
        """Return q̈ = M⁻¹ (τ + Jᵀ λ − C q̇ − G − F), which is forward dynamics."""
        (qdd, _), guards, *_ = self.acceleration_and_multipliers(tau)
        return Guarded(qdd, guards)

    def acceleration_and_multipliers(self, tau: Sequence[Term]) -> Guarded:
        """Return q̈, and the multipliers λ of the loops."""
        loops, guards = self.constraints(columns=1)
        return Guarded(
            loops.constrained(loops.solve_tree(vector_difference(tau, self.bias()))), guards
        )

    def constraints(
        self, columns: int, added: Sequence[Term] | None = None
    ) -> tuple[Constraints, list[Term]]:
        """Return the loops with a `solver` for that many other columns, and its guards."""
        rows = sum(loop.rows for loop in self.mechanism.robot.loops or ())
        solve, guards = self.solver(columns + rows, added)
        return Constraints(self.mechanism, solve, self.dtype), guards

    def applied_wrenches(self) -> list[Spatial]:
        """Return the external wrench on each body, in its frame."""
        given = (x for x in self._forces if isinstance(x, LinkWrenches))
        return next(given, LinkWrenches({})).on_bodies(self.mechanism)

    def inverse_mass_matrix(self) -> Guarded:
        """Return M⁻¹."""
        solve, guards = self.solver(columns=len(self.algebra.qd) // 2)
        return Guarded(self._inverted(solve), guards)

    def torque_derivatives(self, qdd: Sequence[Term]) -> list[Rows]:
        """Return ∂τ/∂q and ∂τ/∂q̇ at a fixed q̈."""
        algebra, tangent = self.algebra, self.mechanism.tangent
        if self._is_recursive:
            elements = self._beyond_bodies()
            by_q, by_qd = torque_derivatives(self.mechanism, qdd)
            return [
                matrix_sum(by_q, tangent.jacobian(elements)),
                matrix_sum(by_qd, algebra.jacobian(elements, algebra.qd)),
            ]
        tau = self.torque(algebra.qdd)
        both = np.array([tangent.jacobian(tau), algebra.jacobian(tau, algebra.qd)], dtype=object)
        flat = substitute_terms([*both.flat], dict(zip(algebra.qdd, qdd, strict=True)))
        return [matrix.tolist() for matrix in np.array(flat, dtype=object).reshape(both.shape)]

    def torque_by_parameters(self, qdd: Sequence[Term]) -> Rows:
        """Return ∂τ/∂p as a row for each of the robot's symbols."""
        symbols = [self.algebra.scalar(name) for name in self.mechanism.robot.parameters]
        columns = self.algebra.jacobian(self.torque(qdd), symbols)
        return [list(row) for row in zip(*columns, strict=True)]

    def acceleration_derivatives(self, tau: Sequence[Term]) -> Guarded:
        """Return ∂q̈/∂q, ∂q̈/∂q̇ and ∂q̈/∂τ = M⁻¹. The first two are −M⁻¹ times those of τ."""
        if self.mechanism.robot.loops:
            qdd, pivots, *_ = self.acceleration(tau)
            by_others = [self.algebra.jacobian(qdd, x) for x in (self.algebra.qd, tau)]
            return Guarded([self.mechanism.tangent.jacobian(qdd), *by_others], pivots)
        solve, guards = self.solver(columns=2 * len(tau))
        matrices: list[Any] = []
        for matrix in self.torque_derivatives(solve(vector_difference(tau, self.bias()))):
            columns = [solve([-x for x in column]) for column in zip(*matrix, strict=True)]
            matrices.append([*zip(*columns, strict=True)])
        return Guarded([*matrices, self._inverted(solve)], guards)

    def solver(self, columns: int, added: Sequence[Term] | None = None) -> tuple[Solve, list[Term]]:
        """Return b ↦ (M + diag(added))⁻¹ b and the guards of its pivots.

        The number of `columns` that it will be used on decides between factoring M and the
        articulated-body algorithm.
        """
        mechanism, order = self.mechanism, elimination_order(self.mechanism.robot)
        added = [0] * len(order) if added is None else added
        # Articulated bodies need each body's joint to be one coordinate, with no mimic.
        one_to_one = [body.form for body in mechanism.bodies] == [((k, 1),) for k in order[::-1]]
        if not self._is_recursive or not one_to_one or self._is_shallow(columns):
            factors, guards = self.factored(matrix_sum(self.mass_matrix(), diagonal(added)))
            return factors.solve, guards
        rotors = vector_sum(self._rotors(), mechanism.joint_rates(added))
        bodies = ArticulatedBodies(segments_of(mechanism), rotors)

        def solve(b: Sequence[Term]) -> list[Term]:
            return mechanism.generalized(bodies.solve(mechanism.joint_rates(b)))

        return solve, self._guards(mechanism.generalized(bodies.pivots), self._inertia_scales())

    def factored(self, H: Rows) -> tuple[LTDL, list[Term]]:
        """Return the factors of a matrix as sparse as M, and the guards of their pivots."""
        factors = LTDL(H, elimination_order(self.mechanism.robot))
        scales = self._inertia_scales() if self._is_recursive else [x[i] for i, x in enumerate(H)]
        return factors, self._guards(factors.pivots, scales)

    def _beyond_bodies(self) -> list[Scalar]:
        """Return the part of the bias that is not the rigid bodies'."""
        elements = self._balance(self._forces, self.mechanism)
        return vector_sum(elements, rotor_coriolis(self.mechanism, self.algebra.qd))

    def _rotors(self) -> list[Scalar]:
        return drive_values(self.mechanism, "rotor_inertia")

    def _conservative(self, element: ForceElement, mechanism: Mechanism) -> list[Scalar]:
        return mechanism.tangent.gradient(self._scalar(element.potential(mechanism)))

    def _generalized(self, element: ForceElement, mechanism: Mechanism) -> list[Scalar]:
        return mechanism.from_joints([self._scalar(x) for x in element.generalized(mechanism)])

    def _scalar(self, value: Scalar) -> Scalar:
        """Return a user's plain number as one of the algebra's, and a symbol as it is."""
        return self.algebra.scalar(float(value)) if isinstance(value, float | np.number) else value

    def _balance(self, elements: Sequence[ForceElement], mechanism: Mechanism) -> list[Scalar]:
        """Return the torque that cancels `elements`."""
        torques = (
            vector_difference(self._conservative(x, mechanism), self._generalized(x, mechanism))
            for x in elements
        )
        return vector_sum([0] * len(self.algebra.qd), *torques)

    def _by_parameter(self, torque: Callable[[Mechanism], list[Scalar]]) -> Rows:
        """Return the factor of each inertial parameter in a torque that is affine in them."""
        massless = [Inertia()] * len(self.mechanism.bodies)
        offset = torque(self.mechanism.with_inertias(massless))
        units = (
            [*massless[:i], unit, *massless[i + 1 :]]
            for i in range(len(massless))
            for unit in UNIT_INERTIAS
        )
        return [vector_difference(torque(self.mechanism.with_inertias(x)), offset) for x in units]

    def _inertia_scales(self) -> list[float]:
        scales = [0.0] * len(self.algebra.qd)
        for body, segment in zip(self.mechanism.bodies, segments_of(self.mechanism), strict=True):
            for k, ratio in body.form:
                scales[k] += ratio * ratio * segment.inertia_scale
        return scales

    def _guards(self, pivots: Sequence[Term], scales: Sequence[Term]) -> list[Term]:
        order = elimination_order(self.mechanism.robot)
        return [pivots[k] - _SMALLEST_PIVOT[self.dtype] * scales[k] for k in order]

    def _is_shallow(self, columns: int) -> bool:
        """Return whether factoring M takes fewer operations than articulated bodies do."""
        bodies = self.mechanism.bodies
        depths = [len([*ancestry(bodies, body.parent)]) for body in bodies]
        factoring = sum(45 + 16 * d + d * d + 4 * d * columns for d in depths)
        return factoring <= sum(130 + 50 * columns for d in depths if d)

    def _inverted(self, solve: Solve) -> Rows:
        """Return M⁻¹, with each entry taken from the column in which it is computed first."""
        order = elimination_order(self.mechanism.robot)
        columns = {k: solve([float(i == k) for i in range(len(order))]) for k in order}
        rank, joints = {k: place for place, k in enumerate(order)}, range(len(order))
        return [
            [columns[i][j] if rank[i] < rank[j] else columns[j][i] for j in joints] for i in joints
        ]


def _is_one_of(method: object, *functions: object) -> bool:
    """Return whether a strategy's bound `method` is one of ours, and not a user's override."""
    return getattr(method, "__func__", None) in functions
