"""The Store port on any SQL database: all but the connection, its locks and its bulk transfers."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from typing import Any, ClassVar

from taming.adapters.stores import tables
from taming.ports.store import (
    Cell,
    Chunk,
    ColumnName,
    Layout,
    Query,
    StoreError,
    StudyDefinition,
    StudyRecord,
)
from taming.support.tables import Columns

PATIENCE = 2.0
"""How long to wait for a lock [s]: enough for a query, or a killed writer, to end."""

_ESCAPE = "taming_"


class SqlStore(ABC):
    """A store that is called `name` in messages. Statements number their values $1, $2, ...

    Attributes:
        system_columns: The names that the database keeps for itself. A study's column with such a
            name is stored with the prefix "taming_", and is read back under its own name.
    """

    name: str
    system_columns: ClassVar[frozenset[str]] = frozenset()

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._recognised = False

    @abstractmethod
    def _execute(self, sql: str, *values: object) -> list[Any]:
        """Run a statement and return its rows, raising only this package's errors."""

    @abstractmethod
    def _fetch(self, sql: str, values: Sequence[object], types: Mapping[str, type]) -> Columns:
        """Run a SELECT and return its columns, with NaN for NULL."""

    @abstractmethod
    def _load(self, table: str, columns: Columns) -> None:
        """Insert rows in bulk, with NULL for NaN."""

    @abstractmethod
    def _create_table(self, study: int, table: str, columns: Mapping[str, type]) -> None: ...

    @abstractmethod
    def _transaction(self) -> AbstractContextManager[None]:
        """Commit the statements of a block together, or roll them back if it raises."""

    @abstractmethod
    def _lock_study(self, study: StudyDefinition) -> None:
        """Keep other writers from `study` until the connection ends, or raise if one is there."""

    @abstractmethod
    def _lock_catalogue(self) -> None:
        """Keep other writers from adding a study until the transaction ends."""

    def studies(self) -> list[StudyRecord]:
        if not (self._recognised or self._has_catalogue()):
            return []
        rows = self._execute(
            "SELECT key, name, kind, CAST(specification AS TEXT), seed, runs, study,"
            " (SELECT CAST(coalesce(sum(runs), 0) AS BIGINT) FROM chunks WHERE study = s.study),"
            " package_version, created FROM studies s ORDER BY study"
        )
        return [
            StudyRecord(key, name, kind, json.loads(text), seed, runs, n, stored, by, _utc(at))
            for key, name, kind, text, seed, runs, n, stored, by, at in rows
        ]

    def claim(self, study: StudyDefinition) -> list[range]:
        self._lock_study(study)
        number, text = self._number(study), json.dumps(study.specification)
        if number is None:
            return []
        self._execute(
            "UPDATE studies SET name = $1, specification = CAST(CAST($2 AS TEXT) AS JSON)"
            " WHERE study = $3 AND (name <> $1 OR CAST(specification AS TEXT) <> $2)",
            *(study.name, text, number),
        )
        rows = self._execute("SELECT first_run, runs FROM chunks WHERE study = $1", number)
        return [range(first, first + runs) for first, runs in sorted(rows)]

    def append(self, study: StudyDefinition, chunk: Chunk) -> None:
        with self._transaction():
            number = self._number(study) or self._register(study, chunk)
            self._execute(
                "INSERT INTO chunks VALUES ($1, $2, $3, $4, $5, $6)",
                *(number, chunk.runs.start, len(chunk.runs), chunk.seconds, _version(), _now()),
            )
            for table, columns in chunk.tables.items():
                if len(columns["run"]):
                    self._load(tables.table_name(number, table), self._escaped(columns))
            if chunk.peak_memory is not None:
                self._add_memory(number, chunk)
        self._numbers[study.key] = number

    def layout(self, study: int) -> Layout:
        found: Layout = {}
        for table, column, declared in self._execute(
            "SELECT table_name, column_name, upper(data_type) FROM information_schema.columns"
            " WHERE table_schema = $1 ORDER BY table_name, ordinal_position",
            tables.schema(study),
        ):
            if declared in tables.PYTHON_TYPES:
                name = column.removeprefix(_ESCAPE) if self._is_escaped(column) else column
                found.setdefault(table, {})[name] = tables.PYTHON_TYPES[declared]
        # People may keep tables of their own beside a study's.
        return {name: own for name, own in found.items() if {*tables.row_key(name)} <= {*own}}

    def costs(self, study: int) -> Columns:
        source, memory = "chunks", "CAST(NULL AS DOUBLE PRECISION)"
        if self._has_memory_table(study):
            source += (
                f" LEFT JOIN {tables.table_name(study, tables.MEMORY_TABLE)} USING (first_run)"
            )
            memory = "CAST(peak_memory AS DOUBLE PRECISION)"
        sql = f"SELECT first_run, seconds, {memory} FROM {source} WHERE study = $1 ORDER BY 1"
        return self._fetch(sql, [study], {"first_run": int, "seconds": float, "peak_memory": float})

    def select(self, query: Query, limit: int | None = None) -> Columns:
        rows, values = tables.matching(query, self._column)
        columns = ", ".join(map(self._column, query.columns))
        order = ", ".join(self._column((query.table, c)) for c in tables.row_key(query.table))
        sql = f"SELECT {columns} {rows} ORDER BY {order}"
        sql += "" if limit is None else f" LIMIT {limit:d}"
        return self._fetch(sql, values, {name: kind for (_, name), kind in query.columns.items()})

    def count(self, query: Query) -> int:
        rows, values = tables.matching(query, self._column)
        return int(self._execute(f"SELECT count(*) {rows}", *values)[0][0])

    def tally(self, query: Query) -> dict[Cell, int]:
        rows, values = tables.matching(query, self._column)
        (column,) = map(self._column, query.columns)
        return dict(
            self._execute(f"SELECT {column}, count(*) {rows} GROUP BY 1 ORDER BY 1", *values)
        )

    def _has_catalogue(self) -> bool:
        """Tell a store from a database that is not one yet, and refuse a newer format."""
        if not self._execute(
            "SELECT 1 FROM information_schema.tables"
            " WHERE table_name = 'taming_format' AND table_schema = current_schema()"
        ):
            return False
        ((found,),) = self._execute("SELECT max(version) FROM taming_format")
        if found != tables.FORMAT:
            raise StoreError(
                f"{self.name} is a store of format {found}, and taming {_version()} knows only "
                f"format {tables.FORMAT}. It was left untouched. Upgrade taming, or use another "
                "store."
            )
        self._recognised = True
        return True

    def _ensure_catalogue(self) -> None:
        with self._transaction():
            self._lock_catalogue()
            if not self._has_catalogue():
                self._execute(tables.CATALOGUE)
        self._recognised = True

    def _number(self, study: StudyDefinition) -> int | None:
        if study.key in self._numbers:
            return self._numbers[study.key]
        rows = self._execute("SELECT study FROM studies WHERE key = $1", study.key)
        return int(rows[0][0]) if rows else None

    def _register(self, study: StudyDefinition, first: Chunk) -> int:
        """Add a study, with tables shaped like its first chunk, and return its number."""
        self._lock_catalogue()
        ((number,),) = self._execute("SELECT coalesce(max(study), 0) + 1 FROM studies")
        self._execute(
            "INSERT INTO studies VALUES"
            " ($1, $2, $3, $4, $5, CAST(CAST($6 AS TEXT) AS JSON), $7, $8, $9, $10)",
            *(number, study.name, study.kind, study.runs, study.seed),
            *(json.dumps(study.specification), study.key, _version(), tables.FORMAT, _now()),
        )
        self._execute(f"CREATE SCHEMA {tables.schema(number)}")
        for table, columns in first.tables.items():
            self._create_table(number, table, tables.column_types(self._escaped(columns)))
        return int(number)

    def _add_memory(self, study: int, chunk: Chunk) -> None:
        table = tables.table_name(study, tables.MEMORY_TABLE)
        self._execute(f"CREATE TABLE IF NOT EXISTS {table} (first_run BIGINT, peak_memory BIGINT)")
        self._execute(f"INSERT INTO {table} VALUES ($1, $2)", chunk.runs.start, chunk.peak_memory)

    def _has_memory_table(self, study: int) -> bool:
        sql = "SELECT 1 FROM information_schema.tables WHERE table_schema = $1 AND table_name = $2"
        return bool(self._execute(sql, tables.schema(study), tables.MEMORY_TABLE))

    def _is_escaped(self, name: str) -> bool:
        """Whether `name` is a system column's after any prefixes, so escaping can be undone."""
        return re.sub(f"^({_ESCAPE})*", "", name) in self.system_columns

    def _stored_name(self, name: str) -> str:
        return _ESCAPE + name if self._is_escaped(name) else name

    def _escaped(self, columns: Columns) -> Columns:
        return {self._stored_name(name): array for name, array in columns.items()}

    def _column(self, column: ColumnName) -> str:
        """Return a column as SQL."""
        table, name = column
        return f"{tables.quoted(table)}.{tables.quoted(self._stored_name(name))}"


@cache
def _version() -> str:
    return version("taming")


def _now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def _utc(time: datetime) -> datetime:
    return time.replace(tzinfo=UTC)
