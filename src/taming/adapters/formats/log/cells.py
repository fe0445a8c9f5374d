"""Numbers and times, in the spellings of any country."""

import math
import re
from collections.abc import Sequence
from datetime import UTC, datetime

_BLANK = {"", "-", "--", "—", "–", "?", "nan", "na", "n/a", "#n/a", "null", "none", "\\n"}
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:([.,])\d{3})(?:\1\d{3})*")  # Perhaps in thousands.
_MARKED = re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:[.,]\d{3})+|\d*)([.,])\d*(?:[eE][-+]?\d+)?")
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):(\d\d(?:[.,]\d*)?)")
_NO_NUMBER = "is not a number. Correct it, or empty the cell"
_SPACES = dict.fromkeys(map(ord, " \t\xa0\u202f\u2009\u200b'’")) | {ord("−"): "-"}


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
