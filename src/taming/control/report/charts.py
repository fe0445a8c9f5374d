"""The data of a run's charts, which the HTML report and the picture both draw."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from taming.control.loop.record import RunRecord
from taming.model.joint import units
from taming.plotting.palette import COLORS, INK
from taming.support.arguments import Array

_BUCKETS = 250


class ChartLine(NamedTuple):
    t: Array
    y: Array
    color: str
    style: Literal["solid", "goal", "measured", "limit"] = "solid"


class Panel(NamedTuple):
    """`finest` is the least height of the axis, so that rounding is not drawn as motion."""

    title: str
    curves: list[ChartLine]
    finest: float

    def bounds(self) -> tuple[float, float]:
        values = np.concatenate([line.y for line in self.curves])
        low, high = float(values.min()), float(values.max())
        margin = max(0.06 * (high - low), (self.finest - (high - low)) / 2, 1e-9 * abs(high))
        return low - margin, high + margin


def color(index: int) -> str:
    return COLORS[index % len(COLORS)]


def labels(runs: Sequence[RunRecord]) -> list[str]:
    return [f"{run.controller} in {run.simulator}" for run in runs]


def joint_panels(runs: Sequence[RunRecord], i: int) -> list[Panel]:
    """Return joint i's position, its error and its torque."""
    first, unit = runs[0], units(runs[0].robot.tree.independent[i])
    positions, errors, torques = [], [], list[ChartLine]()
    for k, run in enumerate(runs):
        goal = run.q[0] if run.goal is None else run.goal
        positions.append(chart_line(run.t, unit.scale * run.q[:, i], color(k)))
        errors.append(chart_line(run.t, unit.scale * (run.q[:, i] - goal[..., i]), color(k)))
        torques += _torques(run, i, color(k))
    if (longest := max(runs, key=lambda run: run.t[-1])).goal is not None:
        positions.append(
            chart_line(longest.t, unit.scale * longest.goal[:, i], INK)._replace(style="goal")
        )
    return [
        Panel(f"position [{unit.position}]", positions, 1.0),
        Panel(f"{'drift' if first.goal is None else 'error'} [{unit.position}]", errors, 2e-4),
        Panel(f"{'torque' if unit.effort == 'N m' else 'force'} [{unit.effort}]", torques, 0.02),
    ]


def tool_panel(runs: Sequence[RunRecord]) -> Panel | None:
    errors = enumerate(run.tool_error for run in runs)
    curves = [chart_line(runs[k].t, 1000 * y, color(k)) for k, y in errors if y is not None]
    return Panel("distance from its goal [mm]", curves, 2e-4) if curves else None


def _torques(run: RunRecord, i: int, tint: str) -> Iterator[ChartLine]:
    if run.measured is not None:
        yield chart_line(run.t, run.measured[:, i], tint)._replace(style="measured")
    yield chart_line(run.t, run.tau[:, i], tint)
    for side in (-1, 1):
        if (side * run.tau[:, i]).max() > 0.8 * run.torque_limits[i]:
            yield ChartLine(run.t[[0, -1]], np.full(2, side * run.torque_limits[i]), INK, "limit")


def chart_line(t: Array, y: Array, tint: str) -> ChartLine:
    """Keep the ends, and the lowest and the highest sample of each stretch, so no spike is lost."""
    y = np.nan_to_num(y).clip(-1e30, 1e30)
    width = -(-len(y) // _BUCKETS)
    stretches = np.pad(y, (0, -len(y) % width), mode="edge").reshape(-1, width)
    extremes = np.array([stretches.argmin(axis=1), stretches.argmax(axis=1)])
    rows = np.unique([0, *(extremes + width * np.arange(len(stretches))).flat, len(y) - 1])
    return ChartLine(t[rows], y[rows], tint)
