"""The port to a database of studies, and the records that it carries."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Protocol, TypeAlias

from taming.errors import TamingError
from taming.support.tables import Columns, Tables

Layout: TypeAlias = dict[str, dict[str, type]]
"""For each table, its columns in order, with their types: float, int, bool or str."""

Cell: TypeAlias = float | int | bool | str

RESUME = "Every finished chunk is kept, and the same command computes the rest."


@dataclass(frozen=True)
class StudyDefinition:
    """The identity of a study. Two definitions with one `key` give the same rows."""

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
    """All the rows of some consecutive runs: the unit that is computed, and stored or not.

    Attributes:
        seconds: The wall time that it took to compute.
        peak_memory: The most memory that the computing process had held by then [bytes], if known.
    """

    runs: range
    tables: Tables
    seconds: float
    peak_memory: int | None = None


@dataclass(frozen=True)
class Between:
    """The closed range from `low` to `high`, where None leaves an end open."""

    low: float | None
    high: float | None


Condition: TypeAlias = tuple[Between | int | bool | str | None, ...]
"""The choices of which a cell must match one: ranges, exact values, and None for a missing one."""

ColumnName: TypeAlias = tuple[str, str]
"""A table's name and a column's."""


@dataclass(frozen=True)
class Query:
    """Rows of one table of a study. Its columns and conditions may also be those of `runs`."""

    study: int
    table: str
    columns: Mapping[ColumnName, type]
    conditions: tuple[tuple[ColumnName, Condition], ...] = ()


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


class StoreError(TamingError):
    """A store cannot be used: it is busy, full, damaged or of a newer format."""


class Store(Protocol):
    """An open connection to a set of studies, each of which grows a whole chunk at a time."""

    def studies(self) -> list[StudyRecord]:
        """Return the studies that have at least one chunk, oldest first."""

    def claim(self, study: StudyDefinition) -> list[range]:
        """Become the only writer of `study`, and return the runs already stored, in order.

        If the study is there, its name and specification become those given.
        """

    def append(self, study: StudyDefinition, chunk: Chunk) -> None:
        """Store all of `chunk` durably, or none of it. Runs that are there already are refused."""

    def layout(self, study: int) -> Layout:
        """Return the tables of the study with this number."""

    def costs(self, study: int) -> Columns:
        """Return each chunk's `first_run`, `seconds` and `peak_memory` (NaN if unknown), by run."""

    def select(self, query: Query, limit: int | None = None) -> Columns:
        """Return the matching rows, by run and then in the order in which they were computed."""

    def count(self, query: Query) -> int:
        """Return the number of matching rows."""

    def tally(self, query: Query) -> dict[Cell, int]:
        """Return the number of matching rows for each value of the query's one column."""

    def close(self) -> None:
        """Give up the connection and every claim."""
