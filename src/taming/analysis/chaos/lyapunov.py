"""The Lyapunov spectrum, from the variational equations (the method of Benettin and others).

Tangent vectors follow the linearized system, and are made orthonormal again after every step, and
all through a map's phases. The logarithms of their lengths, added up and divided by the time,
are the exponents.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from taming.algebra.graph import Term, if_less, log, sqrt
from taming.algebra.graph.derivatives import directional
from taming.errors import InputError, TooLargeError
from taming.plotting.display import as_png, axes_or_new, varied
from taming.support.arguments import Array, non_negative, positive, states, whole_number
from taming.systems.builders.hybrid import continuous_states
from taming.systems.engine.flow_machine import FlowPlan
from taming.systems.ensemble import Ensemble, Options, Report
from taming.systems.formula import Formula, Parameters, StateFunction, by_structure
from taming.systems.integration import sample
from taming.systems.iteration import iterate
from taming.systems.system import (
    Flow,
    Jump,
    Map,
    Phase,
    System,
    inheriting,
    require_system,
    size_after,
)
from taming.systems.tangent import CRUSHED, lifted, lifted_switches, tangent

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_TANGENT_STATES = 500

_BLOCKS = 10
_TINY = 1e-300


@dataclass(frozen=True)
class Spectrum:
    """The exponents of one run, or of many with the runs on a first axis. NaN after a failure.

    Attributes:
        exponents: Largest first, in natural logarithms per unit of time, or per step of a map.
            A return map's last, which is that off its section, stands at -690.8 for minus infinity.
        error: Their standard errors, from the spread between ten parts of the run. This leaves out
            the bias of a finite run, which for a regular orbit decays like ln(t)/t.
        t: Times since the end of the transient.
        history: The estimates at those times, (times, exponents), to show their convergence.
    """

    exponents: Array
    error: Array
    t: Array
    history: Array
    report: Report
    system: Flow | Map
    _inputs: dict[str, Array] = field(repr=False)  # The parameters and starts that differ by run.

    def plot(self, ax: "Axes | None" = None, *, x: str | None = None) -> "Axes":
        """Draw how one run's estimates converge, or many runs' exponents against `x`.

        `x` is a parameter or a state at the start, by default one that differs between the runs;
        or "energy", "run", or "t" for the convergence of them all. Return the axes.
        """
        from taming.analysis.chaos.exponent_plots import plot_spectrum

        inputs = self._inputs, self.report.energy
        results = self.exponents, self.error, self.t, self.history
        return plot_spectrum(axes_or_new(ax), self.system, x, *inputs, *results)

    def _repr_png_(self) -> bytes:
        return as_png(self)


def lyapunov(
    system: Flow | Map,
    y0: ArrayLike,
    duration: float,
    *,
    transient: float = 0,
    count: int | None = None,
    samples: int = 200,
    **options: Unpack[Options],
) -> Spectrum:
    """Return the Lyapunov exponents of the runs from y0, which is (n,) or (runs, n).

    Args:
        system: A flow or a map.
        y0: The states at t = 0.
        duration: The time to average over [s], or for a map the number of steps.
        transient: The time, or the steps, to let pass before that.
        count: How many of the largest exponents. By default all n; fewer are cheaper.
        samples: How many estimates the history holds.
        **options: `parameters`, `tol`, `max_steps`, `threads` and `progress`.
    """
    require_system(system, System, "lyapunov")
    n = len(system.states)
    k, samples = exponent_count(system, count), whole_number(samples, "samples", 1)
    positive(duration, "duration")
    measure = _of_flow if isinstance(system, Flow) else _of_map
    starts = _with_vectors(states(y0, "y0", n), k)
    t, growth, report = measure(system, starts, k, duration, transient, samples, options)  # type: ignore[arg-type]
    order = np.argsort(-growth[..., -1:, :], axis=-1, kind="stable")
    growth = np.take_along_axis(growth, order, axis=-1)
    history = growth / t[:, None]
    runs, error = Ensemble.of(system, y0, options), _standard_error(t, growth)
    inputs = varied(system.parameters, runs.parameters) | varied(system.states, runs.starts.copy())
    return Spectrum(history[..., -1, :], error, t, history, report, system, inputs)


def exponent_count(system: System, count: int | None) -> int:
    """Return how many exponents to find. The mode of a hybrid system has none."""
    n = len(continuous_states(system))
    k = n if count is None else whole_number(count, "count", 1)
    if k > n:
        raise InputError(f"A system of {n} states has {n} exponents, not {k}.")
    if n * k > MAX_TANGENT_STATES:
        raise TooLargeError(
            f"{k} exponents of {n} states are past the limit of {MAX_TANGENT_STATES} variational "
            f"equations. Ask for the largest few, with count={MAX_TANGENT_STATES // n}."
        )
    return k


def _of_flow(
    flow: Flow, starts: Array, k: int, duration: float, skip: float, samples: int, options: Options
) -> tuple[Array, Array, Report]:
    n, t = len(flow.states), duration * np.arange(samples + 1) / samples
    ensemble = Ensemble.of(flow, starts[..., :n], options)
    whole_starts = np.broadcast_to(starts, (len(ensemble), starts.shape[-1]))
    ensemble = replace(ensemble, starts=np.ascontiguousarray(whole_starts))
    plan = _tangent_plan(FlowPlan.of(flow), k, continuous_states(flow) != flow.states)
    logs, outcome = sample(plan, ensemble, 0.0, non_negative(skip, "transient") + t)
    return t[1:], ensemble.shaped(logs[:, 1:] - logs[:, :1]), ensemble.shaped(outcome.report)


@by_structure
def _tangent_plan(plan: FlowPlan, k: int, has_mode: bool) -> FlowPlan:
    """Return the plan whose state is y, k vectors, and the logarithms of their growth so far."""
    n = len(plan.rate)
    size, carried = n + k * n + k, lifted(plan.rate, n, [None] * k)
    # No neighbouring run differs a little in its mode, which is the last state.
    modes = range(2 * n - 1, n + k * n, n) if has_mode else ()

    def settle(t: Term, y: Sequence[Term], p: Parameters) -> list[Term]:
        return _orthonormal([0.0 if i in modes else x for i, x in enumerate(y)], n, k, 1.0)

    projection = Formula(settle, size, ())
    return replace(
        plan,
        rate=Formula(lambda t, y, p: carried(t, y, p) + [0.0] * k, size, plan.names),
        sample=Formula(lambda t, y, p: projection(t, y, p)[-k:], size, ()),
        projection=projection,
        switches=lifted_switches(plan.switches, plan.rate, plan.names, [None] * k),
    )


def _of_map(
    system: Map, starts: Array, k: int, duration: float, skip: float, samples: int, options: Options
) -> tuple[Array, Array, Report]:
    steps, skip = whole_number(duration, "duration", 1), whole_number(skip, "transient")
    every = -(-steps // samples)
    t = np.arange(steps, 0, -every, dtype=float)[::-1]
    clock = np.full((*starts.shape[:-1], 1), -skip)
    y0, measuring = np.concatenate([starts, clock], -1), _measuring(system, k)
    run = iterate(measuring, y0, skip + steps, keep=len(t), every=every, **options)
    growth = run.states[..., -1 - k : -1]
    if k == len(continuous_states(system)) and _ends_on_section(system):
        # A return map crushes the direction off its section, whatever rounding has left of it.
        growth[..., -1] = np.where(np.isnan(growth[..., -1]), np.nan, CRUSHED * t)
    return t, growth, run.report


def _ends_on_section(system: Map) -> bool:
    """Whether the map ends with a phase in its own states, or such a phase and its reset."""
    *_, before, last = None, *system.stages
    phase, following = (last, None) if isinstance(last, Phase) else (before, last)
    is_whole = isinstance(phase, Phase) and size_after(phase) == len(system.states)
    return isinstance(phase, Phase) and is_whole and _forgets_delay(phase, following)


def _measuring(system: Map, k: int) -> Map:
    """Return the map of y, k vectors, their logarithms, and the steps since the transient."""
    n, linear = len(system.states), tangent(system, vectors=k)

    def carrying(stage: Jump | Phase, following: Jump | Phase | None) -> Jump | Phase:
        if isinstance(stage, Phase):
            return replace(stage, rate=_kept_apart(stage.rate, k, _forgets_delay(stage, following)))
        return replace(stage, function=_followed(stage.function, lambda y: y[-1 - k :]))

    def settle(t: Term, y: Sequence[Term], p: Parameters) -> list[Term]:
        return [*_orthonormal(y[:-1], n, k, _counted(y)), y[-1] + 1]

    names = [*linear.states, *(f"λ {i}" for i in range(k + 1))]
    stages = [*map(carrying, linear.stages, [*linear.stages[1:], None]), Jump(settle)]
    result = Map(names, *stages, parameters=system.parameters, angles=system.angles)
    return inheriting(result, system)


def _counted(y: Sequence[Term]) -> Term:
    """Return one once the transient is over, and zero before."""
    return if_less(y[-1], 0.0, 0.0, 1.0)


def _forgets_delay(phase: Phase, following: Jump | Phase | None) -> bool:
    """Whether a shift along the flow comes to nothing: an event ends it, and time plays no part."""
    if phase.until is None:
        return False
    formulas: list[Any] = [phase.rate, phase.until.function]
    formulas += [following.function] if isinstance(following, Jump) else []
    formulas += [f for x in phase.switches for f in (x.reset, x.guard.function)]
    return not any(formula.timed for formula in formulas)


def _kept_apart(linear: StateFunction, k: int, across_flow: bool) -> StateFunction:
    """Return a phase's rate, with its vectors held orthonormal as it goes.

    Left alone, they would shrink below the tolerance, or align to rounding, within one phase. With
    V' = J V - V B for any upper triangular B, the true vectors are V R, and the logarithms of R's
    diagonal grow at B's. This B is that of Christiansen and Rugh (1997). With `across_flow` they
    are also held at right angles to the flow, since a part along it would drown a strong
    contraction.
    """

    def rate(t: Term, y: Sequence[Term], p: Parameters) -> list[Term]:
        slopes = linear(t, y, p)
        n = len(slopes) // (k + 1)
        v, w = (np.array(x[n : n * (k + 1)], object).reshape(k, n) for x in (y, slopes))
        if across_flow:
            f = np.array(slopes[:n], object)
            state: Any = y[:n]
            bend = np.array(directional(slopes[:n], state, slopes[:n]), dtype=f.dtype)
            pull = sqrt((w * w).sum() + _TINY)
            w = w - np.outer((w @ f + v @ bend + v @ f * pull) / (f @ f + _TINY), f)
        turn, drift = v @ w.T, v @ v.T - np.eye(k)
        halves = np.triu(np.ones((k, k))) - np.eye(k) / 2
        b = halves * (turn + turn.T)
        b = b + halves * drift * 2 * sqrt((b * b).sum() + _TINY)
        return [*slopes[:n], *(w - b.T @ v).flat, *(_counted(y) * x for x in b.diagonal()), 0.0]

    return rate


def _followed(
    body: StateFunction, rest: Callable[[Sequence[Term]], Sequence[Term]]
) -> StateFunction:
    return lambda t, y, p: [*body(t, y, p), *rest(y)]


def _orthonormal(y: Sequence[Term], n: int, k: int, counted: Term) -> list[Term]:
    """Apply Gram-Schmidt to the k vectors after the state, and add to the logarithms after them."""
    basis: list[list[Term]] = []
    logs = list(y[-k:])
    for i in range(k):
        vector = list(y[n * (i + 1) : n * (i + 2)])
        for unit in basis:
            overlap = sum(a * b for a, b in zip(unit, vector, strict=True))
            vector = [x - overlap * u for x, u in zip(vector, unit, strict=True)]
        length = sqrt(sum(x * x for x in vector))
        logs[i] += counted * log(length + _TINY)
        # A critical point of a map crushes a vector, which then has to start anew.
        scale = 1 / length
        basis.append([if_less(0.0, length, x * scale, float(i == j)) for j, x in enumerate(vector)])
    return [*y[:n], *(x for unit in basis for x in unit), *logs]


def _with_vectors(starts: Array, k: int) -> Array:
    """Append k orthonormal vectors that lie along no axis, and k zeros."""
    n = starts.shape[-1]
    oblique = np.random.default_rng(0).random(k * n) - 0.5
    rest = np.array(_orthonormal([0.0] * n + oblique.tolist() + [0.0] * k, n, k, 0.0)[n:], float)
    return np.concatenate([starts, np.broadcast_to(rest, (*starts.shape[:-1], len(rest)))], -1)


def _standard_error(t: Array, growth: Array) -> Array:
    if len(t) < 3:
        return np.full_like(growth[..., -1, :], np.nan)
    edges = np.unique(np.linspace(0, len(t) - 1, _BLOCKS + 1).round().astype(int))
    rates = np.diff(growth[..., edges, :], axis=-2) / np.diff(t[edges])[:, None]
    return rates.std(axis=-2, ddof=1) / np.sqrt(len(edges) - 1)  # type: ignore[no-any-return]
