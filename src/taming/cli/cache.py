"""`taming cache`."""

from typing import Annotated

import typer

from taming.cli.options import JsonOption
from taming.cli.output import print_outcome


def cache(
    clear: Annotated[bool, typer.Option("--clear", help="Remove every entry first.")] = False,
    json: JsonOption = False,
) -> None:
    """Show or clear the cache of machine code and closed forms."""
    from taming.app.cache import describe_cache

    print_outcome(describe_cache(clear), json)
