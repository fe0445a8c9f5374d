"""A progress bar for long runs, shown only to a person who is waiting at a terminal."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeAlias

Progress: TypeAlias = Callable[[float], object]
"""Takes the fraction of the work that is done."""

_PATIENCE = 1.0  # [s]


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Yield what draws a bar on standard error, from the first second on."""
    terminal = sys.stderr is not None and sys.stderr.isatty()
    watched = terminal and threading.current_thread() is threading.main_thread()
    start = time.monotonic()
    bars: list[Any] = []

    def show(fraction: float) -> None:
        if watched and not bars and time.monotonic() - start > _PATIENCE:
            from rich import console, progress

            bar = progress.Progress(console=console.Console(stderr=True), transient=True)
            bars.append((stack.enter_context(bar), bar.add_task("Integrating", total=1)))
        for bar, task in bars:
            bar.update(task, completed=fraction)

    with ExitStack() as stack:
        yield show
