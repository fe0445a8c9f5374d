"""The spring-loaded inverted pendulum (SLIP): a point mass that runs on a massless spring.

In flight the leg is held at a fixed angle to the ground. Flight is a parabola, so it is taken in
closed form. Stance is integrated, with no approximation, in units in which the mass, the leg's
length and gravity are one: so a tolerance means the same for a cockroach and for a horse.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import reduce
from typing import TYPE_CHECKING, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from taming.algebra.graph import Term, cos, sin, sqrt
from taming.compiler.lanes import smaller
from taming.errors import InputError, ModelError
from taming.plotting.display import as_png, axes_or_new
from taming.support.arguments import Array, positive, real_array, whole_number
from taming.support.memory import require_memory
from taming.support.tables import Tabular
from taming.systems.ensemble import Options, parameter_values
from taming.systems.formula import Parameters, StateFunction, observe
from taming.systems.integration import integrate
from taming.systems.iteration import Iterates, iterate
from taming.systems.system import Event, Flow, Jump, Map, Phase

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LONGEST_STANCE = 100.0  # [√(l/g)]
SPRING_UNITS = {"apex_height": "m", "leg_length": "m", "mass": "kg", "stiffness": "N/m"}
SPRING_UNITS |= {"angle": "rad", "energy": "J", "gravity": "m/s²"}


@dataclass(frozen=True)
class SlipMotion(Tabular):
    """Samples of a run. Each event has two: the last of one phase, and the first of the next.

    Attributes:
        t: The sample times [s].
        x, y, vx, vy: The position [m] and velocity [m/s] of the mass.
        foot_x, foot_y: The position of the foot [m].
        force_x, force_y: The ground reaction force [N].
        energy: Kinetic, gravitational and elastic [J].
        stance: Whether the foot is on the ground.
        step: Counted from 0. A step goes from apex to apex.
        apex_heights: The start, and the end of each completed step [m].
        reason: Why the run ended: "completed", or the failure.
    """

    t: Array
    x: Array
    y: Array
    vx: Array
    vy: Array
    foot_x: Array
    foot_y: Array
    force_x: Array
    force_y: Array
    energy: Array
    stance: NDArray[np.bool_]
    step: NDArray[np.int64]
    apex_heights: Array
    reason: str

    def columns(self) -> dict[str, np.ndarray]:
        """Return the samples as a table."""
        return {field.name: getattr(self, field.name) for field in fields(self)[:-2]}

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the path of the mass, and the leg in each stance, and return the axes."""
        from taming.systems.catalog.slip_plots import plot_motion

        length = np.hypot(self.x - self.foot_x, self.y - self.foot_y).max(initial=0)
        return plot_motion(axes_or_new(ax), self.columns(), length, self.reason)

    def _repr_png_(self) -> bytes:
        return as_png(self)


