"""Where studies are kept."""

from typing import Protocol

from taming.errors import TamingError
from taming.model.study import Chunk, Columns, Layout, Query, StudyDefinition, StudyRecord, Value

RESUME = "Every finished chunk is kept, and the same command computes the rest."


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

    def select(self, query: Query, limit: int | None = None) -> Columns:
        """Return the matching rows, by run and then in the order in which they were computed."""

    def count(self, query: Query) -> int:
        """Return the number of matching rows."""

    def tally(self, query: Query) -> dict[Value, int]:
        """Return the number of matching rows for each value of the query's one column."""

    def close(self) -> None:
        """Give up the connection and every claim."""
