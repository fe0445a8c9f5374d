"""The backward pass of iLQR: Riccati's recursion, with bounds on the inputs.

Each step minimises a quadratic within a box, and an input at its bound gets no feedback (Tassa,
Mansard and Todorov, 2014). The step is written once, for arrays of terms and of floats. A small
one is traced and scanned. A large one would compile for too long, so BLAS does its products.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from taming.algebra.graph import Graph, Node, Term, if_less
from taming.algebra.graph.function import Function
from taming.compiler.kernel import Request, Scan, compile_function
from taming.control.optimal.expansion import Terms
from taming.dynamics.recursive.ltdl import LTDL
from taming.support.arguments import Array

_MOST_TRACED = 30  # States plus inputs.
_PIVOTS_PER_INPUT = 20
_INPUT_DAMPING = 1e-4  # [1/kg²] Damps an input that moves nothing as if it pushed 100 kg.


class BackwardPass:
    """Finds the changes δu = k + K δx that are best for a quadratic model of each step.

    Its arrays run backwards: the first row is the last step. Nothing follows that one.

    Args:
        is_flat: Whether each step moves q by dt times the next q̇, so that only the velocities'
            rows of [A B] are needed.

    Attributes:
        jacobians: Those rows of [A B] for each step, or else all of them. The caller fills it.
        costs: For each step the gradient by (δx, δu), the upper triangle of the Hessian, and the
            least and the greatest δu. The caller fills it.
        policy: The result: k, and then K by rows.
    """

    def __init__(self, steps: int, nv: int, nu: int, dt: float, is_flat: bool) -> None:
        self._n, self._m, self._is_flat = n, m, _ = 2 * nv, nu, is_flat
        size, rows = n + m, nv if is_flat else n
        self._parts = np.cumsum([rows * size, size, size * (size + 1) // 2, m])
        self._stages = np.zeros((steps, self._parts[-1] + m))
        self.jacobians = self._stages[:, : rows * size].reshape(steps, rows, size)
        self.costs = self._stages[:, rows * size :]
        self._results = np.zeros((steps, 1 + m + m * n + n + n * (n + 1) // 2))
        self.policy = self._results[:, 1 : 1 + m + m * n]
        self._start, self._constants = np.zeros((1, self._results.shape[1])), np.array([[dt, 0.0]])
        self._scan = None
        if size <= _MOST_TRACED:
            request = Request(self._traced_step)
            self._scan = Scan(request, lambda row, guard: None, width=1)
        else:
            self._box = compile_function(_traced_box(m))

    def __call__(self, damping: float) -> float:
        """Return by how much the model says that the cost falls, or NaN if it has no minimum.

        `damping` is the curvature of an extra cost on each δx, which keeps a step short.
        """
        self._constants[0, 1] = damping
        if self._scan is None:
            with np.errstate(all="ignore"):
                return self._with_blas(*self._constants[0])
        self._scan(self._start, self._stages[None], self._constants, self._results[None])
        return float(self._results[-1, 0])

    def _with_blas(self, dt: float, damping: float) -> float:
        n, fall = self._n, 0.0
        slope, curvature = np.zeros(n), np.zeros((n, n))
        for stage, policy in zip(self._stages, self.policy, strict=True):
            q, Q, low, high = self._action_value(stage, slope, curvature, dt, damping)
            box = self._box(Q[n:, n:].ravel(), q[n:], low, high)
            k, inverse = box[1 : 1 + self._m], box[1 + self._m :].reshape(self._m, -1)
            K = -inverse @ Q[n:, :n]
            policy[: self._m], policy[self._m :], fall = k, K.ravel(), fall + box[0]
            slope, curvature = _value(q, Q, k, K)
        return float(fall)

    def _traced_step(self) -> Function:
        graph, n, m = Graph(), self._n, self._m
        before, stage = (graph.inputs(x.shape[1]) for x in (self._results, self._stages))
        constants, sides = graph.inputs(2), graph.inputs(m)
        slope, upper = np.split(np.array(before[1 + m + m * n :], object), [n])
        curvature = _from_upper(upper, n)
        q, Q, low, high = self._action_value(np.array(stage, object), slope, curvature, *constants)
        box = _BoxStep.of(Q[n:, n:], q[n:], low, high, sides)
        K = -np.array([box.solve(column) for column in Q[n:, :n].T], object).T
        slope, curvature = _value(q, Q, box.k, K)
        after = [before[0] + box.fall, *box.k, *K.flat, *slope, *curvature[np.triu_indices(n)]]
        inputs = {"x": before, "u": stage, "constants": constants}
        return Function.of("riccati", inputs, after, (), sides, box.updates, _PIVOTS_PER_INPUT * m)

    def _action_value(
        self, stage: Terms, slope: Terms, curvature: Terms, dt: Any, damping: Any
    ) -> tuple[Terms, Terms, Terms, Terms]:
        """Return the gradient and the Hessian of this step's cost and all later, and the box."""
        n, nv, size = self._n, self._n // 2, self._n + self._m
        F, q, upper, low, high = np.split(stage, self._parts)
        F, v, V = F.reshape(-1, size), slope.copy(), curvature + np.eye(n) * damping
        if self._is_flat:  # In the coordinates (q − dt q̇, q̇), the first rows are [I 0 0].
            F = np.vstack([np.eye(nv, size), F])
            v[nv:] += v[:nv] * dt
            V[nv:] += V[:nv] * dt
            V[:, nv:] += V[:, :nv] * dt
        Q = _from_upper(upper, size) + F.T @ (_mirrored(V) @ F)
        Q[n:, n:] += np.eye(self._m) * (damping * dt * dt * _INPUT_DAMPING)
        return q + F.T @ v, _mirrored(Q), low, high


