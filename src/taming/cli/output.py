"""Printing. Users' text is never taken as markup."""

import json
import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from taming.app.scenes import Outcome


def print_outcome(outcome: "Outcome", as_json: bool) -> None:
    if as_json:
        print_json(outcome.summary)
        return
    for table in outcome.tables:
        print_table(*table)
    print(*outcome.lines, sep="\n")


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(*header, title=title, title_justify="left", box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False, emoji=False, highlight=False)
    # A terminal that is too narrow wraps the lines: that loses less than cutting numbers short.
    console.width = max(console.width, 200)
    table.min_width = len(title)
    with console.capture() as captured:
        console.print(table)
    print(*(line.rstrip() for line in captured.get().splitlines() if line.strip()), "", sep="\n")


def print_json(data: Any) -> None:
    print(json.dumps(_plain(data), allow_nan=False))


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
