"""Running a study: compute the chunks that the store lacks, keep each, then draw."""

import os
from collections.abc import Callable, Mapping
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from taming.app.studies.backends import Location, choose_executor, connect_store
from taming.app.studies.chunks import missing, prepare_chunks
from taming.app.studies.stored import StoreReader
from taming.app.studies.study import Study, define, parse_study
from taming.errors import InputError
from taming.model.study import StudyDefinition, redact
from taming.ports.executor import Executor
from taming.ports.store import Store


def run_study(
    study: Study | Mapping[str, Any],
    store: Location,
    *,
    executor: str = "threads",
    folder: str | os.PathLike[str] | None = None,
    name: str | None = None,
    progress: Callable[[int, int], None] = lambda stored, runs: None,
) -> dict[str, Any]:
    """Compute the runs of `study` that `store` lacks, and return the study's summary.

    In the summary, `computed` counts the runs that this call added.

    Args:
        study: A scene's keys, or an instance of your own subclass of `Study`.
        store: A DuckDB file, which is made if need be, or a PostgreSQL URL.
        executor: "threads", "dask", either with ":N" for N workers, or a Dask scheduler's address.
        folder: Where to draw the pictures. By default none is drawn.
        name: What the store calls the study. By default, its kind.
        progress: Called with the runs stored and the runs in all, first and after each chunk.
    """
    if not isinstance(study, Study):
        study = parse_study(study, name or "study")
    definition = define(study, name or study.kind)
    if definition.runs < 1:
        raise InputError(f"{definition.name} has no runs. Ask for at least one.")
    address, start_executor = redact(os.fspath(store)), choose_executor(executor)
    with closing(connect_store(store, write=True)) as opened:
        computed = _complete(study, definition, opened, start_executor, progress)
        stored = StoreReader(address, lambda: nullcontext(opened)).study(definition.key)
        if folder is not None:
            Path(folder).mkdir(parents=True, exist_ok=True)
            study.draw(stored, Path(folder))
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
