"""A scene's table `system`."""

import functools
import json
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from taming.errors import InputError, suggestion
from taming.model.robot import Robot
from taming.studies.keys.hybrid import TransitionKeys, from_modes
from taming.studies.keys.traced import from_data, to_data
from taming.support import user_code
from taming.support.keys import XacroArgs
from taming.support.validation import Frozen, context_of
from taming.systems.builders import symbolic
from taming.systems.builders.biped import from_biped
from taming.systems.builders.mechanics import Form
from taming.systems.builders.robots import from_robot
from taming.systems.catalog import classics, pendulums, walkers
from taming.systems.system import Flow, Map, System

NumberOrText = float | str

# Each way to give a system: its builder, and the other keys that go with it.
_MECHANICS = ("coordinates", "forces", "angles", "period")
_SOURCES: dict[str, tuple[Callable[..., Flow | Map], tuple[str, ...]]] = {
    "robot": (from_robot, ("damping", "torque", "period", "form")),
    "lagrangian": (symbolic.from_lagrangian, (*_MECHANICS, "positions", "form")),
    "hamiltonian": (symbolic.from_hamiltonian, _MECHANICS),
    "equations": (symbolic.from_equations, ("angles", "energy", "period")),
    "recurrence": (symbolic.from_recurrence, ("angles",)),
    "modes": (from_modes, ("transitions", "angles", "energy", "positions", "period")),
}
_BIPED = (from_biped, ("foot", "swap", "damping", "torque"))
_BUILT_IN: dict[str, tuple[Callable[..., Flow | Map], tuple[str, ...]]] = {
    "pendulum": (pendulums.pendulum, ("form",)),
    "driven-pendulum": (pendulums.driven_pendulum, ("form",)),
    "double-pendulum": (pendulums.double_pendulum, ("model", "form")),
    "n-link-pendulum": (pendulums.n_link_pendulum, ("links", "model", "form")),
    "lorenz": (classics.lorenz, ()),
    "henon": (classics.henon, ()),
    "logistic": (classics.logistic, ()),
    "simplest-walker": (walkers.simplest_walker, ()),
    "compass-gait": (walkers.compass_gait, ()),
    "spring-mass-walker": (walkers.spring_mass_walker, ()),
}
_RESERVED = {"run", "seq", "t"}


def _loaded(robot: Any, info: ValidationInfo) -> Any:
    load = context_of(info).load_robot
    arguments = info.data.get("xacro_args")
    return load(robot, xacro_args=arguments) if load and isinstance(robot, str) else robot


class SystemKeys(Frozen):
    """A system by `name`, as a `robot`, or as equations, with the keys that its builder takes.

    A name is that of a built-in system, or `module:name` for a user's function that returns one.
    A system that is given in place of the table becomes `traced`, and its `parameters`.
    """

    name: str | None = None
    source_digest: str | None = None
    xacro_args: XacroArgs | None = Field(default=None, exclude=True)  # The robot itself is stored.
    robot: Annotated[Robot | None, BeforeValidator(_loaded)] = None
    lagrangian: str | None = None
    hamiltonian: str | None = None
    equations: dict[str, NumberOrText] | None = None
    recurrence: dict[str, NumberOrText] | None = None
    traced: dict[str, Any] | None = None

    parameters: dict[str, float] = {}  # noqa: RUF012 (pydantic copies it)
    links: int | None = None
    model: Literal["simple", "compound"] | None = None
    form: Form | None = None
    damping: NumberOrText | list[NumberOrText] | None = None
    torque: dict[str, NumberOrText] | None = None
    coordinates: list[str] | None = None
    forces: list[NumberOrText] | None = None
    positions: list[list[NumberOrText]] | None = None
    angles: list[str] | None = None
    energy: str | None = None
    period: NumberOrText | None = None
    modes: dict[str, dict[str, NumberOrText]] | None = None
    transitions: list[TransitionKeys] | None = None
    foot: str | tuple[str, tuple[float, float, float]] | None = None
    swap: dict[str, NumberOrText] | None = None

    @model_validator(mode="before")
    @classmethod
    def _admit_objects(cls, keys: Any) -> Any:
        if isinstance(keys, System):
            return {"traced": to_data(keys), "parameters": keys.parameters}
        if callable(keys):
            raise InputError("this is a function. Give a table of keys, or a Flow or a Map")
        return {"robot": keys} if isinstance(keys, Robot) else keys

    @model_validator(mode="before")
    @classmethod
    def _admit_code(cls, keys: Any, info: ValidationInfo) -> Any:
        """Add the hash of a user's module, so that an edit of it makes a new study."""
        if not isinstance(keys, dict) or not user_code.names_code(keys.get("name")):
            return keys
        user_code.require_permission(keys["name"], context_of(info).allow_code)
        return keys | {"source_digest": user_code.source_digest(keys["name"])}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.xacro_args and not self.robot:
            raise InputError("xacro_args goes only with robot")
        if taken := _RESERVED & {*self.build().states, *self.parameters}:
            raise InputError(f"a scene keeps the name {min(taken)!r} for itself. Choose another")
        return self

    @property
    def title(self) -> str:
        """The system's name, or its robot's, or else a phrase that lists its states."""
        name = self.robot.name if self.robot else self.name
        return name or f"the system in {', '.join(self.build().states)}"

    def build(self) -> Flow | Map:
        return _build(self.model_dump_json())


@functools.lru_cache(maxsize=8)
def _build(text: str) -> Flow | Map:
    keys = {key: value for key, value in json.loads(text).items() if value is not None}
    parameters = keys.pop("parameters")
    sources = [key for key in keys if key in ("name", "traced", *_SOURCES)]
    if len(sources) != 1:
        raise InputError(f"give exactly one of name, {', '.join(_SOURCES)}")
    (source,) = sources
    value = keys.pop(source)
    if source == "traced":
        if keys:
            raise InputError(f"{min(keys)} does not go with a system that is already built")
        return from_data(value, parameters)
    if source == "name" and user_code.names_code(value):
        return _users_system(value, keys).with_parameters(**parameters)
    if source == "name" and (value := value.lower()) not in _BUILT_IN:
        raise InputError(f"no system is called {value!r}. {suggestion(value, _BUILT_IN)}")
    builder, allowed = _BUILT_IN[value] if source == "name" else _SOURCES[source]
    if source == "robot" and "foot" in keys:
        builder, allowed = _BIPED
    if unused := keys.keys() - set(allowed):
        raise InputError(f"{min(unused)} does not go with {value if source == 'name' else source}")
    if missing := {"links", "coordinates"}.intersection(allowed) - keys.keys():
        raise InputError(f"{min(missing)} is missing. Add it")
    if source == "name":
        return builder(**keys).with_parameters(**parameters)
    definition = Robot.model_validate(value) if source == "robot" else value
    return builder(definition, parameters=parameters, **keys)


def _users_system(reference: str, keys: dict[str, Any]) -> Flow | Map:
    if unused := keys.keys() - {"source_digest"}:
        raise InputError(f"{min(unused)} does not go with {reference}. Use parameters")
    system = user_code.call(reference)
    if not isinstance(system, Flow | Map):
        raise InputError(f"{reference} must return a Flow or a Map, but returned {system!r:.60}")
    return system
