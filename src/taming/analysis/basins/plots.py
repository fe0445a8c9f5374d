"""Pictures of a basin of attraction with its zooms, and of the fit of the uncertainty exponent."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.image import AxesImage
from matplotlib.patches import Patch, Rectangle

from taming.analysis.basins.grid import Labels
from taming.analysis.basins.uncertainty import Uncertainty
from taming.plotting.captions import Captions
from taming.plotting.panels import heading, say
from taming.plotting.style import GREY, INK, STABLE, figure
from taming.support.arguments import Array

_SURVIVES = "#0b3c66"
_FATES = ("#56b4e9", "#009e73", "#cc79a7", "#999999", "#7a5195", "#b8e186")


class BasinView(NamedTuple):
    """One panel: `box` is the range of x and then that of y, and the grids have a row for each y.

    Attributes:
        survived: The number of steps survived. It is NaN where no step can be taken.
        fates: The number of the attractor reached, if attractors are told apart.
    """

    box: Array
    survived: Array
    fates: Labels | None = None


def draw_basins(
    path: Path,
    views: Sequence[BasinView],
    names: tuple[str, str],
    steps: int,
    attractors: Sequence[str],
    words: Captions,
    title: str,
) -> None:
    """Draw the whole basin and its zooms over the two `names`, after `steps` steps."""
    (x, y), grids = names, [view.survived for view in views]
    boxes = np.array([view.box for view in views])
    extents = np.column_stack([words.shown(x, boxes[:, :2]), words.shown(y, boxes[:, 2:])])
    fate_colors = [_FATES[i % len(_FATES)] for i in range(len(attractors))]
    falls = np.concatenate([grid[grid < steps] for grid in grids])
    most = max(1, int(np.quantile(falls, 0.97))) if len(falls) else 1
    cols = 1 if len(grids) == 1 else 2 if len(grids) <= 4 else 3
    rows = -(-len(grids) // cols)
    size = (7.4, 1.0 + 5.9 * rows / max(cols, 1.25))
    with figure(path, rows, cols, size=size, squeeze=False) as (fig, axes):
        for i, ax in enumerate(axes.flat):
            if i >= len(grids):
                ax.set_axis_off()
                continue
            image = _basin(ax, views[i], extents[i], steps, most, fate_colors)
            zoom = np.ptp(boxes[0, 2:]) / np.ptp(boxes[i, 2:])
            heading(ax, i, f"Magnified {zoom:,.1f} times" if i else "The basin")
            ax.set_xlabel(words.labels[x] if i + cols >= len(grids) else "")
            ax.set_ylabel(words.labels[y] if i % cols == 0 else "")
        for ax, (left, right, bottom, top) in zip(axes.flat, extents[1:], strict=False):
            for color, width in [("white", 2.2), (INK, 0.9)]:
                frame = (left, bottom), right - left, top - bottom
                ax.add_patch(Rectangle(*frame, fill=False, edgecolor=color, linewidth=width))
        if len(falls):
            bar = fig.colorbar(image, ax=axes, extend="max", shrink=0.6, aspect=30, pad=0.02)
            bar.set_label("steps before a failure")
            bar.locator = mpl.ticker.MaxNLocator(integer=True)
        handles = [Patch(color=c, label=x) for c, x in zip(fate_colors, attractors, strict=True)]
        if not attractors or any(np.any(view.fates == len(attractors)) for view in views):
            handles.append(Patch(color=_SURVIVES, label=f"still running after {steps} steps"))
        if any(np.isnan(grid).any() for grid in grids):
            handles.append(Patch(facecolor="white", edgecolor=GREY, label=words.no_start))
        fig.legend(handles=handles, loc="outside lower center", ncols=2)
        fig.suptitle(title)


def _basin(
    ax: Axes, view: BasinView, extent: Array, steps: int, most: int, fate_colors: Sequence[str]
) -> AxesImage:
    """Draw survivors dark, and the others by the steps that they last, up to `most`."""
    colors = ListedColormap(mpl.colormaps["YlOrBr"](np.linspace(0.08, 0.72, most + 1)))
    grid = view.survived
    layers = [
        (np.where(grid == steps, 0, np.nan), ListedColormap([_SURVIVES])),
        *(
            (np.where(view.fates == i, 0, np.nan), ListedColormap([color]))
            for i, color in enumerate(fate_colors)
        ),
        (np.where(grid < steps, grid, np.nan), colors),
    ]
    *_, image = (
        ax.imshow(
            values,
            cmap,
            Normalize(-0.5, most + 0.5),
            aspect="auto",
            interpolation="nearest",
            origin="lower",
            extent=tuple(extent),
        )
        for values, cmap in layers
    )
    ax.ticklabel_format(useOffset=False)
    ax.locator_params(nbins=4)
    ax.spines[:].set_visible(True)
    return image


def draw_uncertainty(path: Path, fit: Uncertainty, title: str) -> None:
    """Draw the share of uncertain starts against their error, and its local slope."""
    with figure(path, 1, 2, size=(7.4, 3.4), sharex=True) as (fig, (left, right)):
        size = "error $ε$ of the start, as a share of the range"
        left.set(xlabel=size, ylabel="share $f$ of uncertain starts")
        right.set(xlabel=size, ylabel="local exponent")
        heading(left, 0, "The fit")
        heading(right, 1, "Its slope, from size to size")
        if np.isnan(fit.exponent):
            say(left, "no boundary to measure")
        else:
            _fit(left, right, fit)
        fig.suptitle(title)


def _fit(left: Axes, right: Axes, fit: Uncertainty) -> None:
    sizes, shares = fit.sizes[fit.uncertain > 0], fit.fractions[fit.uncertain > 0]
    line = np.exp(np.log(shares / sizes**fit.exponent).mean()) * sizes**fit.exponent
    label = f"exponent {fit.exponent:.3f} ± {fit.error:.3f}\n$R^2$ = {fit.r_squared:.4f}"
    left.loglog(sizes, line, color=INK, lw=0.9, label=label)
    left.loglog(sizes, shares, "o", color=STABLE, ms=4.5)
    left.legend(loc="upper left")
    middles = [np.sqrt(a * b) for a, b in itertools.pairwise(sizes)]
    right.axhline(1, color=GREY, lw=0.8, ls=":", label="a smooth boundary")
    verdict = f"a fractal of dimension {fit.dimension:.2f}" if fit.fractal else "no fractal"
    right.axhline(fit.exponent, color=INK, lw=0.9, label=f"the fit: {verdict}")
    right.plot(middles, fit.local_exponents, "o", color=STABLE, ms=4.5)
    right.set_ylim(0, 1.4)
    right.legend(loc="upper left")
