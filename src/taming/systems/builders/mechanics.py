"""Flows of mechanisms, from a Lagrangian or a Hamiltonian on the expression graph."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from taming.algebra.graph import Node, Term, is_constant, reachable
from taming.algebra.graph.derivatives import directional, gradient, jacobian
from taming.algebra.graph.function import substitute_terms
from taming.dynamics.recursive.ltdl import solve
from taming.errors import InputError, ModelError
from taming.support.arguments import Array, batch_size, states
from taming.systems.formula import Formula, Parameters, StateFunction, observe, traced
from taming.systems.system import Flow

Form: TypeAlias = Literal["lagrangian", "hamiltonian"]


class MechanicalFlow(Flow):
    """A flow whose state is coordinates, followed by velocities or by momenta.

    Its observables include q, qd, momenta and energy.

    Attributes:
        coordinates: The names of the first half of the state.
        embedding: The state as a formula of (q, qd). None if it cannot be solved for.
    """

    def __init__(self, names: "Names", form: Form, embedding: Formula | None, **flow: Any):
        second = names.velocities if form == "lagrangian" else names.momenta
        super().__init__([*names.coordinates, *second], angles=names.angles, **flow)
        self.coordinates, self.form, self.embedding = tuple(names.coordinates), form, embedding
        self._labels = {"q": names.coordinates, "qd": names.velocities, "momenta": names.momenta}
        units = mechanical_units(self)
        for q, qd, p in zip(*self._labels.values(), strict=True):
            units |= {qd: "rad/s", p: "kg m²/s"} if q in self.angles else {}
        self.units = units

    def state(self, q: ArrayLike, qd: ArrayLike | None = None) -> Array:
        """Return the state at q and qd, each (n,) or (runs, n), at t = 0. By default, at rest."""
        if self.embedding is None:
            raise InputError("This Hamiltonian is not quadratic in the momenta. Give them in y0.")
        n = len(self.coordinates)
        halves = {"q": states(q, "q", n), "qd": states(np.zeros(n) if qd is None else qd, "qd", n)}
        batch_size({name: len(x) for name, x in halves.items() if x.ndim == 2})
        x = np.concatenate(np.broadcast_arrays(*halves.values()), axis=-1)
        return x if self.form == "lagrangian" else self.evaluate(self.embedding, x)

    def evaluate(self, formula: Formula, y: Array) -> Array:
        """Return `formula` at t = 0, with this system's parameters."""
        self.check_values(self.parameters)
        values = np.array([*self.parameters.values()])
        return observe(formula, list(self.parameters), 0.0, y, values)

    def labels(self, observable: str) -> list[str]:
        if observable != "positions":
            return list(self._labels.get(observable) or super().labels(observable))
        return position_labels(self.observables[observable].shape)


def position_labels(shape: Sequence[int]) -> list[str]:
    """Return the columns of `positions`, whose `shape` is (points, 2 or 3)."""
    points, axes = shape
    return [f"position_{i}_{axis}" for i in range(points) for axis in "xyz"[:axes]]


def mechanical_units(flow: Flow) -> dict[str, str]:
    """Return the units of a mechanism's time, energy and positions."""
    positions = flow.observables.get("positions")
    columns = position_labels(positions.shape) if positions and len(positions.shape) == 2 else []
    return {"t": "s", "energy": "J"} | dict.fromkeys(columns, "m")


@dataclass(frozen=True)
class Names:
    """The names of a mechanism's variables. `angles` are among the coordinates."""

    coordinates: Sequence[str]
    velocities: Sequence[str]
    momenta: Sequence[str]
    angles: Sequence[str] = ()

    @classmethod
    def after(cls, coordinates: Sequence[str], angles: Iterable[str]) -> "Names":
        velocities, momenta = [f"{q}_dot" for q in coordinates], [f"p_{q}" for q in coordinates]
        return cls(coordinates, velocities, momenta, tuple(angles))


