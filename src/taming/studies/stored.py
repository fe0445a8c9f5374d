"""Reads stored studies: selections of their rows, and the forms in which to take them."""

import math
import os
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from taming.errors import InputError, import_extra, suggestion
from taming.ports.store import Between, Layout, Query, Store, StudyRecord
from taming.studies import costs
from taming.studies.derived import Derivation, Derived
from taming.studies.queries import Scope
from taming.support.tables import Columns

CONTROL_KIND = "control"


@dataclass(frozen=True)
class Backend:
    """What reading a store needs from the application, which chooses the adapters.

    Attributes:
        connect: Opens the store for one query.
        writers: The function that writes batches of rows, for each ending of a file's name.
        draw: Draws a study into a folder. Its last argument says whether user code may run.
        observables: Gives what a study's system can compute from the rows of one of its tables.
    """

    connect: Callable[[], AbstractContextManager[Store]]
    writers: Mapping[str, Callable[[Path, Iterator[Columns]], None]]
    draw: Callable[["StoredStudy", Path, bool], None]
    observables: Callable[["StoredStudy", str], Derived]


@dataclass(frozen=True)
class Selection:
    """Rows in the order of their runs. Nothing is read until one of these methods is called."""

    _backend: Backend = field(repr=False)
    _query: Query
    _runs: int = field(repr=False)
    _derivation: Derivation | None = field(default=None, repr=False)

    def count(self) -> int:
        """Return the number of rows."""
        if self._derivation and self._derivation.conditions:
            return sum(map(_length, self.batches()))
        with self._backend.connect() as store:
            return store.count(self._query)

    def numpy(self, limit: int | None = None) -> Columns:
        """Return an array for each column: of all the rows, or of the first `limit`."""
        if not self._derivation or (limit is not None and not self._derivation.conditions):
            with self._backend.connect() as store:
                return self._finished(store.select(self._query, limit))
        pieces, count = [], 0
        with closing(self.batches()) as batches:
            for batch in batches:
                pieces.append(batch)
                if (count := count + _length(batch)) >= (math.inf if limit is None else limit):
                    break
        return {name: np.concatenate([x[name] for x in pieces])[:limit] for name in pieces[0]}

    def batches(self, rows: int = 250_000) -> Generator[Columns, None, None]:
        """Yield one or more sets of arrays, each of whole runs and near `rows` rows at most."""
        with closing(self._stored_batches(rows)) as batches:
            yield from map(self._finished, batches)

    def _finished(self, rows: Columns) -> Columns:
        return self._derivation(rows) if self._derivation else rows

    def _stored_batches(self, rows: int) -> Generator[Columns, None, None]:
        run = (self._query.table, "run")
        with self._backend.connect() as store:
            total = store.count(self._query)
            if total <= rows:
                yield store.select(self._query)
                return
            pending = [range(self._runs)]
            while pending:
                runs = pending.pop()
                span = (run, (Between(runs.start, runs.stop - 1),))
                query = replace(self._query, conditions=(*self._query.conditions, span))
                count = store.count(query)
                if count > rows and len(runs) > 1:
                    step = math.ceil(len(runs) / math.ceil(1.25 * count / rows))
                    pending += [runs[i : i + step] for i in range(0, len(runs), step)][::-1]
                elif count:
                    yield store.select(query)

    def pandas(self) -> Any:
        """Return a `pandas.DataFrame`."""
        return import_extra("pandas", "frames").DataFrame(self.numpy(), copy=False)

    def polars(self) -> Any:
        """Return a `polars.DataFrame`, in which a missing number is null."""
        return import_extra("polars", "frames").from_arrow(self.arrow())

    def arrow(self) -> Any:
        """Return a `pyarrow.Table`, in which a missing number is null."""
        arrow = import_extra("pyarrow", "frames")
        return arrow.table(
            {
                name: arrow.array(
                    a, arrow.string() if a.dtype == object else None, from_pandas=True
                )
                for name, a in self.numpy().items()
            }
        )

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write a .parquet, .csv or .json file, in bounded memory, whole or not at all."""
        path, writers = Path(path), self._backend.writers
        if path.suffix.lower() not in writers:
            raise InputError(f"Cannot tell the format of {path}. End it in {', '.join(writers)}.")
        with closing(self.batches()) as batches:
            writers[path.suffix.lower()](path, batches)


def _length(rows: Columns) -> int:
    return len(next(iter(rows.values())))


@dataclass(frozen=True)
class StoredStudy:
    """One study in a store: its `record`, and the columns of its `tables`."""

    record: StudyRecord
    tables: Layout
    _backend: Backend = field(repr=False)

    def select(self, table: str = "runs", /, *columns: str, **filters: Any) -> Selection:
        """Choose columns (by default, those stored) of the rows of `table` that pass every filter.

        A filter is a value, a list of values, or a closed range `(low, high)` in which None leaves
        an end open. Add `_deg` to an angle's name to filter in degrees. A name that `table` lacks
        is looked up in `runs`, and one written like `runs.energy` always is.

        The `derived` columns can be chosen and filtered too. An observable's name, such as
        "momenta", stands for all of its columns, and "*" for every stored and derived column.
        """
        scope = Scope(self.record.number, self.tables, table)
        if others := {x for x in [*columns, *map(scope.stem, filters)] if not scope.stores(x)}:
            try:
                scope = replace(scope, derived=self._derived(table))
            except InputError as error:
                if others != {"energy"}:
                    raise
                warnings.warn(f"{error} Here, energy is that of each run's start.", stacklevel=2)
        query, derivation = scope.plan(columns, filters)
        return Selection(self._backend, query, self.record.runs, derivation)

    def derived(self, table: str = "runs") -> list[str]:
        """Return the columns that `select` can compute for `table`, beside the stored ones.

        For samples and crossings these are the system's observables, under the names that
        `columns()` gives them. For `runs` they are `seconds`, `time_share` and `peak_memory`.
        """
        return Scope(self.record.number, self.tables, table, self._derived(table)).computed

    def summary(self) -> dict[str, Any]:
        """Return the study's number and name, its runs by status, and its crossings if any."""
        record = self.record
        summary = {"study": record.number, "name": record.name, "runs": record.stored_runs}
        with self._backend.connect() as store:
            if "crossings" in self.tables:
                summary["crossings"] = store.count(self.select("crossings", "run")._query)
            return summary | {"statuses": store.tally(self.select("runs", "status")._query)}

    def draw(self, folder: str | os.PathLike[str], *, allow_code: bool = False) -> None:
        """Write the study's pictures and reports into `folder` again, without computing a run.

        A study whose system is `module:name` imports that module, and so needs `allow_code`.
        """
        record = self.record
        if record.kind == CONTROL_KIND:
            raise InputError(
                f"Study {record.number} is a control run, whose report is in its run's folder. "
                "The store has its samples, to slice or export."
            )
        if record.stored_runs < record.runs:
            raise InputError(
                f"Study {record.number} has only {record.stored_runs} of its {record.runs} runs. "
                "Run its command again to compute the rest."
            )
        self._backend.draw(self, Path(folder), allow_code)

    def _derived(self, table: str) -> Derived:
        if table != "runs":
            return self._backend.observables(self, table)
        if set(costs.INPUTS) <= self.tables["runs"].keys():
            return costs.run_costs(self._chunk_costs, self.select("runs", *costs.INPUTS).batches)
        return Derived()

    def _chunk_costs(self) -> Columns:
        with self._backend.connect() as store:
            return store.costs(self.record.number)


@dataclass(frozen=True)
class StoreReader:
    """A store, for reading. It holds no connection or lock between queries, so needs no closing."""

    name: str
    _backend: Backend = field(repr=False)

    def studies(self) -> list[StudyRecord]:
        """List the studies, oldest first."""
        with self._backend.connect() as store:
            return store.studies()

    def study(self, which: int | str | None = None) -> StoredStudy:
        """Return the study with this number or key, the newest with this name, or the newest."""
        with self._backend.connect() as store:
            records = store.studies()
            for record in reversed(records):
                if which is None or str(which) in (str(record.number), record.name, record.key):
                    return StoredStudy(record, store.layout(record.number), self._backend)
        if not records:
            raise InputError(f"{self.name} holds no study yet.")
        known = [*dict.fromkeys(r.name for r in records), *(str(r.number) for r in records)]
        raise InputError(f"{self.name} has no study {which!r}. {suggestion(str(which), known)}")
