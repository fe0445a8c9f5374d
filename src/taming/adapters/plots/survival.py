"""An ensemble whose runs stop early: how many survive, and how long and how well each ran."""

import re
from collections import Counter
from itertools import cycle
from pathlib import Path

import numpy as np

from taming.adapters.plots.labels import symbol
from taming.adapters.plots.style import COLORS, GREY, INK, figure, literal
from taming.model.study import Columns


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
