"""Estimates of Lyapunov exponents, as they settle with time."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from taming.adapters.plots.labels import label, setting, unit_of
from taming.adapters.plots.style import COLORS, GREY, figure, literal
from taming.compiler.arguments import Array
from taming.systems.system import Map, System


def draw_convergence(
    path: Path, system: System, runs: Sequence[tuple[Mapping[str, float], Array, Array]], title: str
) -> None:
    """Draw a panel for each run: what sets its start apart, its times, and its estimates."""
    cols, rows = min(len(runs), 3), (len(runs) + 2) // 3
    size, unit = (1.2 + 3.1 * cols, 0.6 + 2.9 * rows), " [1/s]" * bool(unit_of(system, "t"))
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
