"""Sharing the rows of a batch among cores."""

import os
import threading
from collections.abc import Callable

from taming.errors import InputError

# In operations on one row. A thread takes some tens of microseconds to start, and is worth that
# from about a millisecond of work. A chunk ends soon enough for Ctrl-C and for an even finish.
_WORK_FOR_A_THREAD = 10_000_000
_WORK_IN_A_CHUNK = 500_000_000


def thread_count() -> int:
    """Return TAMING_THREADS if it is set, or else the number of cores that this process may use."""
    if text := os.environ.get("TAMING_THREADS"):
        if not text.isdecimal() or not int(text):
            raise InputError(f"TAMING_THREADS must be a whole number above 0, but is {text!r}.")
        return int(text)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def rows_for_one_thread(cost: int) -> int:
    """Return the longest batch that is never shared, for rows of `cost` operations."""
    return 2 * _WORK_FOR_A_THREAD // cost


def run_rows(loop: Callable[[int, int], int], rows: int, cost: int, width: int) -> int:
    """Call `loop(start, stop)` over range(rows). Return its least result from 0 up, or else -1."""
    if rows <= max(rows_for_one_thread(cost), width):
        return loop(0, rows)
    count = min(thread_count(), rows * cost // _WORK_FOR_A_THREAD)
    chunks = _chunks(rows, cost, width, count)
    failures: list[int] = []

    def work() -> None:
        # Chunks go out in order, so every one before a failed one has been taken, and is finished.
        while not failures:
            try:
                start, stop = chunks.pop()
            except IndexError:
                return
            if (status := loop(start, stop)) >= 0:
                failures.append(status)

    # No pool is kept: there is then nothing to repair after a fork, or to stop at exit.
    helpers = [threading.Thread(target=work) for _ in range(min(count, len(chunks)) - 1)]
    try:
        for helper in helpers:
            helper.start()
        work()
    finally:
        chunks.clear()
        for helper in helpers:
            if helper.is_alive():
                helper.join()
    return min(failures, default=-1)


def _chunks(rows: int, cost: int, width: int, threads: int) -> list[tuple[int, int]]:
    """Return ranges of rows, the first at the end. They shrink, so that threads end together."""
    chunks, start = [], 0
    while start < rows:
        work = (rows - start) * cost // (2 * threads - 1)
        size = min(max(work, _WORK_FOR_A_THREAD // 8), _WORK_IN_A_CHUNK) // cost
        chunks.append((start, start := min(rows, start + (size // width + 1) * width)))
    return chunks[::-1]
