"""Quaternions (w, x, y, z) over any scalar."""

from typing import Any, TypeAlias

from taming.algebra.graph import Term, cos, if_less, sin, sqrt
from taming.algebra.spatial import Mat, Scalar, Vec, scale

Quaternion: TypeAlias = Any  # Four scalars, in a sequence or along the first axis of an array.

IDENTITY = (1.0, 0.0, 0.0, 0.0)
# The squared lengths that can be normalised, in single precision too.
SHORTEST, LONGEST = 1e-24, 1e24


def product(a: Quaternion, b: Quaternion) -> Vec:
    """Return the Hamilton product, whose rotation is R(a) R(b)."""
    (w, x, y, z), (s, i, j, k) = a, b
    return (
        w * s - x * i - y * j - z * k,
        w * i + x * s + y * k - z * j,
        w * j - x * k + y * s + z * i,
        w * k + x * j - y * i + z * s,
    )


def conjugate(a: Quaternion) -> Vec:
    return a[0], -a[1], -a[2], -a[3]


def squared_length(a: Quaternion) -> Scalar:
    return sum(x * x for x in a)


def to_rotation(a: Quaternion, two: Scalar = 2) -> Mat:
    """Return the rotation matrix. If the length of `a` is not 1, `two` must be 2 / |a|²."""
    w, x, y, z = a
    X, Y, Z = two * x, two * y, two * z
    return (
        (1 - (Y * y + Z * z), X * y - Z * w, X * z + Y * w),
        (X * y + Z * w, 1 - (X * x + Z * z), Y * z - X * w),
        (X * z - Y * w, Y * z + X * w, 1 - (X * x + Y * y)),
    )


def normalized(a: Quaternion) -> Vec:
    """Return a traced quaternion at unit length."""
    factor = 1.0 / sqrt(squared_length(a))
    return tuple(factor * x for x in a)


def exp(rotation_vector: Vec) -> Vec:
    """Return the unit quaternion of a traced rotation vector. It has a derivative at zero too."""
    angle = sqrt(squared_length(rotation_vector) + SHORTEST)
    return cos(0.5 * angle), *scale(sin(0.5 * angle) / angle, rotation_vector)


def validity(a: Quaternion) -> Term:
    """Return a guard that fails for a traced quaternion that is zero or not finite."""
    size = squared_length(a)
    return if_less(SHORTEST, size, if_less(size, LONGEST, 1.0, 0.0), 0.0)
