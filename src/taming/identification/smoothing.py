"""Speeds and accelerations from noisy positions at uneven times, without lag.

Each stretch without a gap gets a quintic spline that minimises the squared error plus a penalty on
its fourth derivative. Its gain at the frequency f is about 1 / (1 + (f / cutoff)⁸), like a
fourth-order Butterworth filter run both ways, but the torques keep their own time stamps.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.interpolate import BSpline
from scipy.linalg import solveh_banded
from scipy.ndimage import median_filter

from taming.errors import InputError
from taming.identification.recording import Recording, trials
from taming.model.joint import Joint
from taming.support.arguments import Array

_HIGHEST, _LOWEST = 10.0, 1.0  # [Hz], of a cutoff that is chosen from the data.
_DEGREE, _ORDER, _KNOTS_A_PERIOD = 5, 4, 8
_EDGE = 1.5  # Periods of the cutoff at each end of a stretch, where the spline sees only one side.
_JUMP = 0.1  # [rad or m]: no noise takes a sample this far from the spline.


class SmoothedSamples(NamedTuple):
    """Whole states with their torques.

    Attributes:
        cutoff: The low-pass cutoff frequency [Hz], if a filter was used.
        window: How many samples there are in one period of it.
        spikes: The times of the samples that were left out for a wild torque.
    """

    t: Array | None
    q: Array
    qd: Array
    qdd: Array
    tau: Array
    cutoff: float | None = None
    window: int = 1
    spikes: Sequence[float] = ()

    def only(self, rows: NDArray[np.bool_]) -> "SmoothedSamples":
        t = None if self.t is None else self.t[rows]
        return SmoothedSamples(
            t, self.q[rows], self.qd[rows], self.qdd[rows], self.tau[rows], *self[5:]
        )


def joined(parts: Sequence[SmoothedSamples]) -> SmoothedSamples:
    """Return the samples of several recordings, one after another. Each keeps its own clock."""
    times = [part.t for part in parts if part.t is not None]
    return SmoothedSamples(
        np.concatenate(times) if len(times) == len(parts) else None,
        np.concatenate([part.q for part in parts]),
        np.concatenate([part.qd for part in parts]),
        np.concatenate([part.qdd for part in parts]),
        np.concatenate([part.tau for part in parts]),
        max((part.cutoff for part in parts if part.cutoff), default=None),
        min(part.window for part in parts),
        [time for part in parts for time in part.spikes],
    )


def samples_of(
    recording: Recording, joints: Sequence[Joint], cutoff: float | None
) -> SmoothedSamples:
    as_logged = cutoff is None or recording.t is None
    if as_logged and recording.qd is not None and recording.qdd is not None:
        return SmoothedSamples(recording.t, recording.q, recording.qd, recording.qdd, recording.tau)
    assert recording.t is not None
    parted = trials(recording.t)
    order, starts = np.concatenate(parted), np.cumsum([len(rows) for rows in parted])[:-1]
    t, q, tau = recording.t[order] - recording.t.min(), recording.q[order], recording.tau[order]
    turns = [joint.turns for joint in joints]
    for own in np.split(q, starts):
        own[:, turns] = np.unwrap(own[:, turns], axis=0)
    step = _usual_step(max(np.split(t, starts), key=len), recording.source)
    highest = _checked_cutoff(cutoff, step, recording.source)
    gaps = np.flatnonzero(np.diff(t) > max(5 * step, 0.5 / highest)) + 1
    stretches = np.split(np.arange(len(t)), np.union1d(gaps, starts))
    longest = max(stretches, key=len)
    cutoff = cutoff or _best_cutoff(t[longest], q[longest], highest)
    parts = []
    for rows in stretches:
        inner = rows[np.minimum(t[rows] - t[rows[0]], t[rows[-1]] - t[rows]) >= _EDGE / cutoff]
        if len(inner):
            spline = _spline(t[rows], q[rows], cutoff)
            _refuse_jumps(t[rows], q[rows] - spline(t[rows]), joints, recording.source)
            parts.append((t[inner], *_states(spline, t[inner], q[inner]), tau[inner]))
    if not parts:
        raise InputError(
            f"{recording.source}: no stretch without a gap lasts the {2 * _EDGE / cutoff:.3g} s "
            f"that filtering at {cutoff:.3g} Hz needs. Record for longer."
        )
    t, q, qd, qdd, tau = map(np.concatenate, zip(*parts, strict=True))
    wild, window = _spikes(tau), max(1, round(1 / (cutoff * step)))
    return SmoothedSamples(t, q, qd, qdd, tau, cutoff, window, t[wild].tolist()).only(~wild)


def _best_cutoff(t: Array, q: Array, cutoff: float) -> float:
    """Lower the cutoff while that takes out only noise, by generalised cross-validation."""

    def score(cutoff: float) -> float:
        free = 1 - 2.05 * cutoff * duration / len(t)  # The gain's integral is 1.026 cutoffs.
        squares = np.mean((q - _spline(t, q, cutoff)(t)) ** 2, axis=0) + 1e-24
        return float(np.log(squares / max(free, 0.1) ** 2).sum())

    duration, best = t[-1] - t[0], None
    while (lower := cutoff / 1.5) >= _LOWEST and duration * lower > 10 * _EDGE:
        best = score(cutoff) if best is None else best
        if (following := score(lower)) >= best:
            break
        cutoff, best = lower, following
    return cutoff


def _spikes(tau: Array) -> NDArray[np.bool_]:
    """Mark the torques that leave their neighbours by twice the whole range of all the others."""
    spread = np.ptp(np.quantile(tau, [0.01, 0.99], axis=0), axis=0)
    apart = np.abs(tau - median_filter(tau, size=(5, 1)))
    return np.asarray(((apart > 2 * spread) & (spread > 0)).any(axis=1))


def _usual_step(t: Array, source: str) -> float:
    """Return the mean step between distinct time stamps, leaving out the longest tenth."""
    steps = np.diff(np.unique(t))
    if not len(steps):
        raise InputError(f"{source}: the time never advances. Check the time stamps.")
    return float(steps[steps <= np.quantile(steps, 0.9) * (1 + 1e-3)].mean())


def _checked_cutoff(cutoff: float | None, step: float, source: str) -> float:
    highest = 0.25 / step
    if cutoff is not None and not 0 < cutoff <= highest * (1 + 1e-3):
        raise InputError(
            f"{source}: the cutoff is {cutoff:g} Hz, but it must be above 0 and at most a quarter "
            f"of the sampling rate, which is {highest:.3g} Hz."
        )
    return cutoff or min(_HIGHEST, highest)


def _spline(t: Array, q: Array, cutoff: float) -> Any:
    pieces = math.ceil((t[-1] - t[0]) * cutoff * _KNOTS_A_PERIOD)
    h = (t[-1] - t[0]) / pieces
    knots = t[0] + h * np.arange(-_DEGREE, pieces + _DEGREE + 1)
    B = BSpline.design_matrix(t, knots, _DEGREE, extrapolate=True)
    stencil = [(-1.0) ** k * math.comb(_ORDER, k) for k in range(_ORDER + 1)]
    size = B.shape[1]
    D = sparse.diags_array(stencil, offsets=range(_ORDER + 1), shape=(size - _ORDER, size))
    weight = len(t) / pieces / (2 * math.sin(math.pi * cutoff * h)) ** (2 * _ORDER)
    weight *= np.sinc(cutoff * h) ** (2 * _DEGREE + 2)  # The basis smooths a little by itself.
    normal = B.T @ B + weight * (D.T @ D)
    bands = [np.pad(normal.diagonal(k), (k, 0)) for k in range(_DEGREE, -1, -1)]
    return BSpline(knots, q[0] + solveh_banded(bands, B.T @ (q - q[0])), _DEGREE)


def _states(spline: Any, t: Array, measured: Array) -> tuple[Array, Array, Array]:
    """A joint that moves no more than its noise is at rest: that noise must not pass for motion."""
    q = spline(t)
    moves = q.std(axis=0) > np.maximum((measured - q).std(axis=0), 1e-9)
    return q, spline(t, 1) * moves, spline(t, 2) * moves


def _refuse_jumps(t: Array, error: Array, joints: Sequence[Joint], source: str) -> None:
    row, j = divmod(int(np.abs(error).argmax()), len(joints))
    if abs(error[row, j]) > _JUMP:
        raise InputError(
            f"{source}: joint {joints[j].name!r} jumps {t[row]:.6g} s after the start, by more "
            f"than {_JUMP:g} {'rad' if joints[j].turns else 'm'}. Remove a faulty sample, check "
            "the units and the order of the joints, give each trial as a file of its own, or "
            "raise the cutoff."
        )
