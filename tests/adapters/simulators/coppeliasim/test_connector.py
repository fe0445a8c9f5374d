"""The connector among the server's traps and failures. The scene must always be put back."""

import contextlib
import signal
import sys
import threading

import cbor
import numpy as np
import pytest
import zmq
from numpy.testing import assert_allclose

import taming
from taming.adapters.simulators.coppeliasim import session as sessions
from taming.adapters.simulators.coppeliasim import setup
from taming.adapters.simulators.coppeliasim.client import Address
from taming.adapters.simulators.coppeliasim.session import Session
from taming.app.runs import open_simulator
from tests.adapters.simulators.coppeliasim.stand_in import StandIn, models
from tests.adapters.simulators.coppeliasim.stand_in.objects import (
    CONTROL,
    FREE,
    KINEMATIC_MODE,
    MUJOCO,
    ODE,
    SCRIPT,
    ApiError,
)
from tests.adapters.simulators.coppeliasim.stand_in.scene import PAUSED
from tests.adapters.simulators.coppeliasim.stand_in.server import Client

Q0 = np.array([0.3, 0.9, -0.7, 0.4, 0.5, -0.2])
G0 = np.array([0, -47.9607, -7.1587, -1.3365, 0.1863, 0])


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(sessions, "PATIENCE", 1.0)


@contextlib.contextmanager
def started(address, name="coppeliasim:/UR5", edit=lambda robot: robot):
    robot = edit(taming.load(name, address=address))
    with open_simulator("coppeliasim", robot, dt=0.005, address=address) as simulator:
        simulator.reset(taming.JointState(Q0, 0 * Q0))
        simulator.gravity = taming.WorkflowFacade(robot).compile().gravity
        yield simulator


def hold(address, steps=10, **options):
    """Return the drift in degrees."""
    with started(address, **options) as simulator:
        for _ in range(steps):
            simulator.step(simulator.gravity(simulator.read().q))
        return np.degrees(abs(simulator.read().q - Q0).max())


def at_call(server, function, count, act):
    """Do something ahead of the server's `count`th call of `function`."""

    def before(name, arguments):
        if name == function and server.calls.count(function) == count:
            act()

    server.before = before


def interrupt():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


def settings(address):
    """All that a run changes, as the API shows it."""
    with Session(address) as session:
        call = session.call
        found = [call("getFloatParam", 1), call("getFloatParam", 5), call("getArrayParam", 0)]
        found += [call("getBoolParam", 6), call("getEngineInt32Param", 1001, -1)]
        for handle in call("getObjectsInTree", -12):
            found += [handle, call("getModelProperty", handle), call("getObjectMatrix", handle, -1)]
            found += [call("getObjectInt32Param", handle, which) for which in (2039, 3003, 3030)]
            found += [call("getObjectFloatParam", handle, which) for which in (3000, 3022)]
            if call("getObjectType", handle) == 1 and call("getJointType", handle) != 12:
                getters = "Position", "Interval", "Mode", "TargetForce"
                getters += "TargetPosition", "TargetVelocity"
                found += [call(f"getJoint{what}", handle) for what in getters]
        return found


def test_the_measured_torque_has_the_commands_sign(any_address):
    with started(any_address) as simulator:
        simulator.step(G0)
        assert_allclose(simulator.measured_torque(), G0, atol=0.1)


@pytest.mark.parametrize("name", ["coppeliasim:/UR5", "ur5"])
def test_the_api_shows_the_scene_as_it_was(any_address, name):
    with Session(any_address) as user, contextlib.ExitStack() as tidying:
        if user.call("getObject", "/UR5", {"noError": True}) < 0:
            folder = user.call("getStringParam", 141)
            arm = user.call("loadModel", f"{folder}/models/robots/non-mobile/UR5.ttm")
            tidying.callback(user.call, "removeObjects", user.call("getObjectsInTree", arm))
        before = settings(any_address)
        with started(any_address, name, lambda robot: robot.with_gravity((0, 1, -2))) as simulator:
            simulator.reset(taming.JointState(Q0, Q0 * (simulator.physics != "mujoco")))
            simulator.step(G0 / 100)
        assert settings(any_address) == before


