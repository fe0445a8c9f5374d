"""The columns that a query computes: a system's observables, and the cost of each run."""

import gzip
import json
import subprocess
import sys
from dataclasses import replace
from io import StringIO

import numpy as np
import pandas as pd
import pytest
import typer
from numpy.testing import assert_allclose, assert_array_equal
from typer.testing import CliRunner

import taming
from taming.app import studies
from taming.cli.query import query
from taming.errors import InputError
from taming.support.user_code import importing_from
from tests.studies.drops import Drops
from tests.studies.servers import ROOT

LENGTHS = [1.0, 2.0, 3.0]
DAMPED = {
    "kind": "trajectory",
    "duration": 5,
    "dt": 0.1,
    "system": {"name": "pendulum", "parameters": {"b": 0.5}},
    "starts": {"state": {"theta": 2, "l": LENGTHS}},
}


def stored(keys, store, **options):
    taming.run_study(keys, store, **options)
    return taming.open_store(store).study()


@pytest.fixture(scope="module")
def damped(tmp_path_factory):
    return stored(DAMPED, tmp_path_factory.mktemp("damped") / "s.duckdb")


@pytest.fixture(scope="module")
def expected():
    times, swept = np.linspace(0, 5, 51), {"b": 0.5, "l": LENGTHS}
    return taming.integrate(taming.pendulum(), [2, 0], times, parameters=swept).pandas()


def test_samples_have_every_column_of_a_trajectory_with_each_run_s_parameters(location, expected):
    study = stored(DAMPED, location)

    rows = study.select("samples", "*").pandas()

    pd.testing.assert_frame_equal(rows.drop(columns="seq"), expected, check_exact=True)
    length = np.take(LENGTHS, rows.run)
    assert_allclose(rows.p, length**2 * rows.omega)
    assert_allclose(rows.energy, rows.p * rows.omega / 2 - 9.81 * length * np.cos(rows.theta))
    assert study.derived("samples") == list(expected)[4:]
    assert list(study.select("samples").numpy()) == ["run", "seq", "t", "theta", "omega"]


def test_an_observable_s_name_stands_for_its_columns_in_the_order_asked(damped):
    rows = damped.select("samples", "momenta", "l", "positions", "q", "p").numpy(2)

    positions = [f"position_{i}_{axis}" for i in (0, 1) for axis in "xy"]
    assert list(rows) == ["p", "l", *positions, "theta"]
    assert len(rows["p"]) == 2


def test_derived_columns_filter_counts_limits_batches_and_files(damped, expected, tmp_path):
    wanted = expected.query("energy <= 3 and p >= 0 and t >= 1")[["run", "t"]]

    rows = damped.select("samples", "run", "t", energy=(None, 3), p=(0, None), t=(1, None))

    assert 10 < rows.count() == len(wanted) < 100
    assert_array_equal(rows.pandas(), wanted)
    assert_array_equal(rows.numpy(3)["t"], wanted.t[:3])
    assert_array_equal(pd.concat(map(pd.DataFrame, rows.batches(10))), wanted)
    rows.export(tmp_path / "rows.parquet")
    assert_array_equal(pd.read_parquet(tmp_path / "rows.parquet"), wanted)
    assert damped.select("samples", "p", energy=(1e9, None)).numpy()["p"].shape == (0,)
    assert damped.select("samples", "p", t=(1e9, None)).numpy()["p"].shape == (0,)
    assert damped.select("samples", p=[0, None]).count() == 3


def test_the_energy_of_a_run_s_start_is_still_there(damped, expected):
    rows = damped.select("samples", "runs.energy", energy=(None, 3)).numpy()

    assert_array_equal(
        rows["energy"], expected.groupby("run").energy.transform("first")[expected.energy <= 3]
    )


