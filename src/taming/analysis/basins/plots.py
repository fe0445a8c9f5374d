"""Pictures of a basin of attraction with its zooms, and of the fit of the uncertainty exponent."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.image import AxesImage
from matplotlib.patches import Patch, Rectangle
from numpy.typing import NDArray

from taming.plotting.captions import Captions
from taming.plotting.panels import heading, say
from taming.plotting.style import GREY, INK, STABLE, figure
from taming.support.arguments import Array
from taming.systems.plots.labels import label
from taming.systems.system import System

_SURVIVES, _FAILS = "#0b3c66", "#fee391"
_FATES = ("#56b4e9", "#009e73", "#cc79a7", "#999999", "#7a5195", "#b8e186")


class BasinView(NamedTuple):
    """One panel: `box` is the range of x and then that of y, and the grids have a row for each y.

    Attributes:
        survived: The number of steps survived. It is NaN where no step can be taken.
        fates: The number of the attractor reached, if attractors are told apart.
    """

    box: Array
    survived: Array
    fates: NDArray[np.int64] | None = None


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
            # Several rows to a pixel are blended, where picking one would leave specks.
            interpolation="hanning" if len(grid) > grid.shape[1] else "nearest",
            interpolation_stage="rgba",
            origin="lower",
            extent=tuple(extent),
        )
        for values, cmap in layers
    )
    ax.ticklabel_format(useOffset=False)
    ax.locator_params(nbins=4)
    ax.spines[:].set_visible(True)
    return image


def plot_fates(
    ax: Axes, system: System, axes: Mapping[str, Array], labels: NDArray[np.int64], attractors: int
) -> Axes:
    """Draw the `labels` that `Basins` defines, over a grid of one or two `axes`."""
    fates = {
        -1: ("fails", _FAILS),
        attractors: ("settles on none" if attractors else "survives", _SURVIVES),
    }
    fates |= {i: (f"attractor {i}", _FATES[i % len(_FATES)]) for i in range(attractors)}
    (x, along), *second = axes.items()
    across = second[0][1] if second else np.array([0.0, 1.0])
    grid = labels.T if second else np.array([labels, labels])
    rows, columns = np.argsort(across), np.argsort(along)
    colors = ListedColormap([color for _, (_, color) in sorted(fates.items())])
    norm = Normalize(-1.5, attractors + 0.5)
    style: dict[str, Any] = {"cmap": colors, "norm": norm, "shading": "nearest", "rasterized": True}
    ax.pcolormesh(along[columns], across[rows], grid[rows][:, columns], **style)
    for fate in np.unique(labels):  # Empty lines put the fates into any later legend too.
        ax.plot([], [], "s", color=fates[fate][1], label=fates[fate][0])
    ax.set(xlabel=label(system, x), ylabel=label(system, second[0][0]) if second else "")
    if not second:
        ax.set_yticks([])
    ax.legend(loc="upper right", frameon=True, edgecolor="none")
    return ax


def draw_uncertainty(path: Path, fit: Any, title: str) -> None:
    """Draw an `Uncertainty`: the share of uncertain starts against their error, and its slope."""
    with figure(path, 1, 2, size=(7.4, 3.4), sharex=True) as (fig, (left, right)):
        plot_uncertainty(left, fit)
        right.set(xlabel=left.get_xlabel(), ylabel="local exponent")
        heading(left, 0, "The fit")
        heading(right, 1, "Its slope, from size to size")
        if not np.isnan(fit.exponent):
            _slopes(right, fit)
        fig.suptitle(title)


def plot_uncertainty(ax: Axes, fit: Any) -> Axes:
    """Draw the counts of an `Uncertainty`, with the power law that fits them."""
    size = "error $ε$ of the start, as a share of the range"
    ax.set(xlabel=size, ylabel="share $f$ of uncertain starts")
    if np.isnan(fit.exponent):
        say(ax, "no boundary to measure")
        return ax
    sizes, shares = fit.sizes[fit.uncertain > 0], fit.fractions[fit.uncertain > 0]
    line = np.exp(np.log(shares / sizes**fit.exponent).mean()) * sizes**fit.exponent
    text = f"exponent {fit.exponent:.3f} ± {fit.error:.3f}\n$R^2$ = {fit.r_squared:.4f}"
    ax.loglog(sizes, line, color=INK, lw=0.9, label=text)
    ax.loglog(sizes, shares, "o", color=STABLE, ms=4.5)
    ax.legend(loc="upper left")
    return ax


def _slopes(ax: Axes, fit: Any) -> None:
    middles = [np.sqrt(a * b) for a, b in itertools.pairwise(fit.sizes[fit.uncertain > 0])]
    ax.axhline(1, color=GREY, lw=0.8, ls=":", label="a smooth boundary")
    verdict = f"a fractal of dimension {fit.dimension:.2f}" if fit.fractal else "no fractal"
    ax.axhline(fit.exponent, color=INK, lw=0.9, label=f"the fit: {verdict}")
    ax.plot(middles, fit.local_exponents, "o", color=STABLE, ms=4.5)
    ax.set_ylim(0, 1.4)
    ax.legend(loc="upper left")
