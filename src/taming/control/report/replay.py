"""The 3D replay of runs: the robot's triangles, its pose in each frame, and the camera."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from taming.algebra.lie import z_along
from taming.compiler.kernel import compile_function
from taming.control.loop.record import RunRecord
from taming.dynamics.formulation import Formulation
from taming.dynamics.quantities import Quantity
from taming.model.robot import Robot, default_tool
from taming.model.visuals import size_of
from taming.plotting.meshes import MeshPart, robot_meshes
from taming.support.arguments import Array

_MOUNT = "mount"  # The joint that `Robot.with_base` adds.
ELEVATION = 0.35  # [rad], of the camera at first.


class RunFrames(NamedTuple):
    """One run. Its points are on the stage, where z is up and the camera looks along y.

    Attributes:
        rows: The sample that each frame shows.
        poses: (frames, links, 3, 4).
        trace, goal: (frames, 3), the paths of the tool and of its goal, if it has one.
        arrows: (frames, pushes, 2, 3), the tail and the head of each force; NaN while it is off.
    """

    rows: Any
    poses: Array
    trace: Array
    goal: Array | None
    arrows: Array


class Replay(NamedTuple):
    """All that moves is within `radius` of `center`. `floor` holds the ends of a grid's lines."""

    t: Array
    links: list[str]
    parts: list[MeshPart]
    missing: list[str]
    takes: list[RunFrames]
    center: Array
    radius: float
    floor: Array


def link_poses(robot: Robot, names: Sequence[str]) -> Callable[..., Array]:
    """Return a kernel from q to the top three rows of each of these links' poses."""
    poses = Quantity("poses", ("q",), lambda motion: [motion.mechanism.pose(x)[:3] for x in names])
    return compile_function(Formulation(robot).trace(poses), width=2)


def replay(runs: Sequence[RunRecord], fps: float, max_frames: int, max_faces: int) -> Replay:
    """Film runs of one robot. One too long for `max_frames` gets fewer frames a second."""
    robot, end = runs[0].robot, max(run.t[-1] for run in runs)
    parts, missing = robot_meshes(robot, max_faces)
    tool = runs[0].tool if runs[0].tool in _link_names(robot) else default_tool(robot)
    pushed = (push.link for run in runs for push in run.pushes if push.link in _link_names(robot))
    names = list(dict.fromkeys([tool, *(part.link for part in parts), *pushed]))
    t, poses = (
        np.linspace(0, end, min(max_frames, round(end * fps) + 2) - 1),
        link_poses(robot, names),
    )
    rows = [np.searchsorted(run.t, t - run.dt / 2).clip(max=len(run.t) - 1) for run in runs]
    in_world = [poses(run.q[k]) for run, k in zip(runs, rows, strict=True)]
    corners = np.concatenate([_corners(parts, names, X) for X in in_world])
    R_SW = _stage_axes(robot, corners)
    takes = []
    for run, k, X in zip(runs, rows, in_world, strict=True):
        goal = None if run.goal is None else poses(run.goal[k])[:, 0, :, 3] @ R_SW.T
        arrows = _arrows(run, names, X, t, 0.25 * size_of(robot)) @ R_SW.T
        takes.append(RunFrames(k, R_SW @ X, X[:, 0, :, 3] @ R_SW.T, goal, arrows))
    tails = [take.arrows.reshape(-1, 3) for take in takes]
    seen = np.concatenate([corners @ R_SW.T, *tails])
    center = (np.nanmin(seen, axis=0) + np.nanmax(seen, axis=0)) / 2
    radius = float(np.nanmax(np.linalg.norm(seen - center, axis=1)))
    floor = _floor(R_SW @ ground(robot)[:3], center, radius)
    return Replay(t, names, parts, missing, takes, center, radius, floor)


def _link_names(robot: Robot) -> list[str]:
    return [link.name for link in robot.links]


def _corners(parts: Sequence[MeshPart], names: list[str], poses: Array) -> Array:
    """Return each part's outermost vertices, in some of the frames."""
    points = []
    for part in parts:
        X = poses[:: 1 + len(poses) // 100, names.index(part.link)]
        outer = part.vertices[[*part.vertices.argmin(axis=0), *part.vertices.argmax(axis=0)]]
        points.append((outer @ X[..., :3].mT + X[:, None, :, 3]).reshape(-1, 3))
    return np.concatenate(points)


def upright(robot: Robot) -> Array:
    """Return axes in the world whose z is against gravity."""
    gravity = np.array(robot.gravity, dtype=float)
    return z_along(-gravity / math.hypot(*gravity) if gravity.any() else (0, 0, 1))[:3, :3]


def ground(robot: Robot) -> Array:
    """Return the pose of the plane under the robot: a level floor, or the wall of its mount."""
    X_WG = np.eye(4)
    X_WG[:3, :3] = upright(robot)
    mounts = [joint for joint in robot.tree.base.fixed[:1] if joint.name == _MOUNT]
    return mounts[0].origin.matrix() if mounts else X_WG


def _stage_axes(robot: Robot, points: Array) -> Array:
    """Return R_SW, which puts gravity down, and the robot's widest side nearly across the view."""
    R_UW = upright(robot).T
    (xx, xy), (_, yy) = np.cov(R_UW[:2] @ points.T)
    angle = math.atan2(2 * xy, xx - yy) / 2 + 0.5
    x, y, _ = R_UW @ ground(robot)[:3, 2]
    if math.hypot(x, y) > 0.5:  # Face the wall.
        angle = math.atan2(x, -y) + 0.7
    c, s = math.cos(angle), math.sin(angle)
    return np.asarray(np.array([[c, s, 0], [-s, c, 0], [0, 0, 1]]) @ R_UW)


def _floor(X_SG: Array, center: Array, radius: float) -> Array:
    """Return the ends of a grid's lines, on the part of the ground that is nearest to `center`."""
    R_SG, origin = X_SG[:, :3], X_SG[:, 3]
    step = 10 ** math.floor(math.log10(radius / 2.5))
    step *= max(digit for digit in (1, 2, 5) if digit * step <= radius / 2.5 * 1.001)
    ticks = step * np.arange(-(count := math.ceil(radius / step)), count + 1)
    lines = np.array([[(x, ticks[0], 0), (x, ticks[-1], 0)] for x in ticks])
    middle = np.round((center - origin) @ R_SG / step) * step * (1, 1, 0)
    return np.asarray((np.concatenate([lines, lines[..., (1, 0, 2)]]) + middle) @ R_SG.T + origin)


def _arrows(run: RunRecord, names: list[str], poses: Array, t: Array, length: float) -> Array:
    arrows = np.full((len(t), len(run.pushes), 2, 3), np.nan)
    for i, push in enumerate(run.pushes):
        force, acting = np.array(push.force, dtype=float), (push.start <= t) & (t < push.stop)
        if force.any() and push.link in names:
            heads = poses[acting, names.index(push.link)] @ np.append(push.at, 1)
            arrows[acting, i] = np.stack([heads - length * force / math.hypot(*force), heads], 1)
    return arrows
