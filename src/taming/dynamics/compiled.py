"""A robot's dynamics as native kernels."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Literal, NamedTuple, NoReturn, TypeVar

from numpy.typing import ArrayLike

from taming.algebra.graph.function import Function
from taming.compiler.kernel import Scan, compile_function
from taming.dynamics import quantities
from taming.dynamics.forces import warn_of_dry_friction
from taming.dynamics.formulation import Formulation
from taming.dynamics.quantities import Quantity
from taming.dynamics.regressor import drive_terms
from taming.dynamics.stepping import EULER_STEP, RK4_STEP, Rollout, for_scan, roll_out
from taming.errors import InputError, SingularMassError
from taming.kinematics.jacobians import Axes
from taming.model.robot import Robot
from taming.support.arguments import Array, one_of

_T = TypeVar("_T")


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

    Each argument is one state (n,) or a batch (N, n), and a batch adds a first axis to the result.
    `out` is a float64 array to hold the result. F, and the rotors' part of M, are zero unless the
    robot has drives. What needs M⁻¹ raises `SingularMassError` where there is none.

    Calls are thread-safe. A long batch is shared among the cores, or `TAMING_THREADS` of them.
    """

    def __init__(self, traces: Formulation) -> None:  # The argument's name is public, and stays.
        traces.robot.require_numbers("compile")
        traces.robot.require_motion()
        self.formulation = traces
        self.kernels = _OnFirstUse[Callable[..., Array]](partial(_kernel, traces))
        self.scans = _OnFirstUse[Scan](partial(_scan, traces))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.formulation,)

    def __repr__(self) -> str:
        return f"<Dynamics of {self.robot.name!r}>"

    @property
    def robot(self) -> Robot:
        """The robot whose dynamics these are."""
        return self.formulation.robot

    def gravity(self, q: ArrayLike, *, out: Array | None = None) -> Array:
        """Return the gravity torque G(q) = ∂U/∂q, which holds the robot still.

        The result has shape (n,), in N m or N.
        """
        return self.kernels[quantities.GRAVITY](q, out=out)

    def mass_matrix(self, q: ArrayLike, *, out: Array | None = None) -> Array:
        """Return the joint-space mass matrix M(q), by the composite-rigid-body algorithm (CRBA).

        The result has shape (n, n), in kg m² or kg. Both triangles are filled.
        """
        return self.kernels[quantities.MASS_MATRIX](q, out=out)

    def inverse_mass_matrix(self, q: ArrayLike, *, out: Array | None = None) -> Array:
        """Return M(q)⁻¹, with shape (n, n). Both triangles are filled."""
        return self.kernels[quantities.INVERSE_MASS_MATRIX](q, out=out)

    def coriolis_matrix(self, q: ArrayLike, qd: ArrayLike, *, out: Array | None = None) -> Array:
        """Return the Coriolis matrix C(q, q̇), with shape (n, n).

        C q̇ is the Coriolis and centrifugal torque. C is in Christoffel form, so Ṁ − 2C is skew.
        """
        return self.kernels[quantities.CORIOLIS_MATRIX](q, qd, out=out)

    def passive(self, q: ArrayLike, qd: ArrayLike, *, out: Array | None = None) -> Array:
        """Return F(q, q̇), the torque that balances friction, springs and force elements.

        The drives give viscous q̇ + coulomb sign(q̇) + stiffness (q − rest). The result has shape
        (n,), in N m or N.
        """
        return self.kernels[quantities.PASSIVE](q, qd, out=out)

    def inverse(
        self, q: ArrayLike, qd: ArrayLike, qdd: ArrayLike, *, out: Array | None = None
    ) -> Array:
        """Return the inverse dynamics, τ = M(q) q̈ + C(q, q̇) q̇ + G(q) + F(q, q̇).

        The default strategy uses the recursive Newton-Euler algorithm (RNEA). The result has shape
        (n,), in N m or N.
        """
        return self.kernels[quantities.INVERSE](q, qd, qdd, out=out)

    def forward(
        self, q: ArrayLike, qd: ArrayLike, tau: ArrayLike, *, out: Array | None = None
    ) -> Array:
        """Return the forward dynamics, q̈ = M(q)⁻¹ (τ − C(q, q̇) q̇ − G(q) − F(q, q̇)).

        It uses the articulated-body algorithm (ABA) or a sparse factorisation of M, whichever takes
        fewer operations. The result has shape (n,), in rad/s² or m/s².
        """
        return self.kernels[quantities.FORWARD](q, qd, tau, out=out)

    def inverse_derivatives(
        self, q: ArrayLike, qd: ArrayLike, qdd: ArrayLike, *, out: Array | None = None
    ) -> InverseDerivatives:
        """Return ∂τ/∂q, ∂τ/∂q̇ and ∂τ/∂q̈ = M: the exact derivatives of `inverse`.

        Each has shape (n, n). They are views of one array, (3, n, n) or (N, 3, n, n), which is
        the shape of `out`.
        """
        x = self.kernels[quantities.INVERSE_DERIVATIVES](q, qd, qdd, out=out)
        return InverseDerivatives(x[..., 0, :, :], x[..., 1, :, :], x[..., 2, :, :])

    def forward_derivatives(
        self, q: ArrayLike, qd: ArrayLike, tau: ArrayLike, *, out: Array | None = None
    ) -> ForwardDerivatives:
        """Return ∂q̈/∂q, ∂q̈/∂q̇ and ∂q̈/∂τ = M⁻¹: the exact derivatives of `forward`.

        Each has shape (n, n). They are views of one array, (3, n, n) or (N, 3, n, n), which is
        the shape of `out`.
        """
        x = self.kernels[quantities.FORWARD_DERIVATIVES](q, qd, tau, out=out)
        return ForwardDerivatives(x[..., 0, :, :], x[..., 1, :, :], x[..., 2, :, :])

    def rollout(
        self,
        q0: ArrayLike,
        qd0: ArrayLike,
        tau: ArrayLike,
        dt: float,
        *,
        method: Literal["euler", "rk4"] = "euler",
    ) -> Rollout:
        """Hold each torque of a sequence for `dt` seconds. No limit, contact or end stop acts.

        Args:
            q0: The positions at the start, (n,) or (N, n) [rad or m].
            qd0: The velocities at the start, likewise.
            tau: One sequence of torques (T, n), or a batch of them (N, T, n) [N m or N].
            dt: The length of a step [s].
            method: "euler" is the step of `Plant`, with implicit friction that can stick. "rk4"
                is of fourth order, and takes friction explicitly.

        Returns:
            `.t`, and `.q` and `.qd` of shape (T + 1, n) or (N, T + 1, n), which begin with the
            start. A trajectory that blows up, or meets a singular M after its start, turns to NaN
            and leaves the others alone.
        """
        is_euler = one_of(method, ("euler", "rk4"), "method") == "euler"
        if not is_euler:
            warn_of_dry_friction(self.robot, 'The method "rk4"', 'Use method="euler"')
        scan = self.scans[(EULER_STEP, None) if is_euler else RK4_STEP]
        return roll_out(scan, len(self.robot.tree.independent), q0, qd0, tau, dt, "tau")

    def regressor(
        self,
        q: ArrayLike,
        qd: ArrayLike,
        qdd: ArrayLike,
        drives: Iterable[str] = (),
        *,
        out: Array | None = None,
    ) -> Array:
        """Return the regressor Y, where τ = Y θ for θ = `standard_parameters(robot, drives)`.

        Y has n rows, and ten columns for each moving body. `drives` adds a column for each joint
        and each of "rotor_inertia", "viscous" and "coulomb" that it names. Y θ leaves out torques
        that do not depend on θ, such as those of springs or of a counterweight of fixed mass.
        """
        return self.kernels[quantities.REGRESSOR, *drive_terms(drives)](q, qd, qdd, out=out)

    def kinetic_energy(self, q: ArrayLike, qd: ArrayLike, *, out: Array | None = None) -> Array:
        """Return the kinetic energy T = ½ q̇ᵀ M(q) q̇ [J]: one number for each state."""
        return _number_if_single(self.kernels[quantities.KINETIC_ENERGY](q, qd, out=out))

    def potential_energy(self, q: ArrayLike, *, out: Array | None = None) -> Array:
        """Return the potential energy U(q) [J] of weight, springs and force elements.

        The result is one number for each state. The weight's part is zero at the world's origin.
        """
        return _number_if_single(self.kernels[quantities.POTENTIAL_ENERGY](q, out=out))

    def pose(self, q: ArrayLike, link: str, *, out: Array | None = None) -> Array:
        """Return the forward kinematics: the 4 × 4 homogeneous pose of `link` in the world [m]."""
        return self.kernels[quantities.POSE, link](q, out=out)

    def jacobian(
        self, q: ArrayLike, link: str, axes: Axes = "world", *, out: Array | None = None
    ) -> Array:
        """Return the geometric Jacobian J(q) of `link`, with shape (6, n), where (ω, v) = J q̇.

        ω is the link's angular velocity [rad/s], and v the velocity of its origin [m/s]. Both are
        along the axes of the "world", or of the "link" itself.
        """
        return self.kernels[quantities.JACOBIAN, link, axes](q, out=out)

    def jacobian_rate(
        self,
        q: ArrayLike,
        qd: ArrayLike,
        link: str,
        axes: Axes = "world",
        *,
        out: Array | None = None,
    ) -> Array:
        """Return J̇(q, q̇), the time derivative of `jacobian`, with shape (6, n).

        Along the world's axes, the link's acceleration is (ω̇, v̇) = J q̈ + J̇ q̇.
        """
        return self.kernels[quantities.JACOBIAN_RATE, link, axes](q, qd, out=out)


