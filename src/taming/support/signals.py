"""Signals that end a process, handled so that it can first keep its results and clean up."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

# `kill`, and a terminal that closes. Windows has no SIGHUP.
_TERMINATING = [x for x in signal.Signals if x.name in ("SIGTERM", "SIGHUP")]


@contextlib.contextmanager
def raising_on_termination(
    error: Callable[[int], BaseException], *others: signal.Signals
) -> Iterator[None]:
    """Make `kill` or a closed terminal raise `error(signal number)`, so that the stack unwinds.

    It is raised only once, since a closing terminal often sends its signal twice. A signal that
    the program handles or ignores, as it does under `nohup`, is left alone. `others` are treated
    in the same way.
    """
    raised = False

    def unwind(number: int, _: FrameType | None) -> None:
        nonlocal raised
        if not raised:
            raised = True
            raise error(number)

    numbers = [x for x in (*_TERMINATING, *others) if _is_default(x)]
    with _handling(numbers, unwind):
        yield


def _is_default(number: signal.Signals) -> bool:
    at_startup = signal.default_int_handler if number is signal.SIGINT else signal.SIG_DFL
    return signal.getsignal(number) in (signal.SIG_DFL, at_startup)


@contextlib.contextmanager
def uninterrupted(*others: signal.Signals) -> Iterator[None]:
    """Put off Ctrl-C, termination and any `others` until the end of the block."""
    pending: list[int] = []
    try:
        numbers = [signal.SIGINT, *_TERMINATING, *others]
        with _handling(numbers, lambda number, _: pending.append(number)):
            yield
    finally:
        if pending:
            signal.raise_signal(pending[0])


@contextlib.contextmanager
def _handling(
    numbers: list[signal.Signals], handler: Callable[[int, FrameType | None], Any]
) -> Iterator[None]:
    """Handle signals inside the block. Only the main thread gets signals, or can do this."""
    with contextlib.ExitStack() as restoring:
        if threading.current_thread() is threading.main_thread():
            for number in numbers:
                if signal.getsignal(number) is not None:
                    restoring.callback(signal.signal, number, signal.signal(number, handler))
        yield
