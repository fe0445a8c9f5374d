"""A table as a JSON array with an object for each row."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taming.adapters.formats.tabular import replacing
from taming.model.study import Columns


def write_json(path: Path, table: Iterable[Columns]) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.writelines(json_array(table))


def json_array(table: Iterable[Columns]) -> Iterator[str]:
    """Yield the text, a row at a time. JSON has neither NaN nor infinity, so those are null."""
    yield "["
    separator = "\n"
    for batch in table:
        for row in zip(*map(_values, batch.values()), strict=True):
            yield separator + json.dumps(dict(zip(batch, row, strict=True)))
            separator = ",\n"
    yield "\n]\n"


def _values(column: NDArray[Any]) -> Any:
    if column.dtype.kind == "f":
        column = np.where(np.isfinite(column), column.astype(object), np.array(None))
    return column.tolist()
