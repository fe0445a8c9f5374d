"""A robot's dynamics as native kernels."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple, NoReturn, TypeVar

from numpy.typing import ArrayLike

from taming.compiler.arguments import Array
from taming.compiler.kernel import compile_function
from taming.compiler.scan import Scan
from taming.dynamics.regressor import drive_terms
from taming.dynamics.rollout import Method, Rollout, roll_out, step_function
from taming.dynamics.traces import Traces
from taming.errors import SingularMassError
from taming.kinematics.links import Axes
from taming.model.robot import Robot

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

    def __init__(self, traces: Traces) -> None:
        traces.robot.require_numbers("compile")
        traces.robot.require_motion()
        self._traces = traces
        self._kernels = _OnFirstUse[Callable[..., Array]](partial(_kernel, traces))
        self._scans = _OnFirstUse[Scan](partial(_scan, traces))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._traces,)

    def __repr__(self) -> str:
        return f"<Dynamics of {self.robot.name!r}>"

    @property
    def robot(self) -> Robot:
        return self._traces.robot

    def gravity(self, q: ArrayLike, *, out: Array | None = None) -> Array:
        """Return G, the torque that holds the robot still."""
        return self._kernels["gravity"](q, out=out)

    def mass_matrix(self, q: ArrayLike, *, out: Array | None = None) -> Array:
        """Return M, full and symmetric."""
        return self._kernels["mass_matrix"](q, out=out)

    def inverse_mass_matrix(self, q: ArrayLike, *, out: Array | None = None) -> Array:
        """Return M⁻¹, full and symmetric."""
        return self._kernels["inverse_mass_matrix"](q, out=out)

    def coriolis_matrix(self, q: ArrayLike, qd: ArrayLike, *, out: Array | None = None) -> Array:
        """Return C, in Christoffel form."""
        return self._kernels["coriolis_matrix"](q, qd, out=out)

    def passive(self, q: ArrayLike, qd: ArrayLike, *, out: Array | None = None) -> Array:
        """Return F, the torque that friction and springs take."""
        return self._kernels["passive"](q, qd, out=out)

    def inverse(
        self, q: ArrayLike, qd: ArrayLike, qdd: ArrayLike, *, out: Array | None = None
    ) -> Array:
        """Return τ."""
        return self._kernels["inverse"](q, qd, qdd, out=out)

    def forward(
        self, q: ArrayLike, qd: ArrayLike, tau: ArrayLike, *, out: Array | None = None
    ) -> Array:
        """Return q̈."""
        return self._kernels["forward"](q, qd, tau, out=out)

    def inverse_derivatives(
        self, q: ArrayLike, qd: ArrayLike, qdd: ArrayLike, *, out: Array | None = None
    ) -> InverseDerivatives:
        """Return the derivatives of `inverse`, as views of one array (3, n, n) or (N, 3, n, n)."""
        x = self._kernels["inverse_derivatives"](q, qd, qdd, out=out)
        return InverseDerivatives(x[..., 0, :, :], x[..., 1, :, :], x[..., 2, :, :])

    def forward_derivatives(
        self, q: ArrayLike, qd: ArrayLike, tau: ArrayLike, *, out: Array | None = None
    ) -> ForwardDerivatives:
        """Return the derivatives of `forward`, as views of one array (3, n, n) or (N, 3, n, n)."""
        x = self._kernels["forward_derivatives"](q, qd, tau, out=out)
        return ForwardDerivatives(x[..., 0, :, :], x[..., 1, :, :], x[..., 2, :, :])

    def rollout(
        self, q0: ArrayLike, qd0: ArrayLike, tau: ArrayLike, dt: float, *, method: Method = "euler"
    ) -> Rollout:
        """Hold each torque of a sequence for `dt` seconds. No contact or joint limit acts.

        Args:
            tau: One sequence (T, n), or a batch of them (N, T, n).
            method: Semi-implicit "euler", as in MuJoCo and PyBullet, or the fourth-order "rk4".

        Returns:
            `.t`, and `.q` and `.qd` of shape (T + 1, n) or (N, T + 1, n), which begin with the
            start. A trajectory that blows up, or meets a singular M after its start, turns to NaN
            and leaves the others alone.
        """
        return roll_out(self._scans[method], len(self.robot.tree.independent), q0, qd0, tau, dt)

    def regressor(
        self,
        q: ArrayLike,
        qd: ArrayLike,
        qdd: ArrayLike,
        drives: Iterable[str] = (),
        *,
        out: Array | None = None,
    ) -> Array:
        """Return Y, with τ = Y θ for θ = `standard_parameters(robot, drives)`.

        `drives` adds columns for any of "rotor_inertia", "viscous" and "coulomb".
        """
        return self._kernels["regressor", *drive_terms(drives)](q, qd, qdd, out=out)

    def kinetic_energy(self, q: ArrayLike, qd: ArrayLike, *, out: Array | None = None) -> Array:
        """Return ½ q̇ᵀ M q̇."""
        return _number_if_single(self._kernels["kinetic_energy"](q, qd, out=out))

    def potential_energy(self, q: ArrayLike, *, out: Array | None = None) -> Array:
        """Return the energy of the moving bodies' weight and of any springs."""
        return _number_if_single(self._kernels["potential_energy"](q, out=out))

    def pose(self, q: ArrayLike, link: str, *, out: Array | None = None) -> Array:
        """Return the 4 × 4 pose of `link` in the world."""
        return self._kernels["pose", link](q, out=out)

    def jacobian(
        self, q: ArrayLike, link: str, axes: Axes = "world", *, out: Array | None = None
    ) -> Array:
        """Return the 6 × n matrix from q̇ to the link's ω, then the velocity of its origin.

        Both are along the axes of the "world", or of the "link" itself.
        """
        return self._kernels["jacobian", link, axes](q, out=out)

    def jacobian_rate(
        self,
        q: ArrayLike,
        qd: ArrayLike,
        link: str,
        axes: Axes = "world",
        *,
        out: Array | None = None,
    ) -> Array:
        """Return the time derivative of `jacobian`."""
        return self._kernels["jacobian_rate", link, axes](q, qd, out=out)


class _OnFirstUse(dict[Any, _T]):
    def __init__(self, make: Callable[[Any], _T]) -> None:
        self._make = make

    def __missing__(self, key: Any) -> _T:
        return self.setdefault(key, self._make(key))


def _number_if_single(result: Array) -> Array:
    """Return a float in place of an array without axes, as NumPy's own functions do."""
    return result if result.ndim else result[()]


def _kernel(traces: Traces, key: str | tuple[str, ...]) -> Callable[..., Array]:
    """Compile the method of `traces` that `key` names, with the arguments that follow the name."""
    name, *arguments = (key,) if isinstance(key, str) else key
    return compile_function(
        getattr(traces, name)(*arguments), on_failure=partial(_singular, traces)
    )


def _scan(traces: Traces, method: str) -> Scan:
    return Scan(step_function(traces.forward(), method), partial(_singular, traces))


def _singular(traces: Traces, row: int | None, guard: int) -> NoReturn:
    joint = traces.guarded_joints[guard]
    raise SingularMassError(
        f"The mass matrix of {traces.robot.name!r} is singular at joint {joint!r}"
        f"{'' if row is None else f', in row {row} of the batch'}: it moves no mass or inertia of "
        "its own. Give its links an <inertial>, add rotor inertia, or lock the joint.",
        ("joint", joint),
    )
