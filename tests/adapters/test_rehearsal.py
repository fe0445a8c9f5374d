"""The rehearsal's robot by a clock that the test moves, and then in its own process."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import taming
from taming.adapters.hardware import driver
from taming.adapters.hardware.free_running import Behaviour, FreeRunningRobot
from taming.adapters.hardware.wire import Request, pack, unpack

pytestmark = pytest.mark.filterwarnings("ignore:.*(deadlines|rate acted):taming.RunWarning")

# Under these, and with the friction below, no stall of a busy machine ends a run.
PATIENT = {"max_age": 120, "max_gap": 120}
DT = 2**-10


def slider(mass=2.0):
    """A mass on a vertical rail, with 40 N s/m of friction."""
    inertial = {"mass": mass, "inertia": (0.1, 0, 0, 0.1, 0, 0.1)}
    links = [taming.Link(name="rail"), taming.Link(name="load", inertial=inertial)]
    lift = {"name": "lift", "type": "prismatic", "parent": "rail", "child": "load"}
    more = {"limits": {"effort": 100, "velocity": 10}, "drive": {"viscous": 40}}
    return taming.Robot(links=links, joints=[taming.Joint(**lift, axis=(0, 0, 1), **more)])


WEIGHT = 2.0 * 9.81


class Bench:
    """A free-running slider, whose time is counted in steps."""

    def __init__(self, **changes):
        usual = {"compensates_gravity": False, "delay": 0, "drop": 0, "watchdog": 9, "seed": 0}
        dynamics, self.now = slider().compile(), 0.0
        simulator = taming.open_simulator("builtin", dynamics, dt=DT)
        behaviour = Behaviour(q0=np.zeros(1), **usual | changes)
        self.robot = FreeRunningRobot(simulator, dynamics, behaviour)
        self.wait(0)

    def send(self, request, *tau):
        self.robot.receive(pack(request, self.now, tau))
        return self

    def push(self):
        return self.send(Request.ENABLE).send(Request.COMMAND, WEIGHT + 4)

    def wait(self, steps):
        """Return the rows (t, enabled, q, qd, ...) that arrive."""
        self.now += steps * DT
        return np.array([unpack(x) for x in self.robot.advance(self.now)])


@pytest.mark.parametrize("compensated", [False, True])
def test_it_moves_under_its_last_command_as_a_damped_mass_does(compensated):
    bench = Bench(compensates_gravity=compensated).send(Request.ENABLE)
    t, _, _, qd = bench.send(Request.COMMAND, 4 + WEIGHT * (not compensated)).wait(200).T[:4]
    np.testing.assert_allclose(qd, 4 / 40 * (1 - np.exp(-40 / 2 * t)), atol=1e-3)


def test_its_brakes_hold_until_it_is_enabled_and_commanded_and_after_a_stop():
    bench = Bench()
    assert not bench.send(Request.COMMAND, 0).wait(5)[:, 1:4].any()
    assert (bench.send(Request.ENABLE).wait(5)[:, 1:4] == [1, 0, 0]).all()
    q = bench.push().wait(5)[-1, 2]
    assert q > 0
    assert (bench.send(Request.STOP).send(Request.COMMAND, 0).wait(5)[:, 1:4] == [0, q, 0]).all()


def test_its_watchdog_brakes_it_when_commands_cease():
    bench = Bench(watchdog=10.5 * DT).push()
    assert bench.wait(10)[:, 3].all()
    states = bench.send(Request.COMMAND, WEIGHT + 4).wait(13)
    assert states[:, 1].tolist() == (states[:, 3] > 0).tolist() == [True] * 11 + [False] * 2


@pytest.mark.parametrize(
    "datagram", [b"", b"stop", pack(9, 0), pack(2, 0), pack(2, 0, 1, 1), pack(2, 0, np.nan)]
)
def test_it_brakes_at_a_request_that_it_cannot_understand(datagram):
    bench = Bench().push()
    assert bench.wait(2)[-1, 3] > 0
    bench.robot.receive(datagram)
    assert not bench.wait(1)[0, [1, 3]].any()


def test_a_delay_acts_each_way():
    states = Bench(delay=3 * DT).push().wait(10)
    assert states[-1, 0] == 7 * DT
    assert (states[:, 3] > 0).tolist() == [False] * 3 + [True] * 4


def test_a_share_of_its_states_is_lost_by_the_seed():
    first, again, other = (Bench(drop=0.3, seed=x).wait(1000)[:, 0].tolist() for x in (1, 1, 2))
    assert len(first) == pytest.approx(700, abs=50)
    assert first == again != other


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"simulator": "coppeliasim"}, "simulator for a rehearsal"),
        ({"drop": 1}, "share below 1"),
        ({"delay": 20}, "Give seconds"),
        ({"watchdog": 0}, "watchdog must be"),
        ({"dt": -1}, "dt must be"),
        ({"q0": [1, 2]}, "q0 has 2 values"),
        ({"robot": "ur5"}, "taming.load"),
    ],
)
def test_a_bad_setting_starts_no_process(monkeypatch, settings, message):
    monkeypatch.delattr(subprocess, "Popen")
    with pytest.raises(taming.InputError, match=message):
        taming.rehearse(**{"robot": slider()} | settings)


@pytest.fixture(scope="module")
def workflow():
    return taming.WorkflowFacade(slider())


class Enough(Exception):
    pass


def test_a_run_over_a_poor_network_reveals_the_real_mass(workflow):
    seen = set()

    def lift(state, goal):
        seen.add(state.q[0])
        if len(seen) > 400:  # However long a busy machine takes over that.
            raise Enough
        return [WEIGHT + 3]

    poor = {"delay": 0.004, "drop": 0.3, "watchdog": 120, "dt": 0.002}
    with taming.rehearse(slider(2.1), "mujoco", q0=0.5, **poor) as arm:
        with pytest.raises(Enough) as ended:
            workflow.operate(lift, arm, duration=300, ramp=0, torque_rate_limits=np.inf, **PATIENT)
        run, rest = ended.value.run, arm.read()
    assert run.q[0] == 0.5 < run.q[-1] <= rest.q
    assert rest.qd == 0
    assert run.timing.age.median > 0.004
    assert taming.identify(slider(), run).robot.mass == pytest.approx(2.1, abs=0.01)


def test_a_robot_is_run_again_after_its_watchdog_and_is_missed_once_it_is_killed(workflow):
    def kill(state, goal):
        if goal.t > 0:
            arm.process.kill()
        return [WEIGHT]

    with taming.rehearse(slider(), compensates_gravity=True, watchdog=5, dt=0.005) as arm:
        arm.enable()
        arm.command(np.ones(1))
        with pytest.raises(taming.UnreachableError, match="put on its brakes"):
            for _ in range(6000):
                time.sleep(0.02)
                arm.read()
        arm.stop()
        run = workflow.operate(lambda *_: [WEIGHT], arm, duration=0.1, dt=0.01, **PATIENT)
        assert run.status == "completed"
        assert run.q == pytest.approx(1 / 40 * 5, rel=0.02)

        with pytest.raises(taming.UnreachableError, match=r"emergency stop.*has ended.*max_age"):
            workflow.operate(kill, arm, duration=300, dt=0.01, ramp=0, max_age=4, max_gap=120)


def test_a_peer_that_hangs_is_given_up(monkeypatch):
    with taming.rehearse(slider()) as arm:
        arm.process.send_signal(signal.SIGSTOP)
        os.waitpid(arm.process.pid, os.WUNTRACED)
        monkeypatch.setattr(driver, "_PATIENCE", 0.1)
        with pytest.raises(taming.UnreachableError, match="has not answered"):
            arm.stop()
    assert arm.process.returncode == -signal.SIGKILL


KILLED = """
import os, sys, taming
robot, told = taming.Robot.model_validate_json(sys.argv[1]), []

def lift(state, goal):
    if state.qd[0] > 0 and not told:
        told.append(print("moving", flush=True))
    return [30.0]

arm = taming.rehearse(robot, watchdog=600)
try:
    taming.WorkflowFacade(robot).operate(
        lift, arm, duration=600, max_age=120, max_gap=120, folder=sys.argv[2]
    )
except SystemExit as exit:
    print(arm.read().qd[0], flush=True)
    os._exit(exit.code)  # Nothing closes the rehearsal.
"""


def test_kill_stops_the_robot_and_the_rehearsal_ends_with_its_parent(tmp_path):
    command = [sys.executable, "-c", KILLED, slider().model_dump_json(), tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "moving\n"
            process.terminate()
            speed, _ = process.communicate(timeout=240)  # The rehearsal holds this pipe too.
        finally:
            process.kill()
    assert (process.returncode, float(speed)) == (128 + signal.SIGTERM, 0)
    assert taming.load_run(tmp_path).status == "interrupted"
