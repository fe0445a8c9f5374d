"""A mechanism as bars and joints, in motion."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb

from taming.plotting.animation import save_animation
from taming.plotting.style import COLORS, INK, figure, literal
from taming.support.arguments import Array
from taming.systems.system import Flow

FPS, _MOST_FRAMES = 25, 750


def bars_of(system: Flow) -> list[tuple[int, int]]:
    """Return the pairs of positions to join."""
    points = system.observables["positions"].shape[0]
    return list(system.bars or ((i, i + 1) for i in range(points - 1)))


def widest_view(positions: Array) -> list[int]:
    """Return the two axes along which points, (..., 2 or 3), spread the most."""
    flat = positions.reshape(-1, positions.shape[-1])
    spread = np.ptp(flat, axis=0) if len(flat) else np.zeros(flat.shape[1])
    return sorted(np.argsort(-spread, kind="stable")[:2].tolist())


def frame_samples(t: Array) -> list[int]:
    """Return which of the even times each frame shows: in real time, up to 30 s."""
    count = min(max(round((t[-1] - t[0]) * FPS), 1), _MOST_FRAMES) + 1
    return [round(x) for x in np.linspace(0, len(t) - 1, count)]


def animate_linkage(
    path: Path, system: Flow, t: Array, runs: Sequence[Array], trail: float, title: str
) -> None:
    """Animate each run's positions, (times, points, 2 or 3)."""
    everything = np.concatenate(runs)
    view, bars = widest_view(everything), bars_of(system)
    samples = frame_samples(t)
    low, high = everything[..., view].min((0, 1)), everything[..., view].max((0, 1))
    margin, behind = 0.08 * (high - low).max() or 1.0, round(trail / t[1])
    with figure(None, size=(4.8, 4.4)) as (fig, ax):
        ax.set(xlim=(low[0] - margin, high[0] + margin), ylim=(low[1] - margin, high[1] + margin))
        ax.set(aspect="equal", xlabel=f"${'xyz'[view[0]]}$ [m]", ylabel=f"${'xyz'[view[1]]}$ [m]")
        ax.set_title(literal(title), loc="left")
        ax.plot(*everything[0, 0, view], "+", color=INK, markersize=9)
        clock = ax.set_title("", loc="right")
        shapes = [_LinkageArtist(ax, run[..., view], bars, COLORS[i]) for i, run in enumerate(runs)]

        def draw(frame: int) -> list[Any]:
            clock.set_text(f"t = {t[samples[frame]]:.1f} s")
            moved = [shape.move(samples[frame], behind) for shape in reversed(shapes)]
            return [clock, *(artist for layer in zip(*moved, strict=True) for artist in layer)]

        save_animation(fig, draw, len(samples), path, FPS)


class _LinkageArtist:
    def __init__(self, ax: Any, points: Array, bars: list[tuple[int, int]], color: str) -> None:
        self._points, self._pairs, self._color = points, np.array(bars, int).reshape(-1, 2), color
        self._trail = ax.add_collection(LineCollection([], linewidths=1.3))
        self._bars = ax.add_collection(LineCollection([], linewidths=1.8, colors=INK))
        (self._joints,) = ax.plot([], [], "o", color=color, markersize=8, markeredgecolor=INK)

    def move(self, sample: int, behind: int) -> list[Any]:
        sample = min(sample, len(self._points) - 1)  # A run that has ended stays where it was.
        now, tip = self._points[sample], self._points[max(0, sample - behind) : sample + 1, -1]
        colors = np.ones((len(tip) - 1, 4)) * [*to_rgb(self._color), 1]
        colors[:, 3] = np.linspace(0, 1, behind + 1)[behind + 2 - len(tip) :]
        self._trail.set(segments=np.stack([tip[:-1], tip[1:]], axis=1), color=colors)
        self._bars.set_segments(now[self._pairs])
        self._joints.set_data(*(now[1:] if len(now) > 1 else now).T)
        return [self._trail, self._bars, self._joints]
