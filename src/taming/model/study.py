"""The records that pass between a study, its executor and its store."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeAlias

from numpy.typing import NDArray

Columns: TypeAlias = dict[str, NDArray[Any]]
"""A table: one-dimensional arrays of one length, holding floats, integers, booleans or text."""

Tables: TypeAlias = dict[str, Columns]

Layout: TypeAlias = dict[str, dict[str, type]]
"""For each table, its columns in order, with their types: float, int, bool or str."""

Value: TypeAlias = float | int | bool | str


@dataclass(frozen=True)
class StudyDefinition:
    """What a study is. Two definitions with one `key` give the same rows."""

    key: str
    name: str
    kind: str
    specification: dict[str, Any] = field(repr=False)
    seed: int
    runs: int


@dataclass(frozen=True)
class StudyRecord(StudyDefinition):
    """A study as a store lists it."""

    number: int
    stored_runs: int
    package_version: str
    created: datetime


@dataclass(frozen=True)
class Chunk:
    """All the rows of some consecutive runs: the unit that is computed, and stored or not."""

    runs: range
    tables: Tables
    seconds: float


@dataclass(frozen=True)
class Between:
    """The closed range from `low` to `high`, where None leaves an end open."""

    low: float | None
    high: float | None


Condition: TypeAlias = tuple[Between | int | bool | str | None, ...]
"""The choices of which a cell must match one: ranges, exact values, and None for a missing one."""

Column: TypeAlias = tuple[str, str]
"""A table's name and a column's."""


@dataclass(frozen=True)
class Query:
    """Rows of one table of a study. Its columns and conditions may also be those of `runs`."""

    study: int
    table: str
    columns: Mapping[Column, type]
    conditions: tuple[tuple[Column, Condition], ...] = ()


def fingerprint(specification: dict[str, Any]) -> str:
    """Hash a specification. Inner tables keep their order, which may be that of a sweep."""
    return hashlib.sha256(json.dumps(sorted(specification.items())).encode()).hexdigest()


_PASSWORDS = (
    re.compile(r"(?::/+[^:/]*:|^[^:/]*:(?![/\\]))(.+)@", re.DOTALL),
    re.compile(r"password\s*=\s*(.+)", re.DOTALL | re.IGNORECASE),
)


def redact(address: str) -> str:
    """Return a store's or a cluster's address without its password, even if badly escaped."""
    spans = [found.span(1) for pattern in _PASSWORDS if (found := pattern.search(address))]
    if not spans:
        return address
    return f"{address[: min(spans)[0]]}***{address[max(end for _, end in spans) :]}"
