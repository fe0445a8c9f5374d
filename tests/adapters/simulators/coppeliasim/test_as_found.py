"""The scene is left as it was found: after a run, after a crash, and by a second terminal."""

import contextlib
import itertools
import json
import signal
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose

import taming
from taming.adapters.simulators.coppeliasim import session as sessions
from taming.adapters.simulators.coppeliasim.claim import Claim
from taming.adapters.simulators.coppeliasim.journal import TAG
from taming.adapters.simulators.coppeliasim.session import Session
from taming.app.doctor import restore_scene
from taming.app.scenes.runner import run_scene
from taming.app.scenes.scene import RunOptions
from tests.adapters.simulators.coppeliasim.stand_in import StandIn, models
from tests.adapters.simulators.coppeliasim.stand_in.objects import (
    CONTROL,
    FORCE,
    KINEMATIC_MODE,
    VELOCITY,
)
from tests.adapters.simulators.coppeliasim.stand_in.scene import STOPPED
from tests.adapters.simulators.coppeliasim.test_connector import G0, Q0, at_call, hold, started
from tests.adapters.simulators.coppeliasim.test_scenes import HOLD, start

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
UR5, JOINTS = "coppeliasim:/UR5", (2, 5, 8, 11, 14, 16)


@pytest.fixture(params=[40600, 41000])
def server(request):
    """A UR5 whose joints are each set up in another way that a run could spoil."""
    with StandIn(request.param) as server:
        models.add_ur5(server.scene)
        held, far, kinematic, backwards, pushing, _ = map(server.scene.get, JOINTS)
        held.ints[CONTROL] = backwards.ints[CONTROL] = VELOCITY
        far.target_position = 4.0
        kinematic.mode, kinematic.position, kinematic.target_position = KINEMATIC_MODE, 0.2, -4.0
        backwards.target_velocity, backwards.target_force = -0.5, -20.0
        pushing.ints[CONTROL], pushing.target_velocity, pushing.target_force = FORCE, 7.0, 1.5
        yield server


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(sessions, "PATIENCE", 1.0)


def crash(server, monkeypatch, name=UR5, seen=True):
    """Leave the scene as a killed run does. If not `seen`, it ran on another machine."""
    with monkeypatch.context() as patch:
        patch.setattr(Session, "_restore", lambda self: None)
        patch.setattr(sessions.Client, "leave", sessions.Client.close)
        if seen:
            patch.setattr(Claim, "discard", lambda self: self._file.touch())
        with started(server.address, name) as simulator:
            simulator.step(G0 / 100)


def test_every_joints_targets_are_put_back(server):
    before = server.scene.snapshot()
    assert hold(server.address) < 1e-6
    assert server.scene.snapshot() == before


def test_a_kinematic_joint_that_seeks_a_target_still_takes_its_start(server):
    server.sim.setJointTargetPosition(8, 1.0)
    assert hold(server.address) < 1e-6


def test_a_run_that_was_killed_outright_is_undone_by_a_command(ur5_scene, tmp_path):
    scene, before = ur5_scene.scene, ur5_scene.scene.snapshot()
    process = start(ur5_scene.address, tmp_path)
    at_call(ur5_scene, "step", 5, lambda: process.send_signal(signal.SIGKILL))
    process.communicate(timeout=60)
    assert scene.advancing and scene.get(2).cyclic and scene.get(0).model_property & 512

    assert "as it was before the run" in restore_scene(ur5_scene.address)
    assert scene.snapshot() == before
    assert "holds no changes" in restore_scene(ur5_scene.address)


@pytest.mark.parametrize(("name", "seen"), [(UR5, True), ("ur5", True), (UR5, False)])
def test_the_next_run_undoes_a_killed_one(server, monkeypatch, impatient, name, seen):
    before, robot = server.scene.snapshot(), taming.load(UR5, address=server.address)
    crash(server, monkeypatch, name, seen)
    assert server.scene.snapshot() != before

    with pytest.warns(RuntimeWarning, match=r"A run \(process \d+ on .*done now"):
        assert taming.load(UR5, address=server.address) == robot
        assert hold(server.address) < 1e-6
    assert server.scene.snapshot() == before


def test_a_scene_that_was_saved_after_a_crash_and_opened_again_is_put_back(server, monkeypatch):
    scene, before = server.scene, server.scene.snapshot()
    crash(server, monkeypatch, seen=False)
    with Session(server.address) as user:
        user.stop()

    def renumber(by):
        for each in scene.objects.values():
            each.handle += by
        scene.objects = {each.handle: each for each in scene.objects.values()}

    renumber(100)
    restore_scene(server.address)
    renumber(-100)
    assert scene.snapshot() == before


class Killed(BaseException):
    pass


def test_a_kill_between_any_two_changes_can_be_undone(monkeypatch):
    """It is tried at each call that changes something, those of the clean-up included."""
    call, robot = Session.call, None
    for count in itertools.count():
        with StandIn() as server:
            base = server.scene.add(models.SHAPE, "base")
            joint = server.scene.add(models.JOINT, "hinge", base, cyclic=False, interval=(-5, 10))
            joint.mode, joint.position, joint.target_position = KINEMATIC_MODE, 0.2, 4.0
            joint.ints[CONTROL] = VELOCITY
            models.add_box(server.scene, "bob", joint, 1.0, (0.1, 0, 0))
            robot = robot or taming.load("coppeliasim:/base", address=server.address)
            del server.functions["createScript"]  # What is made but not yet marked would stay.
            before, changes = server.scene.snapshot(), itertools.count()

            def dying(self, function, *arguments, changes=changes, count=count):
                if function.startswith(("set", "write")) and next(changes) >= count:
                    raise Killed
                return call(self, function, *arguments)

            with monkeypatch.context() as patch, contextlib.suppress(Killed):
                patch.setattr(Session, "call", dying)
                with taming.open_simulator("coppeliasim", robot, address=server.address) as opened:
                    opened.step(np.ones(1))
                break
            restore_scene(server.address)
            assert server.scene.snapshot() == before, count
    assert count > 30


