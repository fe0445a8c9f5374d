"""What can go wrong. Each error's message gives the cause and the cure, and survives pickling."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class TamingError(Exception):
    """The base of every error that this package raises on purpose."""

    exit_status = 2


class InputError(TamingError, ValueError):
    """An argument, a scene or a data file cannot be used."""


class ModelError(TamingError):
    """A robot's description cannot be read, or describes no mechanism that can be modelled.

    Attributes:
        part: ("link" or "joint", its name) where one part is at fault. Readers find its line by it.
    """

    def __init__(self, message: str, part: tuple[str, str] | None = None) -> None:
        super().__init__(message)
        self.part = part


class TooLargeError(InputError):
    """A request is past a stated limit, and was stopped before it could exhaust the machine."""


class SingularMassError(ModelError):
    """The mass matrix has no inverse, so no acceleration follows from a torque."""


class MissingExtraError(TamingError, ImportError):
    """An optional dependency is not installed."""


class UnreachableError(TamingError):
    """A simulator or a server does not answer, or does not do what it was told."""

    exit_status = 3


class DivergedError(TamingError):
    """A run left the range in which its numbers mean anything."""

    exit_status = 1


class SafetyError(TamingError):
    """A run on hardware was refused or ended by a limit, or by an overdue reading or command."""

    exit_status = 1


class ModelWarning(UserWarning):
    """A robot's description is usable, but doubtful."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return the sentence that follows a failed look-up: the nearest name, or those that exist."""
    names = list(known)
    if close := difflib.get_close_matches(name, names, n=1):
        return f"Did you mean {close[0]!r}?"
    if not names:
        return "There are none."
    return f"Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else '.'}"


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs {module}, which cannot be imported ({error}). "
            f'In taming\'s source folder, run: pip install ".[{extra}]"'
        ) from error
