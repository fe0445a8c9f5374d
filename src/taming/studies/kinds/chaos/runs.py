"""The base class of the studies of many runs: a system, its starts, and each run's cost."""

import functools
import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, ValidationInfo, field_validator, model_validator

from taming.errors import InputError
from taming.studies import costs
from taming.studies.derived import Derived
from taming.studies.keys.starts import StartKeys, Starts
from taming.studies.keys.system import SystemKeys
from taming.studies.stored import StoredStudy
from taming.studies.study import Study
from taming.studies.weights import weighted_outcomes
from taming.support.arguments import Array, one_of, states
from taming.support.tables import Columns, Tables
from taming.support.validation import Frozen
from taming.systems.ensemble import Options
from taming.systems.formula import observe
from taming.systems.integration import columns
from taming.systems.system import Flow, Map

STATE_TABLES = ("samples", "crossings")
"""The tables whose columns are run, seq, t and the state."""

_CHUNK = 75_000  # Target work for a chunk, in simulated seconds of a double pendulum.
_COST = ("status", "reason", "stop_time", "steps", "rejected", "evaluations", "energy_error")


class Picture(Frozen):
    """Keys that change the pictures, and no run."""

    format: Literal["png", "pdf", "svg"] = "png"
    title: str = ""

    def path(self, folder: Path, stem: str) -> Path:
        return folder / f"{stem}.{self.format}"


class RangedPicture(Picture):
    """`ranges` has [low, high] for an axis, by the name of its quantity, which may end in _deg."""

    ranges: dict[str, tuple[float, float]] = {}  # noqa: RUF012 (pydantic copies it)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for key, (low, high) in self.ranges.items():
            if not low < high:
                raise InputError(f"ranges.{key} is [low, high], not {[low, high]}")
            if f"{key}_deg" in self.ranges:
                raise InputError(f"ranges gives both {key} and {key}_deg")
        return self

    @property
    def limits(self) -> dict[str, tuple[float, float]]:
        """The ranges, with angles in radians."""
        return {
            key.removesuffix("_deg"): (math.radians(low), math.radians(high))
            if key.endswith("_deg")
            else (low, high)
            for key, (low, high) in self.ranges.items()
        }