def test_reading_during_a_run_gives_the_robot_as_it_was_and_disturbs_nothing(server):
    robot = taming.load(UR5, address=server.address)
    with started(server.address, edit=lambda robot: robot.with_gravity((0, 1, -2))) as simulator:
        simulator.step(simulator.gravity(Q0))
        server.calls.clear()

        read = taming.load(UR5, address=server.address)

        assert all(name.startswith(("get", "read", "zmq")) for name in server.calls)
        simulator.step(simulator.gravity(Q0))
    assert read.gravity == robot.gravity
    assert [(j.type, j.limits) for j in read.joints] == [(j.type, j.limits) for j in robot.joints]
    assert_allclose(read.compile().gravity(Q0), G0, atol=1e-3)


def test_reading_leaves_the_users_own_simulation_running(ur5_scene):
    models.add_gripper(ur5_scene.scene, ur5_scene.scene.get(19))
    ur5_scene.clients["theirs"].stepping = 1
    ur5_scene.scene.start()
    with pytest.warns(taming.ModelWarning, match="payload has the shape of this moment"):
        taming.load(f"{UR5}?payload=RG2", address=ur5_scene.address)
    assert ur5_scene.scene.advancing


@pytest.mark.parametrize("second", [hold, restore_scene])
def test_a_live_run_is_not_taken_over(ur5_scene, second):
    before = ur5_scene.scene.snapshot()
    with started(ur5_scene.address) as simulator:
        simulator.step(G0)
        with pytest.raises(taming.UnreachableError, match=r"Another run \(process .* Wait for it"):
            second(ur5_scene.address)
        simulator.step(G0)
    assert ur5_scene.scene.snapshot() == before


def test_a_run_on_another_machine_is_known_by_its_clock(ur5_scene, monkeypatch):
    crash(ur5_scene, monkeypatch, seen=False)
    ur5_scene.clients.clear()  # Nothing holds the clock back now.
    with pytest.raises(taming.UnreachableError, match="`taming restore` if it was killed"):
        taming.open_simulator("coppeliasim", taming.load("ur5"), address=ur5_scene.address)
    assert ur5_scene.scene.advancing


def test_a_killed_run_on_this_machine_is_undone_although_the_clock_advances(ur5_scene, monkeypatch):
    before = ur5_scene.scene.snapshot()
    crash(ur5_scene, monkeypatch)
    ur5_scene.clients.clear()  # The server forgets a client after ten minutes.
    with pytest.warns(RuntimeWarning, match="done now"):
        assert hold(ur5_scene.address, name="ur5") < 1e-6
    assert ur5_scene.scene.snapshot() == before


def test_a_run_waits_for_a_reader_that_has_loaded_the_stock_model(stand_in):
    with contextlib.ExitStack() as reading:
        reader = reading.enter_context(Session(stand_in.address))
        reader.create("loadModel", "UR5.ttm")
        at_call(stand_in, "getSimulationState", 3, threading.Thread(target=reader._restore).start)
        assert hold(stand_in.address, name="ur5") < 1e-6
        reader._claim = None
    assert stand_in.scene.objects == {}


def test_another_scene_that_was_opened_meanwhile_is_left_alone(ur5_scene):
    with (
        pytest.raises(taming.UnreachableError, match=r"no longer this run's.*taming restore"),
        started(ur5_scene.address),
    ):
        ur5_scene.scene.data, ur5_scene.scene.dt = {}, 0.02
    assert ur5_scene.scene.dt == 0.02


@pytest.mark.parametrize(
    "record", ["{", "[]", json.dumps({"format": 2}), json.dumps({"format": 1, "undo": [["step"]]})]
)
def test_a_record_that_is_not_ours_is_never_played(ur5_scene, record):
    ur5_scene.scene.get(2).data[TAG] = record
    with pytest.raises(taming.UnreachableError, match="of joint is no record that this release"):
        restore_scene(ur5_scene.address)
    assert "step" not in ur5_scene.calls


def test_a_run_can_start_from_the_scenes_pose(ur5_scene, tmp_path):
    for handle, q in zip(JOINTS, Q0 + 0.1, strict=True):
        ur5_scene.scene.get(handle).position = q
    robot = taming.load(UR5, address=ur5_scene.address)
    workflow = taming.WorkflowFacade(robot.with_joint_order(robot.joint_names[::-1]))
    law = taming.GravityCompensationController(workflow.compile())
    options = RunOptions(out=tmp_path, address=ur5_scene.address)

    run = workflow.run(law, duration=0.01, q0="scene", address=ur5_scene.address)
    outcome, _ = run_scene(HOLD, ["q0=scene", "duration=0.01"], options)

    assert_allclose(run.q[-1], Q0[::-1] + 0.1, atol=1e-9)
    assert_allclose(outcome.summary["q0"], Q0 + 0.1)
    assert ur5_scene.scene.state == STOPPED
