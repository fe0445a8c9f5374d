"""Stores that cannot be opened, and passwords that must not be seen."""

import os
import sqlite3
import subprocess
import sys
import traceback
from contextlib import closing

import duckdb
import pytest

from taming.app.studies import open_store, run_study
from taming.errors import InputError, TamingError, UnreachableError
from taming.ports.store import StoreError, redact
from tests.studies.drops import Drops
from tests.studies.servers import PASSWORD, sql


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("postgresql://me:pw@host:5432/db", "postgresql://me:***@host:5432/db"),
        ("postgresql://me:p@s/s:w?d@host/db", "postgresql://me:***@host/db"),
        ("postgresql://me@host:5432/db", "postgresql://me@host:5432/db"),
        ("postgresql://host/db?password=a&b", "postgresql://host/db?password=***"),
        ("postgresql://host:1/db?sslpassword=a@b", "postgresql://host:***"),
        ("postgresql://me:apassword=b@host/db", "postgresql://me:***"),
        ("host=h password = 'a b'", "host=h password = ***"),
        ("me:pw@host/db", "me:***@host/db"),
        ("/home/me@lab/10:30.duckdb", "/home/me@lab/10:30.duckdb"),
        (r"C:\Users\me@lab\a.duckdb", r"C:\Users\me@lab\a.duckdb"),
    ],
)
def test_an_address_is_shown_without_its_password(address, shown):
    assert redact(address) == shown


def test_no_result_or_row_holds_the_password(postgres):
    url = postgres.new_database()

    summary, store = run_study(Drops(), url), open_store(url)

    seen = [summary, store, store.study(), store.study().select(), sql(url, "TABLE studies")]
    assert PASSWORD not in repr(seen)
    assert summary["store"] == url.replace(PASSWORD, "***")


@pytest.mark.parametrize(
    ("spoil", "status"),
    [
        (lambda url: url.replace("XYZ", "wrong-XYZ"), 3),
        (lambda url: url.replace("5432", "5433"), 3),
        (lambda url: url.replace("XYZ", "a@XYZ"), 2),
        (lambda url: url.replace("XYZ", "XYZ/a"), 2),
        (lambda url: url.replace("XYZ", "%XYZ"), 2),
        (lambda url: url.replace(":XYZ", "") + "?password=a&XYZ", 2),
        (lambda url: url.replace("://", ":/"), 2),
        (lambda url: url.replace("postgresql", "postgresql+psycopg"), 2),
        (lambda url: url.replace("postgresql://", ""), 2),
        (lambda url: " " + url, 2),
    ],
)
def test_no_error_holds_the_password(postgres, tmp_path, monkeypatch, spoil, status):
    monkeypatch.chdir(tmp_path)

    with pytest.raises(TamingError) as caught:
        run_study(Drops(), spoil(postgres.url(password="XYZ")))

    assert "XYZ" not in "".join(traceback.format_exception(caught.value)).replace('"XYZ"', "")
    assert (caught.value.exit_status, list(tmp_path.iterdir())) == (status, [])


def test_a_missing_database_or_right_is_named(postgres):
    with pytest.raises(UnreachableError, match='database "absent" does not exist'):
        open_store(postgres.url("absent"))

    url = postgres.new_database()
    sql(url, f"CREATE ROLE guest LOGIN PASSWORD '{PASSWORD}'")
    with pytest.raises(StoreError, match=r"permission denied.*role that owns"):
        run_study(Drops(), url.replace("tester", "guest"))


def test_reading_makes_no_store(tmp_path):
    with pytest.raises(InputError, match="There is no store at"):
        open_store(tmp_path / "absent.duckdb")
    with pytest.raises(InputError, match="is a folder"):
        open_store(tmp_path)

    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["study_1.duckdb", "new/main.db", "a 'b' [θ]*?.duckdb", "x.csv"])
def test_any_name_will_do_and_so_will_an_empty_file(tmp_path, name):
    if "/" not in name:
        (tmp_path / name).touch()

    run_study(Drops(), tmp_path / name)

    assert open_store(tmp_path / name).study().summary()["crossings"] == 73
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [tmp_path / name]


def newer(path):
    run_study(Drops(), path)
    script = (
        "import duckdb, os, sys; store = duckdb.connect(sys.argv[1]);"
        "store.execute('UPDATE taming_format SET version = 2'); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True)  # This leaves a log to replay.


def test_the_log_of_a_deleted_store_does_not_haunt_the_next(tmp_path):
    newer(tmp_path / "studies.duckdb")
    (tmp_path / "studies.duckdb").unlink()

    assert run_study(Drops(), tmp_path / "studies.duckdb")["computed"] == 50


def cut_short(path):
    run_study(Drops(), path)
    os.truncate(path, 20_000)


def sqlite(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE mine (x)")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (newer, "of format 2"),
        (cut_short, "damaged"),
        (sqlite, "not a DuckDB file"),
        (lambda path: path.write_text("my,thesis\n"), "not a DuckDB file"),
    ],
)
def test_a_file_that_is_refused_is_left_untouched(tmp_path, make, message):
    make(tmp_path / "file")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    with pytest.raises(StoreError, match=message):
        run_study(Drops(balls=3), tmp_path / "file")

    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_notebook_s_own_connection_is_respected(tmp_path, impatient):
    path = tmp_path / "studies.duckdb"
    run_study(Drops(), path)
    reader = open_store(path)

    with duckdb.connect(path, read_only=True):
        assert len(reader.studies()) == 1
        with pytest.raises(StoreError, match="in use by another connection"):
            run_study(Drops(balls=3), path)
    run_study(Drops(balls=3), path)

    assert len(reader.studies()) == 2
