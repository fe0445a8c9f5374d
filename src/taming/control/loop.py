"""The control loop: read, decide, limit, step. It hands on its samples in blocks."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from taming.control.controllers import Law
from taming.control.disturbances import Push, pushed
from taming.control.trajectory import Rest, Setpoint, Trajectory
from taming.control.watch import Watch, limiter
from taming.dynamics.compiled import Dynamics
from taming.errors import InputError
from taming.model.pose import Array
from taming.model.state import JointState
from taming.ports.connector import Connector

BLOCK = 1000  # Steps. A process that is killed outright loses fewer than this.


@dataclass(frozen=True, eq=False)
class Plan:
    """A run's settings, already checked.

    Attributes:
        plant: The dynamics of the robot in the simulator, through which pushes act.
        control_steps: For how many steps the controller's torque is held.
        noise: The standard deviations on q, qd and the measured torque, with shape (3, n).
        stop_speed: The run ends early, and well, once a joint is this fast.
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
    stop_speed: float


class Block(NamedTuple):
    """Consecutive steps, a row each. `asked` is the controller's torque, before the limits."""

    step: Any
    q: Array
    qd: Array
    asked: Array
    measured: Array | None
    goal: Array
    final: bool = False


def run_loop(connector: Connector, law: Law, plan: Plan, keep: Callable[[Block], None]) -> None:
    """Run `plan`. Whatever stops it, `keep` has been given every finished step.

    A last block of one row holds the final state, under the last step's torques.

    Raises:
        DivergedError: If a joint runs away, or a torque is not finite.
    """
    connector.reset(JointState(plan.start.q.copy(), plan.start.qd.copy()))
    loop, done = _Loop(connector, law, plan, keep), 0
    while done < plan.steps and (more := loop.advance(done, min(BLOCK, plan.steps - done))):
        done += more
    loop.finish(done)


class _Loop:
    def __init__(
        self, connector: Connector, law: Law, plan: Plan, keep: Callable[[Block], None]
    ) -> None:
        self._connector, self._law, self._plan, self._keep = connector, law, plan, keep
        self._watch = Watch(plan.plant.robot, connector.name, connector.dt, plan.stop_speed)
        self._random = np.random.default_rng(plan.seed)
        self._last = Block(None, *np.zeros((5, 1, len(plan.start.q))))

    def advance(self, first: int, count: int) -> int:
        """Take steps, and return how many came before any joint reached the stop speed.

        A step of PyBullet takes little longer than thirty calls of Python's, so the loop is flat.
        """
        plan, watch, law, limits = self._plan, self._watch, self._law, self._plan.torque_limits
        read, step, sense = (
            self._connector.read,
            self._connector.step,
            self._connector.measured_torque,
        )
        q, qd, asked, measured = np.empty((4, count, n := len(limits)))
        goals, noise, limit = self._goals(first, count), self._noise(count), limiter(n)
        noisy, pushes, period, fast = (
            plan.noise[:2].any().item(),
            plan.pushes,
            plan.control_steps,
            watch.fast,
        )
        done, felt = 0, None
        wish: Any = self._last.asked[-1]
        try:
            for goal in self._each(goals):
                q[done], qd[done] = state = read()
                if not math.hypot(*state[1].tolist()) < fast and watch.stops(state, goal.t):
                    break
                if (first + done) % period == 0:
                    wish = law(JointState(*(noise[done, :2] + state)) if noisy else state, goal)
                try:
                    tau = limit(wish, limits)
                except InputError:
                    tau = None
                if tau is None or tau.ndim != 1:
                    tau = limit(wish := watch.torque(wish, state, goal.t), limits)
                asked[done] = wish
                if pushes:
                    felt = self._push(tau, goal.t, q[done])
                else:
                    step(tau)
                    felt = sense()
                if felt is not None:
                    measured[done] = felt
                done += 1
        finally:
            if done:
                sensed = None if felt is None else measured[:done] + noise[:done, 2]
                columns = (q[:done], qd[:done], asked[:done], sensed, goals.q[:done])
                self._last = Block(np.arange(first, first + done), *columns)
                self._keep(self._last)
        return done

    def finish(self, step: int) -> None:
        state, goal, last = self._connector.read(), self._goals(step, 1), self._last
        self._watch.check(state, goal.t[0])
        torques = (last.asked[-1:], None if last.measured is None else last.measured[-1:])
        self._keep(Block(np.array([step]), state.q[None], state.qd[None], *torques, goal.q, True))

    def _push(self, tau: Array, t: float, q: Array) -> Array | None:
        """Step with the pushes added to the torque. They are no part of what a motor gives."""
        load = pushed(self._plan.pushes, self._plan.plant, t + self._connector.dt / 2, q)
        self._watch.finite(total := tau + load, t, "the pushes add up to")
        self._connector.step(total)
        felt = self._connector.measured_torque()
        return None if felt is None else felt - load

    def _goals(self, first: int, count: int) -> Setpoint:
        t = times(np.arange(first, first + count), self._connector.dt)
        arrays = np.array(self._plan.target.at(t)[1:], dtype=np.float64)
        arrays.flags.writeable = False
        return Setpoint(t, *arrays)

    def _each(self, goals: Setpoint) -> Iterator[Setpoint]:
        still = isinstance(self._plan.target, Rest)
        columns = (repeat(array[0]) if still else array for array in goals[1:])
        return map(tuple.__new__, repeat(Setpoint), zip(goals.t.tolist(), *columns, strict=False))

    def _noise(self, count: int) -> Array:
        shape = (count, *self._plan.noise.shape)
        if self._plan.noise.any():
            return self._plan.noise * self._random.standard_normal(shape)
        return np.zeros(shape)


def times(steps: Any, dt: float) -> Array:
    """Return the times of these steps. Dividing by a whole rate gives 0.009, and not 0.009…01."""
    rate = round(1 / dt)
    return np.asarray(steps / rate if abs(rate * dt - 1) < 1e-12 else steps * dt)