@pytest.mark.parametrize("version", [40600, 41000])
@pytest.mark.parametrize("engine", [0, ODE, MUJOCO])
def test_an_untidy_scene_holds_and_is_put_back(version, engine):
    with StandIn(version) as server:
        scene = server.scene
        models.add_ur5(scene).model_property = 32  # Its dynamics are off, and so are the scene's.
        scene.engine, scene.flags = engine, {6: False, 25: True}
        scene.get(5).mode, scene.get(8).position = KINEMATIC_MODE, 5.0
        before = scene.snapshot()
        assert hold(server.address, 50) < 1e-6
        assert scene.snapshot() == before
        assert not server.clients


def test_the_models_script_is_off_during_a_run(ur5_scene):
    with started(ur5_scene.address):
        assert ur5_scene.scene.get(0).model_property & 512


def test_a_simulation_that_a_crashed_client_froze_is_taken_over(ur5_scene):
    ur5_scene.clients["crashed"] = Client(stepping=1)
    ur5_scene.scene.start()
    assert hold(ur5_scene.address) < 1e-6


def test_a_step_takes_three_calls(ur5_scene):
    with started(ur5_scene.address) as simulator:
        simulator.step(G0)
        ur5_scene.calls.clear()
        simulator.step(G0), simulator.read(), simulator.measured_torque()
        assert ur5_scene.calls == ["callScriptFunction", "step", "callScriptFunction"]


def test_it_does_without_the_script_where_scripts_fail(ur5_scene):
    at_call(ur5_scene, "step", 3, lambda: ur5_scene.functions.pop("callScriptFunction"))
    assert hold(ur5_scene.address) < 1e-6
    assert "getJointVelocity" in ur5_scene.calls


def test_the_scenes_own_robot_is_driven_unless_its_bodies_were_edited(ur5_scene):
    before = ur5_scene.scene.snapshot()
    assert hold(ur5_scene.address, edit=lambda r: r.with_drives(viscous=1, coulomb=0.1)) < 1e-6
    assert hold(ur5_scene.address, edit=lambda r: r.with_joint_order(r.joint_names[::-1])) < 1e-6
    assert "createJoint" not in ur5_scene.calls
    assert hold(ur5_scene.address, edit=lambda r: r.with_payload("connection", 3)) < 1e-6
    assert ur5_scene.calls.count("createJoint") == 6
    assert ur5_scene.scene.snapshot() == before


def test_ode_stands_in_for_bullet_where_a_joint_slides(stand_in):
    slider = taming.Robot.from_dh([{"d": "q", "mass": 2}])
    with open_simulator("coppeliasim", slider, address=stand_in.address) as simulator:
        assert (simulator.physics, stand_in.scene.engine) == ("ode", ODE)
        assert "ODE, and not the scene's Bullet" in simulator.remarks[0]
    assert stand_in.scene.engine == 0


def test_an_arm_with_a_gripper_holds_on_ode_and_says_so(ur5_scene, monkeypatch):
    scene, address = ur5_scene.scene, ur5_scene.address
    models.add_gripper(scene, scene.get(19))
    before = scene.snapshot()
    workflow = taming.WorkflowFacade(taming.load("coppeliasim:/UR5?payload=RG2", address=address))
    law = taming.GravityCompensationController(workflow.compile())
    settings = {"duration": 2, "dt": 0.02, "q0": Q0, "address": address}

    run = workflow.run(law, **settings)

    assert run.summary()["max_drift_deg"] < 0.01 and scene.snapshot() == before
    assert "uses the engine ODE" in run.notes[0] and "leftJoint" in run.notes[0]
    monkeypatch.setattr(setup, "_beyond_bullet", lambda placed: None)
    assert workflow.run(law, **settings).summary()["max_drift_deg"] == pytest.approx(8.6, rel=0.1)


def test_the_scenes_engine_is_kept_where_it_is_good_enough(ur5_scene):
    models.add_box(ur5_scene.scene, "tool", ur5_scene.scene.get(19), 1.0, (0, 0, 0.1))
    with started(ur5_scene.address, "coppeliasim:/UR5?payload=tool") as simulator:
        assert (simulator.physics, simulator.remarks) == ("bullet", [])


def test_a_grippers_script_is_off_during_a_run_and_on_after_it(ur5_scene):
    scene = ur5_scene.scene
    script = scene.add(SCRIPT, "Script", models.add_gripper(scene, scene.get(19)))
    script.text = "function alive() return true end"
    with started(ur5_scene.address, "coppeliasim:/UR5?payload=RG2") as simulator:
        simulator.step(G0)
        with pytest.raises(ApiError, match="not initialized"):
            ur5_scene.functions["callScriptFunction"]("alive", script.handle)
    scene.start()
    assert ur5_scene.functions["callScriptFunction"]("alive", script.handle)