def test_a_store_of_the_last_release_gives_observables_at_its_crossings(tmp_path):
    packed = (ROOT / "tests/data/store-format-1.duckdb.gz").read_bytes()
    (tmp_path / "old.duckdb").write_bytes(gzip.decompress(packed))
    study = taming.open_store(tmp_path / "old.duckdb").study(1)

    x = study.select("crossings", "*").pandas()

    assert_allclose(x.p2, x.omega2 + x.omega1 * np.cos(x.theta1 - x.theta2))
    assert_allclose(x.position_2_y, -np.cos(x.theta1) - np.cos(x.theta2))
    level = study.select("runs", "energy").numpy()["energy"]
    assert_allclose(x.energy, level[x.run], atol=1e-8)
    # Where energy is conserved, a filter takes whole runs, however closely they kept to it.
    assert (
        study.select("crossings", energy=level[3]).count()
        == np.isclose(x.energy, level[3]).sum()
        > 0
    )
    cost = study.select("runs", "time_share", "peak_memory").pandas()
    assert cost.time_share.sum() == pytest.approx(1) and cost.peak_memory.isna().all()


def test_names_that_the_store_changed_do_not_mislead(tmp_path):
    system = taming.from_lagrangian(
        "(M*x_dot^2 + m*X_dot^2)/2", ["x", "X"], parameters={"m": 1, "M": 1}
    )
    state = {"x_dot": 2, "X_dot": 3, "m": [5, 7], "M": [11, 13]}
    study = stored(DAMPED | {"system": system, "starts": {"state": state}}, tmp_path / "s")

    rows = study.select("samples", "momenta", "qd", t=5).numpy()

    assert_allclose([*rows.values()], [[22, 26], [15, 21], [2, 2], [3, 3]])


def test_a_diagram_s_observables_are_taken_at_the_phase_of_its_section(tmp_path):
    drive = {"drive": lambda t, y, p: p["a"] * np.cos(3 * t)}
    rate = lambda t, y, p: [drive["drive"](t, y, p) - y[0]]  # noqa: E731
    system = taming.Flow(["x"], rate, parameters={"a": 1}, observables=drive, period=2 * np.pi / 3)
    keys = {"kind": "bifurcation", "transient": 3, "keep": 2, "starts": {"grid": {"a": [0, 4, 2]}}}

    study = stored(keys | {"system": system}, tmp_path / "s")

    assert study.select("crossings", "drive").numpy()["drive"].tolist() == [1, 1, 3, 3]


@pytest.mark.parametrize(
    ("arguments", "filters", "message"),
    [
        (["samples", "position_1_z"], {}, "Did you mean 'position_1_"),
        (["samples"], {"positions": 0}, "Filter by one of position_0_x"),
        (["samples", "energy", "runs.energy"], {}, "have one name"),
        (["samples"], {"p": "fast"}, "holds numbers"),
        (["runs", "time_shar"], {}, "Did you mean 'time_share'"),
    ],
)
def test_a_wrong_query_is_explained(damped, arguments, filters, message):
    with pytest.raises(InputError, match=message):
        damped.select(*arguments, **filters)


def test_a_user_s_module_runs_only_if_allowed_and_unchanged(tmp_path, monkeypatch):
    module, store = tmp_path / "own_swing.py", tmp_path / "s"
    module.write_text("from taming import pendulum")
    monkeypatch.syspath_prepend(tmp_path)
    keys = DAMPED | {"system": {"name": "own_swing:pendulum", "parameters": {"b": 0.5}}}
    study = stored(keys, store, allow_code=True)
    del sys.modules["own_swing"]

    with pytest.raises(InputError, match="allow_code=True"):
        study.select("samples", "p")
    with pytest.warns(UserWarning, match="energy is that of each run's start"):
        assert len(set(study.select("samples", "energy").numpy()["energy"])) == 3
    assert "own_swing" not in sys.modules
    allowed = taming.open_store(store, allow_code=True).study()
    assert len(set(allowed.select("samples", "energy").numpy()["energy"])) == 153
    module.write_text("from taming import pendulum  # Edited.")
    with pytest.raises(InputError, match="has been edited"):
        allowed.select("samples", "p")


