import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import taming
from taming.adapters import cache as module
from taming.adapters.cache import PickleCache
from taming.dynamics.closed_form.derivation import Derivation
from taming.support import cache_files


def fail(*_):
    raise AssertionError("this should have come from the cache")


def test_tables_transforms_and_matrices_are_read_back(tmp_path, monkeypatch):
    def derive():
        workflow = taming.WorkflowFacade(taming.load("ur5"), "dh", cache=PickleCache(tmp_path))
        eq = workflow.equations()
        return eq.M, eq.C, eq.G, eq.pose("tool0"), workflow.compile().gravity([1] * 6).tolist()

    cold = derive()
    monkeypatch.setattr(Derivation, "derive", fail)
    monkeypatch.setattr(taming.DHCalculator, "table", fail)
    assert derive() == cold


def test_another_model_or_a_user_s_strategy_is_never_served_a_stale_result():
    class Weightless(taming.NewtonEuler):
        def gravity(self, mechanism):
            return [0] * len(mechanism.algebra.q)

    robot = taming.load("ur5")
    G = taming.WorkflowFacade(robot).equations().G
    assert taming.WorkflowFacade(robot.with_payload("tool0", 1e-9)).equations().G != G
    own = taming.WorkflowFacade(robot, dynamics=Weightless())
    assert own.equations().G.is_zero_matrix
    assert not own.compile().gravity([0] * 6).any()


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-2], lambda b: b.replace(b"old", b"odd")]
)
def test_a_damaged_file_costs_a_recomputation(tmp_path, damage):
    PickleCache(tmp_path).fetch("key", lambda: "old")
    (path,) = tmp_path.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert PickleCache(tmp_path).fetch("key", lambda: "new") == "new"
    assert PickleCache(tmp_path).fetch("key", fail) == "new"


def test_another_format_is_not_read(tmp_path, monkeypatch):
    PickleCache(tmp_path).fetch("key", lambda: "old")
    monkeypatch.setattr(module, "FORMAT", 2)
    assert PickleCache(tmp_path).fetch("key", lambda: "new") == "new"


def test_a_pickle_that_would_run_code_is_not_loaded(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "sprung",)

    PickleCache(tmp_path).fetch("key", lambda: 1)
    (path,) = tmp_path.iterdir()
    content = pickle.dumps(Trap())
    path.write_bytes(cache_files._checksum(path, content) + content)
    assert PickleCache(tmp_path).fetch("key", lambda: 2) == 2
    assert not (tmp_path / "sprung").exists()


def test_a_folder_that_cannot_be_written_costs_only_time(tmp_path):
    (tmp_path / "file").touch()
    assert PickleCache(tmp_path / "file" / "cache").fetch("key", lambda: 1) == 1


def test_processes_at_once_see_whole_values_only(tmp_path):
    script = """if True:
        import sys, pathlib
        from taming.adapters.cache import PickleCache

        for i in range(150):
            value = [i] * 20000
            assert PickleCache(pathlib.Path(sys.argv[1])).fetch(str(i), lambda: value) == value"""
    workers = [subprocess.Popen([sys.executable, "-c", script, tmp_path]) for _ in range(2)]
    assert [worker.wait(60) for worker in workers] == [0, 0]
    assert [path.suffix for path in tmp_path.iterdir()] == [".pickle"] * 150


def test_other_coordinates_are_never_served_the_matrices_of_the_joints(tmp_path):
    rows = [{"a": 1, "theta": "q", "mass": 1}] * 2
    eq = taming.WorkflowFacade(taming.Robot.from_dh(rows), cache=PickleCache(tmp_path)).equations()
    assert eq.M[0, 0].subs(eq.q[1], 0) == 5

    assert eq.in_coordinates(theta1="q1", theta2="q1 + q2").M[0, 0] == 2
