"""A few runs, sampled densely: their time series, their phase plane and an animation."""

import math
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from taming.errors import TooLargeError
from taming.studies.kinds.chaos.runs import EnsembleStudy, Picture, long_table, read_rows
from taming.studies.stored import StoredStudy
from taming.support.arguments import Array
from taming.support.tables import Columns, Tables
from taming.systems.ensemble import Options
from taming.systems.integration import Method, columns, integrate

MAX_SAMPLES = 1_000_000
_RUNS_DRAWN = 7


class TrajectoryPicture(Picture):
    """`trail` is how long the tip's path stays visible [s]."""

    animation: Literal["gif", "mp4", "none"] = "gif"
    trail: NonNegativeFloat = 0.0


class TrajectoryStudy(EnsembleStudy):
    kind: Literal["trajectory"] = "trajectory"
    duration: PositiveFloat
    dt: PositiveFloat = 0.01
    method: Method | None = None
    picture: TrajectoryPicture = TrajectoryPicture()

    def check(self) -> None:
        self.flow  # noqa: B018 (it refuses a map)
        if self.duration / self.dt > MAX_SAMPLES:
            raise TooLargeError(f"a run has at most {MAX_SAMPLES:,} samples. Raise dt")

    @property
    def times(self) -> Array:
        return np.linspace(0, self.duration, max(1, math.ceil(self.duration / self.dt - 1e-9)) + 1)

    def work(self) -> float:
        return self.duration + len(self.times) / 10

    def compute(self, y0: Array, options: Options) -> Tables:
        run = integrate(self.flow, y0, self.times, method=self.method or "dop853", **options)
        samples = long_table(self.flow.states, run.t, run.states)
        log = {"transitions": run.transitions.columns()} if self.flow.switches else {}
        return {"runs": run.report.columns(), "samples": samples} | log

    def illustrate(self, stored: StoredStudy, folder: Path) -> None:
        from taming.support.tables import write_csv
        from taming.systems.plots.films import animate_runs
        from taming.systems.plots.time_series import draw_time_series

        flow, picture = self.flow, self.picture
        write_csv(folder / "trajectory.csv", map(self._rows, stored.select("samples").batches()))
        run, t, states = read_rows(stored, "samples", 10**9, run=(0, _RUNS_DRAWN - 1))
        picked = [run == i for i in np.unique(run)]
        series = [(t[rows], states[rows]) for rows in picked]
        draw_time_series(picture.path(folder, "trajectory"), flow, series, picture.title)
        if picture.animation != "none" and "positions" in flow.observables and picked:
            positions = self.observe("positions", run, t, states)
            paths = [positions[rows] for rows in picked]
            film = folder / f"animation.{picture.animation}"
            rows = self.layout.parameter_rows(np.unique(run))
            animate_runs(film, flow, self.times, paths, rows, picture.title, picture.trail)
        if flow.switches:
            stored.select("transitions").export(folder / "transitions.csv")

    def _rows(self, batch: Columns) -> Columns:
        run, _, t, *states = batch.values()
        values = columns(self.flow, t, np.column_stack(states), self.layout.parameter_rows(run))
        return {"run": run} | values