class Slip(Map):
    """The map from one apex height [m] to the next, at constant energy.

    A step fails with one of these reasons: "fall" (the mass meets the ground), "backward take-off",
    "downward take-off", "apex too low" (the leg no longer fits under the mass), or, for a start
    that the energy cannot reach, "apex too high".

    Args:
        mass: The body's mass [kg].
        leg_length: The rest length of the leg [m].
        stiffness: The stiffness of the leg [N/m].
        angle: The leg's angle to the ground at touch-down, with the foot ahead [rad].
        energy: m g y + m v² / 2 in flight, with y from the ground [J].
        gravity: The acceleration of free fall [m/s²].
        mirror: Whether a backward take-off is allowed. The leg is then set ahead in the new
            direction, and a hop back and forth can be a fixed point.
    """

    def __init__(
        self,
        *,
        mass: float,
        leg_length: float,
        stiffness: float,
        angle: float,
        energy: float,
        gravity: float = 9.81,
        mirror: bool = False,
    ) -> None:
        values = {"mass": mass, "leg_length": leg_length, "stiffness": stiffness}
        values |= {"angle": angle, "energy": energy, "gravity": gravity}
        super().__init__(["apex_height"], _TOUCH_DOWN, _STANCE, _rise(mirror), parameters=values)
        self.mirror = bool(mirror)
        self._range = self.formula(lambda t, y, p: _apex_range(p), "The range")
        self.positive, self.units = tuple(values), SPRING_UNITS
        self.check_values(self.parameters)

    @classmethod
    def dimensionless(
        cls, *, stiffness: float, angle: float, energy: float, mirror: bool = False
    ) -> Self:
        """Return the model for k l / (m g) and E / (m g l). Its heights are in leg lengths."""
        units = {"mass": 1.0, "leg_length": 1.0, "gravity": 1.0}
        slip = cls(stiffness=stiffness, angle=angle, energy=energy, mirror=mirror, **units)
        slip.units = {"angle": "rad"}
        return slip

    def check_values(self, values: Mapping[str, ArrayLike]) -> None:
        super().check_values(values)
        if np.greater(values["angle"], math.pi / 2).any():
            raise ModelError(
                "angle is measured from the ground, in radians, and is at most π/2, not "
                f"{np.nanmax(values['angle']):g}. For degrees, use math.radians."
            )

    @property
    def bounds(self) -> Array:
        """[[the touch-down height, E / (m g)]]: every apex lies between them [m]."""
        return self.apex_range().reshape(1, 2)

    def apex_range(self, **parameters: ArrayLike) -> Array:
        """Return `bounds` as (..., 2), for other parameters, which may be arrays."""
        table = np.stack(np.broadcast_arrays(*parameter_values(self, parameters).values()), -1)
        nothing = np.zeros((*table.shape[:-1], 1))
        return observe(self._range, list(self.parameters), nothing[..., 0], nothing, table)

    def step(self, apex_height: ArrayLike, **options: Unpack[Options]) -> Array:
        """Return the next apex height, or NaN after a failure.

        The heights may have any shape, and are broadcast against arrays in `parameters`.
        """
        run, shape = self._step(apex_height, options)
        return run.final.reshape(shape)[()]

    def reason(self, apex_height: ArrayLike, **options: Unpack[Options]) -> np.ndarray:
        """Return why the `step` from each height fails, or "completed"."""
        run, shape = self._step(apex_height, options)
        return run.report.reason.reshape(shape)[()]

    def run(self, apex_height: float, steps: int = 10, *, dt: float | None = None) -> SlipMotion:
        """Return the motion from an apex at x = 0, over `steps` steps or up to a failure.

        Samples are at most `dt` [s] apart, by default √(l/g) / 100, and include every event.
        """
        return _sample_motion(self, apex_height, steps, dt)

    def _step(self, apex_height: ArrayLike, options: Options) -> tuple[Iterates, tuple[int, ...]]:
        given: Mapping[str, ArrayLike] = options.get("parameters") or {}
        arrays = [real_array(x, name) for name, x in [("apex_height", apex_height), *given.items()]]
        try:
            shape = np.broadcast_shapes(*(array.shape for array in arrays))
        except ValueError:
            shapes = ", ".join(str(array.shape) for array in arrays)
            raise InputError(f"Heights and parameters do not broadcast: {shapes}.") from None
        heights, *values = (np.broadcast_to(array, shape).ravel() for array in arrays)
        flat: Options = {"parameters": dict(zip(given, values, strict=True))}
        return iterate(self, heights[:, None], **options | flat), shape


def _apex_range(p: Parameters) -> list[Term]:
    return [p["leg_length"] * sin(p["angle"]), p["energy"] / (p["mass"] * p["gravity"])]


def _heights(y: Sequence[Term], p: Parameters) -> tuple[Term, Term]:
    """Return the drop to touch-down and the kinetic energy as a height, both in leg lengths."""
    lowest, highest = _apex_range(p)
    return (y[0] - lowest) / p["leg_length"], (highest - y[0]) / p["leg_length"]


def _touch_down(t: Term, y: Sequence[Term], p: Parameters) -> list[Term]:
    drop, spare = _heights(y, p)
    return [-cos(p["angle"]), sin(p["angle"]), sqrt(2 * spare), -sqrt(2 * drop)]


def _stance(t: Term, state: Sequence[Term], p: Parameters) -> list[Term]:
    """The foot is at the origin, and the spring pushes with k (1 - r) along the leg."""
    x, y, vx, vy = state
    k = p["stiffness"] * p["leg_length"] / (p["mass"] * p["gravity"])
    push = k / sqrt(x * x + y * y) - k
    return [vx, vy, push * x, push * y - 1]


def _apex(t: Term, y: Sequence[Term], p: Parameters) -> Term:
    return p["leg_length"] * (y[1] + 0.5 * y[3] * y[3])


def _rise(mirror: bool) -> Jump:
    forward: dict[str, StateFunction] = (
        {} if mirror else {"backward take-off": lambda t, y, p: y[2]}
    )
    upward: dict[str, StateFunction] = {
        "downward take-off": lambda t, y, p: y[3],
        "apex too low": lambda t, y, p: _heights([_apex(t, y, p)], p)[0],
    }
    return Jump(_apex, requires=forward | upward)


def _physical(t: Term, y: Sequence[Term], p: Parameters) -> Term:
    """Positive for the values that the constructor takes. Continuation may step past them."""
    return reduce(smaller, [*p.values(), math.nextafter(math.pi / 2, 2) - p["angle"]])


_TOUCH_DOWN = Jump(
    _touch_down,
    requires={
        "invalid parameters": _physical,
        "apex too low": lambda t, y, p: _heights(y, p)[0],
        "apex too high": lambda t, y, p: _heights(y, p)[1],
    },
)
_STANCE = Phase(
    _stance,
    _LONGEST_STANCE,
    until=Event(lambda t, y, p: y[0] * y[0] + y[1] * y[1] - 1, +1),
    fails={"fall": Event(lambda t, y, p: y[1], -1)},
)


