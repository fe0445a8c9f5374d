"""Frames of a robot in its world, drawn with no display and no OpenGL."""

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

_PIXELS, _MOST_FACES = 352, 15_000  # Video codecs want a multiple of 16.


class Camera:
    """Sees all that a fixed robot can reach, and follows a floating one."""

    def __init__(self, robot: Robot, world: World | None) -> None:
        parts = robot_meshes(robot, _MOST_FACES).parts
        links = list(dict.fromkeys(part.link for part in parts))
        self._robot, self._poses = robot, link_poses(robot, links)
        self._base = next((x.position for x in robot.space.quaternion_joints if x.floats), None)
        reach = robot.space.random(0, 100)
        if self._base:
            reach[:, self._base] = robot.home[self._base]
        parts += _obstacles(world) if world else []
        seen = [self._motion(reach)]
        self._stage = set_stage(links, parts, seen, upright(robot), ground(robot))
        if self._base:
            self._stage = self._stage._replace(radius=1.3 * self._stage.radius)
        self._canvas = FigureCanvasAgg(Figure((1, 1), _PIXELS, facecolor="white"))

    def frame(self, q: Array) -> Any:
        """Return an image (height, width, 3) of bytes."""
        stage, figure = self._stage, self._canvas.figure
        if self._base:
            moved, (line, neighbour) = q[self._base] - self._robot.home[self._base], stage.floor[:2]
            cell, level = np.linalg.norm(neighbour[0] - line[0]), upright(self._robot)[:, :2]
            floor = stage.floor + level @ np.round(moved @ level / cell) * cell
            stage = stage._replace(center=stage.center + moved, floor=floor)
        figure.clear()
        StagePicture(figure.add_axes((0, 0, 1, 1)), stage, self._motion(q[None]), []).draw(0)
        self._canvas.draw()  # type: ignore[no-untyped-call]
        return np.array(self._canvas.buffer_rgba())[..., :3].copy()  # type: ignore[no-untyped-call]

    def _motion(self, q: Array) -> Motion:
        return Motion(self._poses(q), np.empty((len(q), 0, 2, 3)))


def _obstacles(world: World) -> list[MeshPart]:
    shapes = [as_shape(x) for x in world.shapes if not isinstance(x, Plane)]
    if not shapes:
        return []
    still = Robot(name="world", links=[Link(name="world", visuals=shapes)], joints=[])
    return [part._replace(link=WORLD) for part in robot_meshes(still).parts]
