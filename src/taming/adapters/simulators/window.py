"""Support for a simulator's own window: the check for a display, and real-time pacing."""

import ctypes
import ctypes.util
import os
import sys
import time
from collections.abc import Callable

from taming.errors import InputError, UnreachableError

_FRAME = 1 / 60  # [s]


def require_display() -> None:
    """Raise an error if there is no display, since the window libraries would end the process."""
    if sys.platform == "linux" and not _x_server_answers():
        raise InputError(
            f"A window needs a display, and DISPLAY={os.environ.get('DISPLAY', '')!r} names none. "
            "Leave out --gui: the run's report has a replay."
        )


def _x_server_answers() -> bool:
    if not os.environ.get("DISPLAY") or not (library := ctypes.util.find_library("X11")):
        return False
    x11 = ctypes.CDLL(library)
    x11.XOpenDisplay.restype = ctypes.c_void_p
    if display := x11.XOpenDisplay(None):
        x11.XCloseDisplay(ctypes.c_void_p(display))
    return bool(display)


def window_closed(simulator: str) -> UnreachableError:
    return UnreachableError(f"The window of {simulator} was closed, which ends the run.")


class Pacer:
    """Holds simulated time back to the wall clock's, and calls `draw` at the screen's rate."""

    def __init__(self, dt: float, draw: Callable[[], None]) -> None:
        self._dt, self._draw = dt, draw
        self._due, self._drawn = time.monotonic(), 0.0

    def tick(self) -> None:
        """Count one step."""
        now = time.monotonic()
        self._due = max(self._due, now - 0.5) + self._dt  # After a stall, do not race to catch up.
        if self._due - now > _FRAME / 4:
            time.sleep(self._due - now)
        if time.monotonic() - self._drawn >= _FRAME:
            self._draw()
            self._drawn = time.monotonic()  # Afterwards: slow drawing then costs frames, not time.