class EnsembleStudy(Study):
    """A study of many runs of one system. `tol` and `max_steps` are those of `integrate`."""

    system: SystemKeys
    starts: StartKeys = StartKeys()
    tol: float = Field(default=1e-12, ge=1e-16, le=1)
    max_steps: int = Field(default=10_000_000, ge=1, lt=2**53)
    max_step: float | None = Field(default=None, gt=0)
    picture: RangedPicture = RangedPicture()

    @abstractmethod
    def compute(self, y0: Array, options: Options) -> Tables:
        """Return the tables of the runs from y0, which are numbered from zero."""

    @abstractmethod
    def work(self) -> float:
        """Return roughly what a run costs, in seconds of a double pendulum."""

    @abstractmethod
    def illustrate(self, stored: StoredStudy, folder: Path) -> None:
        """Write the pictures."""

    @abstractmethod
    def axes(self) -> Sequence[str]:
        """Return the quantities on the axes of the pictures, which `picture.ranges` may name."""

    def check(self) -> None:
        """Refuse keys that do not fit the system, before anything is stored."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.run_count()
        self.check()
        for name in self.picture.limits:
            one_of(name, self.axes(), "axis, for picture.ranges, that shows")
        return self

    @field_validator("starts", mode="before")
    @classmethod
    def _list_states(cls, starts: Any, info: ValidationInfo) -> Any:
        """Take states, (n,) or (runs, n), in place of the table."""
        if not isinstance(starts, np.ndarray | list | tuple) or "system" not in info.data:
            return starts
        names = info.data["system"].build().states
        y0 = states(starts, "the array", len(names))
        if not (y0.size and np.isfinite(y0).all()):
            raise InputError("the array needs at least one state, and only finite numbers")
        return {"state": dict(zip(names, y0.T.tolist(), strict=True))}

    @property
    def built(self) -> Flow | Map:
        return self.system.build()

    @property
    def flow(self) -> Flow:
        if not isinstance(system := self.built, Flow):
            raise InputError(f"a {self.kind} study needs a flow, and this system is a map")
        return system

    @property
    def has_energy(self) -> bool:
        return isinstance(system := self.built, Flow) and "energy" in system.observables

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
        layout, names, has_energy = self.layout, self.built.states, self.has_energy

        def compute(runs: range) -> Tables:
            y0, swept = layout.states(runs), layout.parameters(np.array(runs, np.int64))
            options = Options(tol=self.tol, max_steps=self.max_steps, threads=1, parameters=swept)
            options["max_step"] = self.max_step
            tables = self.compute(y0, options)
            tables["runs"] = named([f"start_{x}" for x in names], y0) | swept | tables["runs"]
            if "energy" in swept and not has_energy:  # Or the report's NaN would hide it.
                tables["runs"]["energy"] = swept["energy"]
            if layout.weighted:
                tables["runs"]["weight"] = layout.weights(runs, y0)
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
        stored.select("runs", "run", *_COST, *costs.COLUMNS).export(folder / "report.csv")

    def summarise(self, stored: StoredStudy) -> dict[str, Any]:
        steps, worst = 0, math.nan
        for batch in stored.select("runs", "steps", "energy_error").batches():
            steps += int(batch["steps"].sum())
            worst = np.fmax.reduce(batch["energy_error"], initial=worst)
        summary: dict[str, Any] = {"steps": steps}
        summary |= {"max_energy_error": float(worst)} if np.isfinite(worst) else {}
        if self.layout.weighted:
            summary |= weighted_outcomes(stored.select("runs", "reason", "weight").batches())
        return summary

    def observables(self, stored: Sequence[str]) -> Derived:
        """Return what can be computed from one of the `STATE_TABLES`, with the columns `stored`."""
        flow = self.built
        if not isinstance(flow, Flow):
            return Derived()
        # A store may have changed a state's name, to tell m from M.
        renamed = dict(zip(flow.states, stored[3:], strict=True))
        groups = {name: [renamed.get(x, x) for x in flow.labels(name)] for name in flow.observables}
        sources = {x: (name, i) for name in groups for i, x in enumerate(groups[name])}

        def compute(inputs: Sequence[NDArray[Any]], names: Sequence[str]) -> Columns:
            run, t, *y = inputs
            rows = self.layout.parameter_rows(run)
            at = (list(flow.parameters), self.times_of(t), np.column_stack(y), rows)
            formulas = {name: flow.observables[name] for name, _ in map(sources.__getitem__, names)}
            values = {k: observe(f, *at).reshape(len(t), len(f)) for k, f in formulas.items()}
            return {x: values[sources[x][0]][:, sources[x][1]] for x in names}

        further = [name for name in sources if name not in stored]
        constant = ["energy"] if flow.conservative else []
        return Derived(further, ["run", *stored[2:]], compute, groups, constant)

    def with_observables(self, samples: Columns) -> Columns:
        """Return stored samples with the columns that `TimeSeries.columns` has."""
        run, _, t, *y = samples.values()
        rows = self.layout.parameter_rows(run)
        return {"run": run} | columns(self.flow, t, np.column_stack(y), rows)

    def times_of(self, t: Array) -> Array:
        """Return the system's time at the rows whose column `t` this is."""
        return t

    def observe(self, name: str, run: NDArray[np.int64], t: Array, states: Array) -> Array:
        """Return a quantity at stored states."""
        system = self.built
        if not isinstance(system, Flow) or name in system.states:
            return states[:, system.index(name)]
        rows = self.layout.parameter_rows(run)
        return observe(
            system.quantity(name), list(system.parameters), self.times_of(t), states, rows
        )


@functools.lru_cache(maxsize=8)
def _starts(keys: str, system: Flow | Map, seed: int) -> Starts:
    return Starts(StartKeys.model_validate_json(keys), system, seed)


def named(names: Any, rows: Array) -> Columns:
    """Return the columns of `rows` under `names`."""
    return dict(zip(names, rows.T, strict=True))
