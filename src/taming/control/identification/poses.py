"""Poses at which the holding torques best reveal a payload's mass and centre."""

import numpy as np

from taming.control.identification.bounds import Bounds
from taming.control.identification.unknowns import payload_only
from taming.control.vectors import PerJoint
from taming.dynamics.compiled import Dynamics
from taming.errors import InputError
from taming.model.pose import Array

_CANDIDATES = 1000


def static_poses(
    dynamics: Dynamics,
    q0: PerJoint | None = None,
    *,
    count: int = 20,
    link: str | None = None,
    span: PerJoint | None = None,
    share: float = 0.8,
    seed: int = 0,
) -> Array:
    """Return `count` poses within the limits, each the nearest to the one before, from `q0` on.

    Out of many random poses, each is the one that most lowers the summed variance of the payload's
    mass and first moment. `link` carries the payload; the other arguments are `excitation`'s.
    """
    bounds = Bounds.of(dynamics, q0, span, share)
    q = np.random.default_rng(seed).uniform(
        bounds.lower, bounds.upper, (_CANDIDATES, len(bounds.start))
    )
    q = q[(np.abs(dynamics.gravity(q)) <= bounds.torque).all(axis=1)]
    if not 0 < count <= len(q):
        raise InputError(
            f"Cannot choose {count} poses from the {len(q)} that were found within the torque "
            "limits. Ask for at least one and no more than those."
        )
    rest = np.zeros(q.shape[1])
    Y = dynamics.regressor(q, rest, rest) @ payload_only(dynamics.robot, link, ()).placing[:, :4]
    gains = Y.swapaxes(1, 2) @ Y
    if not gains.any():
        raise InputError("No joint feels the payload's weight at rest. Use an excitation instead.")
    information, left = 1e-9 * gains.max() * np.eye(4), list(range(len(q)))
    for _ in range(count):
        variance = np.trace(np.linalg.inv(information + gains[left]), axis1=1, axis2=2)
        information = information + gains[left.pop(int(variance.argmin()))]
    return _tour(bounds, list(np.delete(q, left, axis=0)))


def _tour(bounds: Bounds, poses: list[Array]) -> Array:
    path = [bounds.start]
    while poses:
        times = np.max(np.abs(np.array(poses) - path[-1]) / bounds.speed, axis=1)
        path.append(poses.pop(int(times.argmin())))
    return np.array(path[1:])
