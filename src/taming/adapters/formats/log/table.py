"""Finds the table in a text, and reads some of its columns as numbers."""

import csv
import itertools
import math
import re
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from taming.adapters.formats.log.cells import clock_period, decimal_mark, is_numeric, value_of
from taming.errors import InputError
from taming.support.arguments import Array

HEADER_WITHIN = 200  # Lines that are not empty.
_SEPARATORS = ",;\t| "
# Spaces that part no cells: one after a comment's mark, and those before a unit in brackets.
_NO_SEPARATOR = re.compile(r"^[#%]\s|(?<!\s)\s++(?=[\[(])")
_ROWS_AT_ONCE, _FOOTER = 10_000, 20

Indices: TypeAlias = NDArray[np.intp]
Row: TypeAlias = tuple[int, list[str]]
"""A row's line, counted from 1, and its cells."""


class Table(Protocol):
    """Columns of numbers, from a text or a bag.

    Attributes:
        at: The place of the header, for messages.
        row_word: What the numbers of the rows count.
        header: The columns' names. They are empty where the file has none.
        superseded: The places of columns that later ones restate by the joints' names.
    """

    source: str
    at: str
    row_word: str
    header: list[str]
    superseded: frozenset[int]

    def numbers(self, places: Sequence[int]) -> tuple[Indices, Array]:
        """Return the number of each row, and its cells at `places`. An empty cell is NaN."""


@dataclass
class TextTable:
    """A `Table` whose cells are text. Each call of `body` yields the rows below the header."""

    source: str
    at: str
    header: list[str]
    body: Callable[[], Iterator[Row]] = field(repr=False)
    superseded: frozenset[int] = frozenset()
    row_word: str = "line"

    def numbers(self, places: Sequence[int]) -> tuple[Indices, Array]:
        """A footer is NaN, and a clock that passes the hour or midnight goes on counting."""
        body, names = self.body(), [self.header[k].strip() or str(k + 1) for k in places]
        lines, blocks, periods = [], [np.empty((0, len(places)))], dict[int, float]()
        following = list(itertools.islice(body, _ROWS_AT_ONCE))
        while chunk := following:
            if not (following := list(itertools.islice(body, _ROWS_AT_ONCE))):
                _blank_footer(chunk, places)
            cells = self._cells(chunk, places)
            lines += (own := [line for line, _ in chunk])
            blocks.append(self._converted(own, cells, names))
            periods |= _clock_periods(cells)
        values = np.vstack(blocks)
        for k, period in periods.items():
            known = np.isfinite(values[:, k])
            values[known, k] = np.unwrap(values[known, k], period=period)
        return np.array(lines), values

    def _cells(self, chunk: list[Row], places: Sequence[int]) -> list[list[str]]:
        width = len(self.header)
        for line, row in chunk:
            if len(row) > width and any(cell.strip() for cell in row[width:]):
                raise InputError(
                    f"{self.source}, line {line}: {len(row)} cells, but the table has {width} "
                    "columns. With decimal commas, separate the cells with semicolons."
                )
        # A row that is shorter than most may have lost a cell anywhere, so none of it is trusted.
        usual = statistics.median_low(len(row) for _, row in chunk)
        whole, blank = max(min(usual, width), max(places) + 1), [""] * len(places)
        return [[row[k] for k in places] if len(row) >= whole else blank for _, row in chunk]

    def _converted(self, lines: list[int], cells: list[list[str]], names: list[str]) -> Array:
        if "_" not in "".join(cells[0] + cells[-1]):  # NumPy would read 12_30 as 1230.
            with suppress(ValueError):
                return np.array(cells, dtype=float).reshape(len(cells), len(names))
        columns = list(zip(*cells, strict=True))
        marks = [decimal_mark(column) for column in columns]
        usual = max(".,", key=marks.count) if any(marks) else None
        values = np.empty((len(cells), len(names)))
        for k, (column, mark) in enumerate(zip(columns, marks, strict=True)):
            for i, cell in enumerate(column):
                try:
                    values[i, k] = value_of(cell, mark or usual)
                except ValueError as error:
                    at = f"{self.source}, line {lines[i]}, column {names[k]!r}"
                    raise InputError(f"{at}: {cell[:40]!r} {error}.") from None
        return values


