"""Users' numbers, checked once, before a run begins."""

import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from taming.compiler.arguments import real_array
from taming.dynamics.compiled import Dynamics
from taming.errors import InputError, suggestion
from taming.model.pose import Array
from taming.model.robot import Robot

PerJoint: TypeAlias = ArrayLike | Mapping[str, float]
"""One value for all joints, a value for each, or values by the joints' names."""


def per_joint(robot: Robot, values: PerJoint, name: str, others: ArrayLike | None = None) -> Array:
    """Return a new vector of finite numbers. A mapping may leave joints to `others`, if given."""
    vector = _spread(robot, values, name, others)
    _require(robot, vector, np.isfinite(vector), f"{name} must be finite")
    return vector


def gains(robot: Robot, values: PerJoint, name: str, others: ArrayLike | None = None) -> Array:
    vector = per_joint(robot, values, name, others)
    _require(robot, vector, vector >= 0, f"{name} must not be negative")
    return vector


def bounds(robot: Robot, values: PerJoint | None, name: str, stated: ArrayLike) -> Array:
    """Return positive bounds, where infinity is none. Those not given are the `stated` ones."""
    vector = _spread(robot, {} if values is None else values, name, stated)
    _require(robot, vector, vector > 0, f"{name} must be positive")
    return vector


def compiled(dynamics: Dynamics, user: str) -> Dynamics:
    if not isinstance(dynamics, Dynamics):
        raise InputError(
            f"{user} needs compiled dynamics, but got {dynamics!r:.60}. "
            "Give it WorkflowFacade(robot).compile()."
        )
    return dynamics


def point(values: ArrayLike, name: str) -> Array:
    vector = real_array(values, name)
    if vector.shape != (3,) or not np.isfinite(vector).all():
        raise InputError(f"{name} must be three finite numbers, x, y and z, but is {values!r:.60}.")
    return vector.copy()


def positive(value: Any, name: str, *, or_zero: bool = False) -> float:
    number = real_array(value, name)
    if number.shape or not 0 <= number < math.inf or (number == 0 and not or_zero):
        wanted = "zero or a positive number" if or_zero else "a positive number"
        raise InputError(f"{name} must be {wanted}, but is {value!r:.60}.")
    return float(number)


def _spread(robot: Robot, values: Any, name: str, others: ArrayLike | None) -> Array:
    joints = robot.joint_names
    if isinstance(values, Mapping):
        for key in values.keys() - set(joints):
            raise InputError(f"{name}: there is no joint {key!r}. {suggestion(str(key), joints)}")
        if others is None and (missing := [joint for joint in joints if joint not in values]):
            raise InputError(f"{name} has no value for {', '.join(missing)}. Give one for each.")
        rest = np.broadcast_to(0.0 if others is None else others, len(joints))
        values = [values.get(joint, other) for joint, other in zip(joints, rest, strict=True)]
    vector = real_array(values, name)
    if vector.shape not in ((), (len(joints),)):
        found = f"{len(vector)} values" if vector.ndim == 1 else f"the shape {vector.shape}"
        raise InputError(
            f"{name} has {found}, but {robot.name!r} has {len(joints)} joints. "
            f"Give one value for each of {', '.join(joints)}."
        )
    return np.full(len(joints), vector)


def _require(robot: Robot, vector: Array, good: Any, rule: str) -> None:
    for i in np.flatnonzero(~good):
        raise InputError(f"{rule}, but is {vector[i]:g} at joint {robot.joint_names[i]!r}.")
