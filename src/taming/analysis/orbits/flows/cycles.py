"""The cycles of a flow, by multiple shooting: short runs from nodes, each to end on the next."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from taming.algebra.graph import Term, sin
from taming.analysis.orbits.arclength import Evaluation
from taming.analysis.orbits.flows.field import Field, require_autonomous
from taming.analysis.orbits.search import Solution
from taming.analysis.orbits.shooting import MOST_STEPS, TOL, state_scale
from taming.analysis.orbits.stability import Spectrum, multipliers_of_product, stability_of
from taming.errors import InputError
from taming.plotting.display import as_png, axes_or_new
from taming.support.arguments import Array, finite_number, non_negative, positive, states
from taming.systems.ensemble import Options
from taming.systems.formula import Parameters
from taming.systems.integration import integrate
from taming.systems.iteration import iterate, linearize
from taming.systems.system import Event, Flow, Map, Phase

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NODES = 16
ENERGY = "energy"

_DURATION = "duration of a segment"
_RETURNS = 32


@dataclass(frozen=True, eq=False)
class Cycle(Solution):
    """A closed orbit of a flow. Its `points` are evenly spaced in time, over one period.

    Attributes:
        period: Its duration [s].
        multipliers: The Floquet multipliers, largest modulus first. They leave out the one along
            the cycle, and in a conservative flow that across the energy, which are exactly one.
    """

    system: Flow = field(repr=False)
    points: Array = field(repr=False)
    period: float
    multipliers: Spectrum

    @property
    def t(self) -> Array:
        """The time of each point [s]."""
        return self.period * np.arange(len(self.points)) / len(self.points)

    def plot(
        self, ax: "Axes | None" = None, *, x: str | None = None, y: str | None = None
    ) -> "Axes":
        """Draw it in the plane of two states, by default two that move, and return the axes."""
        from taming.analysis.orbits.diagrams import plot_cycle

        return plot_cycle(axes_or_new(ax), self.system, (x, y), self.points, self.stability)

    def _repr_png_(self) -> bytes:
        return as_png(self)

    def _repr_html_(self) -> None:  # type: ignore[override]
        """A notebook would show a table in place of the picture."""


def find_cycle(
    flow: Flow,
    start: ArrayLike,
    period: float | None = None,
    *,
    transient: float = 0.0,
    energy: float | None = None,
    tol: float = TOL,
) -> Cycle:
    """Return the cycle that passes near `start`, be it stable or not, with its least period.

    Args:
        flow: One that does not depend on time.
        start: A state near the cycle, such as that of an orbit of the flow's return map.
        period: A guess [s]. By default, the time after which the run from `start` comes back.
        transient: The time to let pass first [s], in which a start settles on a stable cycle.
        energy: The cycles of a conservative flow come in families, and this chooses one. The
            default is the energy of `start`.
        tol: The integrator's tolerance.
    """
    require_autonomous(flow, "find_cycle")
    if (x := states(start, "start", len(flow.states))).ndim != 1:
        raise InputError(f"find_cycle takes one start, not {len(x)}.")
    run = integrate(flow, x, [non_negative(transient, "transient")], tol=max(tol, 1e-10))
    if not run.report.ok:
        raise InputError(
            f"The run from this start fails ({run.report.reason}), so it finds no cycle."
        )
    x = flow.wrap(run.final) if transient else run.final
    level = conserved_energy(flow, x)
    if energy is not None:
        if level is None:
            raise InputError(
                "This flow conserves no energy, or only while its loops are closed, so `energy` "
                "cannot choose a cycle. Choose it by the start."
            )
        level = finite_number(energy, "energy")
    segments = Segments(flow, None, tol, state_scale(flow, x), level)
    for guess in _return_times(flow, x) if period is None else [positive(period, "period")]:
        if (cycle := _converge(segments, x, guess)) is not None:
            return cycle
    raise InputError(
        "No cycle was found near this start. For a stable one, let the start settle with "
        "`transient`. For another, give its `period`, or take the start from the fixed_points of "
        "the flow's return_map."
    )


def conserved_energy(flow: Flow, x: Array) -> float | None:
    """Return the energy at x, if the flow has one and conserves it around there."""
    if ENERGY not in flow.observables:
        return None
    shifts = np.random.default_rng(0).normal(size=(8, len(x))) * state_scale(flow, x)
    around = np.vstack([x, x + 1e-2 * shifts])
    energies, slopes = Field(flow, flow.observables[ENERGY])(around)
    terms = slopes[:, 0] * Field(flow, flow.rate)(around)[0]
    leaks = abs(terms.sum(1)) > 1e-10 * abs(terms).sum(1)
    return None if leaks.any() else float(energies[0, 0])


class Segments:
    """The equations of a cycle, in u = (the nodes, the period, a parameter).

    A shift along the cycle solves them too. So one more row, which no residual goes with, keeps
    each of Newton's steps at right angles to that shift. Another may hold the energy.

    Args:
        name: The parameter: one of the flow's, or "energy", or None for a dummy.
        scale: A large change of each state.
        level: The energy to hold, if the flow conserves it.
    """

    def __init__(
        self, flow: Flow, name: str | None, tol: float, scale: Array, level: float | None
    ) -> None:
        self.flow, self.name, self.tol, self.scale, self.level = flow, name, tol, scale, level
        self._wrt = [name] if name is not None and name in flow.parameters else []
        phase = Phase(flow.rate, lambda t, y, p: p[_DURATION])
        parameters = flow.parameters | {_DURATION: 1.0}
        self._segment = Map(flow.states, phase, parameters=parameters, angles=flow.angles)
        self._rate = Field(flow, flow.rate)
        if level is not None:
            self._energy = Field(flow, flow.observables[ENERGY], self._wrt)

    def nodes(self, u: Array) -> Array:
        return u[:-2].reshape(NODES, -1)

    def parameters(self, u: Array) -> dict[str, float]:
        return dict.fromkeys(self._wrt, float(u[-1]))

    def velocities(self, u: Array) -> Array:
        """Return the rate at each node, in units of the scale."""
        return self._rate(self.nodes(u), self.parameters(u))[0] / self.scale

    def __call__(self, u: Array) -> Evaluation | str:
        nodes, n, scale = self.nodes(u), len(self.scale), self.scale
        wrt, options = [_DURATION, *self._wrt], self._options(u, NODES)
        run = linearize(self._segment, nodes, wrt=wrt, **options)
        if not run.report.ok.all():
            return str(run.report.reason[np.argmin(run.report.ok)])
        residual = (self.flow.wrap(run.final - np.roll(nodes, -1, 0)) / scale).ravel()
        blocks, k = np.zeros((NODES, n, NODES, n)), np.arange(NODES)
        blocks[k, :, k], blocks[k, :, (k + 1) % NODES] = run.jacobian, -np.eye(n)
        matrix = np.zeros((NODES * n + 1 + (self.level is not None), len(u)))
        gaps = matrix[: NODES * n]
        gaps[:, :-2] = blocks.reshape(NODES * n, -1)
        gaps[:, NODES * n : NODES * n + len(wrt)] = run.sensitivity.reshape(NODES * n, -1)
        gaps[:, -2] /= NODES
        gaps /= np.tile(scale, NODES)[:, None]
        trivial = [self.velocities(u)]
        matrix[NODES * n, :-2] = (trivial[0] / scale).ravel() / (np.linalg.norm(trivial[0]) or 1)
        residual = np.append(residual, 0.0)
        if self.level is not None:
            energies, slopes = self._energy(nodes, self.parameters(u))
            level, normals = self.level if self._wrt or not self.name else u[-1], slopes[:, 0, :n]
            size = np.linalg.norm(normals * scale) or 1
            matrix[-1, :-2] = normals.ravel() / size
            matrix[-1, -1] = (slopes[:, 0, n].sum() if self._wrt else -NODES) / size
            residual = np.append(residual, (energies - level).sum() / size)
            trivial.append(normals * scale)
        factors = run.jacobian * scale / scale[:, None]
        return Evaluation(residual, matrix, _floquet(factors, trivial))

    def points(self, u: Array, each: int) -> Array:
        """Return the cycle at even times: `each` points from every node on."""
        nodes, options = self.nodes(u), self._options(u, NODES * each)
        later = iterate(self._segment, nodes, each - 1, keep=each - 1, **options).states
        return np.concatenate([nodes[:, None], later], 1).reshape(NODES * each, -1)

    def resolution(self, u: Array) -> int:
        """Return how many points from every node on make a smooth line."""
        run = iterate(self._segment, self.nodes(u), **self._options(u, NODES))
        return int(np.clip(2 * run.report.steps.max(), 16, 256))

    def _options(self, u: Array, parts: int) -> Options:
        parameters = self.parameters(u) | {_DURATION: u[-2] / parts}
        return {"parameters": parameters, "tol": self.tol, "max_steps": MOST_STEPS, "threads": 1}


def _floquet(factors: Array, trivial: Sequence[Array]) -> Spectrum:
    """Return the multipliers across the `trivial` directions, each of which is given at every node.

    If that leaves none, as with one degree of freedom, a multiplier of one stands for them.
    """
    if len(trivial) >= factors.shape[-1]:
        return np.ones(1)
    across = np.linalg.qr(np.stack(trivial, -1), "complete")[0][..., len(trivial) :]
    return multipliers_of_product(np.roll(across, -1, 0).swapaxes(1, 2) @ factors @ across)


def _return_times(flow: Flow, x: Array) -> list[float]:
    """Return the likeliest periods: times at which the run crosses its start's plane nearby."""
    scale, n = state_scale(flow, x), len(x)
    velocity = Field(flow, flow.rate)(x)[0] / scale
    if not (speed := float(np.linalg.norm(velocity))) > 0:
        return []
    # The plane goes in as parameters, so that one compiled map serves every start.
    plane = {f"at {i}": value for i, value in enumerate(x)}
    plane |= {f"normal {i}": value for i, value in enumerate(velocity / scale / speed)}

    def height(t: Term, y: Sequence[Term], p: Parameters) -> Term:
        gaps = [y[i] - p[f"at {i}"] for i in range(n)]
        gaps = [sin(gap) if i in flow.angle_indices else gap for i, gap in enumerate(gaps)]
        return sum(gap * p[f"normal {i}"] for i, gap in enumerate(gaps))

    phase = Phase(lambda t, y, p: [*flow.rate(t, y, p), 1.0], 1e12, until=Event(height, 1))
    timed = Map([*flow.states, "time taken"], phase, parameters=flow.parameters | plane)
    options: Options = {"tol": 1e-10, "max_steps": MOST_STEPS}
    returns = iterate(timed, [*x, 0.0], _RETURNS, keep=_RETURNS, **options).states
    returns = returns[np.isfinite(returns).all(1)]
    gaps = np.linalg.norm(flow.wrap(returns[:, :n] - x) / scale, axis=1)
    # A later return counts only if it is much nearer than all before it.
    records = gaps < 0.3 * np.minimum.accumulate(np.append(np.inf, gaps))[:-1]
    return returns[records, n][::-1][:4].tolist()  # type: ignore[no-any-return]


