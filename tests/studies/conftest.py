from contextlib import closing

import pytest

from tests.studies.servers import Cluster, Postgres, postgres_programs


@pytest.fixture(scope="session")
def postgres():
    if not postgres_programs():
        pytest.skip("PostgreSQL's server programs (initdb, pg_ctl) are not installed")
    with closing(Postgres()) as server:
        yield server


@pytest.fixture(params=["duckdb", "postgres"])
def location(request, tmp_path):
    """The address of an empty store, of each kind in turn."""
    if request.param == "postgres":
        return request.getfixturevalue("postgres").new_database()
    return str(tmp_path / "studies.duckdb")


@pytest.fixture
def cluster(tmp_path):
    """A Dask scheduler with no worker yet."""
    with closing(Cluster(tmp_path)) as started:
        yield started


@pytest.fixture
def impatient(monkeypatch):
    """Give up on a lock at once."""
    for adapter in ("duckdb", "postgres"):
        monkeypatch.setattr(f"taming.adapters.stores.{adapter}.PATIENCE", 0.05)
