"""A run's claim on a scene, from which another process can tell whether the run still lives."""

import contextlib
import os
import socket
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

from filelock import FileLock, Timeout


class Claim(NamedTuple):
    """The run holds a lock on a file, which the system releases however the process ends."""

    token: str
    host: str
    process: int

    @classmethod
    def parse(cls, stated: dict[str, Any]) -> Self:
        token = "".join(filter(str.isalnum, str(stated.get("token"))))[:32]
        return cls(token, str(stated.get("host")), stated.get("process", 0))

    @classmethod
    @contextlib.contextmanager
    def held(cls) -> Iterator[Self]:
        claim = cls(uuid.uuid4().hex, socket.gethostname(), os.getpid())
        with contextlib.ExitStack() as exits:
            exits.callback(claim.discard)
            exits.enter_context(FileLock(claim._file, thread_local=False))
            yield claim

    def is_alive(self) -> bool | None:
        """Return None where that cannot be seen from here, as for a run on another machine."""
        if not self._file.exists():
            return None
        try:
            with FileLock(self._file, timeout=0):
                return False
        except Timeout:
            return True
        except PermissionError:
            return None

    def discard(self) -> None:
        with contextlib.suppress(OSError):
            self._file.unlink()

    @property
    def _file(self) -> Path:
        return Path(tempfile.gettempdir(), f"taming-{self.token}.lock")

    def __str__(self) -> str:
        return f"process {self.process} on {self.host}"
