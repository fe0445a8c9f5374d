"""Reading a store: its studies, their rows, and their pictures again."""

import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from taming.app.studies import recorded
from taming.app.studies.backends import Location, connect_store
from taming.app.studies.filters import condition
from taming.app.studies.selection import Connect, Selection
from taming.app.studies.study import parse_study
from taming.errors import InputError, suggestion
from taming.model.study import Column, Layout, Query, StudyRecord, redact


@dataclass(frozen=True)
class StoredStudy:
    """One study in a store: its `record`, and the columns of its `tables`."""

    record: StudyRecord
    tables: Layout
    _connect: Connect = field(repr=False)

    def select(self, table: str = "runs", /, *columns: str, **filters: Any) -> Selection:
        """Choose columns (by default, all) of the rows of `table` that pass every filter.

        A filter is a value, a list of values, or a closed range `(low, high)` in which None leaves
        an end open. Add `_deg` to an angle's name to filter in degrees. A name that `table` lacks
        is looked up in `runs`, and one written like `runs.energy` always is.
        """
        return Selection(self._connect, self._query(table, columns, filters), self.record.runs)

    def summary(self) -> dict[str, Any]:
        """Return the study's number and name, its runs by status, and its crossings if any."""
        record = self.record
        summary = {"study": record.number, "name": record.name, "runs": record.stored_runs}
        with self._connect() as store:
            if "crossings" in self.tables:
                summary["crossings"] = store.count(self._query("crossings", ["run"], {}))
            return summary | {"statuses": store.tally(self._query("runs", ["status"], {}))}

    def draw(self, folder: str | os.PathLike[str]) -> None:
        """Write the study's pictures and reports into `folder` again, without computing a run."""
        record = self.record
        if record.kind == recorded.KIND:
            raise InputError(
                f"Study {record.number} is a control run, whose report is in its run's folder. "
                "The store has its samples, to slice or export."
            )
        if record.stored_runs < record.runs:
            raise InputError(
                f"Study {record.number} has only {record.stored_runs} of its {record.runs} runs. "
                "Run its command again to compute the rest."
            )
        study = parse_study(record.specification, f"study {record.number}")
        Path(folder).mkdir(parents=True, exist_ok=True)
        study.draw(self, Path(folder))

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

    def _column(self, table: str, name: str) -> tuple[Column, type]:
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
    _connect: Connect = field(repr=False)

    def studies(self) -> list[StudyRecord]:
        """List the studies, oldest first."""
        with self._connect() as store:
            return store.studies()

    def study(self, which: int | str | None = None) -> StoredStudy:
        """Return the study with this number or key, the newest with this name, or the newest."""
        with self._connect() as store:
            records = store.studies()
            for record in reversed(records):
                if which is None or str(which) in (str(record.number), record.name, record.key):
                    return StoredStudy(record, store.layout(record.number), self._connect)
        if not records:
            raise InputError(f"{self.name} holds no study yet.")
        known = [*dict.fromkeys(r.name for r in records), *(str(r.number) for r in records)]
        raise InputError(f"{self.name} has no study {which!r}. {suggestion(str(which), known)}")


def open_store(location: Location) -> StoreReader:
    """Read the studies in a DuckDB file, or in the PostgreSQL database at a URL."""
    connect_store(location).close()  # A wrong address fails here, not at the first query.
    return StoreReader(redact(os.fspath(location)), lambda: closing(connect_store(location)))
