"""The greatest speeds along a path that a set of limits allows, by reachability analysis.

The path's parameter s has a grid, and s̈ is constant in each cell. A torque or an acceleration is
a s̈ + b ṡ² + c, so it is linear in x and y, the values of ṡ² at the two ends of a cell. A backward
pass finds the greatest ṡ² from which the end can be reached, and a forward pass follows it. This is
the method known as TOPP-RA, with its linear programs solved by elimination.
"""

import numpy as np

from taming.support.arguments import Array

_FASTEST = 1e12  # ṡ², where nothing else bounds it.
_TINY = 1e-30


def squared_speeds(s: Array, coefficients: Array, room: Array, ceiling: Array) -> Array:
    """Return the greatest ṡ² at each of `s`, from rest to rest, with |a s̈ + b ṡ² + c| ≤ `room`.

    If no motion keeps within the limits, the result breaks one of them, or stands still.

    Args:
        coefficients: (3, 2, cells, limits): a, b and c, at the start and at the end of each cell.
        room: (cells, limits).
        ceiling: The most that ṡ² may be at each of `s`.
    """
    a, b, c = coefficients
    push = a / (2 * np.diff(s))[:, None]
    of_x, of_y = np.hstack([b[0] - push[0], -push[1]]), np.hstack([push[0], b[1] + push[1]])
    of_y[np.abs(of_y) < _TINY] = _TINY
    # Each limit is now low + slope x ≤ y ≤ high + slope x.
    slope, middle, half = -of_x / of_y, -np.hstack([*c]) / of_y, np.tile(room, 2) / np.abs(of_y)
    low, high = middle - half, middle + half

    # Where a is near zero, a greater x lowers the bound on y, and greed would end in a stall.
    # Bounding both by the steady speed makes the greedy choice the best one.
    falls = slope < 0
    steady = np.where(falls, high / (1 + np.abs(slope)), _FASTEST).min(axis=1)
    high[falls] = np.inf
    most = np.minimum(np.minimum(ceiling[:-1], steady), _widest(low, high, slope))
    most[1:] = np.minimum(most[1:], steady[:-1])
    x = np.append(np.clip(most, 0, _FASTEST), 0.0)

    rises = slope > _TINY
    braking, low = 1 / np.where(rises, slope, 1.0), np.where(rises, low, -np.inf)
    for i in reversed(range(len(s) - 1)):
        x[i] = max(0.0, min(x[i], ((x[i + 1] - low[i]) * braking[i]).min()))
    x[0] = 0.0
    for i in range(len(s) - 1):
        x[i + 1] = max(0.0, min(x[i + 1], (high[i] + slope[i] * x[i]).min()))
    return x


def _widest(low: Array, high: Array, slope: Array) -> Array:
    """Return each cell's greatest x at which no lower bound on y is above an upper one."""
    widest = np.full(len(low), np.inf)
    for bound, rate in zip(high.T, slope.T, strict=True):
        closing = slope - rate[:, None]
        meet = np.divide(
            bound[:, None] - low, closing, out=np.full_like(low, np.inf), where=closing > _TINY
        )
        widest = np.minimum(widest, meet.min(axis=1))
    return widest


def grid_times(s: Array, x: Array) -> Array:
    """Return when each of `s` is passed, if ṡ² is `x` there and s̈ is constant between."""
    speeds = np.sqrt(x)
    return np.append(0.0, np.cumsum(2 * np.diff(s) / (speeds[:-1] + speeds[1:])))


def subdivided(knots: Array, counts: Array) -> Array:
    """Return `knots`, with each interval cut into its count of equal cells."""
    ends = np.append(0, np.cumsum(counts))
    return np.asarray(np.interp(np.arange(ends[-1] + 1), ends, knots))
