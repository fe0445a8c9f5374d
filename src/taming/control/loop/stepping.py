"""The control loop: read, decide, limit, step. It hands on its samples in blocks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from taming.control.controllers.joint_space import Law
from taming.control.loop.disturbances import Push, pushed
from taming.control.loop.step_checks import StepChecks, check_kernels
from taming.control.trajectories.trajectory import Rest, Setpoint, Trajectory
from taming.dynamics.compiled import Dynamics
from taming.errors import InputError
from taming.model.joint_values import spread_over_velocities
from taming.model.world import World
from taming.ports.connector import Connector, JointState
from taming.support.arguments import Array

BLOCK = 1000  # Steps. A process that is killed outright loses fewer than this.


@dataclass(frozen=True, eq=False, kw_only=True)
class RunPlan:
    """A run's settings after their checks, with times counted in steps.

    Attributes:
        simulated: The dynamics of the robot in the simulator, through which pushes act.
        target: The goal. If the user gave none, `has_target` is false and it rests at the start.
        dt: The simulator's step [s].
        control_steps: For how many steps the controller's torque is held.
        sample_steps: The number of steps from one kept sample to the next.
        noise: The standard deviations on q, qd and the measured torque, with shape (3, nv).
        stop_speed: The run ends early, as completed, once a joint is this fast.
        between_plans: The controller's method of that name, such as a servo. It gives the torque
            in the steps in which the controller is not asked.
    """

    simulated: Dynamics
    start: JointState
    target: Trajectory
    has_target: bool
    dt: float
    steps: int
    control_steps: int
    sample_steps: int
    torque_limits: Array
    pushes: Sequence[Push]
    noise: Array
    seed: int
    stop_speed: float
    world: World | None = None
    between_plans: Law | None = None


class StepBlock(NamedTuple):
    """Consecutive steps, a row each. `commanded` is the controller's torque, before the limits."""

    step: Any
    q: Array
    qd: Array
    commanded: Array
    tau: Array
    measured: Array | None
    goal: Array
    contacts: Array | None
    final: bool = False


def run_loop(
    connector: Connector, law: Law, plan: RunPlan, keep: Callable[[StepBlock], None]
) -> None:
    """Run `plan` on a connector that was reset. Whatever stops it, `keep` gets every finished step.

    A last block of one row holds the final state, under the last step's torques.

    Raises:
        DivergedError: If a joint runs away, or a torque is not finite.
    """
    loop, done = _ControlLoop(connector, law, plan, keep), 0
    while done < plan.steps and (more := loop.advance(done, min(BLOCK, plan.steps - done))):
        done += more
    loop.finish(done)


