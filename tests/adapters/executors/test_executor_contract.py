"""What every executor does, through the port, and what is particular to Dask."""

import os
import socket
import time
import uuid
from contextlib import closing
from functools import partial
from itertools import count, islice

import psutil
import pytest

from taming.app.studies import choose_executor
from taming.errors import InputError, UnreachableError


@pytest.fixture(scope="module", params=["threads:2", "dask:2"])
def executor(request):
    with closing(choose_executor(request.param)()) as started:
        yield started


def squares():
    return lambda x: x * x


def identities():
    preparation = uuid.uuid4()
    return lambda _: time.sleep(0.005) or (os.getpid(), preparation)


def refuse(_=None):
    raise InputError("No state has that energy.")


def meetings(folder):
    def meet(name):
        (folder / name).touch()
        deadline = time.monotonic() + 30
        while len(list(folder.iterdir())) < 2 and time.monotonic() < deadline:
            time.sleep(0.01)
        return len(list(folder.iterdir()))

    return meet


@pytest.mark.parametrize("items", [[], [3], [2, 2, 2], range(25)])
def test_each_item_gives_one_result(executor, items):
    assert sorted(executor.map(squares, items)) == [x * x for x in items]


def test_each_process_prepares_once(executor):
    seen = set(executor.map(identities, range(20)))

    assert len(seen) == len({process for process, _ in seen})


def test_items_run_at_the_same_time(executor, tmp_path):
    assert list(executor.map(partial(meetings, tmp_path), "ab")) == [2, 2]


def test_few_items_are_taken_ahead_of_a_slow_consumer(executor):
    endless = count()

    with closing(executor.map(squares, endless)) as results:
        for _ in islice(results, 5):
            time.sleep(0.05)

    assert next(endless) <= 5 + 2 * 2


@pytest.mark.parametrize("prepare", [refuse, lambda: refuse])
def test_an_error_arrives_as_itself_and_the_executor_lives_on(executor, prepare):
    with pytest.raises(InputError, match=r"^No state has that energy\.$"):
        list(executor.map(prepare, range(9)))

    assert list(executor.map(squares, [4])) == [16]


def test_nothing_listens_beyond_loopback(executor):
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]

    listening = [c for p in processes if p.is_running() and p.status() != "zombie"
                 for c in p.net_connections() if c.status == "LISTEN"]  # fmt: skip

    assert {connection.laddr.ip for connection in listening} <= {"127.0.0.1"}


def test_a_cluster_is_waited_for_shared_left_running_and_missed_when_lost(cluster, monkeypatch):
    def items():
        cluster.add_worker(threads=3)
        yield from range(20)

    with closing(choose_executor(cluster.address)()) as executor:
        with pytest.warns(UserWarning, match="Waiting for one to join"):
            assert len(set(executor.map(identities, items()))) == 1
        with monkeypatch.context() as patch, pytest.raises(UnreachableError, match=r"has 0\.0\.0"):
            patch.setattr("taming.adapters.executors.dask.version", lambda _: "0.0.0")
            list(executor.map(squares, [1]))

    with closing(choose_executor(cluster.address)()) as executor:
        results = executor.map(squares, count())
        next(results)
        cluster.scheduler.kill()
        with pytest.raises(UnreachableError, match=f"Lost the Dask cluster at {cluster.address}"):
            list(results)


def test_a_scheduler_that_is_not_there_is_unreachable(monkeypatch):
    monkeypatch.setattr("taming.adapters.executors.dask.PATIENCE", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))

        with pytest.raises(UnreachableError, match="dask scheduler"):
            choose_executor(f"tcp://127.0.0.1:{reserved.getsockname()[1]}")()


@pytest.mark.parametrize("name", ["", "thread", "threads:0", "dask:-1", "tcp://", "slurm"])
def test_an_unknown_executor_is_refused_with_the_choices(name):
    with pytest.raises(InputError, match="Choose threads or dask"):
        choose_executor(name)
