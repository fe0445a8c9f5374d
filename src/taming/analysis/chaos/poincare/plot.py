"""Draws the picture of a Poincaré section."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from numpy.typing import NDArray

from taming.plotting.panels import Ranges, dot_area, limit
from taming.plotting.style import COLORS, INK, figure, literal
from taming.support.arguments import Array
from taming.systems.builders.hybrid import is_transition
from taming.systems.plots.labels import label, name_axis, setting, symbol, unit_of
from taming.systems.plots.runs import MOST_DOTS, SHADES
from taming.systems.system import Flow

_MARKS = [("o", "#e8262b"), ("s", "#ff9d00"), ("^", "#f05bd0"), ("D", "#ffffff"), ("v", "#111111")]


@dataclass(frozen=True)
class SectionView:
    """Crossings in a plane.

    Attributes:
        surface: The quantity that is cut, its value, and the direction. An event's name is "".
        plane: The names of x and y.
        energy: The energy of each crossing's run.
    """

    system: Flow
    surface: tuple[str, float, Literal["up", "down", "both"]]
    plane: tuple[str, str]
    run: NDArray[np.int64]
    x: Array
    y: Array
    energy: Array

    @property
    def by_energy(self) -> bool:
        """Whether the runs differ in energy. If not, colour tells the runs apart."""
        finite = len(self.run) > 0 and self.system.conservative and np.isfinite(self.energy).all()
        return bool(finite and np.ptp(self.energy) > 1e-9 * np.abs(self.energy).max())

    def colors(self) -> tuple[Any, Array]:
        """Return a colour map, and each crossing's place on it, from 0 to 1."""
        if self.by_energy:
            return SHADES, (self.energy - self.energy.min()) / np.ptp(self.energy)
        return ListedColormap(COLORS[:7]), (self.run % 7 + 0.5) / 7


def plot_section(ax: Axes, view: SectionView) -> Axes:
    """Draw the crossings into `ax`, coloured by their energy or else by their run."""
    system, (shades, place) = view.system, view.colors()
    order = np.random.default_rng(0).permutation(len(place))  # So that no run hides the others.
    order = order[:MOST_DOTS]
    points, area = (view.x[order], view.y[order]), dot_area(len(order), 6)
    ax.scatter(*points, area, shades(place[order]), linewidths=0, rasterized=True)
    if view.by_energy:
        scale = ScalarMappable(Normalize(view.energy.min(), view.energy.max()), shades)
        ax.figure.colorbar(scale, ax=ax, label=label(system, "energy"), aspect=35, pad=0.02)
    if not len(place):
        ax.text(0.5, 0.5, "No run crosses the section here.", ha="center", transform=ax.transAxes)
    ax.margins(0.015)
    for axis, name in zip((ax.xaxis, ax.yaxis), view.plane, strict=True):
        name_axis(axis, system, name)
    ax.set_title(_caption(view), loc="right")
    return ax


def draw_section(
    path: Path,
    view: SectionView,
    chosen: Sequence[tuple[str, float, Array, Array]],
    title: str,
    ranges: Ranges,
) -> None:
    """Draw the crossings, and over them the `chosen` runs: a start's name and value, x and y."""
    with figure(path, size=(7.2, 5.6)) as (_, ax):
        plot_section(ax, view)
        for i, (name, value, x, y) in enumerate(chosen):
            (marker, color), text = _MARKS[i % len(_MARKS)], setting(view.system, name, value)
            look = {"marker": marker, "edgecolors": INK, "linewidths": 0.5}
            ax.scatter(x, y, 20, color, label=text, **look)
        if chosen:
            ax.legend(
                title="from the start", loc="upper center", bbox_to_anchor=(0.5, -0.11), ncols=5
            )
        ax.set_title(literal(title), loc="left")
        limit(ax, ranges, *view.plane)


def _caption(view: SectionView) -> str:
    name, value, direction = view.surface
    way = {"up": ", rising", "down": ", falling", "both": ""}[direction]
    parts = [f"{symbol(name)} = {value:g}{way}"] if name else []
    if name == "t":
        parts = ["once in each period of the drive"]
    elif is_transition(view.system, name):
        parts = [f"just after {literal(name)}"]
    if view.system.conservative and not view.by_energy and np.isfinite(view.energy).any():
        parts.append(f"$E$ = {view.energy[0]:.6g} {unit_of(view.system, 'energy')}".strip())
    if len(view.run) > MOST_DOTS:
        parts.append(f"{MOST_DOTS:,} of {len(view.run):,} crossings")
    return "; ".join(parts).replace("= -", "= −")
