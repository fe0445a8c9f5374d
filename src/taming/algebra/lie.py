"""Rotations and rigid motions as NumPy arrays."""

import math
from collections.abc import Iterable

import numpy as np

from taming.algebra.spatial import Transform
from taming.support.arguments import Array


def homogeneous(X: Transform) -> Array:
    rows = [[*row, p] for row, p in zip(X.rotation, X.translation, strict=True)]
    return np.array([*rows, [0, 0, 0, 1]], dtype=np.float64)


def z_along(axis: Iterable[float]) -> Array:
    """Return the 4 × 4 rotation that has `axis` as z, and an x as near the old one as can be."""
    z = np.array(list(axis), dtype=np.float64)
    x = np.eye(3)[0 if abs(z[0]) < 0.9 else 1]
    x -= (x @ z) * z
    x /= np.linalg.norm(x)
    X = np.eye(4)
    X[:3, :3] = np.column_stack([x, np.cross(z, x), z])
    return X


def pose_error(X: Array, X_goal: Array) -> Array:
    """Return the rotation vector and the translation from X to X_goal, along the world's axes."""
    R = X_goal[..., :3, :3] @ X[..., :3, :3].mT
    twice_sine = (R - R.mT)[..., (2, 0, 1), (1, 2, 0)]
    length = np.sqrt((twice_sine**2).sum(axis=-1, keepdims=True))
    angle = np.arctan2(length, R.trace(axis1=-2, axis2=-1)[..., None] - 1)
    axis = twice_sine / np.maximum(length, 1e-300)
    if (half_turn := angle > math.pi - 1e-6).any():  # There R + 1 = 2 a aᵀ still shows the axis a.
        square = R + np.eye(3)
        best = square.diagonal(axis1=-2, axis2=-1).argmax(axis=-1)[..., None, None]
        row = np.take_along_axis(square, best, axis=-2)[..., 0, :]
        axis = np.where(half_turn, row / np.linalg.norm(row, axis=-1, keepdims=True), axis)
    return np.concatenate([angle * axis, X_goal[..., :3, 3] - X[..., :3, 3]], axis=-1)
