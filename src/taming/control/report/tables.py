"""A run's tables, for the terminal and the report."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from taming.control.loop.record import RunRecord, judged_axes
from taming.control.report.verdict import Verdict
from taming.control.trajectories import sizing
from taming.model.joint import format_position, units
from taming.support.outcome import TextTable

_MOST_INSTANTS = 30


def each_second(run: RunRecord) -> TextTable:
    """Return the joints at each whole second and at the end; in a long run, less often."""
    end = run.t[-1]
    periods = (digit * 10**power for power in range(12) for digit in (1, 2, 5))
    period = next(period for period in periods if end <= _MOST_INSTANTS * period)
    instants = np.searchsorted(run.t, np.arange(0, end, period) - run.dt / 2)
    header = ["t", "joint", "position", "error", "commanded torque", "measured torque"]
    rows: list[list[str]] = []
    q, _, errors, tau, sensed, _ = run.by_axis
    for k in dict.fromkeys([*instants, len(run.t) - 1]):
        for i, joint in enumerate(run.robot.tree.axes):
            position, error = (format_position(joint, x[k, i], "z.4f") for x in (q, errors))
            effort = units(joint).effort
            measured = "no sensor" if sensed is None else f"{sensed[k, i]:z.4f} {effort}"
            torques = [f"{tau[k, i]:z.4f} {effort}", measured]
            t = "" if i else f"{run.t[k]:g} s"
            rows.append(
                [
                    t,
                    joint.name,
                    position,
                    error,
                    *(["passive", ""] if joint.actuated is False else torques),
                ]
            )
    if run.goal is None:
        header, *rows = ([*row[:3], *row[4:]] for row in [header, *rows])
    return TextTable(_title(run), header, rows, text_columns=2)


def overview(runs: Sequence[RunRecord]) -> list[TextTable]:
    """Return the tables that go under a report's charts."""
    return [each_joint(run) for run in runs]


def each_joint(run: RunRecord) -> TextTable:
    """Return each joint's errors if the run has a goal, or else its drift, and its torques."""
    figures, rows = run.figures, []
    distances = {"largest error": figures.error, "final error": figures.final_error}
    if run.goal is None:
        distances = {"largest drift": figures.drift, "final drift": figures.final_error}
    for i, joint in enumerate(run.robot.tree.axes):
        torques = (figures.peak_torque[i], figures.rms_torque[i], run.by_axis.torque_limits[i])
        efforts = [_effort(x, units(joint).effort) for x in torques]
        efforts = ["passive", "", ""] if joint.actuated is False else efforts
        lengths = [format_position(joint, x[i]) for x in distances.values()]
        rows.append([joint.name, *lengths, *efforts, f"{figures.saturated[i]:.4g} s"])
    header = ["joint", *distances, "peak torque asked", "RMS torque", "limit", "saturated"]
    return TextTable(_title(run), header, rows, text_columns=1)


def _effort(value: float, unit: str) -> str:
    return f"{value:{'.3f' if value < 1e7 else '.3g'}} {unit}" if value < math.inf else "none"


def motor_sizing(profile: sizing.TorqueProfile) -> TextTable:
    title = "Torque that the motion takes, by inverse dynamics"
    return TextTable(title, profile.header, profile.rows(), text_columns=1)


def comparison(runs: Sequence[RunRecord], verdicts: Sequence[Verdict] = ()) -> TextTable:
    """Rank the runs by their largest error: the tool's if all have one, or else any joint's.

    A run that did not complete comes last, and has no rank. Runs that agree to the four digits
    that are shown share a rank.
    """
    error = "error" if any(run.goal is not None for run in runs) else "drift"
    by_tool = all(run.tool_error is not None for run in runs)
    largest = [
        run.figures.tool_error if by_tool else run.figures.error[judged_axes(run.robot)].max()
        for run in runs
    ]
    shown = [float(f"{1000 * x if by_tool else math.degrees(x):.4g}") for x in largest]
    scores = [
        x if run.status == "completed" else math.inf for run, x in zip(runs, shown, strict=True)
    ]
    figures = [_worst_figures(run, error, by_tool) for run in runs]
    rows = []
    for k in sorted(range(len(runs)), key=scores.__getitem__):
        run, rank = runs[k], str(1 + sum(score < scores[k] for score in scores))
        words = [rank if run.status == "completed" else "–", run.controller, run.simulator]
        words += [run.status, *([verdicts[k].word] if verdicts else [])]
        rows.append([*words, *(f"{x:.4g}" for x in figures[k].values())])
    header = ["rank", "controller", "simulator", "status", *(["verdict"] if verdicts else [])]
    title = f"The runs, ranked by their largest {'tool error' if by_tool else error}"
    title += ". Each figure is that of the worst joint"
    return TextTable(title, [*header, *figures[0]], rows, text_columns=len(header))


def _worst_figures(run: RunRecord, error: str, with_tool: bool) -> dict[str, float]:
    """Return the largest figures by their headings. Sliding joints have columns of their own."""
    figures, joints = run.figures, run.robot.tree.axes
    worst = {"tool error [mm]": 1000 * figures.tool_error} if with_tool else {}
    judged = judged_axes(run.robot)
    for unit in dict.fromkeys(map(units, itertools.compress(joints, judged))):
        alike = judged & [units(joint) == unit for joint in joints]
        effort = f"{'torque' if unit.position == '°' else 'force'} [{unit.effort}]"
        worst[f"{error} [{unit.position}]"] = unit.scale * figures.error[alike].max()
        worst[f"peak {effort}"] = figures.peak_torque[alike].max()
        worst[f"RMS {effort}"] = figures.rms_torque[alike].max()
    return worst | {"saturated [s]": figures.saturated.max()}


def joint_figures(run: RunRecord) -> dict[str, Any]:
    """Return a run's figures in SI units, as columns with a row for each joint."""
    n = run.robot.space.nv
    names = {"robot": run.robot.name, "simulator": run.simulator, "controller": run.controller}
    figures = {key: values for key, values in vars(run.figures).items() if np.ndim(values)}
    limits = [limit if limit < math.inf else None for limit in run.by_axis.torque_limits]
    columns = {key: [name] * n for key, name in names.items()}
    return columns | {"joint": run.robot.space.velocity_names} | figures | {"torque_limit": limits}


def _title(run: RunRecord) -> str:
    return f"{run.robot.name} under {run.controller} in {run.simulator}"
