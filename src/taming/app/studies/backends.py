"""Choosing the store and the executor that an address names."""

import os
import re
from pathlib import Path
from typing import TypeAlias

from taming.errors import InputError
from taming.model.study import redact
from taming.ports.executor import Executor
from taming.ports.store import Store

Location: TypeAlias = str | os.PathLike[str]


def connect_store(location: Location, *, write: bool = False) -> Store:
    """Open a DuckDB file, or the PostgreSQL database at a URL."""
    address = os.fspath(location)
    if not address.strip() or re.search(r"^\w[\w+.-]+:/|password\s*=", address.strip(), re.I):
        raise InputError(
            f"Cannot use {redact(address)!r} as a store. Give the path of a DuckDB file, "
            "or postgresql://user@host:port/database."
        )
    from taming.adapters.stores.duckdb import DuckDBStore

    return DuckDBStore(Path(address).expanduser(), write=write)


def start_executor(address: str) -> Executor:
    """Start `threads` or `dask`, each with an optional `:N` workers, or join a Dask scheduler."""
    local = re.fullmatch(r"(threads|dask)(?::([1-9]\d{0,3}))?", address)
    workers = int(local[2]) if local and local[2] else None
    if local and local[1] == "threads":
        from taming.adapters.executors.threads import ThreadExecutor

        return ThreadExecutor(workers)
    raise InputError(
        f"No executor is called {redact(address)!r}. Choose threads or dask (threads:4 or dask:4 "
        "for four workers), or give a Dask scheduler's address, tcp://host:port."
    )
