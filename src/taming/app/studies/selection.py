"""Some rows of a stored study, and the forms in which to take them."""

import math
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from taming.errors import InputError, import_extra
from taming.model.study import Between, Columns, Condition, Query, Value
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

    def batches(self, rows: int = 250_000) -> Iterator[Columns]:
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
                span = (run, Between(runs.start, runs.stop - 1))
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
        writers[path.suffix.lower()](path, self.batches())


def condition(column: str, kind: type, wanted: Any) -> Condition:
    """Read a filter: a tuple is a closed range, a list is a choice, and a value is itself."""
    if isinstance(wanted, tuple) and kind in (float, int):
        if len(wanted) != 2:
            raise InputError(f"{column}={wanted}: a range is (low, high), and a choice is a list.")
        low, high = (None if end is None else _number(column, end) for end in wanted)
        if low is not None and high is not None and low > high:
            raise InputError(f"The range of {column} ends at {high}, before its start at {low}.")
        return Between(low, high)
    many = isinstance(wanted, list | tuple | set | range) or np.ndim(wanted) > 0
    return tuple(_value(column, kind, value) for value in (wanted if many else [wanted]))


def _value(column: str, kind: type, value: Any) -> Value | None:
    if value is None or value != value:
        return None
    if kind in (float, int):
        return _number(column, value)
    if not isinstance(value, str if kind is str else bool | np.bool_):
        held = "text" if kind is str else "true or false"
        raise InputError(f"{column} holds {held}, so it cannot match {value!r}.")
    return str(value) if kind is str else bool(value)


def _number(column: str, value: Any) -> float:
    if not isinstance(value, int | float | np.integer | np.floating) or value != value:
        raise InputError(f"{column} holds numbers, so it cannot be compared with {value!r}.")
    exact = isinstance(value, int | np.integer) and abs(int(value)) < 2**63
    return int(value) if exact else float(value)
