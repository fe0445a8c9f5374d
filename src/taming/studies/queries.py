"""Turns the names that a user selects and filters into a store's query, and what is left to do."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from taming.errors import InputError, suggestion
from taming.ports.store import ColumnName, Layout, Query
from taming.studies.derived import Derivation, Derived
from taming.studies.filters import condition


@dataclass(frozen=True)
class Scope:
    """The names that a query of one `table` may use: its own, those of `runs`, and derived ones."""

    study: int
    layout: Layout
    table: str
    derived: Derived = field(default_factory=Derived)

    def __post_init__(self) -> None:
        if self.table not in self.layout:
            cure = suggestion(self.table, self.layout)
            raise InputError(f"Study {self.study} has no table {self.table!r}. {cure}")

    @property
    def computed(self) -> list[str]:
        """The derived columns that no stored one hides."""
        return [name for name in self.derived.columns if not self.stores(name)]

    def stores(self, name: str) -> bool:
        """Whether `name` means a stored column, whatever can be derived."""
        if name == "energy":  # A row's own comes before that of its run's start.
            return name in self.layout[self.table]
        return self._find(name) is not None

    def stem(self, name: str) -> str:
        """Return the column that a filter tests: its name without _deg."""
        return name if self._find(name) else name.removesuffix("_deg")

    def plan(
        self, columns: Sequence[str], filters: Mapping[str, Any]
    ) -> tuple[Query, Derivation | None]:
        """Return what to ask of the store, and what to compute from its answer, if anything."""
        computed, names = self.computed, self._expanded(columns)
        in_store, afterwards = [], []
        for name, wanted in filters.items():
            stem = self.stem(name)
            if stem in computed and stem not in self.derived.constant:
                afterwards.append((stem, condition(name, float, wanted, degrees=stem != name)))
            else:
                column, kind = self._column(stem)
                in_store.append((column, condition(name, kind, wanted, degrees=stem != name)))
        # A derived column belongs to no table.
        shown = dict.fromkeys(("", x) if x in computed else self._column(x)[0] for x in names)
        needed = [name for name in computed if name in names or name in dict(afterwards)]
        inputs = [(self.table, name) for name in self.derived.inputs if needed]
        read = {(t, name): self.layout[t][name] for t, name in [*shown, *inputs] if t}
        if any(len({name for _, name in group}) < len(group) for group in (shown, read)):
            raise InputError(f"Two of {', '.join(columns)} have one name. Select them apart.")
        derivation = Derivation(self.derived, needed, [name for _, name in shown], afterwards)
        return Query(self.study, self.table, read, tuple(in_store)), derivation if needed else None

    def _expanded(self, columns: Sequence[str]) -> list[str]:
        own = list(self.layout[self.table])
        groups = {**self.derived.groups, "*": [*own, *self.computed]}
        parts: Iterable[Sequence[str]] = (
            [name] if self.stores(name) else groups.get(name, [name]) for name in columns
        )
        return [name for part in parts for name in part] or own

    def _find(self, name: str) -> ColumnName | None:
        places = [(self.table, name), ("runs", name.removeprefix("runs."))]
        return next(((table, own) for table, own in places if own in self.layout[table]), None)

    def _column(self, name: str) -> tuple[ColumnName, type]:
        if found := self._find(name):
            return found, self.layout[found[0]][found[1]]
        if parts := self.derived.groups.get(name):
            raise InputError(f"{name} is no single column. Filter by one of {', '.join(parts)}.")
        known = [*self.layout[self.table], *self.computed, *self.derived.groups]
        raise InputError(
            f"The table {self.table!r} of study {self.study} has no column {name!r}. "
            + suggestion(name, dict.fromkeys([*known, *self.layout["runs"]]))
        )
