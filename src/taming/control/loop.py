"""The control loop: read, decide, limit, step. It hands on its samples in blocks."""

import math
import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any, NamedTuple, NoReturn

import numpy as np

from taming.compiler.arguments import real_array
from taming.control.controllers import Law
from taming.control.disturbances import Push, pushed
from taming.control.trajectory import Setpoint, Trajectory
from taming.dynamics.compiled import Dynamics
from taming.errors import DivergedError, InputError
from taming.model.pose import Array
from taming.model.state import JointState
from taming.ports.connector import Connector

BLOCK = 500  # Steps. A process that is killed outright loses fewer than this.
_FASTEST = 1000.0  # [rad/s or m/s], or one unit a step if that is more. Past it, a run diverged.


@dataclass(frozen=True, eq=False)
class Plan:
    """A run's settings, already checked.

    Attributes:
        plant: The dynamics of the robot in the simulator, through which pushes act.
        control_steps: For how many steps the controller's torque is held.
        noise: The standard deviations on q, qd and the measured torque, with shape (3, n).
    """

    plant: Dynamics
    start: JointState
    target: Trajectory
    steps: int
    control_steps: int
    torque_limits: Array
    pushes: Sequence[Push]
    noise: Array
    seed: int


class Block(NamedTuple):
    """Consecutive steps, a row each. `asked` is the controller's torque, before the limits."""

    step: Any
    q: Array
    qd: Array
    asked: Array
    measured: Array | None
    goal: Array


def run_loop(connector: Connector, law: Law, plan: Plan, keep: Callable[[Block], None]) -> None:
    """Run `plan`. Whatever stops it, `keep` has been given every finished step.

    A last block of one row holds the final state, under the last step's torques.

    Raises:
        DivergedError: If a joint runs away, or a torque is not finite.
    """
    connector.reset(JointState(plan.start.q.copy(), plan.start.qd.copy()))
    loop = _Loop(connector, law, plan, keep)
    for first in range(0, plan.steps, BLOCK):
        loop.advance(range(first, min(first + BLOCK, plan.steps)))
    loop.finish()


