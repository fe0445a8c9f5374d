"""The facade: one object from which a robot's equations, kernels and runs are reached."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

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
    from taming.app.control.run import Run
    from taming.control.controllers import Controller, Law
    from taming.dynamics.equations import Equations
    from taming.ports.connector import Connector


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

    def run(
        self,
        controller: Controller | Law,
        simulator: str | Connector | None = None,
        **settings: Any,
    ) -> Run:
        """Run a controller in "pybullet", "mujoco", "coppeliasim", "builtin" or an open connector.

        The settings, such as `duration`, `q0` and `target`, are those of `simulate`.
        """
        from taming.app.control.simulate import simulate

        return simulate(self.compile(), controller, simulator, **settings)

    def export(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        format: str | None = None,
        functions: Sequence[str] = (),
        link: str | None = None,
        convention: str = "standard",
    ) -> str:
        """Return the dynamics as code, or the robot as a file, and write that to `path` if given.

        Args:
            format: "c", "numpy", "urdf" or "dh". By default it follows the path's ending.
            functions: Methods of `Dynamics`. By default gravity, the two matrices, and inverse and
                forward dynamics. A robot's symbols become one more argument, `parameters`.
            link: Whose pose or Jacobian is meant.
            convention: A DH table's: "standard" or "modified".
        """
        from taming.app.exports import export

        return export(self._traces, path, format, functions, link, convention)

    @cached_property
    def _dynamics(self) -> Dynamics:
        return Dynamics(self._traces)
