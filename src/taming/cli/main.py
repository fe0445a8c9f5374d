"""The `taming` command: its subcommands, and how errors and warnings reach the terminal."""

import io
import sys
import warnings

import typer

from taming.cli.cache import cache
from taming.cli.doctor import doctor, restore
from taming.cli.identify import identify
from taming.cli.query import query
from taming.cli.robot import equations, export, inspect, view
from taming.cli.run import list_bundled, run
from taming.errors import TamingError

app = typer.Typer(
    help="Equations, native kernels, control and studies from one description of a mechanism.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Loading rich would double the time that --help takes.
)
app.command()(run)
app.command("list")(list_bundled)
for command in (view, inspect, equations, export, identify, query, cache, doctor, restore):
    app.command()(command)


def main() -> None:
    """Exit with 0 when done, 1 if an expectation failed, 2 for bad input, 3 if nothing answers."""
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Not every terminal can show θ.
    try:
        app(prog_name="taming")
    except TamingError as error:
        print(f"error: {error}", *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        from taming.support.output_folder import DISK_ERRORS

        if error.errno not in DISK_ERRORS:
            raise
        place = error.filename or "the output"
        print(f"error: Cannot write {place}: {error.strerror}.", file=sys.stderr)
        sys.exit(TamingError.exit_status)
