"""Traced arithmetic as LLVM instructions.

No fast-math flag is set, and multiply-adds are fused here, from the graph alone. So the bits of a
result depend neither on the vector width nor on the processor.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from taming.algebra.graph import Node, Op, Term, reachable
from taming.compiler.llvm import elementary
from taming.compiler.llvm.code import Code, Operand

_BINARY = {Op.ADD: "fadd", Op.SUB: "fsub", Op.MUL: "fmul", Op.DIV: "fdiv"}
_INTRINSIC = {Op.SQRT: "sqrt", Op.ABS: "fabs", Op.FLOOR: "floor"}
_ELEMENTARY = {Op.EXP: elementary.exp, Op.LOG: elementary.log}
_CIRCULAR = (Op.SIN, Op.COS)
_ANGLES_AT_ONCE = 6


class Instruction(NamedTuple):
    """One operation, one multiply-add a b ± c, or the sines and cosines of a few angles."""

    results: Sequence[Node]
    operands: Sequence[Term]

    def write(self, code: Code, values: Sequence[Operand]) -> Sequence[Operand]:
        """Write the instructions, given the operands' values, and return the results'."""
        node = self.results[0]
        if node.op in _CIRCULAR:
            pairs = dict(zip(self.operands, elementary.sincos(code, values), strict=True))
            return [pairs[x.args[0]][x.op is Op.COS] for x in self.results]
        if len(values) == len(node.args):
            return [_operation(code, node.op, values)]
        a, b, c = values
        if node.op is Op.SUB:
            b, c = (code.negate(b), c) if node.args[0] is self.operands[2] else (b, code.negate(c))
        return [code.fma(a, b, c)]


def steps(terms: Sequence[Term]) -> Iterator[Instruction]:
    """Yield the instructions that compute `terms`, in the trace's order with the angles first."""
    nodes = reachable(terms)
    fused = _fusions(nodes, terms)
    done = {*fused.values(), *(node for node in nodes if node.op is Op.INPUT)}

    def remaining(candidates: Sequence[Node]) -> Iterator[Instruction]:
        for node in candidates:
            if node not in done:
                done.add(node)
                if (product := fused.get(node)) is not None:
                    yield Instruction((node,), (*product.args, node.args[node.args[0] is product]))
                else:
                    yield Instruction((node,), node.args)

    for by_angle in _waves(nodes):
        angles = list(by_angle)
        yield from remaining(reachable(angles))
        for k in range(0, len(angles), _ANGLES_AT_ONCE):
            group = angles[k : k + _ANGLES_AT_ONCE]
            done.update(results := [node for angle in group for node in by_angle[angle]])
            yield Instruction(results, group)
    yield from remaining(nodes)


def emit(code: Code, terms: Sequence[Term], bound: Mapping[Node, Operand]) -> list[str]:
    """Write the instructions that compute `terms` from the variables' values in `bound`.

    Registers are left to LLVM, which suits up to some hundreds of operations. Longer code
    goes through `AllocatedCode`.
    """
    values: dict[Any, Operand] = {**bound}
    for step in steps(terms):
        operands = [values[x] if isinstance(x, Node) else x for x in step.operands]
        values.update(zip(step.results, step.write(code, operands), strict=True))
    return [code.constant(values[x] if isinstance(x, Node) else x) for x in terms]


def _fusions(nodes: Sequence[Node], outputs: Sequence[Term]) -> dict[Node, Node]:
    """Return, for each sum that becomes a multiply-add, the product that it absorbs."""
    uses = Counter([*outputs, *(arg for node in nodes for arg in node.args)])
    return {
        node: arg
        for node in nodes
        if node.op in (Op.ADD, Op.SUB)
        for arg in node.args
        if isinstance(arg, Node) and arg.op is Op.MUL and uses[arg] == 1
    }


def _waves(nodes: Sequence[Node]) -> list[dict[Term, list[Node]]]:
    """Group the sines and cosines by angle, in waves whose angles need only the waves before."""
    waves: list[dict[Term, list[Node]]] = []
    depth: dict[Term, int] = {}
    for node in nodes:
        depth[node] = max([0, *[depth.get(arg, 0) for arg in node.args]])
        if node.op in _CIRCULAR:
            if depth[node] == len(waves):
                waves.append({})
            waves[depth[node]].setdefault(node.args[0], []).append(node)
            depth[node] += 1
    return waves


def _operation(code: Code, op: Op, args: Sequence[Operand]) -> Operand:
    if op in _BINARY:
        return code.binary(_BINARY[op], *args)
    if op in _INTRINSIC:
        return code.intrinsic(_INTRINSIC[op], *args)
    if op in _ELEMENTARY:
        return code.in_double(_ELEMENTARY[op], *args)
    if op is Op.NEG:
        return code.negate(*args)
    if op is Op.ATAN2:
        return code.in_double(elementary.atan2, *args)
    return code.select(code.compare("olt", *args[:2]), *args[2:])
