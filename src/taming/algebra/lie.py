"""Rotations and rigid motions as NumPy arrays."""

import math
from collections.abc import Iterable

import numpy as np

from taming.algebra import quaternions
from taming.algebra.spatial import Transform, apply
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


def quaternion_product(a: Array, b: Array) -> Array:
    """Return the products of quaternions (..., 4), which are (w, x, y, z)."""
    return np.stack(quaternions.product(np.moveaxis(a, -1, 0), np.moveaxis(b, -1, 0)), axis=-1)


def quaternion_exp(rotation_vector: Array) -> Array:
    """Return the unit quaternions of rotation vectors (..., 3) [rad]."""
    angle = np.linalg.norm(rotation_vector, axis=-1, keepdims=True)
    vector = 0.5 * np.sinc(angle / (2 * math.pi)) * rotation_vector
    return np.concatenate([np.cos(angle / 2), vector], axis=-1)


def quaternion_log(quaternion: Array) -> Array:
    """Return the rotation vectors of unit quaternions, with angles of at most π."""
    w, vector = quaternion[..., :1], quaternion[..., 1:]
    half = np.arctan2(np.linalg.norm(vector, axis=-1, keepdims=True), np.abs(w))
    return np.asarray(np.where(w < 0, -2.0, 2.0) / np.sinc(half / math.pi) * vector)


def rotated(quaternion: Array, vector: Array) -> Array:
    """Return R v, for unit quaternions (..., 4) and vectors (..., 3)."""
    R = quaternions.to_rotation(np.moveaxis(quaternion, -1, 0))
    return np.stack(apply(R, tuple(np.moveaxis(vector, -1, 0))), axis=-1)
