"""The keys that set a robot up in a simulator. Any kind of scene that runs one builds on them."""

import math
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from taming.model.validation import Frozen


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300


def _per_joint(value: Any) -> Any:
    items = value.values() if isinstance(value, dict) else value
    if not (all(map(_is_number, items)) if isinstance(value, dict | list) else _is_number(value)):
        raise ValueError(
            "expected a finite number, a list of them, or a table of them by name, "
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


Number: TypeAlias = Annotated[float, Field(strict=True)]
Positive: TypeAlias = Annotated[float, Field(strict=True, gt=0)]
NotNegative: TypeAlias = Annotated[float, Field(strict=True, ge=0)]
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
