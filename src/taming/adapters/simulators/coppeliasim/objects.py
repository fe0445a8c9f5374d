"""The tree of objects under a path in the open scene."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from taming.adapters.simulators.coppeliasim import api
from taming.adapters.simulators.coppeliasim.api import Kind
from taming.adapters.simulators.coppeliasim.client import RefusedError
from taming.adapters.simulators.coppeliasim.session import Session
from taming.errors import ModelError, suggestion
from taming.model.edits import unused

SCHEME = "coppeliasim:"
STOCK_MODELS = {"/UR5": "models/robots/non-mobile/UR5.ttm"}
_CHILDREN_ONLY = 2


class Locator(NamedTuple):
    """`coppeliasim:/UR5?payload=RG2`: a path, and the objects to take as rigid with all below."""

    path: str
    payloads: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (found := re.fullmatch(rf"{SCHEME}(/[^/?][^?]*?)/?(?:\?payload=(.+))?", text)):
            raise ModelError(
                f"{text!r} does not name a robot in a scene. Write its path, as in {SCHEME}/UR5, "
                f"or {SCHEME}/UR5?payload=RG2 to carry a part as a rigid payload."
            )
        return cls(found[1], tuple(found[2].split(",")) if found[2] else ())

    def __str__(self) -> str:
        return f"{SCHEME}{self.path}{'?payload=' if self.payloads else ''}{','.join(self.payloads)}"


@dataclass(eq=False)
class SceneObject:
    """`name` is the alias, numbered where several objects share it, as the UR5's joints do."""

    handle: int
    kind: int
    name: str
    parent: SceneObject | None
    is_model: bool
    simulated: bool  # False inside a model whose dynamics are switched off.
    has_mass: bool  # Physics ignores a static shape, whatever mass it reports.
    children: list[SceneObject] = field(default_factory=list)

    def tree(self) -> Iterator[SceneObject]:
        """Yield this object and all below it, depth first."""
        pending = [self]
        while pending:
            yield (each := pending.pop())
            pending += reversed(each.children)

    def lineage(self) -> Iterator[SceneObject]:
        """Yield this object, its parent, and so on up to the base."""
        each: SceneObject | None = self
        while each:
            yield each
            each = each.parent


def find(session: Session, locator: Locator) -> int:
    """Return the handle at a path. A stock model that is not there is loaded for the session."""
    handle: int = session.call("getObject", locator.path, {"noError": True})
    if handle != api.WORLD:
        return handle
    cure = "Add it to the scene from CoppeliaSim's model browser."
    if file := STOCK_MODELS.get(locator.path):
        try:
            return session.create("loadModel", _installed(session, file))
        except RefusedError:
            cure = f"Its installation has no {file} either. {cure}"
    else:
        roots = session.call("getObjectsInTree", api.SCENE, api.ALL, _CHILDREN_ONLY)
        cure = suggestion(locator.path, (f"/{session.call('getObjectAlias', h)}" for h in roots))
    raise ModelError(f"{locator}: the scene at {session.address} has no {locator.path}. {cure}")


def _installed(session: Session, file: str) -> str:
    """Return the path, on the server's machine, of a file that comes with CoppeliaSim."""
    try:
        folder = session.call("getStringParam", api.RESOURCES_FOLDER)
    except RefusedError:
        folder = None
    return f"{folder}/{file}" if folder else file


def read_tree(session: Session, base: int) -> SceneObject:
    found: dict[int, SceneObject] = {}
    for handle in session.call("getObjectsInTree", base):  # Parents come before their children.
        parent = found.get(session.call("getObjectParent", handle))
        found[handle] = _read_object(session, handle, parent)
        if parent:
            parent.children.append(found[handle])
    _number_namesakes(list(found[base].tree()))
    return found[base]


def _read_object(session: Session, handle: int, parent: SceneObject | None) -> SceneObject:
    kind, flags = session.call("getObjectType", handle), session.original("ModelProperty", handle)
    is_model = not flags & api.NOT_A_MODEL
    # A run switches the base's own dynamics on.
    simulated = not parent or (parent.simulated and not (is_model and flags & api.NOT_DYNAMIC))
    static = kind != Kind.SHAPE or session.original("ObjectInt32Param", handle, api.STATIC)
    alias = session.call("getObjectAlias", handle)
    return SceneObject(handle, kind, alias, parent, is_model, simulated, simulated and not static)


def _number_namesakes(objects: list[SceneObject]) -> None:
    totals, seen = Counter(each.name for each in objects), Counter[str]()
    taken = set(totals)
    for each in objects:
        if totals[each.name] > 1:
            seen[each.name] += 1
            each.name = unused(f"{each.name}{seen[each.name]}", taken)
            taken.add(each.name)
