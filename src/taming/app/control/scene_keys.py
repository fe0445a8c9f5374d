"""Every key of a control scene."""

import math
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from taming.app.control.keys import (
    ORIGIN,
    Keys,
    NotNegative,
    PerJoint,
    Point,
    Positive,
    Setup,
    listed,
)
from taming.app.control.laws import LawKeys
from taming.app.control.targets import Step, TargetKeys, Waypoints
from taming.app.control.verdict import Expect
from taming.app.simulators import SIMULATORS
from taming.control.disturbances import Push
from taming.errors import suggestion


class PushKeys(Keys):
    """A load on `link`, which is by default the tool. Without a `stop` it never lets go."""

    link: str | None = None
    force: Point = ORIGIN
    moment: Point = ORIGIN
    at: Point = ORIGIN
    start: NotNegative = 0.0
    stop: Positive | None = None

    def build(self, tool: str) -> Push:
        stop = self.stop or math.inf
        return Push(self.link or tool, self.force, self.moment, self.at, self.start, stop)


class ControlScene(Setup):
    """Each controller runs in each simulator. `expect_for` has other bounds for one of either."""

    kind: Literal["control"] = "control"
    duration: Positive | None = None
    sample_dt: Positive | None = None
    stop_speed: Positive | None = None
    qd0: PerJoint = None
    qd0_deg: PerJoint = None
    controller: LawKeys | None = None
    controllers: dict[str, LawKeys] = Field(default_factory=dict, max_length=16)
    target: TargetKeys | None = None
    push: Annotated[
        tuple[PushKeys, ...], BeforeValidator(lambda x: [x] if isinstance(x, dict) else x)
    ] = ()
    expect: Expect = Field(default_factory=Expect)
    expect_for: dict[str, Expect] = Field(default_factory=dict)
    pictures: Annotated[tuple[Literal["png", "gif", "mp4"], ...], BeforeValidator(listed)] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.controller is None) == (not self.controllers):
            raise ValueError(
                'give one table [controller], such as type = "gravity-compensation", '
                "or else several tables [controllers.NAME]"
            )
        names = [*self.laws, *SIMULATORS]
        for name in self.expect_for.keys() - set(names):
            cure = suggestion(name, names)
            raise ValueError(f"expect_for.{name} names no controller and no simulator. {cure}")
        if not self.push and any(x.deflection_mm for x in self._bounds):
            raise ValueError("deflection_mm is expected, but nothing pushes. Add a [[push]]")
        return self

    @property
    def laws(self) -> dict[str, LawKeys]:
        return {self.controller.type: self.controller} if self.controller else self.controllers

    @property
    def watches_tool(self) -> bool:
        """Whether any key gives a reason to record the tool's error."""
        in_space = self.target is not None and not isinstance(self.target, Step | Waypoints)
        bounded = any(x.max_tool_error_mm is not None for x in self._bounds)
        return bool(self.tool or self.push or in_space or bounded)

    def expected(self, controller: str, simulator: str) -> Expect:
        special = self.expect_for.get
        return self.expect.updated(special(controller)).updated(special(simulator))

    @property
    def _bounds(self) -> list[Expect]:
        return [self.expect, *self.expect_for.values()]
