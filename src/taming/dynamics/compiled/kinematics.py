"""The methods of `Dynamics` on single links, and on the centre of mass."""

import numpy as np
from numpy.typing import ArrayLike

from taming.dynamics import quantities
from taming.dynamics.compiled.base import CompiledModel, is_traced
from taming.dynamics.parameters import ParameterValues
from taming.errors import InputError
from taming.kinematics.jacobians import Axes
from taming.support.arguments import Array


class Kinematics(CompiledModel):
    """Poses, Jacobians, and the motion of the robot as a whole."""

    def pose(
        self,
        q: ArrayLike,
        link: str,
        *,
        out: Array | None = None,
        parameters: ParameterValues = None,
    ) -> Array:
        """Return the forward kinematics: the 4 × 4 homogeneous pose of `link` in the world [m]."""
        try:
            kernels = self._kernels if parameters is None else self.kernels(parameters)
            return kernels[quantities.POSE, link](q, out=out)
        except InputError:
            if not is_traced(q):
                raise
        return self.inlined((quantities.POSE, link), q, parameters)

    def jacobian(
        self,
        q: ArrayLike,
        link: str,
        axes: Axes = "world",
        *,
        out: Array | None = None,
        parameters: ParameterValues = None,
    ) -> Array:
        """Return the geometric Jacobian J(q) of `link`, with shape (6, n), where (ω, v) = J q̇.

        ω is the link's angular velocity [rad/s], and v the velocity of its origin [m/s]. Both are
        along the axes of the "world", or of the "link" itself.
        """
        kernels = self._kernels if parameters is None else self.kernels(parameters)
        return kernels[quantities.JACOBIAN, link, axes](q, out=out)

    def jacobian_rate(
        self,
        q: ArrayLike,
        qd: ArrayLike,
        link: str,
        axes: Axes = "world",
        *,
        out: Array | None = None,
        parameters: ParameterValues = None,
    ) -> Array:
        """Return J̇(q, q̇), the time derivative of `jacobian`, with shape (6, n).

        Along the world's axes, the link's acceleration is (ω̇, v̇) = J q̈ + J̇ q̇.
        """
        kernels = self._kernels if parameters is None else self.kernels(parameters)
        return kernels[quantities.JACOBIAN_RATE, link, axes](q, qd, out=out)

    def operational_inertia(
        self,
        q: ArrayLike,
        link: str,
        axes: Axes = "world",
        *,
        position_only: bool = False,
        parameters: ParameterValues = None,
    ) -> Array:
        """Return the operational-space inertia Λ = (J M⁻¹ Jᵀ)⁻¹ of `link`, with shape (6, 6).

        J is `jacobian`, or with `position_only` its last three rows, which gives (3, 3). Loops
        count. Where the link cannot move in every direction, Λ is the pseudo-inverse.
        """
        first = 3 if position_only else 0
        mobility = self.kernels(parameters)[quantities.MOBILITY, link, axes](q)[..., first:, first:]
        smallest = 1e-11 if self._dtype == np.float64 else 1e-5
        known = np.isfinite(mobility).all(axis=(-2, -1), keepdims=True)
        inertia = np.linalg.pinv(np.where(known, mobility, 0), rcond=smallest, hermitian=True)
        return np.where(known, inertia, np.nan)

    def center_of_mass(
        self, q: ArrayLike, *, out: Array | None = None, parameters: ParameterValues = None
    ) -> Array:
        """Return the centre of mass of all the links, fixed ones included, in the world [m]."""
        try:
            return self.kernels(parameters)[quantities.CENTER_OF_MASS](q, out=out)
        except InputError:
            if not is_traced(q):
                raise
        return self.inlined(quantities.CENTER_OF_MASS, q, parameters)

    def center_of_mass_jacobian(
        self, q: ArrayLike, *, out: Array | None = None, parameters: ParameterValues = None
    ) -> Array:
        """Return the matrix (3, nv) from q̇ to the velocity of the centre of mass."""
        return self.kernels(parameters)[quantities.CENTER_OF_MASS_JACOBIAN](q, out=out)

    def centroidal_momentum(
        self,
        q: ArrayLike,
        qd: ArrayLike,
        *,
        out: Array | None = None,
        parameters: ParameterValues = None,
    ) -> Array:
        """Return the angular momentum about the centre of mass, and then the linear momentum.

        The result has shape (6,), along the world's axes [N m s and N s]. Rotors are left out.
        """
        return self.kernels(parameters)[quantities.CENTROIDAL_MOMENTUM](q, qd, out=out)

    def centroidal_matrix(
        self, q: ArrayLike, *, out: Array | None = None, parameters: ParameterValues = None
    ) -> Array:
        """Return the centroidal momentum matrix A (6, nv), where `centroidal_momentum` is A q̇."""
        return self.kernels(parameters)[quantities.CENTROIDAL_MATRIX](q, out=out)
