"""One suite for every connector. With TAMING_COPPELIASIM=host:port it runs there too."""

import contextlib
import importlib.util

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from taming import InputError, JointState, ModelError
from taming.app.doctor import DT, EXACT, INEXACT, LOADED_POSE, check_connector, contract_robot
from taming.app.runs import open_simulator
from tests.adapters.simulators.coppeliasim.fixtures import REAL_ADDRESS
from tests.adapters.simulators.coppeliasim.stand_in import StandIn
from tests.adapters.simulators.coppeliasim.stand_in.objects import MUJOCO, NEWTON
from tests.adapters.simulators.fake import FakeConnector
from tests.robots import CASES, Oracle, load_quietly

ROBOT = contract_robot()
START = JointState(np.array(LOADED_POSE), np.zeros(6))
LOCAL = ["builtin", "mujoco", *(["pybullet"] if importlib.util.find_spec("pybullet") else [])]
CONNECTORS = ["fake", *LOCAL, "stand-in", *(["real"] if REAL_ADDRESS else [])]
STAND_INS = {
    "stand-in": (41000, 0),
    "stand-in 4.6": (40600, 0),
    "stand-in newton": (41000, NEWTON),
    "stand-in mujoco": (41000, MUJOCO),
}


@contextlib.contextmanager
def opened(name, robot=ROBOT):
    with contextlib.ExitStack() as stack:
        if name == "fake":
            connector = FakeConnector(robot, DT)
        elif name == "real":
            connector = open_simulator("coppeliasim", robot, dt=DT, address=REAL_ADDRESS)
        elif name in STAND_INS:
            server = stack.enter_context(StandIn(STAND_INS[name][0]))
            server.scene.engine = STAND_INS[name][1]
            connector = open_simulator("coppeliasim", robot, dt=DT, address=server.address)
        else:
            connector = open_simulator(name, robot, dt=DT)
        yield stack.enter_context(contextlib.closing(connector))


@pytest.fixture(params=CONNECTORS)
def connector(request):
    with opened(request.param) as connector:
        yield connector


@pytest.mark.parametrize("name", dict.fromkeys([*CONNECTORS, *STAND_INS]))
def test_it_passes_every_check(name):
    with opened(name) as connector:
        findings = list(check_connector(connector, ROBOT))
    assert len(findings) >= 5
    assert [finding for finding in findings if not finding.passed] == []


def test_it_is_where_it_was_put_until_it_is_stepped(connector):
    state = JointState(START.q + 7, np.zeros(6))  # Past the limits, and past a whole turn.
    connector.reset(state)
    assert_array_equal(connector.read(), state)
    connector.step(Oracle(ROBOT).gravity(state.q))
    assert_allclose(connector.read().q, state.q, atol=1e-3)


def test_no_array_is_shared_with_the_caller(connector):
    given = JointState(START.q.copy(), START.qd.copy())
    connector.reset(given)
    given.q[:] = connector.read().q[:] = connector.read().qd[:] = 9
    assert_array_equal(kept := connector.read(), START)
    connector.step(np.zeros(6))
    assert_array_equal(kept, START)


def test_a_reset_forgets_the_run_before(connector):
    def fall():
        connector.reset(START)
        for _ in range(5):
            connector.step(np.zeros(6))
        return connector.read()

    first = fall()
    connector.reset(START._replace(qd=np.ones(6) * (getattr(connector, "physics", "") != "mujoco")))
    connector.step(np.full(6, 5.0))
    assert_allclose(fall(), first, atol=1e-6)


def test_lists_will_do_and_a_wrong_state_is_refused(connector):
    for q, qd in [([0] * 5, [0] * 5), ([0] * 6, [0]), ([np.nan] * 6, [0] * 6)]:
        with pytest.raises(InputError, match="6 finite numbers"):
            connector.reset(JointState(q, qd))
    connector.reset(JointState([1] * 6, [0] * 6))
    for _ in range(2):
        connector.step([0] * 6)
    assert connector.read().qd.any()


def test_closing_twice_is_harmless_to_others(connector):
    connector.close()
    with opened("pybullet" if connector.name == "pybullet" else "builtin") as other:
        connector.close()
        other.step(np.ones(6))
        assert other.read().qd.any()


@pytest.mark.parametrize("case", sorted(path.stem for path in CASES.glob("*.urdf")))
@pytest.mark.parametrize("name", [name for name in CONNECTORS if name != "fake"])
def test_a_step_under_a_known_torque_accelerates_as_pinocchio_says(name, case):
    robot = load_quietly(CASES / f"{case}.urdf")
    if name not in LOCAL and any(body.inertia().mass == 0 for body in robot.tree.bodies):
        with pytest.raises(ModelError, match="weighs 0 kg"), opened(name, robot):
            pass
        return
    oracle, (q, qdd) = (
        Oracle(robot),
        np.random.default_rng(1).uniform(-1, 1, (2, len(robot.joint_names))),
    )
    with opened(name, robot) as connector:
        connector.reset(JointState(q, 0 * q))
        for _ in range(3 if name == "real" else 1):  # Newton reports a step late.
            connector.step(oracle.inverse(*(before := connector.read()), qdd))
        allowed = INEXACT["bullet"] if name == "real" else EXACT
        assert_allclose((connector.read().qd - before.qd) / DT, qdd, atol=allowed.acceleration)


class MotorsOn(FakeConnector):
    def step(self, tau):
        self.torques.append(tau)


class Wrapping(FakeConnector):
    def read(self):
        q, qd = super().read()
        return JointState(np.angle(np.exp(1j * q)), qd)


class Reaction(FakeConnector):
    def measured_torque(self):
        return -super().measured_torque()


class AlwaysFromRest(FakeConnector):
    def reset(self, state):
        super().reset(state._replace(qd=0 * state.qd))


def wrong_inertia(robot, dt):
    return FakeConnector(robot.with_drives(rotor_inertia=1e-3), dt)


@pytest.mark.parametrize(
    ("faulty", "check"),
    [
        (MotorsOn, "falls at zero torque"),
        (Wrapping, "turns past 180°"),
        (Reaction, "measures the torque"),
        (AlwaysFromRest, "starts in motion"),
        (wrong_inertia, "accelerates as M says"),
    ],
)
def test_the_checks_find_the_faults_that_a_hold_does_not(faulty, check):
    passed = {each.check: each.passed for each in check_connector(faulty(ROBOT, DT), ROBOT)}
    assert passed["holds under G(q)"]
    assert not passed[check]


def test_the_checks_find_a_wrong_mass():
    heavier = FakeConnector(ROBOT.with_payload("tool0", 1e-4, name="dust"), DT)
    assert not next(check_connector(heavier, ROBOT)).passed
