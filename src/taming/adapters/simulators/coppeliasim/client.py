"""The official client, with a deadline on every call."""

import os
import re
import socket
import sys
import time
from typing import Any, NamedTuple, Self

import zmq
from coppeliasim_zmqremoteapi_client import RemoteAPIClient

from taming.errors import InputError, UnreachableError

ADDRESS_VARIABLE = "TAMING_COPPELIASIM"
DEFAULT_HOST, DEFAULT_PORT = "localhost", 23000


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str | None) -> Self:
        """Read HOST:PORT or HOST. Without one, take the environment's, or the default."""
        text = text or os.environ.get(ADDRESS_VARIABLE) or DEFAULT_HOST
        found = re.fullmatch(r"(?:tcp://)?(?!\d+$)(\w[\w.-]*)(?::(\d{1,5}))?", text.strip(), re.A)
        if not found or not 0 < int(found[2] or DEFAULT_PORT) < 65536:
            raise InputError(
                f"{text!r} is not an address of CoppeliaSim. "
                f"Write HOST:PORT, such as localhost:{DEFAULT_PORT}."
            )
        return cls(found[1], int(found[2] or DEFAULT_PORT))

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


class RefusedError(UnreachableError):
    """CoppeliaSim answered a call with an error. The connection is still good."""


def _unreachable(address: Address, cause: str) -> UnreachableError:
    return UnreachableError(
        f"Cannot reach CoppeliaSim at {address}: {cause}. Start CoppeliaSim 4.6 or later, "
        f"for example with `coppeliaSim.sh -GzmqRemoteApi.rpcPort={address.port}` (add -h for no "
        "window), and check that Modules > Connectivity > ZMQ remote API server is running. "
        f"For another host or port, pass --address HOST:PORT or set {ADDRESS_VARIABLE}."
    )


class Client(RemoteAPIClient):  # type: ignore[misc]
    """One connection. It is of no more use once a call has been cut short: see `usable`."""

    def __init__(self, address: Address, patience: float) -> None:
        self.address, self.usable, self._deadline = address, True, 0.0
        _knock(address, patience)
        # The constructor plants a global `require` in the user's program.
        program = vars(sys.modules["__main__"])
        theirs = {name: program[name] for name in program.keys() & {"require"}}
        super().__init__(*address, verbose=0)
        program.pop("require", None)
        program.update(theirs)
        self.socket.setsockopt(zmq.LINGER, 0)  # Or an unanswered request blocks the exit.

    def __del__(self) -> None:
        self.close()

    def close(self) -> None:
        self.usable = False
        if hasattr(self, "context"):
            self.context.destroy(linger=0)

    def ask(self, function: str, arguments: tuple[Any, ...], patience: float) -> Any:
        """Call `function`, allowing `patience` seconds for all the waits that it is made of."""
        self.usable, self._deadline = False, time.monotonic() + patience
        try:
            result = self.call(function, arguments)
        except TimeoutError:
            cause = f"it did not finish {function} within {patience:g} s"
            cause += " (version 4.6 answers nothing while it is paused)"
            raise _unreachable(self.address, cause) from None
        except RefusedError as error:
            self.usable = True
            raise RefusedError(
                f"CoppeliaSim at {self.address} refused {function}: {error}"
            ) from None
        self.usable = True
        return result

    def leave(self) -> None:
        """Let the server forget this client now, and not in ten minutes."""
        if self.usable:
            self._send({"func": "_*end*_", "args": []})
            self.socket.poll(200)
        self.close()

    def _recv(self) -> Any:
        # A socket's own timeout would not bound a step, whose "wait" replies keep coming.
        remaining = self._deadline - time.monotonic()
        if remaining <= 0 or not self.socket.poll(1000 * remaining):
            raise TimeoutError
        try:
            reply = super()._recv()
        except Exception:  # Each of the two CBOR packages has errors of its own.
            reply = None
        match reply:
            case {"ret": list() | dict()} | {"func": "_*repeat*_"} if "success" not in reply:
                return reply
            case {"err": text}:
                raise RefusedError(re.sub(r"^\d+: (in \S+: )?|_=(NL|TB)=_.*", "", str(text)))
            case {"func": _}:  # A wait; or a callback, which the client would run in `__main__`.
                return {"func": "_*wait*_"}
        raise _unreachable(self.address, "what answers there is not version 2 of its remote API")


def _knock(address: Address, patience: float) -> None:
    """Fail at once where nothing listens: ZeroMQ would wait for a server in silence."""
    try:
        socket.create_connection(address, timeout=patience).close()
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise _unreachable(address, cause.lower()) from None
