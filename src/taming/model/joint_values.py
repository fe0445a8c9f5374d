"""One value for each joint: users' arguments, and the robot's own limits as vectors."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from taming.errors import InputError, suggestion
from taming.model.robot import Robot
from taming.support.arguments import Array, real_array

PerJoint: TypeAlias = ArrayLike | Mapping[str, float]
"""One value for all joints, a value for each, or values by the joints' names."""


def per_joint(robot: Robot, values: PerJoint, name: str, others: ArrayLike | None = None) -> Array:
    """Return a new vector of finite numbers. A mapping may leave joints to `others`, if given."""
    vector = _vector(robot, values, name, others)
    _require(robot, vector, np.isfinite(vector), f"{name} must be finite")
    return vector


def gains(robot: Robot, values: PerJoint, name: str, others: ArrayLike | None = None) -> Array:
    vector = per_joint(robot, values, name, others)
    _require(robot, vector, vector >= 0, f"{name} must not be negative")
    return vector


def bounds(robot: Robot, values: PerJoint | None, name: str, stated: ArrayLike) -> Array:
    """Return positive bounds, where infinity is none. Those not given are the `stated` ones."""
    vector = _vector(robot, {} if values is None else values, name, stated)
    _require(robot, vector, vector > 0, f"{name} must be positive")
    return vector


def in_joint_order(robot: Robot, values: Any, name: str, others: Any = None) -> list[Any]:
    """Return a value for each joint, from one for all, one for each, or a mapping by joint name.

    A mapping may leave joints to `others`, which is one value or one for each.
    """
    joints = robot.joint_names
    if isinstance(values, Mapping):
        if unknown := [key for key in values if key not in joints]:
            cure = suggestion(str(unknown[0]), joints)
            raise InputError(f"{name}: there is no joint {unknown[0]!r}. {cure}")
        if others is None and (missing := [joint for joint in joints if joint not in values]):
            raise InputError(f"{name} has no value for {', '.join(missing)}. Give one for each.")
        rest = np.broadcast_to(others, len(joints)).tolist()
        return [values.get(joint, other) for joint, other in zip(joints, rest, strict=True)]
    array = np.array(values, dtype=object)
    if array.shape not in ((), (len(joints),)):
        found = f"{len(array)} values" if array.ndim == 1 else f"the shape {array.shape}"
        raise InputError(
            f"{name} has {found}, but {robot.name!r} has {len(joints)} joints. "
            f"Give one value for each of {', '.join(joints)}."
        )
    return list(np.broadcast_to(array, len(joints)))


def _vector(robot: Robot, values: Any, name: str, others: ArrayLike | None) -> Array:
    vector = real_array(in_joint_order(robot, values, name, others), name)
    if vector.ndim != 1:
        raise InputError(f"{name} must hold one number for each joint, but is {values!r:.60}.")
    return vector


def _require(robot: Robot, vector: Array, good: Any, rule: str) -> None:
    if not good.all():
        i = np.argmin(good)
        raise InputError(f"{rule}, but is {vector[i]:g} at joint {robot.joint_names[i]!r}.")


@dataclass(frozen=True)
class JointRanges:
    """Position, effort and speed limits, infinite where there is none, and which joints turn."""

    lower: Array
    upper: Array
    effort: Array
    speed: Array
    turns: NDArray[np.bool_]

    @classmethod
    def of(cls, robot: Robot) -> Self:
        joints = robot.tree.independent

        def vector(key: str, otherwise: float) -> Array:
            values = (getattr(joint.limits, key) for joint in joints)
            return np.array([otherwise if x is None else x for x in values])

        highs = (vector(key, math.inf) for key in ("upper", "effort", "velocity"))
        upper, effort, speed = highs
        turns = np.array([joint.turns for joint in joints])
        return cls(vector("lower", -math.inf), upper, effort, speed, turns)

    def home(self) -> Array:
        """Return zero for each joint whose range holds it, and the range's middle for the rest."""
        low, high = self.window()
        return np.where((self.lower <= 0) & (self.upper >= 0), 0.0, (low + high) / 2)

    def sample(self, random: np.random.Generator, count: int, margin: float = 0.0) -> Array:
        """Return `count` poses drawn uniformly from `window`, less a `margin` of it at each end."""
        low, high = self.window()
        return low + (high - low) * random.uniform(margin, 1 - margin, (count, len(low)))

    def window(self) -> tuple[Array, Array]:
        """Return the part of each range that lies nearest zero: a turn or a metre wide at most."""
        width = np.where(self.turns, 2 * math.pi, 1.0)
        low = np.maximum(self.lower, np.minimum(-width / 2, self.upper - width))
        return low, np.minimum(self.upper, low + width)
