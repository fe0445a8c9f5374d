"""The stable and unstable manifolds of an equilibrium, a cycle, or an orbit of a map."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline
from scipy.linalg import expm, schur

from taming.algebra.graph import Term, sqrt
from taming.analysis.orbits.flows.cycles import Cycle
from taming.analysis.orbits.flows.equilibria import Equilibrium
from taming.analysis.orbits.flows.field import Field
from taming.analysis.orbits.levels import Level
from taming.analysis.orbits.search import Orbit, Solution
from taming.analysis.orbits.shooting import MOST_STEPS, Shooting, state_scale
from taming.analysis.orbits.stability import STABLE, UNSTABLE
from taming.errors import InputError
from taming.plotting.display import as_png, axes_or_new
from taming.support.arguments import Array, positive, whole_number
from taming.support.memory import require_memory
from taming.systems.builders.robot_flow import RobotFlow
from taming.systems.formula import Parameters
from taming.systems.integration import integrate
from taming.systems.iteration import linearize
from taming.systems.system import Event, Flow, Map, Phase

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Step: TypeAlias = Callable[[Array, Array], Array]
"""Takes states (m, n) one period on or back, given a guess of the result. NaN after a failure."""

Curves: TypeAlias = tuple[list[Array], str]
"""The curves of one manifold, and a remark if they are not all of it."""

_TOL = 1e-12
_OFFSET = 1e-5  # A manifold starts this share of the scale away, along its tangent space.
_NEUTRAL = 1e-7
_MOST_PERIODS = 2000


@dataclass(frozen=True, eq=False)
class Manifolds:
    """Curves of states, each (m, n), that start beside `orbit` and lead away from it.

    Attributes:
        stable: The states that approach the orbit as time goes on.
        unstable: Those that approach it backward in time.
        note: Why a manifold that exists has no curves, or why they are cut short.
    """

    orbit: Solution
    stable: list[Array] = field(repr=False)
    unstable: list[Array] = field(repr=False)
    note: str

    def plot(
        self, ax: "Axes | None" = None, *, x: str | None = None, y: str | None = None
    ) -> "Axes":
        """Draw both and the orbit in the plane of two states, and return the axes."""
        from taming.analysis.orbits.diagrams import plot_manifolds

        curves = {STABLE: self.stable, UNSTABLE: self.unstable}
        ax, (x, y) = plot_manifolds(axes_or_new(ax), self.orbit.system, (x, y), curves)
        return self.orbit.plot(ax, x=x, y=y)

    def _repr_png_(self) -> bytes:
        return as_png(self)


def manifolds(
    orbit: Solution, length: float | None = None, *, spacing: float | None = None, count: int = 24
) -> Manifolds:
    """Return the stable and the unstable manifold of an equilibrium, a cycle, or a map's orbit.

    A manifold of one dimension is two curves, one to each side; for a map, from each of the orbit's
    points. In a flow, a larger one is `count` trajectories that lie in it. A curve ends early where
    it arrives at an equilibrium or a fixed point, or where the system fails or jumps.

    Args:
        orbit: From `equilibria`, `find_cycle` or `fixed_points`.
        length: That of each curve, in the states' own units. By default ten times the largest
            state, or ten; for a cycle, the laps that a curve needs to get away are added.
        spacing: The greatest distance between neighbouring points. By default length / 2000.
        count: How many trajectories stand for a surface.
    """
    if not isinstance(orbit, Equilibrium | Cycle | Orbit):
        raise InputError(
            f"manifolds takes one equilibrium, cycle or orbit, not a {type(orbit).__name__}. "
            "Take one from the list that equilibria or fixed_points returns."
        )
    size = float(state_scale(orbit.system, abs(orbit.points).max(0)).max())
    count, offset = whole_number(count, "count", 2), _OFFSET * size
    curves, notes = {}, []
    for name, sense in (STABLE, -1), (UNSTABLE, 1):
        reach = 10 * size + _laps(orbit, sense) if length is None else positive(length, "length")
        gap = reach / 2000 if spacing is None else positive(spacing, "spacing")
        room = reach / gap * orbit.state.size * max(count, 2 * len(orbit.points))
        require_memory(room, "These curves", "Shorten them, or widen their spacing.")
        if isinstance(orbit, Orbit):
            curves[name], remark = _of_map(orbit, sense, offset, reach, gap)
        elif sense < 0 and isinstance(orbit.system, RobotFlow) and orbit.system.robot.loops:
            curves[name], remark = [], "is not computed, since the errors of loops decay too"
        else:
            if isinstance(orbit, Equilibrium):
                starts = orbit.state + _around(orbit, sense, count, offset, reach / 4)
            else:
                starts = _along(orbit, sense, count, offset)
            curves[name], remark = _trajectories(orbit, starts, sense, reach, gap)
        notes += [f"The {name} manifold {remark}."] if remark else []
    return Manifolds(orbit, curves[STABLE], curves[UNSTABLE], " ".join(notes))


def _laps(orbit: Solution, sense: int) -> float:
    """Return how far a trajectory runs beside a cycle before it is well away."""
    if not isinstance(orbit, Cycle):
        return 0.0
    growth = (sense * np.log(abs(orbit.multipliers) + 1e-300)).max()
    lap = np.linalg.norm(orbit.system.wrap(np.diff(orbit.points, axis=0)), axis=1).sum()
    return float(lap * min(-np.log(_OFFSET) / growth, 200)) if growth > _NEUTRAL else 0.0


def _directions(basis: Array, count: int) -> Array:
    """Return unit vectors spread over the span of the columns, which are orthonormal."""
    dimension = basis.shape[1]
    if dimension < 2:
        return np.vstack([basis.T, -basis.T])
    angles = 2 * np.pi * np.arange(count) / count
    mix = np.column_stack([np.cos(angles), np.sin(angles)])
    if dimension > 2:
        mix = np.random.default_rng(0).normal(size=(count, dimension))
    return (mix / np.linalg.norm(mix, axis=1, keepdims=True)) @ basis.T  # type: ignore[no-any-return]


def _around(point: Equilibrium, sense: int, count: int, offset: float, radius: float) -> Array:
    """Return deviations of the size `offset` that grow in this sense of time.

    From an even ring, all would turn into the fastest direction. So the ring is laid at `radius`,
    and the linearization takes it back to the equilibrium.
    """
    matrix = sense * Field(point.system, point.system.rate)(point.state)[1]
    least = 1e-12 * abs(point.eigenvalues).max()
    triangle, basis, n = schur(matrix, sort=lambda a, b: a > least + _NEUTRAL * abs(b))
    if not n:
        return np.empty((0, len(matrix)))
    rates = np.linalg.eigvals(triangle[:n, :n]).real
    ways = radius * _directions(np.eye(n), count)
    if rates.max() > 1.01 * rates.min():
        back = expm(-0.2 / rates.min() * triangle[:n, :n])
        while (far := np.linalg.norm(ways, axis=1) > offset).any():
            ways[far] = ways[far] @ back.T
        ways[~ways.any(1)] = _directions(np.eye(n), count)[~ways.any(1)]
    ways /= abs(ways).max(1, keepdims=True)
    return offset * ways / np.linalg.norm(ways, axis=1, keepdims=True) @ basis[:, :n].T  # type: ignore[no-any-return]


def _along(cycle: Cycle, sense: int, count: int, offset: float) -> Array:
    """Return starts all round the cycle, each `offset` away in a direction that grows.

    The growing directions are those that the flow's derivative draws all others towards.
    """
    flow, n = cycle.system, len(cycle.state)
    dimension = int((sense * np.log(abs(cycle.multipliers) + 1e-300) > _NEUTRAL).sum())
    if not dimension:
        return np.empty((0, n))
    points = cycle.points[::sense]
    interval = {"time between points": cycle.period / len(points)}
    phase = Phase(
        lambda t, y, p: [p["sense"] * x for x in flow.rate(t, y, p)],
        lambda t, y, p: p["time between points"],
    )
    step = Map(flow.states, phase, parameters=flow.parameters | interval | {"sense": sense})
    factors = linearize(step, points, tol=_TOL).jacobian
    monodromy = np.eye(n)
    for factor in factors:
        monodromy = factor @ monodromy
    sizes = np.sort(abs(np.linalg.eigvals(monodromy)))[::-1]
    edge = np.sqrt(sizes[dimension - 1] * max(1.0, sizes[dimension]))
    basis = schur(monodromy, sort=lambda a, b: np.hypot(a, b) > edge)[1][:, :dimension]
    ways, rows = _directions(basis, count), []
    for factor in factors:
        rows.append(ways)
        ways = ways @ factor.T
        ways /= np.linalg.norm(ways, axis=1, keepdims=True)
    places = len(points) * np.arange(count) // count
    return points[places] + offset * np.array(rows)[places, np.arange(count) % len(ways)]


def _trajectories(
    orbit: Equilibrium | Cycle, starts: Array, sense: int, length: float, gap: float
) -> Curves:
    """Follow the flow at unit speed, so that time is the length of the curve."""
    if not len(starts):
        return [], ""
    flow = orbit.system

    def speed(t: Term, y: Sequence[Term], p: Parameters) -> Term:
        return sqrt(sum(x * x for x in flow.rate(t, y, p)))

    def rate(t: Term, y: Sequence[Term], p: Parameters) -> list[Term]:
        return [p["sense of time"] * x / speed(t, y, p) for x in flow.rate(t, y, p)]

    share = 0.1 if isinstance(orbit, Equilibrium) else 0.1 * _OFFSET
    slowest = share * np.linalg.norm(Field(flow, flow.rate)(starts)[0], axis=1).min()
    parameters = flow.parameters | {"sense of time": sense, "least speed": slowest}
    unit = Flow(flow.states, rate, parameters=parameters, angles=flow.angles)
    stop = {"arrived": Event(lambda t, y, p: speed(t, y, p) - p["least speed"], -1)}
    places = np.linspace(0, length, int(np.ceil(length / gap)) + 1)
    run = integrate(unit, starts, places, stop=stop, tol=_TOL, max_steps=MOST_STEPS)
    rows = zip(run.states, run.final, run.report.t, strict=True)
    failures = sorted(set(run.report.reason.tolist()) - {"completed", "arrived"})
    remark = f"is cut short ({', '.join(failures)})" if failures else ""
    return [np.vstack([curve[places < end], last]) for curve, last, end in rows], remark


def _of_map(orbit: Orbit, sense: int, offset: float, length: float, gap: float) -> Curves:
    """Return the curves from each of the orbit's points."""
    shooting, curves = Shooting(orbit.system, orbit.period, _TOL), list[Array]()
    remark = ""
    for point in orbit.points:
        values, vectors = np.linalg.eig(shooting(point).jacobian)
        # A return map has a multiplier of zero, for the direction that leaves its section.
        growth = np.where(abs(values) > 1e-11, abs(values) + 1e-300, 1.0) ** sense
        chosen = np.flatnonzero(growth > 1 + _NEUTRAL)
        if len(chosen) > 1:
            return [], f"has {len(chosen)} dimensions, and for a map only a curve is computed"
        if not len(chosen):
            crushed = sense < 0 and abs(values).min() <= 1e-11
            return [], "has no curve: its multiplier is zero, to rounding" if crushed else ""
        value, way = values[chosen[0]].real ** sense, vectors[:, chosen[0]].real
        step = (_forward if sense > 0 else _backward)(shooting, point)
        if value < 0:  # Each side is then its own image only after two periods.
            value, step = value**2, _twice(step, point, value)
        for side in way, -way:
            curve, broken = _grown(step, point, side * offset, value, length, gap)
            curves.append(curve)
            if broken:
                remark = "is cut short where the map fails, jumps, or has no inverse"
    return curves, remark


