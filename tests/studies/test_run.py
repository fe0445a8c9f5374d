import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from taming.app.studies import open_store, run_study, store_run
from taming.errors import InputError
from taming.studies.chunks import missing, storable
from taming.studies.study import define
from tests.studies.drops import Drops


def interrupt_past(runs):
    def progress(stored, _):
        if stored > runs:
            raise KeyboardInterrupt

    return progress


def test_the_summary_counts_runs_crossings_and_statuses(location):
    summary = run_study(Drops(), location)

    assert summary == {
        "study": 1,
        "name": "drops",
        "runs": 50,
        "computed": 50,
        "crossings": 73,
        "statuses": {"completed": 37, "stuck": 13},
        "store": summary["store"],
        "highest": 49.0,
    }


def test_an_interrupted_study_computes_only_what_is_missing(location):
    with pytest.raises(KeyboardInterrupt):
        run_study(Drops(), location, executor="threads:1", progress=interrupt_past(20))

    resumed, again = run_study(Drops(), location), run_study(Drops(), location)

    assert (resumed["runs"], resumed["computed"], resumed["crossings"]) == (50, 26, 73)
    assert again == resumed | {"computed": 0}


@pytest.mark.parametrize("change", [{"gravity": 2.0000000001}, {"seed": 1}, {"balls": 51}])
def test_a_changed_specification_is_a_new_study(location, change):
    run_study(Drops(), location)

    summary = run_study(Drops(**change), location)

    assert (summary["study"], summary["computed"]) == (2, summary["runs"])
    assert open_store(location).study(1).record.specification["gravity"] == 2.0


def test_a_later_version_s_optional_key_makes_no_new_study():
    class Later(Drops):
        kind: str = "later-drops"
        wind: float | None = None

    keys = [define(Later(kind="drops", wind=wind), "").key for wind in (None, 0.0)]

    assert keys[0] == define(Drops(), "").key != keys[1]


def test_a_changed_picture_is_drawn_and_redrawn_without_computing(location, tmp_path, monkeypatch):
    run_study(Drops(), location)
    monkeypatch.delattr(Drops, "prepare")

    summary = run_study(Drops(picture={"title": "New"}), location, folder=tmp_path / "first")
    open_store(location).study().draw(tmp_path / "second")

    assert summary["computed"] == 0
    assert [p.read_text() for p in tmp_path.glob("*/picture.txt")] == ["New: 73"] * 2


def test_an_unfinished_study_is_listed_and_read_but_not_drawn(location, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run_study(Drops(), location, executor="threads:1", progress=interrupt_past(0))

    study = open_store(location).study()

    assert study.select("runs").count() == study.record.stored_runs == 8
    with pytest.raises(InputError, match="only 8 of its 50 runs"):
        study.draw(tmp_path)


def test_a_study_that_cannot_start_leaves_no_entry(location, monkeypatch):
    def refuse(_):
        raise InputError("No state has that energy.")

    monkeypatch.setattr(Drops, "prepare", refuse)

    with pytest.raises(InputError, match="that energy"):
        run_study(Drops(), location)
    with pytest.raises(InputError, match="has no runs"):
        run_study(Drops(balls=0), location)
    with pytest.raises(InputError, match="holds no study yet"):
        open_store(location).study()


@given(st.lists(st.booleans(), max_size=40), st.integers(1, 9))
def test_the_missing_chunks_are_exactly_the_runs_not_stored(present, size):
    stored = [range(run, run + 1) for run, there in enumerate(present) if there]

    chunks = list(missing(len(present), stored, size))

    assert [run for c in chunks for run in c] == [r for r, p in enumerate(present) if not p]
    assert all(chunk[0] // size == chunk[-1] // size for chunk in chunks)


def test_rows_are_numbered_within_their_run_even_when_runs_interleave():
    tables = {"runs": {"status": ["a", "b"]}, "hits": {"run": [5, 4, 5, 5, 4]}}

    assert storable(tables, range(4, 6))["hits"]["seq"].tolist() == [0, 0, 1, 2, 1]


def test_names_that_differ_only_in_case_stay_apart():
    runs = {"status": ["a"], "m": [1.0], "M": [2.0], "Run": [3.0]}

    assert list(storable({"runs": runs}, range(1))["runs"]) == ["run", "status", "m", "M_", "Run_"]


def test_a_recorded_run_is_kept_once_whatever_its_joints_are_called(location):
    names = ["t", "q_elbow", "q_Elbow", "θ" * 40 + "1", "θ" * 40 + "2", "", "a\0b", "rowid"]
    samples = dict(zip(names, np.arange(24.0).reshape(3, 8).T, strict=True))
    results = {"status": "completed", "max_drift_deg": 0.5, "passed": True}

    numbers = [
        store_run(location, "hold", {"simulator": "builtin"}, rows, results)
        for rows in (samples, samples, samples | {"t": np.zeros(3)})
    ]

    study = open_store(location).study(1)
    assert numbers == [1, 1, 2]
    assert study.select("runs", passed=True).numpy()["max_drift_deg"].tolist() == [0.5]
    _, _, *read = study.select("samples").numpy().values()
    assert np.array_equal(read, list(samples.values()))


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"runs": {"x": [1]}}, "column 'status'"),
        ({"runs": {"status": ["a", "b"]}}, r"runs.status has shape \(2,\), not \(1,\)"),
        ({"runs": {"status": ["a"], "z": np.array([1j])}}, "runs.z holds complex128"),
        ({"runs": {"status": ["a"]}, "hits": {"t": [1]}}, "needs a column 'run'"),
        ({"runs": {"status": ["a"]}, "hits": {"run": [0]}}, r"numbers in range\(3, 4\)"),
    ],
)
def test_malformed_tables_are_refused(tables, message):
    with pytest.raises(InputError, match=message):
        storable(tables, range(3, 4))
