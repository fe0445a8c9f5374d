"""Pictures of continued orbits, of their stable region, and of a period-doubling cascade."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from taming.analysis.orbits.diagrams import LINES, MARKS, stretches
from taming.analysis.orbits.stability import verdict
from taming.plotting.captions import Captions
from taming.plotting.panels import groups, heading, padded, say, where
from taming.plotting.style import GREY, INK, STABLE, UNSTABLE, figure
from taming.support.tables import Columns, Tables

_CURVES = {kind: MARKS[kind]["color"] for kind in ("fold", "doubling")}
_MARKS = {kind: MARKS[kind] for kind in _CURVES} | {"branch ends": {"marker": "x", "color": INK}}
_RARE_MARKS = {kind: MARKS[kind] for kind in ("branch point", "torus")}  # Listed if they occur.
_REGION: dict[str, Any] = {"color": STABLE, "alpha": 0.3, "linewidth": 0}

_LONGEST_DRAWN = 8  # Longer periods would hide the diagram.


def _branches(
    ax: Axes, branches: Columns, x: str, y: str, words: Captions, width: float = 1.4
) -> None:
    """Draw stable orbits solid and unstable ones dashed. The two meet in the bifurcations."""
    for line in groups(branches, "branch", "point"):
        stability = verdict(abs(line["multiplier"])[:, None] - 1, 1e-6)
        for word, rows in stretches(stability):
            style: dict[str, Any] = LINES[word] | {"linewidth": width, "label": word}
            ax.plot(words.column(line, x)[rows], line[y][rows], **style)


def draw_continuation(
    path: Path, data: Tables, varied: Sequence[str], state: str, words: Captions, title: str
) -> None:
    """Draw `state` along each of one or two `varied` parameters, and the multipliers.

    Two parameters add a close view of the stable orbits, and the plane in which they are stable.
    """
    runs = [
        {name: where(table, table["run"] == run) for name, table in data.items()}
        for run in range(len(varied))
    ]
    shape, size = ((3, 2), (7.4, 8.6)) if len(varied) == 2 else ((1, 2), (7.4, 3.6))
    with figure(path, *shape, size=size) as (fig, axes):
        orbits = f"{words.orbit.capitalize()}s"
        if len(varied) == 1:
            _diagram(axes[0], runs[0], varied[0], state, words, close=False)
            heading(axes[0], 0, orbits)
            _multipliers(axes[1], runs[0], varied[0], words)
            heading(axes[1], 1, "Multipliers")
        else:
            held = [words.setting(name, data["runs"][name][0]) for name in reversed(varied)]
            for run, x in enumerate(varied):
                for row, text in enumerate([f"{orbits} at {held[run]}", "Around the stable ones"]):
                    _diagram(axes[row, run], runs[run], x, state, words, close=bool(row))
                    heading(axes[row, run], 2 * row + run, text)
            _multipliers(axes[2, 0], runs[0], varied[0], words)
            heading(axes[2, 0], 4, f"Multipliers at {held[0]}")
            _plane(axes[2, 1], data, varied[1], varied[0], words)
            heading(axes[2, 1], 5, f"Where a {words.orbit} is stable")
        rare = {k: mark for k, mark in _RARE_MARKS.items() if k in data["bifurcations"]["kind"]}
        drawn = {"stable", "unstable", *(x.get_label() for ax in fig.axes for x in ax.lines)}
        handles = [
            *(
                Line2D([], [], label=word, **style)
                for word, style in LINES.items()
                if word in drawn
            ),
            *(Line2D([], [], ls="", ms=5, label=k, **mark) for k, mark in (_MARKS | rare).items()),
        ]
        fig.legend(handles=handles, loc="outside lower center", ncols=len(handles))
        fig.suptitle(title)


def _diagram(ax: Axes, data: Tables, x: str, y: str, words: Captions, close: bool) -> None:
    branches, points, ends = data["branches"], data["bifurcations"], data["ends"]
    ax.set(xlabel=words.labels[x], ylabel=words.labels.get(y, "multiplier $μ$"))
    _branches(ax, branches, x, y, words)
    marked = {kind: where(points, points["kind"] == kind) for kind in (*_CURVES, *_RARE_MARKS)}
    marked["branch ends"] = where(ends, ends["reason"] != "end of the range")
    for kind, rows in marked.items():
        if y in rows:  # An end has no multiplier.
            ax.plot(
                words.column(rows, x),
                rows[y],
                ls="",
                ms=5,
                zorder=4,
                **(_MARKS | _RARE_MARKS)[kind],
            )
    stable = where(branches, abs(branches["multiplier"]) < 1 + 1e-6)
    if not len(branches["run"]):
        say(ax, f"no {words.orbit}")
    elif close and len(stable["run"]):
        ax.set(xlim=padded(words.column(stable, x), 0.2), ylim=_around(stable[y]))
    elif y in words.ranges:  # A branch that runs off to infinity would flatten all the others.
        (low, high), (bottom, top) = words.ranges[y], ax.get_ylim()
        ax.set_ylim(max(bottom, 2 * low - high), min(top, 2 * high - low))


def _around(values: Any) -> tuple[float, float]:
    low, high = padded(values, 0.15)
    return low, high + 0.8 * (high - low)


def _multipliers(ax: Axes, data: Tables, x: str, words: Captions) -> None:
    ax.axhspan(-1, 1, color=GREY, alpha=0.12, linewidth=0)
    _diagram(ax, data, x, "multiplier", words, close=True)
    ax.set_ylim(0 if "multiplier" in words.labels else -2.5, 2.5)  # A modulus has its own label.


def _plane(ax: Axes, data: Tables, x: str, y: str, words: Captions) -> None:
    ax.set(xlabel=words.labels[x], ylabel=words.labels[y])
    for band in groups(data["region"], "band"):
        low, high = words.shown(y, band[f"{y}_low"]), words.shown(y, band[f"{y}_high"])
        ax.fill_between(words.column(band, x), low, high, **_REGION)
    for curve in groups(data["curves"], "curve"):
        ax.plot(
            words.column(curve, x), words.column(curve, y), color=_CURVES[curve["kind"][0]], lw=1
        )
    if not len(data["curves"]["run"]) + len(data["region"]["run"]):
        return say(ax, f"no stable {words.orbit}")
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
    ax.axvline(words.column(data["runs"], x)[0], color=GREY, lw=0.6, ls=":")
    ax.axhline(words.column(data["runs"], y)[0], color=GREY, lw=0.6, ls=":")
    lines = [Line2D([], [], color=color, lw=1, label=kind) for kind, color in _CURVES.items()]
    ax.legend(
        handles=[*lines, Patch(label="stable", **_REGION)],
        loc="lower left",
        frameon=True,
        edgecolor="none",
    )


def draw_cascade(
    path: Path, data: Tables, varied: str, state: str, words: Captions, title: str
) -> None:
    """Draw the orbit diagram of `state` with the continued orbits, over the Lyapunov exponent."""
    values, doublings = words.column(data["runs"], varied), words.column(data["doublings"], varied)
    layout: dict[str, Any] = {"sharex": True, "height_ratios": [3, 1]}
    with figure(path, 2, size=(7.4, 6.2), **layout) as (fig, (top, bottom)):
        _orbits(top, data, values, varied, state, words)
        _exponent(bottom, values, data["runs"]["exponent_1"])
        bottom.set(xlabel=words.labels[varied], xlim=(values[0], values[-1]))
        labelled = -np.inf
        for period, value in zip(data["doublings"]["period"], doublings, strict=True):
            if values[0] < value < values[-1] and abs(value - labelled) > 0.06 * np.ptp(values):
                for ax in top, bottom:
                    ax.axvline(value, color=GREY, lw=0.6, ls=":", zorder=0)
                text, place = f"${period} \\to {2 * period}$", top.get_xaxis_transform()
                top.text(value, 1, text, transform=place, ha="center", va="bottom", size=9)
                labelled = value
        for ax in top, bottom:
            ax.ticklabel_format(useOffset=bool(np.ptp(values) < 1e-6 * abs(values[-1])))
        fig.suptitle(title)


def _orbits(ax: Axes, data: Tables, values: Any, varied: str, state: str, words: Captions) -> None:
    settled, branches = data["points"][state], data["branches"]
    dots: dict[str, Any] = {"marker": ".", "ls": "", "color": INK, "markeredgewidth": 0}
    size = 1.1 if len(values) >= 300 else 3.0
    ax.plot(values[data["points"]["run"]], settled, ms=size, alpha=0.55, rasterized=True, **dots)
    drawn = where(branches, branches["period"] <= _LONGEST_DRAWN)
    _branches(ax, drawn, varied, state, words, width=0.9)
    x = words.column(drawn, varied)
    doubled = drawn[state][(values[0] <= x) & (x <= values[-1]) & (drawn["period"] > 1)]
    if len(settled) or len(doubled):
        ax.set_ylim(padded(np.append(settled, doubled)))
    if not len(settled):
        say(ax, "no start keeps running")
    handles = [
        Line2D([], [], ms=5, label="where a run settles", **dots),
        Line2D([], [], lw=0.9, label="stable orbit", **LINES["stable"]),
        Line2D([], [], lw=0.9, label="unstable orbit", **LINES["unstable"]),
    ]
    ax.legend(handles=handles, loc="upper left", frameon=True, edgecolor="none", framealpha=1)
    ax.set_ylabel(words.labels[state])


def _exponent(ax: Axes, values: Any, exponents: Any) -> None:
    ax.axhline(0, color=GREY, lw=0.6)
    ax.plot(values, exponents, color=INK, lw=0.7)
    ax.fill_between(values, np.fmax(exponents, 0), color=UNSTABLE, alpha=0.35, lw=0)
    top = max(0.3, 1.2 * np.fmax.reduce(exponents, initial=0))
    ax.set(ylabel="Lyapunov exponent\nper step", ylim=(-max(1, top), top))
