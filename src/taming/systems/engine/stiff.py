"""Stiff flows: SciPy's implicit methods, on the compiled rate and Jacobian, one run at a time."""

import math
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.integrate import BDF, LSODA, Radau
from scipy.optimize import brentq

from taming.algebra.graph import Node, Term
from taming.algebra.graph.derivatives import jacobian
from taming.errors import InputError
from taming.support.arguments import Array
from taming.support.memory import require_memory
from taming.support.progress import Progress, progress_bar
from taming.systems.engine.flow_machine import FlowPlan, with_work
from taming.systems.engine.lookout import longest_step
from taming.systems.engine.workers import EnsembleResult
from taming.systems.ensemble import Ensemble, Report, Termination
from taming.systems.formula import Formula, Parameters, by_structure, kernel_of
from taming.systems.system import Event

_SOLVERS = {"lsoda": LSODA, "radau": Radau, "bdf": BDF}
_LEAST_TOL = 100 * np.finfo(float).eps  # SciPy's own bound.
_PIECES = 4  # An event is sought in this many parts of each step.


def sample_stiff(
    method: str, plan: FlowPlan, ensemble: Ensemble, t0: float, times: Array
) -> tuple[Array, EnsembleResult]:
    """Return the states as (runs, times, n), and how the runs ended."""
    if plan.switches:
        raise InputError(f"A hybrid system needs the method 'dop853', not {method!r}.")
    if ensemble.tol < _LEAST_TOL:
        raise InputError(f"The method {method!r} needs a tol of at least 2.3e-14.")
    count, size = len(ensemble), len(plan.rate)
    what = f"{count:,} runs of {len(times):,} samples"
    require_memory(count * len(times) * size, what, "Ask for fewer times, or fewer runs at once.")
    samples, final = np.full((count, len(times), size), np.nan), np.empty((count, size))
    counts, measures = np.zeros((4, count), np.int64), np.empty((3, count))
    parameters = np.broadcast_to(ensemble.parameters, (count, len(plan.names)))
    with progress_bar() as bar, np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "lsoda")  # A failure is a row of the report.
        progress = ensemble.progress or (lambda fraction: bar(fraction, "Integrating"))
        for i, start in enumerate(ensemble.starts):
            run = _Run(_SOLVERS[method], plan, ensemble, parameters[i], t0, start)
            code = run.follow(times, samples[i], lambda part, i=i: progress((i + part) / count))  # type: ignore[misc]
            counts[:, i] = code, run.steps, run.repeated, run.calls["rate"]
            first = run.energy(t0, start)
            measures[:, i] = (
                run.t,
                first,
                abs(run.energy(run.t, run.y) - first - run.y[size:].sum()),
            )
            final[i] = run.y[:size]
        progress(1.0)
    report = Report(plan.reasons, counts[0], measures[0], *counts[1:], *measures[1:])
    return samples, EnsembleResult(report, final, np.empty(0))


@by_structure
def _formulas(plan: FlowPlan) -> tuple[Formula, Formula, Formula]:
    """Return the rate, its Jacobian, and the longest safe step, whose last state is the wished."""
    rate, _ = with_work(plan)
    size = len(rate)

    def limit(t: Any, y: Sequence[Node], p: Parameters) -> Term:
        slope, events = rate(t, y, p), [x.function(t, y, p)[0] for x in plan.stop.values()]
        return longest_step(t, y[:size], slope, None, events, y[size])

    slopes = Formula(lambda t, y, p: jacobian(rate(t, y, p), y), size, plan.names)
    return rate, slopes, Formula(limit, size + 1, plan.names)


