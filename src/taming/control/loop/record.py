"""The record of a control run: its conditions, its samples, and its metrics for each joint."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from taming.control.loop.disturbances import Push
from taming.control.loop.timing import LoopTiming
from taming.model.collision_shapes import touching_in
from taming.model.joint import units
from taming.model.joint_values import spread_over_velocities
from taming.model.ranges import JointRanges
from taming.model.robot import Robot
from taming.model.space import displacements, offsets
from taming.model.world import World
from taming.support.arguments import Array
from taming.support.tables import Tabular

_SLACK = 1e-4  # [rad or m]. A joint that rests on a limit is not outside it.
_OVERSPEED = 1.01  # A motion that is planned at a speed limit is followed a little past it.
_MOST_COLLISIONS_NAMED = 4
CONTACT_COLUMNS = ("force_x", "force_y", "force_z", "normal_force", "point_x", "point_y", "point_z")


@dataclass(frozen=True, eq=False)
class Metrics:
    """One value for each velocity, over every step of a run, however few samples were kept.

    For a passive joint, the figures of torque are zero.

    Attributes:
        drift: The largest distance from the start [rad or m].
        error: The largest distance from the goal.
        final_error: The distance from the goal at the end.
        peak_torque: The most that the controller asked for [N m or N], before the limit.
        rms_torque: The root mean square of the torque that was applied.
        saturated: For how long the limit cut the torque [s].
        outside: For how long the joint was outside its range [s].
        tool_error: The tool's largest distance from its goal [m]: one number.
        peak_speed: The highest speed [rad/s or m/s].
    """

    drift: Array
    error: Array
    final_error: Array
    peak_torque: Array
    rms_torque: Array
    saturated: Array
    outside: Array
    tool_error: float
    peak_speed: Array


class MetricsAccumulator:
    """Adds up blocks of steps."""

    def __init__(self, robot: Robot, start: Array) -> None:
        self._robot, self._start, limits, n = robot, start, robot.limits, robot.space.nv
        self._lower, self._upper = limits.lower - _SLACK, limits.upper + _SLACK
        self._peaks, self._sums = np.zeros((4, n)), np.zeros((3, n))
        self._final_error, self._seconds, self._tool_error = np.zeros(n), 0.0, 0.0

    def add(
        self,
        dt: float,
        q: Array,
        qd: Array,
        goal: Array,
        commanded: Array,
        tau: Array,
        tool_error: Array | None,
    ) -> None:
        """Count rows that each stand for `dt` seconds."""
        # NumPy reduces along the last axis many times faster than along the first.
        space = self._robot.space
        moved, errors = (np.abs(offsets(space, x, q).T.copy()) for x in (self._start, goal))
        commanded, tau = (spread_over_velocities(self._robot, x).T.copy() for x in (commanded, tau))
        q = displacements(space, q).T.copy()
        low, high, drift = q.min(axis=1), q.max(axis=1), moved.max(axis=1)
        peaks = [drift, errors.max(1), np.abs(commanded).max(1), np.abs(qd.T.copy()).max(1)]
        self._peaks = np.maximum(self._peaks, peaks)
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
        (drift, error, peak, speed), (squares, saturated, outside) = self._peaks, self._sums.copy()
        rms = np.sqrt(squares / (self._seconds or 1.0))
        final = self._final_error
        return Metrics(drift, error, final, peak, rms, saturated, outside, self._tool_error, speed)


class RunWarning(UserWarning):
    """A run may mislead: for instance, a torque saturated, or an argument could not act."""


class Collision(NamedTuple):
    """A link of the robot pressed on `other`, first at time `t` [s], with at most `force` [N]."""

    link: str
    other: str
    t: float
    force: float


class Planning(NamedTuple):
    """What a predictive controller's plans took, on the clock of the machine that ran it.

    Attributes:
        t: The run's time at each plan [s].
        seconds: How long each plan took [s].
        period: The run's time from one plan to the next [s].
    """

    t: Array
    seconds: Array
    period: float

    @classmethod
    def of(cls, times: Sequence[Sequence[float]], end: float) -> "Planning":
        """Return the record of pairs (t, seconds), in a run that lasted until `end`."""
        t, seconds = np.array(times, float).T
        return cls(t, seconds, round(float(np.median(np.diff(t))), 9) if len(t) > 1 else end)

    @property
    def late(self) -> int:
        """How many plans took longer than the period. A simulator waits for them; a robot won't."""
        return int((self.seconds > self.period).sum())


