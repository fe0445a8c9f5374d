"""What a command reports: a summary for programs, and tables, checks and lines for people."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple


class TextTable(NamedTuple):
    """A table of text. With `text_columns`, the columns after that many are right-aligned."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int | None = None

    def render(self) -> str:
        """Return the table as aligned lines. No cell is cut short or taken as markup."""
        from rich import box  # Importing rich is slow, and most calls of the library print nothing.
        from rich.console import Console
        from rich.table import Table

        table = Table(title=self.title, title_justify="left", min_width=len(self.title))
        table.box = box.SIMPLE_HEAD if self.title else None
        table.pad_edge = bool(self.title)
        for i, name in enumerate(self.header):
            is_text = self.text_columns is None or i < self.text_columns
            table.add_column(name, justify="left" if is_text else "right")
        for row in self.rows:
            table.add_row(*row)
        console = Console(
            markup=False, emoji=False, highlight=False, color_system=None, width=10**5
        )
        with console.capture() as captured:
            console.print(table)
        return "\n".join(line.rstrip() for line in captured.get().splitlines() if line.strip())


class Check(NamedTuple):
    """A measured `value` that is expected to lie between `least` and `most`, both included."""

    value: float
    least: float = -math.inf
    most: float = math.inf

    @property
    def passed(self) -> bool:
        """Whether the value is within its bounds. NaN never is."""
        return bool(self.least <= self.value <= self.most)


@dataclass(frozen=True)
class Outcome:
    """The result of a command: `summary` is printed by --json, and the rest otherwise."""

    summary: dict[str, Any]
    tables: Sequence[TextTable] = ()
    lines: Sequence[str] = ()
    passed: bool = True
