"""Reaching every number and symbol of a description at once."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from taming.algebra.parser import Value
from taming.model.joint import Drive
from taming.model.link import Inertial
from taming.model.pose import Pose
from taming.model.validation import Frozen

Part = TypeVar("Part")

_HOLDERS = (Pose, Inertial, Drive)  # Each string in these is an expression; elsewhere, a name.


def expressions(part: Any, inside: bool = False) -> Iterator[str]:
    """Yield the expressions in a record, or in a tuple of records."""
    if isinstance(part, str) and inside:
        yield part
    elif isinstance(part, tuple):
        for item in part:
            yield from expressions(item, inside)
    elif isinstance(part, Frozen):
        for _, item in part:
            yield from expressions(item, isinstance(part, _HOLDERS))


def rewritten(part: Part, change: Callable[[str], Value], inside: bool = False) -> Part:
    """Return `part` with `change` applied to each of its expressions."""
    result: Any = part
    if isinstance(part, str) and inside:
        result = change(part)
    elif isinstance(part, tuple):
        result = tuple(rewritten(item, change, inside) for item in part)
    elif isinstance(part, Frozen) and any(expressions(part)):
        inside = isinstance(part, _HOLDERS)
        result = part.replace(**{name: rewritten(item, change, inside) for name, item in part})
    return result  # type: ignore[no-any-return]
