"""The ranges of states and parameters that a search covers."""

import math

import numpy as np
from numpy.typing import ArrayLike

from taming.compiler.arguments import Array, real_array
from taming.errors import InputError
from taming.systems.system import Map


def state_bounds(system: Map, bounds: ArrayLike | None) -> Array:
    """Return (low, high) for each state. A system's own `bounds` may be empty."""
    if bounds is None:
        if (own := getattr(system, "bounds", None)) is not None:
            return real_array(own, "bounds")
        if set(system.states) - set(system.angles):
            raise InputError(
                f"Say where to search: bounds=[(low, high), ...] for {', '.join(system.states)}."
            )
        bounds = [(-math.pi, math.pi)] * len(system.states)
    box = np.atleast_2d(real_array(bounds, "bounds"))
    if box.shape != (len(system.states), 2):
        raise InputError(
            f"bounds must give (low, high) for each of {', '.join(system.states)}, "
            f"but has shape {box.shape}."
        )
    return np.array([interval(row, name) for row, name in zip(box, system.states, strict=True)])


def state_scale(system: Map, state: Array) -> Array:
    """Return a large change of each state: the width of its bounds, or else at least one."""
    if (own := getattr(system, "bounds", None)) is not None:
        return np.diff(real_array(own, "bounds"))[:, 0]
    return np.where(np.isin(system.states, system.angles), 1.0, np.maximum(1.0, abs(state)))


def interval(values: ArrayLike, name: str) -> tuple[float, float]:
    ends = real_array(values, name)
    if ends.shape != (2,) or not (np.isfinite(ends).all() and ends[0] < ends[1]):
        raise InputError(f"The range of {name} must be (low, high), not {ends.tolist()}.")
    return float(ends[0]), float(ends[1])
