"""A robot's looks as triangles, for the replay, the animation and the viewer."""

import contextlib
import logging
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from taming.model.link import Link, Shape, ShapeType
from taming.model.pose import Array, homogeneous, z_along
from taming.model.robot import Robot
from taming.model.tree import BASE, Welded

_SIDES = 24
_GREY, _BLUE = (0.74, 0.76, 0.79), (0.45, 0.67, 0.85)
_FORMATS, _LARGEST_FILE = (".stl", ".obj", ".dae", ".ply", ".glb"), 64 * 2**20


class Part(NamedTuple):
    """Triangles of one colour, in the frame of `link`."""

    link: str
    vertices: Array
    faces: Any
    color: tuple[float, ...] = _GREY

    def moved(self, X: Array, link: str) -> "Part":
        return self._replace(link=link, vertices=self.vertices @ X[:3, :3].T + X[:3, 3])


class Looks(NamedTuple):
    """The parts, each on the first link of a rigid body, and the mesh files that were not drawn."""

    parts: list[Part]
    missing: list[str]


def looks(robot: Robot, max_faces: float = math.inf) -> Looks:
    """Draw each link's visuals, or else its collision shapes. A body with neither is a few rods."""
    parts: list[Part] = []
    missing: list[str] = []
    for index, body in enumerate((robot.tree.base, *robot.tree.bodies), start=BASE):
        frames, first = body.frames(), body.links[0].name
        own = [
            part.moved(homogeneous(frames[link.name]), first)
            for link in body.links
            for part in _link_parts(link, missing)
        ]
        parts += own or [part._replace(link=first) for part in _rods(robot, index, body)]
    cell = size_of(robot) / 400
    while sum(len(part.faces) for part in parts) > max_faces and cell < size_of(robot):
        parts, cell = [_coarsened(part, cell) for part in parts], 1.3 * cell
    return Looks([part for part in parts if len(part.faces)], list(dict.fromkeys(missing)))


def size_of(robot: Robot) -> float:
    """Return the length of the longest chain [m], out to its last centre of mass or frame."""
    reach, ends = {BASE: 0.0}, [0.0]
    for i, body in enumerate(robot.tree.bodies):
        reach[i] = (
            0.0 if body.parent == BASE else reach[body.parent] + math.hypot(*body.home()[:3, 3])
        )
        ends += [reach[i] + math.hypot(*end) for end in _ends(body)]
    return max(ends) or 0.5


def _link_parts(link: Link, missing: list[str]) -> list[Part]:
    for shapes in (link.visuals, link.collisions):
        drawn = [(shape, _shape_parts(shape)) for shape in shapes]
        missing += [shape.uri for shape, parts in drawn if shape.uri and not parts]
        if parts := [p.moved(shape.origin.matrix(), "") for shape, each in drawn for p in each]:
            return parts
    return []


def _shape_parts(shape: Shape) -> list[Part]:
    color = _GREY if shape.rgba is None else tuple(np.clip(shape.rgba[:3], 0, 1).tolist())
    if shape.type is ShapeType.MESH:
        return _file_parts(shape, color)
    if shape.type is ShapeType.BOX:
        square = _cylinder(math.sqrt(0.5), 1.0, sides=4)
        return [square._replace(vertices=square.vertices * shape.size, color=color)]
    if shape.type is ShapeType.CYLINDER:
        return [_cylinder(shape.size[0], shape.size[1])._replace(color=color)]
    return [_capsule(*shape.size)._replace(color=color)]


def _file_parts(shape: Shape, color: tuple[float, ...]) -> list[Part]:
    """A mesh is only a picture, so whatever stops it from loading leaves it out."""
    with contextlib.suppress(Exception):
        path = Path(shape.path or "")
        if path.suffix.lower() in _FORMATS and path.stat().st_size <= _LARGEST_FILE:
            import trimesh

            logging.getLogger("trimesh").setLevel(logging.CRITICAL)
            scene = trimesh.load_scene(path)
            scene = scene.convert_units("meters") if path.suffix.lower() == ".dae" else scene
            return [
                Part("", mesh.vertices * shape.size, np.asarray(mesh.faces), _tint(mesh) or color)
                for mesh in scene.dump()
                if len(getattr(mesh, "faces", ())) and np.isfinite(mesh.vertices).all()
            ]
    return []


