"""A long trace as code that works on a frame of memory, with its spills placed here.

LLVM's allocator takes more than linear time on thousands of live values, and spills them poorly.
In straight-line code the best choice is known (Belady's): give up the value that is needed last.
LLVM then sees short functions, each with no more live values than there are registers.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from taming.algebra.graph import Node, Term
from taming.compiler.llvm.arithmetic import Instruction, steps
from taming.compiler.llvm.code import Code, Operand

_STEPS_IN_A_PART = 800


class AllocatedCode:
    """The functions `void partK(ptr frame)`, which called in order compute `terms`.

    The frame is an array of vectors. It starts with `variables`, which are left as they are.

    Args:
        variables: The variables in order, or the slot of each in a frame that `after` filled.
        after: Code that shares the frame, and whose slots are left alone.

    Attributes:
        parts: The text of each function.
        slots: Where in the frame each of `terms` ends up.
        size: The length of the frame.
    """

    def __init__(
        self,
        variables: Sequence[Node] | Mapping[Node, int],
        terms: Sequence[Term],
        width: int,
        bits: int,
        registers: int,
        after: "AllocatedCode | None" = None,
    ) -> None:
        self.parts: list[str] = []
        self.size: int = after.size if after else len(variables)
        self._first_part: int = after._first_part + len(after.parts) if after else 0
        self._code, self._registers = Code(width, bits), registers
        places = (
            variables if isinstance(variables, Mapping) else {x: i for i, x in enumerate(variables)}
        )
        self._stored: dict[Term, int] = dict[Term, int](places.items())
        self._kept = {*variables, *terms}
        self._vacant: list[int] = []
        self._held: dict[Term, Operand] = {}
        self._uses: dict[Term, list[int]] = defaultdict(list)  # The next one is last.
        work = list(steps(terms))
        for time in reversed(range(len(work))):
            for x in work[time].operands:
                self._uses[x].append(time)
        for time, step in enumerate(work, 1):
            self._take(step)
            if time % _STEPS_IN_A_PART == 0:
                self._end_part()
        for x in terms:
            if not isinstance(x, Node):
                self._store(x, x)
        self._end_part()
        self.slots = [self._stored[x] for x in terms]

    def run(self, code: Code, frame: str) -> None:
        for k in range(len(self.parts)):
            code.do(f"call void @part{self._first_part + k}(ptr {frame})")

    def _take(self, step: Instruction) -> None:
        if len(step.results) > 1:  # Sines and cosines use every register.
            self._release(0)
        results = step.write(self._code, [self._fetch(x) for x in step.operands])
        for x in step.operands:
            self._uses[x].pop()
            if not self._uses[x]:
                del self._held[x]
                if x in self._stored and x not in self._kept:
                    self._vacant.append(self._stored[x])
        for node, value in zip(step.results, results, strict=True):
            if node in self._kept:
                self._store(node, value)
            if self._uses[node]:
                self._held[node] = value
        self._release(self._registers)

    def _fetch(self, x: Term) -> Operand:
        if not isinstance(x, Node):
            self._held[x] = x
        elif x not in self._held:
            self._held[x] = self._code.let(f"load {self._place(self._stored[x])}")
        return self._held[x]

    def _release(self, limit: int) -> None:
        while len(self._held) > limit:
            x = max(self._held, key=lambda x: self._uses[x][-1])
            value = self._held.pop(x)
            if isinstance(x, Node):
                self._store(x, value)

    def _store(self, x: Term, value: Operand) -> None:
        if x not in self._stored:
            if not self._vacant:
                self._vacant.append(self.size)
                self.size += 1
            self._stored[x] = self._vacant.pop()
            self._code.do(f"store {self._place(self._stored[x], self._code.constant(value))}")

    def _place(self, slot: int, value: str = "") -> str:
        # Volatile, or LLVM would forward stores to loads and so undo the allocation.
        code = self._code
        address = code.address("%frame", slot, code.real)
        return f"volatile {code.real} {value}, ptr {address}, align {code.bits // 8 * code.width}"

    def _end_part(self) -> None:
        self._release(0)
        self._code.do("ret void")
        number = self._first_part + len(self.parts)
        self.parts.append(self._code.define(f"internal void @part{number}(ptr %frame)"))
        self._code = Code(self._code.width, self._code.bits)
