"""The start of a run: a pose that gravity loads, and whether a connector went to it."""

import numpy as np

from taming.dynamics.compiled import Dynamics
from taming.model.joint import format_position
from taming.model.ranges import JointRanges
from taming.model.robot import Robot
from taming.model.space import displacements
from taming.ports.connector import JointState
from taming.support.arguments import Array

_POSES_TRIED = 128
_LOADED, _UNLOADED = 0.5, 0.02  # Shares of the largest load among the poses tried.
_NEAR, _ALIKE = 0.005, 0.05  # [rad or m], and per second. Sensor noise stays under these.


def random_poses(ranges: JointRanges, count: int, seed: int) -> Array:
    """Return poses that keep a tenth of each joint's range away from its ends."""
    return ranges.sample(np.random.default_rng(seed), count, margin=0.1)


def loaded_start(dynamics: Dynamics) -> Array:
    """Return home if gravity loads it well, or else a pose near home that gravity does load.

    Among loaded poses, those that the torque limits can hold come first. A robot with loops or
    passive joints starts at home.
    """
    if not dynamics.robot.is_actuated_tree:
        return dynamics.assemble(dynamics.robot.home)
    ranges = JointRanges.of(dynamics.robot)
    poses = _poses(ranges)
    G = _gravity(dynamics, poses)
    shares = _shares(dynamics, ranges, G).min(axis=0, initial=1.0)
    loaded = shares >= _LOADED * shares.max()
    held = (np.abs(G) <= ranges.effort).all(axis=1)
    start: Array = poses[np.argmax(loaded * (1 + held))]
    return start


def unloaded_note(dynamics: Dynamics, q: Array) -> str | None:
    """Return a sentence if G(q) is next to nothing, beside what it is in other poses."""
    ranges = JointRanges.of(dynamics.robot)
    G = _gravity(dynamics, np.vstack([q, _poses(ranges)]))
    shares = _shares(dynamics, ranges, G)
    if not len(shares):
        return "G ≈ 0: gravity loads no joint in any pose, so staying still proves nothing."
    if shares[:, 0].max() < _UNLOADED:
        return (
            f"G ≈ 0 at the start (at most {np.abs(G[0]).max():.2g}, against "
            f"{np.abs(G).max():.3g} in other poses), so staying still proves nothing. "
            "Start from a pose that gravity loads."
        )
    return None


def missed_start_note(robot: Robot, wanted: JointState, reported: JointState) -> str | None:
    """Return a sentence if a connector is not in the state that it was reset to."""
    joints, space = robot.tree.axes, robot.space
    distances, slips = np.abs([space.difference(wanted.q, reported.q), wanted.qd - reported.qd])
    if distances.max() > _NEAR:
        i = distances.argmax()
        at, due = (
            format_position(joints[i], displacements(space, x.q)[i]) for x in (reported, wanted)
        )
        return (
            f"The start was not reached: after reset, joint {joints[i].name!r} is at {at}, and "
            f"not at {due}. A controller with feedback will pull it there at once. Move the robot "
            'there first, or start with q0="scene" from where it is.'
        )
    if slips.max() > _ALIKE:
        i = slips.argmax()
        return (
            f"The start was not reached: after reset, joint {joints[i].name!r} has a speed of "
            f"{reported.qd[i]:.4g}, and not of {wanted.qd[i]:.4g}. Give that speed as qd0, or let "
            "the robot come to rest."
        )
    return None


def _poses(ranges: JointRanges) -> Array:
    """Return home, then other poses by their distance from it."""
    home, others = ranges.home(), random_poses(ranges, _POSES_TRIED, seed=0)
    others = home + (others - home) * np.linspace(0.3, 1, _POSES_TRIED)[:, None]
    return np.vstack([home, others[np.argsort(np.linalg.norm(others - home, axis=1))]])


def _gravity(dynamics: Dynamics, poses: Array) -> Array:
    # One at a time, as the controller will call it: a batch would compile a second kernel.
    return np.array([dynamics.gravity(q) for q in poses])


def _shares(dynamics: Dynamics, ranges: JointRanges, G: Array) -> Array:
    """Return each pose's load over the largest: a row for torques and one for forces, if any."""
    robot = dynamics.robot
    mass = sum(body.inertia().mass for body in robot.tree.bodies)
    rounding = 1e-6 * mass * np.linalg.norm(np.array(robot.gravity, dtype=float))
    loads = [np.linalg.norm(G[:, kind], axis=1) for kind in (ranges.turns, ~ranges.turns)]
    return np.reshape([load / load.max() for load in loads if load.max() > rounding], (-1, len(G)))
