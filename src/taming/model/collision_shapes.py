"""The primitive shapes with which links touch: their own, or one fitted to each mesh."""

import contextlib
import functools
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from taming.algebra.lie import z_along
from taming.errors import InputError, ModelError
from taming.model.link import Shape, ShapeType
from taming.model.pose import Pose
from taming.model.robot import Robot
from taming.model.world import World
from taming.support.arguments import Array

_FORMATS, _LARGEST_FILE = (".stl", ".obj", ".dae", ".ply", ".glb"), 64 * 2**20
_DIRECTIONS = 500
_BOX_PENALTY = 1.3  # A box costs far more in a step, so it must fit that much better.
_SIZES = {
    ShapeType.BOX: ("x", "y", "z"),
    ShapeType.CYLINDER: ("radius", "length"),
    ShapeType.CAPSULE: ("radius", "length"),
    ShapeType.SPHERE: ("radius",),
}


class Fit(NamedTuple):
    """The primitive for a mesh, and its largest distance from the mesh's convex hull [m]."""

    shape: Shape
    error: float


def read_meshes(shape: Shape) -> list[Any]:
    """Return the `trimesh` meshes in a shape's file, unscaled. An unusable file gives none."""
    path = Path(shape.path or "")
    with contextlib.suppress(Exception):  # Its readers raise errors of every type.
        if path.suffix.lower() in _FORMATS and path.stat().st_size <= _LARGEST_FILE:
            import trimesh

            logging.getLogger("trimesh").setLevel(logging.CRITICAL)
            scene = trimesh.load_scene(path)
            scene = scene.convert_units("meters") if path.suffix.lower() == ".dae" else scene
            meshes = (mesh for mesh in scene.dump() if len(getattr(mesh, "faces", ())))
            return [mesh for mesh in meshes if np.isfinite(mesh.vertices).all()]
    return []


def stated_shapes(robot: Robot) -> dict[str, tuple[Shape, ...]]:
    """Return the collision shapes of each link that has any; or if none has, the visual ones."""
    for kind in ("collisions", "visuals"):
        if found := {link.name: getattr(link, kind) for link in robot.links if getattr(link, kind)}:
            return found
    return {}


def touching_in(robot: Robot, world: World) -> list[str]:
    """Return the links that touch a world's shapes, in the robot's order."""
    if not isinstance(world, World):
        raise InputError(f"{world!r:.60} is no World. Give, for example, World([Plane()]).")
    stated, fixed = stated_shapes(robot), {link.name for link in robot.tree.base.links}
    for name in world.touching or ():
        if robot.link(name).name not in stated or name in fixed:
            cause = "is fixed to the world" if name in stated else "has no collision shape"
            raise ModelError(
                f"Link {name!r} {cause}, so it cannot touch. Take it out of `touching`."
            )
    touching = [
        x for x in stated if x not in fixed and (world.touching is None or x in world.touching)
    ]
    if world.shapes and not touching and world.touching is None:
        raise ModelError(
            f"No moving link of {robot.name!r} has a shape, so nothing can touch the world. Give "
            "its links <collision> elements."
        )
    return touching if world.shapes else []


def in_world(robot: Robot, world: World, every_link: bool = False) -> Robot:
    """Return the robot with this `world`, and with primitive shapes on its touching links.

    The other links have none, unless `every_link` is set. `touching` then lists the links.
    """
    stated, touching = stated_shapes(robot), touching_in(robot, world)
    used = {x: tuple(_primitives(x, stated[x])) for x in (stated if every_link else touching)}
    links = [link.replace(collisions=used.get(link.name, ())) for link in robot.links]
    return robot.replace(links=links, world=world.replace(touching=touching))


def _primitives(link: str, shapes: tuple[Shape, ...]) -> Iterator[Shape]:
    for shape in shapes:
        if shape.type is not ShapeType.MESH:
            if len(shape.size) != len(sizes := _SIZES[shape.type]) or min(shape.size) < 0:
                raise ModelError(
                    f"A {shape.type} of link {link!r} has the size {shape.size}. Give "
                    f"({', '.join(sizes)}), with none below zero."
                )
            yield shape
        elif fit := fitted(shape):
            yield fit.shape
        else:
            raise ModelError(
                f"The mesh {shape.uri!r} of link {link!r} was not found or cannot be read. Mend "
                "its path, or name the links that touch, as in World(shapes, touching=[...])."
            )


@functools.lru_cache(maxsize=256)
def fitted(mesh: Shape) -> Fit | None:
    """Return the capsule or the box that is closest to a mesh's convex hull, if it can be read.

    Two convex bodies differ by the largest difference of their support functions, and those of a
    capsule and a box are linear in their centre and sizes. So for given axes, the best fit is a
    linear program.
    """
    if not (meshes := read_meshes(mesh)):
        return None
    points = np.concatenate([part.vertices for part in meshes]) * mesh.size
    u = np.vstack([_spread_directions(_DIRECTIONS), np.eye(3), -np.eye(3)])
    outermost = points[[np.argmax(points @ direction) for direction in u]]
    reach = np.vecdot(outermost, u)
    principal = np.linalg.eigh(np.cov(np.unique(outermost, axis=0).T))[1]
    principal[:, 0] = np.cross(principal[:, 1], principal[:, 2])
    fits = [_fit(ShapeType.BOX, R, u, reach) for R in (np.eye(3), principal)]
    fits += [_fit(ShapeType.CAPSULE, R, u, reach) for R in (*map(_z_along, np.eye(3)), principal)]
    best = min(fits, key=lambda x: x.error * (_BOX_PENALTY if x.shape.type is ShapeType.BOX else 1))
    origin = Pose.from_matrix(mesh.origin.matrix() @ best.shape.origin.matrix())
    return best._replace(shape=best.shape.replace(origin=origin, friction=mesh.friction))


def _fit(kind: ShapeType, R: Array, u: Array, reach: Array) -> Fit:
    from scipy.optimize import linprog

    halves = np.abs(u @ R) / 2
    by_size = halves if kind is ShapeType.BOX else np.column_stack([np.ones(len(u)), halves[:, 2]])
    A, slack = np.hstack([u, by_size]), -np.ones((len(u), 1))
    bounds = [(None, None)] * 3 + [(1e-4, None)] * by_size.shape[1] + [(0, None)]
    cost = np.eye(len(bounds))[-1]
    x = linprog(cost, np.block([[A, slack], [-A, slack]]), [*reach, *-reach], bounds=bounds).x
    X = np.eye(4)
    X[:3, :3], X[:3, 3] = R, x[:3]
    return Fit(Shape(type=kind, size=tuple(x[3:-1]), origin=Pose.from_matrix(X)), float(x[-1]))


def _z_along(axis: Array) -> Array:
    return z_along(axis)[:3, :3]


def _spread_directions(count: int) -> Array:
    """Return unit vectors on Fibonacci's spiral."""
    k = np.arange(count)
    z, angle = (2 * k + 1) / count - 1, np.pi * (3 - np.sqrt(5)) * k
    radius = np.sqrt(1 - z * z)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle), z])
