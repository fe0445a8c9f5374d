"""What a caller hands to a kernel, checked and laid out as native code reads it."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from taming.errors import InputError

Array: TypeAlias = NDArray[np.float64]

_DOUBLE = np.dtype(np.float64)


def real_array(value: Any, name: str) -> Array:
    """Return `value` as an aligned array of doubles in C order, without a copy if it is one."""
    try:
        array = np.asarray(value)
    except (ValueError, TypeError) as error:
        raise InputError(f"{name} is not an array: its rows must be of equal length.") from error
    if array.dtype is _DOUBLE and array.flags.c_contiguous and array.flags.aligned:
        return array
    if array.dtype.kind == "O" and not any(isinstance(x, str | bytes | None) for x in array.flat):
        try:
            array = array.astype(np.float64)  # Fractions, Decimals and SymPy's numbers.
        except (ValueError, TypeError, OverflowError) as error:
            raise InputError(f"{name} must hold real numbers: {error}.") from error
    if array.dtype.kind not in "biuf":
        found = {"c": "complex numbers", "U": "text", "S": "text"}.get(array.dtype.kind)
        raise InputError(f"{name} must hold real numbers, but holds {found or 'other objects'}.")
    array = np.asarray(array, dtype=np.float64, order="C")
    return array if array.flags.aligned else array.copy()


def states(value: Any, name: str, size: int) -> Array:
    """Return one state (size,) or a batch (N, size)."""
    array = real_array(value, name)
    if array.ndim not in (1, 2) or array.shape[-1] != size:
        hint = " Transpose it." if array.ndim == 2 and len(array) == size else ""
        raise InputError(
            f"{name} must have shape ({size},), or (N, {size}) for a batch, "
            f"but has shape {array.shape}.{hint}"
        )
    return array


def batch_size(lengths: dict[str, int]) -> int | None:
    """Return the one length of the named batches, or None if there is no batch."""
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"{name} has {length}" for name, length in lengths.items())
        raise InputError(f"Batches must have the same number of rows, but {found}.")
    return next(iter(lengths.values()), None)


def result_array(out: Any, shape: tuple[int, ...]) -> Array:
    """Return the caller's `out` if it can take a result of `shape`, or a new array for None."""
    if out is None:
        return np.empty(shape)
    if not isinstance(out, np.ndarray):
        raise InputError(f"out must be a NumPy array, but is a {type(out).__name__}.")
    if out.dtype != np.float64 or out.shape != shape:
        raise InputError(
            f"out must be float64 of shape {shape}, but is {out.dtype} of shape {out.shape}."
        )
    if not out.flags.writeable:
        raise InputError("out is read-only.")
    return out
