"""Bounds on how a floating base moves: its speeds along its own heading, its height and tilt."""

import math
from collections.abc import Iterator
from typing import Annotated, Self, TypeAlias

import numpy as np
from pydantic import AfterValidator, model_validator

from taming.algebra.quaternions import to_rotation
from taming.control.loop.record import RunRecord
from taming.support.arguments import Array
from taming.support.keys import Keys, NotNegative, Number, Positive
from taming.support.outcome import Check

_SPAN = 1.0  # [s] Speeds are means over this long, which evens out the steps of a gait.


def _in_order(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError(f"expected [least, most], but found {list(bounds)}. Swap them")
    return bounds


_Range: TypeAlias = Annotated[tuple[Number, Number], AfterValidator(_in_order)]


class Travel(Keys):
    """Bounds from `start` to `stop` [s], which is by default the end of the run.

    Attributes:
        forward, leftward: On the speed [m/s] in each second, along and across the base's heading.
        turn_deg: On its rate of turning to the left in each second [°/s].
        height: On the z of its origin [m], at every sample.
        max_tilt_deg: On the angle between its z axis and the world's, likewise.
    """

    start: NotNegative = 0.0
    stop: Positive | None = None
    forward: _Range | None = None
    leftward: _Range | None = None
    turn_deg: _Range | None = None
    height: _Range | None = None
    max_tilt_deg: NotNegative | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.stop is not None and self.stop <= self.start:
            raise ValueError(f"stop is {self.stop:g} s. Give a time after start, or leave it out")
        if not self.model_dump(exclude={"start", "stop"}, exclude_none=True):
            raise ValueError("it bounds nothing. Give, for example, forward = [0.5, 0.7]")
        return self

    def findings(self, run: RunRecord) -> Iterator[tuple[str, str, Check]]:
        """Yield for each bound what the run did, what was wanted, and the check of that."""
        stop, slack = run.t[-1] if self.stop is None else self.stop, run.dt / 2
        rows = (self.start - slack <= run.t) & (run.t <= stop + slack)
        span = f"from {self.start:g} to {stop:g} s"
        if rows.sum() < 2 or run.t[-1] < stop - slack:
            yield f"The run has no samples {span}", "travel in that time", Check(0, least=1)
            return
        q = run.q[rows]
        forward, leftward, turn = base_speeds(run.t[rows], q)
        upright = np.clip(to_rotation(tuple(q[:, 3:7].T))[2][2], -1, 1)
        tilt = None if self.max_tilt_deg is None else (0.0, self.max_tilt_deg)
        for name, unit, values, bounds in (
            ("Forward speed in each second", " m/s", forward, self.forward),
            ("Leftward speed in each second", " m/s", leftward, self.leftward),
            ("Turning in each second", "°/s", np.degrees(turn), self.turn_deg),
            ("Height of the base", " m", q[:, 2], self.height),
            ("Tilt of the base", "°", np.degrees(np.arccos(upright)), tilt),
        ):
            if bounds:
                (low, high), least, most = bounds, values.min(), values.max()
                yield (
                    f"{name} {span}: {least:.3g} to {most:.3g}{unit}",
                    f"{low:g} to {high:g}{unit}",
                    Check(least if least < low else most, low, high),
                )


def base_speeds(t: Array, q: Array, span: float = _SPAN) -> Array:
    """Return a row each of forward, leftward and turning speeds, as means over spans of time."""
    R: Array = np.array(to_rotation(tuple(q[:, 3:7].T)))
    heading = np.unwrap(np.arctan2(R[1, 0], R[0, 0]))
    steps = np.diff(q[:, 0] + 1j * q[:, 1]) * np.exp(-0.5j * (heading[1:] + heading[:-1]))
    way = np.append(0, steps.cumsum())
    edges = np.linspace(t[0], t[-1], 1 + max(1, math.floor((t[-1] - t[0]) / span + 1e-9)))
    passed = np.array([np.interp(edges, t, x) for x in (way.real, way.imag, heading)])
    return np.diff(passed) / np.diff(edges)
