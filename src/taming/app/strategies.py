"""The strategies by name, and the cache around those that are ours.

Each is imported when it is chosen, which keeps the way to a first torque short.
"""

from __future__ import annotations

import pkgutil
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from taming.dynamics.strategy import DynamicsStrategy
from taming.dynamics.traces import Traces
from taming.errors import InputError, suggestion
from taming.kinematics.strategy import KinematicsStrategy
from taming.model.robot import Robot
from taming.ports.cache import Cache

if TYPE_CHECKING:
    from taming.dynamics.equations import Equations
    from taming.kinematics.dh import Calculator
    from taming.model.dh_table import DHTable

REVISION = 1  # Part of every cache key. Raise it when a cached result would come out otherwise.

_KINEMATICS = {"poe": "kinematics.poe:PoEKinematics", "dh": "kinematics.dh:DHKinematics"}
_DYNAMICS = {
    "newton_euler": "dynamics.newton_euler:NewtonEuler",
    "lagrangian": "dynamics.lagrangian:Lagrangian",
}


@dataclass(frozen=True)
class CachedCalculator:
    calculator: Calculator
    cache: Cache

    def table(self, robot: Robot) -> DHTable:
        from taming.model.dh_table import DHTable

        def derive() -> dict[str, Any]:
            return self.calculator.table(robot).model_dump(mode="json")

        key = f"{REVISION} {self.calculator!r} {robot.fingerprint}"
        return DHTable.model_validate(self.cache.fetch(key, derive))


def equations(traces: Traces, cache: Cache, max_terms: int | None) -> Equations:
    """Return the closed form. A user's own strategy may change at any time, so it is not cached."""
    from taming.dynamics.coordinates import Coordinates
    from taming.dynamics.derivation import MAX_TERMS, Derivation
    from taming.dynamics.equations import Equations

    robot, pair = traces.robot, (traces.kinematics, traces.dynamics)
    ours = [*(choose_kinematics(x, cache) for x in _KINEMATICS), *map(choose_dynamics, _DYNAMICS)]
    prefix = f"{REVISION} {[type(strategy).__name__ for strategy in pair]} {robot.fingerprint}"
    derivation = Derivation(robot, *pair, Coordinates.of_joints(robot), max_terms or MAX_TERMS)
    if not all(strategy in ours for strategy in pair):
        return Equations(derivation, lambda key, derive: derive())
    return Equations(derivation, lambda key, derive: cache.fetch(f"{prefix} {key}", derive))


def choose_kinematics(choice: str | KinematicsStrategy, cache: Cache) -> KinematicsStrategy:
    chosen: Any = _choose("kinematics", choice, _KINEMATICS, KinematicsStrategy)
    strategy: KinematicsStrategy = (
        type(chosen)(CachedCalculator(chosen.calculator, cache)) if choice == "dh" else chosen
    )
    return strategy


def choose_dynamics(choice: str | DynamicsStrategy) -> DynamicsStrategy:
    chosen: DynamicsStrategy = _choose("dynamics", choice, _DYNAMICS, DynamicsStrategy)
    return chosen


def _choose(role: str, choice: object, named: dict[str, str], protocol: type) -> Any:
    if isinstance(choice, str):
        if choice not in named:
            raise InputError(f"There is no {role} strategy {choice!r}. {suggestion(choice, named)}")
        return pkgutil.resolve_name(f"taming.{named[choice]}")()
    methods = [name for name in vars(protocol) if not name.startswith("_")]
    if isinstance(choice, type) or not all(hasattr(choice, name) for name in methods):
        raise InputError(
            f"{choice!r} is no {role} strategy. Give one of {', '.join(named)}, or an instance "
            f"with the methods {', '.join(methods)}."
        )
    return choice
