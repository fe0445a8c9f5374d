"""Trajectory optimisation, and the plan that it gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from taming.control.optimal.costs import NamedValues
from taming.control.optimal.ilqr import ILQR
from taming.control.optimal.inputs import Actuators, holding_input, inputs_along, require_plant
from taming.control.optimal.limits import StateLimits
from taming.control.optimal.lqr import LQRController
from taming.control.poses import closed_pose
from taming.control.trajectories.trajectory import Motion, Setpoint, Trajectory
from taming.dynamics.plant import Plant
from taming.errors import InputError
from taming.model.joint_values import PerJoint, per_joint, positions
from taming.model.world import World
from taming.support.arguments import Array, positive, real_array, whole_number
from taming.support.progress import progress_bar


@dataclass(frozen=True, eq=False, repr=False)
class Plan(Motion):
    """An optimised motion of a plant. It is a trajectory, so it joins with `+` and is a `target`.

    Attributes:
        t, q, qd: The start and the state after each step, as `plant.rollout` gives them from `u`.
        u: The input of each step, (steps, nu).
        gains: The K of each step, (steps, nu, 2 nv). After a small error δx, u − K δx is the best
            input. An input at its limit has a row of zeros.
        cost: Σ cost · dt + final_cost.
        converged: Whether the plan is a local minimum that keeps the limits.
        reason: Why the search ended, in words.
        violation: The most by which a limit on the states is broken, in its own unit.
    """

    plant: Plant
    t: Array
    q: Array
    qd: Array
    u: Array
    gains: Array
    cost: float
    converged: bool
    reason: str
    iterations: int
    violation: float

    def __repr__(self) -> str:
        end = f"converged in {self.iterations} iterations" if self.converged else "NOT converged"
        return (
            f"<Plan for {self.plant.dynamics.robot.name!r} over {self.duration:g} s, with cost "
            f"{self.cost:.6g}: {end}. {self.reason}>"
        )

    @property
    def duration(self) -> float:
        """The time of the last state [s]."""
        return float(self.t[-1])

    @property
    def times(self) -> Array:  # type: ignore[override]
        """Its start and its end [s], since it has no other waypoints."""
        return self.t[[0, -1]]

    def at(self, t: ArrayLike) -> Setpoint:
        """Return the state at one time or several, linear between steps, and at rest outside."""
        space, dt, times = self.plant.dynamics.robot.space, self.plant.dt, real_array(t, "t")
        steps = np.clip(times / dt, 0, len(self.u))
        k = np.minimum(steps + 1e-9, len(self.u) - 1).astype(int)
        part, change = (steps - k)[..., None], self.qd[k + 1] - self.qd[k]
        q = space.integrate(self.q[k], part * space.difference(self.q[k], self.q[k + 1]))
        moving = ((times >= 0) & (times <= self.duration + 1e-9 * dt))[..., None]
        return Setpoint(t, q, moving * (self.qd[k] + part * change), moving * change / dt)

    def controller(self, Q: ArrayLike | None = None, R: ArrayLike | None = None) -> LQRController:
        """Return the `LQRController` that tracks the plan, and then holds its end.

        It has weights of its own, since a cost that gives a good motion may give weak feedback.
        """
        return LQRController(self.plant, self, Q, R)


def optimize_trajectory(
    plant: Plant,
    q0: PerJoint,
    qd0: PerJoint,
    steps: int,
    cost: Callable[..., Any],
    final_cost: Callable[..., Any] | None = None,
    *,
    p: Mapping[str, ArrayLike] | None = None,
    guess: ArrayLike | Trajectory | None = None,
    joint_limits: bool = True,
    limits: Callable[..., Any] | None = None,
    world: World | None = None,
    clearance: float = 0.0,
    between_links: bool = False,
    max_iterations: int = 500,
    tolerance: float = 1e-6,
) -> Plan:
    """Return the inputs that minimise Σ cost · dt + final_cost, within the plant's torque limits.

    The method is iLQR, so the minimum is a local one. Limits hold at each step after the start.
    A search that fails still returns its best plan, so look at `converged`. A long one shows its
    progress in a terminal.

    Args:
        steps: The number of the plant's steps.
        cost: `cost(t, q, qd, u)`, a plain function that is traced once.
        final_cost: `final_cost(q, qd)`, of the last state.
        p: Named values. The costs and `limits` get them if they take a last argument `p`.
        guess: Where the search starts: inputs (steps, nu), an earlier plan, or any trajectory.
            By default the robot stays where it is.
        joint_limits: Whether the robot's own limits on positions and speeds hold.
        limits: `limits(t, q, qd)` returns values that must not be negative. They may end up
            below zero by 0.0001.
        world: Shapes to keep clear of. This is not the plant's world, which can be touched.
        clearance: The distance that every link keeps from them, by `Dynamics.clearance` [m].
        between_links: Whether the links keep that clearance from each other too. For an arm,
            this takes half a minute to compile.
        tolerance: The search ends when a step promises less than this share of the cost.

    Raises:
        InputError: If a cost cannot be traced, or is not finite along the guess.
    """
    dynamics = require_plant(plant, "optimize_trajectory").dynamics
    robot, steps = dynamics.robot, whole_number(steps, "steps", 1)
    most, tolerance = (
        whole_number(max_iterations, "max_iterations"),
        positive(tolerance, "tolerance"),
    )
    q0 = closed_pose(dynamics, q0, "q0", robot.home)
    start, values = np.concatenate([q0, per_joint(robot, qd0, "qd0", 0)]), NamedValues(p)
    bounds: StateLimits | None = StateLimits(
        dynamics, joint_limits, limits, world, clearance, between_links
    )
    done = 0
    while bounds:
        solver = ILQR(plant, steps, (cost, final_cost), values, bounds)
        solver.iterations, first = done, _first_guess(plant, q0, steps, guess)
        plan = _search(solver, start, first, most, tolerance)
        if guess is None and plan.converged and np.allclose(plan.u, first[0], 0, 1e-6):
            # Rest may be a saddle, such as that of a hanging pole, where the gradient is zero too.
            nudge = np.random.default_rng(0).normal(size=plan.u.shape) * Actuators(plant).usual(q0)
            other = _search(solver, start, (plan.u + 0.1 * nudge, None), most, tolerance)
            plan = other if other.cost < plan.cost - tolerance * abs(plan.cost) else plan
        bounds, done = bounds.with_close_links(plan.q), plan.iterations
    return plan


def _first_guess(
    plant: Plant, q0: Array, steps: int, guess: ArrayLike | Trajectory | None
) -> tuple[Array, Array | None]:
    """Return the inputs, and the states if there are any. One row stands for all."""
    robot = plant.dynamics.robot
    shape = steps, len(robot.actuated)
    if guess is None:
        rest = np.concatenate([q0, np.zeros(robot.space.nv)])
        return holding_input(plant, q0), rest
    if isinstance(guess, Plan) and guess.plant is plant and guess.u.shape == shape:
        return guess.u, np.hstack([guess.q, guess.qd])
    if isinstance(guess, Trajectory):
        _, q, qd, _ = guess.at(plant.dt * np.arange(steps + 1))
        positions(robot, q[0], "The guess")
        return inputs_along(plant, q, qd), np.hstack([q, qd])
    u = real_array(guess, "guess")
    if u.shape != shape or not np.isfinite(u).all():
        raise InputError(
            f"guess must be a trajectory, or finite inputs of shape {shape}, but is an array of "
            f"shape {u.shape}{'' if np.isfinite(u).all() else ' that is not finite'}."
        )
    return u, None


def _search(
    solver: ILQR, start: Array, guess: tuple[Array, Array | None], most: int, tolerance: float
) -> Plan:
    path = solver.path
    with progress_bar() as draw:

        def show() -> None:
            draw(solver.iterations / most, f"Iteration {solver.iterations}, cost {path.cost:.6g}")

        if not solver.begin(start, guess[0], guess[1] if solver.iterations < most else None):
            raise InputError(f"The first guess cannot be used: {solver.fault(start)}.")
        converged, reason = solver.solve(most, tolerance, show)
    nq = path.plant.dynamics.robot.space.nq
    return Plan(
        plant=path.plant,
        t=path.t.copy(),
        q=path.x[:, :nq].copy(),
        qd=path.x[:, nq:].copy(),
        u=path.u[:-1].copy(),
        gains=-path.gains[:-1],
        cost=path.cost,
        converged=converged,
        reason=reason,
        iterations=solver.iterations,
        violation=solver.violation,
    )
