"""The record of a control run: its conditions, its samples, and its metrics for each joint."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from taming.control.loop.disturbances import Push
from taming.model.joint import units
from taming.model.robot import Robot
from taming.support.arguments import Array
from taming.support.tables import Tabular

_SLACK = 1e-4  # [rad or m]. A joint that rests on a limit is not outside it.


@dataclass(frozen=True, eq=False)
class Metrics:
    """One value for each joint, over every step of a run, however few samples were kept.

    Attributes:
        drift: The largest distance from the start [rad or m].
        error: The largest distance from the goal.
        final_error: The distance from the goal at the end.
        peak_torque: The most that the controller asked for [N m or N], before the limit.
        rms_torque: The root mean square of the torque that was applied.
        saturated: For how long the limit cut the torque [s].
        outside: For how long the joint was outside its range [s].
        tool_error: The tool's largest distance from its goal [m]: one number.
    """

    drift: Array
    error: Array
    final_error: Array
    peak_torque: Array
    rms_torque: Array
    saturated: Array
    outside: Array
    tool_error: float


class MetricsAccumulator:
    """Adds up blocks of steps."""

    def __init__(self, start: Array, lower: Array, upper: Array) -> None:
        self._start, self._lower, self._upper = start, lower - _SLACK, upper + _SLACK
        self._peaks, self._sums = np.zeros((2, 3, len(start)))
        self._final_error, self._seconds, self._tool_error = np.zeros(len(start)), 0.0, 0.0

    def add(
        self,
        dt: float,
        q: Array,
        goal: Array,
        commanded: Array,
        tau: Array,
        tool_error: Array | None,
    ) -> None:
        """Count rows that each stand for `dt` seconds."""
        # NumPy reduces along the last axis many times faster than along the first.
        q, commanded, tau = q.T.copy(), commanded.T.copy(), tau.T.copy()
        low, high, errors = q.min(axis=1), q.max(axis=1), np.abs(q - goal.T)
        drift = np.maximum(high - self._start, self._start - low)
        self._peaks = np.maximum(self._peaks, [drift, errors.max(1), np.abs(commanded).max(1)])
        with np.errstate(over="ignore", invalid="ignore"):
            self._sums[0] += dt * np.vecdot(tau, tau)
        if (cut := commanded != tau).any():
            self._sums[1] += dt * cut.sum(axis=1)
        if (low < self._lower).any() or (high > self._upper).any():
            self._sums[2] += dt * ((self._lower > q.T) | (self._upper < q.T)).sum(axis=0)
        self._final_error = errors[:, -1].copy()
        self._seconds += dt * q.shape[1]
        if tool_error is not None:
            self._tool_error = max(self._tool_error, float(tool_error.max()))

    def figures(self) -> Metrics:
        (drift, error, peak), (squares, saturated, outside) = self._peaks, self._sums.copy()
        rms = np.sqrt(squares / (self._seconds or 1.0))
        final = self._final_error
        return Metrics(drift, error, final, peak, rms, saturated, outside, self._tool_error)


RunStatus: TypeAlias = Literal["completed", "diverged", "interrupted", "failed", "unfinished"]


@dataclass(frozen=True, eq=False, repr=False)
class RunSamples:
    """A row for each time, and a column for each joint.

    Attributes:
        t: Time [s].
        q, qd: The simulator's true state, without the sensors' noise.
        tau: The torque that is held from t on, after the limits. The last row repeats the one
            before it.
        measured: The torque at the simulator's joint sensors in that step. None without sensors.
        goal: The target's position. None without a target.
        tool_error: How far the tool is from where the goal puts it [m]. None without a tool.
    """

    t: Array
    q: Array
    qd: Array
    tau: Array
    measured: Array | None
    goal: Array | None
    tool_error: Array | None

    def named(self, joints: Sequence[str]) -> dict[str, Array]:
        columns = {"t": self.t}
        for key in ("q", "qd", "tau", "measured", "goal"):
            if (values := getattr(self, key)) is not None:
                columns |= {f"{key}_{name}": x for name, x in zip(joints, values.T, strict=True)}
        return columns if self.tool_error is None else columns | {"tool_error": self.tool_error}


@dataclass(frozen=True, eq=False, repr=False)
class RunConditions:
    """The conditions of a run, which are known before it starts.

    Attributes:
        robot: The model that the controller was given.
        dt: The simulator's step [s].
        torque_limits: Infinite where there is none.
        remarks: Warnings about the set-up, such as a start that gravity does not load.
    """

    robot: Robot
    simulator: str
    controller: str
    dt: float
    torque_limits: Array
    tool: str | None
    pushes: Sequence[Push]
    remarks: Sequence[str]


@dataclass(frozen=True, eq=False, repr=False)
class RunRecord(RunSamples, RunConditions, Tabular):
    """A run. Where its `status` is not "completed", `message` says what stopped it."""

    figures: Metrics
    status: RunStatus
    message: str

    def __repr__(self) -> str:
        return (
            f"<Run of {self.robot.name!r} under {self.controller} in {self.simulator}: "
            f"{self.t[-1]:g} s, {self.status}>"
        )

    @property
    def notes(self) -> list[str]:
        """Warnings about the run: an unloaded start, saturation, and joints out of range."""
        joints, figures, notes = self.robot.tree.independent, self.figures, list(self.remarks)
        for i in np.flatnonzero(figures.saturated):
            unit = units(joints[i]).effort
            notes.append(
                f"Joint {joints[i].name!r} saturated for {figures.saturated[i]:.4g} s: the "
                f"controller asked for up to {figures.peak_torque[i]:.4g} {unit}, but its torque "
                f"limit is {self.torque_limits[i]:.4g} {unit}."
            )
        for push in (push for push in self.pushes if push.start >= self.t[-1]):
            notes.append(f"The push from t = {push.start:g} s never acted: the run ended first.")
        if outside := [joints[i].name for i in np.flatnonzero(figures.outside)]:
            notes.append(
                f"Past their position limits, since no end stop is simulated: {', '.join(outside)}."
            )
        return notes

    @property
    def deflection(self) -> float | None:
        """How far the tool is from its goal [m] just before the last push lets go."""
        stops = [push.stop for push in self.pushes if push.start < self.t[-1]]
        if self.tool_error is None or not stops:
            return None
        last = np.searchsorted(self.t, max(stops), side="right") - 1
        return float(self.tool_error[last])

    def columns(self) -> dict[str, Array]:
        """Return the samples as a table: t, then q_<joint> for each joint, and so on."""
        return self.named(self.robot.joint_names)

    def summary(self) -> dict[str, Any]:
        """Return the headline figures: `_deg` over the joints that turn, `_mm` over the others."""
        figures = self.figures
        summary: dict[str, Any] = {"robot": self.robot.name, "simulator": self.simulator}
        summary |= {"controller": self.controller, "status": self.status}
        summary |= {"duration": float(self.t[-1]), "dt": self.dt}
        summary |= self._largest("max_drift", figures.drift)
        if self.goal is not None:
            summary |= self._largest("max_error", figures.error)
            summary |= self._largest("final_error", figures.final_error)
        if self.tool_error is not None:
            summary["max_tool_error_mm"] = 1000 * figures.tool_error
        if self.deflection is not None:
            summary["deflection_mm"] = 1000 * self.deflection
        summary["saturated_s"] = float(figures.saturated.max())
        return summary | ({"message": self.message} if self.message else {})

    def _largest(self, name: str, distances: Array) -> dict[str, float]:
        turns = np.array([joint.turns for joint in self.robot.tree.independent])
        largest = {f"{name}_deg": math.degrees(distances[turns].max(initial=0))}
        if not turns.all():
            largest[f"{name}_mm"] = 1000 * float(distances[~turns].max())
        return largest
