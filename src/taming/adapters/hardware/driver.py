"""The driver of a rehearsal: `Hardware` over UDP, to a robot in a process that it owns."""

import contextlib
import select
import socket
import subprocess
import time
from typing import Self

from numpy.typing import ArrayLike

from taming.adapters.hardware.wire import LARGEST, Request, pack, unpack
from taming.errors import UnreachableError
from taming.ports.hardware import Hardware, Measurement
from taming.support.arguments import Array

_RETRY = 0.02  # [s] between repeats of a request that has had no answer.
_PATIENCE = 60.0  # [s] A peer that has died is noticed at once, so this is for one that hangs.


class Rehearsal(Hardware):
    """A simulated robot in another process. Close it, or use it in a `with` block.

    Attributes:
        process: The robot's process. Kill it to rehearse the loss of a robot.
        address: Its (host, port), for a driver of your own.
    """

    def __init__(
        self,
        name: str,
        joint_names: tuple[str, ...],
        compensates_gravity: bool,
        process: "subprocess.Popen[bytes]",
        link: socket.socket,
    ) -> None:
        self.name, self.compensates_gravity = name, compensates_gravity
        self.joint_names, self.process, self._link = joint_names, process, link
        self._enabled = False
        while not select.select([link], [], [], _RETRY)[0]:  # It is compiling.
            self._require_process()
        datagram, self.address = link.recvfrom(LARGEST)
        self._state = unpack(datagram)
        link.connect(self.address)
        link.setblocking(False)

    def enable(self) -> None:
        self._ask(Request.ENABLE, enabled=True)
        self._enabled = True

    def read(self) -> Measurement:
        if not self._enabled:
            self._ask(Request.LISTEN)
        self._receive()
        if self._enabled and not self._state[1]:
            raise UnreachableError(
                f"{self.name} has put on its brakes, since no command came in time. Use a quieter "
                "machine, or raise rehearse's watchdog."
            )
        state, n = self._state.copy(), len(self.joint_names)
        q, qd, tau = state[2 : 2 + n], state[2 + n : 2 + 2 * n], state[2 + 2 * n :]
        return Measurement(float(state[0]), q, qd, tau if len(tau) else None)

    def command(self, tau: Array) -> None:
        self._send(Request.COMMAND, tau)

    def stop(self) -> None:
        self._enabled = False
        self._ask(Request.STOP, enabled=False)

    def close(self) -> None:
        """End the robot's process. Closing twice is harmless."""
        self.process.kill()
        with self.process:  # This closes its pipe, and waits for it.
            self._link.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _ask(self, request: Request, enabled: bool | None = None) -> None:
        """Repeat a request until a later state shows its effect."""
        asked = time.monotonic()
        while time.monotonic() < asked + _PATIENCE:
            self._require_process()
            self._send(request)
            select.select([self._link], [], [], _RETRY)
            self._receive()
            if self._state[0] > asked and enabled in (None, bool(self._state[1])):
                return
        raise UnreachableError(f"{self.name} has not answered for {_PATIENCE:g} s. Start another.")

    def _send(self, request: Request, tau: ArrayLike = ()) -> None:
        # As on a real network, a peer that has gone shows only in its silence.
        with contextlib.suppress(ConnectionError):
            self._link.send(pack(request, time.monotonic(), tau))

    def _receive(self) -> None:
        with contextlib.suppress(BlockingIOError, ConnectionError):
            while True:
                self._state = unpack(self._link.recv(LARGEST))

    def _require_process(self) -> None:
        if (status := self.process.poll()) is not None:
            raise UnreachableError(
                f"The process of {self.name} has ended, with status {status}. Start another."
            )
