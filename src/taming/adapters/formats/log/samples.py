"""Reads the chosen columns of a log's files, and brings them to the same instants."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from taming.adapters.formats.log import units
from taming.adapters.formats.log.layout import Layout
from taming.adapters.formats.log.names import Column
from taming.adapters.formats.log.sources import Source
from taming.adapters.formats.log.table import Indices
from taming.errors import InputError
from taming.identification.recording import trials
from taming.model.pose import LARGEST
from taming.support.arguments import Array

_LONGEST_GAP = 5  # Usual steps of a column, across which it is still interpolated.


class Series(NamedTuple):
    """A column's values, which are NaN where a row has none, and their times if the log has any."""

    source: str
    column: Column
    values: Array
    t: Array | None


@dataclass
class Samples:
    """The columns of a log by quantity and joint. `rows` and `t` are those of the positions."""

    series: dict[str, dict[str, Series]]
    rows: Indices
    row_word: str
    t: Array | None
    clock: str

    @classmethod
    def read(cls, sources: Sequence[Source], layout: Layout) -> "Samples":
        """A file with no clock of its own is matched to the others row by row."""
        blocks = [_Block.read(source, layout) for source in sources]
        main = next(block for block in blocks if "q" in block.source.columns)
        timed = next((block for block in (main, *blocks) if block.t is not None), main)
        series: dict[str, dict[str, Series]] = {}
        for block in blocks:
            if block.t is None and len(block.rows) != len(timed.rows):
                raise InputError(
                    f"{block.source.table.source} has {len(block.rows)} samples, but "
                    f"{timed.source.table.source} has {len(timed.rows)}. Files without times of "
                    "their own must have the same rows."
                )
            t = timed.t if block.t is None else block.t + (block.start - timed.start)
            series |= block.series(t)
        clock = " + ".join(column.name for column in timed.source.clock)
        if timed.source.clock and len(sources) > 1:
            clock += f" of {Path(timed.source.table.source).name}"
        return cls(series, main.rows, main.source.table.row_word, timed.t, clock)

    def complete(self, wanted: Sequence[Series], source: str) -> tuple[Indices, Array, list[str]]:
        """Return the places and values of the rows that lack nothing, and notes on the others."""
        t, notes = self.t, []
        if in_step := all(_same_times(x.t, t) for x in wanted):
            cells = np.column_stack([x.values for x in wanted])
            known = np.isfinite(cells)
            in_step = bool(2 * known.all(axis=1).sum() >= known.sum(axis=0).min())
        if t is not None and not in_step:
            positions = (np.isfinite(x.values) for x in wanted if x.column.quantity == "q")
            places = np.flatnonzero(max(positions, key=np.sum))
            cells = np.column_stack([_interpolated(x, t[places]) for x in wanted])
            notes.append("Values that were logged at other instants are interpolated linearly.")
        else:
            places = np.arange(len(cells))
        whole = np.isfinite(cells).all(axis=1) & (t is None or np.isfinite(t[places]))
        if not whole.any():
            raise InputError(
                f"{source}: no instant has a number for the time and for every joint. Put the "
                "values of one instant in one row, or give times from one clock."
            )
        if len(lost := self.rows[places[~whole]]):
            first = f"{self.row_word} {lost[0]}"
            notes.append(f"Rows that lack a value are left out: {len(lost)}, from {first} on.")
        return places[whole], cells[whole], notes


class _Block(NamedTuple):
    """The numbers of one file. Its times `t` count from `start`."""

    source: Source
    rows: Indices
    cells: dict[int, Array]
    t: Array | None = None
    start: float = 0.0

    @classmethod
    def read(cls, source: Source, layout: Layout) -> "_Block":
        columns = [*source.clock, *(c for own in source.columns.values() for c in own.values())]
        places, table = [column.place for column in columns], source.table
        if not places:
            return cls(source, np.arange(0), {})
        rows, values = table.numbers(places)
        # Some loggers write the largest float where a reading failed.
        values = np.where(np.abs(values) <= LARGEST, values, np.nan)
        if not np.isfinite(values).any():
            raise InputError(f"{table.at}: no row below the header has a number.")
        block = cls(source, rows, dict(zip(places, values.T, strict=True)))
        if not source.clock:
            return block
        readings = values[:, : len(source.clock)]
        t, start = units.seconds(readings, source.clock, layout.time_unit, table.source)
        return block._replace(t=t, start=start)

    def series(self, t: Array | None) -> dict[str, dict[str, Series]]:
        """A column without any number counts as absent."""
        return {
            quantity: {
                joint: Series(self.source.table.source, column, self.cells[column.place], t)
                for joint, column in columns.items()
                if np.isfinite(self.cells[column.place]).any()
            }
            for quantity, columns in self.source.columns.items()
        }


def _same_times(a: Array | None, b: Array | None) -> bool:
    return a is b or (a is not None and b is not None and np.array_equal(a, b, equal_nan=True))


def _interpolated(series: Series, t: Array) -> Array:
    """Return the values at `t`, and NaN outside the series or in a gap of it."""
    assert series.t is not None
    known = np.isfinite(series.values) & np.isfinite(series.t)
    if len(trials(series.t[known])) > 1:
        raise InputError(
            f"{series.source}: the clock restarts, and the joints are logged at different "
            "instants, so they cannot be matched. Give each trial as a file of its own."
        )
    times, first = np.unique(series.t[known], return_index=True)
    if len(times) < 2:
        return np.full(len(t), np.nan)
    values = np.interp(t, times, series.values[known][first], np.nan, np.nan)
    gaps = np.diff(times)
    around = gaps[np.clip(np.searchsorted(times, t) - 1, 0, len(gaps) - 1)]
    return np.where((around <= _LONGEST_GAP * np.median(gaps)) | np.isin(t, times), values, np.nan)
