"""The stand-in against exchanges recorded on a real 4.10, and the traps that it must have."""

import json
from pathlib import Path

import cbor
import numpy as np
import pytest
import zmq
from coppeliasim_zmqremoteapi_client import RemoteAPIClient
from numpy.testing import assert_allclose

from tests.adapters.simulators.coppeliasim.stand_in.objects import BULLET, MUJOCO, NEWTON, ODE

RECORDED = json.loads(Path(__file__).with_name("recorded.json").read_text())
SCENARIOS = RECORDED["scenarios"]
UR5_JOINTS = [2, 5, 8, 11, 14, 16]
VISIBLE_SHAPES = {1, 4, 7, 10, 13, 18, 20}
Q0 = [0.3, 0.9, -0.7, 0.4, 0.5, -0.2]
G0 = [0, -47.9607, -7.1587, -1.3365, 0.1863, 0]


@pytest.fixture
def wire(stand_in):
    """Send one request, and return the reply that ends it."""
    context = zmq.Context()
    socket = context.socket(zmq.REQ)
    socket.rcvtimeo = 20_000
    socket.connect(f"tcp://{stand_in.address}")

    def exchange(func, args=(), session=(("uuid", "replay"),)):
        socket.send(cbor.dumps({"func": func, "args": list(args), **dict(session)}))
        reply = cbor.loads(socket.recv())
        return exchange("_*executed*_") if reply == {"func": "_*wait*_", "args": {}} else reply

    yield exchange
    context.destroy(linger=0)


@pytest.fixture
def connect(stand_in):
    """Connect the official client, as it comes."""
    clients = []

    def connect():
        clients.append(client := RemoteAPIClient("127.0.0.1", stand_in.port))
        client.socket.rcvtimeo, client.socket.linger = 20_000, 0
        return client.require("sim")

    yield connect
    for client in clients:
        client.context.destroy(linger=0)


def same(ours, theirs, atol):
    """Compare values and types: on the wire {} is not [], and 1.0 is not 1."""
    if type(ours) is not type(theirs):
        return False
    if isinstance(theirs, dict):
        return same(sorted(map(list, ours.items())), sorted(map(list, theirs.items())), atol)
    if isinstance(theirs, list):
        pairs = zip(ours, theirs, strict=False)
        return len(ours) == len(theirs) and all(same(a, b, atol) for a, b in pairs)
    if isinstance(theirs, float):
        return bool(np.isclose(ours, theirs, rtol=0, atol=atol, equal_nan=True))
    if isinstance(theirs, str):  # An error starts with a line number.
        return ours.lstrip("0123456789") == theirs.lstrip("0123456789")
    return ours == theirs


def replay(wire, exchanges, atol=1e-8, unless=lambda func, args, reply: False):
    for i, (func, args, recorded) in enumerate(exchanges):
        reply = wire(f"sim.{func}", args)
        assert unless(func, args, recorded) or same(reply, recorded, atol), (i, func, args, reply)


@pytest.mark.parametrize("name", ["scene_defaults", "errors_and_types", "pendulum_built_by_api"])
def test_it_answers_as_the_real_server_did(wire, name):
    replay(wire, SCENARIOS[name])


def test_starts_stops_and_steps_go_as_they_did(wire):
    def after_the_free_run(func, args, reply):  # How far that got depended on the machine.
        return func == "getSimulationTime" and reply["ret"][0] > 40

    replay(wire, SCENARIOS["lifecycle"], unless=after_the_free_run)


@pytest.mark.parametrize(
    ("name", "engine", "atol"),
    [
        ("bullet278", BULLET, 1e-6),
        ("ode", ODE, 1e-3),
        ("newton", NEWTON, 1e-3),
        ("mujoco", MUJOCO, 1e-6),
    ],
)
def test_a_pendulum_moves_as_it_did_on_each_engine(wire, name, engine, atol):
    replay(wire, SCENARIOS["pendulum_built_by_api"][:16])
    wire("sim.setInt32Param", [8, engine])
    replay(wire, SCENARIOS[f"pendulum_torque_{name}"], atol)


def test_the_ur5_reads_as_the_real_one_did(wire):
    def only_for_looks(func, args, reply):  # The table has no pose or inertia for these.
        placed = func in ("getObjectMatrix", "getObjectPose", "getShapeInertia")
        return placed and args[0] in VISIBLE_SHAPES

    replay(wire, SCENARIOS["ur5_model_extraction"], 2e-6, only_for_looks)


