"""A traced function as native code that Python calls on arrays."""

import ctypes
import threading
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from taming.algebra.function import Function
from taming.compiler.arguments import Array, batch_size, result_array, states
from taming.compiler.batch import batch_source
from taming.compiler.jit import Library, host_width
from taming.errors import InputError

OnFailure: TypeAlias = Callable[[int | None, int], object]


def compile_function(
    function: Function, *, on_failure: OnFailure | None = None, width: int | None = None
) -> Callable[..., Array]:
    """Return `kernel(*arrays, out=None)`, whose machine code is made when first needed.

    Each argument is one state (n,) or a batch (N, n), and a state is repeated against batches. The
    result has `function.shape`, or (N, *function.shape). Calls are thread-safe.

    Args:
        function: What to compute.
        on_failure: Raises the error for a guard that is zero or negative, given the first such row
            (None for a single state) and the guard's index.
        width: The lanes of a batch, a power of two. By default, the host's. It changes no bit.
    """
    return _Kernel(function, on_failure, width or host_width())


class _Kernel:
    def __init__(self, function: Function, on_failure: OnFailure | None, width: int) -> None:
        self._function, self._on_failure, self._width = function, on_failure, width
        self._loops: dict[int, Callable[..., int]] = {}
        self._lock = threading.Lock()

    def __call__(self, *values: Any, out: Array | None = None) -> Array:
        function = self._function
        if len(values) != len(function.inputs):
            raise TypeError(f"{function.name} takes {', '.join(function.inputs)}.")
        arrays = {
            name: states(value, name, len(variables))
            for (name, variables), value in zip(function.inputs.items(), values, strict=True)
        }
        rows = batch_size({name: len(x) for name, x in arrays.items() if x.ndim == 2})
        shape = function.shape if rows is None else (rows, *function.shape)
        target, result = result_array(out, shape), np.empty(shape)
        table = [
            x for a in arrays.values() for x in (a.ctypes.data, a.shape[-1] * 8 * (a.ndim - 1))
        ]
        table += [result.ctypes.data, 8 * len(function.outputs)]
        loop = self._loop(1 if rows is None else self._width)
        status = loop(0, 1 if rows is None else rows, (ctypes.c_int64 * len(table))(*table))
        if status >= 0:
            row, guard = divmod(status, len(function.guards))
            if self._on_failure:
                self._on_failure(None if rows is None else row, guard)
            raise InputError(f"{function.name} is not defined in row {row}.")
        if out is None:
            return result
        target[...] = result
        return target

    def _loop(self, width: int) -> Callable[..., int]:
        with self._lock:
            if width not in self._loops:
                index = ctypes.c_int64
                library = Library(batch_source(self._function, width))
                self._loops[width] = library.function("batch", index, index, index, ctypes.c_void_p)
            return self._loops[width]
