"""What predictive controllers share: when to plan, the record of it, and plans that fail."""

import math
import time
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TypeAlias

from numpy.typing import ArrayLike

from taming.control.loop.record import RunWarning
from taming.control.optimal.costs import NamedValues
from taming.control.optimal.inputs import Actuators
from taming.control.trajectories.trajectory import Setpoint
from taming.dynamics.plant import Plant
from taming.errors import DivergedError, InputError
from taming.ports.connector import JointState
from taming.support.arguments import Array, positive

Values: TypeAlias = Mapping[str, ArrayLike] | Callable[[float], Mapping[str, ArrayLike]] | None

EARLY = 1e-9  # [s] What rounding may take from a time.
NOT_SENSED = "the state is not finite. Check the sensors"


class Predictive(ABC):
    """A controller that plans once in each period. When time starts again, so does it.

    Attributes:
        planning_times: For each plan since the start, its time and how long it took [s].
    """

    def __init__(self, plant: Plant, horizon: float, period: float, p: Values) -> None:
        self.plant, self.dynamics, self.period = plant, plant.dynamics, positive(period, "period")
        self._steps = round(min(positive(horizon, "horizon") / plant.dt, 1e18))
        if not self._steps:
            raise InputError(
                f"A horizon of {horizon:g} s is no whole step of {plant.dt:g} s. Lengthen it."
            )
        if self.period > horizon:
            raise InputError(
                f"A plan of {horizon:g} s would end before the next, {period:g} s later. Lengthen "
                "the horizon, or shorten the period."
            )
        self._actuators, self._p = Actuators(plant), p
        self._values = NamedValues(p(0.0) if callable(p) else p)
        self.planning_times: list[tuple[float, float]] = []
        self._now = self._succeeded = math.inf

    def torque(self, state: JointState, goal: Setpoint) -> Array:
        """Plan if a period has passed, and return the plan's torque for the time `goal.t`.

        A plan that fails leaves the last one in force, with a warning.

        Raises:
            InputError: If the first plan fails.
            DivergedError: If plans have failed for a whole horizon, or a servo's state is not
                finite.
        """
        t, times = float(goal.t), self.planning_times
        if t < self._now or not times or t == times[0][0]:
            self._actuators.require_fit(state)
            self.planning_times = times = []
            self._restart(t, state)
        self._now = t
        if not times or t >= times[-1][0] + self.period - EARLY:
            began = time.perf_counter()
            if cause := self._plan(t, state):
                self._fail(t, cause)
            else:
                self._succeeded = t
            times.append((t, time.perf_counter() - began))
        return self.between_plans(state, goal)

    def between_plans(self, state: JointState, goal: Setpoint) -> Array:
        """Return the torque of the present plan, through the servo if there is one."""
        return self._actuators.torque(self._input(goal.t, state), state)

    def reset(self) -> None:
        """Start afresh at the next call, whatever its time. A new run does so by itself."""
        self._now = math.inf

    @abstractmethod
    def _restart(self, t: float, state: JointState) -> None:
        """Forget the plan."""

    @abstractmethod
    def _plan(self, t: float, state: JointState) -> str | None:
        """Make a plan, or keep the last one and return the cause."""

    @abstractmethod
    def _input(self, t: float, state: JointState) -> Array:
        """Return the present plan's input, which is finite."""

    def _values_at(self, t: float) -> Array:
        return self._values.flat(self._p(t) if callable(self._p) else self._p or {})

    def _fail(self, t: float, cause: str) -> None:
        """Say why a plan failed: with an error, unless an earlier plan holds."""
        message = f"The plan at t = {t:g} s failed: {cause}."
        if not self.planning_times:
            raise InputError(message)
        if t - self._succeeded >= self._steps * self.plant.dt - EARLY:
            raise DivergedError(
                f"{message} The last good plan, of t = {self._succeeded:g} s, ended."
            )
        if self._succeeded == self.planning_times[-1][0]:
            warnings.warn(f"{message} The last good plan goes on.", RunWarning, stacklevel=3)
