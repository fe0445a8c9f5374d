"""CSV that keeps every bit of a float, and that a spreadsheet cannot take for a formula."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from taming.adapters.formats.tabular import Batch, batches, replacing

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
_ROWS_AT_ONCE = 10_000


def write_csv(path: str | Path, table: Batch | Iterable[Batch]) -> None:
    """Write columns, or batches of them, as UTF-8 under a header. NaN and None are empty cells.

    Text that begins like a formula gets an apostrophe before it.
    """
    with replacing(Path(path)) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        for index, batch in enumerate(batches(table)):
            if index == 0:
                file.write(",".join(map(_cell, batch)) + "\n")
            for start in range(0, max(map(len, batch.values()), default=0), _ROWS_AT_ONCE):
                cells = [_cells(c[start : start + _ROWS_AT_ONCE]) for c in batch.values()]
                # A lone empty cell is quoted, since readers skip an empty line.
                file.writelines((",".join(row) or '""') + "\n" for row in zip(*cells, strict=True))


def _cells(column: Any) -> Iterable[str]:
    if not isinstance(column, np.ndarray):
        return map(_cell, column)
    if column.dtype.kind in "iu" or (column.dtype.kind == "f" and not np.isnan(column).any()):
        return map(repr, column.tolist())
    return map(_cell, column.tolist())


def _cell(value: object) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, int | float | np.number):
        return str(value)
    text = str(value)
    if _FORMULA.match(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
