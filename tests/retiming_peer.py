"""toppra on Pinocchio's dynamics: the oracle for time-optimal durations, and the peer in speed."""

import numpy as np
import toppra
from toppra import constraint


def toppra_duration(oracle, q, speed, torque, acceleration=None, points=2001):
    """The least time along the cubic spline through `q`, with its knots at the summed distances."""
    knots = np.append(0, np.cumsum(np.linalg.norm(np.diff(q, axis=0), axis=1)))
    scheme = constraint.DiscretizationType.Interpolation
    limits = [
        constraint.JointVelocityConstraint(_both_ways(speed)),
        constraint.JointTorqueConstraint(oracle.inverse, _both_ways(torque), 0 * torque, scheme),
    ]
    if acceleration is not None:
        limits.append(constraint.JointAccelerationConstraint(_both_ways(acceleration), scheme))
    timing = toppra.algorithm.TOPPRA(
        limits,
        toppra.SplineInterpolator(knots, q),
        gridpoints=np.linspace(0, knots[-1], points),
        parametrizer="ParametrizeConstAccel",
    )
    return timing.compute_trajectory(0, 0).duration


def _both_ways(limit):
    return np.column_stack([-limit, limit])
