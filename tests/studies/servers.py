"""A throwaway PostgreSQL server, PgBouncer and Dask cluster, each in processes of its own."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import count
from pathlib import Path
from urllib.parse import quote

ROOT = Path(__file__).parents[2]
PASSWORD = "hunter2-s3cret"


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


def postgres_programs():
    """Return the folder of the server's programs, which Debian keeps off the PATH, or None."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return found and Path(found).resolve().parent


class Postgres:
    """A server that asks for a password, and listens only on a socket in a private folder."""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="pg", dir="/tmp"))  # A socket's path is short.
        self.user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to be root.
        self._databases = count()
        (self.folder / "password").write_text(PASSWORD)
        for path in (self.folder, self.folder / "password") if self.user else ():
            shutil.chown(path, self.user)
        self._run("initdb", "-U", "tester", "--pwfile=password", "-A", "password", "-E", "UTF8",
                  "--no-sync", "--no-locale")  # fmt: skip
        self.start()

    def start(self):
        options = f"-c listen_addresses='' -k {self.folder} -p 5432 -c fsync=off"
        self._run("pg_ctl", "start", "-l", "log", "-o", options)

    def stop(self, mode="immediate"):
        self._run("pg_ctl", "stop", "-m", mode)

    def url(self, database="postgres", password=PASSWORD):
        return f"postgresql://tester:{password}@{quote(str(self.folder), safe='')}:5432/{database}"

    def new_database(self):
        name = f"store_{next(self._databases)}"
        sql(self.url(), f"CREATE DATABASE {name}")
        return self.url(name)

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)

    def _run(self, program, *arguments):
        command = [postgres_programs() / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, timeout=120,
                       stdout=subprocess.DEVNULL)  # fmt: skip


def pgbouncer_program():
    return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


class PgBouncer:
    """A pooler in transaction mode, on a second socket in the folder of its server.

    It hands out its sessions in turn, so that two transactions in a row seldom share one.
    """

    def __init__(self, postgres):
        folder, self._postgres = postgres.folder, postgres
        (folder / "users").write_text(f'"tester" "{PASSWORD}"\n')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host={folder} port=5432\n"
            f"[pgbouncer]\nunix_socket_dir = {folder}\nlisten_port = 6432\n"
            "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
            "server_idle_timeout = 2\nquery_wait_timeout = 20\n"
            "auth_type = plain\nauth_file = users\n"
        )
        command = [pgbouncer_program(), "--quiet", "pgbouncer.ini"]
        self._process = subprocess.Popen(command, cwd=folder, user=postgres.user)
        wait_until((folder / ".s.PGSQL.6432").exists)

    def new_database(self):
        return self._postgres.new_database().replace(":5432/", ":6432/")

    def close(self):
        self._process.kill()
        self._process.wait()


def sql(location, statement):
    """Run plain SQL on a store through the database's own driver, and return any rows."""
    if location.startswith("postgresql://"):
        import psycopg

        with psycopg.connect(location, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []
    import duckdb

    with duckdb.connect(location) as connection:
        return connection.execute(statement).fetchall()


class Cluster:
    """`dask scheduler` and `dask worker`, started as the manual says, on loopback."""

    LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")

    def __init__(self, folder):
        self._folder, self._processes = folder, []
        file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("\n}"))
        self.address = json.loads(file.read_text())["address"]

    def add_worker(self, *options, threads=1):
        options += ("--no-nanny", "--nthreads", str(threads), "--local-directory", self._folder)
        return self._start("worker", self.address, *options)

    def close(self):
        for process in self._processes:
            process.kill()
            process.wait()

    def _start(self, *arguments):
        process = subprocess.Popen(
            [sys.executable, "-m", "dask", *arguments, *self.LOOPBACK],
            cwd=ROOT,
            stderr=subprocess.DEVNULL,
        )
        self._processes.append(process)
        return process
