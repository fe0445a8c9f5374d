"""PostgreSQL's binary COPY format, laid out by NumPy with no loop over rows.

A row is its number of fields, then each field's length and its big-endian bytes; -1 is NULL.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taming.support.tables import Columns

_HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
_TRAILER = b"\xff\xff"
_ROWS_AT_ONCE = 50_000


def encode(columns: Columns) -> Iterator[bytes]:
    """Yield the stream for `COPY ... FROM STDIN (FORMAT binary)`, with NULL for NaN."""
    yield _HEADER
    for start in range(0, len(next(iter(columns.values()))), _ROWS_AT_ONCE):
        yield _rows([array[start : start + _ROWS_AT_ONCE] for array in columns.values()])
    yield _TRAILER


def _rows(arrays: list[NDArray[Any]]) -> bytes:
    """Lay every field out at its greatest width, then drop the bytes that it does not use."""
    count = len(arrays[0])
    parts = [_bytes(np.full(count, len(arrays), ">i2"))]
    used = [np.ones((count, 2), bool)]
    for array in arrays:
        data, lengths = _field(array)
        parts += [_bytes(lengths.astype(">i4")), _bytes(data)]
        used += [np.ones((count, 4), bool), np.arange(data.itemsize) < lengths[:, None]]
    return bytes(np.hstack(parts)[np.hstack(used)].data)


def _field(array: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    if array.dtype.kind == "U":
        text = np.strings.encode(array, "utf-8")
        return text, np.strings.str_len(text)
    return array.astype(array.dtype.newbyteorder(">")), np.where(array != array, -1, array.itemsize)


def _bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    return array.view(np.uint8).reshape(len(array), -1)
