"""Some runs as a GIF or an MP4: the first one's robot, beside the errors of all."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.patches import FancyArrowPatch
from PIL import Image

from taming.control.loop.record import RunRecord
from taming.control.report import charts
from taming.control.report.picture import draw_panel
from taming.control.report.replay import ELEVATION, Replay, replay
from taming.plotting.animation import save_animation
from taming.plotting.palette import INK
from taming.plotting.style import figure, literal
from taming.support.arguments import Array

_FPS, _MOST_FRAMES, _MOST_FACES, _PIXELS = 20, 200, 15_000, 700
_LAMP = np.array([0.3, -0.5, 0.81])

_EMPTY = 2**62


def write_movie(path: Path, runs: Sequence[RunRecord], title: str) -> None:
    """A run of up to 10 s plays in real time, and a longer one is sped up to that."""
    film = replay(runs, _FPS, _MOST_FRAMES, _MOST_FACES)
    with figure(None, size=(8.6, 4.6)) as (fig, unused):
        unused.remove()
        axes = fig.subplot_mosaic("se;sq", width_ratios=(1.35, 1))
        stage = _RobotView(axes["s"], film)
        cursors = _plots(axes["e"], axes["q"], runs)
        clock = axes["s"].text(0.02, 0.98, "", transform=axes["s"].transAxes, va="top")
        fig.suptitle(literal(title))

        def draw(frame: int) -> list[Any]:
            clock.set_text(f"t = {film.t[frame]:.2f} s")
            for cursor in cursors:
                cursor.set_xdata([film.t[frame]] * 2)
            return [*stage.draw(frame), clock, *cursors]

        save_animation(fig, draw, len(film.t), path, _FPS)


def _plots(upper: Any, lower: Any, runs: Sequence[RunRecord]) -> list[Any]:
    """Plot the tool's error or the worst joint's, over the hardest-worked joint's torque."""
    names = runs[0].robot.joint_names
    worst = int(np.max([run.figures.error for run in runs], axis=0).argmax())
    hardest, tool = int(runs[0].figures.peak_torque.argmax()), charts.tool_panel(runs)
    error = tool._replace(title="error [mm]") if tool else charts.joint_panels(runs, worst)[1]
    torque = charts.joint_panels(runs, hardest)[2]
    titles = (str(runs[0].tool) if tool else names[worst], names[hardest])
    for ax, panel, title in zip((upper, lower), (error, torque), titles, strict=True):
        draw_panel(ax, panel)
        ax.set_title(literal(title), loc="left", fontsize=10)
        ax.set_xlim(0, max(run.t[-1] for run in runs) or 1)
    lower.set_xlabel("t [s]")
    labels = list(map(literal, charts.labels(runs)))
    upper.figure.legend(upper.lines[:], labels, loc="outside lower center", ncols=3)
    return [ax.axvline(0, color="0.5", linewidth=0.8) for ax in (upper, lower)]


