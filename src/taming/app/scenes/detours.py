"""A way around a scene's obstacles, by trajectory optimisation, for a target to time."""

from typing import Any

import numpy as np

from taming.control.optimal.plan import optimize_trajectory
from taming.control.trajectories.trajectory import Motion
from taming.control.trajectories.waypoints import joint_trajectory
from taming.dynamics.compiled import Dynamics
from taming.dynamics.plant import Plant
from taming.errors import InputError
from taming.model.world import World
from taming.support.arguments import Array

_STEPS, _WAYPOINTS = 60, 15
_SPARE = 0.003  # [m]. The spline through the waypoints may cut this much off the plan's bends.
_SMOOTHING = 0.15  # The share of the motion's time over which a bend is spread.
_CURE = "Move the ends or the obstacles, lower the clearance, or add a leg to a pose in between."


def detour(dynamics: Dynamics, q0: Array, goal: Array, world: World, clearance: float) -> Array:
    """Return waypoints of a short and smooth way to `goal` that keeps `clearance` from `world`.

    Only its shape is used, so the plan is slow enough for the limits not to matter.
    """
    distances = dynamics.distances(world, between_links=False)
    if (gaps := distances.each(np.array([q0, goal]))).min() < clearance + _SPARE:
        end, pair = np.unravel_index(gaps.argmin(), gaps.shape)
        raise InputError(
            f"At its {('start', 'end')[end]}, link {distances.pairs[pair][0]!r} is "
            f"{1000 * gaps.min():.3g} mm from the world, but needs the clearance and "
            f"{1000 * _SPARE:g} mm more. {_CURE}"
        )
    seconds = max(1.5, 4 * (np.abs(goal - q0) / dynamics.robot.limits.speed).max())
    per_torque = _SMOOTHING * seconds / dynamics.mass_matrix(q0).diagonal()

    def cost(t: Any, q: Any, qd: Any, u: Any, p: Any) -> Any:
        push = (u - dynamics.gravity(q)) * p["per_torque"]
        return qd @ qd + push @ push

    def final_cost(q: Any, qd: Any, p: Any) -> Any:
        return 1e5 * (q - p["goal"]) @ (q - p["goal"]) + 1e2 * qd @ qd

    plan = optimize_trajectory(
        Plant(dynamics, seconds / _STEPS, torque_limits=np.inf),
        q0,
        0,
        _STEPS,
        cost,
        final_cost,
        p={"goal": goal, "per_torque": per_torque},
        guess=joint_trajectory(dynamics.robot, [q0, goal], seconds),
        world=world,
        clearance=clearance + _SPARE,
        tolerance=1e-4,
    )
    if not plan.converged or np.abs(plan.q[-1] - goal).max() > 0.01:
        reason = "The plan stops short of the end." if plan.converged else plan.reason
        raise InputError(f"No way around the world was found. {reason} {_CURE}")
    s = np.append(0, np.cumsum(np.linalg.norm(np.diff(plan.q, axis=0), axis=1)))
    even = np.linspace(0, s[-1], _WAYPOINTS)[:-1]
    return np.vstack([np.transpose([np.interp(even, s, x) for x in plan.q.T]), goal])


def require_clear(dynamics: Dynamics, motion: Motion, world: World, clearance: float) -> None:
    """Check the whole of a motion, since a plan keeps its clearance only at its steps."""
    q = motion.at(np.linspace(0, motion.duration, 1000)).q
    if (least := dynamics.distances(world, between_links=False).each(q).min()) < clearance:
        raise InputError(
            f"Between its steps, the way that was found comes to {1000 * least:.3g} mm from the "
            f"world. {_CURE}"
        )
