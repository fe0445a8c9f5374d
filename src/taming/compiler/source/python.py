"""Traced functions as a Python module that needs only NumPy, or only JAX."""

import builtins
import keyword
from collections.abc import Sequence

from taming.algebra.graph import Op
from taming.algebra.graph.function import Function, operation_count
from taming.compiler.source.printing import (
    Language,
    comment_lines,
    identifiers,
    statements,
    used_arguments,
)

_NUMPY = Language(
    assignment="{name} = {value}",
    guard="_require_positive({value}, {number})",
    calls={
        Op.SIN: "np.sin({})",
        Op.COS: "np.cos({})",
        Op.SQRT: "np.sqrt({})",
        Op.EXP: "np.exp({})",
        Op.LOG: "np.log({})",
        Op.ABS: "np.abs({})",
        Op.FLOOR: "np.floor({})",
        Op.ATAN2: "np.arctan2({}, {})",
        Op.IF_LESS: "np.where({} < {}, {}, {})",
    },
    infinity="np.inf",
    nan="np.nan",
)
_JAX = Language(
    assignment=_NUMPY.assignment,
    guard="defined &= {value} > 0",
    calls={op: f"j{call}" for op, call in _NUMPY.calls.items()},
    infinity="jnp.inf",
    nan="jnp.nan",
)
_RESERVED = {*keyword.kwlist, *dir(builtins), "np", "out"}
_RESERVED_IN_JAX = {*_RESERVED, "jax", "jnp", "defined"}

# Python takes a comment in the first two lines for an encoding, so users' text comes after this.
_DOCSTRING = '''"""Generated functions.

Each argument is one state (n,) or a batch (N, n), and a state is repeated against batches.
"""'''

_HELPERS = """import numpy as np


def _columns(name, value, size):
    array = np.asarray(value, dtype=float)
    if array.ndim not in (1, 2) or array.shape[-1] != size:
        raise ValueError(f"{name} must have shape ({size},) or (N, {size}), not {array.shape}.")
    return array.T


def _empty(shape, *arguments):
    return np.empty(np.broadcast_shapes(*(x.shape[1:] for x in arguments)) + shape)"""

_GUARD = """def _require_positive(pivot, number):
    if np.any(pivot <= 0):
        raise np.linalg.LinAlgError(f"Pivot {number} is not positive.")"""

_JAX_DOCSTRING = '''"""Generated functions in pure JAX, for any device.

Each argument is one state (n,) or a batch (..., n), and leading axes broadcast. The arguments set
the precision. A result is NaN where it is not defined, as at a singular mass matrix.
"""'''

_JAX_HELPERS = """import jax
import jax.numpy as jnp


def _columns(**arguments):
    arrays = [jnp.asarray(value) for value, _ in arguments.values()]
    for (name, (_, size)), x in zip(arguments.items(), arrays):
        if x.shape[-1:] != (size,):
            raise ValueError(f"{name} must have shape (..., {size}), not {x.shape}.")
    batch = jnp.broadcast_shapes(*(x.shape[:-1] for x in arrays))
    like = jnp.zeros(batch, jnp.result_type(float, *arrays))
    return like, *(_entries(x.astype(like.dtype)) for x in arrays)


def _entries(x):
    # With slices in place of these masked sums, XLA's code for a gradient is many times slower.
    index = jnp.arange(x.shape[-1])
    return [jnp.where(index == i, x, 0).sum(axis=-1) for i in range(x.shape[-1])]


def _stacked(like, entries, shape, defined):
    valid = jnp.where(defined, jnp.ones_like(like), jnp.nan)
    return jnp.stack([valid * x for x in entries], axis=-1).reshape(like.shape + shape)"""


def numpy_source(
    functions: Sequence[Function], *, prefix: str = "", comments: Sequence[str] = ()
) -> str:
    """Return a module with `prefix_name(q, ...)` for each function; just `name` without a prefix.

    Arguments without entries are left out. A guard that fails raises NumPy's LinAlgError. `prefix`
    and `comments`, which head the file, may hold any text.
    """
    names = identifiers([f"{prefix}_{function.name}" for function in functions], _RESERVED)
    header = "\n\n".join([_DOCSTRING, _remarks(names, functions, comments), _HELPERS])
    guard = [_GUARD] if any(function.guards for function in functions) else []
    return "\n\n\n".join([header, *guard, *map(_definition, names, functions)]) + "\n"


def jax_source(functions: Sequence[Function], *, comments: Sequence[str] = ()) -> str:
    """Return a module with a jitted function for each. Where a guard fails, its result is NaN."""
    names = identifiers([function.name for function in functions], _RESERVED_IN_JAX)
    header = "\n\n".join([_JAX_DOCSTRING, _remarks(names, functions, comments), _JAX_HELPERS])
    return "\n\n\n".join([header, *map(_jax_definition, names, functions)]) + "\n"


def _remarks(names: Sequence[str], functions: Sequence[Function], comments: Sequence[str]) -> str:
    counts = [f"{name}: {operation_count(f)}" for name, f in zip(names, functions, strict=True)]
    lines = comment_lines([*comments, "", *counts] if comments else counts)
    return "\n".join(f"# {x}".rstrip() for x in lines)


def _jax_definition(name: str, function: Function) -> str:
    arguments = used_arguments(function, _RESERVED_IN_JAX)
    body, outputs = statements(function, arguments, _JAX)
    sized = ", ".join(f"{x}=({x}, {len(function.inputs[k])})" for k, x in arguments.items())
    listed = ", ".join(arguments.values())
    lines = [
        f"out, {listed} = _columns({sized})",
        "defined = True",
        *body,
        "return _stacked(out, [",
    ]
    lines += [*(f"    {value}," for value in outputs), f"], {function.shape}, defined)"]
    return "\n    ".join([f"@jax.jit\ndef {name}({listed}):", *lines])


def _definition(name: str, function: Function) -> str:
    arguments = used_arguments(function, _RESERVED)
    body, outputs = statements(function, arguments, _NUMPY)
    lines = [f'{x} = _columns("{x}", {x}, {len(function.inputs[k])})' for k, x in arguments.items()]
    lines.append(f"out = _empty({', '.join([f'({len(outputs)},)', *arguments.values()])})")
    lines += [*body, *(f"out[..., {i}] = {value}" for i, value in enumerate(outputs))]
    reshape = "" if len(function.shape) == 1 else f".reshape(out.shape[:-1] + {function.shape})"
    lines.append(f"return out{reshape}")
    return "\n    ".join([f"def {name}({', '.join(arguments.values())}):", *lines])
