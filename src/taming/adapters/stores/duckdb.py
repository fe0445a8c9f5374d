"""A store in one DuckDB file, which has one writing process or any number of reading ones."""

import os
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import numpy as np

from taming.adapters.stores import tables
from taming.adapters.stores.sql import PATIENCE, SqlStore
from taming.errors import InputError, TamingError
from taming.ports.store import RESUME, Chunk, StoreError, StudyDefinition
from taming.support.tables import Columns

_CACHE = "48MB"
_TRIM_EVERY = 16_000_000  # bytes stored
_WORKSPACE = "2GB"  # A sort that needs more goes to disk.
_LOCKED = re.compile(r"set lock|file handle conflict|already attached|by another process", re.I)
_FULL = re.compile(r"No space left|File too large|quota exceeded|not enough space", re.I)
_DAMAGED = re.compile(r"Corrupt|Could not read enough bytes", re.I)


def connect() -> duckdb.DuckDBPyConnection:
    """Start a DuckDB that downloads nothing and prints nothing."""
    connection = duckdb.connect(
        config={"autoinstall_known_extensions": False, "memory_limit": _WORKSPACE}
    )
    with suppress(duckdb.InvalidInputException):  # In Jupyter without ipywidgets, it has no bar.
        connection.execute("SET enable_progress_bar = false")
    return connection


def literal(path: Path) -> str:
    """Return `path` as SQL, for the statements that take no placeholder."""
    return "'" + str(path.absolute()).replace("'", "''") + "'"


def insert(connection: duckdb.DuckDBPyConnection, table: str, columns: Columns) -> None:
    """Append arrays to `table`. DuckDB reads NaN as NULL."""
    # The SQL finds this variable by its name, which spares the view that `register` would bind.
    taming_rows = {name: np.ascontiguousarray(a) for name, a in columns.items()}  # noqa: F841
    names = ", ".join(map(tables.quoted, columns))
    connection.execute(f"INSERT INTO {table} ({names}) SELECT * FROM taming_rows")


def trim(connection: duckdb.DuckDBPyConnection) -> None:
    """Drop cached blocks, which would grow with the study. A lasting limit could fail a query."""
    with suppress(duckdb.Error):
        connection.execute(f"SET memory_limit = '{_CACHE}'; SET memory_limit = '{_WORKSPACE}'")


def _has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


class DuckDBStore(SqlStore):
    """The store at `path`. To `write` makes it if need be, and shuts out every other process."""

    def __init__(self, path: Path, *, write: bool = False) -> None:
        super().__init__()
        self.name = str(path)
        self._connection, self._untrimmed = connect(), 0
        try:
            with self._explained():
                self._open(path, write)
        except BaseException:
            self.close()
            raise

    def append(self, study: StudyDefinition, chunk: Chunk) -> None:
        super().append(study, chunk)
        self._untrimmed += sum(a.nbytes for table in chunk.tables.values() for a in table.values())
        if self._untrimmed > _TRIM_EVERY:
            self._untrimmed = 0
            trim(self._connection)

    def close(self) -> None:
        with suppress(duckdb.Error):  # What a full disk keeps from the file stays in its log.
            self._connection.close()

    def _open(self, path: Path, write: bool) -> None:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a folder or a device. Name a file, such as my.duckdb.")
        if _has_content(path):
            # Look first without the right to write, which even replaying the log would use.
            self._attach(path, "READ_ONLY")
            self._has_catalogue()
            if not write:
                return
            self._connection.execute("USE memory; DETACH store")
        elif write:
            self._create_file(path)
        else:
            raise InputError(f"There is no store at {path}. `taming run` names the one it writes.")
        self._attach(path, "READ_WRITE")
        self._ensure_catalogue()

    def _create_file(self, path: Path) -> None:
        """Put an empty database in place whole, since DuckDB cannot open half a header."""
        path.parent.mkdir(parents=True, exist_ok=True)
        log = path.with_name(f"{path.name}.wal")
        if log.exists() and not _has_content(path):
            log.unlink(missing_ok=True)  # That of a store that was killed, and then deleted.
        with TemporaryDirectory(dir=path.parent, prefix=".taming-") as folder:
            draft = Path(folder, "store")
            self._connection.execute(
                f"ATTACH {literal(draft)} AS draft (STORAGE_VERSION 'v1.4.0'); DETACH draft"
            )
            try:
                os.link(draft, path)  # Unlike a rename, this spares a rival's new store.
            except OSError:
                if not _has_content(path):
                    draft.replace(path)

    def _attach(self, path: Path, mode: str) -> None:
        deadline = time.monotonic() + PATIENCE
        spill = literal(path.with_name(f"{path.name}.{os.getpid()}.tmp"))
        while True:
            try:
                self._connection.execute(
                    f"ATTACH {literal(path)} AS store (TYPE duckdb, {mode}); USE store;"
                    f" SET temp_directory = {spill}"
                )
                return
            except duckdb.Error as error:
                if not _LOCKED.search(str(error)) or time.monotonic() > deadline:
                    raise
            time.sleep(0.05)

    def _execute(self, sql: str, *values: object) -> list[Any]:
        with self._explained():
            return self._connection.execute(sql, values).fetchall()

    def _fetch(self, sql: str, values: Sequence[object], types: Mapping[str, type]) -> Columns:
        with self._explained():
            arrays = self._connection.execute(sql, values).fetchnumpy().values()
        trim(self._connection)
        return {
            name: np.ma.filled(array, np.nan) if kind is float else np.asarray(array)
            for (name, kind), array in zip(types.items(), arrays, strict=True)
        }

    def _load(self, table: str, columns: Columns) -> None:
        with self._explained():
            insert(self._connection, table, columns)

    def _create_table(self, study: int, table: str, columns: Mapping[str, type]) -> None:
        # No primary key: DuckDB would hold its index in memory. That of `chunks` keeps rows unique.
        self._execute(
            f"CREATE TABLE {tables.table_name(study, table)} ({tables.declarations(columns)})"
        )

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        try:
            self._execute("BEGIN")
            yield
            self._execute("COMMIT")
        except BaseException:
            with suppress(TamingError):  # A failed commit has rolled back.
                self._execute("ROLLBACK")
            raise

    def _lock_study(self, study: StudyDefinition) -> None:
        """Do nothing: the lock on the file covers it."""

    def _lock_catalogue(self) -> None:
        """Do nothing: the lock on the file covers it."""

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (duckdb.Error, OSError) as error:
            raise StoreError(self._explanation(str(error).splitlines()[0])) from error
        except RuntimeError as error:
            if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt):
                raise KeyboardInterrupt from None  # DuckDB wraps Ctrl-C.
            raise

    def _explanation(self, cause: str) -> str:
        if _LOCKED.search(cause):
            holder = re.search(r"PID \d+", cause)
            return (
                f"{self.name} is in use by {holder[0] if holder else 'another connection'}, and a "
                "DuckDB file that is being written cannot be shared. Wait for it or close it, "
                "name another store, or use PostgreSQL, which takes many writers at once."
            )
        if full := _FULL.search(cause):
            return f"The disk has no room for {self.name} ({full[0]}). Free some space. {RESUME}"
        if "not a valid DuckDB database" in cause:
            return f"{self.name} is not a DuckDB file. It was left untouched. Name another store."
        if _DAMAGED.search(cause):
            return (
                f"{self.name} is damaged, or was copied only in part ({cause}). "
                "Restore it from a copy, or name another store."
            )
        return f"Cannot use the store {self.name}: {cause}"