class _Run:
    """One run, at the time `t` and the state `y`, which may end in the work done.

    Attributes:
        repeated: The steps that were taken again, since they had passed over a pulse or a break.
    """

    def __init__(
        self, solver: Any, plan: FlowPlan, ensemble: Ensemble, values: Array, t0: float, y0: Array
    ) -> None:
        self._kind, self._plan, self._ensemble, self._values = solver, plan, ensemble, values
        self.calls, self.steps, self.repeated = Counter[str](), 0, 0
        rate, slopes, limit = _formulas(plan)
        self._rate, self._jacobian = self._bound(rate, "rate"), self._bound(slopes)
        unlimited = not isinstance(limit.function.outputs[0], Node)
        self._limit = None if unlimited else self._bound(limit)
        self._events = {
            reason: _Watch(x, self._bound(x.function), x.when and self._bound(x.when))
            for reason, x in plan.stop.items()
        }
        self.t, self.y = t0, np.append(y0, [0.0] * (len(rate) - len(y0)))

    def energy(self, t: float, y: Array) -> float:
        return self._bound(self._plan.energy)(t, y).item() if self._plan.energy else math.nan

    def follow(self, times: Array, samples: Array, progress: Progress) -> int:
        """Fill `samples`, and return the code with which the run ended."""
        if not np.isfinite([*self.y, *self._values, *self._rate(self.t, self.y)]).all():
            return Termination.INVALID_START
        start, end, solver = self.t, times[-1], None
        samples[: (done := np.searchsorted(times, start, "right"))] = self.y[: samples.shape[1]]
        while self.t < end:
            if self.steps + self.repeated >= self._ensemble.max_steps:
                return Termination.STEP_LIMIT
            if (stepped := self._step(solver, end)) is None:
                return Termination.DIVERGED
            solver, path = stepped
            hits = [(x.first(path, self.t, solver.t), k) for k, x in self._events.items()]
            stop, reason = min(hits, key=lambda hit: hit[0], default=(math.inf, ""))
            self.t, self.y = (stop, path(stop)) if stop <= solver.t else (solver.t, solver.y.copy())
            if (due := np.searchsorted(times, self.t, "right")) > done:
                samples[done:due], done = path(times[done:due]).T[:, : samples.shape[1]], due
            if stop <= solver.t:
                return self._plan.reasons.index(reason)
            if not self.steps % 256:
                progress((self.t - start) / (end - start))
        return Termination.COMPLETED

    def _step(self, solver: Any, end: float) -> tuple[Any, Callable[[Any], Array]] | None:
        """Return the solver after one more step, with the step's interpolant; or None on failure.

        SciPy's solvers take no limit for a single step. So one that has gone too far is replaced by
        a new one, which ends where that step should have.
        """
        solver = solver if solver and solver.status == "running" else self._solver(end)
        good = _advance(solver)
        wish = solver.t - self.t if good else end - self.t
        limit = self._limit(self.t, np.append(self.y, wish)).item() if self._limit else math.inf
        if limit < wish and (bound := self.t + limit) < solver.t_bound:
            self.repeated += 1
            if limit < 1e-13 * (abs(self.t) + wish):  # The step over a break.
                solver = _Pause(bound, self.y)
            else:
                solver = self._solver(bound)
                good = _advance(solver)
        self.steps += 1
        if isinstance(solver, _Pause):
            return solver, solver.path
        return (solver, lambda t: solver.dense_output()(t)) if good else None

    def _solver(self, end: float) -> Any:
        tol, longest = self._ensemble.tol, self._ensemble.max_step
        options = {"rtol": tol, "atol": tol, "jac": self._jacobian, "max_step": longest}
        return self._kind(self._rate, self.t, self.y, end, **options)

    def _bound(self, formula: Any, counter: str = "") -> Callable[[float, Array], Array]:
        kernel, size, calls = kernel_of(formula), formula.size, self.calls
        values = self._values[[self._plan.names.index(name) for name in formula.names]]
        shape = formula.shape if len(formula.shape) == 2 and not counter else -1

        def call(t: float, y: Array) -> Array:
            calls[counter] += 1
            return kernel(np.array([t]), y[:size], values).reshape(shape)

        return call


def _advance(solver: Any) -> bool:
    """Take a step, and return whether that worked."""
    before = solver.t
    try:
        solver.step()
    except ValueError:  # LAPACK's wrappers refuse a matrix that is not finite.
        return False
    return bool(solver.status != "failed" and solver.t > before and np.isfinite(solver.y).all())


class _Pause:
    """Stands in for a solver, over a step so short that the state does not change."""

    status = "finished"

    def __init__(self, t: float, y: Array) -> None:
        self.t, self.y = t, y

    def path(self, t: Any) -> Array:
        return np.asarray(np.multiply.outer(self.y, np.ones_like(t)))


class _Watch:
    """Finds an event's crossings by the signs of its function, at a few points of each step."""

    def __init__(self, event: Event, function: Callable[..., Array], when: Any) -> None:
        self._event, self._function, self._when = event, function, when
        self._last: float | None = None

    def first(self, path: Callable[[float], Array], start: float, end: float) -> float:
        """Return the time of the first crossing in a step, or infinity."""
        period, way = self._event.period, self._event.direction

        def g(t: float, level: float = 0.0) -> float:
            return self._function(t, path(t)).item() / (period or 1) - level

        if self._last is None:  # A start on the surface is no crossing.
            value = g(start)
            level = float(np.round(value)) if period else 0.0
            self._last = level if abs(value - level) < 1e-14 else value
        for a, b in pairwise(np.linspace(start, end, _PIECES + 1)):
            before, after = self._last, g(b)
            self._last = after
            rising = after > before
            for level in _levels(before, after) if period else [0.0]:
                crosses = before < level <= after if rising else after <= level < before
                if crosses and way != (-1 if rising else 1):
                    # Two steps' interpolants differ a little where they meet.
                    inside = g(a, level) * (after - level) <= 0
                    t = brentq(g, a, b, (level,), 1e-15) if inside else a
                    if not self._when or self._when(t, path(t)).item() > 0:
                        return float(t)
        return math.inf


def _levels(before: float, after: float) -> range:
    """Return the whole numbers from `before` to `after`, in that order."""
    if not math.isfinite(before + after):
        return range(0)
    if before < after:
        return range(math.ceil(before), math.floor(after) + 1)
    return range(math.floor(before), math.ceil(after) - 1, -1)
