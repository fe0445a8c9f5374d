"""The server, and the robot's links in it: their shapes, frames and centres of mass."""

import math
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from taming.errors import import_extra
from taming.model.link import Link
from taming.model.robot import Robot
from taming.model.visuals import size_of
from taming.model.world import World
from taming.plotting.meshes import MeshPart, collision_meshes, robot_meshes
from taming.plotting.poses import upright
from taming.plotting.scenery import scenery
from taming.plotting.stage import WORLD
from taming.support.arguments import Array

HOST = "127.0.0.1"  # Viser has no password, so it is never offered to other machines.
_MOST_FACES = 200_000
_CENTRE_COLOR, _COLLISION_COLOR = (213, 94, 0), (0, 158, 115)


class Viewer:
    """Serves from `url` until it is closed. If `port` is taken, the next free one is used.

    It takes the poses of the links, and knows no joints. A subclass adds the controls.

    Attributes:
        links: The links' names, in the order in which their poses are given.
        missing: The mesh files that could not be drawn.
    """

    def __init__(self, robot: Robot, port: int) -> None:
        viser = import_extra("viser", "viewer")
        self.robot, self._size = robot, size_of(robot)
        self.links = [link.name for link in robot.links]
        self._looks = robot_meshes(robot, _MOST_FACES)
        self._collisions = collision_meshes(robot, _MOST_FACES)
        self.missing = list(dict.fromkeys(self._looks.missing + self._collisions.missing))
        self._server: Any = viser.ViserServer(HOST, port, label=robot.name, verbose=False)
        self.url = f"http://{HOST}:{self._server.get_port()}"
        scene, gui = self._server.scene, self._server.gui
        gui.configure_theme(show_logo=False, show_share_button=False)
        gui.main_panel.dock_right()
        gui.main_panel.set_width(400)
        gui.add_html(_tab_title(robot.name))
        # Nodes are numbered, since a name may hold a slash.
        self._nodes = {
            link: scene.add_frame(f"/link{i}", show_axes=False) for i, link in enumerate(self.links)
        }

    def close(self) -> None:
        self._server.stop()

    def _place(self, poses: Array) -> None:
        """Move the links to these (links, 3, 4) poses in the world."""
        for node, X in zip(self._nodes.values(), poses, strict=True):
            node.wxyz, node.position = _quaternion(X[:, :3]), X[:, 3]

    def _aim(self, points: Array) -> None:
        """Put gravity down, and point the camera at these points."""
        R, size = upright(self.robot), self._size
        self._server.scene.set_up_direction(tuple(R[:, 2]))
        low, high, camera = points.min(axis=0), points.max(axis=0), self._server.initial_camera
        middle, distance = (low + high) / 2, 1.15 * max(size, math.dist(low, high))
        camera.look_at, camera.position = middle, middle + distance * R @ (0.35, -0.9, 0.45)

    def _add_scenery(self, world: World | None, points: Array) -> list[Any]:
        """Add a world's solids, and on each floor a grid that reaches beyond these points."""
        solids, floors = scenery(self.robot, world)
        low, high = points.min(axis=0), points.max(axis=0)
        side = 2 * self._size + math.dist(low, high)
        cell, nodes = 10 ** round(math.log10(side / 30)), self._add_meshes("solid", solids)
        for i, X_WG in enumerate(floors):
            R, origin = X_WG[:3, :3], X_WG[:3, 3]
            middle = np.round(((low + high) / 2 - origin) @ R / cell) * (cell, cell, 0)
            grid = {"cell_size": cell, "section_size": 5 * cell, "position": origin + R @ middle}
            grid["wxyz"] = _quaternion(R)
            nodes.append(self._server.scene.add_grid(f"/floor{i}", side, side, **grid))
        return nodes

    def _add_layers(self, insides: bool, see_through: bool) -> None:
        """Add the shapes and their switches. `insides` shows frames and masses from the start."""
        scene, size, links = self._server.scene, self._size, self.robot.links
        meshes = self._add_meshes("part", self._looks.parts)
        hulls = self._add_meshes(
            "collision", self._collisions.parts, color=_COLLISION_COLOR, opacity=0.4
        )
        axes = {"axes_length": size / 10, "axes_radius": size / 400}
        frames = [scene.add_frame(self._under(x.name, "frame"), **axes) for x in links]
        names = [scene.add_label(self._under(x.name, "name"), x.name) for x in links]
        centres = [self._add_centre(link) for link in links if link.inertial.mass]
        with self._server.gui.add_folder("Show"):
            self._switch("Meshes", True, meshes)
            self._switch("See-through", see_through, meshes, "opacity", (None, 0.45))
            self._switch("Collision shapes" if hulls else "No collision shapes", False, hulls)
            self._switch("Frames", insides, frames)
            self._switch("Centres of mass", insides, centres)
            self._switch("Link names", False, names)

    def _add_meshes(self, kind: str, parts: Sequence[MeshPart], **look: Any) -> list[Any]:
        plain = {"flat_shading": True, "cast_shadow": False, "receive_shadow": False}
        return [
            self._server.scene.add_mesh_simple(
                self._under(part.link, f"{kind}{i}"),
                *(part.vertices, part.faces),
                **{"color": part.color, "side": "double", **plain, **look},
            )
            for i, part in enumerate(parts)
        ]

    def _add_centre(self, link: Link) -> Any:
        """Add a ball whose volume goes with the link's mass."""
        heaviest = max(float(other.inertial.mass) for other in self.robot.links)
        radius = self._size / 45 * max(0.2, (float(link.inertial.mass) / heaviest) ** (1 / 3))
        name, place = self._under(link.name, "centre"), link.inertial.com
        return self._server.scene.add_icosphere(name, radius, color=_CENTRE_COLOR, position=place)

    def _under(self, link: str, name: str) -> str:
        return f"/{name}" if link == WORLD else f"{self._nodes[link].name}/{name}"

    def _switch(
        self, label: str, on: bool, nodes: Any, key: str = "visible", values: Any = (False, True)
    ) -> None:
        box = self._server.gui.add_checkbox(label, on, disabled=not nodes)

        def apply(event: object = None) -> None:
            for node in nodes:
                setattr(node, key, values[box.value])

        box.on_update(apply)
        apply()


def readings_html(rows: Iterable[Sequence[str]], note: str, alarming: Sequence[bool] = ()) -> str:
    """Return a sentence over a table of texts. The `alarming` rows are red."""
    red = dict(enumerate(alarming))
    table = "".join(
        f'<tr style="color: {"#c4161c" if red.get(i) else "inherit"}"><td>{escape(name)}</td>'
        + "".join(f'<td align="right" style="white-space: nowrap">{escape(x)}</td>' for x in cells)
        + "</tr>"
        for i, (name, *cells) in enumerate(rows)
    )
    return (
        f'<div style="margin: 0 12px 8px; font-size: 12px"><p id="note">{escape(note)}</p>'
        f'<table id="readings" style="width: 100%; overflow-wrap: anywhere">{table}</table></div>'
    )


def _tab_title(name: str) -> str:
    """Viser has no setting for the tab's title, so an image that fails to load sets it."""
    return f'<img hidden src="data:," alt="{escape(name)}" onerror="document.title = this.alt">'


def _quaternion(R: Any) -> Any:
    return Rotation.from_matrix(R).as_quat(scalar_first=True)