def _forward(shooting: Shooting, point: Array) -> Step:
    """An orbit may close only after whole turns of its angles. Those are taken off again."""
    turns = shooting.image(point) - point - shooting(point).residual
    return lambda x, guess: shooting.image(x) - turns


def _backward(shooting: Shooting, point: Array) -> Step:
    """Invert the map: a flow by running it backward, and any other by Newton's method."""
    system = shooting.system.free if isinstance(shooting.system, Level) else shooting.system
    shooting = Shooting(system, shooting.period, shooting.tol)
    phase, *others = system.stages
    if not others and isinstance(phase, Phase) and not phase.switches:
        reverse = Map(
            system.states, _reversed(phase), parameters=system.parameters, angles=system.angles
        )
        return _forward(Shooting(reverse, shooting.period, shooting.tol), point)
    size, forward = state_scale(system, point), _forward(shooting, point)

    def preimage(target: Array, guess: Array) -> Array:
        x, busy = guess.copy(), np.arange(len(guess))
        for _ in range(30):
            shot = shooting(x[busy])
            miss = forward(x[busy], x[busy]) - target[busy]
            x[busy[~shot.report.ok]] = np.nan
            going = (abs(miss) > 1e-11 * np.maximum(size, abs(target[busy]))).any(-1)
            if not len(busy := busy[going]):
                break
            inverse = np.linalg.pinv(shot.jacobian[going], 1e-12)
            x[busy] -= np.einsum("rij,rj->ri", inverse, miss[going])
        x[busy] = np.nan
        return x

    return preimage


