"""A store in a PostgreSQL database, which takes one writer for each study, and any readers.

A pooler such as PgBouncer may hand each transaction to another server session. So nothing here is
prepared, every setting is local to its transaction, and the one lock that outlasts a transaction
is held by a client that keeps its session: see `PostgresStore._transaction`.
"""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict

from taming.adapters.stores import tables
from taming.adapters.stores.binary_copy import encode
from taming.adapters.stores.sql import PATIENCE, SqlStore
from taming.errors import InputError, TamingError, UnreachableError
from taming.ports.store import RESUME, StoreError, StudyDefinition, redact
from taming.support.tables import Columns

_CATALOGUE_LOCK = int.from_bytes(b"taming")
_ROWS_AT_ONCE = 20_000

# Each end gives up on a silent peer within a minute, so no wait and no claim lasts for ever.
_DEFAULTS: dict[str, Any] = {
    "application_name": "taming",
    "connect_timeout": 10,
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
    "tcp_user_timeout": 60_000,
}
_SETTINGS = """
SET LOCAL search_path = public; SET LOCAL tcp_keepalives_idle = 30;
SET LOCAL tcp_keepalives_interval = 10; SET LOCAL tcp_keepalives_count = 3;
"""
# A writer waits for its next chunk inside an empty transaction, which blocks nobody. The server has
# transaction_timeout from version 17 on.
_WHILE_CLAIMING = """
SET LOCAL idle_in_transaction_session_timeout = 0;
SELECT set_config('transaction_timeout', '0', true)
WHERE current_setting('transaction_timeout', true) IS NOT NULL;
"""


