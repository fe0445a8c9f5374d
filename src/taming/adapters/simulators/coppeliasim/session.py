"""A session on a user's scene, which leaves the scene as it was found."""

import contextlib
import sys
import threading
import time
import warnings
from typing import Any, Self

from taming.adapters.simulators.coppeliasim import api
from taming.adapters.simulators.coppeliasim.claim import Claim
from taming.adapters.simulators.coppeliasim.client import Address, Client, RefusedError
from taming.adapters.simulators.coppeliasim.journal import Call, Journal
from taming.errors import UnreachableError
from taming.support.signals import raising_on_termination, uninterrupted

PATIENCE = 6.0  # [s] for any one call. A server that has failed once gets a third of that.


class Session:
    """Calls `sim` functions, and at the end of its `with` block undoes its changes.

    Reading disturbs nothing. The first change claims the scene, which stops the simulation.

    Attributes:
        members: For each name in the server's `sim`, {"const": value} or {"func": {}}.
    """

    def __init__(self, address: str | None = None) -> None:
        self.address = Address.parse(address)
        self._claim: Claim | None = None
        self._lock = threading.RLock()
        self._exits = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self._client = Client(self.address, PATIENCE)
        with contextlib.ExitStack() as exits:
            exits.callback(lambda: self._client.leave())
            exits.enter_context(raising_on_termination(lambda number: SystemExit(128 + number)))
            self._client.ask("zmqRemoteApi.require", ("sim",), PATIENCE)
            self.members = self._client.ask("zmqRemoteApi.info", ("sim",), PATIENCE) or {}
            self._journal = Journal(self.call, self.members)
            self._other = self._claimant()
            self._exits = exits.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        failing = sys.exception() is not None  # That error says more than one from here would.
        with self._exits, uninterrupted():
            try:
                self._restore()
            except UnreachableError as failure:
                cure = "run `taming restore` with that scene open"
                cure = "do not save it" if isinstance(failure, RefusedError) else cure
                note = f"CoppeliaSim's scene could not be put back as it was: {cure}."
                if not failing:
                    raise UnreachableError(f"{failure} {note}") from None
                warnings.warn(note, RuntimeWarning, stacklevel=2)

    def call(self, function: str, *arguments: Any) -> Any:
        """Call `sim.<function>`. The arguments must be of built-in types, not NumPy's."""
        with self._lock:
            if not self._client.usable:
                raise UnreachableError(f"The connection to CoppeliaSim at {self.address} is over.")
            return self._client.ask(f"sim.{function}", arguments, PATIENCE)

    def original(self, name: str, *key: Any) -> Any:
        """Return what `get<name>(*key)` gave before another run that has the scene changed it."""
        now = self.call(f"get{name}", *key)
        if self._other is None or (old := self._journal.original((f"set{name}", *key))) is None:
            return now
        return old[0] if len(old) == 1 else old

    def claim(self) -> None:
        """Take the scene, stopped and without what a killed run left, or refuse if a run has it."""
        if self._claim:
            return
        self._make_way()
        with uninterrupted():
            claim = self._exits.enter_context(Claim.held())
            self._journal.begin(claim._asdict())
            self._claim = claim
        if (other := self._claimant()) and other != self._claim:  # It began at the same moment.
            self._claim = None
            raise self._taken(other, certain=True)
        self._other = None
        self.stop()

    def tidy(self) -> None:
        """Undo what a run left in the scene, if it is certain that the run was killed."""
        if self._other and self._other.is_alive() is False:
            self._clear_away(self._other)

    def recover(self) -> bool:
        """Undo what any run left, unless it is known to be alive. Return whether there was any."""
        if (other := self._claimant()) and other.is_alive():
            raise self._taken(other, certain=True)
        with uninterrupted():
            if found := self._journal.adopt():
                self.stop()
                self._journal.replay()
        if other:
            other.discard()
        self._other = None
        return found

    def on_exit(self, *calls: Call) -> None:
        """Make these calls on one object at the end, before those that were asked for earlier."""
        self.claim()
        self._journal.add(*calls)

    def change(self, name: str, *key: Any, to: Any) -> None:
        """Call `set<name>(*key, to)`, and at the end put back what `get<name>(*key)` gives now."""
        self.claim()
        if (old := self.call(f"get{name}", *key)) != to and old is not None:
            self.on_exit((f"set{name}", *key, old))
            self.call(f"set{name}", *key, to)

    def create(self, function: str, *arguments: Any) -> int:
        """Make an object or load a model, and remove it at the end."""
        self.claim()
        with uninterrupted():  # A handle that is lost cannot be removed.
            handle: int = self.call(function, *arguments)
            made = self.call("getObjectsInTree", handle) if function == "loadModel" else [handle]
            self._journal.add_removal(made)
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

    def _claimant(self) -> Claim | None:
        return None if (run := self._journal.run()) is None else Claim.parse(run)

    def _make_way(self) -> None:
        """Undo a killed run, and refuse a live one.

        A claim on a stopped scene may be brief, as when a stock model is loaded to be read, so
        that one is given some time.
        """
        deadline = time.monotonic() + PATIENCE
        while other := self._claimant():
            alive = other.is_alive()
            if alive is False or (alive is None and not self._advances()):
                return self._clear_away(other)
            if time.monotonic() > deadline or self.call("getSimulationState") != api.STOPPED:
                raise self._taken(other, certain=bool(alive))
            time.sleep(0.05)

    def _advances(self) -> bool:
        """A client that dies while stepping freezes the simulation."""
        before, deadline = self.call("getSimulationTime"), time.monotonic() + PATIENCE / 3
        while time.monotonic() < deadline:
            time.sleep(0.05)
            if self.call("getSimulationTime") != before:
                return True
        return False

    def _clear_away(self, killed: Claim) -> None:
        note = f"A run ({killed}) ended without putting CoppeliaSim's scene back. That is done now."
        if self.recover():
            warnings.warn(note, RuntimeWarning, stacklevel=2)

    def _taken(self, other: Claim, certain: bool) -> UnreachableError:
        cure = "end it (an open connector counts as a run)"
        cure = cure if certain else "run `taming restore` if it was killed"
        return UnreachableError(
            f"Another run ({other}) is using the scene at {self.address}. "
            f"Wait for it to end, or {cure}."
        )

    def _restore(self) -> None:
        if self._claim is None:
            return
        if not self._client.usable:
            self._client.close()
            self._client = Client(self.address, PATIENCE / 3)
            self._client.ask("sim.getSimulationState", (), PATIENCE / 3)
        if self._claimant() != self._claim:
            raise UnreachableError(
                f"The scene that is open at {self.address} is no longer this run's, and was left "
                "alone."
            )
        self.stop()
        self._journal.replay()
