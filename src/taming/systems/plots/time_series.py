"""States over time, beside the phase plane."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from taming.plotting.panels import Ranges, limit
from taming.plotting.style import COLORS, INK, figure, literal
from taming.support.arguments import Array
from taming.systems.builders.biped import Walker
from taming.systems.builders.hybrid import Hybrid
from taming.systems.builders.mechanics import MechanicalFlow
from taming.systems.builders.robot_flow import RobotFlow
from taming.systems.plots.labels import label, symbol, unit_of
from taming.systems.system import Flow

Runs: TypeAlias = Sequence[tuple[Array, Array]]


def draw_time_series(path: Path, system: Flow, runs: Runs, title: str, ranges: Ranges) -> None:
    """Draw each run's (t, states): the first half of the state above, and the second below."""
    above, below, (x, y) = _layout(system, runs)
    with figure(path, 2, 2, size=(8.6, 4), width_ratios=[1.55, 1], sharex="col") as (fig, axes):
        for ax, states in zip(axes[:, 0], (above, below), strict=True):
            _over_time(ax, system, states, runs)
            limit(ax, ranges, "t")
            # States that share an axis get the range that holds all of theirs.
            if ends := [end for i in states for end in ranges.get(system.states[i], ())]:
                ax.set_ylim(min(ends), max(ends))
        axes[1, 0].set_xlabel(label(system, "t"))
        fig.align_ylabels(axes[:, 0])
        for ax in axes[:, 1]:
            ax.remove()
        plane = fig.add_subplot(axes[0, 0].get_gridspec()[:, 1])
        for i, (_, y_t) in reversed([*enumerate(runs)]):
            plane.plot(y_t[:, x], y_t[:, y], color=COLORS[x % len(COLORS)], **_weight(i))
            plane.plot(y_t[0, x], y_t[0, y], "o", color=INK, markersize=3.5)
        plane.set(xlabel=label(system, system.states[x]), ylabel=label(system, system.states[y]))
        limit(plane, ranges, system.states[x], system.states[y])
        if title:
            fig.suptitle(literal(title))


def _layout(system: Flow, runs: Runs) -> tuple[Sequence[int], Sequence[int], Sequence[int]]:
    """Return the states of the upper and of the lower panel, and the two of the phase plane."""
    n = len(system.states)
    if isinstance(system, RobotFlow) and system.robot.space.quaternion_joints:
        return _moving(system.robot.space.nq, np.vstack([y for _, y in runs] or [np.zeros(n)]))
    while isinstance(system, Hybrid) and n > 1 and system.holds(system.states[n - 1]):
        n -= 1
    half = (n + 1) // 2
    across = half - 1 if isinstance(system, MechanicalFlow | RobotFlow | Walker) else 0
    return range(half), range(half, n), (across, n - 1)


def _moving(nq: int, states: Array) -> tuple[list[int], list[int], list[int]]:
    """Leave out a free body's states that stay at zero. Its plane is of the liveliest speeds."""
    shown = abs(states).max(axis=0) > 1e-12 * abs(states).max()
    above, below = np.flatnonzero(shown[:nq]), nq + np.flatnonzero(shown[nq:])
    liveliest = nq + np.argsort(-np.ptp(states[:, nq:], axis=0), kind="stable")[:2]
    return above.tolist(), below.tolist(), sorted(liveliest.tolist())


def _over_time(ax: Any, system: Flow, states: Sequence[int], runs: Runs) -> None:
    names = [system.states[i] for i in states]
    for number, (t, y) in enumerate(runs):
        for k, i in enumerate(states):
            name = symbol(system.states[i]) if number == 0 else None
            ax.plot(t, y[:, i], color=COLORS[k % len(COLORS)], label=name, **_weight(number))
    ax.margins(x=0)
    units = {unit_of(system, name) for name in names}
    if len(names) == 1:
        ax.set_ylabel(label(system, names[0]))
    elif names and runs:
        ax.set_ylabel(f"[{min(units)}]" if len(units) == 1 and all(units) else "")
        columns = min(len(names), 5, max(1, 40 // max(map(len, names))))
        spacing = {"borderaxespad": 0, "handlelength": 1.2, "columnspacing": 1.2}
        ax.legend(loc="lower left", bbox_to_anchor=(0, 0.96), ncols=columns, **spacing)


def _weight(run: int) -> dict[str, Any]:
    """The first run stands out, and the others show how they part from it."""
    return {"linewidth": 1.0} if run == 0 else {"linewidth": 0.6, "alpha": 0.35}
