"""A Monte Carlo ensemble whose runs stop early: when they do, why, and at what cost."""

from pathlib import Path
from typing import Any, Literal

from pydantic import PositiveFloat

from taming.analysis.flips import flip_events
from taming.app.studies.kinds._runs import Picture, Runs, named
from taming.app.studies.stored import StoredStudy
from taming.compiler.arguments import Array
from taming.model.study import Tables
from taming.systems.ensemble import Options
from taming.systems.events import Event
from taming.systems.integration import integrate
from taming.systems.symbolic import body

_MOST_DRAWN = 200_000


class Ensemble(Runs):
    """A run ends where an expression in `stop` passes zero, or if asked at its first flip."""

    kind: Literal["ensemble"] = "ensemble"
    duration: PositiveFloat
    stop_at_flip: bool = False
    stop: dict[str, str] = {}  # noqa: RUF012 (pydantic copies it)
    picture: Picture = Picture()

    def events(self) -> dict[str, Event]:
        flow = self.flow
        events = flip_events(flow) if self.stop_at_flip else {}
        for reason, text in self.stop.items():
            events[reason] = Event(flow.formula(body(text, flow.states), reason))
        return events

    def check(self) -> None:
        self.events()

    def work(self) -> float:
        return self.duration

    def compute(self, y0: Array, options: Options) -> Tables:
        run = integrate(self.flow, y0, [self.duration], stop=self.events(), **options)
        final = named([f"final_{name}" for name in self.flow.states], run.final)
        return {"runs": run.report.columns() | final}

    def illustrate(self, stored: StoredStudy, folder: Path) -> None:
        from taming.adapters.plots.survival import draw_survival

        runs = stored.select("runs", "reason", "stop_time", "energy", "energy_error", "steps")
        path = self.picture.path(folder, "ensemble")
        draw_survival(path, runs.numpy(_MOST_DRAWN), self.duration, self.picture.title)

    def summarise(self, stored: StoredStudy) -> dict[str, Any]:
        counts = {key: stored.select("runs", reason=key).count() for key in self.events()}
        return super().summarise(stored) | ({"stopped_by": counts} if counts else {})
