"""The terms of M q̈ + C q̇ + G + F = τ on one expression graph, drives included."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from taming.algebra.function import substitute
from taming.algebra.graph import Term, sign
from taming.dynamics import drives, newton_euler
from taming.dynamics.recursive.articulated import ArticulatedBodies
from taming.dynamics.recursive.segment import ancestry
from taming.dynamics.recursive.skeleton import skeleton
from taming.dynamics.solver import Factored
from taming.dynamics.strategy import DynamicsStrategy, Rows
from taming.kinematics.mechanism import Mechanism
from taming.model.robot import Robot

Solve: TypeAlias = Callable[[Sequence[Term]], list[Term]]

# A pivot this far below the inertia that it was computed from is rounding.
_SMALLEST_PIVOT = 1e-13


def elimination_order(robot: Robot) -> list[int]:
    """Return the coordinates with children before their parents, which is the guards' order."""
    place = {name: i for i, name in enumerate(robot.joint_names)}
    names = [body.joint.name for body in reversed(robot.tree.bodies)]
    return [place[name] for name in names if name in place]


class Terms:
    """What any dynamics strategy gives. Derivatives are transforms of the graph."""

    def __init__(self, mechanism: Mechanism, strategy: DynamicsStrategy) -> None:
        self.mechanism, self._rigid = mechanism, strategy

    def gravity(self) -> list[Term]:
        return self._rigid.gravity(self.mechanism)

    def mass_matrix(self) -> Rows:
        return drives.with_rotors(self.mechanism, self._rigid.mass_matrix(self.mechanism))

    def coriolis_matrix(self) -> Rows:
        return self._rigid.coriolis_matrix(self.mechanism)

    def torque(self, qdd: Sequence[Term]) -> list[Term]:
        mechanism = self.mechanism
        rigid, rotors = self._rigid.inverse(mechanism, qdd), drives.rotor_torque(mechanism, qdd)
        parts = zip(rigid, rotors, drives.passive_torque(mechanism, sign), strict=True)
        return [sum(entries) for entries in parts]

    def acceleration(self, tau: Sequence[Term], solve: Solve) -> list[Term]:
        return solve([a - b for a, b in zip(tau, self.torque([0.0] * len(tau)), strict=True)])

    def torque_derivatives(self, qdd: Sequence[Term]) -> list[Rows]:
        """Return ∂τ/∂q and ∂τ/∂q̇ at a fixed q̈."""
        algebra, n = self.mechanism.algebra, len(qdd)
        rows = algebra.jacobian(self.torque(algebra.qdd), [*algebra.q, *algebra.qd])
        flat = substitute(
            [x for row in rows for x in row], dict(zip(algebra.qdd, qdd, strict=True))
        )
        return [[flat[(2 * i + k) * n :][:n] for i in range(n)] for k in (0, 1)]

    def solver(self, columns: int) -> tuple[Solve, list[Term]]:
        """Return b ↦ M⁻¹ b, for use on about `columns` vectors, and the guards of its pivots."""
        M = self.mass_matrix()
        factored = Factored(M, elimination_order(self.mechanism.robot))
        return factored.solve, self._guards(factored.pivots, [M[k][k] for k in range(len(M))])

    def _guards(self, pivots: Sequence[Term], sizes: Sequence[Term]) -> list[Term]:
        order = elimination_order(self.mechanism.robot)
        return [pivots[k] - _SMALLEST_PIVOT * sizes[k] for k in order]


class RecursiveTerms(Terms):
    """What `NewtonEuler` gives: derivatives in quadratic time, and q̈ in linear time."""

    def torque_derivatives(self, qdd: Sequence[Term]) -> list[Rows]:
        algebra = self.mechanism.algebra
        passive = drives.passive_torque(self.mechanism, sign)
        rigid = newton_euler.torque_derivatives(self.mechanism, qdd)
        return [
            [
                [a + b for a, b in zip(*rows, strict=True)]
                for rows in zip(matrix, algebra.jacobian(passive, variables), strict=True)
            ]
            for matrix, variables in zip(rigid, (algebra.q, algebra.qd), strict=True)
        ]

    def solver(self, columns: int) -> tuple[Solve, list[Term]]:
        mechanism, order = self.mechanism, elimination_order(self.mechanism.robot)
        sizes = [0.0] * len(order)
        for body, segment in zip(mechanism.bodies, skeleton(self.mechanism), strict=True):
            for k, factor in body.form:
                sizes[k] += factor * factor * segment.heft
        one_to_one = [body.form for body in mechanism.bodies] == [((k, 1),) for k in order[::-1]]
        if not one_to_one or self._is_shallow(columns):
            factored = Factored(self.mass_matrix(), order)
            return factored.solve, self._guards(factored.pivots, sizes)
        rotors = [body.joint.drive.rotor_inertia for body in mechanism.robot.tree.bodies]
        bodies = ArticulatedBodies(
            skeleton(self.mechanism), [*map(mechanism.algebra.scalar, rotors)]
        )

        def solve(b: Sequence[Term]) -> list[Term]:
            return mechanism.generalized(bodies.solve(mechanism.joint_rates(b)))

        return solve, self._guards(mechanism.generalized(bodies.pivots), sizes)

    def _is_shallow(self, columns: int) -> bool:
        """Say whether factoring M takes fewer operations than articulated bodies do."""
        segments = skeleton(self.mechanism)
        depths = [len([*ancestry(segments, segment.parent)]) for segment in segments]
        factoring = sum(45 + 16 * d + d * d + 4 * d * columns for d in depths)
        return factoring <= sum(130 + 50 * columns for d in depths if d)