class _Loop:
    def __init__(
        self, connector: Connector, law: Law, plan: Plan, keep: Callable[[Block], None]
    ) -> None:
        self._connector, self._law, self._plan, self._keep = connector, law, plan, keep
        self._names = plan.plant.robot.joint_names
        self._fastest = max(_FASTEST, 1 / connector.dt)
        # An infinite torque must fail the quick comparison even where there is no limit.
        self._limits = np.minimum(plan.torque_limits, sys.float_info.max).tolist()
        self._random = np.random.default_rng(plan.seed)
        self._asked = self._tau = np.zeros(len(self._names))
        self._measured: Array | None = None

    def advance(self, steps: range) -> None:
        plan, connector, n = self._plan, self._connector, len(self._names)
        q, qd, asked, measured = np.empty((4, len(steps), n))
        goals, noise = self._goals(steps), self._noise(len(steps))
        errors = noise[:, :2] if plan.noise[:2].any() else repeat(None)
        done, felt = 0, None
        try:
            for step, goal, error in zip(steps, _rows(goals), errors, strict=False):
                q[done], qd[done] = state = connector.read()
                if not math.hypot(*state.qd.tolist()) < self._fastest:
                    self._check(state, goal.t)
                if step % plan.control_steps == 0:
                    self._decide(state if error is None else JointState(*(error + state)), goal)
                asked[done] = self._asked
                felt = self._push(goal.t, q[done]) if plan.pushes else self._step()
                if felt is not None:
                    measured[done] = felt
                done += 1
        finally:
            if done:
                sensed = None if felt is None else measured[:done] + noise[:done, 2]
                self._measured = None if sensed is None else sensed[-1:]
                rows = np.arange(steps.start, steps.start + done)
                self._keep(Block(rows, q[:done], qd[:done], asked[:done], sensed, goals.q[:done]))

    def finish(self) -> None:
        state, last = self._connector.read(), self._plan.steps
        goal = self._goals(range(last, last + 1))
        self._check(state, goal.t[0])
        rows = (state.q[None], state.qd[None], self._asked[None], self._measured, goal.q)
        self._keep(Block(np.array([last]), *rows))

    def _decide(self, state: JointState, goal: Setpoint) -> None:
        tau: Any = self._law(state, goal)
        if type(tau) is not np.ndarray or tau.shape != self._tau.shape or tau.dtype != np.float64:
            tau = self._as_torque(tau)
        self._asked = self._tau = tau
        # On a few joints, Python's floats are several times quicker than NumPy's calls.
        if not all(map(operator.le, map(abs, tau.tolist()), self._limits)):
            self._tau = self._limited(tau, state, goal.t)

    def _step(self) -> Array | None:
        self._connector.step(self._tau)
        return self._connector.measured_torque()

    def _push(self, t: float, q: Array) -> Array | None:
        """Step with the pushes added to the torque. They are no part of what a motor gives."""
        load = pushed(self._plan.pushes, self._plan.plant, t + self._connector.dt / 2, q)
        tau = self._tau + load
        for i in np.flatnonzero(~np.isfinite(tau)):
            self._stop(i, t, f"the pushes add up to {tau[i]}. Push less hard")
        self._connector.step(tau)
        felt = self._connector.measured_torque()
        return None if felt is None else felt - load

    def _goals(self, steps: range) -> Setpoint:
        t = times(np.arange(steps.start, steps.stop), self._connector.dt)
        arrays = np.array(self._plan.target.at(t)[1:], dtype=np.float64)
        arrays.flags.writeable = False
        return Setpoint(t, *arrays)

    def _noise(self, rows: int) -> Array:
        shape = (rows, *self._plan.noise.shape)
        if self._plan.noise.any():
            return self._plan.noise * self._random.standard_normal(shape)
        return np.zeros(shape)

    def _as_torque(self, tau: Any) -> Array:
        array = None if tau is None else np.atleast_1d(real_array(tau, "The controller's torque"))
        if array is None or array.shape != self._tau.shape:
            found = "nothing" if array is None else f"an array of shape {array.shape}"
            raise InputError(
                f"The controller returned {found}. Return one torque for each of the "
                f"{len(self._names)} joints: {', '.join(self._names)}."
            )
        return array

    def _limited(self, tau: Array, state: JointState, t: float) -> Array:
        for i in np.flatnonzero(~np.isfinite(tau)):
            self._check(state, t)
            self._stop(i, t, f"the controller asked for a torque of {tau[i]}, which was not sent")
        return np.minimum(np.maximum(tau, -self._plan.torque_limits), self._plan.torque_limits)

    def _check(self, state: JointState, t: float) -> None:
        speeds = np.where(np.isfinite(state.q + state.qd), np.abs(state.qd), np.inf)
        if speeds.max() >= self._fastest:
            i = speeds.argmax()
            unit = "rad/s" if self._plan.plant.robot.tree.independent[i].turns else "m/s"
            speed = f"its speed reached {speeds[i]:.3g} {unit}"
            cause = speed if np.isfinite(speeds[i]) else "its state is not finite"
            self._stop(i, t, f"{cause}. Lower the gains, or shorten dt and control_dt")

    def _stop(self, joint: Any, t: float, cause: str) -> NoReturn:
        raise DivergedError(
            f"The run in {self._connector.name} diverged at joint {self._names[joint]!r}, "
            f"at t = {t:.10g} s: {cause}."
        )


def times(steps: Any, dt: float) -> Array:
    """Return the times of these steps. Dividing by a whole rate gives 0.009, and not 0.009…01."""
    rate = round(1 / dt)
    return np.asarray(steps / rate if abs(rate * dt - 1) < 1e-12 else steps * dt)


def _rows(goals: Setpoint) -> Iterator[Setpoint]:
    rows = zip(goals.t.tolist(), *goals[1:], strict=True)
    return map(tuple.__new__, repeat(Setpoint), rows)