class AxisSamples(NamedTuple):
    """A run with one column for each velocity, as tables and charts show it.

    A quaternion is its rotation vector, and a passive joint has no torque and no limit. `error`
    is the distance from the goal, or without one from the start.
    """

    q: Array
    goal: Array | None
    error: Array
    tau: Array
    measured: Array | None
    torque_limits: Array


RunStatus: TypeAlias = Literal["completed", "diverged", "interrupted", "failed", "unfinished"]


def column_names(robot: Robot) -> dict[str, Sequence[str]]:
    """Return the names of the columns of each array of `RunSamples`."""
    q, qd, u = robot.space.position_names, robot.space.velocity_names, robot.actuated
    return {"q": q, "qd": qd, "tau": u, "measured": u, "goal": q}


@dataclass(frozen=True, eq=False, repr=False)
class RunSamples:
    """A row for each time. The torques have a column for each actuated joint.

    Attributes:
        t: Time [s].
        q, qd: The simulator's true state, without the sensors' noise.
        tau: The torque that is held from t on, after the limits. The last row repeats the one
            before it.
        measured: The torque at the simulator's joint sensors in that step. None without sensors.
        goal: The target's position. None without a target.
        tool_error: How far the tool is from where the goal puts it [m]. None without a tool.
        contacts: For each touching link, the `CONTACT_COLUMNS` of that step. None without a world.
    """

    t: Array
    q: Array
    qd: Array
    tau: Array
    measured: Array | None
    goal: Array | None
    tool_error: Array | None
    contacts: Array | None = field(default=None, kw_only=True)

    def named(self, conditions: "RunConditions") -> dict[str, Array]:
        columns = {"t": self.t}
        for key, joints in column_names(conditions.robot).items():
            if (values := getattr(self, key)) is not None:
                columns |= {f"{key}_{name}": x for name, x in zip(joints, values.T, strict=True)}
        if self.contacts is not None:
            flat = self.contacts.reshape(len(self.t), -1).T
            columns |= dict(zip(contact_names(conditions), flat, strict=True))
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
    world: World | None = field(default=None, kw_only=True)

    @property
    def touching(self) -> Sequence[str]:
        """The links that can touch the world."""
        return touching_in(self.robot, self.world) if self.world else ()


def contact_names(conditions: RunConditions) -> list[str]:
    """Return the names of the columns of `RunSamples.contacts`."""
    return [f"{kind}_{link}" for link in conditions.touching for kind in CONTACT_COLUMNS]


