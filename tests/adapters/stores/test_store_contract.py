"""What every store does, through the port."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from importlib.metadata import version

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from taming.app.studies import connect_store
from taming.ports.store import Between, Chunk, Query, StoreError, StudyDefinition, fingerprint
from taming.studies.chunks import storable
from tests.studies.servers import sql

AWKWARD = 'θ\'); DROP TABLE studies; -- "$1" %s ?'
SPECIFICATION = {"z": 1e-12, "a": [0.1, -0.0, None], AWKWARD: {"y": AWKWARD, "x": 2**63 - 1}}
STUDY = StudyDefinition(fingerprint(SPECIFICATION), AWKWARD, "test", SPECIFICATION, 2**63 - 1, 9)
OTHER = replace(STUDY, key=fingerprint({}), name="other")

pytestmark = pytest.mark.parametrize("location", ["duckdb", "postgres", "pgbouncer"], indirect=True)


@pytest.fixture
def store(location):
    with closing(connect_store(location, write=True)) as opened:
        yield opened


def chunk(first, stop, **hits):
    runs = range(first, stop)
    hits = {"run": np.repeat(runs, 2), "t": np.tile([2.0, 1.0], len(runs))} | hits
    status = ["odd" if run % 2 else "even" for run in runs]
    return Chunk(runs, storable({"runs": {"status": status}, "hits": hits}, runs), 0.25)


def everything(store, table, *conditions, study=1):
    columns = {(table, name): kind for name, kind in store.layout(study)[table].items()}
    return Query(study, table, columns, conditions)


def test_a_study_is_listed_as_it_was_defined(store):
    assert (store.claim(STUDY), store.studies()) == ([], [])

    store.append(STUDY, chunk(3, 6))

    (record,) = store.studies()
    assert vars(STUDY).items() <= vars(record).items()
    assert repr(record.specification) == repr(SPECIFICATION)
    assert (record.number, record.stored_runs, record.package_version) == (1, 3, version("taming"))
    assert abs(datetime.now(UTC) - record.created) < timedelta(minutes=5)


def test_chunks_stored_in_any_order_are_read_in_order_after_reopening(location):
    with closing(connect_store(location, write=True)) as store:
        store.append(STUDY, chunk(6, 8))
        store.append(STUDY, chunk(0, 1))

    with closing(connect_store(location, write=True)) as store:
        assert store.claim(STUDY) == [range(1), range(6, 8)]
        hits = store.select(everything(store, "hits"))
        assert hits["run"].tolist() == [0, 0, 6, 6, 7, 7]
        assert hits["t"].tolist() == [2, 1] * 3
        assert store.select(everything(store, "hits"), limit=3)["run"].tolist() == [0, 0, 6]


def test_every_bit_of_every_type_comes_back(store):
    edges = [0.0, -0.0, np.inf, -np.inf, np.nan, 5e-324, np.finfo(float).max]
    floats = np.random.default_rng(0).integers(2**64, size=60_000, dtype=np.uint64).view(float)
    floats = np.concatenate([edges, floats[~np.isnan(floats)]])
    given = {
        "run": np.zeros(len(floats), np.int32),
        "t": floats[::-1],
        "select": np.resize([-(2**63), 2**63 - 1, 0, -1], len(floats)),
        "flag": floats > 0,
        AWKWARD: np.resize([AWKWARD, "", "\\N", "a\tb\r\n", "🤖", "NULL"], len(floats)),
    }

    store.append(STUDY, chunk(0, 1, **given))

    read = store.select(everything(store, "hits"))
    assert read["t"].tobytes() == given["t"].tobytes()
    for name in ("select", "flag", AWKWARD):
        assert_array_equal(read[name], given[name])
    assert [array.dtype.kind for array in read.values()] == [*"iifibO"]
    assert store.count(everything(store, "hits", (("hits", AWKWARD), (AWKWARD,)))) > 9000


def test_names_that_a_database_keeps_for_itself_are_a_study_s_to_use(store):
    names = ["xmin", "xmax", "cmin", "cmax", "ctid", "tableoid", "oid", "rowid", "taming_xmin"]
    names += ["taming_x", "runs"]
    own = {name: np.array([i, -1.0]) for i, name in enumerate(names)}
    rows = {"run": np.array([0, 1])} | own
    tables = {"runs": {"status": ["a", "b"]} | own, "runs_pkey": rows, "xmin": rows}

    store.append(STUDY, Chunk(range(2), storable(tables, range(2)), 0.25))

    for table in tables:
        read = store.select(everything(store, table, (("runs", "xmax"), (Between(0, None),))))
        assert list(read)[2:] == names
        assert [read[name].item() for name in names] == list(range(len(names)))
    assert store.tally(Query(1, "xmin", {("xmin", "ctid"): float})) == {-1: 1, 4: 1}


def test_each_chunk_s_cost_is_kept_with_or_without_its_memory(store):
    store.append(OTHER, chunk(0, 9))
    store.append(STUDY, chunk(3, 6))
    assert_array_equal([*store.costs(2).values()], [[3], [0.25], [np.nan]])

    store.append(STUDY, replace(chunk(0, 3), seconds=2.0, peak_memory=2**40))

    assert_array_equal([*store.costs(2).values()], [[0, 3], [2, 0.25], [2**40, np.nan]])
    assert set(store.layout(2)) == {"runs", "hits"}


def test_a_table_may_be_empty_or_all_missing_at_first(store):
    store.append(STUDY, chunk(0, 1, run=np.zeros(0, int), t=np.zeros(0)))
    assert store.select(everything(store, "hits"))["t"].dtype == float

    store.append(STUDY, chunk(1, 2, t=np.full(2, np.nan)))

    assert store.layout(1)["hits"] == {"run": int, "seq": int, "t": float}
    assert np.isnan(store.select(everything(store, "hits"))["t"]).tolist() == [True, True]


@pytest.mark.parametrize(
    ("condition", "count"),
    [
        ((("hits", "t"), (Between(1, 2),)), 3),
        ((("hits", "t"), (Between(1.5, None),)), 3),
        ((("hits", "t"), (Between(None, None),)), 5),
        ((("hits", "t"), (Between(1, 1), Between(3, None), None)), 5),
        ((("hits", "t"), ()), 0),
        ((("hits", "run"), (Between(0.5, 1.5),)), 2),
        ((("hits", "run"), (7, 2)), 2),
        ((("hits", "run"), tuple(range(1, 70_000))), 4),
        ((("runs", "status"), ("even",)), 4),
    ],
)
def test_conditions_choose_rows_and_a_missing_number_is_in_no_range(store, condition, count):
    store.append(STUDY, chunk(0, 3, t=[1, 1, 2, np.nan, 3, np.inf]))

    query = everything(store, "hits", condition)

    assert store.count(query) == len(store.select(query)["t"]) == count


def test_values_are_tallied(store):
    store.append(STUDY, chunk(0, 3))

    assert store.tally(Query(1, "runs", {("runs", "status"): str})) == {"even": 2, "odd": 1}


@pytest.mark.parametrize("failure", [StoreError, KeyboardInterrupt])
def test_a_chunk_that_fails_half_way_leaves_nothing(store, failure):
    class Interrupted(dict):
        def __getitem__(self, _):
            raise KeyboardInterrupt

    store.append(STUDY, chunk(0, 3))
    broken = chunk(3, 6, unknown=np.zeros(6))
    if failure is KeyboardInterrupt:
        broken.tables["hits"] = Interrupted(chunk(3, 6).tables["hits"])

    with pytest.raises(failure):
        store.append(STUDY, broken)

    assert store.claim(STUDY) == [range(3)]
    assert store.count(everything(store, "runs")) == 3
    store.append(STUDY, chunk(3, 6))
    assert store.count(everything(store, "hits")) == 12


def test_a_chunk_is_never_stored_twice(store):
    store.append(STUDY, chunk(0, 3))

    with pytest.raises(StoreError):
        store.append(STUDY, chunk(0, 3))

    assert store.count(everything(store, "hits")) == 6


def test_each_study_has_its_own_columns(store):
    store.append(STUDY, chunk(0, 3))
    store.append(OTHER, chunk(0, 1, t=["a", "b"]))

    assert [(s.number, s.stored_runs) for s in store.studies()] == [(1, 3), (2, 1)]
    assert store.select(everything(store, "hits", study=2))["t"].tolist() == ["a", "b"]


def test_a_second_writer_of_a_study_is_told_so_until_the_first_leaves(location, impatient):
    with closing(connect_store(location, write=True)) as first:
        first.claim(STUDY)
        with (
            pytest.raises(StoreError, match="in use"),
            closing(connect_store(location, write=True)) as second,
        ):
            second.claim(STUDY)
        first.append(STUDY, chunk(0, 3))

    with closing(connect_store(location, write=True)) as second:
        assert second.claim(STUDY) == [range(3)]


def test_writers_that_start_together_on_a_new_store_all_get_in(location):
    def write(seed):
        study = replace(STUDY, key=fingerprint({"seed": seed}))
        with closing(connect_store(location, write=True)) as store:
            store.claim(study)
            store.append(study, chunk(0, 3))

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, range(3)))

    assert sql(location, "SELECT study FROM studies ORDER BY 1") == [(1,), (2,), (3,)]


@pytest.mark.parametrize("write", [False, True])
def test_a_newer_format_is_refused(location, write):
    sql(location, "CREATE TABLE taming_format AS SELECT 2 AS version")

    with pytest.raises(StoreError, match=r"of format 2.*only format 1.*Upgrade"):
        connect_store(location, write=write)

    tables = "SELECT table_name FROM information_schema.tables WHERE table_schema = current_schema"
    assert sql(location, tables) == [("taming_format",)]


def test_a_table_of_somebody_else_s_is_never_taken_over(location):
    sql(location, "CREATE TABLE studies AS SELECT 'mine' AS owner")

    with pytest.raises(StoreError, match=r"studies.*already exists"):
        connect_store(location, write=True)

    assert sql(location, "SELECT * FROM studies") == [("mine",)]
