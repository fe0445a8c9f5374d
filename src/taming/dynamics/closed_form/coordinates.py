"""Generalised coordinates: their names, and linear changes of them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from taming.algebra.expressions import (
    ExpressionTree,
    combine,
    natural_order,
    slope,
    substitute,
    symbols,
    tree_of,
    value_of,
)
from taming.algebra.scalars import mix
from taming.errors import InputError, ModelError
from taming.kinematics.mechanism import Coupling, couplings_of
from taming.model.pose import to_value
from taming.model.robot import Robot
from taming.support.arguments import Array


@dataclass(frozen=True)
class Coordinates:
    """Named coordinates, and each moving joint's position in terms of them."""

    names: tuple[str, ...]
    couplings: tuple[Coupling, ...]
    velocities: tuple[str, ...] | None = None  # Where they are not the rates of `names`.

    @classmethod
    def of_joints(cls, robot: Robot) -> Self:
        """Return q1, q2 and so on, with the textbook's names for a ball or a floating joint."""
        space, parts = robot.space, robot.space.quaternion_joints
        flat = np.array([f"q{i}" for i in range(1, len(space.flat_entries) + 1)], object)
        if not parts:
            return cls(tuple(flat), couplings_of(robot))
        q, qd = np.empty(space.nq, object), np.empty(space.nv, object)
        q[[*space.flat_entries.values()]] = flat
        qd[[*space.flat_entries]] = [_dotted(name) for name in flat]
        for k, part in enumerate(parts, 1):
            number = k if len(parts) > 1 else ""
            q[part.quaternion] = [f"q_{axis}{number}" for axis in "wxyz"]
            qd[part.angular] = [f"omega_{axis}{number}" for axis in "xyz"]
            if part.floats:
                q[part.position] = [f"p_{axis}{number}" for axis in "xyz"]
                qd[part.linear] = [f"v_{axis}{number}" for axis in "xyz"]
        new = cls(tuple(q), couplings_of(robot), tuple(qd))
        if taken := {x for order in range(3) for x in new.rate_names(order)} & {*robot.parameters}:
            raise ModelError(f"The symbol {min(taken)!r} is kept for a joint variable. Rename it.")
        return new

    def rate_names(self, order: int) -> list[str]:
        """Return the names of the positions, the velocities (order 1) or the accelerations."""
        velocities = self.velocities or [_dotted(name) for name in self.names]
        if order < 2:
            return list(velocities if order else self.names)
        if self.velocities is None:
            return [_dotted(name, "ddot") for name in self.names]
        return [x.replace("dot", "ddot") if "dot" in x else _dotted(x) for x in velocities]

    def changed(self, definitions: Mapping[Any, Any], parameters: Sequence[str]) -> Self:
        """Return new coordinates, given in terms of these, or these in terms of them."""
        if self.velocities:
            raise InputError("A ball or a floating joint keeps its coordinates. Lock it first.")
        given = {str(name): tree_of(to_value(text)) for name, text in definitions.items()}
        used = dict.fromkeys(name for tree in given.values() for name in symbols(tree))
        free = [name for name in used if name not in parameters]
        if sorted(given) == sorted(self.names) and not set(free) <= set(self.names):
            names = sorted(free, key=natural_order)
            A, b = _affine([given[name] for name in self.names], names, parameters)
        else:
            names = list(given)
            forward, shift = _affine(list(given.values()), self.names, parameters)
            A = np.linalg.inv(forward).astype(float)
            A = np.where(abs(A - A.round(9)) < 1e-14, A.round(9), A)
            b = [_weighted(-row, shift) for row in A]
        new = type(self)(tuple(names), tuple(_through(c, A, b) for c in self.couplings))
        taken = {*parameters, *(f"tau{i + 1}" for i in range(len(names)))}
        for name in (name for order in range(3) for name in new.rate_names(order)):
            if not name.isidentifier() or name in taken:
                raise InputError(
                    f"{name!r} cannot name a coordinate or its rate. Choose a new, plain name."
                )
            taken.add(name)
        return new


def _dotted(name: str, mark: str = "dot") -> str:
    """Return a name that SymPy draws with dots: theta1 gives thetadot1."""
    return re.sub(r"(?<=.)(?=_|\d*$)", mark, name, count=1)


def _affine(
    trees: Sequence[ExpressionTree], names: Sequence[str], parameters: Sequence[str]
) -> tuple[Array, list[ExpressionTree]]:
    """Return A and b, where the trees are A · names + b."""
    slopes = [[slope(tree, name) for name in names] for tree in trees]
    if any(None in row for row in slopes):
        raise InputError(
            "A change of coordinates must be linear, with numbers as its factors: "
            'theta2="q1 + q2 + pi/2", for example.'
        )
    A = np.array(slopes, dtype=float)
    b = [substitute(tree, dict.fromkeys(names, 0.0)) for tree in trees]
    if unknown := {name for tree in b for name in symbols(tree)} - set(parameters):
        raise InputError(f"{', '.join(sorted(unknown))}: not among {', '.join(names)}. Use those.")
    if len(trees) != len(names) or np.linalg.matrix_rank(A) < len(names):
        raise InputError(
            f"That change of coordinates cannot be undone. Give {len(names)} independent "
            f"combinations of {', '.join(names)}."
        )
    return A, b


def _weighted(factors: Any, trees: Sequence[ExpressionTree]) -> ExpressionTree:
    total: ExpressionTree = 0.0
    for factor, tree in zip(factors, trees, strict=True):
        total = combine("+", total, combine("*", float(factor), tree))
    return total


def _through(coupling: Coupling, A: Array, b: Sequence[ExpressionTree]) -> Coupling:
    form = mix(*((k, tuple(enumerate(A[i].tolist()))) for i, k in coupling.form))
    shift = _weighted([k for _, k in coupling.form], [b[i] for i, _ in coupling.form])
    return Coupling(form, value_of(combine("+", tree_of(coupling.offset), shift)))
