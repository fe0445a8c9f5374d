"""The simulators' own windows, on a virtual display of the test's own."""

import os
import shutil
import subprocess
import sys

import pytest

import taming
from taming.adapters.formats.urdf.writer import urdf_text
from taming.adapters.simulators import window
from taming.app.runs import open_simulator
from tests.adapters.simulators.test_contract import LOCAL

WINDOWED = [name for name in LOCAL if name != "builtin"]
HOLD = """
import sys, numpy as np, taming
from taming.app.runs import open_simulator
robot, q = taming.load(sys.argv[2]), np.full(6, 0.5)
gravity = taming.WorkflowFacade(robot).compile().gravity
with open_simulator(sys.argv[1], robot, dt=0.02, gui=True) as simulator:
    simulator.reset(taming.JointState(q, 0 * q))
    for _ in range(5):
        simulator.step(gravity(q))
    print(abs(simulator.read().q - q).max() < 1e-9)
"""


@pytest.fixture(scope="module")
def display():
    if not shutil.which("Xvfb"):
        pytest.skip("needs Xvfb")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "320x240x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        yield f":{int(server.stdout.readline())}"
        server.terminate()


@pytest.mark.parametrize("name", WINDOWED)
def test_a_window_opens_and_changes_nothing(name, display, tmp_path):
    corners = "vertex 0 0 0\nvertex 1 0 0\nvertex 0 1 0"  # As text, which MuJoCo cannot read.
    facet = f"facet normal 0 0 1\nouter loop\n{corners}\nendloop\nendfacet"
    (tmp_path / "sign.stl").write_text(f"solid sign\n{facet}\nendsolid sign\n")
    sign = '<visual><geometry><mesh filename="sign.stl"/></geometry></visual></link>'
    (robot := tmp_path / "ur5.urdf").write_text(
        urdf_text(taming.load("ur5")).replace("</link>", sign, 1)
    )
    command = [sys.executable, "-c", HOLD, name, str(robot)]
    environment = os.environ | {"DISPLAY": display}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (0, "True\n"), done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux may have no display")
@pytest.mark.parametrize("name", WINDOWED)
def test_without_a_display_there_is_an_error_and_no_crash(name, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    with pytest.raises(taming.InputError, match="needs a display"):
        open_simulator(name, taming.load("ur5"), gui=True)


def test_the_pacer_keeps_real_time_and_draws_at_the_screens_rate(monkeypatch):
    class Clock:
        now = 100.0

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += seconds

    monkeypatch.setattr(window, "time", clock := Clock())
    frames = []
    pacer = window.Pacer(0.001, lambda: frames.append(clock.now))
    for _ in range(2000):
        pacer.tick()
    assert clock.now == pytest.approx(102, abs=0.005)
    assert 90 < len(frames) < 122