@pytest.mark.parametrize(("name", "engine"), [("bullet278", BULLET), ("mujoco", MUJOCO)])
def test_the_ur5_holds_as_the_real_one_did(wire, name, engine):
    wire("sim.loadModel", ["UR5.ttm"])
    wire("sim.setFloatParam", [1, 0.005])
    wire("sim.setInt32Param", [8, engine])
    replay(wire, SCENARIOS[f"ur5_gravity_hold_{name}"], 1e-3)


def test_it_offers_no_function_that_the_real_server_lacks(wire):
    assert wire("zmqRemoteApi.require", ["sim"]) == {"ret": {}}
    members = wire("zmqRemoteApi.info", ["sim"])["ret"][0]
    assert {x for x in members if "func" in members[x]} < set(RECORDED["functions"].split())


def test_a_session_ends_and_an_old_client_is_told_of_the_mismatch(wire):
    assert wire("_*end*_") == {}
    assert "version does not match" in wire("sim.getSimulationTime", session=())["error"]


def start_ur5(sim, torques=None, control=1, engine=BULLET):
    sim.loadModel("UR5.ttm")
    sim.setFloatParam(1, 0.005)
    sim.setInt32Param(8, engine)
    for i, joint in enumerate(UR5_JOINTS):
        sim.setJointPosition(joint, Q0[i])
        sim.setObjectInt32Param(joint, 2039, control)
        if torques:
            sim.setJointTargetForce(joint, torques[i])
    sim.setStepping(True)
    sim.startSimulation()


def drift(sim, steps):
    for _ in range(steps):
        sim.step()
    return max(abs(sim.getJointPosition(j) - q) for j, q in zip(UR5_JOINTS, Q0, strict=True))


def test_force_mode_applies_the_old_limit_as_a_torque(connect):
    start_ur5(sim := connect())
    sim.step()
    assert sim.getJointVelocity(16) == pytest.approx(99, rel=0.03)


def test_position_mode_holds_whatever_the_torque(connect):
    start_ur5(sim := connect(), control=8)
    assert drift(sim, 50) < 1e-4
    assert_allclose([-sim.getJointForce(joint) for joint in UR5_JOINTS], G0, atol=0.01)


def test_the_base_is_soft_on_mujoco_until_its_flag_is_cleared(connect):
    start_ur5(sim := connect(), G0, engine=MUJOCO)
    soft = drift(sim, 200)
    sim.stopSimulation(True)
    sim.setObjectInt32Param(0, 3030, 0)
    sim.setStepping(True)
    sim.startSimulation()
    assert drift(sim, 200) < 1e-3 < soft


def test_modes_and_intervals_change_a_joints_targets(connect):
    sim = connect()
    sim.loadModel("UR5.ttm")
    sim.setJointTargetPosition(2, 4.0)
    sim.setJointInterval(2, True, [-np.pi, 2 * np.pi])
    sim.setObjectInt32Param(2, 2039, 1)
    assert sim.getJointTargetVelocity(2) == 1000
    sim.startSimulation()
    sim.stopSimulation(True)
    sim.setObjectInt32Param(2, 2039, 4)
    assert sim.getJointTargetVelocity(2) == np.pi / 2
    assert sim.getJointTargetPosition(2) == pytest.approx(-2.283, abs=1e-3)
    sim.setJointPosition(2, 0.3)
    sim.setJointMode(2, 0, 0)
    assert sim.getJointTargetPosition(2) == 0.3


def test_an_engine_that_failed_looks_like_a_perfect_hold(connect, stand_in):
    stand_in.scene.engine_fails = True
    start_ur5(sim := connect(), [1.0] * 6)
    assert (drift(sim, 5), sim.getJointForce(5)) == (0, 0)
    assert sim.getSimulationTime() > 0


def test_a_client_that_died_while_stepping_freezes_the_simulation(connect):
    start_ur5(connect())
    sim = connect()
    assert [sim.getSimulationTime() for _ in range(3)] == [0, 0, 0]
    sim.stopSimulation(True)
    assert sim.getSimulationState() == 0


@pytest.mark.parametrize(("engine", "wraps"), [(BULLET, True), (MUJOCO, False)])
def test_a_cyclic_joint_wraps_except_on_mujoco(wire, engine, wraps):
    replay(wire, SCENARIOS["pendulum_built_by_api"][:16])
    calls = [("setInt32Param", 8, engine), ("setJointPosition", 1, 3.141)]
    calls += [("setJointTargetForce", 1, 100.0), ("setStepping", True), ("startSimulation",)]
    for func, *args in [*calls, ("step",)]:
        wire(f"sim.{func}", args)
    assert (wire("sim.getJointPosition", [1])["ret"][0] < 0) == wraps
