"""The methods of `Dynamics` that give derivatives."""

from collections.abc import Sequence
from typing import NamedTuple

from numpy.typing import ArrayLike

from taming.dynamics import products, quantities
from taming.dynamics.compiled.base import CompiledModel
from taming.dynamics.parameters import ParameterValues
from taming.dynamics.quantities import Quantity, input_size
from taming.errors import InputError
from taming.support.arguments import Array, batch_shape, result_array, stacked_states


class InverseDerivatives(NamedTuple):
    """∂τ/∂q, ∂τ/∂q̇ and ∂τ/∂q̈ = M. Entry [i, j] is that of τi by the jth variable."""

    by_q: Array
    by_qd: Array
    by_qdd: Array


class ForwardDerivatives(NamedTuple):
    """∂q̈/∂q, ∂q̈/∂q̇ and ∂q̈/∂τ = M⁻¹. Entry [i, j] is that of q̈i by the jth variable."""

    by_q: Array
    by_qd: Array
    by_tau: Array


class Derivatives(CompiledModel):
    """A derivative by q is along the velocities' directions, as `Space.integrate` moves q."""

    def inverse_derivatives(
        self,
        q: ArrayLike,
        qd: ArrayLike,
        qdd: ArrayLike,
        *,
        out: Array | None = None,
        parameters: ParameterValues = None,
    ) -> InverseDerivatives:
        """Return ∂τ/∂q, ∂τ/∂q̇ and ∂τ/∂q̈ = M: the exact derivatives of `inverse`.

        Each has shape (n, n). They are views of one array, (3, n, n) or (N, 3, n, n), which is
        the shape of `out`.
        """
        if self._fits_inverse:
            kernels = self._kernels if parameters is None else self.kernels(parameters)
            x = kernels[quantities.INVERSE_DERIVATIVES](q, qd, qdd, out=out)
        else:
            x = _into(out, self._inverse_derivatives_in_parts(q, qd, qdd, parameters))
        return InverseDerivatives(x[..., 0, :, :], x[..., 1, :, :], x[..., 2, :, :])

    def forward_derivatives(
        self,
        q: ArrayLike,
        qd: ArrayLike,
        tau: ArrayLike,
        *,
        out: Array | None = None,
        parameters: ParameterValues = None,
    ) -> ForwardDerivatives:
        """Return ∂q̈/∂q, ∂q̈/∂q̇ and ∂q̈/∂τ = M⁻¹: the exact derivatives of `forward`.

        Each has shape (n, n). They are views of one array, (3, n, n) or (N, 3, n, n), which is
        the shape of `out`.
        """
        kernels = self._kernels if parameters is None else self.kernels(parameters)
        if self._fits_forward:
            x = kernels[quantities.FORWARD_DERIVATIVES](q, qd, tau, out=out)
        elif self.robot.loops:
            x = _into(out, self._by_columns(quantities.FORWARD_JVP, (q, qd, tau), parameters))
        else:
            qdd = kernels[quantities.FORWARD](q, qd, tau)
            x = _into(
                out, products.solved(self._inverse_derivatives_in_parts(q, qd, qdd, parameters))
            )
        return ForwardDerivatives(x[..., 0, :, :], x[..., 1, :, :], x[..., 2, :, :])

    def inverse_jvp(
        self,
        q: ArrayLike,
        qd: ArrayLike,
        qdd: ArrayLike,
        dq: ArrayLike,
        dqd: ArrayLike,
        dqdd: ArrayLike,
        *,
        out: Array | None = None,
        parameters: ParameterValues = None,
    ) -> Array:
        """Return the Jacobian-vector product δτ = ∂τ/∂q δq + ∂τ/∂q̇ δq̇ + M δq̈, with shape (n,).

        No matrix is formed, so the cost of this and the next three is linear in the joints.
        """
        kernels = self._kernels if parameters is None else self.kernels(parameters)
        return kernels[quantities.INVERSE_JVP](q, qd, qdd, dq, dqd, dqdd, out=out)

    def forward_jvp(
        self,
        q: ArrayLike,
        qd: ArrayLike,
        tau: ArrayLike,
        dq: ArrayLike,
        dqd: ArrayLike,
        dtau: ArrayLike,
        *,
        out: Array | None = None,
        parameters: ParameterValues = None,
    ) -> Array:
        """Return the Jacobian-vector product δq̈ = ∂q̈/∂q δq + ∂q̈/∂q̇ δq̇ + M⁻¹ δτ, with shape (n,)."""
        kernels = self._kernels if parameters is None else self.kernels(parameters)
        return kernels[quantities.FORWARD_JVP](q, qd, tau, dq, dqd, dtau, out=out)

    def inverse_vjp(
        self,
        q: ArrayLike,
        qd: ArrayLike,
        qdd: ArrayLike,
        weights: ArrayLike,
        *,
        out: Array | None = None,
        parameters: ParameterValues = None,
    ) -> InverseDerivatives:
        """Return the vector-Jacobian products: the gradients of `weights` · τ by q, q̇ and q̈.

        Each has shape (n,). They are views of one array (..., 3, n), which is the shape of `out`.
        """
        kernels = self._kernels if parameters is None else self.kernels(parameters)
        x = kernels[quantities.INVERSE_VJP](q, qd, qdd, weights, out=out)
        return InverseDerivatives(x[..., 0, :], x[..., 1, :], x[..., 2, :])

    def forward_vjp(
        self,
        q: ArrayLike,
        qd: ArrayLike,
        tau: ArrayLike,
        weights: ArrayLike,
        *,
        out: Array | None = None,
        parameters: ParameterValues = None,
    ) -> ForwardDerivatives:
        """Return the vector-Jacobian products: the gradients of `weights` · q̈ by q, q̇ and τ.

        Each has shape (n,). They are views of one array (..., 3, n), which is the shape of `out`.
        """
        kernels = self._kernels if parameters is None else self.kernels(parameters)
        x = kernels[quantities.FORWARD_VJP](q, qd, tau, weights, out=out)
        return ForwardDerivatives(x[..., 0, :], x[..., 1, :], x[..., 2, :])

    def parameter_derivatives(
        self, q: ArrayLike, qd: ArrayLike, qdd: ArrayLike, *, parameters: ParameterValues = None
    ) -> dict[str, Array]:
        """Return ∂τ/∂p of `inverse`, with shape (n,), for each of the robot's symbols by name."""
        names = self.formulation.robot.parameters
        if not names:
            raise InputError(
                f"{self.robot.name!r} has no symbols. Add some with with_symbols(...)."
            )
        x = self.kernels(parameters)[quantities.PARAMETER_DERIVATIVES](q, qd, qdd)
        return {name: x[..., i, :] for i, name in enumerate(names)}

    def _inverse_derivatives_in_parts(
        self, q: ArrayLike, qd: ArrayLike, qdd: ArrayLike, parameters: ParameterValues
    ) -> Array:
        if self._fits_inverse:
            return self.kernels(parameters)[quantities.INVERSE_DERIVATIVES](q, qd, qdd)
        return self._by_columns(quantities.INVERSE_JVP, (q, qd, qdd), parameters)

    def _by_columns(
        self, jvp: Quantity, arguments: Sequence[ArrayLike], parameters: ParameterValues
    ) -> Array:
        given = dict(zip(jvp.inputs, arguments, strict=False))
        states = [
            stacked_states(x, k, input_size(self.robot, k), self._dtype) for k, x in given.items()
        ]
        batch_shape({name: x.shape[:-1] for name, x in zip(given, states, strict=True)})
        kernels = self._at([x[..., None] for x in self._values(parameters)])
        return products.from_columns(kernels[jvp], states)


def _into(out: Array | None, result: Array) -> Array:
    if out is None:
        return result
    result_array(out, result.shape, result.dtype)[...] = result
    return out