class _RobotView:
    """The robot, seen from afar, in a square from −1 to 1."""

    def __init__(self, ax: Any, film: Replay) -> None:
        c, s, take = math.cos(ELEVATION), math.sin(ELEVATION), film.takes[0]
        self._film, self._R = film, np.array([[1, 0, 0], [0, s, c], [0, c, -s]]) / film.radius
        self._colors = np.concatenate([np.tile(x.color, (len(x.faces), 1)) for x in film.parts])
        ax.add_collection(LineCollection(list(self._flat(film.floor)), colors="0.87", lw=0.6))
        self._image = ax.imshow(np.zeros((1, 1, 4)), extent=(-1, 1, -1, 1), interpolation="none")
        self._traces = [ax.plot([], [], color=charts.color(k))[0] for k in range(len(film.takes))]
        goal = np.empty((0, 2)) if take.goal is None else self._flat(take.goal)
        self._goal = ax.plot(*goal.T, color=INK, linewidth=0.7, linestyle="--")[0]
        look: dict[str, Any] = {"color": "#c4161c", "arrowstyle": "-|>", "mutation_scale": 16}
        self._arrows = [
            ax.add_patch(FancyArrowPatch((0, 0), (0, 0), lw=2, **look)) for _ in take.arrows[0]
        ]
        ax.set(xlim=(-1, 1), ylim=(-1, 1))
        ax.set_axis_off()

    def draw(self, frame: int) -> list[Any]:
        self._image.set_data(self._robot(frame))
        for line, take in zip(self._traces, self._film.takes, strict=True):
            line.set_data(*self._flat(take.trace[: frame + 1]).T)
        for arrow, ends in zip(self._arrows, self._film.takes[0].arrows[frame], strict=True):
            arrow.set_visible(bool(np.isfinite(ends).all()))
            arrow.set_positions(*self._flat(np.nan_to_num(ends)))
        return [self._image, self._goal, *self._traces, *self._arrows]

    def _seen(self, points: Array) -> Array:
        """Return points as right, up and away from the camera."""
        return np.asarray((points - self._film.center) @ self._R.T)

    def _flat(self, points: Array) -> Array:
        return self._seen(points)[..., :2]

    def _robot(self, frame: int) -> Any:
        poses = dict(zip(self._film.links, self._film.takes[0].poses[frame], strict=True))
        moved = [part.moved(poses[part.link], "") for part in self._film.parts]
        corners = np.concatenate([self._seen(part.vertices)[part.faces] for part in moved])
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        facing = np.abs(normals @ _LAMP) / (np.linalg.norm(normals, axis=1) + 1e-300)
        pixels = rasterize(corners, self._colors * (0.42 + 0.57 * facing[:, None]), _PIXELS)
        return np.asarray(Image.fromarray(pixels).reduce(2))


def rasterize(corners: Array, colors: Array, size: int) -> Any:
    """Return a square RGBA image, which is clear where nothing is drawn.

    Args:
        corners: (triangles, 3, 3): right, up and away. The image spans −1 to 1.
        colors: (triangles, 3), from 0 to 1.
    """
    points = (corners * (1, -1, 1) + 1) * size / 2 - 0.5
    points = np.take_along_axis(points, points[..., 1].argsort(axis=1)[..., None], axis=1)
    triangle, y = _pixels_between(points[:, 0, 1], points[:, 2, 1], size)
    top, middle, bottom = points[triangle].transpose(1, 0, 2)
    upper = (y < middle[:, 1])[:, None]
    long = _crossing(top, bottom, y)
    short = _crossing(np.where(upper, top, middle), np.where(upper, middle, bottom), y)
    left, right = np.where(long[:, :1] < short[:, :1], [long, short], [short, long])
    row, x = _pixels_between(left[:, 0], right[:, 0], size)
    slope = (right[:, 2] - left[:, 2]) / np.maximum(right[:, 0] - left[:, 0], 1e-12)
    depth = left[row, 2] + slope[row] * (x - left[row, 0])
    # With the depth in the high bits and the triangle in the low, the least is the nearest.
    nearest = np.full(size * size, _EMPTY + len(colors))
    np.minimum.at(nearest, y[row] * size + x, (1024 * depth).astype(int) << 24 | triangle[row])
    palette = np.zeros((len(colors) + 1, 4), np.uint8)
    palette[:-1] = 255 * np.column_stack([colors, np.ones(len(colors))])
    return palette.view(np.uint32)[nearest & 0xFFFFFF].view(np.uint8).reshape(size, size, 4)


def _pixels_between(starts: Array, ends: Array, size: int) -> tuple[Any, Any]:
    """Return, for each whole number within each span, the span's index and the number."""
    first, stop = np.ceil([starts, ends]).clip(0, size).astype(int)
    counts = stop - first
    span = np.repeat(np.arange(len(counts)), counts)
    return span, np.arange(len(span)) + (first - counts.cumsum() + counts)[span]


def _crossing(a: Array, b: Array, y: Any) -> Array:
    return np.asarray(a + (b - a) * ((y - a[:, 1]) / (b[:, 1] - a[:, 1]))[:, None])
