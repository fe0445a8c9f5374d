"""Draws one run, or an ensemble, into one pair of axes: a flow's samples or a map's iterates."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.ticker import MaxNLocator

from taming.errors import InputError
from taming.plotting.display import evenly
from taming.plotting.panels import dot_area, say
from taming.plotting.style import COLORS
from taming.support.arguments import Array
from taming.systems.formula import name_of, names_of
from taming.systems.plots.labels import label, name_axis, symbol, unit_of
from taming.systems.system import Flow, System

Names = str | Sequence[str] | None

MOST_CURVES = 100
MOST_DOTS = 1_000_000
SHADES = ListedColormap(colormaps["viridis"](np.linspace(0, 0.86, 64)))
"""The colours of a quantity that differs between runs. Viridis ends too pale for thin lines."""


def plot_trajectories(
    ax: Axes,
    system: Flow,
    quantity: Callable[[str], Array],
    swept: Mapping[str, Array],
    x: str,
    y: Names,
) -> Axes:
    """Draw the quantities `y` against `x`. `swept` has the parameters that differ between runs."""
    if y is None:
        is_mechanism = {"q", "qd"} <= system.observables.keys() - set(system.states)
        y = system.labels("q") if is_mechanism else system.states
        y = [name for name in y if name != name_of(x)] or system.states[-1]
    names = [part for name in names_of(y) for part in _parts(system, name)]
    if len(across := _parts(system, name_of(x))) > 1:
        raise InputError(f"{x} has several values. Name one of {', '.join(across)} as x.")
    runs = _Runs(system, quantity, across[0], names, MOST_CURVES)
    look: dict[str, Any] = (
        {"linewidth": 1.3} if runs.count == 1 else {"linewidth": 0.8, "alpha": 0.7}
    )
    marker = "o" if runs.x.shape[1] == 1 else ""  # One sample makes no line.
    for name, colors in runs.colors(ax, swept).items():
        for i, color in enumerate(colors):
            text = runs.legend_text(name) if i == 0 else None
            ax.plot(runs.x[i], runs.y[name][i], marker=marker, color=color, label=text, **look)
    return runs.annotate(ax)


def plot_iterates(
    ax: Axes,
    system: System,
    steps: Array,
    states: Array,
    swept: Mapping[str, Array],
    x: str | None,
    y: Names,
) -> Axes:
    """Draw the `states` (..., steps, n) of a map as dots. `x` may also be "step"."""
    wrapped = system.wrap(states)

    def quantity(name: str) -> Array:
        if name == "step" and name not in system.states:
            return np.broadcast_to(steps, wrapped.shape[:-1])
        return wrapped[..., system.index(name)]

    if x is None:
        x = system.states[0] if y is None and len(system.states) > 1 else "step"
    across = name_of(x)
    if y is None:
        others = [name for name in system.states if name != across] or [across]
        y = others[0] if across in system.states else others
    runs = _Runs(system, quantity, across, names_of(y), max(1, MOST_DOTS // len(steps)))
    area = dot_area(8 * runs.x.size, 16)
    for name, colors in runs.colors(ax, swept).items():
        each = np.repeat(colors, len(steps), axis=0)
        look: dict[str, Any] = {"linewidths": 0, "rasterized": True}
        ax.scatter(runs.x, runs.y[name], area, each, label=runs.legend_text(name), **look)
    if across not in system.states:
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    return runs.annotate(ax, markerscale=np.sqrt(16 / area))


def side_legend(ax: Axes, **look: Any) -> None:
    """Put the legend, if anything has a label, beside the axes, where it hides no data."""
    if count := len(ax.get_legend_handles_labels()[1]):
        columns = 1 + count // 16
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, ncols=columns, **look)


def note_thinning(ax: Axes, most: int, runs: int) -> None:
    """Say so if only `most` of the `runs` are drawn."""
    if most < runs:
        ax.set_title(f"{most:,} of {runs:,} runs", loc="right")


def _parts(system: Flow, name: str) -> list[str]:
    """Return the columns of an observable, such as p1 and p2 for "momenta", or else the name."""
    is_observable = name in system.observables and name not in system.states
    return system.labels(name) if is_observable else [name]


class _Runs:
    """The values of `x` and of each `y` as (runs, samples), for `most` evenly spaced runs."""

    def __init__(
        self, system: System, quantity: Callable[[str], Array], x: str, y: list[str], most: int
    ) -> None:
        if not y:
            raise InputError("y is empty. Name at least one quantity to draw.")
        values = np.atleast_2d(quantity(x))
        self._system, self._across, self._total = system, x, len(values)
        self._chosen = evenly(len(values), most)
        self.count = len(self._chosen)
        self.x = values[self._chosen]
        self.y = {name: np.atleast_2d(quantity(name))[self._chosen] for name in y}
        self._units = {unit_of(system, name) for name in y}

    def colors(self, ax: Axes, swept: Mapping[str, Array]) -> dict[str, Any]:
        """Return each quantity's colour in each run, and add a colour bar if they need one.

        Colour tells several quantities apart. For one, it shows a swept parameter or the run.
        """
        palette = ListedColormap(COLORS)
        if len(self.y) > 1:
            places = {name: np.full(self.count, i) for i, name in enumerate(self.y)}
        elif len(swept) == 1:
            ((parameter, values),) = swept.items()
            scale = ScalarMappable(Normalize(np.nanmin(values), np.nanmax(values)), SHADES)
            text = label(self._system, parameter)
            ax.figure.colorbar(scale, ax=ax, label=text, aspect=35, pad=0.02)
            return dict.fromkeys(self.y, scale.to_rgba(values[self._chosen]))
        else:
            # Start after what is there, so that two results in one pair of axes differ.
            drawn = len(ax.lines) + len(ax.collections)
            places = dict.fromkeys(self.y, drawn + np.arange(self.count))
        return {name: palette(place % palette.N) for name, place in places.items()}

    def legend_text(self, name: str) -> str:
        return symbol(name) if len(self._units) == 1 else label(self._system, name)

    def annotate(self, ax: Axes, **legend: Any) -> Axes:
        names = list(self.y)
        name_axis(ax.xaxis, self._system, self._across)
        if len(names) == 1:
            name_axis(ax.yaxis, self._system, names[0])
        else:
            unit = f" [{min(self._units)}]" if len(self._units) == 1 and all(self._units) else ""
            listed = ", ".join(map(symbol, names if len(names) < 5 else [names[0], "…", names[-1]]))
            ax.set_ylabel(listed + unit)
            side_legend(ax, **legend)
        note_thinning(ax, self.count, self._total)
        if not any(np.isfinite(self.x + values).any() for values in self.y.values()):
            say(ax, "No run got this far. The report says why.")
        return ax
