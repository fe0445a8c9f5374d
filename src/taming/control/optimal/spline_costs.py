"""The cost of many input splines from one state: spline, rollout and cost in one native call."""

from dataclasses import replace

import numpy as np

from taming.algebra.graph import Term, if_less
from taming.algebra.graph.function import Function
from taming.compiler.kernel import Request, Scan
from taming.control.optimal.inputs import input_bounds
from taming.dynamics.plant import Plant
from taming.errors import TooLargeError
from taming.kinematics.solids import clipped
from taming.ports.connector import JointState
from taming.support.arguments import Array

_MOST_VALUES = 10**8  # Samples times steps times states, which the scan writes out.


class SplineCosts:
    """Gives Σ cost · dt + final cost for each of `samples` splines of `knots` knots.

    A spline is linear between knots that divide the horizon evenly, and is added to a reference.

    Attributes:
        basis: The weight of each knot in each step, (steps, knots).
        bounds: The largest size of each input. A servo's target has none.
    """

    def __init__(
        self,
        plant: Plant,
        costs: tuple[Function, Function | None],
        samples: int,
        steps: int,
        knots: int,
    ) -> None:
        robot, dtype = plant.dynamics.robot, plant.dynamics.dtype
        self._nq, self._dt, size = robot.space.nq, plant.dt, robot.space.nq + robot.space.nv + 1
        if samples * steps * size > _MOST_VALUES:
            raise TooLargeError(
                f"{samples:,} samples of {steps:,} steps are past the limit of {_MOST_VALUES:,} "
                "state values in a plan. Take fewer samples, a shorter horizon or a longer dt."
            )
        self.basis = hat_functions(np.linspace(0, knots - 1, steps), knots)
        self.bounds = input_bounds(plant)
        step, fixed = plant.traced_step()
        function = self._with_costs(step, *costs)
        self._scan = Scan(Request(lambda: function, dtype=dtype), lambda row, guard: None)
        self._start = np.zeros(size, dtype)
        self._inputs = np.zeros((steps, len(function.inputs["u"])), dtype)
        self._inputs[-1, 1], self._inputs[:, 2 : 2 + knots] = 1.0, self.basis
        self._constants = np.zeros((samples, len(function.inputs["constants"])), dtype)
        self._constants[:, : len(fixed)] = fixed
        self._p, self._knots = np.split(
            self._constants[:, len(fixed) :], [len(costs[0].inputs["p"])], axis=1
        )
        self._states = np.empty((samples, steps, size), dtype)
        self._run(0)  # Compiles, so that the first plan is as quick as any.

    def __call__(
        self, t: float, state: JointState, reference: Array, knots: Array, p: Array
    ) -> Array:
        """Return a cost for each of `knots` (samples, knots, nu). It is NaN for a blow-up."""
        self._start[: self._nq], self._start[self._nq : -1] = state
        self._inputs[:, 0] = t + self._dt * np.arange(len(reference))
        self._inputs[:, 2 + knots.shape[1] :] = reference
        self._p[:], self._knots[:] = p, knots.reshape(len(knots), -1)
        self._run(len(knots))
        last = self._states[:, -1]
        return np.where(np.isfinite(last).all(axis=1), last[:, -1], np.nan).astype(float)

    def _run(self, rows: int) -> None:
        start, inputs = (np.broadcast_to(x, (rows, *x.shape)) for x in (self._start, self._inputs))
        self._scan(start, inputs, self._constants, self._states)

    def _with_costs(self, step: Function, running: Function, final: Function | None) -> Function:
        """Return the step with the cost so far as one more state, and with the spline for its u.

        Its input, the same for all samples, is the time, 1 in the last step, the knots' weights
        and the reference. A sample's knots are among its constants.
        """
        x, u, fixed = step.inputs.values()
        graph, nq = x[0].graph, self._nq
        total, t, is_last = graph.inputs(3)
        weights, reference = graph.inputs(self.basis.shape[1]), graph.inputs(len(u))
        p, knots = graph.inputs(len(running.inputs["p"])), [graph.inputs(len(u)) for _ in weights]
        spline: list[Term] = []
        for i, bound in enumerate(self.bounds.tolist()):
            value = sum((w * knot[i] for w, knot in zip(weights, knots, strict=True)), reference[i])
            spline.append(value if bound == np.inf else clipped(value, -bound, bound))
        terms = step.evaluate(x, spline, fixed, step.unknowns)
        after = terms[: len(x)]
        cost = total + self._dt * running([t], x[:nq], x[nq:], spline, p)[0]
        if final:
            cost += if_less(0.0, is_last, final(after[:nq], after[nq:], p)[0], 0.0)
        return replace(
            step,
            inputs={
                "x": (*x, total),
                "u": (t, is_last, *weights, *reference),
                "constants": (*fixed, *p, *(entry for knot in knots for entry in knot)),
            },
            outputs=(*after, cost),
            shape=(len(x) + 1,),
            guards=(),
            updates=terms[len(x) + len(step.guards) :],
        )


def hat_functions(at: Array, knots: int) -> Array:
    """Return the weight of each knot at positions that count knots from 0. The last knot holds."""
    away = np.abs(np.minimum(at, knots - 1)[:, None] - np.arange(knots))
    return np.asarray(np.maximum(0.0, 1 - away))