def _reversed(phase: Phase) -> Phase:
    duration, until = phase.duration, phase.until
    assert callable(duration)

    def rate(t: Term, y: Sequence[Term], p: Parameters) -> list[Term]:
        return [-x for x in phase.rate(duration(0.0, (), p)[0] - t, y, p)]

    return Phase(rate, duration, until and replace(until, direction=-until.direction))


def _twice(step: Step, point: Array, value: float) -> Step:
    return lambda x, guess: step(step(x, point + value * (x - point)), guess)


def _grown(
    step: Step, point: Array, shift: Array, value: float, length: float, gap: float
) -> tuple[Array, bool]:
    """Return a stretch beside the orbit followed by each stretch's image, and if one broke off."""
    piece = point + np.outer(value ** np.linspace(-1, 0, 9), shift)
    pieces, least = [piece], 1e-3 * _chords(piece).sum()
    for _ in range(_MOST_PERIODS):
        length -= _chords(piece).sum()
        piece = _image(step, piece, value, length, gap)
        chords = _chords(piece)
        good = (chords <= gap) & (np.cumsum(chords) <= length)
        pieces.append(piece[1 : 1 + np.argmin(np.append(good, False))])
        if not good.all() or chords.sum() < least:
            break
    return np.vstack(pieces), not (good.all() or chords[np.argmin(good)] <= gap)


