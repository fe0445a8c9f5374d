"""A scene's `[controller]` table of the type "trot"."""

import bisect
import itertools
import math
from typing import Literal, Self

from pydantic import Field, model_validator

from taming.control.controllers.joint_space import Controller
from taming.control.optimal.trot import Trot
from taming.dynamics.compiled import Dynamics
from taming.dynamics.plant import Servo
from taming.support.arguments import Array
from taming.support.keys import Keys, NotNegative, Number, PerJointKey, Positive, Words


class CommandKeys(Keys):
    """The speeds [m/s, °/s] that are wanted from `start` [s] until the next command."""

    start: NotNegative = 0.0
    forward: Number = 0.0
    leftward: Number = 0.0
    turn_deg: Number = 0.0


class TrotKeys(Keys):
    """A `Trot` around the pose at the start. It steps in place until the first command."""

    type: Literal["trot"]
    feet: Words
    commands: tuple[CommandKeys, ...] = ()
    cycle: Positive | None = None
    lift: NotNegative | None = None
    kp: PerJointKey = None
    kd: PerJointKey = None
    friction: NotNegative | None = None
    horizon: Positive | None = None
    period: Positive | None = None
    samples: int | None = Field(default=None, ge=1, strict=True)
    seed: int = Field(default=0, ge=0, strict=True)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if any(a.start >= b.start for a, b in itertools.pairwise(self.commands)):
            raise ValueError("each of commands must have a later start than the one before it")
        if (self.kp is None) != (self.kd is None):
            raise ValueError("give both kp and kd, or neither")
        return self

    def build(self, dynamics: Dynamics, q0: Array, tool: str) -> Controller:
        starts = [x.start for x in self.commands]
        speeds = [(x.forward, x.leftward, math.radians(x.turn_deg)) for x in self.commands]
        speeds.insert(0, (0.0, 0.0, 0.0))
        steps = self.model_dump(include={"cycle", "lift"}, exclude_none=True)
        gait = Trot(
            dynamics, self.feet, lambda t: speeds[bisect.bisect(starts, t)], stance=q0, **steps
        )
        planning = {"friction", "horizon", "period", "samples", "seed"}
        servo = None if self.kp is None else Servo(self.kp, self.kd)
        return gait.controller(servo, **self.model_dump(include=planning, exclude_none=True))
