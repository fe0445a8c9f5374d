"""Triangles with a depth buffer, in NumPy: pictures of a robot need no display and no OpenGL."""

from typing import Any

import numpy as np

from taming.model.pose import Array

_EMPTY = 2**62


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
