"""A few runs, sampled densely: their time series, their phase plane and an animation."""

from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from taming.analysis.chaos.poincare.section import sample_times
from taming.studies.kinds.chaos.rows import check_samples, long_table, read_rows
from taming.studies.kinds.chaos.runs import EnsembleStudy, RangedPicture
from taming.studies.stored import StoredStudy
from taming.support.arguments import Array
from taming.support.tables import Tables, write_csv
from taming.systems.ensemble import Options
from taming.systems.integration import Method, integrate

_RUNS_DRAWN = 7


class TrajectoryPicture(RangedPicture):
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
        check_samples(self.duration, self.dt)

    def axes(self) -> list[str]:
        return ["t", *self.flow.states]

    @property
    def times(self) -> Array:
        return sample_times(self.duration, self.dt)

    def work(self) -> float:
        return self.duration + len(self.times) / 10

    def compute(self, y0: Array, options: Options) -> Tables:
        run = integrate(self.flow, y0, self.times, method=self.method or "dop853", **options)
        samples = long_table(self.flow.states, run.t, run.states)
        log = {"transitions": run.transitions.columns()} if self.flow.switches else {}
        return {"runs": run.report.columns(), "samples": samples} | log

    def illustrate(self, stored: StoredStudy, folder: Path) -> None:
        from taming.systems.plots.films import animate_runs
        from taming.systems.plots.time_series import draw_time_series

        flow, picture = self.flow, self.picture
        samples = stored.select("samples").batches()
        write_csv(folder / "trajectory.csv", map(self.with_observables, samples))
        run, t, states = read_rows(stored, "samples", 10**9, run=(0, _RUNS_DRAWN - 1))
        picked = [run == i for i in np.unique(run)]
        series = [(t[rows], states[rows]) for rows in picked]
        path = picture.path(folder, "trajectory")
        draw_time_series(path, flow, series, picture.title, picture.limits)
        if picture.animation != "none" and "positions" in flow.observables and picked:
            positions = self.observe("positions", run, t, states)
            paths = [positions[rows] for rows in picked]
            film = folder / f"animation.{picture.animation}"
            rows = self.layout.parameter_rows(np.unique(run))
            animate_runs(film, flow, self.times, paths, rows, picture.title, picture.trail)
        if flow.switches:
            stored.select("transitions").export(folder / "transitions.csv")
