"""The runner's basin over touch-down angle and apex height, with zooms on its boundary."""

import itertools
import math
from typing import Literal

import numpy as np

from taming.analysis.basins.grid import basins
from taming.analysis.orbits.search import Orbit, fixed_points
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
from taming.systems.iteration import linearize
from taming.systems.system import Map

_TILT = 0.1  # Across a zoom on the hop, its bands rise by at most this share of the height.


class SlipBasins(SlipStudy, BasinMap):
    """The boundary is measured over every apex height, at `angle_deg`.

    Attributes:
        zoom_on: "gait", the default, is the unstable gait at the edge of the main basin. "hop" is
            the hop back and forth, which lies in the midst of the fractal.
    """

    kind: Literal["slip-basins"] = "slip-basins"
    angle_range_deg: AngleRange | None = None
    apex_range: PositiveRange | None = None
    zoom_on: Literal["gait", "hop"] | None = None

    def axes(self) -> tuple[str, str]:
        return "angle", "apex_height"

    def box_columns(self) -> list[str]:
        return ["angle_low", "angle_high", "apex_low", "apex_high"]

    def rows_per_pixel(self) -> int:
        """The bands are smooth along the angle, so the starts are better spent across them."""
        return math.gcd(self.resolution, 8) if self.zoom_on == "hop" else 1

    def sampling(self) -> Sampling:
        survey = self.survey()
        slip, (low, high) = survey.slip, survey.slip.bounds[0]
        details = {self.orbit_table: self.layout().orbits(fixed_points(slip))}
        hop, notes = _hop(slip, self.tol) if self.zoom_on == "hop" else None, survey.notes()
        if self.zoom_on == "hop" and hop is None and self.zooms and not notes:
            notes = [
                "This runner has no unstable hop back and forth, so the zooms are on its gait."
            ]
        angles = np.radians(self.angle_range_deg) if self.angle_range_deg else _angles(survey)
        whole = np.array([angles, self.apex_range or _heights(slip, angles)])
        views = self._views_of_hop(whole, hop) if hop else self._views_of_gait(whole, slip)
        line = slip.parameters["angle"], (low, high)
        return Sampling(slip, views, line, {}, details | tables.note_table(notes))

    def _views_of_hop(self, whole: Array, hop: Orbit) -> Array:
        """Return each view's box.

        A step stretches the heights around the hop by its multiplier, and turns them over. So two
        steps give the same pattern again; where that is too great a leap, a zoom is by one.
        """
        multiplier = abs(hop.multipliers[0])
        steps = math.ceil(math.log(ZOOM) / math.log(multiplier**2)) * 2 if multiplier < ZOOM else 1
        factor = round(multiplier**steps, 6)
        shift = linearize(hop.system, hop.state, wrt=["angle"]).sensitivity[0, 0]
        slope = float(f"{abs(shift / (1 - hop.multipliers[0])):.2g}")
        angle, height = hop.system.parameters["angle"], round(hop.state[0], 11)
        reach = self._busiest(hop.system, height, np.ptp(whole[1]) / ZOOM, factor)
        half = min(np.ptp(whole[0]) / ZOOM, _TILT * np.ptp(reach) / (slope + 1e-9)) / 2
        boxes = [whole]
        for _ in range(self.zooms):
            angles = np.clip([angle - half, angle + half], 1e-9, ANGLES[1])
            boxes.append(np.array([angles, height + reach]))
            if np.ptp(reach) > 1e-10 * factor * height:  # Smaller views would show only rounding.
                half, reach = half / factor, np.sort((-1) ** steps * reach / factor)
        return np.reshape(boxes, (-1, 4))

    def _busiest(self, slip: Map, height: float, most: float, factor: float) -> Array:
        """Return the range around `height`, less that, in which the most bands can be told apart.

        The pattern repeats by `factor`, so ranges from `most` down by that much hold all of it.
        """
        sizes = np.array([float(f"{x:.3g}") for x in np.geomspace(0.1 * most / factor, most, 48)])
        ranges = [
            (-below, above)
            for below, above in itertools.product(sizes, sizes)
            if most / factor <= max(below, above) <= min(8, factor) * min(below, above)
        ]
        distances = np.geomspace(sizes[0] / 100, most, 4000)
        offsets = np.append(-distances[::-1], distances)
        grid = {"apex_height": (height + offsets).round(14)}
        fates = basins(slip, grid, self.steps, tol=self.tol, threads=1).survives
        lows, highs = np.transpose(ranges)
        rows = np.linspace(lows, highs, 200)
        seen = fates[np.searchsorted(offsets[:-1], rows)]
        return np.array(ranges[np.argmax(np.diff(seen, axis=0).sum(0))])

    def _views_of_gait(self, whole: Array, slip: Slip) -> Array:
        """Return each view's box. Zooms close in on the unstable gait.

        A step stretches the heights around it by its multiplier, so the pattern repeats there.
        Each zoom is the power of that multiplier which is nearest to `ZOOM`.
        """
        gaits = [gait for gait in fixed_points(slip) if not gait.stable]
        gait = min(gaits, key=lambda x: (x.multipliers[0] < 0, abs(x.multipliers[0])), default=None)
        centre, factor = whole.mean(1), ZOOM
        if gait is not None:
            growth = math.log(abs(gait.multipliers[0])) + 1e-9
            centre = np.array([slip.parameters["angle"], round(gait.state[0], 9)])
            factor = round(math.exp(growth * max(1, round(math.log(ZOOM) / growth))), 6)
        boxes, half = [whole], np.diff(whole) / 2
        for _ in range(self.zooms):
            half = np.maximum(half / factor, 1e-9 * abs(centre[:, None]))
            boxes.append(centre[:, None] + half * [[-1, 1], [-0.6, 1.4]])  # Most lies above it.
            boxes[-1][0] = np.clip(boxes[-1][0], 1e-9, ANGLES[1])
        return np.reshape(boxes, (-1, 4))


def _hop(slip: Slip, tol: float) -> Orbit | None:
    """Return the unstable fixed point that takes off backward, if there is one."""
    forward = Slip(**slip.parameters, mirror=False)
    unstable = (x for x in fixed_points(slip, tol=tol) if x.stability == "unstable")
    return next((x for x in unstable if forward.reason(x.state[0]) == "backward take-off"), None)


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
