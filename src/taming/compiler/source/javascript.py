"""A traced function as JavaScript, for pages that compute as they play."""

from taming.algebra.graph import Op
from taming.algebra.graph.function import Function
from taming.compiler.source.printing import Language, statements

_JAVASCRIPT = Language(
    assignment="const {name} = {value};",
    guard="if ({value} <= 0) return null;",
    calls={
        Op.SIN: "Math.sin({})",
        Op.COS: "Math.cos({})",
        Op.SQRT: "Math.sqrt({})",
        Op.EXP: "Math.exp({})",
        Op.LOG: "Math.log({})",
        Op.ABS: "Math.abs({})",
        Op.FLOOR: "Math.floor({})",
        Op.ATAN2: "Math.atan2({}, {})",
        Op.IF_LESS: "({} < {} ? {} : {})",
    },
    infinity="Infinity",
    nan="NaN",
)


def javascript_source(function: Function) -> str:
    """Return an arrow function from arrays to a flat array. It holds none of a user's text."""
    arguments = {name: f"a{i}" for i, name in enumerate(function.inputs)}
    body, outputs = statements(function, arguments, _JAVASCRIPT)
    return f"({', '.join(arguments.values())}) => {{{''.join(body)}return [{', '.join(outputs)}];}}"