def _converge(segments: Segments, x: Array, period: float) -> Cycle | None:
    """Return the cycle that Newton's method finds from the run from x, if it finds one."""
    flow, times = segments.flow, period * np.arange(NODES) / NODES
    nodes = integrate(flow, x, times, tol=1e-10, max_steps=MOST_STEPS).states
    scale = np.append(np.tile(segments.scale, NODES), period)
    u, moves = np.append(nodes, [period, 0.0]), [np.inf]
    while len(moves) < 40 and moves[-1] > 1e-13 and not 1e-7 > moves[-1] > 0.5 * moves[-2]:
        if isinstance(sample := segments(u), str):
            return None
        move = np.linalg.lstsq(sample.jacobian[:, :-1] * scale, -sample.residual, 1e-10)[0]
        moves.append(float(abs(move).max()))
        u[:-1] += move * scale * min(1.0, 0.2 / (moves[-1] or 1))
    sample, length = segments(u), abs(segments.velocities(u)).mean() * u[-2]
    noise = max(1e-10, 100 * segments.tol)
    if isinstance(sample, str) or length < 1e-6 or abs(sample.residual).max() > noise * length:
        return None  # An equilibrium solves the equations too, and has no length.
    first, laps = u[: len(x)], np.arange(_RETURNS, 1, -1)
    earlier = integrate(flow, first, u[-2] / laps, tol=segments.tol).states
    repeats = abs(flow.wrap(earlier - first) / segments.scale).max(1) < 1e3 * noise * length / laps
    if repeats.any():
        return _converge(segments, first, u[-2] / laps[np.argmax(repeats)])
    stability = str(stability_of(sample.multipliers, segments.tol))
    points = segments.points(u, segments.resolution(u))
    return Cycle(flow, points, stability, float(u[-2]), sample.multipliers)
