"""A clock that moves only when told, and hardware that does what a test says."""

import numpy as np

import taming

READY = np.radians([0, -90, 90, -90, -90, 0])


class FakeClock:
    def __init__(self):
        self.now, self.oversleep = 1024.0, {}
        self.sleeps = 0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds + self.oversleep.get(self.sleeps, 0.0)
        self.sleeps += 1


class ScriptedArm:
    """Stands still, and keeps a list of its calls.

    `after(count, **fields)` changes its measurements once it has had that many commands.
    """

    name = "the arm"

    def __init__(self, clock, q=READY, compensates_gravity=False):
        self.clock, self.q, self.compensates_gravity = clock, q, compensates_gravity
        self.calls, self.commands, self._changes = [], [], []

    def after(self, count, age=0.0, **fields):
        self._changes.append((count, age, fields))
        return self

    def enable(self):
        self.calls.append("enable")

    def read(self):
        measured = taming.Measurement(self.clock.monotonic(), self.q, np.zeros(len(self.q)))
        for count, age, fields in self._changes:
            if len(self.commands) >= count:
                measured = measured._replace(**{"t": self.clock.monotonic() - age} | fields)
        return measured

    def command(self, tau):
        self.calls.append("command")
        self.commands.append(tau)

    def stop(self):
        self.calls.append("stop")

    def was_stopped_after(self, commands):
        return self.calls == ["enable", *["command"] * commands, "stop"]

    def was_never_enabled(self):
        return self.calls == ["stop"]


class SimulatedArm(ScriptedArm):
    """A simulator that takes one step for each command."""

    def __init__(self, clock, simulator, q=READY, own_gravity=None):
        super().__init__(clock, q, own_gravity is not None)
        self._simulator, self._gravity = simulator, own_gravity or (lambda q: 0.0)
        simulator.reset(taming.JointState(q, np.zeros(len(q))))

    def read(self):
        return taming.Measurement(self.clock.monotonic(), *self._simulator.read())

    def command(self, tau):
        super().command(tau)
        self._simulator.step(tau + self._gravity(self._simulator.read().q))


def at(joint, value, others=0.0):
    """Return a vector for six joints, with `value` at one of them."""
    vector = np.zeros(6) + others
    vector[joint] = value
    return vector
