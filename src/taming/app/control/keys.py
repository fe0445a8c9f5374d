"""The keys that set a robot up in a simulator. Any kind of scene that runs one builds on them."""

import math
import re
from typing import Annotated, Any, Literal, Self, TypeAlias, get_args

from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from taming.errors import suggestion
from taming.model.validation import Frozen


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300


def _typed_number(value: Any) -> Any:
    """Take .5 or 2. as a number, though TOML does not: after --set it arrives as text."""
    is_one = isinstance(value, str) and re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", value)
    return float(value) if is_one else value


def _per_joint(value: Any) -> Any:
    value = _typed_number(value)
    items = value.values() if isinstance(value, dict) else value
    if not (all(map(_is_number, items)) if isinstance(value, dict | list) else _is_number(value)):
        raise ValueError(
            "expected a finite number, a list like [1, 0.5], or a table of them by name, "
            f"but found {value!r:.60}"
        )
    return value


def _start(value: Any) -> Any:
    if isinstance(value, str) and value not in ("loaded", "home", "random"):
        raise ValueError(f'expected a pose, "loaded", "home" or "random", but found {value!r:.60}')
    return value if isinstance(value, str) else _per_joint(value)


def _limits(value: Any) -> Any:
    return math.inf if value in ("none", math.inf) else _per_joint(value)


def listed(value: Any) -> Any:
    """Let "a, b" stand for ["a", "b"], which is easier to type after --set."""
    if isinstance(value, str):
        return [word for part in value.split(",") if (word := part.strip())]
    return value


_TYPED = BeforeValidator(_typed_number)
Number: TypeAlias = Annotated[float, Field(strict=True), _TYPED]
Positive: TypeAlias = Annotated[float, Field(strict=True, gt=0), _TYPED]
NotNegative: TypeAlias = Annotated[float, Field(strict=True, ge=0), _TYPED]
Point: TypeAlias = tuple[Number, Number, Number]
PerJoint: TypeAlias = Annotated[Any, PlainValidator(_per_joint)]
Words: TypeAlias = Annotated[tuple[str, ...], BeforeValidator(listed)]
ORIGIN = (0.0, 0.0, 0.0)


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
        if (kind := str(table["type"])) not in kinds:
            raise ValueError(f"there is no type {kind!r}. {suggestion(kind, kinds)}")
        for key in table.keys() - (keys := kinds[kind].model_fields).keys():
            cure = suggestion(key, (other for other in keys if other != "type"))
            raise ValueError(f"the type {kind!r} has no key {key!r}. {cure}")
        return table

    return BeforeValidator(check)


class Mount(Keys):
    xyz: Point = ORIGIN
    rpy: Point = ORIGIN
    rpy_deg: Point | None = None


class Payload(Keys):
    """A mass at `com` in the frame of `link`, which is by default the tool."""

    mass: NotNegative
    link: str | None = None
    com: Point = ORIGIN
    inertia: tuple[Number, Number, Number, Number, Number, Number] = (0.0,) * 6


class Changes(Keys):
    """Edits of a robot. `mass_scale` is one factor, or a table of them by link."""

    payload: Payload | None = None
    mass_scale: PerJoint = None
    stated_friction: bool = False
    viscous: PerJoint = None
    coulomb: PerJoint = None
    rotor_inertia: PerJoint = None


class Simulated(Changes):
    """How the robot in the simulator differs from the controller's model."""

    robot: str | None = None


class NoiseKeys(Keys):
    q: PerJoint = 0.0
    q_deg: PerJoint = None
    qd: PerJoint = 0.0
    qd_deg: PerJoint = None
    torque: PerJoint = 0.0


class Setup(Keys):
    """A robot, its model's `[model]` edits, its `[simulated]` differences, and where it starts."""

    format: Literal[1] = 1
    description: str = ""
    robot: str = "ur5"
    bind: dict[str, Number] = Field(default_factory=dict)
    lock: Words = ()
    gravity: Point | None = None
    mount: Mount | None = None
    tool: str | None = None
    kinematics: str = "poe"
    dynamics: str = "newton_euler"
    model: Changes | None = None
    simulated: Simulated | None = None
    simulator: Words = ()
    dt: Positive = 1e-3
    control_dt: Positive | None = None
    torque_limits: Annotated[Any, PlainValidator(_limits)] = None
    q0: Annotated[Any, PlainValidator(_start)] = "loaded"
    q0_deg: PerJoint = None
    noise: NoiseKeys | None = None
    seed: int = Field(default=0, ge=0, lt=2**63)
