"""What release 0.1 wrote must open, whole, and its studies must resume and not start again."""

import gzip
import json
import tomllib
from pathlib import Path

import pytest
from numpy.testing import assert_allclose, assert_array_equal

import taming
from taming.app.robots import bundled_scenes
from taming.studies.kinds.registry import parse_study
from taming.studies.study import define
from taming.support.validation import Context
from tests.compatibility.studies import BEGUN

RELEASE = Path(__file__).with_name("release-0.1")
KEYS = json.loads((RELEASE / "study-keys.json").read_text())


@pytest.mark.parametrize("scene", KEYS)
def test_a_bundled_study_keeps_its_key(scene):
    keys = tomllib.loads(bundled_scenes()[scene].read_text("utf-8"))
    keys.pop("zoom_on", None)  # The released slip-basins did not choose where to zoom.
    assert (
        define(parse_study(keys, scene, Context(load_robot=taming.load)), scene).key == KEYS[scene]
    )


@pytest.mark.parametrize("name", BEGUN)
def test_a_begun_study_resumes_to_the_rows_of_a_fresh_one(name, tmp_path):
    old, new = tmp_path / "old.duckdb", tmp_path / "new.duckdb"
    old.write_bytes(gzip.decompress((RELEASE / "studies.duckdb.gz").read_bytes()))
    begun = taming.open_store(old).study(name).record

    summary = taming.run_study(BEGUN[name], old, name=name)
    taming.run_study(BEGUN[name], new, name=name)

    resumed, fresh = (taming.open_store(store).study(name) for store in (old, new))
    assert 0 < summary["computed"] == begun.runs - begun.stored_runs < begun.runs
    assert fresh.record.key == begun.key
    assert [*resumed.tables] == [*fresh.tables]
    for table, layout in resumed.tables.items():
        assert [*layout.items()] == [*fresh.tables[table].items()]
    ours, theirs = (study.select("runs").numpy() for study in (fresh, resumed))
    assert_array_equal(ours["status"], theirs["status"])
    for column in (x for x in ours if x.startswith(("start_", "final_", "angle"))):
        assert_allclose(ours[column], theirs[column], rtol=1e-9, atol=1e-12)
    resumed.draw(tmp_path / "pictures")
    assert list(tmp_path.glob("pictures/*.png"))


def test_a_run_folder_opens_and_is_what_the_same_run_gives_today():
    old = taming.load_run(RELEASE / "run")
    workflow = taming.WorkflowFacade(old.robot)
    controller = taming.ComputedTorqueController(workflow.compile())
    settings = {"q0": [0.1, 0.2], "target": [0.2, 0.2], "tool": old.tool, "pushes": old.pushes}

    new = workflow.run(controller, "builtin", duration=0.01, **settings)

    assert (old.status, [*old.summary()]) == ("completed", [*new.summary()])
    assert_allclose(old.figures.rms_torque, new.figures.rms_torque, rtol=1e-9)
    assert [*old.columns()] == [*new.columns()]
    assert_allclose([*old.columns().values()], [*new.columns().values()], rtol=1e-9, atol=1e-12)
