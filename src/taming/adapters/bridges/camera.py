"""Frames of a robot in its world, drawn with no display and no OpenGL."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from taming.model.link import Link
from taming.model.robot import Robot
from taming.model.world import Plane, World, as_shape
from taming.plotting.meshes import MeshPart, robot_meshes
from taming.plotting.poses import ground, link_poses, upright
from taming.plotting.stage import WORLD, Motion, set_stage
from taming.plotting.stage_picture import StagePicture
from taming.support.arguments import Array

_INCHES, _DPI = 4, 88  # That makes 352 pixels. Video codecs want a multiple of 16.
_MOST_FACES = 15_000


class Camera:
    """Sees all that a robot can reach, and follows one that can travel without limit."""

    def __init__(self, robot: Robot, world: World | None) -> None:
        parts, shapes = robot_meshes(robot, _MOST_FACES).parts, world.shapes if world else ()
        links = list(dict.fromkeys(part.link for part in parts))
        self._poses, self._home = link_poses(robot, links), robot.home
        self._roams = _roaming_entries(robot)
        planes = (x.pose.matrix() for x in shapes if isinstance(x, Plane))
        self._X_WG = next(planes, ground(robot))
        reach = self._motion(np.where(self._roams, self._home, robot.space.random(0, 100)))
        parts = [*parts, *_obstacles(shapes)]
        self._stage = set_stage(links, parts, [reach], upright(robot), self._X_WG)
        self._canvas = FigureCanvasAgg(Figure((_INCHES, _INCHES), _DPI, facecolor="white"))

    def frame(self, q: Array) -> Any:
        """Return an image (height, width, 3) of bytes."""
        stage, figure, level = self._stage, self._canvas.figure, self._X_WG[:3, :2]
        motion = self._motion(q[None])
        at_home = self._poses(np.where(self._roams, self._home, q)[None])
        shifts = (motion.poses - at_home)[0, :, :, 3]
        moved = shifts.sum(axis=0) / max(1, shifts.any(axis=1).sum())  # Fixed links do not count.
        # The grid follows by whole cells, so that it seems to stand still.
        cell = np.linalg.norm(stage.floor[1, 0] - stage.floor[0, 0])
        floor = stage.floor + level @ np.round(moved @ level / cell) * cell
        stage = stage._replace(center=stage.center + moved, floor=floor)
        figure.clear()
        StagePicture(figure.add_axes((0, 0, 1, 1)), stage, motion, []).draw(0)
        self._canvas.draw()  # type: ignore[no-untyped-call]
        return np.array(self._canvas.buffer_rgba())[..., :3].copy()  # type: ignore[no-untyped-call]

    def _motion(self, q: Array) -> Motion:
        return Motion(self._poses(q), np.empty((len(q), 0, 2, 3)))


def _roaming_entries(robot: Robot) -> Any:
    """Return which entries of q are translations without a limit."""
    slides = np.array([not axis.turns for axis in robot.tree.axes])
    roams = robot.space.per_position(slides & np.isinf(robot.limits.upper), False)
    for part in (part for part in robot.space.quaternion_joints if part.floats):
        roams[part.position] = True
    return roams


def _obstacles(surfaces: Sequence[Any]) -> list[MeshPart]:
    shapes = tuple(as_shape(x) for x in surfaces if not isinstance(x, Plane))
    if not shapes:
        return []
    still = Robot(name="world", links=(Link(name="world", visuals=shapes),), joints=())
    return [part._replace(link=WORLD) for part in robot_meshes(still).parts]
