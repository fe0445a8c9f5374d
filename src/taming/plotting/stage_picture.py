"""A stage on matplotlib's axes, for movies. It needs no display and no OpenGL.

matplotlib orders whole triangles by depth, which tears shapes that pass through each other, as a
robot's do. So the shapes go through a depth buffer.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.patches import FancyArrowPatch
from PIL import Image

from taming.plotting.stage import ARROW_COLOR, ELEVATION, Motion, Stage, Track
from taming.support.arguments import Array

_PIXELS, _EMPTY = 700, 2**62
_LAMP = np.array([0.3, -0.5, 0.81])


class StagePicture:
    """A motion and some tracks, seen from afar, in a square from −1 to 1."""

    def __init__(self, ax: Any, stage: Stage, motion: Motion, tracks: Sequence[Track]) -> None:
        c, s = math.cos(ELEVATION), math.sin(ELEVATION)
        self._stage, self._motion, self._tracks = stage, motion, tracks
        self._R = np.array([[1, 0, 0], [0, s, c], [0, c, -s]]) @ stage.axes / stage.radius
        self._colors = np.concatenate([np.tile(x.color, (len(x.faces), 1)) for x in stage.parts])
        floor = list(self._flat(stage.floor))
        ax.add_collection(LineCollection(floor, colors="0.87", lw=0.6, zorder=-1))
        self._image = ax.imshow(np.zeros((1, 1, 4)), extent=(-1, 1, -1, 1), interpolation="none")
        dashed = {"linewidth": 0.7, "linestyle": "--"}
        self._lines = [ax.plot([], color=x.color, **dashed if x.planned else {})[0] for x in tracks]
        look: dict[str, Any] = {"color": ARROW_COLOR, "arrowstyle": "-|>", "mutation_scale": 16}
        self._arrows = [
            ax.add_patch(FancyArrowPatch((0, 0), (0, 0), lw=2, **look)) for _ in motion.arrows[0]
        ]
        ax.set(xlim=(-1, 1), ylim=(-1, 1))
        ax.set_axis_off()

    def draw(self, frame: int) -> list[Any]:
        """Show a frame, and return the artists that changed."""
        self._image.set_data(self._shapes(frame))
        for line, track in zip(self._lines, self._tracks, strict=True):
            line.set_data(*self._flat(track.points[: None if track.planned else frame + 1]).T)
        for arrow, ends in zip(self._arrows, self._motion.arrows[frame], strict=True):
            arrow.set_visible(bool(np.isfinite(ends).all()))
            arrow.set_positions(*self._flat(np.nan_to_num(ends)))
        return [self._image, *self._lines, *self._arrows]

    def _seen(self, points: Array) -> Array:
        """Return points as right, up and away from the camera."""
        return np.asarray((points - self._stage.center) @ self._R.T)

    def _flat(self, points: Array) -> Array:
        return self._seen(points)[..., :2]

    def _shapes(self, frame: int) -> Any:
        placed = self._stage.placed(self._motion.poses[frame])
        corners = np.concatenate([self._seen(part.vertices)[part.faces] for part in placed])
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
