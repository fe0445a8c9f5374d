"""The equilibria of a flow, f(x) = 0, and their branches."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from taming.analysis.orbits.arclength import CurvePoint, Evaluation, SolutionCurve
from taming.analysis.orbits.bifurcations import HOPF, TORUS, crossing_start, with_bifurcations
from taming.analysis.orbits.branches import AnyBranch, Bifurcation, ends_of, span_around, start_of
from taming.analysis.orbits.flows.cycle_branches import cycles_from_hopf
from taming.analysis.orbits.flows.field import Field, require_autonomous
from taming.analysis.orbits.search import Found, Solution, fixed_points, lattice, ranges_in_words
from taming.analysis.orbits.shooting import state_bounds, state_scale
from taming.analysis.orbits.stability import Spectrum, largest_first, plain, verdict
from taming.errors import InputError
from taming.support.arguments import Array
from taming.systems.builders.robot_flow import RobotFlow
from taming.systems.formula import name_of
from taming.systems.system import Flow, Jump, Map

_DOUBT = 1e-7  # Where two equilibria meet, rounding leaves this share of the scale open.


@dataclass(frozen=True, eq=False)
class Equilibrium(Solution):
    """A state at which a flow rests.

    Attributes:
        eigenvalues: Those of the Jacobian [1/s], largest real part first.
    """

    system: Flow = field(repr=False)
    eigenvalues: Spectrum

    def _cells(self) -> dict[str, Any]:
        return super()._cells() | {"eigenvalues": self.eigenvalues}


@dataclass(frozen=True, eq=False)
class EquilibriumBifurcation(Bifurcation, Equilibrium):
    """An equilibrium at which an eigenvalue crosses the imaginary axis."""

    def other_branch(
        self, span: ArrayLike, tol: float, max_multiplier: float = np.inf
    ) -> AnyBranch[Any]:
        if self.kind == HOPF:
            return cycles_from_hopf(self.system, self.state, self.parameter, span, tol)
        rest = _Equilibria(self, self.parameter, span)
        start = crossing_start(rest.path, rest.origin, self._heading)
        return rest.branch(*rest.path.follow_both_ways(start))


@dataclass(frozen=True, eq=False)
class EquilibriumBranch(AnyBranch[EquilibriumBifurcation]):
    """The equilibria of a flow along one parameter.

    Attributes:
        eigenvalues: (m, n), largest real part first.
    """

    system: Flow = field(repr=False)
    eigenvalues: Spectrum = field(repr=False)

    @property
    def hopf_points(self) -> list[EquilibriumBifurcation]:
        return self._of_kind(HOPF)


def equilibria(
    flow: Flow, bounds: ArrayLike | None = None, *, seeds: int = 1024
) -> Found[Equilibrium]:
    """Return the equilibria within `bounds`, lowest first, with their eigenvalues.

    The search is that of `fixed_points`: with one state it is exhaustive, and with more, some may
    be missing if the count still grows with `seeds`.

    Args:
        flow: One that does not depend on time.
        bounds: (low, high) for each state. If all are angles, by default a whole turn.
        seeds: How many points the search starts from.
    """
    require_autonomous(flow, "equilibria")
    if isinstance(flow, RobotFlow) and flow.robot.space.quaternion_joints:
        raise InputError(
            f"equilibria cannot search the quaternions of {flow.robot.name!r}, whose length is no "
            "freedom. Put hinges in place of each ball or floating joint."
        )
    box, rate = state_bounds(flow, bounds), Field(flow, flow.rate)
    width, states = box[:, 1] - box[:, 0], list[Array]()
    for root in fixed_points(_euler_step(flow, rate, box), box, seeds=seeds):
        # An angle's range may hold the same equilibrium twice, a whole turn apart.
        gaps = flow.wrap(np.reshape(states, (-1, len(box))) - root.state)
        if not (abs(gaps) < 1e-9 * width).all(-1).any():
            states.append(root.state)
    if not states:
        return Found(note=f"No equilibrium has {ranges_in_words(flow, box)}.")
    eigenvalues, stability = _spectra(rate, np.array(states), width, {})
    rows = zip(states, stability.tolist(), eigenvalues, strict=True)
    found = [Equilibrium(flow, x[None], word, plain(values)) for x, word, values in rows]
    members = int((abs(eigenvalues).min(1) <= 1e-10 * abs(eigenvalues).max(1)).sum())
    family = f"{members} of these have an eigenvalue of zero: they are samples of a family."
    return Found(found, family if members > 2 else "")


def continue_equilibrium(point: Equilibrium, parameter: str, span: ArrayLike) -> EquilibriumBranch:
    """Follow an equilibrium both ways, for as long as `parameter` stays within `span`.

    Folds, branch points and Hopf points on the way are detected and refined. A branch that cannot
    go on is no error: its `ends` say where and why.
    """
    if not isinstance(point, Equilibrium):
        raise InputError(
            f"This follows one equilibrium, not a {type(point).__name__}. "
            "Take one from the list that equilibria returns."
        )
    rest = _Equilibria(point, name_of(parameter), span)
    cure = "Eliminate a state by what is conserved, or leave out one that no rate depends on."
    start = start_of(rest.path, rest.origin, "equilibrium", cure)
    return rest.branch(*rest.path.follow_both_ways(start))


def _euler_step(flow: Flow, rate: Field, box: Array) -> Map:
    """Return x + h f(x), whose fixed points are the equilibria.

    Each state has its own h, with which a typical step is as long as the box is wide.
    """
    speeds = abs(rate(lattice(box, 64))[0]).T
    typical = [np.median(x[ok]) if (ok := np.isfinite(x) & (x > 0)).any() else 1.0 for x in speeds]
    names = [f"step of {name}" for name in flow.states]
    sizes = dict(zip(names, (box[:, 1] - box[:, 0]) / typical, strict=True))
    step = Jump(
        lambda t, y, p: [x + p[h] * f for x, h, f in zip(y, names, flow.rate(t, y, p), strict=True)]
    )
    return Map(flow.states, step, parameters=flow.parameters | sizes)


def _spectra(
    rate: Field, states: Array, scale: Array, parameters: dict[str, Array], floor: Any = 0.0
) -> tuple[Spectrum, NDArray[np.str_]]:
    """Return the eigenvalues and the stability at each of `states`.

    A real part counts as zero if it is under `floor`, or if doubt about the state could explain it.
    """
    n = states.shape[-1]

    def eigenvalues(x: Array) -> Spectrum:
        values = np.linalg.eigvals(
            np.nan_to_num(rate(x, parameters)[1][..., :n], posinf=0, neginf=0)
        )
        return np.take_along_axis(values, np.argsort(-values.real, kind="stable"), -1)

    values = eigenvalues(states)
    doubt = abs(eigenvalues(states + _DOUBT * scale * np.cos(np.arange(n))).real - values.real)
    margin = doubt + 1e-10 * abs(values) + 1e-13 * abs(values).max(-1, keepdims=True) + floor
    return plain(values), verdict(values.real, margin)


class _Equilibria:
    """The equilibria, as a path in the state followed by the parameter.

    The path takes each eigenvalue λ for the multiplier exp(λ / (|λ| + r)), where r is a slow rate
    of the flow. That lies outside the unit circle exactly if λ grows, and is one if λ is zero.
    """

    def __init__(self, point: Equilibrium, name: str, span: ArrayLike) -> None:
        flow, n = point.system, len(point.state)
        low, high = span_around(flow, name, span)
        self._flow, self._name, self._rate = flow, name, Field(flow, flow.rate, [name])
        self.origin = np.append(point.state, flow.parameters[name])
        scale = np.append(state_scale(flow, point.state), high - low)
        limits = np.array([*[(-np.inf, np.inf)] * n, (low, high)])
        self.path = SolutionCurve(self._equations, scale, limits, flow.angle_indices)
        self._slow, self._row_sizes = self._typical(low, high)

    def _typical(self, low: float, high: float) -> tuple[float, Array]:
        """Return a slow rate over the span, and a large value of each state's rate.

        A row of the Jacobian may vanish at the equilibrium, so states beside it count for those.
        """
        state, scale, n = self.origin[:-1], self.path.scale, len(self.origin) - 1
        values = {self._name: np.append(np.linspace(low, high, 5), self.origin[-1])}
        shifts = 0.03 * scale[:n] * np.random.default_rng(0).uniform(-1, 1, (6, n))
        slopes = self._rate(np.array([state + 0 * shifts, state + shifts]), values)[1]
        slopes = np.nan_to_num(slopes, posinf=0, neginf=0)
        slow = abs(np.linalg.eigvals(slopes[0, ..., :n])).min(-1).max()
        rows = abs(slopes * scale).max((0, 1, 3))
        fast = (rows / scale[:n]).max() or 1.0
        return (slow if slow > 1e-12 * fast else fast), np.where(rows > 0, rows, 1.0)

    def branch(self, points: list[CurvePoint], first: str, last: str) -> EquilibriumBranch:
        flow, name, scale = self._flow, self._name, self.path.scale
        line = with_bifurcations(self.path, points, 1e-9)
        u = np.array([point.u for point in line])
        states, values = u[:, None, :-1], u[:, -1]
        floor = np.array([[1e-6 * self._slow * bool(point.kind)] for point in line])
        eigenvalues, stability = _spectra(self._rate, u[:, :-1], scale[:-1], {name: values}, floor)
        found = [
            EquilibriumBifurcation(
                system=flow.with_parameters(**{name: values[i]}),
                points=states[i],
                stability=str(stability[i]),
                eigenvalues=plain(eigenvalues[i]),
                kind=HOPF if point.kind == TORUS else point.kind,
                parameter=name,
                value=float(values[i]),
                _heading=point.tangent * scale,
            )
            for i, point in enumerate(line)
            if point.kind
        ]
        ends = ends_of([*flow.states, name], (first, last), u)
        return EquilibriumBranch(flow, name, values, states, stability, found, ends, eigenvalues)

    def _equations(self, u: Array) -> Evaluation | str:
        rate, slopes = self._rate(u[:-1], {self._name: u[-1]})
        if not math.isfinite(rate.sum() + slopes.sum()):
            return "the rate is not finite"
        values = np.linalg.eigvals(slopes[:, :-1])
        multipliers = largest_first(np.exp(values / (abs(values) + self._slow)))
        return Evaluation(rate / self._row_sizes, slopes / self._row_sizes[:, None], multipliers)
