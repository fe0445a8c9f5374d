"""Has MuJoCo compile an MJCF file, and reads poses and flags off the result."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from taming.algebra import quaternions
from taming.errors import ModelError, import_extra
from taming.support.arguments import Array

mujoco = import_extra("mujoco", "mujoco")


def compile_file(path: Path, text: str) -> tuple[Any, Any, list[str]]:
    """Return the file's specification, its compiled model, and the compiler's warnings."""
    # MuJoCo reads only UTF-8 from a name that ends in .xml, so the text is given such a name.
    alias = f"{path}.xml"
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            spec = mujoco.MjSpec.from_file(alias, include={alias: text.encode()})
            return spec, spec.compile(), [f"MuJoCo says: {x.message}" for x in caught]
    except ValueError as error:
        cause = " ".join(str(error).replace(f"{path.name}.xml", path.name).split())
        raise ModelError(f"{path}: MuJoCo cannot compile it: {cause}") from None


def pose_matrix(position: Array, quaternion: Any = quaternions.IDENTITY) -> Array:
    """Return the 4 × 4 pose at a position and a quaternion (w, x, y, z) of any length."""
    X = np.eye(4)
    X[:3, :3] = quaternions.to_rotation(quaternion, 2 / quaternions.squared_length(quaternion))
    X[:3, 3] = position
    return X


def is_off(model: Any, feature: str) -> bool:
    """Return whether the file's <flag> disables a feature, such as "GRAVITY"."""
    flag = getattr(mujoco.mjtDisableBit, f"mjDSBL_{feature}", 0)
    return bool(model.opt.disableflags & int(flag))
