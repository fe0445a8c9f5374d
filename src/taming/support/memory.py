"""What this machine can hold, so that a request past it is refused and not attempted."""

import contextlib
import functools
import os
from pathlib import Path

from taming.errors import TooLargeError

_SHARE = 0.5
_ASSUMED_MEMORY = 16 * 2**30  # Where the system does not tell.
_GROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@functools.cache
def memory() -> int:
    """Return the bytes of memory of this machine, or of its container."""
    limits = []
    with contextlib.suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for path in _GROUP_LIMITS:
        with contextlib.suppress(ValueError, OSError):
            limits.append(int(Path(path).read_text()))
    return min(limits, default=_ASSUMED_MEMORY)


def require_memory(numbers: float, what: str, cure: str) -> None:
    """Refuse a result of so many doubles if it would take over half of the memory."""
    if 8 * numbers > _SHARE * memory():
        raise TooLargeError(
            f"{what} would take {8 * numbers / 1e9:,.1f} GB, over half of this machine's "
            f"{memory() / 1e9:,.1f} GB. {cure}"
        )
