"""Finds the one DH table in a text, among titles, notes and other tables."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

from taming.adapters.formats.dh_sheet.notation import UNITS, heading, plain
from taming.errors import ModelError

_SEPARATORS = "|\t;, "
_MAX_LINE = 2000  # No longer line is a table's.
_RULE = re.compile(r"[\s|:+=`-]*")
_ASIDE = re.compile(r"#+(?:\s|$)|convention\W", re.IGNORECASE)  # But #3 may be a label.


class Line(NamedTuple):
    number: int
    cells: list[str]


class Sheet(NamedTuple):
    """A table's header and rows. `prose` is all other text, and `notes` that among the rows."""

    header: Line
    rows: list[Line]
    prose: str
    notes: list[int]
    separator: str


def find_table(text: str, source: str) -> Sheet:
    lines = text.split("\n")
    for separator in _SEPARATORS:
        headers = [line for line in _split(lines, separator) if _is_header(line.cells)]
        if len(headers) > 1:
            raise ModelError(
                f"{source}, line {headers[1].number}: a second DH table starts here, after that of "
                f"line {headers[0].number}. Keep one table in a file."
            )
        if headers:
            return _sheet(lines, headers[0], separator)
    raise ModelError(
        f"{source}: no line is the header of a DH table. Name its columns alpha, a, d and theta, "
        "in any order, and give each joint a row."
    )


def _split(lines: list[str], separator: str) -> Iterator[Line]:
    for number, line in enumerate(lines, 1):
        if len(line) > _MAX_LINE:
            cells = [line]
        elif separator == " ":  # A unit or a sum stays in its cell.
            cells = re.split(r"(?<![-+\s])\s+(?![\s\[(]|[-+]\s)", line.strip())
        elif separator == "|":
            cells = line.strip().removeprefix("|").removesuffix("|").split("|")
        else:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        yield Line(number, [cell.strip() for cell in cells])


def _is_header(cells: list[str]) -> bool:
    if len(cells) < 3 or not re.search(r"(?i)alpha|twist", plain(" ".join(cells))):
        return False
    keys = {heading(cell).key for cell in cells}
    is_row = any(re.fullmatch(r"-?[\d.,]+", cell) for cell in cells)
    return "alpha" in keys and len(keys & {"a", "d", "theta"}) >= 2 and not is_row


def _sheet(lines: list[str], header: Line, separator: str) -> Sheet:
    rows, notes = [], []
    for line in [*_split(lines, separator)][header.number :]:
        text, filled = lines[line.number - 1], [cell for cell in line.cells if cell]
        if separator == "|" and "|" not in text and not re.match(r"\s*\+[-=]", text):
            break
        if not filled or _RULE.fullmatch(text) or _ASIDE.match(filled[0]):
            continue
        is_error = re.fullmatch(r"#[A-Z/0]+[!?]|#N/A", filled[0])  # Of a spreadsheet's formula.
        is_prose = len(filled) == 1 and re.search(r"[^\W\d]{3}", filled[0])
        if is_prose or (filled[0].startswith("#") and not is_error):
            notes.append(line.number)
        else:
            rows.append(line)
    taken = {header.number, *(row.number for row in rows)}
    if rows and all(plain(x).strip("[]()").lower() in ("", "-", *UNITS) for x in rows[0].cells):
        units = [x.strip("[]()-") for x in rows.pop(0).cells] + [""] * len(header.cells)
        cells = [
            f"{x} [{unit}]" if unit and heading(x).unit != unit else x
            for x, unit in zip(header.cells, units, strict=False)
        ]
        header = header._replace(cells=cells)
    prose = "\n".join(text for i, text in enumerate(lines, 1) if i not in taken)
    return Sheet(header, rows, prose, notes, separator)
