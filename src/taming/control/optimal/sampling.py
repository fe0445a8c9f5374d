"""Predictive control by sampling: model predictive path integral control over spline knots."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from taming.control.optimal.costs import require_read, trace_costs
from taming.control.optimal.inputs import require_plant
from taming.control.optimal.predictive import EARLY, NOT_SENSED, Predictive, Values
from taming.control.optimal.spline_costs import SplineCosts, hat_functions
from taming.dynamics.plant import Plant
from taming.errors import InputError
from taming.model.joint_values import PerJoint, gains
from taming.ports.connector import JointState
from taming.support.arguments import Array, positive, real_array, whole_number

_SERVO_SPREAD, _TORQUE_SPREAD = 0.1, 0.25  # [rad or m], and a share of the torque limit.


class SamplingMPC(Predictive):
    """A controller that rolls out random changes to its plan, and moves towards the cheap ones.

    The plan is `reference(t)` plus a linear spline. Each sample adds Gaussian noise to the last
    plan's knots, and the new knots are their mean, with the weights exp(−(J − J_min) / λ): MPPI
    (Williams et al., 2017) over knots (Howell et al., 2022). No derivative is needed, so contact
    and costs with jumps are fine. A sample that blows up, or whose cost is not finite, has no
    weight. When time starts again, so does the controller, with the same random numbers.

    Args:
        plant: The model. With a `Servo` the plan is of positions, and the servo turns it into
            torques at every step of the simulator. A plant in float32 has twice the lanes.
        cost: `cost(t, q, qd, u)` or `cost(t, q, qd, u, p)`. J is Σ cost · dt + final_cost.
        horizon: How far a plan looks ahead [s].
        samples: The rollouts in a plan. The first is the last plan unchanged, so with 1 the
            controller only plays the reference.
        reference: The u to sample around, as a function of the time alone. By default no torque,
            or for a servo the pose at the start.
        final_cost: `final_cost(q, qd)`, or with `p`, at the end of the horizon.
        p: The costs' named values, or a function of the time that is asked once for each plan.
        period: The time from one plan to the next [s], unless the run's `control_dt` is longer.
        knots: The knots of the spline, which divide the horizon evenly.
        spread: The standard deviation of the noise on each entry of u. By default 0.1 rad or m
            for a servo, and otherwise a quarter of the torque limit.
        temperature: λ, as a share of the median J − J_min, so that the cost's scale is immaterial.
        seed: The same seed gives the same run, on any number of cores.

    Attributes:
        planning_times: For each plan since the start, its time and how long it took [s].
    """

    def __init__(
        self,
        plant: Plant,
        cost: Callable[..., Any],
        horizon: float = 0.4,
        samples: int = 128,
        reference: Callable[[float], ArrayLike] | None = None,
        *,
        final_cost: Callable[..., Any] | None = None,
        p: Values = None,
        period: float = 0.02,
        knots: int = 5,
        spread: PerJoint | None = None,
        temperature: float = 0.1,
        seed: int = 0,
    ) -> None:
        require_plant(plant, "SamplingMPC", differentiated=False)
        if not (reference is None or callable(reference)):
            raise InputError(f"reference must be a function of the time, not {reference!r:.60}.")
        robot, self._seed = plant.dynamics.robot, whole_number(seed, "seed")
        self._samples, count = whole_number(samples, "samples", 1), whole_number(knots, "knots", 1)
        super().__init__(plant, horizon, period, p)
        if self._steps < count:
            raise InputError(
                f"A horizon of {horizon:g} s is {self._steps} steps of {plant.dt:g} s, too few for "
                f"{count} knots. Lengthen the horizon, or take fewer knots."
            )
        self._temperature = positive(temperature, "temperature")
        self._spread, self._reference = _spread(plant, spread), reference
        costs = trace_costs(cost, final_cost, robot, self._values)
        require_read(self._values, *costs)
        self._costs = SplineCosts(plant, costs, self._samples, self._steps, count)
        self._knot_steps = self._costs.basis.argmax(axis=0)

    def __repr__(self) -> str:
        horizon = self._steps * self.plant.dt
        return f"SamplingMPC({self.plant!r}, horizon={horizon:g}, samples={self._samples})"

    def _input(self, t: float, state: JointState) -> Array:
        step = int((t - self._planned + EARLY) / self.plant.dt)
        return self._u[min(step, self._steps - 1)]  # type: ignore[no-any-return]

    def _restart(self, t: float, state: JointState) -> None:
        self._random, self._rest = np.random.default_rng(self._seed), self._actuators.idle(state.q)
        self._knots, self._planned = np.zeros((len(self._knot_steps), len(self._rest))), t
        self._known: dict[float, Array] = {}

    def _plan(self, t: float, state: JointState) -> str | None:
        count, bounds, reference = len(self._knots), self._costs.bounds, self._references(t)
        passed = (t - self._planned) / self.plant.dt * (count - 1) / max(1, self._steps - 1)
        knots = hat_functions(np.arange(count, dtype=np.float64) + passed, count) @ self._knots
        # Noise comes in opposite pairs, so that its mean is zero where the cost is flat.
        noise = self._spread * self._random.standard_normal((self._samples // 2, *knots.shape))
        tried = np.concatenate([[knots], knots + noise, knots - noise])[: self._samples]
        if not self.plant.servo:
            around = reference[self._knot_steps]
            tried[1:] = np.clip(tried[1:], -bounds - around, bounds - around)
        costs = self._costs(t, state, reference, tried, self._values_at(t))
        if (finite := np.isfinite(costs)).any():
            excess = costs[finite] - costs[finite].min()
            worse = np.sort(excess[excess > 0])
            scale = worse[len(worse) // 2] if len(worse) else 1.0
            weights = np.exp(-excess / (self._temperature * scale))
            knots = np.tensordot(weights / weights.sum(), tried[finite], 1)
        self._knots, self._u, self._planned = knots, reference + self._costs.basis @ knots, t
        return None if finite.any() else self._cause(state)

    def _references(self, t: float) -> Array:
        """Return the reference in each step. Most of them are known from the last plan."""
        if self._reference is None:
            return np.broadcast_to(self._rest, (self._steps, len(self._rest)))
        known, self._known = self._known, {}
        for when in np.round(t + self.plant.dt * np.arange(self._steps), 9).tolist():
            if (u := known.get(when)) is None:
                u = np.array(real_array(self._reference(when), "reference(t)"), ndmin=1)
                if u.shape != self._rest.shape or not np.isfinite(u).all():
                    raise InputError(
                        f"reference({when:g}) must be {len(self._rest)} finite numbers, one for "
                        f"each of {', '.join(self.dynamics.robot.actuated)}, but is {u!s:.80}."
                    )
            self._known[when] = u
        return np.array([*self._known.values()])

    def _cause(self, state: JointState) -> str:
        """Say why no sample had a finite cost."""
        if not np.isfinite(np.concatenate(state)).all():
            return NOT_SENSED
        if np.isfinite(self.plant.rollout(state.q, state.qd, self._u).qd).all():
            return (
                "the cost is not finite along any sample. Look for a root or a logarithm of a "
                "negative number, a division by zero, or an overflow"
            )
        return "the plant's rollouts blow up. Shorten its dt, or lower the spread or the gains"


def _spread(plant: Plant, given: PerJoint | None) -> Array:
    robot, limits = plant.dynamics.robot, plant.torque_limits
    usual = np.full(len(limits), _SERVO_SPREAD) if plant.servo else _TORQUE_SPREAD * limits
    named = given if isinstance(given, Mapping) else () if given is None else robot.actuated
    for joint, value in zip(robot.actuated, usual, strict=True):
        if value == math.inf and joint not in named:
            raise InputError(
                f"Joint {joint!r} has no torque limit, from which the size of the samples would "
                "follow. Give spread=, or give the plant torque_limits=."
            )
    return gains(robot, {} if given is None else given, "spread", usual, robot.actuated)
