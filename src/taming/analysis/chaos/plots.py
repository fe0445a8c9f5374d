"""Pictures of bifurcation diagrams, flip times and stopped runs.

A function named plot_... draws into given axes, and one named draw_... writes a scene's figure.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from taming.plotting.panels import Ranges, dot_area, limit, say
from taming.plotting.style import COLORS, GREY, INK, figure, literal
from taming.support.arguments import Array
from taming.support.tables import Columns
from taming.systems.plots.labels import label, name_axis, name_input, symbol, unit_of
from taming.systems.system import System


def plot_orbit_diagram(
    ax: Axes, system: System, names: tuple[str, str], points: tuple[Array, Array]
) -> Axes:
    """Draw the `points` of attractors. `names` are those of the parameter and of the state."""
    area = dot_area(2.5 * np.size(points[1]), 4)
    ax.scatter(*points, area, INK, linewidths=0, alpha=0.6, rasterized=True)
    ax.margins(x=0, y=0.02)
    ax.set_xlabel(label(system, names[0]))
    name_axis(ax.yaxis, system, names[1])
    if not np.isfinite(points[1]).any():
        say(ax, "No run outlasts the transient.")
    return ax


def draw_orbit_diagram(
    path: Path,
    system: System,
    names: tuple[str, str],
    points: tuple[Array, Array],
    exponents: tuple[Array, Array],
    title: str,
    ranges: Ranges,
) -> None:
    """Draw `points` and `exponents` against the parameter. `names` are those of the axes."""
    layout = {"size": (7.2, 5.4), "sharex": True, "height_ratios": [3, 1]}
    with figure(path, 2, 1, **layout) as (fig, (diagram, below)):  # type: ignore[arg-type]
        plot_orbit_diagram(diagram, system, names, points).set_xlabel("")
        diagram.set_title(literal(title), loc="left")
        below.axhline(0, color=GREY, linewidth=0.6)
        below.plot(*exponents, ".", color=COLORS[0], markersize=1.2, rasterized=True)
        below.set(xlabel=label(system, names[0]), ylabel="$\\lambda_1$ per iterate")
        below.margins(x=0)
        limit(diagram, ranges, *names)
        limit(below, ranges, y="exponent")
        fig.align_ylabels()


def plot_flips(
    ax: Axes, system: System, inputs: Mapping[str, Array], times: Array, ends: Array, span: float
) -> Axes:
    """Draw the flip `times` over two `inputs` or against one, or else how many have not flipped.

    `ends` is the time at which each run ended, and `span` that at which a run without a flip did.
    """
    if len(inputs) == 2:
        (across, column), (up, row) = (np.unique(x, return_inverse=True) for x in inputs.values())
        cells = np.unique(row * len(across) + column)
        if min(len(across), len(up)) > 1 and len(cells) == len(times) == len(across) * len(up):
            grid = np.empty((len(up), len(across)))
            grid[row, column] = times
            edges = dict(zip(inputs, map(_edges, (across, up)), strict=True))
            return _plot_flip_map(ax, system, edges, grid, span)
        look: dict[str, Any] = _flip_colors(times, span) | {"linewidths": 0, "rasterized": True}
        x, y = inputs.values()
        dots = ax.scatter(x, y, dot_area(len(times), 16), times, **look)
        return _label_flip_map(ax, system, list(inputs), dots, span)
    if len(inputs) == 1:
        ((name, values),) = inputs.items()
        ax.plot(values, times, ".", color=COLORS[0], markersize=dot_area(len(times), 25) ** 0.5)
        ax.plot(values, np.where(ends == span, span, np.nan), "|", color=GREY, label="no flip")
        ax.set_ylabel(f"time to the first flip{_seconds(system)}")
        name_input(ax.xaxis, system, name)
        ax.legend(loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0, frameon=False)
        return ax
    _plot_survival(ax, ends, ~np.isnan(times), np.ones(len(times)), span)
    ax.set(xlabel=f"$t${_seconds(system)}", ylabel="share of runs that have not flipped")
    return ax


def draw_flip_map(
    path: Path,
    system: System,
    edges: Mapping[str, Array],
    times: Array,
    duration: float,
    title: str,
    ranges: Ranges,
) -> None:
    """Draw `times`, a row for each y. `edges` holds those of the cells along x, then along y."""
    with figure(path, size=(6.6, 5.6)) as (_, ax):
        _plot_flip_map(ax, system, edges, times, duration)
        ax.set_box_aspect(1)
        ax.set_title(literal(title), loc="left")
        limit(ax, ranges, *edges)


def _plot_flip_map(
    ax: Axes, system: System, edges: Mapping[str, Array], times: Array, duration: float
) -> Axes:
    (x, y), look = edges.values(), _flip_colors(times, duration)
    image: Any
    if all(np.allclose(np.diff(e), e[1] - e[0], atol=0) for e in (x, y)):
        extent = (x[0], x[-1], y[0], y[-1])
        image = ax.imshow(times, extent=extent, origin="lower", aspect="auto", **look)
    else:
        image = ax.pcolormesh(x, y, times, rasterized=True, **look)
    return _label_flip_map(ax, system, list(edges), image, duration)


def _edges(centres: Array) -> Array:
    middles = (centres[1:] + centres[:-1]) / 2
    return np.array([2 * centres[0] - middles[0], *middles, 2 * centres[-1] - middles[-1]])


def _flip_colors(times: Array, duration: float) -> dict[str, Any]:
    flipped, longest = times[times > 0], duration or 1.0
    quickest = min(np.quantile(flipped, 0.02) if flipped.size else longest, longest / 2)
    shades = colormaps["magma"].with_extremes(bad="white")
    return {"cmap": shades, "norm": LogNorm(quickest, longest)}


def _label_flip_map(
    ax: Axes, system: System, names: Sequence[str], colored: Any, duration: float
) -> Axes:
    ax.spines[:].set_visible(True)
    limit_text = f"{duration:g} {unit_of(system, 't')}".strip()
    text = f"time to the first flip{_seconds(system)}; white: none in {limit_text}"
    bar = ax.figure.colorbar(colored, ax=ax, label=text, aspect=35, pad=0.02, extend="min").ax.yaxis
    bar.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
    bar.set_major_formatter(StrMethodFormatter("{x:g}"))
    for axis, name in zip((ax.xaxis, ax.yaxis), names, strict=True):
        name_input(axis, system, name)
    return ax


def _seconds(system: System) -> str:
    return " [s]" if unit_of(system, "t") else ""


def _plot_survival(ax: Axes, t: Array, ended: Any, weights: Array, duration: float) -> None:
    """Draw the share of the weight that is still running, where the runs `ended` stop at `t`."""
    order = np.argsort(t[ended])
    left = 1 - np.cumsum([0, *weights[ended][order]]) / (weights.sum() or 1)
    ax.step([0, *t[ended][order], duration], [*left, left[-1]], where="post", color=INK)
    ax.set(xlim=(0, duration or 1), ylim=(0, 1.02))


def draw_survival(
    path: Path, system: System, runs: Columns, duration: float, title: str, ranges: Ranges
) -> None:
    """Draw runs from their reason, stop_time, energy, energy_error, steps, and any weight."""
    t, reasons = runs["stop_time"], [reason for reason, _ in Counter(runs["reason"]).most_common()]
    varied = np.isfinite(runs["energy"]).any() and np.nanstd(runs["energy"]) > 1e-9
    weights, stop_time = runs.get("weight", np.ones(len(t))), f"stop time{_seconds(system)}"
    joules = " [J]" if unit_of(system, "energy") else ""
    has_energy = np.isfinite(runs["energy"]).any()
    with figure(path, 1, 3, size=(10.5, 3.6)) as (fig, (survival, spread, cost)):
        _plot_survival(survival, t, runs["reason"] != "completed", weights, duration)
        share = "weighted share" if "weight" in runs else "share"
        survival.set(xlabel=label(system, "t"), ylabel=f"{share} still running")
        colors = cycle(COLORS)
        for reason in reasons:
            rows = runs["reason"] == reason
            color = GREY if reason == "completed" else next(colors)
            name = re.sub(r"^\S+(?= flipped$)", lambda m: symbol(m[0]), literal(reason))
            look = {"s": 1.0, "color": color, "linewidths": 0, "rasterized": True}
            x = runs["energy"] if varied else np.arange(len(t))
            part = weights[rows].sum() / (weights.sum() or 1)
            spread.scatter(x[rows], t[rows], label=f"{name} ({100 * part:.3g}%)", **look)
            cost.scatter(
                runs["steps"][rows], (runs["energy_error"] if has_energy else t)[rows], **look
            )
        spread.set(xlabel=f"energy{joules}" if varied else "run", ylabel=stop_time)
        cost.set(xlabel="steps", ylabel=f"energy error{joules}" if has_energy else stop_time)
        if (runs["energy_error"] > 0).any():
            spread.set_yscale("log")
            cost.set(xscale="log", yscale="log")
            if runs["steps"].max() > 3 * runs["steps"].min():  # Else no decade may be in view.
                cost.xaxis.set(
                    major_locator=LogLocator(subs=(1, 3)), minor_formatter=NullFormatter()
                )
                cost.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        limit(survival, ranges, "t")
        limit(spread, ranges, "energy" if varied else "run", "t")
        limit(cost, ranges, "steps", "energy_error" if has_energy else "t")
        fig.legend(loc="outside lower center", ncols=min(len(reasons), 4), markerscale=5)
        if title:
            fig.suptitle(literal(title))
