"""`taming cache`."""

from typing import Annotated

import typer

from taming.cli.output import print_outcome


def cache(
    clear: Annotated[bool, typer.Option("--clear", help="Remove every entry first.")] = False,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object only.")] = False,
) -> None:
    """Show or clear the cache of machine code and closed forms."""
    from taming.app.cache import describe_cache

    print_outcome(describe_cache(clear), json)
