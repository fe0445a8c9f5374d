"""Finds the table in a text, and reads some of its columns as numbers."""

import csv
import itertools
import math
import re
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

import numpy as np

from taming.errors import InputError
from taming.support.arguments import Array

HEADER_WITHIN = 200  # Lines that are not empty.
_SEPARATORS = ",;\t| "
_ROWS_AT_ONCE, _FOOTER = 10_000, 20

_BLANK = {"", "-", "--", "—", "–", "?", "nan", "na", "n/a", "#n/a", "null", "none", "\\n"}
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:([.,])\d{3})(?:\1\d{3})*")  # Perhaps in thousands.
_MARKED = re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:[.,]\d{3})+|\d*)([.,])\d*(?:[eE][-+]?\d+)?")
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):(\d\d(?:[.,]\d*)?)")
_NO_NUMBER = "is not a number. Correct it, or empty the cell"
_SPACES = dict.fromkeys(map(ord, " \t\xa0\u202f\u2009\u200b'’")) | {ord("−"): "-"}


@dataclass
class CsvTable:
    """The rows from the header's line down. Lines are counted from 1."""

    source: str
    lines: Sequence[str] = field(repr=False)
    separator: str
    line: int

    @classmethod
    def find(cls, text: str, source: str, score: Callable[[list[str]], int]) -> "CsvTable | None":
        """Take the line and the separator that give the header with the highest score."""
        lines, best, most = text.split("\n"), None, 0
        filled = (i for i, line in enumerate(lines, 1) if line.strip(_SEPARATORS))
        for i in itertools.islice(filled, HEADER_WITHIN):
            if not re.search(r"[^\W\d_eE]", lines[i - 1]):
                continue
            for table in (cls(source, lines, s, i) for s in _SEPARATORS if s in lines[i - 1]):
                try:
                    if (points := score(next(table.rows(), (0, []))[1])) > most:
                        best, most = table, points
                except InputError:  # A title may hold anything.
                    continue
        return best

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each row that is not empty with its line, from the header on."""
        lines: Iterable[str] = itertools.islice(self.lines, self.line - 1, None)
        if self.separator == " ":
            lines = (re.sub(r"^[#%]\s|\s+(?=[\[(])", "", x.expandtabs()).strip() for x in lines)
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

    def numbers(self, places: Sequence[int], skip: int) -> tuple[Array, Array]:
        """Return the line of each row after the first `skip`, and its cells at `places`.

        A cell that is empty is NaN, as is a footer. Comments and repeated headers are left out.
        """
        rows = self.rows()
        header = next(rows)[1]
        body = (x for x in itertools.islice(rows, skip - 1, None) if not _aside(x[1], header))
        lines, blocks = [], [np.empty((0, len(places)))]
        following = list(itertools.islice(body, _ROWS_AT_ONCE))
        while chunk := following:
            if not (following := list(itertools.islice(body, _ROWS_AT_ONCE))):
                _blank_footer(chunk, places)
            cells = self._cells(chunk, places, len(header))
            lines += (own := [line for line, _ in chunk])
            blocks.append(self._converted(own, cells, [header[k].strip() for k in places]))
        return np.array(lines), np.vstack(blocks)

    def _cells(
        self, chunk: list[tuple[int, list[str]]], places: Sequence[int], width: int
    ) -> list[list[str]]:
        for line, row in chunk:
            if len(row) > width and any(cell.strip() for cell in row[width:]):
                raise InputError(
                    f"{self.source}, line {line}: {len(row)} cells, but the header in line "
                    f"{self.line} has {width}. With decimal commas, separate the cells with "
                    "semicolons."
                )
        # A row that is shorter than most may have lost a cell anywhere, so none of it is trusted.
        usual = statistics.median_low(len(row) for _, row in chunk)
        whole, blank = max(min(usual, width), max(places) + 1), [""] * len(places)
        return [[row[k] for k in places] if len(row) >= whole else blank for _, row in chunk]

    def _converted(self, lines: list[int], cells: list[list[str]], names: list[str]) -> Array:
        try:
            return np.array(cells, dtype=float).reshape(len(cells), len(names))
        except ValueError:
            columns = list(zip(*cells, strict=True))
        marks = [decimal_mark(column) for column in columns]
        usual = max(".,", key=marks.count) if any(marks) else None
        values = np.empty((len(cells), len(names)))
        for k, (column, mark) in enumerate(zip(columns, marks, strict=True)):
            for i, cell in enumerate(column):
                try:
                    values[i, k] = _value(cell, mark or usual)
                except ValueError as error:
                    at = f"{self.source}, line {lines[i]}, column {names[k]!r}"
                    raise InputError(f"{at}: {cell[:40]!r} {error}.") from None
        return values


def _value(cell: str, mark: str | None) -> float:
    seconds = instant(cell) if ":" in cell else None
    return number(cell, mark) if seconds is None else seconds


def _aside(row: list[str], header: list[str]) -> bool:
    return row == header or row[0].lstrip().startswith(("# ", "//", "% ")) or row[0] == "#"


def _blank_footer(chunk: list[tuple[int, list[str]]], places: Sequence[int]) -> None:
    """Empty the last few rows while they hold words, such as "Total"."""
    for _, row in reversed(chunk[1:][-_FOOTER:]):
        try:
            if all(math.isfinite(_value(row[k], ".")) for k in places):
                return
        except (ValueError, IndexError):
            row.clear()


def decimal_mark(cells: Sequence[str]) -> str | None:
    """Return the mark that some cell shows to be the decimal one, as 0,5 does and 1,500 cannot."""
    for cell in cells:
        text = cell.translate(_SPACES)
        if (match := _MARKED.fullmatch(text)) and not _GROUPED.fullmatch(text):
            return match[1]
    return None


def number(cell: str, mark: str | None) -> float:
    """Return a cell's value, or NaN for one that holds none.

    Raises:
        ValueError: With the cause and the cure.
    """
    text = cell.translate(_SPACES)
    if text.lower() in _BLANK:
        return math.nan
    if not _GROUPED.fullmatch(text):
        mark = decimal_mark([text])
        if mark is None and "," in text:
            raise ValueError(_NO_NUMBER)
    elif mark is None and "," in text:
        raise ValueError("may have a decimal comma, or be in thousands. Write it with a point")
    plain = text.replace(".", "").replace(",", ".") if mark == "," else text.replace(",", "")
    try:
        return float(plain)
    except ValueError:
        raise ValueError(_NO_NUMBER) from None


def instant(cell: str) -> float | None:
    """Return the seconds of an ISO 8601 date and time, or of a clock's reading."""
    text = cell.strip()
    if clock := _CLOCK.fullmatch(text):
        return int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", "."))
    try:
        moment = datetime.fromisoformat(text.replace("/", "-") if ":" in text else "")
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
