"""A Poincaré study that is disturbed half way ends with the rows of one that was not."""

import json
import resource
import signal
import subprocess
import sys
import tomllib

import pytest

from taming.app.studies import open_store, run_study
from taming.errors import UnreachableError
from taming.ports.store import StoreError
from taming.studies.kinds.chaos.poincare import PoincareStudy
from tests.studies.servers import PASSWORD, sql

RUNS = 96
# Random starts on an energy level where the motion is chaotic: one wrong bit would show.
SCENE = f"""
kind = "poincare"
duration = 30
system = {{ name = "double-pendulum" }}
starts = {{ fixed = "theta1", energy = 5.0, runs = {RUNS} }}
picture = {{ explorer = false }}
"""
STUDY = tomllib.loads(SCENE)

# The command, which sends itself a signal when half of its third chunk has been written.
DOOMED = """
import itertools, os, sys
from taming.adapters.stores.sql import SqlStore
from taming.adapters.stores import duckdb, postgres
from taming.studies.kinds.chaos.poincare import PoincareStudy
from taming.cli.main import main

PoincareStudy.chunk_size = lambda study: study.run_count() // 4
number, loads = int(sys.argv.pop()), itertools.count(1)
for store in SqlStore.__subclasses__():
    def load(*arguments, load=store._load):
        load(*arguments)
        if next(loads) == 5:
            os.kill(os.getpid(), number)
    store._load = load
main()
"""

# What a worker runs first, to compile for another processor.
OTHER_CPU = """
import platform
from taming.compiler.llvm import jit

if platform.machine() == "x86_64":
    jit.llvm.get_host_cpu_name = lambda: "sandybridge"
    jit.llvm.get_host_cpu_features = lambda: jit.llvm.FeatureMap(avx=True, fma=True)
    assert "avx2" not in jit.host().features
"""


def rows(location):
    """Return every row by plain SQL, as text that tells any two floats apart."""
    tables = {"runs": "run", "crossings": "run, seq"}
    return [
        repr(sql(location, f"SELECT * FROM study_1.{t} ORDER BY {k}")) for t, k in tables.items()
    ]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    path = str(tmp_path_factory.mktemp("undisturbed") / "studies.duckdb")
    assert run_study(STUDY, path)["crossings"] > 5 * RUNS
    return rows(path)


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(PoincareStudy, "chunk_size", lambda _: 4)


@pytest.fixture
def command(tmp_path):
    (tmp_path / "section.toml").write_text(SCENE)

    def run(*flags, program=("-m", "taming")):
        words = [sys.executable, *program, "run", "section.toml", *flags]
        return subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=120)

    return run


def once_half_is_stored(action):
    return lambda stored, runs: stored == runs // 2 and action()


@pytest.mark.parametrize(
    ("location", "number"),
    [("postgres", signal.SIGKILL), ("pgbouncer", signal.SIGKILL), ("duckdb", signal.SIGINT)],
    indirect=["location"],
)
def test_the_client_is_stopped_inside_a_transaction(
    command, location, undisturbed, tmp_path, number
):
    stopped = command("--store", location, str(number.value), program=("-c", DOOMED))

    assert stopped.returncode == {signal.SIGKILL: -9, signal.SIGINT: 130}[number]
    assert ("chunk is kept" in stopped.stderr) == (number == signal.SIGINT)
    assert open_store(location).study().select("runs").count() == RUNS // 2
    assert run_study(STUDY, location)["computed"] == RUNS // 2
    assert rows(location) == undisturbed
    logs = [path.read_text() for path in tmp_path.glob("logs/*/log.jsonl")]
    assert PASSWORD not in repr([stopped.stdout, stopped.stderr, logs])


def test_after_sigkill_the_same_command_finds_its_duckdb_file_again(command, undisturbed, tmp_path):
    command(str(signal.SIGKILL.value), program=("-c", DOOMED))

    summary = json.loads(command("--json").stdout)

    assert (summary["runs"], summary["computed"]) == (RUNS, RUNS // 2)
    assert rows(str(tmp_path / "logs/section.duckdb")) == undisturbed
    assert (tmp_path / summary["folder"] / "section.png").exists()


@pytest.mark.filterwarnings("ignore:No worker is in")
def test_a_worker_is_killed_and_one_on_another_cpu_takes_over(cluster, undisturbed, tmp_path):
    path, first = str(tmp_path / "studies.duckdb"), cluster.add_worker()
    (tmp_path / "other_cpu.py").write_text(OTHER_CPU)

    def replace_worker():
        first.kill()
        cluster.add_worker("--preload", tmp_path / "other_cpu.py")

    run_study(STUDY, path, executor=cluster.address, progress=once_half_is_stored(replace_worker))

    assert first.wait() == -signal.SIGKILL
    assert rows(path) == undisturbed


@pytest.mark.parametrize("mode", ["fast", "immediate"])
def test_postgres_restarts(postgres, undisturbed, mode):
    url = postgres.new_database()

    def restart():
        postgres.stop(mode)
        postgres.start()

    with pytest.raises(UnreachableError, match=r"Lost the connection to .*tester:\*\*\*@.*is kept"):
        run_study(STUDY, url, progress=once_half_is_stored(restart))

    assert run_study(STUDY, url)["computed"] == RUNS // 2
    assert rows(url) == undisturbed


def test_a_second_process_is_turned_away_and_the_first_finishes(command, location, undisturbed):
    rivals = []

    run_study(
        STUDY,
        location,
        progress=once_half_is_stored(lambda: rivals.append(command("--store", location))),
    )

    (rival,) = rivals
    assert (rival.returncode, "is in use" in rival.stderr) == (2, True)
    assert rows(location) == undisturbed


@pytest.mark.parametrize("room", [5_000, 13_000, 60_000])
def test_the_disk_fills_under_duckdb(undisturbed, tmp_path, room):
    """The sizes run out in the file's header, in the first chunks, and half way."""
    path, before = str(tmp_path / "studies.duckdb"), resource.getrlimit(resource.RLIMIT_FSIZE)

    with pytest.raises(StoreError, match=r"no room for .*studies\.duckdb"):
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
            run_study(STUDY, path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    kept = RUNS - run_study(STUDY, path)["computed"]
    assert kept > 0 or room < 60_000
    assert rows(path) == undisturbed


def test_postgres_reports_a_full_disk(postgres, undisturbed):
    """A trigger raises the server's own error code for it, half way through a chunk."""
    url = postgres.new_database()
    fill = """
        CREATE FUNCTION fill() RETURNS trigger AS 'BEGIN RAISE disk_full; END' LANGUAGE plpgsql;
        CREATE TRIGGER fill BEFORE INSERT ON study_1.crossings EXECUTE FUNCTION fill()"""

    with pytest.raises(StoreError, match="no room for postgresql"):
        run_study(STUDY, url, progress=once_half_is_stored(lambda: sql(url, fill)))

    sql(url, "DROP FUNCTION fill CASCADE")
    assert run_study(STUDY, url)["computed"] == RUNS // 2
    assert rows(url) == undisturbed
