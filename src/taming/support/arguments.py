"""Checks of users' arguments: arrays, batches, numbers, ranges and choices."""

import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from taming.errors import InputError, suggestion

Array: TypeAlias = NDArray[np.float64]

DOUBLE = np.dtype(np.float64)


def real_array(value: Any, name: str, dtype: np.dtype[Any] = DOUBLE) -> Array:
    """Return `value` as an aligned array of `dtype` in C order, without a copy if it is one."""
    try:
        array = np.asarray(value)
    except (ValueError, TypeError) as error:
        if type(error).__name__ == "TracerArrayConversionError":
            raise InputError(
                f"{name} is traced by JAX, which cannot see into a native kernel. Call the same "
                "method on taming.to_jax(dynamics) or taming.to_jax(plant)."
            ) from None
        raise InputError(f"{name} is not an array: its rows must be of equal length.") from error
    if array.dtype is dtype and array.flags.c_contiguous and array.flags.aligned:
        return array
    if array.dtype.kind == "O" and not any(isinstance(x, str | bytes | None) for x in array.flat):
        try:
            array = array.astype(np.float64)  # Fractions, Decimals and SymPy's numbers.
        except (ValueError, TypeError, OverflowError) as error:
            raise InputError(f"{name} must hold real numbers: {error}.") from error
    if array.dtype.kind not in "biuf":
        found = {"c": "complex numbers", "U": "text", "S": "text"}.get(array.dtype.kind)
        raise InputError(f"{name} must hold real numbers, but holds {found or 'other objects'}.")
    array = np.asarray(array, dtype=dtype, order="C")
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


def stacked_states(value: Any, name: str, size: int, dtype: np.dtype[Any] = DOUBLE) -> Array:
    """Return one state (size,), or a batch (..., size) with any leading axes."""
    array = real_array(value, name, dtype)
    if array.shape[-1:] != (size,):
        states(array, name, size)  # It words the error.
    return array


def batch_shape(shapes: Mapping[str, tuple[int, ...]]) -> tuple[int, ...]:
    """Return the shape to which the named leading axes broadcast, by NumPy's rules."""
    batches = {name: shape for name, shape in shapes.items() if shape}
    if len(distinct := set(batches.values())) <= 1:
        return next(iter(distinct), ())
    try:
        return np.broadcast_shapes(*distinct)
    except ValueError:
        found = ", ".join(f"{name} has {x[0] if len(x) == 1 else x}" for name, x in batches.items())
        raise InputError(
            "Batches must have the same number of rows, or leading axes that broadcast by NumPy's "
            f"rules, but {found}."
        ) from None


def batch_size(lengths: dict[str, int]) -> int | None:
    """Return the one length of the named batches, or None if there is no batch."""
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"{name} has {length}" for name, length in lengths.items())
        raise InputError(f"Batches must have the same number of rows, but {found}.")
    return next(iter(lengths.values()), None)


def result_array(out: Any, shape: tuple[int, ...], dtype: np.dtype[Any] = DOUBLE) -> Array:
    """Return the caller's `out` if it can take a result of `shape`, or a new array for None."""
    if out is None:
        return np.empty(shape, dtype)
    if not isinstance(out, np.ndarray):
        raise InputError(f"out must be a NumPy array, but is a {type(out).__name__}.")
    if out.dtype != dtype or out.shape != shape:
        raise InputError(
            f"out must be {dtype} of shape {shape}, but is {out.dtype} of shape {out.shape}."
        )
    if not out.flags.writeable:
        raise InputError("out is read-only.")
    return out


def finite_number(value: Any, name: str) -> float:
    """Return `value` as a float, which must be finite."""
    return _number(value, name, "one finite number", lambda x: True)


def positive(value: Any, name: str) -> float:
    """Return `value` as a float, which must be finite and above zero."""
    return _number(value, name, "a positive number", lambda x: x > 0)


def non_negative(value: Any, name: str) -> float:
    """Return `value` as a float, which must be finite, and zero or more."""
    return _number(value, name, "zero or a positive number", lambda x: x >= 0)


def _number(value: Any, name: str, wanted: str, allowed: Callable[[float], bool]) -> float:
    number = real_array(value, name)
    if number.ndim or not math.isfinite(number) or not allowed(float(number)):
        raise InputError(f"{name} must be {wanted}, but is {value!r:.60}.")
    return float(number)


def whole_number(value: Any, name: str, least: int = 0) -> int:
    """Return `value` as an int of at least `least`. It may be written as a float, such as 1e6."""
    is_real = bool(isinstance(value, numbers.Real))
    if not (is_real and least <= value < 2**53 and value % 1 == 0):
        raise InputError(f"{name} must be a whole number, at least {least}, not {value!r:.60}.")
    return int(float(value))


def point(values: ArrayLike, name: str) -> Array:
    """Return a new array of three finite numbers."""
    vector = real_array(values, name)
    if vector.shape != (3,) or not np.isfinite(vector).all():
        raise InputError(f"{name} must be three finite numbers, x, y and z, but is {values!r:.60}.")
    return vector.copy()


def interval(values: ArrayLike, name: str) -> tuple[float, float]:
    """Return (low, high), which must be finite and in rising order."""
    ends = real_array(values, name)
    if ends.shape != (2,) or not (np.isfinite(ends).all() and ends[0] < ends[1]):
        raise InputError(f"The range of {name} must be (low, high), not {ends.tolist()}.")
    return float(ends[0]), float(ends[1])


def one_of(name: Any, known: Iterable[str], what: str) -> str:
    """Return `name` if it is among the `known` choices of `what`, or else suggest the nearest."""
    names = [str(choice) for choice in known]
    if name not in names:
        raise InputError(f"There is no {what} {name!r}. {suggestion(str(name), names)}")
    return str(name)
