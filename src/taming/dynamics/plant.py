"""A robot as a discrete-time system: the one fixed step that rollouts and simulators share."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from taming.dynamics.compiled import Dynamics, require_compiled
from taming.dynamics.parameters import ParameterValues, Wrenches
from taming.dynamics.rollouts import Rollout
from taming.dynamics.stepping import PLANT_DERIVATIVES, PLANT_STEP
from taming.model.joint_values import PerJoint, torque_bounds
from taming.support.arguments import Array, positive


class Plant:
    """One native time step of a robot: (q, q̇, u) ↦ the next (q, q̇).

    The step is semi-implicit Euler: first the velocity, then the position at that velocity. The
    joints' friction is taken at the end of the step, so any amount of it is stable, and a joint
    with dry friction sticks. Springs and force elements are taken at the start. There are no
    contacts and no end stops. Loops stay closed. `u` has an entry for each of `robot.actuated`.

    Each argument of a method is one state (n,) or a batch (..., n), and `wrenches` and
    `parameters` are as for `Dynamics`.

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
        limits = torque_bounds(robot, torque_limits)
        self._limits = tuple(limits.tolist())
        self._step = (PLANT_STEP, self._limits if np.isfinite(limits).any() else None)
        self._nq, self._nv = robot.space.nq, robot.space.nv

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
        """The limit of each actuated joint's torque. It is infinite where there is none."""
        return np.array(self._limits)

    def step(
        self,
        q: ArrayLike,
        qd: ArrayLike,
        u: ArrayLike,
        *,
        wrenches: Wrenches = None,
        parameters: ParameterValues = None,
    ) -> tuple[Array, Array]:
        """Return q and q̇ after holding the torque `u` [N m or N] for one step.

        Raises:
            SingularMassError: If a joint moves no inertia.
        """
        kernel = self._dynamics.kernels(parameters, wrenches)[self._step]
        x = kernel(q, qd, u, self._dt_array)
        return x[..., : self._nq], x[..., self._nq :]

    def rollout(
        self,
        q0: ArrayLike,
        qd0: ArrayLike,
        u: ArrayLike,
        *,
        wrenches: Wrenches = None,
        parameters: ParameterValues = None,
    ) -> Rollout:
        """Take one step for each torque of a sequence (T, n), or of N sequences (N, T, n).

        A wrench is one for all steps (6,), one for each (T, 6), or a batch (N, T, 6) or (N, 1, 6).

        Returns:
            `.t`, and `.q` and `.qd` of shape (T + 1, n) or (N, T + 1, n), which begin with the
            start. A trajectory that blows up turns to NaN, and leaves the others alone.
        """
        return self._dynamics.repeat(self._step, (q0, qd0), ("u", u), self.dt, parameters, wrenches)

    def linearize(
        self,
        q: ArrayLike,
        qd: ArrayLike,
        u: ArrayLike,
        *,
        wrenches: Wrenches = None,
        parameters: ParameterValues = None,
    ) -> tuple[Array, Array]:
        """Return the exact derivatives of `step`: δx⁺ = A δx + B δu, with δx = (δq, δq̇).

        δq is laid out as a velocity is, as in `Space.integrate`. So A is (2 nv, 2 nv), and B has a
        column for each actuated joint. A batch adds a first axis. A joint that sticks during the
        step has a velocity row of zeros, and a clipped torque has a column of zeros.
        """
        x = self._dynamics.kernels(parameters, wrenches)[PLANT_DERIVATIVES, self._limits](
            q, qd, u, self._dt_array
        )
        states = 2 * self._nv
        return x[..., :states], x[..., states:]
