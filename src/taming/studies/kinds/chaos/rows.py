"""The long tables of a study of many runs: making them, and reading them back for a picture."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from taming.errors import TooLargeError
from taming.studies.kinds.chaos.runs import named
from taming.studies.stored import StoredStudy
from taming.support.arguments import Array
from taming.support.tables import Columns, write_csv

Rows: TypeAlias = tuple[NDArray[np.int64], Array, Array]
"""Each row's run, its t, and its other values."""
Visible: TypeAlias = Callable[[NDArray[np.int64], Array, Array], NDArray[np.bool_]]

MAX_SAMPLES = 1_000_000
_MOST_EXPORTED = 1_000_000


def check_samples(duration: float, dt: float) -> None:
    """Refuse more samples than a run may have."""
    if duration / dt > MAX_SAMPLES:
        raise TooLargeError(f"a run has at most {MAX_SAMPLES:,} samples. Raise dt")


def long_table(names: Any, t: Array, values: Array) -> Columns:
    """Return (runs, times, n) as a row for each run and time, without those after a run's end."""
    run, sample = np.nonzero(~np.isnan(values).all(axis=2))
    return {"run": run, "t": t[sample]} | named(names, values[run, sample])


def export(
    stored: StoredStudy, table: str, path: Path, rows: Callable[[Columns], Columns] = dict
) -> None:
    """Copy a table beside the pictures, unless it is so long that only the store should hold it."""
    if (selection := stored.select(table)).count() <= _MOST_EXPORTED:
        write_csv(path, map(rows, selection.batches()))


def read_rows(
    stored: StoredStudy,
    table: str,
    most: int,
    visible: Visible | None = None,
    **filters: Any,
) -> Rows:
    """Return a table's run, t and values. Past `most` rows, take every so many runs, or rows.

    If a picture shows only the rows that are `visible`, only those count, so a close view is dense.
    """
    selection = stored.select(table, **filters)

    def batches() -> Iterator[Rows]:
        for batch in selection.batches():
            run, _, t, *columns = batch.values()
            rows = run, t, np.column_stack(columns)
            yield _taken(rows, visible(*rows)) if visible else rows

    count = sum(len(run) for run, *_ in batches()) if visible else selection.count()
    stride, pieces = max(1, math.ceil(count / most)), []
    for rows in batches():
        run = rows[0]
        seq = np.arange(len(run)) - np.searchsorted(run, run)
        pieces.append(
            _taken(rows, (run if stored.record.runs > 100 * stride else seq) % stride == 0)
        )
    run, t, values = map(np.concatenate, zip(*pieces, strict=True))
    return run, t, values


def within(
    limits: Mapping[str, tuple[float, float]],
    names: Sequence[str],
    points: Callable[..., Iterable[Array]],
) -> Visible | None:
    """Return the test for rows whose `points`, on the axes `names`, lie within the `limits`."""

    def visible(*rows: Any) -> NDArray[np.bool_]:
        shown = [(x, *limits[k]) for k, x in zip(names, points(*rows), strict=True) if k in limits]
        return np.asarray(np.all([(low <= x) & (x <= high) for x, low, high in shown], axis=0))

    return visible if limits.keys() & set(names) else None


def _taken(rows: Rows, mask: NDArray[np.bool_]) -> Rows:
    return rows[0][mask], rows[1][mask], rows[2][mask]
