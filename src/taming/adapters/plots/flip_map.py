"""The time to the first flip, over a plane of starts."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import LogNorm
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from taming.adapters.plots.labels import label, mark_right_angles
from taming.adapters.plots.style import figure, literal
from taming.compiler.arguments import Array
from taming.systems.system import System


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
