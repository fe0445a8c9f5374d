"""The runner's gaits and branches as tables, and those tables as a summary."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from taming.analysis.branches import Branch, End
from taming.analysis.orbits import Orbit
from taming.app.studies.stored import StoredStudy
from taming.model.study import Columns, Tables
from taming.systems.system import Map

_PLACE = {"energy": float, "angle": float, "apex_height": float}
_GAIT = _PLACE | {"multiplier": float}
_ON_BRANCH = {"branch": int, "period": int}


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
        count = len(next(iter(columns.values()))) * (run in runs)
        owned[name] = {"run": np.full(count, run)} | {k: x[:count] for k, x in columns.items()}
    return owned


def note_table(notes: Iterable[str]) -> Tables:
    return {"notes": table({"note": str}, ({"note": note} for note in notes if note))}


def gait_table(gaits: Iterable[Orbit]) -> Tables:
    return {"gaits": table(_GAIT | {"stable": bool}, map(_gait, gaits))}


def branch_tables(branches: Sequence[Branch]) -> Tables:
    """Return `branches` (a row for each point of each orbit), `bifurcations` and `ends`."""
    orbits, bifurcations, ends = [], [], []
    for number, branch in enumerate(branches):
        keys = {"branch": number, "period": branch.period}
        along = {
            branch.parameter: branch.values,
            "apex_height": branch.points[..., 0].T,
            "point": np.arange(branch.period)[:, None],
            "multiplier": branch.multipliers[:, 0],
            "stable": branch.stable,
        }
        orbits.append(keys | branch.system.parameters | along)
        bifurcations += [keys | _gait(x) | {"kind": x.kind} for x in branch.bifurcations]
        ends += [keys | _end(branch.system, end) for end in branch.ends]
    return {
        "branches": table(_ON_BRANCH | {"point": int} | _GAIT | {"stable": bool}, orbits),
        "bifurcations": table(_ON_BRANCH | {"kind": str} | _GAIT, bifurcations),
        "ends": table(_ON_BRANCH | {"reason": str} | _PLACE, ends),
    }


def read(stored: StoredStudy, *names: str) -> Tables:
    return {name: stored.select(name).numpy() for name in names}


def export(stored: StoredStudy, folder: Path, *names: str) -> None:
    for name in names:
        stored.select(name).export(folder / f"{name}.csv")


def records(stored: StoredStudy, name: str, *columns: str) -> list[dict[str, Any]]:
    """Return rows for a summary, with the angle in degrees."""
    found = stored.select(name, *columns).numpy()
    keys = ["angle_deg" if key == "angle" else key for key in found]
    lists = [
        (np.degrees(x).round(12) if key == "angle" else x).tolist() for key, x in found.items()
    ]
    return [dict(zip(keys, row, strict=True)) for row in zip(*lists, strict=True)]


def note(stored: StoredStudy) -> dict[str, str]:
    notes = stored.select("notes", "note").numpy()["note"]
    return {"note": " ".join(dict.fromkeys(notes))} if len(notes) else {}


def number(value: float) -> float | None:
    """Return a value that JSON can hold."""
    return float(value) if math.isfinite(value) else None


def _gait(orbit: Orbit) -> dict[str, Any]:
    facts = {"multiplier": orbit.multipliers[0], "stable": orbit.stable}
    return orbit.system.parameters | {"apex_height": orbit.state[0]} | facts


def _end(system: Map, end: End) -> dict[str, Any]:
    return system.parameters | end.where | {"reason": end.reason}