def test_the_engine_is_the_scenes_sim_and_takes_numpy_values(ur5_scene):
    with started(ur5_scene.address) as simulator:
        sim = simulator.engine
        sim.setArrayParam(np.int64(sim.arrayparam_gravity), np.zeros(3))
        sim.setArrayParam(sim.arrayparam_gravity, [np.float32(0), 0, np.int64(0)])
        with pytest.raises(taming.UnreachableError, match=r"refused sim\.getJointPosition"):
            sim.getJointPosition(999)
        with pytest.raises(AttributeError, match=r"no sim\.getJointAngle"):
            sim.getJointAngle(1)
        simulator.step(0 * G0)

        assert_allclose(simulator.read().qd, 0, atol=1e-12)  # It is weightless now.
        assert sim.getJointPosition(sim.getObject("/UR5/joint")) == pytest.approx(Q0[0])
        assert sim.handle_world == -1 and "getObject" in dir(sim)
    with pytest.raises(taming.UnreachableError, match=r"connection .* is over"):
        sim.getSimulationTime()


def pause(server):
    server.scene.state = PAUSED


def stop(server):
    server.scene.stop()


def engine_fails(server):
    server.scene.engine_fails, server.scene.forces = True, {}


def a_script_frees_a_joint(server):
    server.scene.get(8).ints[CONTROL] = FREE


@pytest.mark.parametrize(
    ("meddle", "words"),
    [
        (pause, "is at 0.01 s, and should be at 0.015 s. It was paused"),
        (stop, "does not apply the torque|It was stopped"),
        (engine_fails, "does not apply the torque.*'joint2'"),
        (a_script_frees_a_joint, "does not apply the torque.*'joint3'"),
    ],
)
def test_what_looks_like_a_hold_is_an_error(ur5_scene, meddle, words):
    before = ur5_scene.scene.snapshot()
    at_call(ur5_scene, "step", 3, lambda: meddle(ur5_scene))
    with pytest.raises(taming.UnreachableError, match=words), started(ur5_scene.address) as sim:
        for _ in range(10):
            sim.step(2 * G0)
    assert ur5_scene.scene.snapshot() == before


def test_a_failed_engine_is_found_at_zero_torque_too(ur5_scene):
    ur5_scene.scene.engine_fails = True
    with pytest.raises(taming.UnreachableError), started(ur5_scene.address) as simulator:
        simulator.step(np.zeros(6))


def test_a_torque_that_is_not_finite_is_never_sent(ur5_scene):
    with pytest.raises(taming.DivergedError, match="joint4"), started(ur5_scene.address) as sim:
        sim.step(np.array([0, 0, 0, np.nan, 0, 0]))
    assert "step" not in ur5_scene.calls


@pytest.mark.parametrize(
    ("name", "function", "count"),
    [
        ("coppeliasim:/UR5", "loadModel", 2),
        ("coppeliasim:/UR5", "setFloatParam", 1),
        ("coppeliasim:/UR5", "startSimulation", 1),
        ("coppeliasim:/UR5", "step", 3),
        ("coppeliasim:/UR5", "stopSimulation", 1),
        ("ur5", "createJoint", 2),
        ("ur5", "removeObjects", 1),
    ],
)
def test_ctrl_c_at_any_moment_leaves_the_scene_as_it_was(stand_in, name, function, count):
    before = stand_in.scene.snapshot()
    at_call(stand_in, function, count, interrupt)
    with pytest.raises(KeyboardInterrupt):
        hold(stand_in.address, name=name)
    assert stand_in.scene.snapshot() == before


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_termination_leaves_the_scene_as_it_was(ur5_scene, number):
    before = ur5_scene.scene.snapshot()
    with pytest.raises(SystemExit), started(ur5_scene.address) as simulator:
        simulator.step(G0)
        assert callable(signal.getsignal(number))
        signal.raise_signal(number)
    assert ur5_scene.scene.snapshot() == before
    assert signal.getsignal(number) is signal.SIG_DFL


def test_a_connector_that_is_dropped_puts_the_scene_back(stand_in):
    before = stand_in.scene.snapshot()
    open_simulator("coppeliasim", taming.load("ur5"), address=stand_in.address).step(np.ones(6))
    assert stand_in.scene.snapshot() == before


