"""The strategies by name, and the cache around those that are ours."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from taming.dynamics.lagrangian import Lagrangian
from taming.dynamics.newton_euler import NewtonEuler
from taming.dynamics.strategy import DynamicsStrategy
from taming.dynamics.traces import Traces
from taming.errors import InputError, suggestion
from taming.kinematics.dh import Calculator, DHKinematics
from taming.kinematics.dh_calculator import DHCalculator
from taming.kinematics.poe import PoEKinematics
from taming.kinematics.strategy import KinematicsStrategy
from taming.model.dh_table import DHTable
from taming.model.robot import Robot
from taming.ports.cache import Cache

if TYPE_CHECKING:
    from taming.dynamics.equations import Equations

_DYNAMICS = {"newton_euler": NewtonEuler(), "lagrangian": Lagrangian()}

REVISION = 1  # Part of every cache key. Raise it when a cached result would come out otherwise.


@dataclass(frozen=True)
class CachedCalculator:
    calculator: Calculator
    cache: Cache

    def table(self, robot: Robot) -> DHTable:
        def derive() -> dict[str, Any]:
            return self.calculator.table(robot).model_dump(mode="json")

        key = f"{REVISION} {self.calculator!r} {robot.fingerprint}"
        return DHTable.model_validate(self.cache.fetch(key, derive))


def equations(traces: Traces, cache: Cache, max_terms: int | None) -> "Equations":
    """Return the closed form. A user's own strategy may change at any time, so it is not cached."""
    from taming.dynamics.coordinates import Coordinates
    from taming.dynamics.derivation import MAX_TERMS, Derivation
    from taming.dynamics.equations import Equations

    robot, pair = traces.robot, (traces.kinematics, traces.dynamics)
    ours = pair[0] in _kinematics(cache).values() and pair[1] in _DYNAMICS.values()
    prefix = f"{REVISION} {[type(strategy).__name__ for strategy in pair]} {robot.fingerprint}"
    derivation = Derivation(robot, *pair, Coordinates.of_joints(robot), max_terms or MAX_TERMS)
    return Equations(
        derivation, lambda key, derive: cache.fetch(f"{prefix} {key}", derive) if ours else derive()
    )


def _kinematics(cache: Cache) -> dict[str, KinematicsStrategy]:
    return {"poe": PoEKinematics(), "dh": DHKinematics(CachedCalculator(DHCalculator(), cache))}


def choose_kinematics(choice: str | KinematicsStrategy, cache: Cache) -> KinematicsStrategy:
    chosen: KinematicsStrategy = _choose(
        "kinematics", choice, _kinematics(cache), KinematicsStrategy
    )
    return chosen


def choose_dynamics(choice: str | DynamicsStrategy) -> DynamicsStrategy:
    chosen: DynamicsStrategy = _choose("dynamics", choice, _DYNAMICS, DynamicsStrategy)
    return chosen


def _choose(role: str, choice: object, named: dict[str, Any], protocol: type) -> Any:
    if isinstance(choice, str):
        if choice not in named:
            raise InputError(f"There is no {role} strategy {choice!r}. {suggestion(choice, named)}")
        return named[choice]
    methods = [name for name in vars(protocol) if not name.startswith("_")]
    if isinstance(choice, type) or not all(hasattr(choice, name) for name in methods):
        raise InputError(
            f"{choice!r} is no {role} strategy. Give one of {', '.join(named)}, or an instance "
            f"with the methods {', '.join(methods)}."
        )
    return choice
