"""The pictures of Lyapunov exponents: how they converge, and how they vary."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm

from taming.plotting.display import evenly
from taming.plotting.panels import Ranges, dot_area, limit, say
from taming.plotting.style import COLORS, GREY, figure, literal
from taming.support.arguments import Array, one_of
from taming.systems.formula import name_of
from taming.systems.plots.labels import label, name_input, setting, unit_of
from taming.systems.plots.runs import MOST_CURVES, note_thinning, side_legend
from taming.systems.system import Map, System
from taming.systems.tangent import CRUSHED

_NO_RUN = "No run got this far. The report says why."


def plot_spectrum(
    ax: Axes,
    system: System,
    x: str | None,
    inputs: Mapping[str, Array],
    energy: Array,
    exponents: Array,
    errors: Array,
    t: Array,
    history: Array,
) -> Axes:
    """Draw the exponents against `x`, which is by default the first of the `inputs`."""
    exponents, errors = np.atleast_2d(exponents, errors)
    known = {"run": np.arange(len(exponents), dtype=float)}
    known |= {"energy": np.atleast_1d(energy)} if np.isfinite(energy).any() else {}
    known |= inputs
    # Starts that differ in several states are no sweep over any one of them.
    swept = [name for name in inputs if name in system.parameters or len(inputs) == 1]
    default = "t" if len(exponents) == 1 else [*swept, "run"][0]
    name = one_of(name_of(x or default), [*known, "t"], "quantity that differs by run, called")
    if name in known:
        return plot_exponents(ax, system, (name, known[name]), exponents, errors)
    runs = history.reshape(len(exponents), *history.shape[-2:])
    plot_convergence(ax, system, t, runs[evenly(len(runs), MOST_CURVES)])
    ax.set_ylabel(_estimate(system))
    note_thinning(ax, MOST_CURVES, len(runs))
    side_legend(ax)
    return ax


def plot_convergence(ax: Axes, system: System, t: Array, histories: Array) -> None:
    """Draw the estimates, (runs, times, exponents). One run's labels give their last values."""
    ax.axhline(0, color=GREY, linewidth=0.5)
    ax.set_xlabel("steps" if isinstance(system, Map) else label(system, "t"))
    ax.margins(x=0)
    if not np.isfinite(histories).any():
        return say(ax, _NO_RUN)
    look = {"linewidth": 1.0 if len(histories) == 1 else 0.6, "marker": "o" * (len(t) == 1)}
    for i, estimates in enumerate(histories.T):
        last = f" = {estimates[-1, 0]:.4f}".replace("-", "−") if len(histories) == 1 else ""
        if _is_crushed(system, estimates):
            estimates, last = estimates * np.nan, " = −∞"
        lines = ax.semilogx(t, estimates, color=COLORS[i % len(COLORS)], **look)
        lines[0].set_label(_exponent(i) + last)
    return None


def plot_exponents(
    ax: Axes, system: System, swept: tuple[str, Array], exponents: Array, errors: Array
) -> Axes:
    """Draw `exponents`, (runs, count), against the swept quantity, which is a name and its values.

    Where each value has one run, they are joined, within a band of their standard `errors`.
    """
    name, order = swept[0], np.argsort(swept[1], kind="stable")
    x = swept[1][order]
    joined = bool(np.diff(x).all()) and name in (*system.parameters, *system.states)
    size = dot_area(20 * len(x), 25) ** 0.5
    ax.axhline(0, color=GREY, linewidth=0.5)
    for i, (y, error) in enumerate(zip(exponents[order].T, errors[order].T, strict=True)):
        color, style = COLORS[i % len(COLORS)], ".-" if joined else "."
        look = {"linewidth": 0.9, "markersize": size, "rasterized": len(x) > 5000}
        text = _exponent(i)
        if _is_crushed(system, y):
            y, text = y * np.nan, f"{text} = −∞"
        ax.plot(x, y, style, color=color, label=text, **look)
        if joined:
            ax.fill_between(x, y - error, y + error, color=color, alpha=0.25, linewidth=0)
    if not np.isfinite(exponents).any():
        say(ax, _NO_RUN)
    ax.margins(x=0.01)
    name_input(ax.xaxis, system, name)
    ax.set_ylabel(f"Lyapunov exponent{_unit(system)}")
    if exponents.shape[1] > 1:
        side_legend(ax, markerscale=5 / size)
    else:
        ax.set_ylabel(f"largest {ax.get_ylabel()}")
    return ax


