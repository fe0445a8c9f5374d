"""A user's own code, named in a scene as `module:name`."""

import contextlib
import hashlib
import inspect
import pkgutil
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from taming.errors import InputError


def names_code(value: object) -> bool:
    """Return whether `value` has the form `module:name`."""
    return isinstance(value, str) and re.fullmatch(r"[\w.]+:[\w.]+", value) is not None


def require_permission(reference: str, allowed: bool) -> None:
    """Refuse to go on to `reference` unless the user has allowed code to run."""
    if not allowed:
        raise InputError(
            f"{reference!r} is Python code, which can do anything that you can. If you trust it, "
            "add --allow-code, or allow_code=True in Python."
        )


@contextlib.contextmanager
def importing_from(*folders: Path) -> Iterator[None]:
    """Look for modules in `folders` too, after the installed ones."""
    added = [str(folder.resolve()) for folder in folders]
    sys.path.extend(added)
    try:
        yield
    finally:
        for folder in added:
            sys.path.remove(folder)


def call(reference: str, *arguments: Any, **keys: Any) -> Any:
    """Import `reference`, and call it. Errors in the user's own code keep their traceback."""
    function = _resolve(reference)
    try:
        inspect.signature(function).bind(*arguments, **keys)
    except TypeError as error:
        given = ", ".join(
            [*(type(x).__name__.lower() for x in arguments), *(f"{k}=" for k in keys)]
        )
        raise InputError(f"{reference} cannot be called as ({given}): {error}.") from None
    return function(*arguments, **keys)


def source_digest(reference: str) -> str:
    """Return a hash of the file of the module that `reference` names."""
    _resolve(reference)
    module = sys.modules[reference.partition(":")[0]]
    return hashlib.sha256(Path(inspect.getfile(module)).read_bytes()).hexdigest()


def _resolve(reference: str) -> Any:
    try:
        return pkgutil.resolve_name(reference)
    except (ImportError, AttributeError, SyntaxError, ValueError) as error:
        raise InputError(
            f"{reference} cannot be imported: {error}. Its module must be installed, or in the "
            "working folder. Running a scene also looks beside the scene's file."
        ) from None
