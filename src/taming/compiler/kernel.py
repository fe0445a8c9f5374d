"""A traced function as native code that Python calls on arrays."""

import ctypes
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from taming.algebra.graph.function import Function, operation_count
from taming.compiler.llvm import entry
from taming.compiler.llvm.jit import Library, host
from taming.compiler.llvm.loops import batch_source, scan_source
from taming.compiler.threads import rows_for_one_thread, run_rows
from taming.errors import InputError
from taming.support.arguments import Array, batch_size, real_array, result_array, states

OnFailure: TypeAlias = Callable[[int | None, int], object]

# For one state of less work than this, the call itself outweighs what a thorough compilation saves.
_SHORT = 1000


def compile_function(
    function: Function, *, on_failure: OnFailure | None = None, width: int | None = None
) -> Callable[..., Array]:
    """Return `kernel(*arrays, out=None)`, whose machine code is made when first needed.

    Each argument is one state (n,) or a batch (N, n), and a state is repeated against batches. The
    result has `function.shape`, or (N, *function.shape). Calls are thread-safe. A batch releases
    the GIL, and a long one is shared among `threads.thread_count()` threads.

    Args:
        function: What to compute.
        on_failure: Raises the error for a guard that is zero or negative, given the first such row
            (None for a single state) and the guard's index.
        width: The lanes of a batch, a power of two. By default it is the host's. The result does
            not depend on it.
    """
    kernel = _Kernel(function, on_failure, width or _width_for(function))
    on_arrays = entry.entry_point(kernel.plan, kernel)

    def on_anything(*values: Any, out: Array | None = None) -> Any:
        if len(values) != len(function.inputs):
            raise TypeError(f"{function.name} takes {', '.join(function.inputs)}.")
        return on_arrays(*map(real_array, values, function.inputs), out=out)

    return entry.entry_point(kernel.plan, on_anything)  # type: ignore[no-any-return]


class NativeLoop:
    """The compiled `batch(start, stop, table)` of some source, run on arrays."""

    def __init__(self, source: str, width: int, quick: bool = False) -> None:
        library, index = Library(source, quick=quick), ctypes.c_int64
        self.address, self._width = library.address("batch"), width
        self._run = library.function("batch", index, index, index, ctypes.c_void_p)

    def __call__(self, rows: int, cost: int, slots: Sequence[tuple[Array, int]]) -> int:
        """Run `rows` of `cost` operations each. A slot is an array and its row stride in bytes."""
        entries = [x for array, stride in slots for x in (array.ctypes.data, stride)]
        table: Any = (ctypes.c_int64 * len(entries))(*entries)
        table.arrays = slots  # A thread may outlive this call, after a second Ctrl-C.
        return run_rows(lambda start, stop: self._run(start, stop, table), rows, cost, self._width)


def cost_of(function: Function) -> int:
    """Estimate the work in one row, in multiplications."""
    count = operation_count(function)
    moved = sum(map(len, function.inputs.values())) + len(function.outputs)
    return 1 + count.total + 10 * (count.divisions + count.function_calls) + 4 * moved


def _width_for(function: Function) -> int:
    """Return the host's width, or less where the outputs would fill a thread's stack."""
    width, outputs = host().width, len(set(function.outputs))
    while width > 1 and 8 * width * outputs > 2**20:
        width //= 2
    return width


class _Kernel:
    """The Python side of a kernel. It handles every call that the native entry point declines."""

    def __init__(self, function: Function, on_failure: OnFailure | None, width: int) -> None:
        self._function, self._on_failure, self._width = function, on_failure, width
        self._sizes = {name: len(variables) for name, variables in function.inputs.items()}
        self._cost = cost_of(function)
        self._loops: dict[int, NativeLoop] = {}
        self._lock = threading.Lock()
        longest = rows_for_one_thread(self._cost)
        self.plan = entry.make_plan(list(self._sizes.values()), function.shape, longest)

    def __call__(self, *values: Any, out: Array | None = None) -> Array:
        arrays = {
            name: states(value, name, size)
            for (name, size), value in zip(self._sizes.items(), values, strict=True)
        }
        rows = batch_size({name: len(x) for name, x in arrays.items() if x.ndim == 2})
        shape = self._function.shape if rows is None else (rows, *self._function.shape)
        result = result_array(out, shape)
        if result.flags.carray and not any(np.may_share_memory(result, x) for x in arrays.values()):
            return self._fill(result, rows, list(arrays.values()))
        result[...] = self._fill(np.empty(shape), rows, list(arrays.values()))
        return result

    def _fill(self, result: Array, rows: int | None, arrays: Sequence[Array]) -> Array:
        slots = [(x, 8 * x.shape[1] if x.ndim == 2 else 0) for x in arrays]
        slots.append((result, 8 * len(self._function.outputs)))
        status = self._loop(single=rows is None)(1 if rows is None else rows, self._cost, slots)
        if status >= 0:
            row, guard = divmod(status, len(self._function.guards))
            if self._on_failure:
                self._on_failure(None if rows is None else row, guard)
            raise InputError(f"{self._function.name} is not defined in row {row}.")
        return result

    def _loop(self, single: bool) -> NativeLoop:
        width, place = (1, entry.SINGLE_LOOP) if single else (self._width, entry.BATCH_LOOP)
        with self._lock:
            if width not in self._loops:
                source = batch_source(self._function, width, host())
                self._loops[width] = NativeLoop(source, width, quick=single and self._cost < _SHORT)
            self.plan[place] = self._loops[width].address
            return self._loops[width]


class Scan:
    """x[k + 1] = step(x[k], u[k], constants). Guards are checked in the first step only."""

    def __init__(self, step: Function, on_failure: OnFailure) -> None:
        self._step, self._on_failure, self._cost = step, on_failure, cost_of(step)

    def __call__(self, start: Array, inputs: Array, constants: Array, out: Array) -> None:
        """Fill `out` (N, T, x) from `start` (N, x), `inputs` (N, T, u) and `constants` (N, c).

        The caller answers for these shapes, and for rows that are aligned, contiguous float64.
        Rows may be any distance apart, as in a broadcast.
        """
        rows, steps, _ = inputs.shape
        slots = [(x, x.strides[0]) for x in (start, inputs, constants, out)]
        status = self._loop(rows, self._cost * (steps + 1), [*slots, (out, steps)])
        if status >= 0:
            self._on_failure(*divmod(status, len(self._step.guards)))

    @cached_property
    def _loop(self) -> NativeLoop:
        return NativeLoop(scan_source(self._step, host().width, host()), host().width)
