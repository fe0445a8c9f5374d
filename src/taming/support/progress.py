"""The progress bar of long computations, shown only to a person who is waiting at a terminal."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeAlias

Progress: TypeAlias = Callable[[float], object]
"""A function that is called with the fraction of the work that is done."""

_DELAY = 1.0  # Seconds before the bar appears.


@contextmanager
def progress_bar() -> Iterator[Callable[[float, str], None]]:
    """Yield a function of the fraction done and a caption, which draws a bar on standard error."""
    terminal = sys.stderr is not None and sys.stderr.isatty()
    watched = terminal and threading.current_thread() is threading.main_thread()
    start = time.monotonic()
    bar: Any = None

    def show(fraction: float, caption: str) -> None:
        nonlocal bar
        if bar is None and watched and time.monotonic() - start > _DELAY:
            from rich import console, progress

            screen = console.Console(stderr=True)
            bar = progress.Progress(console=screen, transient=True, redirect_stdout=False)
            stack.enter_context(bar).add_task(caption, total=1, completed=fraction)
        if bar is not None:
            bar.update(bar.task_ids[0], description=caption, completed=fraction)

    with ExitStack() as stack:
        yield show
