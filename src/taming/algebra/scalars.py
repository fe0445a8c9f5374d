"""What an algorithm may ask of the scalar that it runs on, and the expression graph's answer."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol, TypeAlias

from taming.algebra import derivatives, graph
from taming.algebra.expression import evaluate
from taming.algebra.parser import Value, tree_of
from taming.algebra.spatial import Scalar, Vec

LinearForm: TypeAlias = tuple[tuple[int, float], ...]  # Σ factor · coordinate, as sorted pairs.


class Displacement(NamedTuple):
    """How far a joint has moved. The cosine and the sine are those of a turning joint."""

    value: Scalar
    cos: Scalar = 1
    sin: Scalar = 0


class Constants(Protocol):
    """Turns a model's numbers and expressions into scalars."""

    def scalar(self, value: Value) -> Scalar: ...

    def cos_sin(self, angle: Value) -> tuple[Scalar, Scalar]: ...

    def unit(self, axis: Sequence[float]) -> Vec:
        """Return the unit vector `axis`, as nearly of unit length as this scalar allows."""


class Algebra(Constants, Protocol):
    """Constants, the variables of a mechanism's state, and derivatives with respect to those."""

    q: Sequence[Scalar]
    qd: Sequence[Scalar]
    qdd: Sequence[Scalar]

    def turn(self, form: LinearForm, offset: Value) -> Displacement:
        """Return the angle form(q) + offset."""

    def gradient(self, output: Scalar, variables: Sequence[Scalar]) -> list[Scalar]: ...

    def jacobian(
        self, outputs: Sequence[Scalar], variables: Sequence[Scalar]
    ) -> list[list[Scalar]]: ...

    def directional(
        self, outputs: Sequence[Scalar], variables: Sequence[Scalar], rates: Sequence[Scalar]
    ) -> list[Scalar]:
        """Return the rate of each output while `variables` change at `rates`."""


def linear(constants: Constants, form: LinearForm, values: Sequence[Scalar]) -> Scalar:
    return sum(constants.scalar(factor) * values[i] for i, factor in form)


def quarter_turn(angle: float) -> tuple[int, int] | None:
    """Return the exact cosine and sine, if `angle` is a multiple of π/2 to rounding."""
    quarters = round(angle / (math.pi / 2))
    if abs(angle - quarters * (math.pi / 2)) > 4e-15:
        return None
    return ((1, 0), (0, 1), (-1, 0), (0, -1))[quarters % 4]


class GraphAlgebra:
    """Traces on a new expression graph. Whatever depends on no variable stays a float."""

    gradient = staticmethod(derivatives.gradient)
    jacobian = staticmethod(derivatives.jacobian)
    directional = staticmethod(derivatives.directional)

    def __init__(self, size: int = 0, parameters: Sequence[str] = ()) -> None:
        self.graph = graph.Graph()
        self.q: Sequence[graph.Node] = self.graph.inputs(size)
        self.qd: Sequence[graph.Node] = self.graph.inputs(size)
        self.qdd: Sequence[graph.Node] = self.graph.inputs(size)
        variables = self.graph.inputs(len(parameters))
        self.parameters: dict[str, Scalar] = dict(zip(parameters, variables, strict=True))

    def scalar(self, value: Value) -> Scalar:
        return evaluate(tree_of(value), lambda leaf: self.parameters.get(leaf, leaf), graph)

    def cos_sin(self, angle: Value) -> tuple[Scalar, Scalar]:
        if not isinstance(angle, str) and (exact := quarter_turn(angle)):
            return exact
        value = self.scalar(angle)
        return graph.cos(value), graph.sin(value)

    def unit(self, axis: Sequence[float]) -> Vec:
        return tuple(axis)

    def turn(self, form: LinearForm, offset: Value) -> Displacement:
        angle = linear(self, form, self.q) + self.scalar(offset)
        return Displacement(angle, graph.cos(angle), graph.sin(angle))


FLOATS: Constants = GraphAlgebra()
