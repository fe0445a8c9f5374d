"""Every gait of the spring-mass model over angle and over energy, and where one is stable."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from taming.analysis.branches import DOUBLING, FOLD, Branch
from taming.analysis.continuation import find_branches
from taming.analysis.curves import Curve, bifurcation_curve
from taming.analysis.orbits import fixed_points
from taming.analysis.region import Band, stable_region
from taming.app.studies.kinds import _slip_tables as tables
from taming.app.studies.kinds._slip import ANGLES_DEG, AngleRange, PositiveRange, SlipStudy, Span
from taming.app.studies.stored import StoredStudy
from taming.model.study import Tables
from taming.systems.slip import Slip

_PARTS = ("angle", "energy", "both")
_SLICES = 3


class SlipGaits(SlipStudy):
    """Three runs: the angle varies at `energy`, the energy at `angle_deg`, and then both."""

    kind: Literal["slip-gaits"] = "slip-gaits"
    angle_range_deg: AngleRange = ANGLES_DEG
    energy_range: PositiveRange | None = None

    def run_count(self) -> int:
        return len(_PARTS)

    def chunk_size(self) -> int:
        return 1

    def prepare(self) -> Callable[[range], Tables]:
        survey = self.survey()
        slip, (low, high) = survey.slip, map(math.radians, self.angle_range_deg)
        spans = {"energy": self.energy_range or self.energies(), "angle": (low, high)}

        def compute(runs: range) -> Tables:
            varied = _PARTS[runs.start]
            branches, curves, bands = list[Branch](), list[Curve](), list[Band]()
            if varied == "both":
                curves = _curves(slip, spans)
                bands = stable_region(slip, curves, spans)
                notes = [] if bands else ["No gait is stable within these ranges."]
            else:
                branches = find_branches(slip, varied, spans[varied])
                notes = survey.notes() if branches else [f"No {varied} in the range has a gait."]
            row = {"varied": varied, "energy": self.energy, "angle": slip.parameters["angle"]}
            row["status"] = "completed" if branches or curves or bands else "no gait"
            details = tables.branch_tables(branches) | _plane_tables(curves, bands)
            details |= tables.gait_table([] if runs.start else fixed_points(slip))
            owned = tables.owned_by(runs.start, details | tables.note_table(notes), runs)
            return {"runs": {name: np.array([x]) for name, x in row.items()}} | owned

        return compute

    def draw(self, stored: StoredStudy, folder: Path) -> None:
        from taming.adapters.plots.slip_gaits import draw_gaits

        names = "branches", "bifurcations", "ends", "curves", "region"
        tables.export(stored, folder, *names, "curve_ends", "gaits")
        draw_gaits(folder / "gaits.png", tables.read(stored, "runs", *names), self.title())

    def summarise(self, stored: StoredStudy) -> dict[str, Any]:
        place = "energy", "angle", "apex_height"
        return self.rule() | {
            "angle_deg": tables.records(stored, "runs", "angle")[0]["angle_deg"],
            "gaits": tables.records(stored, "gaits", "apex_height", "multiplier", "stable"),
            "bifurcations": tables.records(stored, "bifurcations", "kind", "varied", *place),
            "ends": tables.records(stored, "ends", "reason", "varied", *place),
            "curve_ends": tables.records(stored, "curve_ends", "kind", "reason", *place),
            **tables.note(stored),
        }


def _curves(slip: Slip, spans: dict[str, Span]) -> list[Curve]:
    """Continue each fold and doubling that the angle meets, at several energies."""
    low, high = spans["energy"]
    energies = [slip.parameters["energy"], *np.linspace(high, low, _SLICES, endpoint=False)]
    branches = list[Branch]()
    for energy in (x for x in energies if low <= x <= high):
        there = slip.with_parameters(energy=energy)
        branches += find_branches(there, "angle", spans["angle"], slices=4)
    curves = list[Curve]()
    for point in (x for branch in branches for x in branch.bifurcations):
        if point.kind in (FOLD, DOUBLING) and not any(curve.holds(point) for curve in curves):
            curves.append(bifurcation_curve(point, spans))
    return curves


def _plane_tables(curves: Sequence[Curve], bands: Sequence[Band]) -> Tables:
    keys: dict[str, type] = {"curve": int, "kind": str}
    keys |= dict.fromkeys(["energy", "angle", "apex_height"], float)
    named = [({"curve": i, "kind": curve.kind}, curve) for i, curve in enumerate(curves)]
    points = (name | curve.values | {"apex_height": curve.states[:, 0]} for name, curve in named)
    ends = (name | end.where | {"reason": end.reason} for name, c in named for end in c.ends)
    strips = (
        {"band": i, "energy": band.values, "angle_low": band.low, "angle_high": band.high}
        for i, band in enumerate(bands)
    )
    region = {"band": int, "energy": float, "angle_low": float, "angle_high": float}
    return {
        "curves": tables.table(keys, points),
        "curve_ends": tables.table(keys | {"reason": str}, ends),
        "region": tables.table(region, strips),
    }
