"""A robot's looks as triangles, for the replay, the animation and the viewer."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from taming.algebra.lie import homogeneous
from taming.model.collision_shapes import read_meshes
from taming.model.link import Shape, ShapeType
from taming.model.robot import Robot
from taming.model.tree import BASE
from taming.model.visuals import ROD_COLOR, size_of, stick_figure
from taming.support.arguments import Array

_SIDES = 24
_GREY = ROD_COLOR[:3]


class MeshPart(NamedTuple):
    """Triangles of one colour, in the frame of `link`."""

    link: str
    vertices: Array
    faces: Any
    color: tuple[float, ...] = _GREY

    def moved(self, X: Array, link: str) -> "MeshPart":
        return self._replace(link=link, vertices=self.vertices @ X[:3, :3].T + X[:3, 3])


class RobotMeshes(NamedTuple):
    """The parts, and the mesh files that were not drawn."""

    parts: list[MeshPart]
    missing: list[str]


def robot_meshes(robot: Robot, max_faces: float = math.inf) -> RobotMeshes:
    """Draw each link's visuals, or else its collision shapes. A body with neither is a few rods.

    Each part is on the first link of its rigid body.
    """
    parts: list[MeshPart] = []
    missing: list[str] = []
    for index, body in enumerate((robot.tree.base, *robot.tree.bodies), start=BASE):
        frames, first = body.frames(), body.links[0].name
        own = [
            part.moved(homogeneous(frames[link.name]), first)
            for link in body.links
            for part in shape_meshes(link.visuals, missing)
            or shape_meshes(link.collisions, missing)
        ]
        parts += own or [
            part.moved(shape.origin.matrix(), first)
            for shape in stick_figure(robot, index)
            for part in _shape_parts(shape)
        ]
    return _within(max_faces, size_of(robot), parts, missing)


def collision_meshes(robot: Robot, max_faces: float = math.inf) -> RobotMeshes:
    """Draw each link's collision shapes."""
    missing: list[str] = []
    parts = [
        part._replace(link=link.name)
        for link in robot.links
        for part in shape_meshes(link.collisions, missing)
    ]
    return _within(max_faces, size_of(robot), parts, missing)


def _within(
    max_faces: float, size: float, parts: list[MeshPart], missing: list[str]
) -> RobotMeshes:
    """Coarsen the parts of a robot of this size until they have few enough faces."""
    cell = size / 400
    while sum(len(part.faces) for part in parts) > max_faces and cell < size:
        parts, cell = [_coarsened(part, cell) for part in parts], 1.3 * cell
    return RobotMeshes([part for part in parts if len(part.faces)], list(dict.fromkeys(missing)))


def shape_meshes(shapes: Sequence[Shape], missing: list[str]) -> list[MeshPart]:
    """Return the shapes in their link's frame, and add the files that fail to `missing`."""
    drawn = [(shape, _shape_parts(shape)) for shape in shapes]
    missing += [shape.uri for shape, parts in drawn if shape.uri and not parts]
    return [part.moved(shape.origin.matrix(), "") for shape, parts in drawn for part in parts]


def _shape_parts(shape: Shape) -> list[MeshPart]:
    color = _GREY if shape.rgba is None else tuple(np.clip(shape.rgba[:3], 0, 1).tolist())
    if shape.type is ShapeType.MESH:
        return _file_parts(shape, color)
    if shape.type is ShapeType.BOX:
        square = _cylinder(math.sqrt(0.5), 1.0, sides=4)
        return [square._replace(vertices=square.vertices * shape.size, color=color)]
    if shape.type is ShapeType.CYLINDER:
        return [_cylinder(shape.size[0], shape.size[1])._replace(color=color)]
    return [_capsule(*shape.size)._replace(color=color)]


def _file_parts(shape: Shape, color: tuple[float, ...]) -> list[MeshPart]:
    """A mesh is only a picture, so whatever stops it from loading leaves it out."""
    return [
        MeshPart("", mesh.vertices * shape.size, np.asarray(mesh.faces), _tint(mesh) or color)
        for mesh in read_meshes(shape)
    ]


def _tint(mesh: Any) -> tuple[float, ...]:
    material = getattr(mesh.visual, "material", None)
    own = getattr(material, "baseColorFactor", getattr(material, "diffuse", None))
    return () if own is None else tuple((own[:3] / 255).tolist())


def _cylinder(radius: float, length: float, sides: int = _SIDES) -> MeshPart:
    z = length / 2  # The rims are doubled, so that they are shaded as edges.
    return _lathe([(0, -z), *[(radius, -z)] * 2, *[(radius, z)] * 2, (0, z)], sides)


def _capsule(radius: float, length: float = 0.0) -> MeshPart:
    arc = [(radius * math.sin(a), radius * math.cos(a)) for a in np.linspace(0, math.pi / 2, 6)]
    top = [(r, z + length / 2) for r, z in arc]
    return _lathe([*((r, -z) for r, z in top), *top[::-1]], _SIDES)


def _lathe(outline: Sequence[tuple[float, float]], sides: int) -> MeshPart:
    """Turn an outline of (radius, z), from the bottom up, about the z axis."""
    (r, z), angle = np.array(outline).T[..., None], (np.arange(sides) + 0.5) * 2 * math.pi / sides
    rings = np.stack([r * np.cos(angle), r * np.sin(angle), z + 0 * angle], axis=-1)
    a = np.arange((len(outline) - 1) * sides).reshape(-1, sides)
    b = np.roll(a, -1, axis=1)
    faces = np.reshape([[a, b, b + sides], [a, b + sides, a + sides]], (2, 3, -1))
    vertices, faces = rings.reshape(-1, 3), np.concatenate(faces, axis=1).T
    first, second, third = vertices[faces.T]
    return MeshPart("", vertices, faces[np.cross(second - first, third - first).any(axis=1)])


def _coarsened(part: MeshPart, cell: float) -> MeshPart:
    """Merge the vertices that share a cube of this size."""
    cubes = np.floor(part.vertices / cell).astype(np.int64) @ (1, 2**20, 2**40)
    _, cube, counts = np.unique(cubes, return_inverse=True, return_counts=True)
    vertices = np.transpose([np.bincount(cube, x) / counts for x in part.vertices.T])
    faces = cube[part.faces]
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    _, first = np.unique(np.sort(faces, axis=1) @ (1, 2**20, 2**40), return_index=True)
    return part._replace(vertices=vertices, faces=faces[first])
