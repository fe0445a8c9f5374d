"""The runner's basin over touch-down angle and apex height, with zooms on its unstable gait."""

import math
from typing import Literal

import numpy as np

from taming.analysis.basins.grid import basins
from taming.analysis.orbits.search import fixed_points
from taming.studies.kinds.maps import tables
from taming.studies.kinds.maps.basins import ZOOM, BasinMap, Sampling
from taming.studies.kinds.slip.runner import (
    ANGLES,
    AngleRange,
    PositiveRange,
    SlipStudy,
    Survey,
    rounded,
)
from taming.support.arguments import Array
from taming.systems.catalog.slip import Slip


class SlipBasins(SlipStudy, BasinMap):
    """The boundary is measured over every apex height, at `angle_deg`."""

    kind: Literal["slip-basins"] = "slip-basins"
    angle_range_deg: AngleRange | None = None
    apex_range: PositiveRange | None = None

    def axes(self) -> tuple[str, str]:
        return "angle", "apex_height"

    def box_columns(self) -> list[str]:
        return ["angle_low", "angle_high", "apex_low", "apex_high"]

    def sampling(self) -> Sampling:
        survey = self.survey()
        slip, (low, high) = survey.slip, survey.slip.bounds[0]
        details = {self.orbit_table: self.layout().orbits(fixed_points(slip))}
        details |= tables.note_table(survey.notes())
        return Sampling(
            slip, self._views(survey), (slip.parameters["angle"], (low, high)), {}, details
        )

    def _views(self, survey: Survey) -> Array:
        """Return each view's box. Zooms close in on the unstable gait.

        A step stretches the heights around it by its multiplier, so the pattern repeats there.
        Each zoom is the power of that multiplier which is nearest to `ZOOM`.
        """
        slip, angle = survey.slip, survey.slip.parameters["angle"]
        angles = np.radians(self.angle_range_deg) if self.angle_range_deg else _angles(survey)
        whole = np.array([angles, self.apex_range or _heights(slip, angles)])
        gaits = [gait for gait in fixed_points(slip) if not gait.stable]
        gait = min(gaits, key=lambda x: (x.multipliers[0] < 0, abs(x.multipliers[0])), default=None)
        centre, factor = whole.mean(1), ZOOM
        if gait is not None:
            growth = math.log(abs(gait.multipliers[0])) + 1e-9
            centre = np.array([angle, round(gait.state[0], 9)])
            factor = round(math.exp(growth * max(1, round(math.log(ZOOM) / growth))), 6)
        boxes, half = [whole], np.diff(whole) / 2
        for _ in range(self.zooms):
            half = np.maximum(half / factor, 1e-9 * abs(centre[:, None]))
            boxes.append(centre[:, None] + half * [[-1, 1], [-0.6, 1.4]])  # Most lies above it.
            boxes[-1][0] = np.clip(boxes[-1][0], 1e-9, ANGLES[1])
        return np.reshape(boxes, (-1, 4))


def _angles(survey: Survey) -> Array:
    """Return a range that holds the runner's angle and the stable ones, with a margin."""
    angle = survey.slip.parameters["angle"]
    ends = [angle, *(survey.window or (angle - 0.05, angle + 0.05))]
    margin = 0.5 * np.ptp(ends)
    return np.clip(rounded(min(ends) - margin, max(ends) + margin), *ANGLES)


def _heights(slip: Slip, angles: Array) -> tuple[float, float]:
    """Return the range from touch-down to the highest start that completes a step."""
    low, high = slip.apex_range(angle=angles[0])
    if low >= high:
        return rounded(high, 1.5 * low)
    heights = np.linspace(low, high, 1001)
    grid = {"apex_height": heights, "angle": np.linspace(angles[0], angles[1], 16)}
    good = heights[basins(slip, grid, 1, threads=1).survives.any(1)]
    return rounded(low, min(high, low + 1.05 * (good[-1] - low)) if len(good) else high)
