"""A traced function as native code that Python calls on arrays."""

import ctypes
import functools
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from taming.algebra.graph.function import Function, operation_count
from taming.compiler.llvm import entry
from taming.compiler.llvm.code_cache import fetch_code
from taming.compiler.llvm.jit import Library, host, object_code
from taming.compiler.llvm.loops import batch_source, scan_source
from taming.compiler.threads import rows_for_one_thread, run_rows
from taming.errors import InputError
from taming.support.arguments import (
    DOUBLE,
    Array,
    batch_shape,
    real_array,
    result_array,
    stacked_states,
)

OnFailure: TypeAlias = Callable[[int | None, int], object]

# For one state of less work than this, the call itself outweighs what a thorough compilation saves.
_SHORT = 1000
# Arguments that must be copied to broadcast are copied this many numbers at once.
_BROADCAST_VALUES = 2**19


class Signature(NamedTuple):
    """All that calling a function's machine code needs to know of the function.

    Attributes:
        sizes: The length of each argument.
        guards: The number of guards.
        cost: The estimated work in one row, in multiplications.
        outputs: The number of distinct outputs.
    """

    name: str
    sizes: dict[str, int]
    shape: tuple[int, ...]
    guards: int
    cost: int
    outputs: int

    @classmethod
    def of(cls, function: Function) -> "Signature":
        sizes = {name: len(variables) for name, variables in function.inputs.items()}
        count, moved = operation_count(function), sum(sizes.values()) + len(function.outputs)
        cost = 1 + count.total + 10 * (count.divisions + count.function_calls) + 4 * moved
        distinct = len(set(function.outputs))
        return cls(function.name, sizes, function.shape, len(function.guards), cost, distinct)


class Request:
    """A function that is traced only if its machine code is not in the cache.

    Args:
        key: Determines the function completely. With None it is traced, and its digest is the key.
        dtype: float64, or float32 for twice the lanes.
    """

    def __init__(
        self, trace: Callable[[], Function], key: str | None = None, dtype: np.dtype[Any] = DOUBLE
    ) -> None:
        self._function, self.dtype, self._bits = functools.cache(trace), dtype, 8 * dtype.itemsize
        self._key = key or self._function().digest
        if key is None:
            self.signature = Signature.of(self._function())
        else:
            fields = fetch_code(key, lambda: tuple(Signature.of(self._function())))
            self.signature = Signature._make(fields)

    def width(self) -> int:
        """Return the host's lanes, or fewer where the outputs would fill a thread's stack."""
        width = host().lanes(self._bits)
        while width > 1 and self.dtype.itemsize * width * self.signature.outputs > 2**20:
            width //= 2
        return width

    def loop(self, source: Callable[..., str], width: int, quick: bool = False) -> "NativeLoop":
        """Return the function inside the loop that `source` writes."""

        def build() -> bytes:
            return object_code(source(self._function(), width, host(), self._bits), host(), quick)

        request = f"{self._key} {source.__name__} {width} {self.dtype} {quick}"
        return NativeLoop(fetch_code(request, build), width)


def compile_function(
    function: Function | Request, *, on_failure: OnFailure | None = None, width: int | None = None
) -> Callable[..., Array]:
    """Return `kernel(*arrays, out=None)`, whose machine code is made when first needed.

    Each argument is one state (n,) or a batch (..., n). The leading axes broadcast, and come
    before `function.shape` in the result. Calls are thread-safe. A batch releases the GIL, and a
    long one is shared among `threads.thread_count()` threads.

    Args:
        function: What to compute.
        on_failure: Raises the error for a guard that is zero or negative, given the first such row
            (None for a single state) and the guard's index.
        width: The lanes of a batch, a power of two. By default it is the host's. The result does
            not depend on it.
    """
    request = function if isinstance(function, Request) else Request(lambda: function)
    kernel = _Kernel(request, on_failure, width or request.width())
    on_arrays, (name, sizes, *_) = entry.entry_point(kernel.plan, kernel), request.signature

    def on_anything(*values: Any, out: Array | None = None) -> Any:
        if len(values) != len(sizes):
            raise TypeError(f"{name} takes {', '.join(sizes)}.")
        arrays = [real_array(x, key, request.dtype) for x, key in zip(values, sizes, strict=True)]
        return on_arrays(*arrays, out=out)

    return entry.entry_point(kernel.plan, on_anything)  # type: ignore[no-any-return]


class NativeLoop:
    """The compiled `batch(start, stop, table)` in some object code, run on arrays."""

    def __init__(self, code: bytes, width: int) -> None:
        library, index = Library(code), ctypes.c_int64
        self.address, self._width = library.address("batch"), width
        self._run = library.function("batch", index, index, index, ctypes.c_void_p)

    def __call__(self, rows: int, cost: int, slots: Sequence[tuple[Array, int]]) -> int:
        """Run `rows` of `cost` operations each. A slot is an array and its row stride in bytes."""
        entries = [x for array, stride in slots for x in (array.ctypes.data, stride)]
        table: Any = (ctypes.c_int64 * len(entries))(*entries)
        table.arrays = slots  # A thread may outlive this call, after a second Ctrl-C.
        return run_rows(lambda start, stop: self._run(start, stop, table), rows, cost, self._width)


