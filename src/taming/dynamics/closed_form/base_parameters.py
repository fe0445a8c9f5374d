"""Base parameters of a closed-form regressor, whose factors may hold the robot's symbols."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy
from scipy.linalg import qr

from taming.dynamics.base_parameters import BaseParameters


def symbolic_combinations(Y: Any, state: Sequence[Any], names: Sequence[str]) -> dict[str, Any]:
    """Return each base parameter as a SymPy expression in the standard ones, which are `names`.

    Columns of Y depend on each other exactly as their coefficients do. Random numbers for the
    symbols show which ones; only the few equations that matter are then solved in symbols.
    """
    rows = _coefficients(Y, state)
    symbols = sorted(Y.free_symbols - set(state), key=str)
    at = dict(zip(symbols, np.random.default_rng(0).uniform(0.3, 0.9, len(symbols)), strict=True))
    numbers = np.zeros((len(rows), len(names)))
    for i, row in enumerate(rows):
        numbers[i, list(row)] = [float(entry.xreplace(at)) for entry in row.values()]
    base = BaseParameters.of(numbers, names)
    if not symbols:
        return base.combinations
    theta = [sympy.Symbol(name) for name in names]
    sums = {k: theta[k] for k in base.columns}
    for k in (k for k in range(len(names)) if k not in sums and base.matrix[:, k].any()):
        takers = [base.columns[i] for i in np.flatnonzero(base.matrix[:, k])]
        telling = qr(numbers[:, takers].T, mode="r", pivoting=True)[1][: len(takers)]
        system = sympy.Matrix([[rows[i].get(j, 0) for j in (*takers, k)] for i in telling])
        factors = system[:, :-1].LUsolve(system[:, -1], iszerofunc=lambda x: abs(x.subs(at)) < 1e-9)
        for j, factor in zip(takers, factors, strict=True):
            sums[j] += sympy.factor(factor) * theta[k]
    return {names[k]: total for k, total in sums.items()}


def _coefficients(Y: Any, state: Sequence[Any]) -> list[dict[int, Any]]:
    """Return, for each joint and each function of the state, its factor in every column."""
    rows: dict[Any, dict[int, Any]] = defaultdict(lambda: defaultdict(int))
    for (joint, column), entry in Y.todok().items():
        for term in sympy.Add.make_args(sympy.expand_mul(entry)):
            factor, function = term.as_independent(*state, as_Add=False)
            rows[joint, function][column] += factor
    return list(rows.values())
