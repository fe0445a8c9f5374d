"""A bifurcation diagram over one parameter, with the largest Lyapunov exponent below it."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field, NonNegativeInt

from taming.analysis.chaos.bifurcation import as_map, default_state
from taming.analysis.chaos.lyapunov import lyapunov
from taming.analysis.chaos.poincare.section import Direction
from taming.errors import InputError
from taming.studies.kinds.chaos.rows import export, long_table, read_rows, within
from taming.studies.kinds.chaos.runs import EnsembleStudy, RangedPicture
from taming.studies.stored import StoredStudy
from taming.support.arguments import Array
from taming.support.tables import Tables
from taming.systems.ensemble import Options
from taming.systems.iteration import iterate
from taming.systems.system import Map

_MOST_DRAWN = 1_000_000


class DiagramPicture(RangedPicture):
    """`y` is the state to show: by default the first that is not the section."""

    y: str | None = None


class BifurcationStudy(EnsembleStudy):
    """The keys are the arguments of `bifurcation`. The parameter is the one in `starts.grid`."""

    kind: Literal["bifurcation"] = "bifurcation"
    transient: NonNegativeInt = 500
    keep: int = Field(default=100, ge=1, le=100_000)
    section: str | None = None
    value: float = 0.0
    direction: Direction = "up"
    picture: DiagramPicture = DiagramPicture()

    @property
    def step(self) -> Map:
        return as_map(self.built, self.section, self.value, self.direction)

    @property
    def shown(self) -> str:
        return self.picture.y or default_state(self.built, self.section)

    def check(self) -> None:
        self.step.index(self.shown)
        if len(self.layout.axes) != 1:
            raise InputError("a diagram needs one entry in starts.grid: the parameter to sweep")

    def axes(self) -> list[str]:
        return [self.layout.axes[0].name, self.shown, "exponent"]

    def times_of(self, t: Array) -> Array:
        return np.zeros_like(t)  # It counts the iterates, and each step starts at t = 0.

    def work(self) -> float:
        return (self.transient + 3 * self.keep) / 4

    def compute(self, y0: Array, options: Options) -> Tables:
        step, steps = self.step, self.transient + self.keep
        run = iterate(step, y0, steps, keep=self.keep, **options)
        # The exponent is measured from where the diagram ends, after a short run to align.
        aligned = {"transient": self.keep // 4, "count": 1, "samples": 1}
        exponent = lyapunov(step, run.final, self.keep, **aligned, **options).exponents[:, 0]
        t = np.arange(self.transient + 1, steps + 1, dtype=float)
        crossings = long_table(step.states, t, step.wrap(run.states))
        return {"runs": run.report.columns() | {"exponent_1": exponent}, "crossings": crossings}

    def illustrate(self, stored: StoredStudy, folder: Path) -> None:
        from taming.analysis.chaos.plots import draw_orbit_diagram

        export(stored, "crossings", folder / "crossings.csv")
        name, picture = self.layout.axes[0].name, self.picture
        exponents = stored.select("runs", "exponent_1").numpy()["exponent_1"]
        values = self.layout.values(np.arange(len(exponents)))[name]
        path, names = picture.path(folder, "bifurcation"), (name, self.shown)

        def points(*rows: Any) -> tuple[Array, Array]:
            return values[rows[0]], self.observe(self.shown, *rows)

        rows = read_rows(stored, "crossings", _MOST_DRAWN, within(picture.limits, names, points))
        below = (values, exponents)
        draw_orbit_diagram(
            path, self.built, names, points(*rows), below, picture.title, picture.limits
        )
