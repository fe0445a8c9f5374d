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
from taming.errors import InputError
from taming.kinematics.mechanism import Coupling, couplings_of
from taming.model.pose import to_value
from taming.model.robot import Robot
from taming.support.arguments import Array


@dataclass(frozen=True)
class Coordinates:
    """Named coordinates, and each moving joint's position in terms of them."""

    names: tuple[str, ...]
    couplings: tuple[Coupling, ...]

    @classmethod
    def of_joints(cls, robot: Robot) -> Self:
        names = tuple(f"q{i}" for i in range(1, len(robot.joint_names) + 1))
        return cls(names, couplings_of(robot))

    def rate_names(self, order: int) -> list[str]:
        """Return names that SymPy draws with dots: theta1 gives thetadot1, then thetaddot1."""
        mark = ("", "dot", "ddot")[order]
        return [re.sub(r"(?<=.)(?=_|\d*$)", mark, name, count=1) for name in self.names]

    def changed(self, definitions: Mapping[Any, Any], parameters: Sequence[str]) -> Self:
        """Return new coordinates, given in terms of these, or these in terms of them."""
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
