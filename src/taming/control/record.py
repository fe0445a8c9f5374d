"""What a run leaves behind: its samples, its figures, and how it ended."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from taming.control.disturbances import Push
from taming.control.figures import Figures
from taming.model.joint import Joint
from taming.model.pose import Array
from taming.model.robot import Robot

Status: TypeAlias = Literal["completed", "diverged", "interrupted", "failed", "unfinished"]


class Units(NamedTuple):
    """How people are shown a joint: its position times `scale`, in `position`."""

    scale: float
    position: str
    effort: str


def units(joint: Joint) -> Units:
    return Units(180 / math.pi, "°", "N m") if joint.turns else Units(1000.0, "mm", "N")


def length(joint: Joint, value: float, style: str | None = None) -> str:
    """Return a joint's position or distance as people read it: 12.34° or 4.5 mm."""
    unit = units(joint)
    style = style or (".0f" if 1e3 < abs(value * unit.scale) < 1e9 else ".4g")
    return f"{value * unit.scale:{style}}{'' if joint.turns else ' '}{unit.position}"


@dataclass(frozen=True, eq=False, repr=False)
class Samples:
    """A row for each time, and a column for each joint.

    Attributes:
        t: Time [s].
        q, qd: The simulator's true state, without the sensors' noise.
        tau: The torque that is held from t on, after the limits. The last row repeats the one
            before it.
        measured: What the simulator's joint sensors felt in that step. None without sensors.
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
class Conditions:
    """What is known of a run before it starts.

    Attributes:
        robot: The model that the controller was given.
        dt: The simulator's step [s].
        torque_limits: Infinite where there is none.
        remarks: What a reader should know of the set-up.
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
class Record(Samples, Conditions):
    """A run. Where its `status` is not "completed", `message` says what stopped it."""

    figures: Figures
    status: Status
    message: str

    def __repr__(self) -> str:
        return (
            f"<Run of {self.robot.name!r} under {self.controller} in {self.simulator}: "
            f"{self.t[-1]:g} s, {self.status}>"
        )

    @property
    def notes(self) -> list[str]:
        """What a reader should know: an unloaded start, saturation, joints out of range."""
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
