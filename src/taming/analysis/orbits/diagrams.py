"""What the `plot` methods of orbits, branches and manifolds draw."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from taming.analysis.orbits import stability as words
from taming.analysis.orbits.shooting import moving_states
from taming.plotting.panels import say
from taming.plotting.style import COLORS, INK, STABLE, UNSTABLE
from taming.support.arguments import Array
from taming.systems.formula import name_of
from taming.systems.plots.labels import label
from taming.systems.system import System

Plane: TypeAlias = tuple[str | None, str | None]
"""The states along x and y. None stands for the default."""

LINES: dict[str, dict[str, Any]] = {
    words.STABLE: {"color": STABLE, "linestyle": "-", "zorder": 3},
    words.NEUTRAL: {"color": COLORS[2], "linestyle": "-", "zorder": 3},
    words.UNSTABLE: {"color": UNSTABLE, "linestyle": (0, (3.5, 1.8))},
}
MARKS: dict[str, dict[str, Any]] = {
    kind: {"marker": marker, "color": color, "markerfacecolor": "white"}
    for kind, marker, color in [
        ("fold", "o", INK),
        ("doubling", "D", COLORS[2]),
        ("branch point", "s", INK),
        ("torus", "^", COLORS[3]),
        ("hopf", "p", COLORS[6]),
    ]
}


def stretches(stability: NDArray[np.str_]) -> Iterable[tuple[str, slice]]:
    """Yield the rows of each stretch of one stability. Neighbours share the row between them.

    That row is a bifurcation, where the less stable of the two ends does not speak for the step.
    """
    steps = [
        a if a == b else words.STABLE if words.STABLE in (a, b) else words.UNSTABLE
        for a, b in itertools.pairwise(stability.tolist())
    ]
    start = 0
    for word, group in itertools.groupby(steps):
        stop = start + len(list(group))
        yield word, slice(start, stop + 1)
        start = stop


def plot_branch(
    ax: Axes,
    system: System,
    names: tuple[str, str],
    branch: tuple[Array, Array, NDArray[np.str_]],
    marks: Sequence[tuple[str, float, Array]],
) -> Axes:
    """Draw a branch's values (m,), lines (m, k) and stability, and each bifurcation's k marks."""
    values, lines, stability = branch
    for word, rows in stretches(stability):
        ax.plot(values[rows], lines[rows], **LINES[word])[0].set_label(word)
    for kind, value, heights in marks:
        name = "Hopf" if kind == "hopf" else kind
        ax.plot([value] * len(heights), heights, ls="", ms=5, zorder=4, label=name, **MARKS[kind])
    return _finished(ax, system, names)


def plot_curve(ax: Axes, system: System, values: Mapping[str, Array], kind: str) -> Axes:
    """Draw a bifurcation's curve, from the `values` of its two parameters."""
    ax.plot(*values.values(), color=MARKS[kind]["color"], label=kind)
    return _finished(ax, system, [*values])


def plot_points(ax: Axes, system: System, plane: Plane, points: Array, stability: str) -> Axes:
    """Mark the points of an orbit: filled, unless it is unstable."""
    names, color = _names(ax, system, plane), LINES[stability]["color"]
    face = "white" if stability == words.UNSTABLE else color
    style: dict[str, Any] = {"color": color, "markerfacecolor": face, "zorder": 5}
    ax.plot(*_columns(system, names, points), "o", ms=6, label=stability, **style)
    return _finished(ax, system, names)


def plot_cycle(ax: Axes, system: System, plane: Plane, points: Array, stability: str) -> Axes:
    """Draw a cycle, closed. An angle that goes round ends a whole turn on."""
    names, closed = _names(ax, system, plane, points), np.vstack([points, points[0]])
    line = np.cumsum([points[0], *system.wrap(np.diff(closed, axis=0))], axis=0)
    ax.plot(*_columns(system, names, line), label=f"{stability} cycle", **LINES[stability])
    return _finished(ax, system, names)


def plot_manifolds(
    ax: Axes, system: System, plane: Plane, curves: Mapping[str, Sequence[Array]]
) -> tuple[Axes, tuple[str, str]]:
    """Draw the curves of each manifold, and return the axes and the two states that they show."""
    every = [curve for group in curves.values() for curve in group]
    names = _names(ax, system, plane, np.vstack(every) if every else None)
    for word, group in curves.items():
        style = {"color": LINES[word]["color"], "lw": 0.9 if len(group) <= 8 else 0.4}
        for curve in group:
            ax.plot(*_columns(system, names, curve), label=f"{word} manifold", **style)
    return _finished(ax, system, names), names


def plot_together(ax: Axes, results: Sequence[Any], axes: Mapping[str, str]) -> Axes:
    """Have each result plot itself, with these keywords."""
    for result in results:
        result.plot(ax, **axes)
    if not results:
        say(ax, "nothing was found")
    return ax


def state_on(axis: Any, system: System) -> str | None:
    """Return the state that an axis already shows, so that results which share it agree."""
    return next((x for x in system.states if label(system, x) == axis.get_label_text()), None)


def _names(ax: Axes, system: System, plane: Plane, points: Array | None = None) -> tuple[str, str]:
    """Choose the first states that are not yet taken, and that move. One state is drawn twice."""
    if plane == (None, None):
        plane = state_on(ax.xaxis, system), state_on(ax.yaxis, system)
    x, y = (None if name is None else system.states[system.index(name_of(name))] for name in plane)
    order = system.states if points is None else moving_states(system, points)
    free = [name for name in order if name not in (x, y)]
    x = x or (free.pop(0) if free else system.states[0])
    return x, y or (free[0] if free else x)


def _columns(system: System, names: Sequence[str], points: Array) -> list[Array]:
    return [points[:, system.index(name)] for name in names]


def _finished(ax: Axes, system: System, names: Sequence[str]) -> Axes:
    """Label the axes, and list in the legend each thing that they hold, once."""
    ax.set(xlabel=label(system, names[0]), ylabel=label(system, names[1]))
    handles, texts = ax.get_legend_handles_labels()
    if entries := dict(zip(texts, handles, strict=True)):
        ax.legend(entries.values(), entries, frameon=True, edgecolor="none")
    return ax
