"""The runner's gaits over angle and energy, and the region in which one is stable."""

from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from taming.adapters.plots import slip_parts as parts
from taming.adapters.plots.slip_parts import LABELS, LINES, STABLE, groups, padded, shown, where
from taming.adapters.plots.style import COLORS, GREY, INK, figure
from taming.model.study import Tables

_CURVES = {"fold": INK, "doubling": COLORS[2]}
_MARKS: dict[str, dict[str, Any]] = {
    "fold": {"marker": "o", "color": _CURVES["fold"], "markerfacecolor": "white"},
    "doubling": {"marker": "D", "color": _CURVES["doubling"], "markerfacecolor": "white"},
    "branch ends": {"marker": "x", "color": INK},
}
_REGION: dict[str, Any] = {"color": STABLE, "alpha": 0.3, "linewidth": 0}


def draw_gaits(path: Path, data: Tables, title: str) -> None:
    energy, angle = data["runs"]["energy"][0], shown(data["runs"], "angle")[0]
    with figure(path, 3, 2, size=(7.4, 8.6)) as (fig, axes):
        for run, (x, fixed) in enumerate([("angle", f"{energy:g} J"), ("energy", f"{angle:g}°")]):
            own = {name: where(table, table["run"] == run) for name, table in data.items()}
            for row, text in enumerate([f"Gaits at {fixed}", "Around the stable ones"]):
                _diagram(axes[row, run], own, x, "apex_height", close=bool(row))
                parts.heading(axes[row, run], 2 * row + run, text)
            if x == "angle":
                _multipliers(axes[2, 0], own)
                parts.heading(axes[2, 0], 4, f"Multipliers at {fixed}")
        _plane(axes[2, 1], data, energy, angle)
        parts.heading(axes[2, 1], 5, "Where a gait is stable")
        handles = [
            Line2D([], [], label="stable", **LINES[True]),
            Line2D([], [], label="unstable", **LINES[False]),
            *(Line2D([], [], ls="", ms=5, label=kind, **mark) for kind, mark in _MARKS.items()),
        ]
        fig.legend(handles=handles, loc="outside lower center", ncols=len(handles))
        fig.suptitle(title)


def _diagram(ax: Axes, data: Tables, x: str, y: str, close: bool) -> None:
    branches, points, ends = data["branches"], data["bifurcations"], data["ends"]
    ax.set(xlabel=LABELS[x], ylabel=LABELS[y])
    parts.draw_branches(ax, branches, x, y)
    marked = {kind: where(points, points["kind"] == kind) for kind in _CURVES}
    marked["branch ends"] = where(ends, ends["reason"] != "end of the range")
    for kind, rows in marked.items():
        if y in rows:  # An end has no multiplier.
            ax.plot(shown(rows, x), rows[y], ls="", ms=5, zorder=4, **_MARKS[kind])
    stable = where(branches, abs(branches["multiplier"]) < 1 + 1e-6)
    if not len(branches["run"]):
        parts.say(ax, "no gait")
    elif close and len(stable["run"]):
        ax.set(xlim=padded(shown(stable, x), 0.2), ylim=_around(stable[y]))


def _around(values: Any) -> tuple[float, float]:
    low, high = padded(values, 0.15)
    return low, high + 0.8 * (high - low)


def _multipliers(ax: Axes, data: Tables) -> None:
    ax.axhspan(-1, 1, color=GREY, alpha=0.12, linewidth=0)
    _diagram(ax, data, "angle", "multiplier", close=True)
    ax.set_ylim(-2.5, 2.5)


def _plane(ax: Axes, data: Tables, energy: float, angle: float) -> None:
    ax.set(xlabel=LABELS["energy"], ylabel=LABELS["angle"])
    for band in groups(data["region"], "band"):
        low, high = shown(band, "angle_low"), shown(band, "angle_high")
        ax.fill_between(band["energy"], low, high, **_REGION)
    for curve in groups(data["curves"], "curve"):
        ax.plot(curve["energy"], shown(curve, "angle"), color=_CURVES[curve["kind"][0]], lw=1)
    if not len(data["curves"]["run"]) + len(data["region"]["run"]):
        return parts.say(ax, "no stable gait")
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
    ax.axvline(energy, color=GREY, lw=0.6, ls=":")
    ax.axhline(angle, color=GREY, lw=0.6, ls=":")
    lines = [Line2D([], [], color=color, lw=1, label=kind) for kind, color in _CURVES.items()]
    ax.legend(
        handles=[*lines, Patch(label="stable", **_REGION)],
        loc="lower left",
        frameon=True,
        edgecolor="none",
    )
