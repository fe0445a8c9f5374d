"""A robot's dynamics as native kernels."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NoReturn, TypeAlias

from numpy.typing import ArrayLike

from taming.compiler.kernel import compile_function
from taming.dynamics.traces import Traces
from taming.errors import ModelError, SingularMassError
from taming.kinematics.links import Axes
from taming.model.pose import Array
from taming.model.robot import Robot

Kernel: TypeAlias = Callable[..., Array]


class Dynamics:
    """M(q) q̈ + C(q, q̇) q̇ + G(q) + F(q, q̇) = τ, compiled function by function on first use.

    Each argument is one state (n,) or a batch (N, n), and a batch adds a first axis to the result.
    F, and the rotors' part of M, are zero unless the robot has drives. Calls are thread-safe.
    """

    def __init__(self, traces: Traces) -> None:
        traces.robot.require_numbers("compile")
        if not traces.robot.joint_names:
            raise ModelError(f"{traces.robot.name!r} has no moving joint, and so no dynamics.")
        self._traces = traces
        self._link_kernels: dict[tuple[str, ...], Kernel] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._traces,)

    @property
    def robot(self) -> Robot:
        return self._traces.robot

    @cached_property
    def gravity(self) -> Kernel:
        """gravity(q) is G, the torque that holds the robot still."""
        return compile_function(self._traces.gravity())

    @cached_property
    def mass_matrix(self) -> Kernel:
        """mass_matrix(q) is M, full and symmetric."""
        return compile_function(self._traces.mass_matrix())

    @cached_property
    def coriolis_matrix(self) -> Kernel:
        """coriolis_matrix(q, qd) is C, in Christoffel form."""
        return compile_function(self._traces.coriolis_matrix())

    @cached_property
    def passive(self) -> Kernel:
        """passive(q, qd) is F, the torque that friction and springs take."""
        return compile_function(self._traces.passive())

    @cached_property
    def inverse(self) -> Kernel:
        """inverse(q, qd, qdd) is τ."""
        return compile_function(self._traces.inverse())

    @cached_property
    def forward(self) -> Kernel:
        """forward(q, qd, tau) is q̈. It raises `SingularMassError` where M has no inverse."""
        on_failure = partial(_singular, self.robot)
        return compile_function(self._traces.forward(), on_failure=on_failure)

    @cached_property
    def kinetic_energy(self) -> Kernel:
        """kinetic_energy(q, qd) is ½ q̇ᵀ M q̇."""
        return compile_function(self._traces.kinetic_energy())

    @cached_property
    def potential_energy(self) -> Kernel:
        """potential_energy(q) is that of the moving bodies' weight and of any springs."""
        return compile_function(self._traces.potential_energy())

    def pose(self, q: ArrayLike, link: str) -> Array:
        """Return the 4 × 4 pose of `link` in the world."""
        return self._link_kernel("pose", link)(q)

    def jacobian(self, q: ArrayLike, link: str, axes: Axes = "world") -> Array:
        """Return the 6 × n matrix from q̇ to the link's ω, then the velocity of its origin.

        Both are along the axes of the "world", or of the "link" itself.
        """
        return self._link_kernel("jacobian", link, axes)(q)

    def jacobian_rate(self, q: ArrayLike, qd: ArrayLike, link: str, axes: Axes = "world") -> Array:
        """Return the time derivative of `jacobian`."""
        return self._link_kernel("jacobian_rate", link, axes)(q, qd)

    def _link_kernel(self, *key: str) -> Kernel:
        if key not in self._link_kernels:
            self._link_kernels[key] = compile_function(getattr(self._traces, key[0])(*key[1:]))
        return self._link_kernels[key]


def _singular(robot: Robot, row: int | None, guard: int) -> NoReturn:
    joint = robot.joint_names[-1 - guard]
    raise SingularMassError(
        f"The mass matrix of {robot.name!r} is singular at joint {joint!r}"
        f"{'' if row is None else f', in row {row} of the batch'}: it moves no mass or inertia of "
        "its own. Give its links an <inertial>, add rotor inertia, or lock the joint.",
        ("joint", joint),
    )