def _tint(mesh: Any) -> tuple[float, ...]:
    material = getattr(mesh.visual, "material", None)
    own = getattr(material, "baseColorFactor", getattr(material, "diffuse", None))
    return () if own is None else tuple((own[:3] / 255).tolist())


def _rods(robot: Robot, index: int, body: Welded) -> Iterator[Part]:
    """Yield a hub on the joint's axis, and rods to the next joints or else to the body's ends."""
    radius = size_of(robot) / 45
    ends = [b.home()[:3, 3] for b in robot.tree.bodies if b.parent == index]
    if index == BASE:
        yield from (_capsule(radius, 0).moved(_at(end), "") for end in ends)
        return
    hub = _cylinder(1.7 * radius, 3 * radius)._replace(color=_BLUE)
    yield hub.moved(z_along(robot.tree.bodies[index].joint.axis), "")
    for end in ends or _ends(body):
        if length := math.hypot(*end):
            yield _capsule(radius, length).moved(_at(end / 2) @ z_along(end / length), "")


def _ends(body: Welded) -> list[Array]:
    inertia = body.inertia()
    centre = np.array(inertia.first_moment, dtype=float) / (inertia.mass or 1.0)
    return [centre, *(np.array(X.translation, dtype=float) for X in body.frames().values())]


def _at(point: Array) -> Array:
    X = np.eye(4)
    X[:3, 3] = point
    return X


def _cylinder(radius: float, length: float, sides: int = _SIDES) -> Part:
    z = length / 2  # The rims are doubled, so that they are shaded as edges.
    return _lathe([(0, -z), *[(radius, -z)] * 2, *[(radius, z)] * 2, (0, z)], sides)


def _capsule(radius: float, length: float = 0.0) -> Part:
    arc = [(radius * math.sin(a), radius * math.cos(a)) for a in np.linspace(0, math.pi / 2, 6)]
    top = [(r, z + length / 2) for r, z in arc]
    return _lathe([*((r, -z) for r, z in top), *top[::-1]], _SIDES)


def _lathe(outline: Sequence[tuple[float, float]], sides: int) -> Part:
    """Turn an outline of (radius, z), from the bottom up, about the z axis."""
    (r, z), angle = np.array(outline).T[..., None], (np.arange(sides) + 0.5) * 2 * math.pi / sides
    rings = np.stack([r * np.cos(angle), r * np.sin(angle), z + 0 * angle], axis=-1)
    a = np.arange((len(outline) - 1) * sides).reshape(-1, sides)
    b = np.roll(a, -1, axis=1)
    faces = np.reshape([[a, b, b + sides], [a, b + sides, a + sides]], (2, 3, -1))
    vertices, faces = rings.reshape(-1, 3), np.concatenate(faces, axis=1).T
    first, second, third = vertices[faces.T]
    return Part("", vertices, faces[np.cross(second - first, third - first).any(axis=1)])


def _coarsened(part: Part, cell: float) -> Part:
    """Merge the vertices that share a cube of this size."""
    cubes = np.floor(part.vertices / cell).astype(np.int64) @ (1, 2**20, 2**40)
    _, cube, counts = np.unique(cubes, return_inverse=True, return_counts=True)
    vertices = np.transpose([np.bincount(cube, x) / counts for x in part.vertices.T])
    faces = cube[part.faces]
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    _, first = np.unique(np.sort(faces, axis=1) @ (1, 2**20, 2**40), return_index=True)
    return part._replace(vertices=vertices, faces=faces[first])
