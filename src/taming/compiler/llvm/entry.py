"""A CPython entry point in machine code, shared by all kernels. It saves ctypes' microseconds.

It takes only the plain call: C-ordered arrays of the right type and shapes, or flat lists or tuples
of numbers, for a loop that is compiled and whose guards hold. It hands any other call, unchanged,
to a Python function, which is the one place that compiles, starts threads and words errors.
"""

import ctypes
import functools
import importlib
import math
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from taming.compiler.llvm.code import Code
from taming.compiler.llvm.code_cache import fetch_code
from taming.compiler.llvm.jit import Library, host, object_code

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
SINGLE_LOOP, BATCH_LOOP, _MAX_ROWS, _ARGUMENTS, _RESULT_NDIM, _RESULT_BYTES = range(6)
_ITEM_BYTES, _TYPE_CODE, _TYPE_NUMBER, _SIZES = range(6, 10)

_C_API = (
    *("PyTuple_GetItem", "PyTuple_Size", "PyList_GetItem", "PyList_Size", "PyFloat_AsDouble"),
    *("Py_IncRef", "Py_DecRef", "PyErr_Clear", "PyObject_Vectorcall"),
    *("PyEval_SaveThread", "PyEval_RestoreThread"),
)


def make_plan(
    sizes: Sequence[int], shape: Sequence[int], max_rows: int, dtype: np.dtype[Any]
) -> Any:
    """Describe a kernel. Write a loop's address at SINGLE_LOOP or BATCH_LOOP once it exists."""
    head = [0, 0, max_rows, len(sizes), len(shape), dtype.itemsize * math.prod(shape)]
    head += [dtype.itemsize, int.from_bytes(f"{dtype.char}=".encode(), sys.byteorder), dtype.num]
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
    known = _known_addresses()
    code = fetch_code(
        f"entry {_DATA}", lambda: object_code(_Entry(list(known)).source(), host(), quick=True)
    )
    library, name = Library(code), ctypes.create_string_buffer(b"kernel")
    addresses = (ctypes.c_int64 * len(known))(*known.values())
    library.function("link", None, ctypes.c_void_p)(addresses)
    fields = (ctypes.addressof(name), library.address("entry"), _FASTCALL_WITH_KEYWORDS, 0)
    definition: Any = (ctypes.c_void_p * 4)(*fields)
    definition.parts = (library, name, addresses)
    # Kernels point at it until the interpreter's last moment, so it is never freed.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(definition))
    return definition


def _known_addresses() -> dict[str, int]:
    """Return what the entry point uses of this process. Its code holds none, so can be cached."""
    objects: dict[str, object] = {
        "None": None,
        "out": _OUT,
        "ndarray": np.ndarray,
        "float64": np.float64,
    }
    objects |= {"list": list, "tuple": tuple, "float": float, "int": int}
    addresses = {name: id(value) for name, value in objects.items()}
    return addresses | {name: _python(name) for name in _C_API} | {"new": _numpy(_NEW_ARRAY)}


def _python(name: str) -> int:
    return ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value or 0


def _numpy(place: int) -> int:
    capsule = importlib.import_module("numpy._core._multiarray_umath")._ARRAY_API
    opened = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_int64), ctypes.py_object, ctypes.c_char_p)
    return int(opened(_python("PyCapsule_GetPointer"))(capsule, None)[place])


