"""The wire protocol, and stepping."""

import inspect
import threading
from collections import defaultdict
from dataclasses import dataclass

import cbor
import zmq

from .api import Sim
from .objects import ApiError
from .scene import STOPPED, Scene
from .scripts import Scripts

WAIT = {"func": "_*wait*_", "args": {}}
CONSTANTS = {"arrayparam_gravity": {"const": 0}, "handle_world": {"const": -1}}
MISMATCH = "The client ZeroMQ remote API version does not match CoppeliaSim's version"


@dataclass
class Client:
    stepping: int = 0  # a counter, not a flag
    wants_step: bool = False
    call: object = None  # a generator: the call that is sending waits


class StandIn:
    """Serves one scene from a thread, on a free loopback port, inside a `with` block.

    When no client is stepping, the scene runs on at every request that reads something, further
    each time. That stands for the real free run, and leaves tests independent of the wall clock.

    Faults: `before(name, arguments)` is called ahead of each function, and may change the scene,
    block, or call `die()` or `fall_silent()`.
    """

    def __init__(self, version=41000):
        self.scene = Scene()
        self.sim = Sim(self.scene, version)
        owners = [self.sim] if version < 40700 else [self.sim, Scripts(self.sim)]
        self.functions = {
            name: function
            for owner in owners
            for name, function in inspect.getmembers(owner, inspect.ismethod)
            if not name.startswith("_")
        }
        self.clients = defaultdict(Client)
        self.calls = []
        self.before = lambda name, arguments: None
        self._stride, self._silent, self._dead = 1, False, threading.Event()

    def __enter__(self):
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.REP)
        self.port = self._socket.bind_to_random_port("tcp://127.0.0.1")
        self.address = f"127.0.0.1:{self.port}"
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *error):
        self.die()
        self._thread.join()

    def die(self):
        self._dead.set()

    def fall_silent(self):
        """Keep the port open, and answer no more."""
        self._silent = True

    def _serve(self):
        try:
            while not self._dead.is_set():
                if self._socket.poll(10):
                    reply = self._answer(cbor.loads(self._socket.recv()))
                    if self._silent or self._dead.is_set():
                        self._dead.wait()
                    else:
                        self._socket.send(cbor.dumps(reply))
        finally:
            self._context.destroy(linger=0)

    def _answer(self, request):
        if "uuid" not in request:
            return {"success": False, "error": MISMATCH}
        if request["func"] == "_*end*_":
            self.clients.pop(request["uuid"], None)
            return {}
        client = self.clients[request["uuid"]]
        client.call = client.call or self._call(client, request["func"], request["args"])
        try:
            return next(client.call)
        except StopIteration as finished:
            client.call = None
            return finished.value

    def _call(self, client, func, arguments):
        name = func.removeprefix("sim.")
        self.calls.append(name)
        self.before(name, arguments)
        if name.startswith("get") or name == "callScriptFunction":
            self._run_free()
        try:
            result = yield from self._dispatch(client, name, arguments)
        except LookupError:
            return {"err": f"No such function: {func}"}
        except ApiError as error:
            return {"err": f"354: in sim.{'_' * (name == 'getObject')}{name}: {error}"}
        if result is None:
            return {"ret": {}}
        return {"ret": list(result) if isinstance(result, tuple) else [result]}

    def _dispatch(self, client, name, arguments):
        match name:
            case "zmqRemoteApi.require":
                return None
            case "zmqRemoteApi.info":
                names = [*self.functions, "step", "setStepping", "stopSimulation"]
                return {name: {"func": {}} for name in names} | CONSTANTS
            case "setStepping":
                level, self._stride = client.stepping, 1
                client.stepping = max(0, level + (1 if arguments[0] else -1))
                return level
            case "step":
                return (yield from self._step(client))
            case "stopSimulation":
                return (yield from self._stop(client, *arguments))
        try:
            inspect.signature(self.functions[name]).bind(*arguments)
        except TypeError:
            raise ApiError("the function requires more arguments.") from None
        return self.functions[name](*arguments)

    def _run_free(self):
        if not any(c.stepping for c in self.clients.values()):
            for _ in range(self._stride):
                if self.scene.advancing:
                    self.scene.advance()
            self._stride = 2

    def _step(self, client):
        """Wait for every stepping client. Stopped or paused, return as if all were well."""
        before, client.wants_step = self.scene.steps, True
        yield WAIT
        while self.scene.advancing and self.scene.steps == before:
            if all(c.wants_step for c in self.clients.values() if c.stepping):
                self.scene.advance()
                for each in self.clients.values():
                    each.wants_step = False
            else:
                yield WAIT
        client.wants_step = False

    def _stop(self, client, wait=False):
        for each in self.clients.values():
            each.stepping = 0
        self._stride = 1
        self.scene.stop()
        while wait and self.scene.state != STOPPED:
            yield from self._step(client)
