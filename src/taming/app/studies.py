"""Runs a study: computes the chunks that its store lacks, stores each, and draws the pictures."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from taming.adapters.executors.threads import ThreadExecutor
from taming.app.robots import load
from taming.errors import InputError, import_extra
from taming.ports.executor import Executor
from taming.ports.store import Cell, Chunk, Store, StudyDefinition, fingerprint, redact
from taming.studies.chunks import missing, prepare_chunks, storable
from taming.studies.derived import Derived
from taming.studies.stored import CONTROL_KIND, Backend, StoredStudy, StoreReader
from taming.studies.study import Study, define
from taming.support.files import PathLike
from taming.support.output_folder import staged
from taming.support.tables import Columns, write_csv, write_json
from taming.support.validation import Context


def run_study(
    study: Study | Mapping[str, Any],
    store: PathLike,
    *,
    executor: str = "threads",
    folder: PathLike | None = None,
    name: str | None = None,
    progress: Callable[[int, int], None] = lambda stored, runs: None,
    allow_code: bool = False,
) -> dict[str, Any]:
    """Compute the runs of `study` that `store` lacks, and return the study's summary.

    In the summary, `computed` counts the runs that this call added.

    Args:
        study: A scene's keys, or an instance of your own subclass of `Study`. Among the keys,
            `system` may be a flow or a map, and `starts` an array of states.
        store: A DuckDB file, which is made if need be, or a PostgreSQL URL.
        executor: "threads", "dask", either with ":N" for N workers, or a Dask scheduler's address.
        folder: Where to draw the pictures. By default none is drawn.
        name: What the store calls the study. By default, its kind.
        progress: Called with the runs stored and the runs in all, first and after each chunk.
        allow_code: Let `system.name` be "module:name", which imports and runs that code.
    """
    if not isinstance(study, Study | Mapping):
        raise InputError(
            f"run_study takes a scene's keys, such as {{'kind': 'trajectory', 'system': flow}}, "
            f"not {study!r:.60}. A scene's name or file goes to `taming run`."
        )
    if not isinstance(study, Study):
        study = _parse(study, name or "study", allow_code)
    definition = define(study, name or study.kind)
    if definition.runs < 1:
        raise InputError(f"{definition.name} has no runs. Ask for at least one.")
    address, start_executor = redact(os.fspath(store)), choose_executor(executor)
    with closing(connect_store(store, write=True)) as opened:
        computed = _complete(study, definition, opened, start_executor, progress)
        stored = _reader(address, lambda: nullcontext(opened), allow_code).study(definition.key)
        if folder is not None:
            with staged(folder, "pictures") as draft:
                study.draw(stored, draft)
        return stored.summary() | {"computed": computed, "store": address} | study.summarise(stored)


def _complete(
    study: Study,
    definition: StudyDefinition,
    store: Store,
    start_executor: Callable[[], Executor],
    progress: Callable[[int, int], None],
) -> int:
    """Store every missing chunk, and return the number of runs in them."""
    present = store.claim(definition)
    stored = before = sum(map(len, present))
    if stored == definition.runs:
        return 0
    progress(stored, definition.runs)
    wanted = missing(definition.runs, present, study.chunk_size())
    with (
        closing(start_executor()) as workers,
        closing(workers.map(partial(prepare_chunks, study), wanted)) as chunks,
    ):
        for chunk in chunks:
            store.append(definition, chunk)
            stored += len(chunk.runs)
            progress(stored, definition.runs)
    return stored - before


def connect_store(location: PathLike, *, write: bool = False) -> Store:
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


def store_run(
    store: PathLike,
    name: str,
    specification: dict[str, Any],
    samples: Columns,
    results: Mapping[str, Cell],
    *,
    seconds: float = 0.0,
) -> int:
    """Store a run's `samples` and `results` (with a `status`), and return its study's number.

    A simulator need not repeat itself, so the rows are part of the study's identity: a run is
    added unless the very same one is there. `seconds` is the wall time that it took.
    """
    runs = {column: np.array([value]) for column, value in results.items()}
    rows = {"run": np.zeros(len(samples["t"]), int)} | samples
    tables = storable({"runs": runs, "samples": rows}, range(1))
    digests = {
        f"{table}.{column}": hashlib.sha256(array.tobytes()).hexdigest()
        for table, columns in tables.items()
        for column, array in columns.items()
    }
    key = fingerprint({"specification": specification, "rows": digests})
    study = StudyDefinition(
        key, name, CONTROL_KIND, specification, specification.get("seed", 0), runs=1
    )
    with closing(connect_store(store, write=True)) as opened:
        if not opened.claim(study):
            opened.append(study, Chunk(range(1), tables, seconds))
        return next(record.number for record in opened.studies() if record.key == key)


def open_store(location: PathLike, *, allow_code: bool = False) -> StoreReader:
    """Read the studies in a DuckDB file, or in the PostgreSQL database at a URL.

    With `allow_code`, a query for the observables of a system that is named as "module:name"
    imports and runs that code.
    """
    connect_store(location).close()  # A wrong address fails here, not at the first query.
    name = redact(os.fspath(location))
    return _reader(name, lambda: closing(connect_store(location)), allow_code)


def _reader(
    name: str, connect: Callable[[], AbstractContextManager[Store]], allow_code: bool
) -> StoreReader:
    writers = {".parquet": _write_parquet, ".csv": write_csv, ".json": write_json}
    return StoreReader(name, Backend(connect, writers, _redraw, partial(_observables, allow_code)))


def _write_parquet(path: Path, batches: Iterator[Columns]) -> None:
    from taming.adapters.formats.parquet import write_parquet

    write_parquet(path, batches)


def _redraw(stored: StoredStudy, folder: Path, allow_code: bool) -> None:
    study = _parse(stored.record.specification, f"study {stored.record.number}", allow_code)
    with staged(folder, "pictures") as draft:
        study.draw(stored, draft)


def _observables(allow_code: bool, stored: StoredStudy, table: str) -> Derived:
    from taming.studies.kinds.chaos.runs import STATE_TABLES, EnsembleStudy
    from taming.studies.kinds.registry import study_kinds

    record = stored.record
    kind = study_kinds().get(record.kind, Study)
    if table not in STATE_TABLES or not issubclass(kind, EnsembleStudy):
        return Derived()
    study = _parse(record.specification, f"study {record.number}", allow_code)
    assert isinstance(study, EnsembleStudy)
    if study.system.source_digest != record.specification["system"].get("source_digest"):
        raise InputError(
            f"The module of {study.system.name} has been edited since study {record.number} was "
            "computed, so its observables may be others. Restore it, or run the study again."
        )
    return study.observables(list(stored.tables[table]))


def _parse(keys: Mapping[str, Any], source: str, allow_code: bool) -> Study:
    from taming.studies.kinds.registry import parse_study  # Queries need none of the kinds.

    return parse_study(keys, source, Context(allow_code, load))
