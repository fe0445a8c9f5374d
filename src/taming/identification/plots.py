"""Pictures of a fit: predicted against measured torque, and a hold before and after it."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from taming.control.loop.record import RunRecord
from taming.identification.result import Fit, HeldOut
from taming.model.joint import units
from taming.plotting.style import COLORS, GREY, INK, figure, literal
from taming.support.arguments import Array

_FEW, _MOST_POINTS = 100, 3000
_BEFORE, _AFTER = COLORS[1], COLORS[0]


def plot_held_out(fit: Fit, path: Path) -> None:
    """Draw measured against predicted torque, a panel for each joint."""
    held, joints = fit.held_out, fit.robot.tree.independent
    columns = 1 if len(joints) == 1 else 2 if len(joints) <= 8 else 4
    rows = math.ceil(len(joints) / columns)
    size = (max(4.8 * columns, 7), 0.9 + 1.9 * rows)
    with figure(path, rows, columns, size=size, sharex=True, squeeze=False) as (fig, grid):
        for axes in grid.flat[len(joints) :]:
            axes.remove()
        for j, (joint, axes) in enumerate(zip(joints, grid.flat, strict=False)):
            _torques(axes, held, j)
            unit = units(joint).effort
            errors = f"RMS error {held.nominal_error[j]:.3g} → {held.error[j]:.3g} {unit}"
            axes.set_title(f"{literal(joint.name)}: {errors}", loc="left")
            axes.set_ylabel(f"torque [{unit}]" if joint.turns else f"force [{unit}]")
            if j >= len(joints) - columns:
                axes.set_xlabel("held-out sample")
                axes.tick_params(labelbottom=True)
        fig.suptitle(f"{literal(fit.robot.name)}: stretches that the fit never saw")
        keys = grid[0, 0].get_legend_handles_labels()
        fig.legend(
            *keys,
            loc="outside lower center",
            ncols=3,
            markerscale=1 if len(held.rows) < _FEW else 4,
        )


def _torques(axes: Any, held: HeldOut, j: int) -> None:
    stride, few = 1 + len(held.rows) // _MOST_POINTS, len(held.rows) < _FEW
    stretches = np.split(np.arange(len(held.rows)), np.flatnonzero(np.diff(held.rows) > 1) + 1)
    dots = {"ms": 9, "color": INK} if few else {"ms": 2, "color": GREY, "mew": 0, "alpha": 0.7}
    for number, stretch in enumerate(stretches):
        x, hidden = stretch[::stride], "_" if number else ""
        axes.plot(x, held.measured[x, j], ".", label=f"{hidden}measured", **dots)
        axes.plot(x, held.nominal[x, j], "x" if few else "--", c=_BEFORE, label=f"{hidden}file")
        axes.plot(x, held.predicted[x, j], "+" if few else "-", c=_AFTER, label=f"{hidden}fitted")
        if number:
            axes.axvline(x[0] - 0.5, color=GREY, linewidth=0.6)


def plot_holds(
    holds: Mapping[str, RunRecord], sags: Mapping[str, Array], arms: Mapping[str, Array], path: Path
) -> None:
    """Draw the holds "before" and "after".

    Args:
        sags: Each joint's steady distance from its goal.
        arms: The points of a line from the base to the tool, at rest and at the "goal".
    """
    colors = {"before": _BEFORE, "after": _AFTER}
    with figure(path, 1, 3, size=(12, 3.9), width_ratios=(1.15, 1, 1.1)) as (fig, axes):
        side, timeline, bars = axes
        _arms(side, arms, colors)
        joints = holds["before"].robot.tree.independent
        scale, places = np.array([units(joint).scale for joint in joints]), np.arange(len(joints))
        for shift, (name, color) in zip((-0.2, 0.2), colors.items(), strict=True):
            run = holds[name]
            assert run.tool_error is not None
            error = 1000 * run.tool_error
            timeline.plot(run.t, error, color=color, label=f"{name}: {error[-1]:.3g} mm")
            bars.barh(places + shift, sags[name] * scale, 0.38, color=color)
        timeline.set(
            title="The tool's distance from its goal", xlabel="t [s]", ylabel="distance [mm]"
        )
        timeline.legend(loc="center right")
        unit = " or ".join(dict.fromkeys(units(joint).position for joint in joints))
        bars.set(title="Each joint's steady sag", xscale="log", xlabel=f"sag [{unit}]")
        largest = max(float((sag * scale).max()) for sag in sags.values()) or 1.0
        bars.set_xlim(1e-5 * largest, 2 * largest)
        bars.set_yticks(places, [literal(joint.name) for joint in joints])
        bars.invert_yaxis()
        fig.suptitle("The same soft joint impedance, before and after identification")


def _arms(axes: Any, arms: Mapping[str, Array], colors: Mapping[str, str]) -> None:
    """Look at the arm from the side on which it reaches farthest."""
    x, y, _ = max(arms["goal"], key=lambda point: math.hypot(*point[:2]))
    heading = math.atan2(y, x)
    for name, points in arms.items():
        reach = points[:, :2] @ [math.cos(heading), math.sin(heading)]
        style = {"c": "#d0d0d0", "lw": 9} if name == "goal" else {"c": colors[name], "marker": "o"}
        axes.plot(reach, points[:, 2], label=name, ms=4, solid_capstyle="round", **style)
    axes.set(title="The arm at rest", xlabel="reach [m]", ylabel="height [m]")
    axes.set_aspect("equal", adjustable="datalim")
    axes.legend()
