"""Reads stored studies: selections of their rows, and the forms in which to take them."""

import math
import os
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from taming.errors import InputError, import_extra, suggestion
from taming.ports.store import Between, ColumnName, Layout, Query, Store, StudyRecord
from taming.studies.filters import condition
from taming.support.tables import Columns

CONTROL_KIND = "control"


@dataclass(frozen=True)
class Backend:
    """What reading a store needs from the application, which chooses the adapters.

    Attributes:
        connect: Opens the store for one query.
        writers: The function that writes batches of rows, for each ending of a file's name.
        draw: Draws a study into a folder. Its last argument says whether user code may run.
    """

    connect: Callable[[], AbstractContextManager[Store]]
    writers: Mapping[str, Callable[[Path, Iterator[Columns]], None]]
    draw: Callable[["StoredStudy", Path, bool], None]


@dataclass(frozen=True)
class Selection:
    """Rows in the order of their runs. Nothing is read until one of these methods is called."""

    _backend: Backend = field(repr=False)
    _query: Query
    _runs: int = field(repr=False)

    def count(self) -> int:
        """Return the number of rows."""
        with self._backend.connect() as store:
            return store.count(self._query)

    def numpy(self, limit: int | None = None) -> Columns:
        """Return an array for each column: of all the rows, or of the first `limit`."""
        with self._backend.connect() as store:
            return store.select(self._query, limit)

    def batches(self, rows: int = 250_000) -> Generator[Columns, None, None]:
        """Yield one or more sets of arrays, each of whole runs and near `rows` rows at most."""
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


@dataclass(frozen=True)
class StoredStudy:
    """One study in a store: its `record`, and the columns of its `tables`."""

    record: StudyRecord
    tables: Layout
    _backend: Backend = field(repr=False)

    def select(self, table: str = "runs", /, *columns: str, **filters: Any) -> Selection:
        """Choose columns (by default, all) of the rows of `table` that pass every filter.

        A filter is a value, a list of values, or a closed range `(low, high)` in which None leaves
        an end open. Add `_deg` to an angle's name to filter in degrees. A name that `table` lacks
        is looked up in `runs`, and one written like `runs.energy` always is.
        """
        return Selection(self._backend, self._query(table, columns, filters), self.record.runs)

    def summary(self) -> dict[str, Any]:
        """Return the study's number and name, its runs by status, and its crossings if any."""
        record = self.record
        summary = {"study": record.number, "name": record.name, "runs": record.stored_runs}
        with self._backend.connect() as store:
            if "crossings" in self.tables:
                summary["crossings"] = store.count(self._query("crossings", ["run"], {}))
            return summary | {"statuses": store.tally(self._query("runs", ["status"], {}))}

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

    def _query(self, table: str, columns: Sequence[str], filters: dict[str, Any]) -> Query:
        if table not in self.tables:
            raise InputError(
                f"Study {self.record.number} has no table {table!r}. "
                + suggestion(table, self.tables)
            )
        chosen = dict(self._column(table, name) for name in columns or self.tables[table])
        if len({name for _, name in chosen}) < len(chosen):
            raise InputError(f"Two of {', '.join(columns)} have one name. Select them apart.")
        conditions = []
        for name, wanted in filters.items():
            literal = name.removeprefix("runs.") in self.tables[table] | self.tables["runs"]
            stem = name if literal else name.removesuffix("_deg")
            column, kind = self._column(table, stem)
            conditions.append((column, condition(name, kind, wanted, degrees=stem != name)))
        return Query(self.record.number, table, chosen, tuple(conditions))

    def _column(self, table: str, name: str) -> tuple[ColumnName, type]:
        for owner, own in [(table, name), ("runs", name.removeprefix("runs."))]:
            if own in self.tables[owner]:
                return (owner, own), self.tables[owner][own]
        raise InputError(
            f"The table {table!r} of study {self.record.number} has no column {name!r}. "
            + suggestion(name, self.tables[table] | self.tables["runs"])
        )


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
