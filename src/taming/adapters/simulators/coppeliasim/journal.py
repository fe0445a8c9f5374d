"""The calls that undo a run's changes. They are kept in the scene, so they survive a crash.

Each object carries its own calls as custom data, and the scene carries those for its settings. No
handle is written down, so they also hold in a scene that was saved and opened again.
"""

import json
from collections.abc import Callable, Collection, Iterable
from typing import Any, TypeAlias

from taming.adapters.simulators.coppeliasim import api
from taming.adapters.simulators.coppeliasim.client import RefusedError
from taming.errors import UnreachableError

Call: TypeAlias = tuple[Any, ...]
"""The name of a `sim` function, and its arguments."""

FORMAT, TAG = 1, "tamingUndo"
_REMOVAL = "removeObjects"
_JOINT = ("Position", "Interval", "Mode", "TargetForce", "TargetPosition", "TargetVelocity")
# Every function that a record may name, with the place of the handle among its arguments.
_HANDLE_AT: dict[str, int | None] = {
    **{f"set{kind}Param": None for kind in ("Int32", "Float", "Bool", "Array")},
    **{f"setEngine{kind}Param": 1 for kind in ("Int32", "Float", "Bool")},
    **{f"setObject{kind}Param": 0 for kind in ("Int32", "Float")},
    **{f"setJoint{what}": 0 for what in _JOINT},
    "setModelProperty": 0,
    _REMOVAL: 0,
}


class Journal:
    """Write to it before making a change. The scene's own record also names the run.

    Args:
        call: Calls a `sim` function.
        functions: Those that the server has.
    """

    def __init__(self, call: Callable[..., Any], functions: Collection[str]) -> None:
        self._call = call
        self._data = (
            "CustomStringData" if "readCustomStringData" in functions else "CustomDataBlock"
        )
        self._undo: dict[int, list[Call]] = {}  # By object, or WORLD. They hold no handles.
        self._run: dict[str, Any] | None = None

    def run(self) -> dict[str, Any] | None:
        """Return what the run that has changed the scene said of itself, if there is one."""
        return self._read(api.WORLD).get("run")

    def begin(self, run: dict[str, Any]) -> None:
        self._run, self._undo = run, {api.WORLD: []}
        self._write(api.WORLD)

    def add(self, *calls: Call) -> None:
        """Have these calls on one object made at the end, in order, before those added earlier."""
        owner, new = _without_handle(calls[0])[0], [_without_handle(call)[1] for call in calls]
        earlier = self._undo.get(owner, [])
        # Only the first value of a setting matters, and none of an object that will be removed.
        settings = [call[:-1] for call in earlier]
        if (_REMOVAL,) not in earlier and any(call[:-1] not in settings for call in new):
            self._undo[owner] = [*new, *earlier]
            self._write(owner)

    def add_removal(self, handles: Iterable[int]) -> None:
        made: dict[int, list[Call]] = {handle: [(_REMOVAL,)] for handle in handles}
        self._undo |= made
        for handle in made:
            self._write(handle)

    def original(self, setter: Call) -> Call | None:
        """Return the arguments with which another run will finish this call, if it is to."""
        owner, start = _without_handle(setter)
        calls = reversed(self._read(owner).get("undo", []))
        return next((x[len(start) :] for x in calls if x[: len(start)] == start), None)

    def adopt(self) -> bool:
        """Take on what another run left in the scene. Return whether there was anything."""
        records = {owner: self._read(owner) for owner in (api.WORLD, *self._objects())}
        self._undo = {owner: record["undo"] for owner, record in records.items() if record}
        return bool(self._undo)

    def replay(self) -> None:
        """Undo it all, in a stopped scene. Each record goes only once its calls have been made."""
        present = {api.WORLD, *self._objects()}  # The user may have deleted some.
        undo = {owner: calls for owner, calls in reversed(self._undo.items()) if owner in present}
        made = [owner for owner, calls in undo.items() if (_REMOVAL,) in calls]
        calls: list[Call] = [(_REMOVAL, made)] if made else []
        for owner in (owner for owner in undo if owner not in made):
            calls += [_with_handle(call, owner) for call in undo[owner]]
            calls.append((f"write{self._data}", _carrier(owner), TAG, ""))
        self._undo, refusals = {}, []
        for call in calls:
            try:
                self._call(*call)
            except RefusedError as refusal:  # Do the rest.
                refusals.append(refusal)
        if refusals:
            raise refusals[0]

    def _objects(self) -> list[int]:
        return list(self._call("getObjectsInTree", api.SCENE))

    def _write(self, owner: int) -> None:
        record = {"format": FORMAT, "undo": self._undo[owner]}
        record |= {"run": self._run} if owner == api.WORLD else {}
        self._call(f"write{self._data}", _carrier(owner), TAG, json.dumps(record))

    def _read(self, owner: int) -> dict[str, Any]:
        if not (text := self._call(f"read{self._data}", _carrier(owner), TAG)):
            return {}
        try:
            record = json.loads(text)
            if record["format"] != FORMAT:
                raise ValueError(f"its format is {record['format']!r:.20}")
            undo = [tuple(call) for call in record["undo"]]
            if unknown := {call[0] for call in undo} - set(_HANDLE_AT):
                raise ValueError(f"it calls {unknown.pop()!r:.40}")
            return {"undo": undo, "run": dict(record["run"]) if owner == api.WORLD else None}
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            place = "the scene" if owner == api.WORLD else self._call("getObjectAlias", owner)
            raise UnreachableError(
                f"The custom data {TAG!r} of {place} is no record that this release of taming can "
                f"undo ({error}). Upgrade taming, or open the scene again as it was saved before."
            ) from None


def _carrier(owner: int) -> int:
    return api.SCENE if owner == api.WORLD else owner


def _without_handle(call: Call) -> tuple[int, Call]:
    if (i := _HANDLE_AT[call[0]]) is None:
        return api.WORLD, call
    return call[i + 1], (*call[: i + 1], *call[i + 2 :])


def _with_handle(call: Call, owner: int) -> Call:
    return call if (i := _HANDLE_AT[call[0]]) is None else (*call[: i + 1], owner, *call[i + 1 :])
