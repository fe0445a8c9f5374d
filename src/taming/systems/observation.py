"""Formulas evaluated on arrays of states."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from taming.algebra.function import trace
from taming.compiler.arguments import Array
from taming.compiler.kernel import compile_function
from taming.systems.formula import Formula
from taming.systems.memo import by_structure


def observe(
    formula: Formula, names: Sequence[str], t: ArrayLike, y: Array, parameters: Array
) -> Array:
    """Return `formula` at states y (..., n). Both t (...) and parameters (..., m) broadcast."""
    rows = y.shape[:-1]
    used = parameters[..., [names.index(name) for name in formula.names]]
    arguments = [np.asarray(t, dtype=float)[..., None], y, used]
    flat = [
        x.ravel()
        if x is not y and x.size == x.shape[-1]
        else np.broadcast_to(x, (*rows, x.shape[-1])).reshape(int(np.prod(rows)), x.shape[-1])
        for x in arguments
    ]
    return _kernel(formula)(*flat).reshape((*rows, *formula.shape))


@by_structure
def _kernel(formula: Formula) -> Callable[..., Array]:
    def body(t: Sequence[float], y: Sequence[float], p: Sequence[float]) -> object:
        return formula(t[0], y, dict(zip(formula.names, p, strict=True)))

    return compile_function(trace("observe", body, t=1, y=formula.size, p=len(formula.names)))
