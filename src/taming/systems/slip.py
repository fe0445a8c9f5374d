"""The spring-loaded inverted pendulum (SLIP): a point mass that runs on a massless spring.

In flight the leg is held at a fixed angle to the ground. Flight is a parabola, so it is taken in
closed form. Stance is integrated, with no approximation, in units in which the mass, the leg's
length and gravity are one: so a tolerance means the same for a cockroach and for a horse.
"""

import math
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from taming.algebra.graph import Term, cos, sin, sqrt
from taming.compiler.arguments import Array, real_array
from taming.errors import InputError, ModelError
from taming.systems.ensemble import Options, parameter_values
from taming.systems.events import Event
from taming.systems.formula import Body, Parameters
from taming.systems.iteration import Iterates, iterate
from taming.systems.lanes import smaller
from taming.systems.observation import observe
from taming.systems.slip_motion import Motion, motion
from taming.systems.system import Jump, Map, Phase

_LONGEST_STANCE = 100.0  # [√(l/g)]


class Slip(Map):
    """The map from one apex height [m] to the next, at constant energy.

    A step fails with one of these reasons: "fall" (the mass meets the ground), "backward take-off",
    "downward take-off", "apex too low" (the leg no longer fits under the mass), or, for a start
    that the energy cannot reach, "apex too high".

    Args:
        mass: [kg]
        leg_length: At rest [m].
        stiffness: [N/m]
        angle: Between the leg and the ground at touch-down, with the foot ahead [rad].
        energy: m g y + m v² / 2 in flight, with y from the ground [J].
        gravity: [m/s²]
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
        self.positive = tuple(values)
        self.check_values(self.parameters)

    @classmethod
    def dimensionless(
        cls, *, stiffness: float, angle: float, energy: float, mirror: bool = False
    ) -> Self:
        """Return the model for k l / (m g) and E / (m g l). Its heights are in leg lengths."""
        units = {"mass": 1.0, "leg_length": 1.0, "gravity": 1.0}
        return cls(stiffness=stiffness, angle=angle, energy=energy, mirror=mirror, **units)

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

    def run(self, apex_height: float, steps: int = 10, *, dt: float | None = None) -> Motion:
        """Return the motion from an apex at x = 0, over `steps` steps or up to a failure.

        Samples are at most `dt` [s] apart, by default √(l/g) / 100, and include every event.
        """
        return motion(self, apex_height, steps, dt)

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
    """Return the drop to touch-down and the height that the speed is worth, in leg lengths."""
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
    forward: dict[str, Body] = {} if mirror else {"backward take-off": lambda t, y, p: y[2]}
    upward: dict[str, Body] = {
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