class _Kernel:
    """The Python side of a kernel. It handles every call that the native entry point declines."""

    def __init__(self, request: Request, on_failure: OnFailure | None, width: int) -> None:
        self._request, self._on_failure, self._width = request, on_failure, width
        self._signature = signature = request.signature
        self._loops: dict[int, NativeLoop] = {}
        self._lock = threading.Lock()
        sizes, longest = list(signature.sizes.values()), rows_for_one_thread(signature.cost)
        self.plan = entry.make_plan(sizes, signature.shape, longest, request.dtype)

    def __call__(self, *values: Any, out: Array | None = None) -> Array:
        dtype, sizes = self._request.dtype, self._signature.sizes
        arrays = {
            name: stacked_states(value, name, size, dtype)
            for (name, size), value in zip(sizes.items(), values, strict=True)
        }
        batch = batch_shape({name: x.shape[:-1] for name, x in arrays.items()})
        result = result_array(out, (*batch, *self._signature.shape), dtype)
        if result.flags.carray and not any(np.may_share_memory(result, x) for x in arrays.values()):
            return self._fill(result, batch, list(arrays.values()))
        result[...] = self._fill(np.empty(result.shape, dtype), batch, list(arrays.values()))
        return result

    def _fill(self, result: Array, batch: tuple[int, ...], arrays: Sequence[Array]) -> Array:
        name, _, shape, guards, cost, _ = self._signature
        loop, done = self._loop(single=not batch), 0
        flat = result.reshape(math.prod(batch), math.prod(shape))
        for rows, slots in _pieces(arrays, batch):
            status = loop(rows, cost, [*slots, (flat[done:], flat.itemsize * flat.shape[1])])
            if status >= 0:
                row, guard = divmod(status, guards)
                if self._on_failure:
                    self._on_failure(done + row if batch else None, guard)
                raise InputError(f"{name} is not defined in row {done + row}.")
            done += rows
        return result

    def _loop(self, single: bool) -> NativeLoop:
        width, place = (1, entry.SINGLE_LOOP) if single else (self._width, entry.BATCH_LOOP)
        with self._lock:
            if width not in self._loops:
                quick = single and self._signature.cost < _SHORT
                self._loops[width] = self._request.loop(batch_source, width, quick)
            self.plan[place] = self._loops[width].address
            return self._loops[width]


def _pieces(
    arrays: Sequence[Array], batch: tuple[int, ...]
) -> Iterator[tuple[int, list[tuple[Array, int]]]]:
    """Yield consecutive parts of a batch: the number of rows, and a slot for each argument.

    An argument with one row, or with every row, is read in place. Any other is repeated in a copy.
    """
    rows = math.prod(batch)
    if all(math.prod(x.shape[:-1]) in (1, rows) for x in arrays) or not rows:
        yield rows, [_slot(x) for x in arrays]
        return
    inner = rows // batch[0]
    step = max(1, _BROADCAST_VALUES // (inner * sum(x.shape[-1] for x in arrays)))
    spread = [
        x if x.size == x.shape[-1] else np.broadcast_to(x, (*batch, x.shape[-1])) for x in arrays
    ]
    for start in range(0, batch[0], step):
        stop = min(start + step, batch[0])
        parts = [
            x if x.size == x.shape[-1] else np.ascontiguousarray(x[start:stop]) for x in spread
        ]
        yield (stop - start) * inner, [_slot(x) for x in parts]


def _slot(array: Array) -> tuple[Array, int]:
    return array, 0 if array.size == array.shape[-1] else array.itemsize * array.shape[-1]


class Scan:
    """x[k + 1] = step(x[k], u[k], constants). Guards are checked in the first step only.

    `width` is the number of lanes, by default the host's. One is quickest for a single row.
    """

    def __init__(self, step: Request, on_failure: OnFailure, width: int | None = None) -> None:
        self._step, self._on_failure, self._width = step, on_failure, width

    def __call__(self, start: Array, inputs: Array, constants: Array, out: Array) -> None:
        """Fill `out` (N, T, x) from `start` (N, x), `inputs` (N, T, u) and `constants` (N, c).

        The caller answers for these shapes, and for rows that are aligned, contiguous and of the
        step's type. Rows may be any distance apart, as in a broadcast.
        """
        (rows, steps, _), signature = inputs.shape, self._step.signature
        slots = [(x, x.strides[0]) for x in (start, inputs, constants, out)]
        status = self._loop(rows, signature.cost * (steps + 1), [*slots, (out, steps)])
        if status >= 0:
            self._on_failure(*divmod(status, signature.guards))

    @cached_property
    def _loop(self) -> NativeLoop:
        return self._step.loop(scan_source, self._width or self._step.width())
