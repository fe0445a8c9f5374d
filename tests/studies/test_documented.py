"""The notebook, the manual's SQL, and a store of format 1, which must open for ever."""

import gzip
import re
import tempfile

import nbclient
import nbformat
import pyarrow.parquet
import pytest

from taming.app.studies import open_store, run_study
from taming.errors import InputError
from tests.studies.drops import Drops
from tests.studies.servers import ROOT, sql

SECTION = {
    "kind": "poincare",
    "duration": 10,
    "system": {"name": "double-pendulum"},
    "starts": {"fixed": "theta1", "runs": 8},
}


@pytest.fixture
def format_1(tmp_path):
    """A store that holds SECTION and a control run. Never write this file again."""
    path = tmp_path / "format-1.duckdb"
    path.write_bytes(gzip.decompress((ROOT / "tests/data/store-format-1.duckdb.gz").read_bytes()))
    return str(path)


def test_a_store_of_format_1_is_read_drawn_and_added_to(format_1, tmp_path, drawn):
    store = open_store(format_1)
    section, hold = store.study(1), store.study("ur5-gravity-hold")

    section.draw(tmp_path)

    x = drawn["section.png"].axes[0].collections[0].get_offsets()[:, 0]
    assert sorted(x) == sorted(section.select("crossings").numpy()["theta2"])
    assert section.summary()["crossings"] == 41
    assert hold.select("samples", t=(0, 0.0105)).count() == 11
    with pytest.raises(InputError, match="is a control run"):
        hold.draw(tmp_path)
    assert run_study(Drops(), format_1)["study"] == 3


def test_new_stores_have_the_tables_of_format_1(format_1, location):
    run_study(SECTION, location)

    columns = """SELECT table_name, column_name FROM information_schema.columns
                 WHERE table_schema = current_schema() ORDER BY table_name, ordinal_position"""
    assert sql(location, columns) == sql(format_1, columns)
    old, new = (open_store(store).study(1).tables for store in (format_1, location))
    assert all(old[table].items() <= new[table].items() for table in old)


def test_the_manual_s_sql_works(location):
    page = (ROOT / "docs/stores.md").read_text(encoding="utf-8")
    query, delete = re.findall(r"```sql\n(.*?)```", page, re.DOTALL)
    summary = run_study(SECTION, location)

    assert sum(row[1] for row in sql(location, query)) == summary["crossings"] > 0
    assert len(sql(location, re.search("`(SELECT .*?)`", page)[1])) == 1
    sql(location, delete)
    assert run_study(SECTION, location) == summary


@pytest.mark.manual
def test_the_notebook_runs(tmp_path):
    notebook = nbformat.read(ROOT / "examples/studies.ipynb", as_version=4)

    with tempfile.TemporaryDirectory(dir="/tmp") as sockets:
        client = nbclient.NotebookClient(notebook, timeout=300)
        kernel = client.create_kernel_manager()
        kernel.transport, kernel.ip = "ipc", f"{sockets}/kernel"
        client.execute(cwd=tmp_path)

    assert pyarrow.parquet.read_table(tmp_path / "early.parquet").num_rows > 100
