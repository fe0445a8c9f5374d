"""Machine code is reused only where it is right, whole, and the user's own."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import taming
from taming.cli.main import app
from taming.compiler import kernel
from taming.compiler.llvm import code_cache
from taming.compiler.llvm.jit import Processor
from taming.dynamics.formulation import Formulation
from taming.support import cache_files
from tests.free_robots import solid
from tests.robots import Oracle, random_robot

UR5, Q = taming.load("ur5"), np.linspace(0.1, 0.6, 6)
NEW_PROCESS = """
import sys, numpy, taming
from taming.compiler import lanes
from taming.compiler.llvm import jit
from taming.dynamics.formulation import Formulation
from taming.systems.classics import henon, lorenz
if sys.argv[1:]:
    del jit._shared_machine, Formulation.trace, lanes.Program.compile
dyn, x = taming.load("ur5").compile(), numpy.ones(6)
print(dyn.inverse(x, x, x), dyn.forward([x], x, x), dyn.rollout(x, x, [x], 0.01).q)
print(taming.integrate(lorenz(), [1, 1, 1], [1]).final)
print(taming.iterate(henon(), [0, 0], 5).final)
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TAMING_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(code_cache, "_recent", code_cache._Recent())
    return tmp_path / "cache"


@pytest.fixture
def fetch(cache):
    """Fetch as a new process would, which has only the disk."""

    def fetch(value, request="request"):
        code_cache._recent = code_cache._Recent()
        return code_cache.fetch_code(request, lambda: value)

    return fetch


@pytest.fixture
def compilations(monkeypatch):
    sources, compile_ = [], kernel.object_code
    monkeypatch.setattr(kernel, "object_code", lambda *x: sources.append(x[0]) or compile_(*x))
    return sources


def test_a_second_process_neither_traces_nor_compiles(cache):
    first, second = (
        subprocess.check_output([sys.executable, "-c", NEW_PROCESS, *x]) for x in ([], ["cached"])
    )
    assert first == second


def test_one_process_compiles_once_even_without_a_disk(cache, compilations, monkeypatch):
    monkeypatch.setenv("TAMING_CACHE_MB", "0")
    links = [x.replace(visuals=(), collisions=()) for x in UR5.links]
    unseen = UR5.replace(name="other", links=links, keyframes={"up": {"elbow_joint": (1,)}})
    for robot in (UR5, UR5, unseen):
        assert_allclose(robot.compile().gravity(Q), Oracle(UR5).gravity(Q), atol=1e-10)
    assert len(compilations) == 1 and not cache.exists()


def test_whatever_changes_the_result_changes_the_key(cache):
    robot, q = random_robot(0), Q[:4]
    variants = [
        robot,
        robot.with_gravity((0, 0, -1)),
        robot.with_payload("l5", 1.0),
        robot.with_joint_order(robot.joint_names[::-1]),
        robot.with_base((0, 0, 1), (0.1, 0, 0)),
    ]
    for variant in variants:
        dyn, oracle = variant.compile(), Oracle(variant)
        assert_allclose(dyn.gravity(q), oracle.gravity(q), atol=1e-10)
        assert_allclose(variant.compile("float32").gravity(q), oracle.gravity(q), atol=1e-4)
        for link in ("l2", "l5"):
            assert_allclose(dyn.pose(q, link), oracle.pose(q, link), atol=1e-12)


def test_in_a_world_the_collision_shapes_are_part_of_the_key(cache):
    ball, ground = solid("sphere", 0.1), taming.World([taming.Plane()])
    for radius in (0.1, 0.2):  # The inertia stays the same.
        body = ball.links[1].replace(collisions=[taming.Shape(type="sphere", size=(radius,))])
        dyn = ball.replace(links=[ball.links[0], body]).compile()
        assert dyn.clearance([0, 0, 1, 1, 0, 0, 0], ground) == pytest.approx(1 - radius)


def test_the_memory_keeps_the_most_recent_code_up_to_32_megabytes():
    recent = code_cache._Recent()
    for name in "abcd":
        recent.fetch(name, lambda: bytes(8_100_000))
    assert [recent.fetch(name, lambda: b"new") == b"new" for name in "dcba"] == [0, 0, 0, 1]