@dataclass(frozen=True)
class Mechanics:
    """A mechanism, as functions of t, (q, qd) and p.

    Attributes:
        force: The generalized forces that no potential gives: damping and drive.
        acceleration: q̈, where there is a cheaper way to it than through the Lagrangian.
        positions: Points to draw, (points, 2 or 3).
    """

    names: Names
    parameters: Mapping[str, float]
    lagrangian: StateFunction
    force: StateFunction | None = None
    acceleration: StateFunction | None = None
    positions: StateFunction | None = None

    def flow(
        self, form: Form = "lagrangian", kind: type[MechanicalFlow] = MechanicalFlow, **more: Any
    ) -> MechanicalFlow:
        if form not in ("lagrangian", "hamiltonian"):
            raise InputError(f"The form is 'lagrangian' or 'hamiltonian', not {form!r}.")
        n = len(self.names.coordinates)
        momenta, energy = self._traced(self._momenta), self._traced(self._energy)
        bodies: dict[str, StateFunction] = {"q": lambda t, x, p: x[:n], "qd": lambda t, x, p: x[n:]}
        bodies |= {"positions": self._traced(self.positions)} if self.positions else {}
        if form == "lagrangian":
            acceleration = self.acceleration or self._acceleration
            rate: StateFunction = lambda t, x, p: [*x[n:], *acceleration(t, x, p)]  # noqa: E731
            embedding = self._traced(lambda t, x, p: x)
            total: StateFunction = energy
            bodies["momenta"] = momenta
        else:
            embedding = self._traced(lambda t, x, p: [*x[:n], *momenta(t, x, p)])
            inverse = _inverse(embedding)
            if inverse is None:
                raise ModelError("The Hamiltonian form needs a Lagrangian quadratic in velocity.")
            rate, total = _after(inverse, self._traced(self._hamilton)), _after(inverse, energy)
            bodies = {name: _after(inverse, self._traced(f)) for name, f in bodies.items()}
            bodies["momenta"] = lambda t, y, p: y[n:]
        conservative = self.force is None and not self._traced(self.lagrangian).timed
        flow = {"rate": rate, "energy": total, "conservative": conservative, "observables": bodies}
        return kind(self.names, form, embedding, parameters=self.parameters, **flow, **more)

    def _traced(self, body: StateFunction) -> Formula:
        return traced(body, 2 * len(self.names.coordinates), list(self.parameters), "A mechanism")

    def _momenta(self, t: Term, x: Sequence[Node], p: Parameters) -> list[Term]:
        return gradient(self.lagrangian(t, x, p), x[len(x) // 2 :])

    def _energy(self, t: Term, x: Sequence[Node], p: Parameters) -> Term:
        """H = q̇ · ∂L/∂q̇ - L."""
        L, qd = self.lagrangian(t, x, p), x[len(x) // 2 :]
        return directional([L], qd, qd)[0] - L  # type: ignore[no-any-return]

    def _hamilton(self, t: Term, x: Sequence[Node], p: Parameters) -> list[Term]:
        """q̇, and the momenta's rate ∂L/∂q + F."""
        n = len(x) // 2
        pull = gradient(self.lagrangian(t, x, p), x[:n])
        return [*x[n:], *_plus(pull, self.force and self.force(t, x, p))]

    def _acceleration(self, t: Any, x: Sequence[Node], p: Parameters) -> list[Term]:
        """Solve d/dt ∂L/∂q̇ = ∂L/∂q + F for q̈."""
        n, momenta = len(x) // 2, self._momenta(t, x, p)
        drift = directional(momenta, [t, *x[:n]], [1.0, *x[n:]])
        net = [a - b for a, b in zip(self._hamilton(t, x, p)[n:], drift, strict=True)]
        M = jacobian(momenta, x[n:])
        for i, name in enumerate(self.names.coordinates):
            if is_constant(M[i][i], 0):
                raise ModelError(f"The Lagrangian has no kinetic energy for {name}.")
        return solve(M, net)[0]


def hamiltonian_flow(
    names: Names,
    parameters: Mapping[str, float],
    hamiltonian: StateFunction,
    force: StateFunction | None,
    **more: Any,
) -> MechanicalFlow:
    """Return the flow q' = ∂H/∂p, p' = -∂H/∂q + F, where H and F take (q, momenta)."""
    n = len(names.coordinates)

    def rate(t: Term, y: Sequence[Node], p: Parameters) -> list[Term]:
        slopes = gradient(hamiltonian(t, y, p), y)
        return [*slopes[n:], *_plus([-x for x in slopes[:n]], force and force(t, y, p))]

    kinematics = Formula(lambda t, y, p: [*y[:n], *rate(t, y, p)[:n]], 2 * n, list(parameters))
    bodies: dict[str, StateFunction] = {
        "q": lambda t, y, p: y[:n],
        "momenta": lambda t, y, p: y[n:],
    }
    bodies["qd"] = lambda t, y, p: kinematics(t, y, p)[n:]
    conservative = force is None and not Formula(hamiltonian, 2 * n, list(parameters)).timed
    flow = {
        "rate": rate,
        "energy": hamiltonian,
        "conservative": conservative,
        "observables": bodies,
    }
    return MechanicalFlow(
        names, "hamiltonian", _inverse(kinematics), parameters=parameters, **flow, **more
    )


def _inverse(change: Formula) -> Formula | None:
    """Invert (q, u) → (q, A(q) u + b(q)), with A symmetric. Return None if it is not so."""
    n, linear = change.size // 2, []

    def body(t: Term, y: Sequence[Node], p: Parameters) -> list[Term]:
        image = change(t, y, p)[n:]
        A, b = jacobian(image, y[n:]), substitute_terms(image, dict.fromkeys(y[n:], 0.0))
        linear.append(set(y[n:]).isdisjoint(reachable(x for row in A for x in row)))
        return [*y[:n], *solve(A, [u - offset for u, offset in zip(y[n:], b, strict=True)])[0]]

    inverse = Formula(body, change.size, change.names)
    return inverse if all(linear) else None


def _after(first: Formula, then: Formula) -> Callable[..., Any]:
    return lambda t, y, p: np.array(then(t, first(t, y, p), p), object).reshape(then.shape)


def _plus(a: Sequence[Term], b: Sequence[Term] | None) -> list[Term]:
    return list(a) if b is None else [x + y for x, y in zip(a, b, strict=True)]
