"""Frames of a robot in its world, drawn with no display and no OpenGL."""

from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from taming.model.robot import Robot
from taming.model.world import World
from taming.plotting.meshes import robot_meshes
from taming.plotting.poses import link_poses, upright
from taming.plotting.scenery import scenery
from taming.plotting.stage import Motion, set_stage
from taming.plotting.stage_picture import StagePicture
from taming.support.arguments import Array

_INCHES, _DPI = 4, 88  # That makes 352 pixels. Video codecs want a multiple of 16.
_MOST_FACES = 15_000


class Camera:
    """Sees all that a robot can reach, and follows one that can travel without limit."""

    def __init__(self, robot: Robot, world: World | None) -> None:
        parts, traveller = robot_meshes(robot, _MOST_FACES).parts, _traveller(robot)
        links = list(dict.fromkeys([*(part.link for part in parts), *filter(None, [traveller])]))
        self._poses = link_poses(robot, links)
        reach = self._motion(np.vstack([robot.home, robot.space.random(0, 100)]))
        solids, floors = scenery(robot, world)
        self._stage = set_stage(
            links, [*parts, *solids], [reach], upright(robot), floors, traveller
        )
        self._canvas: Any = FigureCanvasAgg(Figure((_INCHES, _INCHES), _DPI, facecolor="white"))

    def frame(self, q: Array) -> Any:
        """Return an image (height, width, 3) of bytes."""
        figure = self._canvas.figure
        figure.clear()
        StagePicture(figure.add_axes((0, 0, 1, 1)), self._stage, self._motion(q[None]), []).draw(0)
        self._canvas.draw()
        return np.array(self._canvas.buffer_rgba())[..., :3].copy()

    def _motion(self, q: Array) -> Motion:
        return Motion(self._poses(q), np.empty((len(q), 0, 2, 3)))


def _traveller(robot: Robot) -> str | None:
    """Return the child of the last joint that can translate without a limit, if there is one."""
    free = np.isinf(robot.limits.upper) & [not axis.turns for axis in robot.tree.axes]
    joints = [x for x in robot.tree.independent if free[robot.space.velocities(x.name)].any()]
    return joints[-1].child if joints else None
