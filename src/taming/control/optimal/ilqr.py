"""Iterative LQR, with Levenberg-Marquardt damping and an augmented Lagrangian for the limits."""

import enum
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from taming.control.optimal.costs import NamedValues, require_read, trace_costs
from taming.control.optimal.limits import SLACK, StateLimits
from taming.control.optimal.shooting import STEP_SIZES, Shooting
from taming.dynamics.plant import Plant
from taming.support.arguments import Array

# The damping is a multiple of the cost of one step.
_LEAST_DAMPING, _MOST_DAMPING = 1e-6, 1e10
# So is the limits' stiffness. It starts soft, since a plan would stay behind a hard wall.
_SOFT, _MOST_STIFFENING = 0.1, 1e10
_STIFF = 10.0  # A multiple of the whole cost, for a search that has no time to stiffen.
_INACTIVE = -1e30  # The shift of a limit at the start, which no input can change.

NOT_DIFFERENTIABLE = (
    "a derivative is not finite. Look in the costs and the limits for a root, a norm or a "
    "logarithm of zero, and add a small number under it"
)


class Outcome(enum.Enum):
    """How an iteration ended."""

    IMPROVED = enum.auto()
    CONVERGED = enum.auto()
    STALLED = enum.auto()


class ILQR:
    """The iterations of iLQR on one problem. `path` holds the trajectory, and is its first guess.

    Attributes:
        iterations: How many backward passes have been followed by a line search, or found that
            none was needed.
    """

    def __init__(
        self,
        plant: Plant,
        steps: int,
        costs: tuple[Callable[..., Any], Callable[..., Any] | None],
        values: NamedValues,
        limits: StateLimits,
    ) -> None:
        running, final = trace_costs(*costs, plant.dynamics.robot, values)
        margins, self._names = limits.traced(values)
        require_read(values, running, final, margins)
        self.path = Shooting(plant, steps, running, final, margins)
        self.path.p[:], self.iterations = values.first, 0
        self._damping = self._scale = 0.0

    def begin(self, start: Array, u: Array, x: Array | None = None, stiff: bool = False) -> bool:
        """Start from the inputs `u`, and return whether that gave a finite cost.

        Args:
            x: States, which need not follow from the inputs. One iteration is then made about
                them, so that its feedback keeps the first trajectory from falling over.
            stiff: Whether the limits' penalty is stiff from the start.
        """
        path, u = self.path, np.clip(u, -self.path.bounds, self.path.bounds)
        path.u[:-1], path.x[:] = u, start
        path.gains[:] = path.shifts[:] = path.stiffness = path.cost = self._damping = 0.0
        path.shifts[0] = _INACTIVE
        if not self.follow(start) and x is None:
            return False
        if x is not None:
            path.u[:-1], path.x[:] = u, x
        path.expand()
        # A guess may cost next to nothing, and then the cost of a small error sets the scale.
        self._scale = max(abs(path.cost), 0.01 * path.curvature()) or 1.0
        path.stiffness = self._scale * (_STIFF if stiff else _SOFT / len(path.t))
        if x is not None:
            path.expand()
            self._backward()
            self.iterations += 1
            if (merits := path.forward(start)).min() == math.inf:
                return False
            path.accept(int(merits.argmin()))
        return True

    def follow(self, start: Array) -> bool:
        """Move the trajectory to a new start, by its feedback. Return whether that is finite."""
        if finite := self.path.forward(start)[-1] < math.inf:
            self.path.accept(-1)
        return bool(finite)

    def iterate(self, tolerance: float) -> Outcome:
        """Take one step, unless it promises less than `tolerance` times the cost."""
        path, failed = self.path, False
        path.expand()
        self.iterations += 1
        enough = tolerance * max(abs(path.cost), 1e-6 * self._scale)
        while True:
            before = self._damping
            if not math.isfinite(fall := self._backward()):
                return Outcome.STALLED
            if fall > enough:
                merits = path.forward(path.x[0])
                best = int(merits.argmin())
                if merits[best] < merits[-1]:
                    path.accept(best)
                    self._adapt(STEP_SIZES[best])
                    return Outcome.IMPROVED
                self._damp(100.0)
                failed = True
            elif failed:
                self._damping = 0.0
                return Outcome.STALLED
            elif before == 0 or self._damping > before:  # No less damping gives a minimum.
                return Outcome.CONVERGED
            else:
                self._damping = 0.0

    def solve(self, most: int, tolerance: float, show: Callable[[], object]) -> tuple[bool, str]:
        """Iterate, and return whether the trajectory converged, and a sentence that says why."""
        path, first = self.path, self.path.stiffness
        wanted, last = max(tolerance, 1e-3) if self._names else tolerance, math.inf
        while self.iterations < most:
            outcome = self.iterate(wanted)
            show()
            if outcome is Outcome.IMPROVED:
                continue
            if outcome is Outcome.STALLED and path.ignores_sticking:
                path.ignores_sticking = False  # Exact derivatives decide whether this is a minimum.
                continue
            if outcome is Outcome.STALLED and not path.has_finite_expansion():
                return False, f"The search stopped: {NOT_DIFFERENTIABLE}."
            change = self.update_shifts()
            if change < SLACK and wanted == tolerance:
                return outcome is Outcome.CONVERGED, _ENDS[outcome].format(tolerance)
            if change > max(SLACK, 0.25 * last):
                if path.stiffness >= _MOST_STIFFENING * first:
                    return False, (
                        f"The limits could not be met.{self._breach()} Ease them, take more steps, "
                        "or give a guess that keeps them."
                    )
                path.stiffness *= 10.0
                path.shifts[1:] /= 10.0
            last, wanted = change, tolerance if change < SLACK else max(tolerance, 0.3 * wanted)
        return False, (
            f"It had not converged after {most} iterations.{self._breach()} Raise max_iterations, "
            "or go on with this plan as the guess."
        )

    def update_shifts(self) -> float:
        """Update the limits' multipliers, and return the largest change of a shift."""
        shifts = self.path.shifts[1:]
        change = np.maximum(-self.path.margins[1:], -shifts)
        shifts += change
        return float(np.abs(change).max(initial=0.0))

    @property
    def violation(self) -> float:
        """The most by which a limit is broken after the start."""
        return 0.0 - float(self.path.margins[1:].min(initial=0.0))

    def fault(self, start: Array) -> str:
        """Say why the present inputs have no finite cost from `start`."""
        plant, nq = self.path.plant, self.path.plant.dynamics.robot.space.nq
        if not np.isfinite(plant.rollout(start[:nq], start[nq:], self.path.u[:-1]).qd).all():
            return "the plant's rollout blows up. Shorten its dt or the horizon"
        return (
            "a cost or a limit is not finite along it. Look for a root or a logarithm of a "
            "negative number, a division by zero, or an overflow"
        )

    def _breach(self) -> str:
        if self.violation < SLACK:
            return ""
        margins = self.path.margins
        step, limit = np.unravel_index(margins[1:].argmin(), margins[1:].shape)
        already = ", and at the start already" if margins[0, limit] < -SLACK else ""
        return (
            f" It breaks {self._names[limit]} by {self.violation:.3g} at "
            f"t = {self.path.t[step + 1]:.4g} s{already}."
        )

    def _backward(self) -> float:
        """Make a backward pass, with as much more damping as its model needs to have a minimum."""
        unit = max(abs(self.path.cost), 1e-6 * self._scale) / len(self.path.t)
        while self._damping <= _MOST_DAMPING:
            if math.isfinite(fall := self.path.backward(self._damping * unit)):
                return fall
            self._damp(10.0)
        self._damping = 0.0
        return math.nan

    def _adapt(self, step_size: float) -> None:
        if step_size > 0.5:
            self._damping = self._damping / 10 if self._damping > _LEAST_DAMPING else 0.0
        elif step_size < 0.2:
            self._damp(10.0)

    def _damp(self, factor: float) -> None:
        self._damping = max(_LEAST_DAMPING, factor * self._damping)


_ENDS = {
    Outcome.CONVERGED: "A further step would lower the cost by less than {:g} of it.",
    Outcome.STALLED: (
        "No step lowers the cost, although its derivatives promise one. That happens at a kink, "
        "such as of abs, a contact or dry friction, where the plan may still be good; and where "
        "the cost has no lower bound."
    ),
}
