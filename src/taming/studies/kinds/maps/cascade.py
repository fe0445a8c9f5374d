"""A period-doubling cascade: its orbit diagram, continued orbits and Lyapunov exponent."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from taming.analysis.chaos.bifurcation import bifurcation
from taming.analysis.chaos.lyapunov import lyapunov
from taming.analysis.orbits.cascade import Cascade, doubling_cascade
from taming.analysis.orbits.continuation import Branch, find_branches
from taming.studies.kinds.chaos.runs import named
from taming.studies.kinds.maps import tables
from taming.studies.kinds.maps.subject import MapStudy, Range, Span, SystemOfKeys, require_inside
from taming.studies.stored import StoredStudy
from taming.support.arguments import Array, one_of
from taming.support.tables import Tables
from taming.systems.system import Map

_MOST_POINTS = 20_000_000


class DoublingCascade(MapStudy):
    """A run for each of `values` values of one parameter.

    Attributes:
        doublings: How many successive doublings to find by continuation.
        transient, keep: The number of steps that a run discards, and then stores.
        lyapunov_steps: The number of steps over which the largest exponent is averaged.
    """

    point_table: ClassVar[str] = "points"

    doublings: int = Field(default=6, ge=1, le=10)
    values: int = Field(default=1000, ge=2, le=100_000)
    transient: int = Field(default=800, ge=0, le=10**6)
    keep: int = Field(default=200, ge=1, le=10_000)
    lyapunov_steps: int = Field(default=1000, ge=1, le=10**7)

    @abstractmethod
    def parameter(self) -> str:
        """Return the parameter that varies."""

    @abstractmethod
    def branches(self) -> tuple[Map, Span, list[Branch]]:
        """Return the map, the parameter's range for continuation, and the fixed points along it."""

    @abstractmethod
    def window(self, system: Map, span: Span, cascade: Cascade | None) -> Span:
        """Return the parameter's range in the diagram."""

    @abstractmethod
    def starts(self, system: Map, values: Array) -> Array:
        """Return a start for each of the parameter's `values`, with shape (values, states)."""

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if self.values * self.keep > _MOST_POINTS:
            raise ValueError(f"a diagram has at most {_MOST_POINTS:,} points: lower values or keep")
        return self

    def run_count(self) -> int:
        return self.values

    def chunk_size(self) -> int:
        return 64

    def prepare(self) -> Callable[[range], Tables]:
        system, span, branches = self.branches()
        name, orbit = self.parameter(), self.captions().orbit
        cascades = [
            doubling_cascade(x, span, self.doublings) for b in branches for x in b.doublings
        ]
        cascade = max(cascades, key=lambda x: len(x.doublings), default=None)
        low, high = self.window(system, span, cascade)
        if cascade:
            branches, doublings, note = branches + cascade.branches, cascade.values, cascade.note
        elif branches:
            doublings, note = np.empty(0), f"No {orbit} doubles its period at any {name}."
        else:
            doublings, note = np.empty(0), f"There is no {orbit}."
        details = self.layout().branches(branches) | tables.note_table([note])
        details["doublings"] = {"period": 2 ** np.arange(len(doublings)), name: doublings}

        def compute(runs: range) -> Tables:
            values = np.minimum(low + (high - low) * np.array(runs) / (self.values - 1), high)
            return self._settle(system, values, runs) | tables.owned_by(0, details, runs)

        return compute

    def draw(self, stored: StoredStudy, folder: Path) -> None:
        from taming.analysis.orbits.plots import draw_cascade

        names, varied = ("runs", self.point_table, "branches", "doublings"), self.parameter()
        tables.export(stored, folder, *names, "bifurcations", "ends")
        data = tables.read(stored, *names)
        data["points"] = data.pop(self.point_table)
        title = self.title(
            **{x: data["runs"][x][0] for x in self.layout().parameters if x != varied}
        )
        path = folder / self.picture_name("cascade")
        draw_cascade(path, data, varied, self.shown_state(), self.captions(), title)

    def summarise(self, stored: StoredStudy) -> dict[str, Any]:
        name = self.parameter()
        values = stored.select("doublings", name).numpy()[name]
        exponents = stored.select("runs", "exponent_1").numpy()["exponent_1"]
        intervals, in_degrees = np.diff(values), name in self.layout().degrees
        key, shown = ("doublings_deg", np.degrees(values)) if in_degrees else ("doublings", values)
        return self.remarks() | {
            key: shown.tolist(),
            "interval_ratios": (intervals[:-1] / intervals[1:]).tolist(),
            "largest_exponent": tables.number(np.fmax.reduce(exponents)),
            **tables.note(stored),
        }

    def _settle(self, system: Map, values: Array, runs: range) -> Tables:
        name, starts = self.parameter(), self.starts(system, values)
        diagram = bifurcation(
            system, name, values, starts, transient=self.transient, keep=self.keep, threads=1
        )
        ends, at = diagram.states[:, -1], {name: values}
        spectrum = lyapunov(system, ends, self.lyapunov_steps, count=1, parameters=at, threads=1)
        columns = {x: np.full(len(runs), system.parameters[x]) for x in self.layout().parameters}
        columns |= at | named([f"start_{x}" for x in system.states], starts)
        columns |= {
            "status": diagram.report.status,
            "reason": diagram.report.reason,
            "steps_survived": diagram.report.t.astype(int),
            "exponent_1": spectrum.exponents[:, 0],
        }
        ok = diagram.report.ok
        points = named(system.states, diagram.states[ok].reshape(-1, len(system.states)))
        owners = {"run": np.array(runs)[ok].repeat(self.keep)}
        return {"runs": columns, self.point_table: owners | points}


class CascadeStudy(SystemOfKeys, DoublingCascade):
    """The cascade of any map.

    Attributes:
        vary: The range of one parameter.
        start: Where every run of the diagram starts. A state that is not given is zero.
    """

    kind: Literal["cascade"] = "cascade"
    vary: dict[str, Range] = Field(min_length=1, max_length=1)
    start: dict[str, float]

    def parameter(self) -> str:
        return next(iter(self.vary))

    def varied(self) -> Sequence[str]:
        return list(self.vary)

    def check(self) -> None:
        self.search_box()
        require_inside(self.step, self.parameter(), self.vary[self.parameter()])
        for name in self.start:
            one_of(name, self.step.states, "state")

    def branches(self) -> tuple[Map, Span, list[Branch]]:
        system, ((name, span),) = self.step, self.vary.items()
        return system, span, list(find_branches(system, name, span, self.search_box()))

    def window(self, system: Map, span: Span, cascade: Cascade | None) -> Span:
        return span

    def starts(self, system: Map, values: Array) -> Array:
        return np.tile([self.start.get(name, 0.0) for name in system.states], (len(values), 1))
