"""Pictures of Lyapunov exponents, bifurcation diagrams, flip times and stopped runs."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import LogNorm
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from taming.plotting.style import COLORS, GREY, INK, figure, literal
from taming.support.arguments import Array
from taming.support.tables import Columns
from taming.systems.plots.labels import label, mark_right_angles, setting, symbol, unit_of
from taming.systems.system import Map, System


def draw_convergence(
    path: Path, system: System, runs: Sequence[tuple[Mapping[str, float], Array, Array]], title: str
) -> None:
    """Draw a panel for each run: what sets its start apart, its times, and its estimates."""
    cols, rows = min(len(runs), 3), (len(runs) + 2) // 3
    size, unit = (1.2 + 3.1 * cols, 0.6 + 2.9 * rows), " [1/s]" if unit_of(system, "t") else ""
    with figure(path, rows, cols, size=size, squeeze=False) as (fig, axes):
        for number, (ax, (start, t, history)) in enumerate(zip(axes.flat, runs, strict=False)):
            ax.axhline(0, color=GREY, linewidth=0.5)
            for i, estimates in enumerate(history.T if len(t) else []):
                final = f"$\\lambda_{{{i + 1}}}$ = {estimates[-1]:.4f}".replace("-", "−")
                ax.semilogx(t, estimates, color=COLORS[i % len(COLORS)], linewidth=1, label=final)
            if len(t):
                ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.22), ncols=2, handlelength=1)
            given = ", ".join(setting(system, *pair) for pair in [*start.items()][:3])
            ax.set_title(given or f"run {number}")
            ax.set_xlabel("steps" if isinstance(system, Map) else label(system, "t"))
            ax.margins(x=0)
        for ax in axes[:, 0]:
            ax.set_ylabel(f"estimate of $\\lambda${unit}")
        for ax in np.ravel(axes)[len(runs) :]:
            ax.remove()
        if title:
            fig.suptitle(literal(title))


def draw_orbit_diagram(
    path: Path,
    system: System,
    names: tuple[str, str],
    points: tuple[Array, Array],
    exponents: tuple[Array, Array],
    title: str,
) -> None:
    """Draw `points` and `exponents` against the parameter. `names` are those of the axes."""
    layout = {"size": (7.2, 5.4), "sharex": True, "height_ratios": [3, 1]}
    with figure(path, 2, 1, **layout) as (fig, (diagram, below)):  # type: ignore[arg-type]
        area = float(np.clip(2e4 / max(len(points[0]), 1), 0.3, 4))
        diagram.scatter(*points, area, INK, linewidths=0, alpha=0.6, rasterized=True)
        diagram.set_ylabel(label(system, names[1]))
        diagram.set_title(literal(title), loc="left")
        diagram.margins(x=0, y=0.02)
        below.axhline(0, color=GREY, linewidth=0.6)
        below.plot(*exponents, ".", color=COLORS[0], markersize=1.2, rasterized=True)
        below.set(xlabel=label(system, names[0]), ylabel="$\\lambda_1$ per iterate")
        below.margins(x=0)
        fig.align_ylabels()


def draw_flip_map(
    path: Path,
    system: System,
    axes: Sequence[tuple[str, float, float]],
    times: Array,
    duration: float,
    title: str,
) -> None:
    """Draw `times`, a row for each y. `axes` holds the name and the range of x, then of y."""
    flipped = times[times > 0]
    quickest = min(np.quantile(flipped, 0.02) if flipped.size else duration, duration / 2)
    with figure(path, size=(6.6, 5.6)) as (fig, ax):
        image = ax.imshow(
            times,
            colormaps["magma"].with_extremes(bad="white"),
            LogNorm(quickest, duration),
            extent=[*axes[0][1:], *axes[1][1:]],
            origin="lower",
            aspect="auto",
        )
        ax.set_box_aspect(1)
        ax.spines[:].set_visible(True)
        text = f"time to the first flip [s]; white: none in {duration:g} s"
        bar = fig.colorbar(image, label=text, aspect=35, pad=0.02, extend="min").ax.yaxis
        bar.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
        bar.set_major_formatter(StrMethodFormatter("{x:g}"))
        for axis, (name, _, _) in zip((ax.xaxis, ax.yaxis), axes, strict=True):
            axis.set_label_text(f"{label(system, name)} at the start")
            if name in system.angles:
                mark_right_angles(axis)
        ax.set_title(literal(title), loc="left")


def draw_survival(path: Path, runs: Columns, duration: float, title: str) -> None:
    """Draw runs from their columns reason, stop_time, energy, energy_error and steps."""
    t, reasons = runs["stop_time"], [reason for reason, _ in Counter(runs["reason"]).most_common()]
    varied = np.isfinite(runs["energy"]).any() and np.nanstd(runs["energy"]) > 1e-9
    with figure(path, 1, 3, size=(10.5, 3.6)) as (fig, (survival, spread, cost)):
        ends = np.sort(t[runs["reason"] != "completed"])
        left = 1 - np.arange(len(ends) + 1) / len(t)
        survival.step([0, *ends, duration], [*left, left[-1]], where="post", color=INK)
        survival.set(xlabel="$t$ [s]", ylabel="share still running", xlim=(0, duration))
        survival.set_ylim(0, 1.02)
        colors = cycle(COLORS)
        for reason in reasons:
            rows = runs["reason"] == reason
            color = GREY if reason == "completed" else next(colors)
            name = re.sub(r"^\S+(?= flipped$)", lambda m: symbol(m[0]), literal(reason))
            look = {"s": 1.0, "color": color, "linewidths": 0, "rasterized": True}
            x = runs["energy"] if varied else np.arange(len(t))
            spread.scatter(x[rows], t[rows], label=f"{name} ({rows.mean():.1%})", **look)
            cost.scatter(runs["steps"][rows], runs["energy_error"][rows], **look)
        spread.set(xlabel="energy [J]" if varied else "run", ylabel="stop time [s]")
        cost.set(xlabel="steps", ylabel="energy error [J]")
        if (runs["energy_error"] > 0).any():
            spread.set_yscale("log")
            cost.set(xscale="log", yscale="log")
        fig.legend(loc="outside lower center", ncols=min(len(reasons), 4), markerscale=5)
        if title:
            fig.suptitle(literal(title))
