"""A run's tables, for the terminal and the report."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from taming.control.loop.record import RunRecord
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
    for k in dict.fromkeys([*instants, len(run.t) - 1]):
        for i, joint in enumerate(run.robot.tree.independent):
            position, effort = format_position(joint, run.q[k, i], "z.4f"), units(joint).effort
            error = (
                ""
                if run.goal is None
                else format_position(joint, run.q[k, i] - run.goal[k, i], "z.4f")
            )
            measured = (
                "no sensor" if run.measured is None else f"{run.measured[k, i]:z.4f} {effort}"
            )
            t = "" if i else f"{run.t[k]:g} s"
            rows.append(
                [t, joint.name, position, error, f"{run.tau[k, i]:z.4f} {effort}", measured]
            )
    if run.goal is None:
        header, *rows = ([*row[:3], *row[4:]] for row in [header, *rows])
    return TextTable(_title(run), header, rows, text_columns=2)


def overview(runs: Sequence[RunRecord]) -> list[TextTable]:
    """Return a report's tables."""
    return [*([comparison(runs)] if len(runs) > 1 else []), *map(each_joint, runs)]


def each_joint(run: RunRecord) -> TextTable:
    header = ["joint", "largest drift", "largest error", "final error"]
    header += ["peak torque asked", "RMS torque", "limit", "saturated"]
    figures, rows = run.figures, []
    for i, joint in enumerate(run.robot.tree.independent):
        distances = (figures.drift[i], figures.error[i], figures.final_error[i])
        torques = (figures.peak_torque[i], figures.rms_torque[i], run.torque_limits[i])
        efforts = [f"{x:.3f} {units(joint).effort}" if x < math.inf else "none" for x in torques]
        lengths = [format_position(joint, x) for x in distances]
        rows.append([joint.name, *lengths, *efforts, f"{figures.saturated[i]:.4g} s"])
    return TextTable(_title(run), header, rows, text_columns=1)


def motor_sizing(profile: sizing.TorqueProfile) -> TextTable:
    title = "Torque that the motion takes, by inverse dynamics"
    return TextTable(title, profile.header, profile.rows(), text_columns=1)


def comparison(runs: Sequence[RunRecord]) -> TextTable:
    """Return a row for each run, with the figures that they all have."""
    titles = {"max_drift_deg": "drift [°]", "max_drift_mm": "drift [mm]"}
    if runs[0].goal is not None:
        titles = {"max_error_deg": "error [°]", "max_error_mm": "error [mm]"}
    titles |= {"max_tool_error_mm": "tool error [mm]", "saturated_s": "saturated [s]"}
    summaries = [run.summary() for run in runs]
    keys = [key for key in titles if key in summaries[0]]
    words = ("controller", "simulator", "status")
    rows = [[*(s[word] for word in words), *(f"{s[key]:.4g}" for key in keys)] for s in summaries]
    header = [*words, *(titles[key] for key in keys)]
    return TextTable("The runs compared, at their worst", header, rows, text_columns=3)


def joint_figures(run: RunRecord) -> dict[str, Any]:
    """Return a run's figures in SI units, as columns with a row for each joint."""
    n = len(run.robot.joint_names)
    names = {"robot": run.robot.name, "simulator": run.simulator, "controller": run.controller}
    figures = {key: values for key, values in vars(run.figures).items() if np.ndim(values)}
    limits = [limit if limit < math.inf else None for limit in run.torque_limits]
    columns = {key: [name] * n for key, name in names.items()}
    return columns | {"joint": run.robot.joint_names} | figures | {"torque_limit": limits}


def _title(run: RunRecord) -> str:
    return f"{run.robot.name} under {run.controller} in {run.simulator}"