def _sample_motion(slip: Map, apex_height: float, steps: int, dt: float | None) -> SlipMotion:
    """Fill in the steps that the map takes, so that the two agree even where they are chaotic."""
    start, steps = real_array(apex_height, "apex_height").ravel(), whole_number(steps, "steps", 1)
    if start.size != 1:
        raise InputError("A run starts from one apex height. For many, use step or iterate.")
    runner = _MotionBuilder(slip, dt)
    orbit = iterate(slip, start, steps, keep=steps)
    survived, reason = int(orbit.report.t), str(orbit.report.reason)
    require_memory(100 * (survived + 1) / runner.dt, "These samples", "Raise dt, or lower steps.")
    heights = np.append(start, orbit.states[:survived, 0])
    for number, height in enumerate(heights[:steps] if orbit.report.steps else ()):
        runner.take_step(number, height, reason if number == survived else "completed")
    return runner.motion(heights, reason)


class _MotionBuilder:
    """Strings phases together, in the map's units: mass, leg length and gravity are one."""

    def __init__(self, slip: Map, dt: float | None) -> None:
        touch_down, stance, _ = slip.stages
        assert isinstance(touch_down, Jump) and isinstance(stance, Phase) and stance.until
        self._p = p = slip.parameters
        self._touch_down, self._stops = touch_down.function, {"off": stance.until, **stance.fails}
        self._flow = Flow(["x", "y", "vx", "vy"], stance.rate, parameters=p)
        self._limit = stance.duration(0.0, (), p) if callable(stance.duration) else stance.duration
        self._second = math.sqrt(p["leg_length"] / p["gravity"])
        self.dt = 0.01 if dt is None else positive(dt, "dt") / self._second
        self._t, self._x, self._heading = 0.0, 0.0, 1.0
        self._rows = [np.empty((9, 0))]

    def take_step(self, number: int, height: float, reason: str) -> None:
        landing = np.array(self._touch_down(0.0, [height], self._p))
        held = -landing[:2]
        self._fly(number, [height / self._p["leg_length"], landing[2], 0.0], -landing[3], held)
        _, y, vx, vy = take_off = self._stand(number, landing)
        if reason in ("completed", "apex too low"):
            if vx < 0:
                self._heading, take_off[0] = -self._heading, -take_off[0]
            self._fly(number, [y, abs(vx), vy], vy, -take_off[:2], swing_to=held)

    def motion(self, heights: Array, reason: str) -> SlipMotion:
        t, x, y, vx, vy, leg_x, leg_y, stance, step = np.hstack(self._rows)
        length, weight = self._p["leg_length"], self._p["mass"] * self._p["gravity"]
        r = np.sqrt(leg_x * leg_x + leg_y * leg_y)
        squeeze = stance * (1 - r) * length
        force = self._p["stiffness"] * squeeze
        energy = weight * length * (y + 0.5 * (vx * vx + vy * vy)) + 0.5 * force * squeeze
        speed = length / self._second
        mass = t * self._second, x * length, y * length, vx * speed, vy * speed
        foot = (x + leg_x) * length, (y + leg_y) * length, -force * leg_x / r, -force * leg_y / r
        return SlipMotion(*mass, *foot, energy, stance > 0, step.astype(np.int64), heights, reason)

    def _fly(
        self,
        number: int,
        start: list[float],
        time: float,
        leg: Array,
        swing_to: Array | None = None,
    ) -> None:
        """The leg has no mass, so how it swings forward while rising matters to pictures alone."""
        (y, vx, vy), t = start, self._times(time)
        share = t / time if swing_to is not None else 0 * t
        legs = leg[:, None] + np.outer((leg if swing_to is None else swing_to) - leg, share)
        legs /= np.sqrt((legs * legs).sum(0))
        self._add(number, t, [vx * t, y + (vy - 0.5 * t) * t, vx + 0 * t, vy - t, *legs], False)

    def _stand(self, number: int, landing: Array) -> Array:
        end = integrate(self._flow, landing, self._limit, stop=self._stops)
        t = self._times(float(end.report.t))
        x, y, vx, vy = integrate(self._flow, landing, t).states.T
        self._add(number, t, [x - x[0], y, vx, vy, -x, -y], True)
        return end.final.copy()

    def _times(self, duration: float) -> Array:
        return np.linspace(0, duration, math.ceil(duration / self.dt) + 1)

    def _add(self, number: int, t: Array, rows: list[Array], stance: bool) -> None:
        (x, y, vx, vy, leg_x, leg_y), s = rows, self._heading
        marks = np.full_like(t, stance), np.full_like(t, number)
        block = np.array([self._t + t, self._x + s * x, y, s * vx, vy, s * leg_x, leg_y, *marks])
        self._t, self._x = block[:2, -1]
        self._rows.append(block)
