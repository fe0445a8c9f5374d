"""The time until an arm first goes over the top, over a grid of starts."""

from pathlib import Path
from typing import Literal

from pydantic import PositiveFloat

from taming.analysis.flips import flip_events, time_to_flip
from taming.app.studies.kinds._runs import Picture, Runs
from taming.app.studies.stored import StoredStudy
from taming.compiler.arguments import Array
from taming.errors import InputError
from taming.model.study import Tables
from taming.systems.ensemble import Options
from taming.systems.limits import require_memory


class Flips(Runs):
    """`angles` are those whose flip counts: by default, all."""

    kind: Literal["flips"] = "flips"
    duration: PositiveFloat
    angles: tuple[str, ...] | None = None
    picture: Picture = Picture()

    def check(self) -> None:
        flip_events(self.flow, self.angles)
        axes = self.layout.axes
        if len(axes) != 2 or axes[0].count * axes[1].count != self.run_count():
            raise InputError("a map of flips needs two entries in starts.grid, and no list")
        require_memory(10 * self.run_count(), "The picture", "Use a coarser grid")

    def work(self) -> float:
        return self.duration / 8  # Most runs stop early.

    def compute(self, y0: Array, options: Options) -> Tables:
        flips = time_to_flip(self.flow, y0, self.duration, self.angles, **options)
        return {"runs": flips.report.columns() | {"flip_time": flips.t}}

    def illustrate(self, stored: StoredStudy, folder: Path) -> None:
        from taming.adapters.plots.flip_map import draw_flip_map

        across, up = self.layout.axes
        times = stored.select("runs", "flip_time").numpy()["flip_time"].reshape(across.count, -1)
        axes = [(axis.name, axis.low, axis.high) for axis in (across, up)]
        path = self.picture.path(folder, "flips")
        draw_flip_map(path, self.flow, axes, times.T, self.duration, self.picture.title)