class PostgresStore(SqlStore):
    """The store at `url`. To `write` makes its tables if need be."""

    system_columns = frozenset({"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"})

    def __init__(self, url: str, *, write: bool = False) -> None:
        super().__init__()
        self.name = redact(url)
        self._connection = _connect(url)
        self._claiming = self._in_transaction = False
        try:
            if write:
                self._ensure_catalogue()
            else:
                self._has_catalogue()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        if self._claiming:
            with suppress(TamingError):  # A session that is lost has released its locks.
                self._send("SELECT pg_advisory_unlock_all(); COMMIT")
        self._connection.close()

    def _execute(self, sql: str, *values: object) -> list[Any]:
        with self._cursor() as cursor:
            cursor.execute(sql, values or None)
            return cursor.fetchall() if cursor.description else []

    def _fetch(self, sql: str, values: Sequence[object], types: Mapping[str, type]) -> Columns:
        with self._cursor() as cursor:
            cursor.execute(sql, values, binary=True)
            columns: Columns = {
                name: np.empty(cursor.rowcount, object if kind is str else kind)
                for name, kind in types.items()
            }
            for start in range(0, cursor.rowcount, _ROWS_AT_ONCE):
                block = zip(*cursor.fetchmany(_ROWS_AT_ONCE), strict=True)
                for array, cells in zip(columns.values(), block, strict=True):
                    array[start : start + len(cells)] = cells
            return columns

    def _load(self, table: str, columns: Columns) -> None:
        sql = f"COPY {table} ({', '.join(map(tables.quoted, columns))}) FROM STDIN (FORMAT binary)"
        with self._cursor() as cursor, cursor.copy(sql) as copy:
            for block in encode(columns):
                copy.write(block)

    def _create_table(self, study: int, table: str, columns: Mapping[str, type]) -> None:
        # An index shares its names with the tables, so the default, runs_pkey, could be a table's.
        index = f"taming_key_{zlib.crc32(table.encode()):08x}"
        self._execute(
            f"CREATE TABLE {tables.table_name(study, table)} ({tables.declarations(columns)},"
            f" CONSTRAINT {index} PRIMARY KEY ({', '.join(tables.row_key(table))}))"
        )

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        """Run a block as one transaction, or as a part of the one that is under way.

        From a claim on, each transaction begins the next as it ends. A pooler then never takes back
        the session that holds the study's lock, and it ends that session if this client dies.
        """
        if self._in_transaction:
            yield
            return
        self._in_transaction = True
        try:
            if not self._claiming:
                self._send(f"BEGIN ISOLATION LEVEL READ COMMITTED; {_SETTINGS}")
            yield
            self._end("COMMIT")
        except BaseException:
            with suppress(TamingError):  # A failed commit or a lost connection has rolled back.
                self._end("ROLLBACK")
            raise
        finally:
            self._in_transaction = False

    def _end(self, how: str) -> None:
        self._send(f"{how} AND CHAIN; {_SETTINGS} {_WHILE_CLAIMING}" if self._claiming else how)

    def _lock_study(self, study: StudyDefinition) -> None:
        try:
            with self._transaction():
                self._claiming = True
                self._execute(f"SET LOCAL lock_timeout = {PATIENCE * 1000:.0f}")
                self._execute("SELECT pg_advisory_lock($1)", int(study.key[:15], 16))
        except StoreError as error:
            if not isinstance(error.__cause__, errors.LockNotAvailable):
                raise
            raise StoreError(
                f"{study.name} is in use: another process is writing this very study to "
                f"{self.name}. Wait for it, or stop it; you can query the study meanwhile."
            ) from error

    def _lock_catalogue(self) -> None:
        self._execute("SELECT pg_advisory_xact_lock($1)", _CATALOGUE_LOCK)

    def _send(self, statements: str) -> None:
        with self._explained():
            self._connection.execute(statements)

    @contextmanager
    def _cursor(self) -> Iterator[psycopg.RawCursor[Any]]:
        with self._transaction(), self._explained(), psycopg.RawCursor(self._connection) as cursor:
            yield cursor

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            raise self._explanation(error) from error

    def _explanation(self, error: psycopg.Error) -> TamingError:
        if isinstance(error, errors.DiskFull):
            return StoreError(f"The disk has no room for {self.name}. Free some space. {RESUME}")
        if self._connection.closed:
            return UnreachableError(
                f"Lost the connection to {self.name} ({_cause(error)}). {RESUME}"
            )
        if isinstance(error, errors.InsufficientPrivilege):
            return StoreError(
                f"Cannot use the store {self.name}: {_cause(error)}. Connect as the role that owns "
                "the database, or as one that has been granted it."
            )
        if isinstance(error, errors.TooManyColumns | errors.ProgramLimitExceeded):
            return StoreError(
                f"Cannot use the store {self.name}: {_cause(error)}. A row in PostgreSQL holds "
                "about 1,000 numbers. Use a table with more rows and fewer columns, or DuckDB."
            )
        return StoreError(f"Cannot use the store {self.name}: {_cause(error)}")


def _connect(url: str) -> psycopg.Connection[Any]:
    settings: dict[str, Any] = _DEFAULTS | _parse(url) | {"client_encoding": "UTF8"}
    try:
        return psycopg.connect(autocommit=True, prepare_threshold=None, **settings)
    except (psycopg.Error, UnicodeError) as error:
        # Not chained: psycopg's error holds the connection, and that holds the password.
        cause = _cause(error)
    raise UnreachableError(
        f"Cannot connect to {redact(url)} ({cause}). "
        "Check that the server is running, and the address, database, user and password."
    )


def _parse(url: str) -> dict[str, Any]:
    """Refuse a malformed URL ourselves, since libpq's message would quote its password."""
    credentials = url.partition("://")[2].rpartition("@")[0]
    with suppress(psycopg.Error, UnicodeError):
        settings = conninfo_to_dict(url)
        ports = str(settings.get("port", ""))
        if not {"@", "/", "?"} & {*credentials} and {*ports} <= {*"0123456789,"}:
            return settings
    raise InputError(
        f"Cannot read the address {redact(url)}. Write postgresql://user:password@host:port/"
        "database, with @ / ? & % in a name or password as %40 %2F %3F %26 %25; or leave the "
        "password to PGPASSWORD or ~/.pgpass."
    )


def _cause(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0]
