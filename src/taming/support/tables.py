"""Data tables as columns, and their forms as CSV, JSON and data frames."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO, TypeAlias

import numpy as np
import pydantic_core
from numpy.typing import NDArray

from taming.errors import import_extra
from taming.support.files import PathLike, output_path, replacing

Columns: TypeAlias = dict[str, NDArray[Any]]
"""A table: one-dimensional arrays of one length, holding floats, integers, booleans or text."""
Tables: TypeAlias = dict[str, Columns]
Batch: TypeAlias = Mapping[str, Any]
"""Some rows of a table: an array or a list for each column."""

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_OTHER_SEPARATORS = re.compile(r"[;\t\r]")
_ROWS_AT_ONCE = 10_000


class Tabular:
    """A result that is a table. A subclass gives `columns`, and gets the other forms."""

    def columns(self) -> Columns:
        """Return the table as one array for each column, by name."""
        raise NotImplementedError

    def pandas(self) -> Any:
        """Return `columns()` as a `pandas.DataFrame`. This needs the extra `frames`."""
        return import_extra("pandas", "frames").DataFrame(self.columns())

    def export(self, path: PathLike) -> None:
        """Write `columns()` to a .csv file, or to a .json file with an object for each row."""
        target = output_path(path, ".csv", ".json")
        write = write_csv if target.suffix.lower() == ".csv" else write_json
        write(target, [self.columns()])


def json_values(value: Any) -> Any:
    """Return `value` in JSON's own types: arrays become lists, and NaN and infinity become None."""
    return json.loads(
        pydantic_core.to_json(value, inf_nan_mode="null", fallback=lambda array: array.tolist())
    )


def write_json(path: Path, table: Iterable[Columns]) -> None:
    """Write batches of columns as a JSON array with an object for each row."""
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.writelines(json_array(table))


def json_array(table: Iterable[Columns]) -> Iterator[str]:
    """Yield the text that `write_json` writes, a row at a time."""
    yield "["
    separator = "\n"
    for batch in table:
        for row in zip(*map(json_values, batch.values()), strict=True):
            yield separator + json.dumps(dict(zip(batch, row, strict=True)))
            separator = ",\n"
    yield "\n]\n"


def write_csv(path: str | Path, table: Batch | Iterable[Batch]) -> None:
    """Write a table as a UTF-8 CSV file with a header, keeping every bit of each float.

    NaN and None become empty cells. Text that a spreadsheet would take for a formula gets an
    apostrophe before it. The file appears whole or not at all.

    Args:
        path: The file to write.
        table: Columns of one length by name, or an iterable of such batches.
    """
    with replacing(Path(path)) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        for index, batch in enumerate([table] if isinstance(table, Mapping) else table):
            if index == 0:
                _write_rows(file, [[name] for name in batch])
            for start in range(0, max(map(len, batch.values()), default=0), _ROWS_AT_ONCE):
                _write_rows(file, [x[start : start + _ROWS_AT_ONCE] for x in batch.values()])


def _write_rows(file: TextIO, columns: Sequence[Any]) -> None:
    cells: list[list[Any]] = []
    quoting: Any = csv.QUOTE_MINIMAL
    for column in columns:
        is_array = isinstance(column, np.ndarray)
        values = column.tolist() if is_array else list(column)
        if not (is_array and column.dtype.kind in "iuf" and not np.isnan(column).any()):
            safe = {value: _cell(value) for value in values if isinstance(value, str)}
            values = [safe[x] if isinstance(x, str) else _cell(x) for x in values]
            # Some spreadsheets split at these too, which would start a cell in mid-text.
            if any(map(_OTHER_SEPARATORS.search, safe)):
                quoting = csv.QUOTE_NONNUMERIC
        cells.append(values)
    csv.writer(file, lineterminator="\n", quoting=quoting).writerows(zip(*cells, strict=True))


def _cell(value: Any) -> Any:
    if value is None or value != value:
        return None
    if isinstance(value, int | float | np.number):
        return value
    text = str(value)
    return f"'{text}" if _FORMULA.match(text) else text
