"""Starts for an ensemble: on a grid, or drawn at random at or under an energy."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from taming.algebra.graph import Node, Term, cos, exp, if_less, log, reachable, sqrt
from taming.algebra.graph.derivatives import gradient, jacobian
from taming.errors import InputError
from taming.support.arguments import Array, real_array, whole_number
from taming.support.memory import require_memory
from taming.systems.builders.mechanics import MechanicalFlow
from taming.systems.builders.robot_flow import RobotFlow
from taming.systems.formula import Formula, Parameters, by_name
from taming.systems.system import System, require_system

_PILOT = 8192  # Points that scout the region which an energy allows.
_RAREST = 16  # The fewest of them that must fall inside it.
_ZOOMS = 40
_AT_ONCE = 65536


def grid_starts(system: System, **axes: ArrayLike) -> Array:
    """Return every combination of the given states' values, with the other states at zero.

    The last keyword varies fastest, so a result for each run reshapes to the axes' lengths. A robot
    with quaternions or loops is at home instead of at zero, and its loops are closed.
    """
    require_system(system, System, "grid_starts")
    values = {system.index(name): real_array(axis, name).ravel() for name, axis in axes.items()}
    shape = [len(axis) for axis in values.values()]
    count = math.prod(shape)
    require_memory(count * len(system.states), f"{count:,} starts", "Use a coarser grid.")
    starts = np.zeros((*shape, len(system.states)))
    for i, axis in zip(values, np.ix_(*values.values()), strict=True):
        starts[..., i] = axis
    rows = starts.reshape(count, len(system.states))
    return system.completed(rows, axes) if isinstance(system, RobotFlow) else rows


def energy_starts(
    system: MechanicalFlow,
    energy: float,
    runs: int,
    *,
    seed: int = 0,
    under: bool = False,
    bounds: Mapping[str, float | Sequence[float]] | None = None,
) -> Array:
    """Draw starts at an energy, or `under` it.

    The law: q is uniform over the positions whose potential V(q) is at most `energy`. Given q, the
    velocity is uniform on the sphere ½ q̇ᵀ M(q) q̇ = energy - V(q), in coordinates in which M is the
    identity; with `under`, it is uniform inside that sphere. This is not the microcanonical
    measure, which also weighs q by the sphere's size. Start i depends on `seed` and i alone.

    Args:
        system: A mechanism whose kinetic energy is quadratic in its velocities.
        energy: The total energy at t = 0 [J].
        runs: The number of starts.
        seed: The seed of the random numbers.
        under: Whether to fill the sphere.
        bounds: (low, high) for a coordinate, or one number that holds it. Angles take a whole turn
            by default. Any other coordinate must be given.
    """
    require_system(system, System, "energy_starts")
    count = whole_number(runs, "runs")
    require_memory(count * len(system.states), f"{count:,} starts", "Draw fewer.")
    return EnergySampler(system, energy, seed, under, by_name(bounds)).draw(range(count))


class EnergySampler:
    """Draws any of the starts of `energy_starts`, with the same bits on any processor."""

    def __init__(
        self,
        system: MechanicalFlow,
        energy: float,
        seed: int,
        under: bool,
        bounds: Mapping[str, float | Sequence[float]],
    ) -> None:
        if not isinstance(system, MechanicalFlow) or system.embedding is None:
            raise InputError(
                "Starts at an energy need a mechanism that is quadratic in velocity, and has no "
                "modes, loops or quaternions. Give a grid of starts, or list them."
            )
        if not math.isfinite(energy):
            raise InputError(f"The energy must be finite, not {energy}.")
        self._system, self._embedding, self._n = system, system.embedding, len(system.coordinates)
        self._level, self._seed, self._under = float(energy), whole_number(seed, "seed"), under
        self._potential = Formula(self._at_rest, self._n, list(system.parameters))
        self._start = Formula(self._launch, 3 * self._n + 2, list(system.parameters))
        self._low, self._high = self._region(*_box(system, bounds))

    def draw(self, runs: range) -> Array:
        starts = np.empty((len(runs), 2 * self._n))
        for first in range(0, len(runs), _AT_ONCE):
            numbers = np.array(runs[first : first + _AT_ONCE])
            chance = uniform(self._seed, numbers, 0, 2 * self._n + 1)
            level = np.full((len(numbers), 1), self._level)
            arguments = np.hstack([self._positions(numbers), chance, level])
            starts[first : first + _AT_ONCE] = self._system.evaluate(self._start, arguments)
        return starts

    def _positions(self, numbers: NDArray[np.int64]) -> Array:
        """Draw each run's q again and again, until the energy allows it."""
        q, pending, attempt = np.empty((len(numbers), self._n)), np.arange(len(numbers)), 0
        while len(pending):
            attempt += 1
            chance = uniform(self._seed, numbers[pending], attempt, self._n)
            q[pending] = self._low + chance * (self._high - self._low)
            pending = pending[~(self._system.evaluate(self._potential, q[pending]) <= self._level)]
        return q

    def _region(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Narrow the box around the lowest potentials, until the allowed ones fill enough of it."""
        lowest = math.inf
        for zoom in range(_ZOOMS):
            q = low + uniform(0, np.arange(_PILOT), zoom, self._n) * (high - low)
            V = self._system.evaluate(self._potential, q)
            allowed, lowest = np.sum(self._level >= V), np.fmin.reduce(V, initial=lowest)
            if allowed >= _PILOT // 100 or (allowed >= _RAREST and zoom == _ZOOMS - 1):
                return low, high
            best = q[np.argsort(V, kind="stable")[: _PILOT // 40]]
            margin = 0.25 * np.ptp(best, axis=0)
            low, high = (
                np.maximum(low, best.min(0) - margin),
                np.minimum(high, best.max(0) + margin),
            )
        if lowest < self._level:
            raise InputError(f"Too few positions lie under {self._level:g} J. Narrow the `bounds`.")
        raise InputError(
            f"No start has an energy of {self._level:g} J: it must be above the lowest potential "
            f"within the bounds, which is about {lowest:.6g} J."
        )

    def _energy(self, x: Sequence[Term], p: Parameters) -> Term:
        return self._system.observables["energy"](0.0, self._embedding(0.0, x, p), p)[0]

    def _at_rest(self, t: Term, q: Sequence[Term], p: Parameters) -> Term:
        return self._energy([*q, *[0.0] * self._n], p)

    def _launch(self, t: Term, x: Sequence[Node], p: Parameters) -> list[Term]:
        """Return the state, from q, 2 n + 1 uniform numbers and the energy."""
        n = self._n
        q, u, v, radius, level = x[:n], x[n : 2 * n], x[2 * n : 3 * n], x[-2], x[-1]
        normal = [sqrt(-2 * log(a)) * cos(math.tau * b) for a, b in zip(u, v, strict=True)]
        kinetic = level - self._at_rest(t, q, p)
        kinetic = if_less(0.0, kinetic, kinetic, 0.0)
        scale = sqrt(2 * kinetic / sum(z * z for z in normal))
        scale *= exp(log(radius) / n) if self._under else 1.0
        qd = _whitened(self._mass(q, p), [scale * z for z in normal])
        return self._embedding(0.0, [*q, *qd], p)

    def _mass(self, q: Sequence[Node], p: Parameters) -> list[list[Term]]:
        qd = q[0].graph.inputs(self._n)
        M = jacobian(gradient(self._energy([*q, *qd], p), qd), qd)
        if not set(qd).isdisjoint(reachable(x for row in M for x in row)):
            raise InputError("Starts at an energy need a mechanism that is quadratic in velocity.")
        return M


def _whitened(M: Sequence[Sequence[Term]], z: Sequence[Term]) -> list[Term]:
    """Return L⁻ᵀ z, where M = L Lᵀ (Cholesky): a velocity with q̇ᵀ M q̇ = zᵀ z."""
    n = len(z)
    L: list[list[Term]] = [[0.0] * n for _ in z]
    for i in range(n):
        for j in range(i + 1):
            rest = M[i][j] - sum(L[i][k] * L[j][k] for k in range(j))
            L[i][j] = sqrt(rest) if i == j else rest / L[j][j]
    qd = list(z)
    for i in reversed(range(n)):
        qd[i] = (z[i] - sum(L[k][i] * qd[k] for k in range(i + 1, n))) / L[i][i]
    return qd


def _box(
    system: MechanicalFlow, bounds: Mapping[str, float | Sequence[float]]
) -> tuple[Array, Array]:
    ends = dict.fromkeys(system.angles, (-math.pi, math.pi)) | dict(bounds)
    if set(ends) != set(system.coordinates):
        raise InputError(
            f"`bounds` must give (low, high) for each of {', '.join(system.coordinates)} that is "
            f"no angle, and for nothing else. Check {', '.join({*ends} ^ {*system.coordinates})}."
        )
    pairs = [real_array(ends[name], name).ravel() for name in system.coordinates]
    for name, pair in zip(system.coordinates, pairs, strict=True):
        if len(pair) not in (1, 2) or not -math.inf < pair[0] <= pair[-1] < math.inf:
            raise InputError(f"The bounds of {name} must be finite: (low, high), or one number.")
    return np.array([pair[0] for pair in pairs]), np.array([pair[-1] for pair in pairs])


def uniform(seed: int, runs: NDArray[np.int64], attempt: int, count: int) -> Array:
    """Return `count` numbers in (0, 1) for each run, by hashing its place with SplitMix64."""
    x: NDArray[Any] = np.zeros((1, 1), np.uint64)
    for part in (seed, runs[:, None], attempt, np.arange(count)):
        x = x + (np.array(part, np.uint64, ndmin=2) + 1) * 0x9E3779B97F4A7C15
        x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9
        x = (x ^ x >> 27) * 0x94D049BB133111EB
        x = x ^ x >> 31
    return np.asarray(((x >> 12) + 0.5) / 2.0**52)
