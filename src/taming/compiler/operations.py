"""How much arithmetic a traced function does."""

from collections import Counter
from dataclasses import dataclass

from taming.algebra.function import Function
from taming.algebra.graph import Op, reachable


@dataclass(frozen=True)
class OperationCount:
    """Subtractions count as additions, and changes of sign as nothing."""

    multiplications: int
    additions: int
    divisions: int
    function_calls: int

    @property
    def total(self) -> int:
        return sum(vars(self).values())

    def __str__(self) -> str:
        return ", ".join(
            f"{count} {name.replace('_', ' ').removesuffix('s' * (count == 1))}"
            for name, count in vars(self).items()
            if count or name in ("multiplications", "additions")
        )


def operation_count(function: Function) -> OperationCount:
    """Count the operations of `function`, which are those of its printed source."""
    ops = Counter(node.op for node in reachable([*function.outputs, *function.guards]))
    del ops[Op.INPUT], ops[Op.NEG]
    additions = ops.pop(Op.ADD, 0) + ops.pop(Op.SUB, 0)
    return OperationCount(ops.pop(Op.MUL, 0), additions, ops.pop(Op.DIV, 0), ops.total())
