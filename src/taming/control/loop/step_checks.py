"""Checks each step of a run for a joint that runs away, or a torque that cannot be sent."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from taming.algebra.graph import Graph, Term, if_less
from taming.algebra.graph.function import Function
from taming.compiler.kernel import compile_function
from taming.errors import DivergedError, InputError
from taming.model.joint_values import spread_over_velocities
from taming.model.robot import Robot
from taming.ports.connector import JointState
from taming.support.arguments import Array, real_array

_LARGEST = sys.float_info.max
_FASTEST = 1000.0  # [rad/s or m/s], or one unit a step if that is more. Past it, a run diverged.


@functools.cache
def check_kernels(nq: int, nv: int, nu: int) -> tuple[Callable[..., Array], Callable[..., Array]]:
    """Return the two kernels that check and record a step. A failed check is an `InputError`.

    Between steps of a simulator, which empty the processor's caches, they are several times
    quicker than NumPy's calls.

    `observe(q, qd, measured, fast)` joins its first three arguments, if q is finite and each speed
    is under `fast[0]`. `limit(tau, limits)` gives tau and tau clipped, if it is finite.
    """
    graph = Graph()
    q, qd, measured, tau, limits = map(graph.inputs, (nq, nv, nu, nu, nu))
    fast = graph.inputs(1)

    def under(values: Sequence[Term], bound: Term) -> list[Term]:
        return [if_less(if_less(x, 0.0, -x, x), bound, 1.0, 0.0) for x in values]

    pairs = zip(tau, limits, strict=True)
    clipped = [if_less(top, x, top, if_less(x, -top, -top, x)) for x, top in pairs]
    sane = [*under(q, _LARGEST), *under(qd, fast[0])]
    state, torques = (
        {"q": q, "qd": qd, "measured": measured, "fast": fast},
        {"tau": tau, "limits": limits},
    )
    observe = Function.of("observe", state, [*q, *qd, *measured], sane)
    limit = Function.of("limit", torques, [tau, clipped], under(tau, _LARGEST))
    return compile_function(observe), compile_function(limit)


class StepChecks:
    """The slow checks that word an error. They run only after `check_kernels` refuses a step."""

    def __init__(self, robot: Robot, simulator: str, dt: float, stop_speed: float) -> None:
        self._robot, self._joints, self._simulator = robot, robot.tree.axes, simulator
        self._dt, self._stop_speed, self._fastest = dt, stop_speed, max(_FASTEST, 1 / dt)
        self.fast = np.array([min(self._fastest, stop_speed)])

    def check(self, state: JointState, t: float) -> None:
        if not (np.isfinite(state.q).all() and (np.abs(state.qd) < self._fastest).all()):
            self._runaway(state, t)

    def stops(self, state: JointState, t: float) -> bool:
        """Whether a joint is at the stop speed. One that the step cannot follow has diverged."""
        self.check(state, t)
        if (speed := np.abs(state.qd).max()) >= self._stop_speed and speed * self._dt > 1:
            self._runaway(state, t)
        return bool(speed >= self._stop_speed)

    def torque(self, commanded: Any, state: JointState, t: float) -> Array:
        """Return what a controller gave as a finite vector, or else say what is wrong with it."""
        tau = (
            None
            if commanded is None
            else np.atleast_1d(real_array(commanded, "The controller's torque"))
        )
        actuated = self._robot.actuated
        if tau is None or tau.shape != (len(actuated),):
            found = "nothing" if tau is None else f"an array of shape {tau.shape}"
            raise InputError(
                f"The controller returned {found}. Return one torque for each of the "
                f"{len(actuated)} {'' if self._robot.is_actuated_tree else 'actuated '}joints: "
                f"{', '.join(actuated)}."
            ) from None
        self.check(state, t)
        self.finite(spread_over_velocities(self._robot, tau), t, "the controller asked for")
        return tau

    def finite(self, tau: Array, t: float, source: str) -> None:
        for i in np.flatnonzero(~(np.abs(tau) < _LARGEST)):
            self._fail(i, t, f"{source} a torque of {tau[i]}, which was not sent")

    def _runaway(self, state: JointState, t: float) -> NoReturn:
        finite = self._robot.space.per_velocity(np.isfinite(state.q), True) & np.isfinite(state.qd)
        speeds = np.where(finite, np.abs(state.qd), np.inf)
        i = speeds.argmax()
        speed = f"its speed reached {speeds[i]:.4g} {'rad' if self._joints[i].turns else 'm'}/s"
        cause = speed if np.isfinite(speeds[i]) else "its state is not finite"
        self._fail(i, t, f"{cause}. Shorten dt and control_dt, or lower any gains")

    def _fail(self, joint: Any, t: float, cause: str) -> NoReturn:
        raise DivergedError(
            f"The run in {self._simulator} diverged at joint {self._joints[joint].name!r}, "
            f"at t = {t:.10g} s: {cause}."
        ) from None
