"""A table as Parquet, written by DuckDB so that no extra is needed."""

from collections.abc import Iterable
from pathlib import Path

import duckdb

from taming.adapters.stores.duckdb import connect, insert, literal, trim
from taming.adapters.stores.tables import column_types, declarations
from taming.errors import InputError
from taming.support.files import replacing
from taming.support.tables import Columns


def write_parquet(path: Path, table: Iterable[Columns]) -> None:
    """Write one or more batches, which gather in a scratch database rather than in memory."""
    try:
        with replacing(path) as draft, connect() as scratch:
            scratch.execute(f"ATTACH {literal(draft.with_name('rows'))} AS scratch; USE scratch")
            scratch.execute(f"SET temp_directory = {literal(draft.with_name('spill'))}")
            for batch in table:
                columns = declarations(column_types(batch))
                scratch.execute(f"CREATE TABLE IF NOT EXISTS gathered ({columns})")
                if len(next(iter(batch.values()))):
                    insert(scratch, "gathered", batch)
                    trim(scratch)
            scratch.execute("SET threads = 2; SET memory_limit = '512MB'")  # Bounds the copy.
            scratch.execute(f"COPY gathered TO {literal(draft)} (FORMAT parquet)")
    except duckdb.Error as error:
        raise InputError(f"Cannot write {path}: {error}") from error
