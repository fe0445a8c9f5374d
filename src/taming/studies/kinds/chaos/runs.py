"""The base class of the studies of many runs: a system, its starts, and each run's cost."""

import functools
import math
from abc import abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from taming.errors import InputError
from taming.studies.keys.starts import StartKeys, Starts
from taming.studies.keys.system import SystemKeys
from taming.studies.stored import StoredStudy
from taming.studies.study import Study
from taming.support.arguments import Array
from taming.support.tables import Columns, Tables
from taming.support.validation import Frozen
from taming.systems.ensemble import Options
from taming.systems.formula import observe
from taming.systems.system import Flow, Map

_CHUNK = 75_000  # Target work for a chunk, in simulated seconds of a double pendulum.
_MOST_EXPORTED = 1_000_000
_COST = ("status", "reason", "stop_time", "steps", "rejected", "evaluations", "energy_error")


class Picture(Frozen):
    """Keys that change the pictures, and no run."""

    format: Literal["png", "pdf", "svg"] = "png"
    title: str = ""

    def path(self, folder: Path, stem: str) -> Path:
        return folder / f"{stem}.{self.format}"


class EnsembleStudy(Study):
    """A study of many runs of one system. `tol` and `max_steps` are those of `integrate`."""

    system: SystemKeys
    starts: StartKeys = StartKeys()
    tol: float = Field(default=1e-12, ge=1e-16, le=1)
    max_steps: int = Field(default=10_000_000, ge=1, lt=2**53)
    max_step: float | None = Field(default=None, gt=0)

    @abstractmethod
    def compute(self, y0: Array, options: Options) -> Tables:
        """Return the tables of the runs from y0, which are numbered from zero."""

    @abstractmethod
    def work(self) -> float:
        """Return roughly what a run costs, in seconds of a double pendulum."""

    @abstractmethod
    def illustrate(self, stored: StoredStudy, folder: Path) -> None:
        """Write the pictures."""

    def check(self) -> None:
        """Refuse keys that do not fit the system, before anything is stored."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.run_count()
        self.check()
        return self

    @property
    def built(self) -> Flow | Map:
        return self.system.build()

    @property
    def flow(self) -> Flow:
        if not isinstance(system := self.built, Flow):
            raise InputError(f"a {self.kind} study needs a flow, and this system is a map")
        return system

    @property
    def layout(self) -> Starts:
        return _starts(self.starts.model_dump_json(), self.built, self.seed)

    def run_count(self) -> int:
        return self.layout.count

    def chunk_size(self) -> int:
        """Keep every lane busy, and leave a few chunks to share even in a small study."""
        runs = min(_CHUNK / max(self.work(), 1), self.run_count() / 4)
        return 16 * math.ceil(runs / 16)

    def prepare(self) -> Callable[[range], Tables]:
        layout, names = self.layout, self.built.states

        def compute(runs: range) -> Tables:
            y0, swept = layout.states(runs), layout.parameters(np.array(runs, np.int64))
            options = Options(tol=self.tol, max_steps=self.max_steps, threads=1, parameters=swept)
            options["max_step"] = self.max_step
            tables = self.compute(y0, options)
            tables["runs"] = named([f"start_{x}" for x in names], y0) | swept | tables["runs"]
            for table in (table for table in tables.values() if "run" in table):
                table["run"] = table["run"] + runs.start
            return tables

        compute(range(0))  # This compiles.
        return compute

    def draw(self, stored: StoredStudy, folder: Path) -> None:
        self.write_report(stored, folder)
        self.illustrate(stored, folder)

    def write_report(self, stored: StoredStudy, folder: Path) -> None:
        """Write each run's cost and termination."""
        stored.select("runs", "run", *_COST).export(folder / "report.csv")

    def summarise(self, stored: StoredStudy) -> dict[str, Any]:
        steps, worst = 0, math.nan
        for batch in stored.select("runs", "steps", "energy_error").batches():
            steps += int(batch["steps"].sum())
            worst = np.fmax.reduce(batch["energy_error"], initial=worst)
        return {"steps": steps} | ({"max_energy_error": float(worst)} if np.isfinite(worst) else {})

    def observe(self, name: str, run: NDArray[np.int64], t: Array, states: Array) -> Array:
        """Return a quantity at stored states."""
        system = self.built
        if not isinstance(system, Flow) or name in system.states:
            return states[:, system.index(name)]
        rows = self.layout.parameter_rows(run)
        return observe(system.quantity(name), list(system.parameters), t, states, rows)


@functools.lru_cache(maxsize=8)
def _starts(keys: str, system: Flow | Map, seed: int) -> Starts:
    return Starts(StartKeys.model_validate_json(keys), system, seed)


def named(names: Any, rows: Array) -> Columns:
    """Return the columns of `rows` under `names`."""
    return dict(zip(names, rows.T, strict=True))


def long_table(names: Any, t: Array, values: Array) -> Columns:
    """Return (runs, times, n) as a row for each run and time, without those after a run's end."""
    run, sample = np.nonzero(~np.isnan(values).all(axis=2))
    return {"run": run, "t": t[sample]} | named(names, values[run, sample])


def export(stored: StoredStudy, table: str, path: Path) -> None:
    """Copy a table beside the pictures, unless it is so long that only the store should hold it."""
    if (selection := stored.select(table)).count() <= _MOST_EXPORTED:
        selection.export(path)


def read_rows(
    stored: StoredStudy, table: str, most: int, **filters: Any
) -> tuple[NDArray[np.int64], Array, Array]:
    """Return a table's run, t and values. Past `most` rows, take every so many runs, or rows."""
    selection, pieces = stored.select(table, **filters), []
    stride = max(1, math.ceil(selection.count() / most))
    for batch in selection.batches():
        run, seq, *columns = batch.values()
        keep = (run if stored.record.runs > 100 * stride else seq) % stride == 0
        pieces.append((run[keep], np.column_stack(columns)[keep]))
    runs, rows = map(np.concatenate, zip(*pieces, strict=True))
    return runs, rows[:, 0], rows[:, 1:]
