"""The loop that runs a traced function over rows of memory, one row to a lane."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from taming.algebra.function import Function
from taming.algebra.graph import Node
from taming.compiler.arithmetic import emit
from taming.compiler.code import Code, Value

_SIGNATURE = "i64 @batch(i64 %start, i64 %stop, ptr %table)"


def batch_source(function: Function, width: int) -> str:
    """Return `i64 batch(i64 start, i64 stop, ptr table)`, which computes rows start to stop.

    The table holds an address and a row stride in bytes for each argument, and then for the
    result. A stride of 0 repeats one row. The function returns -1, or, at the first guard that
    fails, row * len(guards) + guard.
    """
    code = Code(width)
    with _each_group(code) as rows:
        bound: dict[Node, Value] = {}
        for slot, variables in enumerate(function.inputs.values()):
            bound |= _load(code, _addresses(code, slot, rows), variables)
        values = emit(code, [*function.outputs, *function.guards], bound)
        size = len(function.outputs)
        _store(code, _addresses(code, len(function.inputs), rows), values[:size])
        _check(code, values[size:], rows[0])
    return code.define(_SIGNATURE)


def scan_source(step: Function, width: int) -> str:
    """Return the `batch` of a `Scan`. A fifth slot of its table has the steps for a stride."""
    code, (x, u, constants) = Code(width), step.inputs.values()
    state = code.variable(f"[{len(x)} x {code.real}]")
    steps = code.let(f"load i64, ptr {code.address('%table', 9)}")

    def advance(values: Sequence[str], k: str | int) -> None:
        for i, value in enumerate(values):
            code.store(value, state, i)
        _store(code, [code.address(row, k, f"[{len(x)} x double]") for row in results], values)

    with _each_group(code) as rows:
        starts, inputs, fixed, results = (_addresses(code, slot, rows) for slot in range(4))
        advance([*_load(code, starts, x).values()], 0)
        with code.count(0, steps) as k:
            bound = {variable: code.load(state, i) for i, variable in enumerate(x)}
            bound |= _load(
                code, [code.address(row, k, f"[{len(u)} x double]") for row in inputs], u
            )
            values = emit(
                code, [*step.outputs, *step.guards], bound | _load(code, fixed, constants)
            )
            advance(values[: len(x)], code.let(f"add i64 {k}, 1"))
            with code.when(code.let(f"icmp eq i64 {k}, 0")):
                _check(code, values[len(x) :], rows[0])
    return code.define(_SIGNATURE)


@contextmanager
def _each_group(code: Code) -> Iterator[list[str]]:
    """Loop over the rows, and yield the index of each lane's."""
    last = code.let("sub i64 %stop, 1")
    with code.count("%start", "%stop", code.width) as first:
        # Lanes past the end repeat the last row, so the tail needs no code of its own.
        rows = [code.let(f"add i64 {first}, {lane}") for lane in range(1, code.width)]
        yield [first, *(code.let(f"call i64 @llvm.smin.i64(i64 {k}, i64 {last})") for k in rows)]
    code.do("ret i64 -1")


def _addresses(code: Code, slot: int, rows: Sequence[str]) -> list[str]:
    base = code.let(f"load ptr, ptr {code.address('%table', 2 * slot)}")
    stride = code.let(f"load i64, ptr {code.address('%table', 2 * slot + 1)}")
    return [code.address(base, code.let(f"mul i64 {row}, {stride}"), "i8") for row in rows]


def _load(code: Code, rows: Sequence[str], variables: Sequence[Node]) -> dict[Node, str]:
    """Return the columns of `rows`: two at a time, as pairs that one shuffle each pulls apart."""
    columns, size = [], len(variables)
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
    return dict(zip(variables, columns, strict=True))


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
