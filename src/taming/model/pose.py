"""Poses as URDF writes them, in numbers or symbols."""

import math
import numbers
from collections.abc import Iterable
from typing import Annotated, Any, Self, TypeAlias

import numpy as np
from pydantic import PlainValidator, model_validator

from taming.algebra.expressions import Value, tree_of, value_of
from taming.algebra.lie import homogeneous
from taming.algebra.scalars import FLOATS, Constants
from taming.algebra.spatial import EYE, Transform, product, rotation
from taming.errors import InputError
from taming.support.arguments import Array
from taming.support.validation import Frozen

_ARRAYS = (list, tuple, np.ndarray)
LARGEST = 1e30  # Products of several such values still fit in a float.


def to_value(raw: Any) -> Value:
    """Return a finite float, or the tidied text of an expression. SymPy's are taken as text."""
    if isinstance(raw, str) or hasattr(raw, "free_symbols"):
        raw = value_of(tree_of(str(raw)))
        if isinstance(raw, str):
            tree_of(raw)  # Tidying adds spaces, and the text must still be within the limits.
            return raw
    if isinstance(raw, bool) or not isinstance(raw, numbers.Real) or not _in_range(raw):
        raise InputError(
            f"expected a finite number up to {LARGEST:g} or an expression, but found {raw!r:.60}"
        )
    return float(raw) + 0.0


def _in_range(x: Any) -> bool:
    return bool(-LARGEST <= x <= LARGEST)


ModelValue: TypeAlias = Annotated[Value, PlainValidator(to_value)]
Triple: TypeAlias = tuple[ModelValue, ModelValue, ModelValue]


def snap_angle(angle: Value, tolerance: float = 1e-9) -> Value:
    """Return the multiple of π/2 within `tolerance` of `angle`, if there is one."""
    if isinstance(angle, str):
        return angle
    nearest = round(angle / (math.pi / 2)) * math.pi / 2
    return nearest if abs(angle - nearest) <= tolerance else angle


def snap_length(length: Value) -> Value:
    return length if isinstance(length, str) or abs(length) >= 1e-12 else 0.0


def tidy(x: float) -> float:
    """Remove what rounding added to a computed length or angle: 0.42500000000000004 is 0.425."""
    short = round(float(x), 9)
    return float(snap_angle(short if abs(short - x) < 1e-14 else float(x), 1e-14))


class Pose(Frozen):
    """A translation [m], then roll, pitch and yaw [rad] about fixed axes: R = Rz Ry Rx."""

    xyz: Triple = (0.0, 0.0, 0.0)
    rpy: Triple = (0.0, 0.0, 0.0)

    @model_validator(mode="before")
    @classmethod
    def _from_array(cls, raw: Any) -> Any:
        """Where a pose is asked for, three values are a position and a 4 × 4 matrix is a pose."""
        shape = np.array(raw, dtype=object).shape if isinstance(raw, _ARRAYS) else ()
        if shape == (4, 4):
            X = np.array(raw, dtype=float)
            if not np.allclose(cls.from_matrix(X).matrix(), X, rtol=0, atol=1e-5):
                raise ValueError("the matrix is not a rotation and a translation")
            return dict(cls.from_matrix(X))
        return {"xyz": raw} if shape == (3,) else raw

    @classmethod
    def from_matrix(cls, X: Array) -> Self:
        """Return the pose of a 4 × 4 matrix, to full accuracy at a pitch of ±π/2 too."""
        yaw = math.atan2(X[1, 0], X[0, 0]) if math.hypot(X[0, 0], X[1, 0]) > 1e-14 else 0.0
        c, s = math.cos(yaw), math.sin(yaw)
        pitch = math.atan2(-X[2, 0], c * X[0, 0] + s * X[1, 0])
        roll = math.atan2(s * X[0, 2] - c * X[1, 2], c * X[1, 1] - s * X[0, 1])
        x, y, z = map(tidy, X[:3, 3])
        return cls(xyz=(x, y, z), rpy=(tidy(roll), tidy(pitch), tidy(yaw)))

    def snapped(self) -> Self:
        """Return the pose with rounded right angles and zeros made exact, as readers do."""
        return self.replace(xyz=map(snap_length, self.xyz), rpy=map(snap_angle, self.rpy))

    def transform(self, constants: Constants) -> Transform:
        R = EYE
        for axis, angle in zip(EYE, self.rpy, strict=True):
            if angle != 0:
                R = product(rotation(axis, *constants.cos_sin(angle)), R)
        return Transform(R, tuple(map(constants.scalar, self.xyz)))

    def matrix(self) -> Array:
        """Return the 4 × 4 matrix of a pose that has no symbols."""
        return homogeneous(self.transform(FLOATS))


def compose(poses: Iterable[Pose], constants: Constants) -> Transform:
    X = Transform()
    for pose in poses:
        X = X @ pose.transform(constants)
    return X
