"""The loops that run a traced function over rows of memory, one row to a lane."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from taming.algebra.graph.function import Function, hoisted
from taming.compiler.llvm.code import Code
from taming.compiler.llvm.jit import Processor
from taming.compiler.llvm.registers import AllocatedCode

# Up to this many bytes of later rows are prefetched while the present ones are read or written.
_PREFETCH_LIMIT = 65536
_UNROLLED_BLOCKS = 5  # More blocks of columns than this are moved in a loop, to keep code short.


def batch_source(function: Function, width: int, target: Processor, bits: int = 64) -> str:
    """Return `i64 batch(i64 start, i64 stop, ptr table)`, which computes rows start to stop.

    The table holds an address and a row stride in bytes for each argument, and then for the
    result. A stride of 0 repeats one row. The function returns -1, or, at the first guard that
    fails, row * len(guards) + guard.
    """
    code = _RowLoop(function, width, target, bits)
    with code.each_group() as rows:
        for argument in range(len(function.inputs)):
            code.read(argument, code.locate(argument, rows))
        code.compute()
        code.check(rows[0])
        code.write(code.locate(len(function.inputs), rows))
    return code.source()


def scan_source(step: Function, width: int, target: Processor, bits: int = 64) -> str:
    """Return the `batch` of a `Scan`. Its table has a fifth entry, with the steps for a stride."""
    code = _RowLoop(step, width, target, bits)
    x, u, _ = map(len, step.inputs.values())
    steps = code.let(f"load i64, ptr {code.address('%table', 9, 'i64')}")
    with code.each_group() as rows:
        starts, inputs, constants, results = (code.locate(k, rows) for k in range(4))
        code.read(0, starts)
        code.read(2, constants)
        with code.count(0, steps) as k:
            code.read(1, [code.address(row, k, f"[{u} x {code.scalar}]") for row in inputs])
            code.compute()
            with code.when(code.let(f"icmp eq i64 {k}, 0")):
                code.check(rows[0])
            code.write([code.address(row, k, f"[{x} x {code.scalar}]") for row in results])
            for i, value in enumerate([code.load(code.frame, i) for i in code.body.slots[:x]]):
                code.store(value, code.frame, i)
    return code.source()


def _staged(function: Function, allocate: Callable[..., AllocatedCode]) -> list[AllocatedCode]:
    """Return the function's code; with unknowns, as a setup, an iteration and a finish."""
    if not function.unknowns:
        return [allocate(function.variables, function.terms)]
    (stand_ins, terms), count = hoisted(function), len(function.updates)
    setup = allocate(function.variables, list(stand_ins))
    slots = {x: i for i, x in enumerate(function.variables)}
    slots |= dict(zip(stand_ins.values(), setup.slots, strict=True))
    iteration = allocate(slots, terms[-count:], after=setup)
    return [setup, iteration, allocate(slots, terms[:-count], after=iteration)]


