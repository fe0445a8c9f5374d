"""The Store port on any SQL database: all but the connection, its locks and its bulk transfers."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from typing import Any

from taming.adapters.stores import tables
from taming.errors import TamingError
from taming.ports.store import Cell, Chunk, Layout, Query, StoreError, StudyDefinition, StudyRecord
from taming.support.tables import Columns

PATIENCE = 2.0
"""How long to wait for a lock [s]: enough for a query, or a killed writer, to end."""


class SqlStore(ABC):
    """A store that is called `name` in messages. Statements number their values $1, $2, ..."""

    name: str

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
                    self._load(tables.table_name(number, table), columns)
        self._numbers[study.key] = number

    def layout(self, study: int) -> Layout:
        found: Layout = {}
        for table, column, declared in self._execute(
            "SELECT table_name, column_name, upper(data_type) FROM information_schema.columns"
            " WHERE table_schema = $1 ORDER BY table_name, ordinal_position",
            tables.schema(study),
        ):
            if declared in tables.PYTHON_TYPES:
                found.setdefault(table, {})[column] = tables.PYTHON_TYPES[declared]
        # People may keep tables of their own beside a study's.
        return {name: own for name, own in found.items() if {*tables.row_key(name)} <= {*own}}

    def select(self, query: Query, limit: int | None = None) -> Columns:
        rows, values = tables.matching(query)
        columns = ", ".join(map(tables.column_name, query.columns))
        order = ", ".join(tables.column_name((query.table, c)) for c in tables.row_key(query.table))
        sql = f"SELECT {columns} {rows} ORDER BY {order}"
        sql += "" if limit is None else f" LIMIT {limit:d}"
        return self._fetch(sql, values, {name: kind for (_, name), kind in query.columns.items()})

    def count(self, query: Query) -> int:
        rows, values = tables.matching(query)
        return int(self._execute(f"SELECT count(*) {rows}", *values)[0][0])

    def tally(self, query: Query) -> dict[Cell, int]:
        rows, values = tables.matching(query)
        (column,) = map(tables.column_name, query.columns)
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
            self._create_table(number, table, tables.column_types(columns))
        return int(number)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        try:
            self._execute("BEGIN")
            yield
            self._execute("COMMIT")
        except BaseException:
            with suppress(TamingError):  # A failed commit or a lost connection has rolled back.
                self._execute("ROLLBACK")
            raise


@cache
def _version() -> str:
    return version("taming")


def _now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def _utc(time: datetime) -> datetime:
    return time.replace(tzinfo=UTC)
