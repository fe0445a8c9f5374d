"""What the studies of the spring-mass runner share: its keys, and where its gaits are stable."""

import itertools
import math
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, Field, PositiveFloat

from taming.analysis.branches import Branch
from taming.analysis.continuation import find_branches
from taming.analysis.orbits import fixed_points
from taming.app.studies.study import Study
from taming.systems.slip import Slip

Span = tuple[float, float]
Degrees = Annotated[float, Field(gt=0, le=90)]

# At 90° the gaits become a hop on the spot, where the apex map is singular.
ANGLES_DEG = (1.0, 89.9)
ANGLES = (math.radians(ANGLES_DEG[0]), math.radians(ANGLES_DEG[1]))


def _rising(span: Span) -> Span:
    if not span[0] < span[1]:
        raise ValueError(f"a range is [low, high], not {list(span)}")
    return span


AngleRange = Annotated[tuple[Degrees, Degrees], AfterValidator(_rising)]
PositiveRange = Annotated[tuple[PositiveFloat, PositiveFloat], AfterValidator(_rising)]


class SlipStudy(Study):
    """A runner. Without `angle_deg`, it takes the middle of the angles with a stable gait."""

    mass: PositiveFloat = 80.0
    leg_length: PositiveFloat = 1.0
    stiffness: PositiveFloat = 20e3
    gravity: PositiveFloat = 9.81
    energy: PositiveFloat = 1784.8
    angle_deg: Degrees | None = None
    mirror: bool = False

    def runner(self, angle_deg: float = 60.0) -> Slip:
        """Return the model. The angle given here counts only if the keys have none."""
        keys = self.model_dump(include={"mass", "leg_length", "stiffness", "gravity", "energy"})
        return Slip(**keys, angle=math.radians(self.angle_deg or angle_deg), mirror=self.mirror)

    def survey(self) -> "Survey":
        """Follow the gaits over every angle, at this energy."""
        branches = find_branches(self.runner(), "angle", ANGLES)
        window = max(_stable_spans(branches), key=lambda x: x[1] - x[0], default=None)
        if window:
            low, high = np.degrees(window)
            middle = round((low + high) / 2, decimals(high - low))
        else:
            middle = round(math.degrees(np.median(branches[0].values))) if branches else 60.0
        return Survey(self.runner(middle), branches, window)

    def energies(self) -> Span:
        """Return a range that holds this energy, and the lowest at which the model can run."""
        low, high = sorted([self.energy, self.mass * self.gravity * self.leg_length])
        return 0.05 * low, 2.5 * high

    def title(self, **shown: float) -> str:
        """Name the model, and those of its energy and angle [rad] that a picture holds fixed."""
        parts = [
            f"$m$ = {self.mass:g} kg",
            f"$l_0$ = {self.leg_length:g} m",
            f"$k$ = {self.stiffness / 1000:g} kN/m",
            *[f"$g$ = {self.gravity:g} m/s²"] * (self.gravity != 9.81),
            *(f"$E$ = {x:g} J" for name, x in shown.items() if name == "energy"),
            *(f"$α$ = {math.degrees(x):g}°" for name, x in shown.items() if name == "angle"),
            *["leg mirrored on backward hops"] * self.mirror,
        ]
        return ",  ".join(parts)

    def rule(self) -> dict[str, Any]:
        return {"rule": "mirror" if self.mirror else "forward"}


@dataclass(frozen=True)
class Survey:
    """The runner, its gaits over every angle, and the widest range of angles with a stable one."""

    slip: Slip
    branches: list[Branch]
    window: Span | None

    def notes(self) -> list[str]:
        """Say so if the runner has no stable gait at its own angle, and where it has one."""
        gaits = fixed_points(self.slip)
        if any(gait.stable for gait in gaits):
            return []
        angle = math.degrees(self.slip.parameters["angle"])
        lack = f"There is no {'stable ' * bool(gaits)}gait at {angle:g}°"
        if self.window is None:
            return [f"{lack}, and no angle has a stable one. Try another energy or stiffness."]
        low, high = np.degrees(self.window)
        return [f"{lack}. At this energy, a gait is stable from {low:.6g}° to {high:.6g}°."]


def decimals(width: float) -> int:
    """Return the decimals that resolve a width to 1% or better.

    What continuation finds may differ in its last bits between processors. It is rounded before
    any start depends on it, so that every worker has the same starts.
    """
    return 2 - math.floor(math.log10(max(width, 1e-12)))


def rounded(low: float, high: float) -> Span:
    digits = decimals(high - low)
    return round(float(low), digits), round(float(high), digits)


def _stable_spans(branches: list[Branch]) -> list[Span]:
    spans = []
    for branch in branches:
        rows = zip(abs(branch.multipliers[:, 0]) < 1 + 1e-6, branch.values, strict=True)
        for stable, group in itertools.groupby(rows, key=lambda row: row[0]):
            values = [float(value) for _, value in group]
            if stable and len(values) > 1:
                spans.append((min(values), max(values)))
    return spans
