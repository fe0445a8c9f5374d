"""Chooses the strategies by name, and caches the results of the bundled ones."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from taming.dynamics.formulation import Formulation
from taming.dynamics.strategies import DynamicsStrategy, Lagrangian, NewtonEuler
from taming.errors import InputError
from taming.kinematics.mechanism import KinematicsStrategy
from taming.kinematics.poe import PoEKinematics
from taming.model.robot import Robot
from taming.ports.cache import Cache
from taming.support.arguments import one_of

if TYPE_CHECKING:
    from taming.dynamics.closed_form.equations import Equations
    from taming.kinematics.dh.strategy import Calculator
    from taming.model.dh_table import DHTable


REVISION = 1  # Part of every cache key. Raise it when a cached result would come out otherwise.
_DYNAMICS: dict[str, DynamicsStrategy] = {"newton_euler": NewtonEuler(), "lagrangian": Lagrangian()}
_KINEMATICS = ("poe", "dh")


@dataclass(frozen=True)
class CachedCalculator:
    """A calculator of DH tables whose results are kept in a cache."""

    calculator: Calculator
    cache: Cache

    def table(self, robot: Robot) -> DHTable:
        from taming.model.dh_table import DHTable

        def derive() -> dict[str, Any]:
            return self.calculator.table(robot).model_dump(mode="json")

        key = f"{REVISION} {self.calculator!r} {robot.fingerprint}"
        return DHTable.model_validate(self.cache.fetch(key, derive))


def equations(formulation: Formulation, cache: Cache, max_terms: int | None) -> Equations:
    """Return the closed form. It is not cached if any part is a user's code, which may change."""
    from taming.dynamics.closed_form.coordinates import Coordinates
    from taming.dynamics.closed_form.derivation import MAX_TERMS, Derivation
    from taming.dynamics.closed_form.equations import Equations

    robot, pair = formulation.robot, (formulation.kinematics, formulation.dynamics)
    derivation = Derivation(formulation, Coordinates.of_joints(robot), max_terms or MAX_TERMS)
    bundled = [*(choose_kinematics(name, cache) for name in _KINEMATICS), *_DYNAMICS.values()]
    if formulation.forces or not all(strategy in bundled for strategy in pair):
        return Equations(derivation, lambda key, derive: derive())
    prefix = f"{REVISION} {[type(strategy).__name__ for strategy in pair]} {robot.fingerprint}"
    return Equations(derivation, lambda key, derive: cache.fetch(f"{prefix} {key}", derive))


def choose_kinematics(choice: str | KinematicsStrategy, cache: Cache) -> KinematicsStrategy:
    """Return the kinematics strategy of this name, or a user's own after checking its methods."""
    if not isinstance(choice, str):
        _require_methods(choice, "kinematics", KinematicsStrategy, _KINEMATICS)
        return choice
    if one_of(choice, _KINEMATICS, "kinematics strategy") == "poe":
        return PoEKinematics()
    from taming.kinematics.dh.calculator import DHCalculator
    from taming.kinematics.dh.strategy import DHKinematics

    return DHKinematics(CachedCalculator(DHCalculator(), cache))


def choose_dynamics(choice: str | DynamicsStrategy) -> DynamicsStrategy:
    """Return the dynamics strategy of this name, or a user's own after checking its methods."""
    if isinstance(choice, str):
        return _DYNAMICS[one_of(choice, _DYNAMICS, "dynamics strategy")]
    _require_methods(choice, "dynamics", DynamicsStrategy, _DYNAMICS)
    return choice


def _require_methods(choice: object, role: str, protocol: type, names: Iterable[str]) -> None:
    methods = [name for name in vars(protocol) if not name.startswith("_")]
    if isinstance(choice, type) or not all(hasattr(choice, name) for name in methods):
        raise InputError(
            f"{choice!r} is no {role} strategy. Give one of {', '.join(names)}, or an instance "
            f"with the methods {', '.join(methods)}."
        )
