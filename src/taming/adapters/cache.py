"""A read-through cache in pickle files. Whatever goes wrong with it costs only a recomputation."""

import contextlib
import hashlib
import io
import os
import pickle
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from taming.ports.cache import Plain

FORMAT = 1


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"{module}.{name} is not plain data")


class PickleCache:
    """One file for each key: a checksum of the key and the content, then the pickle."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder

    def fetch(self, key: str, compute: Callable[[], Plain]) -> Plain:
        name = hashlib.sha256(f"{FORMAT} {key}".encode()).hexdigest()
        path = (self._folder or cache_folder()) / f"{name}.pickle"
        with contextlib.suppress(Exception):  # A damaged pickle can raise nearly anything.
            kept: Plain = _read(path)
            return kept
        value = compute()
        with contextlib.suppress(OSError):
            _write(path, value)
        return value


def cache_folder() -> Path:
    import platformdirs

    return Path(os.environ.get("TAMING_CACHE_DIR") or platformdirs.user_cache_dir("taming"))


def _checksum(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + content).digest()


def _read(path: Path) -> Any:
    data = path.read_bytes()
    if data[:32] != _checksum(path, data[32:]):
        raise pickle.UnpicklingError("the checksum is wrong")
    return _PlainUnpickler(io.BytesIO(data[32:])).load()


def _write(path: Path, value: object) -> None:
    content = pickle.dumps(value, protocol=5)
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, scratch = tempfile.mkstemp(dir=path.parent, suffix=".tmp")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(_checksum(path, content) + content)
        Path(scratch).replace(path)
    finally:
        Path(scratch).unlink(missing_ok=True)
