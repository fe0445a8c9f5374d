"""Some rows of a stored study, and the forms in which to take them."""

import math
import os
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

from taming.errors import InputError, import_extra
from taming.model.study import Between, Columns, Query
from taming.ports.store import Store

Connect: TypeAlias = Callable[[], AbstractContextManager[Store]]


@dataclass(frozen=True)
class Selection:
    """Rows in the order of their runs. Nothing is read until one of these methods is called."""

    _connect: Connect = field(repr=False)
    _query: Query
    _runs: int = field(repr=False)

    def count(self) -> int:
        """Return the number of rows."""
        with self._connect() as store:
            return store.count(self._query)

    def numpy(self, limit: int | None = None) -> Columns:
        """Return an array for each column: of all the rows, or of the first `limit`."""
        with self._connect() as store:
            return store.select(self._query, limit)

    def batches(self, rows: int = 250_000) -> Generator[Columns, None, None]:
        """Yield one or more sets of arrays, each of whole runs and near `rows` rows at most."""
        run = (self._query.table, "run")
        with self._connect() as store:
            total = store.count(self._query)
            if total <= rows:
                yield store.select(self._query)
                return
            pending = [range(self._runs)]
            while pending:
                runs = pending.pop()
                span = (run, (Between(runs.start, runs.stop - 1),))
                query = replace(self._query, conditions=(*self._query.conditions, span))
                count = store.count(query)
                if count > rows and len(runs) > 1:
                    step = math.ceil(len(runs) / math.ceil(1.25 * count / rows))
                    pending += [runs[i : i + step] for i in range(0, len(runs), step)][::-1]
                elif count:
                    yield store.select(query)

    def pandas(self) -> Any:
        """Return a `pandas.DataFrame`."""
        return import_extra("pandas", "frames").DataFrame(self.numpy(), copy=False)

    def polars(self) -> Any:
        """Return a `polars.DataFrame`, in which a missing number is null."""
        return import_extra("polars", "frames").from_arrow(self.arrow())

    def arrow(self) -> Any:
        """Return a `pyarrow.Table`, in which a missing number is null."""
        arrow = import_extra("pyarrow", "frames")
        return arrow.table(
            {
                name: arrow.array(
                    a, arrow.string() if a.dtype == object else None, from_pandas=True
                )
                for name, a in self.numpy().items()
            }
        )

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write a .parquet, .csv or .json file, in bounded memory, whole or not at all."""
        from taming.adapters.formats.csv_writer import write_csv
        from taming.adapters.formats.json_writer import write_json
        from taming.adapters.formats.parquet_writer import write_parquet

        path = Path(path)
        writers: Mapping[str, Callable[[Path, Iterator[Columns]], None]]
        writers = {".parquet": write_parquet, ".csv": write_csv, ".json": write_json}
        if path.suffix.lower() not in writers:
            raise InputError(f"Cannot tell the format of {path}. End it in {', '.join(writers)}.")
        with closing(self.batches()) as batches:
            writers[path.suffix.lower()](path, batches)
