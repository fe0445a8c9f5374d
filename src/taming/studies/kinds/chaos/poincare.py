"""A Poincaré section of many runs, as a picture and as a page to explore."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from taming.analysis.chaos.poincare.section import Direction, plane, poincare, surface
from taming.studies.keys.starts import Count
from taming.studies.kinds.chaos.rows import check_samples, export, long_table, read_rows, within
from taming.studies.kinds.chaos.runs import EnsembleStudy, RangedPicture, named
from taming.studies.stored import StoredStudy
from taming.support.arguments import Array
from taming.support.tables import Tables
from taming.systems.ensemble import Options

_MOST_DRAWN = 200_000


class SectionPicture(RangedPicture):
    """`highlight_deg` marks the runs whose swept angle starts nearest to these values."""

    x: str | None = None
    y: str | None = None
    highlight_deg: tuple[float, ...] = ()
    explorer: bool = True


class PoincareStudy(EnsembleStudy):
    """The keys are the arguments of `poincare`. The section is by default `starts.fixed`."""

    kind: Literal["poincare"] = "poincare"
    duration: PositiveFloat
    section: str | None = None
    value: float = 0.0
    direction: Direction = "up"
    transient: NonNegativeFloat = 0.0
    crossings: Count | None = None
    dt: PositiveFloat | None = None
    picture: SectionPicture = SectionPicture()

    @property
    def cut(self) -> str:
        return self.section or self.starts.fixed or self.flow.states[0]

    def axes(self) -> tuple[str, str]:
        return plane(self.flow, self.cut, self.picture.x, self.picture.y)

    def check(self) -> None:
        surface(self.flow, self.cut, self.value, self.direction)
        self.axes()
        if self.dt is not None:
            check_samples(self.duration, self.dt)

    def work(self) -> float:
        return self.duration + (self.duration / self.dt / 10 if self.dt else 0)

    def compute(self, y0: Array, options: Options) -> Tables:
        keys = self.model_dump(include={"value", "direction", "transient", "crossings", "dt"})
        section = poincare(self.flow, y0, self.duration, self.cut, **keys, **options)
        crossings = {"run": section.run, "t": section.t} | named(self.flow.states, section.states)
        tables = {"runs": section.report.columns(), "crossings": crossings}
        if (kept := section.trajectory) is not None:
            tables["samples"] = long_table(self.flow.states, kept.t, kept.states)
        return tables

    def illustrate(self, stored: StoredStudy, folder: Path) -> None:
        from taming.analysis.chaos.poincare.explorer import write_explorer
        from taming.analysis.chaos.poincare.plot import SectionView, draw_section

        export(stored, "crossings", folder / "crossings.csv")
        if self.dt is not None:
            export(stored, "samples", folder / "trajectory.csv", self.with_observables)
        names, picture = self.axes(), self.picture
        visible = within(picture.limits, names, self._points)
        run, t, states = read_rows(stored, "crossings", _MOST_DRAWN, visible)
        cost = stored.select("runs", "energy", "stop_time", "steps").numpy()
        x, y = self._points(run, t, states)
        surface = (self.cut, self.value, self.direction)
        view = SectionView(self.flow, surface, names, run, x, y, cost["energy"][run])
        path = picture.path(folder, "section")
        draw_section(path, view, self._highlights(stored), picture.title, picture.limits)
        if picture.explorer and not (self.flow.switches or self.flow.stops):  # It plays no jumps.
            pace = cost["stop_time"][run] / np.maximum(cost["steps"][run], 1)
            rows = np.column_stack([t, pace, states])
            parameters, name = self.layout.parameter_rows(run), self.system.title
            write_explorer(folder / "explorer.html", view, rows, parameters, name)

    def _points(self, *rows: Any) -> list[Array]:
        return [self.observe(name, *rows) for name in self.axes()]

    def _highlights(self, stored: StoredStudy) -> list[tuple[str, float, Array, Array]]:
        """Return the swept angle's name and value, and the crossings, of each chosen run."""
        axes, chosen = self.layout.axes, []
        if len(axes) != 1 or axes[0].name not in self.flow.angles:
            return []
        for nearest in dict.fromkeys(map(axes[0].nearest, np.radians(self.picture.highlight_deg))):
            rows = read_rows(stored, "crossings", _MOST_DRAWN, run=nearest)
            x, y = self._points(*rows)
            chosen.append((axes[0].name, float(axes[0].at(np.array(nearest))), x, y))
        return chosen