def _image(step: Step, source: Array, value: float, length: float, gap: float) -> Array:
    """Return the image of a line, resolved over its first `length`.

    Where the image has a wide gap or a sharp corner, a point is put between two of the line, on
    the spline through it. What error that leaves, the map contracts.
    """
    image = step(source, source[-1] + value * (source - source[0]))
    image[0] = source[-1]
    for _ in range(60):
        if not len(rough := _rough(source, image, length, gap)):
            break
        middles, ends = _middles(source, rough), image[rough + 1]
        guess = (image[rough] + np.where(np.isfinite(ends), ends, image[rough])) / 2
        source = np.insert(source, rough + 1, middles, 0)
        image = np.insert(image, rough + 1, step(middles, guess), 0)
        if failed := int(np.argmin(np.isfinite(image).all(1))):  # A nearer guess may do now.
            image[failed] = step(source[[failed]], image[[failed - 1]])[0]
    return image


def _rough(source: Array, image: Array, length: float, gap: float) -> NDArray[np.intp]:
    """Return the steps of `image` to halve: none past a failure, and none at rounding's scale."""
    chords, steps = _chords(image), np.diff(image, axis=0)
    with np.errstate(all="ignore"):
        corners = (steps[1:] * steps[:-1]).sum(1) < np.cos(0.1) * chords[1:] * chords[:-1]
    sharp = (np.append(corners, False) | np.append(False, corners)) & (chords > 1e-3 * gap)
    wanted = np.append(0, np.cumsum(chords[:-1])) < length  # False from a failure on.
    divisible = _chords(source) > 1e-13 * (1 + abs(source).max())
    return np.flatnonzero((sharp | ~(chords <= gap)) & wanted & divisible)


def _middles(line: Array, steps: NDArray[np.intp]) -> Array:
    """Return the middle of each of these steps, on the spline through the line."""
    places = np.append(0, np.cumsum(_chords(line)))
    distinct = np.append(True, np.diff(places) > 0)
    spline = CubicSpline(places[distinct], line[distinct])
    return spline((places[steps] + places[steps + 1]) / 2)  # type: ignore[no-any-return]


def _chords(line: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.linalg.norm(np.diff(line, axis=0), axis=1)  # type: ignore[no-any-return]
