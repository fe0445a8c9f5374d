"""The runner's basin over apex height and angle, with zooms, and the dimension of its boundary."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from taming.analysis.basins import basin_entropy, basins
from taming.analysis.orbits import fixed_points
from taming.analysis.uncertainty import Uncertainty, along_line
from taming.app.studies.kinds import _slip_tables as tables
from taming.app.studies.kinds._slip import (
    ANGLES,
    AngleRange,
    PositiveRange,
    SlipStudy,
    Survey,
    rounded,
)
from taming.app.studies.stored import StoredStudy
from taming.compiler.arguments import Array
from taming.model.study import Tables
from taming.systems.iteration import iterate
from taming.systems.slip import Slip

_LINE = -1
_ZOOM = 5.0  # About this much each time: the nearest power of the multiplier.
_BOX = ("angle_low", "angle_high", "apex_low", "apex_high")


class SlipBasins(SlipStudy):
    """A run for each start. Its `view` is 0 for the whole basin, 1 and on for the zooms, and -1
    for the line of `samples` heights at `angle_deg`, on which the boundary is measured.
    """

    kind: Literal["slip-basins"] = "slip-basins"
    angle_range_deg: AngleRange | None = None
    apex_range: PositiveRange | None = None
    resolution: int = Field(default=400, ge=10, le=2000)
    zooms: int = Field(default=3, ge=0, le=8)
    samples: int = Field(default=100_000, ge=1000, le=10**7)
    steps: int = Field(default=50, ge=1, le=10**5)
    tol: float = Field(default=1e-10, ge=1e-15, le=1e-4)

    def run_count(self) -> int:
        return (1 + self.zooms) * self.resolution**2 + self.samples

    def chunk_size(self) -> int:
        return max(256, 1_000_000 // max(50, self.steps))

    def prepare(self) -> Callable[[range], Tables]:
        survey = self.survey()
        slip, boxes = survey.slip, self._views(survey)
        details = {"views": {"view": np.arange(len(boxes))} | dict(zip(_BOX, boxes.T, strict=True))}
        details |= tables.gait_table(fixed_points(slip)) | tables.note_table(survey.notes())

        def compute(runs: range) -> Tables:
            view, angle, height = self._starts(slip, boxes, np.arange(runs.start, runs.stop))
            at = {"angle": angle}
            run = iterate(slip, height[:, None], self.steps, parameters=at, tol=self.tol, threads=1)
            columns = {
                "view": view,
                "start_apex_height": height,
                "angle": angle,
                "energy": np.full(len(runs), self.energy),
                "status": run.report.status,
                "reason": run.report.reason,
                "steps_survived": run.report.t.astype(int),
                "steps": run.report.steps,
            }
            return {"runs": columns} | tables.owned_by(0, details, runs)

        return compute

    def _starts(self, slip: Slip, boxes: Array, runs: np.ndarray) -> tuple[Any, Array, Array]:
        """Return each run's view, angle and height: the middle of its pixel, or of its stretch."""
        side = self.resolution
        view, pixel = np.divmod(runs, side * side)
        left, right, bottom, top = boxes[np.minimum(view, self.zooms)].T
        angle = left + (right - left) * (pixel % side + 0.5) / side
        height = bottom + (top - bottom) * (pixel // side + 0.5) / side
        (low, high), place = slip.bounds[0], runs - len(boxes) * side * side
        on_line = place >= 0
        angle[on_line] = slip.parameters["angle"]
        height[on_line] = low + (high - low) * (place[on_line] + 0.5) / self.samples
        return np.where(on_line, _LINE, view), angle, height

    def _views(self, survey: Survey) -> Array:
        """Return each view's box. Zooms close in on the unstable gait.

        A step stretches the heights around it by its multiplier, so the pattern repeats there.
        """
        slip, angle = survey.slip, survey.slip.parameters["angle"]
        angles = np.radians(self.angle_range_deg) if self.angle_range_deg else _angles(survey)
        whole = np.array([angles, self.apex_range or _heights(slip, angles)])
        gaits = [gait for gait in fixed_points(slip) if not gait.stable]
        gait = min(gaits, key=lambda x: (x.multipliers[0] < 0, abs(x.multipliers[0])), default=None)
        centre, factor = whole.mean(1), _ZOOM
        if gait is not None:
            growth = math.log(abs(gait.multipliers[0])) + 1e-9
            centre = np.array([angle, round(gait.state[0], 9)])
            factor = round(math.exp(growth * max(1, round(math.log(_ZOOM) / growth))), 6)
        boxes, half = [whole], np.diff(whole) / 2
        for _ in range(self.zooms):
            half = np.maximum(half / factor, 1e-9 * abs(centre[:, None]))
            boxes.append(centre[:, None] + half * [[-1, 1], [-0.6, 1.4]])  # Most lies above it.
            boxes[-1][0] = np.clip(boxes[-1][0], 1e-9, ANGLES[1])
        return np.reshape(boxes, (-1, 4))

    def _grid(self, stored: StoredStudy, view: int) -> Array:
        """Return the steps survived, by height and then angle; NaN where no step can begin."""
        found = stored.select("runs", "steps_survived", "steps", view=view).numpy()
        survived = np.where(found["steps"] > 0, found["steps_survived"], np.nan)
        return survived if view == _LINE else survived.reshape(self.resolution, -1)

    def _fit(self, line: Array) -> Uncertainty:
        sizes = [10 ** (-k / 2) for k in range(4, 15) if 10 ** (k / 2) <= self.samples]
        return along_line(np.where(line == self.steps, 0, -1), sizes)

    def draw(self, stored: StoredStudy, folder: Path) -> None:
        from taming.adapters.plots.slip_basins import draw_basins, draw_uncertainty

        tables.export(stored, folder, "views", "gaits")
        stored.select("runs").export(folder / "runs.parquet")
        boxes = np.column_stack(list(stored.select("views", *_BOX).numpy().values()))
        grids = [self._grid(stored, view) for view in range(len(boxes))]
        draw_basins(folder / "basins.png", grids, boxes, self.steps, self.title(energy=self.energy))
        title = self.title(energy=self.energy, angle=self._angle(stored))
        draw_uncertainty(folder / "uncertainty.png", self._fit(self._grid(stored, _LINE)), title)

    def _angle(self, stored: StoredStudy) -> float:
        return float(stored.select("runs", "angle", view=_LINE).numpy(limit=1)["angle"][0])

    def summarise(self, stored: StoredStudy) -> dict[str, Any]:
        line, whole = self._grid(stored, _LINE), self._grid(stored, 0)
        fit, entropy = self._fit(line), basin_entropy(np.where(whole == self.steps, 0, -1))
        figures = {
            "angle_deg": round(math.degrees(self._angle(stored)), 12),
            "surviving_fraction": np.mean(line == self.steps),
            "uncertainty_exponent": fit.exponent,
            "uncertainty_error": fit.error,
            "r_squared": fit.r_squared,
            "boundary_dimension": fit.dimension if fit.fractal else 0 * fit.exponent,
            "basin_entropy": entropy.basin,
            "boundary_entropy": entropy.boundary,
        }
        verdict = {"fractal": fit.fractal, "fit": str(fit)}
        plain = {name: tables.number(value) for name, value in figures.items()}
        return self.rule() | plain | verdict | tables.note(stored)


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
