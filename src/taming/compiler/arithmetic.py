"""Traced arithmetic as LLVM instructions.

No fast-math flag is set, and multiply-adds are fused here, from the graph alone. So the bits of a
result depend neither on the vector width nor on the processor.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

from taming.algebra.function import Function
from taming.algebra.graph import Node, Op, Term, reachable
from taming.compiler import elementary
from taming.compiler.code import Code, Value

_BINARY = {Op.ADD: "fadd", Op.SUB: "fsub", Op.MUL: "fmul", Op.DIV: "fdiv"}
_INTRINSIC = {Op.SQRT: "sqrt", Op.ABS: "fabs", Op.FLOOR: "floor"}
_ELEMENTARY = {Op.EXP: elementary.exp, Op.LOG: elementary.log}


def emit(code: Code, terms: Sequence[Term], bound: Mapping[Node, Value]) -> list[str]:
    """Write the instructions that compute `terms` from the variables' values in `bound`."""
    nodes = reachable(terms)
    fused = fusions(nodes, terms)
    absorbed = set(fused.values())
    values: dict[Term, Value] = {**bound}  # type: ignore[dict-item]
    turned: dict[Term, tuple[str, str]] = {}
    for node in nodes:
        if node in values or node in absorbed:
            continue
        if node in fused:
            values[node] = _multiply_add(code, node, fused[node], values)
        elif node.op in (Op.SIN, Op.COS):
            if node.args[0] not in turned:
                (turned[node.args[0]],) = elementary.sincos(code, [values[node.args[0]]])
            values[node] = turned[node.args[0]][node.op is Op.COS]
        else:
            values[node] = _operation(code, node.op, [values.get(x, x) for x in node.args])  # type: ignore[arg-type]
    return [code.constant(values.get(x, x)) for x in terms]  # type: ignore[arg-type]


def call(code: Code, function: Function, *arguments: Sequence[Value]) -> list[str]:
    """Write the instructions of `function`, and return its flat outputs."""
    bound = {
        variable: value
        for variables, values in zip(function.inputs.values(), arguments, strict=True)
        for variable, value in zip(variables, values, strict=True)
    }
    return emit(code, function.outputs, bound)


def fusions(nodes: Sequence[Node], outputs: Sequence[Term]) -> dict[Node, Node]:
    """Return, for each sum that becomes a multiply-add, the product that it absorbs."""
    uses = Counter([*outputs, *(arg for node in nodes for arg in node.args)])
    return {
        node: arg
        for node in nodes
        if node.op in (Op.ADD, Op.SUB)
        for arg in node.args
        if isinstance(arg, Node) and arg.op is Op.MUL and uses[arg] == 1
    }


def _multiply_add(code: Code, total: Node, product: Node, values: Mapping[Term, Value]) -> str:
    first = total.args[0] is product
    a, b, c = (values.get(x, x) for x in (*product.args, total.args[first]))
    if total.op is Op.SUB:
        b, c = (b, code.negate(c)) if first else (code.negate(b), c)  # type: ignore[arg-type]
    return code.fma(a, b, c)  # type: ignore[arg-type]


def _operation(code: Code, op: Op, args: Sequence[Value]) -> Value:
    if op in _BINARY:
        return code.binary(_BINARY[op], *args)
    if op in _INTRINSIC:
        return code.intrinsic(_INTRINSIC[op], *args)
    if op in _ELEMENTARY:
        return _ELEMENTARY[op](code, *args)
    if op is Op.NEG:
        return code.negate(*args)
    if op is Op.ATAN2:
        return elementary.atan2(code, *args)
    if op is Op.IF_LESS:
        return code.select(code.compare("olt", *args[:2]), *args[2:])
    raise ValueError("The terms depend on a variable that was given no value.")
