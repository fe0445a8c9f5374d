"""What stands still around a robot in a 3D view: a world's solids, and its planes as floors."""

from typing import NamedTuple

from taming.model.robot import Robot
from taming.model.world import Plane, World, as_shape
from taming.plotting.meshes import MeshPart, shape_meshes
from taming.plotting.poses import ground
from taming.plotting.stage import WORLD
from taming.support.arguments import Array

_SOLID_COLOR = (0.87, 0.8, 0.66)


class Scenery(NamedTuple):
    """Parts on `WORLD`, and the pose of each floor, whose z axis is its normal."""

    parts: list[MeshPart]
    floors: list[Array]


def scenery(robot: Robot, world: World | None) -> Scenery:
    """Return a world's shapes, and no floor that it lacks. With no shapes there is the ground."""
    if world is None or not world.shapes:
        return Scenery([], [ground(robot)])
    solids = shape_meshes([as_shape(x) for x in world.shapes if not isinstance(x, Plane)], [])
    return Scenery(
        [part._replace(link=WORLD, color=_SOLID_COLOR) for part in solids],
        [x.pose.matrix() for x in world.shapes if isinstance(x, Plane)],
    )
