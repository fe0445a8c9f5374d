"""Small helpers for drawing stored tables into the panels of a figure."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes

from taming.plotting.style import GREY
from taming.support.tables import Columns

Ranges: TypeAlias = Mapping[str, tuple[float, float]]
"""The (low, high) to which an axis is limited, by the name of the quantity that it shows."""


def where(table: Columns, mask: Any) -> Columns:
    """Return the rows of `table` that `mask` selects."""
    return {name: column[mask] for name, column in table.items()}


def groups(table: Columns, *keys: str) -> Iterator[Columns]:
    """Yield the stretches of rows in which the `keys` stay the same."""
    labels = np.array([table[key] for key in keys])
    cuts = 1 + np.flatnonzero(np.diff(labels).any(0))
    return (where(table, rows) for rows in np.split(np.arange(labels.shape[1]), cuts) if len(rows))


def padded(values: Any, share: float = 0.06) -> tuple[float, float]:
    """Return axis limits that hold `values`, with a margin of `share` of their range."""
    low, high = np.min(values), np.max(values)
    margin = share * (high - low) or 0.01 * abs(high) or 1.0
    return low - margin, high + margin


def limit(ax: Axes, ranges: Ranges, x: str | None = None, y: str | None = None) -> None:
    """Limit the axes that show the quantities `x` and `y`, if `ranges` names them."""
    for name, set_limits, scale in (
        (x, ax.set_xlim, ax.get_xscale()),
        (y, ax.set_ylim, ax.get_yscale()),
    ):
        if name is not None and name in ranges:
            # A logarithmic axis cannot reach zero, so there it keeps its own end.
            low, high = (None if scale == "log" and end <= 0 else end for end in ranges[name])
            set_limits(low, high)


def dot_area(count: float, largest: float) -> float:
    """Return the area [pt²] at which so many dots fill a panel without merging."""
    return float(np.clip(5e4 / max(count, 1), 0.3, largest))


def heading(ax: Axes, index: int, text: str) -> None:
    """Title a panel with its letter, such as "(b)", and `text`."""
    ax.set_title(f"({chr(ord('a') + index)})  {text}", loc="left")


def say(ax: Axes, text: str) -> None:
    """Say why a panel is empty."""
    ax.text(0.5, 0.5, text, transform=ax.transAxes, ha="center", va="center", color=GREY)