@dataclass(frozen=True, eq=False, repr=False)
class RunRecord(RunSamples, RunConditions, Tabular):
    """A run. Where its `status` is not "completed", `message` says what stopped it.

    Attributes:
        timing: How well the loop kept time. None unless the run was on hardware.
        collisions: What a link ran into, in order of time. CoppeliaSim reports these. In a
            world they are the overlaps that were not simulated, and have no force.
        planning: The time that each plan took. None unless the controller has `planning_times`,
            a list of the run's time and the seconds taken, for each plan of this run.
    """

    figures: Metrics
    status: RunStatus
    message: str
    timing: LoopTiming | None = field(default=None, kw_only=True)
    collisions: Sequence[Collision] = ()
    planning: Planning | None = None

    def __repr__(self) -> str:
        return (
            f"<Run of {self.robot.name!r} under {self.controller} in {self.simulator}: "
            f"{self.t[-1]:g} s, {self.status}>"
        )

    @cached_property
    def by_axis(self) -> AxisSamples:
        robot, space = self.robot, self.robot.space
        return AxisSamples(
            displacements(space, self.q),
            None if self.goal is None else displacements(space, self.goal),
            offsets(space, self.q[0] if self.goal is None else self.goal, self.q),
            spread_over_velocities(robot, self.tau),
            None if self.measured is None else spread_over_velocities(robot, self.measured),
            spread_over_velocities(robot, self.torque_limits, math.inf),
        )

    @property
    def notes(self) -> list[str]:
        """Warnings about the run: its set-up, collisions, an early end, and broken limits."""
        joints, figures, notes = self.robot.tree.axes, self.figures, list(self.remarks)
        if self.collisions:
            notes.append(_collision_note(self.collisions, self.world is None))
        if self.message and self.status in ("completed", "unfinished"):
            notes.append(self.message)
        for i in np.flatnonzero(figures.saturated):
            unit = units(joints[i]).effort
            notes.append(
                f"Joint {joints[i].name!r} saturated for {figures.saturated[i]:.4g} s: the "
                f"controller asked for up to {figures.peak_torque[i]:.4g} {unit}, but its torque "
                f"limit is {self.by_axis.torque_limits[i]:.4g} {unit}."
            )
        if self.timing:  # On hardware, a joint past a limit ends the run, whose message says so.
            return notes + self.timing.notes
        fastest = JointRanges.of(self.robot).speed
        if speeding := [
            f"{joints[i].name} reached {figures.peak_speed[i]:.4g} "
            f"{'rad' if joints[i].turns else 'm'}/s (limit {fastest[i]:.4g})"
            for i in np.flatnonzero(figures.peak_speed > _OVERSPEED * fastest)
        ]:
            notes.append(
                f"Past their speed limits, since none is simulated: {', '.join(speeding)}."
            )
        for push in (push for push in self.pushes if push.start >= self.t[-1]):
            notes.append(f"The push from t = {push.start:g} s never acted: the run ended first.")
        has_stops = self.world is not None and self.world.end_stops
        if not has_stops and (outside := [joints[i].name for i in np.flatnonzero(figures.outside)]):
            notes.append(
                f"Past their position limits, since no end stop is simulated: {', '.join(outside)}."
            )
        return notes

    @property
    def contact_forces(self) -> dict[str, Array]:
        """The world's force on each touching link, along its axes [N]: a row for each time."""
        if self.contacts is None:
            return {}
        return {link: self.contacts[:, i, :3] for i, link in enumerate(self.touching)}

    @property
    def normal_force(self) -> Array:
        """The sum of all contacts' normal forces [N], at each time."""
        return np.zeros(len(self.t)) if self.contacts is None else self.contacts[..., 3].sum(axis=1)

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
        return self.named(self)

    def summary(self) -> dict[str, Any]:
        """Return the headline figures: `_deg` over the joints that turn, `_mm` over the others."""
        figures = self.figures
        summary: dict[str, Any] = {"robot": self.robot.name, "simulator": self.simulator}
        summary |= {"controller": self.controller, "status": self.status}
        summary |= {"duration": float(self.t[-1]), "dt": self.dt}
        summary |= {"missed_deadlines": self.timing.missed} if self.timing else {}
        summary |= self._largest("max_drift", figures.drift)
        if self.goal is not None:
            summary |= self._largest("max_error", figures.error)
            summary |= self._largest("final_error", figures.final_error)
        if self.tool_error is not None:
            summary["max_tool_error_mm"] = 1000 * figures.tool_error
        if self.deflection is not None:
            summary["deflection_mm"] = 1000 * self.deflection
        summary["saturated_s"] = float(figures.saturated.max())
        if planning := self.planning:
            summary["median_planning_ms"] = 1000 * float(np.median(planning.seconds))
            summary["max_planning_ms"] = 1000 * float(planning.seconds.max())
            summary |= {"planning_period_ms": 1000 * planning.period, "late_plans": planning.late}
        return summary | ({"message": self.message} if self.message else {})

    def _largest(self, name: str, distances: Array) -> dict[str, float]:
        turns, judged = self.robot.limits.turns, judged_axes(self.robot)
        largest = {f"{name}_deg": math.degrees(distances[turns & judged].max(initial=0))}
        if (slides := ~turns & judged).any():
            largest[f"{name}_mm"] = 1000 * float(distances[slides].max())
        return largest


def axis_label(robot: Robot, i: int) -> str:
    """Name velocity i's axis so that it suits a position too: "base along x", not "base_vx"."""
    axis = robot.tree.axes[i]
    if i in robot.space.flat_entries:
        return axis.name
    joint, ending = axis.name.rsplit("_", 1)
    return f"{joint} {'about' if axis.turns else 'along'} {ending[-1]}"


def judged_axes(robot: Robot) -> NDArray[np.bool_]:
    """Return the velocities whose drift and error count. In a loop, passive joints only follow."""
    follow = bool(robot.loops and robot.actuated)
    return np.array([not follow or axis.actuated is not False for axis in robot.tree.axes])


def _collision_note(collisions: Sequence[Collision], simulated: bool) -> str:
    named = [
        f"{x.link} with {x.other} from t = {x.t:.4g} s" + f" (up to {x.force:.3g} N)" * simulated
        for x in collisions[:_MOST_COLLISIONS_NAMED]
    ]
    if more := len(collisions) - len(named):
        named.append(f"and {more} more")
    if not simulated:
        return f"Shapes passed through each other, which is not simulated: {'; '.join(named)}."
    return (
        f"The robot collided, which its model does not allow for: {'; '.join(named)}. "
        "Change the start or the motion, or switch collisions off with --set collisions=false "
        "(collisions=False in Python)."
    )
