import csv
import json
import math
import sys

import duckdb
import numpy as np
import pandas
import polars
import pyarrow.parquet
import pytest
import typer
from numpy.testing import assert_array_equal
from typer.testing import CliRunner

from taming.app.studies import open_store, run_study
from taming.cli.query import query
from taming.errors import InputError, MissingExtraError
from tests.studies.drops import Drops
from tests.studies.servers import sql


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = str(tmp_path_factory.mktemp("query") / "it's a studies.duckdb")
    run_study(Drops(balls=4), path, name="[bold]few")
    run_study(Drops(balls=5), path)
    run_study(Drops(gravity=0.1), path)
    return path


@pytest.fixture
def study(path):
    return open_store(path).study()


@pytest.fixture
def ask(path):
    app = typer.Typer()
    app.command()(query)
    return lambda *words: CliRunner().invoke(app, [path, *words], catch_exceptions=False).stdout


def test_a_study_is_found_by_number_or_by_the_newest_of_its_name(path):
    store = open_store(path)

    found = [store.study(which).record.number for which in (None, 2, "2", "drops", "[bold]few")]

    assert found == [3, 2, 2, 3, 1]
    with pytest.raises(InputError, match=r"no study 'drop'\. Did you mean 'drops'"):
        store.study("drop")


@pytest.mark.parametrize(
    ("filters", "runs"),
    [
        ({"start_height": (3, 5)}, [3, 4, 5]),
        ({"start_height": (None, 1.5)}, [0, 1]),
        ({"start_height_deg": (math.degrees(48), math.inf)}, [48, 49]),
        ({"start_height": 0}, [0]),
        ({"energy": 0.3}, [3]),  # Stored as 0.1 * 3, which is not 0.3.
        ({"energy": (0.1, 0.3)}, [1, 2, 3]),
        ({"energy": np.array([0.7, 0.3, 0.300001])}, [3, 7]),
        ({"status": "stuck", "run": (40, None)}, [40, 44, 48]),
        ({"status": ("stuck", "other"), "run": range(6)}, [0, 4]),
        ({"odd": True, "bounces": [1.0, 2.5], "run": (0, 9)}, [1, 5, 9]),
        ({"last_time": None, "run": (0, 4)}, [0, 4]),
        ({"status": "' OR 1 = 1 --"}, []),
        ({"run": []}, []),
    ],
)
def test_runs_are_sliced(study, filters, runs):
    assert study.select("runs", **filters).numpy()["run"].tolist() == runs


def test_a_slice_of_crossings_reaches_into_their_runs_as_plain_sql_does(location):
    run_study(Drops(), location)
    filters = {"t": (1, 3), "status": "completed", "runs.energy": (10, 30), "energy": (None, 12)}

    found = open_store(location).study().select("crossings", "start_height", "t", **filters).numpy()

    expected = sql(
        location,
        """SELECT start_height, t FROM study_1.crossings c JOIN study_1.runs r USING (run)
           WHERE t BETWEEN 1 AND 3 AND r.energy BETWEEN 10 AND 30 AND c.energy <= 12
           ORDER BY run, seq""",
    )
    assert list(zip(*found.values(), strict=True)) == expected
    assert len(expected) == 7


@pytest.mark.parametrize(
    ("arguments", "filters", "message"),
    [
        (["crosings"], {}, "Did you mean 'crossings'"),
        (["runs", "enrgy"], {}, "Did you mean 'energy'"),
        (["crossings"], {"statu": "stuck"}, "Did you mean 'status'"),
        (["crossings", "energy", "runs.energy"], {}, "have one name"),
        (["runs"], {"energy": (2, 1)}, "starts at 2, after its end at 1"),
        (["runs"], {"energy": (1, 2, 3)}, "a range has two ends"),
        (["runs"], {"energy": (np.nan, 1)}, "cannot be compared with nan"),
        (["runs"], {"energy": "high"}, "holds numbers"),
        (["runs"], {"energy": np.arange(1001)}, "at most 1000"),
        (["runs"], {"status": 1}, "holds text"),
        (["runs"], {"odd": "yes"}, "true or false"),
        (["runs"], {"status_deg": 1}, "no angles"),
    ],
)
def test_a_bad_selection_says_what_is_wrong(study, arguments, filters, message):
    with pytest.raises(InputError, match=message):
        study.select(*arguments, **filters)


