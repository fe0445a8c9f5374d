"""The facade: one object from which a robot's equations, kernels and runs are reached."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from taming.adapters.cache import PickleCache
from taming.app.strategies import choose_dynamics, choose_kinematics, equations
from taming.dynamics.compiled import Dynamics
from taming.dynamics.strategy import DynamicsStrategy
from taming.dynamics.traces import Traces
from taming.errors import InputError
from taming.kinematics.strategy import KinematicsStrategy
from taming.model.robot import Robot
from taming.ports.cache import Cache

if TYPE_CHECKING:
    from taming.dynamics.equations import Equations


class WorkflowFacade:
    """A robot with a kinematics and a dynamics strategy.

    Args:
        kinematics: "poe", "dh", or your own `KinematicsStrategy`.
        dynamics: "newton_euler", "lagrangian", or your own `DynamicsStrategy`.
        cache: By default files in `TAMING_CACHE_DIR`, or else in the user's cache folder.
    """

    def __init__(
        self,
        robot: Robot,
        kinematics: str | KinematicsStrategy = "poe",
        dynamics: str | DynamicsStrategy = "newton_euler",
        *,
        cache: Cache | None = None,
    ) -> None:
        if not isinstance(robot, Robot):
            raise InputError(f"{robot!r} is not a Robot. Read one with taming.load first.")
        self.robot, self._cache = robot, cache or PickleCache()
        self._traces = Traces(
            robot, choose_kinematics(kinematics, self._cache), choose_dynamics(dynamics)
        )

    def equations(self, max_terms: int | None = None) -> Equations:
        """Return M, C and G in closed form.

        Raises:
            TooLargeError: Early, if one of them would pass `max_terms` (250,000) expanded terms.
        """
        return equations(self._traces, self._cache, max_terms)

    def compile(self) -> Dynamics:
        """Return the dynamics as native kernels."""
        return self._dynamics

    @cached_property
    def _dynamics(self) -> Dynamics:
        return Dynamics(self._traces)
