"""The port to a disposable store of results."""

from collections.abc import Callable
from typing import Protocol, TypeVar

Plain = TypeVar("Plain")


class Cache(Protocol):
    def fetch(self, key: str, compute: Callable[[], Plain]) -> Plain:
        """Return what is kept under `key`, or else compute it and try to keep it.

        Values are plain data: numbers, strings, None, and tuples, lists and dicts of those.
        """
