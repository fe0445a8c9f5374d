"""Traced functions as one C99 file that needs only math.h, and its header."""

import hashlib
import re
from collections.abc import Sequence

from taming.algebra.graph import Op, reachable
from taming.algebra.graph.function import Function, operation_count
from taming.compiler.source.printing import (
    Language,
    comment_lines,
    identifiers,
    statements,
    used_arguments,
)

HEADER_MARK = "/* Written by taming export, which will replace this file. */"
_C = Language(
    assignment="const double {name} = {value};",
    guard="if ({value} <= 0.0) return {number};",
    calls={
        Op.SIN: "sin({})",
        Op.COS: "cos({})",
        Op.SQRT: "sqrt({})",
        Op.EXP: "exp({})",
        Op.LOG: "log({})",
        Op.ABS: "fabs({})",
        Op.FLOOR: "floor({})",
        Op.ATAN2: "atan2({}, {})",
        Op.IF_LESS: "({} < {} ? {} : {})",
    },
    infinity="HUGE_VAL",
    nan="NAN",
)
_RESERVED = re.findall(
    r"\w+",
    """auto break case char const continue default do double else enum extern float for goto if
    inline int long register restrict return short signed sizeof static struct switch typedef union
    unsigned void volatile while main out linux unix
    sin cos sqrt exp log fabs floor atan2 gamma j0 j1 y0 y1 HUGE_VAL INFINITY NAN""",
)


def c_source(
    functions: Sequence[Function], *, prefix: str = "", comments: Sequence[str] = ()
) -> str:
    """Return a file with `void prefix_name(const double q[n], ..., double out[m])` for each.

    Matrices are written row by row, and arguments without entries are left out. A function with
    guards returns an int: 0, or the number from 1 of the first guard that fails. `prefix` and
    `comments`, which head the file, may hold any text.
    """
    names = _names(functions, prefix)
    counts = [f"{name}: {operation_count(f)}" for name, f in zip(names, functions, strict=True)]
    header = _comment([*comments, "", *counts] if comments else counts)
    definitions = map(_definition, names, functions)
    return "\n\n".join([header, "#include <math.h>", *definitions]) + "\n"


def c_header(
    functions: Sequence[Function], *, prefix: str = "", comments: Sequence[str] = ()
) -> str:
    """Return the header of the file that `c_source` gives for the same arguments, for C and C++."""
    names = _names(functions, prefix)
    guard = f"TAMING_{hashlib.sha256(' '.join(names).encode()).hexdigest()[:16].upper()}_H"
    prototypes = [f"{_prototype(*pair)};" for pair in zip(names, functions, strict=True)]
    opening = f'#ifndef {guard}\n#define {guard}\n\n#ifdef __cplusplus\nextern "C" {{\n#endif'
    closing = "#ifdef __cplusplus\n}\n#endif\n\n#endif\n"
    return "\n\n".join([f"{HEADER_MARK}\n{_comment(comments)}", opening, *prototypes, closing])


def _names(functions: Sequence[Function], prefix: str) -> list[str]:
    return list(identifiers([f"{prefix}_{function.name}" for function in functions], _RESERVED))


def _definition(name: str, function: Function) -> str:
    arguments = used_arguments(function, _RESERVED)
    body, outputs = statements(function, arguments, _C)
    read = set(reachable([*function.outputs, *function.guards]))
    unused = [word for key, word in arguments.items() if read.isdisjoint(function.inputs[key])]
    if not outputs:
        unused.append("out")
    lines = [f"(void){word};" for word in unused]
    lines += [*body, *(f"out[{i}] = {value};" for i, value in enumerate(outputs))]
    if function.guards:
        lines.append("return 0;")
    return "\n".join([_prototype(name, function), "{", *(f"    {x}" for x in lines), "}"])


def _prototype(name: str, function: Function) -> str:
    arguments = used_arguments(function, _RESERVED)
    parameters = [
        f"const double {word}[{len(function.inputs[k])}]" for k, word in arguments.items()
    ]
    parameters.append(f"double out[{len(function.outputs) or ''}]")
    notes = []
    if len(function.shape) > 1:
        notes.append(f"out is {' by '.join(map(str, function.shape))}, row by row.")
    if function.guards:
        notes.append("Returns 0, or the number of the first pivot that is not positive.")
    head = f"{'int' if function.guards else 'void'} {name}({', '.join(parameters)})"
    return "\n".join([*(f"/* {x} */" for x in notes), head])


def _comment(comments: Sequence[str]) -> str:
    # A space parts whatever would end the comment, open another, or start a trigraph.
    danger = r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)"
    lines = [f" * {re.sub(danger, ' ', line)}".rstrip() for line in comment_lines(comments)]
    return "\n".join(["/*", *lines, " */"])
