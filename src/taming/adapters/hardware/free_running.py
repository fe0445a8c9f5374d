"""A simulator made to behave as a robot does: it has brakes, a watchdog, and a poor network."""

import contextlib
import math
import socket
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from taming.adapters.hardware.wire import LARGEST, LOOPBACK, Request, pack, unpack
from taming.control.controllers.joint_space import GravityCompensationController
from taming.control.trajectories.trajectory import Rest
from taming.dynamics.compiled import Dynamics
from taming.ports.connector import Connector, JointState
from taming.support.arguments import Array


@dataclass(frozen=True, eq=False, kw_only=True)
class Behaviour:
    """The keywords of `rehearse` that the robot acts on."""

    q0: Array
    compensates_gravity: bool
    delay: float
    drop: float
    watchdog: float
    seed: int


class FreeRunningRobot:
    """Steps up to whatever time it is told. Its brakes are ideal, and stop it at once.

    A request acts `delay` after it was sent, so a process that was held up still has the physics
    of one that was not.
    """

    def __init__(self, simulator: Connector, dynamics: Dynamics, behaviour: Behaviour) -> None:
        self._simulator, self._behaviour, self.dt = simulator, behaviour, simulator.dt
        self._state = JointState(behaviour.q0, np.zeros(len(behaviour.q0)))
        self._weight, self._goal = GravityCompensationController(dynamics), Rest(behaviour.q0).at(0)
        self._random = np.random.default_rng(behaviour.seed)
        self._requests: deque[Array] = deque()
        self._replies: deque[tuple[float, bytes]] = deque()
        self._t: float | None = None
        self._enabled, self._heard = False, -math.inf
        self._tau: Array | None = None  # The brakes are on until there is a command.
        simulator.reset(self._state)
        simulator.step(self._holding())  # This compiles, and shows whether there are sensors.
        self._sensed = simulator.measured_torque()
        self._brake()

    def receive(self, datagram: bytes) -> None:
        """Take a request. Like a real drive, it brakes at one that it cannot understand."""
        request, size = unpack(datagram), 2 + len(self._weight.dynamics.robot.actuated)
        sound = len(request) >= 2 and request[0] in list(Request) and np.isfinite(request).all()
        if not sound or (request[0] == Request.COMMAND and len(request) != size):
            request = np.array([Request.STOP, -math.inf])
        self._requests.append(request)

    def advance(self, now: float) -> Iterator[bytes]:
        """Step until `now`, and yield the states that have crossed the network by then."""
        behaviour = self._behaviour
        self._t = now if self._t is None else self._t
        while self._t + self.dt <= now:
            self._step(self._t)
            self._t += self.dt
            if self._random.random() >= behaviour.drop:
                sensed = () if self._sensed is None else self._sensed
                state = pack(self._t, self._enabled, *self._state, sensed)
                self._replies.append((self._t + behaviour.delay, state))
        while self._replies and self._replies[0][0] <= now:
            yield self._replies.popleft()[1]

    def _step(self, t: float) -> None:
        while self._requests and self._requests[0][1] + self._behaviour.delay <= t:
            self._obey(self._requests.popleft(), t)
        if self._tau is not None and t - self._heard > self._behaviour.watchdog:
            self._brake()
        if self._tau is not None:
            added = self._holding() if self._behaviour.compensates_gravity else 0.0
            self._simulator.step(self._tau + added)
            self._state, self._sensed = self._simulator.read(), self._simulator.measured_torque()

    def _obey(self, request: Array, t: float) -> None:
        if request[0] == Request.STOP:
            self._brake()
        elif request[0] == Request.ENABLE:
            self._enabled = True
        elif request[0] == Request.COMMAND and self._enabled:
            self._tau, self._heard = request[2:], t

    def _brake(self) -> None:
        self._enabled, self._tau = False, None
        self._state = JointState(self._state.q, np.zeros(len(self._state.qd)))
        self._simulator.reset(self._state)
        self._sensed = None if self._sensed is None else self._holding()

    def _holding(self) -> Array:
        return self._weight.torque(self._state, self._goal)


def serve(robot: FreeRunningRobot, port: int, is_wanted: Callable[[], bool]) -> None:
    """Run by the wall clock. States go to `port` on loopback, and then to whoever last spoke."""
    listener = LOOPBACK, port
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as link:
        link.bind((LOOPBACK, 0))
        link.setblocking(False)
        while is_wanted():
            now = time.monotonic()
            with contextlib.suppress(BlockingIOError, ConnectionError):
                while True:
                    datagram, listener = link.recvfrom(LARGEST)
                    robot.receive(datagram)
            # After a pause, only the newest state is worth the room in the listener's buffer.
            for state in deque(robot.advance(now), maxlen=1):
                with contextlib.suppress(BlockingIOError):
                    link.sendto(state, listener)
            time.sleep(max(0.0, now + robot.dt / 2 - time.monotonic()))
