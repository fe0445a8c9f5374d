"""A read-through cache in pickle files. Whatever goes wrong with it costs only a recomputation."""

import contextlib
from collections.abc import Callable
from pathlib import Path

from taming.ports.cache import Plain
from taming.support.cache_files import cache_folder, entry_name, read_entry, write_entry

FORMAT = 1


class PickleCache:
    """One file for each key: a checksum of the key and the content, then the pickle."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder

    def fetch(self, key: str, compute: Callable[[], Plain]) -> Plain:
        folder = self._folder or cache_folder()
        path = folder / entry_name(f"{FORMAT} {key}")
        with contextlib.suppress(Exception):
            kept: Plain = read_entry(path)
            return kept
        value = compute()
        write_entry(folder, path, value)
        return value
