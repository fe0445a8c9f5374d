"""Reads one cell of a text table as a number, or as a date, a time of day or a duration."""

import math
import re
from collections.abc import Sequence
from datetime import UTC, datetime

_BLANK = {"", "-", "--", "—", "–", "?", "nan", "na", "n/a", "#n/a", "null", "none", "\\n"}
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:([.,])\d{3})(?:\1\d{3})*")  # Perhaps in thousands.
_MARKED = re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:[.,]\d{3})+|\d*)([.,])\d*(?:[eE][-+]?\d+)?")
_NUMERIC = re.compile(r"[-+−]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?|nan", re.IGNORECASE)
_NO_NUMBER = "is not a number. Correct it, or empty the cell"
_SPACES = dict.fromkeys(map(ord, " \t\xa0\u202f\u2009\u200b'’")) | {ord("−"): "-"}

_DAYS = r"(?P<days>-?\d{1,9}) days?,? \+?"
_DATE = r"(?:[^\W\d]+,? )?\w{1,9}[-./ ] ?\w{1,9}[-./, ] ?\d{1,4}[,.]?[ T_]+(?=\d+:\d+:)"
_CLOCK = re.compile(
    rf"(?:{_DAYS}|{_DATE})?"
    r"(?:(?P<hours>\d{1,9}):)?(?P<minutes>\d{1,9}):(?P<seconds>\d\d(?:[.,]\d*)?)"
    r"\s*+(?:(?P<half>[ap])\.?m\.?)?\s*+(?:Z|UTC|GMT|[-+]\d\d:?\d\d)?",
    re.IGNORECASE,
)
_COMPACT = re.compile(r"\s*\d{8}[T_ ]\d{6}")  # A date and a time, as in 20241231_235959.
_HOUR, _DAY = 3600, 86400


def value_of(cell: str, mark: str | None) -> float:
    """Return a cell's number or its seconds, or NaN for a cell that holds nothing.

    Raises:
        ValueError: With the cause and the cure.
    """
    seconds = _instant(cell)
    return _number(cell, mark) if seconds is None else seconds


def is_numeric(cell: str) -> bool:
    """Return whether a cell holds exactly one number or one time."""
    return bool(_NUMERIC.fullmatch(cell.strip())) or _instant(cell) is not None


def decimal_mark(cells: Sequence[str]) -> str | None:
    """Return the mark that some cell shows to be the decimal one, as 0,5 does and 1,500 cannot."""
    for cell in cells:
        text = cell.translate(_SPACES)
        if (match := _MARKED.fullmatch(text)) and not _GROUPED.fullmatch(text):
            return match[1]
    return None


def clock_period(cell: str) -> float | None:
    """Return the seconds after which a clock that is written like `cell` may start again."""
    clock = _CLOCK.fullmatch(cell.strip())
    if clock is None or clock["days"] or _iso(cell) is not None:
        return None
    return _HOUR if clock["hours"] is None else _DAY if clock["half"] else _DAY / 2


def _number(cell: str, mark: str | None) -> float:
    text = cell.translate(_SPACES)
    if text.lower() in _BLANK:
        return math.nan
    if "_" in text:  # Python would take it for a separator of digits.
        raise ValueError(_NO_NUMBER)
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


def _instant(cell: str) -> float | None:
    """A fit needs only intervals, so a date that may be day first or month first is not read."""
    if ":" not in cell and not _COMPACT.match(cell):
        return None
    if (seconds := _iso(cell)) is not None:
        return seconds
    if (clock := _CLOCK.fullmatch(cell.strip())) is None:
        return None
    hours = int(clock["hours"] or 0)
    if clock["half"]:
        hours = hours % 12 + 12 * (clock["half"].lower() == "p")
    whole = int(clock["days"] or 0) * _DAY + hours * _HOUR + int(clock["minutes"]) * 60
    return whole + float(clock["seconds"].replace(",", "."))


def _iso(cell: str) -> float | None:
    try:
        moment = datetime.fromisoformat(cell.strip().replace("/", "-"))
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
