"""The animation that suits a system: a linkage in a fixed view, or a walker in one that follows."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection

from taming.errors import InputError
from taming.plotting.animation import save_animation
from taming.plotting.style import COLORS, INK, figure, literal
from taming.support.arguments import Array
from taming.systems.builders.biped import Walker
from taming.systems.plots.linkage import FPS, animate_linkage, bars_of, frame_samples
from taming.systems.system import Flow


def animate_runs(
    path: Path,
    system: Flow,
    t: Array,
    runs: Sequence[Array] | Array,
    parameters: Array,
    title: str,
    trail: float = 0.0,
) -> None:
    """Animate each run's positions, (times, points, 2 or 3), until they are NaN.

    `parameters` has a row for each run, or one for all.
    """
    if len(runs) > len(COLORS):
        raise InputError(f"An animation shows up to {len(COLORS)} runs, not {len(runs)}.")
    gaps = np.diff(t)
    if not (len(gaps) and gaps[0] > 0 and np.allclose(gaps, gaps[0], atol=0)):
        raise InputError("An animation needs times that rise evenly, as from np.linspace.")
    shown = {i: x[np.isfinite(x).all(axis=(1, 2))] for i, x in enumerate(runs)}
    shown = {i: x for i, x in shown.items() if len(x)}
    if not shown:
        raise InputError("No run has a position to draw. The report says why.")
    if not isinstance(system, Walker):
        animate_linkage(path, system, t - t[0], [*shown.values()], trail, title)
        return
    values = dict(zip(system.parameters, parameters.T, strict=True))
    slopes = np.broadcast_to(values.get("slope", 0.0), len(runs))[[*shown]]
    _animate_walkers(path, bars_of(system), t, [*shown.values()], slopes, title)


def _animate_walkers(
    path: Path, bars: Any, t: Array, runs: Sequence[Array], slopes: Array, title: str
) -> None:
    """Each walker stays in the middle of the view, over its own ground, which has marks on it."""
    samples = frame_samples(t[: max(map(len, runs))])
    size = max(np.ptp(run, axis=1).max() for run in runs) or 1.0
    with figure(None, size=(5.6, 3.3)) as (fig, ax):
        ax.set(xlim=(-1.5 * size, 1.5 * size), ylim=(-0.3 * size, 1.25 * size), aspect="equal")
        ax.set_axis_off()
        ax.set_title(literal(title), loc="left")
        clock = ax.set_title("", loc="right")
        walkers = [
            _WalkerArtist(ax, bars, *x, size) for x in zip(runs, slopes, COLORS, strict=False)
        ]

        def draw(frame: int) -> list[Any]:
            clock.set_text(f"t = {t[samples[frame]]:.1f}")
            return [clock, *(x for walker in walkers[::-1] for x in walker.move(samples[frame]))]

        save_animation(fig, draw, len(samples), path, FPS)


class _WalkerArtist:
    def __init__(
        self, ax: Any, bars: Any, points: Array, slope: float, color: str, size: float
    ) -> None:
        self._points, self._pairs, self._size = points, np.array(bars, int), size
        self._downhill = np.array([math.cos(slope), -math.sin(slope)])
        self._top = points[0, :, 1].argmax()
        self._ground = ax.add_collection(LineCollection([], linewidths=0.9, colors=INK))
        (self._path,) = ax.plot([], [], color=color, linewidth=1, alpha=0.5)
        self._bars = ax.add_collection(LineCollection([], linewidths=2.2, colors=color))
        (self._joints,) = ax.plot([], [], "o", color=color, markersize=7, markeredgecolor=INK)

    def move(self, sample: int) -> list[Any]:
        past, size, downhill = self._points[: sample + 1], self._size, self._downhill
        along = past[-1, self._top, 0] / downhill[0]
        below = along * downhill
        marks = np.outer((along // (size / 4) + np.arange(-8, 9)) * size / 4 - along, downhill)
        hatches = np.stack([marks, marks - 0.06 * size], axis=1)
        self._ground.set_segments([marks[[0, -1]], *hatches])
        self._path.set_data(*(past[:, self._top] - below).T)
        self._bars.set_segments(past[-1][self._pairs] - below)
        self._joints.set_data(*(past[-1] - below).T)
        return [self._ground, self._path, self._bars, self._joints]
