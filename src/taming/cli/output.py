"""Prints a command's outcome, as text or as JSON."""

import json
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from taming.support.outcome import Outcome


def print_outcome(outcome: "Outcome", as_json: bool) -> None:
    """Print the outcome's tables and lines, or else its summary as JSON."""
    if as_json:
        print_json(outcome.summary)
        return
    for table in outcome.tables:
        print(table.render(), end="\n\n")
    print(*outcome.lines, sep="\n")


def print_json(data: Any) -> None:
    """Print one line of JSON, in which NaN and infinity are null."""
    from taming.support.tables import json_values

    print(json.dumps(json_values(data)))
