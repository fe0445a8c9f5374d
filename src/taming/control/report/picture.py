"""The plots of some runs as one picture."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.lines import Line2D

from taming.control.loop.record import RunRecord
from taming.control.report import charts
from taming.plotting.palette import GREY, INK
from taming.plotting.style import figure, literal

MAX_JOINTS = 12
_STYLES: dict[str, dict[str, Any]] = {
    "solid": {"linewidth": 1.1},
    "measured": {"linewidth": 4, "alpha": 0.25, "solid_capstyle": "butt"},
    "goal": {"linewidth": 0.8, "linestyle": (0, (5, 4))},
    "limit": {"linewidth": 0.9, "linestyle": ":"},
}


def write_picture(path: Path, runs: Sequence[RunRecord], title: str) -> None:
    """Draw a row for each joint; of a larger robot, for the twelve with the largest errors."""
    names, errors = (
        runs[0].robot.space.velocity_names,
        np.max([run.figures.error for run in runs], axis=0),
    )
    shown = sorted(np.argsort(-errors)[:MAX_JOINTS])
    if len(shown) < len(names):
        title += f" (the {len(shown)} joints with the largest errors)"
    contact = charts.contact_rows(runs)[:1]
    count = len(shown) + len(contact)
    size = (11.0, 1.3 + 1.45 * count)
    with figure(None, count, 3, size=size, sharex=True, squeeze=False) as (fig, axes):
        styles = set[str]()
        for i, row in zip(shown, axes, strict=False):
            name, panels, held = charts.joint_row(runs, i)
            for ax in row[len(panels) :]:
                ax.text(0.5, 0.5, "passive", transform=ax.transAxes, ha="center", color=GREY)
                ax.set_yticks([])
            for panel, ax in zip(panels, row, strict=False):
                draw_panel(ax, panel, runs)
                styles |= {curve.style for curve in panel.curves}
                styles |= {"limit"} if panel.limits else set()
            row[0].set_title(literal(name), loc="left", fontweight="bold", fontsize=10)
            row[1].set_title(held, loc="left", fontsize=10)
        bottom = list(axes[-1])
        for name, (panel,), _ in contact:
            for ax in bottom:
                ax.remove()
            bottom = [fig.add_subplot(axes[0, 0].get_gridspec()[-1, :], sharex=axes[0, 0])]
            draw_panel(bottom[0], panel, runs)
            bottom[0].set_title(name, loc="left", fontweight="bold", fontsize=10)
            for ax in axes[-2]:
                ax.tick_params(labelbottom=True)
        for ax in bottom:
            ax.set(xlabel="t [s]", xlim=(0, max(run.t[-1] for run in runs) or 1))
        fig.suptitle(literal(title))
        fig.legend(*_legend(runs, styles), loc="outside lower center", ncols=4)
        fig.align_ylabels()
        fig.savefig(path, dpi=130)


def draw_panel(ax: Any, panel: charts.Panel, runs: Sequence[RunRecord]) -> None:
    """Draw a chart. Of the goals, only the longest run's is drawn."""
    goals = [curve for curve in panel.curves if curve.style == "goal"]
    longest = sorted(goals, key=lambda curve: runs[curve.run].t[-1])[-1:]
    logarithmic = panel.kind == "error" and charts.errors_differ_widely(runs)
    for run, y, style in [*(x for x in panel.curves if x.style != "goal"), *longest]:
        y, color = np.abs(y) if logarithmic else y, INK if style == "goal" else charts.color(run)
        rows = charts.extreme_rows(y)
        ax.plot(runs[run].t[rows], y[rows], color=color, **_STYLES[style])
    for limit in panel.limits:
        ax.axhline(limit, color=INK, **_STYLES["limit"])
    if panel.ceiling:
        peak = max(curve.y.max() for curve in panel.curves)
        ax.set_title(f"peaks cut off, up to {peak:,.5g} {panel.unit}", loc="right", fontsize=9)
    if logarithmic:
        peaks = [np.abs(curve.y).max() or panel.finest for curve in panel.curves]
        ax.set(ylim=(min(peaks) / 100, 1.6 * max(peaks)), yscale="log")
        ax.set_ylabel(f"abs. {panel.title}")
    else:
        ax.set(ylabel=panel.title, ylim=panel.bounds())
        ax.ticklabel_format(axis="y", useOffset=False)
    ax.grid(True)


def _legend(runs: Sequence[RunRecord], styles: set[str]) -> tuple[list[Line2D], list[str]]:
    keys = [(label, charts.color(k), "solid") for k, label in enumerate(charts.labels(runs))]
    others = {"goal": "goal", "measured": "measured torque", "limit": "torque limit"}
    keys += [(label, INK, style) for style, label in others.items() if style in styles]
    lines = [Line2D([], [], color=color, **_STYLES[style]) for _, color, style in keys]
    return lines, [literal(key[0]) for key in keys]
