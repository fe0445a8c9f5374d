"""A compiled MuJoCo body's geoms, as shapes."""

from pathlib import Path
from typing import Any

import numpy as np

from taming.adapters.formats.mjcf.compiled import mujoco, pose_matrix
from taming.algebra.lie import z_along
from taming.model.link import Shape, ShapeType
from taming.model.pose import Pose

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
    collides = model.geom_contype | model.geom_conaffinity
    collides[[*model.pair_geom1, *model.pair_geom2]] = 1
    return (
        tuple(shape for g, shape in shapes.items() if model.geom_group[g] < _SHOWN_GROUPS),
        tuple(shape for g, shape in shapes.items() if collides[g]),
    )


def _shape(model: Any, g: int, mesh_folder: Path) -> Shape | None:
    kind = mujoco.mjtGeom(model.geom_type[g]).name.removeprefix("mjGEOM_").lower()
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
