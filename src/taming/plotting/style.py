"""One look for every figure. No display is needed, and matplotlib's settings are left as found."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from taming.plotting.palette import COLORS, GREY, INK, STABLE, UNSTABLE

__all__ = ["COLORS", "GREY", "INK", "STABLE", "UNSTABLE", "figure", "literal"]

_SETTINGS: dict[Any, Any] = {
    "font.family": "STIXGeneral",  # It comes with matplotlib, and matches the mathematics.
    "mathtext.fontset": "stix",
    "font.size": 11,
    "axes.titlesize": 11,
    "figure.titlesize": 12,
    "legend.fontsize": 9.5,
    "legend.frameon": False,
    "axes.prop_cycle": cycler(color=COLORS),
    "axes.linewidth": 0.7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.labelsize": 9.5,
    "ytick.labelsize": 9.5,
    "xtick.major.width": 0.7,
    "ytick.major.width": 0.7,
    "grid.color": "#e3e3e3",
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.3,
    "savefig.dpi": 200,
    "pdf.fonttype": 42,
    "agg.path.chunksize": 20_000,
}
_LOCK = threading.RLock()  # While they are applied, the settings are the whole process's.


@contextmanager
def figure(
    path: Path | None,
    rows: int = 1,
    cols: int = 1,
    *,
    size: tuple[float, float] = (6.5, 4.2),
    **layout: Any,
) -> Iterator[tuple[Figure, Any]]:
    """Yield a figure and its axes, as `subplots` does, and save it afterwards.

    Args:
        path: Its suffix chooses the format. None saves nothing: that is for an animation.
        rows, cols: The grid of axes.
        size: Width and height [inch].
        **layout: For `Figure.subplots`: sharex, height_ratios and so on.
    """
    defaults = {key: x for key, x in mpl.rcParamsDefault.items() if "backend" not in key}
    with _LOCK, mpl.rc_context(defaults | _SETTINGS):
        canvas = FigureCanvasAgg(Figure(figsize=size, layout="constrained"))
        yield canvas.figure, canvas.figure.subplots(rows, cols, **layout)
        if path is not None:
            canvas.figure.savefig(path)


def literal(text: str) -> str:
    """Return a user's text so that matplotlib draws it as it is, and not as mathematics."""
    return text.replace("$", r"\$")
