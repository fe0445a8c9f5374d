"""The files of the cache: where they are, their checksums, and the limit on their total size."""

import contextlib
import hashlib
import io
import os
import pickle
import re
import tempfile
from pathlib import Path
from typing import Any, NoReturn

from taming.errors import InputError

CODE_FOLDER = "code"
_DEFAULT_MEGABYTES = 512
_ENTRY = re.compile(r"[0-9a-f]{64}\.pickle(\w+\.tmp)?")  # A killed writer leaves a .tmp file.
_unchecked_bytes: dict[Path, int] = {}  # For each cache, what was written since it was measured.


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"{module}.{name} is not plain data")


def cache_folder() -> Path:
    """Return `TAMING_CACHE_DIR`, or else the user's cache folder."""
    if chosen := os.environ.get("TAMING_CACHE_DIR"):
        return Path(chosen).expanduser()
    import platformdirs

    return Path(platformdirs.user_cache_dir("taming"))


def size_limit() -> int:
    """Return the most that the cache may hold, in bytes."""
    text = os.environ.get("TAMING_CACHE_MB") or str(_DEFAULT_MEGABYTES)
    if not re.fullmatch(r"\d{1,9}(\.\d+)?", text):
        raise InputError(f"TAMING_CACHE_MB must be a number of megabytes, but is {text!r}.")
    return round(float(text) * 1e6)


def entry_name(key: str) -> str:
    """Return the name of the file that holds `key`."""
    return f"{hashlib.sha256(key.encode()).hexdigest()}.pickle"


def read_entry(path: Path) -> Any:
    """Return the plain data in an entry. A missing or damaged one can raise nearly anything."""
    data = path.read_bytes()
    if data[:32] != _checksum(path, data[32:]):
        raise pickle.UnpicklingError("the checksum is wrong")
    with contextlib.suppress(OSError):
        os.utime(path)  # The entries that were used longest ago are the first to go.
    return _PlainUnpickler(io.BytesIO(data[32:])).load()


def write_entry(cache: Path, path: Path, value: object) -> None:
    """Store plain data whole, in a file of the folder `cache`, or do nothing if that fails."""
    content, limit = pickle.dumps(value, protocol=5), size_limit()
    if len(content) > limit:
        return
    with contextlib.suppress(OSError):
        for folder in (cache, path.parent):
            folder.mkdir(0o700, parents=True, exist_ok=True)
        descriptor, scratch = tempfile.mkstemp(dir=path.parent, prefix=path.name, suffix=".tmp")
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(_checksum(path, content) + content)
            Path(scratch).replace(path)
        finally:
            Path(scratch).unlink(missing_ok=True)
        # Measuring takes a while, so it is done at a process's first write and then now and then.
        _unchecked_bytes[cache] = _unchecked_bytes.get(cache, limit) + len(content)
        if _unchecked_bytes[cache] > limit // 100:
            _unchecked_bytes[cache] = 0
            trim(cache, limit)


def entries(folder: Path) -> dict[Path, os.stat_result]:
    """Return the cache's own files in one folder. Any other file there is left alone."""
    found = {}
    with contextlib.suppress(OSError):
        for path in folder.iterdir():
            with contextlib.suppress(OSError):  # Another process may just have removed it.
                if _ENTRY.fullmatch(path.name):
                    found[path] = path.stat()
    return found


def trim(cache: Path, limit: int) -> None:
    """Remove the least recently used entries until the rest take at most `limit` bytes."""
    found, kept = entries(cache) | entries(cache / CODE_FOLDER), 0
    for path in sorted(found, key=lambda path: found[path].st_mtime_ns, reverse=True):
        kept += found[path].st_size
        if kept > limit or not limit:
            path.unlink(missing_ok=True)


def _checksum(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + content).digest()
