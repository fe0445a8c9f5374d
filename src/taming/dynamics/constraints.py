"""The forces that keep loops closed: M q̈ + C q̇ + G + F = τ + Jᵀ λ, with J q̈ + J̇ q̇ = 0.

The multipliers λ come from J M⁻¹ Jᵀ. Redundant constraints make that matrix singular, so it is
factored with a little added to its diagonal, and a few refinements take that addition out again.
This is the proximal method of Carpentier, Budhiraja and Mansard (RSS 2021).
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias

from taming.algebra.graph import Term, is_constant
from taming.algebra.spatial import (
    ZERO,
    Rows,
    Spatial,
    Transform,
    apply,
    diagonal,
    matrix_sum,
    mirrored,
    times_vector,
    transpose,
    vector_difference,
    vector_sum,
)
from taming.dynamics.recursive.ltdl import LTDL
from taming.kinematics.closure import loop_errors, relative_pose
from taming.kinematics.mechanism import Mechanism
from taming.model.loops import Loop, row_slices
from taming.model.tree import BASE

Solve: TypeAlias = Callable[[Sequence[Term]], list[Term]]

_RIDGE = {"float64": 1e-9, "float32": 1e-5}  # Relative to the diagonal.
_REFINEMENTS = 3


class SemidefiniteSolver:
    """Solves A x = b for a positive semidefinite A, with the shortest x where there are many.

    Args:
        groups: Rows whose entries are of one size, against which the ridge is measured.
    """

    def __init__(self, A: Rows, groups: Iterable[slice], dtype: str) -> None:
        self._ridge: list[Term] = [0.0] * len(A)
        for group in groups:
            rows = range(len(A))[group]
            size = _RIDGE[dtype] * sum(A[i][i] for i in rows) + 1e-30
            self._ridge[group] = [size] * len(rows)
        self._factors = LTDL(matrix_sum(A, diagonal(self._ridge)), range(len(A)))
        self._used = [float(not is_constant(row[i], 0)) for i, row in enumerate(A)]

    def solve(self, b: Sequence[Term], refinements: int = _REFINEMENTS) -> list[Term]:
        b = [used * x for used, x in zip(self._used, b, strict=True)]
        x = self._factors.solve(b)
        for _ in range(refinements):
            x = self._factors.solve([y + k * z for y, k, z in zip(b, self._ridge, x, strict=True)])
        return x

    def least_squares(self, b: Sequence[Term]) -> list[Term]:
        """Like `solve`, for a `b` that no x may reach."""
        for _ in range(_REFINEMENTS):
            b = self._in_range(b)
        return self._in_range(self.solve(b))

    def _in_range(self, x: Sequence[Term]) -> list[Term]:
        """Take out the part of x that is in A's null space, which ridge · (A + ridge)⁻¹ keeps."""
        null = x
        for _ in range(2):
            null = [k * y for k, y in zip(self._ridge, self._factors.solve(null), strict=True)]
        return vector_difference(x, null)


class Constraints:
    """A mechanism's loops, on the expression graph. Without loops it changes nothing.

    Args:
        solve: Gives M⁻¹ b for the tree.

    Attributes:
        errors: e(q), which is zero where the loops are closed.
        J: ∂e/∂q, with a column for each velocity.
    """

    def __init__(self, mechanism: Mechanism, solve: Solve, dtype: str) -> None:
        self._mechanism, self.solve_tree = mechanism, solve
        self.errors = loop_errors(mechanism)
        self.J = mechanism.tangent.jacobian(self.errors)
        self._responses = [solve(row) for row in self.J]
        A = mirrored([times_vector(self.J, response) for response in self._responses])
        self._solver = SemidefiniteSolver(
            A, row_slices(mechanism.robot.loops or ()).values(), dtype
        )

    def multipliers(self, excess: Sequence[Term], refinements: int = _REFINEMENTS) -> list[Term]:
        """Return the λ for which J M⁻¹ Jᵀ λ cancels `excess`."""
        return self._solver.solve([-x for x in excess], refinements)

    def plus_response(self, x: Sequence[Term], multipliers: Sequence[Term]) -> list[Term]:
        """Return x + M⁻¹ Jᵀ λ."""
        pairs = zip(multipliers, self._responses, strict=True)
        return vector_sum(x, *([k * entry for entry in response] for k, response in pairs))

    def projected(self, v: Sequence[Term]) -> list[Term]:
        """Return the velocity with J v = 0 that is nearest to `v` in kinetic energy."""
        return self.plus_response(v, self.multipliers(times_vector(self.J, v)))

    def solve(self, b: Sequence[Term]) -> list[Term]:
        """Return the acceleration from rest under the force `b`, with the loops kept closed."""
        return self.projected(self.solve_tree(b))

    def correction(self) -> list[Term]:
        """Return the displacement that closes the loops, to first order."""
        return self.plus_response([0.0] * len(self._mechanism.qd), self.multipliers(self.errors))

    def constrained(self, qdd: Sequence[Term]) -> tuple[list[Term], list[Term]]:
        """Return the acceleration and λ, given the acceleration that the tree alone would have."""
        tangent, qd = self._mechanism.tangent, self._mechanism.algebra.qd
        bias = tangent.rate_of(tangent.rate_of(self.errors, qd), qd)
        multipliers = self.multipliers(vector_sum(times_vector(self.J, qdd), bias))
        return self.plus_response(qdd, multipliers), multipliers


def loop_wrenches(
    mechanism: Mechanism, multipliers: Sequence[Term]
) -> Iterator[tuple[Loop, Spatial]]:
    """Yield each loop between links, with its wrench on the second link in its first frame."""
    loops = mechanism.robot.loops or ()
    for loop, rows in zip(loops, row_slices(loops).values(), strict=True):
        if isinstance(loop, Loop):
            own = tuple(multipliers[rows])
            yield loop, Spatial(own[:-3] or ZERO, own[-3:])


def in_world_axes(mechanism: Mechanism, multipliers: Sequence[Term]) -> list[Term]:
    """Return λ with each loop's moment and force turned to the world's axes."""
    result, rows = list(multipliers), row_slices(mechanism.robot.loops or ())
    for loop, F in loop_wrenches(mechanism, multipliers):
        R = (mechanism.X_WL(loop.first) @ loop.at[0].transform(mechanism.algebra)).rotation
        result[rows[loop.name]] = [*apply(R, F.angular), *apply(R, F.linear)][-loop.rows :]
    return result


def on_bodies(mechanism: Mechanism, multipliers: Sequence[Term]) -> list[Spatial]:
    """Return the wrench that the loops exert on each body, in its frame."""
    found = [Spatial()] * len(mechanism.bodies)
    for loop, F in loop_wrenches(mechanism, multipliers):
        for link, at, sign in zip((loop.first, loop.second), loop.at, (-1, 1), strict=True):
            i, X_BL = mechanism.locate(link)
            X = X_BL @ at.transform(mechanism.algebra)
            if sign > 0:  # A point or a hinge leaves the second frame turned against the first.
                X @= Transform(transpose(relative_pose(mechanism, loop).rotation))
            if i != BASE:
                found[i] += X.wrench_in_parent(F * sign)
    return found
