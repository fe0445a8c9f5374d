"""Users' arguments that hold one value for each joint."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from taming.errors import InputError, suggestion
from taming.model.robot import Robot
from taming.support.arguments import Array, real_array

PerJoint: TypeAlias = ArrayLike | Mapping[str, Any]
"""One value for all joints, a value for each, or values by the joints' names."""

Entries: TypeAlias = Sequence[str] | None
"""The names of a vector's entries. By default they are those of the velocities."""


def per_joint(
    robot: Robot,
    values: PerJoint,
    name: str,
    others: ArrayLike | None = None,
    entries: Entries = None,
) -> Array:
    """Return a new vector of finite numbers. A mapping may leave joints to `others`, if given."""
    vector = _vector(robot, values, name, others, entries)
    _require(robot, entries, vector, np.isfinite(vector), f"{name} must be finite")
    return vector


def positions(robot: Robot, values: PerJoint, name: str, others: ArrayLike | None = None) -> Array:
    """Return a new q, with its quaternions at unit length."""
    return robot.space.normalize(per_joint(robot, values, name, others, robot.space.position_names))


def gains(
    robot: Robot,
    values: PerJoint,
    name: str,
    others: ArrayLike | None = None,
    entries: Entries = None,
) -> Array:
    vector = per_joint(robot, values, name, others, entries)
    _require(robot, entries, vector, vector >= 0, f"{name} must not be negative")
    return vector


def bounds(
    robot: Robot, values: PerJoint | None, name: str, stated: ArrayLike, entries: Entries = None
) -> Array:
    """Return positive bounds, where infinity is none. Those not given are the `stated` ones."""
    vector = _vector(robot, {} if values is None else values, name, stated, entries)
    _require(robot, entries, vector, vector > 0, f"{name} must be positive")
    return vector


def torque_bounds(robot: Robot, values: PerJoint | None) -> Array:
    """Return the torque limit of each actuated joint. Those not given are the robot's own."""
    stated = robot.limits.effort[robot.actuated_entries]
    return bounds(robot, values, "torque_limits", stated, robot.actuated)


def spread_over_velocities(robot: Robot, values: Array, otherwise: float = 0.0) -> Array:
    """Lay out values of the actuated joints (..., nu) as q̇ is, with `otherwise` at the others."""
    if values.shape[-1] == robot.space.nv:
        return values
    result = np.full((*values.shape[:-1], robot.space.nv), otherwise)
    result[..., robot.actuated_entries] = values
    return result


def in_joint_order(
    robot: Robot, values: Any, name: str, others: Any = None, entries: Entries = None
) -> list[Any]:
    """Return a value for each entry, from one for all, one for each, or a mapping by name.

    A mapping may leave entries to `others`, which is one value or one for each. It may name a
    joint with several axes, and give one value for all its entries, or one for each.
    """
    joints = robot.space.velocity_names if entries is None else entries
    if isinstance(values, Mapping):
        values = _by_entry(robot, values, name, joints)
        if unknown := [key for key in values if key not in joints]:
            cure = suggestion(str(unknown[0]), joints)
            kind = "actuated joint" if unknown[0] in robot.joint_names else "joint"
            raise InputError(f"{name}: there is no {kind} {unknown[0]!r}. {cure}")
        if others is None and (missing := [joint for joint in joints if joint not in values]):
            raise InputError(f"{name} has no value for {', '.join(missing)}. Give one for each.")
        rest = np.broadcast_to(others, len(joints)).tolist()
        return [values.get(joint, other) for joint, other in zip(joints, rest, strict=True)]
    array = np.array(values, dtype=object)
    if array.shape not in ((), (len(joints),)):
        found = f"{len(array)} values" if array.ndim == 1 else f"the shape {array.shape}"
        needs = (
            f"has {len(joints)} joints" if joints == robot.joint_names else f"needs {len(joints)}"
        )
        raise InputError(
            f"{name} has {found}, but {robot.name!r} {needs}. "
            f"Give one value for each of {', '.join(joints)}."
        )
    return list(np.broadcast_to(array, len(joints)))


def _by_entry(
    robot: Robot, values: Mapping[str, Any], name: str, entries: Sequence[str]
) -> dict[str, Any]:
    """Replace the name of each joint with several axes by those of its entries."""
    found, space = dict(values), robot.space
    for joint in (x.name for x in robot.tree.independent if x.has_several_axes):
        own = space.position_names[space.positions(joint)]
        if own[0] not in entries:
            own = space.velocity_names[space.velocities(joint)]
        if joint in found and own[0] in entries:
            each = in_joint_order(robot, found.pop(joint), f"{name}[{joint!r}]", None, own)
            found = dict(zip(own, each, strict=True)) | found
    return found


def _vector(
    robot: Robot, values: Any, name: str, others: ArrayLike | None, entries: Entries
) -> Array:
    vector = real_array(in_joint_order(robot, values, name, others, entries), name)
    if vector.ndim != 1:
        raise InputError(f"{name} must hold one number for each joint, but is {values!r:.60}.")
    return vector


def _require(robot: Robot, entries: Entries, vector: Array, good: Any, rule: str) -> None:
    if not good.all():
        i, names = int(np.argmin(good)), robot.space.velocity_names if entries is None else entries
        raise InputError(f"{rule}, but is {vector[i]:g} at joint {names[i]!r}.")