def find_table(text: str, source: str, score: Callable[[list[str]], int]) -> TextTable | None:
    """Take the header with the highest score, or else the rows of numbers and the line above."""
    lines = text.split("\n")
    filled = (i for i, line in enumerate(lines, 1) if line.strip(_SEPARATORS))
    top = list(itertools.islice(filled, HEADER_WITHIN))
    worded = (i for i in top if re.search(r"[^\W\d_eE]", lines[i - 1]))
    starts = [_Start(source, lines, s, i) for i in worded for s in _SEPARATORS if s in lines[i - 1]]
    points, best = max(
        ((score(start.cells()), start) for start in starts), key=lambda x: x[0], default=(0, None)
    )
    if points < 2 and (table := _numeric_table(source, lines, top)):
        return table
    return best.table(has_header=True) if best and points else None


class _Start(NamedTuple):
    """A line at which a table may start, and what would separate its cells."""

    source: str
    lines: Sequence[str]
    separator: str
    line: int

    def cells(self) -> list[str]:
        try:
            return next(self.rows(), (0, []))[1]
        except InputError:  # A title may hold anything.
            return []

    def rows(self) -> Iterator[Row]:
        """Yield each row that is not empty."""
        lines: Iterable[str] = itertools.islice(self.lines, self.line - 1, None)
        if self.separator == " ":
            lines = (_NO_SEPARATOR.sub("", x.expandtabs()).strip() for x in lines)
        reader = csv.reader(
            (f"{line}\n" for line in lines), delimiter=self.separator, skipinitialspace=True
        )
        try:
            for row in reader:
                if any(map(str.strip, row)):
                    yield self.line - 1 + reader.line_num, row
        except csv.Error as error:
            at = f"{self.source}, line {self.line - 1 + reader.line_num}"
            raise InputError(f"{at}: not CSV: {error}. Check for a stray quote above.") from None

    def table(self, has_header: bool) -> TextTable:
        header = self.cells() if has_header else [""] * len(self.cells())

        def body() -> Iterator[Row]:
            rows = itertools.islice(self.rows(), has_header, None)
            return (row for row in rows if not _aside(row[1], header))

        return TextTable(self.source, f"{self.source}, line {self.line}", header, body)


def _numeric_table(source: str, lines: Sequence[str], top: Sequence[int]) -> TextTable | None:
    """Choose the separator that shows the most numbers. A comma comes last: it may be decimal."""
    most, first = 0, None
    for separator in ";\t| ,":
        rows = {i: _Start(source, [lines[i - 1]], separator, 1).cells() for i in top}
        counts = {i: sum(map(is_numeric, row)) for i, row in rows.items()}
        numeric = [i for i, row in rows.items() if 2 * counts[i] > sum(map(bool, row))]
        if (total := sum(counts[i] for i in numeric)) > most:
            width = statistics.mode(len(rows[i]) for i in numeric)
            line = next(i for i in numeric if len(rows[i]) == width)
            most, first = total, _Start(source, lines, separator, line)
    if first is None:
        return None
    if _counts_columns(first.cells()):
        return first._replace(line=first.line + 1).table(has_header=False)
    for above in [first._replace(line=i) for i in top if i < first.line][-1:]:
        if len(above.cells()) == len(first.cells()):
            return above.table(has_header=True)
    return first.table(has_header=False)


def _counts_columns(row: list[str]) -> bool:
    """Return whether a row is 0, 1, 2 and so on, as pandas heads columns that have no names."""
    numbers = row if row[0] else row[1:]
    return len(numbers) > 1 and numbers == [*map(str, range(len(numbers)))]


def _aside(row: list[str], header: list[str]) -> bool:
    """Return whether a row is a comment, or the header again."""
    return row == header or row[0].lstrip().startswith(("# ", "//", "% ")) or row[0] == "#"


def _blank_footer(chunk: list[Row], places: Sequence[int]) -> None:
    """Empty the last few rows while they hold words, such as "Total"."""
    for _, row in reversed(chunk[1:][-_FOOTER:]):
        try:
            if all(math.isfinite(value_of(row[k], ".")) for k in places):
                return
        except (ValueError, IndexError):
            row.clear()


def _clock_periods(cells: list[list[str]]) -> dict[int, float]:
    row = next((row for row in cells if ":" in "".join(row)), [])
    return {k: period for k, cell in enumerate(row) if (period := clock_period(cell))}
