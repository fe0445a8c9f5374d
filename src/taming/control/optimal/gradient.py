"""Predictive control by iLQR, warm-started from the last plan."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

from taming.control.optimal.ilqr import ILQR, NOT_DIFFERENTIABLE, Outcome
from taming.control.optimal.inputs import holding_input, require_plant
from taming.control.optimal.limits import StateLimits
from taming.control.optimal.predictive import EARLY, NOT_SENSED, Predictive, Values
from taming.dynamics.plant import Plant
from taming.errors import InputError
from taming.model.world import World
from taming.ports.connector import JointState
from taming.support.arguments import Array, whole_number

_TOLERANCE = 1e-6
_FIRST_ITERATIONS = 20  # The first plan has no warm start, and gets this many times as many.


class GradientMPC(Predictive):
    """A controller that improves its plan by a few iterations of iLQR in each period.

    The last plan's feedback carries it to the measured state first, and acts between plans too.
    The cost should be smooth, and weigh u: without that the feedback can be unstable. The plan
    keeps the torque limits exactly. The other limits have a stiff penalty whose multipliers are
    updated with each plan, so leave them some margin.

    Args:
        plant: The model. With a `Servo` the plan is of positions.
        cost: `cost(t, q, qd, u)` or `cost(t, q, qd, u, p)`, where t is the run's time.
        horizon: How far a plan looks ahead [s].
        final_cost: `final_cost(q, qd)`, or with `p`, at the end of the horizon.
        p: The costs' named values, or a function of the time that is asked once for each plan.
        period: The time from one plan to the next [s], unless the run's `control_dt` is longer.
            By default it is the plant's dt.
        iterations: The most in one plan. With 0, planning is off, and the input that holds the
            start is sent throughout.
        joint_limits: Whether plans keep within the joints' own limits.
        limits: `limits(t, q, qd)` gives values that must not be negative.
        world: Shapes to keep clear of, as for `optimize_trajectory`.
        clearance: The distance that every link keeps from them [m].

    Attributes:
        planning_times: For each plan since the start, its time and how long it took [s].
    """

    def __init__(
        self,
        plant: Plant,
        cost: Callable[..., Any],
        horizon: float = 0.5,
        *,
        final_cost: Callable[..., Any] | None = None,
        p: Values = None,
        period: float | None = None,
        iterations: int = 1,
        joint_limits: bool = True,
        limits: Callable[..., Any] | None = None,
        world: World | None = None,
        clearance: float = 0.0,
    ) -> None:
        require_plant(plant, "GradientMPC")
        super().__init__(plant, horizon, plant.dt if period is None else period, p)
        self._iterations = whole_number(iterations, "iterations")
        bounds = StateLimits(plant.dynamics, joint_limits, limits, world, clearance)
        self._solver = ILQR(plant, self._steps, (cost, final_cost), self._values, bounds)
        self._times = plant.dt * np.arange(self._steps + 1)
        self._compile()

    def __repr__(self) -> str:
        return f"GradientMPC({self.plant!r}, horizon={self._times[-1]:g}, period={self.period:g})"

    def _compile(self) -> None:
        """Run each kernel once, so that the first plan does not wait for the compiler."""
        home, rest = self.dynamics.robot.home, np.zeros(self.dynamics.robot.space.nv)
        with contextlib.suppress(InputError):  # The robot may be inside its world at home.
            self._begin(np.concatenate([home, rest]), home)

    def _restart(self, t: float, state: JointState) -> None:
        # The time of the plan's first state. Plans can be closer together than steps, so the rows
        # are shifted by a clock of their own, which moves in whole steps.
        self._origin = self._shifted = t

    def _plan(self, t: float, state: JointState) -> str | None:
        solver, path, start = self._solver, self._solver.path, np.concatenate(state, dtype=float)
        if not np.isfinite(start).all():
            return NOT_SENSED
        path.t[:], path.p[:], count = t + self._times, self._values_at(t), self._iterations
        if self.planning_times:
            if steps := round((t - self._shifted) / self.plant.dt):
                path.shift(steps)
                self._shifted += steps * self.plant.dt
                self._origin += steps * self.plant.dt
            is_finite = solver.follow(start)
        else:
            is_finite, count = self._begin(start, state.q), _FIRST_ITERATIONS * count
        if not is_finite:
            return solver.fault(start)
        self._origin = t
        for _ in range(count):
            outcome = solver.iterate(_TOLERANCE)
            if outcome is Outcome.STALLED and not path.has_finite_expansion():
                return NOT_DIFFERENTIABLE
            if outcome is not Outcome.IMPROVED:
                break
        solver.update_shifts()
        return None

    def _begin(self, start: Array, q: Array) -> bool:
        u = np.tile(holding_input(self.plant, q), (self._steps, 1))
        rest = np.concatenate([q, np.zeros(len(start) - len(q))])
        return self._solver.begin(start, u, rest if self._iterations else None, stiff=True)

    def _input(self, t: float, state: JointState) -> Array:
        path, nq = self._solver.path, len(state.q)
        step, part = divmod(max(0.0, t - self._origin + EARLY) / self.plant.dt, 1.0)
        k = min(int(step), self._steps - 1)
        x = path.x[k] + part * (path.x[k + 1] - path.x[k])
        if not np.isfinite(np.concatenate(state)).all():
            return path.u[k]  # type: ignore[no-any-return]
        return path.u[k] + path.gains[k] @ self._actuators.error(x[:nq], x[nq:], state)  # type: ignore[no-any-return]