def test_a_users_code_is_traced_again_and_never_served_stale_code(cache):
    class Spring(taming.ForceElement):
        def potential(self, mechanism):
            return stiffness * mechanism.q[0]

    for stiffness in (1.0, 2.0):
        assert taming.WorkflowFacade(UR5, forces=[Spring()]).compile().passive(Q, Q)[0] == stiffness


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("host", lambda: Processor("aarch64-linux", "other")),
        ("_source_digest", lambda: "another release"),
        ("llvmlite.__version__", "0.1"),
    ],
)
def test_code_for_another_processor_or_release_is_not_used(fetch, monkeypatch, name, value):
    assert [fetch("old"), fetch("new")] == ["old", "old"]
    monkeypatch.setattr(f"taming.compiler.llvm.code_cache.{name}", value)
    assert fetch("new") == "new"


@pytest.mark.parametrize(
    "damage", [lambda x: b"", lambda x: x[:-9], lambda x: x[:-3] + b"X" + x[-2:]]
)
def test_a_damaged_or_misplaced_entry_is_built_again(fetch, cache, damage):
    fetch(b"old code")
    (path,) = (cache / "code").iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert [fetch("new"), fetch("newer")] == ["new", "new"]
    fetch("other", "another request")
    (other,) = set((cache / "code").iterdir()) - {path}
    other.replace(path)
    assert fetch("newest") == "newest"


@pytest.mark.parametrize(
    ("place", "mode", "trusted"),
    [
        (".", 0o775, True),
        (".", 0o777, False),
        ("code", 0o755, True),
        ("code", 0o775, False),
        ("code/*", 0o644, True),
        ("code/*", 0o646, False),
    ],
)
def test_code_is_loaded_only_where_others_cannot_write(fetch, cache, place, mode, trusted):
    fetch("old")
    (cache if place == "." else next(cache.glob(place))).chmod(mode)
    assert fetch("new") == ("old" if trusted else "new")


def test_another_users_folder_is_not_used_and_the_command_says_so(fetch, cache, monkeypatch):
    fetch("old")
    monkeypatch.setattr(os, "geteuid", lambda: cache.stat().st_uid + 1)
    assert fetch("new") == "new"
    assert "belongs to another user" in CliRunner().invoke(app, ["cache"]).output


def test_the_least_recently_used_entries_go_first_and_other_files_stay(fetch, cache, monkeypatch):
    monkeypatch.setenv("TAMING_CACHE_MB", "1")
    third = bytes(300_000)
    for age, request in enumerate("abc"):
        fetch(third, request)
        os.utime(max((cache / "code").iterdir(), key=os.path.getmtime), (age, age))
    (cache / "notes.pickle").write_text("mine")
    assert fetch("new", "a") == third
    fetch(third, "d")
    assert [fetch("new", request) == third for request in "abcd"] == [True, False, True, True]

    shown = json.loads(CliRunner().invoke(app, ["cache", "--json"]).output)["machine_code"]
    assert shown["entries"] == 4 and 900_000 < shown["bytes"] < 10**6
    assert CliRunner().invoke(app, ["cache", "--clear"]).exit_code == 0
    assert [path.name for path in cache.rglob("*.*")] == ["notes.pickle"]
    monkeypatch.setenv("TAMING_CACHE_MB", "1 GB")
    with pytest.raises(taming.InputError, match="TAMING_CACHE_MB must be a number"):
        cache_files.size_limit()


def test_after_prepare_nothing_is_traced_or_compiled(cache, compilations, monkeypatch):
    dyn = UR5.with_payload("tool0", "m").compile().prepare(link="tool0")
    dyn = dyn.prepare("forward_derivatives", "rollout", batch=True).with_parameters(m=1)
    compilations.clear()
    monkeypatch.delattr(Formulation, "trace")
    dyn.forward(Q, Q, dyn.inverse(Q, Q, Q)), dyn.jacobian(Q, "tool0"), dyn.rollout(Q, Q, [Q], 0.1)
    dyn.forward_derivatives([Q, Q], Q, Q)
    assert not compilations
    dyn.gravity([Q, Q])
    assert len(compilations) == 1
    with pytest.raises(taming.InputError, match=r"no function 'gravty'.*gravity"):
        dyn.prepare("gravty")
