import pytest

import taming
from taming.app import operation
from tests.fake_hardware import FakeClock, ScriptedArm


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(operation, "time", fake := FakeClock())
    return fake


@pytest.fixture
def hardware(clock):
    return ScriptedArm(clock)


@pytest.fixture
def hold(dyn):
    return taming.GravityCompensationController(dyn)


@pytest.fixture
def operate(ur5, hold, hardware):
    """Hold the scripted UR5 for ten steps with no ramp, unless the arguments say otherwise."""

    def run(controller=hold, on=hardware, **settings):
        return ur5.operate(controller, on, **{"duration": 0.01, "ramp": 0} | settings)

    return run
