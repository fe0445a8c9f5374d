"""A bifurcation diagram, with the largest Lyapunov exponent below it."""

from pathlib import Path

import numpy as np

from taming.adapters.plots.labels import label
from taming.adapters.plots.style import COLORS, GREY, INK, figure, literal
from taming.compiler.arguments import Array
from taming.systems.system import System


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