class _OnFirstUse(dict[Any, _T]):
    def __init__(self, make: Callable[[Any], _T]) -> None:
        self._make = make

    def __missing__(self, key: Any) -> _T:
        return self.setdefault(key, self._make(key))


def _number_if_single(result: Array) -> Array:
    """Return a float in place of an array without axes, as NumPy's own functions do."""
    return result if result.ndim else result[()]


def _traced(formulation: Formulation, key: Quantity | tuple[Any, ...]) -> Function:
    """A key is a quantity, or a tuple of a quantity and its settings."""
    return formulation.trace(*key) if isinstance(key, tuple) else formulation.trace(key)


def _kernel(formulation: Formulation, key: Any) -> Callable[..., Array]:
    return compile_function(_traced(formulation, key), on_failure=partial(_singular, formulation))


def _scan(formulation: Formulation, key: Any) -> Scan:
    return Scan(for_scan(_traced(formulation, key)), partial(_singular, formulation))


def _singular(formulation: Formulation, row: int | None, guard: int) -> NoReturn:
    joint = formulation.guarded_joints[guard]
    raise SingularMassError(
        f"The mass matrix of {formulation.robot.name!r} is singular at joint {joint!r}"
        f"{'' if row is None else f', in row {row} of the batch'}: it moves no mass or inertia of "
        "its own. Give its links an <inertial>, add rotor inertia, or lock the joint.",
        ("joint", joint),
    )


def require_compiled(dynamics: Any, user: str) -> Dynamics:
    """Return `dynamics`, or say that `user` needs a compiled `Dynamics` in its place."""
    if not isinstance(dynamics, Dynamics):
        raise InputError(
            f"{user} needs compiled dynamics, but was given a {type(dynamics).__name__}. "
            "Give it robot.compile()."
        )
    return dynamics
