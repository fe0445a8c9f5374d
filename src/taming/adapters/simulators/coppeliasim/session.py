"""A session on a user's scene, which leaves the scene stopped and as it was found."""

import contextlib
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, Self

from taming.adapters.simulators.coppeliasim import api
from taming.adapters.simulators.coppeliasim.client import Address, Client, RefusedError
from taming.errors import UnreachableError

PATIENCE = 6.0  # [s] for any one call. A server that has failed once gets a third of that.


class Session:
    """Calls `sim` functions, and keeps the calls that undo its changes. Use it in a `with`.

    Entering stops the simulation: a model can be read and changed only then, and a client that
    crashed leaves it frozen.
    """

    def __init__(self, address: str | None = None) -> None:
        self.address = Address.parse(address)
        self._undo: list[tuple[Any, ...]] = []
        self._lock = threading.RLock()
        self._exits = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self._client = Client(self.address, PATIENCE)
        with contextlib.ExitStack() as exits:
            exits.callback(lambda: self._client.leave())
            exits.enter_context(_exiting_on_termination())
            self._client.ask("zmqRemoteApi.require", ("sim",), PATIENCE)
            self.functions = set(self._client.ask("zmqRemoteApi.info", ("sim",), PATIENCE) or ())
            self.stop()
            self._exits = exits.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        failing = sys.exception() is not None  # That error says more than one from here would.
        with self._exits, _uninterrupted():
            try:
                self._restore()
            except UnreachableError as failure:
                note = "CoppeliaSim's scene could not be put back as it was: do not save it."
                if not failing:
                    raise UnreachableError(f"{failure} {note}") from None
                warnings.warn(note, RuntimeWarning, stacklevel=2)

    def call(self, function: str, *arguments: Any) -> Any:
        """Call `sim.<function>`. The arguments must be of built-in types, not NumPy's."""
        with self._lock:
            if not self._client.usable:
                raise UnreachableError(f"The connection to CoppeliaSim at {self.address} is over.")
            return self._client.ask(f"sim.{function}", arguments, PATIENCE)

    def on_exit(self, function: str, *arguments: Any) -> None:
        """Make this call at the end, before those that were asked for earlier."""
        self._undo.append((function, *arguments))

    def change(self, name: str, *key: Any, to: Any) -> None:
        """Call `set<name>(*key, to)`, and at the end put back what `get<name>(*key)` gives now."""
        if (old := self.call(f"get{name}", *key)) != to and old is not None:
            self.on_exit(f"set{name}", *key, old)
            self.call(f"set{name}", *key, to)

    def create(self, function: str, *arguments: Any) -> int:
        """Make an object or load a model, and remove it at the end."""
        with _uninterrupted():  # A handle that is lost cannot be removed.
            handle: int = self.call(function, *arguments)
            made = self.call("getObjectsInTree", handle) if function == "loadModel" else [handle]
            self.on_exit("removeObjects", made)
        return handle

    def stop(self) -> None:
        """Stop the simulation, and wait: it takes some steps, and a start among them is lost."""
        deadline = time.monotonic() + PATIENCE
        while self.call("getSimulationState") != api.STOPPED:
            if time.monotonic() > deadline:
                raise UnreachableError(
                    f"The simulation at {self.address} does not stop. Stop it in CoppeliaSim, and "
                    "close any other program that is connected to it."
                )
            self.call("stopSimulation", True)

    def _restore(self) -> None:
        if not self._undo:
            return
        if not self._client.usable:
            self._client.close()
            self._client = Client(self.address, PATIENCE / 3)
            self._client.ask("sim.getSimulationState", (), PATIENCE / 3)
        self.stop()
        refusals = []
        while self._undo:
            try:
                self.call(*self._undo.pop())
            except RefusedError as refusal:  # The user may have deleted an object. Do the rest.
                refusals.append(refusal)
        if refusals:
            raise refusals[0]


@contextlib.contextmanager
def _handling(number: int, handler: Callable[[int, FrameType | None], Any]) -> Iterator[None]:
    """Handle a signal inside the block. Only the main thread gets signals, or can do this."""
    usual = signal.getsignal(number)
    if usual is None or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, usual)


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C and termination until the end of the block."""
    pending: list[int] = []

    def put_off(number: int, _: FrameType | None) -> None:
        pending.append(number)

    try:
        with _handling(signal.SIGINT, put_off), _handling(signal.SIGTERM, put_off):
            yield
    finally:
        if pending:
            signal.raise_signal(pending[0])


def _exiting_on_termination() -> contextlib.AbstractContextManager[None]:
    """Make `kill` unwind the stack, as Ctrl-C does, unless the program handles it itself."""
    if signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL:
        return contextlib.nullcontext()
    return _handling(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
