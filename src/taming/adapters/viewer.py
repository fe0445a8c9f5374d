"""A robot in the browser, on viser: its meshes, frames and centres of mass, and G(q) live."""

import math
import threading
from html import escape
from typing import Any

from scipy.spatial.transform import Rotation

from taming.dynamics.compiled import Dynamics
from taming.errors import import_extra
from taming.model.joint import units
from taming.model.joint_values import JointRanges
from taming.model.link import Link
from taming.model.visuals import size_of
from taming.plotting.meshes import robot_meshes
from taming.plotting.poses import ground, link_poses, upright

HOST = "127.0.0.1"  # Viser has no password, so it is never offered to other machines.
_MOST_FACES = 200_000


class Viewer:
    """Serves from `url` until it is closed. If `port` is taken, the next free one is used.

    Attributes:
        missing: The mesh files that could not be drawn.
    """

    def __init__(self, dynamics: Dynamics, port: int) -> None:
        viser, robot = import_extra("viser", "viewer"), dynamics.robot
        self._dynamics, self._robot, self._ranges = dynamics, robot, JointRanges.of(robot)
        self._size, self._lock = size_of(robot), threading.Lock()
        self._poses = link_poses(robot, [link.name for link in robot.links])
        parts, self.missing = robot_meshes(robot, _MOST_FACES)
        self._server: Any = viser.ViserServer(HOST, port, label=robot.name, verbose=False)
        self.url = f"http://{HOST}:{self._server.get_port()}"
        scene, gui = self._server.scene, self._server.gui
        gui.configure_theme(control_width="large", show_logo=False, show_share_button=False)
        gui.main_panel.dock_right()
        # Nodes are numbered, since a name may hold a slash.
        self._nodes = {
            link.name: scene.add_frame(f"/link{i}", show_axes=False)
            for i, link in enumerate(robot.links)
        }
        self._add_layers(parts)
        self._sliders = self._add_sliders()
        with gui.add_folder("Gravity torque"):
            self._torques = gui.add_html("")
        self._aim()
        self._update()

    def close(self) -> None:
        self._server.stop()

    def _add_layers(self, parts: Any) -> None:
        scene, size, links = self._server.scene, self._size, self._robot.links
        meshes = [
            scene.add_mesh_simple(
                self._under(part.link, f"part{i}"),
                *(part.vertices, part.faces),
                color=part.color,
                flat_shading=True,
                side="double",
                cast_shadow=False,
                receive_shadow=False,
            )
            for i, part in enumerate(parts)
        ]
        axes = {"axes_length": size / 10, "axes_radius": size / 400}
        frames = [scene.add_frame(self._under(x.name, "frame"), **axes) for x in links]
        names = [scene.add_label(self._under(x.name, "name"), x.name) for x in links]
        centres = [self._add_centre(link) for link in links if link.inertial.mass]
        with self._server.gui.add_folder("Show"):
            self._switch("Meshes", True, meshes)
            self._switch("See-through", True, meshes, "opacity", (None, 0.45))
            self._switch("Frames", True, frames)
            self._switch("Centres of mass", True, centres)
            self._switch("Link names", False, names)

    def _add_centre(self, link: Link) -> Any:
        """Add a ball whose volume goes with the link's mass."""
        heaviest = max(float(other.inertial.mass) for other in self._robot.links)
        radius = self._size / 45 * max(0.2, (float(link.inertial.mass) / heaviest) ** (1 / 3))
        name, place = self._under(link.name, "centre"), link.inertial.com
        return self._server.scene.add_icosphere(name, radius, color=(213, 94, 0), position=place)

    def _under(self, link: str, name: str) -> str:
        return f"{self._nodes[link].name}/{name}"

    def _switch(
        self, label: str, on: bool, nodes: Any, key: str = "visible", values: Any = (False, True)
    ) -> None:
        box = self._server.gui.add_checkbox(label, on)

        def apply(event: object = None) -> None:
            for node in nodes:
                setattr(node, key, values[box.value])

        box.on_update(apply)
        apply()

    def _add_sliders(self) -> list[Any]:
        gui, sliders = self._server.gui, []
        spans = zip(*self._ranges.window(), self._ranges.home(), strict=True)
        with gui.add_folder("Joints"):
            for joint, (low, high, home) in zip(self._robot.tree.independent, spans, strict=True):
                unit, limits = units(joint), joint.limits
                if not joint.turns and limits.lower is not None and limits.upper is not None:
                    low, high = limits.lower, limits.upper
                low, high, home = (round(unit.scale * float(x), 1) for x in (low, high, home))
                label = f"{joint.name} [{unit.position}]"
                sliders.append(gui.add_slider(label, low, max(high, low + 0.1), 0.1, home))
                sliders[-1].on_update(self._update)
            homes = [slider.value for slider in sliders]

            @gui.add_button("Home").on_click  # type: ignore[untyped-decorator]
            def _(event: object) -> None:
                for slider, home in zip(sliders, homes, strict=True):
                    slider.value = home

        return sliders

    def _aim(self) -> None:
        """Put gravity down, lay a floor across it, and point the camera at the robot."""
        R, X_WG, size = upright(self._robot), ground(self._robot), self._size
        cell, scene = 10 ** round(math.log10(size / 10)), self._server.scene
        scene.set_up_direction(tuple(R[:, 2]))
        grid = {"cell_size": cell, "section_size": 5 * cell, "position": X_WG[:3, 3]}
        scene.add_grid("/floor", 3 * size, 3 * size, wxyz=_quaternion(X_WG[:3, :3]), **grid)
        origins = self._poses(self._ranges.home())[:, :, 3]
        middle = (origins.min(axis=0) + origins.max(axis=0)) / 2
        camera = self._server.initial_camera
        camera.look_at, camera.position = middle, middle + size * R @ (0.35, -0.9, 0.45)

    def _update(self, event: object = None) -> None:
        joints = self._robot.tree.independent
        with self._lock, self._server.atomic():
            q = [x.value / units(j).scale for x, j in zip(self._sliders, joints, strict=True)]
            for node, X in zip(self._nodes.values(), self._poses(q), strict=True):
                node.wxyz, node.position = _quaternion(X[:, :3]), X[:, 3]
            each = zip(joints, self._dynamics.gravity(q), self._ranges.effort, strict=True)
            rows = "".join(_row(j.name, tau, limit, units(j).effort) for j, tau, limit in each)
            style = "width: calc(100% - 24px); margin: 0 12px 8px; font-size: 13px"
            self._torques.content = f'<table id="gravity" style="{style}">{rows}</table>'


def _quaternion(R: Any) -> Any:
    return Rotation.from_matrix(R).as_quat(scalar_first=True)


def _row(name: str, tau: float, limit: float, unit: str) -> str:
    share = f"{abs(tau) / limit:.0%} of limit" if limit < math.inf else "no limit"
    cell = f'<td style="text-align: right; color: {"#c4161c" if abs(tau) > limit else "inherit"}">'
    return f"<tr><td>{escape(name)}</td>{cell}{tau:z.3f} {unit}</td>{cell}{share}</td></tr>"
