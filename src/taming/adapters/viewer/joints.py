"""The viewer of a robot: a slider for each joint, and G(q) against the torque limits."""

import math
import threading
from typing import Any

import numpy as np

from taming.adapters.viewer.scene import Viewer, readings_html
from taming.dynamics.compiled import Dynamics
from taming.model.joint import Joint, format_position, units
from taming.model.joint_values import JointRanges
from taming.plotting.poses import link_poses
from taming.plotting.robot_page import SliderRange


class JointViewer(Viewer):
    def __init__(self, dynamics: Dynamics, port: int) -> None:
        robot = dynamics.robot
        self._dynamics, self._ranges = dynamics, JointRanges.of(robot)
        self._joints, self._lock = robot.tree.independent, threading.Lock()
        super().__init__(robot, port)
        self._poses, gui, home = (
            link_poses(robot, self.links),
            self._server.gui,
            self._ranges.home(),
        )
        with gui.add_folder("Joints"):
            self._sliders = list(map(self._add_slider, self._joints, home))
            self._home = [slider.value for slider in self._sliders]
            gui.add_button("Home").on_click(self._go_home)
        with gui.add_folder("Gravity torque"):
            self._readings = gui.add_html("")
        self._add_layers(insides=True)
        self._aim(self._poses(home)[..., 3])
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
            self._place(self._poses(q))
            tau, limits = self._dynamics.gravity(q), self._ranges.effort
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


def _row(joint: Joint, q: float, tau: float, limit: float) -> list[str]:
    share = f"{abs(tau) / limit:.0%}" if limit < math.inf else "no limit"
    return [
        joint.name,
        format_position(joint, q, "z.1f"),
        f"{tau:z.3f} {units(joint).effort}",
        share,
    ]