@pytest.mark.parametrize("rows", [2, 20, 1000])
def test_batches_are_bounded_and_add_up_to_the_whole(study, rows):
    selection = study.select("crossings", run=(10, 30))

    batches = list(selection.batches(rows))

    assert max(len(batch["t"]) for batch in batches) <= max(rows, 3)
    for name, whole in selection.numpy().items():
        assert_array_equal(np.concatenate([batch[name] for batch in batches]), whole)


@pytest.mark.parametrize("runs", [[0, 1], []])
def test_frames_and_files_hold_the_same_rows(study, tmp_path, runs):
    selection = study.select("runs", "run", "status", "odd", "last_time", run=runs)
    expected = [
        {"run": 0, "status": "stuck", "odd": False, "last_time": None},
        {"run": 1, "status": "completed", "odd": True, "last_time": 0.5},
    ][: len(runs)]

    for name in ("rows.parquet", "rows.json", "new/rows.CSV"):
        selection.export(tmp_path / name)

    assert selection.arrow().to_pylist() == selection.polars().to_dicts() == expected
    assert selection.polars().dtypes == [
        polars.Int64,
        polars.String,
        polars.Boolean,
        polars.Float64,
    ]
    assert selection.pandas().replace(np.nan, None).to_dict("records") == expected
    assert pyarrow.parquet.read_table(tmp_path / "rows.parquet").to_pylist() == expected
    assert json.loads((tmp_path / "rows.json").read_text()) == expected
    from_csv = pandas.read_csv(tmp_path / "new/rows.CSV")
    assert from_csv.replace(np.nan, None).to_dict("records") == expected
    assert list(from_csv) == ["run", "status", "odd", "last_time"]


def test_files_need_no_extra_and_frames_name_theirs(study, tmp_path, monkeypatch):
    for module in ("pandas", "polars", "pyarrow"):
        monkeypatch.setitem(sys.modules, module, None)

    study.select("runs", status=["stuck"]).export(tmp_path / "runs.parquet")

    assert duckdb.read_parquet(str(tmp_path / "runs.parquet")).shape == (13, 7)
    with pytest.raises(MissingExtraError, match="frames"):
        study.select().polars()


def test_the_command_lists_and_describes(ask):
    listed, described = json.loads(ask("--json")), json.loads(ask("2", "--json"))

    assert [(s["name"], s["runs"]) for s in listed["studies"]][:2] == [
        ("[bold]few", 4),
        ("drops", 5),
    ]
    assert (described["crossings"], described["specification"]["balls"]) == (6, 5)
    assert described["tables"]["crossings"] == ["run", "seq", "t", "energy"]
    assert "[bold]few" in ask()
    assert "completed 3, stuck 2" in ask("2")


def test_a_misspelt_status_gets_a_suggestion(path, capsys):
    query(path, where=["status=complete"])
    assert "Did you mean 'completed'?" in capsys.readouterr().err


def test_the_command_slices_exports_and_draws(ask, tmp_path):
    words = ["--table=crossings", "--columns=run, t", "--where=t=2..", "--where=bounces=2,3"]

    printed = json.loads(ask("[bold]few", *words, "--json"))
    ask("1", *words, f"--out={tmp_path / 'slice.csv'}")
    ask("1", f"--draw={tmp_path / 'again'}")

    assert printed == {"count": 1, "rows": [{"run": 3, "t": 2.5}]}
    lines = (tmp_path / "slice.csv").read_text().splitlines()
    assert list(csv.reader(lines)) == [["run", "t"], ["3", "2.5"]]
    assert (tmp_path / "again/picture.txt").read_text() == "Bounces: 6"
    assert "37 rows; these are the first 20" in ask("--where", "status=completed")
    assert "13 rows." in ask("--where", "last_time=null", "--where", "odd=false")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--where", "energy>1"], "NAME=LOW..HIGH"),
        (["--where", "energy>=1"], "NAME=LOW..HIGH"),
        (["--where", "energy=1...2"], "NAME=LOW..HIGH"),
        (["--where", "energy=1..", "--where", "energy=..2"], "twice"),
        (["--out", "rows.xlsx"], r"End it in \.parquet"),
        (["--draw", "here", "--table", "runs"], "whole study"),
    ],
)
def test_the_command_refuses_what_it_cannot_read(ask, words, message):
    with pytest.raises(InputError, match=message):
        ask(*words)
