"""Keeps machine code between calls and between processes.

Loading a wrong object file can abort the interpreter, so the key holds all that the code depends
on: the request, the processor, LLVM's version, and the source of the packages that generate it.
The checksum detects damage but not tampering, so code is read only where no one else can write.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import stat
import threading
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import llvmlite

from taming.compiler.llvm.jit import host
from taming.support.cache_files import (
    CODE_FOLDER,
    cache_folder,
    entry_name,
    read_entry,
    write_entry,
)

_Plain = TypeVar("_Plain")

_GENERATORS = ("algebra", "compiler", "dynamics", "kinematics", "model", "systems")
_MOST_BYTES_IN_MEMORY = 32 * 10**6


class _Recent:
    """The entries that this process used last, for when the disk cannot be used."""

    def __init__(self) -> None:
        self._entries: OrderedDict[str, bytes] = OrderedDict()
        self._size = 0
        self.reset_locks()

    def reset_locks(self) -> None:
        self._lock = threading.Lock()
        self._building: WeakValueDictionary[str, Any] = WeakValueDictionary()

    def fetch(self, name: str, build: Callable[[], Any]) -> Any:
        """Return the entry, or build it. Only the threads that want this entry wait for that."""
        with self._lock:
            building = self._building.setdefault(name, threading.RLock())
        with building:
            with self._lock:
                if name in self._entries:
                    self._entries.move_to_end(name)
                    return pickle.loads(self._entries[name])
            value = build()
            with self._lock:
                self._entries[name] = pickle.dumps(value)
                self._size += len(self._entries[name])
                while self._size > _MOST_BYTES_IN_MEMORY and len(self._entries) > 1:
                    self._size -= len(self._entries.popitem(last=False)[1])
            return value


_recent = _Recent()
if hasattr(os, "register_at_fork"):  # A thread that holds a lock does not exist in a child.
    os.register_at_fork(after_in_child=_recent.reset_locks)


def fetch_code(request: str, build: Callable[[], _Plain]) -> _Plain:
    """Return what `build` returns, which is plain data with any machine code as bytes.

    `request` must determine it completely. Threads that ask at once share one build.
    """
    name = entry_name(f"{request} {host()} {llvmlite.__version__} {_source_digest()}")
    value: _Plain = _recent.fetch(
        name, lambda: _from_disk(name, build) if _source_digest() else build()
    )
    return value


def distrust(cache: Path) -> str | None:
    """Return why machine code is not kept in this cache, or None if it is."""
    # A group may share the closed forms, since it cannot make a folder that this user owns.
    return _exposed(cache, stat.S_IWOTH) or _exposed(cache / CODE_FOLDER)


def _from_disk(name: str, build: Callable[[], Any]) -> Any:
    cache = cache_folder()
    path = cache / CODE_FOLDER / name
    with contextlib.suppress(Exception):
        # The file comes first, since a folder that is missing now could be anyone's in a moment.
        if path.is_file() and not (distrust(cache) or _exposed(path)):
            return read_entry(path)
    value = build()
    if not distrust(cache):
        write_entry(cache, path, value)
    return value


def _exposed(path: Path, forbidden: int = stat.S_IWGRP | stat.S_IWOTH) -> str | None:
    if not hasattr(os, "geteuid"):  # Windows has no such bits. Its user folders are private.
        return None
    try:
        status = path.stat()
    except OSError:
        return None
    if status.st_uid != os.geteuid():
        return f"{path} belongs to another user"
    return f"other users can write to {path}" if status.st_mode & forbidden else None


@functools.cache
def _source_digest() -> str | None:
    """Return a hash of the source that generates code, or None if it is not there to be read."""
    root = Path(__file__).parents[2]
    files = sorted(
        f"{folder}/{name}"
        for package in _GENERATORS
        for folder, _, names in os.walk(root / package)
        for name in names
        if name.endswith(".py")
    )
    source = b"".join(Path(file).read_bytes() for file in files)
    return hashlib.sha256(source).hexdigest() if source else None
