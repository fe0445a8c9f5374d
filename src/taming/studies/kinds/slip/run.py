"""One run of the spring-mass model: its motion, its ground force and its return map."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field, PositiveFloat

from taming.analysis.basins.grid import basins
from taming.analysis.orbits.search import fixed_points
from taming.studies.kinds.maps import tables
from taming.studies.kinds.slip.runner import SlipStudy
from taming.studies.stored import StoredStudy
from taming.support.tables import Columns, Tables
from taming.support.validation import Frozen
from taming.systems.catalog.slip import Slip


class SlipRunPicture(Frozen):
    animation: Literal["gif", "mp4", "none"] = "gif"


class SlipRun(SlipStudy):
    """Without `apex_height`, it starts well above the gait, among the heights that last longest."""

    kind: Literal["slip-run"] = "slip-run"
    apex_height: PositiveFloat | None = None
    steps: int = Field(default=8, ge=1, le=1000)
    picture: SlipRunPicture = SlipRunPicture()

    def run_count(self) -> int:
        return 1

    def prepare(self) -> Callable[[range], Tables]:
        return self._compute

    def _compute(self, runs: range) -> Tables:
        survey = self.survey()
        slip = survey.slip
        start = self.apex_height or _lasting_start(slip)
        motion = slip.run(start, self.steps)
        heights, energy = motion.apex_heights, slip.parameters["energy"]
        row = {
            "start_apex_height": start,
            "energy": energy,
            "angle": slip.parameters["angle"],
            "status": "completed" if motion.reason == "completed" else "stopped",
            "reason": motion.reason,
            "steps_survived": len(heights) - 1,
            "energy_error": abs(motion.energy - energy).max(initial=0),
        }
        details = {
            "samples": motion.columns(),
            "apexes": {"step": np.arange(len(heights)), "apex_height": heights},
            "return_map": _return_map(slip),
        }
        details |= {"gaits": self.layout().orbits(fixed_points(slip))}
        details |= tables.note_table(survey.notes())
        return {"runs": {k: np.array([x]) for k, x in row.items()}} | tables.owned_by(
            0, details, runs
        )

    def draw(self, stored: StoredStudy, folder: Path) -> None:
        from taming.systems.catalog.slip_plots import animate_run, draw_run

        names = "samples", "apexes", "return_map", "gaits"
        tables.export(stored, folder, *names)
        data = tables.read(stored, "runs", *names)
        title = self.title(energy=self.energy, angle=data["runs"]["angle"][0])
        body = self.leg_length, self.mass * self.gravity
        draw_run(folder / "run.png", data, title, *body)
        if self.picture.animation != "none" and len(data["samples"]["t"]):
            animate_run(folder / f"run.{self.picture.animation}", data, title, *body)

    def summarise(self, stored: StoredStudy) -> dict[str, Any]:
        columns = "angle", "start_apex_height", "steps_survived", "reason", "energy_error"
        (run,) = self.layout().records(stored, "runs", *columns)
        gaits = self.layout().records(stored, "gaits", "apex_height", "multiplier", "stable")
        return self.remarks() | run | {"gaits": gaits} | tables.note(stored)


def _heights(slip: Slip, count: int) -> np.ndarray:
    """Return heights that crowd towards touch-down, where the map is steepest."""
    low, high = slip.bounds[0]
    shares = (np.arange(count) + 0.5) / count
    return np.asarray(low + (high - low) * shares * shares)


def _lasting_start(slip: Slip) -> float:
    heights = _heights(slip, 2000)
    steps = basins(slip, {"apex_height": heights}, 30, threads=1).steps
    lasting = np.flatnonzero(steps == steps.max())
    lowest_stretch = lasting[lasting - lasting[0] == np.arange(len(lasting))]
    return float(heights[lowest_stretch[len(lowest_stretch) * 4 // 5]])


def _return_map(slip: Slip) -> Columns:
    heights = _heights(slip, 2000)
    images, reasons = slip.step(heights, threads=1), slip.reason(heights, threads=1)
    return {"apex_height": heights, "next_apex_height": images, "reason": reasons}
