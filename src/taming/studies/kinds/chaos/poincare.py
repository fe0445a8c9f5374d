"""A Poincaré section of many runs, as a picture and as a page to explore."""

from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from taming.analysis.chaos.poincare.section import Direction, poincare, surface
from taming.errors import InputError
from taming.studies.keys.starts import Count
from taming.studies.kinds.chaos.runs import EnsembleStudy, Picture, export, named, read_rows
from taming.studies.stored import StoredStudy
from taming.support.arguments import Array
from taming.support.tables import Tables
from taming.systems.builders.mechanics import MechanicalFlow
from taming.systems.ensemble import Options

_MOST_DRAWN = 200_000


class SectionPicture(Picture):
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
    picture: SectionPicture = SectionPicture()

    @property
    def cut(self) -> str:
        return self.section or self.starts.fixed or self.flow.states[0]

    @property
    def plane(self) -> tuple[str, str]:
        """The picture's axes: by default another coordinate and its momentum."""
        flow, picture = self.flow, self.picture
        pairs = [([name for name in flow.states if name != self.cut] + ["t", "t"])[:2]]
        if isinstance(flow, MechanicalFlow):
            canonical = zip(flow.coordinates, flow.labels("momenta"), strict=True)
            pairs = [[q, p] for q, p in canonical if q != self.cut] + pairs
        return picture.x or pairs[0][0], picture.y or pairs[0][1]

    def check(self) -> None:
        surface(self.flow, self.cut, self.value, self.direction)
        for name in self.plane:
            if self.flow.quantity(name).shape:
                raise InputError(f"picture: {name} has several values. Name one of them")

    def work(self) -> float:
        return self.duration

    def compute(self, y0: Array, options: Options) -> Tables:
        keys = self.model_dump(include={"value", "direction", "transient", "crossings"})
        section = poincare(self.flow, y0, self.duration, self.cut, **keys, **options)
        crossings = {"run": section.run, "t": section.t} | named(self.flow.states, section.states)
        return {"runs": section.report.columns(), "crossings": crossings}

    def illustrate(self, stored: StoredStudy, folder: Path) -> None:
        from taming.analysis.chaos.poincare.explorer import write_explorer
        from taming.analysis.chaos.poincare.plot import SectionView, draw_section

        export(stored, "crossings", folder / "crossings.csv")
        run, t, states = read_rows(stored, "crossings", _MOST_DRAWN)
        cost = stored.select("runs", "energy", "stop_time", "steps").numpy()
        x, y = (self.observe(name, run, t, states) for name in self.plane)
        surface = (self.cut, self.value, self.direction)
        view = SectionView(self.flow, surface, self.plane, run, x, y, cost["energy"][run])
        path = self.picture.path(folder, "section")
        draw_section(path, view, self._highlights(stored), self.picture.title)
        if self.picture.explorer:
            pace = cost["stop_time"][run] / np.maximum(cost["steps"][run], 1)
            rows = np.column_stack([t, pace, states])
            parameters, name = self.layout.parameter_rows(run), self.system.title
            write_explorer(folder / "explorer.html", view, rows, parameters, name)

    def _highlights(self, stored: StoredStudy) -> list[tuple[str, float, Array, Array]]:
        """Return the swept angle's name and value, and the crossings, of each chosen run."""
        axes, chosen = self.layout.axes, []
        if len(axes) != 1 or axes[0].name not in self.flow.angles:
            return []
        for nearest in dict.fromkeys(map(axes[0].nearest, np.radians(self.picture.highlight_deg))):
            rows = read_rows(stored, "crossings", _MOST_DRAWN, run=nearest)
            x, y = (self.observe(name, *rows) for name in self.plane)
            chosen.append((axes[0].name, float(axes[0].at(np.array(nearest))), x, y))
        return chosen
