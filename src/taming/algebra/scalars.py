"""The protocol of the scalars that algorithms run on, and its implementation that traces."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from taming.algebra import graph, quaternions
from taming.algebra.expressions import Value, evaluate, tree_of
from taming.algebra.graph import Graph, Node, cos, derivatives, sin
from taming.algebra.graph.function import substitute_terms
from taming.algebra.spatial import Mat, Scalar, Vec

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
    """Constants, the variables of a mechanism's state, and derivatives with respect to those.

    `q` is longer than `qd` and `qdd` by one entry for each quaternion.
    """

    q: Sequence[Scalar]
    qd: Sequence[Scalar]
    qdd: Sequence[Scalar]

    def turn(self, form: LinearForm, offset: Value) -> Displacement:
        """Return the angle form(q) + offset."""

    def rotation(self, quaternion: Sequence[Scalar]) -> Mat:
        """Return the rotation matrix of four entries of q."""

    def sign(self, speed: Scalar) -> Scalar:
        """Return the sign of a joint's speed: −1, 0 or 1."""

    def potential(self, force: Sequence[Scalar]) -> Scalar | None:
        """Return the U with ∂U/∂q = `force` and U(0) = 0, or None if none is found.

        It is found if entry j of `force` has the form a + b qⱼ + c cos qⱼ + d sin qⱼ, as the
        torques of weights and linear springs do.
        """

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


def antiderivative(algebra: Algebra, f: Scalar, x: Scalar) -> Scalar:
    """Return ∫ f dx for f = a + b x + c cos x + d sin x. The second derivative gives c and d."""

    def derivative(g: Scalar) -> Scalar:
        return algebra.gradient(g, [x])[0]

    curvature = derivative(derivative(f))
    affine = f + curvature
    return x * (affine - algebra.scalar(0.5) * derivative(affine) * x) + derivative(curvature)


def quarter_turn(angle: float) -> tuple[int, int] | None:
    """Return the exact cosine and sine, if `angle` is a multiple of π/2 to rounding."""
    quarters = round(angle / (math.pi / 2))
    if abs(angle - quarters * (math.pi / 2)) > 4e-15:
        return None
    return ((1, 0), (0, 1), (-1, 0), (0, -1))[quarters % 4]


class GraphAlgebra:
    """Traces on a new expression graph. Whatever depends on no variable stays a float."""

    sign = staticmethod(graph.sign)
    gradient = staticmethod(derivatives.gradient)
    jacobian = staticmethod(derivatives.jacobian)
    directional = staticmethod(derivatives.directional)

    def __init__(
        self, nq: int = 0, nv: int = 0, parameters: Sequence[str] = (), strict: bool = False
    ) -> None:
        self.graph = Graph(strict)
        self.q: Sequence[Node] = self.graph.inputs(nq)
        self.qd: Sequence[Node] = self.graph.inputs(nv)
        self.qdd: Sequence[Node] = self.graph.inputs(nv)
        variables = self.graph.inputs(len(parameters))
        self.parameters: dict[str, Scalar] = dict(zip(parameters, variables, strict=True))

    def scalar(self, value: Value) -> Scalar:
        return evaluate(tree_of(value), lambda leaf: self.parameters.get(leaf, leaf), graph)

    def cos_sin(self, angle: Value) -> tuple[Scalar, Scalar]:
        if not isinstance(angle, str) and (exact := quarter_turn(angle)):
            return exact
        value = self.scalar(angle)
        return cos(value), sin(value)

    def unit(self, axis: Sequence[float]) -> Vec:
        return tuple(axis)

    def turn(self, form: LinearForm, offset: Value) -> Displacement:
        angle = linear(self, form, self.q) + self.scalar(offset)
        return Displacement(angle, cos(angle), sin(angle))

    def rotation(self, quaternion: Sequence[Scalar]) -> Mat:
        return quaternions.to_rotation(quaternion, 2.0 / quaternions.squared_length(quaternion))

    def potential(self, force: Sequence[Scalar]) -> Scalar | None:
        """Integrate along one axis after another, then check the result at random points."""
        energy: Scalar = 0
        for j, entry in enumerate(force):
            (on_path,) = substitute_terms([entry], dict.fromkeys(self.q[j + 1 :], 0.0))
            integral = antiderivative(self, on_path, self.q[j])
            energy += integral - substitute_terms([integral], {self.q[j]: 0.0})[0]
        variables = [*self.q, *self.qd, *self.parameters.values()]
        both = [*self.gradient(energy, self.q), *force]
        for point in np.random.default_rng(0).uniform(0.2, 2, (3, len(variables))).tolist():
            values = substitute_terms(both, dict(zip(variables, point, strict=True)))
            slope, wanted = np.array(values, float).reshape(2, -1)
            if not np.allclose(slope, wanted, rtol=1e-9, atol=1e-9):
                return None
        return energy


FLOATS: Constants = GraphAlgebra()


def mix(*parts: tuple[float, LinearForm]) -> LinearForm:
    """Return Σ factor · form."""
    total: dict[int, float] = defaultdict(float)
    for factor, form in parts:
        for i, k in form:
            total[i] += factor * k
    return tuple((i, k) for i, k in sorted(total.items()) if abs(k) > 1e-12)


def unsigned(form: LinearForm) -> tuple[int, LinearForm]:
    """Return s = ±1 and f, where `form` is s f and f starts with a positive factor."""
    return (-1, mix((-1, form))) if form and form[0][1] < 0 else (1, form)


def groups(forms: Iterable[LinearForm]) -> dict[int, int]:
    """Label the coordinates, so that those that meet in some form have one label."""
    label: dict[int, int] = {}
    for form in forms:
        joined = {label.setdefault(i, i) for i, _ in form}
        label = {i: min(joined) if old in joined else old for i, old in label.items()}
    return label