class _BoxStep(NamedTuple):
    """The k that minimises g · k + ½ k · H k, under one guess of which entries are at a bound.

    A side is −1 or 1 for an entry at its lower or upper bound, and 0 for a free one. As for dry
    friction, Murty's method changes the first guess that is contradicted, until none is.

    Attributes:
        fall: Minus that minimum. It is NaN unless H is positive definite.
    """

    k: Terms
    fall: Term
    updates: list[Term]
    free: Terms
    factors: LTDL

    @classmethod
    def of(cls, H: Terms, g: Terms, low: Terms, high: Terms, sides: Sequence[Node]) -> "_BoxStep":
        free = np.array([1.0 - abs(side) for side in sides], object)
        bounds = zip(sides, low, high, strict=True)
        held = [if_less(s, -0.5, a, if_less(0.5, s, b, 0.0)) for s, a, b in bounds]
        masked = np.where(np.eye(len(g), dtype=bool), H, np.outer(free, free) * H)
        factors = LTDL(masked.tolist(), range(len(g)))
        k = np.array(held, object) - np.array(factors.solve(list(free * (g + H @ held))), object)
        slope, fall = g + H @ k, -0.5 * (k @ (2.0 * g + H @ k))
        convex: Term = 1.0
        for pivot in factors.pivots:
            convex = if_less(0.0, pivot, convex, 0.0)
        updates, searching = [], convex
        for i, side in enumerate(sides):
            leaves = if_less(k[i], low[i], -1.0, if_less(high[i], k[i], 1.0, 0.0))
            returns = if_less(0.0, side * slope[i], -side, 0.0)
            change = searching * if_less(0.5, free[i], leaves, returns)
            updates.append(side + change)
            searching -= abs(change)
        updates.append(searching + 1.0 - convex)
        return cls(k, if_less(0.5, convex, fall, math.nan), updates, free, factors)

    def solve(self, b: Terms) -> list[Term]:
        """Return H⁻¹ b among the free entries, and zeros at the others."""
        return self.factors.solve(list(self.free * b))


def _traced_box(m: int) -> Function:
    """Return the function that gives the fall, k, and the inverse of H among the free entries."""
    graph = Graph()
    inputs = {name: graph.inputs(m * m if name == "H" else m) for name in ("H", "g", "low", "high")}
    (H, g, low, high), sides = (np.array(x, object) for x in inputs.values()), graph.inputs(m)
    box = _BoxStep.of(H.reshape(m, m), g, low, high, sides)
    result = [box.fall, *box.k, *(x for unit in np.eye(m) for x in box.solve(unit))]
    return Function.of("box", inputs, result, (), sides, box.updates, _PIVOTS_PER_INPUT * m)


def _value(q: Terms, Q: Terms, k: Terms, K: Terms) -> tuple[Terms, Terms]:
    """Return the gradient and the Hessian of the cost to go, under δu = k + K δx."""
    n = K.shape[1]
    return q[:n] + Q[:n, n:] @ k, Q[:n, :n] + Q[:n, n:] @ K


def _mirrored(M: Terms) -> Terms:
    """Return the symmetric matrix with this upper triangle. A trace then drops the lower one."""
    return np.where(np.tri(len(M), dtype=bool), M.T, M)


def _from_upper(entries: Terms, size: int) -> Terms:
    M = np.zeros((size, size), entries.dtype)
    M[~np.tri(size, k=-1, dtype=bool)] = entries
    return _mirrored(M)
