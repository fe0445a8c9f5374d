"""Programs that run one job in each SIMD lane, written as if for a single job.

A register is a variable of the expression graph, with one value in each lane. A term is a formula
of registers, and is evaluated when the statement that holds it runs. A condition is a term that is
1 or 0. The statements under `when` and `loop` are skipped if no lane meets the condition, and
otherwise change only the lanes that do. So no lane's result depends on its neighbours.
"""

import ctypes
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial, reduce
from typing import TypeAlias

from taming.algebra.graph import APPLY, Graph, Node, Op, Term, if_less, reachable
from taming.compiler.llvm.arithmetic import emit
from taming.compiler.llvm.code import Code
from taming.compiler.llvm.code_cache import fetch_code
from taming.compiler.llvm.jit import Library, host, object_code

Assignments: TypeAlias = Mapping[Node, Term] | Iterable[tuple[Node, Term]]

GROUPS = 4
_UNROLLED = 8


def less(a: Term, b: Term) -> Term:
    """Return the condition a < b, which fails for NaN. A product of conditions is their "and"."""
    return if_less(a, b, 1.0, 0.0)


def equal(a: Term, whole: float) -> Term:
    """Return the condition that the whole number `a` is `whole`."""
    return less(abs(a - whole), 0.5)


def choose(condition: Term, then: Term, otherwise: Term) -> Term:
    return if_less(0.0, condition, then, otherwise)


def smaller(a: Term, b: Term) -> Term:
    return if_less(a, b, a, b)


def larger(a: Term, b: Term) -> Term:
    return if_less(b, a, a, b)


@dataclass(frozen=True)
class Machine:
    """A compiled program.

    Attributes:
        run: `run(registers, groups, tables, rounds)` runs the program `rounds` times on the first
            `groups`, and returns 1 as soon as it leaves. `registers` is the address of (size,
            GROUPS, width) doubles, at first zeros, and `tables` that of the tables' addresses.
        rows: The row of each named register.
        tables: The tables' names, in order.
    """

    run: Callable[[int, int, int, int], int]
    width: int
    size: int
    rows: Mapping[str, int]
    tables: Sequence[str]


MachineCode: TypeAlias = tuple[bytes, int, int, dict[str, int], list[str]]
"""A compiled program as plain data: its object code, and then the other fields of `Machine`."""


def load_machine(request: str, build: Callable[[], MachineCode]) -> Machine:
    """Return the machine that `build` compiles, from the cache if `request` was seen before."""
    code, width, size, rows, tables = fetch_code(f"machine {request}", build)
    pointer, index = ctypes.c_void_p, ctypes.c_int64
    run = Library(code).function("run", index, pointer, index, pointer, index)
    return Machine(run, width, size, rows, tables)


