"""Threads of this process. Compiled kernels release the GIL, so they use every core."""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from itertools import islice
from queue import SimpleQueue
from threading import Thread

from taming.compiler.threads import thread_count
from taming.ports.executor import Item, Result


class ThreadExecutor:
    """Computes up to `workers` items at once: by default, one for each core."""

    def __init__(self, workers: int | None = None) -> None:
        self.workers = workers or thread_count()

    def map(
        self, prepare: Callable[[], Callable[[Item], Result]], items: Iterable[Item]
    ) -> Generator[Result, None, None]:
        compute, waiting = prepare(), iter(items)
        finished: SimpleQueue[Future[Result]] = SimpleQueue()

        def work(item: Item) -> None:
            outcome: Future[Result] = Future()
            try:
                outcome.set_result(compute(item))
            except BaseException as error:
                outcome.set_exception(error)
            finished.put(outcome)

        def start(count: int) -> int:
            # Daemons, unlike a ThreadPoolExecutor's threads, let Ctrl-C end the process at once.
            threads = [Thread(target=work, args=[i], daemon=True) for i in islice(waiting, count)]
            for thread in threads:
                thread.start()
            return len(threads)

        running = start(self.workers)
        while running:
            result = finished.get().result()
            running += start(1) - 1
            yield result

    def close(self) -> None:
        """Do nothing: a thread ends with its item."""
