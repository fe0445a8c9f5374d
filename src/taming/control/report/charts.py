"""The data of a run's charts, which the HTML report, the viewer and the pictures all show."""

from collections.abc import Sequence
from decimal import ROUND_UP, Context
from typing import Any, Literal, NamedTuple

import numpy as np

from taming.control.loop.record import RunRecord, axis_label
from taming.model.joint import format_position, units
from taming.plotting.palette import COLORS
from taming.support.arguments import Array

_BUCKETS = 250
# The axes' least heights, in ° or mm and in N m or N, so that rounding is not drawn as motion.
_FINEST_POSITION, _FINEST_ERROR, _FINEST_TORQUE = 1.0, 2e-4, 0.02


class Curve(NamedTuple):
    """A value for each sample of the run of this index."""

    run: int
    y: Array
    style: Literal["solid", "goal", "measured"] = "solid"


class Panel(NamedTuple):
    """One chart.

    Attributes:
        finest: The least height of its axis.
        limits: Levels to mark.
        ceiling: Where the axis ends, if a few peaks would otherwise flatten all the rest.
    """

    kind: Literal["position", "error", "torque", "contact"]
    quantity: str
    unit: str
    curves: list[Curve]
    finest: float
    limits: Sequence[float] = ()
    ceiling: float | None = None

    @property
    def title(self) -> str:
        return f"{self.quantity} [{self.unit}]"

    def bounds(self) -> tuple[float, float]:
        values = np.concatenate([*(curve.y for curve in self.curves), self.limits])
        low, high = float(values.min()), self.ceiling or float(values.max())
        margin = max(0.06 * (high - low), (self.finest - (high - low)) / 2, 1e-9 * abs(high))
        return low - margin, high + margin


class ChartRow(NamedTuple):
    """The charts of a joint, the tool or a contact. If all are flat, `held` says so in words."""

    name: str
    panels: list[Panel]
    held: str = ""


def color(index: int) -> str:
    return COLORS[index % len(COLORS)]


def labels(runs: Sequence[RunRecord]) -> list[str]:
    """Return a name for each run. Runs that would share one are numbered."""
    names = [f"{run.controller} in {run.simulator}" for run in runs]
    return [f"{x} (run {k})" if names.count(x) > 1 else x for k, x in enumerate(names, start=1)]


def chart_rows(runs: Sequence[RunRecord]) -> list[ChartRow]:
    """Return the tool's row, if the runs have a tool, and a row for each joint."""
    tool = tool_row(runs)
    joints = [joint_row(runs, i) for i in range(runs[0].robot.space.nv)]
    return [tool, *joints] if tool else joints


def joint_row(runs: Sequence[RunRecord], i: int) -> ChartRow:
    """Return joint i's position, its error, and its torque unless it is passive."""
    joint = runs[0].robot.tree.axes[i]
    unit = units(joint)
    positions, errors, torques, limits = [], [], [], set()
    for k, run in enumerate(runs):
        shown, tau = run.by_axis, run.by_axis.tau[:, i]
        positions.append(Curve(k, _drawable(shown.q[:, i], unit.scale)))
        if shown.goal is not None:
            positions.append(Curve(k, _drawable(shown.goal[:, i], unit.scale), "goal"))
        errors.append(Curve(k, _drawable(shown.error[:, i], unit.scale)))
        if shown.measured is not None:
            torques.append(Curve(k, _drawable(shown.measured[:, i]), "measured"))
        torques.append(Curve(k, _drawable(tau)))
        limit = float(shown.torque_limits[i])
        limits |= {side * limit for side in (-1, 1) if (side * tau).max() > 0.8 * limit}
    error = "error" if has_goal(runs) else "drift"
    effort = "torque" if joint.turns else "force"
    panels = [
        Panel("position", "position", unit.position, positions, _FINEST_POSITION),
        Panel("error", error, unit.position, errors, _FINEST_ERROR),
        Panel("torque", effort, unit.effort, torques, _FINEST_TORQUE, sorted(limits)),
    ]
    name = axis_label(runs[0].robot, i)
    return ChartRow(name, panels[:2] if joint.actuated is False else panels, _held(runs, i))


