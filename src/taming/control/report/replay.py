"""Runs on the stage of a 3D view: link poses, pushes, contact forces and tool paths."""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from taming.control.loop.record import RunRecord
from taming.control.report.charts import color, touched
from taming.model.robot import default_tool
from taming.model.visuals import size_of
from taming.plotting.meshes import robot_meshes
from taming.plotting.palette import INK
from taming.plotting.poses import link_poses, upright
from taming.plotting.scenery import scenery
from taming.plotting.stage import ARROW_COLOR, Motion, Stage, Track, set_stage
from taming.support.arguments import Array

CONTACT_COLOR = "#008a45"
_LONGEST = 2.0  # In arrows of the usual force. An impact is far larger, and lasts one step.


class Replay(NamedTuple):
    """A motion for each run, and the mesh files that could not be drawn."""

    stage: Stage
    motions: list[Motion]
    missing: list[str]


class ForceScale(NamedTuple):
    """How contact forces become arrows: newtons per metre, up to the force `most`."""

    per_metre: float
    most: float

    def __str__(self) -> str:
        return (
            f"Contact forces are green, at {self.per_metre:g} N per metre, up to {self.most:g} N."
        )


def force_scale(runs: Sequence[RunRecord]) -> ForceScale | None:
    """Return one scale for all the runs, on which their usual force is a quarter of the robot."""
    forces = [x.contacts[x.contacts[..., 3] > 0, :3] for x in runs if x.contacts is not None]
    sizes = np.linalg.norm(np.concatenate([np.empty((0, 3)), *forces]), axis=1)
    if not (sizes := sizes[np.isfinite(sizes) & (sizes > 0)]).size:
        return None
    usual = np.quantile(sizes, 0.9)
    scale = (usual / (0.25 * size_of(runs[0].robot)), _LONGEST * usual)
    return ForceScale(*(float(f"{x:.2g}") for x in scale))


class Filming:
    """Turns samples of runs into motions of these links of the first run's robot, and its tool."""

    def __init__(self, runs: Sequence[RunRecord], links: Sequence[str]) -> None:
        robot = runs[0].robot
        known = [link.name for link in robot.links]
        tool = runs[0].tool if runs[0].tool in known else default_tool(robot)
        pushed = [push.link for run in runs for push in run.pushes if push.link in known]
        self.links = list(dict.fromkeys([*links, tool, *pushed]))
        self._runs, self._tool = runs, self.links.index(tool)
        self._poses, self._arrow_length = link_poses(robot, self.links), 0.25 * size_of(robot)
        self._scale, self._touched = force_scale(runs), [touched(run) for run in runs]

    def motion(self, index: int, rows: Any) -> Motion:
        """Return the run of this index, with a frame for each of these rows of its samples."""
        run = self._runs[index]
        poses = self._poses(run.q[rows])
        tracks = [Track(poses[:, self._tool, :, 3], color(index))]
        if run.goal is not None:
            tracks.append(Track(self._poses(run.goal[rows])[:, self._tool, :, 3], INK, True))
        pushes, contacts = self._pushes(run, poses, run.t[rows]), self._contacts(index, rows)
        colors = [ARROW_COLOR] * pushes.shape[1] + [CONTACT_COLOR] * contacts.shape[1]
        return Motion(poses, np.concatenate([pushes, contacts], axis=1), tracks, colors)

    def _contacts(self, index: int, rows: Any) -> Array:
        """Return an arrow for each link that ever touches, from its centre of pressure."""
        run = self._runs[index]
        if run.contacts is None or self._scale is None:
            return np.empty((len(run.t[rows]), 0, 2, 3))
        values = run.contacts[rows][:, self._touched[index]]
        force, tails = values[..., :3], values[..., 4:]
        size = np.linalg.norm(force, axis=-1, keepdims=True)
        heads = tails + force / self._scale.per_metre / np.maximum(1, size / self._scale.most)
        return np.where(values[..., 3, None, None] > 0, np.stack([tails, heads], axis=2), np.nan)

    def _pushes(self, run: RunRecord, poses: Array, t: Array) -> Array:
        arrows = np.full((len(t), len(run.pushes), 2, 3), np.nan)
        for i, push in enumerate(run.pushes):
            force, acting = np.array(push.force, dtype=float), (push.start <= t) & (t < push.stop)
            if force.any() and push.link in self.links:
                heads = poses[acting, self.links.index(push.link)] @ np.append(push.at, 1)
                tails = heads - self._arrow_length * force / math.hypot(*force)
                arrows[acting, i] = np.stack([tails, heads], axis=1)
        return arrows


def replay(runs: Sequence[RunRecord], rows: Sequence[Any], max_faces: int) -> Replay:
    """Film runs of one robot in the first one's world. `rows` has each run's frames, as samples."""
    robot = runs[0].robot
    parts, missing = robot_meshes(robot, max_faces)
    filming = Filming(runs, [part.link for part in parts])
    motions = [filming.motion(index, chosen) for index, chosen in enumerate(rows)]
    solids, floors = scenery(robot, runs[0].world)
    stage = set_stage(filming.links, [*parts, *solids], motions, upright(robot), floors)
    return Replay(stage, motions, missing)


def nearest_rows(run: RunRecord, t: Array | float) -> Any:
    """Return the row of the sample that is nearest to each time."""
    return np.searchsorted((run.t[:-1] + run.t[1:]) / 2, t)


def ending(run: RunRecord) -> str:
    """Return what is said of a run at a time after its last sample."""
    # The state in which a run diverged is no sample, so only its message has that time.
    stated = re.search(r", at t = (\S+) s: ", run.message) if run.status == "diverged" else None
    end = stated[1] if stated else f"{run.t[-1]:.10g}"
    return f"ended at {end} s" + ("" if run.status == "completed" else f": {run.status}")