def draw_convergence(
    path: Path,
    system: System,
    runs: Mapping[int, tuple[Mapping[str, float], Array, Array]],
    title: str,
    ranges: Ranges,
) -> None:
    """Draw a panel for each run, by number: what sets it apart, its times, and its estimates."""
    cols, rows = min(len(runs), 3), (len(runs) + 2) // 3
    size = (1.2 + 3.1 * cols, 0.6 + 2.9 * rows)
    with figure(path, rows, cols, size=size, squeeze=False) as (fig, axes):
        for ax, (number, (start, t, history)) in zip(axes.flat, runs.items(), strict=False):
            plot_convergence(ax, system, t, history[None])
            if len(t):
                ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.22), ncols=2, handlelength=1)
            given = ", ".join(setting(system, *pair) for pair in start.items())
            ax.set_title(given if 0 < len(start) <= 3 else f"run {number}")
            limit(ax, ranges, "t", "exponent")
        for ax in axes[:, 0]:
            ax.set_ylabel(_estimate(system))
        for ax in np.ravel(axes)[len(runs) :]:
            ax.remove()
        if title:
            fig.suptitle(literal(title))


def draw_exponent_sweep(
    path: Path,
    system: System,
    swept: tuple[str, Array],
    exponents: Array,
    errors: Array,
    title: str,
    ranges: Ranges,
) -> None:
    """Write the figure of `plot_exponents`."""
    with figure(path, size=(7.2, 4.4)) as (_, ax):
        plot_exponents(ax, system, swept, exponents, errors)
        ax.set_title(literal(title), loc="left")
        limit(ax, ranges, swept[0], "exponent")


def draw_exponent_map(
    path: Path,
    system: System,
    edges: Mapping[str, Array],
    largest: Array,
    title: str,
    ranges: Ranges,
) -> None:
    """Draw the `largest` exponent, a row for each y, in cells with `edges` along x and along y."""
    # Chaos sets the scale where there is any, since exponents can be far more negative.
    # A run that was about to diverge as it ended has an outlying exponent.
    finite = largest[np.isfinite(largest)]
    telling = finite[finite > 0] if (finite > 0.01).any() else np.abs(finite)
    reach = (np.quantile(telling, 0.995) if telling.size else 0) or 1.0
    low, high = ranges.get("exponent", (-reach, reach))
    with figure(path, size=(6.6, 5.6)) as (fig, ax):
        ax.set_facecolor(GREY)  # It shows where a run failed.
        norm = CenteredNorm(0, max(-low, high))
        mesh = ax.pcolormesh(*edges.values(), largest, cmap="RdBu_r", norm=norm, rasterized=True)
        text = (
            _exponent(0) + _unit(system) + "; grey: the run failed" * (finite.size < largest.size)
        )
        bar = fig.colorbar(mesh, label=text, aspect=35, pad=0.02, extend="both")
        bar.ax.set_ylim(low, high)
        for axis, name in zip((ax.xaxis, ax.yaxis), edges, strict=True):
            name_input(axis, system, name)
        ax.spines[:].set_visible(True)
        ax.set_title(literal(title), loc="left")
        limit(ax, ranges, *edges)


def _is_crushed(system: System, values: Array) -> bool:
    """Whether an exponent stands for minus infinity. Drawn, it would flatten all the others."""
    known = values[np.isfinite(values)]
    return isinstance(system, Map) and known.size > 0 and np.allclose(known, CRUSHED)


def _exponent(index: int) -> str:
    return f"$\\lambda_{{{index + 1}}}$"


def _estimate(system: System) -> str:
    return f"estimate of $\\lambda${_unit(system)}"


def _unit(system: System) -> str:
    if isinstance(system, Map):
        return " per iterate"
    return " [1/s]" if unit_of(system, "t") else ""
