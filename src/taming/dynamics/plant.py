"""A robot as a discrete-time system: the one fixed step that rollouts and simulators share."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from taming.dynamics.compiled import Dynamics, require_compiled
from taming.dynamics.parameters import ParameterValues
from taming.dynamics.stepping import EULER_STEP, EULER_STEP_DERIVATIVES, Rollout
from taming.model.joint_values import JointRanges, PerJoint, bounds
from taming.support.arguments import Array, positive


class Plant:
    """One native time step of a robot: (q, q̇, u) ↦ the next (q, q̇).

    The step is semi-implicit Euler: first the velocity, then the position at that velocity. The
    joints' friction is taken at the end of the step, so any amount of it is stable, and a joint
    with dry friction sticks. Springs and force elements are taken at the start. There are no
    contacts and no end stops.

    Each argument of a method is one state (n,) or a batch (..., n), and `parameters` gives the
    robot's symbols their values, as for `Dynamics`.

    Args:
        dynamics: The compiled robot. Its strategies and force elements count.
        dt: The length of a step [s].
        torque_limits: The largest size of each joint's torque [N m or N], to which `u` is clipped.
            By default the robot's own limits; `math.inf` is none.
    """

    def __init__(
        self, dynamics: Dynamics, dt: float, *, torque_limits: PerJoint | None = None
    ) -> None:
        robot = require_compiled(dynamics, "A Plant").robot
        self._dynamics, self._dt = dynamics, positive(dt, "dt")
        self._dt_array = np.array([self._dt], dynamics.dtype)
        limits = bounds(robot, torque_limits, "torque_limits", JointRanges.of(robot).effort)
        self._limits = tuple(limits.tolist())
        self._step = (EULER_STEP, self._limits if np.isfinite(limits).any() else None)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), torque_limits=self._limits), (self._dynamics, self.dt)

    def __repr__(self) -> str:
        return f"<Plant of {self._dynamics.robot.name!r}, dt = {self.dt:g} s>"

    @property
    def dynamics(self) -> Dynamics:
        """The dynamics that are stepped."""
        return self._dynamics

    @property
    def dt(self) -> float:
        """The length of a step [s]."""
        return self._dt

    @property
    def torque_limits(self) -> Array:
        """The limit of each joint's torque, (n,). It is infinite where there is none."""
        return np.array(self._limits)

    def step(
        self, q: ArrayLike, qd: ArrayLike, u: ArrayLike, *, parameters: ParameterValues = None
    ) -> tuple[Array, Array]:
        """Return q and q̇ after holding the torque `u` [N m or N] for one step.

        Raises:
            SingularMassError: If a joint moves no inertia.
        """
        x = self._dynamics.kernels(parameters)[self._step](q, qd, u, self._dt_array)
        return x[..., 0, :], x[..., 1, :]

    def rollout(
        self, q0: ArrayLike, qd0: ArrayLike, u: ArrayLike, *, parameters: ParameterValues = None
    ) -> Rollout:
        """Take one step for each torque of a sequence (T, n), or of N sequences (N, T, n).

        Returns:
            `.t`, and `.q` and `.qd` of shape (T + 1, n) or (N, T + 1, n), which begin with the
            start. A trajectory that blows up turns to NaN, and leaves the others alone.
        """
        return self._dynamics.repeat(self._step, (q0, qd0), ("u", u), self.dt, parameters)

    def linearize(
        self, q: ArrayLike, qd: ArrayLike, u: ArrayLike, *, parameters: ParameterValues = None
    ) -> tuple[Array, Array]:
        """Return the exact derivatives of `step`: δx⁺ = A δx + B δu, with x = (q, q̇).

        A is (2n, 2n) and B is (2n, n); a batch adds a first axis. A joint that sticks during the
        step has a velocity row of zeros, and a clipped torque has a column of zeros.
        """
        x = self._dynamics.kernels(parameters)[EULER_STEP_DERIVATIVES, self._limits](
            q, qd, u, self._dt_array
        )
        states = 2 * len(self._limits)
        return x[..., :states], x[..., states:]
