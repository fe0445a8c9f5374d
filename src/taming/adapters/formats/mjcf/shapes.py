"""A compiled MuJoCo body's geoms, as shapes."""

from pathlib import Path
from typing import Any

import numpy as np

from taming.adapters.formats.mjcf.compiled import mujoco, pose_matrix
from taming.algebra.lie import z_along
from taming.model.link import Shape, ShapeType
from taming.model.pose import Pose
from taming.model.world import Box, Capsule, Obstacle, Plane, Sphere, World

_SHOWN_GROUPS = 3  # MuJoCo's viewer shows the groups below this one.
_DEFAULT_RGBA = (0.5, 0.5, 0.5, 1.0)


def shapes_of(
    model: Any, body: int, mesh_folder: Path
) -> tuple[tuple[Shape, ...], tuple[Shape, ...]]:
    """Return the body's visual shapes, and those that collide."""
    made = {
        g: _shape(model, g, mesh_folder) for g in np.flatnonzero(model.geom_bodyid == body).tolist()
    }
    shapes = {g: shape for g, shape in made.items() if shape}
    collides = _collides(model) & (body > 0)  # The world body's are the `World`.
    return (
        tuple(shape for g, shape in shapes.items() if model.geom_group[g] < _SHOWN_GROUPS),
        tuple(
            x.replace(friction=model.geom_friction[g, 0]) for g, x in shapes.items() if collides[g]
        ),
    )


def world_of(model: Any) -> World | None:
    """Return the world body's planes, boxes, spheres and capsules that collide, if it has any."""
    shapes: list[Obstacle] = []
    for g in np.flatnonzero(is_static(model) & is_obstacle(model)).tolist():
        X, (x, y, z) = pose_matrix(model.geom_pos[g], model.geom_quat[g]), model.geom_size[g]
        pose, kind = Pose.from_matrix(X), _kind(model, g)
        common: dict[str, Any] = {"xyz": pose.xyz, "friction": min(model.geom_friction[g, 0], 10.0)}
        if kind == "plane":
            shapes.append(Plane(normal=tuple(X[:3, 2]), **common))
        elif kind == "sphere":
            shapes.append(Sphere(x, **common))
        elif kind == "capsule":
            shapes.append(Capsule(x, 2 * y, rpy=pose.rpy, **common))
        else:
            shapes.append(Box((2 * x, 2 * y, 2 * z), rpy=pose.rpy, **common))
    return World(shapes) if shapes else None


def is_static(model: Any) -> Any:
    """Return, for each geom, whether it is on the world body and collides."""
    return (model.geom_bodyid == 0) & _collides(model)


def is_obstacle(model: Any) -> Any:
    """Return, for each geom, whether a `World` has its type."""
    kinds = ("plane", "sphere", "capsule", "box")
    return np.array([_kind(model, g) in kinds for g in range(model.ngeom)], bool)


def _collides(model: Any) -> Any:
    collides = (model.geom_contype | model.geom_conaffinity) != 0
    collides[[*model.pair_geom1, *model.pair_geom2]] = True
    return collides


def _kind(model: Any, g: int) -> str:
    return str(mujoco.mjtGeom(model.geom_type[g]).name.removeprefix("mjGEOM_").lower())


def _shape(model: Any, g: int, mesh_folder: Path) -> Shape | None:
    kind = _kind(model, g)
    X, halves = pose_matrix(model.geom_pos[g], model.geom_quat[g]), model.geom_size[g]
    rgba, material, file = tuple(model.geom_rgba[g]), model.geom_matid[g], None
    if material >= 0 and rgba == _DEFAULT_RGBA:
        rgba = tuple(model.mat_rgba[material])
    if kind == "ellipsoid":  # The capsule along its longest axis stands in for it.
        radius = float(np.median(halves))
        X = X @ z_along(np.eye(3)[halves.argmax()])
        kind, halves = "capsule", [radius, max(halves.max() - radius, 1e-6)]
    if kind == "mesh" and (start := model.mesh_pathadr[mesh := model.geom_dataid[g]]) >= 0:
        file = str((mesh_folder / model.paths[start:].partition(b"\0")[0].decode()).resolve())
        X = X @ np.linalg.inv(pose_matrix(model.mesh_pos[mesh], model.mesh_quat[mesh]))
        size = model.mesh_scale[mesh]
    elif kind in ("sphere", "capsule", "cylinder"):
        size = [halves[0], 2 * halves[1]][: 1 if kind == "sphere" else 2]
    elif kind in ("box", "mesh"):  # A mesh that has no file is shown as its bounding box.
        kind, size = "box", 2 * halves
    else:
        return None
    origin = Pose.from_matrix(X)
    return Shape(
        type=ShapeType(kind), size=tuple(size), origin=origin, rgba=rgba, uri=file, path=file
    )
