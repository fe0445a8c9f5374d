"""Orbits, branches and bifurcation curves as stored tables, and those tables as a summary."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from taming.analysis.orbits.continuation import Branch
from taming.analysis.orbits.curves import Band, BifurcationCurve
from taming.analysis.orbits.search import Orbit
from taming.studies.stored import StoredStudy
from taming.support.tables import Columns, Tables

_ON_BRANCH = {"branch": int, "period": int}
OWN_COLUMNS = {
    *("band", "branch", "curve", "fate", "kind", "multiplier", "period", "point", "reason"),
    *("stable", "status", "steps", "varied", "view"),
}


@dataclass(frozen=True)
class OrbitTables:
    """Writes orbits as tables, with a column for each of `parameters` and `states`.

    The column `multiplier` holds the multiplier, or for several states the largest modulus.
    A summary gives the parameters in `degrees` in that unit, with `_deg` after their names.
    """

    parameters: Sequence[str]
    states: Sequence[str]
    degrees: Collection[str] = ()

    @property
    def place(self) -> dict[str, type]:
        """The columns that say where an orbit is."""
        return dict.fromkeys([*self.parameters, *self.states], float)

    def orbits(self, orbits: Iterable[Orbit]) -> Columns:
        """Return a row for each orbit."""
        return table(self.place | {"multiplier": float, "stable": bool}, map(self._orbit, orbits))

    def branches(self, branches: Sequence[Branch]) -> Tables:
        """Return `branches` (a row for each point of each orbit), `bifurcations` and `ends`."""
        points, bifurcations, ends = [], [], []
        for number, branch in enumerate(branches):
            keys = {"branch": number, "period": branch.period}
            along = {
                branch.parameter: branch.values,
                "point": np.arange(branch.period)[:, None],
                "multiplier": self._leading(branch.multipliers[:, 0]),
                "stable": branch.stable,
            }
            values = keys | branch.system.parameters
            points.append(values | along | self._by_state(branch.points.T))
            bifurcations += [keys | self._orbit(x) | {"kind": x.kind} for x in branch.bifurcations]
            ends += [values | end.where | {"reason": end.reason} for end in branch.ends]
        orbit = self.place | {"multiplier": float}
        return {
            "branches": table(_ON_BRANCH | {"point": int} | orbit | {"stable": bool}, points),
            "bifurcations": table(_ON_BRANCH | {"kind": str} | orbit, bifurcations),
            "ends": table(_ON_BRANCH | {"reason": str} | self.place, ends),
        }

    def plane(self, curves: Sequence[BifurcationCurve], bands: Sequence[Band]) -> Tables:
        """Return `curves`, `curve_ends` and the stable `region` in the plane of two parameters."""
        x, y = self.parameters
        points, ends = [], []
        for number, curve in enumerate(curves):
            name = {"curve": number, "kind": curve.kind}
            points.append(name | curve.values | self._by_state(curve.states.T))
            ends += [name | end.where | {"reason": end.reason} for end in curve.ends]
        region = {"band": int, x: float, f"{y}_low": float, f"{y}_high": float}
        strips = (
            dict(zip(region, (number, band.values, band.low, band.high), strict=True))
            for number, band in enumerate(bands)
        )
        keys = {"curve": int, "kind": str} | self.place
        return {
            "curves": table(keys, points),
            "curve_ends": table(keys | {"reason": str}, ends),
            "region": table(region, strips),
        }

    def records(self, stored: StoredStudy, name: str, *columns: str) -> list[dict[str, Any]]:
        """Return some columns of a stored table as rows for a summary."""
        found = dict(
            self.entry(*column) for column in stored.select(name, *columns).numpy().items()
        )
        rows = zip(*found.values(), strict=True)
        return [dict(zip(found, row, strict=True)) for row in rows]

    def entry(self, name: str, values: Any) -> tuple[str, Any]:
        """Return the key and the JSON value under which a summary shows a column."""
        if name in self.degrees:
            return f"{name}_deg", np.degrees(values).round(12).tolist()
        return name, values.tolist()

    def _orbit(self, orbit: Orbit) -> dict[str, Any]:
        facts = {"multiplier": self._leading(orbit.multipliers[0]), "stable": orbit.stable}
        return orbit.system.parameters | self._by_state(orbit.state) | facts

    def _leading(self, multiplier: Any) -> Any:
        return multiplier if len(self.states) == 1 else abs(multiplier)

    def _by_state(self, values: Any) -> dict[str, Any]:
        return dict(zip(self.states, values, strict=True))


def table(layout: Mapping[str, type], blocks: Iterable[Mapping[str, Any]]) -> Columns:
    """Stack blocks of rows. In a block, a single value fills its column."""
    parts = [np.broadcast_arrays(*(np.atleast_1d(b[name]) for name in layout)) for b in blocks]
    return {
        name: np.concatenate([np.empty(0, kind), *(part[i].ravel() for part in parts)])
        for i, (name, kind) in enumerate(layout.items())
    }


def owned_by(run: int, tables: Tables, runs: range) -> Tables:
    """Return `tables` as the rows of one run: whole in the chunk that has it, and else empty."""
    owned = {}
    for name, columns in tables.items():
        count = len(next(iter(columns.values()))) if run in runs else 0
        owned[name] = {"run": np.full(count, run)} | {k: x[:count] for k, x in columns.items()}
    return owned


def note_table(notes: Iterable[str]) -> Tables:
    """Return the table `notes`, without the empty ones."""
    return {"notes": table({"note": str}, ({"note": note} for note in notes if note))}


def read(stored: StoredStudy, *names: str) -> Tables:
    """Return whole tables of a stored study."""
    return {name: stored.select(name).numpy() for name in names}


def export(stored: StoredStudy, folder: Path, *names: str) -> None:
    """Copy tables of a stored study into `folder` as CSV."""
    for name in names:
        stored.select(name).export(folder / f"{name}.csv")


def note(stored: StoredStudy) -> dict[str, str]:
    """Return the summary's entry for the stored notes, if there are any."""
    notes = stored.select("notes", "note").numpy()["note"]
    return {"note": " ".join(dict.fromkeys(notes))} if len(notes) else {}


def number(value: float) -> float | None:
    """Return a value that JSON can hold."""
    return float(value) if math.isfinite(value) else None