class _ControlLoop:
    def __init__(
        self, connector: Connector, law: Law, plan: RunPlan, keep: Callable[[StepBlock], None]
    ) -> None:
        self._connector, self._law, self._plan, self._keep = connector, law, plan, keep
        self._checks = StepChecks(
            plan.simulated.robot, connector.name, connector.dt, plan.stop_speed
        )
        self._robot, self._space = plan.simulated.robot, plan.simulated.robot.space
        self._is_underactuated = len(plan.torque_limits) < self._space.nv
        if plan.pushes and self._is_underactuated and not hasattr(connector, "step_under_load"):
            raise InputError(
                f"{connector.name} takes torques only for the actuated joints, so a push cannot "
                "act in it. Give a simulator's name, or leave out the pushes."
            )
        self._random = np.random.default_rng(plan.seed)
        self._commanded: Any = None
        self._touches = bool(plan.world and plan.world.shapes)
        self._contacts: list[Array] = []
        self._torques: tuple[Array, Array, Array | None]

    def advance(self, first: int, count: int) -> int:
        """Take steps, and return how many came before any joint reached the stop speed.

        One PyBullet step costs about as much as thirty Python calls, so the loop calls few helpers.
        """
        plan, checks, connector, law = self._plan, self._checks, self._connector, self._law
        limits, period, pushes = plan.torque_limits, plan.control_steps, plan.pushes
        nq, nv, nu, fast = self._space.nq, self._space.nv, len(limits), checks.fast
        observe, limit = check_kernels(nq, nv, nu)
        blank = np.zeros(nu)
        states, torques = np.empty((count + 1, nq + nv + nu)), np.empty((count, 2, nu))
        goals, noise = self._goals(first, count), self._noise(count)
        noisy, servo = plan.noise[:2].any().item(), plan.between_plans
        touches, self._contacts = self._touches, []
        done, measured, commanded = 0, None, self._commanded
        rows = zip(self._each(goals), states, torques, torques[:, 1], strict=False)
        try:
            for goal, seen, decided, tau in rows:
                state = connector.read()
                try:
                    observe(
                        state[0], state[1], blank if measured is None else measured, fast, out=seen
                    )
                except InputError:
                    if checks.stops(state, goal.t):
                        break
                    raise
                if period == 1 or (first + done) % period == 0:
                    sensed = self._sensed(state, noise[done]) if noisy else state
                    commanded = law(sensed, goal)
                elif servo:
                    commanded = servo(self._sensed(state, noise[done]) if noisy else state, goal)
                try:
                    limit(commanded, limits, out=decided)
                except InputError:
                    commanded = checks.torque(commanded, state, goal.t)
                    limit(commanded, limits, out=decided)
                if pushes:
                    measured = self._push(tau, goal.t, seen[:nq])
                else:
                    connector.step(tau)
                    measured = connector.measured_torque()
                if touches:
                    self._contacts.append(connector.contacts())  # type: ignore[attr-defined]
                done += 1
        finally:
            if done:
                self._hand_on(first, states[: done + 1], torques[:done], measured, noise, goals.q)
        return done

    def finish(self, step: int) -> None:
        state, goal = self._connector.read(), self._goals(step, 1)
        self._checks.check(state, goal.t[0])
        commanded, tau, measured = self._torques
        contacts = self._connector.contacts()[None] if self._touches else None  # type: ignore[attr-defined]
        torques = (commanded[-1:], tau[-1:], None if measured is None else measured[-1:])
        self._keep(
            StepBlock(
                np.array([step]), state.q[None], state.qd[None], *torques, goal.q, contacts, True
            )
        )

    def _hand_on(
        self, first: int, states: Array, torques: Array, last: Any, noise: Array, goal: Array
    ) -> None:
        """Hand on a block. Measured torque lags by one row of `states`, so `last` completes it."""
        count, measured = len(torques), None
        q, qd, lagging = np.hsplit(states, np.cumsum([self._space.nq, self._space.nv]))
        if last is not None:
            lagging[-1] = last
            measured = lagging[1:] + noise[:count, 2, self._robot.actuated_entries]
        self._commanded, self._torques = torques[-1, 0], (torques[:, 0], torques[:, 1], measured)
        steps = np.arange(first, first + count)
        self._keep(
            StepBlock(
                steps,
                q[:-1],
                qd[:-1],
                *self._torques,
                goal[:count],
                np.array(self._contacts[:count]) if self._touches else None,
            )
        )

    def _sensed(self, state: JointState, noise: Array) -> JointState:
        if self._space.quaternion_joints:
            return JointState(self._space.integrate(state.q, noise[0]), noise[1] + state.qd)
        return JointState(*(noise[:2] + state))

    def _push(self, tau: Array, t: float, q: Array) -> Array | None:
        """Step with the pushes added to the torque. They are no part of what a motor gives."""
        load = pushed(self._plan.pushes, self._plan.simulated, t + self._connector.dt / 2, q)
        total = spread_over_velocities(self._robot, tau) + load
        self._checks.finite(total, t, "the pushes add up to")
        if self._is_underactuated:
            self._connector.step_under_load(tau, load)  # type: ignore[attr-defined]
            load = np.broadcast_to(load, total.shape)[self._robot.actuated_entries]
        else:
            self._connector.step(total)
        measured = self._connector.measured_torque()
        return None if measured is None else measured - load

    def _goals(self, first: int, count: int) -> Setpoint:
        t = times(np.arange(first, first + count), self._connector.dt)
        sizes = (self._space.nq, self._space.nv, self._space.nv)
        arrays = zip(self._plan.target.at(t)[1:], sizes, strict=True)
        # These views are read-only, so that no controller can change its own goal.
        return Setpoint(t, *(np.broadcast_to(np.asarray(x, float), (count, n)) for x, n in arrays))

    def _each(self, goals: Setpoint) -> Iterator[Setpoint]:
        still = isinstance(self._plan.target, Rest)
        columns = (repeat(array[0]) if still else array for array in goals[1:])
        return map(Setpoint._make, zip(goals.t.tolist(), *columns, strict=False))

    def _noise(self, count: int) -> Array:
        shape = (count, *self._plan.noise.shape)
        if self._plan.noise.any():
            return self._plan.noise * self._random.standard_normal(shape)
        return np.broadcast_to(0.0, shape)


def times(steps: Any, dt: float) -> Array:
    """Return the times of these steps. Dividing by a whole rate gives 0.009, and not 0.009…01."""
    rate = round(1 / dt)
    return np.asarray(steps / rate if abs(rate * dt - 1) < 1e-12 else steps * dt)