def tool_row(runs: Sequence[RunRecord]) -> ChartRow | None:
    watched = [(k, run) for k, run in enumerate(runs) if run.tool_error is not None]
    if not watched:
        return None
    curves = [Curve(k, _drawable(run.tool_error, 1000)) for k, run in watched]
    panel = Panel("error", "error", "mm", curves, _FINEST_ERROR)
    largest = 1000 * np.max([run.figures.tool_error for _, run in watched])
    held = largest < _FINEST_ERROR and all(_held(runs, i) for i in range(runs[0].qd.shape[1]))
    return ChartRow(
        str(watched[0][1].tool), [panel], f"held, within {_rounded_up(largest):g} mm" * bool(held)
    )


def contact_rows(runs: Sequence[RunRecord]) -> list[ChartRow]:
    """Return the normal force of all contacts, and then of each link if several touch."""
    felt = [(k, x, x.contacts) for k, x in enumerate(runs) if x.contacts is not None and x.touching]
    links: dict[str, list[Curve]] = {run.touching[i]: [] for run in runs for i in touched(run)}
    for k, run, contacts in felt:
        for link, forces in zip(run.touching, contacts[..., 3].T, strict=True):
            links.get(link, []).append(Curve(k, _drawable(forces)))
    total = ("all contacts", [Curve(k, _drawable(run.normal_force)) for k, run, _ in felt])
    return [
        ChartRow(name, [_contact_panel(curves)])
        for name, curves in [total, *(links.items() if len(links) > 1 else ())]
        if curves
    ]


def _contact_panel(curves: list[Curve]) -> Panel:
    """A rigid impact lasts a step or two, and can be a hundred times the force that follows."""
    usual = max((np.quantile(x.y[x.y > 0], 0.9) for x in curves if x.y.max() > 0), default=0.0)
    ceiling = float(2 * usual) if max(x.y.max() for x in curves) > 4 * usual else None
    return Panel("contact", "normal force", "N", curves, _FINEST_TORQUE, ceiling=ceiling)


def touched(run: RunRecord) -> Any:
    """Return the indices, in `run.touching`, of the links that pressed on the world."""
    return [] if run.contacts is None else np.flatnonzero((run.contacts[..., 3] > 0).any(axis=0))


def has_goal(runs: Sequence[RunRecord]) -> bool:
    return any(run.goal is not None for run in runs)


def errors_differ_widely(runs: Sequence[RunRecord]) -> bool:
    """Whether the worst run's errors would flatten those of another, whole run on a linear axis."""
    whole = [run.figures.error.max() for run in runs if run.status == "completed"]
    worst = max(run.figures.error.max() for run in runs)
    return bool(worst > max(30 * min(whole, default=worst), 1e-5))


def extreme_rows(y: Array, buckets: int = _BUCKETS) -> Any:
    """Return the ends, and the lowest and highest sample of each stretch, so no spike is lost."""
    width = -(-len(y) // buckets)
    stretches = np.pad(y, (0, -len(y) % width), mode="edge").reshape(-1, width)
    extremes = np.array([stretches.argmin(axis=1), stretches.argmax(axis=1)])
    return np.unique([0, *(extremes + width * np.arange(len(stretches))).flat, len(y) - 1])


def _held(runs: Sequence[RunRecord], i: int) -> str:
    """Say that joint i was held, if in every run it stood at its goal under a steady torque."""
    joint = runs[0].robot.tree.axes[i]
    largest = np.max([(run.figures.drift[i], run.figures.error[i]) for run in runs])
    scale = units(joint).scale
    still = largest * scale < _FINEST_ERROR
    steady = all(
        run.status == "completed" and np.ptp(run.by_axis.tau[:, i]) < _FINEST_TORQUE for run in runs
    )
    if not (still and steady):
        return ""
    bound = format_position(joint, _rounded_up(largest * scale) / scale, "g")
    return f"held, within {bound}" if largest else "held exactly"


def _rounded_up(bound: float) -> float:
    """Return a bound with one significant digit."""
    return float(Context(prec=1, rounding=ROUND_UP).create_decimal(float(bound)))


def _drawable(y: Any, scale: float = 1.0) -> Array:
    return np.asarray(scale * np.nan_to_num(y).clip(-1e27, 1e27))
