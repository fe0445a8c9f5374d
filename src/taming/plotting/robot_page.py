"""The page of `Robot.show`: the robot in 3D, with a slider for each joint. It needs no server."""

from html import escape
from typing import NamedTuple

import numpy as np

from taming.compiler.source.javascript import javascript_source
from taming.model.joint import Joint, units
from taming.model.joint_values import PerJoint, positions
from taming.model.robot import Robot
from taming.plotting import pages
from taming.plotting.meshes import robot_meshes
from taming.plotting.poses import ground, link_poses, traced_poses, upright
from taming.plotting.stage import Motion, set_stage

_MOST_FACES = 20_000
_STYLE = """
body { display: grid; gap: 0 20px; grid-template: auto minmax(0, 1fr) / minmax(0, 1fr) 300px;
  height: 100vh; padding: 8px; }
h1 { grid-column: 1 / -1; margin-bottom: 6px; }
aside { overflow: auto; }
label { display: grid; grid-template-columns: 1fr auto; margin-bottom: 6px; }
label input { grid-column: 1 / -1; }
"""


class SliderRange(NamedTuple):
    """The ends of a joint's slider, in the units in which the joint is displayed."""

    low: float
    high: float

    @classmethod
    def of(cls, joint: Joint, position: float) -> "SliderRange":
        """Return the joint's limits. Without one, go a whole turn or a metre past `position`."""
        scale, limits = units(joint).scale, joint.limits
        here, reach = scale * position, 360.0 if joint.turns else 1000.0
        low = here - reach if limits.lower is None else scale * float(limits.lower)
        high = here + reach if limits.upper is None else scale * float(limits.upper)
        return cls(round(min(low, here), 1), round(max(high, here), 1))


def show_robot(robot: Robot, q: PerJoint | None) -> None:
    pages.show(robot_page(robot, q), height=480)


def robot_page(robot: Robot, q: PerJoint | None) -> str:
    """Return the page, which starts at `q` and computes the poses of the links itself."""
    robot.require_numbers("show")
    robot.require_motion()
    start = positions(robot, {} if q is None else q, "q", robot.home)
    parts, missing = robot_meshes(robot, _MOST_FACES)
    links = list(dict.fromkeys(part.link for part in parts))
    still = Motion(link_poses(robot, links)(start[None]), np.empty((1, 0, 2, 3)))
    stage = set_stage(links, parts, [still], upright(robot), [ground(robot)])
    entries = robot.space.flat_entries.items()  # A ball or a floating joint has no slider.
    sliders = "".join(_slider(robot.tree.axes[v], k, start[k]) for v, k in entries)
    if robot.loops:
        sliders += (
            '<p class="quiet">These sliders open the loops. taming view keeps them closed.</p>'
        )
    body = (
        f'<h1>{escape(robot.name)}</h1><div id="view" role="img" aria-label="The robot"></div>'
        f'<aside>{sliders}<p class="quiet">{escape(pages.missing_meshes(missing))}</p></aside>'
    )
    data = {"stage": pages.stage_data(stage), "q": start.tolist()}
    scripts = [
        *pages.stage_scripts(),
        f"const linkPoses = {javascript_source(traced_poses(robot, links))};",
        pages.asset(__package__, "assets/robot.js"),
    ]
    return pages.page(robot.name, _STYLE, body, data, scripts)


def _slider(joint: Joint, entry: int, position: float) -> str:
    unit, (low, high) = units(joint), SliderRange.of(joint, position)
    return (
        f'<label>{escape(joint.name)}<output></output><input type="range" autocomplete="off" '
        f'min="{low}" max="{high}" step="any" value="{unit.scale * position}" '
        f'data-entry="{entry}" data-scale="{unit.scale}" data-unit="{unit.position}"></label>'
    )
