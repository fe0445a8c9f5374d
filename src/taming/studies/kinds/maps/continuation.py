"""The periodic orbits of a map along one or two parameters, and where they are stable."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from taming.analysis.orbits.bifurcations import DOUBLING, FOLD
from taming.analysis.orbits.continuation import Branch, find_branches
from taming.analysis.orbits.curves import Band, BifurcationCurve, bifurcation_curve, stable_region
from taming.analysis.orbits.search import fixed_points
from taming.studies.kinds.maps import tables
from taming.studies.kinds.maps.subject import (
    MapStudy,
    Range,
    Span,
    Subject,
    SystemOfKeys,
    require_inside,
)
from taming.studies.stored import StoredStudy
from taming.support.tables import Tables

_SLICES = 3


class Continuation(MapStudy):
    """A run for each varied parameter, with the other held. Two add a run in which both vary."""

    picture_stem: ClassVar[str] = "continuation"

    @abstractmethod
    def spans(self) -> dict[str, Span]:
        """Return the range of each varied parameter, in the order of the runs."""

    def run_count(self) -> int:
        return 1 if len(self.spans()) == 1 else 3

    def chunk_size(self) -> int:
        return 1

    def prepare(self) -> Callable[[range], Tables]:
        subject, spans, layout = self.subject(), self.spans(), self.layout()
        system, orbit = subject.system, self.captions().orbit

        def compute(runs: range) -> Tables:
            varied = [*spans, "both"][runs.start]
            branches, curves, bands = list[Branch](), list[BifurcationCurve](), list[Band]()
            if runs.start == 2:
                plane = {name: spans[name] for name in layout.parameters}
                curves = _curves(subject, plane)
                bands = stable_region(system, curves, plane, subject.bounds)
                notes = [] if bands else [f"No {orbit} is stable within these ranges."]
            else:
                branches = find_branches(system, varied, spans[varied], subject.bounds)
                none = [f"No {varied} in the range has a {orbit}."]
                notes = list(subject.notes) if branches else none
            row = {"varied": varied} | {name: system.parameters[name] for name in layout.parameters}
            row["status"] = "completed" if branches or curves or bands else f"no {orbit}"
            details = layout.branches(branches)
            if len(spans) == 2:
                details |= layout.plane(curves, bands)
            own = [] if runs.start else fixed_points(system, subject.bounds)
            details |= {self.orbit_table: layout.orbits(own)} | tables.note_table(notes)
            columns = {name: np.array([value]) for name, value in row.items()}
            return {"runs": columns} | tables.owned_by(runs.start, details, runs)

        return compute

    def draw(self, stored: StoredStudy, folder: Path) -> None:
        from taming.analysis.orbits.plots import draw_continuation

        names = [name for name in stored.tables if name not in ("runs", "notes")]
        tables.export(stored, folder, *names)
        data, path = (
            tables.read(stored, "runs", *names),
            folder / self.picture_name(self.picture_stem),
        )
        draw_continuation(
            path, data, [*self.spans()], self.shown_state(), self.captions(), self.title()
        )

    def summarise(self, stored: StoredStudy) -> dict[str, Any]:
        layout, orbits = self.layout(), self.orbit_table
        summary = self.remarks() | layout.records(stored, "runs", next(iter(self.spans())))[0]
        summary[orbits] = layout.records(stored, orbits, *layout.states, "multiplier", "stable")
        for name, keys in _SUMMARISED.items():
            if name in stored.tables:
                summary[name] = layout.records(stored, name, *keys, *layout.place)
        return summary | tables.note(stored)


_SUMMARISED = {
    "bifurcations": ("kind", "varied"),
    "ends": ("reason", "varied"),
    "curve_ends": ("kind", "reason"),
}


class ContinuationStudy(SystemOfKeys, Continuation):
    """The fixed points of any map. `vary` has the range of one parameter, or of two."""

    kind: Literal["continuation"] = "continuation"
    vary: dict[str, Range] = Field(min_length=1, max_length=2)

    def spans(self) -> dict[str, Span]:
        return self.vary

    def varied(self) -> Sequence[str]:
        return list(self.spans())[::-1]

    def check(self) -> None:
        self.search_box()
        for name, span in self.vary.items():
            require_inside(self.step, name, span)


def _curves(subject: Subject, plane: dict[str, Span]) -> list[BifurcationCurve]:
    """Continue each fold and doubling that the second parameter meets, at several of the first."""
    (held, (low, high)), (varied, span) = plane.items()
    system, branches = subject.system, list[Branch]()
    for value in [system.parameters[held], *np.linspace(high, low, _SLICES, endpoint=False)]:
        if low <= value <= high:
            there = system.with_parameters(**{held: value})
            branches += find_branches(there, varied, span, subject.bounds, slices=4)
    curves = list[BifurcationCurve]()
    for point in (x for branch in branches for x in branch.bifurcations):
        if point.kind in (FOLD, DOUBLING) and not any(curve.holds(point) for curve in curves):
            curves.append(bifurcation_curve(point, plane))
    return curves
