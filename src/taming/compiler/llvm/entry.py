"""A CPython entry point in machine code, shared by all kernels. It saves ctypes' microseconds.

It takes only the plain call: C-ordered float64 arrays of the right shapes, for a loop that is
compiled and whose guards hold. It hands any other call, unchanged, to a Python function, which is
therefore the one place that converts, compiles, starts threads and words errors.
"""

import ctypes
import functools
import importlib
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from taming.compiler.llvm.code import Code
from taming.compiler.llvm.jit import Library

# The fields of PyArrayObject that NumPy's ABI fixes, in bytes from the object's start.
_TYPE, _DATA, _NDIM, _SHAPE, _DTYPE, _FLAGS = (
    object.__basicsize__ + x for x in (-8, 0, 8, 16, 40, 48)
)
_CHARACTER = object.__basicsize__ + 9  # Of a dtype. Its byte order follows.
_READABLE, _WRITABLE = 0x101, 0x501  # C-contiguous, aligned, and writeable.
_ABI_VERSION = 0x02000000  # NumPy 2. Its table of functions keeps its order within one ABI.
_NEW_ARRAY = 93  # The place of PyArray_New in NumPy's table of functions.
_FASTCALL_WITH_KEYWORDS = 0x82
_OUT = sys.intern("out")

# A plan is an array of integers: these fields, the arguments' sizes, and the result's shape.
SINGLE_LOOP, BATCH_LOOP, _MAX_ROWS, _ARGUMENTS, _RESULT_NDIM, _RESULT_BYTES, _SIZES = range(7)


def make_plan(sizes: Sequence[int], shape: Sequence[int], max_rows: int) -> Any:
    """Describe a kernel. Write a loop's address at SINGLE_LOOP or BATCH_LOOP once it exists."""
    head = [0, 0, max_rows, len(sizes), len(shape), 8 * int(np.prod(shape))]
    return np.array([*head, *sizes, *shape], dtype=np.int64)


def entry_point(plan: Any, fallback: Callable[..., Any]) -> Any:
    """Return a built-in function that follows `plan`. `fallback` must keep the loops alive.

    Where NumPy's memory layout is not the expected one, `fallback` itself is returned.
    """
    if not _layout_is_as_expected():
        return fallback
    new = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
    return new(_python("PyCFunction_NewEx"))(_method_definition(), (plan, fallback), None)


@functools.cache
def _layout_is_as_expected() -> bool:
    """Check the offsets that the entry point reads on a known array, and NumPy's ABI version."""
    if sys.implementation.name != "cpython" or ctypes.sizeof(ctypes.c_void_p) != 8:
        return False
    array = np.zeros((3, 5))

    def field(offset: int, kind: Any = ctypes.c_int64, owner: object = array) -> Any:
        return kind.from_address(id(owner) + offset).value

    try:
        abi_version = ctypes.CFUNCTYPE(ctypes.c_uint)(_numpy(0))()
    except (ImportError, AttributeError):
        return False
    # The shape is read through a pointer, so that comes last, after every other field agreed.
    return bool(
        abi_version == _ABI_VERSION
        and field(_TYPE) == id(np.ndarray)
        and field(_DATA) == array.ctypes.data
        and field(_NDIM, ctypes.c_int32) == array.ndim
        and field(_DTYPE) == id(array.dtype)
        and field(_FLAGS, ctypes.c_int32) & _WRITABLE == _WRITABLE
        and field(_CHARACTER, ctypes.c_char * 2, array.dtype) == b"d="
        and tuple((ctypes.c_int64 * 2).from_address(field(_SHAPE))) == array.shape
    )


@functools.cache
def _method_definition() -> Any:
    library, name = Library(_Entry(1).source(), quick=True), ctypes.create_string_buffer(b"kernel")
    fields = (ctypes.addressof(name), library.address("entry"), _FASTCALL_WITH_KEYWORDS, 0)
    definition: Any = (ctypes.c_void_p * 4)(*fields)
    definition.parts = (library, name)
    # Kernels point at it until the interpreter's last moment, so it is never freed.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(definition))
    return definition


