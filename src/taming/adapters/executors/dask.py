"""Dask workers: processes started on this machine, or a cluster that is already running."""

import logging
import pickle
import uuid
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from importlib.metadata import version
from itertools import islice
from queue import Empty, SimpleQueue
from threading import Lock
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
import distributed
from distributed.comm import CommClosedError

from taming.compiler.threads import thread_count
from taming.errors import UnreachableError
from taming.ports.executor import Item, Result
from taming.ports.store import redact

PATIENCE = 5.0
"""How long to wait for a scheduler [s]."""

_AHEAD = 2  # Items in flight for each worker thread: one to compute, and one to start next.
_PREPARING = Lock()


class DaskExecutor:
    """Joins the scheduler at `address`, or starts `workers` processes that listen on loopback."""

    def __init__(self, address: str | None = None, workers: int | None = None) -> None:
        self._name = f"the Dask cluster at {redact(address)}" if address else "the local cluster"
        with ExitStack() as stack:
            try:
                cluster = address or stack.enter_context(_local_cluster(workers or thread_count()))
                self._client = distributed.Client(cluster, timeout=PATIENCE, set_as_default=False)
            except (OSError, RuntimeError, ValueError, TypeError) as error:
                cure = (
                    "Check that `dask scheduler` is running there."
                    if address
                    else "In a script, start it under `if __name__ == '__main__':`."
                )
                raise UnreachableError(
                    f"Cannot reach {self._name} ({redact(str(error))}). {cure}"
                ) from None
            stack.callback(self._client.close)
            self._stack = stack.pop_all()

    def map(
        self, prepare: Callable[[], Callable[[Item], Result]], items: Iterable[Item]
    ) -> Generator[Result, None, None]:
        # Every task carries the job, so a worker that joins late or restarts needs nothing else.
        job = (version("taming"), uuid.uuid4().hex, cloudpickle.dumps(prepare))
        waiting, exhausted = iter(items), False
        running: set[Any] = set()
        finished: SimpleQueue[Any] = SimpleQueue()
        try:
            with self._explained():
                while True:
                    room = max(0, self._window() - len(running))
                    taken = list(islice(waiting, room))
                    exhausted = exhausted or len(taken) < room
                    for item in taken:
                        future = self._client.submit(_chunk, job, item, pure=False)
                        future.add_done_callback(finished.put)
                        running.add(future)
                    if exhausted and not running:
                        return
                    with suppress(Empty):
                        future = finished.get(timeout=1)
                        running.remove(future)
                        yield future.result()
                        future.release()
        finally:
            for future in running:
                future.release()

    def close(self) -> None:
        self._stack.close()

    def _window(self) -> int:
        """Return how many items may be in flight, which follows the workers that come and go."""
        if self._client.status != "running":
            raise ConnectionError("its scheduler has gone")
        threads = sum(self._client.nthreads().values())
        if not threads:
            warnings.warn(f"No worker is in {self._name}. Waiting for one to join.", stacklevel=1)
        return _AHEAD * max(1, threads)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except distributed.KilledWorker as error:
            raise UnreachableError(
                f"One chunk killed several workers of {self._name} in a row, most likely for lack "
                "of memory. Give each worker more, then run the same command again."
            ) from error
        except (ConnectionError, TimeoutError, CancelledError, CommClosedError) as error:
            raise UnreachableError(
                f"Lost {self._name} ({error}). Once it is back, the same command goes on from here."
            ) from error


def _local_cluster(workers: int) -> Any:
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.CRITICAL,
    )


def _chunk(job: tuple[str, str, bytes], item: object) -> object:
    with _PREPARING:
        compute = _prepared(job)
    return compute(item)


@lru_cache(maxsize=8)
def _prepared(job: tuple[str, str, bytes]) -> Any:
    wanted, _, pickled = job
    if wanted != version("taming"):
        raise UnreachableError(
            f"A Dask worker has taming {version('taming')}, and this process has {wanted}. "
            "Their numbers might differ: install one version everywhere."
        )
    try:
        prepare = pickle.loads(pickled)
    except (ImportError, AttributeError) as error:
        raise UnreachableError(
            f"A Dask worker cannot load the study ({error}). Install its module on every worker."
        ) from error
    return prepare()
