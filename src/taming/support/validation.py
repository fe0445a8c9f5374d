"""Immutable records, and plain messages for pydantic's validation errors."""

import enum
import re
from collections.abc import Callable, Generator, Iterator
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeVar, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo

from taming.errors import InputError, TamingError, suggestion

Validated = TypeVar("Validated", bound=BaseModel)


class Frozen(BaseModel):
    """A record that is complete once built, never changes, and admits no unknown key."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    # Keys that a validator turns into fields. Suggestions should know them too.
    other_keys: ClassVar[tuple[str, ...]] = ()

    def __iter__(self) -> Generator[tuple[str, Any], None, None]:
        """Yield the fields, and not the cached properties that pydantic would count among them."""
        return ((name, getattr(self, name)) for name in type(self).model_fields)

    def replace(self, **changes: Any) -> Self:
        """Return a validated copy with some fields changed."""
        return type(self)(**dict(self) | changes)


class Context(NamedTuple):
    """What the validators of a scene's keys may use from the application.

    Attributes:
        allow_code: Whether a key may name Python code, as `module:name`.
        load_robot: Reads the robot that a key names, given `xacro_args` as `taming.load` is.
    """

    allow_code: bool = False
    load_robot: Callable[..., Any] | None = None


def validate(
    model: type[Validated],
    data: Any,
    source: str,
    error: type[TamingError] = InputError,
    context: Context | None = None,
) -> Validated:
    """Build `model` from `data`, or raise `error` with the source, the key, a cause and a cure.

    A choice among fixed words may be written in any letter case.
    """
    try:
        return model.model_validate(_respelt(data, model), context=context)
    except ValidationError as failure:
        # A misspelt key also leaves the right one missing: the misspelling is the better message.
        problems = sorted(failure.errors(), key=lambda e: e["type"] != "extra_forbidden")
        raise error(f"{source}: {_explain(model, problems[0])}") from None


def context_of(info: ValidationInfo) -> Context:
    """Return the context that `validate` was given, or one that allows nothing."""
    return info.context if isinstance(info.context, Context) else Context()


def _respelt(value: Any, annotation: Any) -> Any:
    """Return `value` with each of the choices that `annotation` offers in its own letter case."""
    if isinstance(value, str):
        choices = {choice.lower(): choice for choice in _choices_in(annotation)}
        if not choices:
            return value
        return re.sub(r"[^,\s]+", lambda word: choices.get(word[0].lower(), word[0]), value)
    if type(value) is list:
        return [_respelt(item, annotation) for item in value]
    if type(value) is dict and get_origin(annotation) is dict:
        return {key: _respelt(item, get_args(annotation)[1]) for key, item in value.items()}
    # Among several models a key is ambiguous, and the union's own validator sees to it.
    if type(value) is dict and len(models := list(_models_in(annotation))) == 1:
        types = {x.alias or name: x.annotation for name, x in models[0].model_fields.items()}
        return {key: _respelt(item, types.get(key)) for key, item in value.items()}
    return value


def _choices_in(annotation: Any) -> Iterator[str]:
    if isinstance(annotation, enum.EnumType):
        yield from map(str, annotation)
    for argument in get_args(annotation):
        if get_origin(annotation) is Literal and isinstance(argument, str):
            yield argument
        yield from _choices_in(argument)


def _explain(model: type[BaseModel], problem: Any) -> str:
    path = problem["loc"]
    place = "".join(f"[{key + 1}]" if isinstance(key, int) else f".{key}" for key in path)[1:]
    if problem["type"] == "extra_forbidden":
        return f"unknown key {place!r}. {suggestion(str(path[-1]), _keys(model, path[:-1]))}"
    if problem["type"] == "missing":
        return f"{place} is missing. Add it."
    cause = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if problem["type"] != "value_error":
        cause = f"{cause[0].lower()}{cause[1:]}, but it is {repr(problem['input'])[:60]}"
    return f"{place}{': ' if place else ''}{cause}{'' if cause.endswith('?') else '.'}"


def _keys(model: type[BaseModel], path: tuple[int | str, ...]) -> list[str]:
    """Return the keys that are allowed at `path`."""
    models = [model]
    for key in path:
        fields = [m.model_fields[str(key)] for m in models if key in m.model_fields]
        models = [m for field in fields for m in _models_in(field.annotation)] or models
    keys = (field.alias or name for m in models for name, field in m.model_fields.items())
    return list(dict.fromkeys([*keys, *(k for m in models for k in getattr(m, "other_keys", ()))]))


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    for argument in get_args(annotation):
        yield from _models_in(argument)
    if isinstance(annotation, type) and not get_args(annotation):
        yield from [annotation] if issubclass(annotation, BaseModel) else []
