"""The viewer of a robot: a slider for each joint, and G(q) against the torque limits."""

import math
import threading
from typing import Any

import numpy as np

from taming.adapters.viewer.scene import Viewer, readings_html
from taming.control.loop.record import judged_axes
from taming.dynamics.compiled import Dynamics
from taming.errors import InputError
from taming.model.joint import Joint, format_position, units
from taming.model.joint_values import spread_over_velocities
from taming.plotting.poses import link_poses
from taming.plotting.robot_page import SliderRange
from taming.support.arguments import Array


class JointViewer(Viewer):
    """Ball and floating joints stay at home, and passive joints in a loop follow the others."""

    def __init__(self, dynamics: Dynamics, port: int) -> None:
        robot = dynamics.robot
        self._dynamics, self._lock = dynamics, threading.Lock()
        self._q = dynamics.assemble(robot.home)
        movable = {v: k for v, k in robot.space.flat_entries.items() if judged_axes(robot)[v]}
        self._velocities, self._entries = list(movable), list(movable.values())
        self._joints = [robot.tree.axes[v] for v in movable]
        super().__init__(robot, port)
        self._poses, gui, home = link_poses(robot, self.links), self._server.gui, self._q
        with gui.add_folder("Joints"):
            self._sliders = list(map(self._add_slider, self._joints, home[self._entries]))
            self._home = [slider.value for slider in self._sliders]
            gui.add_button("Home").on_click(self._go_home)
        with gui.add_folder("Gravity torque"):
            self._readings = gui.add_html("")
        self._add_layers(insides=True, see_through=True)
        self._aim(self._poses(home)[..., 3])
        self._add_scenery(None, self._poses(home)[..., 3])
        for slider in self._sliders:
            slider.on_update(self._update)
        self._update()

    def _add_slider(self, joint: Joint, position: float) -> Any:
        unit, (low, high) = units(joint), SliderRange.of(joint, position)
        label, start = f"{joint.name} [{unit.position}]", round(unit.scale * float(position), 1)
        return self._server.gui.add_slider(label, low, max(high, low + 0.1), 0.1, start)

    def _go_home(self, event: object) -> None:
        for slider, home in zip(self._sliders, self._home, strict=True):
            slider.value = home

    def _update(self, event: object = None) -> None:
        with self._lock, self._server.atomic():
            pairs = list(zip(self._joints, self._sliders, strict=True))
            q = [np.clip(x.value, x.min, x.max) / units(joint).scale for joint, x in pairs]
            try:
                self._q = self._closed(q)
            except InputError as error:
                self._readings.content = readings_html([], str(error))
                return
            self._place(self._poses(self._q))
            tau = self._holding_torque()[self._velocities]
            limits = self._dynamics.robot.limits.effort[self._velocities]
            stopped = ", ".join(
                joint.name
                for (joint, x), home in zip(pairs, self._home, strict=True)
                if x.value != home and not x.min < x.value < x.max
            )
            self._readings.content = readings_html(
                [("", "position", "G(q)", "of limit"), *map(_row, self._joints, q, tau, limits)],
                stopped and f"Stopped at an end of the range: {stopped}.",
                alarming=[False, *(np.abs(tau) > limits)],
            )

    def _closed(self, values: list[float]) -> Array:
        robot, q = self._dynamics.robot, self._q.copy()
        q[self._entries] = values
        return self._dynamics.assemble(q, [x for x in robot.actuated if x in robot.joint_names])

    def _holding_torque(self) -> Array:
        robot, rest = self._dynamics.robot, np.zeros(self._dynamics.robot.space.nv)
        if not robot.loops:
            return self._dynamics.gravity(self._q)
        u = self._dynamics.actuated_torque(self._q, rest, rest[robot.actuated_entries])
        return spread_over_velocities(robot, u)


def _row(joint: Joint, q: float, tau: float, limit: float) -> list[str]:
    share = f"{abs(tau) / limit:.0%}" if limit < math.inf else "no limit"
    return [
        joint.name,
        format_position(joint, q, "z.1f"),
        f"{tau:z.3f} {units(joint).effort}",
        share,
    ]
