"""The runner's orbit diagram, with its continued orbits over it and its exponent below."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from taming.adapters.plots import slip_parts as parts
from taming.adapters.plots.slip_parts import LABELS, LINES, padded, shown, where
from taming.adapters.plots.style import GREY, INK, figure
from taming.model.study import Tables

_LONGEST_DRAWN = 8  # Longer periods would hide the diagram.


def draw_cascade(path: Path, data: Tables, varied: str, title: str) -> None:
    values, doublings = shown(data["runs"], varied), shown(data["doublings"], varied)
    layout: dict[str, Any] = {"sharex": True, "height_ratios": [3, 1]}
    with figure(path, 2, size=(7.4, 6.2), **layout) as (fig, (top, bottom)):
        _orbits(top, data, values, varied)
        _exponent(bottom, values, data["runs"]["exponent_1"])
        bottom.set(xlabel=LABELS[varied], xlim=(values[0], values[-1]))
        labelled = -np.inf
        for period, value in zip(data["doublings"]["period"], doublings, strict=True):
            if values[0] < value < values[-1] and abs(value - labelled) > 0.06 * np.ptp(values):
                for ax in top, bottom:
                    ax.axvline(value, color=GREY, lw=0.6, ls=":", zorder=0)
                text, place = f"${period} \\to {2 * period}$", top.get_xaxis_transform()
                top.text(value, 1, text, transform=place, ha="center", va="bottom", size=9)
                labelled = value
        for ax in top, bottom:
            ax.ticklabel_format(useOffset=bool(np.ptp(values) < 1e-6 * values[-1]))
        fig.suptitle(title)


def _orbits(ax: Axes, data: Tables, values: Any, varied: str) -> None:
    heights, branches = data["apexes"]["apex_height"], data["branches"]
    dots: dict[str, Any] = {"marker": ".", "ls": "", "color": INK, "markeredgewidth": 0}
    ax.plot(values[data["apexes"]["run"]], heights, ms=1.1, alpha=0.55, rasterized=True, **dots)
    drawn = where(branches, branches["period"] <= _LONGEST_DRAWN)
    parts.draw_branches(ax, drawn, varied, "apex_height", width=0.9)
    x = shown(drawn, varied)
    doubled = drawn["apex_height"][(values[0] <= x) & (x <= values[-1]) & (drawn["period"] > 1)]
    if len(heights) or len(doubled):
        ax.set_ylim(padded(np.append(heights, doubled)))
    if not len(heights):
        parts.say(ax, "no start keeps running")
    handles = [
        Line2D([], [], ms=5, label="where a run settles", **dots),
        Line2D([], [], lw=0.9, label="stable orbit", **LINES[True]),
        Line2D([], [], lw=0.9, label="unstable orbit", **LINES[False]),
    ]
    ax.legend(handles=handles, loc="upper left", frameon=True, edgecolor="none", framealpha=1)
    ax.set_ylabel(LABELS["apex_height"])


def _exponent(ax: Axes, values: Any, exponents: Any) -> None:
    ax.axhline(0, color=GREY, lw=0.6)
    ax.plot(values, exponents, color=INK, lw=0.7)
    ax.fill_between(values, np.fmax(exponents, 0), color=parts.UNSTABLE, alpha=0.35, lw=0)
    top = max(0.3, 1.2 * np.fmax.reduce(exponents, initial=0))
    ax.set(ylabel="Lyapunov exponent\nper step", ylim=(-max(1, top), top))