def test_a_deleted_object_does_not_keep_the_rest_from_being_put_back(ur5_scene):
    with started(ur5_scene.address):
        ur5_scene.scene.remove(ur5_scene.scene.get(16))
    assert (ur5_scene.scene.dt, ur5_scene.scene.get(2).target_force) == (0.05, 200)


def test_a_refused_call_does_not_keep_the_rest_from_being_put_back(ur5_scene):
    with pytest.raises(taming.UnreachableError, match="do not save"), started(ur5_scene.address):
        del ur5_scene.functions["setJointTargetPosition"]
    assert (ur5_scene.scene.dt, ur5_scene.scene.get(2).target_force) == (0.05, 200)


def test_with_no_server_it_says_how_to_start_one(no_server):
    with pytest.raises(taming.UnreachableError, match=f"{no_server}.*refused.*coppeliaSim.sh"):
        taming.load("coppeliasim:/UR5", address=no_server)


def test_a_silent_server_meets_a_deadline(stand_in, impatient):
    stand_in.fall_silent()
    with pytest.raises(taming.UnreachableError, match="within 1 s"):
        hold(stand_in.address)


@pytest.mark.parametrize("failure", ["die", "fall_silent"])
def test_a_server_that_fails_in_mid_run_meets_a_deadline(ur5_scene, impatient, failure):
    at_call(ur5_scene, "step", 3, getattr(ur5_scene, failure))
    with (
        pytest.warns(RuntimeWarning, match="could not be put back"),
        pytest.raises(taming.UnreachableError, match=r"sim\.step within"),
    ):
        hold(ur5_scene.address)


def test_a_step_that_waits_for_ever_meets_a_deadline(ur5_scene, impatient):
    before = ur5_scene.scene.snapshot()
    at_call(ur5_scene, "step", 3, lambda: ur5_scene.clients.update(idle=Client(stepping=1)))
    with pytest.raises(taming.UnreachableError, match=r"sim\.step within"):
        hold(ur5_scene.address)
    assert ur5_scene.scene.snapshot() == before


@pytest.mark.parametrize(
    "reply", [b"\xff", cbor.dumps([1]), cbor.dumps({"success": True, "ret": []})]
)
def test_another_kind_of_server_is_told_apart(reply):
    with zmq.Context() as context, context.socket(zmq.REP) as socket:
        port = socket.bind_to_random_port("tcp://127.0.0.1")
        server = threading.Thread(target=lambda: (socket.recv(), socket.send(reply)), daemon=True)
        server.start()
        with pytest.raises(taming.UnreachableError, match="not version 2"):
            hold(f"127.0.0.1:{port}")
        server.join()


def test_the_users_program_gets_no_global_require(stand_in, monkeypatch):
    monkeypatch.delattr(sys.modules["__main__"], "require", raising=False)
    with Session(stand_in.address):
        assert not hasattr(sys.modules["__main__"], "require")


def test_addresses(monkeypatch):
    monkeypatch.delenv("TAMING_COPPELIASIM", raising=False)
    assert Address.parse(None) == ("localhost", 23000)
    assert Address.parse("lab-pc") == ("lab-pc", 23000)
    monkeypatch.setenv("TAMING_COPPELIASIM", "tcp://127.0.0.1:23005")
    assert Address.parse(None) == ("127.0.0.1", 23005)
    for wrong in ["23000", "host:port", "host:0", "host:99999", ":1", "a b"]:
        with pytest.raises(taming.InputError, match="HOST:PORT"):
            Address.parse(wrong)


def test_what_the_simulator_cannot_do_is_refused(stand_in):
    with pytest.raises(taming.InputError, match=r"from 0\.0001"):
        open_simulator("coppeliasim", taming.load("ur5"), dt=1e-5, address=stand_in.address)
    stand_in.scene.engine = MUJOCO
    with pytest.raises(taming.InputError, match="in motion"), started(stand_in.address) as sim:
        sim.reset(taming.JointState(Q0, Q0))


def test_a_refused_start_reaches_the_user_in_the_simulators_own_words(stand_in):
    stand_in.scene.engine = MUJOCO
    workflow, limp = taming.WorkflowFacade(taming.load("ur5")), taming.ZeroTorqueController()

    with pytest.raises(taming.InputError, match=r"^CoppeliaSim's MuJoCo.* in the scene\.$"):
        workflow.run(limp, "coppeliasim", address=stand_in.address, duration=0.01, qd0=1)
