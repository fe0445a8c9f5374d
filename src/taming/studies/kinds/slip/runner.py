"""The keys of the spring-mass runner, and the survey of its stable gaits."""

import itertools
import math
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import AfterValidator, Field, PositiveFloat

from taming.analysis.orbits.continuation import Branch, find_branches
from taming.analysis.orbits.search import fixed_points
from taming.plotting.captions import Captions
from taming.studies.kinds.maps.subject import MapStudy, Span, Subject, rising
from taming.studies.kinds.maps.tables import OrbitTables
from taming.systems.catalog.slip import Slip

Degrees = Annotated[float, Field(gt=0, le=90)]

# At 90° the gaits become a hop on the spot, where the apex map is singular.
ANGLES_DEG = (1.0, 89.9)
ANGLES = (math.radians(ANGLES_DEG[0]), math.radians(ANGLES_DEG[1]))


_CAPTIONS = Captions(
    labels={
        "angle": "touch-down angle $α$ [°]",
        "energy": "energy $E$ [J]",
        "apex_height": "apex height $y$ [m]",
    },
    degrees={"angle"},
    units={"angle": "°", "energy": " J"},
    orbit="gait",
    no_start="no such apex",
)

AngleRange = Annotated[tuple[Degrees, Degrees], AfterValidator(rising)]
PositiveRange = Annotated[tuple[PositiveFloat, PositiveFloat], AfterValidator(rising)]


class SlipStudy(MapStudy):
    """A runner. Without `angle_deg`, it takes the middle of the angles with a stable gait."""

    orbit_table: ClassVar[str] = "gaits"

    mass: PositiveFloat = 80.0
    leg_length: PositiveFloat = 1.0
    stiffness: PositiveFloat = 20e3
    gravity: PositiveFloat = 9.81
    energy: PositiveFloat = 1784.8
    angle_deg: Degrees | None = None
    mirror: bool = False

    def subject(self) -> Subject:
        survey = self.survey()
        return Subject(survey.slip, notes=survey.notes())

    def layout(self) -> OrbitTables:
        return OrbitTables(("energy", "angle"), ("apex_height",), degrees={"angle"})

    def captions(self) -> Captions:
        return _CAPTIONS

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

    def title(self, **fixed: float) -> str:
        parts = [
            f"$m$ = {self.mass:g} kg",
            f"$l_0$ = {self.leg_length:g} m",
            f"$k$ = {self.stiffness / 1000:g} kN/m",
        ]
        if self.gravity != 9.81:
            parts.append(f"$g$ = {self.gravity:g} m/s²")
        if "energy" in fixed:
            parts.append(f"$E$ = {fixed['energy']:g} J")
        if "angle" in fixed:
            parts.append(f"$α$ = {math.degrees(fixed['angle']):g}°")
        if self.mirror:
            parts.append("leg mirrored on backward hops")
        return ",  ".join(parts)

    def remarks(self) -> dict[str, Any]:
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
        lack = f"There is no {'stable gait' if gaits else 'gait'} at {angle:g}°"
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
