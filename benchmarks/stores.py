"""What keeping and spreading a study costs: memory, storing, Dask workers and slices."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import count
from pathlib import Path

import duckdb
import numpy as np

import taming
from benchmarks.harness import duration, figure, publish, race, ratio, table
from taming.adapters.executors.threads import ThreadExecutor
from taming.app.robots import bundled_scenes
from taming.studies.chunks import missing
from taming.studies.kinds.registry import parse_study
from taming.support.files import read_toml
from taming.support.validation import Context
from tests.studies.servers import Cluster

SCENE = "double-pendulum-poincare"


def section(runs):
    keys = read_toml(bundled_scenes()[SCENE])
    return parse_study(keys | {"starts": keys["starts"] | {"runs": runs}}, SCENE, Context())


def in_a_new_store(study, folder, executor):
    """Return a function that runs `study` from nothing, and gives the store's path."""
    paths = (Path(tempfile.mkdtemp(dir=folder), "store.duckdb") for _ in count())
    return lambda: taming.run_study(study, next(paths), executor=executor)["store"]


def stored_angles(path):
    return taming.open_store(path).study().select("crossings", "theta2").numpy()["theta2"]


def unstored(study):
    """Compute the same chunks on one thread, and keep them in memory."""
    chunks = missing(study.run_count(), [], study.chunk_size())
    return list(ThreadExecutor(1).map(study.prepare, chunks))


@contextmanager
def on_one_core():
    """Where the system allows it, keep storing from hiding behind the computing on another core."""
    if not hasattr(os, "sched_getaffinity"):
        yield
        return
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


@on_one_core()
def storing(folder):
    rows = []
    for runs in (2880, 28_800):
        study = section(runs)
        stored = in_a_new_store(study, folder, "threads:1")
        angles = np.concatenate([chunk["crossings"]["theta2"] for chunk in unstored(study)])
        assert np.array_equal(stored_angles(stored()), angles)
        best = race({"memory": partial(unstored, study), "stored": stored}, seconds=6)
        added = best["stored"] / best["memory"] - 1
        rows.append([f"{runs:,}", *map(duration, best.values()), f"{added:.0%}"])
    return table(["Runs", "In memory", "Into a new DuckDB file", "Storing adds"], rows)


def spreading(folder, runs=28_800):
    study, contenders = section(runs), {}
    with ExitStack() as stack:
        for workers in (1, 2):
            cluster = stack.enter_context(closing(Cluster(Path(tempfile.mkdtemp(dir=folder)))))
            for _ in range(workers):
                cluster.add_worker()
            contenders[f"Dask {workers}"] = in_a_new_store(study, folder, cluster.address)
            contenders[f"threads {workers}"] = in_a_new_store(study, folder, f"threads:{workers}")
        first, *others = (stored_angles(run()) for run in contenders.values())
        assert all(np.array_equal(first, other) for other in others)
        best = race(contenders, seconds=15)
    rows = [
        [name, duration(one), duration(two), ratio(one / two)]
        for name in ("Dask", "threads")
        for one, two in [(best[f"{name} 1"], best[f"{name} 2"])]
    ]
    return table([f"{runs:,} runs on", "One worker", "Two workers", "Ratio"], rows)


def whole_command(folder, runs):
    """Run the scene in a process of its own. Return its summary, wall time and peak memory [B]."""
    keys = [f"--set=starts.runs={runs}", "--set=duration=16", "--set=tol=1e-4"]
    words = [sys.executable, "-m", "taming", "run", SCENE, "--json", f"--out={folder / str(runs)}"]
    start = time.perf_counter()
    with subprocess.Popen([*words, *keys], stdout=subprocess.PIPE) as process:
        summary = json.load(process.stdout)
        peak = os.wait4(process.pid, 0)[2].ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    assert summary["computed"] == runs
    return summary, time.perf_counter() - start, peak


def slicing(path):
    slices = {
        "One run": ({"run": 600_000}, "run = 600000"),
        "A time window of 1 s": ({"t": (10, 11)}, "t BETWEEN 10 AND 11"),
        "Starts from 60° to 90°, completed": (
            {"start_theta2": (1.0472, 1.5708), "status": "completed"},
            "start_theta2 BETWEEN 1.0472 AND 1.5708 AND status = 'completed'",
        ),
        "An energy band, in the first 10 s": (
            {"energy": (-25, -20), "t": (0, 10)},
            "energy BETWEEN -25 AND -20 AND t <= 10",
        ),
    }

    def ours(filters):
        return taming.open_store(path).study().select("crossings", **filters).numpy()

    def plain(where):
        with duckdb.connect(path, read_only=True) as connection:
            rows = f"FROM study_1.crossings c JOIN study_1.runs USING (run) WHERE {where}"
            return connection.sql(f"SELECT c.* {rows} ORDER BY run, seq").fetchnumpy()

    rows = []
    for name, (filters, where) in slices.items():
        found = ours(filters)["theta2"]
        assert np.array_equal(found, plain(where)["theta2"])
        best = race({"ours": partial(ours, filters), "SQL": partial(plain, where)}, seconds=2)
        rows.append([name, f"{len(found):,}", *map(duration, best.values())])
    return table(["Slice", "Rows", "`select(...).numpy()`", "Plain SQL in DuckDB"], rows)


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        commands = [whole_command(folder, runs) for runs in (100_000, 1_000_000)]
        memory = [
            [f"{s['runs']:,}", f"{s['crossings']:,}", duration(seconds), f"{figure(peak / 1e6)} MB"]
            for s, seconds, peak in commands
        ]
        largest = commands[-1][0]
        publish(
            "stores",
            "Stores and executors",
            f"The whole command `taming run {SCENE}` with more starts, `duration=16` and "
            "`tol=1e-4`, on every core, pictures and reports included.",
            table(["Runs", "Crossings", "Time", "Peak memory"], memory),
            f"Slices of those {largest['crossings']:,} crossings, with every column and in order. "
            "Each time includes opening the file.",
            slicing(largest["store"]),
            "The scene at its own tolerance, on one core, compiled beforehand and not drawn. "
            "Storing includes making, syncing and closing the file.",
            storing(folder),
            "The same, stored in DuckDB. The Dask workers are processes of one thread that are "
            "already running; the client and the scheduler share the machine with them.",
            spreading(folder),
            peers=["duckdb", "distributed"],
        )


if __name__ == "__main__":
    main()
