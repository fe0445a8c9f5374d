"""What is particular to PostgreSQL, reached directly and through PgBouncer in transaction mode."""

import subprocess
import sys
import time
from contextlib import closing

import pytest

from taming.app.studies import connect_store, open_store, run_study
from taming.ports.store import Chunk, StoreError
from taming.studies.chunks import storable
from taming.studies.study import define
from tests.studies.drops import Drops
from tests.studies.servers import ROOT, sql, wait_until

pytestmark = pytest.mark.parametrize("location", ["postgres", "pgbouncer"], indirect=True)

STUDY = define(Drops(), "drops")
LOCKS = """SELECT pid FROM pg_locks JOIN pg_database ON database = pg_database.oid
           WHERE locktype = 'advisory' AND datname = current_database()"""
IDLE_WRITER = """
import sys
from taming.adapters.stores.postgres import PostgresStore
from taming.ports.store import StudyDefinition

store = PostgresStore(sys.argv[1], write=True)
store.claim(StudyDefinition(sys.argv[2], "drops", "drops", {}, 0, 1))
print("claimed", flush=True)
sys.stdin.read()
"""


def configure(location, setting):
    """Change a default of the database, before a pooler has opened any session in it."""
    sql(location.replace(":6432/", ":5432/"), f"ALTER DATABASE {location.split('/')[-1]} {setting}")


def test_studies_in_a_row_leave_no_lock_statement_or_setting_in_any_session(location):
    for seed in range(3):
        assert run_study(Drops(seed=seed), location)["computed"] == 50

    assert sql(location, LOCKS) == []
    for _ in range(3):
        assert sql(location, "SELECT name FROM pg_prepared_statements") == []
        assert sql(location, "SHOW search_path") == [('"$user", public',)]


def test_the_claim_of_a_writer_that_is_killed_between_chunks_ends_with_it(location, impatient):
    command = [sys.executable, "-c", IDLE_WRITER, location, STUDY.key]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=ROOT, **pipes) as writer:
        assert writer.stdout.readline() == b"claimed\n"
        with pytest.raises(StoreError, match="in use"):
            run_study(Drops(), location)
        writer.kill()

    wait_until(lambda: not sql(location, LOCKS), 10)
    assert run_study(Drops(), location)["computed"] == 50


def test_a_waiting_writer_holds_back_no_vacuum_and_outlasts_the_server_s_idle_limit(location):
    configure(location, "SET idle_in_transaction_session_timeout = 100")
    waiting = []

    def wait(stored, runs):
        if stored == 8:
            time.sleep(0.3)
            held = f"""SELECT backend_xmin, backend_xid,
                       (SELECT count(*) FROM pg_locks WHERE pid = a.pid AND relation IS NOT NULL)
                       FROM pg_stat_activity a WHERE pid IN ({LOCKS})"""
            waiting.extend(sql(location, held))

    assert run_study(Drops(), location, executor="threads:1", progress=wait)["computed"] == 50
    assert waiting == [(None, None, 0)]


def test_the_store_is_in_public_whatever_the_search_path(location):
    configure(location, "SET search_path = elsewhere")

    run_study(Drops(), location)

    assert open_store(location).study().select("runs").count() == 50
    assert sql(location, "SELECT name FROM public.studies") == [("drops",)]


@pytest.mark.parametrize("count", [1100, 1700])
def test_a_row_that_is_too_wide_is_refused_with_the_cure(location, count):
    def chunk(columns):
        runs = {"status": ["a"]} | {f"x{i}": [1.0] for i in range(columns)}
        return Chunk(range(1), storable({"runs": runs}, range(1)), 0.0)

    with closing(connect_store(location, write=True)) as store:
        with pytest.raises(StoreError, match="fewer columns, or DuckDB"):
            store.append(STUDY, chunk(count))
        store.append(STUDY, chunk(1000))
