"""The spring-mass runner between its apexes: where it is, and how hard the ground pushes."""

import math
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from taming.compiler.arguments import Array, real_array
from taming.errors import InputError
from taming.systems.ensemble import span, whole
from taming.systems.integration import integrate
from taming.systems.iteration import iterate
from taming.systems.limits import require_memory
from taming.systems.system import Flow, Jump, Map, Phase


@dataclass(frozen=True)
class Motion:
    """Samples of a run. Each event has two: the last of one phase, and the first of the next.

    Attributes:
        t: [s]
        x, y, vx, vy: The mass [m, m/s].
        foot_x, foot_y: The foot [m].
        force_x, force_y: The ground's push on the foot [N].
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


def motion(slip: Map, apex_height: float, steps: int, dt: float | None) -> Motion:
    """Fill in the steps that the map takes, so that the two agree even where they are chaotic."""
    start, steps = real_array(apex_height, "apex_height").ravel(), whole(steps, "steps", 1)
    if start.size != 1:
        raise InputError("A run starts from one apex height. For many, use step or iterate.")
    runner = _Runner(slip, dt)
    orbit = iterate(slip, start, steps, keep=steps)
    survived, reason = int(orbit.report.t), str(orbit.report.reason)
    require_memory(100 * (survived + 1) / runner.dt, "These samples", "Raise dt, or lower steps.")
    heights = np.append(start, orbit.states[:survived, 0])
    for number, height in enumerate(heights[:steps] if orbit.report.steps else ()):
        runner.take_step(number, height, reason if number == survived else "completed")
    return runner.motion(heights, reason)


class _Runner:
    """Strings phases together, in the map's units: mass, leg length and gravity are one."""

    def __init__(self, slip: Map, dt: float | None) -> None:
        touch_down, stance, _ = slip.stages
        assert isinstance(touch_down, Jump) and isinstance(stance, Phase) and stance.until
        self._p = p = slip.parameters
        self._touch_down, self._stops = touch_down.function, {"off": stance.until, **stance.fails}
        self._flow = Flow(["x", "y", "vx", "vy"], stance.rate, parameters=p)
        self._limit = stance.duration(0.0, (), p) if callable(stance.duration) else stance.duration
        self._second = math.sqrt(p["leg_length"] / p["gravity"])
        self.dt = 0.01 if dt is None else span(dt, "dt") / self._second
        if not self.dt:
            raise InputError("dt must be positive.")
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

    def motion(self, heights: Array, reason: str) -> Motion:
        t, x, y, vx, vy, leg_x, leg_y, stance, step = np.hstack(self._rows)
        length, weight = self._p["leg_length"], self._p["mass"] * self._p["gravity"]
        r = np.sqrt(leg_x * leg_x + leg_y * leg_y)
        squeeze = stance * (1 - r) * length
        force = self._p["stiffness"] * squeeze
        energy = weight * length * (y + 0.5 * (vx * vx + vy * vy)) + 0.5 * force * squeeze
        speed = length / self._second
        mass = t * self._second, x * length, y * length, vx * speed, vy * speed
        foot = (x + leg_x) * length, (y + leg_y) * length, -force * leg_x / r, -force * leg_y / r
        return Motion(*mass, *foot, energy, stance > 0, step.astype(np.int64), heights, reason)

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
