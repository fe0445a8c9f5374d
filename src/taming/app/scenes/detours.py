"""A way around a scene's obstacles, by trajectory optimisation, for a target to time."""

from typing import Any

import numpy as np

from taming.control.optimal.plan import optimize_trajectory
from taming.control.trajectories.shapes import level_spline
from taming.control.trajectories.trajectory import Motion
from taming.dynamics.compiled import Dynamics
from taming.dynamics.plant import Plant
from taming.errors import InputError
from taming.model.joint import Drive
from taming.model.link import Inertial
from taming.model.robot import Robot
from taming.model.world import World
from taming.support.arguments import Array

_STEPS, _WAYPOINTS = 60, 15
_SPARE = 0.003  # [m]. The spline through the waypoints may cut this much off the plan's bends.
_SMOOTHING = 0.15  # The share of the motion's time over which a bend is spread.
_CURE = "Move the ends or the obstacles, lower the clearance, or add a leg to a pose in between."


def detour(dynamics: Dynamics, q0: Array, goal: Array, world: World, clearance: float) -> Array:
    """Return waypoints of a short and smooth way to `goal` that keeps `clearance` from `world`.

    Only its shape is used, so the plan is slow, and knows the joints' ranges but not the masses.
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

    def cost(t: Any, q: Any, qd: Any, u: Any, p: Any) -> Any:
        return qd @ qd + p["smoothing"] * (u @ u)

    def final_cost(q: Any, qd: Any, p: Any) -> Any:
        return 1e5 * (q - p["goal"]) @ (q - p["goal"]) + 1e2 * qd @ qd

    plan = optimize_trajectory(
        Plant(_unit_inertias(dynamics.robot).compile(), seconds / _STEPS, torque_limits=np.inf),
        q0,
        0,
        _STEPS,
        cost,
        final_cost,
        p={"goal": goal, "smoothing": (_SMOOTHING * seconds) ** 2},
        guess=level_spline(np.array([q0, goal]), np.array([seconds]), stop=True),
        world=world,
        clearance=clearance + _SPARE,
        tolerance=1e-4,
    )
    # A search that stalls at a kink of the distances still gives a path that will do.
    if (blocked := plan.violation > _SPARE / 3) or np.abs(plan.q[-1] - goal).max() > 0.01:
        reason = plan.reason if blocked else "The plan stops short of the end."
        raise InputError(f"No way around the world was found. {reason} {_CURE}")
    s = np.append(0, np.cumsum(np.linalg.norm(np.diff(plan.q, axis=0), axis=1)))
    even = np.linspace(0, s[-1], _WAYPOINTS)[:-1]
    return np.vstack([np.transpose([np.interp(even, s, x) for x in plan.q.T]), goal])


def _unit_inertias(robot: Robot) -> Robot:
    """Return a robot of the same shape, whose torques are its joints' accelerations."""
    links = [link.replace(inertial=Inertial()) for link in robot.links]
    joints = [joint.replace(drive=Drive()) for joint in robot.joints]
    return robot.replace(links=links, joints=joints).with_drives(rotor_inertia=1.0)


def require_clear(dynamics: Dynamics, motion: Motion, world: World, clearance: float) -> None:
    """Check the whole of a motion, since a plan keeps its clearance only at its steps."""
    q = motion.at(np.linspace(0, motion.duration, 1000)).q
    if (least := dynamics.distances(world, between_links=False).each(q).min()) < clearance:
        raise InputError(
            f"Between its steps, the way that was found comes to {1000 * least:.3g} mm from the "
            f"world. {_CURE}"
        )
