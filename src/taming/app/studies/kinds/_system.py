"""A scene's table `system`."""

import functools
import json
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, model_validator

from taming.app.robots import load
from taming.errors import InputError, suggestion
from taming.model.robot import Robot
from taming.model.validation import Frozen
from taming.systems import classics, pendulums, symbolic
from taming.systems.mechanics import Form
from taming.systems.robots import from_robot
from taming.systems.system import Flow, Map

Expression = float | str

# Each way to give a system: its builder, and the other keys that go with it.
_MECHANICS = ("coordinates", "forces", "angles", "period")
_SOURCES: dict[str, tuple[Callable[..., Flow | Map], tuple[str, ...]]] = {
    "robot": (from_robot, ("damping", "torque", "period", "form")),
    "lagrangian": (symbolic.from_lagrangian, (*_MECHANICS, "positions", "form")),
    "hamiltonian": (symbolic.from_hamiltonian, _MECHANICS),
    "equations": (symbolic.from_equations, ("angles", "energy", "period")),
    "recurrence": (symbolic.from_recurrence, ("angles",)),
}
_BUILT_IN: dict[str, tuple[Callable[..., Flow | Map], tuple[str, ...]]] = {
    "pendulum": (pendulums.pendulum, ("form",)),
    "driven-pendulum": (pendulums.driven_pendulum, ("form",)),
    "double-pendulum": (pendulums.double_pendulum, ("model", "form")),
    "n-link-pendulum": (pendulums.n_link_pendulum, ("links", "model", "form")),
    "lorenz": (classics.lorenz, ()),
    "henon": (classics.henon, ()),
    "logistic": (classics.logistic, ()),
}
_RESERVED = {"run", "seq", "t"}


def _loaded(robot: Any) -> Any:
    return load(robot) if isinstance(robot, str) else robot


class SystemKeys(Frozen):
    """A built-in `name`, a `robot`, or equations; with the arguments of the matching function."""

    name: str | None = None
    robot: Annotated[Robot | None, BeforeValidator(_loaded)] = None
    lagrangian: str | None = None
    hamiltonian: str | None = None
    equations: dict[str, Expression] | None = None
    recurrence: dict[str, Expression] | None = None

    parameters: dict[str, float] = {}  # noqa: RUF012 (pydantic copies it)
    links: int | None = None
    model: Literal["simple", "compound"] | None = None
    form: Form | None = None
    damping: Expression | list[Expression] | None = None
    torque: dict[str, Expression] | None = None
    coordinates: list[str] | None = None
    forces: list[Expression] | None = None
    positions: list[list[Expression]] | None = None
    angles: list[str] | None = None
    energy: str | None = None
    period: Expression | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if taken := _RESERVED & {*self.build().states, *self.parameters}:
            raise InputError(f"a scene keeps the name {min(taken)!r} for itself. Choose another")
        return self

    def build(self) -> Flow | Map:
        return _build(self.model_dump_json())


@functools.lru_cache(maxsize=8)
def _build(text: str) -> Flow | Map:
    keys = {key: value for key, value in json.loads(text).items() if value is not None}
    parameters = keys.pop("parameters")
    sources = [key for key in keys if key in ("name", *_SOURCES)]
    if len(sources) != 1:
        raise InputError(f"give exactly one of name, {', '.join(_SOURCES)}")
    (source,) = sources
    value = keys.pop(source)
    if source == "name" and value not in _BUILT_IN:
        raise InputError(f"no system is called {value!r}. {suggestion(value, _BUILT_IN)}")
    builder, allowed = _BUILT_IN[value] if source == "name" else _SOURCES[source]
    for key in keys.keys() - set(allowed):
        raise InputError(f"{key} does not go with {value if source == 'name' else source}")
    for key in {"links", "coordinates"}.intersection(allowed) - keys.keys():
        raise InputError(f"{key} is missing. Add it")
    if source == "name":
        return builder(**keys).with_parameters(**parameters)
    definition = Robot.model_validate(value) if source == "robot" else value
    return builder(definition, parameters=parameters, **keys)