class _Entry(Code):
    """`entry(self, args, count, keywords)`. Every value is an i64, addresses too."""

    def __init__(self, known: list[str]) -> None:
        super().__init__(1)
        self._known = known

    def source(self) -> str:
        self.plan = self.read(self.call(self.known("PyTuple_GetItem"), "%self", 0), _DATA)
        self.require("eq", "%count", self.item(self.plan, _ARGUMENTS))
        self.table = self.room(self.op("shl", self.op("add", "%count", 1), 1))
        rows = self.read_arguments()
        single = self.op("icmp slt", rows, 0)
        loop = self.item(self.plan, self.choose(single, SINGLE_LOOP, BATCH_LOOP))
        self.require("ne", loop, 0)
        self.require("sle", rows, self.item(self.plan, _MAX_ROWS))
        self.stop = self.choose(single, 1, rows)
        result = self.find_result(*self.result_shape(single))
        self.describe("%count", self.read(result, _DATA), self.item(self.plan, _RESULT_BYTES))
        self.run(loop, single, result)
        self.call(self.known("Py_DecRef"), result)
        self.do("br label %fallback")
        self.enter("fallback")
        fallback = self.call(self.known("PyTuple_GetItem"), "%self", 1)
        result = self.call(
            self.known("PyObject_Vectorcall"), fallback, "%args", "%count", "%keywords"
        )
        self.do(f"ret i64 {result}")
        main = self.define("i64 @entry(i64 %self, i64 %args, i64 %count, i64 %keywords)")
        link = "define void @link(ptr %table) {\nstore ptr %table, ptr @known\nret void\n}"
        return "\n".join(["@known = internal global i64 1", link, main])

    def read_arguments(self) -> str:
        """Check the arguments and fill their part of the table. Return the rows, or -1."""
        rows = self.room(1)
        self.write(rows, 0, -1)
        with self.count(0, "%count") as i:
            value, size = self.item("%args", i), self.item(self.plan, self.op("add", i, _SIZES))
            is_array = self.has_type(value, "ndarray")
            with self.when(is_array):
                self.read_array(i, value, size, rows)
            with self.when(self.let(f"xor i1 {is_array}, true")):
                self.describe(i, self.copy_sequence(value, size), 0)
        return self.item(rows, 0)

    def read_array(self, i: str, array: str, size: str, rows: str) -> None:
        last = self.op("sub", self.require_array(array, _READABLE), 1)
        self.require("ule", last, 1)
        shape = self.read(array, _SHAPE)
        self.require("eq", self.item(shape, last), size)
        with self.when(self.op("icmp eq", last, 1)):
            length, known = self.item(shape, 0), self.item(rows, 0)
            self.require("eq", length, self.choose(self.op("icmp slt", known, 0), length, known))
            self.write(rows, 0, length)
        self.describe(i, self.read(array, _DATA), self.op("mul", self.in_bytes(size), last))

    def copy_sequence(self, value: str, size: str) -> str:
        """Copy a list or a tuple of floats and ints to the stack, and return the copy's address."""
        is_list = self.has_type(value, "list")
        self.require_any([is_list, self.has_type(value, "tuple")])
        length, get = (
            self.choose(is_list, self.known(f"PyList_{name}"), self.known(f"PyTuple_{name}"))
            for name in ("Size", "GetItem")
        )
        self.require("eq", self.call(length, value), size)
        copy, as_double = self.room(size), self.pointer(self.known("PyFloat_AsDouble"))
        with self.count(0, size) as j:
            item = self.call(get, value, j)
            is_int = self.has_type(item, "int")
            self.require_any([is_int, self.has_type(item, "float"), self.has_type(item, "float64")])
            x = self.let(f"call double {as_double}(i64 {item})")
            # An int that is too large gives −1 and an error. Python then converts it again.
            with self.when(self.let(f"and i1 {is_int}, {self.let(f'fcmp oeq double {x}, -1.0')}")):
                self.call(self.known("PyErr_Clear"))
                self.do("br label %fallback")
            place = self.pointer(self.op("add", copy, self.in_bytes(j)))
            is_double = self.op("icmp eq", self.item(self.plan, _ITEM_BYTES), 8)
            with self.when(is_double):
                self.do(f"store double {x}, ptr {place}")
            with self.when(self.let(f"xor i1 {is_double}, true")):
                self.do(f"store float {self.let(f'fptrunc double {x} to float')}, ptr {place}")
        return copy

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
        self.write(result, 0, self.known("None"))
        with self.when(self.op("icmp ne", "%keywords", 0)):
            self.require("eq", self.call(self.known("PyTuple_Size"), "%keywords"), 1)
            self.require(
                "eq", self.call(self.known("PyTuple_GetItem"), "%keywords", 0), self.known("out")
            )
            self.write(result, 0, self.item("%args", "%count"))
        out = self.item(result, 0)
        with self.when(self.op("icmp ne", out, self.known("None"))):
            self.require("eq", self.require_array(out, _WRITABLE), ndim)
            with self.count(0, ndim) as i:
                self.require("eq", self.item(self.read(out, _SHAPE), i), self.item(shape, i))
            self.require_apart(out)
            self.call(self.known("Py_IncRef"), out)
        with self.when(self.op("icmp eq", out, self.known("None"))):
            form = (self.known("ndarray"), ndim, shape, self.item(self.plan, _TYPE_NUMBER))
            new = self.call(self.known("new"), *form, 0, 0, 0, 0, 0)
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
            thread = self.call(self.known("PyEval_SaveThread"))
            self.write(status, 0, self.call(loop, 0, self.stop, self.table))
            self.call(self.known("PyEval_RestoreThread"), thread)
        with self.when(self.op("icmp slt", self.item(status, 0), 0)):
            self.do(f"ret i64 {result}")

    def describe(self, slot: str, data: str, stride: str | int) -> None:
        place = self.op("add", self.table, self.op("shl", slot, 4))
        self.write(place, 0, data)
        self.write(place, 1, stride)

    def require_array(self, array: str, flags: int) -> str:
        """Require an ndarray of the plan's type with `flags`, and return its number of axes."""
        self.require("eq", self.read(array, _TYPE), self.known("ndarray"))
        dtype = self.read(self.read(array, _DTYPE), _CHARACTER, "i16")
        self.require("eq", dtype, self.item(self.plan, _TYPE_CODE))
        self.require("eq", self.op("and", self.read(array, _FLAGS, "i32"), flags), flags)
        return self.read(array, _NDIM, "i32")

    def require_apart(self, out: str) -> None:
        """Require that `out` shares no memory with an argument."""
        start = self.read(out, _DATA)
        end = self.op("add", start, self.op("mul", self.stop, self.item(self.plan, _RESULT_BYTES)))
        with self.count(0, "%count") as i:
            place = self.op("add", self.table, self.op("shl", i, 4))
            size = self.in_bytes(self.item(self.plan, self.op("add", i, _SIZES)))
            extent = self.op("mul", self.item(place, 1), self.op("sub", self.stop, 1))
            with self.when(self.op("icmp ult", self.item(place, 0), end)):
                past = self.op("add", self.item(place, 0), self.op("add", extent, size))
                self.require("ule", past, start)

    def known(self, name: str) -> str:
        return self.item(self.let("load i64, ptr @known"), self._known.index(name))

    def in_bytes(self, count: str) -> str:
        return self.op("mul", count, self.item(self.plan, _ITEM_BYTES))

    def has_type(self, value: str, name: str) -> str:
        return self.op("icmp eq", self.read(value, _TYPE), self.known(name))

    # A small language of integers.

    def require(self, predicate: str, a: str, b: str | int) -> None:
        self.require_any([self.op(f"icmp {predicate}", a, b)])

    def require_any(self, conditions: Sequence[str]) -> None:
        holds, rest = conditions[0], self.label()
        for condition in conditions[1:]:
            holds = self.let(f"or i1 {holds}, {condition}")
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
