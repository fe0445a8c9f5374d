"""The methods of `Dynamics` on closed loops."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from taming.dynamics import quantities
from taming.dynamics.compiled.base import CompiledModel
from taming.dynamics.parameters import ParameterValues, Wrenches
from taming.errors import InputError
from taming.kinematics.assembly import Assembler, free_entries, least_change
from taming.model.loops import row_slices
from taming.support.arguments import Array, stacked_states


class Loops(CompiledModel):
    """Assembly, and the equations and the forces of a robot's loops."""

    def assemble(self, q: ArrayLike, hold: Sequence[str] = ()) -> Array:
        """Return the pose nearest to `q` that closes the loops. Joint limits play no part.

        The search is local, so `q` also chooses between the ways to assemble a linkage. It works in
        double precision, with the default `parameters`.

        Args:
            hold: Joints that keep their position, such as `robot.actuated`.

        Raises:
            InputError: If a loop cannot close. The message says by how much.
        """
        start, free = self.robot.space.normalize(q), free_entries(self.robot, hold)
        if not np.isfinite(start).all():
            raise InputError("q must be finite, to be assembled.")
        if not self.robot.loops:
            return start
        assembler = Assembler(self.robot, self.loop_gaps, free)
        rows = start.reshape(-1, start.shape[-1])
        return assembler.nearest(rows, is_batch=start.ndim > 1).reshape(start.shape)

    def assemble_velocity(self, q: ArrayLike, qd: ArrayLike, hold: Sequence[str] = ()) -> Array:
        """Return the velocity nearest to `qd` that keeps the loops closed at an assembled `q`.

        Args:
            hold: Joints that keep their velocity, such as `robot.actuated`.

        Raises:
            InputError: If the loops do not allow the velocities that are held.
        """
        v, free = stacked_states(qd, "qd", self.robot.space.nv), free_entries(self.robot, hold)
        if not self.robot.loops:
            return v.copy()
        if not np.isfinite(J := self.loop_gaps(q)[..., 1:]).all():
            raise InputError("q must be finite, for its velocity to be assembled.")
        result = v - least_change(J * free, np.vecdot(J, v[..., None, :]))
        opening = np.abs(np.vecdot(J, result[..., None, :])).max(initial=0.0)
        if opening > 1e-6 * np.abs(v).max(initial=0.0):
            raise InputError(
                f"The velocities that are held would open a loop of {self.robot.name!r} at "
                f"{opening:.3g} m/s or rad/s. Hold fewer joints, and assemble q first."
            )
        return np.asarray(result)

    def constraint(
        self, q: ArrayLike, *, out: Array | None = None, parameters: ParameterValues = None
    ) -> Array:
        """Return the loops' error e(q), which is zero where they are closed.

        A loop between links has three rows of rotation [rad], unless it is a point, and three of
        displacement [m]: those of its second frame in its first. A joint equality has one row.
        """
        return self.kernels(parameters)[quantities.CONSTRAINT](q, out=out)

    def constraint_jacobian(
        self, q: ArrayLike, *, out: Array | None = None, parameters: ParameterValues = None
    ) -> Array:
        """Return J = ∂e/∂q, with a row for each of `constraint` and a column for each velocity."""
        return self.kernels(parameters)[quantities.CONSTRAINT_JACOBIAN](q, out=out)

    def constraint_forces(
        self,
        q: ArrayLike,
        qd: ArrayLike,
        tau: ArrayLike,
        *,
        wrenches: Wrenches = None,
        parameters: ParameterValues = None,
    ) -> dict[str, Array]:
        """Return, by a loop's name, what its first link exerts on its second during `forward`.

        That is a force (3,) for a point, and otherwise (moment, force), at the loop's point and
        along the world's axes. A joint equality gives the torque on its joint, (1,). Rigid bodies
        do not determine how redundant constraints share a load: this is the smallest solution.
        """
        x = self.kernels(parameters, wrenches)[quantities.CONSTRAINT_FORCES](q, qd, tau)
        return {name: x[..., rows] for name, rows in row_slices(self.robot.loops or ()).items()}

    def loop_gaps(self, q: ArrayLike) -> Array:
        """Return the residuals of assembly beside their Jacobian, [e J], in double precision."""
        return self._in_double.kernels()[quantities.LOOP_GAPS](q)

    @cached_property
    def _in_double(self) -> Self:
        return self if self._dtype == np.float64 else self.reformulated(dtype="float64")
