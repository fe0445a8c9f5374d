"""The native passes of iLQR over one trajectory: expansion, backward pass and line search."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from taming.algebra.graph import Graph, Node, Term, if_less
from taming.algebra.graph.function import Function
from taming.algebra.scalars import GraphAlgebra
from taming.algebra.spatial import vector_difference
from taming.compiler.kernel import Request, Scan
from taming.compiler.llvm.loops import batch_source
from taming.control.optimal.expansion import expansion
from taming.control.optimal.inputs import dry_entries, input_bounds, smoothed
from taming.control.optimal.riccati import BackwardPass
from taming.dynamics.plant import Plant
from taming.errors import TooLargeError
from taming.kinematics.solids import clipped
from taming.kinematics.tangent import TangentSpace
from taming.model.space import Space
from taming.support.arguments import Array

STEP_SIZES = np.array([1.0, 0.7, 0.45, 0.25, 0.1, 0.03, 0.005, 0.0])
_MOST_VALUES = 10**8
_STUCK = 1e-6  # [rad/s or m/s]


class Shooting:
    """A trajectory with its feedback policy, and the kernels that improve it.

    Its arrays have a row for each state. The last row stands for the final cost, and its input
    means nothing. A limit g ≥ 0 adds the penalty ½ stiffness · max(0, shift − g)² in each row.

    Attributes:
        t, x, u: The times, the states (q, q̇) and the inputs.
        gains: K in δu = K δx.
        shifts, margins: Each limit's shift, and its value along the trajectory.
        p: The costs' named values.
        bounds: The largest size of each input. A servo's target has none.
        cost: The user's cost, without the penalties.
        ignores_sticking: Whether a step in which a joint sticks is differentiated as if it had
            no dry friction. The exact derivative would never say how to break it loose.
    """

    def __init__(
        self, plant: Plant, steps: int, running: Function, final: Function | None, margins: Function
    ) -> None:
        robot, space = plant.dynamics.robot, plant.dynamics.robot.space
        self.plant, self._space, self._functions = plant, space, (running, final, margins)
        nx, nu, count, n = space.nq + space.nv, len(robot.actuated), margins.shape[0], 2 * space.nv
        if steps * (2 * (n + nu) ** 2 + 10 * count) > _MOST_VALUES:
            raise TooLargeError(
                f"{steps:,} steps of {robot.name!r} would need more than {_MOST_VALUES:,} numbers. "
                "Take fewer steps, with a longer dt."
            )
        self.bounds = input_bounds(plant)
        # A row holds t, 1 if it is the last, q, q̇, u, the shifts, and the policy's k and K.
        self._columns = np.cumsum([1, 1, space.nq, space.nv, nu, count, nu])
        self._rows = np.zeros((steps + 1, self._columns[-1] + nu * n))
        t, is_last, *self._point, self.shifts, _, gains = np.hsplit(self._rows, self._columns)
        self.t, self.x, self.u = t[:, 0], self._rows[:, 2 : 2 + nx], self._point[2]
        self.gains, self._policy = gains.reshape(-1, nu, n), self._rows[:, self._columns[-2] :]
        self.t[:], is_last[-1] = plant.dt * np.arange(steps + 1), 1.0
        self.margins, self.cost = np.zeros((steps + 1, count)), math.nan
        self._dry = dry_entries(robot)
        self._smooth = smoothed(plant) if self._dry else plant
        self.ignores_sticking = bool(self._dry)

        step, fixed = plant.traced_step()
        # A trial's constants are its step size, the stiffness, p, and those of the plant.
        self._constants = np.zeros((len(STEP_SIZES), 2 + len(running.inputs["p"]) + len(fixed)))
        self._constants[:, 0], self._constants[:, -len(fixed) :] = STEP_SIZES, fixed
        self.p = self._constants[:, 2 : -len(fixed)]
        # A trial's row holds x, the sums of costs and of penalties, and the last u and margins.
        self._trials = np.zeros((len(STEP_SIZES), steps + 2, nx + 2 + nu + count))
        self._for_each_trial = np.broadcast_to(self._rows, (len(STEP_SIZES), *self._rows.shape))
        self._forward = Scan(Request(lambda: self._traced_forward(step)), lambda row, guard: None)

        is_flat = not (space.quaternion_joints or robot.loops)
        self._backward = BackwardPass(steps + 1, space.nv, nu, plant.dt, is_flat)
        request = Request(self._traced_expansion)
        self._expand = request.loop(batch_source, request.width())

    @property
    def stiffness(self) -> float:
        """The curvature of the limits' penalties."""
        return float(self._constants[0, 1])

    @stiffness.setter
    def stiffness(self, value: float) -> None:
        self._constants[:, 1] = value

    def expand(self) -> None:
        """Differentiate the steps and the costs along the trajectory."""
        q, qd, u = (np.ascontiguousarray(part[-2::-1]) for part in self._point)
        A, B = self.plant.linearize(q, qd, u)
        if self.ignores_sticking:
            stuck = (np.abs(self._point[1][:0:-1, self._dry]) < _STUCK).any(axis=1)
            A[stuck], B[stuck] = self._smooth.linearize(q[stuck], qd[stuck], u[stuck])
        jacobians, costs, rows = self._backward.jacobians, self._backward.costs, self._rows[::-1]
        (kept, _), n = jacobians.shape[1:], A.shape[1]
        jacobians[1:, :, :n], jacobians[1:, :, n:] = A[:, -kept:], B[:, -kept:]
        slots = (rows, rows.strides[0]), (self._constants[0, 1:], 0), (costs, costs.strides[0])
        self._expand(len(rows), 1, slots)

    def has_finite_expansion(self) -> bool:
        """Return whether every derivative that `expand` found is finite."""
        derivatives = self._backward.costs[:, : -2 * len(self.bounds)], self._backward.jacobians
        return all(np.isfinite(part).all() for part in derivatives)

    def curvature(self) -> float:
        """Return the largest second derivative of the whole cost by one entry of every state."""
        size = self.gains.shape[1] + (n := self.gains.shape[2])
        diagonal = size + np.flatnonzero(np.equal(*np.triu_indices(size)))[:n]
        return float(np.nan_to_num(self._backward.costs[:, diagonal], posinf=0.0).sum(axis=0).max())

    def backward(self, damping: float) -> float:
        """Find a new policy, and return the fall that it promises. NaN leaves the old policy."""
        fall = self._backward(damping)
        if math.isfinite(fall):
            self._policy[:] = self._backward.policy[::-1]
        return fall

    def forward(self, start: Array) -> Array:
        """Follow the policy from `start` with each of `STEP_SIZES`, and return their merits.

        A merit is the cost with the penalties. It is infinite for a trial that blows up.
        """
        trials, nx = self._trials, len(start)
        trials[:, 0, :nx] = start
        self._forward(trials[:, 0], self._for_each_trial, self._constants, trials[:, 1:])
        merits = trials[:, -1, nx] + trials[:, -1, nx + 1]
        merits[~np.isfinite(merits)] = math.inf
        return merits

    def accept(self, index: int) -> None:
        """Make one of the last trials the trajectory."""
        trial, nx, nu = self._trials[index], self.x.shape[1], len(self.bounds)
        self.x[:], self.cost = trial[:-1, :nx], float(trial[-1, nx])
        self.u[:], self.margins[:] = trial[1:, nx + 2 : nx + 2 + nu], trial[1:, nx + 2 + nu :]

    def shift(self, steps: int) -> None:
        """Drop the first steps, and repeat the last state and the last input in their place."""
        last, index = len(self.t) - 1, np.arange(len(self.t)) + steps
        for array in (self.x, self.shifts):
            array[:] = array[np.minimum(index, last)]
        for array in (self.u, self._policy):
            array[:] = array[np.minimum(index, last - 1)]

    def _costs(
        self, row: Sequence[Sequence[Term]], stiffness: Term, p: Sequence[Term]
    ) -> tuple[Term, Term, Term, list[Term]]:
        """Return the running and the final cost of a row, its penalty, and its margins."""
        (t, _, q, qd, u, shifts), (running, final, margins) = row, self._functions
        values, penalty = margins(t, q, qd, p), 0.0 * stiffness
        for shift, value in zip(shifts, values, strict=True):
            excess = if_less(shift, value, 0.0, shift - value)
            penalty += 0.5 * stiffness * (excess * excess)
        at_end = final(q, qd, p)[0] if final else 0.0
        return self.plant.dt * running(t, q, qd, u, p)[0], at_end, penalty, values

    def _split(self, row: Sequence[Node]) -> list[list[Node]]:
        return [list(part) for part in np.split(np.array(row, object), self._columns)]

    def _traced_expansion(self) -> Function:
        """Return what gives `BackwardPass.costs` from the start of a row, the stiffness and p."""
        graph = Graph()
        row, constants = graph.inputs(self._columns[-2]), graph.inputs(1 + self.p.shape[1])
        _, (is_last,), q, qd, u, _ = parts = self._split(row)[:6]
        running, final, penalty, _ = self._costs(parts, constants[0], constants[1:])
        tangent, size = TangentSpace(self._space, GraphAlgebra(), q), 2 * len(qd) + len(u)

        def flat(cost: Term) -> list[Term]:
            slope, curvature = expansion(cost, tangent, [*qd, *u])
            return [*slope, *curvature[np.triu_indices(size)]]

        # The last row's input gets a cost only so that it has a best value.
        each = zip(flat(running), flat(final + sum(x * x for x in u)), flat(penalty), strict=True)
        result = [if_less(0.0, is_last, b, a) + c for a, b, c in each]
        for side in (-1.0, 1.0):
            result += [side * bound - x for bound, x in zip(self.bounds.tolist(), u, strict=True)]
        return Function.of("expansion", {"row": row, "constants": constants}, result)

    def _traced_forward(self, step: Function) -> Function:
        """Return the step under the policy. The sums, the input and the margins join its state."""
        x, _, fixed = step.inputs.values()
        graph, nq = x[0].graph, self._space.nq
        row, more = graph.inputs(self._rows.shape[1]), graph.inputs(self._trials.shape[2] - len(x))
        size, stiffness, *p = graph.inputs(2 + self.p.shape[1])
        t, is_last, q, qd, u, shifts, k, K = self._split(row)
        offset = [*_offset(self._space, q, x[:nq]), *vector_difference(x[nq:], qd)]
        feedback = np.array(K, object).reshape(len(u), -1) @ offset
        wanted = [a + size * b + c for a, b, c in zip(u, k, feedback, strict=True)]
        bounded = zip(wanted, self.bounds.tolist(), strict=True)
        applied = [a if bound == math.inf else clipped(a, -bound, bound) for a, bound in bounded]
        terms = step.evaluate(x, applied, fixed, step.unknowns)
        trial = [t, is_last, x[:nq], x[nq:], applied, shifts]
        running, final, penalty, margins = self._costs(trial, stiffness, p)
        cost = more[0] + if_less(0.0, is_last[0], final, running)
        # A state that the cost does not read may blow up too.
        penalty += if_less(sum(map(abs, x), 0.0), math.inf, 0.0, math.nan)
        outputs = (*terms[: len(x)], cost, more[1] + penalty, *applied, *margins)
        return replace(
            step,
            inputs={"x": (*x, *more), "u": row, "constants": (size, stiffness, *p, *fixed)},
            outputs=outputs,
            shape=(len(outputs),),
            guards=(),
            updates=terms[len(x) + len(step.guards) :],
        )


def _offset(space: Space, reference: Sequence[Node], q: Sequence[Term]) -> list[Term]:
    """Return `space.difference(reference, q)`, to second order in a turn."""
    near = list(q)
    for turn in (part.quaternion for part in space.quaternion_joints):
        side = if_less(np.dot(np.array(q[turn]), np.array(reference[turn])), 0.0, -1.0, 1.0)
        near[turn] = [side * x for x in q[turn]]
    change = vector_difference(near, reference)
    return TangentSpace(space, GraphAlgebra(), reference).velocity(change)
