"""The loop that runs a traced function over rows of memory, one row to a lane."""

from collections.abc import Sequence

from taming.algebra.function import Function
from taming.algebra.graph import Node
from taming.compiler.arithmetic import emit
from taming.compiler.code import Code, Value


def batch_source(function: Function, width: int) -> str:
    """Return `i64 batch(i64 start, i64 stop, ptr table)`, which computes rows start to stop.

    The table holds an address and a row stride in bytes for each argument, and then for the
    result. A stride of 0 repeats one row. The function returns -1, or, at the first guard that
    fails, row * len(guards) + guard.
    """
    code = Code(width)
    last = code.let("sub i64 %stop, 1")
    with code.count("%start", "%stop", width) as first:
        # Lanes past the end repeat the last row, so the tail needs no code of its own.
        rows = [first] + [
            code.let(
                f"call i64 @llvm.smin.i64(i64 {code.let(f'add i64 {first}, {k}')}, i64 {last})"
            )
            for k in range(1, width)
        ]
        bound: dict[Node, Value] = {}
        for slot, variables in enumerate(function.inputs.values()):
            columns = _load(code, _addresses(code, slot, rows), len(variables))
            bound.update(zip(variables, columns, strict=True))
        values = emit(code, [*function.outputs, *function.guards], bound)
        size = len(function.outputs)
        _store(code, _addresses(code, len(function.inputs), rows), values[:size])
        _check(code, values[size:], first)
    code.do("ret i64 -1")
    return code.define("i64 @batch(i64 %start, i64 %stop, ptr %table)")


def _addresses(code: Code, slot: int, rows: Sequence[str]) -> list[str]:
    base = code.let(f"load ptr, ptr {code.address('%table', 2 * slot)}")
    stride = code.let(f"load i64, ptr {code.address('%table', 2 * slot + 1)}")
    return [code.address(base, code.let(f"mul i64 {row}, {stride}"), "i8") for row in rows]


def _load(code: Code, rows: Sequence[str], size: int) -> list[str]:
    """Return the columns of `rows`: two at a time, as pairs that one shuffle each pulls apart."""
    columns = []
    for j in range(0, size, 2):
        count = min(2, size - j)
        parts = [
            code.let(f"load <{count} x double>, ptr {code.address(row, j)}, align 8")
            for row in rows
        ]
        if count == 1:
            columns.append(_join(code, parts, 1))
        elif code.width == 1:
            columns += [code.shuffle(parts[0], "poison", 2, [k]) for k in (0, 1)]
        else:
            columns += _unpack(code, _join(code, parts[::2], 2), _join(code, parts[1::2], 2))
    return columns


def _store(code: Code, rows: Sequence[str], columns: Sequence[str]) -> None:
    for j in range(0, len(columns), 2):
        pair = columns[j : j + 2]
        for lane, row in enumerate(rows):
            lanes = [lane, lane + code.width][: len(pair)]
            part = code.shuffle(pair[0], pair[-1], code.width, lanes)
            code.do(f"store <{len(pair)} x double> {part}, ptr {code.address(row, j)}, align 8")


def _join(code: Code, parts: Sequence[str], size: int) -> str:
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts, size = [code.shuffle(a, b, size, range(2 * size)) for a, b in pairs], 2 * size
    return parts[0]


def _unpack(code: Code, a: str, b: str) -> list[str]:
    """Return (a0 b0 a2 b2 ...) and (a1 b1 a3 b3 ...). Doing so twice gives back a and b."""
    even = [k + side for k in range(0, code.width, 2) for side in (0, code.width)]
    return [code.shuffle(a, b, code.width, [k + odd for k in even]) for odd in (0, 1)]


def _check(code: Code, guards: Sequence[str], first: str) -> None:
    if not guards:
        return
    room, failed = code.variable(f"[{len(guards)} x {code.real}]"), "zeroinitializer"
    for k, guard in enumerate(guards):
        code.store(guard, room, k)
        failed = code.let(f"or {code.mask} {failed}, {code.compare('ole', guard, 0.0)}")
    with (
        code.when(code.any(failed), rare=True),
        code.count(0, code.width) as lane,
        code.count(0, len(guards)) as guard,
    ):
        value = code.let(
            f"load double, ptr {code.address(code.address(room, guard, code.real), lane)}"
        )
        with code.when(code.let(f"fcmp ole double {value}, 0.0")):
            before = code.let(f"mul i64 {code.let(f'add i64 {first}, {lane}')}, {len(guards)}")
            code.do(f"ret i64 {code.let(f'add i64 {before}, {guard}')}")
