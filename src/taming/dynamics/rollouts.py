"""The repetition of a traced step along sequences of torques."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from taming.algebra.graph.function import Function
from taming.compiler.kernel import Scan
from taming.errors import InputError, TooLargeError
from taming.model.space import Space
from taming.support.arguments import Array, batch_shape, positive, real_array, stacked_states


class Rollout(NamedTuple):
    """The start, and the state after each of T steps.

    Attributes:
        t: The times [s], (T + 1,).
        q, qd: Positions (T + 1, nq) and velocities (T + 1, nv). A batch adds a first axis.
    """

    t: Array
    q: Array
    qd: Array


def for_scan(step: Function) -> Function:
    """Return a traced step with the three inputs that `Scan` takes: state, input and constants."""
    named = dict(step.inputs)
    constants = [*named.pop("dt"), *named.pop("parameters", ())]
    q, qd, *varying = named.values()
    flat = [x for group in varying for x in group]
    return replace(step, inputs={"x": (*q, *qd), "u": flat, "constants": constants})


def sequences(values: ArrayLike, name: str, size: int, dtype: np.dtype[Any]) -> Array:
    """Return an argument that has a row of `size` numbers for each step."""
    array = real_array(values, name, dtype)
    if array.ndim < 2 or array.shape[-1] != size:
        raise InputError(
            f"{name} must have shape (steps, {size}), or (N, steps, {size}) for a batch, "
            f"but has shape {array.shape}."
        )
    return array


def roll_out(
    scan: Scan,
    space: Space,
    start: tuple[ArrayLike, ArrayLike],
    inputs: Mapping[str, Array],
    dt: float,
    parameters: Mapping[str, Array],
) -> Rollout:
    """Check the arguments of a rollout, and run it.

    `start` is q0 and qd0. `inputs` has the torques (..., T, n) and then any wrenches, which
    broadcast against them, by their names in messages. Each of `parameters` has the shape (..., 1).
    """
    nq, dt, (u, *wrenches) = space.nq, positive(dt, "dt"), inputs.values()
    q0 = space.normalize(stacked_states(start[0], "q0", nq))
    qd0 = stacked_states(start[1], "qd0", space.nv)
    if wrenches:
        shape = batch_shape({name: x.shape[:-1] for name, x in inputs.items()})
        parts = [np.broadcast_to(x, (*shape, x.shape[-1])) for x in inputs.values()]
        u = np.ascontiguousarray(np.concatenate(parts, axis=-1))
    leading = {"q0": q0.shape[:-1], "qd0": qd0.shape[:-1], next(iter(inputs)): u.shape[:-2]}
    batch = batch_shape(leading | {key: x.shape[:-1] for key, x in parameters.items()})
    steps, size = u.shape[-2], nq + space.nv
    out = _allocate(batch, steps, size, u.dtype)
    out[..., 0, :nq], out[..., 0, nq:] = q0, qd0
    rows = out.reshape(-1, steps + 1, size)
    constants = np.concatenate(np.broadcast_arrays([dt], *parameters.values()), -1, dtype=u.dtype)
    scan(rows[:, 0], _as_rows(u, batch, 2), _as_rows(constants, batch, 1), rows[:, 1:])
    return Rollout(dt * np.arange(steps + 1), out[..., :nq], out[..., nq:])


def _as_rows(array: Array, batch: tuple[int, ...], axes: int) -> Array:
    """Return a row for each member of the batch. The last `axes` axes are those of one row."""
    row = array.shape[-axes:]
    return np.broadcast_to(array, (*batch, *row)).reshape(math.prod(batch), *row)


def _allocate(batch: tuple[int, ...], steps: int, width: int, dtype: np.dtype[Any]) -> Array:
    count = math.prod(batch)
    try:
        return np.empty((*batch, steps + 1, width), dtype)
    except MemoryError:
        size = count * steps * width * dtype.itemsize
        raise TooLargeError(
            f"{count} rollouts of {steps} steps need {size / 1e9:.0f} GB. "
            "Run them in smaller batches."
        ) from None
