"""A robot's dynamics as native kernels."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from taming.dynamics import products, quantities
from taming.dynamics.forces import warn_of_dry_friction
from taming.dynamics.formulation import Formulation
from taming.dynamics.kernels import KernelKey, KernelTable, kernels_of, scans_of, with_values
from taming.dynamics.parameters import ParameterValues, RobotParameters, argument_name
from taming.dynamics.regressor import drive_terms
from taming.dynamics.stepping import EULER_STEP, RK4_STEP, Rollout, roll_out
from taming.errors import InputError
from taming.kinematics.jacobians import Axes
from taming.model.robot import Robot
from taming.support.arguments import Array, batch_shape, one_of, result_array, stacked_states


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


class Dynamics:
    """M(q) q̈ + C(q, q̇) q̇ + G(q) + F(q, q̇) = τ, compiled function by function on first use.

    Each argument is one state (n,) or a batch (..., n). Leading axes broadcast by NumPy's rules,
    and come first in the result. `out` is an array to hold the result. F, and the rotors' part of
    M, are zero unless the robot has drives. What needs M⁻¹ raises `SingularMassError` where there
    is none.

    `parameters` gives the robot's symbols their values, by name. Each is one number, or an array
    that broadcasts against the leading axes. `with_parameters` sets defaults.

    Calls are thread-safe. A long batch is shared among the cores, or `TAMING_THREADS` of them.
    """

    def __init__(self, traces: Formulation) -> None:  # The argument's name is public, and stays.
        traces.robot.require_motion()
        self.formulation, self._dtype = traces, np.dtype(traces.dtype)
        self._compiled, self._scans = kernels_of(traces), scans_of(traces)
        self._use(RobotParameters(traces.robot))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.formulation,), self._parameters

    def __setstate__(self, parameters: RobotParameters) -> None:
        self._use(parameters)

    def __repr__(self) -> str:
        return f"<Dynamics of {self.robot.name!r}>"

    @property
    def robot(self) -> Robot:
        """The robot whose dynamics these are, with the default `parameters` bound."""
        return self._robot

    @property
    def parameters(self) -> dict[str, float | None]:
        """Each of the robot's symbols, with its default value or None."""
        return {x: self._parameters.defaults.get(x) for x in self.formulation.robot.parameters}

    @property
    def dtype(self) -> np.dtype[Any]:
        """The precision in which the kernels compute, and of their results."""
        return self._dtype

    def with_parameters(self, values: ParameterValues = None, /, **named: float) -> Self:
        """Return these dynamics with a default number for some symbols. Nothing is compiled again.

        Once every symbol has a default, controllers and `Plant` can use the result as it is.
        """
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        other._use(self._parameters.with_defaults(values).with_defaults(named))
        return other

    def prepare(self, *functions: str, link: str | None = None, batch: bool = False) -> Self:
        """Compile or load these methods now, so that their first call is as quick as any other.

        Args:
            functions: Names of methods. By default: gravity, the two matrices, and inverse and
                forward dynamics, and with `link` its pose and Jacobian too.
            link: The link of a pose or a Jacobian.
            batch: Prepare calls on batches as well as on single states.
        """
        if link is not None:
            self.robot.link(link)
        usual = [*quantities.MAIN, *(("pose", "jacobian") if link else ())]
        names = [
            one_of(x, [*quantities.EXPORTED, "rollout"], "function") for x in functions or usual
        ]
        # NaN passes every guard, and needs no default for any parameter.
        unknown = dict.fromkeys(self.parameters, np.nan)
        state = np.full(len(self.robot.joint_names), np.nan)
        for name, x in itertools.product(names, [state, state[None]] if batch else [state]):
            if name == "rollout":
                self.rollout(x, x, [state], 1.0, parameters=unknown)
                continue
            quantity = quantities.EXPORTED[name]
            arguments = [x] * len(quantity.inputs)
            getattr(self, name)(*arguments, *quantity.link_settings(link), parameters=unknown)
        return self

    def gravity(
        self, q: ArrayLike, *, out: Array | None = None, parameters: ParameterValues = None
    ) -> Array:
        """Return the gravity torque G(q) = ∂U/∂q, which holds the robot still.

        The result has shape (n,), in N m or N.
        """
        kernels = self._kernels if parameters is None else self.kernels(parameters)
        return kernels[quantities.GRAVITY](q, out=out)

    def mass_matrix(
        self, q: ArrayLike, *, out: Array | None = None, parameters: ParameterValues = None
    ) -> Array:
        """Return the joint-space mass matrix M(q), by the composite-rigid-body algorithm (CRBA).

        The result has shape (n, n), in kg m² or kg. Both triangles are filled.
        """
        kernels = self._kernels if parameters is None else self.kernels(parameters)
        return kernels[quantities.MASS_MATRIX](q, out=out)

    def inverse_mass_matrix(
        self, q: ArrayLike, *, out: Array | None = None, parameters: ParameterValues = None
    ) -> Array:
        """Return M(q)⁻¹, with shape (n, n). Both triangles are filled."""
        kernels = self._kernels if parameters is None else self.kernels(parameters)
        return kernels[quantities.INVERSE_MASS_MATRIX](q, out=out)

    def coriolis_matrix(
        self,
        q: ArrayLike,
        qd: ArrayLike,
        *,
        out: Array | None = None,
        parameters: ParameterValues = None,
    ) -> Array:
        """Return the Coriolis matrix C(q, q̇), with shape (n, n).

        C q̇ is the Coriolis and centrifugal torque. C is in Christoffel form, so Ṁ − 2C is skew.
        """
        kernels = self._kernels if parameters is None else self.kernels(parameters)
        return kernels[quantities.CORIOLIS_MATRIX](q, qd, out=out)

    def passive(
        self,
        q: ArrayLike,
        qd: ArrayLike,
        *,
        out: Array | None = None,
        parameters: ParameterValues = None,
    ) -> Array:
        """Return F(q, q̇), the torque that balances friction, springs and force elements.

        The drives give viscous q̇ + coulomb sign(q̇) + stiffness (q − rest). The result has shape
        (n,), in N m or N.
        """
        kernels = self._kernels if parameters is None else self.kernels(parameters)
        return kernels[quantities.PASSIVE](q, qd, out=out)

    def inverse(
        self,
        q: ArrayLike,
        qd: ArrayLike,
        qdd: ArrayLike,
        *,
        out: Array | None = None,
        parameters: ParameterValues = None,
    ) -> Array:
        """Return the inverse dynamics, τ = M(q) q̈ + C(q, q̇) q̇ + G(q) + F(q, q̇).

        The default strategy uses the recursive Newton-Euler algorithm (RNEA). The result has shape
        (n,), in N m or N.
        """
        kernels = self._kernels if parameters is None else self.kernels(parameters)
        return kernels[quantities.INVERSE](q, qd, qdd, out=out)

    def forward(
        self,
        q: ArrayLike,
        qd: ArrayLike,
        tau: ArrayLike,
        *,
        out: Array | None = None,
        parameters: ParameterValues = None,
    ) -> Array:
        """Return the forward dynamics, q̈ = M(q)⁻¹ (τ − C(q, q̇) q̇ − G(q) − F(q, q̇)).

        It uses the articulated-body algorithm (ABA) or a sparse factorisation of M, whichever takes
        fewer operations. The result has shape (n,), in rad/s² or m/s².
        """
        kernels = self._kernels if parameters is None else self.kernels(parameters)
        return kernels[quantities.FORWARD](q, qd, tau, out=out)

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

    def rollout(
        self,
        q0: ArrayLike,
        qd0: ArrayLike,
        tau: ArrayLike,
        dt: float,
        *,
        method: Literal["euler", "rk4"] = "euler",
        parameters: ParameterValues = None,
    ) -> Rollout:
        """Hold each torque of a sequence for `dt` seconds. No limit, contact or end stop acts.

        Args:
            q0: The positions at the start, (n,) or (N, n) [rad or m].
            qd0: The velocities at the start, likewise.
            tau: One sequence of torques (T, n), or a batch of them (N, T, n) [N m or N].
            dt: The length of a step [s].
            method: "euler" is the step of `Plant`, with implicit friction that can stick. "rk4"
                is of fourth order, and takes friction explicitly.
            parameters: The values of the robot's symbols: one for all rollouts, or one for each.

        Returns:
            `.t`, and `.q` and `.qd` of shape (T + 1, n) or (N, T + 1, n), which begin with the
            start. A trajectory that blows up, or meets a singular M after its start, turns to NaN
            and leaves the others alone.
        """
        is_euler = one_of(method, ("euler", "rk4"), "method") == "euler"
        if not is_euler:
            warn_of_dry_friction(self.robot, 'The method "rk4"', 'Use method="euler"')
        step = (EULER_STEP, None) if is_euler else RK4_STEP
        return self.repeat(step, (q0, qd0), ("tau", tau), dt, parameters)

    def regressor(
        self,
        q: ArrayLike,
        qd: ArrayLike,
        qdd: ArrayLike,
        drives: Iterable[str] = (),
        *,
        out: Array | None = None,
        parameters: ParameterValues = None,
    ) -> Array:
        """Return the regressor Y, where τ = Y θ for θ = `standard_parameters(robot, drives)`.

        Y has n rows, and ten columns for each moving body. `drives` adds a column for each joint
        and each of "rotor_inertia", "viscous" and "coulomb" that it names. Y θ leaves out torques
        that do not depend on θ, such as those of springs or of a counterweight of fixed mass.
        """
        kernels = self._kernels if parameters is None else self.kernels(parameters)
        return kernels[quantities.REGRESSOR, *drive_terms(drives)](q, qd, qdd, out=out)

    def kinetic_energy(
        self,
        q: ArrayLike,
        qd: ArrayLike,
        *,
        out: Array | None = None,
        parameters: ParameterValues = None,
    ) -> Array:
        """Return the kinetic energy T = ½ q̇ᵀ M(q) q̇ [J]: one number for each state."""
        kernels = self._kernels if parameters is None else self.kernels(parameters)
        return _number_if_single(kernels[quantities.KINETIC_ENERGY](q, qd, out=out))

    def potential_energy(
        self, q: ArrayLike, *, out: Array | None = None, parameters: ParameterValues = None
    ) -> Array:
        """Return the potential energy U(q) [J] of weight, springs and force elements.

        The result is one number for each state. The weight's part is zero at the world's origin.
        """
        kernels = self._kernels if parameters is None else self.kernels(parameters)
        return _number_if_single(kernels[quantities.POTENTIAL_ENERGY](q, out=out))

    def pose(
        self,
        q: ArrayLike,
        link: str,
        *,
        out: Array | None = None,
        parameters: ParameterValues = None,
    ) -> Array:
        """Return the forward kinematics: the 4 × 4 homogeneous pose of `link` in the world [m]."""
        kernels = self._kernels if parameters is None else self.kernels(parameters)
        return kernels[quantities.POSE, link](q, out=out)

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

    def kernels(self, parameters: ParameterValues = None) -> KernelTable:
        """Return the kernels by quantity, with the robot's symbols at these values."""
        return self._kernels if parameters is None else self._at(self._values(parameters))

    def reformulated(self, **changes: Any) -> "Dynamics":
        """Return the dynamics of a changed formulation, with the same defaults for its symbols."""
        other = Dynamics(replace(self.formulation, **changes))
        defaults = self._parameters.defaults.items()
        return other.with_parameters({k: x for k, x in defaults if k in other.parameters})

    def repeat(
        self,
        step: KernelKey,
        start: tuple[ArrayLike, ArrayLike],
        inputs: tuple[str, ArrayLike],
        dt: float,
        parameters: ParameterValues,
    ) -> Rollout:
        """Repeat a step along sequences of torques, as `roll_out` describes."""
        n, values = len(self.robot.tree.independent), self._values(parameters)
        named = dict(zip(map(argument_name, self.parameters), values, strict=True))
        return roll_out(self._scans[step], n, start, inputs, dt, named, self._dtype)

    def _use(self, parameters: RobotParameters) -> None:
        robot = parameters.robot
        self._parameters, self._kernels = parameters, self._compiled
        self._robot = robot.bind(parameters.defaults) if parameters.defaults else robot
        self._fits_inverse, self._fits_forward = products.fits_one_kernel(robot)
        if robot.parameters:
            defaults = partial(parameters.columns, None, self._dtype)
            self._kernels = with_values(self._compiled, defaults)

    def _values(self, parameters: ParameterValues) -> list[Array]:
        return self._parameters.columns(parameters, self._dtype)

    def _at(self, values: Sequence[Array]) -> KernelTable:
        return with_values(self._compiled, lambda: values) if values else self._compiled

    def _inverse_derivatives_in_parts(
        self, q: ArrayLike, qd: ArrayLike, qdd: ArrayLike, parameters: ParameterValues
    ) -> Array:
        if self._fits_inverse:
            return self.kernels(parameters)[quantities.INVERSE_DERIVATIVES](q, qd, qdd)
        given, n = {"q": q, "qd": qd, "qdd": qdd}, len(self.robot.joint_names)
        states = [stacked_states(x, name, n, self._dtype) for name, x in given.items()]
        batch_shape({name: x.shape[:-1] for name, x in zip(given, states, strict=True)})
        kernels = self._at([x[..., None] for x in self._values(parameters)])
        return products.from_columns(kernels[quantities.INVERSE_JVP], states)


def _into(out: Array | None, result: Array) -> Array:
    if out is None:
        return result
    result_array(out, result.shape, result.dtype)[...] = result
    return out


def _number_if_single(result: Array) -> Array:
    """Return a float in place of an array without axes, as NumPy's own functions do."""
    return result if result.ndim else result[()]


def require_compiled(dynamics: Any, user: str) -> Dynamics:
    """Return `dynamics`, or say that `user` needs a compiled `Dynamics` in its place."""
    if not isinstance(dynamics, Dynamics):
        raise InputError(
            f"{user} needs compiled dynamics, but was given a {type(dynamics).__name__}. "
            "Give it robot.compile()."
        )
    return dynamics
