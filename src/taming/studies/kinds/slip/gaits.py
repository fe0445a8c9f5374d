"""The runner's gaits over its touch-down angle and its energy."""

import math
from typing import ClassVar, Literal

from taming.studies.kinds.maps.continuation import Continuation
from taming.studies.kinds.maps.subject import Span
from taming.studies.kinds.slip.runner import ANGLES_DEG, AngleRange, PositiveRange, SlipStudy


class SlipGaits(SlipStudy, Continuation):
    """Three runs: the angle varies at `energy`, the energy at `angle_deg`, and then both."""

    picture_stem: ClassVar[str] = "gaits"

    kind: Literal["slip-gaits"] = "slip-gaits"
    angle_range_deg: AngleRange = ANGLES_DEG
    energy_range: PositiveRange | None = None

    def spans(self) -> dict[str, Span]:
        low, high = map(math.radians, self.angle_range_deg)
        return {"angle": (low, high), "energy": self.energy_range or self.energies()}