def test_the_command_lists_derived_columns_and_imports_a_module_only_if_allowed(
    tmp_path, monkeypatch
):
    (tmp_path / "local_swing.py").write_text("from taming import pendulum")
    with importing_from(tmp_path):
        keys = DAMPED | {"system": {"name": "local_swing:pendulum"}}
        taming.run_study(keys, tmp_path / "s", allow_code=True)
    del sys.modules["local_swing"]
    monkeypatch.chdir(tmp_path)
    app = typer.Typer()
    app.command()(query)

    def ask(line):
        return json.loads(
            CliRunner().invoke(app, f"s 1 --json {line}", catch_exceptions=False).stdout
        )

    assert ask("")["derived"] == {"runs": ["seconds", "time_share", "peak_memory"]}
    assert "local_swing" not in sys.modules
    rows = ask("--table samples --columns energy,momenta --where t=0 --allow-code")["rows"]
    assert rows == [pytest.approx({"energy": -9.81 * x * np.cos(2), "p": 0}) for x in LENGTHS]


def test_json_loads_straight_into_pandas(damped, expected, tmp_path):
    run = taming.integrate(taming.pendulum(), [[1, 0], [np.nan, 0]], [0.5, 1])
    damped.select("samples", *expected).export(tmp_path / "rows.json")

    exported = pd.read_json(tmp_path / "rows.json", precise_float=True)
    own = pd.read_json(StringIO(run.json(table=True)), precise_float=True)

    pd.testing.assert_frame_equal(exported, expected, check_dtype=False, check_exact=True)
    pd.testing.assert_frame_equal(own, run.pandas(), check_dtype=False, check_exact=True)
    assert list(json.loads(run.json())) == ["format", "parameters", "report", "samples"]


def test_a_chunk_s_time_is_shared_among_its_runs_by_their_work(location, tmp_path, monkeypatch):
    prepare = studies.prepare_chunks

    def with_known_costs(study):
        compute = prepare(study)
        return lambda x: replace(compute(x), seconds=1.0 + x.start, peak_memory=100 + x.start)

    monkeypatch.setattr(studies, "prepare_chunks", with_known_costs)
    keys = {"kind": "ensemble", "duration": 5, "system": {"name": "pendulum"}}
    keys |= {"stop_at_flip": True, "starts": {"grid": {"omega": [0, 12, 20]}}}
    study = stored(keys, location, folder=tmp_path)

    report = pd.read_csv(tmp_path / "report.csv")

    first, second = report[:16], report[16:]
    assert_allclose(first.seconds, first.evaluations / first.evaluations.sum(), rtol=0.02)
    assert_allclose([first.seconds.sum(), second.seconds.sum()], [1, 17])
    assert_allclose(report.time_share, report.seconds / 18)
    assert report.peak_memory.tolist() == [100] * 16 + [116] * 4
    assert study.select("runs", "run", time_share=(0.1, None)).numpy()["run"].tolist() == [
        16,
        17,
        18,
        19,
    ]


def test_a_report_s_shares_of_time_follow_the_evaluations_or_a_map_s_steps():
    flow = taming.integrate(taming.pendulum(), [0.1, 0], [20], parameters={"l": [1, 0.01]}).report
    halving = taming.Jump(lambda t, y, p: y[0] - 1, {"spent": lambda t, y, p: y[0]})
    steps = taming.iterate(taming.Map(["x"], halving), [[99.0], [299.0]], 1000).report

    assert_allclose(flow.time_share, [1 / 11, 10 / 11], atol=0.02)  # It swings ten times as fast.
    assert_allclose(steps.time_share, [0.25, 0.75])


def test_a_study_that_counts_no_evaluations_has_no_costs(tmp_path):
    assert stored(Drops(), tmp_path / "s").derived() == []


def test_peak_memory_is_this_process_s_own_and_outlasts_the_array():
    code = """from taming.studies.costs import peak_memory
before = peak_memory(); b"x" * 100_000_000; print(before, peak_memory() - before)"""
    ballast = b"x" * 300_000_000

    before, rise = map(int, subprocess.check_output([sys.executable, "-c", code]).split())

    assert before < len(ballast) and 80e6 < rise < 120e6
