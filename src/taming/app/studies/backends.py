"""Choosing the store and the executor that an address names."""

import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeAlias

from taming.adapters.executors.threads import ThreadExecutor
from taming.errors import InputError, import_extra
from taming.model.study import redact
from taming.ports.executor import Executor
from taming.ports.store import Store

Location: TypeAlias = str | os.PathLike[str]


def connect_store(location: Location, *, write: bool = False) -> Store:
    """Open a DuckDB file, or the PostgreSQL database at a URL."""
    address = os.fspath(location)
    if address.startswith(("postgresql://", "postgres://")):
        import_extra("psycopg", "postgres")
        from taming.adapters.stores.postgres import PostgresStore

        return PostgresStore(address, write=write)
    if re.match(r"\s*$|\s*\w[\w+.:-]+:/", address) or redact(address) != address:
        raise InputError(
            f"Cannot use {redact(address)!r} as a store. Give the path of a DuckDB file, "
            "or postgresql://user@host:port/database."
        )
    from taming.adapters.stores.duckdb import DuckDBStore

    return DuckDBStore(Path(address).expanduser(), write=write)


def choose_executor(address: str) -> Callable[[], Executor]:
    """Return what starts `threads` or `dask` (with `:N` for N workers), or joins a scheduler."""
    local = re.fullmatch(r"(threads|dask)(?::([1-9]\d{0,3}))?", address)
    remote = re.fullmatch(r"(?:tcp|tls)://[^@/\s]+:(\d{1,5})", address.rstrip("/"))
    workers = int(local[2]) if local and local[2] else None
    if local and local[1] == "threads":
        return partial(ThreadExecutor, workers)
    if local or (remote and int(remote[1]) < 2**16):
        return partial(_start_dask, remote[0] if remote else None, workers)
    raise InputError(
        f"No executor is called {redact(address)!r}. Choose threads or dask (threads:4 or dask:4 "
        "for four workers), or give a Dask scheduler's address, tcp://host:port."
    )


def _start_dask(address: str | None, workers: int | None) -> Executor:
    import_extra("distributed", "dask")
    from taming.adapters.executors.dask import DaskExecutor

    return DaskExecutor(address, workers)
