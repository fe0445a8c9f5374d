"""The types of a scene's keys, and the base class of its tables."""

import re
from typing import Annotated, Any, Self, TypeAlias, get_args

from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from taming.errors import suggestion
from taming.support.validation import Frozen


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300


def _typed_number(value: Any) -> Any:
    """Take .5 or 2. as a number, though TOML does not: after --set it arrives as text."""
    is_one = isinstance(value, str) and re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", value)
    return float(value) if is_one else value


def check_per_joint(value: Any) -> Any:
    value = _typed_number(value)
    items = value.values() if isinstance(value, dict) else value
    if not (all(map(_is_number, items)) if isinstance(value, dict | list) else _is_number(value)):
        raise ValueError(
            "expected a finite number, a list like [1, 0.5], or a table of them by name, "
            f"but found {value!r:.60}"
        )
    return value


def listed(value: Any) -> Any:
    """Let "a, b" stand for ["a", "b"], which is easier to type after --set."""
    if isinstance(value, str):
        return [word for part in value.split(",") if (word := part.strip())]
    return value


def lower_case(value: Any) -> Any:
    """Let a choice, or a list of them, be written in any letter case."""
    if isinstance(value, list | tuple):
        return [lower_case(item) for item in value]
    return value.lower() if isinstance(value, str) else value


def _xacro_value(value: Any) -> Any:
    if not isinstance(value, str | int | float):
        raise ValueError(f"expected text, a number, true or false, but found {value!r:.60}")
    return value


ANY_CASE = BeforeValidator(lower_case)
_TYPED = BeforeValidator(_typed_number)
Number: TypeAlias = Annotated[float, Field(strict=True), _TYPED]
Positive: TypeAlias = Annotated[float, Field(strict=True, gt=0), _TYPED]
NotNegative: TypeAlias = Annotated[float, Field(strict=True, ge=0), _TYPED]
PointKey: TypeAlias = tuple[Number, Number, Number]
PerJointKey: TypeAlias = Annotated[Any, PlainValidator(check_per_joint)]
Words: TypeAlias = Annotated[tuple[str, ...], BeforeValidator(listed)]
XacroArgs: TypeAlias = dict[str, Annotated[Any, PlainValidator(_xacro_value)]]


class Keys(Frozen):
    """A table of a scene. A key that has a twin in degrees may be given only one way."""

    @model_validator(mode="after")
    def _one_unit(self) -> Self:
        for key in sorted(self.model_fields_set):
            if f"{key}_deg" in self.model_fields_set:
                raise ValueError(f"both {key} and {key}_deg are given. Keep one")
        return self


def by_type(union: Any) -> BeforeValidator:
    """Check a table whose key `type` chooses among `union`. That word alone stands for a table."""
    kinds = {get_args(x.model_fields["type"].annotation)[0]: x for x in get_args(union)}

    def check(value: Any) -> Any:
        table = {"type": value} if isinstance(value, str) else value
        if not isinstance(table, dict) or "type" not in table:
            raise ValueError(f"expected one table, whose key type is one of {', '.join(kinds)}")
        if (kind := str(table["type"]).lower()) not in kinds:
            raise ValueError(f"there is no type {table['type']!r}. {suggestion(kind, kinds)}")
        keys = kinds[kind].model_fields
        if unknown := table.keys() - keys.keys():
            key = min(unknown)
            cure = suggestion(key, (other for other in keys if other != "type"))
            raise ValueError(f"the type {kind!r} has no key {key!r}. {cure}")
        return table | {"type": kind}

    return BeforeValidator(check)