class _RowLoop(Code):
    """Moves rows of memory into the lanes of an `AllocatedCode`'s frame, and back."""

    def __init__(self, function: Function, width: int, target: Processor, bits: int) -> None:
        super().__init__(width, bits)
        self._bytes = bits // 8
        self._sizes = [len(variables) for variables in function.inputs.values()]
        self._outputs, self._guards = len(function.outputs), len(function.guards)
        self._unknowns, self._iterations = len(function.unknowns), function.iterations
        # Two are left for a step's own operands.
        registers = max(2, target.registers // max(1, width // target.lanes(bits)) - 2)
        allocate = partial(AllocatedCode, width=width, bits=bits, registers=registers)
        self._stages = _staged(function, allocate)
        self.body = self._stages[-1]
        self.frame = self.variable(f"[{self.body.size} x {self.real}], align {self._bytes * width}")

    def source(self) -> str:
        self.do("ret i64 -1")
        slots = ", ".join(f"i32 {slot}" for slot in self.body.slots)
        table = f"@slots = internal constant [{len(self.body.slots)} x i32] [{slots}]"
        main = self.define("i64 @batch(i64 %start, i64 %stop, ptr %table)")
        return "\n".join([table, main, *(part for stage in self._stages for part in stage.parts)])

    @contextmanager
    def each_group(self) -> Iterator[list[str]]:
        """Loop over the rows, and yield the index of each lane's."""
        last = self.let("sub i64 %stop, 1")
        with self.count("%start", "%stop", self.width) as first:
            # Lanes past the end repeat the last row, so the tail needs no code of its own.
            rows = [self.let(f"add i64 {first}, {lane}") for lane in range(1, self.width)]
            yield [
                first,
                *(self.let(f"call i64 @llvm.smin.i64(i64 {k}, i64 {last})") for k in rows),
            ]

    def locate(self, entry: int, rows: Sequence[str]) -> list[str]:
        """Return the address of each of `rows` in the array at `entry` of the table."""
        base = self.let(f"load ptr, ptr {self.address('%table', 2 * entry, 'i64')}")
        stride = self.let(f"load i64, ptr {self.address('%table', 2 * entry + 1, 'i64')}")
        return [self.address(base, self.let(f"mul i64 {row}, {stride}"), "i8") for row in rows]

    def read(self, argument: int, rows: Sequence[str]) -> None:
        """Put the columns of `rows` in the frame."""
        size = self._sizes[argument]
        columns = self.address(self.frame, sum(self._sizes[:argument]), self.real)
        for j, count in self._blocks(size):
            self._prefetch(rows[0], size, j, count, to_write=False)
            kind = f"<{count} x {self.scalar}>"
            parts = [self.let(f"load {kind}, ptr {self.address(row, j)}, align 1") for row in rows]
            vectors = [self._join(parts[k::count], count) for k in range(count)]
            for k, column in enumerate(self._transposed(vectors)):
                self.store(column, self.address(columns, j, self.real), k)

    def compute(self) -> None:
        """Run the function on the frame, and iterate until its unknowns are settled in every lane.

        A lane that has settled keeps its values, so it is independent of the others.
        """
        if not self._unknowns:
            self.body.run(self, self.frame)
            return
        unknowns = range(sum(self._sizes), sum(self._sizes) + self._unknowns)
        setup, iteration, _ = self._stages
        setup.run(self, self.frame)
        for slot in unknowns:
            self.store(0.0, self.frame, slot)
        settled, going = self.label(), self.variable(self.real)
        self.store(1.0, going, 0)
        with self.count(0, self._iterations):
            iteration.run(self, self.frame)
            *updates, enough = [self.load(self.frame, slot) for slot in iteration.slots]
            moves = self.compare("ogt", self.load(going, 0), 0.0)
            for slot, update in zip(unknowns, updates, strict=True):
                self.store(
                    self.select(moves, update, self.load(self.frame, slot)), self.frame, slot
                )
            changed = self.let(f"and {self.mask} {moves}, {self.compare('ole', enough, 0.0)}")
            self.store(self.select(changed, 1.0, 0.0), going, 0)
            with self.when(self.let(f"xor i1 {self.any(changed)}, true")):
                self.do(f"br label %{settled}")
        self.do(f"br label %{settled}")
        self.enter(settled)
        self.body.run(self, self.frame)

    def write(self, rows: Sequence[str]) -> None:
        """Copy the outputs from the frame to `rows`."""
        for j, count in self._blocks(self._outputs):
            self._prefetch(rows[0], self._outputs, j, count, to_write=True)
            columns = [
                self._term(j + k if isinstance(j, int) else self.let(f"add i64 {j}, {k}"))
                for k in range(count)
            ]
            vectors = self._transposed(columns)
            for lane, row in enumerate(rows):
                first = lane - lane % count
                part = self.shuffle(
                    vectors[lane % count], "poison", self.width, range(first, first + count)
                )
                self.do(
                    f"store <{count} x {self.scalar}> {part}, ptr {self.address(row, j)}, align 1"
                )

    def check(self, first_row: str) -> None:
        """Return from `batch` if a guard fails."""
        if not self._guards:
            return
        failed = "zeroinitializer"
        for slot in self.body.slots[self._outputs : self._outputs + self._guards]:
            mask = self.compare("ole", self.load(self.frame, slot), 0.0)
            failed = self.let(f"or {self.mask} {failed}, {mask}")
        with (
            self.when(self.any(failed), rare=True),
            self.count(0, self.width) as lane,
            self.count(0, self._guards) as guard,
        ):
            values = self._term(self.let(f"add i64 {guard}, {self._outputs}"))
            value = self.let(f"extractelement {self.real} {values}, i64 {lane}")
            with self.when(self.let(f"fcmp ole {self.scalar} {value}, 0.0")):
                row = self.let(f"add i64 {first_row}, {lane}")
                before = self.let(f"mul i64 {row}, {self._guards}")
                self.do(f"ret i64 {self.let(f'add i64 {before}, {guard}')}")

    def _term(self, index: int | str) -> str:
        if isinstance(index, int):
            return self.load(self.frame, self.body.slots[index])
        slot = self.let(f"load i32, ptr {self.address('@slots', index, 'i32')}")
        return self.load(self.frame, self.let(f"zext i32 {slot} to i64"))

    def _blocks(self, size: int) -> Iterator[tuple[int | str, int]]:
        """Cut `size` columns into blocks of up to 16 bytes. Yield each one's start and length."""
        count, start = min(16 // self._bytes, self.width), 0
        if size // count > _UNROLLED_BLOCKS:
            start = size - size % count
            with self.count(0, start, count) as j:
                yield j, count
        while start < size:
            while start + count > size:
                count //= 2
            yield start, count
            start += count

    def _transposed(self, vectors: Sequence[str]) -> Sequence[str]:
        """Transpose each square that n vectors form in every stretch of n lanes.

        Each round interleaves pairs of vectors within 16 bytes, which is one instruction anywhere.
        """
        n, width = len(vectors), self.width
        low = [
            first + k + side
            for first in range(0, width, n)
            for k in range(n // 2)
            for side in (0, width)
        ]
        for _ in range(n.bit_length() - 1):
            vectors = [
                self.shuffle(a, b, width, [lane + half for lane in low])
                for a, b in zip(vectors[: n // 2], vectors[n // 2 :], strict=True)
                for half in (0, n // 2)
            ]
        return vectors

    def _prefetch(self, row: str, size: int, j: int | str, count: int, to_write: bool) -> None:
        """Fetch this block's share of the next group of rows into the second-level cache."""
        if self.width == 1 or self._bytes * size * self.width > _PREFETCH_LIMIT:
            return
        share = self.address(self.address(row, size * self.width), j, self.real)
        for offset in range(0, self._bytes * count * self.width, 64):
            line = self.address(share, offset, "i8")
            self.do(f"call void @llvm.prefetch.p0(ptr {line}, i32 {to_write:d}, i32 2, i32 1)")

    def _join(self, parts: Sequence[str], size: int) -> str:
        while len(parts) > 1:
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts, size = [self.shuffle(a, b, size, range(2 * size)) for a, b in pairs], 2 * size
        return parts[0]
