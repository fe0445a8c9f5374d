"""A Monte Carlo ensemble whose runs stop early: when they do, why, and at what cost."""

from pathlib import Path
from typing import Any, Literal

from pydantic import PositiveFloat

from taming.analysis.chaos.flips import flip_events, time_to_flip
from taming.errors import InputError
from taming.studies.kinds.chaos.runs import EnsembleStudy, named
from taming.studies.stored import StoredStudy
from taming.support.arguments import Array
from taming.support.memory import require_memory
from taming.support.tables import Tables
from taming.systems.builders.symbolic import state_function
from taming.systems.ensemble import Options
from taming.systems.integration import integrate
from taming.systems.system import Event

_MOST_DRAWN = 200_000


class StoppingStudy(EnsembleStudy):
    """A run ends where an expression in `stop` passes zero, or if asked at its first flip."""

    kind: Literal["ensemble"] = "ensemble"
    duration: PositiveFloat
    stop_at_flip: bool = False
    stop: dict[str, str] = {}  # noqa: RUF012 (pydantic copies it)

    def events(self) -> dict[str, Event]:
        flow = self.flow
        events = flip_events(flow) if self.stop_at_flip else {}
        for reason, text in self.stop.items():
            events[reason] = Event(flow.formula(state_function(text, flow.states), reason))
        return events

    def check(self) -> None:
        self.events()

    def axes(self) -> list[str]:
        return ["t", "energy", "run", "steps", "energy_error"]

    def work(self) -> float:
        return self.duration

    def compute(self, y0: Array, options: Options) -> Tables:
        run = integrate(self.flow, y0, [self.duration], stop=self.events(), **options)
        final = named([f"final_{name}" for name in self.flow.states], run.final)
        return {"runs": run.report.columns() | final}

    def illustrate(self, stored: StoredStudy, folder: Path) -> None:
        from taming.analysis.chaos.plots import draw_survival

        names = ["reason", "stop_time", "energy", "energy_error", "steps"]
        runs = stored.select("runs", *names, *["weight"] * self.layout.weighted).numpy(_MOST_DRAWN)
        path, picture = self.picture.path(folder, "ensemble"), self.picture
        draw_survival(path, self.flow, runs, self.duration, picture.title, picture.limits)

    def summarise(self, stored: StoredStudy) -> dict[str, Any]:
        counts = {key: stored.select("runs", reason=key).count() for key in self.events()}
        return super().summarise(stored) | ({"stopped_by": counts} if counts else {})


class FlipsStudy(EnsembleStudy):
    """`angles` are those whose flip counts: by default, all."""

    kind: Literal["flips"] = "flips"
    duration: PositiveFloat
    angles: tuple[str, ...] | None = None

    def check(self) -> None:
        flip_events(self.flow, self.angles)
        axes = self.layout.axes
        if len(axes) != 2 or axes[0].count * axes[1].count != self.run_count():
            raise InputError("a map of flips needs two entries in starts.grid, and no list")
        require_memory(10 * self.run_count(), "The picture", "Use a coarser grid")

    def axes(self) -> list[str]:
        return [axis.name for axis in self.layout.axes]

    def work(self) -> float:
        return self.duration / 8  # Most runs stop early.

    def compute(self, y0: Array, options: Options) -> Tables:
        flips = time_to_flip(self.flow, y0, self.duration, self.angles, **options)
        return {"runs": flips.report.columns() | {"flip_time": flips.t}}

    def illustrate(self, stored: StoredStudy, folder: Path) -> None:
        from taming.analysis.chaos.plots import draw_flip_map

        across, up = self.layout.axes
        times = stored.select("runs", "flip_time").numpy()["flip_time"].reshape(across.count, -1)
        edges = {axis.name: axis.edges for axis in (across, up)}
        path, picture = self.picture.path(folder, "flips"), self.picture
        draw_flip_map(path, self.flow, edges, times.T, self.duration, picture.title, picture.limits)