def _python(name: str) -> int:
    return ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value or 0


def _numpy(place: int) -> int:
    capsule = importlib.import_module("numpy._core._multiarray_umath")._ARRAY_API
    opened = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_int64), ctypes.py_object, ctypes.c_char_p)
    return int(opened(_python("PyCapsule_GetPointer"))(capsule, None)[place])


class _Entry(Code):
    """`entry(self, args, count, keywords)`. Every value is an i64, addresses too."""

    def source(self) -> str:
        self.plan = self.read(self.call(_python("PyTuple_GetItem"), "%self", 0), _DATA)
        self.require("eq", "%count", self.item(self.plan, _ARGUMENTS))
        self.table = self.room(self.op("shl", self.op("add", "%count", 1), 1))
        rows = self.read_arguments()
        single = self.op("icmp slt", rows, 0)
        loop = self.item(self.plan, self.choose(single, SINGLE_LOOP, BATCH_LOOP))
        self.require("ne", loop, 0)
        self.require("sle", rows, self.item(self.plan, _MAX_ROWS))
        self.stop = self.choose(single, 1, rows)
        result = self.find_result(*self.result_shape(single))
        self.describe("%count", result, self.item(self.plan, _RESULT_BYTES))
        self.run(loop, single, result)
        self.call(_python("Py_DecRef"), result)
        self.do("br label %fallback")
        self.enter("fallback")
        fallback = self.call(_python("PyTuple_GetItem"), "%self", 1)
        result = self.call(_python("PyObject_Vectorcall"), fallback, "%args", "%count", "%keywords")
        self.do(f"ret i64 {result}")
        return self.define("i64 @entry(i64 %self, i64 %args, i64 %count, i64 %keywords)")

    def read_arguments(self) -> str:
        """Check the arguments and fill their part of the table. Return the rows, or -1."""
        rows = self.room(1)
        self.write(rows, 0, -1)
        with self.count(0, "%count") as i:
            array, size = self.item("%args", i), self.item(self.plan, self.op("add", i, _SIZES))
            last = self.op("sub", self.require_doubles(array, _READABLE), 1)
            self.require("ule", last, 1)
            shape = self.read(array, _SHAPE)
            self.require("eq", self.item(shape, last), size)
            with self.when(self.op("icmp eq", last, 1)):
                length, known = self.item(shape, 0), self.item(rows, 0)
                self.require(
                    "eq", length, self.choose(self.op("icmp slt", known, 0), length, known)
                )
                self.write(rows, 0, length)
            self.describe(i, array, self.op("mul", self.op("shl", size, 3), last))
        return self.item(rows, 0)

    def result_shape(self, single: str) -> tuple[str, str]:
        """Return the result's number of axes, and the address of their lengths."""
        ndim, first = self.item(self.plan, _RESULT_NDIM), self.op("add", "%count", _SIZES)
        shape = self.room(self.op("add", ndim, 1))
        self.write(shape, 0, self.stop)
        with self.count(0, ndim) as i:
            self.write(shape, self.op("add", i, 1), self.item(self.plan, self.op("add", first, i)))
        ndim = self.op("add", ndim, self.choose(single, 0, 1))
        return ndim, self.op("add", shape, self.choose(single, 8, 0))

    def find_result(self, ndim: str, shape: str) -> str:
        """Return a new reference to `out`, or a new array."""
        result = self.room(1)
        self.write(result, 0, id(None))
        with self.when(self.op("icmp ne", "%keywords", 0)):
            self.require("eq", self.call(_python("PyTuple_Size"), "%keywords"), 1)
            self.require("eq", self.call(_python("PyTuple_GetItem"), "%keywords", 0), id(_OUT))
            self.write(result, 0, self.item("%args", "%count"))
        out = self.item(result, 0)
        with self.when(self.op("icmp ne", out, id(None))):
            self.require("eq", self.require_doubles(out, _WRITABLE), ndim)
            with self.count(0, ndim) as i:
                self.require("eq", self.item(self.read(out, _SHAPE), i), self.item(shape, i))
            self.require_apart(out)
            self.call(_python("Py_IncRef"), out)
        with self.when(self.op("icmp eq", out, id(None))):
            form = (id(np.ndarray), ndim, shape, np.dtype(float).num)
            new = self.call(_numpy(_NEW_ARRAY), *form, 0, 0, 0, 0, 0)
            with self.when(self.op("icmp eq", new, 0)):
                self.do("ret i64 0")
            self.write(result, 0, new)
        return self.item(result, 0)

    def run(self, loop: str, single: str, result: str) -> None:
        """Return `result` to Python unless a guard fails. A batch runs without the GIL."""
        status = self.room(1)
        with self.when(single):
            self.write(status, 0, self.call(loop, 0, 1, self.table))
        with self.when(self.let(f"xor i1 {single}, true")):
            thread = self.call(_python("PyEval_SaveThread"))
            self.write(status, 0, self.call(loop, 0, self.stop, self.table))
            self.call(_python("PyEval_RestoreThread"), thread)
        with self.when(self.op("icmp slt", self.item(status, 0), 0)):
            self.do(f"ret i64 {result}")

    def describe(self, slot: str, array: str, stride: str) -> None:
        place = self.op("add", self.table, self.op("shl", slot, 4))
        self.write(place, 0, self.read(array, _DATA))
        self.write(place, 1, stride)

    def require_doubles(self, array: str, flags: int) -> str:
        """Require an ndarray of native doubles with `flags`, and return its number of axes."""
        self.require("eq", self.read(array, _TYPE), id(np.ndarray))
        native_double = int.from_bytes(b"d=", sys.byteorder)
        dtype = self.read(self.read(array, _DTYPE), _CHARACTER, "i16")
        self.require("eq", dtype, native_double)
        self.require("eq", self.op("and", self.read(array, _FLAGS, "i32"), flags), flags)
        return self.read(array, _NDIM, "i32")

    def require_apart(self, out: str) -> None:
        """Require that `out` shares no memory with an argument."""
        start = self.read(out, _DATA)
        end = self.op("add", start, self.op("mul", self.stop, self.item(self.plan, _RESULT_BYTES)))
        with self.count(0, "%count") as i:
            place = self.op("add", self.table, self.op("shl", i, 4))
            size = self.op("shl", self.item(self.plan, self.op("add", i, _SIZES)), 3)
            extent = self.op("mul", self.item(place, 1), self.op("sub", self.stop, 1))
            with self.when(self.op("icmp ult", self.item(place, 0), end)):
                past = self.op("add", self.item(place, 0), self.op("add", extent, size))
                self.require("ule", past, start)

    # A small language of integers.

    def require(self, predicate: str, a: str, b: str | int) -> None:
        holds, rest = self.op(f"icmp {predicate}", a, b), self.label()
        self.do(f"br i1 {holds}, label %{rest}, label %fallback")
        self.enter(rest)

    def op(self, operation: str, a: str | int, b: str | int) -> str:
        return self.let(f"{operation} i64 {a}, {b}")

    def choose(self, condition: str, a: str | int, b: str | int) -> str:
        return self.let(f"select i1 {condition}, i64 {a}, i64 {b}")

    def pointer(self, address: str | int) -> str:
        return self.let(f"inttoptr i64 {address} to ptr")

    def room(self, count: str | int) -> str:
        return self.let(f"ptrtoint ptr {self.let(f'alloca i64, i64 {count}')} to i64")

    def read(self, address: str, offset: str | int, kind: str = "i64") -> str:
        value = self.let(
            f"load {kind}, ptr {self.pointer(self.op('add', address, offset))}, align 1"
        )
        return value if kind == "i64" else self.let(f"zext {kind} {value} to i64")

    def item(self, address: str, index: str | int) -> str:
        return self.let(f"load i64, ptr {self.address(self.pointer(address), index)}")

    def write(self, address: str, index: str | int, value: str | int) -> None:
        self.do(f"store i64 {value}, ptr {self.address(self.pointer(address), index)}")

    def call(self, function: str | int, *arguments: str | int) -> str:
        operands = ", ".join(f"i64 {x}" for x in arguments)
        return self.let(f"call i64 {self.pointer(function)}({operands})")
