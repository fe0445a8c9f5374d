"""A robot's dynamics as native kernels."""

import itertools
from collections.abc import Iterable
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from taming.algebra import quaternions
from taming.dynamics import quantities
from taming.dynamics.compiled.base import is_traced
from taming.dynamics.compiled.clearance import Clearance
from taming.dynamics.compiled.derivatives import Derivatives
from taming.dynamics.compiled.kinematics import Kinematics
from taming.dynamics.compiled.loops import Loops
from taming.dynamics.forces import warn_of_dry_friction
from taming.dynamics.parameters import ParameterValues, Wrenches
from taming.dynamics.quantities import input_size
from taming.dynamics.regressor import drive_terms
from taming.dynamics.rollouts import Rollout
from taming.dynamics.runge_kutta import RK4_STEP
from taming.dynamics.stepping import EULER_STEP
from taming.errors import InputError
from taming.support.arguments import Array, one_of


class Dynamics(Derivatives, Kinematics, Loops, Clearance):
    """M(q) q̈ + C(q, q̇) q̇ + G(q) + F(q, q̇) = τ, compiled function by function on first use.

    Each argument is one state (n,) or a batch (..., n). Leading axes broadcast by NumPy's rules,
    and come first in the result. `out` is an array to hold the result. F, and the rotors' part of
    M, are zero unless the robot has drives. What needs M⁻¹ raises `SingularMassError` where there
    is none.

    q has `robot.space.nq` entries. Velocities, accelerations and torques have n = `robot.space.nv`,
    passive joints and a floating base included. `wrenches` gives, by a link's name, the external
    (moment, force) on it: at its origin, and along the world's axes.

    `parameters` gives the robot's symbols their values, by name. Each is one number, or an array
    that broadcasts against the leading axes. `with_parameters` sets defaults.

    Calls are thread-safe. A long batch is shared among the cores, or `TAMING_THREADS` of them.
    """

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
        pose, nv = np.full(self.robot.space.nq, np.nan), self.robot.space.nv
        for part in self.robot.space.quaternion_joints:
            pose[part.quaternion] = quaternions.IDENTITY
        for name, rows in itertools.product(names, [(), (1,)] if batch else [()]):
            q = np.tile(pose, (*rows, 1))
            if name == "rollout":
                self.rollout(q, np.full(nv, np.nan), np.zeros((1, nv)), 1.0, parameters=unknown)
                continue
            quantity = quantities.EXPORTED[name]
            sizes = [input_size(self.robot, argument) for argument in quantity.inputs[1:]]
            arguments = [q, *(np.full((*rows, size), np.nan) for size in sizes)]
            getattr(self, name)(*arguments, *quantity.link_settings(link), parameters=unknown)
        return self

    def gravity(
        self, q: ArrayLike, *, out: Array | None = None, parameters: ParameterValues = None
    ) -> Array:
        """Return the gravity torque G(q) = ∂U/∂q, which holds the robot still.

        The result has shape (n,), in N m or N.
        """
        try:
            kernels = self._kernels if parameters is None else self.kernels(parameters)
            return kernels[quantities.GRAVITY](q, out=out)
        except InputError:
            if not is_traced(q):
                raise
        return self.inlined(quantities.GRAVITY, q, parameters)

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
        wrenches: Wrenches = None,
        out: Array | None = None,
        parameters: ParameterValues = None,
    ) -> Array:
        """Return the inverse dynamics, τ = M(q) q̈ + C(q, q̇) q̇ + G(q) + F(q, q̇).

        The default strategy uses the recursive Newton-Euler algorithm (RNEA). The result has shape
        (n,), in N m or N. It is that of the tree, with any loops cut: see `actuated_torque`.
        """
        is_plain = parameters is None and wrenches is None
        kernels = self._kernels if is_plain else self.kernels(parameters, wrenches)
        return kernels[quantities.INVERSE](q, qd, qdd, out=out)

    def forward(
        self,
        q: ArrayLike,
        qd: ArrayLike,
        tau: ArrayLike,
        *,
        wrenches: Wrenches = None,
        out: Array | None = None,
        parameters: ParameterValues = None,
    ) -> Array:
        """Return the forward dynamics, q̈ = M(q)⁻¹ (τ − C(q, q̇) q̇ − G(q) − F(q, q̇)).

        It uses the articulated-body algorithm (ABA) or a sparse factorisation of M, whichever takes
        fewer operations. The result has shape (n,), in rad/s² or m/s². Loops add the forces that
        keep them closed, for which the state must be an assembled one.
        """
        is_plain = parameters is None and wrenches is None
        kernels = self._kernels if is_plain else self.kernels(parameters, wrenches)
        return kernels[quantities.FORWARD](q, qd, tau, out=out)

    def actuated_torque(
        self,
        q: ArrayLike,
        qd: ArrayLike,
        qdd_actuated: ArrayLike,
        *,
        wrenches: Wrenches = None,
        out: Array | None = None,
        parameters: ParameterValues = None,
    ) -> Array:
        """Return the torque on each of `robot.actuated` that gives them these accelerations.

        Loops stay closed, and passive joints and a floating base move as they must. Where there
        are more motors than degrees of freedom, the result is the smallest torque that comes
        nearest to the accelerations.
        """
        return self.kernels(parameters, wrenches)[quantities.ACTUATED_TORQUE](
            q, qd, qdd_actuated, out=out
        )

    def joint_wrenches(
        self,
        q: ArrayLike,
        qd: ArrayLike,
        qdd: ArrayLike,
        *,
        wrenches: Wrenches = None,
        out: Array | None = None,
        parameters: ParameterValues = None,
    ) -> Array:
        """Return the bearing loads: the (moment, force) of each joint's parent on its child.

        The result has a row for each of `robot.joint_names`, in the child link's frame. It counts
        the links' weight and inertia, `wrenches`, and what the loops carry under `actuated_torque`.
        Along the joint's axis it is the net of motor and drive. Force elements are left out.
        """
        return self.kernels(parameters, wrenches)[quantities.JOINT_WRENCHES](q, qd, qdd, out=out)

    def rollout(
        self,
        q0: ArrayLike,
        qd0: ArrayLike,
        tau: ArrayLike,
        dt: float,
        *,
        method: Literal["euler", "rk4"] = "euler",
        wrenches: Wrenches = None,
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
            wrenches: For each link, one for all steps (6,), one for each (T, 6), or a batch.
            parameters: The values of the robot's symbols: one for all rollouts, or one for each.

        Returns:
            `.t`, and `.q` and `.qd` of shape (T + 1, n) or (N, T + 1, n), which begin with the
            start. A trajectory that blows up, or meets a singular M after its start, turns to NaN
            and leaves the others alone.
        """
        is_euler = one_of(method, ("euler", "rk4"), "method") == "euler"
        if not is_euler:
            warn_of_dry_friction(self.robot, 'The method "rk4"', 'Use method="euler"')
        step = EULER_STEP if is_euler else RK4_STEP
        return self.repeat(step, (q0, qd0), ("tau", tau), dt, parameters, wrenches)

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
        that do not depend on θ, such as those of springs or of a counterweight of fixed mass, and
        the drives of joints with several axes.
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
