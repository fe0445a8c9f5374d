"""Which link is meant where no tool is named."""

import math

from taming.model.robot import Robot
from taming.model.tree import BASE


def default_tool(robot: Robot) -> str:
    """Return the outermost link of the longest chain, or of the hand where that ends in fingers."""
    bodies, depths = robot.tree.bodies, {BASE: 0}
    for i, body in enumerate(bodies):
        depths[i] = depths[body.parent] + 1
    tip = ancestor = max(range(len(bodies)), key=depths.__getitem__)
    half = depths[tip] / 2
    while depths[ancestor := bodies[ancestor].parent] > half:
        if sum(body.parent == ancestor for body in bodies) > 1:
            tip = ancestor
    frames = bodies[tip].frames()
    return max(reversed(frames), key=lambda name: round(math.hypot(*frames[name].translation), 9))
