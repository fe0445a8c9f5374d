"""What the pictures of the spring-mass runner share."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from taming.adapters.plots.style import COLORS, GREY
from taming.model.study import Columns

STABLE, UNSTABLE = COLORS[0], COLORS[1]
LABELS = {
    "angle": "touch-down angle $α$ [°]",
    "energy": "energy $E$ [J]",
    "apex_height": "apex height $y$ [m]",
    "multiplier": "multiplier $μ$",
}
LINES: dict[bool, dict[str, Any]] = {
    True: {"color": STABLE, "linestyle": "-", "zorder": 3},
    False: {"color": UNSTABLE, "linestyle": (0, (3.5, 1.8))},
}


def shown(table: Columns, name: str) -> Any:
    """Return a column in the unit of its axis."""
    return np.degrees(table[name]) if name.startswith("angle") else table[name]


def where(table: Columns, mask: Any) -> Columns:
    return {name: column[mask] for name, column in table.items()}


def groups(table: Columns, *keys: str) -> Iterator[Columns]:
    """Yield the stretches of rows in which the `keys` stay the same."""
    labels = np.array([table[key] for key in keys])
    cuts = 1 + np.flatnonzero(np.diff(labels).any(0))
    return (where(table, rows) for rows in np.split(np.arange(labels.shape[1]), cuts) if len(rows))


def draw_branches(ax: Axes, branches: Columns, x: str, y: str, width: float = 1.4) -> None:
    """Draw stable orbits solid and unstable ones dashed. The two meet in the bifurcations."""
    for line in groups(branches, "branch", "point"):
        size = abs(line["multiplier"])
        stable = size[1:] + size[:-1] < 2
        for piece in groups({"stable": stable, "row": np.arange(len(stable))}, "stable"):
            rows = slice(piece["row"][0], piece["row"][-1] + 2)
            style = LINES[bool(piece["stable"][0])]
            ax.plot(shown(line, x)[rows], shown(line, y)[rows], linewidth=width, **style)


def padded(values: Any, share: float = 0.06) -> tuple[float, float]:
    low, high = np.min(values), np.max(values)
    margin = share * (high - low) or 0.01 * abs(high) or 1.0
    return low - margin, high + margin


def heading(ax: Axes, index: int, text: str) -> None:
    ax.set_title(f"({chr(ord('a') + index)})  {text}", loc="left")


def say(ax: Axes, text: str) -> None:
    """Say why a panel is empty."""
    ax.text(0.5, 0.5, text, transform=ax.transAxes, ha="center", va="center", color=GREY)
