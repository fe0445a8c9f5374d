"""Quintic splines through waypoints that overshoot none of them, and their pieces' times."""

from collections.abc import Iterator

import numpy as np

from taming.control.trajectories.reachability import grid_times, squared_speeds, subdivided
from taming.control.trajectories.trajectory import MotionLimits, Spline
from taming.support.arguments import Array

_ROUNDS = 8
_CELLS = 6  # Between two waypoints, at least.


def quickest_shape(q: Array, pace: MotionLimits, duration: float | None, stop: bool) -> Spline:
    """Return the spline through `q` that, once it is scaled in time, suits the limits best."""
    shapes = [_piece_by_piece(q, pace, stop)]
    if stop or len(q) == 2 or not np.ptp(q, axis=0).any():
        return shapes[0]

    def rank(spline: Spline) -> tuple[bool, float]:
        by_speed, by_acceleration = spline.duration * pace.stretches(spline).max(axis=(1, 2))
        shortest = max(by_speed, by_acceleration)
        too_slow = duration is not None and shortest > duration
        if by_acceleration:
            return too_slow, shortest
        # Without a limit on it, a violent acceleration still counts against a shape.
        return too_slow, (by_speed or 1.0) * spline.duration * np.sqrt(spline.peaks(2).max())

    return min([*shapes, *_flowing(q, pace)], key=rank)


def level_spline(q: Array, spans: Array, stop: bool) -> Spline:
    """The speed at a waypoint is the harmonic mean of the slopes beside it, or zero at a turn.

    That is under twice either slope, for which a quintic with no end acceleration is monotone.
    """
    slopes, qd = np.diff(q, axis=0) / spans[:, None], np.zeros_like(q)
    product, total = slopes[:-1] * slopes[1:], slopes[:-1] + slopes[1:]
    if not stop:
        np.divide(2 * product, total, out=qd[1:-1], where=product > 0)
    return Spline.through(np.concatenate([[0], np.cumsum(spans)]), q, qd, np.zeros_like(q))


def _piece_by_piece(q: Array, pace: MotionLimits, stop: bool) -> Spline:
    """Give each piece the time that it needs by itself, which suits waypoints far apart."""
    spans = np.ones(len(q) - 1)
    for _ in range(_ROUNDS):  # A piece's time changes the speeds at its ends, and its neighbours.
        needed = spans * pace.stretches(level_spline(q, spans, stop)).max(axis=(0, 2))
        if not needed.all():
            needed = np.sqrt(np.abs(np.diff(q, axis=0)).max(axis=1))
        spans = np.maximum(needed, 1e-3 * needed.max() or 1.0)
    return level_spline(q, spans, stop)


def _flowing(q: Array, pace: MotionLimits) -> Iterator[Spline]:
    """Yield splines that gather speed over many waypoints, which suits those close together.

    They pass the waypoints when the fastest motion along a monotone cubic would. A quintic may ask
    for more than that motion does, so each round lowers the limits around the pieces that do.
    """
    from scipy.interpolate import PchipInterpolator
    from scipy.ndimage import maximum_filter1d

    speed, acceleration = (
        pace.robot.space.per_position(x, np.inf) for x in (pace.speed, pace.acceleration)
    )
    gentle = np.where(np.isinf(speed), 1.0, 2 * speed**2 / np.ptp(q, axis=0).max())
    acceleration = np.where(np.isinf(acceleration), gentle, acceleration)
    chords = np.linalg.norm(np.diff(q, axis=0), axis=1)
    path = PchipInterpolator(np.append(0, np.cumsum(np.maximum(chords, 1e-6 * chords.max()))), q)
    cells = max(_CELLS, 200 // len(chords))
    s = subdivided(path.x, np.full(len(chords), cells))
    ends = s[:-1] + np.array([[1e-6], [1 - 1e-6]]) * np.diff(s)  # The curvature jumps at a knot.
    a, b = (path(ends, k) / acceleration for k in (1, 2))
    coefficients = np.array([a, b, np.zeros_like(a)])
    slowness = np.maximum((np.abs(path(s, 1)) / speed).max(axis=1), 1e-30)
    room = np.ones((2, len(chords)))
    for _ in range(_ROUNDS):
        of_speed, of_acceleration = np.repeat(room, cells, axis=1)
        ceiling = (np.append(of_speed, 1.0) / slowness) ** 2
        x = squared_speeds(
            s, coefficients, np.outer(of_acceleration**2, np.ones(len(speed))), ceiling
        )
        spans = np.diff(grid_times(s, x)[::cells])
        spline = _accelerating_spline(q, np.maximum(spans, 1e-6 * spans.max()))
        yield spline
        asked = [(spline.peaks(1) / speed), np.sqrt(spline.peaks(2) / acceleration)]
        room /= maximum_filter1d(np.clip(np.max(asked, axis=2), 1, 2), 3)


def _accelerating_spline(q: Array, spans: Array) -> Spline:
    """Take the rates at a waypoint from the parabola through it and its two neighbours.

    They are then cut so that each piece's Bézier points, and so the piece, lie between its ends.
    """
    steps, qd, qdd = np.diff(q, axis=0), np.zeros_like(q), np.zeros_like(q)
    before, after = spans[:-1, None], spans[1:, None]
    entering, leaving = steps[:-1] / before, steps[1:] / after
    most = np.where(entering * leaving > 0, 2.5 * np.minimum(abs(entering), abs(leaving)), 0)
    v = qd[1:-1] = np.clip((after * entering + before * leaving) / (before + after), -most, most)
    a = 2 * (leaving - entering) / (before + after)
    for h, step in ((-before, -steps[:-1]), (after, steps[1:])):
        low, high = ((20 * edge(step, 0) - 8 * h * v) / h**2 for edge in (np.minimum, np.maximum))
        a = np.clip(a, low, high)
    qdd[1:-1] = a
    return Spline.through(np.append(0, np.cumsum(spans)), q, qd, qdd)
