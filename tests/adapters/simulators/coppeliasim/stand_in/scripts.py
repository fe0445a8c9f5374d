"""Simulation scripts, run by a real Lua 5.3 against the stand-in's own `sim` functions."""

from lupa import lua53

from .objects import SCRIPT, ApiError
from .scene import STOPPED


class Scripts:
    """The functions that came with version 4.7."""

    def __init__(self, sim):
        self.sim, self.runtimes = sim, {}

    def readCustomStringData(self, handle, tag):
        text = self.sim.readCustomDataBlock(handle, tag)
        return text and text.encode()

    def writeCustomStringData(self, handle, tag, data):
        return self.sim.writeCustomDataBlock(handle, tag, data)

    def createScript(self, kind, text, options=0, language=""):
        return self.sim.scene.add(SCRIPT, "Script", text=text).handle

    def callScriptFunction(self, name, handle, *arguments):
        script = self.sim.scene.get(handle)
        disabled = any(o.model_property & 512 for o in script.ancestors())
        if self.sim.scene.state == STOPPED or disabled:
            raise ApiError("script is not initialized.")
        if script not in self.runtimes:
            self.runtimes[script] = self._start(script.text)
        lua = self.runtimes[script]
        tables = [lua.table_from(a) if isinstance(a, list) else a for a in arguments]
        return _from_lua(lua.globals()[name](*tables))

    def _start(self, text):
        lua = lua53.LuaRuntime(unpack_returned_tuples=True)
        sim = {name: getattr(self.sim, name) for name in dir(self.sim)}
        sim["getContactInfo"] = lambda *x: tuple(map(lua.table_from, self.sim.getContactInfo(*x)))
        lua.globals().require = {"sim": lua.table_from(sim)}.__getitem__
        lua.execute(text)
        return lua


def _from_lua(value):
    if isinstance(value, tuple):
        return tuple(map(_from_lua, value))
    return list(value.values()) if lua53.lua_type(value) == "table" else value
