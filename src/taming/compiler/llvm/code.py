"""The text of one LLVM function that works on vectors of doubles, or of floats.

Text is written, and parsed by LLVM, ten times faster than llvmlite builds its Python objects.
"""

import copy
import itertools
import math
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

Operand: TypeAlias = str | float
"""An LLVM value's name, or a number that stands in every lane."""

_SMALLEST_SINGLE, _LARGEST_SINGLE = 2.0**-126, 2.0**128 - 2.0**104


class Code:
    """Instructions on `width` lanes, collected in order.

    Attributes:
        bits: 64 for double precision, or 32 for single.
        scalar: The type of one number.
        real, integer, mask: The vector types of numbers, of their bits and of comparisons.
        block: The label of the block being written.
    """

    def __init__(self, width: int, bits: int = 64) -> None:
        self.width, self.mask = width, f"<{width} x i1>"
        self._set_precision(bits)
        self.block = "entry"
        self._variables: list[str] = []
        self._lines: list[str] = []
        self._numbers = itertools.count()

    def _set_precision(self, bits: int) -> None:
        self.bits, self.scalar = bits, "double" if bits == 64 else "float"
        self.real, self.integer = f"<{self.width} x {self.scalar}>", f"<{self.width} x i{bits}>"

    def in_double(self, function: Callable[..., str], *arguments: Operand) -> str:
        """Write `function(code, *arguments)` in double precision. It must not branch."""
        if self.bits == 64:
            return function(self, *arguments)
        wide = copy.copy(self)  # It appends to the same lines.
        wide._set_precision(64)
        values = [
            self.let(f"fpext {self.real} {self.constant(x)} to {wide.real}") for x in arguments
        ]
        return self.let(f"fptrunc {wide.real} {function(wide, *values)} to {self.real}")

    def define(self, signature: str) -> str:
        """Return the finished function, given for example "i64 @run(ptr %y, i64 %n)"."""
        head = f"define {signature} nounwind {{\nentry:"
        return "\n".join([head, *self._variables, *self._lines, "}\n"])

    def do(self, instruction: str) -> None:
        """Append an instruction that has no result."""
        self._lines.append(instruction)

    def let(self, instruction: str) -> str:
        """Append an instruction, and return the name of its result."""
        name = f"%v{next(self._numbers)}"
        self._lines.append(f"{name} = {instruction}")
        return name

    def variable(self, kind: str) -> str:
        """Return the address of room on the stack for one value of type `kind`."""
        name = f"%v{next(self._numbers)}"
        self._variables.append(f"{name} = alloca {kind}")
        return name

    # Arithmetic

    def constant(self, x: Operand) -> str:
        """Return `x` as an operand. A name stays as it is."""
        if isinstance(x, str):
            return x
        value = x if self.bits == 64 else _nearest_single(x)
        return f"splat ({self.scalar} 0x{struct.pack('>d', value).hex()})"

    def binary(self, operation: str, a: Operand, b: Operand) -> str:
        return self.let(f"{operation} {self.real} {self.constant(a)}, {self.constant(b)}")

    def negate(self, x: Operand) -> Operand:
        return self.let(f"fneg {self.real} {x}") if isinstance(x, str) else -x

    def intrinsic(self, name: str, *arguments: Operand) -> str:
        operands = ", ".join([f"{self.real} {self.constant(x)}" for x in arguments])
        return self.let(f"call {self.real} @llvm.{name}.v{self.width}f{self.bits}({operands})")

    def fma(self, a: Operand, b: Operand, c: Operand) -> str:
        """Return a b + c, rounded once."""
        return self.intrinsic("fma", a, b, c)

    def compare(self, predicate: str, a: Operand, b: Operand) -> str:
        return self.binary(f"fcmp {predicate}", a, b)

    def select(self, mask: str, a: Operand, b: Operand) -> str:
        a, b = self.constant(a), self.constant(b)
        return self.let(f"select {self.mask} {mask}, {self.real} {a}, {self.real} {b}")

    def any(self, mask: str) -> str:
        """Return an i1 that says whether a lane of `mask` is set."""
        lanes = self.let(f"bitcast {self.mask} {mask} to i{self.width}")
        return self.let(f"icmp ne i{self.width} {lanes}, 0")

    # Lanes and memory

    def shuffle(self, a: str, b: str, width: int, lanes: Iterable[int]) -> str:
        """Return chosen lanes of `a` followed by `b`, which have `width` lanes each."""
        chosen, kind = [f"i32 {lane}" for lane in lanes], f"<{width} x {self.scalar}>"
        order = f"<{len(chosen)} x i32> <{', '.join(chosen)}>"
        return self.let(f"shufflevector {kind} {a}, {kind} {b}, {order}")

    def address(self, pointer: str, index: int | str, kind: str = "") -> str:
        kind = kind or self.scalar
        return self.let(f"getelementptr {kind}, ptr {pointer}, i64 {index}") if index else pointer

    def load(self, pointer: str, index: int | str = 0) -> str:
        address = self.address(pointer, index, self.real)
        return self.let(f"load {self.real}, ptr {address}, align {self.bits // 8}")

    def store(self, x: Operand, pointer: str, index: int | str = 0) -> None:
        address = self.address(pointer, index, self.real)
        self.do(f"store {self.real} {self.constant(x)}, ptr {address}, align {self.bits // 8}")

    # Control flow

    def label(self) -> str:
        return f"b{next(self._numbers)}"

    def enter(self, label: str) -> None:
        """Start a block. The one before must have ended in a branch or a return."""
        self.block = label
        self._lines.append(f"{label}:")

    @contextmanager
    def when(self, condition: str, *, rare: bool = False) -> Iterator[None]:
        """Run what is written inside only if the i1 `condition` holds."""
        inside, after = self.label(), self.label()
        weights = ', !prof !{!"branch_weights", i32 1, i32 1000000}' if rare else ""
        self.do(f"br i1 {condition}, label %{inside}, label %{after}{weights}")
        self.enter(inside)
        yield
        if not self._lines[-1].startswith(("ret ", "br ")):
            self.do(f"br label %{after}")
        self.enter(after)

    @contextmanager
    def count(self, start: int | str, stop: int | str, step: int = 1) -> Iterator[str]:
        """Repeat what is written inside for each i64 in range(start, stop, step)."""
        head, foot, before = self.label(), self.label(), self.block
        self.do(f"br label %{head}")
        self.enter(head)
        index = self.let(f"phi i64 [{start}, %{before}], [%{foot}.next, %{foot}]")
        with self.when(self.let(f"icmp slt i64 {index}, {stop}")):
            yield index
            self.do(f"br label %{foot}")
            self.enter(foot)
            self.do(f"%{foot}.next = add i64 {index}, {step}")
            self.do(f"br label %{head}")


def _nearest_single(x: float) -> float:
    """Round to single precision. What is not zero stays so, since it may be a threshold."""
    if abs(x) > _LARGEST_SINGLE:
        return math.copysign(math.inf, x)
    if 0 < abs(x) < _SMALLEST_SINGLE:
        return math.copysign(_SMALLEST_SINGLE, x)
    return float(struct.unpack("f", struct.pack("f", x))[0])