class Program:
    """Collects statements, for up to GROUPS vectors of `width` lanes.

    A statement runs on one group after another. The processor overlaps these, which hides the
    latency of a step's long chains at no cost in code. Few runs need not pay for every group.
    """

    def __init__(self, width: int) -> None:
        self._graph, self._code = Graph(), Code(width)
        self._rows: dict[Node, int] = {}
        self._named: dict[str, Node] = {}
        self._tables: list[str] = []
        self._routines: list[str] = []
        self._mask: Term = 1.0
        self._constants: set[Node] = set()
        self._hoisted: dict[Node, Node] = {}
        self._staging: list[Node] = []

    # Registers

    def registers(self, count: int) -> tuple[Node, ...]:
        new = self._graph.inputs(count)
        self._rows.update((node, row) for row, node in enumerate(new, len(self._rows)))
        return new

    def named(self, name: str) -> Node:
        """Return the register that the caller of the machine can set or read under `name`."""
        if name not in self._named:
            (self._named[name],) = self.registers(1)
        return self._named[name]

    def constants(self, count: int) -> tuple[Node, ...]:
        """Return registers that seldom change. Call `refresh` when they have."""
        new = self.registers(count)
        self._constants.update(new)
        return new

    def refresh(self) -> None:
        """Compute, once for the whole program, every term that depends only on constants."""
        self._code.do("call void @refresh(ptr %registers, i64 %groups)")

    # Statements

    def mask(self, where: Term) -> Term:
        """Return `where`, and the conditions that enclose the statement being written."""
        return self._mask * where

    def set(self, assignments: Assignments, where: Term = 1.0) -> None:
        """Assign all at once, in the lanes that meet the enclosing conditions and `where`."""
        mask = self.mask(where)
        self.scratch((x, choose(mask, term, x)) for x, term in dict(assignments).items())

    def scratch(self, assignments: Assignments) -> None:
        """Assign all at once, in every lane: for values that no waiting lane still needs."""
        pairs = dict(assignments)
        self._store(pairs, self._hoist(list(pairs.values())))

    def scratch_each(
        self, targets: Sequence[Node], function: Callable[..., Term], *sources: Sequence[Node]
    ) -> None:
        """Assign function(a[i], b[i], ...) to targets[i] in code of a fixed size.

        Each of the vectors must come from one call of `registers`.
        """
        if len(targets) <= _UNROLLED:
            self.scratch(zip(targets, map(function, *sources), strict=False))
            return
        firsts = [vector[0] for vector in (targets, *sources)]
        with self._code.count(0, len(targets) * GROUPS, GROUPS) as shift:
            self._store(firsts[:1], self._hoist([function(*firsts[1:])]), firsts, shift)

    def let(self, term: Term) -> Node:
        """Return a new register that holds the present value of `term`."""
        (register,) = self.registers(1)
        self.scratch({register: term})
        return register

    @contextmanager
    def when(self, condition: Term) -> Iterator[None]:
        outer = self._mask
        self._mask = self.let(outer * condition)
        with self._code.when(self._any(self._mask)):
            yield
        self._mask = outer

    @contextmanager
    def loop(self, condition: Term) -> Iterator[None]:
        """Repeat the statements inside for as long as `condition` holds."""
        code, outer, head = self._code, self._mask, self._code.label()
        self._mask = mask = self.let(outer)
        code.do(f"br label %{head}")
        code.enter(head)
        self.scratch({mask: mask * condition})
        with code.when(self._any(mask)):
            yield
            code.do(f"br label %{head}")
        self._mask = outer

    def routine(self, assignments: Assignments) -> Callable[[], None]:
        """Return a function that emits a call to `scratch(assignments)`, compiled only once."""
        pairs, name = dict(assignments), f"routine{len(self._routines)}"
        self._define(name, pairs, self._hoist(list(pairs.values())))
        return lambda: self._code.do(f"call void @{name}(ptr %registers, i64 %groups)")

    def leave_unless(self, condition: Term) -> None:
        """End the program if no lane meets `condition`."""
        alive = self._any(self.let(condition))
        with self._code.when(self._code.let(f"xor i1 {alive}, true")):
            self._code.do("ret i64 1")

    # Tables: arrays of rows that the caller provides, and must make large enough

    def read(self, table: str, row: Term, registers: Sequence[Node]) -> None:
        self._copy(table, row, registers, to_table=False)

    def write(self, table: str, row: Term, values: Sequence[Term]) -> None:
        self._staging += self.registers(max(0, len(values) - len(self._staging)))
        staged = self._staging[: len(values)]
        self.scratch(zip(staged, values, strict=True))
        self._copy(table, row, staged, to_table=True)

    def claim(self, counter: str, register: Node) -> None:
        """Take the next number from a table of one int64, which threads may share."""
        code, address = self._code, self._table(counter)
        with self._each_lane() as lane:
            number = code.let(f"atomicrmw add ptr {address}, i64 1 monotonic")
            value = code.let(f"sitofp i64 {number} to double")
            code.do(f"store double {value}, ptr {self._cell(register, lane)}")

    # Code

    def compile(self, body: Callable[[], None]) -> MachineCode:
        """Compile a program that repeats the statements which `body` emits."""
        with self._code.count(0, "%rounds"):
            body()
        self._code.do("ret i64 0")
        main = self._code.define(
            "i64 @run(ptr noalias %registers, i64 %groups, ptr %tables, i64 %rounds)"
        )
        self._define("refresh", self._hoisted.values(), list(self._hoisted))
        code = object_code("\n".join([main, *self._routines]), host())
        rows = {name: self._rows[register] for name, register in self._named.items()}
        return code, self._code.width, len(self._rows), rows, list(self._tables)

    def _define(self, name: str, targets: Iterable[Node], terms: Sequence[Term]) -> None:
        outer, self._code = self._code, Code(self._code.width)
        self._store(targets, terms)
        self._code.do("ret void")
        self._routines.append(
            self._code.define(f"void @{name}(ptr noalias %registers, i64 %groups)")
        )
        self._code = outer

    def _store(
        self,
        targets: Iterable[Node],
        terms: Sequence[Term],
        shifted: Sequence[Node] = (),
        shift: int | str = 0,
    ) -> None:
        code = self._code
        read = dict.fromkeys(node for node in reachable(terms) if node.op is Op.INPUT)
        with code.count(0, "%groups") as group:
            base = code.address("%registers", group, code.real)
            bases = dict.fromkeys(shifted, code.address(base, shift, code.real))
            bound = {x: code.load(bases.get(x, base), self._place(x)) for x in read}
            for target, value in zip(targets, emit(code, terms, bound), strict=True):
                # Unless it is volatile, LLVM turns a choice between the old value and a new one
                # into a masked store, which is slow on AMD's processors.
                kind = f"volatile {code.real}" if target in read else code.real
                address = code.address(bases.get(target, base), self._place(target), code.real)
                code.do(f"store {kind} {value}, ptr {address}, align 8")

    def _place(self, register: Node) -> int:
        return self._rows[register] * GROUPS

    def _hoist(self, terms: Sequence[Term]) -> list[Term]:
        """Return `terms`, with their parts that depend only on constants read from registers."""
        fixed: set[Term] = {*self._constants}
        values: dict[Term, Term] = {}

        def value(x: Term) -> Term:
            if not isinstance(x, Node) or x.op is Op.INPUT or x not in fixed:
                return values.get(x, x)
            if x.op is Op.NEG:
                return -value(x.args[0])
            if x not in self._hoisted:
                (self._hoisted[x],) = self.registers(1)
            return self._hoisted[x]

        for node in (node for node in reachable(terms) if node.op is not Op.INPUT):
            if all(x in fixed or not isinstance(x, Node) for x in node.args):
                fixed.add(node)
            else:
                values[node] = APPLY[node.op](*map(value, node.args))
        return [value(x) for x in terms]

    def _any(self, mask: Node) -> str:
        code = self._code
        parts = (code.load("%registers", self._place(mask) + i) for i in range(GROUPS))
        return code.any(code.compare("ogt", reduce(partial(code.binary, "fadd"), parts), 0.0))

    def _table(self, name: str) -> str:
        if name not in self._tables:
            self._tables.append(name)
        entry = self._code.address("%tables", self._tables.index(name), "ptr")
        return self._code.let(f"load ptr, ptr {entry}")

    def _cell(self, register: Node, lane: str) -> str:
        code = self._code
        return code.address(code.address("%registers", self._place(register), code.real), lane)

    @contextmanager
    def _each_lane(self) -> Iterator[str]:
        code, mask = self._code, self.let(self._mask)
        with code.count(0, code.let(f"mul i64 %groups, {code.width}")) as lane:
            flag = code.let(f"load double, ptr {self._cell(mask, lane)}")
            with code.when(code.let(f"fcmp ogt double {flag}, 0.0")):
                yield lane

    def _copy(self, table: str, row: Term, registers: Sequence[Node], to_table: bool) -> None:
        code, base, offset = self._code, self._table(table), self.let(row * len(registers))
        with self._each_lane() as lane:
            first = code.let(f"load double, ptr {self._cell(offset, lane)}")
            start = code.address(base, code.let(f"fptosi double {first} to i64"))
            for column, register in enumerate(registers):
                ends = self._cell(register, lane), code.address(start, column)
                source, target = ends if to_table else reversed(ends)
                code.do(f"store double {code.let(f'load double, ptr {source}')}, ptr {target}")
